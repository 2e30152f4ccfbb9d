"""Where the columns of responses lie: in a grid, on surfaces, or in the parcels of an atlas."""

from collections.abc import Mapping
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
import xarray as xr

AXES = ["i", "j", "k"]
#: The coordinates that place a column. In CIFTI, a vertex has -1 for its axes, and a voxel for its vertex.
PLACES = ["parcel", "structure", "vertex", *AXES]
SAME_PLACE_MM = 1e-3

#: A `format`, and as far as they apply: the `grid` and `affine` of voxels, the number of `vertices` in each surface,
#: and the paths of the `atlas` of parcels, the `anatomy` to draw on, and an `example` of the files that came in.
Space: TypeAlias = dict[str, Any]


def place_names(responses: xr.DataArray) -> list[str]:
    has_axes = all(axis in responses.coords for axis in AXES)
    return [name for name in PLACES if name in responses.coords and (has_axes or name not in AXES)]


def space_of(responses: xr.DataArray) -> Space | None:
    """None where the columns have no places. A grid has an `affine` only if the data gave one."""
    names, attrs = place_names(responses), responses.attrs
    if "parcel" in names:
        return {"format": "parcels"}
    space: Space = {}
    if "vertex" in names and "vertices" in attrs:
        space = {"format": attrs.get("format", "gifti"), "vertices": dict(attrs["vertices"])}
    if "i" in names:
        grid = attrs.get("grid", [responses[axis].values.max() + 1 for axis in AXES])
        space = {"format": "nifti", **space, "grid": [int(size) for size in grid]}
        if "affine" in attrs:
            space["affine"] = np.reshape(attrs["affine"], (4, 4)).astype(float).tolist()
    return space or None


def same_affine(first: Any, other: Any) -> bool:
    return np.allclose(first, other, rtol=0, atol=SAME_PLACE_MM)


def are_one_space(first: Space, other: Space) -> bool:
    """Whether a place means the same in both. Without affines, equal grids do not show that."""
    if any(first.get(key) != other.get(key) for key in ("format", "grid", "vertices", "atlas")):
        return False
    return "grid" not in first or (
        "affine" in first and "affine" in other and same_affine(first["affine"], other["affine"])
    )


def in_other_spaces(spaces: Mapping[str, Space | None]) -> list[str]:
    """The participants who are not known to share the first one's space."""
    (_, first), *others = spaces.items()
    return [name for name, other in others if not (first and other and are_one_space(first, other))]


def in_millimetres(indices: np.ndarray, affine: Any) -> np.ndarray:
    """From rows of i, j and k to rows of x, y and z."""
    return indices @ np.asarray(affine)[:3, :3].T + np.asarray(affine)[:3, 3]


def rows_among(places: pd.DataFrame, among: pd.DataFrame) -> np.ndarray:
    """For each place, its row in a table of distinct ones, or -1."""
    names = [name for name in PLACES if name in places and name in among]
    ours, theirs = (pd.MultiIndex.from_frame(table[names]) for table in (places, among))
    return theirs.get_indexer(ours)


def templates_among(everyone: Mapping[str, Mapping[str, Any]]) -> dict[str, Any]:
    """For a brain's attributes. Paths stay out of the responses', which a cache may keep when files have moved."""
    found = {name: dict(templates) for name, templates in everyone.items() if templates}
    return {"templates": found} if found else {}
