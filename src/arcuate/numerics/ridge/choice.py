"""The one place where a solver is chosen, from the shapes alone.

Costs are in float32 operations of a large product. Those of LAPACK's steps and of Python's calls were measured.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
from array_api_compat import array_namespace

from arcuate.numerics.arrays import Array, FloatArray
from arcuate.numerics.folds import Fold
from arcuate.numerics.ridge.columns import ColumnRidge, Covariates, validations_by_fit
from arcuate.numerics.ridge.fits import DiagonalFit, TridiagonalFit
from arcuate.numerics.ridge.kernels import KernelRidge, RefittedKernelRidge, SpectralKernelRidge
from arcuate.numerics.ridge.refits import RefittedRidge
from arcuate.numerics.ridge.spectral import SpectralRidge
from arcuate.numerics.ridge.systems import PredictorSpace, RowSpace

CALL, PASS = 5e5, 50  # a call into NumPy, and an elementwise step on one value
# A tridiagonal form cannot drop the directions that are only rounding, so the penalties must drown them.
LEAST_TRIDIAGONAL_PENALTY = 1e-9
SMALLEST_TRIDIAGONAL = 32


def _eigh(k: float) -> float:
    return 15 * k**3 + 5000 * k**2


def _inverse(k: float) -> float:
    return 7 * k**3 + 1200 * k**2


@dataclass(frozen=True, kw_only=True)
class Shapes:
    """All that a solver's cost depends on. The sizes of folds are means."""

    n_rows: int
    n_predictors: int
    n_columns: int  # of targets, in all calls together
    n_alphas: int
    n_folds: int
    n_fits: int  # distinct inner training sets
    n_validations: int
    n_trained: float
    n_tested: float
    n_covariates: int = 0
    n_mixed: int = 0
    width: int = 1  # 2 for targets in float64

    @classmethod
    def of(
        cls, predictors: Array, folds: list[Fold], n_alphas: int, n_columns: int, **further: int
    ) -> "Shapes":
        inner = [one for fold in folds for one in fold.inner]
        return cls(
            n_rows=predictors.shape[0],
            n_predictors=predictors.shape[1],
            n_columns=n_columns,
            n_alphas=n_alphas,
            n_folds=len(folds),
            n_fits=len(validations_by_fit(folds)),
            n_validations=len(inner),
            n_trained=float(np.mean([len(one.train) for one in inner])),
            n_tested=float(np.mean([len(one.test) for one in inner])),
            **further,
        )


def spectral_cost(shapes: Shapes) -> float:
    n, m, columns = shapes.n_rows, (shapes.n_rows - shapes.n_trained) / 2, shapes.n_columns * shapes.width
    operators = shapes.n_fits * (8 * m**3 + _inverse(m) + 4 * CALL) + shapes.n_folds * _inverse(m)
    products = (4 * shapes.n_fits + 2 * shapes.n_folds) * m**2 + (
        shapes.n_validations - shapes.n_fits
    ) * 2 * m**2
    by_alpha = 2.4 * n**3 + operators + columns * (2 * n**2 + products + shapes.n_validations * 2 * m * PASS)
    outer = shapes.n_folds * min(shapes.n_alphas, shapes.n_columns) * (8 * m**2 * n + _inverse(m) + 20 * CALL)
    return (
        2.4 * n**2 * shapes.n_predictors + _eigh(n) + shapes.n_alphas * by_alpha + outer + 4 * n**2 * columns
    )


def refitted_cost(shapes: Shapes, *, by_rows: bool, tridiagonal: bool) -> float:
    n, p, m, columns = shapes.n_rows, shapes.n_predictors, shapes.n_tested, shapes.n_columns
    k, outer_k = (shapes.n_trained, shapes.n_trained + m) if by_rows else (p, p)
    shared = 2.4 * n**2 * p if by_rows else 2.4 * n * p**2 + 10 * n * p * columns
    if tridiagonal:
        solved = (shapes.n_alphas + shapes.n_mixed / 2) * (columns + shapes.n_covariates)
        inner = 4.3 * k**3 + (700 + 10 * PASS) * k**2 + solved * (6 * k**2 + 20 * k * PASS) + 100 * CALL
        validation = m * (4 * k * solved + 4 * k * PASS + 6 * solved * PASS)
        outer = 4.3 * outer_k**3 + (700 + 10 * PASS) * outer_k**2 + 100 * CALL
    else:
        columns, low_rank = columns * shapes.width, 2 * k * shapes.n_mixed * shapes.n_covariates
        inner = _eigh(k) + columns * (2 * k**2 + low_rank + 8 * k * PASS) + 60 * CALL
        by_column = 2 * k * (k + min(m, k) + 64 + 2 * shapes.n_alphas) + 2 * low_rank + 8 * k * PASS
        validation = k**2 * (min(6 * m, 8 * k) + 16 * PASS) + columns * by_column + 60 * CALL
        outer = _eigh(outer_k) + columns * (4 * outer_k**2 + 2 * m * outer_k) + 60 * CALL
    return shared + shapes.n_fits * inner + shapes.n_validations * validation + shapes.n_folds * outer


def _column_solvers(
    shapes: Shapes, *, may_stop_early: bool
) -> list[tuple[float, Callable[..., ColumnRidge]]]:
    """Each solver that can do the job, with its cost."""
    solvers: list[tuple[float, Callable[..., ColumnRidge]]] = []
    if not shapes.n_covariates:
        solvers.append((spectral_cost(shapes), SpectralRidge))
    for by_rows, size in [(False, shapes.n_predictors), (True, shapes.n_trained)]:
        for tridiagonal in (False, True) if may_stop_early and size >= SMALLEST_TRIDIAGONAL else (False,):
            space, fit = (
                RowSpace if by_rows else PredictorSpace,
                TridiagonalFit if tridiagonal else DiagonalFit,
            )
            cost = refitted_cost(shapes, by_rows=by_rows, tridiagonal=tridiagonal)
            solvers.append((cost, partial(RefittedRidge, space=space, fit=fit)))
    return solvers


def column_cost(shapes: Shapes) -> float:
    return min(cost for cost, _ in _column_solvers(shapes, may_stop_early=True))


def ridge_for_columns(
    predictors: Array,
    folds: list[Fold],
    alphas: FloatArray,
    covariates: Covariates | None = None,
    *,
    n_columns: int,
    double: bool = False,
) -> ColumnRidge:
    """The cheapest solver for `n_columns` of targets in all, which are in float64 if `double`."""
    further, least = {"width": 1 + double}, alphas.min()
    if covariates is not None:
        further |= {"n_covariates": covariates.values.shape[1], "n_mixed": len(covariates.penalties)}
        least = min(least, covariates.penalties[:, 0].min())
    total_variance = float(array_namespace(predictors).linalg.vector_norm(predictors)) ** 2
    may_stop_early = isinstance(predictors, np.ndarray) and least > LEAST_TRIDIAGONAL_PENALTY * total_variance
    shapes = Shapes.of(predictors, folds, len(alphas), n_columns, **further)
    _, solver = min(_column_solvers(shapes, may_stop_early=may_stop_early), key=lambda entry: entry[0])
    return (
        solver(predictors, folds, alphas)
        if covariates is None
        else solver(predictors, folds, alphas, covariates)
    )


def ridge_for_kernels(
    predictors: Array,
    folds: list[Fold],
    alphas: FloatArray,
    *,
    intercept: bool,
    components: int | None,
    n_sets: int,
) -> KernelRidge:
    """The cheaper solver for `n_sets` sets of targets."""
    n, rank = predictors.shape
    n_fits = sum(len(fold.inner) for fold in folds)
    refitted = n_fits * (30 * rank**3 + 4 * n * rank**2 + n_sets * 2 * n * rank * (n + rank))
    spectral = 10 * n**3 + len(alphas) * len(folds) * (1.5 * n**3 + n_sets * n**2)
    if (components is not None and components < rank) or refitted < spectral:
        return RefittedKernelRidge(predictors, folds, alphas, intercept=intercept, components=components)
    return SpectralKernelRidge(predictors, folds, alphas, intercept=intercept)
