import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from arcuate import InputError, anova
from arcuate.cli import main

R_RESULTS = Path(__file__).parents[1] / "numerics" / "r_results"
DESIGNS = {"oneway_4": ["condition"], "oneway_5_100items": ["condition"], "twoway_2x2": ["syntax", "meaning"]}


def r_results(name):
    return pd.read_csv(R_RESULTS / f"{name}.csv"), json.loads((R_RESULTS / f"{name}.json").read_text())


@pytest.fixture
def table():
    return r_results("oneway_4")[0]


@pytest.mark.parametrize("name", DESIGNS)
def test_f_and_tukey_equal_r(name):
    table, expected = r_results(name)

    result = anova(table.sample(frac=1, random_state=0), within=DESIGNS[name], permutations=0)

    effects = result.anova.set_index("effect").drop(columns="p").rename(columns={"p_parametric": "p"})
    for effect, values in expected["anova"].items():
        assert dict(effects.loc[effect, list(values)]) == pytest.approx(values, rel=1e-10)
        explained = values["ss_effect"] / (values["ss_effect"] + values["ss_error"])
        assert effects.partial_eta_squared[effect] == pytest.approx(explained)
    contrasts = result.contrasts.set_index(["family", "first", "second"])
    assert len(contrasts) == sum(map(len, expected["tukey"].values()))
    for family, rows in expected["tukey"].items():
        for row in rows:
            pair = row["contrast"].split(" - ")
            sign = 1 if (family, *pair) in contrasts.index else -1
            ours = contrasts.loc[(family, *pair[::sign])]
            found = [sign * ours.estimate, ours.tukey_se, ours.tukey_df, sign * ours.tukey_t, ours.tukey_p]
            assert found == pytest.approx([row[key] for key in ("estimate", "SE", "df", "t", "p")], rel=1e-6)


@pytest.mark.parametrize("scheme", ["rd", "rde"])
@pytest.mark.parametrize("name", DESIGNS)
def test_permutation_p_agrees_with_permuco_within_monte_carlo_error(name, scheme):
    table, expected = r_results(name)
    theirs = expected["permutation"][f"{scheme.capitalize()}_kheradPajouh_renaud"]

    ours = anova(table, within=DESIGNS[name], scheme=scheme, permutations=20_000).anova

    for effect, p in zip(ours.effect, ours.p, strict=True):
        error = np.sqrt(p * (1 - p) * (1 / 20_000 + 1 / theirs["np"]))
        assert p == pytest.approx(theirs["p"][effect], abs=4 * error)


def test_a_paired_contrast_finds_a_difference_that_tukey_hides():
    values = np.random.default_rng(0).normal([0, 0.05, 0], [0.02, 0.02, 2], size=(30, 3))
    table = (
        pd.DataFrame(values, columns=list("abc")).reset_index(names="item").melt("item", var_name="condition")
    )

    close = anova(table).contrasts.iloc[0]

    assert close.t == pytest.approx(stats.ttest_rel(values[:, 0], values[:, 1]).statistic)
    assert close.p < 0.001
    assert close.tukey_p > 0.9


@pytest.mark.parametrize(
    "planned",
    [
        ["A - mean(B, C)"],
        "a vs mean(b,c)",
        {"mine": {"A": 1, "B": -0.5, "C": -0.5}},
        {"mine": "A-mean(B, C)"},
    ],
)
def test_a_planned_contrast_is_a_t_test_of_its_weighted_sum(table, planned):
    wide = table.pivot(index="item", columns="condition", values="value")

    (contrast,) = anova(table, contrasts=planned).contrasts.itertuples()

    assert contrast.t == pytest.approx(stats.ttest_1samp(wide.A - (wide.B + wide.C) / 2, 0).statistic)
    assert np.isnan(contrast.tukey_p)


def test_planned_contrasts_may_name_levels_cells_and_names_with_hyphens():
    table = r_results("twoway_2x2")[0].replace({"syntax": {"same": "as-is"}})
    planned = ["as-is - syntax=different", ("as-is same", "as-is different")]

    result = anova(table, within=["syntax", "meaning"], contrasts=planned)

    assert result.contrasts.t[0] ** 2 == pytest.approx(result.anova.F[0])
    assert result.contrasts.tukey_p[1] == pytest.approx(0.623487489662282)


@given(st.floats(1e-6, 1e6), st.floats(-1e3, 1e3), st.sampled_from(["within", "rd", "rde"]))
def test_the_values_scale_and_origin_change_nothing(scale, shift, scheme):
    table = r_results("oneway_4")[0]
    moved = table.assign(value=(table.value + shift) * scale)

    before, after = (anova(own, scheme=scheme, permutations=99) for own in (table, moved))

    np.testing.assert_allclose(after.anova[["F", "p"]], before.anova[["F", "p"]], rtol=1e-6)
    np.testing.assert_allclose(after.contrasts.p, before.contrasts.p)


def test_constant_values_have_no_test(table):
    result = anova(table.assign(value=0.1))

    assert result.anova[["F", "p"]].isna().all(axis=None)
    assert (result.contrasts.p == 1).all()
    assert "no test" in str(result)


def test_a_missing_cell_gives_one_message_as_nan_and_as_an_absent_row(table):
    messages = set()
    for broken in (table.drop(index=6), table.assign(value=table.value.mask(table.index == 6))):
        with pytest.raises(InputError, match='"i002" lacks the condition "C"') as refusal:
            anova(broken)
        messages.add(str(refusal.value))
        dropped = anova(broken, missing="drop")
        assert dropped.anova.F.item() == anova(table[table.item != "i002"]).anova.F.item()
        assert '"i002"' in str(dropped)
    assert len(messages) == 1


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (
            lambda t: pd.concat([t, t]),
            {"missing": "drop"},
            '"i001" has more than one row for the condition "A"',
        ),
        (lambda t: t[:0], {}, "no rows"),
        (lambda t: t[:4], {}, 'Only item "i001"'),
        (lambda t: t[t.condition == "A"], {}, "only the level"),
        (lambda t: t.assign(value=t.value.mask(t.index == 3, np.inf)), {}, "Row 3 has"),
        (lambda t: t.assign(item=t.item.mask(t.index == 3)), {}, 'Row 3 has no value for "item"'),
        (lambda t: t.assign(a=t.index, b=t.index), {"within": ["a", "b"]}, "limit is 200"),
        (lambda t: t, {"value": "z"}, 'no column "z"'),
        (lambda t: t, {"within": "item"}, "columns of their own"),
        (lambda t: t, {"contrasts": ["A - E"]}, 'Cannot read the contrast "A - E"'),
        (lambda t: t, {"contrasts": ["A - A"]}, "different conditions"),
        (lambda t: t, {"contrasts": {"x": {"A": 1, "B": 1}}}, "sum to 0"),
        (lambda t: t, {"scheme": "free"}, "Choose from"),
    ],
)
def test_bad_tables_and_options_are_refused_with_their_cause(table, change, options, message):
    with pytest.raises(InputError, match=message):
        anova(change(table), **options)


def test_the_command_reads_a_table_as_a_spreadsheet_saves_it(table, tmp_path, capsys):
    typed = table.rename(columns=str.upper)
    typed.loc[5, "CONDITION"] = " b"
    path = tmp_path / "ratings.csv"
    path.write_text("My ratings\n\n" + typed.to_csv(sep=";", decimal=",", index=False))

    assert main(["anova", str(path), "--contrasts", "A - mean(B, C)", "--out", str(tmp_path / "out")]) == 0

    assert "F(3, 33) = 6.35" in capsys.readouterr().out
    assert pd.read_csv(tmp_path / "out" / "anova.csv").F.item() == pytest.approx(6.35304143112628)
    assert (tmp_path / "out" / "figures" / "conditions.svg").exists()


def test_the_command_names_the_file_and_row_of_a_bad_value(tmp_path, capsys):
    path = tmp_path / "ratings.csv"
    path.write_text("item,condition,value\n1,a,0.5\n1,b,high\n2,a,1.5\n2,b,2\n")

    assert main(["anova", str(path)]) == 2
    assert 'ratings.csv: Row 3 has "high"' in capsys.readouterr().err
