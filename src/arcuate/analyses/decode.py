"""Decoding: how well each representation can be predicted from each participant's responses."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from arcuate.analyses.grouping import Grouping, make_folds
from arcuate.analyses.participants import Recording
from arcuate.analyses.representations import Representations
from arcuate.numerics.arrays import Array, FloatArray, IntArray, batched_by_size, threaded_map
from arcuate.numerics.decoding import Decoded, decode_kernels
from arcuate.numerics.folds import Fold, splits_groups
from arcuate.numerics.gram import centred_units, principal_components, unit_rows
from arcuate.numerics.intervals import mean_of_seen
from arcuate.numerics.ridge import Kernels, cheapest_ridge

RELATIVE_ALPHAS = np.logspace(-3, 4, 15)
PAPER_ALPHAS = np.logspace(-6, 1, 8)
PAPER_COMPONENTS = 256
KERNELS_BYTES = 400_000_000
SOLVERS_BYTES = 500_000_000


@dataclass(frozen=True, kw_only=True)
class Method:
    """How responses and features are prepared, split and penalised."""

    paper: bool
    grouping: Grouping
    keep_groups: bool
    cv: Any
    alphas: FloatArray | None
    standardize: bool
    components: int | None
    seed: int
    move: Callable[[FloatArray], Array]  # to the device

    def folds(self, grouping: Grouping, rows: IntArray, whose: str) -> list[Fold]:
        kept = grouping if self.keep_groups else grouping.without_groups()
        return make_folds(kept, rows, self.cv, seed=self.seed, shuffle=self.paper, whose=whose)

    def as_in_paper(self, centred: FloatArray) -> tuple[FloatArray, float]:
        scores, variance_kept = principal_components(centred, self.components or PAPER_COMPONENTS)
        return unit_rows(scores), variance_kept

    def targets(self, vectors: NDArray[Any]) -> tuple[FloatArray, float]:
        """The vectors as they are decoded, and the share of their variance that is kept."""
        centred = centred_units(vectors, standardize=self.standardize and not self.paper)
        return self.as_in_paper(centred) if self.paper else (centred, 1.0)


class Decoders:
    """One recording's decoders for every representation: their solver at first, and then their scores."""

    def __init__(self, recording: Recording[FloatArray], method: Method, n_sets: int, n_orders: int) -> None:
        name, self.rows, predictors = recording.label["participant"], recording.rows, recording.reduced
        self.label, self.counts, self.share = recording.label, dict(recording.counts), recording.share
        self.grouping = method.grouping.of_participant(name, recording.runs)
        self.folds = method.folds(self.grouping, self.rows, f'"{name}" has')
        if method.paper:
            predictors, self.counts["variance_kept"] = method.as_in_paper(predictors)
        usual = PAPER_ALPHAS if method.paper else RELATIVE_ALPHAS * np.sum(predictors**2) / len(predictors)
        self.alphas = usual if method.alphas is None else method.alphas
        self.ridge = cheapest_ridge(
            method.move(predictors),
            self.folds,
            self.alphas,
            intercept=not method.paper,
            components=None if method.paper else method.components,
            n_sets=n_sets * (1 + n_orders),
        )
        self.decoded: list[Decoded] = []
        self.target_facts: list[_TargetFacts] = []
        self.null = np.empty((n_orders, n_sets))

    def splits(self, codes: IntArray) -> bool:
        return splits_groups(self.folds, codes[self.rows])


@dataclass(frozen=True)
class _TargetFacts:
    n_units: int
    spread: float  # the mean squared distance from the mean
    variance_kept: float


def _decode_cohort(
    cohort: list[Decoders],
    representations: Representations,
    orders: IntArray,
    method: Method,
    advance: Callable[[float], None],
) -> None:
    """Score recordings that have the same stimuli, and so share every kernel."""
    rows = cohort[0].rows
    n, complete = len(rows), len(rows) == len(representations.stimuli)

    def kernel_of(number: int, taken: IntArray | slice) -> tuple[FloatArray, _TargetFacts]:
        targets, kept = method.targets(representations.vectors(number)[taken])
        kernel = targets @ targets.T
        return kernel, _TargetFacts(targets.shape[1], kernel.trace() / n - kernel.mean(), kept)

    def chunks(jobs: Sequence[Any]) -> list[list[Any]]:
        return list(batched_by_size(jobs, lambda _: 12 * n**2, KERNELS_BYTES))

    def decode_all(matrices: Sequence[FloatArray]) -> list[list[Decoded]]:
        kernels, found = Kernels([method.move(matrix) for matrix in matrices]), []
        for decoders in cohort:
            found.append(decode_kernels(decoders.ridge, kernels, paper=method.paper))
            advance(decoders.share * len(matrices) / len(representations) / (1 + len(orders)))
        return found

    def decode_chunk(numbers: list[int]) -> None:
        made = threaded_map(
            lambda number: kernel_of(number, slice(None) if complete else rows), numbers, 24 * n**2
        )
        observed = {number: kernel for number, (kernel, _) in zip(numbers, made, strict=True)}
        for decoders, decoded in zip(cohort, decode_all(list(observed.values())), strict=True):
            decoders.decoded += decoded
            decoders.target_facts += [facts for _, facts in made]

        def shuffled(job: tuple[int, int]) -> FloatArray:
            order = orders[job[0]]
            return observed[job[1]][order][:, order] if complete else kernel_of(job[1], order[rows])[0]

        for jobs in chunks([(draw, number) for number in numbers for draw in range(len(orders))]):
            for decoders, decoded in zip(
                cohort, decode_all(threaded_map(shuffled, jobs, 24 * n**2)), strict=True
            ):
                decoders.null[tuple(np.transpose(jobs))] = mean_of_seen(
                    np.array([one.pairwise_accuracy for one in decoded])
                )

    for numbers in chunks(range(len(representations))):
        decode_chunk(numbers)


def decode_recordings(
    recordings: Iterable[Recording[FloatArray]],
    representations: Representations,
    orders: IntArray,
    method: Method,
    advance: Callable[[float], None],
) -> list[Decoders]:
    """Decode each representation from each recording, as it is and in each of `orders`.

    Making a kernel costs about as much as decoding it, so recordings share kernels, as many as memory allows.
    `advance` is told of progress in participants.
    """
    prepared = (Decoders(recording, method, len(representations), len(orders)) for recording in recordings)
    everyone: list[Decoders] = []
    for batch in batched_by_size(prepared, lambda decoders: 8 * len(decoders.rows) ** 2, SOLVERS_BYTES):
        cohorts: dict[bytes, list[Decoders]] = {}
        for decoders in batch:
            cohorts.setdefault(decoders.rows.tobytes(), []).append(decoders)
        for cohort in cohorts.values():
            _decode_cohort(cohort, representations, orders, method, advance)
        for decoders in batch:
            del decoders.ridge
        everyone += batch
    return everyone
