"""Valid data sets, untidied at random, give the same arrays or a refusal that names the cause."""

import nibabel
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from numpy.testing import assert_array_equal
from scipy.io import savemat

from arcuate import InputError, read_brain, read_stimuli

FORMATS = ["csv", "tsv", "xlsx", "parquet", "long", "npz", "mat", "v7.3", "nc", "nii"]
N, REGIONS = 18, ["IFG", "POS", "Sub", "MFG"]


def make_stimuli(rng):
    ids = [[f"s{n}" for n in range(N)], [str(n + 1) for n in range(N)], [f"{7 * n + 3:03}" for n in range(N)]]
    texts = [f"Well, sentence {n} is here." for n in range(N)]
    if rng.random() < 0.4:
        texts[5] = texts[11] = texts[0]
    columns = {"story": np.arange(N) // 6 + 1, "position": np.arange(N) % 6 + 1}
    return pd.DataFrame({"stimulus": ids[rng.integers(3)], "text": texts, **columns})


def make_labels(rng, stimuli):
    """Columns that say which stimulus each row is, and what a refusal may then name as its cause."""
    name = rng.choice(["stimulus", "ID", "stim_file", "shown", "Code"])
    kind = rng.choice(["id", "file", "text", "design", "id and text"])
    if kind == "text":
        return pd.DataFrame({rng.choice(["Sentence", "shown"]): stimuli.text}), ["same text"] * (
            not stimuli.text.is_unique
        )
    if kind == "design":
        return stimuli[["story", "position"]].rename(columns=str.upper), []
    labels = pd.DataFrame({name: "wav/" + stimuli.stimulus + ".wav" if kind == "file" else stimuli.stimulus})
    could_count = kind == "id" and name == "shown" and stimuli.stimulus[0] == "1"
    return labels.assign(sentence=stimuli.text) if kind == "id and text" else labels, ['"shown"'] * int(
        could_count
    )


def save(kind, path, labels, values, save_v73):
    table = pd.concat([labels, pd.DataFrame(values, columns=REGIONS)], axis=1)
    arrays = {name: np.array(list(column)) for name, column in labels.items()}
    cells = {name: list(own) if own.dtype.kind == "U" else own for name, own in arrays.items()}
    match kind:
        case "csv":
            table.to_csv(path.with_suffix(".csv"), sep=";", decimal=",", index=False)
        case "tsv":
            table.iloc[:, ::-1][[*labels, *REGIONS]].to_csv(path.with_suffix(".tsv"), sep="\t")
        case "xlsx":
            table.to_excel(path.with_suffix(".xlsx"), index=False)
        case "parquet":
            table.to_parquet(path.with_suffix(".parquet"))
        case "long":
            table.melt(list(labels), var_name="roi").to_csv(path.with_suffix(".csv"), index=False)
        case "npz":
            np.savez(path.with_suffix(".npz"), data=values, **arrays)
        case "mat":
            info = {
                name: np.array(own, dtype=object) if isinstance(own, list) else own
                for name, own in cells.items()
            }
            savemat(
                path.with_suffix(".mat"), {"betas": values, "info": {"trials": info}}, do_compression=True
            )
        case "v7.3":
            save_v73(path.with_suffix(".mat"), {"betas": values, **cells})
        case "nc":
            coords = {name: ("presentation", own) for name, own in arrays.items()}
            xr.DataArray(values, coords, ("presentation", "voxel")).to_netcdf(path.with_suffix(".nc"))
        case "nii":
            nibabel.Nifti1Image(values.T.reshape(4, 1, 1, N), np.eye(4)).to_filename(path.with_suffix(".nii"))
            labels.to_csv(path.with_suffix(".tsv"), sep="\t", index=False)


@pytest.mark.parametrize("kind", FORMATS)
def test_the_arrays_come_back_equal_or_the_refusal_names_the_cause(tmp_path, save_v73, kind):
    n_read = 0
    for seed in range(12):
        rng, folder = np.random.default_rng([seed, FORMATS.index(kind)]), tmp_path / str(seed)
        folder.mkdir()
        stimuli = make_stimuli(rng)
        labels, causes = make_labels(rng, stimuli)
        further = {
            "trial": np.arange(N) + 1,
            "onset": np.arange(N) * 2.5,
            "answer": rng.choice(["yes", "no"], N),
        }
        further = {name: column for name, column in further.items() if rng.random() < 0.5}
        expected = {name: (rng.integers(-400, 400, (N, 4)) * 2 + 1) / 4 for name in ("P1", "P2", "P3")}
        for name, values in expected.items():
            order = rng.permutation(N)
            save(
                kind,
                folder / name,
                labels.iloc[order].reset_index(drop=True).assign(**further),
                values[order],
                save_v73,
            )
        (folder / "README.txt").write_text("Collected in May.")
        if rng.random() < 0.25:
            stray = str(rng.choice(["glove.npy", "backup/old.npy"]))
            (folder / stray).parent.mkdir(exist_ok=True)
            np.save(folder / stray, rng.normal(size=(N, 7)))
            causes.append(stray)
        stimuli.to_csv(tmp_path / "stimuli.csv", index=False)

        try:
            found = dict(read_brain(folder, read_stimuli(tmp_path / "stimuli.csv")))
        except InputError as error:
            found = str(error)
        if isinstance(found, str):
            assert any(cause in found for cause in causes), found
            continue
        n_read += 1
        assert list(found) == list(expected)
        for name, values in expected.items():
            assert_array_equal(found[name], values, err_msg=f"seed {seed}")
    assert n_read >= 4
