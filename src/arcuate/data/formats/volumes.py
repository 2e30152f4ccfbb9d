"""Opens an image of any format. NIfTI's volumes are read here, one at a time."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from isal import igzip

from arcuate.data.formats.files import reading, suffix_of
from arcuate.data.formats.glmsingle import open_glmsingle
from arcuate.data.formats.images import Image, is_glmsingle, without_side
from arcuate.data.formats.surfaces import both_hemispheres, load_with_nibabel, open_cifti, open_gifti
from arcuate.data.limits import check_shape
from arcuate.errors import InputError

_KIND = "a NIfTI image"
_SECONDS = {"sec": 1, "msec": 1e-3, "usec": 1e-6}


def open_image(path: Path) -> Image:
    import nibabel

    if is_glmsingle(path):
        return open_glmsingle(path)
    if suffix_of(path) == ".gii":
        return open_gifti(path)
    image = load_with_nibabel(path, _KIND)
    check_shape(image.shape, path)
    is_cifti = isinstance(image, nibabel.Cifti2Image)
    stored, extra = image.dataobj, [size for size in image.shape[3:] if size != 1]
    if 0 in image.shape or not (
        is_cifti or (isinstance(image, nibabel.AnalyzeImage) and image.ndim >= 3 and len(extra) <= 1)
    ):
        raise InputError(f"{path} has the shape {image.shape}. It takes a volume, or a series of them.")
    if stored.dtype.kind not in "iuf":
        raise InputError(f"{path} holds values of type {stored.dtype}, not real numbers.")
    with reading(path, _KIND):
        size = stored.offset + np.prod(image.shape, dtype=int) * stored.dtype.itemsize
        if path.suffix.lower() != ".gz" and path.stat().st_size < size:
            raise EOFError("it is shorter than its header says")
    if is_cifti:
        return open_cifti(image, path)
    header, count = image.header, extra[0] if extra else 1
    unit = header.get_xyzt_units()[1] if hasattr(header, "get_xyzt_units") else None
    return Image(
        path=path,
        grid=image.shape[:3],
        count=count,
        dtype=stored.dtype,
        maps=partial(_volumes, path, stored, count),
        scale=(stored.slope, stored.inter),
        affine=image.affine,
        is_oriented="sform_code" in header and bool(header["sform_code"] or header["qform_code"]),
        description=header["descrip"].item().decode(errors="replace"),
        interval=float(f"{header['pixdim'][4]:.6g}") * _SECONDS.get(unit or "", 0) or None,
    )


def open_together(paths: Sequence[Path], *, are_labels: bool = False) -> list[Image]:
    """An image for each file, but one for the two files of a pair of hemispheres."""
    halves = defaultdict(list)
    for path in paths:
        halves[without_side(path)].append(open_image(path))
    return [
        files[0] if len(files) == 1 else both_hemispheres(files, are_labels=are_labels)
        for files in halves.values()
    ]


def _volumes(path: Path, stored: Any, count: int) -> Iterator[np.ndarray]:
    """`stored` is nibabel's account of where and how the values lie."""
    volume = np.empty(np.prod(stored.shape[:3], dtype=int), dtype=stored.dtype)
    opener: Any = igzip.open if path.suffix.lower() == ".gz" else open
    with reading(path, _KIND), opener(path, "rb") as file:
        file.read(stored.offset)
        for _ in range(count):
            if file.readinto(volume.view(np.uint8)) < volume.nbytes:
                raise EOFError("it is shorter than its header says")
            yield volume
        # Reaching the end makes gzip verify its checksum.
        file.read(1)
