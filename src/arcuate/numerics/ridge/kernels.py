"""Ridge for targets that are given by their kernel ``K = Y Yᵀ``.

Ridge predictions are linear in the targets, so each squared error is an inner product of ``K`` with a
matrix that depends on the predictors alone. Two solvers give the same answers at different costs:
`SpectralKernelRidge` never refits, and `RefittedKernelRidge` refits every fold in the space of a few predictors.
"""

from collections.abc import Callable, Iterator, Sequence, Sized
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, groupby, product
from math import ceil

import numpy as np
from array_api_compat import array_namespace

from arcuate.numerics.arrays import (
    Array,
    FloatArray,
    IntArray,
    batched_by_size,
    beside,
    on_host,
    thread_count,
    threaded_map,
)
from arcuate.numerics.folds import Fold
from arcuate.numerics.gram import EPSILON
from arcuate.numerics.ridge.spectral import SpectralRidge, mean_weights

FORMS_BYTES = 120_000_000

# From a kernel and each fold's penalty to H and H K, both (n, n), where H Y are the held-out predictions
# less their training mean. Their rows are those of the folds' test sets, laid end to end.
Predictor = Callable[[Array, IntArray], tuple[Array, Array]]


@dataclass(frozen=True)
class Kernels:
    """Kernels of several sets of targets, each of shape (n, n), shared by all predictors."""

    matrices: list[Array]

    @cached_property
    def upper(self) -> Array:
        """Positions of the upper triangle in a flattened kernel."""
        n = self.matrices[0].shape[0]
        return beside(np.flatnonzero(~np.tri(n, k=-1, dtype=bool)), self.matrices[0])

    @cached_property
    def triangles(self) -> Array:
        """Shape (n_sets, n(n+1)/2), such that ``⟨Q, K⟩`` is a row times the upper triangle of a symmetric Q."""
        first = self.matrices[0]
        xp, n = array_namespace(first), first.shape[0]
        times = beside(np.where(on_host(self.upper) % (n + 1), 2.0, 1.0), first)
        triangles = xp.empty((len(self.matrices), len(times)), dtype=first.dtype, device=first.device)

        def fill(row: int) -> None:
            triangles[row] = xp.reshape(self.matrices[row], (-1,))[self.upper] * times

        threaded_map(fill, range(len(self.matrices)), 8 * n**2)
        return triangles


class SpectralKernelRidge(SpectralRidge):
    def inner_residuals(self, maker: Array, fold: Fold, scales: FloatArray) -> Array:
        """Shape (n_tested, n): turns targets into the held-out residuals of each inner fold in turn, scaled."""
        xp, blocks = self.xp, [inner.left_out for inner in fold.inner]
        rows = maker[np.concatenate(blocks)]
        outer = maker[fold.left_out]
        rows -= rows[:, fold.left_out] @ xp.linalg.inv(outer[:, fold.left_out]) @ outer
        tested = _consecutive([inner.test for inner in fold.inner])
        # No fold's residuals take more rows than its block did, so they can overwrite the blocks in turn.
        for inner, block, part, scale in zip(fold.inner, _consecutive(blocks), tested, scales, strict=True):
            inverse = xp.linalg.inv(rows[block][:, inner.left_out])[: len(inner.test)]
            rows[part] = (inverse * float(scale)) @ rows[block]
        return rows[: tested[-1].stop]

    def _forms(self, maker: Array, fold: Fold, weights: FloatArray) -> Iterator[Array]:
        """The matrices Q whose ``⟨Q, K⟩`` are squared errors: one, if all sets weigh the inner folds alike."""
        shared = weights.shape[1] == 1
        rows = self.inner_residuals(maker, fold, np.sqrt(weights[:, 0]) if shared else np.ones(len(weights)))
        for part in [slice(None)] if shared else _consecutive([inner.test for inner in fold.inner]):
            yield rows[part].mT @ rows[part]

    def inner_losses(self, kernels: Kernels, weights: Sequence[FloatArray]) -> FloatArray:
        """Shape (n_alphas, n_folds, n_sets): the weighted sum of the inner folds' squared errors.

        `weights` holds, for each outer fold, an array of shape (n_inner, n_sets) or (n_inner, 1).
        """
        xp, triangles = self.xp, kernels.triangles
        jobs = list(product(range(len(self.alphas)), range(len(self.folds))))
        shared = weights[0].shape[1] == 1
        n_forms = 1 if shared else max(map(len, weights))
        # Several forms meet the kernels in one product, since reading the kernels is what takes time.
        held = max(1, FORMS_BYTES // (8 * triangles.shape[1]))
        per_share = min(ceil(len(jobs) / thread_count()), max(held // n_forms, len(self.folds)))

        def forms_of(share: list[tuple[int, int]]) -> Iterator[Array]:
            for alpha, same_alpha in groupby(share, key=lambda job: job[0]):
                maker = self.residual_maker(alpha)
                for _, fold in same_alpha:
                    for form in self._forms(maker, self.folds[fold], weights[fold]):
                        yield xp.reshape(form, (-1,))[kernels.upper]

        def losses_of(share: list[tuple[int, int]]) -> FloatArray:
            batches = batched_by_size(forms_of(share), lambda _: 1, held)
            errors = np.concatenate([on_host(xp.stack(forms) @ triangles.mT) for forms in batches])
            if shared:
                return errors
            parts = [weights[fold] for _, fold in share]
            return np.add.reduceat(
                errors * np.concatenate(parts), [part.start for part in _consecutive(parts)]
            )

        shares = [jobs[start : start + per_share] for start in range(0, len(jobs), per_share)]
        losses = threaded_map(losses_of, shares, 2 * FORMS_BYTES + 32 * self.n**2)
        return np.concatenate(losses).reshape(len(self.alphas), len(self.folds), -1)

    def outer_weights(self, fold: int, alpha: int) -> Array:
        """Shape (n_test, n): turns targets into a fold's predictions, less the training mean."""
        left_out, n_tested = self.folds[fold].left_out, len(self.folds[fold].test)
        rows = (self.basis[left_out] * self._unexplained(alpha)) @ self.basis.mT
        weights = -self.xp.linalg.inv(rows[:, left_out])[:n_tested] @ rows - self.means[fold]
        weights[:, left_out] = 0.0
        return weights

    def predictor(self, chosen: IntArray) -> Predictor:
        """Prepare the outer fits for the penalties `chosen`, of shape (n_folds, n_sets)."""
        needed = sorted({(fold, alpha) for fold, alphas in enumerate(chosen) for alpha in alphas.tolist()})
        fits = dict(
            zip(needed, threaded_map(lambda job: self.outer_weights(*job), needed, self.n**2), strict=True)
        )

        def predict(kernel: Array, alphas: IntArray) -> tuple[Array, Array]:
            weights = self.xp.concat([fits[job] for job in enumerate(alphas.tolist())])
            return weights, weights @ kernel

        return predict


@dataclass(frozen=True)
class _Fit:
    """One training set in its principal axes."""

    scores: Array  # (k, n): every row
    trained: Array  # (k, n): the same, with zeros outside the training set
    gains: Array  # (n_alphas, k): 1/(s+α)


class RefittedKernelRidge:
    """Refits every fold of both loops, on its leading `components` if given."""

    def __init__(
        self,
        predictors: Array,
        folds: list[Fold],
        alphas: FloatArray,
        *,
        intercept: bool,
        components: int | None,
    ) -> None:
        self.xp = array_namespace(predictors)
        self.predictors, self.folds, self.alphas, self.n = predictors, folds, alphas, predictors.shape[0]
        self.intercept = intercept
        self.rank = min(components or self.n, predictors.shape[1])
        trains = [fold.train for fold in folds]
        self.means = beside(mean_weights(trains, self.n, intercept=intercept), predictors)

    def _mask(self, rows: IntArray) -> Array:
        return beside(np.bincount(rows, minlength=self.n).astype(np.float64), self.predictors)

    def _fit(self, train: IntArray) -> _Fit:
        xp, predictors = self.xp, self.predictors
        centred = predictors - xp.mean(predictors[train], axis=0) if self.intercept else predictors
        trained = centred[train]
        variances, axes = xp.linalg.eigh(trained.mT @ trained)
        variances, scores = variances[-self.rank :], axes[:, -self.rank :].mT @ centred.mT
        real = variances > variances[-1] * self.n * EPSILON
        gains = xp.where(real, 1 / (xp.abs(variances) + beside(self.alphas[:, None], predictors)), 0.0)
        return _Fit(scores, scores * self._mask(train), gains)

    def _fold_losses(self, fold: Fold, kernels: Kernels, weights: FloatArray) -> FloatArray:
        xp = self.xp
        trains = [inner.train for inner in fold.inner]
        fits = [self._fit(train) for train in trains]
        trained, gains = xp.stack([fit.trained for fit in fits]), xp.stack([fit.gains for fit in fits])
        tested = xp.stack(
            [fit.scores * self._mask(inner.test) for fit, inner in zip(fits, fold.inner, strict=True)]
        )
        overlap = tested @ tested.mT
        means = beside(mean_weights(trains, self.n, intercept=self.intercept), trained)
        tested -= xp.sum(tested, axis=2, keepdims=True) * means[:, None]
        errors = []
        for kernel in kernels.matrices:
            moved = xp.reshape(xp.reshape(trained, (-1, self.n)) @ kernel, trained.shape)
            agreement = xp.vecdot(moved, tested)[:, None]
            errors.append(xp.vecdot(gains @ (overlap * (moved @ trained.mT)) - 2 * agreement, gains))
        return np.einsum(
            "sja,js->as", on_host(xp.stack(errors)), np.broadcast_to(weights, (len(fits), len(errors)))
        )

    def inner_losses(self, kernels: Kernels, weights: Sequence[FloatArray]) -> FloatArray:
        """As `SpectralKernelRidge.inner_losses`, less a term that is the same for every penalty."""
        jobs = list(zip(self.folds, weights, strict=True))
        bytes_each = 48 * len(weights[0]) * self.rank * self.n
        return np.stack(
            threaded_map(lambda job: self._fold_losses(job[0], kernels, job[1]), jobs, bytes_each), axis=1
        )

    def predictor(self, chosen: IntArray) -> Predictor:
        """Prepare the outer fits, which serve every penalty."""
        xp = self.xp
        fits = threaded_map(
            lambda fold: self._fit(fold.train), self.folds, 32 * self.n * self.predictors.shape[1]
        )
        trained = xp.stack([fit.trained for fit in fits])
        tested = [fit.scores[:, fold.test].mT for fit, fold in zip(fits, self.folds, strict=True)]

        def predict(kernel: Array, alphas: IntArray) -> tuple[Array, Array]:
            moved = xp.reshape(xp.reshape(trained, (-1, self.n)) @ kernel, trained.shape)
            lefts = [
                rows * fit.gains[alpha]
                for rows, fit, alpha in zip(tested, fits, alphas.tolist(), strict=True)
            ]
            weights, products = (
                [left @ right[f] for f, left in enumerate(lefts)] for right in (trained, moved)
            )
            return xp.concat(weights), xp.concat(products)

        return predict


KernelRidge = SpectralKernelRidge | RefittedKernelRidge


def _consecutive(parts: Sequence[Sized]) -> list[slice]:
    """Where each part lies once all are laid end to end."""
    ends = list(accumulate(map(len, parts)))
    return [slice(end - len(part), end) for end, part in zip(ends, parts, strict=True)]
