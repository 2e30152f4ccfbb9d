"""The distances between stimuli in many spheres at once, ready to be correlated."""

import numpy as np

from arcuate.numerics.arrays import BoolArray, FloatArray, slices

# Products are taken for so many rows at a time, which spares most of the lower triangle.
BAND = 48
# float32 makes a few distances tie. Where more than this share of a sample does, they may be true ties.
MOST_TIES, SAMPLED = 0.05, 8
# Distances that vary by less than this share of their size are too alike for float32.
LEAST_SPREAD = 1e-3


class SphereDistances:
    """Distances in float32 at `pairs`, a mask of shape (n, n) in the upper triangle.

    With `are_centred`, every voxel has mean 0 over the stimuli.
    """

    def __init__(self, pairs: BoolArray, distance: str, *, are_centred: bool) -> None:
        self.distance, self.are_centred, n = distance, are_centred, len(pairs)
        self.bands = slices(n, BAND)
        self.ends = np.cumsum([0, *(pairs[band, band.start :].size for band in self.bands)])
        self.used = np.flatnonzero(np.concatenate([pairs[band, band.start :].ravel() for band in self.bands]))

    def _factors(self, patterns: FloatArray, present: BoolArray) -> tuple[FloatArray, FloatArray, BoolArray]:
        """Two arrays whose products are the distances, up to a constant; and the spheres with a pattern of zeros."""
        is_blank = np.zeros(len(patterns), dtype=bool)
        if self.distance == "correlation":
            shares = (present / present.sum(axis=1, keepdims=True)).astype(patterns.dtype)
            patterns -= shares[:, None] @ patterns
            patterns[~present] = 0
        if self.distance != "euclidean":
            lengths = np.sqrt(np.einsum("svn,svn->sn", patterns, patterns))
            is_blank = lengths.min(axis=1) <= 1e-4 * lengths.max(axis=1)
            patterns *= 1 / np.where(lengths > 0, lengths, 1)[:, None]
            if self.are_centred:
                return -patterns, patterns, is_blank
            # Nearly parallel patterns keep their digits as half the squared distance of two unit vectors.
            patterns -= patterns.mean(axis=2, keepdims=True)
        patterns = patterns.astype(np.float32, copy=False)
        squares = np.einsum("svn,svn->sn", patterns, patterns)[:, None]
        ones = np.ones_like(squares)
        return (
            np.concatenate([-2 * patterns, squares, ones], axis=1),
            np.concatenate([patterns, ones, squares], axis=1),
            is_blank,
        )

    def __call__(self, patterns: FloatArray, present: BoolArray) -> tuple[FloatArray, BoolArray]:
        """Shape (n_spheres, n_pairs), and the spheres for which float32 will not do.

        `patterns` of shape (n_spheres, n_voxels, n) are overwritten. They are 0 where a voxel is not `present`.
        """
        left, right, is_blank = self._factors(patterns, present)
        products = np.empty((len(patterns), self.ends[-1]), np.float32)
        for band, first, stop in zip(self.bands, self.ends, self.ends[1:], strict=False):
            block = products[:, first:stop].reshape(len(patterns), -1, right.shape[2] - band.start)
            np.matmul(left[..., band].mT, right[..., band.start :], out=block)
        distances = products.take(self.used, axis=1, mode="clip")
        if self.distance == "euclidean":
            np.sqrt(np.maximum(distances, 0, out=distances), out=distances)
        return distances, is_blank


def centre(distances: FloatArray) -> tuple[FloatArray, BoolArray]:
    """In place. Gives each row's length, and the rows that hardly vary."""
    means = distances @ np.full(distances.shape[1], 1 / distances.shape[1], distances.dtype)
    distances -= means[:, None]
    lengths = np.sqrt(np.vecdot(distances, distances))
    return lengths, lengths <= LEAST_SPREAD * np.abs(means) * distances.shape[1] ** 0.5


def rank(distances: FloatArray) -> BoolArray:
    """Turn rows of float32 into centred ranks of length 1, in place. Gives the rows with many ties."""
    count = distances.shape[1]
    ranks = np.arange(count) - (count - 1) / 2
    ranks = (ranks / np.linalg.norm(ranks)).astype(np.float32)
    places, has_ties = np.arange(count), np.empty(len(distances), dtype=bool)
    for number, row in enumerate(distances):
        # A float64 has 29 more bits than a float32. They carry its place through a plain sort, which is far
        # faster than an argsort.
        keys = row.astype(np.float64)
        bits = keys.view(np.int64)
        bits |= places
        keys.sort()
        has_ties[number] = (
            np.count_nonzero((bits[1::SAMPLED] ^ bits[:-1:SAMPLED]) < 2**29) * SAMPLED > MOST_TIES * count
        )
        bits &= 2**29 - 1
        row[bits] = ranks
    return has_ties
