"""Chooses each voxel's penalty, and scores its held-out predictions."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from arcuate.numerics.arrays import FloatArray, IntArray, slices
from arcuate.numerics.folds import Fold
from arcuate.numerics.ridge.columns import Advance, ColumnRidge, chunk_width, share_of, silently

# The inner loop's share of a fit's time, roughly.
INNER_SHARE = 0.85


@dataclass(frozen=True)
class Encoded:
    """Held-out predictions of shape (n_stimuli, n_voxels), less their training mean, and what was chosen."""

    predictions: FloatArray  # NaN in rows that no fold tests
    alphas: IntArray  # (n_folds, n_voxels): places among the candidates that were offered
    losses: FloatArray  # (n_folds, n_voxels): the inner MSE at that penalty

    def improve(self, other: "Encoded", folds: list[Fold]) -> None:
        """Take the other's predictions wherever its inner error is lower."""
        for number, fold in enumerate(folds):
            better = other.losses[number] < self.losses[number]
            self.predictions[fold.test] = np.where(
                better, other.predictions[fold.test], self.predictions[fold.test]
            )
        np.minimum(self.losses, other.losses, out=self.losses)


def _lowest(losses: FloatArray, among: IntArray) -> tuple[IntArray, FloatArray]:
    """The place and value of the first minimum among some rows. NumPy's `argmin` would copy and transpose them."""
    lowest = losses[among[0]].copy()
    places = np.zeros(lowest.shape, np.int16)
    for place, candidate in enumerate(among[1:], 1):
        np.maximum(places, (losses[candidate] < lowest) * np.int16(place), out=places)
        np.minimum(lowest, losses[candidate], out=lowest)
    return places, lowest


def encode_voxels(
    ridge: ColumnRidge, responses: FloatArray, among: Sequence[IntArray] = (), advance: Advance = silently
) -> list[Encoded]:
    """Give each voxel, in each outer fold, the penalty with the lowest inner error.

    There is one answer for each set of candidates in `among`, or without any, one for all of the ridge's penalties.
    """
    losses = ridge.column_losses(responses, share_of(advance, INNER_SHARE))
    among = among or [np.arange(len(ridge.alphas))]
    places, lowest = zip(*(_lowest(losses, candidates) for candidates in among), strict=True)
    chosen = np.stack([candidates[best] for candidates, best in zip(among, places, strict=True)])
    del losses
    predictions = ridge.predictions(responses, chosen, share_of(advance, 1 - INNER_SHARE))
    return [Encoded(*parts) for parts in zip(predictions, places, lowest, strict=True)]


def _centred(values: FloatArray) -> tuple[FloatArray, FloatArray, FloatArray]:
    """Columns less their means, in place; their sums of squares; and one over their lengths, or 0 if constant."""
    means = np.full(len(values), 1 / len(values), values.dtype) @ values
    values -= means
    squares = np.einsum("ij,ij->j", values, values)
    lengths = np.sqrt(squares)
    return (
        values,
        squares,
        1 / np.where(lengths > 1e-10 + 1e-5 * len(values) ** 0.5 * np.abs(means), lengths, np.inf),
    )


class VoxelScores:
    """Each voxel's r and R² over the tested rows.

    Predictions and responses are both centred within each test fold, so a fold's offset, which drift gives it,
    earns nothing. r is Pearson's within each fold, averaged by the folds' sizes.
    """

    def __init__(self, predicted: FloatArray, observed: FloatArray, folds: list[Fold]) -> None:
        self._n_rows, self._folds = len(observed), []
        count = sum(len(fold.test) for fold in folds)
        self.r, variances, explained = np.zeros((3, observed.shape[1]))
        for fold in folds:
            guess, guess_squares, guess_scale = _centred(predicted[fold.test])
            truth, truth_squares, truth_scale = _centred(observed[fold.test])
            products = np.einsum("ij,ij->j", guess, truth)
            r = products * guess_scale * truth_scale
            self._folds.append((fold.test, guess, truth, guess_scale, truth_scale, r))
            self.r += r * (len(fold.test) / count)
            variances += truth_squares / count
            explained += (2 * products - guess_squares) / count
        # A standardised voxel that varies only between folds has nothing to explain.
        self._scale = np.divide(1, variances, out=np.zeros_like(variances), where=variances > 1e-10)
        self.r2 = explained * self._scale

    def by_stimulus(self, weights: FloatArray, starts: IntArray) -> FloatArray:
        """What each stimulus adds to weighted sums of r and R², so that their means over stimuli are the sums.

        These are the influence functions of a correlation and of a ratio. The sums are over the stretches of
        voxels that begin at `starts`. The shape is (2, n_stretches, n_stimuli), with NaN in untested rows.
        """

        def summed(values: FloatArray, *factors: FloatArray) -> FloatArray:
            scaled = (np.stack(factors) * weights).astype(values.dtype)
            if len(starts) == 1:
                return (scaled @ values.T)[:, None]
            return np.add.reduceat(values * scaled[:, None], starts, axis=2).mT

        shares, scale = np.full((2, len(starts), self._n_rows), np.nan), self._scale
        for rows, guess, truth, guess_scale, truth_scale, r in self._folds:
            half = len(rows) * r / 2
            shares[:, :, rows] = (
                np.add.reduceat(np.stack([r, self.r2]) * weights, starts, axis=1)[..., None]
                + summed(guess * truth, len(rows) * guess_scale * truth_scale, 2 * scale)
                - summed(guess * guess, half * guess_scale**2, scale)
                - summed(truth * truth, half * truth_scale**2, self.r2 * scale)
            )
        return shares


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
    for chunk in slices(trials.shape[1], chunk_width(len(trials), trials)):
        values = trials[order, chunk].astype(np.float64)
        means = np.add.reduceat(values, np.cumsum(counts) - counts) / counts[:, None]
        noise = ((values - means[stimulus[order]]) ** 2).sum(axis=0) / (len(order) - len(counts))
        with np.errstate(divide="ignore", invalid="ignore"):
            found[chunk] = 1 - noise * np.mean(1 / counts) / means.var(axis=0, ddof=1)
    return found
