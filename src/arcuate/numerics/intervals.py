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


def crossed_noise(values: FloatArray, groups: IntArray, overlap: float = 1.0) -> list[Noise]:
    """The noise that participants and groups of stimuli put into the mean of the participants' means.

    In a complete table with equal groups, these are the variance components of a two-way random-effects ANOVA.

    Parameters
    ----------
    values : array of shape (n_participants, n_stimuli)
        NaN where a participant has no value.
    groups : array of shape (n_stimuli,)
    overlap : float
        Multiplies the stimuli's share, for scores that are not independent between groups.
    """
    seen = ~np.isnan(values)
    means = np.nanmean(values, axis=1)
    deviations = np.where(seen, values - means[:, None], 0) / seen.sum(axis=1, keepdims=True)
    present = np.bincount(groups, seen.any(axis=0)) > 0
    cells = np.array([np.bincount(groups, row)[present] for row in deviations])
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
