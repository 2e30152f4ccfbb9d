"""Encoding: how well each representation predicts each voxel."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from arcuate.analyses.brain.cells import Block, Scored
from arcuate.analyses.brain.encode.options import EncodeOptions
from arcuate.analyses.brain.method import RELATIVE_ALPHAS, Method
from arcuate.analyses.brain.recordings import Reduce, ReducedRecording, cohorts
from arcuate.analyses.brain.splitting import Split
from arcuate.analyses.inputs import Inputs
from arcuate.analyses.representations import Representations
from arcuate.analyses.steps import Cell
from arcuate.errors import InputError
from arcuate.numerics.arrays import FloatArray, IntArray, Outcome, batched_by_size, slices, threaded_map
from arcuate.numerics.encoding import Encoded, encode_voxels, voxel_shares
from arcuate.numerics.folds import Fold
from arcuate.numerics.gram import Screening, centred_units, screened_block
from arcuate.numerics.ridge import SpectralRidge
from arcuate.progress import progress_bar

RESPONSES_BYTES = 250_000_000
SCORED_VOXELS = 1024
FEWEST_TESTED = 3
# In banded ridge, the model's share of the kernel: each gives the two spaces another ratio of penalties.
MODEL_SHARES = (0.0, 0.003, 0.03, 0.3, 0.8, 1.0)


@dataclass(frozen=True)
class Voxels:
    """Usable responses in float32, each voxel with mean 0 and variance 1, which changes none of its scores."""

    values: FloatArray  # (n_stimuli, n_voxels)
    weights: FloatArray  # (n_voxels,): in means over voxels; their own mean is 1


def standardised_voxels(responses: NDArray[Any], screening: Screening, *, by_variance: bool) -> Voxels:
    values = np.empty((len(screening.rows), screening.usable.sum()), dtype=np.float32)
    weights = np.ones(values.shape[1])
    places: IntArray = np.cumsum(screening.usable) - screening.usable

    def fill(columns: slice) -> None:
        block = screened_block(responses, screening, columns)
        own = slice(places[columns.start], places[columns.start] + block.shape[1])
        values[:, own] = centred_units(block, standardize=True)
        if by_variance:
            weights[own] = block.var(axis=0)

    _over_chunks(fill, responses)
    return Voxels(values, (weights / weights.mean()).astype(np.float32))


def prepared_voxels(recording: ReducedRecording[Voxels], method: Method) -> Split:
    """The recording's folds. Its responses lose their trend, in place, if the folds call for that."""
    split, values = method.split(recording), recording.reduced.values
    if (smallest := min(len(fold.test) for fold in split.folds)) < FEWEST_TESTED:
        raise InputError(
            f'A fold of "{recording.label["participant"]}" holds {smallest} of the stimuli, and a correlation needs '
            f"{FEWEST_TESTED}. Pass a smaller --cv."
        )
    for chunk in slices(values.shape[1], SCORED_VOXELS) if split.detrends else []:
        values[:, chunk] = split.detrended(values[:, chunk])
    return split


def _over_chunks(work: Callable[[slice], Outcome], matrix: NDArray[Any]) -> list[Outcome]:
    return threaded_map(work, slices(matrix.shape[1], SCORED_VOXELS), 40 * len(matrix) * SCORED_VOXELS)


def _correlations(encoded: Encoded, responses: FloatArray, folds: list[Fold]) -> FloatArray:
    def of_chunk(chunk: slice) -> FloatArray:
        return voxel_shares(encoded.predictions[:, chunk], responses[:, chunk], folds)[0].mean(
            axis=0, dtype=float
        )

    return np.concatenate(_over_chunks(of_chunk, responses))


@dataclass(frozen=True)
class Encoders:
    """One recording, and the scores that are filled in."""

    recording: ReducedRecording[Voxels]
    split: Split
    scores: dict[str, FloatArray]  # each (n_representations, ...), as in `Part.by_pair`
    voxels: dict[str, FloatArray]  # each (n_representations, n_voxels)


def _encoders(
    recording: ReducedRecording[Voxels],
    method: Method,
    shape: tuple[int, int],
    metrics: list[str],
    n_orders: int,
) -> Encoders:
    scores: dict[str, FloatArray] = {
        **{name: np.full(shape, np.nan) for name in [*metrics, "merit"]},
        **{f"chance_{metric}": np.zeros(shape[0]) for metric in metrics},
        "share_highest_alpha": np.empty(shape[0]),
        "null": np.full((shape[0], n_orders), np.nan),
    }
    by_voxel = (shape[0], len(recording.reduced.weights))
    return Encoders(
        recording,
        prepared_voxels(recording, method),
        scores,
        {name: np.full(by_voxel, np.nan, np.float32) for name in [*metrics, "alpha"]},
    )


class _Cohort:
    """Recordings with the same stimuli and folds, whose voxels stand side by side and share every fit."""

    def __init__(self, members: list[Encoders], method: Method) -> None:
        self.members, self.method = members, method
        self.split = members[0].split
        self.rows, self.folds = self.split.rows, self.split.folds
        blocks = [member.recording.reduced.values for member in members]
        self.weights = np.concatenate([member.recording.reduced.weights for member in members])
        self.responses = np.hstack(blocks) if len(blocks) > 1 else blocks[0]
        self.widths = np.array([block.shape[1] for block in blocks])
        self.owners = np.arange(len(blocks)).repeat(self.widths)

    def features(self, vectors: NDArray[Any], order: IntArray | None = None) -> FloatArray:
        taken = vectors[self.rows if order is None else order[self.rows]]
        return self.split.centred(centred_units(taken, standardize=self.method.options.standardize))

    def ridge(self, features: FloatArray, alphas: FloatArray | None = None) -> SpectralRidge:
        alphas = self.method.penalties(features) if alphas is None else alphas
        return SpectralRidge(self.method.move(features), self.folds, alphas, intercept=True)

    def by_member(self, by_voxel: NDArray[Any]) -> list[NDArray[Any]]:
        return np.split(by_voxel, np.cumsum(self.widths)[:-1], axis=-1)

    def score(self, encoded: Encoded) -> tuple[FloatArray, FloatArray]:
        """r and R² by voxel, shape (2, n_voxels); and by member and stimulus, shape (2, n_members, n_seen)."""
        by_voxel, by_stimulus = (
            np.empty((2, len(self.owners))),
            np.zeros((2, len(self.members), len(self.rows))),
        )

        def of_chunk(chunk: slice) -> tuple[IntArray, FloatArray]:
            shares = np.stack(
                voxel_shares(encoded.predictions[:, chunk], self.responses[:, chunk], self.folds)
            )
            by_voxel[:, chunk] = shares.mean(axis=1, dtype=np.float64)
            shares *= self.weights[chunk]
            owners, starts = np.unique(self.owners[chunk], return_index=True)
            return owners, np.add.reduceat(shares, starts, axis=2).mT

        for owners, sums in _over_chunks(of_chunk, self.responses):
            by_stimulus[:, owners] += sums
        return by_voxel, by_stimulus / self.widths[:, None]

    def fit(self, ridges: Iterable[SpectralRidge], responses: FloatArray | None = None) -> Encoded:
        return encode_voxels(ridges, self.method.move(self.responses if responses is None else responses))

    def store(self, number: int, metric: str, by_voxel: FloatArray, by_stimulus: FloatArray) -> None:
        for member, voxels, shares in zip(self.members, self.by_member(by_voxel), by_stimulus, strict=True):
            member.voxels[metric][number], member.scores[metric][number, self.rows] = voxels, shares

    def encode(self, number: int, ridge: SpectralRidge) -> None:
        encoded = self.fit([ridge])
        for metric, *found in zip(("r", "r2"), *self.score(encoded), strict=True):
            self.store(number, metric, *found)
        for member, places, losses in zip(
            self.members, self.by_member(encoded.alphas), self.by_member(encoded.losses), strict=True
        ):
            member.voxels["alpha"][number] = np.median(ridge.alphas[places], axis=0)
            member.scores["share_highest_alpha"][number] = np.mean(places == len(ridge.alphas) - 1) * (
                len(ridge.alphas) > 1
            )
            member.scores["merit"][number] = -(losses @ member.recording.reduced.weights)[
                member.split.fold_of_stimuli
            ]

    def permute(
        self,
        number: int,
        vectors: NDArray[Any],
        ridge: SpectralRidge,
        orders: IntArray,
        advance: Callable[[float], None],
    ) -> None:
        """Where folds follow the groups of all stimuli, shuffled responses are only more voxels for one fit."""
        whole = len(self.rows) == len(vectors) and not self.method.ordering.grouping.by_run
        for draws in batched_by_size(
            range(len(orders)), lambda _: self.responses.nbytes, RESPONSES_BYTES // 4 * whole
        ):
            if whole:
                responses = np.hstack([self.responses[np.argsort(orders[draw])] for draw in draws])
                responses = self.split.detrended(self.split.centred(responses))
            else:
                responses, ridge = self.responses, self.ridge(self.features(vectors, orders[draws[0]]))
            r = _correlations(self.fit([ridge], responses), responses, self.folds).reshape(len(draws), -1)
            for member, own in zip(self.members, self.by_member(r * self.weights), strict=True):
                member.scores["null"][number, draws] = own.mean(axis=1)
            advance(len(draws))

    def banded_r2(self, model: FloatArray | None, base: FloatArray) -> tuple[FloatArray, FloatArray]:
        """R² from both spaces, each with its own penalty for each voxel; from the base alone without a model."""

        def ridges() -> Iterator[SpectralRidge]:
            for share in [0.0] if model is None else MODEL_SHARES:
                spaces = [np.sqrt(1 - share) * base] + ([] if model is None else [np.sqrt(share) * model])
                yield self.ridge(np.hstack(spaces), RELATIVE_ALPHAS)

        by_voxel, by_stimulus = self.score(self.fit(ridges()))
        return by_voxel[1], by_stimulus[1]

    def space(self, representations: Representations, numbers: Iterable[int]) -> FloatArray:
        """Representations side by side with equal weight, such that the Gram diagonal has mean 1."""
        blocks = [self.features(representations.vectors(number)) for number in numbers]
        return np.hstack(
            [block / np.sqrt(len(blocks) * np.sum(block**2) / len(block) or 1) for block in blocks]
        )


def _encode_cohort(cohort: _Cohort, block: Block, orders: IntArray, advance: Callable[[float], None]) -> None:
    representations, bases = block.representations, block.bases
    tested, alone = ~representations.controls, {}
    n_fits = len(block.wanted) + tested[block.wanted].sum() * len(orders)
    step = sum(member.recording.share for member in cohort.members) / max(n_fits, 1)
    for number in block.wanted:
        vectors = representations.vectors(number)
        ridge = cohort.ridge(cohort.features(vectors))
        cohort.encode(number, ridge)
        if number in bases:
            base = cohort.space(representations, bases[number])
            if bases[number] not in alone:
                alone[bases[number]] = cohort.banded_r2(None, base)
            together = cohort.banded_r2(cohort.space(representations, [number]), base)
            cohort.store(number, "unique_r2", *map(np.subtract, together, alone[bases[number]]))
        advance(step)
        if tested[number]:
            cohort.permute(number, vectors, ridge, orders, lambda draws: advance(step * draws))


def _shared_fit(split: Split) -> list[NDArray[Any]]:
    """Arrays that are equal for two recordings if one fit serves both."""
    withheld = [part.withheld for fold in split.folds for part in (fold, *fold.inner)]
    trend = split.order.places if split.detrends else np.empty(0)
    return [split.fold_of_stimuli, *withheld, split.centring_runs, trend]


@dataclass(frozen=True)
class VoxelFacts:
    """What the tables and ceilings need of a recording's usable voxels."""

    names: pd.DataFrame  # with their positions if they have any, indexed by their column
    space: dict[str, Any] | None
    weights: FloatArray
    mean: FloatArray  # (n_stimuli,): the weighted mean of the standardised voxels; NaN where there is no response


def _scored(encoders: Encoders, method: Method) -> Scored:
    recording, voxels = encoders.recording, encoders.recording.reduced
    mean = np.full(len(recording.order.places), np.nan)
    mean[recording.rows] = (voxels.values @ voxels.weights[:, None] / len(voxels.weights))[:, 0]
    return Scored(
        recording.label | recording.counts | encoders.split.facts,
        method.by_stimulus(encoders.split),
        encoders.scores,
        encoders.voxels,
        VoxelFacts(recording.voxels, recording.space, voxels.weights, mean),
    )


def reduction(options: EncodeOptions) -> Reduce[Voxels]:
    return partial(standardised_voxels, by_variance=options.weighting == "variance")


def fit(inputs: Inputs, options: EncodeOptions) -> Iterator[tuple[Cell, Any]]:
    block = Block(inputs, options)
    with progress_bar("Encoding", len(block.participants)) as advance:
        yield from block.cells(_encoded(block, options, advance))


def _encoded(block: Block, options: EncodeOptions, advance: Callable[[float], None]) -> Iterator[Scored]:
    """Predict each recording from each representation, as it is and in each permutation."""
    method, orders = Method(options=options, ordering=block.ordering), block.exchanges()
    shape = len(block.representations), len(block.representations.stimuli)
    recordings = block.recordings(reduction(options), with_voxels=True)
    prepared = (
        _encoders(recording, method, shape, metrics_of(options), len(orders)) for recording in recordings
    )
    for batch in batched_by_size(prepared, lambda one: one.recording.reduced.values.nbytes, RESPONSES_BYTES):
        for members in cohorts(batch, lambda one: _shared_fit(one.split)):
            _encode_cohort(_Cohort(members, method), block, orders, advance)
        yield from [_scored(encoders, method) for encoders in batch]
        batch.clear()


def metrics_of(options: EncodeOptions) -> list[str]:
    return ["r", "r2", "unique_r2"] if options.beyond else ["r", "r2"]
