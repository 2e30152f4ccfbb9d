"""Dissimilarities between stimuli, and vectors whose inner products are their correlations."""

import tempfile
from collections.abc import Callable, Iterable, Iterator

import numpy as np

from arcuate.numerics.arrays import BoolArray, FloatArray, IntArray, slices

# Relative to the largest value, what differs by less than this differs by rounding alone.
ROUNDING = 1e-13
CHUNK_VALUES = 2_000_000
# Vectors beyond this wait in a temporary file.
HELD_BYTES = 200_000_000


def squared_distances(gram: FloatArray) -> FloatArray:
    """From cross-validated inner products, some are negative."""
    return gram.diagonal()[:, None] + gram.diagonal() - 2 * gram


def dissimilarities(
    products: Callable[[slice], FloatArray], squares: FloatArray, pairs: BoolArray, *, euclidean: bool
) -> FloatArray:
    """Euclidean or cosine distances at `pairs`, in the upper triangle. A zero vector is at right angles to all.

    `products` gives a new array of some rows' inner products with the rows from their first on, and `squares`
    are the squared lengths. So no whole matrix is ever held.
    """
    distances, end = np.empty(np.count_nonzero(pairs)), 0
    scales = 1 / np.sqrt(np.where(squares > 0, squares, np.inf))
    for rows in slices(len(squares), max(CHUNK_VALUES // len(squares), 256)):
        block, later = products(rows), slice(rows.start, None)
        if euclidean:
            block *= -2
            block += squares[rows, None] + squares[later]
        else:
            block *= scales[later]
            block *= scales[rows, None]
        taken = block[pairs[rows, later]]
        written, end = distances[end : end + len(taken)], end + len(taken)
        if euclidean:
            np.sqrt(np.where(taken > ROUNDING * squares.max(), taken, 0), out=written)
        else:
            np.subtract(1, taken, out=written)
    return distances


def _middle_ranks(values: FloatArray, tolerance: float) -> FloatArray:
    order = np.argsort(values)
    edges = np.flatnonzero(np.concatenate([[True], np.diff(values[order]) > tolerance, [True]]))
    ranks = np.empty(len(values))
    ranks[order] = np.repeat((edges[:-1] + edges[1:] - 1) / 2, np.diff(edges))
    return ranks


def _unbroken_chunks(keys: IntArray, reach: int) -> Iterator[slice]:
    """Chunks of sorted keys that part no neighbours within `reach`."""
    start = 0
    for stop in range(CHUNK_VALUES, len(keys), CHUNK_VALUES):
        if (gaps := np.diff(keys[stop - 1 : stop + CHUNK_VALUES]) > reach).any():
            yield slice(start, start := stop + int(gaps.argmax()))
    yield slice(start, len(keys))


def rank_in_place(values: FloatArray) -> None:
    """Ranks from 0. Values that tie up to rounding share the middle of their ranks.

    Sorting integers is several times quicker than `argsort`. So each key holds a rounded value and then its place,
    and only the few values that this rounding cannot tell apart are looked at again.
    """
    low, high, place_bits = float(values.min()), float(values.max()), len(values).bit_length()
    tolerance = ROUNDING * max(abs(low), abs(high))
    if not high - low > tolerance:
        values[:] = (len(values) - 1) / 2
        return
    levels, keys = 2.0 ** min(62 - place_bits, 50), np.arange(len(values), dtype=np.int64)
    for chunk in slices(len(values), CHUNK_VALUES // 64):
        keys[chunk] |= ((values[chunk] - low) / (high - low) * levels).astype(np.int64) << place_bits
    keys.sort()
    reach = (int(tolerance / (high - low) * levels) + 3) << place_bits
    for chunk in _unbroken_chunks(keys, reach):
        close, order = np.diff(keys[chunk]) <= reach, keys[chunk]
        order &= (1 << place_bits) - 1
        doubtful = np.flatnonzero(np.append(close, False) | np.append(False, close))
        among = _middle_ranks(values[order[doubtful]], tolerance) if len(doubtful) else np.empty(0)
        values[order] = np.arange(chunk.start, chunk.stop, dtype=np.float64)
        values[order[doubtful]] = chunk.start + doubtful[among.astype(np.intp)] + among % 1


def correlation_ready(values: FloatArray, *, ranked: bool, overwrite: bool = False) -> FloatArray:
    """Centred and of length 1, so that an inner product is Pearson's r, or Spearman's ρ if `ranked`.

    All NaN where the values are all the same.
    """
    values = values.astype(np.float64, copy=not overwrite)
    if ranked:
        rank_in_place(values)
    mean = values.mean()
    values -= mean
    length = np.linalg.norm(values)
    values *= 1 / length if length > ROUNDING * abs(mean) * len(values) ** 0.5 else np.nan
    return values


def stored_type(n_pairs: int) -> np.dtype[np.floating]:
    """Over many pairs, the rounding of float32 averages out."""
    return np.dtype(np.float64 if n_pairs < CHUNK_VALUES else np.float32)


def inner_products(vectors: Iterable[FloatArray], length: int) -> FloatArray:
    """Of every two of some long vectors, each of which is made only once, however many there are."""
    dtype = stored_type(length)
    with tempfile.SpooledTemporaryFile(HELD_BYTES) as file:
        for vector in vectors:
            for chunk in slices(length, CHUNK_VALUES):
                file.write(vector[chunk].astype(dtype, copy=False).data)
            del vector
        count = file.tell() // (length * dtype.itemsize)
        products, width = np.zeros((count, count)), max(CHUNK_VALUES // 4 // count, 2048)
        for start in range(0, length, width):
            stored = np.empty((count, min(width, length - start)), dtype)
            for number, row in enumerate(stored):
                file.seek((number * length + start) * dtype.itemsize)
                file.readinto(row.data)
            block = stored.astype(np.float64, copy=False)
            products += block @ block.T
    return products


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
