"""Values at places, as files of the format that the responses came in; and the shapes that places lie on."""

from dataclasses import dataclass
from functools import lru_cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from arcuate.data.formats.anatomy import FSAVERAGE
from arcuate.data.formats.overlays import Atlas
from arcuate.data.formats.surfaces import (
    GIFTI_STRUCTURES,
    STRUCTURE_KEY,
    STRUCTURE_PREFIX,
    read_meshes,
)
from arcuate.data.formats.volumes import open_image
from arcuate.data.spaces import AXES, Space, rows_among

_SIDES = {"cortex_left": "_hemi-L", "cortex_right": "_hemi-R"}


@dataclass(frozen=True)
class Spread:
    """Voxels and vertices, each with the row of the table that holds its value. A parcel's row serves many."""

    places: pd.DataFrame
    rows: np.ndarray
    space: Space


@lru_cache(2)
def _atlas(files: tuple[tuple[str, int], ...], which: int) -> tuple[pd.DataFrame, np.ndarray, Space]:
    """`files` have their times of change, so that an edited atlas is read anew."""
    atlas = Atlas.of([Path(file) for file, _ in files], which=str(which))
    codes = atlas.codes()
    flat = np.flatnonzero(codes)
    return atlas.image.places(flat), codes[flat], {"format": "nifti", **atlas.image.space}


def lost_files(space: Space) -> list[str]:
    """The files of the atlas and the anatomy that are no longer where they were read."""
    anatomy = space.get("anatomy", [])
    files = [*space.get("atlas", {}).get("files", []), *([] if isinstance(anatomy, str) else anatomy)]
    return [file for file in files if not Path(file).is_file()]


def spread_out(table: pd.DataFrame, space: Space) -> Spread:
    if space["format"] != "parcels":
        return Spread(table, np.arange(len(table)), space)
    files = tuple((file, Path(file).stat().st_mtime_ns) for file in space["atlas"]["files"])
    places, codes, atlas_space = _atlas(files, space["atlas"]["map"])
    rows = pd.Index(table.parcel).get_indexer(codes)
    return Spread(places[rows >= 0], rows[rows >= 0], space | atlas_space)


def as_volume(spread: Spread, values: np.ndarray) -> Any:
    """A float32 NIfTI image, with NaN wherever there is no value."""
    import nibabel

    volume = np.full(spread.space["grid"], np.nan, dtype=np.float32, order="F")
    volume[tuple(spread.places[AXES].to_numpy().T)] = values[spread.rows]
    return nibabel.Nifti1Image(volume, np.array(spread.space.get("affine", np.eye(4))))


def on_surfaces(spread: Spread, values: np.ndarray) -> dict[str, np.ndarray]:
    """For each structure, the value of every vertex, or NaN."""
    found = {name: np.full(count, np.nan, np.float32) for name, count in spread.space["vertices"].items()}
    for name, whole in found.items():
        in_structure = (spread.places.structure == name).to_numpy()
        whole[spread.places.vertex.to_numpy()[in_structure]] = values[spread.rows[in_structure]]
    return found


@lru_cache(2)
def _layout(example: str, _changed: int) -> pd.DataFrame:
    surface = open_image(Path(example)).surface
    assert surface is not None
    return surface.places


def _as_cifti(spread: Spread, values: np.ndarray, name: str) -> Any:
    """With all the columns of the file that came in, while that is at hand."""
    from nibabel import cifti2

    space, example = spread.space, Path(spread.space.get("example", ""))
    if example.is_file():
        places = _layout(str(example), example.stat().st_mtime_ns)
    if not example.is_file() or (rows_among(spread.places, places) < 0).any():
        places = spread.places.sort_values("structure", kind="stable")
    whole = np.full((1, len(places)), np.nan, np.float32)
    whole[0, rows_among(spread.places, places)] = values[spread.rows]
    columns = cifti2.BrainModelAxis(
        (STRUCTURE_PREFIX + places.structure.astype(str).str.upper()).to_numpy(dtype=str),
        places[AXES].to_numpy() if "grid" in space else None,
        places.vertex.to_numpy(),
        np.array(space["affine"]) if "grid" in space else None,
        tuple(map(int, space["grid"])) if "grid" in space else None,
        {STRUCTURE_PREFIX + structure.upper(): count for structure, count in space["vertices"].items()},
    )
    image = cifti2.Cifti2Image(whole, (cifti2.ScalarAxis([name]), columns))
    image.nifti_header.set_intent("ConnDenseScalar", name="ConnDenseScalar")
    return image


def write_map(spread: Spread, values: np.ndarray, folder: Path, stem: str) -> None:
    from nibabel import gifti

    if spread.space["format"] == "nifti":
        as_volume(spread, values).to_filename(folder / f"{stem}.nii.gz")
    elif spread.space["format"] == "cifti":
        _as_cifti(spread, values, stem).to_filename(folder / f"{stem}.dscalar.nii")
    else:
        for name, vertices in on_surfaces(spread, values).items():
            meta = gifti.GiftiMetaData(
                {STRUCTURE_KEY: GIFTI_STRUCTURES[name]} if name in GIFTI_STRUCTURES else {}
            )
            image = gifti.GiftiImage(darrays=[gifti.GiftiDataArray(vertices, meta={"Name": stem})], meta=meta)
            image.to_filename(folder / f"{stem}{_SIDES.get(name, '')}.func.gii")


def meshes_of(space: Space) -> dict[str, tuple[np.ndarray, np.ndarray]]:
    """The points and triangles of each surface of the space that has any."""
    anatomy = space.get("anatomy")
    if "vertices" not in space or anatomy is None or (anatomy == FSAVERAGE and find_spec("nilearn") is None):
        return {}
    if anatomy != FSAVERAGE:
        meshes = read_meshes([Path(file) for file in anatomy])
    else:
        from nilearn.datasets import load_fsaverage

        parts = load_fsaverage(FSAVERAGE)["inflated"].parts
        meshes = {f"cortex_{side}": (part.coordinates, part.faces) for side, part in parts.items()}
    return {name: mesh for name, mesh in meshes.items() if name in space["vertices"]}
