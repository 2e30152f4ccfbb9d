import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import arcuate
from arcuate.cli import commands

TINY_BERT = "google/bert_uncased_L-2_H-128_A-2"
FILES = ["--stimuli", "stimuli.csv", "--brain", "responses"]


@pytest.fixture
def study(tmp_path, monkeypatch):
    """A folder of 40 stimuli in 10 passages, with two participants and a file of vectors."""
    monkeypatch.chdir(tmp_path)
    rng, rows = np.random.default_rng(0), np.arange(40)
    pd.DataFrame(
        {"text": [f"Sentence {row}." for row in rows], "passage": rows // 4, "half": rows % 2}
    ).to_csv("stimuli.csv", index=False)
    vectors = rng.normal(size=(40, 6))
    np.savetxt("vectors.txt", vectors)
    (tmp_path / "responses").mkdir()
    for name in ("A", "B"):
        np.save(f"responses/{name}.npy", vectors @ rng.normal(size=(6, 50)) + 4 * rng.normal(size=(40, 50)))
    return tmp_path


@pytest.mark.parametrize("name", commands())
def test_every_command_has_help(command, name):
    done = command(name, "--help")
    assert done.status == 0
    assert f"arcuate {name}" in done.out


@pytest.mark.parametrize(
    ("name", "flags", "options"),
    [
        (
            "decode",
            "--permutations 9 --controls length rating",
            {"permutations": 9, "controls": ["length", "rating"]},
        ),
        ("decode", "--beyond other rating", {"beyond": ["other", "rating"]}),
        ("encode", "--gap 1 --ceiling A=0.5 B=0.7", {"gap": 1, "ceiling": {"A": 0.5, "B": 0.7}}),
        ("encode", "--shuffle --ceiling 0.5", {"shuffle": True, "ceiling": 0.5}),
        ("rsa", "--controls frequency --language en", {"controls": "frequency", "language": "en"}),
    ],
)
def test_the_command_equals_the_function_on_responses_that_drift(study, command, name, flags, options):
    rng = np.random.default_rng(1)
    pd.read_csv("stimuli.csv").assign(rating=rng.normal(size=40)).to_csv("stimuli.csv", index=False)
    np.savetxt("other.txt", rng.normal(size=(40, 2)))
    for path in study.glob("responses/*"):
        np.save(path, np.load(path).cumsum(axis=0))
    stimuli = arcuate.read_stimuli("stimuli.csv")
    features = {model: arcuate.read_features(f"{model}.txt", stimuli) for model in ("vectors", "other")}
    brain = arcuate.read_brain("responses", stimuli)

    done = command(name, *FILES, "--features", "vectors.txt", "other.txt", *flags.split(), "--out", "out")

    assert done.status == 0, done.err
    tables = getattr(arcuate, name)(brain=brain, features=features, **options).tables()
    assert ("shuffled" in tables) == (name != "encode")
    for table in {"summary", "shuffled", "controls", "beyond_controls"} & set(tables):
        pd.testing.assert_frame_equal(
            pd.read_csv(f"out/{table}.csv"), tables[table], check_dtype=False, atol=1e-6
        )


def heavy_libraries_after(code):
    check = "import sys; print(*{'torch', 'matplotlib', 'pandas'} & set(sys.modules), file=sys.stderr)"
    done = subprocess.run(
        [sys.executable, "-c", f"{code}\n{check}"], capture_output=True, text=True, check=True
    )
    return done.stderr.split()


def test_help_loads_nothing_heavy():
    assert (
        heavy_libraries_after("from arcuate.cli import *\nfor name in commands(): main([name, '--help'])")
        == []
    )


def test_saved_features_are_analysed_without_torch(study):
    arguments = [*FILES, "--features", "vectors.txt"]
    code = f"from arcuate.cli import main\nassert main(['decode', *{arguments}]) == main(['rsa', *{arguments}]) == 0"
    assert "torch" not in heavy_libraries_after(code)


def test_the_command_gives_the_librarys_numbers(study, command):
    options = (
        "--layers 0,-1 --pooling cls mean --alphas 10 1e3 --cv 4 --no-standardize --seed 3 --where half=1"
    )
    done = command(
        "decode", *FILES, "--model", TINY_BERT, "--features", "vectors.txt", *options.split(), "--out", "out"
    )

    stimuli = arcuate.read_stimuli("stimuli.csv")
    features = {
        TINY_BERT: arcuate.embed(TINY_BERT, stimuli[1::2], layers=[0, 2], pooling=["cls", "mean"]),
        "vectors": np.loadtxt("vectors.txt")[1::2],
    }
    expected = arcuate.decode(
        arcuate.read_brain("responses", stimuli), features, alphas=[10, 1e3], cv=4, standardize=False, seed=3
    )
    assert done.status == 0
    assert done.err.startswith("Stimuli: 20 from stimuli.csv, selected from 40,")
    np.testing.assert_allclose(pd.read_csv("out/scores.csv").mse, expected.scores.mse, atol=1e-12)
    assert all(word in done.out for word in ("Layer", "Pooling", "cls", "report.html"))


def test_embedded_features_go_into_decode_and_rsa(study, command):
    assert (
        command(
            "embed", "--stimuli", "stimuli.csv", "--model", TINY_BERT, "--layers", "all", "--out", "bert.nc"
        ).status
        == 0
    )
    assert command("decode", "--brain", "responses", "--features", "bert.nc", "--out", "out").status == 0
    assert pd.read_csv("out/summary.csv").layer.tolist() == [0, 1, 2]
    assert json.loads((study / "out" / "provenance.json").read_text())["grouping"]["groups"] == "passage"
    assert command("rsa", "--features", "bert.nc", "--out", "rsa").status == 0
    assert len(pd.read_csv("rsa/scores.csv")) == 3


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (["--cv", "11"], "Too few groups"),
        (["--groups", "story"], "no such column"),
        (["--out", "vectors.txt/results"], "cannot be written"),
        (["--out", "taken"], "did not write"),
        (["--layers", "3"], "layer"),
        (["--model", "./no-such-model"], "no-such-model"),
        (["--features", "short.npy"], "39 rows"),
        (["--protocol", "lenient"], "strict"),
        (["--reference", "gtp2"], "reference"),
        (["--layres", "1"], "--layers"),
    ],
)
def test_bad_input_ends_with_status_2_before_any_model_runs(study, command, monkeypatch, change, message):
    monkeypatch.setattr(
        "arcuate.models.transformer.Transformer.loaded", lambda *_, **__: pytest.fail("the model ran")
    )
    np.save("short.npy", np.ones((39, 3)))
    (study / "taken").mkdir()
    (study / "taken" / "scores.csv").write_text("mine")

    done = command("decode", *FILES, "--model", TINY_BERT, *change)

    assert (done.status, done.out) == (2, "")
    assert message in done.err


def test_real_regions_are_decoded_from_the_table_that_holds_their_sentences(real_data, command, tmp_path):
    table = real_data / "brain" / "tuckute-regions" / "bold_response_LH.csv"
    columns = ["lang_LH_*Temp", "lang_LH_IFG*", "lang_LH_MFG"]

    done = command("decode", "--brain", table, "--columns", *columns, "--model", TINY_BERT, "--out", tmp_path)

    assert done.status == 0
    assert pd.read_csv(tmp_path / "participants.csv").n_voxels.item() == 5
    assert pd.read_csv(tmp_path / "summary.csv").pairwise_accuracy_low.item() > 0.52


def test_the_demo_says_that_it_is_simulated_and_what_to_run_next(command, tmp_path, monkeypatch):
    monkeypatch.setattr("arcuate.study.demo.PERMUTATIONS", 4)
    done = command("demo", "--encoder", TINY_BERT, "--causal", "distilbert/distilgpt2", "--out", tmp_path)

    assert done.status == 0
    assert "simulated" in (tmp_path / "report.html").read_text(encoding="utf-8")
    assert pd.read_csv(tmp_path / "decode" / "summary.csv").pairwise_accuracy_low.min() > 0.6
    assert list(tmp_path.rglob("*.html")) == [tmp_path / "report.html"]
    assert "side by side" in (tmp_path / "report.html").read_text(encoding="utf-8")
    routes = [line.split()[0] for line in done.out.splitlines() if line]
    assert {"Similarity", "Preference", "Readout", "Intervention"} <= set(routes)
    assert len((done.out + done.err).splitlines()) < 40
    assert arcuate.read_features(tmp_path / "finetune" / "features.nc").step.values.tolist() == [0, 12, 24]
    assert "arcuate decode --stimuli" in done.out.splitlines()[-2]
    monkeypatch.setattr("arcuate.study.demo.decoding", lambda *_: sys.exit("the folder was accepted"))
    with pytest.raises(SystemExit, match="accepted"):
        command("demo", "--out", tmp_path)
