"""Correction for the many correlated tests of a sweep over layers or steps."""

import numpy as np
from scipy.special import ndtri

from arcuate.numerics.arrays import FloatArray
from arcuate.numerics.gram import unit_rows
from arcuate.numerics.intervals import CONFIDENCE
from arcuate.numerics.permutation import holm, p_from_count

DRAWS = 1999


def selection_factor(deviations: FloatArray) -> float:
    """By how much to multiply a variance, so that an interval holds for whichever of several estimates is picked.

    It is the squared ratio of max-t's critical value to that of one test.

    Parameters
    ----------
    deviations : array of shape (n_estimates, n_samples)
        How far each sample pulls each estimate.
    """
    varying = unit_rows(deviations[np.vecdot(deviations, deviations) > 0])
    if len(varying) < 2:
        return 1.0
    variances, axes = np.linalg.eigh(varying @ varying.T)
    root = axes * np.sqrt(np.maximum(variances, 0)) @ axes.T
    null = np.abs(np.random.default_rng(0).standard_normal((DRAWS, len(root))) @ root)
    return float(np.quantile(null.max(axis=1), CONFIDENCE) / np.quantile(null, CONFIDENCE)) ** 2


def max_t(p_values: FloatArray, loadings: FloatArray) -> FloatArray:
    """How often the most extreme of these tests would reach each two-sided p by chance. Never above Holm's.

    Parameters
    ----------
    p_values : array of shape (n_tests,)
        A missing p is not one of the tests.
    loadings : array of shape (n_tests, n_sources)
        Each statistic's weights on sources of noise that the tests share. What their squares lack of 1 is
        noise of its own.
    """
    tested = ~np.isnan(p_values)
    shared, generator = loadings[tested], np.random.default_rng(0)
    unshared = np.sqrt(np.maximum(1 - np.vecdot(shared, shared), 0))
    null = generator.standard_normal((DRAWS, shared.shape[1])) @ shared.T
    null += unshared * generator.standard_normal(null.shape)
    largest = np.sort(np.abs(null).max(axis=1, initial=0))
    reached = DRAWS - np.searchsorted(largest, -ndtri(p_values / 2))
    return np.clip(p_from_count(reached, DRAWS), p_values, holm(p_values))
