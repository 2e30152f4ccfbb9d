"""RSA in the sphere around each voxel."""

from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import TYPE_CHECKING, Any

import numpy as np

from arcuate.analyses.brain.cells import Block
from arcuate.analyses.brain.maps.searchlights import Draw
from arcuate.analyses.brain.order import Order
from arcuate.analyses.brain.recordings import ReducedRecording
from arcuate.analyses.brain.rsa.repetitions import Trials, crossvalidated_gram
from arcuate.numerics.arrays import BoolArray, FloatArray, IntArray, slices
from arcuate.numerics.drift import without_trend
from arcuate.numerics.sphere_distances import SphereDistances, centre, rank
from arcuate.numerics.spheres import Spheres, padded

if TYPE_CHECKING:
    from arcuate.analyses.brain.rsa.geometry import Geometry, Pairs

# So many distances stay in the cache. The second number are held for one product with many models.
CACHED_DISTANCES, HELD_DISTANCES = 130_000, 20_000_000
# With fewer pairs, one pair that rounding puts out of order would show in the correlation.
FEWEST_SINGLE_PAIRS = 500


class RsaSearch:
    """Every sphere has the recording's pairs. One that float32 would blur is done as a whole recording is."""

    def __init__(
        self,
        block: Block,
        geometry: "Geometry",
        choose: Callable[[Order, IntArray], tuple[BoolArray, "Pairs", dict[str, Any]]],
        trials: Trials,
        recording: ReducedRecording[FloatArray],
        spheres: Spheres,
    ) -> None:
        self.representations, self.geometry, self.spheres = block.representations, geometry, spheres
        rows, values, self.repetitions = recording.rows, recording.reduced, None
        if geometry.distance == "crossnobis":
            rows, self.repetitions, values = trials.of(recording)
        self.used, self.pairs, facts = choose(recording.order, rows)
        self.rows = rows[self.used]
        self.trend = recording.order.places[self.rows] if facts["detrended"] else None
        if self.repetitions is None:
            if geometry.centres:
                values = values - values.mean(axis=0, dtype=np.float64)
            values = values if self.used.all() else values[self.used]
            values = values if self.trend is None else without_trend(values.astype(np.float64), self.trend)
        self.voxels = padded(values, np.float64)
        self.single = self.voxels
        if self.repetitions is None:
            self.voxels /= np.abs(self.voxels).max() or 1
            self.single = self.voxels.astype(np.float32) if geometry.centres else self.voxels
        self.distances = SphereDistances(self.pairs.mask, geometry.distance, are_centred=geometry.centres)
        self.n_pairs = int(self.pairs.mask.sum())
        self.bytes_each = 4 * self.n_pairs

    def _exactly(self, members: IntArray) -> FloatArray:
        """One sphere's distances, ready to be correlated."""
        patterns = self.voxels[members[members < self.spheres.count]].T
        if patterns.shape[1] < self.geometry.fewest_columns:
            return np.full(self.n_pairs, np.nan)
        if self.repetitions is not None:
            gram = crossvalidated_gram(self.repetitions, patterns, self.geometry.noise)
            gram = gram if self.used.all() else gram[np.ix_(self.used, self.used)]
            if self.trend is not None:
                gram = without_trend(without_trend(gram, self.trend).T, self.trend)
            return self.geometry.of_gram(gram, self.pairs)
        if self.geometry.distance == "correlation":
            patterns = patterns - patterns.mean(axis=1, keepdims=True)
        return self.geometry.of_gram(patterns @ patterns.T, self.pairs)

    def _quickly(self, members: IntArray) -> tuple[FloatArray, FloatArray, BoolArray]:
        """Centred distances or ranks, their lengths, and the spheres that must be done exactly."""
        present = members < self.spheres.count
        distances, doubtful = self.distances(self.single[members], present)
        # In the fewest dimensions, distances crowd together.
        doubtful |= present.sum(axis=1) <= self.geometry.fewest_columns
        lengths, are_flat = centre(distances)
        if self.pairs.place_effects is not None:
            distances = self.pairs.place_effects.removed_from_rows(distances)
            whole, lengths = lengths, np.sqrt(np.vecdot(distances, distances))
            are_flat |= lengths <= 1e-2 * whole
        if self.geometry.ranked:
            doubtful |= rank(distances)
            lengths = np.ones_like(lengths)
        return distances, lengths, doubtful | are_flat

    def _ready(self, members: IntArray) -> tuple[FloatArray, FloatArray]:
        if self.repetitions is not None or self.n_pairs < FEWEST_SINGLE_PAIRS:
            return np.array(list(map(self._exactly, members)), np.float32), np.ones(len(members))
        distances, lengths, doubtful = self._quickly(members)
        for place in np.flatnonzero(doubtful):
            distances[place], lengths[place] = self._exactly(members[place]), 1
        return distances, lengths

    def _models(self, draws: Sequence[Draw]) -> FloatArray:
        @lru_cache(1)
        def gram_of(number: int, rows: bytes) -> FloatArray:
            vectors = self.geometry.prepared(
                self.representations.vectors(number)[np.frombuffer(rows, np.intp)]
            )
            return vectors @ vectors.T

        models = np.empty((len(draws), self.n_pairs), np.float32)
        for model, draw in zip(models, draws, strict=True):
            taken = self.rows if draw.order is None else draw.order[self.rows]
            rows, places = np.unique(taken.astype(np.intp), return_inverse=True)
            model[:] = self.geometry.of_gram(
                gram_of(draw.number, rows.tobytes())[places].take(places, axis=1), self.pairs
            )
        return models

    def scorer(self, draws: Sequence[Draw]) -> tuple[Callable[[IntArray], FloatArray], int]:
        models, cached = self._models(draws), max(CACHED_DISTANCES // self.n_pairs, 2)

        def score(members: IntArray) -> FloatArray:
            parts = [self._ready(members[part]) for part in slices(len(members), cached)]
            distances, lengths = (
                parts[0] if len(parts) == 1 else map(np.concatenate, zip(*parts, strict=True))
            )
            return models @ distances.T / lengths

        # Models that leave the cache are best read once for many spheres.
        return score, cached if len(draws) <= 32 else max(
            min(len(draws), 256, HELD_DISTANCES // self.n_pairs), cached
        )
