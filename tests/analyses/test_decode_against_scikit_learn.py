import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist
from sklearn.decomposition import PCA
from sklearn.linear_model import Ridge
from sklearn.metrics import make_scorer, r2_score
from sklearn.model_selection import GridSearchCV, GroupKFold, KFold, LeaveOneGroupOut, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import normalize, scale

from arcuate import decode


def related(n_stimuli, n_voxels, n_units, seed=0, noise=2.0):
    rng = np.random.default_rng(seed)
    latent = rng.normal(size=(n_stimuli, 4))
    brain = latent @ rng.normal(size=(4, n_voxels)) + noise * rng.normal(size=(n_stimuli, n_voxels))
    vectors = latent @ rng.normal(size=(4, n_units)) + rng.normal(size=(n_stimuli, n_units))
    return brain + 3, vectors - 2  # the offsets expose centring faults


def nested(brain, vectors, search, cv, groups=None):
    """Predictions, training means, fold numbers and chosen penalties, from refitting every fold."""
    predicted, means, folds, alphas = np.empty_like(vectors), np.empty_like(vectors), np.empty(len(brain)), []
    for number, (train, test) in enumerate(cv.split(brain, groups=groups)):
        search.fit(brain[train], vectors[train], groups=None if groups is None else groups[train])
        predicted[test], means[test], folds[test] = (
            search.predict(brain[test]),
            vectors[train].mean(0),
            number,
        )
        alphas += search.best_params_.values()
    return predicted, means, folds, alphas


def ranks_and_accuracies(predicted, vectors, means, folds):
    ranks, accuracies = [], []
    for row, mean in enumerate(means):
        distances = cdist([predicted[row] - mean], vectors - mean, "cosine")[0]
        rivals = (folds == folds[row]) & (np.arange(len(folds)) != row)
        ranks.append(np.sum(distances < distances[row]))
        accuracies.append(np.mean(distances[rivals] > distances[row]))
    return ranks, accuracies


def ridge_search(alphas, cv):
    return GridSearchCV(Ridge(), {"alpha": alphas}, cv=cv, scoring="neg_mean_squared_error")


@pytest.mark.parametrize("n_voxels", [3, 40, 66, 300], ids=["thin", "tall", "near square", "wide"])
@pytest.mark.parametrize("n_units", [9, 120], ids=["by residuals", "by kernels"])
def test_every_score_equals_nested_scikit_learn(n_voxels, n_units):
    brain, vectors = related(70, n_voxels, n_units)
    groups = np.random.default_rng(1).integers(0, 21, 70)
    alphas, cv = [0.1, 10.0, 100.0, 300.0, 1e4], GroupKFold(8)
    predicted, means, folds, chosen = nested(brain, vectors, ridge_search(alphas, cv), cv, groups)
    ranks, accuracies = ranks_and_accuracies(predicted, vectors, means, folds)

    result = decode(brain, vectors, cv=cv, groups=groups, alphas=alphas, standardize=False)

    scores = result.scores.iloc[0]
    assert result.penalties.alpha.tolist() == chosen
    assert scores.mse == pytest.approx(np.mean((predicted - vectors) ** 2), rel=1e-9)
    assert scores.chance_mse == pytest.approx(np.mean((means - vectors) ** 2), rel=1e-9)
    assert scores.r2 == pytest.approx(r2_score(vectors, predicted, multioutput="variance_weighted"))
    assert scores.chance_r2 == pytest.approx(r2_score(vectors, means, multioutput="variance_weighted"))
    assert result.ranks["rank"].tolist() == ranks
    assert scores.pairwise_accuracy == pytest.approx(np.mean(accuracies))


def test_the_defaults_are_blocks_standardised_units_and_penalties_that_scale():
    brain, vectors = related(48, 60, 7)
    alphas = np.logspace(-3, 4, 15) * brain.var(axis=0).sum()
    predicted, *_ = nested(brain, scale(vectors), ridge_search(alphas, KFold(3)), KFold(3))

    scores = decode(brain, vectors, cv=3).scores

    assert scores.mse.item() == pytest.approx(np.mean((predicted - scale(vectors)) ** 2), rel=1e-9)


def test_components_are_fitted_in_each_training_fold_of_both_loops():
    brain, vectors = related(40, 90, 6)
    alphas, cv = [1.0, 30.0, 300.0, 3000.0], KFold(4)
    pipeline = make_pipeline(PCA(7, svd_solver="full"), Ridge())
    search = GridSearchCV(pipeline, {"ridge__alpha": alphas}, cv=cv, scoring="neg_mean_squared_error")
    predicted, _, _, chosen = nested(brain, vectors, search, cv)

    result = decode(brain, vectors, cv=cv, alphas=alphas, components=7, standardize=False)

    assert result.penalties.alpha.tolist() == chosen
    assert result.scores.mse.item() == pytest.approx(np.mean((predicted - vectors) ** 2), rel=1e-9)


@pytest.mark.parametrize(("n_stimuli", "n_voxels", "n_units"), [(60, 4, 10), (50, 120, 70), (275, 300, 270)])
def test_the_papers_protocol_equals_its_plain_rendering(n_stimuli, n_voxels, n_units):
    brain, vectors = related(n_stimuli, n_voxels, n_units, noise=4.0)
    reducers = [PCA(min(256, n_stimuli - 1, size), svd_solver="full") for size in (n_voxels, n_units)]
    sources, targets = (
        normalize(pca.fit_transform(x)) for pca, x in zip(reducers, [brain, vectors], strict=True)
    )
    n_folds = 8 if n_stimuli < 100 else 3
    cv, weighted_r2 = (
        KFold(n_folds, shuffle=True, random_state=5),
        make_scorer(r2_score, multioutput="variance_weighted"),
    )
    search = GridSearchCV(
        Ridge(fit_intercept=False), {"alpha": np.logspace(-6, 1, 8)}, cv=cv, scoring=weighted_r2
    )
    predicted, _, folds, chosen = nested(sources, targets, search, cv)
    ranks, accuracies = ranks_and_accuracies(predicted - predicted.mean(0), targets, 0 * targets, folds)

    result = decode(brain, {"one": vectors, "two": vectors[::-1]}, protocol="paper", cv=n_folds, seed=5)

    scores = result.scores.iloc[0]
    assert result.penalties.alpha[:n_folds].tolist() == pytest.approx(chosen)
    assert scores.mse == pytest.approx(np.mean((predicted - targets) ** 2), rel=1e-8)
    assert scores.chance_mse == pytest.approx(1 / targets.shape[1])
    assert result.ranks["rank"][:n_stimuli].tolist() == ranks
    assert scores.pairwise_accuracy == pytest.approx(np.mean(accuracies))
    assert result.participants.variance_kept.item() == pytest.approx(
        reducers[0].explained_variance_ratio_.sum()
    )


def test_a_splitter_may_give_the_inner_loop_fewer_folds():
    brain, vectors = related(35, 50, 5)
    groups, alphas, cv = np.arange(35) % 5, [1.0, 100.0, 1000.0], LeaveOneGroupOut()
    predicted, *_ = nested(brain, vectors, ridge_search(alphas, cv), cv, groups)

    scores = decode(brain, vectors, cv=cv, groups=groups, alphas=alphas, standardize=False).scores

    assert scores.mse.item() == pytest.approx(np.mean((predicted - vectors) ** 2), rel=1e-9)


@given(st.integers(12, 40), st.integers(1, 60), st.integers(2, 8), st.floats(-3, 5), st.integers(0, 99))
def test_held_out_error_equals_scikit_learn_at_any_shape_and_penalty(
    n_stimuli, n_voxels, n_units, power, seed
):
    brain, vectors = related(n_stimuli, n_voxels, n_units, seed)
    expected = cross_val_predict(Ridge(10**power), brain, vectors, cv=KFold(4))

    scores = decode(brain, vectors, cv=4, alphas=[10**power], standardize=False).scores

    assert scores.mse.item() == pytest.approx(np.mean((expected - vectors) ** 2), rel=1e-7)


@pytest.mark.parametrize("options", [{}, {"components": 5}, {"protocol": "paper"}])
def test_torch_tensors_give_what_numpy_gives(options):
    brain, vectors = related(48, 60, 7)
    features = {"one": vectors, "two": vectors**2}
    columns = ["rank", "pairwise_accuracy", "mse", "alpha", "p"]

    tensors, arrays = (
        decode(brain, features, device=name, permutations=3, **options) for name in ["cpu:0", "cpu"]
    )

    np.testing.assert_allclose(tensors.scores[columns], arrays.scores[columns], rtol=1e-9)
