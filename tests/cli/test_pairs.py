import pandas as pd
import pytest

from arcuate import compare_pairs, embed, read_stimuli
from arcuate.cli import main

TINY = "google/bert_uncased_L-2_H-128_A-2"


def test_a_wide_table_gives_the_long_ones_result_on_the_last_token(tmp_path, capsys):
    long = read_stimuli("roles-1").head(8 * 6).replace({"condition": {"base": "<b>$5 and $6</b>"}})
    long = long.replace({"condition": {"synonyms": "=A1 $x^$"}})
    wide = long.pivot(index="item", columns="condition", values="text")[long.condition.unique()]
    wide.assign(keep=[True] * 7 + [False]).to_csv(tmp_path / "wide.csv", sep=";")
    out = tmp_path / "out"

    status = main(
        [
            *("pairs", "--stimuli", str(tmp_path / "wide.csv"), "--model", TINY, "--layers", "all"),
            *("--base", "<b>$5 and $6</b>", "--where", "keep=True", "--out", str(out)),
        ]
    )

    assert status == 0
    expected = compare_pairs(embed(TINY, long.head(7 * 6), pooling="last"), base="<b>$5 and $6</b>")
    saved = pd.read_csv(out / "similarities.csv").query("layer == 2")
    assert list(saved.z) == pytest.approx(list(expected.similarities.z), abs=1e-4)
    assert list(saved.tokens) == list(expected.similarities.tokens)
    assert set(pd.read_csv(out / "other_units" / "anova.csv").units) == {"standardized"}
    figures = {path.stem for path in (out / "figures").iterdir()}
    assert figures == {"similarities", "similarities-other-units", "layers", "role-index"}
    report = (out / "report.html").read_text(encoding="utf-8")
    assert "&lt;b&gt;$5 and $6&lt;/b&gt;" in report
    assert "<b>$5" not in report
    assert "model-written" in report
    assert "word order outweighs roles" in " ".join(capsys.readouterr().out.split())


def test_bad_items_are_refused_before_the_model_runs(tmp_path, capsys, monkeypatch):
    monkeypatch.setattr(
        "arcuate.models.transformer.Transformer.loaded", lambda *_, **__: pytest.fail("the model ran")
    )
    read_stimuli("roles-1").drop(index="item009-base").to_csv(tmp_path / "items.csv")

    assert main(["pairs", "--stimuli", str(tmp_path / "items.csv"), "--model", TINY]) == 2
    assert 'items.csv: Item "item009" lacks the condition "base"' in capsys.readouterr().err


def test_the_command_gives_the_controls_of_the_function(command, tmp_path):
    items = read_stimuli("roles-1-v2").head(8 * 6)
    items.to_csv(tmp_path / "items.csv")
    given = ("pairs", "--stimuli", tmp_path / "items.csv", "--model", TINY, "--device", "cpu")

    done = command(*given, "--controls", "untrained", "--out", tmp_path / "out")

    assert "with random weights" in " ".join(done.out.split())
    expected = compare_pairs(embed(TINY, items, pooling="last"), controls="untrained").control_comparisons
    saved = pd.read_csv(tmp_path / "out" / "control_comparisons.csv")
    assert list(saved.difference) == pytest.approx(list(expected.difference), abs=1e-4)
    assert command(*given).status == 0
