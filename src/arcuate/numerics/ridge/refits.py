"""Ridge to columns that fits every training set on its own, with one decomposition for all penalties."""

from functools import partial
from typing import Any

import numpy as np
from array_api_compat import array_namespace

from arcuate.numerics.arrays import Array, FloatArray, IntArray, on_host, placed_like
from arcuate.numerics.folds import Fold
from arcuate.numerics.gram import EPSILON
from arcuate.numerics.ridge.columns import (
    Advance,
    ColumnRidge,
    Covariates,
    Losses,
    Validation,
    Weigh,
    distinct_penalties,
    share_of,
    silently,
    validations_by_fit,
)
from arcuate.numerics.ridge.fits import Candidates, DiagonalFit, Fit
from arcuate.numerics.ridge.systems import Chunk, PredictorSpace, RowSpace, SolverSpace


class RefittedRidge(ColumnRidge):
    """`predictors`, of shape (n_rows, n_predictors), are in float64, and centred if there is an intercept.

    With `components`, which takes a `DiagonalFit`, each training set keeps so many of its principal components.
    """

    def __init__(
        self,
        predictors: Array,
        folds: list[Fold],
        alphas: FloatArray,
        covariates: Covariates | None = None,
        *,
        space: type[SolverSpace] = PredictorSpace,
        fit: type[Fit] = DiagonalFit,
        intercept: bool = True,
        components: int | None = None,
    ) -> None:
        xp, n = array_namespace(predictors), predictors.shape[0]
        # In these units, no square leaves float32's range.
        self.scale = float(xp.linalg.vector_norm(predictors)) / n**0.5 or 1.0
        covariate_values = predictors[:, :0] if covariates is None else covariates.values
        self.space = space(predictors / self.scale, covariate_values, folds, intercept=intercept)
        super().__init__(predictors, folds, alphas, intercept=intercept, height=max(self.space.size, n // 8))
        distinct, places = distinct_penalties(alphas, covariates)
        on_covariates = np.empty(0) if covariates is None else covariates.penalties[:, 1]
        # The variances add up to the number of rows.
        self.candidates = Candidates(
            distinct / self.scale**2, places, on_covariates, components, 8 * n * EPSILON
        )
        self.kind, self.like = fit, xp.zeros_like(predictors[:0])

    def fit(self, train: IntArray, tests: list[IntArray], targets: FloatArray) -> Fit:
        return self.kind(
            self.space.system(train), self.candidates, tests, placed_like(targets[:0], self.like).dtype
        )

    def _chunk(self, targets: FloatArray, fits: list[Fit]) -> Chunk:
        single = all(fit.dtype == self.xp.float32 for fit in fits)
        return self.space.chunk(placed_like(targets, self.like), single=single)

    def column_losses(
        self, targets: FloatArray, advance: Advance = silently, weigh: Weigh | None = None
    ) -> FloatArray:
        losses = Losses(len(self.candidates.places), self.folds, targets, weigh)
        jobs = validations_by_fit(self.folds)

        def prepare(job: list[Validation]) -> tuple[Fit, list[Validation]]:
            fit = self.fit(job[0].inner.train, [validation.inner.test for validation in job], targets)
            advance(0.5 / len(jobs))
            return fit, job

        def apply(prepared: list[tuple[Fit, list[Validation]]], columns: slice) -> None:
            chunk = self._chunk(targets[:, columns], [fit for fit, _ in prepared])
            with losses.adding(columns, chunk.values) as add:
                for fit, job in prepared:
                    for validation, errors in zip(job, fit.squared_errors(chunk), strict=True):
                        add(validation, slice(None), errors)

        bytes_each = 4 * targets.itemsize * self.space.size**2
        for prepared in self._prepared(("inner", targets.dtype), prepare, jobs, bytes_each):
            share = share_of(advance, 0.5 * len(prepared) / len(jobs))
            self._over_chunks(partial(apply, prepared), targets.shape[1], share)
        return losses.values

    def predictions(self, targets: FloatArray, chosen: IntArray, advance: Advance = silently) -> FloatArray:
        predictions = np.full((len(chosen), *targets.shape), np.nan, targets.dtype)

        def prepare(number: int) -> tuple[int, Fit, Array]:
            fit = self.fit(self.folds[number].train, [], targets)
            return number, fit, self.xp.astype(fit.system.design(self.folds[number].test), fit.dtype)

        def apply(prepared: list[Any], columns: slice) -> None:
            chunk = self._chunk(targets[:, columns], [fit for _, fit, _ in prepared])
            for number, fit, design in prepared:
                for choice, weights in enumerate(fit.coefficients(chunk, chosen[:, number, columns])):
                    predictions[choice, self.folds[number].test, columns] = on_host(design @ weights)

        size, numbers = self.space.size, range(len(self.folds))
        bytes_each = targets.itemsize * size * (size + max(len(fold.test) for fold in self.folds))
        for prepared in self._prepared(("outer", targets.dtype), prepare, numbers, bytes_each):
            share = share_of(advance, len(prepared) / len(numbers))
            self._over_chunks(partial(apply, prepared), targets.shape[1], share)
        return predictions


def ridge_weights(predictors: FloatArray, targets: FloatArray, alphas: FloatArray) -> FloatArray:
    """One fit to all rows, with an intercept, whichever solver chose the penalties.

    Parameters
    ----------
    predictors, targets : arrays of shape (n_rows, n_predictors) and (n_rows, n_columns)
    alphas : array of shape (n_columns,)

    Returns
    -------
    weights : array of shape (n_predictors, n_columns)
        They turn predictors less their mean into targets less theirs.
    """
    centred, rows = predictors - predictors.mean(axis=0, dtype=np.float64), np.arange(len(predictors))
    (grid, chosen), wide = np.unique(alphas, return_inverse=True), centred.shape[1] > len(rows)
    everything = [Fold(rows[:0], rows, rows[:0])]
    ridge = RefittedRidge(centred, everything, grid, space=RowSpace if wide else PredictorSpace)
    fit = ridge.fit(rows, [], targets)
    weights = np.empty((centred.shape[1], targets.shape[1]), targets.dtype)

    def fill(columns: slice) -> None:
        (found,) = fit.coefficients(ridge.space.chunk(targets[:, columns]), chosen[None, columns])
        weights[:, columns] = centred.T @ found / ridge.scale**2 if wide else found / ridge.scale

    ridge._over_chunks(fill, targets.shape[1], silently)
    return weights
