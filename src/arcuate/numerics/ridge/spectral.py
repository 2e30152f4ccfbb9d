"""Ridge that never refits: all folds of both loops follow from one eigendecomposition of the rows' kernel."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np
from array_api_compat import array_namespace

from arcuate.numerics.arrays import (
    Array,
    FloatArray,
    IntArray,
    as_slice,
    on_host,
    placed_like,
    positive_inverse,
    slices,
    taken_block,
    threaded_map,
)
from arcuate.numerics.folds import Fold
from arcuate.numerics.gram import EPSILON
from arcuate.numerics.ridge.columns import (
    Advance,
    ColumnRidge,
    Losses,
    Validation,
    Weigh,
    share_of,
    silently,
    validations_by_fit,
)

# Penalties are stacked until their residual makers have so many values, since small arrays cost mostly calls.
STACKED_VALUES, GPU_STACKED_VALUES = 600_000, 8_000_000


def mean_weights(trains: list[IntArray], n: int, *, intercept: bool) -> FloatArray:
    """Shape (n_splits, n): the weights that average each training set, or zeros without an intercept."""
    weights = np.zeros((len(trains), n))
    for row, train in zip(weights, trains, strict=True):
        row[train] = intercept / len(train)
    return weights


@dataclass(frozen=True)
class _Twins:
    """An inner fold, and perhaps its twin, which trains on the same rows and tests some of this one's outer fold."""

    validation: Validation
    twin: Validation | None = None
    twin_rows: Any = None  # the twin's places among the outer fold's rows

    @property
    def validations(self) -> list[Validation]:
        return [self.validation] if self.twin is None else [self.validation, self.twin]


class Makers(NamedTuple):
    """Some penalties' residual makers, each divided by its scale, which may lie outside float32's range."""

    alphas: range
    values: Array  # (n_alphas, n, n)
    scales: FloatArray


@dataclass(frozen=True)
class Eliminated:
    """The inverse of the residual makers' block at the rows that an inner fit goes without, in its factors."""

    pair: _Twins
    outer_rows: IntArray
    inverse: Array  # of the outer fold's block
    cross: Array  # the block between the two folds
    leaning: Array  # inverse @ cross
    solver: Array  # the inverse of the Schur complement

    def solved(self, values: Array) -> Array:
        """That inverse times those rows of `values`, of shape (n_alphas, n, n_columns). Other rows are 0."""
        rows, outer = self.pair.validation.inner.left_out, values[:, self.outer_rows]
        solved = array_namespace(values).zeros_like(values)
        solved[:, rows] = inner = self.solver @ (values[:, rows] - self.leaning.mT @ outer)
        solved[:, self.outer_rows] = self.inverse @ outer - self.leaning @ inner
        return solved


# From the factors for some penalties and the targets' precision, to more work for each chunk and its columns.
Further = Callable[[Makers, list[Eliminated], Any], Callable[[Array, slice], None]]


def _pairs_by_outer(folds: list[Fold]) -> list[list[_Twins]]:
    pairs: list[list[_Twins]] = [[] for _ in folds]
    for first, *others in validations_by_fit(folds):
        tested = folds[first.outer].test
        if len(others) == 1 and (shared := np.isin(tested, others[0].inner.test)).sum() == len(
            others[0].inner.test
        ):
            pairs[first.outer].append(
                _Twins(first, others[0], slice(len(tested)) if shared.all() else np.flatnonzero(shared))
            )
        else:
            for validation in (first, *others):
                pairs[validation.outer].append(_Twins(validation))
    return pairs


class SpectralRidge(ColumnRidge):
    """``R = U diag(α/(s+α)) Uᵀ`` makes the residuals of the fit to all rows.

    Leaving a block S out, its residuals are ``R[S,S]⁻¹ R[S] Y``, and the Schur complement of that block is the R of
    the other rows. A fold's block is its tested and its withheld rows, and only the former's residuals are kept.
    """

    def __init__(
        self, predictors: Array, folds: list[Fold], alphas: FloatArray, *, intercept: bool = True
    ) -> None:
        super().__init__(predictors, folds, alphas, intercept=intercept, height=predictors.shape[0])
        xp = self.xp
        variances, basis = xp.linalg.eigh(predictors @ predictors.mT)
        self.variances = xp.where(variances > variances[-1] * self.n * EPSILON, variances, 0.0)
        self.basis = basis - xp.mean(basis, axis=0) if intercept else basis
        self.means = placed_like(
            mean_weights([fold.train for fold in folds], self.n, intercept=intercept), basis
        )
        held = STACKED_VALUES if isinstance(basis, np.ndarray) else GPU_STACKED_VALUES
        self._n_stacked, self._indices = max(1, held // self.n**2), dict[bytes, Array]()

    def _index(self, rows: IntArray) -> Array:
        """The rows on the predictors' device, where they go only once."""
        if (key := rows.tobytes()) not in self._indices:
            self._indices[key] = placed_like(rows, self.basis)
        return self._indices[key]

    def _slice_or_index(self, rows: IntArray) -> Any:
        return span if isinstance(span := as_slice(rows), slice) else self._index(rows)

    def _unexplained(self, alpha: int) -> Array:
        return float(self.alphas[alpha]) / (self.variances + float(self.alphas[alpha]))

    def residual_maker(self, alpha: int) -> Array:
        root = self.basis * self.xp.sqrt(self._unexplained(alpha))
        return root @ root.mT

    @cached_property
    def _pairs(self) -> list[list[_Twins]]:
        return _pairs_by_outer(self.folds)

    def _eliminated(self, makers: Array) -> Iterator[list[Eliminated]]:
        """Block elimination, for a stack of residual makers: first an outer fold's rows, then each inner fold's."""
        xp = self.xp
        for fold, pairs in zip(self.folds, self._pairs, strict=True):
            if not pairs:
                continue
            outer = xp.take(makers, self._index(fold.left_out), axis=1)
            inverse, steps = positive_inverse(xp.take(outer, self._index(fold.left_out), axis=2)), []
            for pair in pairs:
                rows = self._index(pair.validation.inner.left_out)
                cross = xp.take(outer, rows, axis=2)
                leaning = inverse @ cross
                solver = positive_inverse(taken_block(makers, rows, rows) - cross.mT @ leaning)
                steps.append(Eliminated(pair, fold.left_out, inverse, cross, leaning, solver))
            yield steps

    def _inner_operators(self, steps: list[Eliminated], dtype: Any) -> tuple[Any, Array, list[Any]]:
        """What the chunks need of one outer fold's factors."""
        cast, found = partial(self.xp.astype, copy=False), []
        for step in steps:
            pair, inner = step.pair, step.pair.validation.inner
            back = None if pair.twin is None else cast(step.leaning[:, pair.twin_rows], dtype)
            solver = step.solver[:, : len(inner.test)] if back is None else step.solver
            found.append(
                (
                    pair,
                    self._slice_or_index(inner.left_out),
                    cast(step.cross.mT, dtype),
                    cast(solver, dtype),
                    back,
                )
            )
        return self._slice_or_index(steps[0].outer_rows), cast(steps[0].inverse, dtype), found

    def _inner_errors(
        self, makers: Array, operators: list[Any], chunk: Array
    ) -> Iterator[tuple[Validation, Array]]:
        """Each validation's errors, of shape (n_alphas, n_tested, n_columns), up to their sign."""
        xp = self.xp
        residuals = xp.reshape(xp.reshape(makers, (-1, self.n)) @ chunk, (len(makers), self.n, -1))
        for outer_rows, inverse, steps in operators:
            held_out = inverse @ residuals[:, outer_rows]
            for pair, rows, cross, solver, back in steps:
                rest = cross @ held_out
                rest -= residuals[:, rows]
                errors = solver @ rest
                yield pair.validation, errors[:, : len(pair.validation.inner.test)]
                if back is not None:
                    errors = back @ errors
                    errors += held_out[:, pair.twin_rows]
                    yield pair.twin, errors

    def column_losses(
        self, targets: FloatArray, advance: Advance = silently, weigh: Weigh | None = None
    ) -> FloatArray:
        return self._plain_losses(targets, advance, weigh, None)

    def _plain_losses(
        self, targets: FloatArray, advance: Advance, weigh: Weigh | None, further: Further | None
    ) -> FloatArray:
        xp, dtype = self.xp, placed_like(targets[:0], self.basis).dtype
        losses = Losses(len(self.alphas), self.folds, targets, weigh)
        stacks = slices(len(self.alphas), self._n_stacked)

        def prepare(stack: slice) -> tuple[slice, Array, list[Any], Any]:
            alphas = range(len(self.alphas))[stack]
            makers = xp.stack([self.residual_maker(alpha) for alpha in alphas])
            scales = xp.max(makers, axis=(1, 2))
            makers /= scales[:, None, None]
            by_fold: Any = self._eliminated(makers)
            more = None
            if further is not None:
                by_fold = list(by_fold)
                steps = [step for steps in by_fold for step in steps]
                more = further(Makers(alphas, makers, on_host(scales)), steps, dtype)
            operators = [self._inner_operators(steps, dtype) for steps in by_fold]
            return stack, xp.astype(makers, dtype, copy=False), operators, more

        def apply(prepared: list[Any], columns: slice) -> None:
            chunk = placed_like(targets[:, columns], self.basis)
            with losses.adding(columns, chunk) as add:
                for stack, makers, operators, more in prepared:
                    if more is not None:
                        more(chunk, columns)
                    for validation, errors in self._inner_errors(makers, operators, chunk):
                        add(validation, stack, xp.einsum("asv,asv->av", errors, errors))

        bytes_each = 3 * targets.itemsize * self.n**2 * min(stacks[0].stop, len(self.alphas))
        for prepared in self._prepared(("inner", targets.dtype), prepare, stacks, bytes_each):
            share = share_of(advance, len(prepared) / len(stacks))
            self._over_chunks(partial(apply, prepared), targets.shape[1], share)
        return losses.values

    def _held_out_errors(self, fold: int, alphas: list[int]) -> Iterator[tuple[int, Array]]:
        """For each penalty, shape (n_left_out, n): turns ``UᵀY`` into the errors at the rows that a fold lacks."""
        xp, left_out = self.xp, self.basis[self._index(self.folds[fold].left_out)]
        for stack in slices(len(alphas), self._n_stacked):
            scaled = left_out * xp.stack([self._unexplained(alpha) for alpha in alphas[stack]])[:, None]
            yield from zip(alphas[stack], positive_inverse(scaled @ left_out.mT) @ scaled, strict=True)

    def _operator_of(self, fold: int, errors: Array) -> Array:
        """Shape (n_test, n): turns ``UᵀY`` into a fold's predictions, less the training mean."""
        test = self._index(self.folds[fold].test)
        return self.basis[test] - self.means[fold] @ self.basis - errors[: len(test)]

    def _outer_operators(self, fold: int, candidates: IntArray) -> Iterator[tuple[int, Array]]:
        for alpha, errors in self._held_out_errors(fold, candidates.tolist()):
            yield alpha, self._operator_of(fold, errors)

    def predictions(self, targets: FloatArray, chosen: IntArray, advance: Advance = silently) -> FloatArray:
        xp, dtype = self.xp, placed_like(targets[:0], self.basis).dtype
        predictions = np.full((len(chosen), *targets.shape), np.nan, targets.dtype)
        # A row for each column, since those of one penalty are gathered.
        rotated = xp.empty(targets.shape[::-1], dtype=dtype, device=self.basis.device)
        basis = xp.astype(self.basis, dtype, copy=False)

        def rotate(columns: slice) -> None:
            rotated[columns] = placed_like(targets[:, columns], basis).mT @ basis

        def of_fold(number: int) -> None:
            test, penalties = self.folds[number].test, chosen[:, number].ravel()
            found = xp.empty((len(penalties), len(test)), dtype=dtype, device=basis.device)
            # Small integers sort in one pass.
            order = placed_like(
                np.argsort(penalties.astype(np.min_scalar_type(penalties.max())), kind="stable"), basis
            )
            counts = np.bincount(penalties)
            for candidate, exact in self._outer_operators(number, np.flatnonzero(counts)):
                operator = xp.astype(exact, dtype, copy=False)
                places = order[counts[:candidate].sum() :][: counts[candidate]]
                for part in slices(len(places), 4 * self._width):
                    found[places[part]] = rotated[places[part] % len(rotated)] @ operator.mT
            predictions[:, test] = on_host(found).reshape(len(chosen), -1, len(test)).mT
            advance(0.5 / len(self.folds))

        self._over_chunks(rotate, targets.shape[1], share_of(advance, 0.5))
        threaded_map(of_fold, range(len(self.folds)), 8 * self.n**2 + targets.nbytes // len(self.folds))
        return predictions
