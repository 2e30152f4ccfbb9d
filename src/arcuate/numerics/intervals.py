"""Intervals and tests for a mean score whose noise comes from participants, stimuli and runs at once."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import stdtr, stdtrit

from arcuate.numerics.arrays import FloatArray, IntArray

CONFIDENCE = 0.95


@dataclass(frozen=True)
class Noise:
    """One source's share of a mean's variance, with the degrees of freedom of that estimate."""

    variance: float
    df: float


@dataclass(frozen=True)
class Estimate:
    mean: float
    low: float
    high: float
    t: float
    df: float
    p: float  # two-sided, against a mean of zero


def sampling_noise(samples: FloatArray) -> Noise:
    """The noise in the mean of independent samples. A single sample shows none."""
    count = len(samples)
    return Noise(float(samples.var(ddof=1)) / count, count - 1) if count > 1 else Noise(0.0, 0)


def group_deviations(values: FloatArray, groups: IntArray) -> FloatArray:
    """How far each group of stimuli pulls the mean: (..., n_stimuli) to (..., n_groups). NaN pulls nothing."""
    seen = ~np.isnan(values)
    deviations = np.where(seen, values - mean_of_seen(values)[..., None], 0)
    order = np.argsort(groups, kind="stable")
    sums = np.add.reduceat(deviations[..., order], np.unique(groups[order], return_index=True)[1], axis=-1)
    return sums / np.maximum(seen.sum(axis=-1, keepdims=True), 1)


def mean_of_seen(values: FloatArray) -> FloatArray:
    """The mean along the last axis without NaNs; NaN, and no warning, where there is nothing else."""
    counts = np.sum(~np.isnan(values), axis=-1)
    return np.nansum(values, axis=-1) / np.where(counts, counts, np.nan)


def crossed_noise(means: FloatArray, cells: FloatArray, overlap: float = 1.0) -> list[Noise]:
    """The noise that participants and groups of stimuli put into the mean of the participants' means.

    With equal groups and no gaps, these are the variance components of a two-way random-effects ANOVA.

    Parameters
    ----------
    means : array of shape (n_participants,)
    cells : array of shape (n_participants, n_groups)
        From `group_deviations`.
    overlap : float
        Multiplies the stimuli's share, for scores that are not independent between groups.
    """
    n_participants, n_groups = cells.shape
    between = sampling_noise(means)
    if n_groups < 2:
        return [between]
    shared = cells.mean(axis=0)
    by_group = float(shared @ shared) * n_groups / (n_groups - 1)
    if n_participants < 2:
        return [Noise(overlap * by_group, n_groups - 1)]
    residual_df = (n_groups - 1) * (n_participants - 1)
    residual = float(((cells - shared) ** 2).sum()) * n_groups / (n_participants * residual_df)
    # Both the participants' means and the groups' carry the residual noise, which must count once.
    stimuli = Noise(overlap * max(by_group - residual, 0), n_groups - 1)
    return [Noise(max(between.variance, residual), between.df), stimuli]


def stimulus_noise(cells: FloatArray, overlap: float = 1.0) -> Noise:
    """The noise in the mean of these very participants, who are not taken for a sample. As in `crossed_noise`."""
    return crossed_noise(np.zeros(1), cells.mean(axis=0, keepdims=True), overlap)[-1]


def loadings(deviations: FloatArray, noise: Noise, total_variance: float) -> FloatArray:
    """An estimate's weights on the samples behind one of its noises, for `max_t`.

    Few samples make any two estimates look related, so part of the noise counts as each estimate's own.
    """
    length = np.linalg.norm(deviations)
    if not (length > 0 and total_variance > 0):
        return np.zeros_like(deviations)
    return deviations / length * np.sqrt(noise.variance / total_variance * noise.df / (noise.df + 2))


def estimate(mean: float, noises: Sequence[Noise]) -> Estimate:
    """Student's interval and test, with Satterthwaite's degrees of freedom for a sum of variances."""
    noises = [noise for noise in noises if noise.df > 0]
    variance = sum(noise.variance for noise in noises)
    if not noises or np.isnan(mean):
        return Estimate(mean, *[np.nan] * 5)
    if variance < 1e-28:
        same = abs(mean) < 1e-12
        return Estimate(mean, mean, mean, np.nan, np.nan, 1.0 if same else np.nan)
    df = variance**2 / sum(noise.variance**2 / noise.df for noise in noises)
    error = variance**0.5
    reach = error * float(stdtrit(df, (1 + CONFIDENCE) / 2))
    return Estimate(
        mean, mean - reach, mean + reach, mean / error, df, 2 * float(stdtr(df, -abs(mean / error)))
    )


def bootstrap_interval(samples: FloatArray, seed: int, draws: int = 2000) -> tuple[float, float]:
    """The percentile interval of a mean."""
    if len(samples) < 2:
        return np.nan, np.nan
    means = np.random.default_rng(seed).choice(samples, (draws, len(samples))).mean(axis=1)
    low, high = np.quantile(means, [(1 - CONFIDENCE) / 2, (1 + CONFIDENCE) / 2])
    return float(low), float(high)
