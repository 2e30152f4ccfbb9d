"""Every solver whose targets are columns, against scikit-learn."""

from dataclasses import replace
from functools import partial

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.linear_model import Ridge
from sklearn.model_selection import GroupKFold, KFold

from arcuate.numerics.encoding import VoxelScores, encode_voxels
from arcuate.numerics.folds import (
    copies_and_neighbours,
    dealt_split,
    nested_folds,
    splitter_split,
    stretch_split,
)
from arcuate.numerics.ridge.choice import ridge_for_columns
from arcuate.numerics.ridge.columns import Covariates, validations_by_fit
from arcuate.numerics.ridge.fits import DiagonalFit, TridiagonalFit
from arcuate.numerics.ridge.refits import RefittedRidge, ridge_weights
from arcuate.numerics.ridge.spectral import SpectralRidge
from arcuate.numerics.ridge.systems import PredictorSpace, RowSpace

ALPHAS = np.array([0.3, 20.0, 900.0])
REFITTING = {
    f"{space.__name__}, {fit.__name__}": partial(RefittedRidge, space=space, fit=fit)
    for space in (PredictorSpace, RowSpace)
    for fit in (DiagonalFit, TridiagonalFit)
}
SOLVERS = {"spectral": SpectralRidge, **REFITTING}
KINDS = ("stretches", "dealt", "copies", "splitter", "shuffling splitter", "one test")


def folds_of(kind, n_rows, group_size=1, gap=0, n_folds=4):
    rows = np.arange(n_rows)
    groups = rows // group_size
    if kind.endswith("splitter"):
        splitter = GroupKFold(3) if kind == "splitter" else KFold(3, shuffle=True, random_state=0)
        return nested_folds(n_rows, splitter_split(splitter, groups), resplit=True)
    if kind == "dealt":
        return nested_folds(n_rows, dealt_split(groups, n_folds, 0), resplit=False)
    barred = copies_and_neighbours(np.where(rows % 9, rows, 0) if kind == "copies" else rows, rows, gap)
    folds = nested_folds(n_rows, stretch_split(groups, rows, n_folds), barred, resplit=kind == "one test")
    return folds[1:2] if kind == "one test" else folds


def centred(values):
    return values - values.mean(axis=0)


def data(n_rows, n_predictors, n_columns=3, seed=0):
    rng = np.random.default_rng(seed)
    # The trend gives every training set means of its own.
    predictors = rng.normal(size=(n_rows, n_predictors)) + np.linspace(0, 2, n_rows)[:, None]
    signal = predictors @ rng.normal(size=(n_predictors, n_columns)) / n_predictors**0.5
    return centred(predictors), centred(signal * np.linspace(0, 3, n_columns) + rng.normal(size=signal.shape))


def by_scikit_learn(designs, targets, folds):
    """For each design and penalty, the losses by fold, and the predictions less their training mean."""

    def predicted(fold, design, alpha):
        model = Ridge(alpha, solver="svd").fit(design[fold.train], targets[fold.train])
        return model.predict(design[fold.test]).reshape(len(fold.test), -1)

    losses = np.empty((len(designs), len(folds), targets.shape[1]))
    predictions = np.full((len(designs), *targets.shape), np.nan)
    for place, design in enumerate(designs):
        for number, fold in enumerate(folds):
            errors = [predicted(inner, *design) - targets[inner.test] for inner in fold.inner]
            losses[place, number] = np.mean([(error**2).mean(axis=0) for error in errors], axis=0)
            predictions[place, fold.test] = predicted(fold, *design) - targets[fold.train].mean(axis=0)
    return losses, predictions


def assert_equal_to(expected, ridge, targets, tolerance):
    losses, predictions = expected
    np.testing.assert_allclose(ridge.column_losses(targets), losses, rtol=tolerance)
    (encoded,) = encode_voxels(ridge, targets, [np.arange(len(losses))])
    # Another penalty may win only by rounding.
    np.testing.assert_allclose(
        np.take_along_axis(losses, encoded.alphas[None], 0)[0], losses.min(0), rtol=tolerance
    )
    chosen = np.full(targets.shape, np.nan)
    for fold, places in zip(ridge.folds, encoded.alphas, strict=True):
        chosen[fold.test] = np.take_along_axis(predictions[:, fold.test], places[None, None], axis=0)[0]
    np.testing.assert_allclose(encoded.predictions, chosen, atol=tolerance * np.abs(targets).max())


@settings(max_examples=40, deadline=None)
@given(
    st.integers(48, 90),
    st.sampled_from([2, 5, 17, 30, 45, 70, 120]),
    st.sampled_from(KINDS),
    st.integers(1, 4),
    st.integers(0, 2),
    st.integers(0, 99),
)
def test_every_solver_equals_scikit_learn_at_any_shape_groups_and_gap(
    n_rows, n_predictors, kind, group_size, gap, seed
):
    predictors, targets = data(n_rows, n_predictors, seed=seed)
    folds = folds_of(kind, n_rows, group_size, gap)
    expected = by_scikit_learn([(predictors, alpha) for alpha in ALPHAS], targets, folds)

    for solver in SOLVERS.values():
        assert_equal_to(expected, solver(predictors, folds, ALPHAS), targets, 1e-8)
        assert_equal_to(expected, solver(predictors, folds, ALPHAS), targets.astype(np.float32), 1e-4)


@pytest.mark.parametrize("kind", ["stretches", "one test"])
@pytest.mark.parametrize("n_predictors", [4, 25, 80])
def test_covariates_equal_a_new_fit_for_each_pair_of_penalties(kind, n_predictors):
    predictors, targets = data(60, n_predictors, 5)
    covariates = centred(np.column_stack([predictors[:, 0], targets[:, 1] + np.sin(np.arange(60))]))
    pairs, folds = np.array([[20.0, 0.1], [5.0, 0.1], [5.0, 300.0], [4000.0, 2.0]]), folds_of(kind, 60, gap=2)
    designs = [(predictors, alpha) for alpha in ALPHAS]
    designs += [
        (np.hstack([predictors / first**0.5, covariates / second**0.5]), 1.0) for first, second in pairs
    ]
    expected = by_scikit_learn(designs, targets, folds)

    for solver in REFITTING.values():
        ridge = solver(predictors, folds, ALPHAS, Covariates(covariates, pairs))
        assert_equal_to(expected, ridge, targets, 1e-8)
        assert_equal_to(expected, ridge, targets.astype(np.float32), 1e-4)


def awkward_predictors(kind):
    rng = np.random.default_rng(1)
    plain = rng.normal(size=(160, 70))
    return {
        "equal variances": np.eye(80)[np.arange(160) % 80],
        "seen in one fold": np.eye(8)[np.arange(160) // 20],
        "copies": np.hstack([plain[:, :20], plain[:, :20]]),
        "constant": np.zeros((160, 3)),
        "many scales": plain * np.logspace(-3, 3, 70) @ np.linalg.qr(plain[:70])[0],
        "tiny": plain * 1e-12,
    }[kind]


@pytest.mark.parametrize(
    "kind", ["equal variances", "seen in one fold", "copies", "constant", "many scales", "tiny"]
)
def test_awkward_predictors_equal_scikit_learn_in_float32(kind):
    predictors, folds = centred(awkward_predictors(kind)), folds_of("stretches", 160)
    targets = data(160, 3)[1].astype(np.float32)
    alphas = np.array([0.01, 1, 1000]) * (1e-24 if kind == "tiny" else 1)
    expected = by_scikit_learn([(predictors, alpha) for alpha in alphas], targets.astype(float), folds)

    for solver in SOLVERS.values():
        assert_equal_to(expected, solver(predictors, folds, alphas), targets, 2e-4)


@pytest.mark.parametrize("name", [name for name in SOLVERS if "Tridiagonal" not in name])
def test_torch_chunks_and_batches_change_nothing(name, monkeypatch):
    predictors, targets = data(60, 8, 7)
    folds, covariates = folds_of("copies", 60, gap=1), Covariates(targets[:, :2] ** 2, np.array([[3.0, 1.0]]))
    further = [] if name == "spectral" else [covariates]
    among = [np.arange(3), np.arange(3 + len(further))]
    expected = encode_voxels(SOLVERS[name](predictors, folds, ALPHAS, *further), targets, among)
    monkeypatch.setattr("arcuate.numerics.ridge.columns.GPU_COLUMNS", 3)
    monkeypatch.setattr("arcuate.numerics.ridge.columns.OPERATORS_BYTES", 1)
    monkeypatch.setattr("arcuate.numerics.ridge.spectral.STACKED_VALUES", 1)
    monkeypatch.setattr("arcuate.numerics.ridge.sums.MOST_ROWS", 4)
    moved = [replace(one, values=torch.asarray(one.values)) for one in further]
    steps = []

    found = encode_voxels(
        SOLVERS[name](torch.asarray(predictors), folds, ALPHAS, *moved), targets, among, steps.append
    )

    for ours, theirs in zip(found, expected, strict=True):
        np.testing.assert_allclose(ours.predictions, theirs.predictions, atol=1e-10)
    assert sum(steps) == pytest.approx(1)
    assert max(steps) < 0.2


@pytest.mark.parametrize("n_predictors", [6, 90], ids=["tall", "wide"])
def test_weights_equal_scikit_learn(n_predictors):
    predictors, targets = data(40, n_predictors, 4)
    alphas = np.array([20.0, 0.3, 20.0, 900.0])

    weights = ridge_weights(predictors + 3, targets - 2, alphas)

    np.testing.assert_allclose(weights, Ridge(alphas).fit(predictors, targets).coef_.T, atol=1e-10)


def test_rows_that_no_fold_tests_have_no_share_in_the_scores():
    predictors, targets = data(60, 4)
    (fold,) = folds = folds_of("one test", 60)
    predicted = encode_voxels(ridge_for_columns(predictors, folds, ALPHAS, n_columns=3), targets)[
        0
    ].predictions

    scores = VoxelScores(predicted, targets, folds)
    shares = scores.by_stimulus(np.ones(3), np.arange(3))

    np.testing.assert_allclose(
        scores.r, np.corrcoef(predicted[fold.test].T, targets[fold.test].T).diagonal(3)
    )
    np.testing.assert_allclose(shares[..., fold.test].mean(axis=2), [scores.r, scores.r2])
    assert np.isnan(shares[..., fold.train]).all()


def test_eight_folds_with_gaps_take_28_inner_fits():
    assert len(validations_by_fit(folds_of("stretches", 200, gap=3, n_folds=8))) == 28


def test_many_rows_never_meet_each_other():
    predictors = np.random.default_rng(0).normal(size=(20_000, 10))
    ridge = ridge_for_columns(predictors, folds_of("stretches", 20_000), ALPHAS, n_columns=8)
    assert isinstance(ridge.space, PredictorSpace)
