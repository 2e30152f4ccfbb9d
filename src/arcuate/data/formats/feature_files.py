"""Features that were computed elsewhere, or saved earlier."""

from dataclasses import replace
from pathlib import Path

import xarray as xr

from arcuate.data.account import columns_account, rows_account
from arcuate.data.formats.files import suffix_of
from arcuate.data.formats.folders import NETCDF, NUMPY, TABLES, data_files
from arcuate.data.formats.images import IMAGES
from arcuate.data.formats.matlab import matlab_variables
from arcuate.data.formats.naming import files_under, stem_of
from arcuate.data.formats.netcdf import read_netcdf_features
from arcuate.data.formats.numpy_files import numpy_variables
from arcuate.data.formats.response_tables import open_table
from arcuate.data.formats.sources import check_format
from arcuate.data.formats.variables import open_variables
from arcuate.data.keys import RepeatedTextError
from arcuate.data.layouts import lay_out
from arcuate.data.matching import align, aligned
from arcuate.data.recordings import ReadingOptions, Recording
from arcuate.errors import InputError


def read_feature_folder(folder: Path, options: ReadingOptions) -> dict[str, xr.DataArray]:
    """Each file's features under their model's name, or under the file's where models recur."""
    files = files_under(folder)
    # A folder of results has tables beside its features.
    saved = (
        [file for file in files if file.suffix in NETCDF] if (folder / "provenance.json").is_file() else []
    )
    found = [
        (file, name, array)
        for file in saved or data_files(files, folder)
        for name, array in read_feature_file(file, options).items()
    ]
    for names in (
        [name for _, name, _ in found],
        [stem_of(f) for f, _, _ in found],
        [f.name for f, _, _ in found],
    ):
        if len(set(names)) == len(found):
            return {name: _named(array, name) for name, (_, _, array) in zip(names, found, strict=True)}
    raise InputError(
        f"{folder} holds several sets of features of the same name. Give each its own file and name."
    )


def read_feature_file(path: Path, options: ReadingOptions) -> dict[str, xr.DataArray]:
    """The features in a file, by model: one set, unless the file holds several matrices."""
    suffix, stem = check_format(path), stem_of(path)
    if suffix in IMAGES:
        raise InputError(f"{path} is a brain image. Pass it as --brain.")
    if (options.columns and suffix_of(path) not in TABLES) or (options.match and suffix in NETCDF):
        raise InputError(f"{path} is not a table, so its columns cannot be named. Leave that option out.")
    if suffix in NETCDF:
        features = read_netcdf_features(path)
        if options.stimuli is not None:
            matched, by = aligned(features, options.stimuli, name=str(path))
            account = f"{features.sizes['stimulus']:,} rows of {path.name}, matched by {by}."
            features = matched.assign_attrs(account=account)
        name = str(features.model.item()) if "model" in features.coords and not features.model.ndim else stem
        return {name: _named(features, name).assign_attrs({"source": str(path), **features.attrs})}
    if suffix in (*NUMPY, ".mat"):
        variables = matlab_variables(path) if suffix == ".mat" else numpy_variables(path)
        recordings = open_variables(variables, path, options, stem, take_all=True)
    else:
        recordings = open_table(path, options, stem, of_features=True)
    return {name: _named(_as_features(recording, options), name) for name, recording in recordings.items()}


def _as_features(recording: Recording, options: ReadingOptions) -> xr.DataArray:
    try:
        layout = lay_out(recording, options, of_features=True)
    except RepeatedTextError:
        # One row may serve all the stimuli that have its text.
        assert options.stimuli is not None
        return align(
            _as_features(recording, replace(options, stimuli=None)), options.stimuli, name=recording.name
        )
    if layout.counts.max() > 1:
        raise InputError(
            f"{recording.name} has more than one row for a stimulus, going by {layout.matched_by}. Keep one set "
            "of features a file."
        )
    if recording.columns is not None and not options.columns:
        layout = replace(layout, recording=recording.without(layout.key, aside=False))
    features = layout.responses().drop_vars("region", errors="ignore").rename(voxel="unit")
    account = f"{rows_account([layout])} {columns_account([layout])}".strip()
    return features.assign_attrs(source=str(recording.files[0]), account=account)


def _named(features: xr.DataArray, name: str) -> xr.DataArray:
    return features if "model" in features.dims else features.assign_coords(model=name)
