"""How far responses resemble their neighbours in a sequence. All of it takes time linear in the rows."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from arcuate.numerics.arrays import BoolArray, FloatArray, IntArray
from arcuate.numerics.gram import unless_erased

# Neighbours are alike where their correlation is over the first of these, and over so many standard errors.
LEAST_CORRELATION, STANDARD_ERRORS = 0.05, 2
# Many voxels make even a faint likeness count, so between next neighbours a certain one is enough.
CERTAIN = 4
FEWEST_PAIRS = 3
# In a trend, a term of low degree has several times the variance of the next ones. Drift alone treats them alike.
TREND_RATIO, TREND_DEGREE, NEXT_DEGREES = 3, 3, 5
SURFACE_DEGREE = 5


def polynomials(places: IntArray, degree: int) -> FloatArray:
    """Shape (n_rows, degree): orthonormal polynomials of the places, of rising degree and mean 0."""
    times = 2 * (places - places.min()) / max(np.ptp(places), 1) - 1
    return np.linalg.qr(np.polynomial.legendre.legvander(times, degree))[0][:, 1:]


def _lags(most: int) -> Iterator[int]:
    """Every short lag, and then ever fewer."""
    lag = 1
    while lag < most:
        yield lag
        lag += 1 + lag // 16
    if most:
        yield most


class Series:
    """Responses of shape (n_rows, n_columns) in their sequence, with NaN where there is none.

    Columns are weighed in two ways: equally, as encoding does, and by their variance, as decoding does.
    """

    def __init__(self, responses: NDArray[Any]) -> None:
        known = np.isfinite(responses)
        self.seen = known.any(axis=1)
        values = np.where(known, responses, 0).astype(np.float64)
        counts = np.maximum(known.sum(axis=0), 1)
        means = values.sum(axis=0) / counts
        values = np.where(known, values - means, 0)
        variances = np.einsum("ij,ij->j", values, values) / counts
        varying = variances > 1e-24 * means**2
        self.values, variances = values[:, varying] / np.sqrt(variances[varying]), variances[varying]
        weights = np.column_stack([np.ones_like(variances), variances])
        self.weights = weights / weights.sum(axis=0) if varying.any() else weights

    def _alike(self, lag: int, groups: IntArray) -> bool:
        first = np.flatnonzero(self.seen[lag:] & self.seen[:-lag] & (groups[lag:] != groups[:-lag]))
        if len(first) < FEWEST_PAIRS:
            return False
        products = (self.values[first] * self.values[first + lag]) @ self.weights
        correlations, errors = products.mean(axis=0), products.std(axis=0, ddof=1) / np.sqrt(len(first))
        clear = correlations > np.maximum(LEAST_CORRELATION, STANDARD_ERRORS * errors)
        return bool(clear.any() or (lag == 1 and (correlations > CERTAIN * errors).any()))

    def reach(self, groups: IntArray, most: int) -> int:
        """The last lag, up to `most`, before rows of different groups stop being alike."""
        reached = 0
        for lag in _lags(most):
            if not self._alike(lag, groups):
                break
            reached = lag
        return reached

    def has_trend(self) -> bool:
        basis = polynomials(np.flatnonzero(self.seen), TREND_DEGREE + NEXT_DEGREES)
        variances = (basis.T @ self.values[self.seen]) ** 2 @ self.weights
        return any(
            (variances[term] > TREND_RATIO * variances[term + 1 :][:NEXT_DEGREES].mean(axis=0)).any()
            for term in range(len(variances) - NEXT_DEGREES)
        )


def without_trend(values: FloatArray, places: IntArray) -> FloatArray:
    """Each column less its least-squares polynomial of the places."""
    basis = polynomials(places, TREND_DEGREE).astype(values.dtype)
    return values - basis @ (basis.T @ values)


def centred_in_runs(values: FloatArray, shown: FloatArray) -> FloatArray:
    """Each row less the mean of its runs' means. `shown`, of shape (n_rows, n_runs), is 1 where a run has the row."""
    means = shown.T @ values / np.maximum(shown.sum(axis=0), 1)[:, None]
    return values - shown @ means / np.maximum(shown.sum(axis=1), 1)[:, None]


class PlaceEffects:
    """What the distances of pairs of rows owe to the rows' places alone, as fitted by least squares.

    That is a mean for each lag, which drift gives, and a polynomial of the two places, which trends give.
    Taking trends out of the rows of both sides would print one pattern on both sets of distances.
    """

    def __init__(self, places: IntArray, pairs: BoolArray) -> None:
        """`pairs`, of shape (n, n), marks the pairs that are used, in the upper triangle."""
        self.pairs, self.lags = pairs, np.abs(np.subtract.outer(places, places)[pairs])
        self.counts = np.maximum(np.bincount(self.lags), 1)
        self.basis = np.column_stack(
            [np.full(len(places), len(places) ** -0.5), polynomials(places, SURFACE_DEGREE)]
        )
        self.terms = np.triu_indices(self.basis.shape[1])
        products = [
            self._moments(self._less_lag_means(self._surface(term))) for term in np.eye(len(self.terms[0]))
        ]
        variances, axes = np.linalg.eigh(products)
        real = variances > 1e-10
        self.inverse = axes[:, real] / variances[real] @ axes[:, real].T

    def _less_lag_means(self, values: FloatArray) -> FloatArray:
        return values - (np.bincount(self.lags, values) / self.counts)[self.lags]

    def _surface(self, weights: FloatArray) -> FloatArray:
        half = np.zeros((self.basis.shape[1],) * 2)
        half[self.terms] = weights
        return (self.basis @ (half + half.T) @ self.basis.T)[self.pairs]

    def _moments(self, values: FloatArray) -> FloatArray:
        square = np.zeros(self.pairs.shape)
        square[self.pairs] = values
        half = self.basis.T @ square @ self.basis
        return (half + half.T)[self.terms]

    def removed_from(self, distances: FloatArray) -> FloatArray:
        remainder = self._less_lag_means(distances)
        remainder -= self._less_lag_means(self._surface(self.inverse @ self._moments(remainder)))
        return unless_erased(remainder, distances)

    @cached_property
    def _by_rows(self) -> tuple[Any, FloatArray]:
        """In float32: the sparse matrix that gives each lag's mean, and an orthonormal basis of the rest."""
        from scipy.sparse import csr_array

        surfaces = np.stack(
            [self._less_lag_means(self._surface(term)) for term in np.eye(len(self.terms[0]))]
        )
        variances, axes = np.linalg.eigh(surfaces @ surfaces.T)
        basis = (axes[:, variances > 1e-10] / np.sqrt(variances[variances > 1e-10])).T @ surfaces
        means = csr_array(
            (1 / self.counts[self.lags], (self.lags, np.arange(len(self.lags)))), dtype=np.float32
        )
        return means, basis.astype(np.float32)

    def removed_from_rows(self, distances: FloatArray) -> FloatArray:
        """For many sets of distances in float32, of shape (n_sets, n_pairs)."""
        means, basis = self._by_rows
        remainder = distances - (means @ distances.T).T.take(self.lags, axis=1)
        return remainder - remainder @ basis.T @ basis
