"""Features that were computed elsewhere, or saved earlier."""

from pathlib import Path

import pandas as pd
import xarray as xr

from arcuate.data.assembling import lay_out, responses, stimuli_in
from arcuate.data.formats.matlab import matlab_variables
from arcuate.data.formats.naming import files_under, stem_of
from arcuate.data.formats.netcdf import read_netcdf_features
from arcuate.data.formats.numpy_files import numpy_variables
from arcuate.data.formats.response_tables import open_table
from arcuate.data.formats.sources import NETCDF, NUMPY, check_format, data_files
from arcuate.data.formats.variables import open_variables
from arcuate.data.matching import align
from arcuate.data.recordings import Options, Recording
from arcuate.errors import InputError


def read_feature_folder(folder: Path, stimuli: pd.DataFrame | None) -> dict[str, xr.DataArray]:
    """Each file's features under their model's name, or under the file's where models recur."""
    files = data_files(files_under(folder), folder)
    # A folder of results has tables beside its features.
    if (folder / "provenance.json").is_file():
        files = [file for file in files_under(folder) if file.suffix in NETCDF] or files
    found = [(file, name, one) for file in files for name, one in read_feature_file(file, stimuli).items()]
    for names in (
        [name for _, name, _ in found],
        [stem_of(f) for f, _, _ in found],
        [f.name for f, _, _ in found],
    ):
        if len(set(names)) == len(found):
            return {name: _named(one, name) for name, (_, _, one) in zip(names, found, strict=True)}
    raise InputError(
        f"{folder} holds several sets of features of the same name. Give each its own file and name."
    )


def read_feature_file(path: Path, stimuli: pd.DataFrame | None) -> dict[str, xr.DataArray]:
    """The features in a file, by model: one set, unless the file holds several matrices."""
    suffix, stem = check_format(path), stem_of(path)
    if suffix in NETCDF:
        features = read_netcdf_features(path)
        features = features if stimuli is None else align(features, stimuli, name=str(path))
        name = str(features.model.item()) if "model" in features.coords and not features.model.ndim else stem
        return {name: _named(features, name).assign_attrs({"source": str(path), **features.attrs})}
    if suffix == ".nii":
        raise InputError(f"{path} is a brain image. Pass it as --brain.")
    if suffix in (*NUMPY, ".mat"):
        variables = matlab_variables(path) if suffix == ".mat" else numpy_variables(path)
        recordings = open_variables(variables, path, Options(stimuli), stem, take_all=True)
    else:
        recordings = open_table(path, Options(), stem, "unit")
    return {name: _named(_as_features(recording, stimuli), name) for name, recording in recordings.items()}


def _as_features(recording: Recording, stimuli: pd.DataFrame | None) -> xr.DataArray:
    layout = lay_out(recording, stimuli_in([recording]) if stimuli is None else stimuli, in_runs=False)
    if any(len(rows) > 1 for rows in layout.rows) and "stimulus" in recording.labels:
        raise InputError(
            f"{recording.name} has more than one row for a stimulus. Keep one set of features a file."
        )
    features = responses(recording, layout).drop_vars("region", errors="ignore").rename(voxel="unit")
    note = {"note": recording.note} if recording.note else {}
    return features.assign_attrs(source=str(recording.files[0]), **note)


def _named(features: xr.DataArray, name: str) -> xr.DataArray:
    return features if "model" in features.dims else features.assign_coords(model=name)
