"""The spectral solver with a few covariates, which have a penalty λ of their own.

With R a training set's residual maker, the covariates C get the slopes ``b = (CᵀRC + λ)⁻¹ CᵀRy``. Held-out errors
are then those of y less E b, where E holds the covariates' own held-out errors, as if they were targets.
"""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

from arcuate.numerics.arrays import Array, FloatArray, IntArray, on_host, placed_like
from arcuate.numerics.folds import Fold
from arcuate.numerics.ridge.columns import (
    Advance,
    Covariates,
    Weigh,
    distinct_penalties,
    mse_weight,
    silently,
)
from arcuate.numerics.ridge.spectral import Eliminated, Makers, SpectralRidge


class CovariateSpectralRidge(SpectralRidge):
    """Its `alphas` are the distinct penalties on the predictors, each of which costs as much as a plain fit's."""

    def __init__(
        self, predictors: Array, folds: list[Fold], alphas: FloatArray, covariates: Covariates
    ) -> None:
        distinct, self.places = distinct_penalties(alphas, covariates)
        super().__init__(predictors, folds, distinct)
        self.covariates, self.n_plain = covariates, len(alphas)
        self.rotated = self.basis.mT @ covariates.values

    def _slope_makers(self, overlap: Array, penalties: FloatArray) -> Array:
        """``(CᵀRC + λ)⁻¹`` for each λ, in a new axis before the last two."""
        shifts = placed_like(np.multiply.outer(penalties, np.eye(overlap.shape[-1])), overlap)
        return self.xp.linalg.inv(overlap[..., None, :, :] + shifts)

    def _validated(self, makers: Array, step: Eliminated) -> Iterator[tuple[Array, Array, Array]]:
        """For each validation of a fit: what turns Ry into ``CᵀRy`` and ``Eᵀe``, then ``CᵀRC`` and ``EᵀE``."""
        residuals = makers @ self.covariates.values
        errors = step.solved(residuals)
        rest = self.covariates.values - errors
        for validation in step.pair.validations:
            tested = self.xp.zeros_like(errors)
            tested[:, validation.inner.test] = errors[:, validation.inner.test]
            reader = self.xp.concat([rest, step.solved(tested)], axis=2).mT
            yield reader, residuals.mT @ rest, tested.mT @ tested

    def _changes(
        self, changes: FloatArray, makers: Makers, steps: list[Eliminated], dtype: Any
    ) -> Callable[[Array, slice], None]:
        """A function that fills in what the covariates change in a chunk's losses: ``bᵀEᵀEb - 2bᵀEᵀe``."""
        xp, cast = self.xp, partial(self.xp.astype, copy=False)
        validations = [validation for step in steps for validation in step.pair.validations]
        found = [validated for step in steps for validated in self._validated(makers.values, step)]
        readers, overlaps, squares = (xp.stack(part, axis=1) for part in zip(*found, strict=True))
        weights = np.zeros((len(self.folds), len(validations)))
        for place, (inner, outer) in enumerate(validations):
            weights[outer, place] = mse_weight(self.folds[outer], inner)
        by_fold, operators = cast(placed_like(weights, readers), dtype), []
        for at, alpha in enumerate(makers.alphas):
            if len(mixed := np.flatnonzero(self.places[self.n_plain :] == alpha)):
                penalties = self.covariates.penalties[mixed, 1] / makers.scales[at]
                slopes = self._slope_makers(overlaps[at], penalties)
                forms = xp.concat([slopes @ squares[at][:, None] @ slopes, -2 * slopes], axis=3)
                forms = xp.reshape(forms, (len(validations), -1, forms.shape[3]))
                reader = xp.reshape(readers[at], (-1, self.n)) @ makers.values[at]
                operators.append((mixed, cast(reader, dtype), cast(forms, dtype)))

        def apply(chunk: Array, columns: slice) -> None:
            n_covariates, width = self.rotated.shape[1], chunk.shape[1]
            for mixed, reader, forms in operators:
                moments = xp.reshape(reader @ chunk, (len(validations), -1, width))
                formed = xp.reshape(forms @ moments, (len(validations), len(mixed), n_covariates, width))
                change = xp.einsum("fmqv,fqv->mfv", formed, moments[:, :n_covariates])
                changes[mixed, :, columns] = on_host(by_fold @ change)

        return apply

    def column_losses(
        self, targets: FloatArray, advance: Advance = silently, weigh: Weigh | None = None
    ) -> FloatArray:
        if weigh is not None or self.reused:
            raise NotImplementedError
        losses = np.zeros((len(self.places), len(self.folds), targets.shape[1]), targets.dtype)
        plain = self._plain_losses(targets, advance, None, partial(self._changes, losses[self.n_plain :]))
        for loss, place in zip(losses, self.places, strict=True):
            loss += plain[place]
        return losses

    def _outer_operators(self, fold: int, candidates: IntArray) -> Iterator[tuple[int, Array]]:
        left_out, n_tested = self.folds[fold].left_out, len(self.folds[fold].test)
        for alpha, held_out in self._held_out_errors(fold, np.unique(self.places[candidates]).tolist()):
            plain, errors = self._operator_of(fold, held_out), held_out @ self.rotated
            reader = (self.rotated - self.basis[self._index(left_out)].mT @ errors).mT * self._unexplained(
                alpha
            )
            for candidate in candidates[self.places[candidates] == alpha].tolist():
                if candidate < self.n_plain:
                    yield candidate, plain
                else:
                    penalty = self.covariates.penalties[candidate - self.n_plain, 1:]
                    slopes = self._slope_makers(reader @ self.rotated, penalty)[0]
                    yield candidate, plain + errors[:n_tested] @ slopes @ reader
