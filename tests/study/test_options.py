"""Every option of a command or a study selects something, changes something, or is refused."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import arcuate

TINY = "google/bert_uncased_L-2_H-128_A-2"
FILES = "--stimuli stimuli.csv --brain responses"
TUNE = f"finetune --model {TINY} --task classify --train train.csv"
TUNED = f"model = '{TINY}'\ntrain = 'train.csv'\ntask = 'classify'"


@pytest.fixture
def saved(lab, monkeypatch):
    """Layers 0, 3 and 4 of a model of 6, in two poolings; last.nc has the model's last layer alone."""
    monkeypatch.setattr(
        "arcuate.models.transformer.Transformer.loaded", lambda *_: pytest.fail("a model ran")
    )
    stimuli = arcuate.read_stimuli("stimuli.csv")
    stimuli.assign(label=stimuli.half).to_csv("train.csv", index=False)
    features = arcuate.read_features("good.npy", stimuli).drop_attrs().assign_coords(model="deep")
    features = features.expand_dims(layer=[0, 3, 4], pooling=["mean", "cls"])
    features = features + np.random.default_rng(1).normal(size=features.shape)
    features = features.assign_coords(depth=features.layer / 6).assign_attrs(context=2, precision="float32")
    arcuate.save(features, "deep.nc")
    arcuate.save(features[0, 0].assign_coords(layer=6, depth=1.0), "last.nc")
    arcuate.save(arcuate.embed("words.txt", stimuli), "static.nc")
    return features


@pytest.mark.parametrize(
    ("analysis", "options", "selection"),
    [
        ("decode", "--layers 3 --pooling mean", {"layer": [3], "pooling": ["mean"]}),
        ("encode", "--layers 0,-3 --pooling cls", {"layer": [0, 4], "pooling": ["cls"]}),
        ("rsa", "--layers all --pooling cls --context 2", {"pooling": ["cls"]}),
    ],
)
def test_layers_and_pooling_select_from_saved_features(saved, command, analysis, options, selection):
    done = command(*f"{analysis} {FILES} --features deep.nc good.npy static.nc {options} --out out".split())

    assert done.status == 0, done.err
    brain = arcuate.read_brain("responses", "stimuli.csv")
    expected = getattr(arcuate, analysis)(brain=brain, features=saved.sel(selection)).scores
    scores = pd.read_csv("out/scores.csv")
    assert scores.model.unique().tolist() == ["deep", "good", "words.txt"]
    columns = ["layer", "pooling", {"decode": "mse", "encode": "r", "rsa": "rho"}[analysis]]
    pd.testing.assert_frame_equal(
        scores.loc[scores.model == "deep", columns].reset_index(drop=True),
        expected[columns],
        check_dtype=False,
        check_categorical=False,
        atol=1e-5,
    )


def test_pairs_selects_a_pooling_only_when_asked(lab, command):
    items = arcuate.read_stimuli("roles-1").head(36)
    items.to_csv("items.csv")
    np.save("items.npy", np.random.default_rng(0).normal(size=(36, 5)))
    one = arcuate.read_features("items.npy", items)
    arcuate.save(xr.concat([one, one**2], pd.Index(["mean", "last"], name="pooling")), "both.nc")

    for options, poolings in [([], {"mean", "last"}), (["--pooling", "last"], {"last"})]:
        done = command("pairs", "--features", "both.nc", "--permutations", 9, *options, "--out", "out")
        assert done.status == 0, done.err
        assert set(pd.read_csv("out/medians.csv").pooling) == poolings


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (f"decode {FILES} --features deep.nc --layers 5", 'cannot be "5": these features have only "0", "3"'),
        (f"decode {FILES} --features deep.nc --layers -1", 'cannot be "6"'),
        (f"encode {FILES} --features last.nc --layers 3", 'have only "6"'),
        (f"rsa {FILES} --features last.nc --pooling cls", 'have only "mean"'),
        (f"rsa {FILES} --features last.nc --context 0", "made with context 2, not 0"),
        (f"rsa {FILES} --features last.nc --precision bfloat16", "made with precision float32"),
        (
            f"decode {FILES} --features good.npy --layers 2",
            '--layers has no use for the saved features "good"',
        ),
        (f"decode {FILES} --features static.nc --pooling cls", "--pooling has no use"),
        (f"decode {FILES} --features good.npy --model words.txt --context 1", "--context applies to a"),
        (f"rsa {FILES} --features good.npy --device cuda", "--device applies to a transformer"),
        (f"decode {FILES} --features good.npy --protocol paper --no-standardize", "--no-standardize"),
        ("pairs --stimuli roles-1 --model words.txt --layers all", "--layers applies to a transformer"),
        ("embed --stimuli stimuli.csv --model words.txt --pooling cls --out f.nc", "--pooling applies to a"),
        ("probe --model words.txt --train train.csv --layers 3", "--layers applies to a transformer"),
        ("rsa --features deep.nc --transpose", "--transpose says how to read responses"),
        ("rsa --features deep.nc --groups passage", "--groups concerns scores against a brain"),
        ("inspect deep.nc --variable x", "--variable says how to read responses"),
        ("inspect --stimuli stimuli.csv --columns x", "--columns says how to read responses"),
        (f"{TUNE} --stride 8", "--stride is only for the task squad2"),
        (f"{TUNE} --scramble pieces", "--scramble is only for"),
        (f"{TUNE} --tagger de_core_news_sm", "--tagger is only for"),
        (f"finetune --model {TINY} --task lm-pos --train ewt --tagger other", "no tags of its own"),
        (f"{TUNE} --probe-layers all", "Add --probe-train"),
        (f"{TUNE} --score-every 10", "Add --dev"),
        (f"{TUNE} --every 2 --pooling cls", "--pooling concerns the snapshots"),
        (f"{TUNE} --preview --out out", "--out has no use in a preview"),
        (f"{TUNE} --preview --stride 8", "--stride is only for"),
    ],
    ids=lambda value: value[-30:],
)
def test_a_command_refuses_what_it_cannot_honour(saved, command, cache_folder, line, message):
    done = command(*line.split())

    assert (done.status, done.out) == (2, "")
    assert message in done.err
    assert not list(cache_folder.glob("*.zip"))


@pytest.mark.parametrize(
    "options",
    ["last.nc --layers -1 --pooling mean", "good.npy --layers -1 --context 0 --device cpu"],
)
def test_options_that_already_hold_are_accepted(saved, command, options):
    assert command(*f"rsa {FILES} --features {options}".split()).status == 0


@pytest.mark.parametrize(("layers", "found"), [([0, 1, 2], [2]), ([0, 4, 8], None)])
def test_without_depths_only_a_whole_run_of_layers_has_a_last(saved, command, layers, found):
    arcuate.save(saved.drop_vars("depth").assign_coords(layer=layers), "theirs.nc")

    done = command("rsa", "--features", "theirs.nc", "--layers", "-1", "--out", "out")

    if found:
        assert pd.read_csv("out/scores.csv").layer.tolist() == found
    else:
        assert "do not say how many layers" in done.err


@pytest.mark.parametrize(
    ("tables", "message"),
    [
        (f"[models.a]\nmodel = '{TINY}'\nlayers = 'all'\n[rsa]\nselect.layer = 7", 'only "0", "1", "2"'),
        (f"[models.a]\nmodel = '{TINY}'\n[rsa]\nselect.layer = 1", 'layer of "a" cannot be "1"'),
        (f"[models.a]\nmodel = '{TINY}'\n[rsa]\nselect.pooling = 'cls'", 'only "mean"'),
        (f"[finetune.a]\n{TUNED}\nlayers = [0, 1]\n[rsa]\nselect.layer = -1", 'cannot be "2"'),
        (f"[finetune.a]\n{TUNED}\n[rsa]\nselect.run = 2", 'only "1"'),
        ("[models.a]\nfeatures = 'last.nc'\n[rsa]\nselect.layer = 3", 'only "6"'),
        ("[decode]\nselect.step = 0", '[decode] "select.step" selects nothing'),
        ("[models.a]\nfeatures = 'deep.nc'\nlayers = 1\n[rsa]", 'cannot be "1"'),
        ("[models]\nlayers = 'all'\n[rsa]", '[models] "layers" has no use'),
        (
            "[models.a]\nmodel = 'distilbert/distilgpt2'\ncontext = 1\n[surprisal]",
            '[models.a] "context" is not used by [surprisal]',
        ),
        ("[rsa]\ngroups = 'half'\n[rsa.a]\nagainst_brain = false", '[rsa] "groups" concerns'),
        ("[decode.a]\n[decode.b]\nprotocol = 'paper'\nstandardize = false", '[decode.b] "standardize"'),
        (f"[finetune]\n{TUNED}\nstride = 8\n[finetune.a]\n[finetune.b]", '[finetune] "stride"'),
        (f"[finetune.a]\n{TUNED}\nevery = 2\n[rsa]\nmodels = 'good'", '[finetune.a] "every" concerns'),
        ("[rsa]\n[local]\nworkers = 2\nmemory = 3", '"memory" only bounds'),
    ],
    ids=lambda value: value[-30:],
)
def test_a_dry_run_refuses_a_key_that_selects_or_changes_nothing(saved, study, command, tables, message):
    done = command("run", study(tables), "--dry-run")

    assert (done.status, done.out) == (2, "")
    assert message in done.err


def test_a_shared_key_needs_only_one_table_that_uses_it(saved, study, assert_same_tables):
    path = study("""
        [models]
        pooling = "cls"
        [models.deep]
        features = "deep.nc"
        layers = [-3, 0]
        [rsa]
        groups = "half"
        select = { layer = 4 }
        [rsa.brains]
        models = "deep"
        [rsa.models]
        against_brain = false
        models = ["good", "noisy"]
    """)
    result = arcuate.run(path)

    brain = arcuate.read_brain("responses", "stimuli.csv")
    expected = arcuate.rsa(saved.sel(layer=[4], pooling=["cls"]), brain, groups="half")
    assert_same_tables(result["rsa-brains"], expected)
    assert result["rsa-models"].provenance["options"]["groups"] == "auto"


def test_a_study_selects_among_the_layers_of_a_model_that_it_runs(study):
    path = study(f"[models.a]\nmodel = '{TINY}'\nlayers = 'all'\n[rsa]\nmodels = 'a'\nselect.layer = [-1, 0]")
    assert arcuate.run(path)["rsa"].summary.layer.tolist() == [0, 2]
