"""Keys made of contents: the same work has the same key, whatever its files are called."""

import hashlib
import json
import os
import time
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from arcuate.errors import InputError
from arcuate.study.cache.code import READERS, code_version
from arcuate.study.cache.store import Cache

# A second change this soon after the first may leave a file's times as they were.
_CLOCK_TICK_NS = 2_500_000_000
_WORTH_REMEMBERING_BYTES = 1_000_000
# Windows tells Python no change time, so a copy over a file of the same size and date would pass unseen.
_TIMES_SHOW_EVERY_CHANGE = os.name != "nt"

#: By file, its size and times; by Hugging Face name, the model's commit.
Stamps = dict[Path | str, Any]


@dataclass(frozen=True)
class Contents:
    """What some files held, and the stamps that show whether they still do. None stands for "not fetched"."""

    digest: Any
    stamps: Stamps = field(default_factory=dict)


def key_for(module: str, identity: Any, found: list[Contents] | None = None) -> str:
    """The key of what a module's code makes of these inputs. It names that code, so that stale results show."""
    return f"{module}-{code_version(module)}-{fingerprint(identity, found)}"


def is_current(key: str) -> bool:
    """Whether this process has the code that a key was made for. Code outside arcuate travels with its task."""
    module, version, _ = key.rsplit("-", 2)
    return not module.startswith("arcuate.") or code_version(module) == version


def fingerprint(identity: Any, found: list[Contents] | None = None) -> str:
    """A digest of nested options, tables, arrays and `Contents`. The last are also added to `found`."""

    def plain(value: Any) -> Any:
        match value:
            case Contents():
                if found is not None:
                    found.append(value)
                return value.digest
            case xr.DataArray():
                return [
                    value.dims,
                    value.values,
                    {name: [c.dims, c.values] for name, c in value.coords.items()},
                ]
            case pd.DataFrame():
                return [
                    [str(name), column.to_numpy()] for name, column in value.reset_index(names=" ").items()
                ]
            case np.ndarray() if value.dtype.kind in "biuf":
                return [value.dtype.str, value.shape, hashlib.sha256(value.ravel().data).hexdigest()]
            case np.ndarray() | np.generic():
                return [value.shape, repr(value.tolist())]
            case Path():
                return str(value)
        raise TypeError(f"A {type(value).__name__} cannot be part of a key.")

    return hashlib.sha256(json.dumps(identity, default=plain).encode()).hexdigest()[:40]


def stamp_of(source: Path | str) -> Any:
    if isinstance(source, str):
        from arcuate.models.hub import commit_of

        return commit_of(source)
    try:
        status = source.stat()
    except OSError as error:
        raise InputError(f"Cannot read {source}: {error.strerror}. Check the path.") from None
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino


def stamps_of(files: Iterable[Path]) -> Stamps:
    return {path.absolute(): stamp_of(path) for path in files}


def check_unchanged(stamps: Mapping[Path | str, Any]) -> None:
    for source, stamp in stamps.items():
        if stamp_of(source) != stamp:
            raise InputError(f"{source} changed while arcuate was running. Run the command again.")


def is_settled(stamps: Stamps, moment_ns: int) -> bool:
    """Whether the files last changed well before that moment. On Windows, ctime is only their creation."""
    return all(moment_ns - max(stamp[1:3]) > _CLOCK_TICK_NS for stamp in stamps.values())


def about_files(store: Cache, stamps: Stamps, question: Any, find_out: Callable[[], Any]) -> Any:
    """Something about files, which is remembered for as long as their sizes and times stay the same."""
    size = sum(stamp[0] for stamp in stamps.values())
    if size < _WORTH_REMEMBERING_BYTES or not (
        _TIMES_SHOW_EVERY_CHANGE and is_settled(stamps, time.time_ns())
    ):
        return find_out()
    return store.remember(key_for(READERS, [list(stamps.items()), question]), find_out)


def file_contents(store: Cache, path: Path) -> Contents:
    """A file's bytes, and its ending, which decides how they are read."""
    from arcuate.data.formats.files import suffix_of

    def digest() -> str:
        try:
            with path.open("rb") as file:
                return hashlib.file_digest(file, "sha256").hexdigest()
        except OSError as error:
            raise InputError(f"Cannot read {path}: {error.strerror}.") from None

    stamps = stamps_of([path])
    return Contents([suffix_of(path), about_files(store, stamps, "digest", digest)], stamps)
