"""Where each held-out prediction's true vector lies among all vectors, by cosine."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from array_api_compat import array_namespace

from arcuate.numerics.arrays import SINGLE_ROUNDING, Array, FloatArray, IntArray, on_host, placed_like, slices
from arcuate.numerics.folds import Fold, fold_of_rows

# Cosines closer than this differ by rounding alone, and tie.
SAME_COSINE = 1e-9
# A squared error below this share of chance is a difference that float32 would blur.
LEAST_SINGLE_ERROR = 0.05
PRODUCTS_HELD = 4_000_000


@dataclass(frozen=True)
class Vectors:
    """One set of targets. A prediction times `right` gives its products with all of them.

    So a prediction is a vector if `right` is ``Yᵀ``, and weights on the rows if it is the kernel ``Y Yᵀ``.
    """

    right: Array  # (n_units or n, n)
    is_kernel: bool

    @cached_property
    def column_lengths(self) -> FloatArray:
        return np.sqrt(on_host(array_namespace(self.right).einsum("ij,ij->j", self.right, self.right)))

    @cached_property
    def squares(self) -> FloatArray:
        """The vectors' squared lengths."""
        return (
            on_host(array_namespace(self.right).linalg.diagonal(self.right))
            if self.is_kernel
            else self.column_lengths**2
        )

    @cached_property
    def single(self) -> tuple[Array, float]:
        """`right` in float32, and the unit in which it cannot overflow."""
        xp, unit = array_namespace(self.right), float(self.column_lengths.max()) or 1.0
        return xp.astype(self.right / unit, xp.float32), unit

    def spread_of(self, rows: IntArray) -> float:
        """Some vectors' sum of squares about their own mean."""
        taken = on_host(self.right[:, rows])
        total = taken[rows].sum() if self.is_kernel else np.sum(taken.sum(axis=1) ** 2)
        return float(self.squares[rows].sum() - total / len(rows))


@dataclass(frozen=True)
class Ranked:
    """A value for each stimulus, in the table's order, and NaN for one that no fold tests."""

    pairwise_accuracy: FloatArray
    rank: FloatArray
    squared_error: FloatArray
    chance_squared_error: FloatArray  # of predicting the training mean (zero, without an intercept)


class Tests:
    """The folds' tested rows, laid end to end as predictions are. `means` are the folds' `mean_weights`."""

    def __init__(self, folds: list[Fold], means: Array) -> None:
        self.folds, self.means, self.fold_of_stimuli = folds, means, fold_of_rows(folds)
        self.truths = np.concatenate([fold.test for fold in folds])
        self.numbers = self.fold_of_stimuli[self.truths]
        self.ends = np.cumsum([len(fold.test) for fold in folds])
        self.n_rivals = np.bincount(self.numbers)[self.numbers] - 1
        self.codes = placed_like(
            self.fold_of_stimuli.astype(np.int16 if len(folds) < 2**15 else np.int32), means
        )

    def rows_of(self, number: int) -> slice:
        return slice(int(self.ends[number]) - len(self.folds[number].test), int(self.ends[number]))

    def by_stimulus(self, values: FloatArray) -> FloatArray:
        placed = np.full(len(self.fold_of_stimuli), np.nan)
        placed[self.truths] = values
        return placed


class Ranking:
    """Predictions and candidates both have their fold's training mean taken off.

    `predictions` have a row for each tested stimulus. With `pooled_centre` they are centred before they are ranked.
    """

    def __init__(self, predictions: Array, vectors: Vectors, tests: Tests, *, pooled_centre: bool) -> None:
        self.xp = xp = array_namespace(predictions)
        self.predictions, self.vectors, self.tests = predictions, vectors, tests
        self.centres = tests.means @ vectors.right.mT
        with_centres = on_host(self.centres if vectors.is_kernel else self.centres @ vectors.right)
        centre_squares = np.vecdot(with_centres, on_host(tests.means))
        self.squares = vectors.squares - 2 * with_centres + centre_squares[:, None]  # (n_folds, n)
        largest = max(float(self.squares.max()), 0.0)
        self.scales = np.where(
            self.squares > 1e-13 * largest, 1 / np.sqrt(np.abs(self.squares) + 1e-300), 0.0
        )
        self.offsets = on_host(predictions @ self.centres.mT)[np.arange(len(tests.truths)), tests.numbers]
        self.lengths = np.sqrt(on_host(xp.vecdot(predictions, predictions)))
        typical = self.lengths * (max(vectors.squares.mean(), 0) ** 0.5 if vectors.is_kernel else 1)
        self.ties = SAME_COSINE * typical + 1e-15 * largest**0.5
        self.pooled = (
            xp.mean(predictions, axis=0) @ vectors.right - self.offsets.mean() if pooled_centre else None
        )

    def _compared(
        self, products: Array, rows: Any, true_columns: IntArray, scales: Array, margins: FloatArray
    ) -> Array:
        """2 for a closer candidate, and 1 for one within the margin, as the true one is. Overwrites `products`."""
        xp = self.xp
        products *= scales
        truth = products[np.arange(len(true_columns)), true_columns][:, None]
        margin = xp.astype(placed_like(margins[rows, None], products), products.dtype)
        return xp.astype(products > truth + margin, xp.int8) + xp.astype(products >= truth - margin, xp.int8)

    def _accuracy(self, halves_in_fold: FloatArray) -> FloatArray:
        n_rivals = self.tests.n_rivals
        return self.tests.by_stimulus(1 - (halves_in_fold - 1) / 2 / np.where(n_rivals > 0, n_rivals, np.nan))

    def pairwise_accuracy(self) -> FloatArray:
        """This alone needs only each fold's own candidates."""
        xp, tests = self.xp, self.tests
        counts = np.empty(len(tests.truths))
        for number, fold in enumerate(tests.folds):
            right, scales = (
                self.vectors.right.mT[fold.test].mT,
                placed_like(self.scales[number, fold.test], self.centres),
            )
            places = np.arange(len(fold.test))
            for part in slices(len(places), PRODUCTS_HELD // len(places) + 1):
                rows = tests.rows_of(number).start + places[part]
                products = self.predictions[rows] @ right - placed_like(self.offsets[rows, None], right)
                if self.pooled is not None:
                    products -= self.pooled[fold.test]
                halves = self._compared(products, rows, places[part], scales, self.ties)
                counts[rows] = on_host(xp.sum(halves, axis=1, dtype=xp.int32))
        return self._accuracy(counts)

    def nearest(self, n_examples: int, count: int) -> IntArray:
        """Shape (n_examples, 1 + count): evenly spaced stimuli, each with the nearest of its fold, or else -1."""
        tests, found = self.tests, np.full((n_examples, 1 + count), -1)
        rows = np.unique((np.arange(n_examples) + 0.5) * len(tests.truths) // n_examples).astype(int)
        products = (
            on_host(self.predictions[placed_like(rows, self.centres)] @ self.vectors.right)
            - self.offsets[rows, None]
        )
        products = (products if self.pooled is None else products - on_host(self.pooled)) * self.scales[
            tests.numbers[rows]
        ]
        for example, row, cosines in zip(found, rows, products, strict=False):
            candidates = tests.folds[tests.numbers[row]].test
            best = candidates[np.argsort(-cosines[candidates], kind="stable")[:count]]
            example[: 1 + len(best)] = tests.truths[row], *best
        return found

    def _among_all(self, rows: Any, right: Array, unit: float, margins: FloatArray) -> FloatArray:
        """For some rows: the halves among all and within the fold, the ties, and the error less that of chance."""
        xp, tests, dtype = self.xp, self.tests, right.dtype
        truths, numbers = tests.truths[rows], tests.numbers[rows]
        exact = self.predictions[rows]
        left = xp.astype(exact, dtype, copy=False)
        products = left @ right
        if self.vectors.is_kernel:
            change = on_host(
                xp.vecdot(products, left) - 2 * products[np.arange(len(truths)), truths]
            ) * np.float64(unit)
        else:
            change = on_host(xp.vecdot(exact, exact - 2 * self.vectors.right.mT[truths]))
        products -= xp.astype(placed_like(self.offsets[rows, None] / unit, right), dtype)
        if self.pooled is not None:
            products -= xp.astype(self.pooled / unit, dtype)
        largest = self.scales.max() or 1.0
        scales = xp.astype(placed_like(self.scales / largest, right), dtype)[numbers]
        halves = self._compared(products, rows, truths, scales, margins / unit / largest)
        same_fold = tests.codes == tests.codes[truths][:, None]
        counts = [xp.sum(part, axis=1, dtype=xp.int32) for part in (halves, halves * same_fold, halves & 1)]
        return np.stack([*map(on_host, counts), change + 2 * self.offsets[rows]])

    def ranked(self, *, single: bool) -> Ranked:
        """With `single`, products are in float32, and the rows that its rounding could change are done again."""
        tests, vectors = self.tests, self.vectors
        chance, width = self.squares[tests.numbers, tests.truths], PRODUCTS_HELD // len(tests.codes) + 1
        found, doubtful = np.empty((4, len(chance))), np.arange(len(chance))
        if single:
            # No partial sum exceeds the product of the lengths, and their rounding errors add up at random.
            columns = vectors.column_lengths + np.linalg.norm(on_host(self.centres), axis=1, keepdims=True)
            lengths = self.lengths + (0 if self.pooled is None else self.lengths.mean())
            rounding = SINGLE_ROUNDING * (4 + vectors.right.shape[0] ** 0.5) * lengths
            margins = self.ties + rounding * (columns * self.scales).max(axis=1)[tests.numbers]
            for rows in slices(len(chance), width):
                found[:, rows] = self._among_all(rows, *vectors.single, margins)
            blurred = vectors.is_kernel & (chance + found[3] < LEAST_SINGLE_ERROR * chance)
            doubtful = np.flatnonzero((found[2] != 1) | blurred)
        for part in slices(len(doubtful), width):
            found[:, doubtful[part]] = self._among_all(doubtful[part], vectors.right, 1.0, self.ties)
        others = ((found[0] - 1) / 2, np.maximum(chance + found[3], 0), chance)
        return Ranked(self._accuracy(found[1]), *map(tests.by_stimulus, others))
