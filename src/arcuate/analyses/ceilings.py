"""How well responses could be predicted at all: from their repetitions, and from the other participants."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from arcuate.analyses.participants import Recording
from arcuate.data.brain import Brain
from arcuate.data.matching import match_rows
from arcuate.data.spellings import ABSENT
from arcuate.numerics.arrays import FloatArray
from arcuate.numerics.encoding import reliabilities

FEWEST_REPEATED = 10


def voxel_reliabilities(brain: Brain, participant: str, stimuli: pd.DataFrame) -> FloatArray | None:
    """The reliability of each of the participant's voxels over `stimuli`, if enough of them were repeated."""
    if brain.repetitions(participant).max() < 2:
        return None
    trials = brain.presentations(participant)
    ids = trials["stimulus"].values
    if brain.stimuli is not None:
        rows, _ = match_rows(
            brain.stimuli, len(brain.stimuli), stimuli, name="The brain data", missing="drop"
        )
        used = np.isin(ids, brain.stimuli.index[rows[rows != ABSENT]])
        trials, ids = (trials, ids) if used.all() else (trials[used], ids[used])
    codes = pd.factorize(ids)[0]
    return reliabilities(trials.values, codes) if (np.bincount(codes) > 1).sum() >= FEWEST_REPEATED else None


def ceiling(reliability: FloatArray) -> float:
    """The r that a perfect model would reach in these voxels. Single voxels' estimates are too noisy to use."""
    mean = reliability.mean()
    return float(np.sqrt(mean)) if mean > 0 else np.nan


def agreements(recordings: Sequence[Recording[FloatArray]], n_stimuli: int) -> FloatArray:
    """The mean, over each recording's voxels, of their r with the other participants' mean in that region.

    `reduced` holds the mean of each recording's standardised voxels, which is all that this needs.
    """
    means = np.full((len(recordings), n_stimuli), np.nan)
    for mean, one in zip(means, recordings, strict=True):
        mean[one.rows] = one.reduced
    regions, found = (
        np.array([one.label.get("region", "") for one in recordings]),
        np.full(len(means), np.nan),
    )
    for place, own in enumerate(means):
        others = means[(regions == regions[place]) & (np.arange(len(means)) != place)]
        shared = ~np.isnan(own) & ~np.isnan(others).all(axis=0)
        if regions[place] and shared.sum() >= FEWEST_REPEATED:
            theirs = np.nanmean(others[:, shared], axis=0)
            found[place] = np.mean(own[shared] * (theirs - theirs.mean())) / (theirs.std() or np.nan)
    return found
