"""Labelled values of voxels as images."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import xarray as xr
    from nibabel import Nifti1Image


def as_image(array: xr.DataArray) -> Nifti1Image:
    """An `array` of predictions, weights or responses as a NIfTI image on their own grid, with NaN outside them.

    One dimension beside `voxel`, such as the stimuli or the units, becomes the fourth.
    """
    from arcuate.data.formats.labelled_images import image_of

    image: Nifti1Image = image_of(array)
    return image


def save_map(array: xr.DataArray, out: str | Path) -> list[Path]:
    """Write an `array` of one value for each voxel or vertex as NIfTI, CIFTI or GIFTI, as the responses came.

    `out` is the file's path without its ending. A file that is there already is never replaced.
    """
    from arcuate.data.formats.labelled_images import write_values

    return write_values(array, Path(out).expanduser())
