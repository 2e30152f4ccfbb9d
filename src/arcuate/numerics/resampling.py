"""Between the times of words and the even samples of a recording."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from arcuate.numerics.arrays import FloatArray, IntArray, seen_rows
from arcuate.numerics.drift import polynomials

LOBES = 3
# A column that keeps less than this share of its spread was all drift, and the rest is rounding.
ALL_DRIFT = 1e-5


def lanczos_weights(times: FloatArray, first: float, interval: float, count: int) -> Any:
    """A sparse matrix of shape (count, n_times): what an impulse at each time adds to each sample.

    The samples lie `interval` apart from `first`, and the filter passes what they can hold.
    """
    from scipy.sparse import csr_array

    places = (times - first) / interval
    samples = np.floor(places).astype(int)[:, None] + np.arange(1 - LOBES, LOBES + 1)
    distances, inside = samples - places[:, None], (samples >= 0) & (samples < count)
    weights = np.sinc(distances) * np.sinc(distances / LOBES)
    return csr_array((weights[inside], (samples[inside], np.nonzero(inside)[0])), shape=(count, len(times)))


def delayed(vectors: FloatArray, weights: Sequence[Any]) -> FloatArray:
    """Vectors of shape (..., n_words, n_units), resampled by each delay's weights and set side by side."""
    n_units, dtype = vectors.shape[-1], np.result_type(vectors.dtype, np.float32)
    resampled = np.empty((*vectors.shape[:-2], weights[0].shape[0], len(weights) * n_units), dtype)
    for number, of_delay in enumerate(matrix.astype(dtype) for matrix in weights):
        for at in np.ndindex(vectors.shape[:-2]):
            resampled[at][:, number * n_units : (number + 1) * n_units] = of_delay @ vectors[at]
    return resampled


def window_means(values: FloatArray, centres: FloatArray, width: int) -> FloatArray:
    """The means of `width` rows about each of `centres`, which are rows too, though not whole ones.

    Parameters
    ----------
    values : array of shape (n_samples, n_voxels)
    centres : array of shape (n_words, n_lags)

    Returns
    -------
    means : array of shape (n_words, n_lags, n_voxels)
        All NaN for a word whose windows reach past an end, or hold a row that is all NaN.
    """
    firsts = np.floor(centres - (width - 1) / 2 + 0.5 + 1e-6).astype(int)
    inside = np.clip(firsts, 0, max(len(values) - width, 0))
    lost = np.concatenate([[0], np.cumsum(np.isnan(values).all(axis=1))])
    stops = np.minimum(inside + width, len(values))
    whole = ((firsts == inside) & (stops - inside == width) & (lost[stops] == lost[inside])).all(axis=1)
    means = np.full((*centres.shape, values.shape[1]), np.nan, values.dtype)
    sums = np.zeros((len(values) + 1, 16))
    for start in range(0, values.shape[1], 16):
        block = values[:, start : start + 16]
        running = sums[:, : block.shape[1]]
        np.cumsum(
            np.where(np.diff(lost)[:, None] > 0, 0, block) if lost[-1] else block,
            axis=0,
            out=running[1:],
            dtype=float,
        )
        means[whole, :, start : start + 16] = (running[stops[whole]] - running[inside[whole]]) / width
    return means


def standardised(values: FloatArray, degree: int = 0) -> FloatArray:
    """A copy whose columns have mean 0 and variance 1, over the rows that are not all NaN. A constant becomes 0.

    Each first loses its least-squares polynomial of this `degree` along the rows.
    """
    seen = seen_rows(values)
    if not seen.any():
        return values.copy()
    with np.errstate(invalid="ignore"):
        centred = np.subtract(values, values[seen.argmax()], dtype=np.result_type(values.dtype, np.float32))
        centred -= (centred if seen.all() else centred[seen]).mean(axis=0, dtype=float).astype(centred.dtype)
        present = centred if seen.all() else centred[seen]
        if degree:
            _remove_drift(present, np.flatnonzero(seen), degree)
            if not seen.all():
                centred[seen] = present
        spread = np.sqrt(np.einsum("ij,ij->j", present, present, dtype=float) / len(present))
        centred /= np.where(spread > 0, spread, 1).astype(centred.dtype)
    return centred


def _remove_drift(centred: FloatArray, places: IntArray, degree: int) -> None:
    """In place, and in blocks of columns, so that a recording is never held twice."""
    basis = polynomials(places, degree).astype(centred.dtype)
    for start in range(0, centred.shape[1], 1024):
        block = centred[:, start : start + 1024]
        weights = basis.T @ block
        block -= basis @ weights
        block[:, np.linalg.norm(block, axis=0) < ALL_DRIFT * np.linalg.norm(weights, axis=0)] = 0
