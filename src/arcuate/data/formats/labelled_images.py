"""Predictions, weights or any other labelled values of voxels, as an image."""

from typing import Any

import numpy as np
import xarray as xr

from arcuate.data.spaces import AXES, space_of
from arcuate.errors import InputError, listed
from arcuate.memory import check_memory


def lies_in_a_grid(array: xr.DataArray) -> bool:
    return (space_of(array) or {}).get("format") == "nifti"


def image_values(array: xr.DataArray) -> int:
    """How many values its image would have."""
    return int(np.prod((space_of(array) or {})["grid"])) * (array.size // array.sizes["voxel"])


def image_of(array: xr.DataArray) -> Any:
    import nibabel

    if "voxel" not in array.dims or not lies_in_a_grid(array):
        raise InputError("These values have no places in a volume: that needs voxels with i, j and k.")
    others = [name for name in array.dims if name != "voxel"]
    if len(several := [name for name in others if array.sizes[name] > 1]) > 1:
        raise InputError(
            f"An image has one dimension beside its voxels, and these have {listed(several)}. Select."
        )
    space, values = (
        space_of(array) or {},
        array.transpose("voxel", ...).values.reshape(array.sizes["voxel"], -1),
    )
    each = 4 * int(np.prod(space["grid"]))
    check_memory("The image", lambda count: each * count, values.shape[1], "volumes", "Select fewer")
    volumes = np.full((*space["grid"], values.shape[1]), np.nan, np.float32, order="F")
    volumes[tuple(array[axis].values for axis in AXES)] = values
    return nibabel.Nifti1Image(
        volumes if several else volumes[..., 0], np.array(space.get("affine", np.eye(4)))
    )
