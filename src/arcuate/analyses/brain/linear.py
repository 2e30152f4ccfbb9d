"""One participant's fitted regression, in either direction, in the units of its inputs and outputs."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from arcuate.analyses.brain.labels import Columns
from arcuate.analyses.brain.splitting import Split
from arcuate.numerics.arrays import FloatArray, slices
from arcuate.numerics.folds import Fold

VALUES_AT_ONCE = 4_000_000


@dataclass(frozen=True, kw_only=True)
class LinearMap:
    """``outputs = (inputs - centre) @ weights + baseline``.

    Attributes
    ----------
    weights : float32 array of shape (n_inputs, n_outputs)
    alphas : array of shape (n_voxels,) in an encoder, and (1,) in a decoder
    scales : array of shape (n_units,)
        What each unit of the features was divided by in the fit.
    regions : array of shape (n_voxels,)
        The region that `encode` would score each voxel in, or "".
    """

    columns: Columns
    centre: FloatArray
    weights: FloatArray
    baseline: FloatArray
    alphas: FloatArray
    scales: FloatArray
    regions: NDArray[Any]

    def __call__(self, inputs: NDArray[Any]) -> FloatArray:
        outputs = np.empty((len(inputs), len(self.baseline)), np.float32)
        for rows in slices(len(inputs), VALUES_AT_ONCE // inputs.shape[1] + 1):
            np.matmul((inputs[rows] - self.centre).astype(np.float32), self.weights, out=outputs[rows])
        outputs += self.baseline
        return outputs

    @property
    def intercepts(self) -> FloatArray:
        return self.baseline - self.centre @ self.weights


def unit_scales(vectors: NDArray[Any], *, standardize: bool) -> FloatArray:
    """What `centred_units` divides by."""
    spread = np.subtract(vectors, vectors[0], dtype=np.float64).std(axis=0)
    return np.where((spread > 0) & standardize, spread, 1.0)


def whole_fold(split: Split) -> Fold:
    """Trains on every row. The folds that would have tested it choose its penalties."""
    rows = np.arange(len(split.rows))
    return Fold(rows[:0], rows, rows[:0], tuple(replace(fold, inner=()) for fold in split.folds))


@dataclass(frozen=True)
class Trained:
    """One participant's maps, one for each representation, and their rows in the table of participants."""

    maps: list[LinearMap]
    facts: list[dict[str, Any]]
