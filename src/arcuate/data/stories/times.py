"""When each word was heard or shown, in seconds."""

import re

import numpy as np
import pandas as pd

from arcuate.data.formats.headers import NO_VALUE
from arcuate.data.stories.running import passage_codes, stories_of
from arcuate.errors import InputError
from arcuate.numerics.arrays import FloatArray

_PER_SECOND = {"s": 1, "seconds": 1, "ms": 1000, "milliseconds": 1000}
# Where speakers overlap, a few words begin before the one above them, by no more than so many words take.
OVERLAPPING_SHARE, OVERLAPPING_WORDS = 0.02, 15
DOUBLED_SHARE = 1 / 3
# No words follow each other more slowly, or more quickly, in seconds.
SLOWEST, FASTEST = 8.0, 0.02
# The usual word does not last until so many more have begun.
LONGEST_WORD = 10
# Words a second, where their times are not known.
BRISK_PACE = 5


def per_second(unit: str | float) -> float:
    """How many of the unit make a second."""
    spelt = str(unit).strip().lower()
    rate = re.fullmatch(r"(\d+\.?\d*)\s*(hz)?", spelt)
    if spelt not in _PER_SECOND and not (rate and float(rate[1]) > 0):
        raise InputError(
            f'--time-unit cannot be "{unit}". Give "s", "ms", or for samples their rate, as in --time-unit=512Hz.'
        )
    return float(rate[1]) if rate else _PER_SECOND[spelt]


def read_times(cells: pd.Series, name: str) -> pd.Series:
    """A column as numbers, with NaN where it has none."""
    if cells.dtype.kind in "iuf":
        return cells.astype(float)
    texts = cells.astype(str).mask(cells.isna(), "")
    numbers = pd.to_numeric(texts.str.replace(",", "."), errors="coerce").astype(float)
    if (wrong := ~np.isfinite(numbers) & ~texts.str.fullmatch(NO_VALUE.pattern)).any():
        raise InputError(
            f'{name}, row {wrong.idxmax()}: "{texts[wrong].iloc[0]}" in "{cells.name}" is no time. Give a plain '
            "number, or leave the cell empty."
        )
    return numbers


def check_rising(words: pd.DataFrame, name: str) -> int:
    """Refuse onsets that are doubled or out of order, and count those that only overlap the words before."""
    timed = words.assign(passage=passage_codes(words)).dropna(subset="onset")
    onsets = timed.groupby("passage").onset
    steps, behind = onsets.diff(), onsets.cummax() - timed.onset
    if (doubled := (steps == 0) & (timed.text == timed.text.shift())).mean() > DOUBLED_SHARE:
        word = timed[doubled].iloc[0]
        raise InputError(
            f'{name} lists words more than once at the same onset, such as "{word.text}" (row {word.name}), so a model '
            "would read them twice. Keep one row for each word."
        )
    far = behind > OVERLAPPING_WORDS * steps[steps > 0].median()
    if far.any() or (steps < 0).mean() > OVERLAPPING_SHARE:
        word = timed[far if far.any() else steps < 0].iloc[0]
        raise InputError(
            f'{name} has onsets out of order: "{word.text}" (row {word.name}) begins at {word.onset:g}, before a word '
            "above it. Put the words in the order in which they were heard or, if a new story begins there, name "
            "the column of stories with --story."
        )
    return int((steps < 0).sum())


def with_all_times(words: pd.DataFrame) -> pd.DataFrame:
    """Words without times share what lies between their neighbours. A word without an offset has no length."""
    onsets = words.onset.to_numpy(copy=True)
    offsets = np.fmax(words.get("offset", words.onset).to_numpy(), onsets)
    codes, untimed = passage_codes(words), np.flatnonzero(np.isnan(onsets))
    breaks = np.flatnonzero((np.diff(untimed) > 1) | (np.diff(codes[untimed]) != 0)) + 1
    if len(untimed):
        for rows in np.split(untimed, breaks):
            before, after = rows[0] - 1, rows[-1] + 1
            ends = [offsets[before]] if before >= 0 and codes[before] == codes[rows[0]] else []
            ends += [onsets[after]] if after < len(codes) and codes[after] == codes[rows[0]] else []
            if ends:
                edges = np.linspace(min(ends[0], ends[-1]), ends[-1], len(rows) + 1)
                onsets[rows], offsets[rows] = edges[:-1], edges[1:]
    return words.assign(onset=onsets, offset=offsets)


def midpoints(words: pd.DataFrame) -> FloatArray:
    return ((words.onset + words.get("offset", words.onset).fillna(words.onset)) / 2).to_numpy()


def overlapping_words(words: pd.DataFrame, seconds: float) -> int:
    """The most words that begin within so many seconds after one. Lone sentences without one clock have none."""
    steps = words.onset.groupby(stories_of(words)).diff() if "onset" in words else None
    if steps is None or words.onset.isna().any():
        return int(np.ceil(seconds * BRISK_PACE)) if "story" in words else 0
    if "story" not in words and (steps < 0).mean() > OVERLAPPING_SHARE:
        return 0
    _check_pace(steps)
    onsets = (np.sort(times) for _, times in words.onset.groupby(stories_of(words)))
    return (
        max(
            int((np.searchsorted(times, times + seconds) - np.arange(len(times))).max()) - 1
            for times in onsets
        )
        if seconds
        else 0
    )


def check_timed(words: pd.DataFrame) -> None:
    """Refuse words that cannot be laid along a recording."""
    if "onset" not in words or words.onset.isna().any():
        whose = f' of "{stories_of(words)[words.onset.isna()].iloc[0]}"' if "onset" in words else ""
        raise InputError(
            f'A continuous recording needs the time of each word, and the words{whose} have none. Add an "onset" '
            "column, or name it with --onset."
        )
    steps = words.onset.groupby(stories_of(words)).diff()
    if "story" not in words and (steps < -SLOWEST / 8).mean() > OVERLAPPING_SHARE:
        raise InputError(
            'The onsets start again in each sentence, so they are not those of one recording. Add a "story" column '
            "that names each word's recording, and count the onsets from its start."
        )
    _check_pace(steps)
    length, step = (words.get("offset", words.onset) - words.onset).median(), steps[steps > 0].median()
    if length > LONGEST_WORD * step:
        raise InputError(
            f"The words follow each other every {step:.2g} s, but each lasts about {length:,.0f} s. Give their "
            "offsets or durations in the unit of their onsets, or pass --offset=none."
        )


def _check_pace(steps: pd.Series) -> None:
    if (usual := steps[steps > 0].median()) > SLOWEST:
        raise InputError(
            f"The words follow each other every {usual:,.0f} s, so their onsets must be in milliseconds or in "
            "samples. Pass --time-unit=ms, or the rate of the samples, as in --time-unit=512Hz."
        )
    if usual < FASTEST:
        raise InputError(
            f"The words follow each other every {usual:.2g} s, which nobody can. Check --time-unit."
        )
