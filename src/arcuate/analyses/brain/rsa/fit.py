"""Representational similarity: how alike two sets of distances between the same stimuli are."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from arcuate.analyses.brain.arranging import arranged
from arcuate.analyses.brain.cells import Block, Scored, check_names, ordering_of
from arcuate.analyses.brain.inference import cells_of
from arcuate.analyses.brain.maps.searchlights import with_searchlights
from arcuate.analyses.brain.order import Order
from arcuate.analyses.brain.recordings import ReducedRecording, cohorts
from arcuate.analyses.brain.rsa.geometry import (
    FEWEST_PAIRS,
    Geometry,
    Pairs,
    chosen_pairs,
    pairs_across,
)
from arcuate.analyses.brain.rsa.memory import BYTES_BETWEEN_MODELS, check_room, check_room_for_vectors
from arcuate.analyses.brain.rsa.options import RsaOptions
from arcuate.analyses.brain.rsa.repetitions import Trials, check_repeated
from arcuate.analyses.brain.rsa.searchlight import RsaSearch
from arcuate.analyses.inputs import Inputs
from arcuate.analyses.representations import Representations
from arcuate.analyses.steps import Cell, Summary
from arcuate.errors import InputError
from arcuate.numerics.arrays import (
    WORKSPACE_BYTES,
    FloatArray,
    IntArray,
    batched_by_size,
    slices,
    thread_count,
    threaded_map,
)
from arcuate.numerics.dissimilarity import (
    inner_products,
    stimulus_shares,
)
from arcuate.numerics.drift import without_trend
from arcuate.progress import progress_bar

HELD_BYTES = 600_000_000


def between_models(representations: Representations, geometry: Geometry) -> pd.DataFrame:
    """A row for each pair of cells: the mean correlation over pairs of their runs, distinct runs for one cell."""
    cells, runs = cells_of(representations.labels.drop(columns="control", errors="ignore"))
    n, counts = len(representations.stimuli), np.array([len(rows) for rows in runs])
    pairs = Pairs(pairs_across(np.arange(n)))

    length, bytes_each = n * (n - 1) // 2, BYTES_BETWEEN_MODELS * n**2

    def summed_runs(numbers: IntArray) -> FloatArray:
        total = geometry.of_vectors(representations.vectors(numbers[0]), pairs)
        for number in numbers[1:]:
            total += geometry.of_vectors(representations.vectors(number), pairs)
        return total

    def sums() -> Iterator[FloatArray]:
        for some in slices(len(runs), max(1, min(4 * thread_count(), WORKSPACE_BYTES // bytes_each))):
            yield from threaded_map(summed_runs, runs[some], bytes_each)

    check_room_for_vectors(len(cells), length)
    # The sum of correlations over pairs of runs is the inner product of the sums over runs.
    totals = inner_products(sums(), length)
    n_pairs = np.outer(counts, counts) - np.diag(counts)
    first, second = np.nonzero(np.triu(n_pairs))
    rho = (totals - np.diag(counts))[first, second] / n_pairs[first, second]
    sides = [cells.iloc[first], cells.iloc[second].add_prefix("other_")]
    table = pd.concat([side.reset_index(drop=True) for side in sides], axis=1)
    return table.assign(rho=rho.clip(-1, 1), n_run_pairs=n_pairs[first, second])


@dataclass(frozen=True)
class BrainDistances:
    """One recording's distances, ready to be correlated."""

    label: dict[str, str]
    counts: dict[str, Any]
    order: Order
    rows: IntArray
    pairs: Pairs  # among those rows
    distances: FloatArray


def brain_distances(
    recordings: Iterable[ReducedRecording[FloatArray]], geometry: Geometry
) -> list[BrainDistances]:
    """`reduced` holds each recording's inner products."""
    everyone = []
    shared: dict[bytes, Pairs] = {}
    for recording in recordings:
        used, pairs, facts = chosen_pairs(recording.order, recording.rows)
        pairs = shared.setdefault(b"".join(array.tobytes() for array in pairs.arrays), pairs)
        gram = recording.reduced if used.all() else recording.reduced[np.ix_(used, used)]
        if facts["detrended"]:
            places = recording.order.places[recording.rows[used]]
            gram = without_trend(without_trend(gram, places).T, places)
        ready = geometry.of_gram(gram, pairs)
        everyone.append(
            BrainDistances(
                recording.label, recording.counts | facts, recording.order, recording.rows[used], pairs, ready
            )
        )
    return everyone


def _squares(condensed: FloatArray, pairs: NDArray[np.bool_]) -> FloatArray:
    squares = np.zeros((len(condensed), *pairs.shape), dtype=condensed.dtype)
    for square, values in zip(squares, condensed, strict=True):
        square[pairs] = square.T[pairs] = values
    return squares


def _against_cohort(
    cohort: list[BrainDistances],
    representations: Representations,
    numbers: list[int],
    orders: IntArray,
    geometry: Geometry,
) -> tuple[FloatArray, FloatArray]:
    """Shares of shape (n_cohort, n_numbers, n_seen), and correlations of shape (n_orders, n_cohort, n_numbers)."""
    rows, pairs = cohort[0].rows, cohort[0].pairs.mask
    brains = np.stack([member.distances for member in cohort])

    def models_at(taken: IntArray) -> FloatArray:
        return np.stack(
            threaded_map(
                lambda number: geometry.of_vectors(representations.vectors(number)[taken], cohort[0].pairs),
                numbers,
                40 * pairs.size,
            )
        )

    models = _squares(models_at(rows), pairs)
    shares = np.concatenate([stimulus_shares(_squares(brain[None], pairs), models) for brain in brains])
    if not len(orders):
        return shares, np.empty((0, *shares.shape[:2]))
    only_reordered = len(rows) == len(representations.stimuli) and cohort[0].pairs.places is None
    used = (pairs | pairs.T).ravel()
    by_pair, (first, second) = np.ascontiguousarray(models.reshape(len(numbers), -1).T), np.nonzero(pairs)
    null = np.empty((len(orders), *shares.shape[:2]))
    for row, order in zip(null, orders, strict=True):
        moved = order[first] * len(rows) + order[second]
        # Where an exchange maps the pairs that are used onto themselves, their ranks need not be taken again.
        shuffled = (
            by_pair.take(moved, axis=0) if only_reordered and used[moved].all() else models_at(order[rows]).T
        )
        row[:] = brains @ shuffled
    return shares, null


def geometry_of(options: RsaOptions) -> Geometry:
    return Geometry(
        distance=options.distance,
        ranked=options.method == "spearman",
        standardize=options.standardize,
        noise=options.noise,
    )


def check(inputs: Inputs, options: RsaOptions) -> list[str]:
    if inputs.brain and not (grouping := ordering_of(inputs, options).grouping).by_run:
        # A few stimuli of each group show whether there are enough pairs, without a matrix of all.
        groups = pd.Series(grouping.linked)
        pairs_across(groups.groupby(groups).head(FEWEST_PAIRS).sort_values().to_numpy()[: FEWEST_PAIRS**2])
    if options.distance == "crossnobis":
        check_repeated(arranged(inputs, options).brain)
    return check_names(inputs, options)


def fit(inputs: Inputs, options: RsaOptions) -> Iterator[tuple[Cell, Any]]:
    geometry = geometry_of(options)
    check_room(inputs, options)
    if not inputs.brain:
        yield Cell(), _without_brain(inputs.features().extended(inputs.controls), geometry)
        return
    block = Block(inputs, options)
    geometry.check_features(block.representations)
    with progress_bar("Correlating", len(block.participants)) as advance:
        fitted, search = (
            _against_brains(block, geometry, advance),
            partial(RsaSearch, block, geometry, chosen_pairs, Trials(block)),
        )
        yield from block.cells(with_searchlights(fitted, block, options.searchlight, ("rho", 0), search))


def _without_brain(representations: Representations, geometry: Geometry) -> Summary:
    geometry.check_features(representations)
    inputs = representations.facts()
    if len(representations) < 2:
        raise InputError("RSA needs two things to compare. Give a second model, several layers, or a brain.")
    scores = between_models(representations, geometry)
    return Summary({"scores": scores}, {"inputs": inputs, "labels": list(representations.labels)})


def _against_brains(block: Block, geometry: Geometry, advance: Callable[[float], None]) -> Iterator[Scored]:
    """Correlate each recording with each representation, as it is and in each permutation."""
    if geometry.distance == "crossnobis":
        crossvalidated = partial(Trials(block).crossvalidated, noise=geometry.noise)
        everyone = brain_distances(
            map(crossvalidated, block.recordings(lambda *_: None, with_voxels=True)), geometry
        )
    else:
        everyone = brain_distances(block.recordings(geometry.of_responses), geometry)
    representations = block.representations
    orders = block.exchanges(recording.order for recording in everyone)
    n, groups = len(representations.stimuli), block.ordering.grouping.clusters
    shares = np.full((len(everyone), len(representations), n), np.nan)
    null = np.empty((len(orders), *shares.shape[:2]))
    for members in cohorts(range(len(everyone)), lambda at: [everyone[at].rows, *everyone[at].pairs.arrays]):
        cohort, places = [everyone[place] for place in members], np.array(members)
        for numbers in batched_by_size(block.wanted, lambda _: 20 * n**2, HELD_BYTES):
            found, permuted = _against_cohort(cohort, representations, numbers, orders, geometry)
            shares[np.ix_(places, np.array(numbers), cohort[0].rows)] = found
            null[:, places[:, None], numbers] = permuted
            advance(len(block.participants) * len(places) * len(numbers) / len(everyone) / len(block.wanted))
    for place, recording in enumerate(everyone):
        yield Scored(
            recording.label | recording.counts,
            {"place": recording.order.places, "own_group": groups},
            {"rho": shares[place], "chance_rho": np.zeros(len(representations)), "null": null[:, place].T},
            details=(recording.rows, recording.pairs.mask, recording.distances),
        )
