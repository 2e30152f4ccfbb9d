"""Saving replaces an earlier result of the same analysis, and nothing else."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import arcuate
from arcuate import InputError

TINY = "google/bert_uncased_L-2_H-128_A-2"
DECODE = "decode --stimuli stimuli.csv --brain responses --features good.npy --cv 4"
RSA = "rsa --stimuli stimuli.csv --features good.npy noisy.npy"
BETWEEN = "against_brain = false"


def contents():
    return {path: path.is_file() and path.read_bytes() for path in Path().rglob("*")}


@pytest.fixture
def refused(command, cache_folder):
    """Runs a command that must be refused before any work, and gives its message."""

    def run(line):
        shutil.rmtree(cache_folder, ignore_errors=True)
        before, done = contents(), command(*line.split())
        assert (done.status, done.out) == (2, ""), done.err
        assert contents() == before
        assert not list(cache_folder.glob("*.zip"))
        return done.err

    return run


@pytest.fixture
def succeeds(command):
    def run(line):
        done = command(*line.split())
        assert done.status == 0, done.err

    return run


@pytest.fixture
def training(lab):
    pd.read_csv("stimuli.csv").rename(columns={"half": "label"}).to_csv("train.csv", index=False)
    return f"finetune --model {TINY} --task classify --steps 1 --batch-size 2"


def test_a_fine_tuning_outlives_the_commands_that_read_it(training, succeeds, refused):
    succeeds(f"{training} --train train.csv --stimuli stimuli.csv --out ft --save-model tuned")
    shutil.copy("ft/features.nc", "copy.nc")
    embed = "embed --stimuli stimuli.csv --model"

    assert "holds finetune results" in refused("decode --brain responses --features ft/features.nc --out ft")
    assert "part of the finetune results" in refused(f"{embed} words.txt --out ft")
    assert "a fine-tuning's features" in refused(f"{embed} words.txt --out copy.nc")
    assert "inputs in tuned" in refused(f"{embed} tuned --out tuned")
    assert "inputs in tuned" in refused(f"{RSA} --model tuned --out tuned")
    assert "the input ft/features.nc" in refused(
        f"{training} --train train.csv --stimuli ft/features.nc --out ft"
    )
    for _ in range(2):
        succeeds("rsa --features ft --out ft/rsa")


def test_a_run_on_a_dataset_can_be_saved_under_its_name(training, succeeds, monkeypatch):
    monkeypatch.setattr("arcuate.data.datasets.fetch_split", lambda *_: Path("train.csv"))
    succeeds(f"{training} --train sst2 --runs 2 --out sst2 --save-model sst2/model")
    assert pd.read_csv("sst2/curves.csv").run.unique().tolist() == [1, 2]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (f"{DECODE} --out responses", "inputs in responses"),
        (f"{DECODE} --out responses/new/deeper", "inputs in responses"),
        (f"{DECODE} --out link/../link", "inputs in responses"),
        ("rsa --features responses --out responses/rsa", "inputs in responses"),
        ("encode --brain responses/{participant}.csv --features good.npy --out responses", "that fit"),
        ("encode --brain responses/**/*.csv --features good.npy --out responses/a/b", "that fit"),
        ("embed --stimuli old.nc --model words.txt --out old.nc", "the input old.nc"),
        (f"finetune --model {TINY} --task lm --train responses --out responses/lm", "inputs in responses"),
        (f"finetune --model {TINY} --task lm --train responses --save-model responses/lm", "--save-model"),
        ("run study.toml --out responses/study", "responses"),
    ],
)
def test_results_never_land_among_the_inputs(study, refused, line, message):
    study("[rsa]")
    Path("link").symlink_to("responses")
    Path("responses/notes.txt").write_text("A corpus.")
    arcuate.save(arcuate.embed("words.txt", arcuate.read_stimuli("stimuli.csv")), "old.nc")
    assert message in refused(line)


def test_the_folder_that_also_holds_the_inputs_takes_results_that_do_not_clash(lab, succeeds):
    for _ in range(2):
        succeeds("rsa --stimuli stimuli.csv --brain responses/*.npy --features good.npy --out .")
    assert len(pd.read_csv("scores.csv")) == 3


def test_a_saved_table_that_is_read_again_is_not_replaced(lab, succeeds, refused):
    values = np.random.default_rng(0).normal(size=12)
    pd.DataFrame({"item": np.arange(12) // 2, "condition": ["a", "b"] * 6, "value": values}).to_csv("t.csv")
    succeeds("anova t.csv --permutations 9 --out o")

    assert "the input o/values.csv" in refused("anova o/values.csv --out o")
    with pytest.raises(InputError, match=r"the input o/values\.csv"):
        arcuate.save(arcuate.anova("o/values.csv", permutations=9), "o")


def test_save_makes_the_same_refusals(lab):
    brain, vectors = arcuate.read_brain("responses", "stimuli.csv"), np.load("good.npy")
    decoded = arcuate.decode(brain, vectors, cv=4)
    arcuate.save(arcuate.rsa(vectors, brain), "out")
    before = contents()

    for out, message in [("out", "holds rsa results"), ("responses", "among the inputs")]:
        with pytest.raises(InputError, match=message):
            arcuate.save(decoded, out)
    assert contents() == before


def test_a_study_and_single_commands_keep_out_of_each_others_folders(study, succeeds, refused):
    study(f"[rsa]\n{BETWEEN}")
    succeeds("run study.toml --out whole")
    succeeds(f"{RSA} --out single/rsa")
    Path("other.toml").write_text(Path("study.toml").read_text().replace("[rsa]", "[rsa.other]"))

    assert "holds study results" in refused(f"{RSA} --out whole")
    assert "part of the study results" in refused(f"{RSA} --out whole/rsa")
    assert "holds rsa results" in refused("run study.toml --out single/rsa")
    assert "part of the rsa results" in refused("run study.toml --out single --dry-run")
    assert "another study, study.toml" in refused("run other.toml --out whole")
    assert "the demo did not make" in refused("demo --out single/rsa")

    succeeds(f"{RSA} --out whole/mine")
    Path("study.toml").rename("renamed.toml")
    succeeds("run renamed.toml --out whole")
    assert Path("whole/mine/scores.csv").is_file()


def test_a_study_does_not_replace_the_earlier_results_that_it_reads(study, succeeds, refused):
    path = study('[decode]\ncv = 4\nmodels = "good"')
    succeeds("run study.toml --out out")
    path.write_text(study(f"[rsa]\n{BETWEEN}").read_text().replace("stimuli.csv", "out/decode/stimuli.csv"))

    assert "replace the input" in refused("run study.toml --out out")
    with pytest.raises(InputError, match="replace the input"):
        arcuate.save(arcuate.run(path), "out")
