"""Representational similarity: how alike two sets of distances between the same stimuli are."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from arcuate.analyses.grouping import Grouping
from arcuate.analyses.inference import StimulusScores, cells_of
from arcuate.analyses.participants import Recording, cohorts
from arcuate.analyses.representations import Representations
from arcuate.errors import InputError
from arcuate.numerics.arrays import FloatArray, IntArray, batched_by_size, threaded_map
from arcuate.numerics.dissimilarity import correlation_ready, dissimilarities, stimulus_shares
from arcuate.numerics.gram import Screening, centred_units, screened_gram

HELD_BYTES = 600_000_000
FEWEST_PAIRS = 3


@dataclass(frozen=True, kw_only=True)
class Geometry:
    """How distances are taken and compared."""

    distance: str
    ranked: bool
    standardize: bool

    def check_width(self, n_columns: int, whose: str) -> None:
        if self.distance != "euclidean" and n_columns < (3 if self.distance == "correlation" else 2):
            raise InputError(
                f"{whose} only {n_columns} usable column{'s' * (n_columns != 1)}, and the {self.distance} "
                "distance between so few numbers says no more than their sign. Pass --distance euclidean, "
                "or use more columns."
            )

    def of_responses(self, responses: NDArray[Any], screening: Screening) -> FloatArray:
        """Distances of shape (n, n). Voxels are never rescaled: they may be principal components."""
        self.check_width(int(screening.usable.sum()), "The responses have")
        euclidean = self.distance == "euclidean"
        gram = screened_gram(
            responses,
            screening,
            centre=self.standardize or euclidean,
            centre_rows=self.distance == "correlation",
        )
        return dissimilarities(gram, euclidean=euclidean)

    def of_vectors(self, vectors: NDArray[Any], pairs: NDArray[np.bool_]) -> FloatArray:
        """The distances at `pairs`, ready to be correlated."""
        euclidean = self.distance == "euclidean"
        rows = (
            centred_units(vectors, standardize=self.standardize)
            if self.standardize or euclidean
            else vectors.astype(np.float64)
        )
        if self.distance == "correlation":
            rows -= rows.mean(axis=1, keepdims=True)
        return correlation_ready(
            dissimilarities(rows @ rows.T, euclidean=euclidean)[pairs], ranked=self.ranked
        )


def pairs_across(groups: IntArray) -> NDArray[np.bool_]:
    """The upper triangle, without the pairs that share a group."""
    pairs = np.triu(groups[:, None] != groups)
    if pairs.sum() < FEWEST_PAIRS:
        raise InputError(
            f"RSA needs at least {FEWEST_PAIRS} pairs of stimuli from different groups, and there are "
            f"{pairs.sum()}. Add stimuli, or choose other --groups."
        )
    return pairs


def between_models(representations: Representations, geometry: Geometry) -> pd.DataFrame:
    """A row for each pair of cells: the mean correlation over pairs of their runs, distinct runs for one cell."""
    cells, runs = cells_of(representations.labels.drop(columns="control", errors="ignore"))
    n, counts = len(representations.stimuli), np.array([len(rows) for rows in runs])
    pairs = pairs_across(np.arange(n))

    def summed_runs(block: list[int]) -> FloatArray:
        sums = np.zeros((len(block), pairs.sum()))

        def add_up(row: int) -> None:
            for number in runs[block[row]]:
                sums[row] += geometry.of_vectors(representations.vectors(number), pairs)

        threaded_map(add_up, range(len(block)), 40 * n**2)
        return sums

    # The sum of correlations over pairs of runs is the inner product of the sums over runs.
    totals = np.zeros((len(cells), len(cells)))
    blocks = list(batched_by_size(range(len(cells)), lambda _: 4 * n**2, HELD_BYTES))
    for place, block in enumerate(blocks):
        sums = summed_runs(block)
        for other in blocks[place:]:
            totals[np.ix_(block, other)] = sums @ (sums if other is block else summed_runs(other)).T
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
    rows: IntArray
    groups: IntArray  # of those rows
    distances: FloatArray  # at `pairs_across(groups)`


def brain_distances(
    recordings: Iterable[Recording[FloatArray]], grouping: Grouping, geometry: Geometry
) -> list[BrainDistances]:
    everyone = []
    for one in recordings:
        own = grouping.of_participant(one.label["participant"], one.runs)
        # The copies of a filler would count its distance to every other stimulus many times over.
        used = ~(own.strays[one.rows] & pd.Series(own.texts[one.rows]).duplicated().to_numpy())
        rows = one.rows[used]
        distances = one.reduced if used.all() else one.reduced[np.ix_(used, used)]
        ready = correlation_ready(distances[pairs_across(own.linked[rows])], ranked=geometry.ranked)
        everyone.append(BrainDistances(one.label, one.counts, rows, own.linked[rows], ready))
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
    grouping: Grouping,
    geometry: Geometry,
) -> tuple[FloatArray, FloatArray]:
    """Shares of shape (n_cohort, n_numbers, n_seen), and correlations of shape (n_orders, n_cohort, n_numbers)."""
    rows, pairs = cohort[0].rows, pairs_across(cohort[0].groups)
    brains = np.stack([one.distances for one in cohort])

    def models_at(taken: IntArray) -> FloatArray:
        return np.stack(
            threaded_map(
                lambda number: geometry.of_vectors(representations.vectors(number)[taken], pairs),
                numbers,
                40 * pairs.size,
            )
        )

    models = _squares(models_at(rows), pairs)
    shares = np.concatenate([stimulus_shares(_squares(brain[None], pairs), models) for brain in brains])
    # Exchanging whole groups maps the pairs that are used onto themselves, so their ranks need not be taken again.
    same_pairs = np.array_equal(cohort[0].groups, grouping.linked)
    by_pair, (first, second) = np.ascontiguousarray(models.reshape(len(numbers), -1).T), np.nonzero(pairs)
    null = np.empty((len(orders), *shares.shape[:2]))
    for row, order in zip(null, orders, strict=True):
        shuffled = (
            by_pair.take(order[first] * len(rows) + order[second], axis=0)
            if same_pairs
            else models_at(order[rows]).T
        )
        row[:] = brains @ shuffled
    return shares, null


def against_brains(
    everyone: list[BrainDistances],
    representations: Representations,
    orders: IntArray | None,
    grouping: Grouping,
    geometry: Geometry,
    advance: Callable[[float], None],
) -> StimulusScores:
    """Correlate each recording with each representation, as it is and in each of `orders`."""
    n = len(representations.stimuli)
    drawn = np.empty((0, n), dtype=int) if orders is None else orders
    shares = np.full((len(everyone), len(representations), n), np.nan)
    null = np.empty((len(drawn), *shares.shape[:2]))
    for places in map(
        np.array, cohorts(range(len(everyone)), lambda at: [everyone[at].rows, everyone[at].groups])
    ):
        cohort = [everyone[place] for place in places]
        for numbers in batched_by_size(range(len(representations)), lambda _: 20 * n**2, HELD_BYTES):
            found = _against_cohort(cohort, representations, numbers, drawn, grouping, geometry)
            (
                shares[np.ix_(places, np.array(numbers), cohort[0].rows)],
                null[:, places[:, None], numbers],
            ) = found
            advance(len(places) * len(numbers) / shares[..., 0].size)
    return StimulusScores(
        pd.DataFrame([one.label for one in everyone]),
        representations.labels,
        {"rho": shares},
        grouping.clusters,
        null=None if orders is None else null,
        chance={"rho": np.zeros(shares.shape[:2])},
    )


def agreements(everyone: list[BrainDistances], n_stimuli: int, geometry: Geometry) -> FloatArray:
    """Each recording's correlation with the mean of the other participants in its region, over shared pairs."""

    def places_of(one: BrainDistances) -> IntArray:
        first, second = np.nonzero(pairs_across(one.groups))
        return one.rows[first] * n_stimuli + one.rows[second]

    def on_one_scale(one: BrainDistances) -> FloatArray:
        return np.nan_to_num(one.distances) * np.sqrt(len(one.distances))

    found = np.full(len(everyone), np.nan)
    for region in dict.fromkeys(one.label.get("region") for one in everyone):
        members = {place: one for place, one in enumerate(everyone) if one.label.get("region") == region}
        total, count = np.zeros((2, n_stimuli**2))
        for one in members.values():
            places = places_of(one)
            total[places] += on_one_scale(one)
            count[places] += 1
        for place, one in members.items():
            places = places_of(one)
            if (shared := count[places] > 1).sum() >= FEWEST_PAIRS:
                own = on_one_scale(one)[shared]
                others = (total[places[shared]] - own) / (count[places[shared]] - 1)
                found[place] = correlation_ready(own, ranked=geometry.ranked) @ correlation_ready(
                    others, ranked=geometry.ranked
                )
    return found
