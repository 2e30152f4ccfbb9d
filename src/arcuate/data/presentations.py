"""Rows as presentations: which are repetitions, in which run they lie, and in what order they came."""

from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
import xarray as xr

from arcuate.data import columns as roles
from arcuate.data.columns import NOT_GIVEN, as_labels, columns_for, row_codes, suggests, trial_columns
from arcuate.data.limits import check_shape
from arcuate.data.recordings import Recording, as_epochs, as_matrix
from arcuate.data.spellings import ABSENT
from arcuate.errors import InputError, listed

# A table with more columns of few values than this holds counts, not lags.
MOST_COARSE_COLUMNS = 50
# Fewer repeated stimuli than this may have the same answers by chance.
FEWEST_CROSSED = 10


def check_repetitions(recording: Recording, places: np.ndarray, ids: pd.Index, key: list[str]) -> None:
    """Rows of one stimulus get averaged, which is right only if nothing but their time tells them apart."""
    sites = {} if recording.sites is None else {"site": row_codes(recording.sites)}
    cells = pd.Series(row_codes(pd.DataFrame({"stimulus": places, **sites})))[places != ABSENT]
    repeated = cells[cells.duplicated(keep=False)]
    if repeated.empty:
        return
    of_the_trial, example = trial_columns(recording.labels), ids[places[repeated.index[0]]]
    others = recording.labels.drop(columns=[*of_the_trial, *key], errors="ignore")
    trials = row_codes(recording.labels[of_the_trial].assign(cell=cells).loc[repeated.index])
    are_most = 2 * repeated.nunique() > cells.nunique()
    are_many = are_most or repeated.nunique() >= FEWEST_CROSSED
    for column, values in (dict(others.items()) | _coarse_values(recording)).items():
        is_extra = _marks_extra_rows(values[cells.index], cells)
        values = values[repeated.index]
        is_design = suggests(column, roles.PASSAGE, roles.ITEM, roles.CONDITION)
        is_crossed = are_many and _is_crossed(values, repeated, trials)
        if is_crossed or is_extra or (is_design and not roles.determines(repeated, values)):
            raise InputError(
                f'{recording.name} has several rows for "{example}", which differ in "{column}" '
                f"({listed(values.unique(), 4)}), so they are no repetitions to average. Keep the rows of one "
                f"value. Or say what it is, with --repetition-column, --participant-column or --region-column."
            )
    if not (recording.trials or of_the_trial) and not are_most:
        _refuse_strays(recording, repeated.index[0], example, key)


def _coarse_values(recording: Recording) -> dict[str, pd.Series]:
    """A table's columns of values that take few distinct ones, as a lag does that was taken for a voxel."""
    if recording.columns is None or recording.sites is not None:
        return {}
    values = recording.load().values
    recurs = (values == values[0]).sum(axis=0)
    coarse = np.flatnonzero((recurs > 1) & (recurs < len(values)))[:MOST_COARSE_COLUMNS]
    return {recording.columns[column]: as_labels(values[:, column]) for column in coarse}


def _marks_extra_rows(values: pd.Series, cells: pd.Series) -> bool:
    """Whether each stimulus has equally many rows of one value, and some have more, as practice trials are."""
    usual = (values == values.mode().iloc[0]).groupby(cells).sum()
    return values.nunique() > 1 and usual.nunique() == 1 and len(usual) >= FEWEST_CROSSED


def _is_crossed(values: pd.Series, cells: pd.Series, trials: np.ndarray) -> bool:
    """Whether each stimulus has the same few values, though it may lack some. A trial's measures do not."""
    n_values = values.nunique()
    if not 1 < n_values <= 2 * cells.value_counts().max():
        return False
    codes = pd.Series(pd.factorize(values)[0], values.index)
    by_cell = pd.util.hash_pandas_object(codes, index=False).groupby(cells)
    varied = by_cell.nunique() > 1
    if by_cell.sum()[varied].value_counts().head(1).sum() >= 0.9 * len(varied):
        return True
    # With rows missing, the values still tell apart the rows that nothing else does.
    return pd.Index(trials).has_duplicates and pd.MultiIndex.from_arrays([trials, codes]).is_unique


def _refuse_strays(recording: Recording, row: int, stimulus: str, key: list[str]) -> None:
    site = (
        ""
        if recording.sites is None
        else f" at {listed(filter(str, recording.sites.iloc[row].drop_duplicates()))}"
    )
    raise InputError(
        f'{recording.name} has more than one row for "{stimulus}"{site}, going by {listed(key)}. Remove the '
        'extra rows or, if they are repeated presentations, add a "repetition" column.'
    )


def widen(
    recording: Recording, places: np.ndarray, ids: pd.Index, key: list[str]
) -> tuple[Recording, np.ndarray]:
    """A long table as a matrix of presentations by voxels, and each presentation's place among the stimuli."""
    labels, sites = recording.labels, recording.sites
    assert sites is not None
    others = np.where(places == ABSENT, row_codes(labels[key]), 0)
    trials = row_codes(labels[trial_columns(labels)].assign(place=places, other=others))
    turn = pd.Series(trials).groupby([trials, row_codes(sites)]).cumcount().to_numpy()
    if 0 < len(again := np.flatnonzero((turn == 1) & (places != ABSENT))) <= (turn == 0).sum() / 2:
        _refuse_strays(recording, again[0], ids[places[again[0]]], key)
    rows = row_codes(pd.DataFrame({"trial": trials, "turn": turn}))
    first_rows = np.unique(rows, return_index=True)[1]
    check_shape(
        (len(first_rows), *sites.filter(["voxel", "lag"]).nunique(), len(recording.columns or [""])),
        recording.name,
    )
    load = partial(_load_wide, recording, rows, sites)
    wide = replace(recording, labels=labels.iloc[first_rows].reset_index(drop=True), load=load, sites=None)
    return replace(wide, columns=None, value_column=", ".join(recording.columns or [""])), places[first_rows]


def _load_wide(long: Recording, rows: np.ndarray, sites: pd.DataFrame) -> xr.DataArray:
    """Rows that have only a lag keep the table's columns as their voxels."""
    table, voxels = long.load(), pd.factorize(sites.voxel)[0]
    turns, lags = pd.factorize(sites.get("lag", pd.Series(0, sites.index)), sort=True)
    values = np.full((rows.max() + 1, len(lags), voxels.max() + 1, table.sizes["voxel"]), np.nan)
    values[rows, turns, voxels] = table.values
    named = sites.drop(columns="lag", errors="ignore").drop_duplicates("voxel")
    coords = {str(name): column.to_numpy(object) for name, column in named.items()}
    if not named.voxel.iloc[0]:
        coords = {str(name): coord.values for name, coord in table.coords.items()}
    values = values.reshape(len(values), len(lags), -1)
    if "lag" in sites:
        return as_epochs(values, lags.to_numpy(), long.name, **coords)
    return as_matrix(values[:, 0], long.name, **coords)


def runs_of(recording: Recording, places: np.ndarray, stimuli: pd.DataFrame | None) -> pd.Series | None:
    """Each row's run, under the name of its column: from its own labels, or else from its stimulus's."""
    table = recording.labels
    if not columns_for(table, roles.RUN) and stimuli is not None:
        known = stimuli[columns_for(stimuli, roles.SESSION, roles.RUN)].apply(as_labels)
        table = known.reindex(places, fill_value="").reset_index(drop=True)
    if not (columns := columns_for(table, roles.RUN)):
        return None
    runs = table[columns[0]]
    if runs[places != ABSENT].isin(NOT_GIVEN).any():
        raise InputError(
            f'{recording.name} has trials with nothing in "{columns[0]}", which was taken for the scanner run. '
            "Give the run of every trial, or of none."
        )
    # Runs are numbered anew in each session.
    for session in columns_for(table, roles.SESSION)[:1]:
        runs = (table[session] + "-" + runs).mask(runs == "", "")
    return runs.rename(columns[0])


def order_of(labels: pd.DataFrame) -> np.ndarray | None:
    """Each row's place in time, where onsets or the numbers of trials give it."""
    counters = [
        name for name in columns_for(labels, roles.ONSET, roles.TRIAL) if not roles.hold_words(labels[name])
    ]
    if not counters:
        return None
    parts = [*columns_for(labels, roles.SESSION)[:1], *columns_for(labels, roles.RUN)[:1], counters[0]]
    times = pd.DataFrame({name: in_order(labels[name]) for name in parts})
    # A count that starts again a few times, with no column of runs to say why, is in order already.
    if len(parts) == 1 and (times[counters[0]].diff() < 0).sum() <= len(times) / 8:
        return np.arange(len(times))
    if times.duplicated().any() and (blocks := columns_for(labels, roles.REPETITION)):
        times.insert(len(parts) - 1, blocks[0], in_order(labels[blocks[0]]))
    if times.duplicated().any() or times.isna().any(axis=None):
        return None
    return times.sort_values(list(times)).index.argsort()


def in_order(labels: pd.Series) -> pd.Series:
    """Numbers by their size, such as 2 before 10 in run-2 and run-10, and other names as they first appear."""
    if not roles.hold_words(labels):
        return pd.to_numeric(labels.str.replace(",", "."), errors="coerce")
    if labels.str.contains(r"\d").all():
        return natural_ranks(labels)
    return pd.Series(pd.factorize(labels)[0])


def natural_ranks(labels: pd.Series) -> pd.Series:
    """Alphabetical ranks, in which a number within a name counts by its size."""
    return labels.str.replace(r"\d+", lambda number: number[0].zfill(12), regex=True).rank(method="dense")
