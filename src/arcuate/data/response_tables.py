"""Which columns of a table are labels and which are responses, in wide and in long tables."""

from collections.abc import Sequence
from dataclasses import replace
from fnmatch import translate
from functools import partial
from pathlib import Path
from typing import Literal

import numpy as np
import pandas as pd
import xarray as xr

from arcuate.data.labelled import ID_COLUMNS, TEXT_COLUMNS
from arcuate.data.long_tables import VALUE_COLUMNS, VOXEL_COLUMNS, widen
from arcuate.data.matrices import (
    Matrix,
    are_absent,
    are_numbers,
    are_whole,
    counts_up,
    open_matrix,
    read_labels,
    read_values,
)
from arcuate.data.recordings import (
    PARTICIPANT_COLUMNS,
    TRIAL_COLUMNS,
    Recording,
    as_matrix,
    by_participant,
    has_trials,
    standard_labels,
)
from arcuate.data.tables import INDEX_HEADER
from arcuate.errors import InputError, listed

_DESIGN_STEMS = (
    "row|index|idx|id|no|nr|number|order|position|pos|item|stimulus|stim|sentence|sent|word|passage|story|topic|"
    "category|condition|cond|list|block|run|scanner_run|session|ses|trial|fold|split|group|experiment|label|"
    "duration|hemisphere|hemi"
)
_LABEL_NAMES = "|".join([*ID_COLUMNS, *TEXT_COLUMNS, *PARTICIPANT_COLUMNS, *TRIAL_COLUMNS, *VOXEL_COLUMNS])
_DESIGN = rf"{_LABEL_NAMES}|({_DESIGN_STEMS})_?(id|index|idx|num|number|no|type|label|in_\w+)?|\w+_(id|idx)"
_ROW_NUMBERS = ("row", "index", "idx", "level_0", "x")


class NoValuesError(InputError):
    """A table holds only labels, as one of stimuli does."""


def open_table(
    path: Path, wanted: Sequence[str], default: str, last: Literal["unit", "voxel"] = "voxel"
) -> dict[str, Recording]:
    """The participants in a table; one that names none is `default`'s."""
    matrix = open_matrix(path)
    names = pd.Index(matrix.header or [""] * matrix.width, dtype=str)
    plain = names.str.lower().str.replace(r"[\s._-]+", "_", regex=True)
    numbers, absent, whole = (
        test(matrix.head).reshape(-1, matrix.width) for test in (are_numbers, are_absent, are_whole)
    )
    words = (~numbers & ~absent).sum(axis=0) > numbers.sum(axis=0)
    unnamed = names.str.fullmatch(INDEX_HEADER.pattern)
    unused = (
        unnamed
        & absent.all(axis=0)
        & (matrix.header is not None or np.arange(matrix.width) == len(names) - 1)
    )
    is_label = (words | plain.str.fullmatch(_DESIGN)) & ~unused
    first = matrix.head[:: matrix.width].to_pylist()
    if matrix.width > 1 and (unnamed[0] or plain[0] in _ROW_NUMBERS) and whole[:, 0].all():
        is_label[0] = matrix.header is not None or (len(first) > 4 and counts_up(first))
    is_long = last == "voxel" and bool(plain[is_label].isin(VOXEL_COLUMNS).any())
    columns = _pick(names, wanted, is_label, path) if wanted else np.flatnonzero(~is_label & ~unused)
    if is_long and not wanted and (known := [name for name in VALUE_COLUMNS if name in plain[columns]]):
        columns = columns[plain[columns] == known[0]]
    if not len(columns):
        raise NoValuesError(
            f"{path} has no columns of numbers, other than ids and the design. Is it the right file?"
        )
    if is_long and len(columns) > 1:
        raise InputError(
            f"{path} has several columns of values: {listed(names[columns])}. Pick one with --columns."
        )
    if last == "voxel" and not wanted and matrix.header and len(first) > 4:
        _refuse_counts(names[columns], (whole | absent)[:, columns].all(axis=0), columns, matrix)
    is_label[columns] = False
    table, blank = read_labels(matrix, np.flatnonzero(is_label).tolist())
    table = _name_labels(table, blank, names, words)
    named = matrix.header is not None and not counts_up(list(names[columns]))
    if named and names[columns].has_duplicates:
        doubled = listed(names[columns][names[columns].duplicated()].unique())
        raise InputError(f"{path} has more than one column named {doubled}. Rename or remove one.")
    load = partial(_load, matrix, columns, len(table), list(names[columns]) if named else None)
    recording = Recording(
        str(path), standard_labels(table).assign(blank=blank), load, (path,), has_trials(table)
    )
    if is_long:
        return widen(recording, default)
    passed_over = [name for name in names[is_label & ~words & ~unnamed] if name in recording.labels]
    if passed_over and not wanted:
        recording = replace(
            recording, note=f"The columns {listed(passed_over)} were read as labels, not as values."
        )
    return by_participant(recording, default)


def _pick(names: pd.Index, wanted: Sequence[str], is_label: np.ndarray, path: Path) -> np.ndarray:
    """The columns that are named outright, or that fit a pattern and are not labels."""
    picked = np.zeros(len(names), dtype=bool)
    for given in wanted:
        for pattern in [given] if given in names else [part.strip() for part in given.split(",")]:
            fits = np.asarray(names == pattern if pattern in names else names.str.lower() == pattern.lower())
            if not fits.any():
                fits = names.astype(object).str.match(translate(pattern), case=False) & ~is_label
            if not fits.any():
                there = f"It has {listed(names, 20)}" if any(names) else "It has no header"
                raise InputError(f'--columns "{pattern}" fits no column of values in {path}. {there}.')
            picked |= fits
    return np.flatnonzero(picked)


def _refuse_counts(names: pd.Index, whole: np.ndarray, columns: np.ndarray, matrix: Matrix) -> None:
    """Among measurements, a column of whole numbers is more likely a count or a code than a response."""
    if whole.all():
        return
    suspects = [
        name
        for name, column in zip(names[whole], columns[whole], strict=True)
        if not name.isdigit() and len(set(matrix.head[column :: matrix.width].to_pylist())) > 1
    ]
    if suspects:
        raise InputError(
            f"In {matrix.path}, {listed(suspects)} holds only whole numbers, so it may describe the stimuli and "
            f"not be a response. Pick the responses with --columns, by name or by a pattern such as "
            f"'{names[~whole][0][:3]}*' ('*' takes all)."
        )


def _name_labels(table: pd.DataFrame, blank: np.ndarray, names: pd.Index, words: np.ndarray) -> pd.DataFrame:
    """Name the columns of labels. Row names are ids, unless they only count the rows or others label them."""
    first = table[0][~blank].tolist() if 0 in table else []
    unnamed = bool(INDEX_HEADER.fullmatch(names[0]))
    table = table.rename(columns=lambda column: names[column] or f"column {column + 1}")
    table = table.loc[:, ~table.columns.duplicated()]
    if not first:
        return table
    if not {"stimulus", "text"} & set(standard_labels(table)) or (unnamed and words[0]):
        row_names = (
            unnamed or names[0].lower() in _ROW_NUMBERS or (words[0] and len(set(first)) == len(first))
        )
        others = standard_labels(table.iloc[:, 1:])
        if row_names and not counts_up(first) and not {"stimulus", "participant"} & set(others):
            return table.rename(columns={table.columns[0]: "stimulus"})
    return table.iloc[:, 1:] if unnamed else table


def _load(matrix: Matrix, columns: np.ndarray, n_rows: int, names: list[str] | None) -> xr.DataArray:
    voxels = None if names is None else np.array(names, dtype=object)
    return as_matrix(read_values(matrix, columns, n_rows), matrix.path, voxel=voxels, region=voxels)
