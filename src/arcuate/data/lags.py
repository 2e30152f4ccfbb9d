"""Responses with a `lag`. Users see it as a dimension; inside, each lag's voxels are further columns of one matrix."""

import re
from typing import Any

import numpy as np
import xarray as xr

from arcuate.errors import InputError

LAG = re.compile(r"(lags?|times?|latency|timebin|timepoints?)(s|secs?|seconds|ms)?")
# No epoch reaches so many seconds from its word, so larger lags are in milliseconds.
LONGEST_LAG = 30


def lag_unit(lags: Any) -> str:
    return "ms" if np.abs(lags).max() > LONGEST_LAG else "s"


def in_seconds(lags: Any) -> np.ndarray:
    return np.asarray(lags, dtype=float) / (1000 if lag_unit(lags) == "ms" else 1)


def evenly_spaced(start: float, step: float, count: int) -> np.ndarray:
    """Without the rounding that would make 0.30000000000000004 a label."""
    return np.round(start + step * np.arange(count), 9) + 0.0


def as_columns(array: xr.DataArray) -> xr.DataArray:
    """Dimensions (lag, rows, voxel) as (rows, voxel), with `lag` as a coordinate of the columns."""
    if "lag" not in array.dims:
        return array.drop_vars("lag") if "lag" in array.coords and array.lag.ndim == 0 else array
    lags = array["lag"].values
    if lags.dtype.kind not in "iuf" or not np.isfinite(lags).all() or len(np.unique(lags)) < len(lags):
        raise InputError("The lags of the responses must be distinct numbers: the seconds from each onset.")
    (rows,) = set(array.dims) - {"lag", "voxel"}
    array = (array if (np.diff(lags) > 0).all() else array.sortby("lag")).transpose(rows, "lag", "voxel")
    of_voxels = ["voxel", *(name for name, coord in array.coords.items() if coord.dims == ("voxel",))]
    coords: dict[Any, Any] = {name: ("voxel", np.tile(array[name].values, len(lags))) for name in of_voxels}
    coords["lag"] = ("voxel", np.repeat(array["lag"].values, array.sizes["voxel"]))
    coords |= {name: coord.variable for name, coord in array.coords.items() if coord.dims == (rows,)}
    return xr.DataArray(
        array.values.reshape(array.sizes[rows], -1), coords, (rows, "voxel"), attrs=array.attrs
    )


def with_lag_dimension(matrix: xr.DataArray) -> xr.DataArray:
    """The reverse of `as_columns`, without copying."""
    if "lag" not in matrix.coords or matrix["lag"].dims != ("voxel",):
        return matrix
    lags, rows = np.unique(matrix["lag"].values), matrix.dims[0]
    first = matrix.isel(voxel=slice(matrix.sizes["voxel"] // len(lags))).drop_vars("lag")
    values = matrix.values.reshape(matrix.sizes[rows], len(lags), -1).swapaxes(0, 1)
    return xr.DataArray(values, {**first.coords, "lag": lags}, ("lag", rows, "voxel"), attrs=matrix.attrs)
