import hashlib
import json
import re

import numpy as np
import pandas as pd
import pytest

import arcuate
from arcuate import InputError, save

AWKWARD = ["<b>x</b>", "$5 and $6", "=A1", "_under$^{"]


@pytest.fixture(scope="module")
def results(labelled):
    rng = np.random.default_rng(0)
    texts = [*AWKWARD, *"abcdef"]
    layers = labelled(rng.normal(size=(2, 10, 4)), dims=("layer",), layer=[0, 1], text=texts)
    features = dict.fromkeys(AWKWARD, layers)
    return arcuate.decode(rng.normal(size=(10, 5)), features, cv=3, seed=7), arcuate.rsa(features)


def files_in(folder):
    return {
        path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()
    }


def test_a_saved_result_is_whole_offline_and_shows_text_as_typed(results, tmp_path):
    page = save(results[0], tmp_path).read_text(encoding="utf-8")

    saved, provenance = files_in(tmp_path), json.loads((tmp_path / "provenance.json").read_text())
    del saved["provenance.json"]
    assert provenance["files"] == {
        name: hashlib.sha256(content).hexdigest() for name, content in saved.items()
    }
    assert {"scores.csv", "ranks.csv", "penalties.csv", "figures/layers.svg", "figures/scores.png"} <= set(
        saved
    )
    assert (provenance["options"]["seed"], provenance["versions"]["numpy"]) == (7, np.__version__)
    np.testing.assert_allclose(pd.read_csv(tmp_path / "scores.csv").mse, results[0].scores.mse)
    assert all(link.startswith("data:") for link in re.findall(r'(?:src|href)="([^"]*)"', page))
    assert "<b>x</b>" not in page
    assert "&lt;b&gt;x&lt;/b&gt;" in page
    assert "3 outer and 2 inner folds" in page
    assert b"'=A1" in saved["stimuli.csv"]
    assert b">$5 and $6</text>" in saved["figures/layers.svg"]


def test_the_hashes_follow_the_inputs():
    brain, vectors = np.random.default_rng(0).normal(size=(2, 12, 3))
    first, same, other = (
        arcuate.decode(x, x + vectors, cv=3).provenance["inputs"] for x in (brain, brain.copy(), -brain)
    )
    assert first == same
    assert first["brain"] != other["brain"]
    assert first["features"] != other["features"]


def test_a_new_run_replaces_the_old_one_whole_and_keeps_the_users_files(results, tmp_path):
    vectors = np.random.default_rng(0).normal(size=(3, 10, 4))
    save(arcuate.rsa(vectors[0], {"A": vectors[1], "B": vectors[2]}), tmp_path)
    mine = {"notes.csv": b"mine", "figures/poster.png": b"mine too"}
    for name, content in mine.items():
        (tmp_path / name).write_bytes(content)

    save(results[1], tmp_path)

    saved = files_in(tmp_path)
    assert mine.items() <= saved.items()
    assert set(saved) - set(mine) == {
        "scores.csv",
        "report.html",
        "provenance.json",
        "figures/similarity.svg",
        "figures/similarity.png",
        "figures/similarity.pdf",
    }


@pytest.mark.parametrize("name", ["scores.csv", "provenance.json", "report.html"])
def test_a_users_file_in_the_way_stops_the_save(results, tmp_path, name):
    (tmp_path / name).write_text("mine")
    with pytest.raises(InputError, match=f'"{name}", which arcuate did not write'):
        save(results[1], tmp_path)
    assert files_in(tmp_path) == {name: b"mine"}


def test_a_table_that_the_user_edited_is_not_destroyed(results, tmp_path):
    save(results[1], tmp_path)
    (tmp_path / "scores.csv").write_text("with my notes")
    before = files_in(tmp_path)
    with pytest.raises(InputError, match=r'"scores\.csv" was changed'):
        save(results[1], tmp_path)
    assert files_in(tmp_path) == before


def test_a_record_cannot_name_files_outside_its_folder(results, tmp_path):
    (tmp_path / "out").mkdir()
    (tmp_path / "thesis.txt").write_text("mine")
    record = {"format": "arcuate results", "files": {"../thesis.txt": hashlib.sha256(b"mine").hexdigest()}}
    (tmp_path / "out" / "provenance.json").write_text(json.dumps(record))
    save(results[1], tmp_path / "out")
    assert (tmp_path / "thesis.txt").exists()


def test_features_replace_only_features(labelled, tmp_path):
    features = labelled(np.ones((3, 2)), model="mine")
    save(features, tmp_path)
    assert arcuate.read_features(save(2 * features, tmp_path / "features.nc")).values.tolist() == [[2, 2]] * 3
    features.to_netcdf(tmp_path / "theirs.nc")
    with pytest.raises(InputError, match="arcuate did not write it"):
        save(features, tmp_path / "theirs.nc")


def test_a_notebook_shows_the_table_and_the_main_figure(results):
    shown = results[0]._repr_html_()
    assert (shown.count("<table>"), shown.count("<img")) == (1, 1)
