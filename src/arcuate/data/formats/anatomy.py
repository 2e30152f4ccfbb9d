"""What a participant's maps are drawn on, and which of their files those maps take after."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from arcuate.data.formats.files import suffix_of
from arcuate.data.formats.images import Image, described, is_glmsingle, is_image
from arcuate.data.formats.overlays import paths_for
from arcuate.data.formats.regridding import named_space
from arcuate.data.formats.surfaces import read_meshes
from arcuate.data.formats.volumes import open_image
from arcuate.data.recordings import ReadingOptions
from arcuate.errors import InputError

#: The anatomies that come with nilearn.
MNI, FSAVERAGE = "MNI152", "fsaverage5"
FSAVERAGE_VERTICES = 10_242


def _fits_fsaverage(image: Image) -> bool:
    return image.surface is not None and set(image.surface.vertices.values()) == {FSAVERAGE_VERTICES}


def templates_for(
    participant: str, folders: Sequence[Path], options: ReadingOptions, image: Image
) -> dict[str, Any]:
    """The `anatomy` and the `example` of a `Space`, where there are any."""
    is_cifti = image.surface is not None and image.surface.format == "cifti" and not is_glmsingle(image.path)
    found: dict[str, Any] = {"example": str(image.path.resolve())} if is_cifti else {}
    if options.anatomy is None:
        is_usual = (
            _fits_fsaverage(image)
            and not is_cifti
            and named_space(image.path) in (None, "fsaverage", FSAVERAGE)
        )
        return found | ({"anatomy": FSAVERAGE} if is_usual else {})
    if name := next((name for name in (MNI, FSAVERAGE) if name.lower() == options.anatomy.lower()), None):
        anatomy: Any = name
        fits = (
            _fits_fsaverage(image)
            if name == FSAVERAGE
            else image.surface is None and image.affine is not None
        )
    else:
        paths = paths_for("--anatomy", options.anatomy, participant, folders)
        anatomy, fits = [str(path.resolve()) for path in paths], _fit(paths, image)
    if not fits:
        raise InputError(
            f"--anatomy {options.anatomy} does not fit {image.path}, which has {described(image)}. Give one NIfTI "
            "volume in the space of voxels that have an affine, or a .surf.gii file of each hemisphere with those "
            "vertices."
        )
    return found | {"anatomy": anatomy}


def _fit(paths: Sequence[Path], image: Image) -> bool:
    if not is_image(paths[0]) or (image.surface is None) == (suffix_of(paths[0]) == ".gii"):
        return False
    if image.surface is None:
        anatomy = open_image(paths[0])
        return image.affine is not None and anatomy.count == 1 and anatomy.surface is None
    counts = {name: len(points) for name, (points, _) in read_meshes(paths).items()}
    return all(counts.get(name) == count for name, count in image.surface.vertices.items())
