"""One training set's system, decomposed once for all penalties.

`DiagonalFit` serves many columns of targets. `TridiagonalFit` stops at the first step of an eigendecomposition,
which takes a quarter of the time, and serves a few.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from array_api_compat import array_namespace

from arcuate.numerics.arrays import Array, FloatArray, IntArray, on_host, placed_like, slices
from arcuate.numerics.ridge.systems import Chunk, System, in_axes

# Rounding in float32 grows with the square root of a system's condition number, which this bounds.
WORST_SINGLE_CONDITION = 1e7
BAND_ROWS, GPU_BAND_ROWS = 64, 1024


@dataclass(frozen=True)
class Candidates:
    """The penalties to choose from. The last ones come with a penalty on the covariates, and the others omit those."""

    alphas: FloatArray  # the distinct penalties on the predictors
    places: IntArray  # (n_candidates,): each one's among `alphas`
    on_covariates: FloatArray  # (n_mixed,)
    components: int | None
    rounding: float  # the variance below which a direction does not exist

    @property
    def n_plain(self) -> int:
        return len(self.places) - len(self.on_covariates)

    @property
    def mixed(self) -> IntArray:
        return self.places[self.n_plain :]


class Fit(ABC):
    """`tests` are the sets of rows whose errors will be asked for, and `dtype` is that of the targets."""

    def __init__(self, system: System, candidates: Candidates, tests: Sequence[IntArray], dtype: Any) -> None:
        equations = system.equations()
        self.xp = xp = array_namespace(equations.gram)
        self.system, self.candidates, self.k = system, candidates, equations.gram.shape[0]
        self.dtype = self._decompose(equations.gram, dtype)
        if len(candidates.mixed):
            covariates = self._into(equations.covariates)
            leaning, q = self._into(equations.leaning), covariates.shape[1]
            # For each penalty, how the predictors predict the covariates. The rest is the Schur complement.
            self.covariates, self.covariate_weights = (
                covariates[: self.k],
                self._divided(covariates[: self.k]),
            )
            identity = placed_like(np.tile(np.eye(q), (len(candidates.mixed), 1, 1)), covariates)
            schur = (covariates[self.k :] - leaning.mT @ self.covariate_weights)[candidates.mixed]
            schur += identity * placed_like(candidates.on_covariates[:, None, None], covariates)
            remainders = xp.concat([-self._divided(leaning)[candidates.mixed].mT, identity], axis=2)
            self.slope_makers = xp.linalg.inv(schur) @ remainders  # (n_mixed, q, k + q)
        self._prepare(tests)

    @abstractmethod
    def _decompose(self, gram: Array, dtype: Any) -> Any:
        """Gives the precision to work in."""

    @abstractmethod
    def _prepare(self, tests: Sequence[IntArray]) -> None: ...

    @abstractmethod
    def _into(self, values: Array) -> Array:
        """To the decomposition's axes, as `in_axes`."""

    @abstractmethod
    def _divided(self, values: Array) -> Array:
        """``(gram + αI)⁻¹ values`` in those axes, for every penalty: shape (n_alphas, k, n_columns)."""

    @abstractmethod
    def _solved(self, values: Array, places: IntArray) -> Array:
        """The same with one penalty for each column, and back in the system's own axes: shape (k, n_columns)."""

    @abstractmethod
    def squared_errors(self, chunk: Chunk) -> Iterator[Array]:
        """For each test set, shape (n_candidates, n_columns)."""

    def _cast(self, values: Array) -> Array:
        return self.xp.astype(values, self.dtype, copy=False)

    def _slopes(self, moments: Array) -> Array:
        """Shape (n_mixed, q, n_columns): the covariates' weights."""
        makers = self._cast(self.slope_makers)
        return self.xp.reshape(
            self.xp.reshape(makers, (-1, makers.shape[2])) @ moments, (*makers.shape[:2], -1)
        )

    def coefficients(self, chunk: Chunk, chosen: IntArray) -> Iterator[Array]:
        """For each row of `chosen`, which has a candidate for each column, w of shape (k + q, n_columns)."""
        xp, candidates = self.xp, self.candidates
        moments = self._into(self._cast(self.system.moments(chunk)[0]))
        for choice in chosen:
            rest, slopes = moments[: self.k], xp.zeros_like(moments[self.k :])
            if len(mixed := np.flatnonzero(choice >= candidates.n_plain)):
                slopes[:, mixed] = self._slopes(moments)[choice[mixed] - candidates.n_plain, :, mixed].mT
                rest = rest - self._cast(self.covariates) @ slopes
            yield xp.concat([self._solved(rest, candidates.places[choice]), slopes])


class _Errors:
    """One test set's squared errors for all penalties at once, from about one product of k by k by the columns.

    With c the moments, g = 1/(s + α) and M the test's overlap, the predictions' sum of squares is
    ``Σ Mᵢⱼ cᵢ cⱼ gᵢ gⱼ``. By partial fractions ``gᵢ gⱼ = (gᵢ - gⱼ)/(sⱼ - sᵢ)``, which leaves a matrix that does not
    depend on α. Where two variances nearly agree, as on the diagonal, ``gᵢ gⱼ = (gᵢ² + gⱼ²)/2`` up to rounding.
    """

    def __init__(self, fit: "DiagonalFit", rows: IntArray) -> None:
        xp, k, tested = fit.xp, fit.k, fit.system.tested(rows, fit.axes)
        self.read = tested.read
        self.operator = None if tested.operator is None else fit._cast(tested.operator)
        if len(mixed := fit.candidates.mixed):
            # The covariates' own errors on the test set are its design times this, for each penalty.
            identity = placed_like(
                np.tile(np.eye(fit.covariates.shape[1]), (len(fit.gains), 1, 1)), fit.covariates
            )
            errors = xp.concat([-fit.covariate_weights, identity], axis=1).mT
            moved = xp.reshape(xp.reshape(errors, (-1, errors.shape[2])) @ tested.overlap, errors.shape)
            on_moments = (moved @ errors.mT)[mixed] @ fit.slope_makers
            on_moments[:, :, :k] += 2 * (moved[:, :, :k] * fit.gains[:, None])[mixed]
            self.on_moments = fit._cast(xp.reshape(on_moments, (-1, errors.shape[2])))
            self.on_products = fit._cast(2 * xp.reshape(errors, (-1, errors.shape[2])))

        overlap, variances, widths = tested.overlap[:k, :k], fit.variances, fit.widths
        existing = xp.where(variances > 0, variances, xp.inf)
        self.far, self.near = xp.empty((k, k), dtype=fit.dtype, device=overlap.device), []
        for band, span in fit.bands:
            in_band = variances[band, None]
            close = xp.abs(variances[span] - in_band) <= xp.minimum(widths[span], widths[band, None])
            gaps = existing - in_band
            gaps[:, span] = xp.where(close, xp.inf, gaps[:, span])
            self.far[band] = overlap[band] / gaps
            self.near.append((span, fit._cast(overlap[band, span] * close)))


class DiagonalFit(Fit):
    def _decompose(self, gram: Array, dtype: Any) -> Any:
        xp, alphas = self.xp, self.candidates.alphas
        variances, axes = xp.linalg.eigh(gram)
        self.k = min(self.candidates.components or self.k, self.k)
        real = variances[-self.k :] > self.candidates.rounding
        self.variances = xp.where(real, variances[-self.k :], 0.0)
        self.axes = axes.mT if self.k == len(axes) else xp.asarray(axes[:, -self.k :].mT, copy=True)
        self.gains = xp.where(real, 1 / (self.variances + placed_like(alphas[:, None], gram)), 0.0)
        condition = float(xp.max(self.gains) * self.variances[-1])
        return dtype if condition < WORST_SINGLE_CONDITION else xp.float64

    def _prepare(self, tests: Sequence[IntArray]) -> None:
        # Variances this near nearly agree: the error of that rule is then as small as the rounding of the other.
        scale, least = float(self.xp.finfo(self.dtype).eps) ** (1 / 3), float(self.candidates.alphas[0])
        self.widths = scale * (self.variances + least)
        self.bands = self._bands() if tests else []
        self.errors = [_Errors(self, rows) for rows in tests]
        self.axes, self.gains = self._cast(self.axes), self._cast(self.gains)

    def _bands(self) -> list[tuple[slice, slice]]:
        """Stretches of the variances, each with a wider one that holds all which may nearly agree with them."""
        variances, reach = on_host(
            self.xp.stack([self.variances, 1.01 * self.widths])
        )  # with room for rounding
        firsts, ends = np.searchsorted(variances, [variances - reach, variances + reach]).tolist()
        bands = slices(self.k, BAND_ROWS if isinstance(self.variances, np.ndarray) else GPU_BAND_ROWS)
        return [(band, slice(firsts[band][0], ends[band][-1])) for band in bands]

    def _into(self, values: Array) -> Array:
        return in_axes(values, self.axes)

    def _divided(self, values: Array) -> Array:
        return self.gains[:, :, None] * values

    def _solved(self, values: Array, places: IntArray) -> Array:
        return self.axes.mT @ (self.xp.take(self.gains.mT, placed_like(places, values), axis=1) * values)

    def squared_errors(self, chunk: Chunk) -> Iterator[Array]:
        xp, k, candidates = self.xp, self.k, self.candidates
        moments, means = self.system.moments(chunk)
        moments = self._into(self._cast(moments))
        projected, slopes = moments[:k], self._slopes(moments) if len(candidates.mixed) else None
        for test in self.errors:
            values, squares = test.read(chunk, means)
            values = self._cast(values)
            products = self._into(values) if test.operator is None else test.operator @ values
            far, near = (
                test.far @ projected,
                xp.concat([block @ projected[span] for span, block in test.near]),
            )
            far -= products[:k]
            far *= projected
            near *= projected
            errors = (2 * self.gains @ far + self.gains**2 @ near + self._cast(squares))[candidates.places]
            if slopes is not None:
                change = xp.reshape(test.on_moments @ moments, slopes.shape)
                change -= xp.reshape(test.on_products @ products, (-1, *slopes.shape[1:]))[candidates.mixed]
                errors[candidates.n_plain :] += xp.einsum("aqv,aqv->av", slopes, change)
            yield errors


class TridiagonalFit(Fit):
    """For NumPy arrays, and penalties well above rounding."""

    def _decompose(self, gram: Array, dtype: Any) -> Any:
        from scipy.linalg.lapack import dsytrd

        packed, self.diagonal, self.beside, self.scales, _ = dsytrd(
            gram.T, lower=True, lwork=64 * self.k, overwrite_a=True
        )
        self.reflectors = np.asfortranarray(packed[1:, :-1])
        return np.float64

    def _prepare(self, tests: Sequence[IntArray]) -> None:
        self.tests = tests

    def _reflected(self, values: Array, transposed: str) -> Array:
        from scipy.linalg.lapack import dormqr

        work = 64 * (values.shape[1] + 128)
        moved = dormqr("L", transposed, self.reflectors, self.scales, values[1 : self.k], work)[0]
        return np.concatenate([values[:1], moved, values[self.k :]])

    def _into(self, values: Array) -> Array:
        return self._reflected(values, "T")

    def _divided(self, values: Array) -> Array:
        from scipy.linalg.lapack import dptsv

        return np.stack(
            [dptsv(self.diagonal + alpha, self.beside, values)[2] for alpha in self.candidates.alphas]
        )

    def _solved(self, values: Array, places: IntArray) -> Array:
        return self._reflected(self._divided(values)[places, :, np.arange(len(places))].T, "N")

    def squared_errors(self, chunk: Chunk) -> Iterator[Array]:
        candidates, k, n_columns = self.candidates, self.k, chunk.values.shape[1]
        moments, means = self.system.moments(chunk)
        moments = self._into(self._cast(moments))
        weights, slopes = self._divided(moments[:k]), self._slopes(moments) if len(candidates.mixed) else None
        if slopes is not None:
            weights = np.concatenate([weights, self.covariate_weights], axis=2)
        side_by_side = self._reflected(np.hstack(list(weights)), "N")
        for rows in self.tests:
            design = self.system.design(rows)
            predicted = (side_by_side.T @ design[:, :k].T).reshape(len(weights), -1, len(rows))
            errors = ((chunk.values[rows] - means).T - predicted[:, :n_columns])[candidates.places]
            if slopes is not None:
                own_errors = design[:, k:].T - predicted[:, n_columns:]
                errors[candidates.n_plain :] -= slopes.mT @ own_errors[candidates.mixed]
            yield np.vecdot(errors, errors)
