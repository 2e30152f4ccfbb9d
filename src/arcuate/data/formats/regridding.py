"""Which value of a mask, an atlas or a localiser's map lies at each place of the responses."""

import re
from pathlib import Path

import numpy as np

from arcuate.data.formats.images import Image, described, grid_difference
from arcuate.data.spaces import AXES, in_millimetres, rows_among, same_affine
from arcuate.errors import InputError

OUTSIDE = -1


def named_space(path: Path) -> str | None:
    found = re.search(r"(?:^|_)(?:space|tpl)-([a-zA-Z0-9]+)", path.name)
    return found[1] if found else None


def sources_in(image: Image, reference: Image) -> np.ndarray:
    """For each value of a map of the `reference`, its place in a map of the `image`, or `OUTSIDE`."""
    if grid_difference(image, reference) is None:
        return np.arange(np.prod(image.grid))
    if image.surface or reference.surface:
        return _same_vertices(image, reference)
    ours, theirs = named_space(image.path), named_space(reference.path)
    if ours and theirs and ours != theirs and not (ours.startswith("MNI") and theirs.startswith("MNI")):
        raise InputError(
            f'{image.path} is in the space "{ours}", and {reference.path} in "{theirs}". Register the first to the '
            "second."
        )
    for side in (image, reference):
        if side.affine is None or not side.is_oriented:
            raise InputError(
                f"{image.path} is on another grid than {reference.path} ({grid_difference(image, reference)}), and "
                f"cannot be resampled, since {side.path.name} does not say where its voxels lie. Give both one grid."
            )
    assert image.affine is not None
    indices = reference.places(np.arange(np.prod(reference.grid))).to_numpy()
    exact = in_millimetres(indices, np.linalg.inv(image.affine) @ reference.affine)
    # Halfway between two voxels, the one further along the world's axis wins, however the image is stored.
    directions = np.sign(image.affine[np.abs(image.affine[:3, :3]).argmax(axis=0), range(3)])
    nearest = np.rint(exact + 1e-4 * directions).astype(int)
    inside = ((nearest >= 0) & (nearest < image.grid)).all(axis=1)
    # An array that was saved without its header has the identity, which says nothing of where it lies.
    if (
        image.grid == reference.grid
        and not inside.all()
        and any(same_affine(side.affine, np.eye(4)) for side in (image, reference))
    ):
        raise InputError(
            f"{image.path} and {reference.path} have one shape, but their affines differ, and one is the identity. "
            "Save that image with the affine of the other."
        )
    return np.where(
        inside, np.ravel_multi_index(tuple(nearest.T), image.grid, mode="clip", order="F"), OUTSIDE
    )


def _same_vertices(image: Image, reference: Image) -> np.ndarray:
    ours, theirs = image.surface, reference.surface
    if ours is None or theirs is None:
        raise InputError(
            f"{image.path} has {described(image)}, and {reference.path} has {described(reference)}. Give a NIfTI "
            "image for volumes, and CIFTI or GIFTI for surfaces."
        )
    shared = ours.vertices.keys() & theirs.vertices.keys()
    other_grid = ours.grid and theirs.grid and not same_affine(image.affine, reference.affine)
    if (
        other_grid
        or any(ours.vertices[name] != theirs.vertices[name] for name in shared)
        or (theirs.vertices and not shared)
    ):
        raise InputError(
            f"{image.path} is on another surface than {reference.path}: {described(image)} against "
            f"{described(reference)}. "
            + (
                "Name the hemisphere in each file's name, as in hemi-L."
                if "cortex" in {*ours.vertices, *theirs.vertices} - shared
                else "Resample it first, for example with wb_command -label-resample."
            )
        )
    no_voxels = dict.fromkeys(AXES, OUTSIDE)
    return rows_among(
        *(
            surface.places if surface.grid else surface.places.assign(**no_voxels)
            for surface in (theirs, ours)
        )
    )
