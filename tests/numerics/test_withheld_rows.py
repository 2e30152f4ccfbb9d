"""The solvers, on folds that withhold rows from training."""

import numpy as np
import pytest
from sklearn.linear_model import Ridge

from arcuate.numerics.folds import copies_and_neighbours, nested_folds, stretch_split
from arcuate.numerics.ridge.kernels import Kernels, RefittedKernelRidge, SpectralKernelRidge

ALPHAS = np.array([0.5, 20.0, 400.0])
ROWS = np.arange(53)


@pytest.mark.parametrize("n_predictors", [5, 80], ids=["tall", "wide"])
@pytest.mark.parametrize("gap", [0, 3])
def test_inner_losses_and_predictions_equal_scikit_learn(n_predictors, gap):
    rng = np.random.default_rng(0)
    predictors, targets = rng.normal(size=(53, n_predictors)), rng.normal(size=(53, 4))
    predictors, targets = predictors - predictors.mean(axis=0), targets - targets.mean(axis=0)
    barred = copies_and_neighbours(np.where(ROWS % 7, ROWS, 0), ROWS, gap)
    folds = nested_folds(53, stretch_split(ROWS, ROWS, 5), barred, resplit=False)

    def predicted(fold, alpha):
        return Ridge(alpha).fit(predictors[fold.train], targets[fold.train]).predict(predictors[fold.test])

    def loss(fold, alpha):
        return np.mean([((predicted(one, alpha) - targets[one.test]) ** 2).mean(0) for one in fold.inner], 0)

    losses = np.array([[loss(fold, alpha) for fold in folds] for alpha in ALPHAS])
    outer = np.vstack([predicted(fold, ALPHAS[1]) - targets[fold.train].mean(axis=0) for fold in folds])
    spectral = SpectralKernelRidge(predictors, folds, ALPHAS, intercept=True)
    refitted = RefittedKernelRidge(predictors, folds, ALPHAS, intercept=True, components=None)
    kernel, chosen = targets @ targets.T, np.ones((5, 1), dtype=int)
    weights = [np.array([[1 / len(one.test) / len(fold.inner)] for one in fold.inner]) for fold in folds]

    np.testing.assert_allclose(spectral.column_losses(targets), losses)
    for ridge in (spectral, refitted):
        found = ridge.inner_losses(Kernels([kernel]), weights)[..., 0]
        np.testing.assert_allclose(np.diff(found, axis=0), np.diff(losses.sum(axis=2), axis=0))
        np.testing.assert_allclose(ridge.predictor(chosen)(kernel, chosen[:, 0])[0] @ targets, outer)
