"""Dissimilarities between stimuli, and vectors whose inner products are their correlations."""

import numpy as np

from arcuate.numerics.arrays import FloatArray

# Relative to the largest value, what differs by less than this differs by rounding alone.
ROUNDING = 1e-13


def dissimilarities(gram: FloatArray, *, euclidean: bool) -> FloatArray:
    """Euclidean or cosine distances, shape (n, n), from inner products. A zero vector is at right angles to all."""
    squares = gram.diagonal()
    if euclidean:
        distances = squares[:, None] + squares - 2 * gram
        return np.sqrt(np.where(distances > ROUNDING * squares.max(), distances, 0))
    scales = 1 / np.sqrt(np.where(squares > 0, squares, np.inf))
    return 1 - gram * scales * scales[:, None]


def middle_ranks(values: FloatArray) -> FloatArray:
    """Ranks from 0. Values that tie up to rounding share the middle of their ranks."""
    order = np.argsort(values)
    ascending, places = values[order], np.arange(len(values), dtype=np.float64)
    steps = np.diff(ascending) > ROUNDING * max(abs(ascending[0]), abs(ascending[-1]))
    if not steps.all():
        edges = np.flatnonzero(np.concatenate([[True], steps, [True]]))
        places = np.repeat((edges[:-1] + edges[1:] - 1) / 2, np.diff(edges))
    ranks = np.empty(len(values))
    ranks[order] = places
    return ranks


def correlation_ready(values: FloatArray, *, ranked: bool) -> FloatArray:
    """Centred and of length 1, so that an inner product is Pearson's r, or Spearman's ρ if `ranked`.

    All NaN where the values are all the same.
    """
    values = middle_ranks(values) if ranked else values
    centred = values - values.mean()
    length = np.linalg.norm(centred)
    return centred / (length if length > ROUNDING * np.linalg.norm(values) else np.nan)


def stimulus_shares(first: FloatArray, second: FloatArray) -> FloatArray:
    """Jackknife pseudo-values, to first order, of the correlations between two stacks of matrices.

    Parameters
    ----------
    first, second : arrays of shape (n_first, n, n) and (n_second, n, n)
        Symmetric, with the `correlation_ready` values in each triangle and zeros at pairs that are left out.

    Returns
    -------
    shares : array of shape (n_first, n_second, n)
        Their mean over stimuli is the correlation, and their spread shows how it depends on the stimuli.
    """
    products = (first.swapaxes(0, 1) @ second.transpose(1, 2, 0)).transpose(1, 2, 0)
    correlations = products.sum(axis=2, keepdims=True) / 2
    squares = np.vecdot(first, first)[:, None] + np.vecdot(second, second)
    return correlations + (first.shape[1] - 1) * (products - correlations * squares / 2)
