"""Chooses each decoder's penalties and scores its held-out predictions."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from array_api_compat import array_namespace

from arcuate.numerics.arrays import Array, FloatArray, IntArray, beside, on_host, threaded_map
from arcuate.numerics.folds import Fold, fold_of_rows
from arcuate.numerics.ridge.kernels import KernelRidge, Kernels, Predictor, SpectralKernelRidge

# Cosines closer than this differ by rounding alone, and tie.
SAME_COSINE = 1e-9
# Up to this many columns for each stimulus, residuals of the targets themselves cost less than the kernels' forms.
THIN_TARGETS = 1.5


@dataclass(frozen=True)
class Decoded:
    """One decoder. The arrays have a value for each stimulus, in the table's order: NaN if it is not tested."""

    rank: FloatArray
    pairwise_accuracy: FloatArray
    squared_error: FloatArray
    chance_squared_error: FloatArray  # of predicting the training mean (zero, without an intercept)
    alphas: IntArray  # for each outer fold, a position in the grid


def _mean_mse_weights(fold: Fold) -> FloatArray:
    return np.array([[1 / len(inner.test)] for inner in fold.inner])


def _mean_r2_weights(fold: Fold, kernels: Kernels) -> FloatArray:
    """One over each inner fold's sum of squares about its own mean: shape (n_inner, n_sets)."""
    totals = np.empty((len(fold.inner), len(kernels.matrices)))
    for (row, column), _ in np.ndenumerate(totals):
        test = fold.inner[row].test
        block = on_host(kernels.matrices[column][test[:, None], test])
        totals[row, column] = block.trace() - block.sum() / len(test)
    return np.divide(1, totals, out=np.zeros_like(totals), where=totals > 1e-12)


class _Scorer:
    def __init__(self, ridge: KernelRidge, predict: Predictor, *, pooled_centre: bool) -> None:
        self.predict, self.means, self.pooled_centre = predict, ridge.means, pooled_centre
        self.outer = ridge.folds
        stimulus_of_row = np.concatenate([fold.test for fold in ridge.folds])
        folds = fold_of_rows(ridge.folds)
        self.tested, self.n = stimulus_of_row, ridge.n
        self.n_rivals = np.bincount(folds + 1)[folds + 1] - 1
        self.rows = beside(np.arange(len(stimulus_of_row)), self.means)
        self.truths = beside(stimulus_of_row, self.means)
        self.folds = beside(folds[stimulus_of_row], self.means)
        self.mean_of_row = self.means[self.folds]
        self.same_fold = beside((folds[stimulus_of_row, None] == folds).astype(np.int8), self.means)

    def _blind(self, weights: Array, products: Array, kernel: Array, covariates: FloatArray) -> None:
        """Let each fold predict what the covariates leave of its training targets, as fitted to those alone.

        Residuals of a fit to all rows lean one way in training if they lean the other in the test fold, and
        responses that follow the covariates would then score below chance.
        """
        leaning, start = weights @ beside(covariates, weights), 0
        for fold in self.outer:
            slopes = np.zeros(covariates.shape[::-1])
            slopes[:, fold.train] = np.linalg.pinv(covariates[fold.train], rtol=1e-7)
            own, moved = slice(start, start + len(fold.test)), beside(slopes, weights)
            weights[own] -= leaning[own] @ moved
            products[own] -= leaning[own] @ (moved @ kernel)
            start = own.stop

    def score(self, kernel: Array, alphas: IntArray, covariates: FloatArray | None) -> Decoded:
        xp, rows, truths, folds = array_namespace(kernel), self.rows, self.truths, self.folds
        weights, products = self.predict(kernel, alphas)
        if covariates is not None:
            self._blind(weights, products, kernel, covariates)
        # From here on, predictions and candidates both have their fold's training mean taken off.
        predicted = xp.vecdot(products, weights)
        products -= xp.vecdot(products, self.mean_of_row)[:, None]
        mean_products = self.means @ kernel
        candidates = (
            xp.linalg.diagonal(kernel) - 2 * mean_products + xp.vecdot(mean_products, self.means)[:, None]
        )
        chance_error = candidates[folds, truths]
        error = predicted - 2 * products[rows, truths] + chance_error
        if self.pooled_centre:
            products -= xp.mean(products, axis=0)

        scale = float(xp.max(candidates))
        products *= xp.where(candidates > 1e-13 * scale, 1 / xp.sqrt(xp.abs(candidates) + 1e-300), 0.0)[folds]
        own = products[rows, truths][:, None]
        margin = (SAME_COSINE * xp.sqrt(xp.abs(predicted)) + 1e-15 * scale**0.5)[:, None]
        # 2 for a closer candidate and 1 for a tie, which the true one is too.
        halves = xp.astype(products > own + margin, xp.int8) + xp.astype(products >= own - margin, xp.int8)
        ahead, ahead_in_fold = (
            xp.sum(part, axis=1, dtype=xp.int32) for part in (halves, halves * self.same_fold)
        )

        def by_stimulus(values: Array) -> FloatArray:
            spread = np.full(self.n, np.nan)
            spread[self.tested] = on_host(values)
            return spread

        beaten = (by_stimulus(ahead_in_fold) - 1) / 2 / np.where(self.n_rivals > 0, self.n_rivals, np.nan)
        rank = (by_stimulus(ahead) - 1) / 2
        return Decoded(rank, 1 - beaten, np.maximum(by_stimulus(error), 0), by_stimulus(chance_error), alphas)


def decode_kernels(
    ridge: KernelRidge,
    kernels: Kernels,
    targets: Sequence[FloatArray],
    covariates: Sequence[FloatArray | None],
    *,
    by_r2: bool,
    pooled_centre: bool,
) -> list[Decoded]:
    """A nested cross-validated decoder for each kernel.

    Parameters
    ----------
    targets
        The vectors behind the kernels, or empty if they are not thin.
    covariates
        For each kernel, the columns that were regressed out of its vectors, a constant among them.
    by_r2
        Choose the penalty with the highest mean R² over the inner folds, not the lowest mean MSE.
    pooled_centre
        Centre the pooled predictions before they are ranked.
    """
    chosen = np.zeros((len(ridge.folds), len(kernels.matrices)), dtype=np.intp)
    if len(ridge.alphas) > 1 and targets and isinstance(ridge, SpectralKernelRidge) and not by_r2:
        starts = np.cumsum([0, *(one.shape[1] for one in targets[:-1])])
        by_unit = ridge.column_losses(np.hstack(targets))
        chosen = np.add.reduceat(by_unit, starts, axis=2).argmin(axis=0)
    elif len(ridge.alphas) > 1:
        weights = [
            _mean_r2_weights(fold, kernels) if by_r2 else _mean_mse_weights(fold) for fold in ridge.folds
        ]
        chosen = ridge.inner_losses(kernels, weights).argmin(axis=0)
    scorer = _Scorer(ridge, ridge.predictor(chosen), pooled_centre=pooled_centre)
    jobs = list(zip(kernels.matrices, chosen.T, covariates, strict=True))
    return threaded_map(lambda job: scorer.score(*job), jobs, 32 * ridge.n**2)
