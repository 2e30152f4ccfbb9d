"""What is particular to tables with a response for each word: their key, their readers, and skipped words."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
import xarray as xr

from arcuate.data import columns as roles
from arcuate.data.columns import columns_for, find_column, hold_sentences
from arcuate.data.formats.images import is_image
from arcuate.data.keys import Key, KeySearch, RepeatedTextError
from arcuate.data.presentations import order_of
from arcuate.data.recordings import ReadingOptions, Recording
from arcuate.data.spellings import ABSENT, Pairing
from arcuate.data.stories.running import sentence_codes
from arcuate.errors import InputError

_READER = re.compile(r"(?i)(s|p|pp|sub|subj|subject|participant|reader)[-_ ]?\d+")
# Reading times in milliseconds: the typical one is above the first number, and hardly any is below the second.
TYPICAL_DURATION, SHORTEST_DURATION = 100, 20
# Rows go by the order of their words only if that leaves no doubt about this share of them.
CERTAIN_SHARE = 0.8


def word_key(recording: Recording, words: pd.DataFrame, match: Sequence[str], *, exact: bool) -> Key:
    """By the columns that the words were read by, if the recording has them too."""
    labels, name = recording.labels, recording.name
    for key in [words.attrs.get("key", []), list(words.filter(["story", "sentence", "position"]))]:
        if key and not match and all(find_column(labels, entry.partition("=")[0]) for entry in key):
            match = key
    search = KeySearch(labels, words, name, exact=exact)
    try:
        return search.find(match)
    except InputError as error:
        if (
            isinstance(error, RepeatedTextError)
            and not exact
            and (in_order := _in_reading_order(search.texts[0]))
        ):
            return in_order
        sentences = sentence_codes(words)
        of_sentences = len(labels) == (0 if sentences is None else sentences.max() + 1)
        if of_sentences or (
            len(labels) < len(words) / 2 and any(map(hold_sentences, dict(labels.items()).values()))
        ):
            raise rows_are_sentences(name) from None
        if labels.columns.empty and "onset" in words and not recording.has_lags and not exact:
            raise InputError(
                f"{name} has {len(labels):,} rows, but there are {len(words):,} words. If it is a continuous "
                "recording, give the seconds between its samples, as in --tr=1.5, or their --rate. Otherwise give "
                "a row for each word."
            ) from None
        raise


def _in_reading_order(text: Pairing) -> Key | None:
    """For rows that have the words in their order, less some, as after epochs were rejected.

    A row's word is certain if it is the same whether each row takes the first word that fits, or the last.
    """

    def earliest(rows: np.ndarray, words: np.ndarray) -> np.ndarray:
        ahead = enumerate(words.tolist())
        return np.array([next((at for at, word in ahead if word == row), ABSENT) for row in rows.tolist()])

    first = earliest(text.of_rows, text.of_stimuli)
    last = len(text.of_stimuli) - 1 - earliest(text.of_rows[::-1], text.of_stimuli[::-1])[::-1]
    if (first == ABSENT).any() or (first == last).mean() < CERTAIN_SHARE:
        return None
    return Key(np.where(first == last, first, ABSENT), (text,))


def rows_are_sentences(name: str) -> InputError:
    return InputError(
        f"{name} has a row for each sentence, but the stimuli are words. Read the sentences with --stimuli, or give a "
        "row for each word."
    )


def reading_order(labels: pd.DataFrame, places: np.ndarray) -> np.ndarray | None:
    """Each row's place in time, where trials give it. The words of one trial follow the text."""
    trials = labels[columns_for(labels, roles.SESSION, roles.RUN, roles.TRIAL)]
    distinct = trials.drop_duplicates(ignore_index=True)
    if trials.columns.empty or (order := order_of(distinct)) is None:
        return None
    return np.lexsort([places, np.asarray(order)[roles.row_codes(trials)]]).argsort()


def of_readers(recordings: Mapping[str, Recording], options: ReadingOptions) -> dict[str, Recording]:
    """A lone table whose columns are named like participants is one recording for each. Skipped words become NaN."""
    (first, *others), found = recordings.values(), dict(recordings)
    readers = [name for name in first.columns or () if _READER.fullmatch(name)]
    # P3, P4 and P600 are electrodes and components.
    are_electrodes = len(readers) < 9 and all(re.fullmatch(r"P([1-9]|10|[1-9]00)", name) for name in readers)
    if not others and not are_electrodes and len(readers) == len(first.columns or ()) and first.sites is None:
        table = first.load()
        found = {
            name: replace(
                first,
                name=f'{first.name} (column "{name}")',
                columns=None,
                load=partial(_column, table, name),
            )
            for name in readers
        }
    return {name: _without_skips(recording, options.zeros) for name, recording in found.items()}


def _column(table: xr.DataArray, name: str) -> xr.DataArray:
    return table.sel(voxel=[name]).drop_vars(["voxel", "region"]).copy()


def _without_skips(recording: Recording, zeros: str) -> Recording:
    is_table = not any(map(is_image, recording.files[:1])) and not recording.has_lags
    if zeros == "values" or (zeros == "auto" and not is_table):
        return recording
    values = recording.load().values
    # Among reading times, one whole number below 0, such as -1 or -99, is a code for the lack of one.
    codes = values.min(axis=0, where=values < 0, initial=0)
    has_one_code = (
        ~((values < 0) & (values != codes)).any(axis=0) & np.isfinite(codes) & (codes == codes.round())
    )
    are_times = np.zeros(values.shape[1], dtype=bool)
    for column in np.flatnonzero((values <= 0).any(axis=0) & has_one_code & (values > 0).any(axis=0)):
        shortest, typical = np.quantile(values[values[:, column] > 0, column], [0.05, 0.5])
        are_times[column] = typical > TYPICAL_DURATION and shortest > SHORTEST_DURATION
    if not are_times.any() and zeros != "skips":
        return recording
    marks = " or ".join(f"{code:g}" for code in sorted({0, *codes[are_times]}, reverse=True))
    note = f"A reading time of {marks} was taken for a skipped word, and left out for that reader."
    load = partial(_load_without_skips, recording.load, are_times, any_zero=zeros == "skips")
    return replace(recording, load=load, note=note)


def _load_without_skips(
    load: Callable[[], xr.DataArray], are_times: np.ndarray, *, any_zero: bool
) -> xr.DataArray:
    matrix = load()
    matrix.values[np.where(are_times, matrix.values <= 0, (matrix.values == 0) & any_zero)] = np.nan
    return matrix
