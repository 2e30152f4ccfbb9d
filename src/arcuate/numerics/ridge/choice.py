"""The one place where a solver is chosen, from the shapes alone.

Costs are in float32 operations of a large product. Those of LAPACK's steps and of Python's calls were measured.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from math import ceil
from typing import NamedTuple

import numpy as np
from array_api_compat import array_namespace

from arcuate.memory import ALWAYS_FITS, memory_left
from arcuate.numerics.arrays import Array, FloatArray
from arcuate.numerics.folds import Fold
from arcuate.numerics.ridge.columns import OPERATORS_BYTES, ColumnRidge, Covariates, validations_by_fit
from arcuate.numerics.ridge.fits import DiagonalFit, TridiagonalFit
from arcuate.numerics.ridge.kernels import KernelRidge, kept_bytes
from arcuate.numerics.ridge.refits import RefittedRidge
from arcuate.numerics.ridge.spectral import SpectralRidge
from arcuate.numerics.ridge.spectral_covariates import CovariateSpectralRidge
from arcuate.numerics.ridge.systems import PREDICTORS_PER_BLOCK_ROW, PredictorSpace, RowSpace, SolverSpace

Solver = Callable[..., ColumnRidge]

# For each pair of rows: a kernel and its triangle, in both precisions.
KERNEL_BYTES = 18
CALL, PASS = 5e5, 50  # a call into NumPy, and an elementwise step on one value
# A tridiagonal form cannot drop the directions that are only rounding, so the penalties must drown them.
LEAST_TRIDIAGONAL_PENALTY = 1e-9
SMALLEST_TRIDIAGONAL = 32


def _eigh(k: float) -> float:
    return 15 * k**3 + 5000 * k**2


def _inverse(k: float) -> float:
    return 4 * k**3 + 700 * k**2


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
    components: int = 0  # or all

    @classmethod
    def of(
        cls, shape: tuple[int, ...], folds: list[Fold], n_alphas: int, n_columns: int, **further: int
    ) -> "Shapes":
        inner = [validation for fold in folds for validation in fold.inner]
        return cls(
            n_rows=shape[0],
            n_predictors=shape[1],
            n_columns=n_columns,
            n_alphas=n_alphas,
            n_folds=len(folds),
            n_fits=len(validations_by_fit(folds)),
            n_validations=len(inner),
            n_trained=float(np.mean([len(fold.train) for fold in inner])),
            n_tested=float(np.mean([len(fold.test) for fold in inner])),
            **further,
        )

    @classmethod
    def usual(cls, n_rows: int, n_predictors: int, n_alphas: int, *, width: int) -> "Shapes":
        """With eight folds and one column, for an estimate of memory before the folds are made."""
        return cls(
            n_rows=n_rows,
            n_predictors=n_predictors,
            n_columns=1,
            n_alphas=n_alphas,
            n_folds=8,
            n_fits=28,
            n_validations=56,
            n_trained=n_rows * 6 / 8,
            n_tested=n_rows / 8,
            width=width,
        )


def _slopes_cost(shapes: Shapes, length: float) -> float:
    """For each pair of penalties and each training set, the covariates' own system and its product with `length`."""
    q = shapes.n_covariates
    return shapes.n_mixed * (shapes.n_validations + shapes.n_folds) * (_inverse(q) + 4 * q**2 * length)


def spectral_cost(shapes: Shapes) -> float:
    n, m, columns = shapes.n_rows, (shapes.n_rows - shapes.n_trained) / 2, shapes.n_columns * shapes.width
    operators = shapes.n_fits * (8 * m**3 + _inverse(m) + 4 * CALL) + shapes.n_folds * _inverse(m)
    products = (4 * shapes.n_fits + 2 * shapes.n_folds) * m**2 + (
        shapes.n_validations - shapes.n_fits
    ) * 2 * m**2
    by_alpha = 2.4 * n**3 + operators + columns * (2 * n**2 + products + shapes.n_validations * 2 * m * PASS)
    if q := shapes.n_covariates:
        by_column = 4 * q * n + shapes.n_mixed / shapes.n_alphas * q * (4 * q + 2 * PASS)
        by_alpha += shapes.n_validations * (q * (16 * n**2 + 20 * n * PASS) + 10 * CALL + columns * by_column)
    outer = shapes.n_folds * min(shapes.n_alphas, shapes.n_columns) * (8 * m**2 * n + _inverse(m) + 20 * CALL)
    outer += _slopes_cost(shapes, 2 * q)
    return (
        2.4 * n**2 * shapes.n_predictors + _eigh(n) + shapes.n_alphas * by_alpha + outer + 4 * n**2 * columns
    )


def refitted_cost(shapes: Shapes, *, by_rows: bool, tridiagonal: bool) -> float:
    n, p, m, columns = shapes.n_rows, shapes.n_predictors, shapes.n_tested, shapes.n_columns
    k, outer_k = (shapes.n_trained, shapes.n_trained + m) if by_rows else (p, p)
    by_product = 10 if tridiagonal else 5 * shapes.width
    shared = 2.4 * n**2 * p if by_rows else 2.4 * n * p**2 + by_product * n * p * columns
    shared += _slopes_cost(shapes, k + shapes.n_covariates)
    if tridiagonal:
        solved = shapes.n_alphas * (columns + shapes.n_covariates)
        inner = 4.3 * k**3 + (700 + 10 * PASS) * k**2 + solved * (6 * k**2 + 20 * k * PASS) + 100 * CALL
        validation = m * (4 * k * solved + 4 * k * PASS + 6 * (solved + shapes.n_mixed * columns) * PASS)
        outer = 4.3 * outer_k**3 + (700 + 10 * PASS) * outer_k**2 + 100 * CALL
    else:
        columns, low_rank = columns * shapes.width, 2 * k * shapes.n_mixed * shapes.n_covariates
        inner = (
            _eigh(k)
            + columns * (2 * k * min(shapes.components or k, k) + low_rank + 8 * k * PASS)
            + 60 * CALL
        )
        k = min(shapes.components or k, k)
        by_column = 2 * k * (k + min(m, k) + 64 + 2 * shapes.n_alphas) + 2 * low_rank + 8 * k * PASS
        validation = k**2 * (min(6 * m, 8 * k) + 16 * PASS) + columns * by_column + 60 * CALL
        outer = _eigh(outer_k) + columns * (4 * outer_k**2 + 2 * m * outer_k) + 60 * CALL
    return shared + shapes.n_fits * inner + shapes.n_validations * validation + shapes.n_folds * outer


def spectral_bytes(shapes: Shapes) -> float:
    """An eigendecomposition takes five times its matrix, and a penalty's operators one and a half."""
    square = 8.0 * shapes.n_rows**2
    return 5 * square + min(OPERATORS_BYTES, 1.5 * shapes.width * shapes.n_alphas * square)


def refitted_bytes(shapes: Shapes, *, by_rows: bool) -> float:
    n, p = shapes.n_rows, shapes.n_predictors
    square = 8.0 * (shapes.n_trained + shapes.n_tested if by_rows else p) ** 2
    n_sums = 1 + shapes.n_folds * (PREDICTORS_PER_BLOCK_ROW * shapes.n_tested >= p)
    shared = 8.0 * n**2 if by_rows else 12.0 * n * p + n_sums * square
    working = 5 * square + min(OPERATORS_BYTES, 2 * shapes.width * shapes.n_fits * square)
    return shared + max(8.0 * n * p, working)


def kernel_cost(shapes: Shapes, n_sets: int, n_forms: int, n_calls: int) -> float:
    """Without making the kernels. The forms are made `n_calls` times."""
    n, m = shapes.n_rows, shapes.n_tested
    forms = 2.4 * n**3 + shapes.n_validations * (1.6 * m * n**2 + 6 * m**2 * n + _inverse(m) + 10 * CALL)
    by_alpha = n_calls * (forms + n_forms * 2 * n**2 * PASS) + n_sets * n_forms * 2 * n**2
    outer = n_calls * min(shapes.n_alphas, n_sets) * shapes.n_folds * (4 * m * n**2 + 8 * m**2 * n)
    return 2.4 * n**2 * shapes.n_predictors + _eigh(n) + shapes.n_alphas * by_alpha + outer


class _Way(NamedTuple):
    cost: float
    n_bytes: float  # at its peak, beside the predictors, targets and predictions
    solver: Solver


def _column_solvers(shapes: Shapes, *, may_stop_early: bool = True) -> list[_Way]:
    """Each solver that can do the job."""
    ways = []
    if not shapes.components:
        spectral = CovariateSpectralRidge if shapes.n_covariates else SpectralRidge
        ways.append(_Way(spectral_cost(shapes), spectral_bytes(shapes), spectral))
    sizes: dict[type[SolverSpace], float] = {PredictorSpace: shapes.n_predictors, RowSpace: shapes.n_trained}
    for space, size in sizes.items():
        stops_early = may_stop_early and not shapes.components and size >= SMALLEST_TRIDIAGONAL
        for fit in (DiagonalFit, TridiagonalFit) if stops_early else (DiagonalFit,):
            cost = refitted_cost(shapes, by_rows=space is RowSpace, tridiagonal=fit is TridiagonalFit)
            solver = partial(RefittedRidge, space=space, fit=fit, components=shapes.components or None)
            ways.append(_Way(cost, refitted_bytes(shapes, by_rows=space is RowSpace), solver))
    return ways


def column_cost(shapes: Shapes) -> float:
    return min(way.cost for way in _column_solvers(shapes))


def least_bytes(shapes: Shapes) -> float:
    return min(way.n_bytes for way in _column_solvers(shapes))


def _has_room(n_bytes: float) -> bool:
    """For a solver, and as much again for what its caller holds."""
    return n_bytes < ALWAYS_FITS or 2 * n_bytes < memory_left()


def _cheapest(shapes: Shapes, predictors: Array, least_alpha: float) -> _Way:
    """Among those that there is room for, or else among the smallest."""
    total_variance = float(array_namespace(predictors).linalg.vector_norm(predictors)) ** 2
    drowned = least_alpha > LEAST_TRIDIAGONAL_PENALTY * total_variance
    ways = _column_solvers(shapes, may_stop_early=drowned and isinstance(predictors, np.ndarray))
    least = min(way.n_bytes for way in ways)
    by_cost = sorted(ways, key=lambda way: way.cost)
    return next(way for way in by_cost if way.n_bytes == least or _has_room(way.n_bytes))


def ridge_for_columns(
    predictors: Array,
    folds: list[Fold],
    alphas: FloatArray,
    covariates: Covariates | None = None,
    *,
    n_columns: int,
) -> ColumnRidge:
    """The cheapest solver for `n_columns` of float32 targets in all, each with a penalty of its own."""
    shapes = Shapes.of(predictors.shape, folds, len(alphas), n_columns)
    if covariates is None:
        return _cheapest(shapes, predictors, alphas.min()).solver(predictors, folds, alphas)
    shapes = replace(shapes, n_covariates=covariates.values.shape[1], n_mixed=len(covariates.penalties))
    least_alpha = min(alphas.min(), covariates.penalties[:, 0].min())
    return _cheapest(shapes, predictors, least_alpha).solver(predictors, folds, alphas, covariates)


@dataclass(frozen=True, kw_only=True)
class Sets:
    """Sets of float64 targets, each with one penalty for all its units."""

    count: int
    n_units: float  # their mean
    n_ranked: int  # how many of them are ranked among all stimuli, and not only within their folds
    weighed_apart: bool  # whether each weighs the inner folds in its own way
    bytes_at_once: float


def ridge_for_sets(
    predictors: Array,
    folds: list[Fold],
    alphas: FloatArray,
    sets: Sets,
    *,
    intercept: bool,
    components: int | None,
) -> ColumnRidge:
    """The cheapest solver for sets of targets. A `KernelRidge` takes their kernels, and any other their columns."""
    n, n_sets = predictors.shape[0], sets.count
    n_columns = ceil(n_sets * min(sets.n_units, n))
    components = components if components and components < predictors.shape[1] else 0
    shapes = Shapes.of(predictors.shape, folds, len(alphas), n_columns, width=2, components=components)
    cost, _, solver = _cheapest(shapes, predictors, alphas.min())
    ranked_share = (sets.n_ranked + (n_sets - sets.n_ranked) * 2 / len(folds)) / n_sets
    n_forms = shapes.n_validations if sets.weighed_apart else len(folds)
    n_calls = ceil(n_sets * KERNEL_BYTES * n**2 / sets.bytes_at_once)
    reused = n_calls > 1 and kept_bytes(n, len(alphas), n_forms) < 2 * OPERATORS_BYTES
    by_kernels = kernel_cost(shapes, n_sets, n_forms, 1 if reused else min(n_calls, n_sets))
    by_kernels += n**2 * (
        2.4 * n_columns * sets.n_ranked / n_sets + n_sets * (2 * n * ranked_share + 6 * PASS)
    )
    by_columns = components or cost + 2 * n**2 * n_columns * ranked_share < by_kernels
    if by_columns or not _has_room(spectral_bytes(shapes) + KERNEL_BYTES * n**2):
        return solver(predictors, folds, alphas, intercept=intercept)
    ridge = KernelRidge(predictors, folds, alphas, intercept=intercept)
    ridge.reused = reused
    ridge.held_bytes += reused * kept_bytes(n, len(alphas), n_forms)
    return ridge
