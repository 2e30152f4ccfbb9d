"""An array's rows in the order of the stimuli. `keys` says which row is which."""

from typing import Literal

import numpy as np
import pandas as pd
import xarray as xr

from arcuate.data.columns import as_labels
from arcuate.data.keys import Key, KeySearch, RepeatedTextError
from arcuate.data.labelled import OF_THE_RECORDING, stimuli_of, stimulus_coords
from arcuate.data.spellings import ABSENT
from arcuate.data.stimuli import are_row_ids
from arcuate.errors import InputError, check_choice, listed

Missing = Literal["error", "drop"]


def match_rows(
    labels: pd.DataFrame | None,
    n_rows: int,
    stimuli: pd.DataFrame,
    *,
    name: str,
    missing: Missing = "error",
    of_features: bool = False,
) -> tuple[np.ndarray, str]:
    """Find each stimulus among rows that have these labels: an index of ids, and any columns.

    Features are of their very texts, and one vector serves all the stimuli that have its text.

    Returns
    -------
    rows : array of shape (n_stimuli,)
        `ABSENT` for a stimulus that has no row.
    by : what they were matched by, such as "id", "text" or "position"
    """
    check_choice("missing", missing, ["error", "drop"])
    if labels is not None and _are_the_same(labels, stimuli):
        return np.arange(n_rows), "id"
    if labels is None and n_rows == len(stimuli) and not stimuli.attrs.get("orders_differ"):
        return np.arange(n_rows), "position"
    table = pd.DataFrame(index=range(n_rows))
    if labels is not None:
        if labels.index.has_duplicates:
            _refuse_doubled(labels.index[labels.index.duplicated()], name)
        # Made-up ids are no reason to overrule labels that say more.
        only_count_rows = are_row_ids(labels.index) and "text" not in labels and len(labels.columns) > 0
        known = labels.rename_axis("stimulus").reset_index(drop=only_count_rows)
        table = pd.DataFrame({str(column): as_labels(values) for column, values in known.items()})
        if are_row_ids(labels.index) and not are_row_ids(stimuli.index):
            table = table.drop(columns="stimulus", errors="ignore")
    try:
        key = KeySearch(table, stimuli, name, exact=of_features).find()
    except RepeatedTextError:
        if not of_features or not table.get("text", table.index).is_unique:
            raise
        codes, texts = pd.factorize(stimuli.text)
        distinct = pd.DataFrame({"text": texts}, stimuli.index[np.unique(codes, return_index=True)[1]])
        rows, by = match_rows(labels, n_rows, distinct, name=name, missing=missing, of_features=True)
        return rows[codes], by
    found = np.flatnonzero(key.places != ABSENT)
    if (doubled := pd.Index(key.places[found]).duplicated()).any():
        _refuse_doubled(stimuli.index[key.places[found][doubled]], name)
    rows = np.full(len(stimuli), ABSENT)
    rows[key.places[found]] = found
    check_complete(key, stimuli, name, missing)
    return rows, key.kind


def _are_the_same(labels: pd.DataFrame, stimuli: pd.DataFrame) -> bool:
    if not labels.index.equals(stimuli.index) or labels.index.has_duplicates:
        return False
    if "text" in labels and "text" in stimuli:
        return list(labels.text) == list(stimuli.text)
    return not are_row_ids(labels.index)


def _refuse_doubled(ids: pd.Index, name: str) -> None:
    raise InputError(
        f"{name} has more than one row for {listed(ids.unique())}. Keep one row per stimulus, or give "
        "read_brain the stimuli, so that it can average repetitions."
    )


def check_complete(key: Key, stimuli: pd.DataFrame, name: str, missing: Missing) -> None:
    absent = stimuli[~np.isin(np.arange(len(stimuli)), key.places)]
    if len(absent) and missing == "error":
        first = absent.text.iloc[0] if key.kind == "text" else absent.index[0]
        raise InputError(
            f"{name} has no row for {len(absent):,} of the {len(stimuli):,} stimuli (the first is "
            f'"{first}"). Rows are matched by {key}. Add the rows, or pass --missing=drop.'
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
            name
            for name, coord in array.coords.items()
            if coord.dims == ("stimulus",) and name not in OF_THE_RECORDING
        ]
        array = array.drop_vars(others)
    elsewhere = {name for name in [*array.dims, *array.coords] if array[name].dims != ("stimulus",)}
    return array.assign_coords({k: v for k, v in stimulus_coords(stimuli).items() if k not in elsewhere})


def aligned(
    array: xr.DataArray, stimuli: pd.DataFrame, *, name: str, missing: Missing = "error"
) -> tuple[xr.DataArray, str]:
    """The array's rows in the order of the stimuli, with their coordinates; and what they were matched by."""
    rows, by = match_rows(
        stimuli_of(array),
        array.sizes["stimulus"],
        stimuli,
        name=name,
        missing=missing,
        of_features="unit" in array.dims,
    )
    return take_rows(array, rows, stimuli), by


def align(
    array: xr.DataArray, stimuli: pd.DataFrame, *, name: str, missing: Missing = "error"
) -> xr.DataArray:
    return aligned(array, stimuli, name=name, missing=missing)[0]
