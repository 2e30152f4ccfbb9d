"""Ridge from features to many voxels, with a penalty for each, in float32 chunks of voxels."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from array_api_compat import array_namespace

from arcuate.numerics.arrays import (
    Array,
    FloatArray,
    IntArray,
    batched_by_size,
    beside,
    on_host,
    slices,
    threaded_map,
)
from arcuate.numerics.folds import Fold
from arcuate.numerics.ridge import SpectralRidge

# A chunk and its gathered copies should stay in a core's cache.
CHUNK_VALUES = 50_000
CHUNK_VOXELS = 256
GPU_CHUNK_VOXELS = 32_768
OPERATORS_BYTES = 300_000_000


def voxel_chunks(responses: Array) -> list[slice]:
    n_rows, n_voxels = responses.shape
    width = max(CHUNK_VOXELS, CHUNK_VALUES // n_rows)
    return slices(n_voxels, width if isinstance(responses, np.ndarray) else GPU_CHUNK_VOXELS)


def _inner_operators(maker: Array, fold: Fold, dtype: Any) -> tuple[Array, Array]:
    """Rows, and matrices that turn those rows of ``R Y`` into each inner fold's residuals.

    An inner fold leaves out its own block of rows and the outer fold's, so its residuals need those rows alone.
    The shapes are (n_inner × n_left_out,) and (n_inner, n_tested, n_left_out), padded with zeros to the largest
    inner fold. The residuals are scaled so that their squares add up to the mean of the folds' MSEs.
    """
    xp, width = array_namespace(maker), max(len(inner.left_out) for inner in fold.inner)
    outer = maker[fold.left_out]
    leaning = xp.linalg.inv(outer[:, fold.left_out]) @ outer
    rows = np.zeros((len(fold.inner), width + len(fold.left_out)), dtype=np.intp)
    rows[:, width:] = fold.left_out
    shape = (len(rows), max(len(inner.test) for inner in fold.inner), rows.shape[1])
    operators = xp.zeros(shape, dtype=dtype, device=maker.device)
    for place, inner in enumerate(fold.inner):
        block, n_tested = inner.left_out, len(inner.test)
        own = leaning[:, block].mT
        inverse = xp.linalg.inv(maker[block[:, None], block] - own @ outer[:, block])[:n_tested]
        inverse /= (n_tested * len(rows)) ** 0.5
        rows[place, : len(block)] = block
        operators[place, :n_tested, : len(block)] = inverse
        operators[place, :n_tested, width:] = -inverse @ own
    return beside(rows.ravel(), maker), operators


def inner_losses(ridge: SpectralRidge, responses: Array) -> FloatArray:
    """Shape (n_alphas, n_folds, n_voxels): the mean of the inner folds' MSEs, in the responses' precision."""
    xp, n, dtype = ridge.xp, ridge.n, responses.dtype
    losses = np.empty((len(ridge.alphas), len(ridge.folds), responses.shape[1]), on_host(responses[:0]).dtype)

    def prepare(alpha: int) -> tuple[int, Array, list[tuple[Array, Array]]]:
        maker = ridge.residual_maker(alpha)
        # The operators undo R's scale, which may lie outside float32's range.
        maker /= xp.max(maker)
        return (
            alpha,
            xp.astype(maker, dtype, copy=False),
            [_inner_operators(maker, fold, dtype) for fold in ridge.folds],
        )

    def apply(prepared: list[Any], chunk: slice) -> None:
        for alpha, maker, operators in prepared:
            residuals, sums = maker @ responses[:, chunk], []
            for rows, operator in operators:
                errors = operator @ xp.reshape(
                    xp.take(residuals, rows, axis=0), (len(operator), -1, residuals.shape[1])
                )
                sums.append(xp.einsum("fsv,fsv->v", errors, errors))
            losses[alpha, :, chunk] = on_host(xp.stack(sums))

    for alphas in batched_by_size(
        range(len(ridge.alphas)), lambda _: 3 * losses.itemsize * n**2, OPERATORS_BYTES
    ):
        prepared = threaded_map(prepare, alphas, 32 * n**2)
        threaded_map(partial(apply, prepared), voxel_chunks(responses), 16 * n * CHUNK_VOXELS)
    return losses


@dataclass(frozen=True)
class Encoded:
    """Held-out predictions of shape (n_stimuli, n_voxels), less their training mean, and what was chosen."""

    predictions: FloatArray
    alphas: IntArray  # (n_folds, n_voxels): places in the grid
    losses: FloatArray  # (n_folds, n_voxels): the inner MSE at that penalty


def encode_voxels(ridges: Iterable[SpectralRidge], responses: Array) -> Encoded:
    """Give each voxel, in each outer fold, the ridge and the penalty with the lowest inner error."""
    best = None
    for ridge in ridges:
        losses = inner_losses(ridge, responses)
        if best is None:
            shape = losses.shape[1:]
            best = Encoded(
                np.empty(responses.shape, np.float32),
                np.zeros(shape, np.intp),
                np.full(shape, np.inf, np.float32),
            )
        better = losses.min(axis=0) < best.losses
        best.alphas[better], best.losses[better] = losses.argmin(axis=0)[better], losses.min(axis=0)[better]
        _predict(ridge, responses, np.where(better, best.alphas, -1), best.predictions)
    assert best is not None
    return best


def _predict(ridge: SpectralRidge, responses: Array, alphas: IntArray, predictions: FloatArray) -> None:
    """Fill in the voxels whose place in the grid is not -1."""
    xp = ridge.xp

    def of_fold(fold: int) -> None:
        test, chosen = ridge.folds[fold].test, alphas[fold]
        used = np.unique(chosen[chosen >= 0]).tolist()
        weights = {alpha: xp.astype(ridge.outer_weights(fold, alpha), xp.float32) for alpha in used}
        for chunk in slices(len(chosen), 8 * CHUNK_VOXELS):
            for alpha in used:
                voxels = chunk.start + np.flatnonzero(chosen[chunk] == alpha)
                predictions[test[:, None], voxels] = on_host(weights[alpha] @ responses[:, voxels])

    threaded_map(of_fold, range(len(ridge.folds)), 8 * ridge.n**2)


def _centred(values: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Each column less its mean, and its length then; infinite if it is constant up to rounding."""
    means = values.mean(axis=0)
    centred = values - means
    lengths = np.sqrt(np.einsum("ij,ij->j", centred, centred))
    return centred, np.where(lengths > 1e-10 + 1e-5 * np.sqrt(len(values)) * np.abs(means), lengths, np.inf)


def voxel_shares(
    predicted: FloatArray, observed: FloatArray, folds: list[Fold]
) -> tuple[FloatArray, FloatArray]:
    """What each stimulus adds to each voxel's r and R², so that their means over stimuli are the scores.

    Predictions and responses are both centred within each test fold, so a fold's offset, which drift gives it,
    earns nothing. r is Pearson's, and each stimulus's share of it is the influence function of a correlation.
    """
    r, errors, baseline = np.empty((3, *observed.shape), dtype=observed.dtype)
    for fold in folds:
        (guess, guess_lengths), (truth, truth_lengths) = (
            _centred(predicted[fold.test]),
            _centred(observed[fold.test]),
        )
        errors[fold.test], baseline[fold.test] = (truth - guess) ** 2, truth**2
        first, second = guess / guess_lengths, truth / truth_lengths
        own = np.einsum("ij,ij->j", first, second)
        r[fold.test] = own + len(truth) * (first * second - own / 2 * (first**2 + second**2))
    # A standardised voxel that varies only between folds has nothing to explain.
    variances = baseline.mean(axis=0)
    scale = np.divide(1, variances, out=np.zeros_like(variances), where=variances > 1e-10)
    unexplained = errors.mean(axis=0) * scale
    return r, variances * scale - unexplained - (errors - unexplained * baseline) * scale


def shared_variance(
    observed: FloatArray, first: FloatArray, second: FloatArray, weights: FloatArray, folds: list[Fold]
) -> float:
    """The share of the voxels' variance that is signal, from two predictions of it whose errors are independent.

    Whatever part of the signal each prediction holds, ``cov(y, a) cov(y, b) / cov(a, b)`` is the signal's
    variance (triple collocation). Covariances are taken within folds, and summed over voxels with `weights`.
    """
    sums = np.zeros(4)
    for fold in folds:
        y, a, b = (values[fold.test] - values[fold.test].mean(axis=0) for values in (observed, first, second))
        sums += [np.einsum("ij,ij->j", *pair) @ weights for pair in [(y, a), (y, b), (a, b), (y, y)]]
    return min(float(sums[0] * sums[1] / (sums[2] * sums[3])), 1.0) if (sums > 0).all() else 0.0


def reliabilities(trials: FloatArray, stimulus: IntArray) -> FloatArray:
    """Each voxel's Spearman-Brown reliability of the mean over a stimulus's presentations.

    This is the share of the variance between those means that is not the noise seen between repetitions.

    Parameters
    ----------
    trials : array of shape (n_presentations, n_voxels)
    stimulus : array of shape (n_presentations,), with codes from 0
    """
    counts = np.bincount(stimulus)
    order, found = np.argsort(stimulus, kind="stable"), np.empty(trials.shape[1])
    for chunk in voxel_chunks(trials):
        values = trials[order, chunk].astype(np.float64)
        means = np.add.reduceat(values, np.cumsum(counts) - counts) / counts[:, None]
        noise = ((values - means[stimulus[order]]) ** 2).sum(axis=0) / (len(order) - len(counts))
        with np.errstate(divide="ignore", invalid="ignore"):
            found[chunk] = 1 - noise * np.mean(1 / counts) / means.var(axis=0, ddof=1)
    return found
