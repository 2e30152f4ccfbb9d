"""Decoding: how well each representation can be predicted from each participant's responses."""

from collections.abc import Callable, Iterable, Iterator
from functools import cache, partial
from itertools import product
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from arcuate.analyses.brain.beyond import Bases
from arcuate.analyses.brain.cells import Block, Scored, check_names, ordering_of
from arcuate.analyses.brain.decode.options import DecodeOptions
from arcuate.analyses.brain.decode.searchlight import DecodingSearch
from arcuate.analyses.brain.decode.targets import Prepared, Regressors, prepared, reduced, regressors_of
from arcuate.analyses.brain.maps.searchlights import with_searchlights
from arcuate.analyses.brain.memory import check_ridge
from arcuate.analyses.brain.method import RELATIVE_ALPHAS, Method
from arcuate.analyses.brain.protocols import PROTOCOLS
from arcuate.analyses.brain.recordings import ReducedRecording, cohorts
from arcuate.analyses.brain.splitting import is_splitter
from arcuate.analyses.inputs import Inputs
from arcuate.analyses.representations import Representations, are_final
from arcuate.analyses.steps import Cell
from arcuate.data.columns import is_running
from arcuate.errors import InputError
from arcuate.numerics.arrays import FloatArray, IntArray, Outcome, batched_by_size, threaded_map
from arcuate.numerics.decoding import Targets, TargetSets, decode_sets
from arcuate.numerics.gram import Screening, centred_factor
from arcuate.numerics.intervals import mean_of_seen
from arcuate.numerics.ranking import Ranked, Ranking
from arcuate.numerics.ridge.choice import KERNEL_BYTES, Sets, Shapes, ridge_for_sets
from arcuate.numerics.ridge.columns import Advance, share_of
from arcuate.numerics.ridge.kernels import KernelRidge
from arcuate.progress import progress_bar

METRICS = ("pairwise_accuracy", "rank", "mse", "r2")
N_EXAMPLES, N_NEAREST = 5, 3
TARGETS_BYTES = 500_000_000
SOLVERS_BYTES = 500_000_000
# For each value of a set of columns: itself, its copy among the others, its prediction and its float32 copy.
COLUMN_BYTES = 28
# Fewer sets than make so many products, times the stimuli cubed, are ranked in float64 alone.
FEWEST_SINGLE_PRODUCTS = 2e9


class _Decoders:
    """One recording's solver, and the scores that it fills in."""

    def __init__(
        self,
        recording: ReducedRecording[FloatArray],
        method: Method,
        sets: Sets,
        shape: tuple[int, int],
        n_orders: int,
    ) -> None:
        self.rows, self.share, self.method = recording.rows, recording.share, method
        self.split = method.split(recording)
        self.facts = recording.label | recording.counts | self.split.facts
        self.arrays = method.by_stimulus(self.split)
        predictors, variance_kept = reduced(self.split.detrended(recording.reduced), method)
        if method.protocol.components:
            self.facts["variance_kept"] = variance_kept
        self.alphas = method.penalties(predictors)
        self.ridge = ridge_for_sets(
            method.move(predictors),
            self.split.folds,
            self.alphas,
            sets,
            intercept=method.protocol.intercept,
            components=None if method.protocol.components else method.components,
        )
        self.scores: dict[str, NDArray[Any]] = {
            **{metric: np.full(shape, np.nan) for metric in METRICS},
            **{f"chance_{metric}": np.empty(shape[0]) for metric in METRICS},
            "alpha": np.zeros(shape, dtype=np.int16),  # for each stimulus, its fold's place in the grid
            "nearest": np.full((shape[0], N_EXAMPLES, 1 + N_NEAREST), -1, dtype=np.int32),
            "variance_kept": np.empty(shape[0]),
            "beyond_controls": np.full(shape, np.nan),
            "covariates_kept": np.ones(shape[0]),
            "null": np.full((shape[0], n_orders), np.nan),
        }

    def decode(
        self, targets: TargetSets, score: Callable[[int, Ranking], Outcome], advance: Advance
    ) -> tuple[IntArray, list[Outcome]]:
        protocol, advance = self.method.protocol, share_of(advance, self.share * len(targets.sets))
        return decode_sets(
            self.ridge,
            targets,
            score,
            by_r2=protocol.chooses_by_r2,
            pooled_centre=protocol.centres_predictions,
            advance=advance,
        )

    def record(self, number: int, ranked: Ranked, alphas: IntArray, targets: Prepared) -> None:
        error, tested = ranked.squared_error, ~np.isnan(ranked.squared_error)
        chance_error, mean_square = ranked.chance_squared_error[tested].mean(), targets.squares[tested].mean()
        spread = mean_square - targets.centre_square or np.nan
        # A stimulus far from the mean has a large error, but adds as much to the variance that scales the
        # score. So that part of its error is no noise in R², nor in the MSE of standardised units.
        relative = error + error[tested].mean() * (1 - targets.squares / (mean_square or 1))
        for metric, values, chance in [
            ("pairwise_accuracy", ranked.pairwise_accuracy, 0.5),
            ("rank", ranked.rank, (len(self.rows) - 1) / 2),
            (
                "mse",
                (relative if self.method.options.standardize else error) / targets.n_units,
                chance_error / targets.n_units,
            ),
            ("r2", 1 - relative / spread, 1 - chance_error / spread),
        ]:
            self.scores[metric][number, self.rows], self.scores[f"chance_{metric}"][number] = values, chance
        self.scores["alpha"][number] = alphas[self.arrays["fold"]]
        self.scores["variance_kept"][number] = targets.variance_kept


class _Decoding(NamedTuple):
    """A representation to decode, and those that are first regressed out of it."""

    number: int
    base: tuple[int, ...]
    for_verdict: bool = False  # whether it only serves the verdict on the controls


def _jobs(representations: Representations, wanted: list[int], bases: Bases) -> list[_Decoding]:
    jobs = [_Decoding(number, bases.get(number, ())) for number in wanted]
    if controls := tuple(np.flatnonzero(representations.controls).tolist()):
        judged = are_final(representations.labels) & ~representations.controls
        jobs += [_Decoding(number, controls, for_verdict=True) for number in wanted if judged[number]]
    return jobs


def _permuted(jobs: Iterable[_Decoding], representations: Representations) -> list[_Decoding]:
    controls = representations.controls
    return [job for job in jobs if not (controls[job.number] or job.for_verdict)]


def _decode_cohort(
    cohort: list[_Decoders],
    representations: Representations,
    jobs: list[_Decoding],
    orders: IntArray,
    advance: Advance,
) -> None:
    """Score recordings that have the same stimuli, prepared alike, and so share every set of targets."""
    rows, split, method = cohort[0].rows, cohort[0].split, cohort[0].method
    n, complete = len(rows), len(rows) == len(representations.stimuli)
    advance = share_of(advance, 1 / max(len(jobs) + len(orders) * len(_permuted(jobs, representations)), 1))
    by_kernel = [isinstance(decoders.ridge, KernelRidge) for decoders in cohort]
    prepare = partial(prepared, split=split, method=method, kernel=any(by_kernel), columns=not all(by_kernel))
    single = len(jobs) * n**3 >= FEWEST_SINGLE_PRODUCTS

    @cache
    def regressors(base: tuple[int, ...]) -> Regressors:
        return regressors_of([representations.vectors(number)[rows] for number in base], split)

    def targets_of(job: _Decoding) -> Prepared:
        vectors = representations.vectors(job.number)
        return prepare(
            vectors if complete else vectors[rows], regressors(job.base).basis if job.base else None
        )

    def bytes_of(job: _Decoding) -> int:
        width = min(representations.n_units(job.number), n)
        for_kernel = KERNEL_BYTES * n if any(by_kernel) else 0
        for_columns = 0 if all(by_kernel) else COLUMN_BYTES * width
        return n * (for_kernel + for_columns)

    def decode_observed(chunk: list[_Decoding], observed: list[Prepared]) -> None:
        def score(place: int, ranking: Ranking) -> Any:
            if chunk[place].for_verdict:
                return ranking.pairwise_accuracy()
            return ranking.ranked(single=single), ranking.nearest(N_EXAMPLES, N_NEAREST)

        targets = TargetSets([observation.targets for observation in observed], method.move)
        for decoders in cohort:
            chosen, scores = decoders.decode(targets, score, advance)
            for job, found, alphas, observation in zip(chunk, scores, chosen.T, observed, strict=True):
                if job.for_verdict:
                    decoders.scores["beyond_controls"][job.number, rows] = found
                else:
                    decoders.record(job.number, found[0], alphas, observation)
                    decoders.scores["nearest"][job.number] = np.where(found[1] < 0, -1, rows[found[1]])
                if job.base:
                    kept = decoders.scores["covariates_kept"]
                    kept[job.number] = min(kept[job.number], regressors(job.base).variance_kept)

    def decode_permuted(draws: list[tuple[_Decoding, int]], observed: dict[_Decoding, Prepared]) -> None:
        def shuffled(draw: tuple[_Decoding, int]) -> Targets:
            job, order = draw[0], orders[draw[1]]
            if complete and not split.centring_runs.size:
                return observed[job].targets.reordered(order)
            vectors, *base = (
                representations.vectors(number)[order[rows]] for number in (job.number, *job.base)
            )
            return prepare(vectors, regressors_of(base, split).basis if base else None).targets

        targets = TargetSets(threaded_map(shuffled, draws, 2 * bytes_of(draws[0][0])), method.move)
        places = tuple(np.transpose([(job.number, draw) for job, draw in draws]))
        for decoders in cohort:
            _, accuracies = decoders.decode(targets, lambda _, ranking: ranking.pairwise_accuracy(), advance)
            decoders.scores["null"][places] = mean_of_seen(np.array(accuracies))

    for chunk in batched_by_size(jobs, bytes_of, TARGETS_BYTES):
        observed = dict(
            zip(chunk, threaded_map(targets_of, chunk, 2 * max(map(bytes_of, chunk))), strict=True)
        )
        decode_observed(chunk, list(observed.values()))
        every_draw = product(_permuted(chunk, representations), range(len(orders)))
        for draws in batched_by_size(every_draw, lambda draw: bytes_of(draw[0]), TARGETS_BYTES):
            decode_permuted(draws, observed)
        observed.clear()


def _sets(jobs: list[_Decoding], representations: Representations, method: Method, n_orders: int) -> Sets:
    most = method.protocol.components and (method.components or method.protocol.components)
    widths = [min(representations.n_units(job.number), most or np.inf) for job in jobs]
    permuted = set(_permuted(jobs, representations))
    counts = [1 + n_orders * (job in permuted) for job in jobs]
    return Sets(
        count=max(sum(counts), 1),
        n_ranked=sum(not job.for_verdict for job in jobs),
        n_units=float(np.dot(widths, counts)) / max(sum(counts), 1),
        weighed_apart=method.protocol.chooses_by_r2,
        bytes_at_once=TARGETS_BYTES,
    )


def _predictors(block: Block, responses: NDArray[Any], screening: Screening) -> FloatArray:
    """The responses' factor, once it is known that they can be decoded."""
    n_rows, n_voxels = len(screening.rows), int(screening.usable.sum())
    n_units = max(map(block.representations.n_units, block.wanted), default=1)
    n_columns = min(n_voxels, n_rows)
    check_ridge(
        f"Decoding {n_units:,} units from {n_voxels:,} voxels",
        Shapes.usual(n_rows, n_columns, len(RELATIVE_ALPHAS), width=2),
        8 * n_columns + COLUMN_BYTES * min(n_units, n_rows),
    )
    return centred_factor(responses, screening)


def _method(inputs: Inputs, options: DecodeOptions) -> Method:
    ordering, protocol = ordering_of(inputs, options), PROTOCOLS[options.protocol]
    return Method(options=options, ordering=ordering, protocol=protocol, components=options.components)


def check(inputs: Inputs, options: DecodeOptions) -> list[str]:
    method = _method(inputs, options)
    has_groups = method.ordering.grouping.name and not (
        isinstance(options.groups, str) and options.groups == "auto"
    )
    if (
        method.protocol.shuffles_stimuli
        and is_running(inputs.stimuli)
        and not (has_groups or is_splitter(options.cv))
    ):
        raise InputError(
            "--protocol=paper would deal single words or samples into folds, each beside its neighbours, which "
            "inflates the scores. Leave it out, or name whole --groups to deal."
        )
    method.check()
    return check_names(inputs, options)


def fit(inputs: Inputs, options: DecodeOptions) -> Iterator[tuple[Cell, Any]]:
    block = Block(inputs, options)
    with progress_bar("Decoding", len(block.participants)) as advance:
        method = _method(inputs, options)
        fitted, search = _decoded(block, method, advance), partial(DecodingSearch, block, method)
        yield from block.cells(
            with_searchlights(fitted, block, options.searchlight, (METRICS[0], 0.5), search)
        )


def _decoded(block: Block, method: Method, advance: Advance) -> Iterator[Scored]:
    """Decode each representation, less its bases, from each recording: as it is and in each permutation.

    Making a kernel costs about as much as decoding it, so recordings share kernels, as many as memory allows.
    """
    representations, orders = block.representations, block.exchanges()
    shape = len(representations), len(representations.stimuli)
    jobs = _jobs(representations, block.wanted, block.bases)
    sets = _sets(jobs, representations, method, len(orders))
    solvers = (
        _Decoders(recording, method, sets, shape, len(orders))
        for recording in block.recordings(partial(_predictors, block))
    )
    regresses = any(job.base for job in jobs)

    def preparation(decoders: _Decoders) -> list[NDArray[Any]]:
        split = decoders.split
        return [split.rows, split.centring_runs, *([split.trend_places] if regresses else [])]

    for batch in batched_by_size(solvers, lambda decoders: decoders.ridge.held_bytes, SOLVERS_BYTES):
        for cohort in cohorts(batch, preparation):
            _decode_cohort(cohort, representations, jobs, orders, advance)
        yield from [
            Scored(decoders.facts, decoders.arrays | {"alphas": decoders.alphas}, decoders.scores)
            for decoders in batch
        ]
        batch.clear()
