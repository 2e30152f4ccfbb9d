"""Distances in trees, and trees from distances, for many sentences of one length at once."""

from collections.abc import Iterator, Sequence

import numpy as np

from arcuate.numerics.arrays import FloatArray, IntArray

# The word pairs that are handled at a time.
MOST_PAIRS = 200_000


def equal_lengths(lengths: Sequence[int] | IntArray) -> Iterator[IntArray]:
    """The positions of sentences, in batches of one length."""
    lengths = np.asarray(lengths)
    for length in np.unique(lengths):
        members = np.flatnonzero(lengths == length)
        step = max(1, MOST_PAIRS // max(length, 1) ** 2)
        yield from np.split(members, range(step, len(members), step))


def tree_distances(heads: Sequence[Sequence[int]]) -> list[IntArray]:
    """The number of edges between every two words of each tree. Heads count from 1, and 0 is the root."""
    distances: dict[int, IntArray] = {}
    for members in equal_lengths([len(tree) for tree in heads]):
        parents = np.array([(0, *heads[member]) for member in members])
        n_trees, n_nodes = parents.shape
        on_path = np.zeros((n_trees, n_nodes, n_nodes), np.float32)
        reached = np.tile(np.arange(n_nodes), (n_trees, 1))
        while reached.any():
            np.put_along_axis(on_path, reached[..., None], 1, axis=2)
            reached = np.take_along_axis(parents, reached, axis=1)
        # Two words' paths to the root differ in just the edges between them.
        of_trees = squared_distances(on_path[:, 1:, 1:]).astype(np.int16)
        distances.update(zip(members.tolist(), of_trees, strict=True))
    return [distances[number] for number in range(len(heads))]


def squared_distances(points: FloatArray) -> FloatArray:
    """From points of shape (..., n, n_dimensions), to (..., n, n)."""
    products = points @ points.mT
    squares = products.diagonal(axis1=-2, axis2=-1)
    return squares[..., :, None] + squares[..., None, :] - 2 * products


def spanning_trees(distances: FloatArray | IntArray) -> IntArray:
    """Minimum spanning trees, by Prim's algorithm.

    Parameters
    ----------
    distances : array of shape (..., n, n)

    Returns
    -------
    edges : array of shape (..., n - 1, 2)
        Each with its earlier word first, in order.
    """
    *batch, n, _ = distances.shape
    flat = distances.reshape(-1, n, n)
    trees = np.arange(len(flat))
    nearest, gap = np.zeros((len(flat), n), np.intp), flat[:, 0].astype(np.float64)
    outside = np.ones((len(flat), n), dtype=bool)
    outside[:, 0] = False
    for _ in range(n - 1):
        joining = np.where(outside, gap, np.inf).argmin(axis=1)
        outside[trees, joining] = False
        closer = outside & (flat[trees, joining] < gap)
        gap = np.where(closer, flat[trees, joining], gap)
        nearest = np.where(closer, joining[:, None], nearest)
    words, partners = np.arange(1, n), nearest[:, 1:]
    codes = np.sort(np.minimum(words, partners) * n + np.maximum(words, partners), axis=1)
    return np.stack(np.divmod(codes, n), axis=-1).reshape(*batch, n - 1, 2)


def _centred_ranks(values: FloatArray | IntArray) -> FloatArray:
    from scipy.stats import rankdata

    return rankdata(values, axis=-1) - (values.shape[-1] + 1) / 2


def row_spearman(predicted: FloatArray, gold: IntArray) -> FloatArray:
    """Spearman's ρ along the last axis, with 0 for a constant row. The other axes broadcast."""
    first, second = _centred_ranks(predicted), _centred_ranks(gold)
    spread = np.sqrt(np.vecdot(first, first) * np.vecdot(second, second))
    return np.vecdot(first, second) / np.where(spread > 0, spread, 1)
