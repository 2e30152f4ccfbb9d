"""Fitted models of words, lags and continuous recordings."""

import numpy as np
import pytest
from sklearn.linear_model import Ridge

import arcuate
from arcuate import InputError, train_decoder, train_encoder


@pytest.fixture(scope="module")
def two_stories(story):
    words, features = story(400, ("first", "second"))
    return words, features, features[:400], features[400:]


def test_an_encoder_of_one_story_predicts_the_samples_of_another(two_stories, tmp_path):
    _, features, first, second = two_stories
    brain = arcuate.simulate_brain(features, tr=1.5, participants=2, voxels=6, noise=0.5)
    encoder = arcuate.load(arcuate.save(train_encoder(brain, first), tmp_path))
    name = next(iter(brain))
    assert encoder.weights[name].delay.values.tolist() == np.repeat([2, 4, 6, 8], 4).tolist()
    predicted, recording = encoder.predict(second)[name], brain[name]
    observed = (
        recording[recording.story.values == "second"]
        .swap_dims(stimulus="time")
        .sel(time=predicted.time.values)
    )
    r = [np.corrcoef(*pair)[0, 1] for pair in zip(predicted.values.T, observed.values.T, strict=True)]
    result = encoder.transfer(brain, features)
    assert np.mean(r) > 0.5
    assert result.scores.r[0] == pytest.approx(np.mean(r), abs=0.02)
    assert result.participants.n_stimuli.tolist() == [len(predicted)] * 2
    assert train_decoder(brain, first).transfer(brain, features).summary.pairwise_accuracy.item() > 0.65
    with pytest.raises(InputError, match=r"1\.5 s apart, and these are 2 s"):
        encoder.transfer(arcuate.simulate_brain(features, tr=2, participants=2, voxels=6), features)
    with pytest.raises(InputError, match="words of running text"):
        encoder.predict(second.values)


def test_a_decoder_of_a_story_ranks_the_samples_of_another(two_stories):
    _, features, first, second = two_stories
    brain = arcuate.simulate_brain(features, tr=1.5, participants=1, voxels=30, noise=0.3)
    ranked = train_decoder(brain, first).candidates(brain, second)
    assert ranked[ranked.stimulus == ranked.candidate_id]["rank"].mean() < ranked["rank"].mean() / 2


def test_words_that_were_trained_on_are_known_within_their_story(two_stories):
    _, features, *_ = two_stories
    responses = features.values @ np.ones((4, 2)) + np.random.default_rng(0).normal(size=(800, 2))
    encoder = train_encoder(responses[:300], features[:300], alphas=[2], standardize=False)
    expected = Ridge(2).fit(features[:300], responses[:300]).predict(features)
    np.testing.assert_allclose(encoder.predict(features)["participant-1"], expected, atol=1e-4)
    assert encoder.transfer(responses, features).participants.n_stimuli_trained_on.item() == 300


def test_lags_are_a_dimension_of_predictions_and_weights(two_stories):
    _, features, first, second = two_stories
    brain = arcuate.simulate_brain(features, rate=20, participants=1, voxels=3, noise=0.5)
    encoder, (name,) = train_encoder(brain, first, lags=[0, 0.2, 0.4]), brain
    assert dict(encoder.predict(second)[name].sizes) == {"lag": 3, "stimulus": 400, "voxel": 3}
    assert encoder.predict(second, by="region")[name].dims == ("lag", "stimulus", "region")
    assert encoder.weights[name].dims == ("lag", "unit", "voxel")
    assert encoder.extremes(second, count=1).lag.tolist() == [0, 0, 0.2, 0.2, 0.4, 0.4]
    held_out = arcuate.encode(brain, features, lags=[0, 0.2, 0.4], test="second").summary.r
    np.testing.assert_allclose(encoder.transfer(brain, features).summary.r, held_out, atol=0.03)
    decoder = train_decoder(brain, first, lags=[0, 0.2, 0.4])
    assert decoder.predict(brain)[name].shape == (800, 4)
    assert decoder.transfer(brain, features).summary.pairwise_accuracy.item() > 0.55


def test_a_model_of_words_embeds_new_words(spoken):
    words, new = (arcuate.read_words(spoken(60, seed=seed)) for seed in (0, 1))
    features = arcuate.embed("distilbert/distilgpt2", words, layers=1, pooling="last")
    encoder = train_encoder(np.random.default_rng(0).normal(size=(60, 2)), features, alphas=[100], cv=3)
    expected = encoder.predict(arcuate.embed("distilbert/distilgpt2", new, layers=[0, 1], pooling="last"))
    np.testing.assert_allclose(encoder.predict(new)["participant-1"], expected["participant-1"], atol=1e-3)
    assert len(encoder.recipe.sample_vectors) == 8
    with pytest.raises(InputError, match="read_words"):
        encoder.predict(["A whole sentence."])
