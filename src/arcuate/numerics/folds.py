"""Nested cross-validation folds, as plain sets of rows. Making them takes time linear in the rows."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from arcuate.errors import InputError
from arcuate.numerics.arrays import BoolArray, IntArray

# From some rows to the test sets that partition them.
Partition = Callable[[IntArray], list[IntArray]]
# From a test set to a mask over all rows: those that a fit for it may not see, the test set's own among them.
Barred = Callable[[IntArray], BoolArray]

# An inner fold that the outer one has left less of than this is too small to judge a penalty.
SMALLEST_INNER_SHARE = 0.25


@dataclass(frozen=True)
class Fold:
    """Rows that are tested, trained on, or `withheld` from both. All are positions in the whole table.

    An outer fold's three sets partition the table, and those of each of its `inner` folds partition its `train`.
    """

    test: IntArray
    train: IntArray
    withheld: IntArray
    inner: tuple["Fold", ...] = ()

    @cached_property
    def left_out(self) -> IntArray:
        """The rows that the fit goes without, the tested ones first."""
        return np.concatenate([self.test, self.withheld])


def nested_folds(n_rows: int, split: Partition, barred: Barred | None = None, *, resplit: bool) -> list[Fold]:
    """Outer folds whose inner folds are the other outer ones, or with `resplit` a new split of the training rows.

    Without `resplit`, inner fold j of outer fold i trains on the same rows as inner fold i of outer fold j.
    """

    def with_bars(tests: list[IntArray]) -> list[tuple[IntArray, BoolArray]]:
        return [(test, barred(test) if barred else np.bincount(test, minlength=n_rows) > 0) for test in tests]

    def held_out(test: IntArray, bars: BoolArray, among: IntArray) -> Fold:
        return Fold(test, among[~bars[among]], np.setdiff1d(among[bars[among]], test, assume_unique=True))

    rows, folds = np.arange(n_rows), []
    outer = with_bars(split(rows))
    for test, bars in outer:
        fold = held_out(test, bars, rows)
        inner = [
            held_out(left, inner_bars, fold.train)
            for whole, inner_bars in (with_bars(split(fold.train)) if resplit else outer)
            if len(left := whole[~bars[whole]]) >= SMALLEST_INNER_SHARE * len(whole)
        ]
        folds.append(replace(fold, inner=tuple(inner)))
    return folds


def copies_and_neighbours(texts: IntArray, places: IntArray, gap: int) -> Barred:
    """Bars the rows that share a code of `texts` with a test row, or lie within `gap` of its place."""

    def barred(test: IntArray) -> BoolArray:
        tested = np.bincount(texts[test], minlength=texts.max() + 1) > 0
        end = places.max() + 1
        tested_before = np.cumsum(np.bincount(places[test] + 1, minlength=end + 1))
        near = tested_before[np.minimum(places + gap + 1, end)] > tested_before[np.maximum(places - gap, 0)]
        return tested[texts] | near

    return barred


def training_share(folds: list[Fold]) -> float:
    """The least share of its training rows that an inner fit keeps, of those that it would have with none withheld."""
    if not all(fold.inner for fold in folds):
        return 0.0
    return min(
        len(inner.train) / max(len(inner.train) + len(inner.withheld) + len(fold.withheld), 1)
        for fold in folds
        for inner in fold.inner
    )


def fold_of_rows(folds: list[Fold]) -> IntArray:
    """The fold that tests each row, or -1."""
    numbers = np.full(len(folds[0].left_out) + len(folds[0].train), -1, dtype=np.intp)
    for number, fold in enumerate(folds):
        numbers[fold.test] = number
    return numbers


def stretches(groups: IntArray, places: IntArray, count: int) -> IntArray:
    """Each row's stretch, of `count` that are as equal as whole groups allow. Groups follow their first places.

    With a group for each row, these are the folds of scikit-learn's ``KFold``.
    """
    in_order = groups[np.argsort(places, kind="stable")]
    codes, firsts, sizes = np.unique(in_order, return_index=True, return_counts=True)
    sequence, count = np.argsort(firsts), min(count, len(codes))
    middles = np.cumsum(sizes[sequence]) - sizes[sequence] / 2
    earlier = np.arange(1, count)
    cuts = np.searchsorted(
        middles, earlier * (len(groups) // count) + np.minimum(earlier, len(groups) % count)
    )
    # Beside a large group, cuts move so that no stretch is empty.
    cuts = np.maximum.accumulate(np.clip(cuts - earlier, 0, len(codes) - count)) + earlier
    return np.searchsorted(cuts, np.argsort(sequence), side="right")[np.searchsorted(codes, groups)]


def stretch_split(groups: IntArray, places: IntArray, n_folds: int) -> Partition:
    """Unbroken stretches of whole groups."""

    def split(rows: IntArray) -> list[IntArray]:
        numbers = stretches(groups[rows], places[rows], n_folds) if len(rows) else rows
        return [rows[numbers == number] for number in np.unique(numbers)]

    return split


def dealt_split(groups: IntArray, n_folds: int, seed: int) -> Partition:
    """Whole groups dealt at random, as by scikit-learn's shuffled ``GroupKFold``."""

    def split(rows: IntArray) -> list[IntArray]:
        codes = np.random.RandomState(seed).permutation(np.unique(groups[rows]))
        return [rows[np.isin(groups[rows], part)] for part in np.array_split(codes, n_folds) if len(part)]

    return split


def splitter_split(splitter: Any, groups: IntArray) -> Partition:
    """The folds of a scikit-learn splitter, if every row is tested once and trained on otherwise."""

    def split(rows: IntArray) -> list[IntArray]:
        numbers = np.arange(len(rows))
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "The groups parameter is ignored")
            try:
                pairs = list(splitter.split(numbers[:, None], None, groups[rows]))
            except (ValueError, TypeError) as error:
                raise InputError(f"cv={splitter} cannot split {len(rows)} stimuli: {error}") from error
        partitions = [np.concatenate([test for _, test in pairs]), *map(np.concatenate, pairs)]
        if len(pairs) < 2 or not all(np.array_equal(np.sort(parts), numbers) for parts in partitions):
            raise InputError(
                f"cv={splitter} does not test each stimulus exactly once while training on all the others. "
                "Use a splitter that does, such as KFold or GroupKFold, or give a number of folds."
            )
        return [rows[np.sort(test)] for _, test in pairs]

    return split


def merge_groups(groups: IntArray, links: IntArray) -> IntArray:
    """Join groups that share a code of `links`. A joined group keeps the lowest of its codes."""
    if not straddling(links, groups).any():
        return groups
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    n_codes = groups.max() + 1
    n_nodes = n_codes + links.max() + 1
    graph = coo_array((np.ones(len(groups)), (groups, n_codes + links)), shape=(n_nodes, n_nodes))
    components = connected_components(graph, directed=False)[1]
    return np.unique(components, return_index=True)[1][components[groups]]


def straddling(codes: IntArray, groups: IntArray) -> BoolArray:
    """The rows whose code is also found in another group."""
    some_group = np.empty(codes.max() + 1, dtype=groups.dtype)
    some_group[codes] = groups
    return np.isin(codes, codes[some_group[codes] != groups])


def splits_groups(folds: list[Fold], groups: IntArray) -> bool:
    """Whether some group is both tested and trained on in an outer fold."""
    return any(np.isin(groups[fold.test], groups[fold.train]).any() for fold in folds)
