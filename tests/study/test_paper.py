"""The study that `arcuate init gauthier-levy-2019` writes, shrunk, with simulated participants."""

import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.io import savemat

import arcuate

TINY = "google/bert_uncased_L-2_H-128_A-2"
TASKS = ["mnli", "qqp", "squad2", "sst2", "lm", "lm-pos", "lm-scrambled", "lm-scrambled-para"]


def cells(values):
    return np.array(list(values), dtype=object)


def write_release(folder, stimuli, vectors):
    """Two participants in the official layout, whose voxels are noisy mixtures of the vectors."""
    passages, names = pd.factorize(stimuli.passage)
    brain = arcuate.simulate_brain(vectors, participants=2, voxels=200, noise=1)
    for name, responses in zip(["M02", "P01"], brain.values(), strict=True):
        (folder / name).mkdir(parents=True)
        variables = {
            "examples": responses.values,
            "keySentences": cells(stimuli.text),
            "keyPassages": cells(map(str, names)),
            "labelsPassageForEachSentence": passages + 1,
            "keyPassageCategory": cells(["all"]),
            "labelsPassageCategory": np.ones(len(names)),
            "meta": {"dimensions": [200, 200, 200], "colToCoord": np.arange(1, 201).repeat(3).reshape(-1, 3)},
        }
        savemat(folder / name / "examples_384sentences.mat", variables)


def first(count, source, name, separator="\n"):
    Path(name).write_text(
        separator.join(source.read_text(encoding="utf-8").split(separator)[:count]) + "\n", encoding="utf-8"
    )
    return name


def test_the_papers_study_runs_whole(real_data, command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    text, glove = real_data / "text", real_data / "text/glove/glove.6B.100d.subset.txt"
    stimuli = arcuate.read_stimuli(Path(arcuate.__file__).parent / "data/text/demo_passages.tsv")[:64]
    write_release(tmp_path / "pereira2018", stimuli, arcuate.embed(TINY, stimuli))
    treebank = first(60, text / "ud/en_ewt-ud-dev.conllu", "trees.conllu", "\n\n")
    assert command("init", "gauthier-levy-2019").status == 0
    study = Path("study.toml").read_text()
    for pattern, small in [
        ('model = "google-bert/bert-base-uncased"', f'model = "{TINY}"'),
        ('model = "glove"', f'model = "{glove}"'),
        ("steps = 250\nevery = 5", "steps = 2\nevery = 1"),
        (r"step = \[0, 250\]", "step = [0, 2]"),
        (r"runs = \d", "runs = 2"),
        ("batch_size = 32", "batch_size = 4\nmax_dev = 8"),
        ("max_length = 128", "max_length = 64"),
        ('"ewt"', f'"{treebank}"'),
        (r'(lm-pos\]\ntrain = )"books"', rf'\1"{treebank}"'),
        ('train = "books"', f'train = "{first(600, text / "books/The-Time-Machine_35.txt", "book.txt")}"'),
        ('train = "squad2"', f'train = "{text / "squad2/dev.json"}"'),
        *(
            (f'train = "{task}"', f'train = "{first(40, text / task / "dev.tsv", task + ".tsv")}"')
            for task in ("mnli", "qqp", "sst2")
        ),
    ]:
        study, count = re.subn(pattern, small, study)
        assert count, pattern
    Path("study.toml").write_text(study)

    done = command("run", "study.toml", "--out", "out")

    assert done.status == 0, done.err
    for name in ("paper-cls", "paper-mean", "strict-cls", "strict-mean"):
        scores = pd.read_csv(f"out/decode-{name}/scores.csv")
        assert list(scores.model.unique()) == ["glove", *TASKS]
        assert len(scores) == 2 * (1 + 8 * 2 * 3)
        assert ("paper_t" in pd.read_csv(f"out/decode-{name}/tasks.csv")) == name.startswith("paper")
    assert scores.query("step == 0").pairwise_accuracy.min() > 0.7
    figures = {path.stem for path in Path("out/figures").iterdir()}
    decoding = ["scores", "steps", "changes-by-participant", "changes-by-model"]
    assert figures >= {
        *(f"finetune-{task}-curves" for task in TASKS),
        *(f"decode-paper-cls-{name}" for name in decoding),
        *("rsa-similarity", "probes", "probe-parse"),
    }
    assert "glove.6B.100d.subset.txt" in Path("out/figures/probes.svg").read_text(encoding="utf-8")
    assert Path("out/report.html").read_text(encoding="utf-8").count("<img") == len(figures)

    again = "import sys, arcuate; arcuate.run('study.toml', out='out'); print('torch' in sys.modules)"
    rerun = subprocess.run([sys.executable, "-c", again], capture_output=True, text=True, check=True)
    assert (rerun.stdout, rerun.stderr) == ("False\n", "")
