"""Which columns of a table are labels and which are responses, in wide and in long tables."""

import re
from collections.abc import Sequence
from dataclasses import replace
from fnmatch import translate
from functools import partial
from pathlib import Path
from typing import Literal

import numpy as np
import pandas as pd
import xarray as xr

from arcuate.data.columns import ID_COLUMNS, ITEM_COLUMNS, TEXT_COLUMNS, find_column
from arcuate.data.formats.cells import suffix_of
from arcuate.data.formats.long_tables import VALUE_COLUMNS, VOXEL_COLUMNS, widen
from arcuate.data.formats.matrices import (
    Matrix,
    are_absent,
    are_whole,
    counts_up,
    look_numeric,
    open_matrix,
    read_labels,
    read_values,
)
from arcuate.data.formats.tables import INDEX_HEADER, NUMBER
from arcuate.data.formats.variables import choose_variables
from arcuate.data.formats.workbooks import SPREADSHEETS, Row, read_sheets
from arcuate.data.recordings import (
    PARTICIPANT_COLUMNS,
    ROW_NUMBERS,
    TRIAL_COLUMNS,
    Options,
    Recording,
    as_matrix,
    by_participant,
    has_trials,
    no_labels,
    refuse_mixing,
    standard_labels,
    trial_keys,
)
from arcuate.errors import InputError, listed

_DESIGN_STEMS = (
    "row|index|idx|id|no|nr|number|order|position|pos|item|stimulus|stim|sentence|sent|word|passage|story|topic|"
    "category|condition|cond|list|block|run|scanner_run|session|ses|trial|fold|split|group|experiment|label|"
    "duration|hemisphere|hemi"
)
_LABEL_NAMES = "|".join(
    [*ID_COLUMNS, *ITEM_COLUMNS, *TEXT_COLUMNS, *PARTICIPANT_COLUMNS, *TRIAL_COLUMNS, *VOXEL_COLUMNS]
)
_DESIGN = rf"{_LABEL_NAMES}|({_DESIGN_STEMS})_?(id|index|idx|num|number|no|type|label|in_\w+)?|\w+_(id|idx)"
_ROW_NUMBERS = ("row", "index", "idx", "level_0", "x")
# Fewer rows than this may count up, or be whole, by chance.
FEW_ROWS = 5


class NoValuesError(InputError):
    """A table holds only labels, as one of stimuli does."""


def open_table(
    path: Path, options: Options, default: str, last: Literal["unit", "voxel"] = "voxel"
) -> dict[str, Recording]:
    """The participants in a table, or in a workbook's sheets. One that names none is `default`'s."""
    if suffix_of(path) not in SPREADSHEETS:
        return _open_sheet(path, None, options, default, last)
    sheets = read_sheets(path)
    shapes = {name: (len(rows), len(rows[0][1])) for name, rows in sheets.items() if _has_numbers(rows)}
    if not shapes:
        raise NoValuesError(f"{path} has no sheet of numbers. Is it the right file?")
    chosen = choose_variables(shapes, path, options.variable, take_all=last == "unit")
    recordings: dict[str, Recording] = {}
    for name in chosen:
        recordings |= _open_sheet(path, name, options, name if len(chosen) > 1 else default, last)
    return recordings


def _has_numbers(rows: list[Row]) -> bool:
    return 2 * sum(any(map(NUMBER.fullmatch, cells)) for _, cells in rows) >= sum(
        any(cells) for _, cells in rows
    )


def _open_sheet(
    path: Path, sheet: str | None, options: Options, default: str, last: str
) -> dict[str, Recording]:
    matrix, wanted = open_matrix(path, sheet), options.columns
    columns = _survey(matrix)
    is_long = (
        last == "voxel"
        and not options.transpose
        and bool(columns.plain[columns.label].isin(VOXEL_COLUMNS).any())
    )
    values = columns[_pick(columns, wanted, path) if wanted else ~columns.label]
    if is_long and not wanted and (known := [name for name in VALUE_COLUMNS if (values.plain == name).any()]):
        values = values[values.plain == known[0]]
    if values.empty:
        raise NoValuesError(
            f"{path} has no columns of numbers, other than ids and the design. Is it the right file?"
        )
    ids = [] if options.stimuli is None else options.stimuli.index
    if not options.transpose and (values.title.isin(ids) & ~values.title.str.isdigit()).mean() > 0.5:
        raise InputError(f"The columns of {path} are named after the stimuli. Pass --transpose.")
    if is_long and len(values) > 1:
        raise InputError(
            f"{path} has several columns of values: {listed(values.title)}. Pick one with --columns."
        )
    named = matrix.header is not None and not counts_up(values.title.tolist())
    if named and len(doubled := values.title[values.title.duplicated()].unique()):
        raise InputError(f"{path} has more than one column named {listed(doubled)}. Rename or remove one.")
    if named and last == "voxel" and not wanted:
        _refuse_counts(values, matrix)
    labels = columns[columns.label].drop(index=values.index, errors="ignore")
    table, blank = read_labels(matrix, labels.index.tolist())
    table = _name_labels(table, blank, labels)
    load = partial(_load, matrix, values.index.to_numpy(), len(table), values.title if named else None)
    recording = Recording(
        str(path), standard_labels(table).assign(blank=blank), load, (path,), has_trials(table)
    )
    if options.transpose:
        return {default: _transposed(recording, values.title if named else None, len(values))}
    if is_long:
        return widen(recording, default)
    aside = labels.title[~labels.words & ~labels.plain.isin(["run", *TRIAL_COLUMNS])]
    if not wanted and len(aside := aside[aside.isin(recording.labels.columns)]):
        recording = replace(
            recording, note=f"The columns {listed(aside)} were read as labels, not as values."
        )
    recordings = by_participant(recording, default)
    for part in recordings.values():
        # A text may recur as another stimulus, in another passage, unless most texts do.
        if "stimulus" in part.labels or (
            "text" in part.labels and part.labels.text.duplicated().mean() > 1 / 3
        ):
            refuse_mixing(part, trial_keys(part.labels))
    return recordings


def _survey(matrix: Matrix) -> pd.DataFrame:
    """A row for each column in use: its title, and whether it holds words, whole numbers, or a label."""
    titles = pd.Series(matrix.header or [""] * matrix.width, dtype=str)
    plain = titles.str.lower().str.replace(r"[\s._-]+", "_", regex=True)
    numeric, absent, whole = (
        test(matrix.head).reshape(-1, matrix.width) for test in (look_numeric, are_absent, are_whole)
    )
    columns = pd.DataFrame(
        {
            "title": titles,
            "plain": plain,
            "unnamed": titles.str.fullmatch(INDEX_HEADER.pattern),
            "words": (~numeric & ~absent).sum(axis=0) > numeric.sum(axis=0),
            "whole": (whole | absent).all(axis=0) & whole.any(axis=0),
        }
    )
    columns["label"] = columns.words | plain.str.fullmatch(_DESIGN)
    if matrix.width > 1 and (columns.unnamed[0] or plain[0] in _ROW_NUMBERS) and columns.whole[0]:
        first = matrix.head[:: matrix.width].to_pylist()
        columns.loc[0, "label"] = matrix.header is not None or (len(first) >= FEW_ROWS and counts_up(first))
    # Spreadsheets and trailing separators leave empty columns. Without a header, only the last is one of those.
    spare = matrix.header is not None or columns.index == matrix.width - 1
    return columns[~(columns.unnamed & absent.all(axis=0) & spare)]


def _pick(columns: pd.DataFrame, wanted: Sequence[str], path: Path) -> np.ndarray:
    """The columns that are named outright, or that fit a pattern and are not labels."""
    titles = columns.title
    picked = np.zeros(len(titles), dtype=bool)
    for pattern in wanted:
        fits = titles == pattern if (titles == pattern).any() else titles.str.lower() == pattern.lower()
        if not fits.any():
            fits = titles.astype(object).str.match(translate(pattern), case=False) & ~columns.label
        if not fits.any():
            there = f"It has {listed(titles, 20)}" if any(titles) else "It has no header"
            raise InputError(f'--columns "{pattern}" fits no column of values in {path}. {there}.')
        picked |= fits.to_numpy()
    return picked


def _refuse_counts(values: pd.DataFrame, matrix: Matrix) -> None:
    """Among measurements, a column of whole numbers is more likely a count or a code than a response."""
    if values.whole.all() or len(matrix.head) < FEW_ROWS * matrix.width:
        return
    suspects = [
        title
        for column, title in values.title[values.whole].items()
        if not title.isdigit() and set(matrix.head[column :: matrix.width].to_pylist()) != {"0"}
    ]
    if suspects:
        raise InputError(
            f"In {matrix.path}, {listed(suspects)} may be counts or codes, having only whole numbers. "
            "Pick the responses with --columns, by name or by a pattern ('*' takes all)."
        )


def _name_labels(table: pd.DataFrame, blank: np.ndarray, labels: pd.DataFrame) -> pd.DataFrame:
    """Name the columns of labels. Row names are ids, unless they only count the rows or there are other ids."""
    titles = [title or f"column {column + 1}" for column, title in labels.title.items()]
    table = table.set_axis(titles, axis=1)
    table = table.loc[:, ~table.columns.duplicated()]
    if labels.empty or labels.index[0] != 0:
        return table
    first, names = labels.iloc[0], table.iloc[~blank, 0]
    known = set(standard_labels(table))
    if first.words:
        are_ids = first.unnamed or (
            names.is_unique and not re.fullmatch(_DESIGN, first.plain) and "text" not in known
        )
    else:
        numbers_rows = first.unnamed or first.plain in _ROW_NUMBERS
        are_ids = numbers_rows and not counts_up(names.tolist()) and "text" not in known
    if are_ids and not {"stimulus", "participant"} & known:
        return table.rename(columns={titles[0]: "stimulus"})
    return table.rename(columns={titles[0]: ROW_NUMBERS}) if first.unnamed else table


def _load(matrix: Matrix, columns: np.ndarray, n_rows: int, titles: pd.Series | None) -> xr.DataArray:
    voxels = None if titles is None else titles.to_numpy(dtype=object)
    return as_matrix(read_values(matrix, columns, n_rows), matrix.path, voxel=voxels, region=voxels)


def _transposed(recording: Recording, titles: pd.Series | None, count: int) -> Recording:
    """A table with a column per stimulus, whose rows' names are then those of the voxels."""
    filled = ~recording.labels.blank.to_numpy()
    column = find_column(recording.labels, "stimulus", *VOXEL_COLUMNS)
    voxels = None if column is None else recording.labels[column].to_numpy(dtype=object)[filled]
    labels = no_labels(count) if titles is None else pd.DataFrame({"stimulus": titles.tolist()})
    return replace(recording, labels=labels, load=partial(_load_transposed, recording, filled, voxels))


def _load_transposed(recording: Recording, filled: np.ndarray, voxels: np.ndarray | None) -> xr.DataArray:
    return as_matrix(recording.load().values[filled].T, recording.name, voxel=voxels, region=voxels)
