"""Predictions, weights or any other labelled values of voxels, as an image."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from arcuate.data.drafts import draft_in
from arcuate.data.formats.map_files import spread_out, write_map
from arcuate.data.spaces import AXES, place_names, space_of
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


def write_values(array: xr.DataArray, stem: Path) -> list[Path]:
    space = space_of(array) if "voxel" in array.dims else None
    if space is None or space["format"] == "parcels":
        raise InputError("These values have no places in a volume or on a surface. Save them as a table.")
    if several := [name for name in array.dims if name != "voxel" and array.sizes[name] > 1]:
        raise InputError(f"A map has one value for each voxel. Select one {several[0]}, or take their mean.")
    places = pd.DataFrame({name: array[name].values for name in place_names(array)})
    with draft_in(stem.parent) as draft:
        write_map(spread_out(places, space), array.values.ravel(), draft, stem.name)
        files = {
            file: stem.with_name(file.name)
            for file in sorted(draft.iterdir())
            if file.name.startswith(stem.name)
        }
        if taken := [path for path in files.values() if path.exists()]:
            raise InputError(f"{taken[0]} is there already. Remove it, or choose another name.")
        return [file.replace(path) for file, path in files.items()]
