"""When stimuli were presented, and in which scanner runs, as far as their labels say."""

import re

import numpy as np
import pandas as pd

from arcuate.data import columns as roles
from arcuate.data.columns import as_labels, columns_for
from arcuate.data.presentations import in_order, order_of
from arcuate.numerics.arrays import BoolArray, IntArray
from arcuate.numerics.folds import merge_groups


def shown_in_runs(labels: pd.DataFrame, seen: BoolArray) -> BoolArray | None:
    """Shape (n_stimuli, n_runs), with the runs in order. A stimulus averaged over runs, written "1+5", has each."""
    if not (columns := columns_for(labels, roles.RUN)):
        return None
    runs = as_labels(labels["run" if "run" in columns else columns[0]])[seen].str.split("+").explode()
    for session in columns_for(labels, roles.SESSION)[:1]:
        runs = as_labels(labels[session])[runs.index] + " " + runs
    # The prefix makes names of all runs, whose numbers need then not be whole ones.
    codes = pd.factorize(in_order("run " + runs), sort=True)[0]
    shown = np.zeros((len(labels), codes.max(initial=0) + 1), dtype=bool)
    shown[runs.index, codes] = True
    return shown


def joined_runs(shown: BoolArray) -> IntArray:
    """A code for each stimulus, equal in runs that share one. A stimulus that is in no run has its own."""
    stimuli, runs = np.nonzero(shown)
    codes = shown.shape[1] + np.arange(len(shown))
    if len(runs):
        codes[stimuli] = merge_groups(runs, stimuli)
    return codes


def presentation_ranks(labels: pd.DataFrame) -> np.ndarray | None:
    """Numbers that rise with the time of each stimulus, from `presented`, onsets or trials; None if unknown."""
    if "presented" in labels and labels.presented.dtype.kind in "iuf" and labels.presented.notna().any():
        return labels.presented.to_numpy(dtype=float)
    if roles.is_running(labels):
        # Lone sentences were presented in some order that the table need not have, unless one clock runs through it.
        is_timed = "onset" in labels and labels.onset.is_monotonic_increasing
        return np.arange(len(labels), dtype=float) if "story" in labels or is_timed else None
    trials = [name for name in columns_for(labels, roles.TRIAL) if re.search("(?i)trial|present", name)]
    clocks = [
        name for name in [*columns_for(labels, roles.ONSET), *trials] if labels[name].dtype.kind in "iuf"
    ]
    if not clocks or labels[clocks[0]].nunique() < 2:
        return None
    times, blocks = labels[clocks[0]].ffill().bfill(), columns_for(labels, roles.SESSION, roles.RUN)
    stories = [labels[name] != labels[name].shift() for name in columns_for(labels, roles.PASSAGE)]
    restarts_with_story = any(((times.diff() < 0) == starts)[1:].all() for starts in stories)
    # One clock that never repeats itself decides, however the table is sorted.
    if not blocks and not restarts_with_story and labels[clocks[0]].dropna().is_unique:
        return times.to_numpy(dtype=float)
    return order_of(
        pd.DataFrame(
            {name: as_labels(column) for name, column in [*labels[blocks].items(), (clocks[0], times)]}
        )
    )
