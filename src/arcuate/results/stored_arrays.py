"""A result's labelled arrays, as a folder of NetCDF files, and as maps where their voxels lie in a grid."""

import json
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import xarray as xr

from arcuate.data.formats.labelled_images import image_of, image_values, lies_in_a_grid
from arcuate.data.writing import write_features

LARGEST_IMAGE = 250_000_000


def named_files(
    arrays: Mapping[str, Any], keys: tuple[str, ...] = ()
) -> Iterator[tuple[tuple[str, ...], xr.DataArray]]:
    """The arrays of a mapping of any depth, each with its keys."""
    for name, value in arrays.items():
        yield from (
            named_files(value, (*keys, name)) if isinstance(value, Mapping) else [((*keys, name), value)]
        )


def write_arrays(arrays: Mapping[str, Any], folder: Path, kind: str) -> None:
    """A number keeps the files in order, and keeps apart names that a file's cannot hold."""
    for number, (keys, array) in enumerate(named_files(arrays), start=1):
        (folder / kind).mkdir(exist_ok=True)
        stem = re.sub(r"[^\w-]+", "-", "_".join(keys))[:150].strip("-")
        described = json.dumps({"number": number, "keys": keys, "attrs": array.attrs})
        stored = array.drop_attrs(deep=False).assign_attrs(arcuate=described)
        write_features(stored, folder / kind / f"{number}_{stem}.nc", name=kind)
        if "voxel" in array.dims and lies_in_a_grid(array):
            _write_image(array, folder / "maps" / f"{kind}_{number}_{stem}.nii.gz")


def _write_image(array: xr.DataArray, path: Path) -> None:
    """At the last layer and step, where that leaves one dimension beside the voxels."""
    array = array.isel(
        {name: array[name].values.argmax() for name in ("layer", "step") if name in array.dims}
    )
    if sum(size > 1 for size in array.shape[:-1]) <= 1 and image_values(array) <= LARGEST_IMAGE:
        path.parent.mkdir(exist_ok=True)
        image_of(array).to_filename(path)


def read_arrays(folder: Path, record: Mapping[str, Any], kind: str) -> dict[str, Any]:
    files = [folder / name for name in record["files"] if name.startswith(f"{kind}/")]
    arrays = [xr.load_dataarray(file, engine="h5netcdf").rename(None) for file in files]
    described = [json.loads(array.attrs.pop("arcuate")) for array in arrays]
    found: dict[str, Any] = {}
    for facts, array in sorted(zip(described, arrays, strict=True), key=lambda pair: pair[0]["number"]):
        *outer, last = facts["keys"]
        place = found
        for key in outer:
            place = place.setdefault(key, {})
        names = {
            name: coord.attrs.pop("column") for name, coord in array.coords.items() if "column" in coord.attrs
        }
        place[last] = array.rename(names).assign_attrs(facts["attrs"])
    return found
