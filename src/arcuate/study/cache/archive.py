"""Any result as one zip file of npy, Arrow and JSON. Nothing in it can run code, and its CRCs show damage."""

import json
import zipfile
from dataclasses import fields, is_dataclass
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import xarray as xr

FORMAT = "arcuate cache 1"
INDEX = "index.json"


def write_archive(value: Any, key: str, path: Path) -> None:
    with zipfile.ZipFile(path, "w") as archive:
        archive.comment = f"{FORMAT} {key}".encode()
        archive.writestr(INDEX, json.dumps(_packed(value, archive)))


def read_archive(key: str, path: Path) -> Any:
    with _opened(key, path) as archive:
        return _unpacked(json.loads(archive.read(INDEX)), archive)


def is_intact(key: str, path: Path) -> bool:
    try:
        with _opened(key, path) as archive:
            return archive.testzip() is None and archive.namelist() == _members(len(archive.namelist()))
    except Exception:  # Damaged headers raise anything from EOFError to NotImplementedError.
        return False


def _members(count: int) -> list[str]:
    return [*map(str, range(count - 1)), INDEX]


def _opened(key: str, path: Path) -> zipfile.ZipFile:
    archive = zipfile.ZipFile(path)
    if archive.comment != f"{FORMAT} {key}".encode():
        archive.close()
        raise zipfile.BadZipFile(f"{path} holds another result")
    return archive


def _packed(value: Any, archive: zipfile.ZipFile) -> Any:
    """A JSON scalar, or a list that starts with the value's kind. Bulk goes into numbered members."""

    def pack(*values: Any) -> list[Any]:
        return [_packed(part, archive) for part in values]

    if isinstance(value, np.generic):
        value = value.item()
    member = str(len(archive.filelist))
    match value:
        case None | bool() | int() | float() | str():
            return value
        case Path():
            return str(value)
        case list() | tuple():
            return ["list" if isinstance(value, list) else "tuple", *pack(*value)]
        case dict():
            return ["dict", *pack(*value.items())]
        case np.ndarray() if value.dtype.kind in "OT":
            return ["objects", *pack(value.shape, value.ravel().tolist())]
        case np.ndarray():
            with archive.open(member, "w", force_zip64=True) as file:
                np.lib.format.write_array(file, value, allow_pickle=False)
            return ["array", member]
        case pd.DataFrame():
            # Arrow would refuse a column of mixed objects, and not always give these two kinds back as they were.
            numbered = value.set_axis([f"c{place}" for place in range(value.shape[1])], axis=1)
            objects = {
                name: column.values
                for name, column in numbered.items()
                if column.dtype in (object, "category")
            }
            table = pa.Table.from_pandas(numbered.drop(columns=list(objects)), nthreads=1)
            options = pa.ipc.IpcWriteOptions(compression="lz4")
            with (
                archive.open(member, "w", force_zip64=True) as file,
                pa.ipc.new_stream(file, table.schema, options=options) as stream,
            ):
                stream.write(table)
            return ["table", member, *pack(list(value.columns), objects, len(value))]
        case pd.Categorical():
            categories = value.categories.to_frame(index=False, name=value.categories.name)
            return ["categorical", *pack(value.codes, categories, value.ordered)]
        case xr.DataArray():
            coords = {name: (coord.dims, coord.values, coord.attrs) for name, coord in value.coords.items()}
            return ["labelled", *pack(value.values, coords, value.dims, value.name, value.attrs)]
    if value is pd.NA:
        return ["missing"]
    if not is_dataclass(value):
        raise TypeError(f"A {type(value).__name__} cannot be cached.")
    contents = {field.name: getattr(value, field.name) for field in fields(value)}
    return ["record", type(value).__module__, type(value).__name__, *pack(contents)]


def _unpacked(packed: Any, archive: zipfile.ZipFile) -> Any:
    if not isinstance(packed, list):
        return packed
    match [packed[0], *(_unpacked(part, archive) for part in packed[1:])]:
        case ["list", *items]:
            return items
        case ["tuple", *items]:
            return tuple(items)
        case ["dict", *items]:
            return dict(items)
        case ["missing"]:
            return pd.NA
        case ["objects", shape, items]:
            return np.fromiter(items, object, len(items)).reshape(shape)
        case ["array", member]:
            with archive.open(member) as file:
                array = np.lib.format.read_array(file, allow_pickle=False)
                if not file.read():  # The CRC is checked at the end.
                    return array
        case ["table", member, names, objects, length]:
            table = pa.ipc.open_stream(archive.read(member)).read_pandas()
            table = table if len(table) == length else pd.DataFrame(index=range(length))
            table = table.assign(
                **{name: pd.Series(column, table.index, column.dtype) for name, column in objects.items()}
            )
            return table[[f"c{place}" for place in range(len(names))]].set_axis(names, axis=1)
        case ["categorical", codes, categories, ordered]:
            return pd.Categorical.from_codes(codes, pd.Index(categories.iloc[:, 0]), ordered)
        case ["labelled", values, coords, dims, name, attrs]:
            return xr.DataArray(values, coords, dims, name, attrs)
        case ["record", module, name, contents] if module.startswith("arcuate.analyses."):
            kind = getattr(import_module(module), name)
            if isinstance(kind, type) and is_dataclass(kind) and kind.__module__ == module:
                return kind(**contents)
    raise ValueError(f"arcuate did not write this {packed[0]}.")
