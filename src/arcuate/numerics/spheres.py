"""The spheres of a searchlight. Their members are looked up when needed, so memory is linear in the voxels."""

from collections.abc import Iterator

import numpy as np

from arcuate.numerics.arrays import FloatArray, IntArray


class Spheres:
    """Around each voxel, the voxels whose centres lie within `radius` millimetres of its own.

    `indices` has a row of i, j and k for each voxel, and `affine` turns those into millimetres.
    """

    def __init__(self, indices: IntArray, affine: FloatArray, radius: float) -> None:
        indices, axes, radius = indices - indices.min(axis=0), affine[:3, :3], radius * (1 + 1e-6)
        reach = np.minimum(radius * np.linalg.norm(np.linalg.inv(axes), axis=1), indices.max(axis=0)).astype(
            int
        )
        steps = np.indices(2 * reach + 1).reshape(3, -1).T - reach
        steps = steps[np.linalg.norm(steps @ axes.T, axis=1) <= radius]
        shape = indices.max(axis=0) + 1 + 2 * reach
        strides = np.array([shape[1] * shape[2], shape[2], 1])
        self.count, self.width = len(indices), len(steps)
        self._centres, self._steps = (indices + reach) @ strides, steps @ strides
        self._voxels = np.full(shape.prod(), self.count)
        self._voxels[self._centres] = np.arange(self.count)

    def members(self, centres: slice | IntArray) -> IntArray:
        """Shape (n_centres, width). A place without a voxel has `count`, the zeros that `padded` adds."""
        return self._voxels[self._centres[centres, None] + self._steps]

    def batches(self, size: int) -> Iterator[slice]:
        return (slice(first, min(first + size, self.count)) for first in range(0, self.count, size))


def padded(responses: FloatArray, dtype: type) -> FloatArray:
    """From shape (n_rows, n_voxels) to (n_voxels + 1, n_rows), with zeros last."""
    voxels: FloatArray = np.zeros((responses.shape[1] + 1, len(responses)), dtype)
    voxels[:-1] = responses.T
    return voxels
