"""A table of voxels that is too long for a spreadsheet. The responses are simulated."""

import numpy as np
import pandas as pd

import arcuate


def test_many_voxels_are_saved_whole_as_parquet_and_at_the_last_layer_as_csv(labelled, tmp_path, monkeypatch):
    monkeypatch.setattr("arcuate.analyses.brain.result.MOST_CSV_VOXELS", 50)
    rng = np.random.default_rng(0)
    brain = {
        "=A1": pd.DataFrame(rng.normal(size=(40, 3)), columns=["007", "NA", "x"]),
        "7": rng.normal(size=(40, 9)),
    }
    features = {
        "deep": labelled(rng.normal(size=(5, 40, 3)), dims=("layer",)),
        "flat": rng.normal(size=(40, 2)),
    }
    result = arcuate.encode(brain, features, cv=4, region="none", controls="none")

    arcuate.save(result, tmp_path)

    shown, whole = pd.read_csv(tmp_path / "voxels.csv"), pd.read_parquet(tmp_path / "voxels.parquet")
    np.testing.assert_allclose(
        shown.r, result.voxels.r[result.voxels.layer.astype(float).fillna(4) == 4], rtol=1e-6
    )
    assert whole.r.tolist() == result.voxels.r.tolist()
    assert whole.layer.max() == 4
    loaded = arcuate.load(tmp_path)
    monkeypatch.undo()
    arcuate.save(result, tmp_path)
    assert not (tmp_path / "voxels.parquet").exists()
    pd.testing.assert_frame_equal(loaded.voxels, arcuate.load(tmp_path).voxels)
