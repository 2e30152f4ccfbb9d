"""The options `delays`, `lags` and `window`, as numbers."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from arcuate.analyses.brain.options import BrainOptions
from arcuate.data.brain import Brain
from arcuate.data.lags import LONGEST_LAG, evenly_spaced
from arcuate.errors import InputError

USUAL_DELAYS = (2.0, 4.0, 6.0, 8.0)
MOST_DELAYS, MOST_LAGS = 64, 2000
# In seconds: the window of a single lag, and the longest that lags get by default.
SINGLE_WINDOW, LONGEST_WINDOW = 0.1, 0.2


@dataclass(frozen=True)
class Timing:
    """In seconds. At most one of `delays` and `lags` has any."""

    delays: Sequence[float] = ()
    lags: Sequence[float] = ()
    window: float = 0.0


def _seconds(option: str, given: Any, most: int) -> list[float]:
    """Numbers, among which "first:last:step" stands for a range."""
    seconds: list[float] = []
    try:
        for entry in np.atleast_1d(np.asarray(given, dtype=object)):
            first, last, step = (
                map(float, entry.split(":")) if ":" in str(entry) else (float(entry), float(entry), 1)
            )
            seconds += evenly_spaced(first, step, min(int((last - first) / step + 1e-6), most) + 1).tolist()
    except (TypeError, ValueError, ZeroDivisionError, OverflowError):
        seconds = []
    if not 0 < len(set(seconds)) <= most:
        raise InputError(f"--{option} takes from 1 to {most:,} times in seconds, or a range such as 0:2:0.5.")
    if (longest := max(map(abs, seconds))) > 2 * LONGEST_LAG:
        raise InputError(f"--{option} reach {longest:g} s, so they must be in milliseconds. Give seconds.")
    return sorted(set(seconds))


def timing_of(brain: Brain, options: BrainOptions) -> Timing:
    if options.lags is not None:
        lags = _seconds("lags", options.lags, MOST_LAGS)
        usual = min(np.diff(lags).min(), LONGEST_WINDOW) if len(lags) > 1 else SINGLE_WINDOW
        if options.window is not None and not 0 <= options.window <= LONGEST_LAG:
            raise InputError(f"--window cannot be {options.window!r}. Give a length in seconds, such as 0.1.")
        return Timing(lags=lags, window=round(float(usual if options.window is None else options.window), 9))
    if not brain.takes:
        return Timing()
    if options.delays is not None:
        return Timing(delays=_seconds("delays", options.delays, MOST_DELAYS))
    if not all(take.is_slow for takes in brain.takes.values() for take in takes):
        raise InputError(
            "These recordings are too fast for the delays of fMRI. Say when to look at them after each word, in "
            "seconds from first to last by a step, as in --lags=0:1:0.05."
        )
    return Timing(delays=USUAL_DELAYS)
