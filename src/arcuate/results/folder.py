"""A folder of results: it holds one run, and the user's own files in it are never harmed.

provenance.json lists the files that arcuate wrote, with their hashes. That list alone decides what a later
run may remove.
"""

import glob
import hashlib
import json
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from arcuate.data.drafts import clear_drafts, draft_in, try_writing
from arcuate.errors import InputError, listed
from arcuate.results.input_places import check_inputs_spared

PROVENANCE = "provenance.json"


def _sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def saved_record(folder: Path) -> dict[str, Any]:
    """The provenance of the run that is saved in `folder`. It is empty if there is none."""
    try:
        record = json.loads((folder / PROVENANCE).read_bytes())
        return record | {"files": dict(record["files"])} if record["format"] == "arcuate results" else {}
    except (OSError, ValueError, KeyError, TypeError):
        return {}


def check_unchanged(folder: Path, hashes: Mapping[str, str]) -> None:
    """A spreadsheet that saves a table again rounds its numbers and rewrites its ids."""
    if missing := [name for name in hashes if not (folder / name).is_file()]:
        raise InputError(
            f"The results in {folder} lack {listed(missing)}. Copy the whole folder, or run it again."
        )
    if edited := [name for name, digest in hashes.items() if _sha256(folder / name) != digest]:
        raise InputError(
            f"In {folder}, {listed(edited)} was changed after arcuate wrote it, and may no longer agree with the rest. "
            "Restore it, run the analysis again, or read the tables with pandas."
        )


def _check_unclaimed(path: Path) -> None:
    """Refuse to replace a file that belongs to the result in its folder, or to a study's in the one above."""
    place = path.resolve()
    for folder in place.parents[:2]:
        record = saved_record(folder)
        if place.exists() and place.relative_to(folder).as_posix() in record.get("files", ()):
            raise InputError(
                f"{path} is part of the {record.get('analysis')} results in {folder}, and would be lost. "
                "Choose another --out."
            )


def _earlier_files(folder: Path, analysis: str) -> set[Path]:
    """The files of the run that is saved in `folder`, if there is one and this analysis may replace it."""
    if not (record := saved_record(folder)):
        return set()
    if record.get("analysis", analysis) != analysis:
        raise InputError(
            f"{folder} holds {record['analysis']} results, which {analysis} results would replace. Choose another "
            f"--out, such as {folder / analysis}, or remove them first."
        )
    _check_unclaimed(folder / PROVENANCE)
    hashes = record["files"]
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
        try_writing(folder)
    clear_drafts(folder)


def _check_closed(paths: Iterable[Path]) -> None:
    """Windows neither removes nor renames a file that a program such as Excel holds open."""
    for path in paths:
        try:
            path.rename(path)
        except PermissionError as error:
            raise InputError(
                f"{path} cannot be replaced: {error.strerror}. Close the program that has it open, or choose "
                "another --out."
            ) from error


def check_folder(
    folder: Path, analysis: str, patterns: Iterable[str], inputs: Iterable[str | Path] = ()
) -> set[Path]:
    """Refuse a folder that cannot take files of these patterns; return the files that they would replace."""
    _check_writable(folder)
    with _writing(folder):
        earlier = _earlier_files(folder, analysis)
        _check_closed(earlier)
    patterns = [PROVENANCE, *patterns]
    check_inputs_spared(folder, [*earlier, *(folder / pattern for pattern in patterns)], inputs)
    in_the_way = {path for pattern in patterns for path in folder.glob(pattern)} - earlier
    for path in in_the_way:
        _check_unclaimed(path)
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
    with _writing(folder), draft_in(folder) as draft:
        yield draft
        written = sorted(path for path in draft.rglob("*") if path.is_file())
        hashes = {path.relative_to(draft).as_posix(): _sha256(path) for path in written}
        record = json.dumps({**provenance, "files": hashes}, indent=2, default=_plain)
        (draft / PROVENANCE).write_text(record + "\n", encoding="utf-8")
        # In this order, an interruption leaves part of one run, with the list that names its files.
        for path in check_folder(folder, provenance["analysis"], map(glob.escape, hashes)) - {
            folder / PROVENANCE
        }:
            path.unlink()
        for name in (PROVENANCE, *hashes):
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (draft / name).replace(folder / name)


def check_features_file(path: Path, inputs: Iterable[str | Path], *, fine_tuned: bool) -> None:
    """Refuse a path that cannot be written, or that holds anything but like features, saved on their own."""
    import h5py

    if path.suffix != ".nc":
        raise InputError(f"Features are saved as NetCDF, so {path} must end in .nc.")
    _check_writable(path.parent)
    check_inputs_spared(path, [path], inputs)
    _check_unclaimed(path)
    if path.exists():
        if path.is_file() and h5py.is_hdf5(path):
            with h5py.File(path) as file:
                if "arcuate_format" in file.attrs:
                    if "pretrained" in file and not fine_tuned:
                        raise InputError(
                            f"{path} holds a fine-tuning's features, which would be lost. Choose another --out."
                        )
                    return
        raise InputError(f"{path} exists, and arcuate did not write it. Move it, or choose another --out.")


@contextmanager
def replacing_file(path: Path) -> Iterator[Path]:
    """Yield a draft beside `path` that takes its place once it is whole."""
    with _writing(path.parent), draft_in(path.parent) as draft:
        _check_closed([path] if path.exists() else [])
        yield draft / path.name
        (draft / path.name).replace(path)
