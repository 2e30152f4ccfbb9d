"""Permutation tests: exchanges that respect groups, and p-values that count ties."""

from math import lgamma, log

import numpy as np
from numpy.typing import ArrayLike

from arcuate.numerics.arrays import FloatArray, IntArray

FEWEST_EXCHANGES = 100
ROUNDING = 1e-9


def count_as_extreme(null: FloatArray, observed: ArrayLike) -> IntArray:
    """How many values along the first axis of `null` reach `observed`, counting those that tie up to rounding."""
    observed = np.asarray(observed)
    slack = ROUNDING * np.abs(np.where(np.isfinite(observed), observed, 0))
    return np.sum(null >= observed - slack, axis=0)


def p_from_count(count: ArrayLike, n_permutations: int) -> FloatArray:
    """The observed order counts as one more permutation, so p is never 0."""
    return (np.asarray(count) + 1) / (n_permutations + 1)


def permutation_p(null: FloatArray, observed: FloatArray) -> FloatArray:
    """One-sided p for `observed`, where `null` has a leading axis of permutations and higher is better."""
    return np.where(np.isnan(observed), np.nan, p_from_count(count_as_extreme(null, observed), len(null)))


def group_exchanges(groups: IntArray, count: int, seed: int) -> IntArray:
    """Orders of the rows, shape (count, n_rows), in which whole groups of equal size change places.

    There are none if the groups allow fewer than `FEWEST_EXCHANGES` distinct orders.
    """
    rows = np.argsort(groups, kind="stable")
    sizes = np.bincount(groups)[groups[rows]]
    alike = [rows[sizes == size].reshape(-1, size) for size in np.unique(sizes)]
    if sum(lgamma(len(members) + 1) for members in alike) < log(FEWEST_EXCHANGES):
        count = 0
    generator = np.random.default_rng(seed)
    orders = np.empty((count, len(groups)), dtype=np.int32)
    for order in orders:
        for members in alike:
            order[members] = generator.permutation(members)
    return orders


def holm(p_values: FloatArray) -> FloatArray:
    """Holm's correction for a family of tests. A missing p is not one of them."""
    order = np.argsort(p_values)[: np.count_nonzero(~np.isnan(p_values))]
    corrected = np.full(len(p_values), np.nan)
    corrected[order] = np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1))
    return np.minimum(corrected, 1)
