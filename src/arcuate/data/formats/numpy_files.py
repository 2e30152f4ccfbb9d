"""The arrays in .npy and .npz files, known from their headers and never unpickled."""

import math
from functools import partial
from pathlib import Path
from typing import IO
from zipfile import ZipFile, is_zipfile

import numpy as np
from numpy.lib import format as npy

from arcuate.data.formats.files import reading
from arcuate.data.formats.glmsingle import OTHER_OUTPUTS
from arcuate.data.formats.variables import Variable
from arcuate.data.limits import check_shape
from arcuate.errors import InputError

_KIND = "a NumPy file"


def numpy_variables(path: Path) -> dict[str, Variable]:
    with reading(path, _KIND):
        if path.suffix.lower() == ".npy" and not is_zipfile(path):
            with path.open("rb") as file:
                if file.peek(1).startswith(b"\x80"):
                    raise _needs_pickle(path)
                return _describe(file, path.stat().st_size, path, None)
        variables: dict[str, Variable] = {}
        with ZipFile(path) as archive:
            for member in archive.infolist():
                key = member.filename.removesuffix(".npy")
                with archive.open(member) as stream:
                    variables |= _describe(stream, member.file_size, path, key)
        return variables


def _needs_pickle(path: Path) -> InputError:
    if OTHER_OUTPUTS.search(path.name):
        return InputError(
            f"{path} is a pickle of GLMsingle's, and pickle can run code. Fit with wanthdf5=1, or export a file that "
            "you trust: h5py.File('betas.hdf5', 'w')['betasmd'] = numpy.load('TYPED_FITHRF_GLMDENOISE_RR.npy', "
            "allow_pickle=True).item()['betasmd']"
        )
    return InputError(
        f"{path} holds Python objects, which need pickle, and pickle can run code. "
        "Save plain arrays: numbers with .astype(float), and labels with .astype(str)."
    )


def _describe(file: IO[bytes], size: int, path: Path, key: str | None) -> dict[str, Variable]:
    """The array, or each field of an array of records."""
    read_header = npy.read_array_header_1_0 if npy.read_magic(file) == (1, 0) else npy.read_array_header_2_0
    shape, _, dtype = read_header(file)
    if dtype.hasobject:
        raise _needs_pickle(path)
    check_shape(shape, path)
    if size - file.tell() < math.prod(shape) * dtype.itemsize:
        raise EOFError("it is shorter than its header says")
    name = key or "array"
    if dtype.names is None:
        return {name: Variable(shape, dtype.kind in "biufc", partial(_read, path, key, None))}
    return {
        f"{name}.{field}": Variable(
            (*shape, *dtype[field].shape), dtype[field].base.kind in "biufc", partial(_read, path, key, field)
        )
        for field in dtype.names
    }


def _read(path: Path, key: str | None, field: str | None) -> np.ndarray:
    with reading(path, _KIND), path.open("rb") as file:
        stored = np.load(file, allow_pickle=False)
        values = stored if key is None else stored[key]
        values = values if field is None else values[field]
        return np.strings.decode(values, "utf-8") if values.dtype.kind == "S" else values
