"""Rows meet by label: by id, else by text, and by position only where there are no labels."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import Literal

import numpy as np
import pandas as pd
import xarray as xr

from arcuate.data.columns import as_strings, find_column
from arcuate.data.formats.tables import with_types
from arcuate.data.labelled import stimuli_of, stimulus_coords
from arcuate.data.stimuli import are_row_ids
from arcuate.errors import InputError, check_choice, listed

Missing = Literal["error", "drop"]
ABSENT = -1
_STRAIGHT = {
    **dict.fromkeys([*range(0x2018, 0x201C), 0x2032], "'"),
    **dict.fromkeys([*range(0x201C, 0x2020), 0x2033], '"'),
    **dict.fromkeys(range(0x2010, 0x2015), "-"),
    **dict.fromkeys([0x00AD, 0x200B, 0xFEFF], ""),
}


def comparable(texts: Iterable[str]) -> list[str]:
    """Texts without the differences that word processors bring: quotes, dashes, spaces and Unicode form."""
    return [" ".join(unicodedata.normalize("NFKC", str(text).translate(_STRAIGHT)).split()) for text in texts]


def match_rows(
    labels: pd.DataFrame | None, n_rows: int, stimuli: pd.DataFrame, *, name: str, missing: Missing = "error"
) -> tuple[np.ndarray, str]:
    """Find each stimulus among rows that have these labels (an index of ids, and perhaps `text`).

    Returns
    -------
    rows : array of shape (n_stimuli,)
        `ABSENT` for a stimulus that has no row.
    by : "id", "text" or "position"
    """
    check_choice("missing", missing, ["error", "drop"])
    if labels is None or _only_counts_rows(labels, stimuli):
        if n_rows != len(stimuli):
            raise InputError(
                f"{name} has {n_rows:,} rows, but there are {len(stimuli):,} stimuli. Unlabelled rows are "
                'matched by position: give one row per stimulus, or add a "stimulus" or "text" column.'
            )
        return np.arange(n_rows), "position"
    rows, by = _match_labels(labels, stimuli, name)
    absent = stimuli[rows == ABSENT]
    if len(absent) == len(stimuli):
        theirs = labels.text if by == "text" and "text" in labels else labels.index
        ours = stimuli.text if by == "text" else stimuli.index
        raise InputError(
            f"No row of {name} matches a stimulus: it has {listed(theirs, 2)}, and the stimuli have "
            f'{listed(ours, 2)}. Give both the same ids in a "stimulus" column, or the same texts.'
        )
    if len(absent) and missing == "error":
        first = absent.text.iloc[0] if by == "text" else absent.index[0]
        raise InputError(
            f"{name} has no row for {len(absent):,} of the {len(stimuli):,} stimuli (the first is "
            f'"{first}"). Rows are matched by {by}. Add the rows, or pass --missing drop.'
        )
    return rows, by


def _only_counts_rows(labels: pd.DataFrame, stimuli: pd.DataFrame) -> bool:
    """Whether the two sides share no texts, and one side's ids only number its rows."""
    if ("text" in labels and "text" in stimuli) or labels.index.isin(stimuli.index).any():
        return False
    made_up = are_row_ids(labels.index), are_row_ids(stimuli.index)
    other = list(stimuli.index if made_up[0] else labels.index)
    return any(made_up) and any(other == [str(row + start) for row in range(len(other))] for start in (0, 1))


def _match_labels(labels: pd.DataFrame, stimuli: pd.DataFrame, name: str) -> tuple[np.ndarray, str]:
    if labels.index.has_duplicates:
        doubled = listed(labels.index[labels.index.duplicated()].unique())
        raise InputError(f"{name} has more than one row for {doubled}. Keep one row per stimulus.")
    by_id = labels.index.get_indexer(stimuli.index)
    found = by_id != ABSENT
    if "text" not in stimuli or ("text" not in labels and found.all()):
        return by_id, "id"
    ours = np.array(comparable(stimuli.text), dtype=object)
    theirs = np.array(comparable(labels.text if "text" in labels else labels.index), dtype=object)
    agree = found & (theirs[by_id] == ours)
    made_up = are_row_ids(labels.index) or are_row_ids(stimuli.index)
    if agree.all():
        return by_id, "text" if made_up else "id"
    by_text = _match_texts(theirs, ours)
    if (made_up and "text" in labels) or (by_text != ABSENT).sum() > found.sum():
        return by_text, "text"
    if "text" in labels and (crossed := found & ~agree & (by_text != ABSENT)).any():
        row = int(crossed.argmax())
        raise InputError(
            f'{name} and the stimuli disagree: "{ours[row]}" has the id "{labels.index[by_text[row]]}" in '
            f'one and "{stimuli.index[row]}" in the other. Correct the ids, or remove them to match by text.'
        )
    return by_id, "id"


def _match_texts(theirs: np.ndarray, ours: np.ndarray) -> np.ndarray:
    """The k-th copy of a text meets its k-th row, or its last where the rows run out."""
    places = defaultdict(list)
    for row, text in enumerate(theirs):
        places[text].append(row)
    seen: Counter[str] = Counter()
    rows = np.full(len(ours), ABSENT)
    for stimulus, text in enumerate(ours):
        if text in places:
            rows[stimulus] = places[text][min(seen[text], len(places[text]) - 1)]
            seen[text] += 1
    return rows


def labelled_by_design(labels: pd.DataFrame, stimuli: pd.DataFrame, name: str) -> pd.DataFrame:
    """Rows with no column of ids or texts may still say what they are, and then position must not decide.

    A column of any name may hold the ids or texts, or columns such as item and condition may single out
    each stimulus. Columns that only partly do so must at least agree with the stimuli's order.
    """
    given = labels[~labels.blank].drop(columns="blank") if "blank" in labels else labels
    known = {*stimuli.index, *comparable(stimuli.get("text", []))}
    for _, column in given.items():
        values = set(comparable(as_strings(column)))
        if all(map(str.isdigit, values)):
            _refuse_doubtful_numbers(column, stimuli, name)
        elif 2 * len(values & known) > len(stimuli):
            return labels.assign(stimulus=column).fillna({"stimulus": ""})
    shared = {column: match for column in given if (match := find_column(stimuli, column))}
    if not shared:
        return labels
    theirs = pd.MultiIndex.from_frame(with_types(given[list(shared)]).astype(str))
    ours = pd.MultiIndex.from_frame(with_types(stimuli[list(shared.values())]).astype(str))
    if theirs.equals(ours):
        return labels
    if ours.is_unique and theirs.isin(ours).any():
        places = ours.get_indexer(theirs)
        ids = np.where(places == ABSENT, "other " + given.index.astype(str), stimuli.index[places])
        return labels.assign(stimulus=pd.Series(ids, given.index)).fillna({"stimulus": ""})
    if len(theirs) == len(ours):
        raise InputError(
            f"The rows of {name} seem to be in another order than the stimuli: they differ in {listed(shared)}. "
            'Add a "stimulus" or "text" column to match them by.'
        )
    return labels


def _refuse_doubtful_numbers(column: pd.Series, stimuli: pd.DataFrame, name: str) -> None:
    """Numbers may be ids or may count the rows, which matters where the two readings give different orders."""
    numbers, title = as_strings(column), str(column.name)
    if len(set(numbers)) != len(stimuli) or numbers == list(stimuli.index) or find_column(stimuli, title):
        return
    shuffled = re.match(r"(?i)stim|sent|word|item", title) and numbers != sorted(numbers, key=int)
    if shuffled or (set(numbers) == set(stimuli.index) and not re.match(r"(?i)trial|order|onset", title)):
        raise InputError(
            f'The column "{title}" of {name} may hold ids, in another order than the stimuli. '
            'Name it "stimulus" if it does, and remove it if it does not.'
        )


def take_rows(array: xr.DataArray, rows: np.ndarray, stimuli: pd.DataFrame) -> xr.DataArray:
    """The array's `rows`, labelled as the stimuli. `ABSENT` gives a row of NaN."""
    if not np.array_equal(rows, np.arange(array.sizes["stimulus"])):
        array = array.isel(stimulus=rows)
    if (absent := rows == ABSENT).any():
        array = array if array.dtype.kind == "f" else array.astype(float)
        array[{"stimulus": absent}] = np.nan
        if "run" in array.coords and array.run.dims == ("stimulus",):
            array = array.assign_coords(run=("stimulus", np.where(absent, "", array.run.values.astype(str))))
        others = [
            name for name, coord in array.coords.items() if coord.dims == ("stimulus",) and name != "run"
        ]
        array = array.drop_vars(others)
    elsewhere = {name for name in [*array.dims, *array.coords] if array[name].dims != ("stimulus",)}
    return array.assign_coords({k: v for k, v in stimulus_coords(stimuli).items() if k not in elsewhere})


def align(
    array: xr.DataArray, stimuli: pd.DataFrame, *, name: str, missing: Missing = "error"
) -> xr.DataArray:
    """The array's rows in the order of the stimuli, with their coordinates. Other rows are left out."""
    rows, _ = match_rows(stimuli_of(array), array.sizes["stimulus"], stimuli, name=name, missing=missing)
    return take_rows(array, rows, stimuli)
