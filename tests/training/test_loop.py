import json

import numpy as np
import pandas as pd
import pytest
import torch
import transformers

import arcuate
from arcuate import InputError, embed, finetune
from arcuate.cli import main
from arcuate.models.opening import open_model
from arcuate.training import loop
from arcuate.training.classification import Classification

STIMULI = ["The dog saw a cat.", "Rain.", "A river ran under the red bridge."]
QUICK = {"steps": 4, "batch_size": 4, "learning_rate": 1e-2, "max_length": 40, "max_dev": 8}
SMALL_BERT = "google/bert_uncased_L-2_H-128_A-2"


@pytest.fixture(scope="module")
def bert(tiny):
    return open_model(tiny("bert", "AutoModelForPreTraining"))


@pytest.mark.parametrize(
    ("architecture", "checkpoint", "task"),
    [
        ("bert", "AutoModelForPreTraining", "lm-pos"),
        ("bert", "AutoModelForMaskedLM", "lm"),
        ("gpt2", "AutoModelForCausalLM", "sst2"),
        ("t5", "AutoModel", "squad2"),
    ],
)
def test_snapshots_run_from_embed_to_the_saved_model(architecture, checkpoint, task, tiny, data, tmp_path):
    folder, options = tiny(architecture, checkpoint), {"layers": "all", "pooling": ["mean", "last"]}
    features = finetune(
        folder, task, data[task], stimuli=STIMULI, every=3, save_model=tmp_path, **options, **QUICK
    ).features
    assert features.dims == ("step", "layer", "pooling", "stimulus", "unit")
    assert list(features.step) == [0, 3, 4]
    assert (features.model, features.task, features.pretrained) == (task, task, folder.name)
    np.testing.assert_allclose(features[0], embed(folder, STIMULI, **options), atol=1e-6)
    np.testing.assert_allclose(features[-1], embed(tmp_path, STIMULI, **options), atol=1e-6)
    assert np.abs(features[-1] - features[0]).max() > 0.01


def test_a_saved_classifier_is_an_ordinary_one_with_the_users_labels(bert, data, tmp_path):
    table = data["sst2"].assign(label=np.where(data["sst2"].label, "Water", "animal"))
    result = finetune(bert, "classify", table, dev=table, steps=40, learning_rate=5e-3, save_model=tmp_path)
    answers = transformers.pipeline("text-classification", str(tmp_path), device="cpu")(list(table.sentence))
    accuracy = np.mean([answer["label"] for answer in answers] == table.label)
    assert accuracy == result.curves.accuracy.iloc[-1] > 0.9
    with pytest.raises(InputError, match="is not empty"):
        finetune(bert, "classify", table, save_model=tmp_path)


def test_one_seed_gives_one_run_whatever_else_happens(bert, data):
    def losses(**options):
        torch.rand(3)
        return finetune(bert, "mnli", data["mnli"], **QUICK, **options).curves.loss.tolist()

    first = losses()
    assert losses(stimuli=STIMULI, every=1, dev=data["mnli"], score_every=1) == first
    assert losses(seed=1) != first
    state = torch.get_rng_state()
    finetune(bert, "mnli", data["mnli"], **QUICK)
    assert torch.equal(torch.get_rng_state(), state)


def test_dropout_is_on_in_training_and_off_in_snapshots(bert, data):
    modes = []

    class Watched(Classification):
        def loss(self, model, part, batch):
            modes.append(("loss", model.encoder.training))
            return super().loss(model, part, batch)

        def score(self, model, examples):
            modes.append(("score", model.encoder.training))
            return super().score(model, examples)

    finetune(bert, Watched("sst2", 40), data["sst2"], dev=data["sst2"], score_every=1, **QUICK)
    assert modes == [("loss", True), ("score", False)] * 5


def test_runs_have_their_own_samples_and_go_straight_into_decode(bert, data):
    stimuli = list(data["sst2"].sentence.unique()[:24])
    seen = []

    class Watched(Classification):
        def loss(self, model, part, batch):
            seen.append(batch)
            return super().loss(model, part, batch)

    result = finetune(
        bert, Watched("sst2", 40), data["sst2"], dev=data["sst2"], stimuli=stimuli, runs=2, **QUICK
    )
    assert seen[:5] != seen[5:]
    assert result.features.dims == ("run", "step", "stimulus", "unit")
    assert list(result.curves[["run", "step"]].itertuples(index=False)) == [
        (r, s) for r in (1, 2) for s in range(5)
    ]
    assert list(result.curves.dropna().step) == [0, 4, 0, 4]
    scores = arcuate.decode(np.random.default_rng(0).normal(size=(24, 5)), result.features, cv=3).scores
    assert sorted(zip(scores.run, scores.step, strict=True)) == [(1, 0), (1, 4), (2, 0), (2, 4)]


def test_the_live_probe_starts_from_probe_and_leaves_the_training_alone(bert, data, tmp_path):
    probing = {"probe_train": data["lm-pos"], "probe_max_train": 40, "probe_every": 3}
    result = finetune(bert, "sst2", data["sst2"], **probing, **QUICK)
    assert list(result.probes.step) == [0, 3, 4]
    alone = arcuate.probe(bert, data["lm-pos"], layers=-1, max_train=40).scores
    assert result.probes.spearman.iloc[0] == pytest.approx(alone.spearman.item())
    assert result.probes.spearman.iloc[-1] != pytest.approx(alone.spearman.item())
    assert result.curves.equals(finetune(bert, "sst2", data["sst2"], **QUICK).curves)
    assert "UUAS went from" in arcuate.save(result, tmp_path).read_text()


def test_training_in_bfloat16_is_close_to_float32_and_snapshots_stay_float32(bert, data):
    full, half = (
        finetune(bert, "lm", data["lm"], stimuli=STIMULI, precision=p, **QUICK)
        for p in ("float32", "bfloat16")
    )
    assert 0 < np.abs(full.curves.loss - half.curves.loss).max() < 0.2
    np.testing.assert_array_equal(full.features[0], half.features[0])


def test_a_loss_that_becomes_nan_names_the_step(bert, data):
    with pytest.raises(InputError, match=r"became (NaN|infinite) at step \d"):
        finetune(bert, "sst2", data["sst2"], stimuli=STIMULI, every=1, **QUICK | {"learning_rate": 1e30})


@pytest.mark.parametrize(
    ("architecture", "task", "options", "message"),
    [
        ("gpt2", "squad2", {}, r"gpt2\d+ cannot learn squad2"),
        ("gpt2", "lm-pos", {}, r"gpt2\d+ cannot learn lm-pos"),
        ("t5", "lm", {}, r"t5\d+ cannot learn lm"),
        ("bert", "lm", {}, "lacks weights.*cls.predictions"),
        ("bert", "sst-2", {}, 'Did you mean "sst2"'),
        ("bert", "sst2", {"steps": 0}, "steps cannot be 0"),
        ("bert", "sst2", {"warmup": 25}, "share of the steps"),
    ],
)
def test_what_cannot_work_is_refused_by_name(architecture, task, options, message, tiny, data):
    with pytest.raises(InputError, match=message):
        finetune(tiny(architecture), task, data.get(task), **QUICK | options)


@pytest.mark.parametrize(("failure", "status"), [(KeyboardInterrupt(), 130), (InputError("NaN"), 2)])
def test_finished_runs_survive_a_later_failure(failure, status, bert, data, tmp_path, monkeypatch, capsys):
    train, calls = loop.train, []

    def fail_in_the_third(*args, **kwargs):
        calls.append(None)
        if len(calls) % 3 == 0:
            raise failure
        return train(*args, **kwargs)

    monkeypatch.setattr(loop, "train", fail_in_the_third)
    data["sst2"].to_csv(tmp_path / "train.csv", index=False)
    (tmp_path / "stimuli.txt").write_text("\n".join(STIMULI))
    monkeypatch.chdir(tmp_path)
    options = "--task sst2 --train train.csv --stimuli stimuli.txt --steps 2 --runs 8 --out out"
    assert main(["finetune", "--model", bert.source, *options.split()]) == status
    assert "The runs that finished (2) are in out" in capsys.readouterr().err
    assert list(pd.read_csv("out/curves.csv").run.unique()) == [1, 2]
    assert "Only 2 of the 8 runs" in (tmp_path / "out" / "report.html").read_text()
    assert (
        len(json.loads((tmp_path / "out" / "provenance.json").read_text())["inputs"]["train"]["sha256"]) == 64
    )
    with pytest.raises(type(failure)) as caught:
        finetune(bert, "sst2", data["sst2"], stimuli=STIMULI, steps=2, runs=8)
    np.testing.assert_array_equal(caught.value.finished.features, arcuate.read_features("out/features.nc"))


def test_the_preview_shows_what_the_model_will_see(bert, data, capsys):
    options = ["--task", "lm-scrambled", "--train", str(data["lm"]), "--max-length", "40", "--preview"]
    assert main(["finetune", "--model", bert.source, *options]) == 0
    shown = capsys.readouterr().out
    assert shown.count("Input:  [CLS] ") == shown.count("Target: ") == 8
    assert "[MASK]" in shown


@pytest.mark.parametrize(
    ("task", "train", "dev"),
    [
        ("sst2", "sst2/train.tsv", "sst2/dev.tsv"),
        ("lm-pos", "ud/en_ewt-ud-dev.conllu", None),
    ],
)
def test_a_real_model_learns_from_real_data(task, train, dev, real_data):
    text = real_data / "text"
    options = {"steps": 40, "learning_rate": 5e-4, "max_length": 32, "max_dev": 300, "batch_size": 20}
    curves = finetune(SMALL_BERT, task, text / train, dev=dev and text / dev, **options).curves
    first, last = curves.iloc[0], curves.iloc[-1]
    assert last.accuracy > first.accuracy + 0.05
    assert last.held_out_loss < 0.95 * first.held_out_loss
