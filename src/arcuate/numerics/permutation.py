"""Permutation tests: exchanges that respect groups, and p-values that count ties."""

from collections.abc import Callable
from math import ceil, lgamma, log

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


def group_exchanges(
    groups: IntArray, stretches: IntArray, moving: IntArray, count: int, seed: int
) -> IntArray:
    """Orders of the rows, shape (count, n_rows), in which whole groups of equal size change places.

    The stretches are shuffled, and then the k-th group of each size takes the place that the k-th had before.
    So groups that share a stretch stay neighbours, as far as their sizes allow. There are no orders if fewer
    than `FEWEST_EXCHANGES` distinct ones exist.

    Parameters
    ----------
    groups, stretches : arrays of shape (n_rows,)
        Codes from 0. No group lies in two stretches.
    moving : array of shape (n_moving,)
        The rows that take part, in their sequence. The others stay where they are.
    """
    counts = np.unique(groups[moving], return_counts=True)[1]
    n_stretches = len(np.unique(stretches[moving]))
    log_exchanges = min(lgamma(n_stretches + 1), sum(lgamma(alike + 1) for alike in np.bincount(counts)))
    if log_exchanges < log(FEWEST_EXCHANGES):
        count = 0
    generator = np.random.default_rng(seed)
    return _in_turns(groups, stretches, moving, count, lambda _: generator.permutation(stretches.max() + 1))


def group_shifts(groups: IntArray, moving: IntArray, reach: int, count: int, seed: int) -> IntArray | None:
    """As `group_exchanges`, but all groups move round a circle, by more than `reach` rows.

    Exchanged stretches break a series at each of their ends, so its permutations vary less than it does, and a
    map's peak passes twice as often as it should. A shift breaks it once. Each is used once, so there may be
    fewer than `count`; and None if fewer than `FEWEST_EXCHANGES` exist.
    """
    _, firsts, codes, sizes = np.unique(
        groups[moving], return_index=True, return_inverse=True, return_counts=True
    )
    least = 1 + ceil(reach * len(sizes) / max(len(moving), 1))
    if np.bincount(sizes).max(initial=0) - 2 * least + 1 < FEWEST_EXCHANGES:
        return None
    ranks = np.zeros(len(groups), dtype=int)
    ranks[moving] = np.argsort(np.argsort(firsts))[codes]
    shifts = np.random.default_rng(seed).permutation(np.arange(least, len(sizes) - least + 1))[:count]
    return _in_turns(
        groups, ranks, moving, len(shifts), lambda draw: np.roll(np.arange(len(sizes)), shifts[draw])
    )


def _in_turns(
    groups: IntArray, stretches: IntArray, moving: IntArray, count: int, turns_of: Callable[[int], IntArray]
) -> IntArray:
    """`turns_of` gives each stretch's place in one order."""
    _, firsts, codes, counts = np.unique(
        groups[moving], return_index=True, return_inverse=True, return_counts=True
    )
    sequence = np.lexsort([firsts[codes], stretches[moving], counts[codes]])
    rows, sizes = moving[sequence], counts[codes][sequence]
    orders = np.tile(np.arange(len(groups), dtype=np.int32), (count, 1))
    for draw, order in enumerate(orders):
        order[rows] = rows[np.lexsort([turns_of(draw)[stretches[rows]], sizes])]
    return orders


def holm(p_values: FloatArray) -> FloatArray:
    """Holm's correction for a family of tests. A missing p is not one of them."""
    order = np.argsort(p_values)[: np.count_nonzero(~np.isnan(p_values))]
    corrected = np.full(len(p_values), np.nan)
    corrected[order] = np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1))
    return np.minimum(corrected, 1)
