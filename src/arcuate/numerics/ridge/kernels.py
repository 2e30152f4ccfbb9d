"""Ridge for sets of targets that are given by their kernel ``K = Y Yᵀ``, with one penalty for each set.

Ridge predictions are linear in the targets, so each squared error is an inner product of ``K`` with a
matrix that depends on the predictors alone, and serves any number of sets.
"""

from collections.abc import Iterator, Sequence, Sized
from dataclasses import dataclass, field
from functools import cached_property
from itertools import accumulate, groupby, product
from math import ceil
from typing import Any

import numpy as np
from array_api_compat import array_namespace

from arcuate.numerics.arrays import (
    SINGLE_ROUNDING,
    Array,
    FloatArray,
    IntArray,
    batched_by_size,
    on_host,
    placed_like,
    positive_inverse,
    slices,
    taken_block,
    thread_count,
    threaded_map,
)
from arcuate.numerics.folds import Fold
from arcuate.numerics.ridge.columns import Advance, silently
from arcuate.numerics.ridge.spectral import SpectralRidge

PenaltyInFold = tuple[int, int]  # a penalty's place in the grid, and an outer fold

FORMS_BYTES = 120_000_000
# Where rounding grows by more than this, its square adds to a loss more than it does itself.
WORST_SINGLE_GROWTH = 1000


@dataclass(frozen=True)
class Kernels:
    """Kernels of several sets of targets, each of shape (n, n), shared by all predictors."""

    matrices: list[Array]
    _triangles: dict[Any, Array] = field(default_factory=dict)

    @cached_property
    def upper(self) -> Array:
        """Positions of the upper triangle in a flattened kernel."""
        n = self.matrices[0].shape[0]
        return placed_like(np.flatnonzero(~np.tri(n, k=-1, dtype=bool)), self.matrices[0])

    def triangles(self, dtype: Any) -> Array:
        """Shape (n_sets, n(n+1)/2), such that ``⟨Q, K⟩`` is a row times the upper triangle of a symmetric Q.

        Each row is scaled to length 1, which changes no choice of penalty.
        """
        if dtype not in self._triangles:
            first = self.matrices[0]
            xp, n = array_namespace(first), first.shape[0]
            times = placed_like(np.where(on_host(self.upper) % (n + 1), 2.0, 1.0), first)
            triangles = xp.empty((len(self.matrices), len(times)), dtype=dtype, device=first.device)

            def fill(row: int) -> None:
                values = xp.reshape(self.matrices[row], (-1,))[self.upper] * times
                triangles[row] = values / (float(xp.linalg.vector_norm(values)) or 1.0)

            threaded_map(fill, range(len(self.matrices)), 8 * n**2)
            self._triangles[dtype] = triangles
        return self._triangles[dtype]


def _consecutive(parts: Sequence[Sized]) -> list[slice]:
    """Where each part lies once all are laid end to end."""
    ends = list(accumulate(map(len, parts)))
    return [slice(end - len(part), end) for end, part in zip(ends, parts, strict=True)]


def kept_bytes(n: int, n_alphas: int, n_forms: int) -> int:
    """What a `KernelRidge` holds if it is `reused`. `n_forms` is their number for each penalty."""
    return n_alphas * n**2 * (4 * n_forms + 8)


class KernelRidge(SpectralRidge):
    def _inner_residuals(
        self, maker: Array, cast: Array, fold: Fold, scales: FloatArray
    ) -> tuple[Array, float]:
        """Shape (n_tested, n): turns targets into the held-out residuals of each inner fold in turn, scaled.

        They have the precision of `cast`, the same residual maker, and come with the factor by which its rounding grew.
        """
        xp, blocks = self.xp, [inner.left_out for inner in fold.inner]
        trained, outer = np.concatenate(blocks), maker[fold.left_out]
        cross = outer[:, trained]
        leaning = (positive_inverse(outer[:, fold.left_out]) @ cross).mT
        rows = cast[trained]
        rows -= xp.astype(leaning, cast.dtype, copy=False) @ cast[fold.left_out]
        tested, solvers = _consecutive([inner.test for inner in fold.inner]), []
        # No fold's residuals take more rows than its block did, so they can overwrite the blocks in turn.
        for inner_rows, block, part, scale in zip(blocks, _consecutive(blocks), tested, scales, strict=True):
            schur = taken_block(maker, inner_rows, inner_rows) - leaning[block] @ cross[:, block]
            solver = positive_inverse(schur)[: part.stop - part.start]
            rows[part] = xp.astype(solver * float(scale), cast.dtype, copy=False) @ rows[block]
            solvers.append(xp.vecdot(solver, solver))
        growth = xp.max(xp.concat(solvers)) * (1 + xp.max(xp.vecdot(leaning, leaning)))
        return rows[: tested[-1].stop], float(growth) ** 0.5

    def _forms(
        self, jobs: list[PenaltyInFold], upper: Array, dtype: Any, *, apart: bool
    ) -> Iterator[tuple[Array, float]]:
        """The triangles of the matrices Q whose ``⟨Q, K⟩`` are a job's loss, or each of its inner folds' errors.

        Each comes with a bound on the error of that product in float32.
        """
        xp = self.xp
        for alpha, same_alpha in groupby(jobs, key=lambda job: job[0]):
            maker = self.residual_maker(alpha)
            maker /= xp.max(xp.linalg.diagonal(maker))
            cast = xp.astype(maker, dtype, copy=False)
            for _, number in same_alpha:
                tests = [inner.test for inner in self.folds[number].inner]
                scales = np.array([1 if apart else len(test) ** -0.5 for test in tests])
                rows, growth = self._inner_residuals(maker, cast, self.folds[number], scales)
                rounding = SINGLE_ROUNDING * (16 + 4 * growth) * (1 + (growth / WORST_SINGLE_GROWTH) ** 2)
                for part in _consecutive(tests) if apart else [slice(None)]:
                    form = xp.take(xp.reshape(rows[part].mT @ rows[part], (-1,)), upper)
                    yield form, rounding * float(form @ form) ** 0.5

    def _losses(
        self,
        jobs: list[PenaltyInFold],
        kernels: Kernels,
        weights: Sequence[FloatArray] | None,
        dtype: Any,
        advance: Advance,
    ) -> FloatArray:
        """Shape (2, n_jobs, n_sets): the losses, and the bounds on their errors in float32."""
        triangles, apart = kernels.triangles(dtype), weights is not None
        # Several forms meet the kernels in one product, since reading the kernels is what takes time.
        held = max(1, FORMS_BYTES // (8 * triangles.shape[1]))

        def stacks_of(share: list[PenaltyInFold]) -> Iterator[tuple[Array, FloatArray]]:
            for batch in batched_by_size(
                self._forms(share, kernels.upper, dtype, apart=apart), lambda _: 1, held
            ):
                yield self.xp.stack([form for form, _ in batch]), np.array([bound for _, bound in batch])

        def losses_of(share: list[PenaltyInFold]) -> FloatArray:
            stacks = self._kept.get(tuple(share)) or stacks_of(share)
            if self.reused:
                stacks = self._kept[tuple(share)] = list(stacks)
            parts = [
                np.broadcast_arrays(on_host(forms @ triangles.mT), bounds[:, None])
                for forms, bounds in stacks
            ]
            found = np.concatenate(parts, axis=1)
            advance(len(share) / len(jobs))
            if weights is None:
                return found
            job_weights = [weights[number] for _, number in share]
            return np.add.reduceat(
                found * np.concatenate(job_weights),
                [part.start for part in _consecutive(job_weights)],
                axis=1,
            )

        per_share = min(ceil(len(jobs) / thread_count()), max(held, len(self.folds)))
        shares = [jobs[part] for part in slices(len(jobs), per_share)]
        return np.concatenate(threaded_map(losses_of, shares, 2 * FORMS_BYTES + 32 * self.n**2), axis=1)

    def chosen(self, kernels: Kernels, weights: Sequence[FloatArray] | None, advance: Advance) -> IntArray:
        """Shape (n_folds, n_sets): the penalties with the lowest sum of the inner folds' MSEs.

        Losses are taken in float32, and again in float64 where its rounding could change a choice.
        `weights` replace one over the inner folds' sizes. Each outer fold's have shape (n_inner, n_sets).
        """
        xp, shape = self.xp, (len(self.alphas), len(self.folds), len(kernels.matrices))
        jobs = list(product(range(shape[0]), range(shape[1])))
        # Forms that are kept are made only once, so their precision costs little.
        if self.reused:
            return self._losses(jobs, kernels, weights, xp.float64, advance)[0].reshape(shape).argmin(axis=0)
        losses, bounds = self._losses(jobs, kernels, weights, xp.float32, advance).reshape(2, *shape)
        rivals = ~(losses - bounds > (losses + bounds).min(axis=0))
        # A constant's losses are all exactly 0, in any precision.
        doubtful = (rivals & (rivals.sum(axis=0) > 1) & losses.any(axis=0)).any(axis=2)
        if jobs := [job for job in jobs if doubtful[job]]:
            losses[doubtful] = self._losses(jobs, kernels, weights, xp.float64, silently)[0]
        return np.where(rivals, losses, np.inf).argmin(axis=0)

    def outer_weights(self, chosen: IntArray) -> dict[tuple[int, int], Array]:
        """For each fold and each of its penalties in `chosen`, which has shape (n_folds, n_sets).

        The weights have shape (n_test, n), and turn targets into predictions less the training mean.
        """
        found = self._kept.setdefault("weights", {}) if self.reused else {}

        def weights_of(fold: int) -> dict[tuple[int, int], Array]:
            needed = np.array([alpha for alpha in np.unique(chosen[fold]) if (fold, alpha) not in found])
            made = {
                (fold, alpha): operator @ self.basis.mT
                for alpha, operator in self._outer_operators(fold, needed)
            }
            for weights in made.values():
                weights[:, self._index(self.folds[fold].left_out)] = 0.0
            return made

        for made in threaded_map(weights_of, range(len(chosen)), self.n**2):
            found.update(made)
        return found
