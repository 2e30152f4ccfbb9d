"""The items' scores in many representations at once, and their tests. NaN marks an item that one of them leaves out."""

from collections.abc import Iterator
from dataclasses import fields

import numpy as np

from arcuate.analyses.designs.options import Shuffling
from arcuate.analyses.designs.words import Mask
from arcuate.analyses.pairs.items import Items
from arcuate.numerics.arrays import FloatArray, IntArray
from arcuate.numerics.contrasts import PairedTest, contrast_scores, max_t_p, paired_test

# An angle of 1e-5: well above float32's rounding, and far below any real edit.
IDENTICAL = 1 - 5e-11


def fisher_z(cosines: FloatArray) -> FloatArray:
    """NaN where z would be infinite."""
    return np.arctanh(np.where(np.abs(cosines) < IDENTICAL, cosines, np.nan))


def alike(masks: Mask) -> Iterator[IntArray]:
    """Columns of `masks` that agree, and which can therefore be tested as one batch."""
    numbers: dict[bytes, list[int]] = {}
    for number, column in enumerate(masks.T):
        numbers.setdefault(column.tobytes(), []).append(number)
    return map(np.array, numbers.values())


def scores_with_gaps(values: FloatArray, weights: FloatArray) -> FloatArray:
    """As `contrast_scores`, with NaN wherever an item lacks a value that the contrast weighs."""
    lacking = (weights != 0).astype(float) @ np.isnan(values) > 0
    return np.where(lacking, np.nan, contrast_scores(np.nan_to_num(values), weights))


def mean_tests(scores: FloatArray, items: Items) -> PairedTest:
    """The test of each mean of `scores`, of shape (n_items, ...). All NaN where under two items have a score."""
    columns = scores.reshape(len(scores), -1)
    kept = ~np.isnan(columns)
    found = {field.name: np.full(columns.shape[1], np.nan) for field in fields(PairedTest)}
    for numbers in alike(kept):
        if (rows := kept[:, numbers[0]]).sum() > 1:
            test = paired_test(columns[np.ix_(rows, numbers)], items.overlap(rows))
            for name, values in found.items():
                values[numbers] = getattr(test, name)
    return PairedTest(**{name: values.reshape(scores.shape[1:]) for name, values in found.items()})


def corrected_p(scores: FloatArray, discount: FloatArray, shuffling: Shuffling) -> FloatArray:
    """Max-t p in each family, for `scores` of shape (n_items, n_tests, n_families).

    `discount` is that of their tests. Where it is NaN there is no test, and the family is that much smaller.
    """
    tested = ~np.isnan(discount)
    known = np.where(tested, np.nan_to_num(scores), 0)[~np.isnan(scores).all(axis=(1, 2))]
    if not len(known):
        return np.full(discount.shape, np.nan)
    p = max_t_p(known, shuffling.permutations, shuffling.seed, np.nan_to_num(discount))
    return np.where(tested, p, np.nan)
