"""A nested cross-validated ridge decoder for each of many spheres, and many sets of targets, at once."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from arcuate.numerics.arrays import FloatArray, IntArray
from arcuate.numerics.decoding import Targets
from arcuate.numerics.folds import Fold
from arcuate.numerics.ranking import SAME_COSINE


def _candidates(targets: Targets, fold: Fold) -> FloatArray:
    """Shape (n_train, n_test): weights on the training rows times this rank the tested ones as cosines do."""
    assert targets.columns is not None
    centred = targets.columns - targets.columns[fold.train].mean(axis=0)
    squares = np.vecdot(centred, centred)
    scales = np.where(squares > 1e-13 * squares.max(), 1 / np.sqrt(squares + 1e-300), 0)
    trained = centred[fold.train]
    if targets.covariates is not None:
        covariates = targets.covariates[fold.train]
        trained = trained - covariates @ (np.linalg.pinv(covariates, rtol=1e-7) @ trained)
    return trained @ (centred[fold.test] * scales[fold.test, None]).T


def _about_training_mean(
    patterns: FloatArray, train: IntArray, test: IntArray
) -> tuple[FloatArray, FloatArray]:
    trained = patterns.take(train, axis=2)
    means = trained.mean(axis=2, keepdims=True)
    trained -= means
    return trained, patterns.take(test, axis=2) - means


class SphereDecoders:
    """Scores as `decode_sets` and `Ranking.pairwise_accuracy` give for one set of predictors."""

    def __init__(self, folds: Sequence[Fold], sets: Sequence[Targets]) -> None:
        self.folds = folds
        self.columns = [targets.columns.astype(np.float32) for targets in sets if targets.columns is not None]
        self.candidates = [np.hstack([_candidates(targets, fold) for targets in sets]) for fold in folds]
        # One fit serves the validations of both outer folds that it leaves out.
        self.fits: dict[bytes, list[tuple[int, Fold]]] = defaultdict(list)
        for number, fold in enumerate(folds):
            for inner in fold.inner:
                self.fits[inner.train.tobytes()].append((number, inner))

    def _losses(self, patterns: FloatArray, alphas: FloatArray) -> FloatArray:
        """The sum of the inner folds' MSEs, less that of the training mean: (n_sets, n_folds, n_spheres, n_alphas)."""
        count, width, _ = patterns.shape
        losses = np.zeros((len(self.columns), len(self.folds), *alphas.shape))
        for served in self.fits.values():
            train, tests = served[0][1].train, [inner.test for _, inner in served]
            trained, tested = _about_training_mean(patterns, train, np.concatenate(tests))
            variances, axes = np.linalg.eigh(trained @ trained.mT)
            # In these axes each predictor has its own scale, so float32 loses nothing to their correlation.
            scale = np.sqrt(np.maximum(variances[:, -1:, None], 1e-300))
            shrinkage = (scale**2 / (variances.clip(min=0)[:, None] + alphas[..., None])).astype(np.float32)
            trained, tested = ((axes.mT / scale @ side).astype(np.float32) for side in (trained, tested))
            parts = [
                np.ascontiguousarray(part)
                for part in np.split(tested, np.cumsum([len(test) for test in tests[:-1]], dtype=int), axis=2)
            ]
            spreads = [part @ part.mT for part in parts]
            for columns, own_losses in zip(self.columns, losses, strict=True):
                centred = columns - columns[train].mean(axis=0)
                weights = (trained.reshape(count * width, -1) @ centred[train]).reshape(count, width, -1)
                products = weights @ weights.mT
                for (number, inner), part, spread in zip(served, parts, spreads, strict=True):
                    seen = (part.reshape(count * width, -1) @ centred[inner.test]).reshape(weights.shape)
                    change = shrinkage @ (products * spread) - 2 * np.vecdot(weights, seen)[:, None]
                    own_losses[number] += np.vecdot(change, shrinkage) / len(inner.test)
        return losses

    def accuracy(self, patterns: FloatArray, alphas: FloatArray) -> FloatArray:
        """The mean pairwise accuracy, of shape (n_sets, n_spheres).

        Parameters
        ----------
        patterns : array of shape (n_spheres, n_voxels, n_stimuli), in float64
        alphas : array of shape (n_spheres, n_alphas)
        """
        if patterns.shape[1] > patterns.shape[2]:
            patterns = np.asarray(np.linalg.qr(patterns, mode="r"))
        (count, width, _), n_sets = patterns.shape, len(self.columns)
        is_nested = alphas.shape[1] > 1
        best = self._losses(patterns, alphas).argmin(axis=3) if is_nested else None
        total, n_scored = np.zeros((count, n_sets)), 0
        for number, (fold, candidates) in enumerate(zip(self.folds, self.candidates, strict=True)):
            if (size := len(fold.test)) < 2:
                continue
            trained, tested = _about_training_mean(patterns, fold.train, fold.test)
            moments = trained @ trained.mT
            products = (trained.reshape(count * width, -1) @ candidates).reshape(count, width, -1)
            if best is None:
                moments[:, range(width), range(width)] += alphas
                cosines = np.linalg.solve(moments, tested).mT @ products
            else:
                variances, axes = np.linalg.eigh(moments)
                chosen = np.take_along_axis(alphas, best[:, number].T, axis=1)
                shrunk = (axes.mT @ products).reshape(count, width, n_sets, size) / (
                    variances[..., None] + chosen[:, None]
                )[..., None]
                cosines = tested.mT @ axes @ shrunk.reshape(products.shape)
            cosines = cosines.reshape(count, size, n_sets, size)
            margin = SAME_COSINE * np.sqrt(np.vecdot(cosines, cosines))[..., None]
            truth = cosines.diagonal(axis1=1, axis2=3).mT[..., None]
            halves = (cosines < truth - margin).view(np.int8) + (cosines <= truth + margin).view(np.int8)
            total += (halves.sum(axis=1, dtype=np.int32).sum(axis=2) - size) / (2 * (size - 1))
            n_scored += size
        return total.T / (n_scored or np.nan)
