"""A folder of results: it holds one run, and the user's own files in it are never harmed.

provenance.json lists the files that arcuate wrote, with their hashes. That list alone decides what a later
run may remove.
"""

import glob
import hashlib
import json
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from arcuate.errors import InputError, listed

PROVENANCE = "provenance.json"


def _sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _earlier_files(folder: Path) -> set[Path]:
    """The files of the run that is saved in `folder`, if there is one."""
    try:
        record = json.loads((folder / PROVENANCE).read_bytes())
        hashes = dict(record["files"]) if record["format"] == "arcuate results" else None
    except (FileNotFoundError, NotADirectoryError, ValueError, KeyError, TypeError):
        hashes = None
    if hashes is None:
        return set()
    present = {
        name: folder / name
        for name in hashes
        if (folder / name).is_file() and (folder / name).resolve().is_relative_to(folder.resolve())
    }
    if edited := [name for name, path in present.items() if _sha256(path) != hashes[name]]:
        raise InputError(
            f"{folder} holds an earlier run, of which {listed(edited)} was changed after arcuate wrote it. "
            "Move or rename what you want to keep, or choose another --out."
        )
    return {folder / PROVENANCE, *present.values()}


@contextmanager
def _writing(folder: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(
            f"The results cannot be written to {folder}: {error.strerror}. Choose another folder for --out."
        ) from error


def _check_writable(folder: Path) -> None:
    with _writing(folder):
        nearest = next(path for path in (folder, *folder.absolute().parents) if path.exists())
        tempfile.TemporaryFile(dir=nearest).close()


@contextmanager
def _draft_in(folder: Path) -> Iterator[Path]:
    with _writing(folder):
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder, prefix=".draft-") as name:
            yield Path(name)


def check_folder(folder: Path, patterns: Iterable[str]) -> set[Path]:
    """Refuse a folder that cannot take files of these patterns; return the files that they would replace."""
    _check_writable(folder)
    with _writing(folder):
        earlier = _earlier_files(folder)
    in_the_way = {path for pattern in (PROVENANCE, *patterns) for path in folder.glob(pattern)} - earlier
    if (folder / "figures").is_file():
        in_the_way.add(folder / "figures")
    if in_the_way:
        names = sorted(path.relative_to(folder) for path in in_the_way)
        raise InputError(
            f"{folder} already holds {listed(names)}, which arcuate did not write and will not replace. "
            "Move it, or choose another --out."
        )
    return earlier


def _plain(value: Any) -> Any:
    return value.tolist() if hasattr(value, "tolist") else str(value)


@contextmanager
def replacing_results(folder: Path, provenance: Mapping[str, Any]) -> Iterator[Path]:
    """Yield an empty draft folder, whose files then take the place of the run saved in `folder`."""
    with _draft_in(folder) as draft:
        yield draft
        written = sorted(path for path in draft.rglob("*") if path.is_file())
        hashes = {path.relative_to(draft).as_posix(): _sha256(path) for path in written}
        record = json.dumps({**provenance, "files": hashes}, indent=2, default=_plain)
        (draft / PROVENANCE).write_text(record + "\n", encoding="utf-8")
        # In this order, an interruption leaves part of one run, with the list that names its files.
        for path in check_folder(folder, map(glob.escape, hashes)) - {folder / PROVENANCE}:
            path.unlink()
        for name in (PROVENANCE, *hashes):
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (draft / name).replace(folder / name)


def check_features_file(path: Path) -> None:
    """Refuse a path that cannot be written, or that holds anything but features saved by arcuate."""
    import h5py

    if path.suffix != ".nc":
        raise InputError(f"Features are saved as NetCDF, so {path} must end in .nc.")
    _check_writable(path.parent)
    if path.exists():
        if path.is_file() and h5py.is_hdf5(path):
            with h5py.File(path) as file:
                if "arcuate_format" in file.attrs:
                    return
        raise InputError(f"{path} exists, and arcuate did not write it. Move it, or choose another --out.")


@contextmanager
def replacing_file(path: Path) -> Iterator[Path]:
    """Yield a draft beside `path` that takes its place once it is whole."""
    with _draft_in(path.parent) as draft:
        yield draft / path.name
        (draft / path.name).replace(path)
