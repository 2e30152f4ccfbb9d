"""Labelled values of voxels as images."""

from __future__ import annotations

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
