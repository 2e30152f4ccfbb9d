"""Everything that takes a device gives on a card what it gives on the CPU."""

import inspect

import numpy as np
import pandas as pd
import pytest
import torch
import transformers

import arcuate
from arcuate.numerics import arrays

QUICK = {"steps": 3, "every": 3, "batch_size": 4, "learning_rate": 1e-2, "max_length": 40, "max_dev": 8}
COVERED = {"embed", "surprisal", "control_features", "compare_pairs", "probe", "parse", "finetune"}
COVERED |= {"encode", "decode", "train_encoder", "train_decoder", "classify"}


@pytest.fixture
def same(card):
    """Checks a function of the device, which gives numbers."""

    def check(compute, tolerance=2e-4):
        expected = np.asarray(compute("cpu"), dtype=float)
        with card() as rules:
            found = np.asarray(compute("cuda"), dtype=float)
        assert rules is None or rules.counts["calls"], "The card was not used."
        assert np.isfinite(expected).any()
        np.testing.assert_allclose(found, expected, atol=tolerance, rtol=tolerance)

    return check


def test_no_function_with_a_device_is_left_out():
    functions = {name: one for name in arcuate.__all__ if inspect.isfunction(one := getattr(arcuate, name))}
    assert {
        name for name, one in functions.items() if "device" in inspect.signature(one).parameters
    } == COVERED


@pytest.mark.parametrize("family", ["bert", "gpt2", "llama", "gemma2", "phi"])
def test_embed(family, inputs, same):
    options = {"layers": "all", "pooling": ["mean", "last"]}
    same(lambda device: arcuate.embed(inputs.models[family], inputs.texts, device=device, **options))


@pytest.mark.parametrize("precision", ["bfloat16", "float16"])
def test_half_precision_is_near_single(precision, inputs, card):
    exact = arcuate.embed(inputs.models["llama"], inputs.texts, device="cpu")
    with card():
        found = arcuate.embed(inputs.models["llama"], inputs.texts, device="cuda", precision=precision)
    assert 0 < np.linalg.norm(found - exact) < 0.05 * np.linalg.norm(exact)


def test_a_network_in_memory_runs_where_it_is(inputs, same):
    tokenizer = transformers.AutoTokenizer.from_pretrained(inputs.models["llama"])

    def compute(device):
        network = transformers.AutoModelForCausalLM.from_pretrained(inputs.models["llama"]).to(device)
        return arcuate.embed((network, tokenizer), inputs.texts)

    same(compute)


@pytest.mark.parametrize("family", ["gpt2", "gemma2", "phi"])
def test_surprisal(family, inputs, same):
    same(lambda device: arcuate.surprisal(inputs.models[family], inputs.texts, device=device).words.surprisal)


def test_inside_the_model(inputs, same):
    model, texts, sweep = inputs.models["gpt2"], inputs.texts[:6], ["L1.H0", "L2.U1"]
    direction = {1: np.ones(transformers.AutoConfig.from_pretrained(model).hidden_size)}
    same(lambda device: arcuate.embed(model, texts, site="projected-heads", ablate=sweep, device=device))
    same(lambda device: arcuate.surprisal(model, texts, ablate=direction, device=device).words.surprisal)
    same(lambda device: arcuate.surprisal(inputs.models["bert"], texts, device=device).words.surprisal)


def test_classify(inputs, same):
    features = arcuate.embed(inputs.models["bert"], inputs.items, device="cpu")
    same(
        lambda device: (
            arcuate.classify(features, label="condition", draws=1, device=device).controls.accuracy
        ),
        0.05,
    )


def test_running_text(inputs, same):
    words = arcuate.read_words(pd.DataFrame({"word": " ".join(inputs.texts[:8]).replace(" .", "").split()}))
    same(lambda device: arcuate.embed(inputs.models["gpt2"], words, device=device))
    same(lambda device: arcuate.surprisal(inputs.models["gpt2"], words, device=device).words.surprisal)


def test_controls(inputs, same):
    def compute(device):
        kinds = ["static", "untrained", "surprisal"]
        return np.hstack(
            list(arcuate.control_features(inputs.texts, kinds, inputs.models["gpt2"], device=device).values())
        )

    same(compute)


def test_pairs(inputs, same):
    def compute(device):
        features = arcuate.embed(inputs.models["bert"], inputs.items, device="cpu")
        result = arcuate.compare_pairs(features, controls="untrained", device=device, permutations=20)
        return result.roles.role_index

    same(compute, 1e-2)


def test_probe_and_parse(inputs, same):
    def compute(device):
        probe = arcuate.probe(inputs.models["bert"], inputs.treebank, rank=4, epochs=2, device=device)
        parsed = arcuate.parse(probe, inputs.texts[0], device=device)
        return [*probe.scores.spearman, len(parsed.parses)]

    same(compute, 1e-2)


@pytest.mark.parametrize(
    ("family", "task", "options"),
    [
        *(("bert", task, {}) for task in ("sst2", "mnli", "squad2", "lm", "lm-pos", "lm-scrambled")),
        ("llama", "lm", {}),
        ("llama", "sst2", {"lora_rank": 2}),
    ],
)
def test_finetune(family, task, options, inputs, card, tmp_path):
    model, data = inputs.models[family], inputs.tasks[task]
    with card():
        result = arcuate.finetune(
            model,
            task,
            data,
            dev=data,
            stimuli=inputs.texts,
            save_model=tmp_path / "tuned",
            **QUICK | options,
        )
    before, after = (arcuate.embed(one, inputs.texts, device="cpu") for one in (model, tmp_path / "tuned"))
    assert result.provenance["device"] == "cuda"
    np.testing.assert_allclose(result.features, [before, after], atol=2e-4)
    assert not np.allclose(before, after, atol=1e-2)


def test_preview(inputs, card):
    arguments = inputs.models["bert"], "lm", inputs.treebank
    with card():
        shown = arcuate.preview_task(*arguments, device="cuda")
    pd.testing.assert_frame_equal(shown, arcuate.preview_task(*arguments, device="cpu"))


@pytest.fixture
def threads(monkeypatch):
    monkeypatch.setattr(arrays, "thread_count", lambda: 3)


@pytest.mark.usefixtures("threads")
@pytest.mark.parametrize(
    ("analysis", "shape", "options"),
    [
        ("encode", (64, 90, 300), {"permutations": 2}),
        ("encode", (400, 6, 30), {}),
        ("encode", (64, 90, 30), {"beyond": "size"}),
        ("encode", (400, 6, 30), {"beyond": "size"}),
        ("decode", (64, 40, 90), {"permutations": 2}),
        ("decode", (64, 40, 90), {"protocol": "paper"}),
        ("decode", (64, 40, 90), {"beyond": "size"}),
        ("decode", (400, 6, 5), {"components": 3}),
    ],
    ids=str,
)
def test_regressions(analysis, shape, options, labelled, same):
    (n_stimuli, n_units, n_voxels), rng = shape, np.random.default_rng(0)
    features = labelled(rng.normal(size=(n_stimuli, n_units)), size=rng.normal(size=n_stimuli))
    brain = arcuate.simulate_brain(features, participants=2, voxels=n_voxels, noise=1)

    def compute(device):
        result = getattr(arcuate, analysis)(brain, features, cv=4, device=device, **options)
        return result.scores.select_dtypes("float")

    same(compute, 1e-3)


def test_fitted_models(inputs, same):
    features = arcuate.embed(inputs.models["bert"], inputs.texts[:40], device="cpu")
    brain, new = arcuate.simulate_brain(features, participants=1, voxels=20, noise=1), inputs.texts[40:]

    def encoded(device):
        return list(
            arcuate.train_encoder(brain, features, device=device).predict(new, device=device).values()
        )

    same(encoded, 1e-3)
    same(
        lambda device: list(arcuate.train_decoder(brain, features, device=device).predict(brain).values()),
        1e-3,
    )


def test_a_study_takes_the_card_by_itself(inputs, card, command, tmp_path):
    inputs.tasks["sst2"].to_csv(tmp_path / "train.csv", index=False)
    (tmp_path / "stimuli.txt").write_text("\n".join(inputs.texts))
    model = inputs.models["bert"].as_posix()
    (tmp_path / "study.toml").write_text(
        f'[data]\nstimuli = "stimuli.txt"\nsimulate = {{model = "{model}", participants = 2, voxels = 20}}\n'
        f'[models.plain]\nmodel = "{model}"\n'
        f'[finetune.sst2]\nmodel = "{model}"\ntrain = "train.csv"\nsteps = 2\nbatch_size = 4\n'
        '[encode]\ndevice = "cuda"\ncontrols = "untrained"\n[rsa]\n[local]\nworkers = 1\n'
    )
    with card():
        done = command("run", tmp_path / "study.toml", "--out", tmp_path / "out")
    assert done.status == 0, done.err
    assert '"device": "cuda"' in (tmp_path / "out/finetune-sst2/provenance.json").read_text()
    assert pd.read_csv(tmp_path / "out/encode/summary.csv").r.min() > 0


@pytest.mark.skipif(torch.cuda.device_count() < 2, reason="needs two CUDA cards")
def test_a_model_on_several_cards(inputs):
    found, expected = (
        arcuate.embed(inputs.models["llama"], inputs.texts, layers="all", device=device)
        for device in ("cuda:all", "cpu")
    )
    np.testing.assert_allclose(found, expected, atol=2e-4)
