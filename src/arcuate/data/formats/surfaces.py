"""CIFTI and GIFTI files."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any
from xml.parsers.expat import ExpatError

import numpy as np
import pandas as pd
import xarray as xr

from arcuate.data.formats.atlases import told_apart
from arcuate.data.formats.files import check_file, reading
from arcuate.data.formats.images import Image, Surface, side_of
from arcuate.data.recordings import Recording, as_matrix, label_table
from arcuate.data.spaces import AXES
from arcuate.errors import InputError

STRUCTURE_PREFIX = "CIFTI_STRUCTURE_"
GIFTI_STRUCTURES = {"cortex_left": "CortexLeft", "cortex_right": "CortexRight"}
STRUCTURE_KEY = "AnatomicalStructurePrimary"
_CIFTI, _GIFTI = "a CIFTI file", "a GIFTI file"
# NIfTI's codes for what an array of GIFTI holds.
_LABEL, POINTS, TRIANGLES, _NODE_INDEX = 1002, 1008, 1009, 2002
# The right hemisphere's labels are moved beyond any of the left's.
RIGHT_LABELS = 2**26


def load_with_nibabel(path: Path, kind: str) -> Any:
    import nibabel
    from nibabel.cifti2.cifti2 import Cifti2HeaderError
    from nibabel.filebasedimages import ImageFileError
    from nibabel.spatialimages import HeaderDataError

    check_file(path)
    with reading(path, kind, ImageFileError, HeaderDataError, Cifti2HeaderError, ExpatError, KeyError):
        return nibabel.load(path)


def _axes(stored: Any, path: Path) -> tuple[Any, Any]:
    if len(stored.shape) != 2:
        raise InputError(f"{path} has the shape {stored.shape}. Give a dtseries, dscalar or dlabel file.")
    with reading(path, _CIFTI):
        return stored.header.get_axis(0), stored.header.get_axis(1)


def _interval(rows: Any) -> float | None:
    return float(rows.step) or None if getattr(rows, "unit", None) == "SECOND" else None


def _cifti_values(stored: Any, path: Path) -> np.ndarray:
    with reading(path, _CIFTI):
        return np.asarray(stored.dataobj).copy()


def open_cifti(stored: Any, path: Path) -> Image:
    from nibabel.cifti2 import BrainModelAxis, ParcelsAxis

    rows, columns = _axes(stored, path)
    if not isinstance(columns, BrainModelAxis) or isinstance(rows, BrainModelAxis | ParcelsAxis):
        raise InputError(
            f"{path} holds no maps of vertices and voxels. Give a dtseries, dscalar or dlabel file."
        )

    def plain(name: str) -> str:
        return name.removeprefix(STRUCTURE_PREFIX).lower()

    codes, names = pd.factorize(columns.name)
    places = pd.DataFrame(
        {"structure": np.array(list(map(plain, names)), dtype=object)[codes], "vertex": columns.vertex}
    )
    if has_voxels := bool(columns.volume_mask.any()):
        places[AXES] = columns.voxel
    tables = [{int(key): name for key, (name, _) in table.items()} for table in getattr(rows, "label", ())]
    vertices = {plain(name): int(count) for name, count in columns.nvertices.items()}
    return Image(
        path=path,
        grid=(len(places),),
        count=len(rows),
        dtype=stored.dataobj.dtype,
        maps=lambda: iter(_cifti_values(stored, path)),
        affine=columns.affine if has_voxels else None,
        interval=_interval(rows),
        names=[str(name) for name in getattr(rows, "name", ())],
        surface=Surface(
            "cifti", places, vertices, tuple(columns.volume_shape) if has_voxels else None, tables
        ),
    )


def open_parcellated(path: Path, *, continuous: bool) -> Recording:
    """A ptseries or pscalar file, which is a table of named regions."""
    from nibabel.cifti2 import Cifti2Image, ParcelsAxis

    stored = load_with_nibabel(path, _CIFTI)
    rows, columns = _axes(stored, path) if isinstance(stored, Cifti2Image) else (None, None)
    if not isinstance(columns, ParcelsAxis):
        raise InputError(f"{path} is named like a CIFTI file of parcels, but is none. Correct its ending.")
    names = np.array(
        list(told_apart(dict(enumerate(map(str, columns.name), start=1))).values()), dtype=object
    )

    def load() -> xr.DataArray:
        return as_matrix(_cifti_values(stored, path), path, voxel=names, region=names)

    # Estimates are often saved as a series too, with a step that means nothing.
    return Recording(
        str(path),
        label_table({}, stored.shape[0]),
        load,
        (path,),
        interval=_interval(rows) if continuous else None,
    )


def load_gifti(path: Path) -> tuple[Any, str]:
    """The file, and its structure: by its metadata or its name, else plain "cortex"."""
    stored = load_with_nibabel(path, _GIFTI)
    if stored is None or not stored.darrays or any(array.data is None for array in stored.darrays):
        raise InputError(f"{path} is {_GIFTI} without values. Is it the right file?")
    said = stored.meta.get(STRUCTURE_KEY) or stored.darrays[0].meta.get(STRUCTURE_KEY)
    inside = next((name for name, spelt in GIFTI_STRUCTURES.items() if spelt == said), None)
    named = side_of(path) and f"cortex_{side_of(path)}"
    if inside and named and inside != named:
        raise InputError(
            f'{path} is named as the {side_of(path)} hemisphere, but says "{said}". Correct one of the two.'
        )
    return stored, inside or named or "cortex"


def _gifti_maps(stored: Any) -> list[np.ndarray]:
    """An array is one map, or has a column for each."""
    return [column for array in stored.darrays for column in array.data.reshape(len(array.data), -1).T]


def open_gifti(path: Path) -> Image:
    stored, structure = load_gifti(path)
    intents, maps = {array.intent for array in stored.darrays}, _gifti_maps(stored)
    if intents & {POINTS, TRIANGLES}:
        raise InputError(
            f"{path} is the shape of a surface, and holds no values. To draw on it, pass it as --anatomy."
        )
    if _NODE_INDEX in intents or len({len(values) for values in maps}) > 1:
        raise InputError(
            f"{path} does not have a value for every vertex in every map. Save it with all of them."
        )
    count = len(maps[0])
    table = {int(label.key): label.label or "" for label in stored.labeltable.labels}
    places = pd.DataFrame({"structure": np.full(count, structure, dtype=object), "vertex": np.arange(count)})
    return Image(
        path=path,
        grid=(count,),
        count=len(maps),
        dtype=np.result_type(*{values.dtype for values in maps}),
        maps=lambda: iter(_gifti_maps(load_gifti(path)[0])),
        names=[array.meta.get("Name", "") for array in stored.darrays]
        if len(stored.darrays) == len(maps)
        else (),
        surface=Surface(
            "gifti",
            places,
            {structure: count},
            labels=[table] * len(maps) if _LABEL in intents and table else (),
        ),
    )


def _side_by_side(left: Image, right: Image, shift: int) -> Iterator[np.ndarray]:
    for left_map, right_map in zip(left.maps(), right.maps(), strict=True):
        shifted = np.where(right_map > 0, right_map.astype(np.int64) + shift, 0) if shift else right_map
        yield np.concatenate([left_map, shifted])


def both_hemispheres(halves: Sequence[Image], *, are_labels: bool = False) -> Image:
    """Two GIFTI files as one image. Each has labels of its own, so a name that both use gains its side."""
    left, right, *more = sorted(halves, key=lambda half: side_of(half.path) or "")
    if more or side_of(left.path) != "left" or side_of(right.path) != "right":
        raise InputError(f"{left.path} and {right.path} seem to be two versions of one image. Move one away.")
    if left.count != right.count:
        raise InputError(
            f"{left.path} has {left.count:,} maps and {right.path} has {right.count:,}. Give both the same."
        )
    assert left.surface is not None
    assert right.surface is not None
    shift, tables = RIGHT_LABELS * are_labels, []
    for ours, theirs in zip(left.surface.labels, right.surface.labels, strict=False):
        shared = set(ours.values()) & set(theirs.values())
        tables.append(
            {key: f"left {name}" if name in shared else name for key, name in ours.items()}
            | {key + shift: f"right {name}" if name in shared else name for key, name in theirs.items()}
        )
    places = pd.concat([left.surface.places, right.surface.places], ignore_index=True)
    return replace(
        left,
        grid=(len(places),),
        dtype=np.result_type(left.dtype, right.dtype),
        maps=partial(_side_by_side, left, right, shift),
        surface=Surface("gifti", places, {**left.surface.vertices, **right.surface.vertices}, labels=tables),
        other_files=[right.path],
    )


def read_meshes(paths: Sequence[Path]) -> dict[str, tuple[np.ndarray, np.ndarray]]:
    """Each structure's points and triangles."""
    meshes = {}
    for path in paths:
        stored, structure = load_gifti(path)
        arrays = {array.intent: array.data for array in stored.darrays}
        if not {POINTS, TRIANGLES} <= arrays.keys():
            raise InputError(
                f"{path} holds no points and triangles. Give --anatomy a surface, such as L.inflated.surf.gii."
            )
        meshes[structure] = arrays[POINTS], arrays[TRIANGLES]
    return meshes
