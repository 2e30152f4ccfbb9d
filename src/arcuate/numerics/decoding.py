"""Chooses each decoder's penalties, one for all units, and gives its held-out predictions to be ranked."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from arcuate.numerics.arrays import Array, FloatArray, IntArray, Outcome, placed_like, threaded_map
from arcuate.numerics.folds import Fold
from arcuate.numerics.ranking import Ranking, Tests, Vectors
from arcuate.numerics.ridge.columns import Advance, ColumnRidge, share_of, silently
from arcuate.numerics.ridge.kernels import KernelRidge, Kernels
from arcuate.numerics.ridge.spectral import mean_weights


@dataclass(frozen=True)
class Targets:
    """One set of vectors, in the forms that the solvers take: either may be missing."""

    columns: FloatArray | None  # (n, n_units), or fewer columns with the same kernel
    kernel: FloatArray | None
    covariates: FloatArray | None  # the columns that were regressed out of them, a constant among them

    def reordered(self, order: IntArray) -> "Targets":
        return Targets(
            None if self.columns is None else self.columns[order],
            None if self.kernel is None else self.kernel[order].take(order, axis=1),
            None if self.covariates is None else self.covariates[order],
        )


@dataclass(frozen=True)
class TargetSets:
    """What all participants share of some sets of targets. `move` takes an array to the solvers' device."""

    sets: Sequence[Targets]
    move: Callable[[FloatArray], Array]

    @cached_property
    def as_kernels(self) -> list[Vectors]:
        return [
            Vectors(self.move(targets.kernel), is_kernel=True)
            for targets in self.sets
            if targets.kernel is not None
        ]

    @cached_property
    def kernels(self) -> Kernels:
        return Kernels([vectors.right for vectors in self.as_kernels])

    @cached_property
    def as_columns(self) -> list[Vectors]:
        return [
            Vectors(self.move(targets.columns).mT, is_kernel=False)
            for targets in self.sets
            if targets.columns is not None
        ]


def _r2_weights(inner: Fold, sets: list[Vectors]) -> FloatArray:
    totals = np.array([vectors.spread_of(inner.test) for vectors in sets])
    return np.divide(1, totals, out=np.zeros_like(totals), where=totals > 1e-12)


def _blinded(
    predictions: Array, leaning: Array, covariates: FloatArray, columns: FloatArray | None, tests: Tests
) -> Array:
    """Let each fold predict what the covariates leave of its training targets, as fitted to those alone.

    Residuals of a fit to all rows lean one way in training if they lean the other in the test fold, and
    responses that follow the covariates would then score below chance. `leaning` predicts the covariates.
    Without `columns`, the predictions are weights on the rows.
    """
    for number, fold in enumerate(tests.folds):
        slopes = np.zeros(covariates.shape[::-1])
        slopes[:, fold.train] = np.linalg.pinv(covariates[fold.train], rtol=1e-7)
        rows = tests.rows_of(number)
        predictions[rows] -= leaning[rows] @ placed_like(
            slopes if columns is None else slopes @ columns, leaning
        )
    return predictions


def _by_kernels(
    ridge: KernelRidge, targets: TargetSets, tests: Tests, by_r2: bool, advance: Advance
) -> tuple[IntArray, Callable[[int], Array]]:
    chosen: IntArray = np.zeros((len(ridge.folds), len(targets.sets)), dtype=np.intp)
    if len(ridge.alphas) > 1:
        weights = None
        if by_r2:
            weights = [
                np.stack([_r2_weights(inner, targets.as_kernels) for inner in fold.inner])
                for fold in ridge.folds
            ]
        chosen = ridge.chosen(targets.kernels, weights, advance)
    else:
        advance(1)
    fits = ridge.outer_weights(chosen)

    def predictions_of(number: int) -> Array:
        weights = ridge.xp.concat([fits[job] for job in enumerate(chosen[:, number].tolist())])
        if (covariates := targets.sets[number].covariates) is None:
            return weights
        return _blinded(weights, weights @ placed_like(covariates, weights), covariates, None, tests)

    return chosen, predictions_of


def _by_columns(
    ridge: ColumnRidge, targets: TargetSets, tests: Tests, by_r2: bool, advance: Advance
) -> tuple[IntArray, Callable[[int], Array]]:
    blocks = [target.columns for target in targets.sets if target.columns is not None]
    blocks += [
        block[:, :0] if target.covariates is None else target.covariates
        for block, target in zip(blocks, targets.sets, strict=True)
    ]
    n_sets, widths = len(targets.sets), np.array([block.shape[1] for block in blocks])
    owners, ends = np.tile(np.arange(n_sets), 2).repeat(widths), np.cumsum(widths)
    columns, starts = np.hstack(blocks), ends - widths
    chosen = np.zeros((len(ridge.folds), n_sets), dtype=np.intp)
    if len(ridge.alphas) > 1:
        n_units = ends[n_sets - 1]
        weigh = (lambda inner: _r2_weights(inner, targets.as_columns)[owners[:n_units]]) if by_r2 else None
        losses = ridge.column_losses(columns[:, :n_units], share_of(advance, 0.8), weigh)
        chosen = np.add.reduceat(losses, starts[:n_sets], axis=2).argmin(axis=0)
    else:
        advance(0.8)
    (predicted,) = ridge.predictions(columns, chosen[None][..., owners], share_of(advance, 0.2))

    def predictions_of(number: int) -> Array:
        predictions, leaning = (
            targets.move(predicted[tests.truths, starts[at] : ends[at]]) for at in (number, n_sets + number)
        )
        covariates = targets.sets[number].covariates
        if covariates is None:
            return predictions
        return _blinded(predictions, leaning, covariates, blocks[number], tests)

    return chosen, predictions_of


def chosen_penalty(ridge: ColumnRidge, targets: TargetSets) -> int:
    """For one set of targets and one outer fold, the place of the penalty with the lowest inner error."""
    if isinstance(ridge, KernelRidge):
        return int(ridge.chosen(targets.kernels, None, silently).item())
    (columns,) = (target.columns for target in targets.sets if target.columns is not None)
    return int(ridge.column_losses(columns).sum(axis=(1, 2)).argmin())


def decode_sets(
    ridge: ColumnRidge,
    targets: TargetSets,
    score: Callable[[int, Ranking], Outcome],
    *,
    by_r2: bool,
    pooled_centre: bool,
    advance: Advance,
) -> tuple[IntArray, list[Outcome]]:
    """A nested cross-validated decoder for each set: the penalties, of shape (n_folds, n_sets), and the scores.

    Parameters
    ----------
    score
        Is given each set's number and predictions.
    by_r2
        Choose the penalty with the highest mean R² over the inner folds, not the lowest mean MSE.
    pooled_centre
        Centre the pooled predictions before they are ranked.
    """
    means = mean_weights([fold.train for fold in ridge.folds], ridge.n, intercept=ridge.intercept)
    tests, solving = Tests(ridge.folds, targets.move(means)), share_of(advance, 0.7)
    if isinstance(ridge, KernelRidge):
        sets, (chosen, predictions_of) = (
            targets.as_kernels,
            _by_kernels(ridge, targets, tests, by_r2, solving),
        )
    else:
        sets, (chosen, predictions_of) = (
            targets.as_columns,
            _by_columns(ridge, targets, tests, by_r2, solving),
        )

    def scored(number: int) -> Outcome:
        found = score(
            number, Ranking(predictions_of(number), sets[number], tests, pooled_centre=pooled_centre)
        )
        advance(0.3 / len(sets))
        return found

    return chosen, threaded_map(scored, range(len(sets)), 32 * ridge.n * sets[0].right.shape[0])
