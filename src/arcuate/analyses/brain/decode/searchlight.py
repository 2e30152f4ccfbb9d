"""A decoder for the sphere around each voxel."""

from collections.abc import Callable, Sequence

import numpy as np

from arcuate.analyses.brain.cells import Block
from arcuate.analyses.brain.decode.targets import prepared, regressors_of
from arcuate.analyses.brain.maps.searchlights import Draw
from arcuate.analyses.brain.method import RELATIVE_ALPHAS, Method
from arcuate.analyses.brain.recordings import ReducedRecording
from arcuate.numerics.arrays import FloatArray, IntArray
from arcuate.numerics.decoding import Targets
from arcuate.numerics.sphere_decoding import SphereDecoders
from arcuate.numerics.spheres import Spheres, padded

# A batch of spheres has about so many values, which stay in the cache.
PATTERN_VALUES, COSINES = 100_000, 1_000_000


class DecodingSearch:
    """Every sphere has the recording's folds, and penalties of its own."""

    def __init__(
        self, block: Block, method: Method, recording: ReducedRecording[FloatArray], spheres: Spheres
    ) -> None:
        self.block, self.method, self.split, self.width = (
            block,
            method,
            method.split(recording),
            spheres.width,
        )
        centred = recording.reduced - recording.reduced.mean(axis=0, dtype=np.float64)
        self.voxels = padded(self.split.detrended(centred), np.float64)
        self.bytes_each = 20 * len(recording.rows) ** 2

    def _targets(self, draw: Draw) -> Targets:
        rows = self.split.rows if draw.order is None else draw.order[self.split.rows]
        numbers = (draw.number, *self.block.bases.get(draw.number, ()))
        vectors, *base = (self.block.representations.vectors(number)[rows] for number in numbers)
        covariates = regressors_of(base, self.split).basis if base else None
        return prepared(vectors, covariates, self.split, self.method, kernel=False, columns=True).targets

    def _penalties(self, patterns: FloatArray) -> FloatArray:
        if self.method.options.alphas is not None:
            return np.tile(self.method.penalties(patterns[0]), (len(patterns), 1))
        squares = np.einsum("svn,svn->s", patterns, patterns) / patterns.shape[2]
        return np.outer(np.where(squares > 0, squares, 1), RELATIVE_ALPHAS)

    def scorer(self, draws: Sequence[Draw]) -> tuple[Callable[[IntArray], FloatArray], int]:
        decoders = SphereDecoders(self.split.folds, [self._targets(draw) for draw in draws])

        def score(members: IntArray) -> FloatArray:
            patterns = self.voxels[members]
            return decoders.accuracy(patterns, self._penalties(patterns))

        largest = max(len(fold.test) for fold in self.split.folds)
        size = min(
            PATTERN_VALUES // (self.width * len(self.split.rows)), COSINES // (len(draws) * largest**2)
        )
        return score, max(size, 2)
