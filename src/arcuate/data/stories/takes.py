"""Continuous recordings as takes: one hearing of one story, sampled evenly."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from arcuate.data.account import named, span
from arcuate.data.labelled import row_coords
from arcuate.data.lags import evenly_spaced
from arcuate.data.stories.running import ONLY_STORY, stories_of
from arcuate.data.stories.times import check_timed
from arcuate.errors import InputError, listed

# In seconds. No scanner is slower than the first, and the second is the fastest that counts as slow.
LONGEST_INTERVAL, SHORTEST_SLOW_INTERVAL = 30.0, 0.2
# Times that were saved with few decimals differ by less than this share of a sample.
JITTER = 0.1


@dataclass(frozen=True)
class Take:
    """`start` is the time of its first sample on the story's clock, and `interval` that between two, in seconds."""

    story: str
    start: float
    interval: float
    count: int

    @property
    def end(self) -> float:
        return self.start + self.count * self.interval

    @property
    def is_slow(self) -> bool:
        return self.interval >= SHORTEST_SLOW_INTERVAL


#: Each participant's takes, in the order of their rows.
Takes = Mapping[str, Sequence[Take]]


def read_interval(tr: float | None, rate: float | None) -> float | None:
    if tr is not None and rate is not None:
        raise InputError("--tr and --rate say the same thing. Give one of them.")
    for flag, number in [("--tr", tr), ("--rate", rate)]:
        if number is not None and not (isinstance(number, Real) and 0 < float(number) < np.inf):
            raise InputError(f"{flag} cannot be {number!r}. Give a number above 0.")
    return float(tr) if tr else 1 / rate if rate else None


def read_start(start: Any) -> dict[str | None, float]:
    """By story, or under None for all."""
    if start is None:
        return {}
    try:
        if not isinstance(start, Mapping):
            parts = [str(entry).rpartition("=") for entry in np.atleast_1d(start)]
            start = {story or None: seconds for story, _, seconds in parts}
        starts = {story and str(story): float(seconds) for story, seconds in start.items()}
    except (TypeError, ValueError):
        starts = {}
    if not starts or not np.isfinite(list(starts.values())).all():
        raise InputError("--start takes a time in seconds, or one for each story, as in tunnel=-4.5.")
    return starts


def rows_of(takes: Sequence[Take]) -> list[slice]:
    return [slice(*ends) for ends in pairwise(np.cumsum([0, *(take.count for take in takes)]).tolist())]


def sample_coords(takes: Sequence[Take]) -> dict[str, Any]:
    """`story`, `run` and `time`, for an array whose rows are the samples."""
    counts = [take.count for take in takes]
    return {
        "story": ("stimulus", np.repeat(np.array([take.story for take in takes], dtype=object), counts)),
        "run": ("stimulus", np.repeat(np.arange(1, len(takes) + 1), counts)),
        "time": (
            "stimulus",
            np.concatenate([evenly_spaced(take.start, take.interval, take.count) for take in takes]),
        ),
    }


def interval_of(times: np.ndarray, name: str) -> float:
    """The time between samples, which must be even."""
    interval = float(f"{(times[-1] - times[0]) / max(len(times) - 1, 1):.9g}")
    if (
        not interval > 0
        or not np.abs(times - times[0] - interval * np.arange(len(times))).max() < JITTER * interval
    ):
        raise InputError(
            f"The times of {name} are not evenly spaced. Give every sample a row, with NaN in those that were lost."
        )
    return interval


def takes_in(array: xr.DataArray, name: str, only_story: str) -> list[Take] | None:
    """The takes of an array whose rows have a `time`, and perhaps a `story`, but are no words."""
    of_rows = row_coords(array)
    if "time" not in of_rows or {"text", "word", "onset"} & set(of_rows):
        return None
    times, stories = of_rows["time"].astype(float), of_rows.get("story", np.full(len(array), only_story))
    runs = of_rows.get("run", stories)
    changes = (stories[1:] != stories[:-1]) | (runs[1:] != runs[:-1]) | (np.diff(times) < 0)
    return [
        Take(str(stories[first]), float(times[first]), interval_of(times[first:stop], name), stop - first)
        for first, stop in pairwise([0, *(np.flatnonzero(changes) + 1).tolist(), len(times)])
    ]


def only_story(words: pd.DataFrame) -> str:
    """The story of a recording that names none."""
    stories = stories_of(words).unique()
    return str(stories[0]) if len(stories) == 1 else ONLY_STORY


def check_takes(takes: Takes, words: pd.DataFrame, missing: str) -> None:
    """Refuse recordings that do not cover the words, or whose samples lie at different times."""
    check_timed(words)
    lasts = words.onset.groupby(stories_of(words).to_numpy(), sort=False).max()
    everyone = [(name, take) for name, hearings in takes.items() for take in hearings if take.story in lasts]
    heard = dict.fromkeys(take.story for hearings in takes.values() for take in hearings)
    if unheard := [story for story in lasts.index if story not in heard]:
        raise InputError(
            f"The story {listed(unheard)} has no recording: those found are of {listed(heard) or 'no story'}. Put each "
            "story's name in the names of its files, or leave the story out with --where."
        )
    if missing == "error":
        for name, hearings in takes.items():
            if unheard := [story for story in lasts.index if story not in {take.story for take in hearings}]:
                raise InputError(
                    f'"{name}" has no recording of the story {listed(unheard)}. Add it, or pass --missing=drop.'
                )
    firsts: dict[str, tuple[str, Take]] = {}
    for name, take in everyone:
        _check_length(name, take, lasts[take.story], missing)
        other, first = firsts.setdefault(take.story, (name, take))
        steps = (take.start - first.start) / take.interval
        if (
            not np.isclose(take.interval, everyone[0][1].interval, rtol=1e-5)
            or abs(steps - round(steps)) > JITTER
        ):
            raise InputError(
                f'The samples of "{name}" in "{take.story}" (every {take.interval:g} s from {take.start:g}) lie at '
                f'other times than those of "{other if take is not first else everyone[0][0]}". Analyse them apart.'
            )


def _check_length(name: str, take: Take, last: float, missing: str) -> None:
    if take.interval > LONGEST_INTERVAL:
        raise InputError(
            f'The samples of "{name}" are {take.interval:g} s apart, so that must be in milliseconds. Give seconds, '
            f"as in --tr={take.interval / 1000:g}."
        )
    if last > take.end and (missing == "error" or last > 2 * take.end):
        raise InputError(
            f'The recording of "{name}" ends at {take.end:,.1f} s ({take.count:,} samples, {take.interval:g} s apart), '
            f'but the last word of "{take.story}" begins at {last:,.1f} s. Check that the onsets are in seconds, '
            "not in milliseconds or samples (--time-unit), that rows are samples, and --tr, --rate and --start. If the "
            "recording did stop early, pass --missing=drop."
        )


def takes_account(takes: Takes, words: pd.DataFrame) -> list[str]:
    """Each story's words against its recordings."""
    lines, stories = [], stories_of(words).to_numpy()
    for story, spoken in list(words.groupby(stories, sort=False))[:12]:
        heard = [[take for take in some if take.story == story] for some in takes.values()]
        found = [take for some in heard for take in some]
        repeats = f", {span(map(len, heard))} times each" if max(map(len, heard)) > 1 else ""
        lines.append(
            f'"{story}": words from {spoken.onset.min():,.1f} to {spoken.get("offset", spoken.onset).max():,.1f} s, '
            f"recorded from {found[0].start:g} to {min(take.end for take in found):,.1f} s in "
            f"{span(take.count for take in found)} samples, {found[0].interval:g} s apart{repeats}."
        )
    if idle := dict.fromkeys(
        take.story for hearings in takes.values() for take in hearings if take.story not in stories
    ):
        lines.append(f"Recordings without words, which are not used: {named(idle, 8)}.")
    return lines
