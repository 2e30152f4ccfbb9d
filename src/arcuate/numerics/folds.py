"""Nested cross-validation folds that keep groups of rows together."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from arcuate.errors import InputError
from arcuate.numerics.arrays import IntArray

# From the group of each row to the rows of each test set.
Split = Callable[[IntArray], list[IntArray]]


@dataclass(frozen=True)
class Fold:
    """An outer fold. Its inner test sets partition its training rows; all hold positions in the whole table."""

    test: IntArray
    train: IntArray
    inner_tests: list[IntArray]


def nested_folds(groups: IntArray, split: Split) -> list[Fold]:
    """Split all rows, and then each training set, in the same way."""
    folds = []
    for test in split(groups):
        train = np.setdiff1d(np.arange(len(groups)), test)
        folds.append(Fold(test, train, [train[rows] for rows in split(groups[train])]))
    return folds


def fold_of_rows(folds: list[Fold]) -> IntArray:
    numbers = np.empty(len(folds[0].test) + len(folds[0].train), dtype=np.intp)
    for number, fold in enumerate(folds):
        numbers[fold.test] = number
    return numbers


def block_split(n_folds: int, seed: int | None = None) -> Split:
    """Whole groups in the order of their codes, or shuffled if there is a seed, cut into equal runs.

    With a group for each row, these are the folds of scikit-learn's ``KFold``.
    """

    def split(groups: IntArray) -> list[IntArray]:
        codes = np.unique(groups)
        if seed is not None:
            codes = np.random.RandomState(seed).permutation(codes)
        return [
            np.flatnonzero(np.isin(groups, part)) for part in np.array_split(codes, min(n_folds, len(codes)))
        ]

    return split


def splitter_split(splitter: Any) -> Split:
    """The folds of a scikit-learn splitter, if every row is tested once and trained on otherwise."""

    def split(groups: IntArray) -> list[IntArray]:
        rows = np.arange(len(groups))
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "The groups parameter is ignored")
            try:
                pairs = list(splitter.split(rows[:, None], None, groups))
            except (ValueError, TypeError) as error:
                raise InputError(f"cv={splitter} cannot split {len(rows)} stimuli: {error}") from error
        partitions = [np.concatenate([test for _, test in pairs]), *map(np.concatenate, pairs)]
        if len(pairs) < 2 or not all(np.array_equal(np.sort(parts), rows) for parts in partitions):
            raise InputError(
                f"cv={splitter} does not test each stimulus exactly once while training on all the others. "
                "Use a splitter that does, such as KFold or GroupKFold, or give a number of folds."
            )
        return [np.sort(test) for _, test in pairs]

    return split


def merge_groups(groups: IntArray, *others: IntArray) -> IntArray:
    """Join groups that share a code in any of `others`. A joined group keeps the lowest of its codes."""
    while True:
        merged = groups
        for codes in (*others, groups):
            lowest = np.full(codes.max() + 1, groups.max())
            np.minimum.at(lowest, codes, merged)
            merged = lowest[codes]
        if np.array_equal(merged, groups):
            return groups
        groups = merged


def splits_groups(folds: list[Fold], groups: IntArray) -> bool:
    """Whether some group has rows on both sides of an outer fold."""
    return any(np.isin(groups[fold.test], groups[fold.train]).any() for fold in folds)
