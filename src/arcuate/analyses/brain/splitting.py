"""The folds that follow from a participant's order, and what is done to rows before they are split."""

from bisect import bisect_left
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from numbers import Integral
from typing import Any

import numpy as np

from arcuate.analyses.brain.order import FEWEST_RUNS, Order
from arcuate.errors import InputError
from arcuate.numerics.arrays import BoolArray, FloatArray, IntArray
from arcuate.numerics.drift import centred_in_runs, without_trend
from arcuate.numerics.folds import (
    Fold,
    copies_and_neighbours,
    dealt_split,
    fold_of_rows,
    merge_groups,
    nested_folds,
    splits_groups,
    splitter_split,
    stretch_split,
    training_share,
)
from arcuate.numerics.gram import unless_erased

UNSEEN = -1
# Of the rows that an inner fit would have with none withheld, it must keep the first share for the folds to be
# of use. A measured gap is narrowed until it keeps the second, as a fold's length does in 8 unbroken folds.
LEAST_SHARE, SHARE_WITH_GAP = 0.2, 0.3


@dataclass(frozen=True)
class Split:
    """One recording's folds, which hold positions among its `rows`."""

    order: Order
    rows: IntArray
    folds: list[Fold]
    kind: str  # "runs", "stories", "stretches", "shuffled", "splitter" or "given"
    gap: int = 0

    @property
    def detrends(self) -> bool:
        return self.order.detrends and self.kind != "splitter"

    @property
    def trend_places(self) -> IntArray:
        """The places along which a trend is removed, or none."""
        return self.order.places[self.rows] if self.detrends else self.rows[:0]

    def detrended(self, responses: FloatArray) -> FloatArray:
        """Features keep their trend: to take it out of both sides would leave one pattern in both."""
        return without_trend(responses, self.trend_places) if self.detrends else responses

    @cached_property
    def centring_runs(self) -> BoolArray:
        """Shape (n_rows, n_runs): the runs within which features are centred, as the responses were.

        There are none unless whole runs are held out, since the centring would then leak.
        """
        order, runs = self.order, self.order.runs
        if (
            order.shown is None
            or runs is None
            or not order.centred
            or splits_groups(self.folds, runs[self.rows])
        ):
            return np.empty((len(self.rows), 0), dtype=bool)
        return order.shown[self.rows]

    def centred(self, columns: FloatArray) -> FloatArray:
        """Columns of mean 0, centred within `centring_runs` too."""
        if not self.centring_runs.size:
            return columns
        values = centred_in_runs(columns, self.centring_runs.astype(columns.dtype))
        return unless_erased(values - values.mean(axis=0), columns)

    @cached_property
    def facts(self) -> dict[str, Any]:
        """For the table of participants."""
        grouping, folds = self.order.grouping, self.folds
        groups = (grouping.codes if grouping.name else grouping.linked)[self.rows]
        return {
            "groups": grouping.name or "",
            "n_groups": len(np.unique(groups)),
            **self.order.facts,
            "folds": self.kind,
            "gap": self.gap,
            "n_folds": len(folds),
            "n_tested": sum(len(fold.test) for fold in folds),
            "n_inner_folds": max(len(fold.inner) for fold in folds),
            "n_withheld": max(len(fold.withheld) for fold in folds),
            "detrended": self.detrends,
            "features_centred": self.centring_runs.size > 0,
            "running_text": grouping.running_text,
            "splits_groups": splits_groups(folds, groups),
            "splits_identical_texts": splits_groups(folds, grouping.texts[self.rows]),
        }

    @cached_property
    def fold_of_stimuli(self) -> IntArray:
        numbers = np.full(len(self.order.places), UNSEEN)
        numbers[self.rows] = fold_of_rows(self.folds)
        return numbers


def is_splitter(cv: Any) -> bool:
    return hasattr(cv, "split") and not isinstance(cv, str)


def _fewest_groups(n_folds: int) -> int:
    return 4 if n_folds == 2 else n_folds


def _units(order: Order, rows: IntArray, n_folds: int) -> Iterator[tuple[str, IntArray, int]]:
    """What folds could be made of, the best first: their kind, a code for each row, and the gap that they need."""
    grouping, runs = order.grouping, order.runs
    if order.source == "none":
        yield "shuffled", (grouping.codes if grouping.name else grouping.linked)[rows], order.least_gap
        return
    if grouping.name == "run":
        yield "runs", grouping.codes[rows], order.reach_across_runs
        return
    if runs is not None:
        whole = merge_groups(runs[rows], grouping.codes[rows])
        sizes = np.unique(whole, return_counts=True)[1]
        if len(sizes) >= min(_fewest_groups(n_folds), FEWEST_RUNS) and 2 * sizes.max() <= len(rows):
            yield "stories" if order.by_story else "runs", whole, order.reach_across_runs
    # Copies that shared a fold would be scattered over the order, each with a gap around it.
    if grouping.name or (order.reach if order.gap is None else order.gap):
        yield "stretches", grouping.codes[rows], order.reach
    if not grouping.name:
        yield "stretches", grouping.linked[rows], order.reach


def _check_group_count(order: Order, rows: IntArray, n_folds: int, whose: str) -> None:
    grouping = order.grouping
    n_groups = len(np.unique((grouping.codes if grouping.name else grouping.linked)[rows]))
    if n_groups < (needed := _fewest_groups(n_folds)):
        what = f'groups by "{grouping.name}"' if grouping.name else "distinct stimuli"
        fewer = (
            f"Pass --cv={n_groups}, or add stimuli."
            if n_groups >= 3
            else "Add stimuli, or choose other --groups."
        )
        raise InputError(
            f"Too few {what} for {n_folds} nested folds: {whose} {n_groups}, and {needed} are needed. {fewer}"
        )


def split_as_given(
    order: Order, rows: IntArray, given: IntArray, among: Callable[[IntArray], Split], whose: str
) -> Split:
    """`given` has the fold that tests each stimulus, or -1. The folds `among` its training rows are its inner ones.

    Training goes without the tested rows' groups, copies and neighbours.
    """
    groups, runs, folds, gaps = order.grouping.codes[rows], order.runs, [], []
    if not len(numbers := np.unique(given[rows][given[rows] >= 0])):
        raise InputError(
            f"Nothing can be tested: {whose} none of the rows of --test. Leave that participant out."
        )
    for tested in given[rows] == numbers[:, None]:
        whole_runs = runs is not None and not np.isin(runs[rows][~tested], runs[rows][tested]).any()
        reach = max(order.reach, order.least_gap) if not whole_runs else order.reach_across_runs
        gaps.append(reach if order.gap is None else order.gap)
        test = np.flatnonzero(tested)
        near = copies_and_neighbours(order.grouping.texts[rows], order.places[rows], gaps[-1])(test)
        barred = near | np.isin(groups, groups[test])
        if len(train := np.flatnonzero(~barred)) < LEAST_SHARE * (~tested).sum():
            raise InputError(
                f"--test leaves too little to train on ({len(train):,} of {len(rows):,} rows), since the others share "
                "a group or a text with a tested row, or lie beside one. Hold out whole groups in unbroken stretches "
                "or, if this is what you mean to test, pass --groups=none and --gap=0."
            )
        inner = tuple(
            Fold(train[fold.test], train[fold.train], train[fold.withheld])
            for fold in among(rows[train]).folds
        )
        folds.append(Fold(test, train, np.flatnonzero(barred & ~tested), inner))
    return Split(order, rows, folds, "given", max(gaps))


def split_rows(order: Order, rows: IntArray, cv: Any, *, seed: int, resplit: bool, whose: str) -> Split:
    """`cv` is a number of folds or a splitter. `resplit` is as in `nested_folds`, and `whose` is for messages."""
    if is_splitter(cv):
        folds = nested_folds(len(rows), splitter_split(cv, order.grouping.linked[rows]), resplit=True)
        return Split(order, rows, folds, "splitter")
    if not isinstance(cv, Integral) or int(cv) < 2:
        raise InputError(
            f"--cv cannot be {cv!r}. Give a number of folds, 2 or more, or a scikit-learn splitter."
        )
    n_folds, places, texts = int(cv), order.places[rows], order.grouping.texts[rows]
    _check_group_count(order, rows, n_folds, whose)

    def with_gap(kind: str, units: IntArray, gap: int) -> Split:
        split = (
            dealt_split(units, n_folds, seed) if kind == "shuffled" else stretch_split(units, places, n_folds)
        )
        barred = copies_and_neighbours(texts, places, gap)
        return Split(
            order, rows, nested_folds(len(rows), split, barred, resplit=resplit or n_folds == 2), kind, gap
        )

    def widest(kind: str, units: IntArray, reach: int) -> Split:
        def too_wide(gap: int) -> bool:
            return training_share(with_gap(kind, units, gap).folds) < SHARE_WITH_GAP

        if reach and too_wide(reach):
            reach = max(bisect_left(range(1, reach), True, key=too_wide), min(reach, order.least_gap))
        return with_gap(kind, units, reach)

    for kind, units, reach in _units(order, rows, n_folds):
        split = widest(kind, units, reach) if order.gap is None else with_gap(kind, units, order.gap)
        if training_share(split.folds) >= LEAST_SHARE:
            return split
    if (
        order.gap is None
        and order.least_gap
        and training_share(with_gap(kind, units, 0).folds) >= LEAST_SHARE
    ):
        raise InputError(
            f"Rows up to {order.least_gap:,} apart share their responses, and such a gap leaves too little to "
            f"train on: {whose} {len(rows):,}. Add data, or take fewer --lags or --delays."
        )
    if order.gap and training_share(with_gap(kind, units, 0).folds) >= LEAST_SHARE:
        raise InputError(
            f"A gap of {order.gap:,} leaves too little to train on: {whose} {len(rows):,} stimuli. Pass "
            f"--gap={widest(kind, units, min(order.gap, len(rows))).gap} or less, or a larger --cv."
        )
    raise InputError(
        f'The groups by "{order.grouping.name}" share most of their texts. A text that is tested is kept out of '
        "training, which leaves too little to train on. Pass --groups=none, which holds out texts with all "
        "their copies."
    )
