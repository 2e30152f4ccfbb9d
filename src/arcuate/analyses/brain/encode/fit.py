"""Encoding: how well each representation predicts each voxel."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from arcuate.analyses.brain.cells import Block, Scored
from arcuate.analyses.brain.encode.banded import Banded
from arcuate.analyses.brain.encode.options import EncodeOptions
from arcuate.analyses.brain.encode.voxels import VoxelFacts, Voxels, prepared_voxels, reduction
from arcuate.analyses.brain.maps.nulls import VoxelNulls, nulls_for
from arcuate.analyses.brain.memory import FEWER_VOXELS, check_ridge
from arcuate.analyses.brain.method import RELATIVE_ALPHAS, Method
from arcuate.analyses.brain.recordings import ReducedRecording, cohorts
from arcuate.analyses.brain.splitting import Split
from arcuate.analyses.inputs import Inputs
from arcuate.analyses.steps import Cell
from arcuate.memory import check_memory
from arcuate.numerics.arrays import FloatArray, IntArray, batched_by_size, over_columns, slices
from arcuate.numerics.encoding import Encoded, VoxelScores, encode_voxels
from arcuate.numerics.gram import centred_units
from arcuate.numerics.ridge.choice import Shapes, ridge_for_columns
from arcuate.numerics.ridge.columns import Advance, ColumnRidge, share_of
from arcuate.options import as_names
from arcuate.progress import progress_bar

RESPONSES_BYTES = 250_000_000
# A slab has at least so many voxels, which pay for decomposing the features again.
FEWEST_IN_SLAB = 32_768
# A voxel's scores for one representation: as they are fitted, joined, and labelled in the table.
TABLE_ROW_BYTES = 80

# r and R² by voxel, shape (2, n_voxels); and by part and stimulus, shape (2, n_parts, n_seen).
_ScorePair = tuple[FloatArray, FloatArray]


@dataclass(frozen=True)
class Encoders:
    """One recording, and the scores that are filled in."""

    recording: ReducedRecording[Voxels]
    split: Split
    scores: dict[str, FloatArray]  # each (n_representations, ...), as in `Part.by_pair`
    voxels: dict[str, FloatArray]  # each (n_representations, n_voxels)
    nulls: VoxelNulls


def _encoders(
    recording: ReducedRecording[Voxels],
    method: Method,
    shape: tuple[int, int],
    metrics: list[str],
    n_orders: int,
    block: Block,
) -> Encoders:
    scores: dict[str, FloatArray] = {
        **{name: np.full(shape, np.nan) for name in [*metrics, "merit"]},
        **{f"chance_{metric}": np.zeros(shape[0]) for metric in metrics},
        "share_highest_alpha": np.empty(shape[0]),
        "null": np.full((shape[0], n_orders), np.nan),
    }
    by_voxel = (shape[0], len(recording.reduced.weights))
    voxels: dict[str, NDArray[Any]] = {
        name: np.full(by_voxel, np.nan, np.float32) for name in [*metrics, "alpha"]
    }
    if "predictions" in as_names(getattr(method.options, "keep", ())):
        each = 4 * shape[0] * shape[1]
        check_memory(
            "Keeping the predictions", lambda count: 3 * each * count, by_voxel[1], "voxels", FEWER_VOXELS
        )
        voxels["predictions"] = np.full((*shape, by_voxel[1]), np.nan, np.float32)
        voxels["columns"] = np.tile(recording.voxels.index, (shape[0], 1))
    return Encoders(
        recording,
        prepared_voxels(recording, method),
        scores,
        voxels,
        nulls_for(block, recording, n_orders),
    )


class _Slab:
    """Voxels of recordings with the same stimuli and folds, which stand side by side and share every fit.

    `parts` are the recordings, each with some of its columns. A recording's later slabs add to its first.
    """

    def __init__(self, parts: list[tuple[Encoders, slice]], method: Method) -> None:
        self.parts, self.method, self.split = parts, method, parts[0][0].split
        self.rows, self.folds = self.split.rows, self.split.folds
        voxels = [(member.recording.reduced, columns) for member, columns in parts]
        blocks = [part.values[:, columns] for part, columns in voxels]
        self.responses = np.hstack(blocks) if len(blocks) > 1 else blocks[0]
        widths = np.array([block.shape[1] for block in blocks])
        self.owners, self.starts = np.arange(len(blocks)).repeat(widths), np.cumsum(widths) - widths
        # Sums with the first are a recording's plain means over its voxels, and with the second its weighted ones.
        self.shares = 1 / np.array([len(part.weights) for part, _ in voxels])[self.owners]
        self.weights = self.shares * np.concatenate([part.weights[columns] for part, columns in voxels])

    def features(self, vectors: NDArray[Any], order: IntArray | None = None) -> FloatArray:
        taken = vectors[self.rows if order is None else order[self.rows]]
        return self.split.centred(centred_units(taken, standardize=self.method.options.standardize))

    def ridge(self, features: FloatArray, n_uses: int = 1) -> ColumnRidge:
        alphas, n_columns = self.method.penalties(features), n_uses * len(self.owners)
        return ridge_for_columns(self.method.move(features), self.folds, alphas, n_columns=n_columns)

    def _by_part(self, by_voxel: NDArray[Any]) -> FloatArray:
        """Sums over each part's voxels, from shape (..., n_voxels) to (n_parts, ...)."""
        return np.moveaxis(np.add.reduceat(by_voxel, self.starts, axis=-1), -1, 0)

    def _add(self, name: str, place: Any, by_part: FloatArray) -> None:
        for (member, columns), values in zip(self.parts, by_part, strict=True):
            member.scores[name][place] = values + member.scores[name][place] if columns.start else values

    def _set_voxels(self, name: str, number: int, by_voxel: FloatArray) -> None:
        for (member, columns), values in zip(self.parts, np.split(by_voxel, self.starts[1:]), strict=True):
            member.voxels[name][number, columns] = values

    def score(self, encoded: Encoded) -> _ScorePair:
        by_voxel, by_stimulus = (
            np.empty((2, len(self.owners))),
            np.zeros((2, len(self.parts), len(self.rows))),
        )

        def of_chunk(chunk: slice) -> tuple[IntArray, FloatArray]:
            scores = VoxelScores(encoded.predictions[:, chunk], self.responses[:, chunk], self.folds)
            by_voxel[:, chunk] = scores.r, scores.r2
            owners, starts = np.unique(self.owners[chunk], return_index=True)
            return owners, scores.by_stimulus(self.weights[chunk], starts)

        for owners, sums in over_columns(of_chunk, self.responses.shape):
            by_stimulus[:, owners] += sums
        return by_voxel, by_stimulus

    def store(self, number: int, metric: str, by_voxel: FloatArray, by_stimulus: FloatArray) -> None:
        self._set_voxels(metric, number, by_voxel)
        self._add(metric, (number, self.rows), by_stimulus)

    def keep(self, number: int, encoded: Encoded) -> None:
        """The predictions, with each fold's training mean and in the responses' units."""
        for (member, columns), start in zip(self.parts, self.starts, strict=True):
            voxels, kept = member.recording.reduced, member.voxels["predictions"][number, :, columns]
            in_slab = slice(start, start + kept.shape[1])
            for fold in self.folds:
                whole = encoded.predictions[fold.test, in_slab] + self.responses[fold.train, in_slab].mean(
                    axis=0
                )
                kept[self.rows[fold.test]] = whole * voxels.spreads[columns] + voxels.means[columns]

    def record(self, number: int, encoded: Encoded, alphas: FloatArray, scores: _ScorePair | None) -> None:
        for metric, *found in zip(("r", "r2"), *(scores or self.score(encoded)), strict=True):
            self.store(number, metric, *found)
        if "predictions" in self.parts[0][0].voxels:
            self.keep(number, encoded)
        self._set_voxels("alpha", number, np.median(alphas[encoded.alphas], axis=0))
        highest = np.mean(encoded.alphas == len(alphas) - 1, axis=0) * (len(alphas) > 1)
        self._add("share_highest_alpha", number, self._by_part(highest * self.shares))
        self._add(
            "merit", number, -self._by_part(encoded.losses * self.weights)[:, self.split.fold_of_stimuli]
        )

    def _record_null(
        self, number: int, draws: list[int], ridge: ColumnRidge, responses: FloatArray, advance: Advance
    ) -> None:
        predictions = encode_voxels(ridge, responses, advance=advance)[0].predictions
        r = over_columns(
            lambda chunk: VoxelScores(predictions[:, chunk], responses[:, chunk], self.folds).r,
            responses.shape,
        )
        null = np.concatenate(r).reshape(len(draws), -1)
        self._add("null", (number, draws), self._by_part(null * self.weights))
        for (member, columns), member_null in zip(
            self.parts, np.split(null, self.starts[1:], axis=1), strict=True
        ):
            member.nulls.add(number, draws, columns, member_null, member.voxels["r"][number, columns])

    def permute(self, number: int, vectors: NDArray[Any], orders: IntArray, advance: Advance) -> None:
        """Where folds follow the groups of all stimuli, shuffled responses are only more voxels for one ridge."""
        if len(self.rows) < len(vectors) or self.method.ordering.grouping.by_run:
            for draw, order in enumerate(orders):
                self._record_null(
                    number, [draw], self.ridge(self.features(vectors, order)), self.responses, advance
                )
            return
        ridge = self.ridge(self.features(vectors), len(orders))
        ridge.reused = True
        for draws in batched_by_size(
            range(len(orders)), lambda _: self.responses.nbytes, RESPONSES_BYTES // 4
        ):
            responses = np.hstack([self.responses[np.argsort(orders[draw])] for draw in draws])
            responses = self.split.detrended(self.split.centred(responses))
            self._record_null(number, draws, ridge, responses, share_of(advance, len(draws)))


def _slab_width(n_rows: int) -> int:
    return max(FEWEST_IN_SLAB, RESPONSES_BYTES // (4 * n_rows))


def _check_room_for_table(batch: list[Encoders], block: Block) -> None:
    """Of all participants, if they have as many voxels as the first ones."""
    n_read = max(1.0, sum(encoders.recording.share for encoders in batch))
    n_voxels = round(sum(len(encoders.recording.reduced.weights) for encoders in batch) / n_read)
    n_people, n_sets = len(block.inputs.brain), len(block.wanted)
    check_memory(
        f"The table of {n_people:,} participants by {n_sets:,} representations by {n_voxels:,} voxels",
        lambda count: TABLE_ROW_BYTES * n_people * n_sets * count,
        n_voxels,
        "voxels",
        f"{FEWER_VOXELS}, ask for fewer --layers",
    )


def _check_room_for_fits(encoders: Encoders, block: Block) -> None:
    """That of the widest representation takes the most."""
    recording, representations = encoders.recording, block.representations
    n_rows, n_voxels = recording.reduced.values.shape
    n_units = max(map(representations.n_units, block.wanted), default=1)
    width = min(n_voxels, _slab_width(n_rows))
    check_ridge(
        f'Encoding "{recording.label["participant"]}" from {n_units:,} units',
        Shapes.of((n_rows, n_units), encoders.split.folds, len(RELATIVE_ALPHAS), width),
        8 * n_units + 4 * width * (3 if block.bases else 1),
    )


def _slabs(members: list[Encoders], method: Method) -> Iterator[_Slab]:
    """Predictions are held for one slab at a time, so memory does not grow with the voxels."""
    width = _slab_width(len(members[0].split.rows))
    parts = [
        (member, columns)
        for member in members
        for columns in slices(len(member.recording.reduced.weights), width)
    ]
    for batch in batched_by_size(parts, lambda part: len(part[0].recording.reduced.weights[part[1]]), width):
        yield _Slab(batch, method)


def _encode_slab(slab: _Slab, block: Block, orders: IntArray, advance: Advance) -> None:
    representations, tested = block.representations, ~block.representations.controls
    n_fits = len(block.wanted) + tested[block.wanted].sum() * len(orders)
    share = slab.shares @ np.array([member.recording.share for member, _ in slab.parts])[slab.owners]
    advance, base = share_of(advance, share / max(n_fits, 1)), None
    # With the default penalties, the fit of a base that is one representation is that representation's own.
    single = {
        numbers[0]: numbers
        for numbers in block.bases.values()
        if len(numbers) == 1 and slab.method.options.alphas is None
    }
    bases = single | block.bases
    for number in sorted(block.wanted, key=lambda number: bases.get(number, ())):
        vectors = representations.vectors(number)
        features = slab.features(vectors)
        alphas, scores = slab.method.penalties(features), None
        if number in bases and base != bases[number]:
            base = bases[number]
            blocks = [slab.features(representations.vectors(other)) for other in base]
            banded = Banded(blocks, slab.responses, slab.folds, slab.method)
            of_base = slab.score(banded.alone)
        if number in block.bases:
            encoded, together = banded.encode(features, alphas, advance)
            unique = [both[1] - alone[1] for both, alone in zip(slab.score(together), of_base, strict=True)]
            slab.store(number, "unique_r2", *unique)
            del together
        elif number in single:
            encoded, scores = banded.alone, of_base
            advance(1)
        else:
            (encoded,) = encode_voxels(slab.ridge(features), slab.responses, advance=advance)
        slab.record(number, encoded, alphas, scores)
        del encoded, features
        if tested[number] and len(orders):
            slab.permute(number, vectors, orders, advance)


def shared_fit(split: Split) -> list[NDArray[Any]]:
    """Arrays that are equal for two recordings if one fit serves both."""
    withheld = [part.withheld for fold in split.folds for part in (fold, *fold.inner)]
    return [split.rows, split.fold_of_stimuli, *withheld, split.centring_runs, split.trend_places]


def _scored(encoders: Encoders, method: Method) -> Scored:
    recording = encoders.recording
    return Scored(
        recording.label | recording.counts | encoders.split.facts,
        method.by_stimulus(encoders.split),
        details=VoxelFacts.of(recording),
        sites=recording.sites,
        **encoders.nulls.fields(encoders.scores, encoders.voxels, "r"),
    )


def fit(inputs: Inputs, options: EncodeOptions) -> Iterator[tuple[Cell, Any]]:
    block = Block(inputs, options)
    with progress_bar("Encoding", len(block.participants)) as advance:
        yield from block.cells(_encoded(block, options, advance))


def _encoded(block: Block, options: EncodeOptions, advance: Advance) -> Iterator[Scored]:
    """Predict each recording from each representation, as it is and in each permutation."""
    method, orders = Method(options=options, ordering=block.ordering), block.exchanges()
    shape = len(block.representations), len(block.representations.stimuli)
    recordings = block.recordings(reduction(options), with_voxels=True)
    prepared = (
        _encoders(recording, method, shape, metrics_of(options), len(orders), block)
        for recording in recordings
    )
    batches = batched_by_size(
        prepared, lambda encoders: encoders.recording.reduced.values.nbytes, RESPONSES_BYTES
    )
    for number, batch in enumerate(batches):
        if number == 0:
            _check_room_for_table(batch, block)
        for members in cohorts(batch, lambda encoders: shared_fit(encoders.split)):
            _check_room_for_fits(
                max(members, key=lambda member: len(member.recording.reduced.weights)), block
            )
            for slab in _slabs(members, method):
                _encode_slab(slab, block, orders, advance)
        yield from [_scored(encoders, method) for encoders in batch]
        batch.clear()


def metrics_of(options: EncodeOptions) -> list[str]:
    return ["r", "r2", "unique_r2"] if options.beyond else ["r", "r2"]
