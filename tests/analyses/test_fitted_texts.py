"""Fitted models that take texts, in Python and as commands."""

from io import StringIO
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import Ridge
from sklearn.preprocessing import StandardScaler

import arcuate
from arcuate import InputError, train_decoder, train_encoder
from arcuate.models.series import along_steps
from arcuate.options import without

TINY = "google/bert_uncased_L-2_H-128_A-2"
STORED = Path(__file__).parents[1] / "stored/2"
NOUNS = ["doctor", "pilot", "teacher", "sailor", "farmer"]
TEXTS = [f"The {a} {verb} the {b}." for a, verb, b in product(NOUNS, ["saw", "warned", "praised"], NOUNS)]
TRAINED, NEW = TEXTS[::2], TEXTS[1::2]


@pytest.fixture(scope="module")
def data():
    features = arcuate.embed(TINY, TEXTS, layers=1, pooling="cls")
    rng = np.random.default_rng(0)
    signal = (features - features.mean("stimulus")).values @ rng.normal(size=(128, 12))
    responses = signal / signal.std() + 0.2 * rng.normal(size=signal.shape)
    return features, responses, train_encoder(responses[::2], features[::2], shuffle=True)


def test_an_encoder_reads_new_texts_as_its_features_were_read(data, tmp_path):
    features, _, encoder = data
    expected = encoder.predict(features[1::2])["participant-1"]
    for model in (encoder, arcuate.load(arcuate.save(encoder, tmp_path))):
        found = model.predict(NEW)["participant-1"]
        np.testing.assert_allclose(found, expected, atol=1e-3)
        assert found.text.values.tolist() == NEW
    np.testing.assert_allclose(encoder.predict(NEW[0])["participant-1"], expected[:1], atol=1e-3)


def test_the_context_is_remembered(data):
    table = pd.DataFrame({"text": TEXTS, "passage": np.arange(75) // 5})
    features = arcuate.embed(TINY, table, context=2)
    encoder = train_encoder(data[1][:50], features[:50])
    np.testing.assert_allclose(
        *(encoder.predict(own)["participant-1"] for own in (table[50:], features[50:])), atol=1e-3
    )
    np.testing.assert_allclose(
        *(encoder.predict(own)["participant-1"] for own in (TEXTS[50], features[50:51])), atol=1e-3
    )
    with pytest.raises(InputError, match="context 2, and these have 0"):
        encoder.predict(arcuate.embed(TINY, NEW))


def test_features_that_were_changed_or_made_otherwise_are_refused(data):
    features, responses, encoder = data
    with pytest.raises(InputError, match="does not give the vectors that were trained on"):
        train_encoder(responses, features.copy(data=features.values * 2)).predict(NEW)
    with pytest.raises(InputError, match="pooling cls"):
        encoder.predict(arcuate.embed(TINY, NEW, layers=1))
    with pytest.raises(InputError, match="with the model"):
        encoder.predict(features.assign_attrs(revision="another"))
    with pytest.raises(InputError, match="fine-tuned or in memory"):
        train_encoder(responses, features.assign_coords(pretrained=TINY, step=5)).predict(NEW)


def test_a_corpus_is_searched_a_batch_at_a_time(data, tmp_path, monkeypatch):
    monkeypatch.setattr("arcuate.analyses.brain.fitted.new_texts.BATCH", 16)
    encoder = data[2]
    (tmp_path / "book.txt").write_text("CHAPTER I\n\n" + " ".join(TEXTS * 2).replace(" the ", "\nthe "))
    expected = encoder.predict(TEXTS, by="region")["participant-1"].values[:, 0]
    for found in (encoder.extremes(corpus=tmp_path, count=3), encoder.extremes(iter(TEXTS), count=3)):
        assert found.text.tolist() == [
            TEXTS[row] for row in (*np.argsort(-expected)[:3], *np.argsort(expected)[:3])
        ]
        assert found.trained_on.tolist() == [text in TRAINED for text in found.text]
    with pytest.raises(InputError, match="No text has from 9 to 12 words"):
        encoder.extremes(corpus=tmp_path, length=(9, 12))


def test_a_decoder_finds_new_texts_among_candidates(data):
    features, responses, _ = data
    ranked = train_decoder(responses[::2], features[::2], shuffle=True).candidates(responses[1::2], NEW)
    truths = ranked[ranked.candidate == np.repeat(NEW, len(NEW))]
    assert len(truths) == len(NEW)
    assert truths["rank"].mean() < 3


@pytest.fixture
def files(data, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    table = pd.DataFrame({"text": TEXTS, "split": ["train", "test"] * 37 + ["train"]})
    table.to_csv("stimuli.csv", index=False)
    pd.DataFrame(data[1], TEXTS, [f"roi{n}" for n in range(12)]).rename_axis("text").to_csv("ann.csv")
    Path("new.txt").write_text("\n".join(NEW))
    return "--stimuli", "stimuli.csv", "--brain", "ann.csv"


TRAINING = ("--model", TINY, "--layers", 1, "--pooling", "cls", "--where", "split=train", "--shuffle")


def test_the_commands_train_predict_and_score_an_encoder(data, files, command):
    assert "arcuate predict model" in command("train", *files, *TRAINING, "--out", "model").out
    done = command("predict", "model", "--stimuli", "new.txt", "--out", "new")
    assert "suppress" in done.out, done.err
    saved, expected = arcuate.load("new"), data[2].predict(NEW)["participant-1"]
    np.testing.assert_allclose(saved.predictions["ann"], expected, atol=1e-3)
    np.testing.assert_allclose(saved.regions.prediction, expected.values.ravel(), atol=1e-3)
    assert "Over 37 texts" in command("predict", "model", "--corpus", "new.txt", "--region", "roi3").out
    done = command("predict", "model", *files, "--out", "scored")
    assert "trained on another 38" in done.out, done.err
    assert arcuate.load("scored").summary.r.min() > 0.7
    for arguments, message in [
        ((), "needs texts"),
        (("--stimuli", "new.txt", "--candidates", "new.txt"), "--candidates has no use"),
        (("--stimuli", "new.txt", "--mask", "m.nii"), "--mask has no use"),
        (("--stimuli", "new.txt", "--out", "model"), "holds encoder results"),
    ]:
        assert message in command("predict", "model", *arguments).err
    assert "no fitted model" in command("predict", "scored", "--stimuli", "new.txt").err
    assert "one layer" in command("train", *files, "--model", TINY, "--layers", "all", "--out", "all").err


def test_a_few_predictions_are_each_listed_once(data, tmp_path, command):
    arcuate.save(data[2], tmp_path / "model")
    (tmp_path / "few.txt").write_text("\n".join(NEW[:3]))

    done = command("predict", tmp_path / "model", "--stimuli", tmp_path / "few.txt")

    assert [done.out.count(text) for text in NEW[:3]] == [1, 1, 1], done.err


def test_the_commands_train_and_use_a_decoder(files, command):
    assert command("train", "decoder", *files, *TRAINING, "--out", "model").status == 0
    done = command("predict", "model", *files, "--candidates", "new.txt", "--count", 2, "--out", "read")
    assert "37 candidates" in done.out, done.err
    assert len(arcuate.load("read").candidates) == 2 * len(TEXTS)
    assert "scores above chance" in command("predict", "model", *files).out
    assert "predictions for 1 participant" in command("predict", "model", "--brain", "ann.csv").out


def test_an_encoder_of_real_responses_transfers_as_encode_says(real_data):
    brain = arcuate.read_brain(real_data / "brain/tuckute-regions/bold_response_LH.csv")
    features = arcuate.embed(TINY, brain.stimuli)
    found = train_encoder(brain, features[:800]).transfer(brain, features)
    expected = arcuate.encode(brain, features, test=np.arange(1000) >= 800, controls=())
    np.testing.assert_allclose(found.summary.r, expected.summary.r, atol=0.02)
    assert (found.summary.r > 0.1).all()
    assert set(found.participants.n_stimuli) == {200}


def test_stored_models_and_results_of_format_2_open():
    """The folders are never rewritten. They were made from the simulated participants in stored/1."""
    encoder, decoder, predicted, scored = (
        arcuate.load(STORED / name) for name in ("encoder", "decoder", "predicted", "encoded")
    )
    stimuli = arcuate.read_stimuli(STORED.parent / "1/stimuli.csv")
    brain = arcuate.read_brain(STORED.parent / "1/simulated", stimuli)
    features = arcuate.embed(TINY, stimuli, layers=1)
    for name in brain:
        scaler = StandardScaler().fit(features.values)
        scaled, responses = scaler.transform(features.values), brain[name].values
        expected = Ridge(50).fit(scaled, responses).predict(scaled)
        np.testing.assert_allclose(encoder.predict(stimuli)[name], expected, atol=1e-3)
        np.testing.assert_allclose(predicted.predictions[name], expected, atol=1e-3)
        expected = scaler.inverse_transform(Ridge(50).fit(responses, scaled).predict(responses))
        np.testing.assert_allclose(decoder.predict(brain)[name], expected, atol=1e-3)
    assert scored.weights[TINY]["simulated-1"].dims == ("unit", "voxel")
    assert arcuate.compare(scored, scored).comparisons.difference.tolist() == [0, 0]


def test_features_that_give_a_training_text_another_vector_are_refused(data):
    features, responses, encoder = data
    standardised = (features - features.mean("stimulus")) / features.std("stimulus")
    for changed in (standardised, features[:, ::-1]):
        with pytest.raises(InputError, match="another vector than it had in training"):
            encoder.transfer(responses, changed)
    rounded = arcuate.embed(TINY, TEXTS, layers=1, pooling="cls", precision="bfloat16")
    assert encoder.transfer(responses, rounded).summary.r.item() > 0.7


def test_a_checkpoint_of_a_run_is_known_under_its_own_name(data, tmp_path):
    features, responses, _ = data
    alone = {}
    for step in (5, 10):
        (folder := tmp_path / f"checkpoint-{step}").mkdir()
        (folder / "config.json").write_text("{}")
        alone[step] = features.assign_coords(model=folder.name)
        alone[step].attrs = without(features.attrs, ["revision"]) | {"source": str(folder)}
    encoder = train_encoder(responses, along_steps(tmp_path, alone).sel(step=5))
    assert encoder.predict(alone[5])["participant-1"].shape == responses.shape
    with pytest.raises(InputError, match="these have checkpoint-10"):
        encoder.predict(alone[10])


def test_a_search_passes_over_sentences_that_the_model_cannot_read(data, tmp_path, command):
    unreadable = ["The ⵣⵣⵣⵣ ⵣⵣⵣⵣ ⵣⵣⵣⵣ ⵣⵣⵣⵣ.", "The long road " + "a-" * 300 + "z ends."]
    (book := tmp_path / "book.txt").write_text("\n\n".join([*unreadable, *NEW]), encoding="utf-8")
    found = data[2].extremes(corpus=book, count=2)
    assert found.text.tolist() == data[2].extremes(NEW, count=2).text.tolist()
    assert found.attrs == {"n_texts": len(NEW), "n_unread": 2}
    assert (
        "2 sentences" in command("predict", arcuate.save(data[2], tmp_path / "model"), "--corpus", book).out
    )
    with pytest.raises(InputError, match="unknown token"):
        data[2].extremes([unreadable[0], *NEW])
    book.write_text(unreadable[0], encoding="utf-8")
    with pytest.raises(InputError, match="can read none"):
        data[2].extremes(corpus=book)


def test_an_open_file_is_read_without_the_ends_of_its_lines(data):
    for length in (None, (1, 9)):
        found = data[2].extremes(StringIO("\n\n".join(NEW) + "\n"), count=2, length=length)
        assert found.text.tolist() == data[2].extremes(NEW, count=2).text.tolist()


def test_reading_a_table_that_is_already_in_memory_is_refused_plainly():
    with pytest.raises(InputError, match="needs no reading"):
        arcuate.read_stimuli(pd.DataFrame({"text": NEW}))
