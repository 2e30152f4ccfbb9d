"""Sums over sets of rows, from the sums of a few blocks: a training set's is the total less those of its folds."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from arcuate.numerics.arrays import Array, IntArray, slices
from arcuate.numerics.folds import Fold

# No more rows than this are copied at once.
MOST_ROWS = 4096


@dataclass(frozen=True)
class RowSet:
    """Some rows, as whole blocks and the few rows that differ."""

    from_total: bool  # whether it is the total less `blocks`, or their sum
    blocks: list[int]
    added: IntArray
    removed: IntArray


class Blocks:
    """The outer folds' tests, or with a single outer fold its inner ones', if they have `fewest` rows."""

    def __init__(self, folds: list[Fold], n_rows: int, fewest: int) -> None:
        self.codes = np.full(n_rows, -1)
        self.rows: list[IntArray] = []
        for fold in [*folds, *folds[0].inner]:
            if len(rows := fold.test[self.codes[fold.test] < 0]) >= max(fewest, 1):
                self.codes[rows] = len(self.rows)
                self.rows.append(rows)

    def describe(self, rows: IntArray) -> RowSet:
        inside = np.bincount(rows, minlength=len(self.codes)) > 0
        from_total = 2 * len(rows) > len(inside)
        # The rows in no block count as one more, which only the total holds.
        whole = np.array([*(inside[block].mean() > 0.5 for block in self.rows), from_total])
        covered = whole[self.codes]
        blocks = np.flatnonzero(whole != from_total).tolist()
        return RowSet(
            from_total, blocks, np.flatnonzero(inside & ~covered), np.flatnonzero(covered & ~inside)
        )


class RowSums:
    """`of_rows` gives an array that adds over disjoint sets of rows."""

    def __init__(self, blocks: Blocks, of_rows: Callable[[IntArray], Array]) -> None:
        self._of_rows = of_rows
        self._blocks = [self._directly(rows) for rows in blocks.rows]
        self._total = self._directly(np.flatnonzero(blocks.codes < 0))
        for block in self._blocks:
            self._total += block

    def _directly(self, rows: IntArray) -> Array:
        total = self._of_rows(rows[:MOST_ROWS])
        for part in slices(len(rows), MOST_ROWS)[1:]:
            total += self._of_rows(rows[part])
        return total

    def of(self, rows: RowSet) -> Array:
        """A new array."""
        total: Any = self._total * float(rows.from_total)
        for block in rows.blocks:
            if rows.from_total:
                total -= self._blocks[block]
            else:
                total += self._blocks[block]
        if len(rows.added):
            total += self._directly(rows.added)
        if len(rows.removed):
            total -= self._directly(rows.removed)
        return total
