"""Every ridge solver, in both directions and both precisions, against scikit-learn."""

from dataclasses import replace
from functools import partial

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.distance import cdist
from sklearn.decomposition import PCA
from sklearn.linear_model import Ridge
from sklearn.metrics import r2_score
from sklearn.model_selection import GroupKFold, KFold
from sklearn.pipeline import make_pipeline

from arcuate.numerics.arrays import positive_inverse
from arcuate.numerics.decoding import Targets, TargetSets, decode_sets
from arcuate.numerics.encoding import VoxelScores, encode_voxels
from arcuate.numerics.folds import (
    copies_and_neighbours,
    dealt_split,
    nested_folds,
    splitter_split,
    stretch_split,
)
from arcuate.numerics.gram import orthonormal_basis
from arcuate.numerics.ridge.choice import ridge_for_columns
from arcuate.numerics.ridge.columns import Covariates, silently, validations_by_fit
from arcuate.numerics.ridge.fits import DiagonalFit, TridiagonalFit
from arcuate.numerics.ridge.kernels import KernelRidge, Kernels
from arcuate.numerics.ridge.refits import RefittedRidge, ridge_weights
from arcuate.numerics.ridge.spectral import SpectralRidge
from arcuate.numerics.ridge.spectral_covariates import CovariateSpectralRidge
from arcuate.numerics.ridge.systems import PredictorSpace, RowSpace

ALPHAS = np.array([0.3, 20.0, 900.0])
REFITTING = {
    f"{space.__name__}, {fit.__name__}": partial(RefittedRidge, space=space, fit=fit)
    for space in (PredictorSpace, RowSpace)
    for fit in (DiagonalFit, TridiagonalFit)
}
SOLVERS = {"spectral": SpectralRidge, **REFITTING}
WITH_COVARIATES = {"spectral covariates": CovariateSpectralRidge, **REFITTING}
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


@pytest.mark.parametrize("kind", ["stretches", "copies", "one test"])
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

    for solver in WITH_COVARIATES.values():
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


@pytest.mark.parametrize("name", [name for name in SOLVERS | WITH_COVARIATES if "Tridiagonal" not in name])
def test_torch_chunks_and_batches_change_nothing(name, monkeypatch):
    predictors, targets = data(60, 8, 7)
    folds, covariates = folds_of("copies", 60, gap=1), Covariates(targets[:, :2] ** 2, np.array([[3.0, 1.0]]))
    solver, further = (SOLVERS | WITH_COVARIATES)[name], [covariates] * (name in WITH_COVARIATES)
    among = [np.arange(3), np.arange(3 + len(further))]
    expected = encode_voxels(solver(predictors, folds, ALPHAS, *further), targets, among)
    monkeypatch.setattr("arcuate.numerics.ridge.columns.GPU_COLUMNS", 3)
    monkeypatch.setattr("arcuate.numerics.ridge.columns.OPERATORS_BYTES", 1)
    monkeypatch.setattr("arcuate.numerics.ridge.spectral.STACKED_VALUES", 1)
    monkeypatch.setattr("arcuate.numerics.ridge.spectral.GPU_STACKED_VALUES", 1)
    monkeypatch.setattr("arcuate.numerics.ridge.sums.MOST_ROWS", 4)
    moved = [replace(one, values=torch.asarray(one.values)) for one in further]
    steps = []

    found = encode_voxels(
        solver(torch.asarray(predictors), folds, ALPHAS, *moved), targets, among, steps.append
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


def test_a_positive_inverse_equals_numpys_even_where_rounding_has_made_it_indefinite():
    axes = np.linalg.qr(np.random.default_rng(0).normal(size=(60, 60)))[0]
    matrices = np.stack([axes * np.append(np.logspace(-6, 0, 59), last) @ axes.T for last in (1, -1e-6)])
    np.testing.assert_allclose(positive_inverse(matrices), np.linalg.inv(matrices), atol=1e-3)


def test_eight_folds_with_gaps_take_28_inner_fits():
    assert len(validations_by_fit(folds_of("stretches", 200, gap=3, n_folds=8))) == 28


def test_many_rows_never_meet_each_other():
    predictors = np.random.default_rng(0).normal(size=(20_000, 10))
    ridge = ridge_for_columns(predictors, folds_of("stretches", 20_000), ALPHAS, n_columns=8)
    assert isinstance(ridge.space, PredictorSpace)


DECODERS = {"kernels": KernelRidge, **SOLVERS}


def decoded(ridge, sets, covariates=None, *, paper=False):
    """The penalties, and for each set its scores in float64, in float32, and within folds alone."""

    def score(_, ranking):
        return ranking.ranked(single=False), ranking.ranked(single=True), ranking.pairwise_accuracy()

    targets = TargetSets([Targets(vectors, vectors @ vectors.T, covariates) for vectors in sets], np.asarray)
    return decode_sets(ridge, targets, score, by_r2=paper, pooled_centre=paper, advance=silently)


def decoded_by_scikit_learn(model, predictors, vectors, folds, covariates=None, *, paper=False):
    """The penalties; and the accuracies, ranks and squared errors."""

    def predicted(fold, alpha, targets=vectors):
        return model(alpha).fit(predictors[fold.train], targets[fold.train]).predict(predictors[fold.test])

    def loss(inner, alpha):
        if paper:
            return -r2_score(vectors[inner.test], predicted(inner, alpha), multioutput="variance_weighted")
        return np.mean((predicted(inner, alpha) - vectors[inner.test]) ** 2)

    chosen = [np.argmin([sum(loss(one, alpha) for one in fold.inner) for alpha in ALPHAS]) for fold in folds]
    guesses, scores = np.full(vectors.shape, np.nan), np.full((3, len(vectors)), np.nan)
    means = [vectors[fold.train].mean(axis=0) * (not paper) for fold in folds]
    for fold, place, mean in zip(folds, chosen, means, strict=True):
        rest = vectors - mean
        if covariates is not None:
            rest = rest - covariates @ np.linalg.lstsq(covariates[fold.train], rest[fold.train])[0]
        guesses[fold.test] = predicted(fold, ALPHAS[place], rest)
    for fold, mean in zip(folds, means, strict=True):
        distances = cdist(guesses[fold.test] - paper * np.nanmean(guesses, axis=0), vectors - mean, "cosine")
        own = distances[np.arange(len(fold.test)), fold.test][:, None]
        scores[:, fold.test] = [
            (distances[:, fold.test] > own).sum(axis=1) / (len(fold.test) - 1),
            (distances < own).sum(axis=1),
            ((guesses[fold.test] + mean - vectors[fold.test]) ** 2).sum(axis=1),
        ]
    return chosen, scores


def assert_decoded_as(expected, found, place=0):
    (chosen, (accuracy, rank, error)), (double, single, within) = expected, found[1][place]
    assert found[0][:, place].tolist() == chosen
    np.testing.assert_allclose(within, accuracy)
    for ranked, tolerance in [(double, 1e-8), (single, 1e-4)]:
        np.testing.assert_allclose([ranked.pairwise_accuracy, ranked.rank], [accuracy, rank])
        np.testing.assert_allclose(ranked.squared_error, error, rtol=tolerance)


@settings(max_examples=25, deadline=None)
@given(
    st.integers(48, 80),
    st.sampled_from([2, 17, 45, 120]),
    st.sampled_from(KINDS),
    st.integers(1, 4),
    st.integers(0, 2),
    st.sampled_from(["plain", "paper", "covariates"]),
)
def test_every_decoder_equals_scikit_learn_at_any_shape_groups_and_gap(
    n_rows, n_voxels, kind, size, gap, way
):
    predictors, vectors = data(n_rows, n_voxels, 12)
    folds, paper, covariates = folds_of(kind, n_rows, size, gap), way == "paper", None
    if way == "covariates":
        covariates = orthonormal_basis(np.column_stack([np.ones(n_rows), predictors[:, 0]]))
        vectors -= covariates @ (covariates.T @ vectors)
    sets, model = [vectors[:, :4], vectors[:, 4:]], partial(Ridge, fit_intercept=not paper)
    expected = [
        decoded_by_scikit_learn(model, predictors, one, folds, covariates, paper=paper) for one in sets
    ]

    for solver in DECODERS.values():
        found = decoded(solver(predictors, folds, ALPHAS, intercept=not paper), sets, covariates, paper=paper)
        for place, own in enumerate(expected):
            assert_decoded_as(own, found, place)


@pytest.mark.parametrize("name", [name for name in SOLVERS if "DiagonalFit" in name])
@pytest.mark.parametrize("n_voxels", [8, 70])
def test_components_equal_a_pipeline(name, n_voxels):
    (predictors, vectors), folds = data(60, n_voxels, 5), folds_of("stretches", 60, gap=1)
    expected = decoded_by_scikit_learn(
        lambda alpha: make_pipeline(PCA(4), Ridge(alpha)), predictors, vectors, folds
    )

    assert_decoded_as(expected, decoded(SOLVERS[name](predictors, folds, ALPHAS, components=4), [vectors]))


@pytest.mark.parametrize("name", ["kernels", "spectral"])
@pytest.mark.parametrize("scale", [1e-25, 1, 1e25])
def test_float32_leaves_near_ties_and_small_errors_to_float64(name, scale, monkeypatch):
    monkeypatch.setattr("arcuate.numerics.ranking.PRODUCTS_HELD", 100)
    rng, (predictors, vectors) = np.random.default_rng(3), data(80, 6, 9)
    twins = centred(np.tile(vectors[:40], (2, 1)) + 1e-7 * rng.normal(size=(80, 9)))
    ridge = DECODERS[name](predictors, folds_of("dealt", 80), np.array([1e-4, 10.0]))

    _, found = decoded(ridge, [scale * twins, scale * predictors, 0 * vectors])

    for double, single, within in found:
        assert single.rank.tolist() == double.rank.tolist()
        assert single.pairwise_accuracy.tolist() == double.pairwise_accuracy.tolist() == within.tolist()
        np.testing.assert_allclose(single.squared_error, double.squared_error, rtol=1e-3)


def test_a_reused_ridge_makes_its_forms_once(monkeypatch):
    (predictors, vectors), folds = data(50, 60, 8), folds_of("stretches", 50)
    ridge = KernelRidge(predictors, folds, ALPHAS)
    ridge.reused = True
    decoded(ridge, [vectors[::-1]])
    monkeypatch.setattr(ridge, "residual_maker", None)

    assert_decoded_as(decoded_by_scikit_learn(Ridge, predictors, vectors, folds), decoded(ridge, [vectors]))


@pytest.mark.parametrize("n_voxels", [5, 72, 96, 200])
def test_float32_leaves_near_ties_between_penalties_to_float64(n_voxels):
    predictors, vectors = data(96, n_voxels, 60)
    # Neighbours differ in the sixth digit, and at both ends the losses hardly differ at all.
    alphas = np.outer(np.logspace(-6, 8, 8), [1, 1 + 1e-5]).ravel()
    single, double = (KernelRidge(predictors, folds_of("stretches", 96, gap=1), alphas) for _ in range(2))
    double.reused = True
    kernels = Kernels([own @ own.T for own in np.split(vectors, 20, axis=1)])

    assert single.chosen(kernels, None, silently).tolist() == double.chosen(kernels, None, silently).tolist()
