"""What users stored with an earlier release still opens. The folders in `stored` are never rewritten."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import arcuate

VERSIONS = sorted(study.parent for study in Path(__file__).parent.glob("stored/*/study.toml"))
LABELS = [
    "participant",
    "model",
    "run",
    "step",
    "stimulus",
    "voxel",
    "metric",
    "reference",
    "n_stimuli",
    "n_voxels",
]


@pytest.fixture(params=VERSIONS, ids=lambda folder: f"version {folder.name}")
def stored(request, tmp_path, monkeypatch):
    shutil.copytree(request.param, tmp_path / "study")
    monkeypatch.chdir(tmp_path / "study")
    return request.param


def test_features_open_with_all_their_labels(stored):
    features = arcuate.read_features("features.nc")
    assert dict(features.sizes) == {"run": 2, "step": 2, "layer": 2, "stimulus": 24, "unit": 8}
    assert [features[name].values.tolist() for name in ("run", "step", "layer")] == [[1, 2], [0, 4], [1, 2]]
    assert (features.model.item(), features.pooling.item(), features.precision) == (
        "classify",
        "mean",
        "float32",
    )
    stimuli = pd.read_csv("stimuli.csv")
    for name, column in stimuli.items():
        assert features[name].values.tolist() == column.tolist()
    start = arcuate.embed(features.source, list(stimuli.text), layers=[1, 2])[..., :8]
    np.testing.assert_allclose(features.sel(run=2, step=0), start, atol=1e-4)


def test_a_probe_parses_as_it_did(stored):
    words, parses = (pd.read_csv(f"results/probe/{name}.csv") for name in ("words", "parses"))
    sentence = words.sentence[0]
    found = arcuate.parse(
        "results/probe", " ".join(words.word[words.sentence == sentence]), model=["words.txt"]
    )
    edges = ["first_word", "second_word"]
    assert sorted(found.parses[edges].values.tolist()) == sorted(
        parses.loc[parses.sentence == sentence, edges].values.tolist()
    )


def test_a_study_runs_into_its_old_folder_and_gives_the_same_rows_and_columns(stored, command):
    done = command("run", "study.toml", "--out", "results")
    assert done.status == 0, done.err
    tables = [
        name
        for name in json.loads((stored / "results/provenance.json").read_text())["files"]
        if ".csv" in name
    ]
    assert len(tables) > 40
    for name in tables:
        then, now = (pd.read_csv(folder / "results" / name) for folder in (stored, Path()))
        assert set(then) <= set(now), name
        # Training amplifies a processor's rounding.
        if name.startswith("probe/"):
            continue
        # Statistics may improve between releases; what they are about may not change.
        if name.startswith(("decode/", "encode/", "rsa/")):
            then = then.filter(LABELS)
        pd.testing.assert_frame_equal(
            now[then.columns], then, check_dtype=False, rtol=1e-3, atol=1e-4, obj=name
        )
