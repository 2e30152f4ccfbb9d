import io
import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from scipy.io import savemat

from arcuate import InputError, read_brain, read_features
from arcuate.data import limits


def test_a_square_matrix_is_the_same_in_every_version_of_matlab(tmp_path, save_v73):
    square = np.arange(25.0).reshape(5, 5) + 0.5
    savemat(tmp_path / "v4.mat", {"betas": square}, format="4")
    savemat(tmp_path / "v5.mat", {"betas": square, "tr": 2.0})
    savemat(tmp_path / "v7.mat", {"betas": square}, do_compression=True)
    savemat(tmp_path / "struct.mat", {"results": {"betas": square, "tr": 2.0}})
    save_v73(tmp_path / "v73.mat", {"betas": square, "tr": 2.0})

    brain = read_brain(tmp_path)

    assert len(brain) == 5
    for responses in brain.values():
        assert_array_equal(responses, square)


@pytest.mark.parametrize("name", ["x", "four", "a_longer_name"])
@pytest.mark.parametrize("dtype", ["f8", "f4", "i2"])
def test_compressed_matrices_come_back_exactly(tmp_path, name, dtype):
    values = np.random.default_rng(0).integers(0, 3, (301, 2_001)).astype(dtype)
    savemat(tmp_path / "P.mat", {"note": "first", name: values, "last": 1}, do_compression=True)

    assert_array_equal(read_brain(tmp_path / "P.mat")["P"], values)


@pytest.mark.parametrize("suffix", [".npz", ".mat", ".v73.mat"])
def test_arrays_of_labels_name_the_rows_and_regions(tmp_path, stimuli, responses, save_v73, suffix):
    path, order = tmp_path / f"P{suffix}", np.random.default_rng(0).permutation(24)
    arrays = {
        "data": responses["sub-01"][order],
        "sentences": list(stimuli.text.iloc[order]),
        "roi": list("aabbcc"),
    }
    {".npz": lambda: np.savez(path, **arrays), ".mat": lambda: savemat(path, arrays)}.get(
        suffix, lambda: save_v73(path, arrays)
    )()

    (found,) = read_brain(path, stimuli).values()

    assert_array_equal(found, responses["sub-01"])
    assert list(found.region) == list("aabbcc")


def test_several_candidates_need_a_choice_unless_they_are_participants(tmp_path, responses):
    savemat(tmp_path / "P.mat", {"betas": responses["sub-01"], "t": responses["sub-02"]})
    np.savez(tmp_path / "all.npz", **responses)

    with pytest.raises(InputError, match=r'"betas" \(24 by 6\), "t" \(24 by 6\). Choose one with `variable`'):
        read_brain(tmp_path / "P.mat")
    with pytest.raises(InputError, match='variable "beta" is not in'):
        read_brain(tmp_path / "P.mat", variable="beta")
    assert_array_equal(read_brain(tmp_path / "P.mat", variable="t")["P"], responses["sub-02"])
    assert list(read_brain(tmp_path / "all.npz")) == list(responses)


def test_a_matrix_the_other_way_round_is_turned_only_when_asked(tmp_path, stimuli, responses):
    np.save(tmp_path / "P.npy", responses["sub-01"].T)

    with pytest.raises(InputError, match="transpose=True"):
        read_brain(tmp_path / "P.npy", stimuli)
    assert_array_equal(read_brain(tmp_path / "P.npy", stimuli, transpose=True)["P"], responses["sub-01"])


def test_a_trial_table_labels_a_bare_matrix(tmp_path, stimuli, responses):
    np.save(tmp_path / "sub-01.npy", responses["sub-01"][::-1])
    pd.DataFrame({"id": stimuli.index[::-1]}).to_csv(tmp_path / "01_trials.csv", index=False)

    brain = read_brain(tmp_path, stimuli, trials="{participant}_trials.csv")

    assert_array_equal(brain["sub-01"], responses["sub-01"])


def test_pickle_is_refused(tmp_path):
    objects = np.array([{"a": 1}, None])
    np.save(tmp_path / "a.npy", objects)
    np.savez(tmp_path / "b.npz", data=np.ones((2, 2)), ids=objects)
    (tmp_path / "c.pkl").write_bytes(pickle.dumps(objects))
    (tmp_path / "d.npy").write_bytes(pickle.dumps(objects))

    for path in tmp_path.iterdir():
        for read in (read_brain, read_features):
            with pytest.raises(InputError, match="pickle can run code"):
                read(path)


@pytest.mark.parametrize("name", ["a.npy", "a.npz", "a.mat", "packed.mat", "v73.mat"])
@pytest.mark.parametrize("kept", [0.02, 0.1, 0.9])
def test_a_cut_off_file_is_refused_at_once(tmp_path, responses, save_v73, name, kept):
    path, values = tmp_path / name, responses["sub-01"]
    np.save(tmp_path / "a.npy", values)
    np.savez(tmp_path / "a.npz", values)
    savemat(tmp_path / "a.mat", {"x": values})
    savemat(tmp_path / "packed.mat", {"x": values}, do_compression=True)
    save_v73(tmp_path / "v73.mat", {"x": values})
    path.write_bytes(path.read_bytes()[: int(kept * path.stat().st_size)])

    with pytest.raises(InputError, match="cut off"):
        read_brain(path)


def test_a_web_page_named_mat_is_called_one(write):
    with pytest.raises(InputError, match="is a web page"):
        read_brain(write("P.mat", "<!DOCTYPE html>\n<html><body>Sign in</body></html>"))


def test_size_is_checked_from_the_header(write, tmp_path, monkeypatch):
    header = io.BytesIO()
    np.lib.format.write_array_header_1_0(
        header, {"descr": "<f8", "fortran_order": False, "shape": (10**6, 10**6)}
    )
    with pytest.raises(InputError, match="1,000,000 by 1,000,000, and the limit"):
        read_brain(write("huge.npy", header.getvalue()))

    np.savez_compressed(tmp_path / "tall.npz", np.zeros((2_000_000, 1), dtype="u1"))
    with pytest.raises(InputError, match="2,000,000 rows, and the limit"):
        read_brain(tmp_path / "tall.npz")

    savemat(tmp_path / "a.mat", {"x": np.ones((20, 20))})
    monkeypatch.setattr(limits, "MAX_VALUES", 100)
    with pytest.raises(InputError, match="20 by 20, and the limit"):
        read_brain(tmp_path / "a.mat")


def test_values_are_read_when_used(tmp_path):
    np.save(tmp_path / "P.npy", np.zeros((4, 2)))
    brain = read_brain(tmp_path)
    np.save(tmp_path / "P.npy", np.ones((4, 2)))

    assert pickle.loads(pickle.dumps(brain))["P"].sum() == 8


def test_misuse_is_named(tmp_path):
    np.save(tmp_path / "P1.npy", np.zeros((4, 2)))
    np.save(tmp_path / "P2.npy", np.zeros((5, 2)))

    with pytest.raises(InputError, match=r"P1.npy has 4 rows and .*P2.npy has 5"):
        read_brain(tmp_path)
    with pytest.raises(InputError, match=r"mask is for .nii, .gii files"):
        read_brain(tmp_path, mask="mask.nii")
    with pytest.raises(InputError, match="There is no file"):
        read_brain(tmp_path / "P3.npy")
    np.savetxt(tmp_path / "P1.csv", np.zeros((4, 2)))
    with pytest.raises(InputError, match='are both "P1"'):
        read_brain(tmp_path)
