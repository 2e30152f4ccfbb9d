"""Every command says what it read, and the report and the provenance say the same."""

import html
import json

import numpy as np
import pandas as pd
import pytest

import arcuate
from arcuate.cli import main


@pytest.fixture
def lab(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rng, ids = np.random.default_rng(0), [f"s{number}" for number in range(48)]
    texts = [f"the dog saw the cat {'and the cat ' * (number % 3)}{number}" for number in range(48)]
    stimuli = pd.DataFrame({"code": ids, "phrase": texts, "paragraph": np.arange(48) // 3})
    stimuli.to_csv("stimuli.csv", index=False)
    units = pd.DataFrame(rng.normal(size=(48, 5)), columns=["u1", "u2", "u3", "u4", "rating"])
    units.assign(label=ids)[::-1].to_csv("vectors.csv", index=False)
    (tmp_path / "responses").mkdir()
    for name in "AB":
        table = pd.DataFrame(rng.normal(size=(96, 4)), columns=["v1", "v2", "v3", "v4"])
        labels = {"stim": ids * 2, "run": np.repeat([1, 2], 48), "onset": np.arange(96) * 4.0}
        table.assign(**labels).to_csv(f"responses/{name}.csv", index=False)
    return tmp_path


NAMED = ["--stimuli", "stimuli.csv", "--text", "phrase", "--id", "code"]
SAID = [
    'Stimuli: 48 from stimuli.csv, with texts in "phrase" and ids in "code".',
    'Responses: 2 participants ("A", "B") from responses in 2 files',
    "Each has 96 rows, matched by",
    'Columns used (4): "v1" to "v4".',
    "centred within each scanner run",
    "averaged (2 of each)",
    'Columns used (4): "u1" to "u4". Set aside: "rating".',
    'Groups: 16 by "paragraph", of 3 stimuli.',
]


def account_in(folder):
    return json.loads((folder / "provenance.json").read_text())["account"]


@pytest.mark.parametrize("command", ["decode", "encode", "rsa"])
def test_the_terminal_the_report_and_the_provenance_agree(lab, capsys, command):
    arguments = [*NAMED, "--brain", "responses", "--features", "vectors.csv", "--feature-columns", "u*"]
    for _ in ("computed", "cached"):
        assert main([command, *arguments, "--out", "out"]) == 0

        said, report = capsys.readouterr().err, html.unescape((lab / "out/report.html").read_text())
        assert [part for part in SAID if part not in said] == []
        assert said.splitlines() == account_in(lab / "out")
        assert all(report.index(line) > report.index('class="answer"') for line in said.splitlines())


def test_a_study_gives_each_line_once_and_each_analysis_its_own(lab, capsys):
    (lab / "study.toml").write_text(
        '[data]\nstimuli = "stimuli.csv"\ntext = "phrase"\nid = "code"\nbrain = "responses"\n'
        '[models.mine]\nfeatures = "vectors.csv"\ncolumns = "u*"\nmatch = "label=code"\n[decode]\n[rsa]\n'
    )
    assert main(["run", "study.toml", "--out", "out"]) == 0

    said = capsys.readouterr().err
    assert [said.count(part) for part in SAID] == [1] * len(SAID)
    assert said.index("For decode, rsa:") < said.index("started")
    assert all(line in said for line in account_in(lab / "out/rsa"))
    assert SAID[-1] in html.unescape((lab / "out/report.html").read_text())


def test_a_function_records_the_account_and_prints_nothing(lab, capsys):
    stimuli = arcuate.read_stimuli("stimuli.csv", text="phrase", id="code")
    features = arcuate.read_features("vectors.csv", stimuli, columns="u*")

    result = arcuate.decode(arcuate.read_brain("responses", stimuli), features)

    assert all(part in "\n".join(result.provenance["account"]) for part in SAID[1:])
    assert capsys.readouterr().err == ""


def test_anova_names_the_columns_that_it_set_aside(lab, capsys):
    table = pd.DataFrame({"Item": np.repeat(range(6), 2), "condition": ["a", "b"] * 6, "rt": range(12)})
    table.assign(value=np.random.default_rng(0).normal(size=12)).to_csv("table.csv", index=False)

    assert main(["anova", "table.csv"]) == 0

    said = capsys.readouterr().err
    assert 'Table: 12 rows from table.csv, with values in "value"' in said
    assert 'units in "Item". Set aside: "rt".' in said


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["rsa", "--features", "vectors.csv", "--text", "phrase"], "--text needs --stimuli"),
        (["rsa", *NAMED, "--model", "any", "--feature-match", "label"], "--feature-match needs --features"),
        (["embed", *NAMED, "--model", "any", "--base", "active", "--out", "x.nc"], '--base names "active"'),
        (["inspect", "pereira2018-384", "--experiment", "243sentences"], "Leave out --experiment"),
    ],
)
def test_options_that_name_nothing_are_refused(lab, capsys, arguments, message):
    assert main(arguments) == 2
    assert message in capsys.readouterr().err
