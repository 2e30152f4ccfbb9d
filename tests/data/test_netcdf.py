import numpy as np
import pandas as pd
import pytest
import xarray as xr
from numpy.testing import assert_array_equal

from arcuate import InputError, read_brain, read_features, read_stimuli
from arcuate.data.labelled import stimulus_coords
from arcuate.data.writing import write_features, write_table


@pytest.fixture
def assembly(tmp_path):
    """Brain-Score's layout: interleaved experiments, and NaN where a participant did not do one."""
    rows = pd.DataFrame(
        [(f"{n}sentences", k) for n in (384, 243) for k in range(12)], columns=["experiment", "k"]
    )
    rows["id"] = rows.experiment + "." + rows.k.astype(str)
    rows["text"] = "Text of " + rows.id
    values = np.arange(24 * 9).reshape(24, 9) + 0.5
    values[12:, :3] = values[:12, 3:6] = values[:12, 8] = np.nan
    on_rows = {
        "stimulus_id": rows.id, "experiment": rows.experiment, "stimulus_num": rows.k, "sentence": rows.text,
        "stimulus": rows.text, "passage_index": rows.k // 3 + 1, "passage_category": ["music"] * 24,
        "story": rows.experiment + ".music",
    }  # fmt: skip
    on_voxels = {
        "subject": np.repeat(["018", "199", "288"], 3), "roi": ["LH_AntTemp", "LH_IFG", "LH_IFG"] * 3,
        "neuroid_id": list("abcdefghi"), "col_to_coord_1": np.arange(9) + 1, "unused": np.full(9, np.nan),
    }  # fmt: skip
    coords = {name: ("presentation", list(column)) for name, column in on_rows.items()}
    coords |= {name: ("neuroid", list(column)) for name, column in on_voxels.items()}
    array = xr.DataArray(values, coords, ("presentation", "neuroid"), name="data")
    path = tmp_path / "pereira2018/assy_Pereira2018_language.nc"
    path.parent.mkdir()
    array[np.random.default_rng(0).permutation(24)].to_netcdf(path, engine="h5netcdf")
    return path, values


def test_an_experiment_keeps_its_own_participants_and_voxels(assembly):
    path, values = assembly

    brain = read_brain(path, experiment="384")

    assert list(brain) == ["018", "288"]
    assert brain.stimuli.index.tolist() == [f"384sentences.{k}" for k in range(12)]
    assert brain.stimuli.passage.tolist() == list(np.arange(12) // 3 + 1)
    assert brain.stimuli.topic.iloc[0] == "music"
    assert_array_equal(brain["288"], values[:12, 6:8])
    assert list(brain["018"].region) == ["LH_AntTemp", "LH_IFG", "LH_IFG"]


def test_the_stimuli_choose_the_experiment(assembly):
    path, values = assembly

    brain = read_brain(path, [f"Text of 243sentences.{k}" for k in range(12)])

    assert list(brain) == ["199", "288"]
    assert_array_equal(brain["288"], values[12:, 6:])


def test_passages_of_two_experiments_stay_apart(assembly):
    assert read_brain(assembly[0]).stimuli.passage.nunique() == 8


def test_a_datasets_name_works_as_a_path(assembly, tmp_path, monkeypatch):
    monkeypatch.setenv("ARCUATE_DATA", str(tmp_path))
    monkeypatch.setattr("arcuate.data.downloading._matches", lambda *_: True)

    brain = read_brain("pereira2018-243")

    assert list(brain) == ["199", "288"]
    assert "Pereira" in brain.attrs["citation"]
    assert read_stimuli("pereira2018-243").equals(brain.stimuli)


@pytest.mark.parametrize("engine", ["h5netcdf", "scipy"])
def test_participants_may_lie_along_a_dimension(tmp_path, stimuli, responses, engine):
    coords = {"subject": list(responses), "stimulus": list(stimuli.index)}
    array = xr.DataArray(list(responses.values()), coords, ("subject", "stimulus", "voxel"))
    array[:, ::-1].transpose("voxel", "subject", "stimulus").to_netcdf(tmp_path / "all.nc", engine=engine)

    brain = read_brain(tmp_path / "all.nc", stimuli)

    for name, values in responses.items():
        assert_array_equal(brain[name], values)


@pytest.fixture
def features(stimuli):
    table = stimuli.assign(**{"is odd": [True, False] * 12, "a/b": "=A1", "run": 2})
    coords = {**stimulus_coords(table), "layer": [0, 2], "depth": ("layer", [0.0, 1.0]), "model": "gpt2"}
    values = np.random.default_rng(0).normal(size=(2, 24, 3)).astype(np.float32)
    return xr.DataArray(values, coords, ("layer", "stimulus", "unit"), attrs={"precision": "float32", "n": 2})


def test_saved_features_come_back_whole(tmp_path, stimuli, features):
    write_features(features, tmp_path / "f.nc")

    back = read_features(tmp_path / "f.nc")

    xr.testing.assert_identical(back, features.assign_attrs(source=str(tmp_path / "f.nc")))
    assert back.dtype == np.float32
    assert_array_equal(read_features(tmp_path / "f.nc", stimuli[::-2]), features[:, ::-2])


def test_a_folder_of_features_is_a_mapping_of_models(tmp_path, stimuli, features):
    write_features(features, tmp_path / "f.nc")
    np.save(tmp_path / "glove.npy", np.ones((24, 2)))

    found = read_features(tmp_path, stimuli)

    assert {name: array.model.item() for name, array in found.items()} == {"gpt2": "gpt2", "glove": "glove"}


def test_newer_and_damaged_files_are_refused(tmp_path, features):
    path = tmp_path / "f.nc"
    xr.Dataset({"features": features.reset_coords(drop=True)}, attrs={"arcuate_format": 99}).to_netcdf(
        path, engine="h5netcdf"
    )
    with pytest.raises(InputError, match="newer arcuate"):
        read_features(path)

    path.write_bytes(path.read_bytes()[:2000])
    for read in (read_features, read_brain):
        with pytest.raises(InputError, match="cut off"):
            read(path)


def test_written_tables_hold_no_formulas(tmp_path):
    write_table(
        pd.DataFrame({"=x": ["=A1", "@b", "-1.5", "<b>x</b>"], "n": [-1, 2, 3, 4]}), tmp_path / "t.csv"
    )

    assert (tmp_path / "t.csv").read_text() == "'=x,n\n'=A1,-1\n'@b,2\n-1.5,3\n<b>x</b>,4\n"
