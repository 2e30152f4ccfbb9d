"""The variables in MATLAB files, v5 and v7.3."""

import math
import struct
import warnings
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from isal import isal_zlib

from arcuate.data.formats.variables import Variable
from arcuate.data.limits import check_shape
from arcuate.data.recordings import reading
from arcuate.errors import InputError

_KIND = "a MATLAB file"
_NUMERIC = {"double", "single", *(f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64))}
# From the MAT-file format, level 5.
_HEADER_BYTES, _COMPRESSED, _COMPLEX = 128, 15, 0x800
_FLOATS = {7: "<f4", 9: "<f8"}
_CHUNK_BYTES = 1 << 20


def matlab_variables(path: Path) -> dict[str, Variable]:
    """The file's variables. Where no matrix lies at the top, the fields of structs count, as `name.field`."""
    from pymatreader import whosmat
    from scipy.io.matlab import MatReadError

    with reading(path, _KIND, MatReadError, TypeError, IndexError):
        places = _elements(path)
        listing = whosmat(path)
    variables = {}
    for index, (name, shape, kind) in enumerate(listing):
        check_shape(shape, path)
        if name.startswith(("#", "__")):
            continue
        place = places[index] if len(places) == len(listing) else None
        read = (
            partial(_read_numbers, path, name, place)
            if kind in _NUMERIC
            else partial(_read_other, path, name)
        )
        variables[name] = Variable(tuple(shape), kind in _NUMERIC, read)
    if not any(variable.numeric and min(variable.shape) > 1 for variable in variables.values()):
        structs = [name for name, _, kind in listing if kind == "struct"]
        for name, fields in read_named(path, structs).items():
            for field, value in fields.items() if isinstance(fields, dict) else ():
                if isinstance(value, np.ndarray | list):
                    numeric = isinstance(value, np.ndarray) and value.dtype.kind in "iuf"
                    shape = np.shape(value) if numeric else (len(value),)
                    key = f"{name}.{field}" if len(shape) > 1 else field
                    variables[key] = Variable(shape, numeric, partial(_read_other, path, name, field))
    return variables


def read_named(path: Path, names: Sequence[str]) -> dict[str, Any]:
    """Some variables as Python values: a struct is a dict, a cell array a list, and vectors are flat."""
    from pymatreader import read_mat
    from scipy.io.matlab import MatReadError

    if not names:
        return {}
    with reading(path, _KIND, MatReadError, TypeError), warnings.catch_warnings():
        # It warns of objects that it cannot read, such as MATLAB's strings; those that matter are refused.
        warnings.simplefilter("ignore")
        contents = read_mat(path, variable_names=list(names))
    return {name: contents[name] for name in names if name in contents}


def _read_other(path: Path, name: str, field: str | None = None) -> np.ndarray:
    value = read_named(path, [name]).get(name)
    if value is None:
        raise InputError(f'Cannot read "{name}" in {path}. If it is a string array, save it with cellstr.')
    value = value if field is None else value[field]
    return value if isinstance(value, np.ndarray) else np.array(value, dtype=object)


def _elements(path: Path) -> list[tuple[int, int, int]]:
    """The type, start and length of each variable in a little-endian v5 file; nothing for other versions."""
    places = []
    size = path.stat().st_size
    with path.open("rb") as file:
        if file.read(_HEADER_BYTES)[-4:] != b"\x00\x01IM":
            return []
        while len(tag := file.read(8)) == 8:
            kind, length = struct.unpack("<II", tag)
            places.append((kind, file.tell(), length))
            if file.seek(length, 1) > size:
                raise EOFError("it is shorter than its header says")
    return places


def _read_numbers(path: Path, name: str, place: tuple[int, int, int] | None) -> np.ndarray:
    import h5py
    from scipy.io import loadmat

    with reading(path, _KIND, struct.error):
        if place is not None and place[0] == _COMPRESSED:
            with path.open("rb") as file:
                file.seek(place[1])
                if (values := _inflate_floats(file, place[2])) is not None:
                    return values
        if h5py.is_hdf5(path):
            with h5py.File(path) as store:
                # HDF5 lists MATLAB's dimensions in reverse.
                return store[name][()].T
        return loadmat(path, variable_names=[name])[name]


def _inflate_floats(file: BinaryIO, length: int) -> np.ndarray | None:
    """Inflate a real matrix straight into its array, with ISA-L, which is far faster than SciPy's zlib."""
    end = file.tell() + length
    inflater = isal_zlib.decompressobj()
    start = inflater.decompress(file.read(min(_CHUNK_BYTES, length)), _CHUNK_BYTES)
    # After the matrix's own tag come its flags, its two dimensions, its name, and the tag of its values.
    flags, shape_bytes, *shape, name_tag, name_bytes = struct.unpack_from("<16xI8xIiiII", start)
    if flags & _COMPLEX or shape_bytes != 8:
        return None
    offset = 48 if name_tag >> 16 else 48 + 8 * math.ceil(name_bytes / 8)
    kind, size = struct.unpack_from("<II", start, offset)
    if kind not in _FLOATS or size != math.prod(shape) * np.dtype(_FLOATS[kind]).itemsize:
        return None
    target = np.empty(size, dtype=np.uint8)
    piece, filled = start[offset + 8 :], 0
    while True:
        part = np.frombuffer(piece, dtype=np.uint8)[: size - filled]
        target[filled : filled + len(part)] = part
        filled += len(part)
        if inflater.eof:
            break
        source = inflater.unconsumed_tail or file.read(min(_CHUNK_BYTES, end - file.tell()))
        piece = inflater.decompress(source, 4 * _CHUNK_BYTES)
        if not source and not piece:
            break
    if filled < size:
        raise EOFError("it is shorter than its header says")
    return target.view(_FLOATS[kind]).reshape(shape, order="F")
