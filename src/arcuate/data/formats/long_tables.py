"""Long tables, with a row per participant, stimulus and region."""

from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
import xarray as xr

from arcuate.data.columns import find_column, one_spelling
from arcuate.data.limits import check_shape
from arcuate.data.recordings import Recording, as_matrix, by_participant, refuse_mixing, trial_keys
from arcuate.errors import InputError

REGION_COLUMNS = ("region", "roi", "froi", "parcel", "area", "roi_name", "region_name")
SITE_COLUMNS = ("voxel", "voxel_id", "neuroid", "neuroid_id", "vertex", "channel", "electrode", "sensor")
VOXEL_COLUMNS = (*REGION_COLUMNS, *SITE_COLUMNS)
VALUE_COLUMNS = (
    "value", "response", "response_target", "beta", "effect_size", "effectsize", "estimate", "bold",
    "activation", "amplitude", "signal",
)  # fmt: skip


def widen(recording: Recording, default: str) -> dict[str, Recording]:
    """Turn one column of values into a matrix of presentations by voxels for each participant."""
    labels = recording.labels
    if "stimulus" not in labels and "text" not in labels:
        raise InputError(
            f'{recording.name} has a row per region, but no "stimulus" or "text" column. Add one.'
        )
    # A long table is one file for everybody, so its single column of values is read once.
    filled = ~labels.blank.to_numpy()
    column = recording.load()[filled]
    whole = replace(
        recording, labels=labels[filled].reset_index(drop=True), load=column.copy(deep=False).load
    )
    return {name: _widen(part) for name, part in by_participant(whole, default).items()}


def _widen(recording: Recording) -> Recording:
    labels = recording.labels
    region = find_column(labels, *REGION_COLUMNS)
    places = [find_column(labels, "hemisphere", "hemi"), region, find_column(labels, *SITE_COLUMNS)]
    voxel_keys = [name for name in places if name is not None]
    labels = labels.assign(**{key: one_spelling(labels[key]) for key in voxel_keys})
    of_trial = trial_keys(labels)
    for key in [of_trial[0], *voxel_keys[-1:]]:
        if (labels[key] == "").any():
            raise InputError(f"{recording.name} has a row with no {key}. Fill it in on every row.")
    turn = labels.groupby([*of_trial, *voxel_keys], sort=False).cumcount()
    if turn.any():
        _check_repetitions(replace(recording, labels=labels), [*of_trial, *voxel_keys], turn)
    rows = labels.groupby([*of_trial, turn], sort=False).ngroup().to_numpy()
    voxels = labels.groupby(voxel_keys, sort=False).ngroup().to_numpy()
    trials, sites = (labels.iloc[np.unique(codes, return_index=True)[1]] for codes in (rows, voxels))
    check_shape((len(trials), len(sites)), recording.name)
    names = np.array([" ".join(parts) for parts in sites[voxel_keys].itertuples(index=False)], dtype=object)
    regions = None if region is None else sites[region].to_numpy(dtype=object) if places[2] else names
    load = partial(_load, recording, rows, voxels, names, regions)
    return replace(
        recording, labels=trials.drop(columns=voxel_keys).reset_index(drop=True), load=load, trials=True
    )


def _check_repetitions(recording: Recording, keys: list[str], turn: pd.Series) -> None:
    """Rows for the same cell are repetitions only if no column tells them apart and most cells have them."""
    refuse_mixing(recording, keys)
    if (turn == 1).sum() <= (turn == 0).sum() / 2:
        example = recording.labels[turn > 0].iloc[0]
        raise InputError(
            f'{recording.name} has more than one row for "{example[keys[0]]}" in "{example[keys[-1]]}". '
            'Remove the extra rows or, if they are repetitions, add a "repetition" column.'
        )


def _load(
    recording: Recording, rows: np.ndarray, voxels: np.ndarray, names: np.ndarray, regions: np.ndarray | None
) -> xr.DataArray:
    values = np.full((rows.max() + 1, len(names)), np.nan)
    values[rows, voxels] = recording.load().values[:, 0]
    return as_matrix(values, recording.name, voxel=names, region=regions)
