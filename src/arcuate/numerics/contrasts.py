"""Contrasts between the cells of a repeated-measures design: paired tests, and Tukey's pooled ones."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache

import numpy as np
from numpy.polynomial import Chebyshev
from scipy import special

from arcuate.numerics.anova import BLOCK, effect_basis, effects, f_test
from arcuate.numerics.arrays import FloatArray
from arcuate.numerics.permutation import count_as_extreme, p_from_count
from arcuate.numerics.shared_words import Overlap

# A wider range of standard normals has a chance below 1e-170.
WIDEST_RANGE = 40.0


@dataclass(frozen=True)
class PairedTest:
    """Tests of mean differences, each with its own error. Arrays have shape (n_contrasts, n_tables).

    `items_se` is what `se` would be if the items were independent, and the only source of noise.
    """

    estimate: FloatArray
    se: FloatArray
    df: FloatArray | int
    items_se: FloatArray
    n_items: FloatArray | int

    @property
    def t(self) -> FloatArray:
        with np.errstate(divide="ignore", invalid="ignore"):
            return self.estimate / self.se

    @property
    def d_z(self) -> FloatArray:
        with np.errstate(divide="ignore", invalid="ignore"):
            return self.estimate / self.items_se / np.sqrt(self.n_items)

    @property
    def discount(self) -> FloatArray:
        """What `max_t_p` must scale the evidence by, for flips of independent items to give this test's p.

        NaN where all the items have one value other than 0, which is one observation repeated.
        """
        items_df = self.n_items - 1
        with np.errstate(divide="ignore", invalid="ignore"):
            worth = special.stdtrit(items_df, special.stdtr(self.df, -np.abs(self.t)))
            usual = self.estimate / self.items_se
            # The flips' statistic is proportional to 1 / √(1 + df / t²).
            ratio = np.sqrt((1 + items_df / usual**2) / (1 + items_df / worth**2))
        discount = np.where(self.se > self.items_se, np.fmin(ratio, 1), 1.0)
        return np.where(np.isinf(usual) | np.isnan(self.estimate), np.nan, discount)

    def with_noise(self, variance: FloatArray, df: FloatArray) -> "PairedTest":
        """With a further, independent source of noise, and Satterthwaite's degrees of freedom."""
        adds = (variance > 1e-20 * self.se**2) & (self.se > 0)
        total = self.se**2 + variance
        with np.errstate(divide="ignore", invalid="ignore"):
            joint_df = np.minimum(total**2 / (self.se**4 / self.df + variance**2 / df), self.df)
        return replace(self, se=np.where(adds, np.sqrt(total), self.se), df=np.where(adds, joint_df, self.df))

    @property
    def margin(self) -> FloatArray:
        """Half the width of the 95% interval."""
        return special.stdtrit(self.df, 0.975) * self.se

    def equivalence_p(self, bound: float) -> FloatArray:
        """The larger p of two one-sided tests that the difference lies within `bound` of zero."""
        with np.errstate(divide="ignore", invalid="ignore"):
            return special.stdtr(self.df, (np.abs(self.estimate) - bound) / self.se)


def contrast_scores(values: FloatArray, weights: FloatArray) -> FloatArray:
    """Each item's value of each contrast, with what is only rounding set to zero.

    Parameters
    ----------
    values : array of shape (n_items, n_cells, n_tables)
    weights : array of shape (n_contrasts, n_cells)

    Returns
    -------
    differences : array of shape (n_items, n_contrasts, n_tables)
    """
    differences = weights @ values
    return np.where(np.abs(differences) > 1e-14 * (np.abs(weights) @ np.abs(values)), differences, 0.0)


def paired_test(differences: FloatArray, overlap: Overlap | None = None) -> PairedTest:
    """One-sample t-tests of `differences`, of shape (n_items, ...), whose items may share words."""
    estimate = differences.mean(axis=0)
    se = differences.std(axis=0, ddof=1) / np.sqrt(len(differences))
    se = np.where(se > 1e-13 * np.abs(estimate), se, 0.0)
    test = PairedTest(estimate, se, len(differences) - 1, se, len(differences))
    if overlap is None:
        return test
    extra, df = overlap.extra_variance(differences)
    adds = (extra > 0) & (se > 0)
    return replace(test, se=np.where(adds, np.sqrt(se**2 + extra), se), df=np.where(adds, df, test.df))


def max_t_p(
    differences: FloatArray, n_permutations: int, seed: int, discount: FloatArray | float = 1.0
) -> FloatArray:
    """Two-sided p from flipping whole items' signs, corrected for all the contrasts of a table.

    Parameters
    ----------
    differences : array of shape (n_items, n_contrasts, n_tables)
    discount : array of shape (n_contrasts, n_tables)
        From `PairedTest`. The flips still show how the contrasts depend on each other.

    Returns
    -------
    p : array of shape (n_contrasts, n_tables)
    """
    n_items, *shape = differences.shape
    # No flip changes a sum of squares, so |t| rises with the sum of the differences scaled to length 1.
    lengths = np.linalg.norm(differences, axis=0)
    scaled = (differences / np.where(lengths > 0, lengths, 1.0)).reshape(n_items, -1)
    observed = np.abs(scaled.sum(axis=0)).reshape(shape) * discount
    rng = np.random.default_rng(seed)
    count = np.zeros(shape, dtype=np.int64)
    step = int(np.clip(BLOCK // n_items, 1, 512))
    for start in range(0, n_permutations, step):
        signs = 2.0 * rng.integers(2, size=(min(step, n_permutations - start), n_items), dtype=np.int8) - 1
        largest = np.abs(signs @ scaled).reshape(-1, *shape).max(axis=1, keepdims=True)
        count += count_as_extreme(largest, observed)
    return p_from_count(count, n_permutations) if n_permutations else np.full(shape, np.nan)


def pooled_error(
    values: FloatArray, levels: Sequence[int], weights: FloatArray
) -> tuple[FloatArray, FloatArray]:
    """Standard errors from the ANOVA's error terms, and their degrees of freedom, as in emmeans.

    A contrast that spans several effects mixes their errors, and takes Satterthwaite's degrees of freedom.

    Parameters
    ----------
    values : array of shape (n_items, n_cells, n_tables)
    weights : array of shape (n_contrasts, n_cells)

    Returns
    -------
    se, df : arrays of shape (n_contrasts, n_tables)
    """
    variance, spread = np.zeros((2, len(weights), values.shape[-1]))
    for effect in effects(len(levels)):
        basis = effect_basis(levels, effect)
        test = f_test(values, basis)
        part = np.outer(np.square(weights @ basis.T).sum(axis=1), test.ss_error / test.df2) / len(values)
        variance += part
        spread += part**2 / test.df2
    with np.errstate(invalid="ignore"):
        return np.sqrt(variance), np.round(variance**2 / spread, 9)


def tukey_p(t: FloatArray, n_means: int, df: FloatArray) -> FloatArray:
    """The chance that the studentized range of `n_means` exceeds √2·|t|, element by element.

    SciPy integrates each value adaptively, which takes seconds for a sweep over layers. Here the tail of
    the plain range is approximated once, and mixed over the error's chi distribution on a fixed grid.
    """
    if n_means == 2:
        return 2 * special.stdtr(df, -np.abs(t))
    pairs = np.stack([np.sqrt(2) * np.abs(t).clip(max=1e12), df], axis=-1).reshape(-1, 2)
    blocks = np.array_split(pairs, 1 + len(pairs) // 128)
    tails = [_studentized_tail(block[:, :1], n_means, block[:, 1:]) for block in blocks]
    return np.concatenate(tails).reshape(t.shape)


def _studentized_tail(q: FloatArray, n_means: int, df: FloatArray) -> FloatArray:
    """Integrates over the log of the error's scale s. `q` and `df` are columns."""
    # Steps are finest where the integrand peaks, which for a large q is far below s = 1.
    peak = -0.5 * np.log1p(q**2 / (2 * df))
    steps, step = np.linspace(-4.0, 3.2, 145, retstep=True)
    log_s = peak + np.sinh(steps) / np.sqrt(df)
    half = df / 2
    log_density = np.log(2) + half * np.log(half) - special.gammaln(half) + df * log_s
    log_density -= half * np.exp(2 * log_s)
    width = q * np.exp(log_s)
    integrand = np.exp(log_density + _range_tail(n_means)(width.clip(max=WIDEST_RANGE)) - width**2 / 4)
    return np.minimum((integrand * np.cosh(steps) / np.sqrt(df)).sum(axis=-1) * step, 1.0)


@cache
def _range_tail(n_means: int) -> Chebyshev:
    """log P(range of standard normals > w) + w²/4, which is smooth in w."""

    def integrate(widths: FloatArray) -> FloatArray:
        offsets, step = np.linspace(-8, 8, 161, retstep=True)
        largest = widths[:, None] / 2 + offsets
        log_below = special.log_ndtr(largest)
        share_too_low = np.exp(special.log_ndtr(largest - widths[:, None]) - log_below)
        some_too_low = -np.expm1(special.xlog1py(n_means - 1, -share_too_low))
        density = n_means * np.exp((n_means - 1) * log_below - largest**2 / 2) / np.sqrt(2 * np.pi)
        return np.log((density * some_too_low).sum(axis=1) * step) + widths**2 / 4

    return Chebyshev.interpolate(integrate, 128, domain=[0, WIDEST_RANGE])


def median_interval(values: FloatArray) -> tuple[FloatArray, FloatArray]:
    """The order statistics along axis 0 that enclose the median at least 95% of the time.

    With fewer than 6 values none do, and both ends are NaN.
    """
    n = len(values)
    outside = int(np.sum(special.bdtr(np.arange(n), n, 0.5) <= 0.025))
    if outside == 0:
        return (np.full(values.shape[1:], np.nan),) * 2
    ordered = np.sort(values, axis=0)
    return ordered[outside - 1], ordered[n - outside]
