"""Decoding: how well each representation can be predicted from each participant's responses."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import product
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from arcuate.analyses.brain.beyond import Bases
from arcuate.analyses.brain.cells import Block, Scored, check_names, ordering_of
from arcuate.analyses.brain.decode.options import DecodeOptions
from arcuate.analyses.brain.method import Method
from arcuate.analyses.brain.protocols import PROTOCOLS
from arcuate.analyses.brain.recordings import ReducedRecording, cohorts
from arcuate.analyses.brain.splitting import Split
from arcuate.analyses.inputs import Inputs
from arcuate.analyses.representations import Representations, are_final
from arcuate.analyses.steps import Cell
from arcuate.numerics.arrays import FloatArray, IntArray, batched_by_size, threaded_map
from arcuate.numerics.decoding import THIN_TARGETS, Decoded, decode_kernels
from arcuate.numerics.gram import (
    centred_factor,
    centred_units,
    orthonormal_basis,
    principal_components,
    unit_rows,
    unless_erased,
)
from arcuate.numerics.intervals import mean_of_seen
from arcuate.numerics.ridge.choice import ridge_for_kernels
from arcuate.numerics.ridge.kernels import Kernels
from arcuate.progress import progress_bar

METRICS = ("pairwise_accuracy", "rank", "mse", "r2")
KERNELS_BYTES = 400_000_000
SOLVERS_BYTES = 500_000_000
# Regressing out as many columns as there are stimuli would leave nothing. So wide features enter by their leading
# components, of which all together have one for so many stimuli, and each at least the second number.
STIMULI_PER_COVARIATE, FEWEST_COVARIATES = 3, 12


def _reduced(centred: FloatArray, method: Method) -> tuple[FloatArray, float]:
    """As `Protocol.components` says, and the share of variance kept."""
    if method.protocol.components is None:
        return centred, 1.0
    scores, variance_kept = principal_components(centred, method.components or method.protocol.components)
    return unit_rows(scores), variance_kept


@dataclass(frozen=True)
class _Covariates:
    """What is regressed out of a representation."""

    basis: FloatArray  # (n_stimuli, n_columns): orthonormal, and spanning the constant
    variance_kept: float  # the least share of any one's variance that the basis holds


def _covariates(blocks: Sequence[NDArray[Any]], split: Split) -> _Covariates:
    n = len(split.rows)
    most = max(n // STIMULI_PER_COVARIATE // len(blocks), FEWEST_COVARIATES)
    parts = [
        principal_components(split.centred(centred_units(block, standardize=True)), most) for block in blocks
    ]
    columns = np.hstack([np.ones((n, 1)), *(scores for scores, _ in parts)])
    return _Covariates(orthonormal_basis(unit_rows(columns.T).T), min(kept for _, kept in parts))


@dataclass(frozen=True)
class _Targets:
    """A representation as it is decoded."""

    kernel: FloatArray
    thin: FloatArray | None  # the vectors themselves, if they have few units
    n_units: int
    spread: float  # the mean squared distance from the mean; NaN for a constant
    variance_kept: float
    covariates: FloatArray | None

    def reordered(self, order: IntArray) -> "_Targets":
        thin, covariates = (None if part is None else part[order] for part in (self.thin, self.covariates))
        return replace(self, kernel=self.kernel[order][:, order], thin=thin, covariates=covariates)


def _targets(vectors: NDArray[Any], covariates: FloatArray | None, split: Split, method: Method) -> _Targets:
    standardize = method.options.standardize and method.protocol.components is None
    targets = split.centred(centred_units(vectors, standardize=standardize))
    if covariates is not None:
        targets = unless_erased(targets - covariates @ (covariates.T @ targets), targets)
    targets, kept = _reduced(targets, method)
    kernel = targets @ targets.T
    thin = targets if targets.shape[1] < THIN_TARGETS * len(targets) else None
    spread = kernel.trace() / len(kernel) - kernel.mean() or np.nan
    return _Targets(kernel, thin, targets.shape[1], spread, kept, covariates)


class _Decoders:
    """One recording's solver, and the scores that it fills in."""

    def __init__(
        self, recording: ReducedRecording[FloatArray], method: Method, shape: tuple[int, int], n_orders: int
    ) -> None:
        self.rows, self.share, self.method = recording.rows, recording.share, method
        self.split = method.split(recording)
        self.facts = recording.label | recording.counts | self.split.facts
        self.arrays = method.by_stimulus(self.split)
        predictors, variance_kept = _reduced(self.split.detrended(recording.reduced), method)
        if method.protocol.components:
            self.facts["variance_kept"] = variance_kept
        self.alphas = method.penalties(predictors)
        self.ridge = ridge_for_kernels(
            method.move(predictors),
            self.split.folds,
            self.alphas,
            intercept=method.protocol.intercept,
            components=None if method.protocol.components else method.components,
            n_sets=shape[0] * (1 + n_orders),
        )
        self.scores: dict[str, NDArray[Any]] = {
            **{metric: np.full(shape, np.nan) for metric in METRICS},
            **{f"chance_{metric}": np.empty(shape[0]) for metric in METRICS},
            "alpha": np.zeros(shape, dtype=np.int16),  # for each stimulus, its fold's place in the grid
            "variance_kept": np.empty(shape[0]),
            "beyond_controls": np.full(shape, np.nan),
            "covariates_kept": np.ones(shape[0]),
            "null": np.full((shape[0], n_orders), np.nan),
        }

    def record(self, number: int, decoded: Decoded, targets: _Targets) -> None:
        error, chance_error, lengths = (
            decoded.squared_error,
            np.nanmean(decoded.chance_squared_error),
            targets.kernel.diagonal(),
        )
        # A stimulus far from the mean has a large error, but adds as much to the variance that scales the
        # score. So that part of its error is no noise in R², nor in the MSE of standardised units.
        relative = error + np.nanmean(error) * (1 - lengths / (lengths[~np.isnan(error)].mean() or 1))
        for metric, values, chance in [
            ("pairwise_accuracy", decoded.pairwise_accuracy, 0.5),
            ("rank", decoded.rank, (len(self.rows) - 1) / 2),
            (
                "mse",
                (relative if self.method.options.standardize else error) / targets.n_units,
                chance_error / targets.n_units,
            ),
            ("r2", 1 - relative / targets.spread, 1 - chance_error / targets.spread),
        ]:
            self.scores[metric][number, self.rows], self.scores[f"chance_{metric}"][number] = values, chance
        self.scores["alpha"][number] = decoded.alphas[self.arrays["fold"]]
        self.scores["variance_kept"][number] = targets.variance_kept


class _Job(NamedTuple):
    """A representation to decode, and those that are first regressed out of it."""

    number: int
    base: tuple[int, ...]
    for_verdict: bool = False  # whether it only serves the verdict on the controls


def _jobs(representations: Representations, wanted: list[int], bases: Bases) -> list[_Job]:
    jobs = [_Job(number, bases.get(number, ())) for number in wanted]
    if controls := tuple(np.flatnonzero(representations.controls).tolist()):
        judged = are_final(representations.labels) & ~representations.controls
        jobs += [_Job(number, controls, for_verdict=True) for number in wanted if judged[number]]
    return jobs


def _decode_cohort(
    cohort: list[_Decoders],
    representations: Representations,
    jobs: list[_Job],
    orders: IntArray,
    advance: Callable[[float], None],
) -> None:
    """Score recordings that have the same stimuli, prepared alike, and so share every kernel."""
    rows, split, method, tested = cohort[0].rows, cohort[0].split, cohort[0].method, ~representations.controls
    n, complete, protocol = len(rows), len(rows) == len(representations.stimuli), method.protocol
    n_fits = len(jobs) + len(orders) * sum(tested[job.number] and not job.for_verdict for job in jobs)
    only_reordered = complete and not split.centring_runs.size

    @cache
    def covariates_of(base: tuple[int, ...]) -> _Covariates:
        return _covariates([representations.vectors(number)[rows] for number in base], split)

    def targets_of(job: _Job) -> _Targets:
        vectors = representations.vectors(job.number)
        basis = covariates_of(job.base).basis if job.base else None
        return _targets(vectors if complete else vectors[rows], basis, split, method)

    def chunks(work: Iterable[Any]) -> Iterable[list[Any]]:
        return batched_by_size(work, lambda _: 12 * n**2, KERNELS_BYTES)

    def decode_all(sets: Sequence[_Targets]) -> Iterable[tuple[_Decoders, list[Decoded]]]:
        kernels = Kernels([method.move(one.kernel) for one in sets])
        are_thin = sum(one.n_units for one in sets) < THIN_TARGETS * n
        thin = [one.thin for one in sets if are_thin and one.thin is not None]
        choices = {"by_r2": protocol.chooses_by_r2, "pooled_centre": protocol.centres_predictions}
        for decoders in cohort:
            yield (
                decoders,
                decode_kernels(decoders.ridge, kernels, thin, [one.covariates for one in sets], **choices),
            )
            advance(decoders.share * len(sets) / n_fits)

    def decode_chunk(chunk: list[_Job]) -> None:
        observed = dict(zip(chunk, threaded_map(targets_of, chunk, 24 * n**2), strict=True))
        for decoders, found in decode_all(list(observed.values())):
            for job, decoded in zip(chunk, found, strict=True):
                if job.for_verdict:
                    decoders.scores["beyond_controls"][job.number, rows] = decoded.pairwise_accuracy
                else:
                    decoders.record(job.number, decoded, observed[job])
                if job.base:
                    kept = decoders.scores["covariates_kept"]
                    kept[job.number] = min(kept[job.number], covariates_of(job.base).variance_kept)

        def shuffled(draw: tuple[_Job, int]) -> _Targets:
            job, order = draw[0], orders[draw[1]]
            if only_reordered:
                return observed[job].reordered(order)
            vectors, *base = (
                representations.vectors(number)[order[rows]] for number in (job.number, *job.base)
            )
            return _targets(vectors, _covariates(base, split).basis if base else None, split, method)

        permuted = [job for job in chunk if tested[job.number] and not job.for_verdict]
        for draws in chunks(product(permuted, range(len(orders)))):
            places = tuple(np.transpose([(job.number, draw) for job, draw in draws]))
            for decoders, found in decode_all(threaded_map(shuffled, draws, 24 * n**2)):
                decoders.scores["null"][places] = mean_of_seen(
                    np.array([one.pairwise_accuracy for one in found])
                )

    for chunk in chunks(jobs):
        decode_chunk(chunk)


def _method(inputs: Inputs, options: DecodeOptions) -> Method:
    ordering, protocol = ordering_of(inputs, options), PROTOCOLS[options.protocol]
    return Method(options=options, ordering=ordering, protocol=protocol, components=options.components)


def check(inputs: Inputs, options: DecodeOptions) -> list[str]:
    _method(inputs, options).check()
    return check_names(inputs, options)


def fit(inputs: Inputs, options: DecodeOptions) -> Iterator[tuple[Cell, Any]]:
    block = Block(inputs, options)
    with progress_bar("Decoding", len(block.participants)) as advance:
        yield from block.cells(_decoded(block, _method(inputs, options), advance))


def _decoded(block: Block, method: Method, advance: Callable[[float], None]) -> Iterator[Scored]:
    """Decode each representation, less its bases, from each recording: as it is and in each permutation.

    Making a kernel costs about as much as decoding it, so recordings share kernels, as many as memory allows.
    """
    representations, orders = block.representations, block.exchanges()
    shape = len(representations), len(representations.stimuli)
    jobs = _jobs(representations, block.wanted, block.bases)
    prepared = (_Decoders(one, method, shape, len(orders)) for one in block.recordings(centred_factor))
    for batch in batched_by_size(prepared, lambda decoders: 8 * len(decoders.rows) ** 2, SOLVERS_BYTES):
        for cohort in cohorts(batch, lambda decoders: [decoders.rows, decoders.split.centring_runs]):
            _decode_cohort(cohort, representations, jobs, orders, advance)
        yield from [Scored(one.facts, one.arrays | {"alphas": one.alphas}, one.scores) for one in batch]
        batch.clear()
