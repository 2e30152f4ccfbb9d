"""The labels of predictions and weights: of their voxels, their rows and their units."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import NDArray

from arcuate.data.labelled import stimulus_coords
from arcuate.data.lags import with_lag_dimension
from arcuate.numerics.arrays import IntArray

# The attributes of responses that say where their columns lie.
SPACE = ("affine", "grid", "format", "vertices")


@dataclass(frozen=True)
class Columns:
    """Some columns of a participant's responses.

    Attributes
    ----------
    labels
        A row for each: `voxel`, and whatever else the responses said of it.
    space
        What their places refer to, as JSON can hold it.
    n_given
        How many columns the responses had, with those that were left out.
    """

    labels: pd.DataFrame
    space: dict[str, Any]
    n_given: int

    @classmethod
    def of(cls, responses: xr.DataArray) -> "Columns":
        """`responses` have each lag's voxels as further columns."""
        names = ["voxel", *(name for name, coord in responses.coords.items() if coord.dims == ("voxel",))]
        space = {
            name: np.asarray(responses.attrs[name]).tolist() for name in SPACE if name in responses.attrs
        }
        return cls(
            pd.DataFrame({name: responses[name].values for name in names}), space, responses.sizes["voxel"]
        )

    def taken(self, places: IntArray) -> "Columns":
        return replace(self, labels=self.labels.iloc[places].reset_index(drop=True))

    def arrangement(self, places: IntArray) -> IntArray:
        """The order that sorts some columns, without the voxels that are not among them at every lag."""
        order = np.argsort(places)
        n_lags = self.labels.lag.nunique() if "lag" in self.labels else 1
        voxels = places[order] % (len(self.labels) // n_lags)
        return order[np.bincount(voxels)[voxels] == n_lags]

    def labelled(self, values: NDArray[Any], rows: str, coords: dict[str, Any]) -> xr.DataArray:
        """Values of shape (n_rows, n_columns) with the dimensions ([lag,] `rows`, voxel)."""
        of_voxels = {str(name): ("voxel", column.to_numpy()) for name, column in self.labels.items()}
        coords = {f"{rows}_{name}" if name in of_voxels else name: coord for name, coord in coords.items()}
        return with_lag_dimension(xr.DataArray(values, coords | of_voxels, (rows, "voxel"), attrs=self.space))


def row_coords(stimuli: pd.DataFrame | None) -> dict[str, Any]:
    return {} if stimuli is None else stimulus_coords(stimuli)


def unit_coords(names: list[Any] | None, n_columns: int, delays: list[float] | None) -> dict[str, Any]:
    """Where features were resampled, the units repeat for each delay."""
    if not delays:
        return {"unit": names} if names else {}
    n_units = n_columns // len(delays)
    return {
        "unit": (names or list(range(n_units))) * len(delays),
        "delay": ("unit", np.repeat(delays, n_units)),
    }
