"""Which rows of a recording make each stimulus's response, and the responses that follow from that."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd
import xarray as xr

from arcuate.data import columns as roles
from arcuate.data.columns import NOT_GIVEN, are_words, columns_for, determines, group_column, trial_columns
from arcuate.data.keys import KeySearch
from arcuate.data.labelled import stimulus_coords
from arcuate.data.limits import check_rows
from arcuate.data.matching import Missing, check_complete
from arcuate.data.own_stimuli import own_stimuli
from arcuate.data.presentations import check_repetitions, order_of, runs_of, widen
from arcuate.data.recordings import ReadingOptions, Recording
from arcuate.data.spellings import ABSENT
from arcuate.data.stimuli import row_ids, typed_stimuli
from arcuate.data.stories.responses import reading_order, word_key
from arcuate.errors import InputError, listed
from arcuate.numerics.arrays import seen_rows

# So few rows may be numbered by chance.
FEW_ROWS = 5


@dataclass(frozen=True, kw_only=True)
class Layout:
    """A recording, with its rows matched to stimuli.

    Attributes
    ----------
    places : array of shape (n_rows,)
        Each row's place among the stimuli, or `ABSENT`.
    counts : array of shape (n_stimuli,)
        How many rows each stimulus has.
    key : list of str
        The columns that the rows were matched by. `kind` and `matched_by` say the same for people.
    runs : Series or None
        Each row's run, under the name of its column; "" for a row that is in none.
    order : array of shape (n_rows,) or None
        Each row's place in time.
    """

    recording: Recording
    stimuli: pd.DataFrame | None
    places: np.ndarray
    counts: np.ndarray
    key: list[str]
    kind: str
    matched_by: str
    runs: pd.Series | None = None
    centred: bool = False
    order: np.ndarray | None = None

    def responses(self) -> xr.DataArray:
        """One row per stimulus: the mean of its presentations, or NaN if there were none."""
        matrix, shown = self._read()
        stimuli = range(len(self.counts))
        firsts = shown[shown.repetition == 0].set_index("place").row.reindex(stimuli, fill_value=ABSENT)
        values = _take(matrix.values, firsts.to_numpy())
        values[firsts == ABSENT] = np.nan
        repeated = shown[shown.place.duplicated(keep=False)]
        rows = repeated.row.to_numpy()
        for place, repeats in repeated.groupby("place").indices.items():
            values[place] = matrix.values[rows[repeats]].mean(axis=0)
        coords = {} if self.stimuli is None else stimulus_coords(self.stimuli)
        if self.runs is not None:
            runs = shown.assign(run=self.runs.to_numpy(object)[shown.row])[["place", "run"]]
            runs = runs.drop_duplicates().sort_values("run").astype({"run": object})
            joined = ("+" + runs.run).groupby(runs.place).sum().str[1:]
            coords["run"] = ("stimulus", joined.reindex(stimuli, fill_value="").to_numpy(object))
        if self.order is not None:
            earliest = pd.Series(self.order[shown.row]).groupby(shown.place).min().reindex(stimuli)
            coords["presented"] = ("stimulus", earliest.rank().to_numpy() - 1)
        return xr.DataArray(values, matrix.coords, matrix.dims, attrs=matrix.attrs).assign_coords(coords)

    def presentations(self) -> xr.DataArray:
        """One row per presentation, with its `stimulus`, its `repetition` from 0, and its `run`."""
        matrix, shown = self._read()
        ids = row_ids(len(self.counts)) if self.stimuli is None else self.stimuli.index
        coords = {
            "stimulus": ids.to_numpy(dtype=object)[shown.place],
            "repetition": shown.repetition.to_numpy(),
            **({} if self.runs is None else {"run": self.runs.to_numpy(dtype=object)[shown.row]}),
        }
        values = _take(matrix.values, shown.row.to_numpy())
        trials = xr.DataArray(values, matrix.coords, ("presentation", "voxel"), attrs=matrix.attrs)
        return trials.assign_coords({name: ("presentation", labels) for name, labels in coords.items()})

    def _read(self) -> tuple[xr.DataArray, pd.DataFrame]:
        """The matrix, centred within runs; and the `place`, `row` and `repetition` of rows that are not all NaN."""
        matrix = self.recording.load()
        values = matrix.values
        seen = seen_rows(values)
        rows = np.flatnonzero(seen & (self.places != ABSENT))
        shown = pd.DataFrame({"place": self.places[rows], "row": rows})
        shown = shown.sort_values("place", kind="stable", ignore_index=True)
        shown["repetition"] = shown.groupby("place").cumcount()
        seconds, rows = np.flatnonzero(shown.repetition == 1), shown.row.to_numpy()
        if len(seconds) > 2 and all(
            np.array_equal(values[rows[at - 1]], values[rows[at]], equal_nan=True) for at in seconds
        ):
            raise InputError(
                f"In {self.recording.name}, the rows of each repeated stimulus are copies of each other, which "
                "would pass for perfectly reliable repetitions. Keep one of each."
            )
        if self.centred and self.runs is not None:
            for run in set(self.runs[seen]) - {""}:
                _centre(values, (self.runs == run).to_numpy() & seen)
        return matrix, shown


def _centre(values: np.ndarray, rows: np.ndarray) -> None:
    """A missing value stays one, and costs its voxel nothing more."""
    with np.errstate(invalid="ignore"):
        mean = values.mean(axis=0, where=rows[:, None], dtype=np.float64)
        gapped = np.flatnonzero(np.isnan(mean))
        block = values[np.ix_(rows, gapped)]
        mean[gapped] = np.nansum(block, axis=0) / (~np.isnan(block)).sum(axis=0)
        np.subtract(values, mean.astype(values.dtype), out=values, where=rows[:, None])


def _take(values: np.ndarray, rows: np.ndarray) -> np.ndarray:
    if np.array_equal(rows, np.arange(len(values))):
        return values
    # MATLAB stores columns together, and a gather along them is several times faster.
    return values.T.take(rows, axis=1).T if values.flags.f_contiguous else values.take(rows, axis=0)


def lay_out(
    recording: Recording, options: ReadingOptions, missing: Missing = "error", *, of_features: bool = False
) -> Layout:
    """Match the rows to the stimuli of the options, or without those, to the recording's own."""
    stimuli, name = options.stimuli, recording.name
    if recording.sites is None:
        check_rows(len(recording.labels), name)
    if recording.labels.index.empty:
        raise InputError(f"{name} has no rows of values.")
    if stimuli is None and (described := own_stimuli(recording, options)) is not None:
        stimuli, places, key, kind, matched_by = (
            described.as_stimuli(name),
            described.places,
            described.key,
            "id",
            listed(described.key),
        )
    else:
        known = pd.DataFrame(index=row_ids(len(recording.labels))) if stimuli is None else stimuli
        if are_words(known):
            found, missing = (
                word_key(recording, known, options.match, exact=of_features),
                missing if of_features else "drop",
            )
        else:
            found = KeySearch(recording.labels, known, name, exact=of_features).find(options.match)
        places, key, kind, matched_by = found.places, found.columns, found.kind, str(found)
        _check_position(recording, key, options)
        check_complete(found, known, name, missing)
    ids = row_ids(len(places)) if stimuli is None else stimuli.index
    _check_named_rows(recording, key)
    if not of_features:
        check_repetitions(recording, places, ids, key)
    if recording.doubtful:
        raise InputError(
            f"In {name}, {listed(recording.doubtful)} may be counts or codes, having only whole numbers. Set them "
            "aside with --ignore, or pick the responses with --columns, by name or by a pattern ('*' takes all)."
        )
    if not (key or options.match or options.columns) and stimuli is not None:
        recording = replace(recording, load=partial(_load_without_ids, recording, ids, of_features))
    if recording.sites is not None:
        recording, places = widen(recording, places, ids, key)
    runs = None if of_features else runs_of(recording, places, stimuli)
    if runs is not None:
        # Rests and fixations are no part of a run's mean.
        runs = runs.mask(_unnamed(recording, key), "")
        _check_run_sizes(runs, name, options)
    if of_features:
        order = None
    elif are_words(stimuli):
        order = reading_order(recording.labels, places)
    else:
        order = order_of(recording.labels)
    return Layout(
        recording=recording,
        stimuli=None if stimuli is None else _with_groups(stimuli, recording, places),
        places=places,
        counts=np.bincount(places[places != ABSENT], minlength=len(ids)),
        key=key,
        kind=kind,
        matched_by=matched_by,
        runs=runs,
        centred=runs is not None and options.centre_runs,
        order=order,
    )


def _load_without_ids(recording: Recording, ids: pd.Index, of_features: bool) -> xr.DataArray:
    """Rows must not go by position where a column of the values numbers them in another order."""
    matrix = recording.load()
    if len(ids) <= FEW_ROWS:
        return matrix
    counts = [] if of_features else [np.arange(len(ids)), np.arange(len(ids)) + 1]
    for numbers in [pd.to_numeric(ids, errors="coerce").to_numpy(float), *counts]:
        for column in np.flatnonzero(np.isin(matrix.values[:FEW_ROWS], numbers).all(axis=0)):
            values = matrix.values[:, column]
            if set(values) == set(numbers) and not np.array_equal(values, numbers):
                raise InputError(
                    f"Column {column + 1} of the values in {recording.name} seems to number the stimuli, in "
                    'another order than theirs. Save it under the name "stimulus", or pass --match=none if the '
                    "rows are in the order of the stimuli."
                )
    return matrix


def _unnamed(recording: Recording, key: list[str]) -> np.ndarray:
    return recording.labels[key[:1]].isin(NOT_GIVEN).any(axis=1).to_numpy()


def _check_position(recording: Recording, key: list[str], options: ReadingOptions) -> None:
    if recording.unreadable and not key and not options.match:
        raise InputError(
            f"{recording.name} holds {listed(recording.unreadable)}, which may label its rows but which only "
            "MATLAB can read. Save it with cellstr, or pass --match=none if the rows are in the order of the stimuli."
        )


def _check_named_rows(recording: Recording, key: list[str]) -> None:
    if recording.sites is not None and not key:
        raise InputError(
            f'{recording.name} has a row per region, but no "stimulus" or "text" column. Add one.'
        )
    if key and not (recording.trials or trial_columns(recording.labels)):
        lost = (recording.labels[key[0]] == "").to_numpy()
        if lost.any():
            raise InputError(
                f"{recording.name} has no {key[0]} in row {lost.argmax() + 1} of its values. Add it."
            )


def _check_run_sizes(runs: pd.Series, name: str, options: ReadingOptions) -> None:
    sizes = runs[runs != ""].value_counts()
    if options.centre_runs and sizes.min() == 1:
        raise InputError(
            f'{name} has a single trial in the run "{sizes.idxmin()}", and centring within runs would erase it. '
            f'Remove the trial, or pass --no-centre-runs if "{runs.name}" does not give scanner runs.'
        )


def _with_groups(stimuli: pd.DataFrame, recording: Recording, places: np.ndarray) -> pd.DataFrame:
    """Passages that only the recording names must keep its folds apart all the same."""
    labels, found = recording.labels, places != ABSENT
    named = [name for name in columns_for(labels, roles.PASSAGE, roles.ITEM) if name not in stimuli]
    if (
        are_words(stimuli)
        or group_column(stimuli)
        or not named
        or len(np.unique(places[found])) < len(stimuli)
    ):
        return stimuli
    constant = [name for name in named if determines(pd.Series(places[found]), labels[name][found])]
    columns = labels.loc[found, constant].groupby(places[found]).first().set_axis(stimuli.index)
    # Texts are named like passages, and recur as they do.
    columns = columns[
        [
            name
            for name in columns
            if "text" not in stimuli
            or not determines(stimuli.text, columns[name])
            or not determines(columns[name], stimuli.text)
        ]
    ]
    if (column := group_column(columns)) is None:
        return stimuli
    return stimuli.assign(**{column: typed_stimuli(columns[[column]], recording.name)[column]})
