"""Intervals and tests for a proportion, which stay within 0 and 1 and have a width at both ends."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import stdtr, stdtrit

from arcuate.numerics.arrays import FloatArray
from arcuate.numerics.intervals import CONFIDENCE


class Proportion(NamedTuple):
    """`size` is how many independent observations it is worth, and `df` says how well that is known."""

    share: FloatArray
    size: FloatArray
    df: FloatArray

    @classmethod
    def of(
        cls, share: ArrayLike, variance: ArrayLike, df: ArrayLike, n_groups: ArrayLike, n_rows: int
    ) -> "Proportion":
        """With Korn and Graubard's effective size. At 0 or 1, which show no variance, that is the groups'."""
        share, variance = np.asarray(share, dtype=float), np.asarray(variance, dtype=float)
        binomial = share * (1 - share)
        size = np.where(binomial > 0, binomial / np.maximum(variance, 1e-30), n_groups)
        return cls(share, np.minimum(size, n_rows), np.asarray(df, dtype=float))

    def interval(self) -> tuple[FloatArray, FloatArray]:
        """Wilson's."""
        pull = stdtrit(self.df, (1 + CONFIDENCE) / 2) ** 2 / self.size
        centre = (self.share + pull / 2) / (1 + pull)
        reach = np.sqrt(pull * self.share * (1 - self.share) + pull**2 / 4) / (1 + pull)
        return np.clip(centre - reach, 0, self.share), np.clip(centre + reach, self.share, 1)

    def p_above(self, chance: ArrayLike) -> FloatArray:
        """One-sided, by the score test of which the interval is the inverse."""
        chance = np.asarray(chance, dtype=float)
        error = np.sqrt(np.maximum(chance * (1 - chance), 1e-30) / self.size)
        return stdtr(self.df, (chance - self.share) / error)
