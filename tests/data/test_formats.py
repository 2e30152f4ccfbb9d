"""The same responses, saved in every format, give the same scores."""

import nibabel
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy.io import savemat
from sklearn.model_selection import GroupKFold

from arcuate import decode, read_brain

FORMATS = [
    "csv", "tsv", "xlsx", "parquet", "txt", "npy", "npz", "mat", "v7.3", "pereira", "nc", "assembly", "long",
    "4-D", "3-D",
]  # fmt: skip


@pytest.mark.parametrize("kind", FORMATS)
def test_scores_do_not_depend_on_the_format(tmp_path, stimuli, responses, save_v73, kind):
    rng = np.random.default_rng(3)
    features = sum(responses.values()) @ rng.normal(size=(6, 4)) + rng.normal(size=(24, 4))
    for name, values in responses.items():
        # Formats with labels get their rows in another order for each participant.
        table = pd.DataFrame(values, stimuli.index, list("ABCDEF")).sample(frac=1, random_state=rng)
        (tmp_path / name).mkdir()
        save(kind, tmp_path / name, values, table, stimuli, save_v73)
    labelled = {name: pd.DataFrame(values, stimuli.index) for name, values in responses.items()}
    features = xr.DataArray(features, dims=("stimulus", "unit")).assign_coords(
        stimulus=list(stimuli.index), passage=("stimulus", stimuli.passage)
    )

    # Onsets, and the Pereira layout, say something of the order, which the default folds follow.
    folds = GroupKFold(4)

    scores = decode(read_brain(tmp_path, stimuli), features, cv=folds).scores

    pd.testing.assert_frame_equal(scores, decode(labelled, features, cv=folds).scores, rtol=1e-9)


def save(kind, folder, values, table, stimuli, save_v73):
    ids, texts = list(table.index), stimuli.text[table.index].to_numpy(dtype=object)
    volumes = table.to_numpy().T.reshape(1, 2, 3, 24)
    match kind:
        case "csv":
            table.to_csv(folder / "r.csv", sep=";", decimal=",")
        case "tsv":
            table.assign(sentence=texts).to_csv(folder / "r.tsv", sep="\t", index=False)
        case "xlsx":
            table.to_excel(folder / "r.xlsx")
        case "parquet":
            table.to_parquet(folder / "r.parquet")
        case "txt":
            np.savetxt(folder / "r.txt", values)
        case "npy":
            np.save(folder / "r.npy", values)
        case "npz":
            np.savez_compressed(folder / "r.npz", responses=table, stimulus=ids)
        case "mat":
            savemat(folder / "r.mat", {"betas": values})
        case "v7.3":
            save_v73(folder / "r.mat", {"betas": table.to_numpy(), "ids": ids})
        case "pereira":
            savemat(
                folder / "examples_24sentences.mat", {"examples": table.to_numpy(), "keySentences": texts}
            )
        case "nc":
            xr.DataArray(table.to_numpy(), {"stimulus": ids}, ("stimulus", "voxel")).to_netcdf(
                folder / "r.nc"
            )
        case "assembly":
            coords = {"stimulus_id": ("presentation", ids), "subject": ("neuroid", [folder.name] * 6)}
            xr.DataArray(table.to_numpy(), coords, ("presentation", "neuroid")).to_netcdf(folder / "r.nc")
        case "long":
            long = table.reset_index().melt("stimulus", var_name="region")
            long.assign(participant=folder.name).to_csv(folder / "r.csv")
        case "4-D":
            nibabel.Nifti1Image(volumes, np.eye(4)).to_filename(folder / "betas.nii.gz")
            pd.DataFrame({"onset": range(24), "trial_type": ids}).to_csv(folder / "events.tsv", sep="\t")
        case "3-D":
            for trial, name in enumerate(ids):
                nibabel.Nifti1Image(volumes[..., trial], np.eye(4)).to_filename(folder / f"{name}.nii")
