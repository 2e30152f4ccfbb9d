"""What lies beside a continuous recording in BIDS and fMRIPrep's output: its timing, its mask and its confounds."""

import re
from collections.abc import Sequence
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

import numpy as np

from arcuate.data.formats.files import read_lines
from arcuate.data.formats.naming import stem_of
from arcuate.data.formats.numbers import read_numbers
from arcuate.data.formats.records import parse_json
from arcuate.data.formats.tables import read_sheet
from arcuate.errors import InputError, listed
from arcuate.numerics.arrays import FloatArray
from arcuate.numerics.gram import orthonormal_basis, unit_rows

USUAL_CONFOUNDS = ("trans_?", "rot_?", "white_matter", "csf", "cosine*", "non_steady_state_outlier*")
# BIDS lets a file at the top of a data set describe all of a task's, so many folders up.
DEEPEST = 4


def _pairs(path: Path) -> dict[str, str]:
    return dict(re.findall(r"(?:^|_)([a-z]+)-([a-zA-Z0-9]+)", stem_of(path)))


def _fitting(file: Path, folder: Path, pattern: str) -> list[Path]:
    """The folder's files whose entities, but for their description, are all among those of `file`."""
    ours = _pairs(file)
    fitting = [
        other
        for other in sorted(folder.glob(pattern))
        if all(ours.get(key) == value for key, value in _pairs(other).items() if key != "desc")
        and ("-" in other.name.partition("_")[0] or file.name.startswith(other.name.partition("_")[0]))
    ]
    return sorted(fitting, key=lambda other: len(_pairs(other)))


def sidecars_of(file: Path) -> list[Path]:
    """The most general first."""
    kind = stem_of(file).rpartition("_")[2]
    inherited: list[Path] = []
    if "task" in _pairs(file):
        for folder in file.resolve().parents[:DEEPEST]:
            inherited = _fitting(file, folder, f"*task-*_{kind}.json") + inherited
    twin = file.with_name(stem_of(file) + ".json")
    inherited = [sidecar for sidecar in inherited if sidecar != twin.resolve()]
    return [*inherited, twin] if twin.is_file() else inherited


def timing_in(sidecars: Sequence[Path]) -> tuple[float | None, float | None]:
    """The seconds between samples; and the time of the first, where slices were corrected to a later one."""
    said: dict[str, Any] = {}
    for path in sidecars:
        stored = parse_json("".join(read_lines(path)), path)
        for key in ("RepetitionTime", "SamplingFrequency", "StartTime"):
            if isinstance(stored, dict) and key in stored:
                said[key] = stored[key]
                if not isinstance(said[key], int | float) or not (key == "StartTime" or said[key] > 0):
                    raise InputError(f'{path} gives {said[key]!r} as its "{key}". Correct it to a number.')
    rate = said.get("SamplingFrequency")
    return said.get("RepetitionTime", rate and 1 / rate), said.get("StartTime")


def brain_mask_of(image: Path) -> Path | None:
    masks = _fitting(image, image.parent, "*desc-brain_mask.nii*")
    return next(
        (mask for mask in masks[::-1] if _pairs(mask).get("space") == _pairs(image).get("space")), None
    )


def confounds_of(file: Path) -> Path | None:
    return next(reversed(_fitting(file, file.parent, "*desc-confounds_*.tsv")), None)


def read_confounds(path: Path, wanted: Sequence[str], count: int) -> tuple[list[str], FloatArray]:
    """The columns that fit `wanted`, or else the usual ones; and their values, of shape (count, n_columns)."""
    sheet = read_sheet(path, of_numbers=True)
    header = sheet.header or []
    if len(sheet.lines) != count:
        raise InputError(
            f"{path} has {len(sheet.lines):,} rows, but its recording has {count:,} samples. If samples were cut, cut "
            "the same rows, or pass --confounds=none."
        )
    # A run may have no outliers, so a pattern need not fit.
    if absent := [
        name
        for name in wanted
        if name not in header
        and not re.search(r"outlier.*\*", name)
        and not any(fnmatchcase(column, name) for column in header)
    ]:
        raise InputError(f"--confounds names {listed(absent)}, but {path} has {listed(header, 20)}.")
    columns = [
        at
        for at, name in enumerate(header)
        if any(fnmatchcase(name, pattern) for pattern in wanted or USUAL_CONFOUNDS)
    ]
    if not columns and not wanted:
        raise InputError(
            f"{path} has none of the usual confounds. Name its columns with --confounds, or pass --confounds=none."
        )
    values = read_numbers(sheet, np.array(columns, dtype=int)) if columns else np.empty((count, 0))
    # A derivative has no first value.
    means = np.nansum(values, axis=0) / np.maximum(np.isfinite(values).sum(axis=0), 1)
    return [header[at] for at in columns], np.nan_to_num(values - means)


def regress_out(values: FloatArray, confounds: FloatArray) -> None:
    """In place. Samples that are all NaN take no part, and a constant voxel stays one."""
    seen = np.flatnonzero(~np.isnan(values).all(axis=1))
    design = np.column_stack([np.ones(len(seen)), confounds[seen]])
    basis = orthonormal_basis(unit_rows(design.T).T).astype(values.dtype)
    block = values[seen] - values[seen[:1]]
    values[seen] = block - basis @ (basis.T @ block)
