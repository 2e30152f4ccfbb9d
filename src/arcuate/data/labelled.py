"""Arrays that carry the table of stimuli as coordinates."""

from typing import Any, Literal

import numpy as np
import pandas as pd
import xarray as xr

from arcuate.data.columns import (
    CONDITION,
    ITEM,
    PASSAGE,
    RUN,
    SESSION,
    TRIAL,
    as_strings,
    columns_for,
    id_column,
    text_column,
)
from arcuate.data.stimuli import row_ids
from arcuate.errors import InputError, listed

# Dimensions and coordinates of features and responses, which a column of the stimuli must not replace.
RESERVED = (
    *("unit", "voxel", "model", "layer", "pooling", "depth", "run", "step", "region", "participant"),
    *("head", "ablated"),
)
#: Along `ablated`, the model as it is.
INTACT = "none"
# What each participant has of their own along the stimuli.
OF_THE_RECORDING = frozenset({"run", "presented"})


def stimulus_coords(stimuli: pd.DataFrame) -> dict[str, Any]:
    """The ids and columns of the stimuli, as coordinates on `stimulus` for a DataArray."""
    coords: dict[str, Any] = {"stimulus": stimuli.index.to_numpy(dtype=object)}
    for name, column in stimuli.items():
        values = column.to_numpy()
        if values.dtype.kind not in "biuf":
            values = np.array(as_strings(column), dtype=object)
        coords[f"stimulus_{name}" if name in RESERVED else str(name)] = ("stimulus", values)
    return coords


def row_coords(array: xr.DataArray) -> dict[str, np.ndarray]:
    """The values of every coordinate that lies along `stimulus` alone."""
    return {str(name): coord.values for name, coord in array.coords.items() if coord.dims == ("stimulus",)}


def stimuli_of(array: xr.DataArray) -> pd.DataFrame | None:
    """The table that rides on an array's `stimulus` dimension, or None if its rows have no labels."""
    columns = row_coords(array)
    if "stimulus" in columns:
        ids = pd.Index(columns.pop("stimulus").astype(str), name="stimulus")
    elif columns.keys() - OF_THE_RECORDING:
        ids = row_ids(array.sizes["stimulus"])
    else:
        return None
    restored = {f"stimulus_{name}": name for name in RESERVED if name not in columns}
    return pd.DataFrame(columns, index=ids).rename(columns=restored)


def as_labelled(array: Any, last: Literal["unit", "voxel"]) -> xr.DataArray:
    """An array or DataFrame as a DataArray of dimensions (..., stimulus, `last`), without copying."""
    if isinstance(array, pd.DataFrame):
        array = _frame_as_array(array, last)
    elif not isinstance(array, xr.DataArray):
        array = xr.DataArray(np.asarray(array))
    if array.dtype.kind not in "biuf":
        raise InputError(f"Expected real numbers, stimuli by {last}s, but got values of type {array.dtype}.")
    if array.dims == (last,):
        # One stimulus that was selected from others.
        array = array.expand_dims("stimulus")
        if "text" in array.coords and array["text"].ndim == 0:
            array = array.assign_coords(text=("stimulus", [array["text"].item()]))
    elif array.ndim == 1:
        array = array.expand_dims(last, axis=1)
    if last == "voxel" and "lag" in array.dims and array.ndim in (2, 3):
        array = array if array.ndim == 3 else array.expand_dims(last, axis=2)
        return _as_epochs(array)
    if array.ndim == 2:
        rows, columns = (
            array.dims[::-1] if array.dims[1] == "stimulus" or array.dims[0] == last else array.dims
        )
        array = array.rename({old: new for old, new in [(rows, "stimulus"), (columns, last)] if old != new})
    if not {"stimulus", last} <= set(array.dims):
        raise InputError(
            f"Expected a matrix of stimuli by {last}s, but got the shape {array.shape}. With more than two "
            f'dimensions, give a DataArray in which two are named "stimulus" and "{last}".'
        )
    return array.transpose(..., "stimulus", last)


def _as_epochs(array: xr.DataArray) -> xr.DataArray:
    first, second = (dim for dim in array.dims if dim != "lag")
    is_turned = second in ("stimulus", "word", "epoch") or first in (
        "voxel",
        "channel",
        "electrode",
        "sensor",
    )
    names = dict(zip((second, first) if is_turned else (first, second), ("stimulus", "voxel"), strict=True))
    return array.rename({old: new for old, new in names.items() if old != new}).transpose(
        "lag", "stimulus", "voxel"
    )


def _frame_as_array(frame: pd.DataFrame, last: str) -> xr.DataArray:
    coords: dict[str, Any] = {}
    text = text_column(frame, "The table")
    text = None if text is None or frame[text].dtype.kind == "f" else text
    if (ids := id_column(frame, text)) is not None:
        coords["stimulus"] = as_strings(frame[ids])
    elif frame.index.name is not None or not pd.api.types.is_integer_dtype(frame.index):
        coords["stimulus"] = as_strings(frame.index)
    if text is not None:
        coords["text"] = ("stimulus", as_strings(frame[text]))
    values = frame.drop(columns=[column for column in (ids, text) if column is not None])
    design = columns_for(values.select_dtypes("integer"), PASSAGE, ITEM, CONDITION, RUN, SESSION, TRIAL)
    coords |= {str(column): ("stimulus", values.pop(column).to_numpy()) for column in design}
    if len(words := values.select_dtypes(exclude=["number", "bool"]).columns):
        raise InputError(f"The columns {listed(words)} hold something other than numbers. Leave them out.")
    coords[last] = [str(column) for column in values.columns]
    return xr.DataArray(values.to_numpy(dtype=float), dims=("stimulus", last), coords=coords)
