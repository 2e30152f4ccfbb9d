"""Tests for every voxel of a map, corrected for their number. A missing value is no test."""

import numpy as np

from arcuate.numerics.arrays import FloatArray, IntArray, slices
from arcuate.numerics.permutation import p_from_count

# Scores in float32 that are closer than this differ by rounding alone.
ROUNDING = 1e-6
FLIPS, VALUES_AT_ONCE = 2048, 4_000_000


def familywise_p(largest: FloatArray, observed: FloatArray) -> FloatArray:
    """How often the `largest` value of a permuted map reaches each voxel's."""
    reached = len(largest) - np.searchsorted(np.sort(largest), observed - ROUNDING)
    return np.where(np.isnan(observed), np.nan, p_from_count(reached, len(largest)))


def fdr_p(p_values: FloatArray) -> FloatArray:
    """Benjamini and Hochberg's adjusted p-values."""
    order = np.argsort(p_values)[: np.count_nonzero(~np.isnan(p_values))]
    scaled = p_values[order] * len(order) / np.arange(1, len(order) + 1)
    adjusted = np.full(len(p_values), np.nan)
    adjusted[order] = np.minimum.accumulate(scaled[::-1])[::-1]
    return adjusted


def permuted_map_p(
    observed: FloatArray, null: FloatArray, counts: IntArray, *, two_sided: bool = False
) -> tuple[FloatArray, FloatArray]:
    """Each voxel's p and familywise p, for means of so many participants' scores, which are 0 by chance.

    `null` has shape (n_voxels, n_permutations). A mean of few varies more, so each is weighed by the root of its
    count. The permutations' own spread would not do: neighbouring shifts are alike, which hides their extremes.
    """
    reached, weights = np.empty(len(observed)), np.sqrt(counts)
    observed, largest = np.abs(observed) if two_sided else observed, np.full(null.shape[1], -np.inf)
    for part in slices(len(observed), VALUES_AT_ONCE // null.shape[1] + 1):
        values = np.abs(null[part]) if two_sided else null[part]
        reached[part] = np.sum(values >= observed[part, None] - ROUNDING, axis=1)
        largest = np.fmax(largest, np.fmax.reduce(values * weights[part, None], axis=0))
    p_values = np.where(np.isnan(observed), np.nan, p_from_count(reached, null.shape[1]))
    return p_values, np.maximum(familywise_p(largest, observed * weights), p_values)


def flipped_map_p(scores: FloatArray, seed: int, *, two_sided: bool = False) -> FloatArray:
    """Familywise p for a mean of 0, by flipping the signs of participants: rows, with NaN where they lack a voxel.

    The statistic is the sum over its length. That ranks as t does, but a voxel of two participants cannot blow it up.
    """
    count = len(scores)
    if 2**count <= FLIPS:
        flipped = np.arange(1, 2**count)[:, None] >> np.arange(count) & 1
    else:
        flipped = np.random.default_rng(seed).integers(2, size=(FLIPS - 1, count))
    signs = np.vstack([np.ones(count), 1 - 2 * flipped]).astype(np.float32)
    values = np.nan_to_num(scores).astype(np.float32)
    values /= np.linalg.norm(values, axis=0).clip(min=1e-30)
    observed, largest = np.empty(values.shape[1]), np.full(len(signs) - 1, -np.inf)
    for part in slices(len(observed), VALUES_AT_ONCE // len(signs)):
        sums = np.abs(signs @ values[:, part]) if two_sided else signs @ values[:, part]
        observed[part], largest = sums[0], np.maximum(largest, sums[1:].max(axis=1))
    return familywise_p(largest, np.where(np.isnan(scores).all(axis=0), np.nan, observed))
