"""The variables in MATLAB files, v5 and v7.3."""

import io
import math
import struct
import warnings
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from isal import isal_zlib

from arcuate.data.formats.files import reading
from arcuate.data.formats.variables import Variable
from arcuate.data.limits import check_shape
from arcuate.errors import InputError

_KIND = "a MATLAB file"
_NUMERIC = {"double", "single", *(f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64))}
# From the MAT-file format, level 5.
_HEADER_BYTES, _COMPRESSED, _COMPLEX = 128, 15, 0x800
_FLOATS = {7: "<f4", 9: "<f8"}
_CHUNK_BYTES = 1 << 20
_OBJECT, _DESCRIPTION_BYTES = 17, 4096
# Objects of these classes may hold the labels of rows.
_OF_LABELS = ("string", "table", "timetable", "categorical")
MOST_NESTING = 32

# A variable's type, start and length in a v5 file.
Place = tuple[int, int, int]


def matlab_variables(path: Path) -> dict[str, Variable]:
    """The file's variables, with the fields of structs at any depth as `name.field`."""
    from scipy.io.matlab import MatReadError

    with reading(path, _KIND, MatReadError, TypeError, IndexError, struct.error):
        listing = [entry for entry in _listing(path) if entry[0] and not entry[0].startswith(("#", "__"))]
    variables = {}
    for name, shape, kind, place in listing:
        check_shape(shape, path)
        if kind in _NUMERIC:
            variables[name] = Variable(shape, True, partial(_read_numbers, path, name, place))
        elif kind in _OF_LABELS:
            variables[name] = Variable(shape, False, None)
        elif kind in ("cell", "char"):
            variables[name] = Variable(shape, False, partial(_read_field, path, name))
        elif kind == "struct":
            for fields, value in _fields(read_named(path, [name]).get(name), path):
                key = ".".join([name, *fields])
                if value is None:
                    variables[key] = Variable((), False, None)
                else:
                    # A matrix is read again when it is used, so that only one participant's is in memory.
                    read = partial(_read_field, path, name, fields) if value.ndim > 1 else value.copy
                    variables[key] = Variable(value.shape, value.dtype.kind in "iuf", read)
    return variables


def _listing(path: Path) -> list[tuple[str, tuple[int, ...], str, Place | None]]:
    """Each variable's name, shape, class and place. SciPy's own list stops at the first object."""
    import pymatreader
    from scipy.io import whosmat

    if not (places := _elements(path)):
        return [(name, tuple(shape), kind, None) for name, shape, kind in pymatreader.whosmat(path)]
    listing: list[tuple[str, tuple[int, ...], str, Place | None]] = []
    with path.open("rb") as file:
        header = file.read(_HEADER_BYTES)
        for place in places:
            file.seek(place[1] - 8)
            start = file.read(8 + min(place[2], _DESCRIPTION_BYTES))
            if place[0] == _COMPRESSED:
                start = isal_zlib.decompressobj().decompress(start[8:], _DESCRIPTION_BYTES)
            if start[16] == _OBJECT:
                name, _, kind = _strings_in(start, 24, 3)
                listing.append((name, (), kind, place))
            else:
                name, shape, kind = whosmat(io.BytesIO(header + start))[0]
                listing.append((name, tuple(shape), kind, place))
    return listing


def _strings_in(element: bytes, offset: int, count: int) -> Iterator[str]:
    """Consecutive names. One of up to four letters lies inside its tag."""
    for _ in range(count):
        tag, size = struct.unpack_from("<II", element, offset)
        start, size = (offset + 4, tag >> 16) if tag >> 16 else (offset + 8, size)
        yield element[start : start + size].decode()
        offset = 8 * math.ceil((start + size) / 8)


def _fields(
    value: Any, path: Path, within: tuple[str, ...] = ()
) -> Iterator[tuple[tuple[str, ...], np.ndarray | None]]:
    """The arrays inside a value, each with the fields that lead to it. None stands for an object."""
    if len(within) > MOST_NESTING:
        raise InputError(
            f"{path} nests its structs beyond the limit of {MOST_NESTING}. Save the matrix alone."
        )
    if isinstance(value, list) and value and all(isinstance(element, dict) for element in value):
        value = {field: [record.get(field) for record in value] for field in value[0]}
    if isinstance(value, dict) and "s2" in value and "arr" in value:
        yield from [(within, None)] if any(kind in str(value["s2"]) for kind in _OF_LABELS) else []
    elif isinstance(value, dict):
        for field, inner in value.items():
            yield from _fields(inner, path, (*within, field))
    elif isinstance(value, np.ndarray):
        yield within, value
    elif isinstance(value, list):
        # Each element of an array of structs may hold a number, a word or a row of the matrix.
        try:
            yield within, np.array(value)
        except ValueError:
            yield (
                within,
                np.array([element if np.isscalar(element) else "" for element in value], dtype=object),
            )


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


def _read_field(path: Path, name: str, fields: tuple[str, ...] = ()) -> np.ndarray:
    found = dict(_fields(read_named(path, [name]).get(name), path)).get(fields)
    return np.array([]) if found is None else found


def _elements(path: Path) -> list[Place]:
    """Where each variable lies in a little-endian v5 file; nothing for other versions."""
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


def _read_numbers(path: Path, name: str, place: Place | None) -> np.ndarray:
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
