"""Fitted encoders and decoders, against scikit-learn."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy.stats import pearsonr
from sklearn.linear_model import Ridge
from sklearn.metrics.pairwise import cosine_similarity
from sklearn.model_selection import GridSearchCV, KFold, PredefinedSplit
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import arcuate
from arcuate import InputError, train_decoder, train_encoder
from arcuate.numerics.ridge import choice

ALPHAS = [0.1, 3.0, 100.0, 3000.0]
SHAPES = {"tall": (90, 6, 5), "wide features": (40, 70, 5), "wide responses": (40, 6, 70)}


def simulated(n_rows, n_units, n_voxels, seed=0, noise=1.0):
    """Offsets and unequal scales expose faults of centring and scaling."""
    rng = np.random.default_rng(seed)
    signal = rng.normal(size=(n_rows, n_units))
    responses = signal[:, :4] @ rng.normal(size=(4, n_voxels)) * rng.uniform(0, 1, n_voxels)
    responses += noise * rng.normal(size=responses.shape)
    return 5 + signal * rng.uniform(0.2, 9, n_units), 1000 + responses * rng.uniform(1, 30, n_voxels)


def searched(predictors, targets, cv):
    return GridSearchCV(Ridge(), {"alpha": ALPHAS}, cv=cv, scoring="neg_mean_squared_error").fit(
        predictors, targets
    )


def only(by_participant):
    (array,) = by_participant.values()
    return array


@pytest.mark.parametrize("standardize", [True, False])
@pytest.mark.parametrize("shape", SHAPES.values(), ids=SHAPES)
def test_an_encoder_equals_scikit_learn(shape, standardize):
    vectors, responses = simulated(*shape)
    new, responses = vectors[:7] + 1, responses[:, :6]
    scaler = StandardScaler(with_std=standardize).fit(vectors)
    expected = [searched(scaler.transform(vectors), voxel, KFold(4)) for voxel in responses.T]

    encoder = train_encoder(responses, vectors, cv=KFold(4), alphas=ALPHAS, standardize=standardize)

    assert only(encoder.alphas).values.tolist() == [one.best_params_["alpha"] for one in expected]
    predictions = np.transpose([one.predict(scaler.transform(new)) for one in expected])
    np.testing.assert_allclose(only(encoder.predict(new)), predictions, rtol=2e-6)
    weights = np.transpose(
        [one.best_estimator_.coef_ / (scaler.scale_ if standardize else 1) for one in expected]
    )
    np.testing.assert_allclose(only(encoder.weights), weights, atol=1e-5 * np.abs(weights).max())
    np.testing.assert_allclose(
        new @ only(encoder.weights).values + only(encoder.intercepts).values, predictions, rtol=2e-6
    )


@pytest.mark.parametrize("shape", SHAPES.values(), ids=SHAPES)
def test_a_decoder_equals_scikit_learn(shape):
    vectors, responses = simulated(*shape)
    new, scaler = responses[:7] + 3, StandardScaler().fit(vectors)
    expected = searched(responses, scaler.transform(vectors), KFold(4))

    decoder = train_decoder(responses, vectors, cv=KFold(4), alphas=ALPHAS)

    assert only(decoder.alphas) == expected.best_params_["alpha"]
    np.testing.assert_allclose(
        only(decoder.predict(new)), scaler.inverse_transform(expected.predict(new)), atol=2e-4
    )
    np.testing.assert_allclose(
        only(decoder.weights), expected.best_estimator_.coef_ * scaler.scale_[:, None], atol=1e-6
    )
    cosines = cosine_similarity(expected.predict(new), scaler.transform(vectors[:20]))
    ranked = decoder.candidates(new, vectors[:20], count=3)
    assert ranked.candidate_id.tolist() == [f"row-{row + 1}" for row in np.argsort(-cosines)[:, :3].ravel()]
    np.testing.assert_allclose(ranked.cosine, -np.sort(-cosines)[:, :3].ravel(), atol=1e-4)
    assert ranked["rank"].tolist() == [0, 1, 2] * 7


@pytest.mark.parametrize("solver", range(5))
def test_every_solver_chooses_the_same_penalties_for_all_rows(solver, monkeypatch):
    vectors, responses = simulated(80, 40, 6)
    expected = only(train_encoder(responses, vectors, gap=2).alphas)
    every = choice._column_solvers
    monkeypatch.setattr(choice, "_column_solvers", lambda *given, **named: [every(*given, **named)[solver]])
    np.testing.assert_allclose(only(train_encoder(responses, vectors, gap=2).alphas), expected)


def test_a_predefined_split_chooses_the_penalties_and_all_rows_are_fitted():
    vectors, responses = simulated(60, 6, 3)
    split = PredefinedSplit([-1] * 45 + [0] * 15)
    expected = [searched(vectors, voxel, split).predict(vectors) for voxel in responses.T]
    encoder = train_encoder(responses, vectors, cv=split, alphas=ALPHAS, standardize=False, gap=0)
    np.testing.assert_allclose(only(encoder.predict(vectors)), np.transpose(expected), rtol=2e-6)


def test_each_participant_is_fitted_to_the_rows_and_voxels_that_they_have():
    vectors, responses = simulated(60, 6, 5)
    gapped = responses[::-1].copy()
    gapped[:10], gapped[:, 1], gapped[20, 3] = np.nan, np.where(np.arange(60) < 10, np.nan, 2), np.nan
    encoder = train_encoder({"whole": responses, "gapped": gapped}, vectors, alphas=[5])
    expected = (
        make_pipeline(StandardScaler(), Ridge(5)).fit(vectors[10:], gapped[10:, [0, 2, 4]]).predict(vectors)
    )
    found = encoder.predict(vectors)["gapped"]
    assert found.voxel.values.tolist() == [0, 2, 4]
    np.testing.assert_allclose(found, expected, rtol=2e-6)
    assert "2 voxels" in encoder.page().notes[0]


@pytest.mark.parametrize("train", [train_encoder, train_decoder])
def test_a_saved_model_predicts_the_same_in_a_new_process(train, tmp_path):
    vectors, responses = simulated(50, 6, 5)
    fitted, given = train({"007": responses}, vectors), responses if train is train_decoder else vectors
    arcuate.save(fitted, tmp_path / "model")
    np.save(tmp_path / "in.npy", given)
    program = "import arcuate as a, numpy as n; n.save('out', a.load('model').predict(n.load('in.npy')).popitem()[1])"
    subprocess.run([sys.executable, "-c", program], cwd=tmp_path, check=True)
    np.testing.assert_array_equal(np.load(tmp_path / "out.npy"), only(fitted.predict(given)))
    loaded = arcuate.load(tmp_path / "model")
    assert (type(loaded), str(loaded)) == (type(fitted), str(fitted))
    xr.testing.assert_identical(loaded.weights["007"], fitted.weights["007"])


@pytest.fixture(scope="module")
def placed(labelled):
    """Responses in two regions of a grid, the features of 120 texts, and both kinds of model of the first 80."""
    vectors, responses = simulated(120, 6, 8)
    i, j, k = np.unravel_index(np.arange(8), (2, 2, 2))
    places = {"i": i, "j": j, "k": k, "region": ["IFG"] * 3 + ["MTG"] * 5}
    brain = labelled(responses, "voxel").assign_coords({name: ("voxel", own) for name, own in places.items()})
    brain = brain.assign_attrs(affine=np.diag([2.0, 2, 2, 1]), grid=(2, 2, 2))
    features = labelled(vectors, text=[f"Sentence {number}." for number in range(120)], layer=3)
    return (
        brain,
        features,
        *(train({"ann": brain}, features[:80]) for train in (train_encoder, train_decoder)),
    )


def test_a_region_is_predicted_as_the_mean_of_its_voxels(placed):
    _, features, encoder, _ = placed
    voxels, regions = (encoder.predict(features, by=by)["ann"] for by in ("voxel", "region"))
    assert (regions.dims, regions.text.values.tolist()) == (
        ("stimulus", "region"),
        list(features.text.values),
    )
    np.testing.assert_allclose(regions, voxels.groupby("region").mean(), rtol=1e-6)
    extremes = encoder.extremes(features, region="MTG", count=4)
    expected = regions.sel(region="MTG").to_series().sort_values()
    assert extremes.stimulus.tolist() == [*expected.index[::-1][:4], *expected.index[:4]]
    assert extremes.effect.tolist() == ["drive"] * 4 + ["suppress"] * 4
    assert extremes.trained_on.tolist() == [int(name[1:]) < 80 for name in extremes.stimulus]


def test_transfer_leaves_out_what_was_trained_on_and_equals_pearsons_r(placed):
    brain, features, encoder, _ = placed
    respelled = features.assign_coords(
        text=features.text.str.upper(), stimulus=[f"new{n}" for n in range(120)]
    )
    result = encoder.transfer({"ann": brain.assign_coords(stimulus=respelled.stimulus.values)}, respelled)
    expected = pearsonr(
        encoder.predict(features[80:])["ann"].values.astype(float), brain.values[80:]
    ).statistic
    np.testing.assert_allclose(result.voxels.r, expected, atol=1e-5)
    np.testing.assert_allclose(result.summary.r, [expected[:3].mean(), expected[3:].mean()], atol=1e-5)
    assert (result.summary.r_low < result.summary.r).all()
    assert result.participants[["n_stimuli", "n_stimuli_trained_on"]].to_numpy().tolist() == [[40, 80]] * 2
    assert "trained on another 80" in str(result)
    with pytest.raises(InputError, match="trained on 80 of these 80"):
        encoder.transfer({"ann": brain}, features[:80])


def test_transfer_withholds_the_rest_of_a_passage_that_was_trained_on(placed):
    brain, features, encoder, _ = placed
    in_passages = features.assign_coords(passage=("stimulus", (np.arange(120) + 1) // 4))
    counts = encoder.transfer({"ann": brain}, in_passages).participants.filter(["n_stimuli", "n_withheld"])
    assert counts.to_numpy().tolist() == [[37, 3]] * 2
    interleaved = features.assign_coords(passage=("stimulus", np.arange(120) % 30))
    with pytest.raises(InputError, match='shares its "passage"'):
        encoder.transfer({"ann": brain}, interleaved)
    assert encoder.transfer({"ann": brain}, interleaved, groups="none").participants.n_stimuli[0] == 40


def test_without_texts_the_training_rows_are_known_by_their_vectors():
    vectors, responses = simulated(60, 6, 8, noise=0.3)
    result = train_decoder(responses[:40], vectors[:40]).transfer(responses, vectors)
    assert result.participants.n_stimuli_trained_on.item() == 40
    assert result.summary.pairwise_accuracy_low.item() > 0.6
    assert result.summary.chance_rank.item() == 9.5


@pytest.mark.parametrize("train", [train_encoder, train_decoder])
def test_transfer_to_noise_is_seldom_told_from_chance(train):
    rng = np.random.default_rng(1)
    vectors, responses = simulated(60, 6, 4)
    fitted = train(responses, vectors)
    p = [
        fitted.transfer(5 + rng.normal(size=(50, 4)), 3 + rng.normal(size=(50, 6))).summary.p_chance.item()
        for _ in range(60)
    ]
    assert np.mean(np.less(p, 0.05)) <= 0.12


def test_voxels_in_another_order_or_on_a_flipped_grid_are_matched_by_place(placed):
    brain, features, encoder, decoder = placed
    flipped = brain.assign_coords(i=1 - brain.i).assign_attrs(
        affine=np.diag([-2.0, 2, 2, 1]) + 2 * np.eye(4, k=3)
    )
    for other in (brain[:, ::-1], flipped):
        np.testing.assert_array_equal(
            decoder.predict({"ann": other})["ann"], decoder.predict({"ann": brain})["ann"]
        )
        pd.testing.assert_frame_equal(
            encoder.transfer({"ann": other}, features).summary,
            encoder.transfer({"ann": brain}, features).summary,
        )


def test_another_mask_is_scored_where_it_overlaps_and_never_decoded(placed):
    brain, features, encoder, decoder = placed
    result = encoder.transfer({"ann": brain[:, 2:]}, features)
    assert result.participants.n_voxels_absent.tolist() == [2, 0]
    np.testing.assert_allclose(result.voxels.r, encoder.transfer({"ann": brain}, features).voxels.r[2:])
    with pytest.raises(InputError, match="lacks 2 of the 8 voxels"):
        decoder.predict({"ann": brain[:, 2:]})


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda brain: {"bob": brain}, r'not on "bob".*participant="ann"'),
        (
            lambda brain: {"ann": brain.assign_attrs(affine=np.diag([4.0, 4, 4, 1]))},
            "none of the model's voxels",
        ),
        (lambda brain: {"ann": brain.values[:, :7]}, "7 voxels without labels, and had 8"),
        (lambda brain: {"ann": brain.drop_attrs()}, "another space"),
    ],
)
def test_responses_that_cannot_be_matched_are_refused(change, message, placed):
    with pytest.raises(InputError, match=message):
        placed[3].predict(change(placed[0]))


def test_named_columns_and_units_are_matched_by_name():
    vectors, responses = simulated(40, 4, 3)
    features, brain = (
        pd.DataFrame(vectors, columns=list("wxyz")),
        pd.DataFrame(responses, columns=list("abc")),
    )
    encoder, decoder = train_encoder(brain, features), train_decoder({"ann": brain}, features)
    np.testing.assert_array_equal(
        only(encoder.predict(features[list("zyxw")])), only(encoder.predict(features))
    )
    reordered = decoder.predict({"other": brain[list("cab")]}, participant="ann")
    np.testing.assert_array_equal(only(reordered), only(decoder.predict(brain)))


def test_features_of_another_layer_are_selected_or_refused(placed):
    brain, features, encoder, _ = placed
    layers = xr.concat(
        [(2 * features).assign_coords(layer=2), features], "layer", coords="minimal", compat="override"
    )
    layers = layers.assign_coords(layer=[2, 3])
    np.testing.assert_array_equal(encoder.predict(layers)["ann"], encoder.predict(features)["ann"])
    for given, message in [
        (layers.sel(layer=2), 'layer 3, and these have "2"'),
        (features[:, :5], "6 units, and these features have 5"),
        (features.where(features > 0), "NaN"),
        (["A new text."], "did not come from embed"),
    ]:
        with pytest.raises(InputError, match=message):
            encoder.predict(given)
    with pytest.raises(InputError, match="one layer, and these features have 2"):
        train_encoder(brain, layers)


def test_a_decoder_reads_only_the_regions_that_were_named(placed):
    brain, features, *_ = placed
    expected = only(train_decoder(brain[:, 3:], features).predict(brain))
    np.testing.assert_allclose(only(train_decoder(brain, features, region="M*").predict(brain)), expected)
    together = only(train_decoder(brain, features, region="all").predict(brain))
    np.testing.assert_allclose(together, only(train_decoder(brain, features).predict(brain)), atol=1e-4)
    with pytest.raises(InputError, match='region "V1"'):
        train_encoder(brain, features, region="V1")


def test_one_selected_stimulus_is_one_row(placed):
    brain, features, encoder, decoder = placed
    found = encoder.predict(features[90])["ann"]
    np.testing.assert_allclose(found, encoder.predict(features)["ann"][90:91], rtol=1e-6)
    assert found.text.values.tolist() == ["Sentence 90."]
    np.testing.assert_allclose(
        only(decoder.predict({"ann": brain[90]})), only(decoder.predict({"ann": brain}))[90:91], rtol=1e-5
    )


def test_a_bare_matrix_meets_named_voxels_by_position():
    vectors, responses = simulated(60, 4, 4)
    labels = {"voxel": list("dcab"), "region": ("voxel", ["V2", "V1", "V2", "V1"])}
    named = xr.DataArray(responses, labels, ("stimulus", "voxel"))
    encoder, decoder = (train(named[:40], vectors[:40]) for train in (train_encoder, train_decoder))
    np.testing.assert_array_equal(only(decoder.predict(responses)), only(decoder.predict(named)))
    pd.testing.assert_frame_equal(*(encoder.transfer(own, vectors).voxels for own in (responses, named)))
    with pytest.raises(InputError, match="3 voxels without labels, and had 4"):
        decoder.predict(responses[:, :3])
    with pytest.raises(InputError, match="uses only some"):
        train_decoder(named, vectors, region="V1").predict(responses)


def test_epochs_are_scored_at_the_lags_that_both_have():
    vectors, responses = simulated(60, 4, 6)
    epochs = xr.DataArray(responses.reshape(60, 2, 3), {"lag": [0.1, 0.2, 0.3]}, ("stimulus", "voxel", "lag"))
    encoder = train_encoder(epochs[:40], vectors[:40])
    fewer = epochs[:, :, 1:].assign_coords(lag=[0.2, 0.1 + 0.2])
    np.testing.assert_allclose(
        encoder.transfer(fewer, vectors).summary.r, encoder.transfer(epochs, vectors).summary.r[1:]
    )
    with pytest.raises(InputError, match=r'trained at the lags "0\.1", "0\.2", "0\.3", and .* has "1"'):
        encoder.transfer(epochs.assign_coords(lag=[1, 2, 3]), vectors)


def test_transfer_says_that_equal_vectors_count_as_one_stimulus():
    rng = np.random.default_rng(0)
    vectors, responses = rng.integers(0, 2, (80, 2)).astype(float), rng.normal(size=(80, 2))
    with pytest.raises(InputError, match="equal vectors count as one stimulus"):
        train_encoder(responses[:40], vectors[:40]).transfer(responses[40:], vectors[40:])


def test_a_decoder_says_that_it_takes_responses(placed):
    assert "takes new responses" in placed[3].page().findings[0]
