"""A study file is checked whole, before any work."""

import json
from pathlib import Path

import pytest

import arcuate
from arcuate.study.file import read_study

TINY = "google/bert_uncased_L-2_H-128_A-2"
EXAMPLE = Path(__file__).parents[2] / "examples" / "gauthier-levy-small.toml"


@pytest.mark.parametrize(
    ("tables", "messages"),
    [
        (
            "[decode]\npermutation = 9\n[rsa.b]\nMethod = 1",
            ['Did you mean "permutations"', '[rsa.b] "Method"'],
        ),
        ("[decoding]", ['Did you mean "decode"']),
        ("[decode]\n[slurm]\npartiton = 'a'", ['"slurm.partiton" is not a key', '"partition"']),
        ('[decode]\n[slurm]\npartition = "a\\nrm x"', ["slurm.partition cannot be"]),
        ("[decode]\n[slurm.gpu]\ntyp = 'a'\ncpus = 0", ['Did you mean "type"', "slurm.gpu.cpus cannot be 0"]),
        (
            "[decode]\n[slurm]\ngpu = 1\ncpu = { type = 'a' }",
            ["Expected: a table", '"slurm.cpu.type" is not'],
        ),
        ("[decode]\n[slurm]\ngpus = 0\n[slurm.gpu]", ["no use beside gpus = 0"]),
        (
            "[decode]\n[slurm]\nsbatch = ['--part=a', '--array=1', '--gres=gpu:1']\ncpu.sbatch = '-N 1'",
            [
                'the key "partition"',
                "could not run or follow",
                '"type" says which',
                "[slurm.cpu] sbatch cannot",
            ],
        ),
        ('[decode]\n[slurm]\nsbatch = "--comment=a\\nrm x"', ["a list of long options"]),
        ("[decode]\n[slurm]\nsbatch = '--nice=5 --exclusive'", ["a list of long options"]),
        ("[decode]\ncv = '8'\nstandardize = 1", ["cv cannot be '8'", "standardize cannot be 1"]),
        ("[decode]\nprotocol = 'lenient'", ["'strict' or 'paper'"]),
        ("[decode]\ncv = 11\n[encode]\ngroups = 'story'", ["Too few groups", "no such column"]),
        ("[decode]\nmodels = ['goood']", ['Did you mean "good"']),
        ("[decode]\nreference = 'bert'", ["reference"]),
        ("[decode]\ndata = 'fmri'", ["no [data.fmri]"]),
        ("[decode]\nselect = { steps = 1 }", ["select cannot be"]),
        ("[decode]\ncontrols = 'all'", ["made from a transformer"]),
        ("[[decode]]", ["[decode.NAME]"]),
        ("[decode.'../up']", ["cannot have a table named"]),
        ("[decode]\nstandardize = True", ["not valid TOML", "line 9"]),
        ("", ["no analysis"]),
        ("[probe]", ['needs "train"']),
        ("[probe]\ntrain = 'stimuli.csv'\nmodels = 'good'", ['cannot run "good"']),
        (
            "[models.a]\nfeatures = 'a.npy'\n[models.b]\nmodel = './b'\n[probe]\ntrain = 'c'",
            ["a.npy", "./b", "no c "],
        ),
        (
            f"[models.a]\nmodel = '{TINY}'\nlayers = 3\n[rsa]\n[surprisal]\nword_boundary = true",
            ["no layer 3", "is a masked one"],
        ),
        (f"[finetune.sst3]\nmodel = '{TINY}'\ntrain = 'stimuli.csv'\n[decode]", ['Did you mean "sst2"']),
        (
            f"[finetune.lm]\nmodel = '{TINY}'\ntrain = 'words.txt'\n[rsa]\nselect.step = 3",
            ['step of "lm"', "corpus"],
        ),
        ("a = " + "[" * 5000, ["too deeply"]),
    ],
    ids=lambda value: value[:30] if isinstance(value, str) else "",
)
def test_every_problem_is_named_before_any_work(study, command, cache_folder, tables, messages):
    done = command("run", study(tables), "--out", "out")

    assert (done.status, done.out) == (2, "")
    assert [message for message in messages if message not in done.err] == []
    assert not list(cache_folder.glob("*.zip"))
    assert not Path("out").exists()


def test_paths_are_relative_to_the_file_and_out_to_the_working_folder(study, monkeypatch):
    path = study('[rsa]\nmodels = "good"')
    path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n"))
    monkeypatch.chdir("responses")

    arcuate.run("../study.toml", out="../elsewhere/out")

    assert Path.cwd().name == "responses"
    assert Path("../elsewhere/out/rsa/scores.csv").is_file()


def test_a_dry_run_shows_what_is_done_and_downloads_nothing(study, command, cache_folder, monkeypatch):
    monkeypatch.setenv("ARCUATE_DATA", "nothing-fetched")
    monkeypatch.setattr("arcuate.data.downloading.download", None)
    arcuate.run(study('[rsa]\nmodels = "good"'))
    before = set(cache_folder.glob("*.zip"))

    done = command(
        "run", study('[models.glove]\nmodel = "glove"\n[rsa.a]\nmodels = "good"\n[rsa.b]'), "--dry-run"
    )

    assert done.out.splitlines()[:4] == [
        "done   rsa-a: fit good",
        "done   rsa-a: make the tables",
        "to do  embed glove",
        "to do  rsa-b: fit good, noisy, glove",
    ]
    assert "glove (2 GB)" in done.out
    assert set(cache_folder.glob("*.zip")) == before


def test_out_holds_one_run_and_a_file_of_the_users_stops_the_next_at_once(study, command, fitted):
    assert command("run", study("[rsa.a]\nagainst_brain = false"), "--out", "out").status == 0
    path = study("[rsa.b]\nagainst_brain = false")
    assert command("run", path, "--out", "out").status == 0
    assert [table.parent.name for table in Path("out").glob("*/scores.csv")] == ["rsa-b"]
    assert json.loads(Path("out/provenance.json").read_text())["study"]["text"] == path.read_text()

    Path("out/rsa-b/scores.csv").unlink()
    assert command("run", path, "--out", "out").status == 0
    assert Path("out/rsa-b/scores.csv").is_file()

    Path("out/decode").mkdir()
    Path("out/decode/scores.csv").write_text("mine")
    done = command("run", study("[decode]"), "--out", "out")
    assert (done.status, fitted) == (2, [])
    assert "did not write" in done.err


@pytest.mark.parametrize("template", ["my-study", "guo-roles", "gauthier-levy-2019"])
def test_init_writes_a_valid_study_and_replaces_nothing(lab, command, template):
    assert command("init", template).status == 0
    assert read_study(Path("study.toml")).settings.title
    assert command("init", template).status == 2


def test_the_example_is_a_valid_study():
    assert len(read_study(EXAMPLE).of_kind("finetune")) == 8
