"""What the readers of volumes and surfaces all give: a series of maps, whose values are read one map at a time."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from arcuate.data.formats.files import suffix_of
from arcuate.data.spaces import AXES, Space, same_affine
from arcuate.errors import InputError

IMAGES = (".nii", ".img", ".gii")
GLMSINGLE = re.compile(r"(?i)(.*?)[-_.]?TYPE([A-D])_(ONOFF|FITHRF\w*)\.(mat|hdf5|h5)")
CIFTI_PARCELS = re.compile(r"(?i)\.p(tseries|scalar)\.nii$")
_SIDE = re.compile(r"(?i)(^|[._-])(?:hemi-?|cortex_?)?(lh|rh|l|r|left|right)(?=[._-])")


@dataclass(frozen=True)
class Surface:
    """Which vertex, or in CIFTI which voxel, each value of a map belongs to.

    Attributes
    ----------
    places : DataFrame
        `structure` and `vertex`; and `i`, `j` and `k` if there is a `grid`.
    vertices : dict
        How many each structure's whole surface has.
    labels : list of dict
        In a label file, each map's names of its values.
    """

    format: str
    places: pd.DataFrame
    vertices: Mapping[str, int]
    grid: tuple[int, ...] | None = None
    labels: Sequence[Mapping[int, str]] = ()


@dataclass(frozen=True, kw_only=True)
class Image:
    """What a file's header says, or those of both hemispheres' files.

    Attributes
    ----------
    grid
        The shape of one map: three sizes for a volume, else one.
    maps
        Gives each map's values as stored, flat, with the first axis running fastest. One buffer may serve all.
    scale
        The slope and intercept that turn those into the true values.
    affine
        From indices to millimetres, if the file has one.
    interval
        The seconds between maps, if the header says.
    """

    path: Path
    grid: tuple[int, ...]
    count: int
    dtype: np.dtype[Any]
    maps: Callable[[], Iterator[np.ndarray]]
    scale: tuple[float, float] = (1, 0)
    affine: np.ndarray | None = None
    is_oriented: bool = True  # False where the affine is only a default
    description: str = ""
    interval: float | None = None
    names: Sequence[str] = ()
    surface: Surface | None = None
    other_files: Sequence[Path] = field(default=())

    @property
    def files(self) -> list[Path]:
        return [self.path, *self.other_files]

    def scaled(self, values: np.ndarray) -> np.ndarray:
        return values if self.scale == (1, 0) else values * np.float64(self.scale[0]) + self.scale[1]

    def places(self, flat: np.ndarray) -> pd.DataFrame:
        """The coordinates of some of a map's values."""
        if self.surface is not None:
            return self.surface.places.iloc[flat].reset_index(drop=True)
        if len(self.grid) == 1:
            return pd.DataFrame({"voxel": flat})
        return pd.DataFrame(dict(zip(AXES, np.unravel_index(flat, self.grid, order="F"), strict=True)))

    @property
    def space(self) -> Space:
        """As the attributes of responses have it."""
        surface = self.surface
        space: Space = {
            "affine": self.affine,
            "grid": surface.grid if surface else self.grid if len(self.grid) > 1 else None,
        }
        space |= {"format": surface.format, "vertices": dict(surface.vertices)} if surface else {}
        return {key: value for key, value in space.items() if value is not None}


def is_glmsingle(path: Path) -> bool:
    """By the names that it gives its files, or for HDF5 by their contents."""
    if GLMSINGLE.fullmatch(path.name):
        return True
    if suffix_of(path) not in (".hdf5", ".h5") or not path.is_file():
        return False
    import h5py

    try:
        with h5py.File(path) as store:
            return "betasmd" in store
    except OSError:
        return False


def is_image(path: Path) -> bool:
    return (suffix_of(path) in IMAGES and not CIFTI_PARCELS.search(path.name)) or is_glmsingle(path)


def side_of(path: Path) -> str | None:
    """The hemisphere that the name of a GIFTI file gives: "left" or "right"."""
    found = list(_SIDE.finditer(path.name)) if suffix_of(path) == ".gii" else []
    return {"l": "left", "r": "right"}[found[-1][2][0].lower()] if found else None


def without_side(path: Path) -> Path:
    """What the files of two hemispheres have in common."""
    if side_of(path) is None:
        return path
    *_, found = _SIDE.finditer(path.name)
    return path.with_name(
        re.sub(r"^[._-](?=.*\.\w+\.gii|\w+\.gii)", "", path.name[: found.start()] + path.name[found.end() :])
    )


def with_twin(path: Path) -> list[Path]:
    """The file, and the other hemisphere's if that lies beside it."""
    siblings = sorted(path.parent.iterdir()) if side_of(path) else []
    twins = [
        file
        for file in siblings
        if without_side(file) == without_side(path) and side_of(file) not in (None, side_of(path))
    ]
    return [path, *twins[:1]]


def grid_difference(image: Image, reference: Image) -> str | None:
    ours, theirs = image.surface, reference.surface
    if ours or theirs:
        same = ours and theirs and ours.vertices == theirs.vertices and ours.places.equals(theirs.places)
        return None if same else f"{described(image)} against {described(reference)}"
    if image.grid != reference.grid:
        return f"{image.grid} voxels against {reference.grid}"
    if image.affine is None or reference.affine is None or same_affine(image.affine, reference.affine):
        return None
    return "their affines differ"


def described(image: Image) -> str:
    if image.surface is None:
        return f"{image.grid} voxels"
    sizes = " and ".join(
        f"{count:,} ({name.replace('_', ' ')})" for name, count in image.surface.vertices.items()
    )
    return f"{image.grid[0]:,} values on surfaces of {sizes or 'no'} vertices"


def check_grid(image: Image, reference: Image) -> None:
    if difference := grid_difference(image, reference):
        raise InputError(
            f"{image.path} is on another grid than {reference.path}: {difference}. Check that both are in the same "
            "space, and resample it first, for example with nilearn.image.resample_to_img."
        )
