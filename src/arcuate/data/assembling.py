"""From recordings to a `Brain`: match rows to stimuli, centre runs and average repetitions."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from arcuate.data.brain import Brain
from arcuate.data.columns import as_strings, find_column, plain_name
from arcuate.data.formats.stimulus_files import typed_stimuli
from arcuate.data.labelled import stimulus_coords
from arcuate.data.limits import check_rows
from arcuate.data.matching import ABSENT, Missing, comparable, labelled_by_design, match_rows
from arcuate.data.recordings import (
    NOT_GIVEN,
    ROW_NUMBERS,
    RUN_COLUMNS,
    SESSION_COLUMNS,
    TRIAL_COLUMNS,
    Recording,
)
from arcuate.data.stimuli import row_ids
from arcuate.errors import InputError, listed

_OF_THE_TRIAL = {"blank", plain_name(ROW_NUMBERS), "duration", *RUN_COLUMNS, *SESSION_COLUMNS, *TRIAL_COLUMNS}


@dataclass(frozen=True)
class Layout:
    """Which rows of a recording make each stimulus's response.

    Attributes
    ----------
    rows : list of arrays, one per stimulus
    runs : array of shape (n_rows,) or None
        "" for a row that is in no run.
    """

    rows: list[np.ndarray]
    runs: np.ndarray | None
    stimuli: pd.DataFrame | None
    matched_by: str


def assemble(
    recordings: Mapping[str, Recording],
    stimuli: pd.DataFrame | None,
    missing: Missing,
    attrs: Mapping[str, Any],
) -> Brain:
    """Check every participant's labels now, and leave their values to be read on use."""
    if stimuli is None:
        stimuli = stimuli_in(list(recordings.values()))
    layouts = {name: lay_out(recording, stimuli, missing) for name, recording in recordings.items()}
    counts = {len(layout.rows): name for name, layout in layouts.items() if layout.stimuli is None}
    if len(counts) > 1:
        (one, first), (other, second) = list(counts.items())[:2]
        raise InputError(
            f"{recordings[first].name} has {one:,} rows and {recordings[second].name} has {other:,}. "
            'Give every participant the same rows, or add a "stimulus" column.'
        )
    notes = [recording.note for recording in recordings.values()]
    if any(layout.runs is not None for layout in layouts.values()):
        notes.append("Responses were centred within each scanner run.")
    if any(len(rows) > 1 for layout in layouts.values() for rows in layout.rows):
        notes.append("Repeated presentations of a stimulus were averaged.")
    details = {
        "files": list(
            dict.fromkeys(str(file) for recording in recordings.values() for file in recording.files)
        ),
        "matched_by": {name: layout.matched_by for name, layout in layouts.items()},
        **({"note": " ".join(filter(None, dict.fromkeys(notes)))} if any(notes) else {}),
    }
    return Brain(
        {name: partial(responses, recordings[name], layout) for name, layout in layouts.items()},
        stimuli,
        {**attrs, **details},
        {name: partial(presentations, recordings[name], layout) for name, layout in layouts.items()},
        {name: layout.rows for name, layout in layouts.items()},
        {name: recording.files for name, recording in recordings.items()},
    )


def _distinct(recording: Recording) -> tuple[pd.DataFrame, np.ndarray] | None:
    """The labels of the recording's stimuli, and for each row its stimulus's place among them."""
    labels = recording.labels
    key = next((name for name in ("stimulus", "text") if name in labels), None)
    if key is None:
        return None
    names = labels.stimulus if key == "stimulus" else pd.Series(comparable(labels.text))
    unnamed = names.isin(NOT_GIVEN if recording.trials else [""]).to_numpy()
    if not recording.trials and (lost := unnamed & ~np.asarray(labels.get("blank", False))).any():
        raise InputError(f"{recording.name} has no {key} in row {lost.argmax() + 1} of its values. Add it.")
    codes, unique = pd.factorize(names.mask(unnamed))
    repeated = np.bincount(codes[~unnamed], minlength=1) > 1
    if not recording.trials and 0 < repeated.mean() <= 0.5:
        if key == "stimulus":
            raise InputError(
                f"{recording.name} has more than one row for {listed(unique[repeated])}. Remove the extra "
                'rows or, if they are repeated presentations, add a "repetition" column.'
            )
        codes = np.where(unnamed, ABSENT, np.cumsum(~unnamed) - 1)
    places, first = np.unique(codes, return_index=True)
    distinct = labels.iloc[first[places != ABSENT]]
    if key == "stimulus" and "text" in labels:
        texts = pd.Series(comparable(labels.text))[~unnamed].groupby(names).nunique()
        if (texts > 1).any():
            raise InputError(f"{recording.name} gives {listed(texts.index[texts > 1])} more than one text.")
    ids = pd.Index(distinct.stimulus) if key == "stimulus" else row_ids(len(distinct))
    return distinct.drop(columns="stimulus", errors="ignore").set_axis(ids), codes


def stimuli_in(recordings: list[Recording]) -> pd.DataFrame | None:
    """The stimuli that the recordings themselves spell out, if they do."""
    spelled = [recording for recording in recordings if "text" in recording.labels]
    tables = [found[0] for found in map(_distinct, spelled) if found is not None]
    if not tables:
        return None
    by_id = all("stimulus" in recording.labels for recording in spelled)
    keys = pd.Series([key for table in tables for key in (table.index if by_id else _numbered(table.text))])
    table = pd.concat(tables, join="inner")
    ids, table = table.index, table.reset_index(drop=True)
    shared = [
        name
        for name in table
        if name == "text"
        or (plain_name(name) not in _OF_THE_TRIAL and table[name].groupby(keys).nunique().max() <= 1)
    ]
    first = ~keys.duplicated().to_numpy()
    table = table.loc[first, shared].set_axis(ids[first] if by_id else row_ids(int(first.sum())))
    return typed_stimuli(table, spelled[0].name)


def _numbered(texts: pd.Series) -> list[str]:
    plain = pd.Series(comparable(texts))
    return list(plain.groupby(plain).cumcount().astype(str) + " " + plain)


def lay_out(
    recording: Recording, stimuli: pd.DataFrame | None, missing: Missing = "error", *, in_runs: bool = True
) -> Layout:
    check_rows(len(recording.labels), recording.name)
    if stimuli is not None and not {"stimulus", "text"} & set(recording.labels):
        recording = replace(recording, labels=labelled_by_design(recording.labels, stimuli, recording.name))
    labels = recording.labels
    if (found := _distinct(recording)) is not None:
        distinct, codes = found
    else:
        # An empty row is a stimulus that was never seen, if the count says so, and otherwise a spacer.
        spacers = np.asarray(labels.get("blank", np.zeros(len(labels), dtype=bool)))
        spacers = spacers & (stimuli is None or len(labels) != len(stimuli))
        distinct, codes = None, np.where(spacers, ABSENT, np.cumsum(~spacers) - 1)
    count = int(codes.max(initial=ABSENT)) + 1
    if count == 0:
        raise InputError(f"{recording.name} has no rows of values.")
    if stimuli is None:
        places, by = np.arange(count), "position" if distinct is None else "id"
        stimuli = None if distinct is None else distinct[[name for name in ["text"] if name in distinct]]
    else:
        places, by = match_rows(distinct, count, stimuli, name=recording.name, missing=missing)
    rows_of = pd.Series(codes).groupby(codes).indices
    rows = [np.empty(0, dtype=int) if place == ABSENT else rows_of[place] for place in places]
    layout = Layout(rows, None, stimuli, by)
    return replace(layout, runs=_runs(recording, layout, codes)) if in_runs else layout


def _runs(recording: Recording, layout: Layout, codes: np.ndarray) -> np.ndarray | None:
    runs = np.full(len(codes), "", dtype=object)
    if "run" in recording.labels:
        runs[codes != ABSENT] = recording.labels.run[codes != ABSENT]
    elif layout.stimuli is not None and (column := find_column(layout.stimuli, *RUN_COLUMNS)):
        for rows, run in zip(layout.rows, as_strings(layout.stimuli[column]), strict=True):
            runs[rows] = run
    else:
        return None
    if any(run in NOT_GIVEN for run in runs[np.concatenate(layout.rows)]):
        raise InputError(
            f"{recording.name} has trials without a run. Give the run of every trial, or of none."
        )
    sizes = pd.Series(runs[runs != ""]).value_counts()
    if sizes.min() == 1:
        raise InputError(
            f'{recording.name} has a single trial in the run "{sizes.idxmin()}", and centring within runs would '
            "erase it. Remove the trial, or rename the column if it does not give scanner runs."
        )
    return runs


def _read(recording: Recording, layout: Layout) -> tuple[xr.DataArray, list[np.ndarray]]:
    """The matrix, centred within runs, and each stimulus's rows without those that are all NaN."""
    matrix = recording.load()
    values = matrix.values
    seen = np.ones(len(values), dtype=bool)
    for row in np.flatnonzero(np.isnan(values[:, 0])):
        seen[row] = not np.isnan(values[row]).all()
    if layout.runs is not None:
        for run in set(layout.runs[seen]) - {""}:
            _centre(values, (layout.runs == run) & seen)
    return matrix, [rows[seen[rows]] for rows in layout.rows]


def _centre(values: np.ndarray, rows: np.ndarray) -> None:
    with np.errstate(invalid="ignore"):
        mean = values.mean(axis=0, where=rows[:, None], dtype=np.float64)
        np.subtract(values, mean.astype(values.dtype), out=values, where=rows[:, None])


def _take(values: np.ndarray, rows: np.ndarray) -> np.ndarray:
    if np.array_equal(rows, np.arange(len(values))):
        return values
    # MATLAB stores columns together, and a gather along them is several times faster.
    return values.T.take(rows, axis=1).T if values.flags.f_contiguous else values.take(rows, axis=0)


def responses(recording: Recording, layout: Layout) -> xr.DataArray:
    """One row per stimulus: the mean of its presentations, or NaN if there were none."""
    matrix, rows = _read(recording, layout)
    firsts = np.array([some[0] if len(some) else 0 for some in rows])
    values = _take(matrix.values, firsts)
    for stimulus, some in enumerate(rows):
        if len(some) != 1:
            values[stimulus] = matrix.values[some].mean(axis=0) if len(some) else np.nan
    coords = {} if layout.stimuli is None else stimulus_coords(layout.stimuli)
    if layout.runs is not None:
        joined = ["+".join(sorted(set(layout.runs[some]))) for some in rows]
        coords["run"] = ("stimulus", np.array(joined, dtype=object))
    return xr.DataArray(values, matrix.coords, matrix.dims, attrs=matrix.attrs).assign_coords(coords)


def presentations(recording: Recording, layout: Layout) -> xr.DataArray:
    """One row per presentation, with its `stimulus`, its `repetition` from 0, and its `run`."""
    matrix, rows = _read(recording, layout)
    ids = row_ids(len(rows)) if layout.stimuli is None else layout.stimuli.index
    order = np.concatenate(rows)
    coords = {
        "stimulus": np.repeat(ids.to_numpy(dtype=object), [len(some) for some in rows]),
        "repetition": np.concatenate([np.arange(len(some)) for some in rows]),
        **({} if layout.runs is None else {"run": layout.runs[order]}),
    }
    trials = xr.DataArray(
        _take(matrix.values, order), matrix.coords, ("presentation", "voxel"), attrs=matrix.attrs
    )
    return trials.assign_coords({name: ("presentation", values) for name, values in coords.items()})
