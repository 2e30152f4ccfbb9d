"""The order of one participant's stimuli, and how far their responses depend on it.

Folds, gaps, intervals, permutations and RSA's pairs all follow from this one object.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from statistics import median_high
from typing import Any, Literal

import numpy as np
import pandas as pd
import xarray as xr

from arcuate.analyses.brain.grouping import Grouping
from arcuate.analyses.brain.presentation import joined_runs, presentation_ranks, shown_in_runs
from arcuate.data.columns import is_running
from arcuate.data.labelled import row_coords, stimuli_of
from arcuate.errors import InputError
from arcuate.numerics.arrays import BoolArray, IntArray
from arcuate.numerics.drift import Series
from arcuate.numerics.folds import stretches
from arcuate.numerics.permutation import group_exchanges, group_shifts

# The reach is at most this many times shorter than the table, and there are at least so many stretches.
FEWEST_STRETCHES = 8
FEWEST_RUNS = 4
SAMPLED_COLUMNS, PROBED_ROWS = 512, 16
# A run's mean below this share of the responses' spread is zero up to rounding.
CENTRED = 1e-5


@dataclass(frozen=True, kw_only=True, eq=False)
class Order:
    """Every array has an entry for each stimulus.

    Attributes
    ----------
    source
        What gave the order. With "table" it is only assumed, and with "none" it means nothing.
    places
        The stimuli's ranks in that order.
    shown
        Shape (n_stimuli, n_runs): the scanner runs, if they are known.
    centred
        Whether the responses were centred within those runs.
    reach, reach_across_runs
        Up to how many places apart the responses to different groups, and in different runs, are alike.
    trend
        Whether the responses follow a smooth course throughout.
    gap
        The user's, which replaces the reach in keeping neighbours apart.
    least_gap
        Up to how many places apart rows are known to share part of a response, whatever the reach seems to be.
    by_story
        Whether `shown` has stories, and no runs.
    """

    grouping: Grouping
    source: Literal["presentation", "runs", "table", "none"]
    places: IntArray
    shown: BoolArray | None = None
    centred: bool = False
    reach: int = 0
    reach_across_runs: int = 0
    trend: bool = False
    gap: int | None = None
    least_gap: int = 0
    by_story: bool = False

    @cached_property
    def runs(self) -> IntArray | None:
        return None if self.shown is None else joined_runs(self.shown)

    @property
    def detrends(self) -> bool:
        """Whether the responses lose their trend. Whoever sets the gap decides alone how rows are kept apart."""
        return self.trend and self.gap is None

    @property
    def facts(self) -> dict[str, Any]:
        return {"order": self.source, "reach": self.reach, "trend": self.trend}


@dataclass(frozen=True, kw_only=True)
class Ordering:
    """What the stimuli and the options say of every participant's order.

    `shuffle` disowns any order, and `table_is_shuffled` only the table's. `overlap` gives `Order.least_gap` from
    the lags of the responses, if they have any.
    """

    grouping: Grouping
    shuffle: bool = False
    table_is_shuffled: bool = False
    centred_runs: bool = False
    gap: int | None = None
    overlap: Callable[[np.ndarray | None], int] = lambda _: 0
    given_folds: IntArray | None = None  # the fold that tests each stimulus, or -1

    def of_table(self) -> Order:
        """The order of a participant who has no labels of their own, and whose responses are independent."""
        source: Any = "none" if self.shuffle or self.table_is_shuffled else "table"
        return Order(
            grouping=self.grouping, source=source, places=np.arange(len(self.grouping.codes)), gap=self.gap
        )

    def of_participant(self, name: str, responses: xr.DataArray, columns: IntArray) -> Order:
        """`responses` have the rows of the stimuli. Their order is measured in some of `columns`."""
        sample = _sample(responses.values, columns)
        seen, labels = np.isfinite(sample).any(axis=1), stimuli_of(responses)
        labels = pd.DataFrame(index=range(len(sample))) if labels is None else labels
        shown = shown_in_runs(labels, seen)
        if by_story := shown is None and (stories := self.grouping.stories) is not None:
            shown = (stories[:, None] == np.unique(stories)) & seen[:, None]
            shown = shown[:, shown.any(axis=0)]
        order = replace(
            self.of_table(),
            shown=shown,
            centred=self._centred(sample, shown),
            least_gap=self.overlap(responses["lag"].values if "lag" in responses.coords else None),
            by_story=by_story,
        )
        order = replace(order, grouping=self.grouping.of_participant(name, order.runs))
        if self.shuffle:
            return order
        order = _placed(order, presentation_ranks(labels), seen)
        if self.table_is_shuffled and order.source != "presentation":
            if self.gap:
                raise InputError(
                    f'--gap needs the order of presentation, and that of "{name}" is not known: these data are '
                    'not in it. Add a "trial" or "onset" column, or leave --gap out.'
                )
            return order
        sequence, runs = np.argsort(order.places), order.runs
        series, most = Series(sample[sequence]), int(seen.sum()) // FEWEST_STRETCHES
        reach = series.reach(self.grouping.codes[sequence], most)
        return replace(
            order,
            reach=max(reach, order.least_gap),
            reach_across_runs=series.reach(runs[sequence], reach) if reach and runs is not None else 0,
            trend=reach > 0 and series.has_trend(),
        )

    def _centred(self, sample: np.ndarray, shown: BoolArray | None) -> bool:
        if shown is None or shown.shape[1] < 2:
            return False
        values = np.nan_to_num(sample, posinf=0, neginf=0)
        means = shown.T @ values.astype(np.float64) / shown.sum(axis=0)[:, None]
        return self.centred_runs or bool(np.abs(means).max() < CENTRED * values.std())


def _sample(responses: np.ndarray, columns: IntArray) -> np.ndarray:
    """Columns spread over those that vary, since a volume may be empty nearly everywhere."""
    if len(columns) > SAMPLED_COLUMNS:
        some_rows = responses[:: 1 + len(responses) // PROBED_ROWS]
        varying = columns[(np.fmax.reduce(some_rows) > np.fmin.reduce(some_rows))[columns]]
        columns = varying if len(varying) else columns
    return responses[:, columns[:: 1 + (len(columns) - 1) // SAMPLED_COLUMNS]]


def _placed(order: Order, ranks: np.ndarray | None, seen: BoolArray) -> Order:
    """In the order of presentation if it is known, else of the runs, else of the table."""
    source = order.source
    if ranks is not None:
        # A stimulus that was seen but has no time follows the row before it.
        source, ranks = "presentation", np.where(seen, pd.Series(ranks).ffill().fillna(-1), np.inf)
    elif order.shown is not None:
        ranks = np.where(seen, order.shown.argmax(axis=1), np.inf)
        if len(np.unique(joined_runs(order.shown)[seen])) >= FEWEST_RUNS:
            source = "runs"
    else:
        return order
    return replace(order, source=source, places=np.argsort(np.argsort(ranks, kind="stable")))


def are_sorted(features: np.ndarray, groups: IntArray) -> bool:
    """Whether neighbouring groups have alike features, in the first of an array of shape (..., n_stimuli, n_units)."""
    return Series(features.reshape(-1, *features.shape[-2:])[0, :, :SAMPLED_COLUMNS]).reach(groups, 1) > 0


def with_presentation(responses: xr.DataArray) -> xr.DataArray:
    """Note a participant's own order as `presented`, before the stimuli's columns replace their labels."""
    labels = row_coords(responses)
    table = pd.DataFrame(labels)
    ranks = None if is_running(table) else presentation_ranks(table)
    return responses if ranks is None else responses.assign_coords(presented=("stimulus", ranks))


def shared_stretches(groups: IntArray, places: IntArray, reaches: Sequence[int]) -> IntArray:
    """Sets of stimuli that are nearly independent of each other, the same for all participants.

    These are stretches of twice the typical reach, where that is longer than the groups. `places` are one
    participant's: if the others had an order of their own, their drift is noise between participants.
    """
    reach = median_high(reaches)
    if not reach:
        return groups
    return stretches(groups, places, max(FEWEST_STRETCHES, len(groups) // (2 * reach)))


def exchanges(grouping: Grouping, orders: Sequence[Order], count: int, seed: int) -> IntArray:
    """Shape (count, n_stimuli): the permutations of all participants, or none if too few exist.

    A stimulus with a copy outside its group stays in place, so that copies remain copies on both sides.
    """
    places = orders[0].places
    sequence = np.argsort(places)
    moving, reaches = sequence[~grouping.strays[sequence]], [order.reach for order in orders]
    if (reach := median_high(reaches)) and (
        shifts := group_shifts(grouping.linked, moving, reach, count, seed)
    ) is not None:
        return shifts
    return group_exchanges(
        grouping.linked, shared_stretches(grouping.linked, places, reaches), moving, count, seed
    )
