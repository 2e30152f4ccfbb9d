"""The voxels of NIfTI images, read a volume at a time, with their mask and atlas."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr
from isal import igzip

from arcuate.data.formats.atlases import read_region_names, told_apart
from arcuate.data.formats.files import check_file, reading
from arcuate.data.limits import check_shape
from arcuate.data.recordings import as_matrix
from arcuate.errors import InputError

_KIND = "a NIfTI image"
_SECONDS = {"sec": 1, "msec": 1e-3, "usec": 1e-6}
SAME_PLACE_MM = 1e-3


@dataclass(frozen=True)
class Image:
    """What an image's header says. `stored` is nibabel's account of where and how the values lie."""

    path: Path
    grid: tuple[int, ...]
    count: int
    affine: np.ndarray
    stored: Any
    description: str
    interval: float | None  # the seconds between volumes, if the header says


def open_image(path: Path) -> Image:
    import nibabel
    from nibabel.filebasedimages import ImageFileError
    from nibabel.spatialimages import HeaderDataError

    check_file(path)
    with reading(path, _KIND, ImageFileError, HeaderDataError):
        image: Any = nibabel.load(path)
        check_shape(image.shape, path)
        stored, extra = image.dataobj, [size for size in image.shape[3:] if size != 1]
        if (
            not isinstance(image, nibabel.AnalyzeImage)
            or image.ndim < 3
            or len(extra) > 1
            or 0 in image.shape
        ):
            raise InputError(f"{path} has the shape {image.shape}. It takes a volume, or a series of them.")
        if stored.dtype.kind not in "iuf":
            raise InputError(f"{path} holds values of type {stored.dtype}, not real numbers.")
        size = stored.offset + np.prod(image.shape, dtype=int) * stored.dtype.itemsize
        if path.suffix.lower() != ".gz" and path.stat().st_size < size:
            raise EOFError("it is shorter than its header says")
    description = image.header["descrip"].item().decode(errors="replace")
    unit = image.header.get_xyzt_units()[1] if hasattr(image.header, "get_xyzt_units") else None
    seconds = float(f"{image.header['pixdim'][4]:.6g}") * _SECONDS.get(unit or "", 0)
    count = extra[0] if extra else 1
    return Image(path, image.shape[:3], count, image.affine, stored, description, seconds or None)


def check_grid(image: Image, reference: Image) -> None:
    if image.grid != reference.grid:
        difference = f"{image.grid} voxels against {reference.grid}"
    elif not np.allclose(image.affine, reference.affine, rtol=0, atol=SAME_PLACE_MM):
        difference = "their affines differ"
    else:
        return
    raise InputError(
        f"{image.path} is on another grid than {reference.path}: {difference}. Check that both are in the same "
        "space, and resample it first, for example with nilearn.image.resample_to_img."
    )


def _volumes(image: Image) -> Iterator[np.ndarray]:
    """Each volume's values as stored, flat. The same buffer serves for all."""
    volume = np.empty(np.prod(image.grid, dtype=int), dtype=image.stored.dtype)
    opener: Any = igzip.open if image.path.suffix.lower() == ".gz" else open
    with reading(image.path, _KIND), opener(image.path, "rb") as file:
        file.read(image.stored.offset)
        for _ in range(image.count):
            if file.readinto(volume.view(np.uint8)) < volume.nbytes:
                raise EOFError("it is shorter than its header says")
            yield volume
        # Reaching the end makes gzip verify its checksum.
        file.read(1)


def _scaled(values: np.ndarray, image: Image) -> np.ndarray:
    slope, intercept = image.stored.slope, image.stored.inter
    return values if (slope, intercept) == (1, 0) else values * np.float64(slope) + intercept


def _occupied(values: np.ndarray) -> np.ndarray:
    return (values > 0) | (values < 0)


def read_map(path: Path, reference: Image) -> np.ndarray:
    """A mask or an atlas as flat whole numbers, 0 outside."""
    image = open_image(path)
    check_grid(image, reference)
    if image.count != 1:
        raise InputError(f"{path} has {image.count} volumes, but a mask or an atlas has one.")
    values = np.nan_to_num(_scaled(next(_volumes(image)), image))
    # Integers that were stored with a scale factor come back a little off.
    whole = np.rint(values)
    if not np.allclose(values, whole, rtol=0, atol=max(1e-3, abs(image.stored.slope) % 1)):
        raise InputError(f"{path} holds fractions, as a map of probabilities does. Threshold it first.")
    if not whole.any():
        raise InputError(f"{path} is 0 everywhere, so it selects no voxel.")
    return whole.astype(np.int32)


def read_regions(atlas: Path, names: Path | None, reference: Image) -> tuple[np.ndarray, dict[int, str]]:
    """The atlas's value at each voxel, and the name of each value."""
    codes = read_map(atlas, reference)
    present = [int(code) for code in np.unique(codes) if code]
    known = {code: str(code) for code in present} if names is None else read_region_names(names, codes)
    if unnamed := [code for code in present if code not in known]:
        raise InputError(f"{names} has no name for the value {unnamed[0]} of {atlas}. Add it.")
    return codes, {**told_apart({code: known[code] for code in present}), 0: ""}


def load_images(
    images: Sequence[Image], mask: Path | None, atlas: Path | None, names: Path | None
) -> xr.DataArray:
    """Every volume's voxels: those in the mask or, without one, all that are ever neither 0 nor NaN."""
    first = images[0]
    if mask is not None:
        inside = read_map(mask, first) != 0
        values = _gather(images, inside, None)
    else:
        # The first volume nearly always shows where the brain is. If not, the images are read again.
        inside = _occupied(_scaled(next(_volumes(first)), first))
        ever = inside.copy()
        values = _gather(images, inside, ever)
        if not ever.any():
            raise InputError(f"{first.path} holds only zeros and NaNs.")
        if (ever != inside).any():
            del values
            inside = ever
            values = _gather(images, inside, None)
    places = np.flatnonzero(inside)
    coords: dict[str, Any] = dict(zip("ijk", np.unravel_index(places, first.grid, order="F"), strict=True))
    if atlas is not None:
        codes, known = read_regions(atlas, names, first)
        present, which = np.unique(codes[places], return_inverse=True)
        coords["region"] = np.array([known[code] for code in present], dtype=object)[which]
    return as_matrix(values, first.path, **coords).assign_attrs(affine=first.affine, grid=first.grid)


def _gather(images: Sequence[Image], inside: np.ndarray, ever: np.ndarray | None) -> np.ndarray:
    places = np.flatnonzero(inside)
    shape = (sum(image.count for image in images), len(places))
    check_shape(shape, images[0].path)
    values = np.empty(shape, dtype=np.result_type(np.float32, *(image.stored.dtype for image in images)))
    row = 0
    for image in images:
        for volume in _volumes(image):
            values[row] = _scaled(volume.take(places), image)
            if ever is not None:
                ever |= _occupied(_scaled(volume, image))
            row += 1
    return values
