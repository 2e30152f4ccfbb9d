"""`load` and `plot`, for every kind of result."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from matplotlib.figure import Figure

import arcuate
from arcuate import InputError
from arcuate.results.canvas import count_panels
from arcuate.results.style import PALETTE

STUDY = Path(__file__).parents[1] / "stored/1"
ODD = ["007", "7", "NA", "=A1", "'=A1", "-animate", "1e3", "True", 'a "b", c', "two\nlines", " x ", "-5"]
KINDS = [
    "decode",
    "encode",
    "rsa",
    "pairs",
    "probe",
    "anova",
    "parse",
    "models",
    "regions",
    "lags",
    "compare",
]


@pytest.fixture(scope="module")
def results(tmp_path_factory, labelled):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("ARCUATE_CACHE", str(tmp_path_factory.mktemp("cache")))
        study = arcuate.run(STUDY / "study.toml")
    rng = np.random.default_rng(0)
    vectors = rng.normal(size=(3, 48, 4))
    features = {
        "org/deep": labelled(
            vectors, dims=["layer"], layer=[0, 1, 2], text=[f"s {'x' * n}" for n in range(48)]
        ),
        "flat": labelled(rng.normal(size=(48, 4))),
    }
    brain = {
        name: labelled(
            vectors[2] @ rng.normal(size=(4, 6)) + rng.normal(size=(48, 6)), "voxel"
        ).assign_coords(region=("voxel", ["IFG", "MTG"] * 3))
        for name in ("01", "02")
    }
    epochs = xr.DataArray(rng.normal(size=(2, 48, 3)), {"lag": [0.0, 0.2]}, ("lag", "stimulus", "voxel"))
    regions = arcuate.encode(brain, features, cv=3)
    return {
        "study": study,
        **study.results,
        "anova": arcuate.anova(study["pairs"].similarities, value="z", permutations=9),
        "parse": arcuate.parse(study["probe"], "The doctor warned the pilot"),
        "models": arcuate.rsa(features),
        "regions": regions,
        "lags": arcuate.encode(epochs, features, cv=3),
        "compare": arcuate.compare(regions, arcuate.encode(brain, features["flat"], cv=3)),
    }


@pytest.fixture
def without_figures(monkeypatch):
    monkeypatch.setattr("arcuate.results.style.render", lambda chart, *_: {"svg": b""})


def assert_same_tables(loaded, result):
    assert type(loaded) is type(result)
    assert list(loaded.tables()) == list(result.tables())
    for name, table in result.tables().items():
        pd.testing.assert_frame_equal(
            getattr(loaded, name),
            table.reset_index(drop=True),
            check_exact=True,
            check_categorical=False,
            obj=name,
        )


@pytest.mark.parametrize("kind", ["study", *KINDS])
def test_a_result_comes_back_with_its_type_tables_and_report(kind, results, tmp_path, without_figures):
    result = results[kind]
    loaded = arcuate.load(arcuate.save(result, tmp_path / "first"))
    assert_same_tables(loaded, result)
    assert (str(loaded), loaded.page().methods) == (str(result), result.page().methods)
    assert_same_tables(arcuate.load(arcuate.save(loaded, tmp_path / "second").parent), result)


def test_what_is_no_table_comes_back_too(results, tmp_path, without_figures):
    study = arcuate.load(arcuate.save(results["study"], tmp_path))
    np.testing.assert_array_equal(
        study["probe"].probes[0].projections, results["probe"].probes[0].projections
    )
    pd.testing.assert_frame_equal(study["pairs"].other_units.medians, results["pairs"].other_units.medians)
    assert_same_tables(arcuate.load(tmp_path / "encode"), results["encode"])
    features = arcuate.read_features(STUDY / "features.nc")
    xr.testing.assert_equal(arcuate.load(arcuate.save(features, tmp_path / "vectors").parent), features)


def test_labels_come_back_as_typed(tmp_path, without_figures):
    rng = np.random.default_rng(0)
    coords = {"stimulus": ODD, "text": ("stimulus", ODD[::-1]), "=note": ("stimulus", ["", "null"] * 6)}
    features = xr.DataArray(rng.normal(size=(12, 3)), coords, ("stimulus", "unit"))
    result = arcuate.decode({"007": rng.normal(size=(12, 4))}, {"-1": features}, cv=3, controls=())
    loaded = arcuate.load(arcuate.save(result, tmp_path))
    assert_same_tables(loaded, result)
    assert (list(loaded.stimuli.stimulus), list(loaded.scores.participant)) == (ODD, ["007"])


def test_format_1_opens_with_its_tables():
    study = arcuate.load(STUDY / "results")
    assert {name: type(own).__name__ for name, own in study.results.items()} == {
        name: f"{name.capitalize()}Result" for name in ("decode", "encode", "rsa", "pairs", "probe")
    }
    for name, result in study.results.items():
        assert set(result.tables()) == {path.stem for path in (STUDY / "results" / name).glob("*.csv")}
        for table_name, table in result.tables().items():
            plain = pd.read_csv(STUDY / "results" / name / f"{table_name}.csv")
            numbers = list(table.select_dtypes("number"))
            assert list(table) == list(plain)
            assert set(plain.select_dtypes("number").dropna(axis=1, how="all")) - {"item"} <= set(numbers)
            np.testing.assert_allclose(table[numbers].astype(float), plain[numbers].astype(float), rtol=1e-12)
    assert study["decode"].stimuli.stimulus[0] == "001-base"
    assert str(study["decode"]).startswith("DecodeResult(scores: ")
    with pytest.raises(InputError, match=r"from arcuate 0\.1\.0, and only its tables"):
        study["decode"].plot()
    with pytest.raises(InputError, match=r"saved by arcuate 0\.1\.0.*Run it again"):
        arcuate.compare(study["decode"], study["decode"])


def test_what_cannot_be_loaded_is_refused(tmp_path):
    folder = shutil.copytree(STUDY / "results/decode", tmp_path / "decode")
    for path, message in [(tmp_path / "none", "There is no"), (tmp_path, 'holds results in "decode"')]:
        with pytest.raises(InputError, match=message):
            arcuate.load(path)
    (folder / "scores.csv").write_text("participant\n7\n")
    with pytest.raises(InputError, match=r'"scores\.csv" was changed'):
        arcuate.load(folder)
    (folder / "ranks.csv").unlink()
    with pytest.raises(InputError, match=r'lack "ranks\.csv"'):
        arcuate.load(folder)
    record = json.loads((folder / "provenance.json").read_text())
    (folder / "provenance.json").write_text(json.dumps(record | {"format_version": 99}))
    with pytest.raises(InputError, match="later arcuate"):
        arcuate.load(folder)


def texts_of(figure):
    return " | ".join(text.get_text() for text in figure.findobj(lambda one: hasattr(one, "get_text")))


@pytest.mark.parametrize("kind", KINDS)
def test_every_figure_of_a_report_is_drawn_on_the_users_axes(kind, results):
    result = results[kind]
    for chart in result.page().charts:
        count = count_panels(chart.draw())
        figure = Figure()
        axes = figure.subplots(1, count + 1)
        try:
            drawn = result.plot(chart.name, ax=axes[:count])
        except InputError as error:
            raise AssertionError(chart.name) from error
        assert drawn is figure
        assert all(one.has_data() or one.patches for one in axes[:count]), chart.name
        assert not axes[count].has_data()


@pytest.mark.parametrize("kind", ["decode", "encode", "rsa", "pairs", "probe", "models", "regions", "lags"])
def test_any_model_is_drawn_alone_under_another_name(kind, results):
    result = results[kind]
    for model in next(iter(result.tables().values())).model.unique()[:2]:
        if "control" not in model:
            shown = texts_of(result.plot(model=model, names={model: "Mine"}, controls=False))
            assert "Mine" in shown
            assert "control" not in shown


def test_a_chosen_metric_region_and_model_are_drawn_with_the_tables_numbers(results):
    result, axes = results["regions"], Figure().subplots(2)[0]
    result.plot(
        "layers", axes, metric="r2", region="MTG", models=["deep"], names={"deep": "Deep", "flat": "Flat"}
    )
    expected = result.summary.query("region == 'MTG' and model == 'org/deep'").r2.tolist()
    assert expected in [list(line.get_ydata()) for line in axes.lines]
    assert "R²" in axes.get_ylabel()
    assert axes.get_xlabel()
    assert "Deep" in texts_of(axes.figure)
    assert "flat" not in texts_of(axes.figure).lower()


def test_a_chosen_layer_is_drawn_in_place_of_the_best(results):
    (axes,) = results["regions"].plot("scores", metric="r", model="deep", region="IFG", layer=0).axes
    expected = results["regions"].summary.query("region == 'IFG' and layer == 0").r.item()
    assert any(expected in np.ravel(line.get_xydata()) for line in axes.lines)


def test_a_model_keeps_its_colour_when_others_are_left_out(results):
    (axes,) = results["regions"].plot("scores", metric="r", model="flat", region="IFG", controls=False).axes
    inks = {line.get_color() for line in axes.lines}
    assert PALETTE[1] in inks
    assert PALETTE[0] not in inks


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"kind": "layer"}, 'Did you mean "layers"'),
        ({"metric": "rho"}, 'Choose from "r", "r2"'),
        ({"region": "V1"}, 'Choose from "IFG", "MTG"'),
        ({"colour": "red"}, 'selects cannot be "colour"'),
        ({"names": {"depe": "Deep"}}, 'cannot be "depe"'),
        ({"names": {"deep": "flat"}}, "same name"),
        ({"kind": "layers", "ax": Figure().subplots(3)}, "and ax has 3"),
    ],
)
def test_what_cannot_be_drawn_is_refused(given, message, results):
    with pytest.raises(InputError, match=message):
        results["regions"].plot(**given)


def test_the_commands_print_compare_and_draw_saved_results(results, command, tmp_path):
    saved = arcuate.save(results["regions"], tmp_path / "saved").parent
    assert command("load", saved).out.strip() == str(results["regions"])
    assert "Two results of encode" in command("compare", saved, saved, "--out", tmp_path / "both").out
    assert isinstance(arcuate.load(tmp_path / "both"), arcuate.ComparisonResult)
    drawing = (
        "plot",
        saved,
        "layers",
        "--select",
        "region=IFG",
        "layer=1",
        "layer=2",
        "--names",
        "deep=Deep",
    )
    assert command(*drawing, "--out", tmp_path / "one.svg").status == 0
    assert "Deep" in (tmp_path / "one.svg").read_text()
    assert "not there yet" in command(*drawing, "--out", tmp_path / "one.svg").err
