"""The function, the command and the study table of an analysis are one path, which follows from its record."""

import json
import logging
import os
import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import arcuate
from arcuate.analyses import ANALYSES
from arcuate.analyses.inputs import Inputs
from arcuate.analyses.record import Analysis, only_cell
from arcuate.analyses.steps import AnalysisOptions, Cell, Summary
from arcuate.options import takes
from arcuate.results.page import Page, Table
from arcuate.results.result import Result

TINY, CAUSAL = "google/bert_uncased_L-2_H-128_A-2", "distilbert/distilgpt2"
WITH_BRAIN = {"stimuli": "stimuli.csv", "brain": "responses"}


def against_brain(function):
    def call(**options):
        stimuli = arcuate.read_stimuli("stimuli.csv")
        brain, features = arcuate.read_brain("responses", stimuli), arcuate.embed("words.txt", stimuli)
        return function(brain=brain, features=features, **options)

    return call


def pairs(**options):
    features = arcuate.embed(TINY, arcuate.read_stimuli("items.csv"), pooling="last")
    return arcuate.compare_pairs(features, **options)


# The data, the model, the options, and the call that takes those options.
CASES = {
    "decode": (WITH_BRAIN, "words.txt", {"cv": 4, "permutations": 9}, against_brain(arcuate.decode)),
    "encode": (WITH_BRAIN, "words.txt", {"cv": 4, "beyond": "length"}, against_brain(arcuate.encode)),
    "rsa": (WITH_BRAIN, "words.txt", {"method": "pearson"}, against_brain(arcuate.rsa)),
    "pairs": ({"stimuli": "items.csv"}, TINY, {"permutations": 19}, pairs),
    "anova": ({}, None, {"table": "values.csv", "scheme": "rd"}, arcuate.anova),
    "probe": (
        {},
        "words.txt",
        {"train": "trees.conllu", "rank": 2},
        lambda **given: arcuate.probe("words.txt", **given),
    ),
    "surprisal": (
        {"stimuli": "stimuli.csv"},
        CAUSAL,
        {"unit": "bits"},
        lambda **given: arcuate.surprisal(CAUSAL, arcuate.read_stimuli("stimuli.csv"), **given),
    ),
    "classify": (
        {"stimuli": "items.csv"},
        TINY,
        {"label": "condition", "draws": 1},
        lambda **given: arcuate.classify(
            arcuate.embed(TINY, arcuate.read_stimuli("items.csv"), layers="all"), **given
        ),
    ),
    "finetune": (
        {},
        None,
        {"model": TINY, "task": "classify", "train": "train.csv", "steps": 2},
        arcuate.finetune,
    ),
}


def write_inputs():
    stimuli, items = arcuate.read_stimuli("stimuli.csv"), arcuate.read_stimuli("roles-1").head(36)
    stimuli.assign(label=stimuli.half).to_csv("train.csv", index=False)
    items.to_csv("items.csv")
    items.assign(value=np.random.default_rng(0).normal(size=36)).to_csv("values.csv")
    trees = [
        "".join(f"{n}\t{word}\t_\tX\t_\t_\t{n // 2}\tdep\t_\t_\n" for n, word in enumerate(text.split(), 1))
        for text in stimuli.text
    ]
    Path("trees.conllu").write_text("\n".join(trees))


def by_command_and_study(command, name, data, model, options):
    """The folders that each of them wrote, with caches of their own."""
    model = {"model": model} if model else {}
    flags = [word for key, value in (data | model | options).items() for word in (f"--{key}", value)]
    done = command(name, *flags, "--out", "by-command")
    assert done.status == 0, done.err
    assert command("cache", "--clear").status == 0
    tables = [(kind, own) for kind, own in [("data", data), ("models", model), (name, options)] if own]
    lines = [
        line
        for kind, own in tables
        for line in [f"[{kind}]", *(f"{k} = {json.dumps(v)}" for k, v in own.items())]
    ]
    Path("study.toml").write_text("\n".join(lines))
    done = command("run", "study.toml", "--out", "by-study")
    assert done.status == 0, done.err
    return Path("by-command"), Path("by-study", name)


def tables_in(folder):
    return {path.name: path.read_bytes() for path in folder.glob("*.csv")}


@pytest.mark.parametrize("analysis", ANALYSES, ids=lambda analysis: analysis.name)
def test_function_command_and_study_write_the_same_tables(lab, command, analysis):
    write_inputs()
    data, model, options, call = CASES[analysis.name]
    result = call(**options)
    arcuate.save(result, "by-function")

    for folder in by_command_and_study(command, analysis.name, data, model, options):
        assert tables_in(folder) == tables_in(Path("by-function")) != {}
        record = json.loads((folder / "provenance.json").read_text())
        assert record["options"] == json.loads(json.dumps(result.provenance["options"]))


@dataclass(frozen=True, kw_only=True)
class NormOptions(AnalysisOptions):
    """Options of the toy.

    Parameters
    ----------
    power
        Which norm to take.
    """

    power: int = 2


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class NormResult(Result):
    norms: pd.DataFrame

    def page(self):
        return Page(
            title="Norms", findings=["Some are long."], headline=Table(self.norms), sections=[], methods=""
        )


@takes(NormOptions)
def norms(features, *, options):
    """Each representation's mean norm."""
    return NORMS.run(Inputs.of_features(features), options)


def fit_norms(inputs, options):
    FITS.append(options)
    found = inputs.features()
    means = [
        np.linalg.norm(found.vectors(number), options.power, axis=1).mean() for number in range(len(found))
    ]
    yield Cell(), Summary({"norms": found.labels.assign(norm=means)}, {})


FITS = []
NORMS = Analysis(
    name="norms",
    about="Measure how long vectors are.",
    function=norms,
    options=NormOptions,
    result=NormResult,
    needs=("features",),
    check=lambda inputs, options: [],
    fit=fit_norms,
    summarise=only_cell,
)


@pytest.fixture
def toy():
    ANALYSES.append(NORMS)
    yield
    ANALYSES.remove(NORMS)


@pytest.mark.usefixtures("toy", "lab")
def test_one_record_gives_a_command_a_study_table_a_cache_and_a_report(command):
    features = arcuate.embed("words.txt", arcuate.read_stimuli("stimuli.csv"))
    expected = np.abs(features.values).sum(axis=1).mean()
    assert norms(features, power=1).norms.norm.item() == pytest.approx(expected)

    for folder in by_command_and_study(
        command, "norms", {"stimuli": "stimuli.csv"}, "words.txt", {"power": 1}
    ):
        assert pd.read_csv(folder / "norms.csv").norm.item() == pytest.approx(expected)
    assert all("Some are long." in Path(out, "report.html").read_text() for out in ("by-command", "by-study"))
    assert "Which norm to take." in command("norms", "--help").out
    fits = len(FITS)
    assert command("run", "study.toml").status == 0
    assert len(FITS) == fits


def test_a_study_elsewhere_leaves_the_working_folder_and_the_import_path_alone(
    study, monkeypatch, tmp_path_factory
):
    path = study('[models.words]\nmodel = "words.txt"\n[rsa]')
    expected = arcuate.run(path)["rsa"].scores
    monkeypatch.chdir(tmp_path_factory.mktemp("elsewhere"))
    np.save("good.npy", np.zeros((40, 6)))
    monkeypatch.setattr(os, "chdir", lambda _: pytest.fail("the working folder changed"))
    monkeypatch.setattr(sys, "path", tuple(sys.path))  # which nothing can change

    found = arcuate.run(path)["rsa"].scores

    monkeypatch.undo()
    pd.testing.assert_frame_equal(found, expected)


def test_progress_reaches_a_log_within_a_participant(lab, monkeypatch, caplog):
    monkeypatch.setattr("arcuate.progress.SECONDS_BETWEEN_LINES", 0)
    features = {name: np.load(f"{name}.npy") for name in ("good", "noisy")}
    with caplog.at_level(logging.INFO, "arcuate"):
        arcuate.encode(np.load("responses/A.npy"), features, cv=4)
    assert {"Encoding: 50%", "Encoding: 100%"} < set(caplog.messages)
    assert caplog.messages.index("Encoding: 50%") > 1  # and within one fit
    assert caplog.messages[-1] == "Encoding: 100%"
