"""Decoding: how well each representation can be predicted from each participant's responses."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from arcuate.analyses.method import Method
from arcuate.analyses.participants import Recording, cohorts
from arcuate.analyses.parts import Part, stacked
from arcuate.analyses.representations import Representations
from arcuate.numerics.arrays import FloatArray, IntArray, batched_by_size, threaded_map
from arcuate.numerics.decoding import THIN_TARGETS, Decoded, decode_kernels
from arcuate.numerics.gram import centred_units, principal_components, unit_rows
from arcuate.numerics.intervals import mean_of_seen
from arcuate.numerics.ridge import Kernels, cheapest_ridge

METRICS = ("pairwise_accuracy", "rank", "mse", "r2")
PAPER_COMPONENTS = 256
KERNELS_BYTES = 400_000_000
SOLVERS_BYTES = 500_000_000


def _as_in_paper(centred: FloatArray, method: Method) -> tuple[FloatArray, float]:
    scores, variance_kept = principal_components(centred, method.components or PAPER_COMPONENTS)
    return unit_rows(scores), variance_kept


@dataclass(frozen=True)
class _Targets:
    """A representation as it is decoded."""

    kernel: FloatArray
    thin: FloatArray | None  # the vectors themselves, if they have few units
    n_units: int
    spread: float  # the mean squared distance from the mean; NaN for a constant
    variance_kept: float

    def reordered(self, order: IntArray) -> "_Targets":
        return replace(
            self, kernel=self.kernel[order][:, order], thin=None if self.thin is None else self.thin[order]
        )


def _targets(vectors: NDArray[Any], method: Method) -> _Targets:
    targets, kept = centred_units(vectors, standardize=method.standardize and not method.paper), 1.0
    if method.paper:
        targets, kept = _as_in_paper(targets, method)
    kernel = targets @ targets.T
    thin = targets if targets.shape[1] < THIN_TARGETS * len(targets) else None
    return _Targets(
        kernel, thin, targets.shape[1], kernel.trace() / len(kernel) - kernel.mean() or np.nan, kept
    )


class _Decoders:
    """One recording's solver, and the scores that it fills in."""

    def __init__(
        self, recording: Recording[FloatArray], method: Method, shape: tuple[int, int], n_orders: int
    ) -> None:
        self.rows, self.share, self.method = recording.rows, recording.share, method
        self.split, predictors = method.split(recording), recording.reduced
        self.facts = recording.label | recording.counts | self.split.facts
        if method.paper:
            predictors, self.facts["variance_kept"] = _as_in_paper(predictors, method)
        self.alphas = method.penalties(predictors)
        self.ridge = cheapest_ridge(
            method.move(predictors),
            self.split.folds,
            self.alphas,
            intercept=not method.paper,
            components=None if method.paper else method.components,
            n_sets=shape[0] * (1 + n_orders),
        )
        self.scores: dict[str, NDArray[Any]] = {
            **{metric: np.full(shape, np.nan) for metric in METRICS},
            **{f"chance_{metric}": np.empty(shape[0]) for metric in METRICS},
            "alpha": np.zeros(shape, dtype=np.int16),  # for each stimulus, its fold's place in the grid
            "variance_kept": np.empty(shape[0]),
            "null": np.full((shape[0], n_orders), np.nan),
        }

    def record(self, number: int, decoded: Decoded, targets: _Targets) -> None:
        error, chance_error, lengths = (
            decoded.squared_error,
            decoded.chance_squared_error.mean(),
            targets.kernel.diagonal(),
        )
        # A stimulus far from the mean has a large error, but adds as much to the variance that scales the
        # score. So that part of its error is no noise in R², nor in the MSE of standardised units.
        relative = error + error.mean() * (1 - lengths / (lengths.mean() or 1))
        for metric, values, chance in [
            ("pairwise_accuracy", decoded.pairwise_accuracy, 0.5),
            ("rank", decoded.rank, (len(self.rows) - 1) / 2),
            (
                "mse",
                (relative if self.method.standardize else error) / targets.n_units,
                chance_error / targets.n_units,
            ),
            ("r2", 1 - relative / targets.spread, 1 - chance_error / targets.spread),
        ]:
            self.scores[metric][number, self.rows], self.scores[f"chance_{metric}"][number] = values, chance
        self.scores["alpha"][number] = decoded.alphas[self.split.arrays["fold"]]
        self.scores["variance_kept"][number] = targets.variance_kept


def _decode_cohort(
    cohort: list[_Decoders],
    representations: Representations,
    orders: IntArray,
    advance: Callable[[float], None],
) -> None:
    """Score recordings that have the same stimuli, and so share every kernel."""
    rows, method, tested = cohort[0].rows, cohort[0].method, ~representations.controls
    n, complete = len(rows), len(rows) == len(representations.stimuli)

    def targets_of(number: int, taken: IntArray | slice = slice(None) if complete else rows) -> _Targets:
        return _targets(representations.vectors(number)[taken], method)

    def chunks(jobs: Iterable[Any]) -> Iterable[list[Any]]:
        return batched_by_size(jobs, lambda _: 12 * n**2, KERNELS_BYTES)

    def decode_all(sets: Sequence[_Targets]) -> Iterable[tuple[_Decoders, list[Decoded]]]:
        kernels = Kernels([method.move(one.kernel) for one in sets])
        are_thin = sum(one.n_units for one in sets) < THIN_TARGETS * n
        thin = [one.thin for one in sets if are_thin and one.thin is not None]
        for decoders in cohort:
            yield decoders, decode_kernels(decoders.ridge, kernels, thin, paper=method.paper)
            advance(decoders.share * len(sets) / (len(tested) + tested.sum() * len(orders)))

    def decode_chunk(numbers: list[int]) -> None:
        observed = dict(zip(numbers, threaded_map(targets_of, numbers, 24 * n**2), strict=True))
        for decoders, found in decode_all(list(observed.values())):
            for number, decoded in zip(numbers, found, strict=True):
                decoders.record(number, decoded, observed[number])

        def shuffled(job: tuple[int, int]) -> _Targets:
            number, order = job[0], orders[job[1]]
            return observed[number].reordered(order) if complete else targets_of(number, order[rows])

        for jobs in chunks(
            (number, draw) for number in numbers if tested[number] for draw in range(len(orders))
        ):
            for decoders, found in decode_all(threaded_map(shuffled, jobs, 24 * n**2)):
                accuracies = np.array([decoded.pairwise_accuracy for decoded in found])
                decoders.scores["null"][tuple(np.transpose(jobs))] = mean_of_seen(accuracies)

    for numbers in chunks(range(len(representations))):
        decode_chunk(numbers)


def decode_recordings(
    recordings: Iterable[Recording[FloatArray]],
    representations: Representations,
    orders: IntArray,
    method: Method,
    advance: Callable[[float], None],
) -> Part:
    """Decode each representation from each recording, as it is and in each of `orders`.

    Making a kernel costs about as much as decoding it, so recordings share kernels, as many as memory allows.
    `advance` is told of progress in participants.
    """
    inputs, shape = representations.check_and_hash(), (len(representations), len(representations.stimuli))
    prepared = (_Decoders(recording, method, shape, len(orders)) for recording in recordings)
    everyone: list[_Decoders] = []
    for batch in batched_by_size(prepared, lambda decoders: 8 * len(decoders.rows) ** 2, SOLVERS_BYTES):
        for cohort in cohorts(batch, lambda decoders: [decoders.rows]):
            _decode_cohort(cohort, representations, orders, advance)
        for decoders in batch:
            del decoders.ridge
        everyone += batch
    return Part(
        pd.DataFrame([decoders.facts for decoders in everyone]),
        representations.labels,
        representations.stimuli,
        stacked([decoders.split.arrays | {"alphas": decoders.alphas} for decoders in everyone]),
        stacked([decoders.scores for decoders in everyone]),
        inputs,
    )
