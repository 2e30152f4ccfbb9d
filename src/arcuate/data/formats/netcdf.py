"""NetCDF files: labelled arrays from xarray or arcuate, and Brain-Score's assemblies."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from arcuate.data.columns import PARTICIPANT, TEXT_COLUMNS, columns_for, find_column, suggests
from arcuate.data.formats.files import reading
from arcuate.data.formats.pereira import choose_experiment
from arcuate.data.labelled import as_labelled
from arcuate.data.lags import LAG
from arcuate.data.limits import check_rows, check_shape
from arcuate.data.recordings import ReadingOptions, Recording, as_epochs, as_matrix, label_table
from arcuate.data.spellings import comparable
from arcuate.data.writing import FORMAT_VERSION
from arcuate.errors import InputError, check_choice, listed

_ROWS = ("stimulus", "presentation", "trial", "stimuli", "sentence", "stimulus_id", "word", "time")
_POSITIONS = {"col_to_coord_1": "i", "col_to_coord_2": "j", "col_to_coord_3": "k"}


@contextmanager
def _opened(path: Path, variable: str | None) -> Iterator[xr.DataArray]:
    """The file's one array, with its values still on disk."""
    with path.open("rb") as file:
        is_classic = file.read(3) == b"CDF"
    # Unlike xr.open_dataset, a backend caches no values, and reads no labels before their size is checked.
    backend = xr.backends.ScipyBackendEntrypoint() if is_classic else xr.backends.H5netcdfBackendEntrypoint()
    settings: dict[str, Any] = {"mmap": False} if is_classic else {"phony_dims": "sort"}
    with (
        reading(path, "a NetCDF file", TypeError, IndexError),
        backend.open_dataset(path, **settings) as stored,
    ):
        for values in stored.variables.values():
            check_shape(values.shape, path)
            if values.ndim < 2:
                values.load()  # Older xarray cannot index a classic file's texts before they are loaded.
        if stored.attrs.get("arcuate_format", FORMAT_VERSION) > FORMAT_VERSION:
            raise InputError(f"{path} was written by a newer arcuate. Upgrade this one.")
        matrices = [str(name) for name, array in stored.items() if array.ndim > 1]
        if variable is not None:
            check_choice("--variable", variable, matrices)
        elif len(matrices) != 1:
            raise InputError(
                f"{path} holds {listed(matrices) or 'no matrix'}. Save one matrix in it, or choose with --variable."
            )
        stored = stored.set_coords([name for name, array in stored.items() if array.ndim < 2])
        array = stored[variable or matrices[0]]
        # Names that NetCDF does not allow were stored as attributes.
        yield array.rename(
            {name: c.attrs.pop("column") for name, c in array.coords.items() if "column" in c.attrs}
        )


def _indexed(array: xr.DataArray) -> xr.DataArray:
    for dim in array.dims:
        if dim in array.coords and dim not in array.xindexes:
            array = array.set_xindex(str(dim))
    return array


def holds_features(path: Path) -> bool:
    """Whether this is a NetCDF file with a `unit` dimension."""
    import h5netcdf
    import h5py

    if path.suffix != ".nc" or not h5py.is_hdf5(path):
        return False
    with reading(path, "a NetCDF file"), h5netcdf.File(path) as stored:
        return "unit" in stored.dimensions


def read_netcdf_features(path: Path) -> xr.DataArray:
    with _opened(path, None) as array:
        features = _indexed(array.load()).drop_encoding()
    attrs = {
        key: value.item() if isinstance(value, np.generic) else value for key, value in features.attrs.items()
    }
    if "presentation" in features.dims:
        features = features.drop_vars("stimulus", errors="ignore")
    known = {"presentation": "stimulus", "neuroid": "unit", "stimulus_id": "stimulus", "sentence": "text"}
    for old, new in known.items():
        if old in features.dims and new not in features.dims:
            features = features.rename({old: new})
        elif old in features.coords and new not in features.coords:
            features = features.assign_coords({new: ("stimulus", features[old].values)}).drop_vars(old)
    return as_labelled(features, "unit").assign_attrs(attrs).rename(None)


def open_netcdf(path: Path, options: ReadingOptions, default: str) -> dict[str, Recording]:
    with _opened(path, options.variable) as stored:
        array = _standard_dims(stored, path)
        check_rows(array.sizes["row"], path)
        rows, voxels = _table(array, "row"), _table(array, "column")
        has_lags = "lag" in array.dims
        people = [str(name) for name in array.participant.values] if "participant" in array.dims else None
    if "stimulus_id" in rows and "stimulus" in rows:
        # In an assembly, `stimulus` is the text.
        rows = (
            rows.drop(columns="stimulus") if "sentence" in rows else rows.rename(columns={"stimulus": "text"})
        )
    if people is not None:
        parts = {name: {"participant": index} for index, name in enumerate(people)}
    elif subject := _participant_coordinate(voxels, options):
        parts = {str(name): {"column": places} for name, places in voxels.groupby(subject).indices.items()}
    else:
        parts = {default: {}}
    several = len(parts) > 1
    if "experiment" in rows:
        rows = _of_experiment(rows, options)
    elif options.experiment is not None:
        raise InputError(f'{path} has no "experiment" coordinate for --experiment. Leave that out.')
    labels = label_table(_with_passages(rows), len(rows))
    recordings = {}
    for name, part in parts.items():
        load = partial(_load, path, options.variable, part, rows.index.to_numpy())
        # Assemblies fill with NaN the experiments that a participant did not do.
        if "experiment" not in rows or load().sizes["voxel"]:
            title = f'{path} (participant "{name}")' if several else str(path)
            recordings[name] = Recording(title, labels, load, (path,), has_lags=has_lags)
    if not recordings:
        raise InputError(f"{path} has no responses to these stimuli: every value is NaN.")
    return recordings


def _participant_coordinate(voxels: pd.DataFrame, options: ReadingOptions) -> str | None:
    """In an assembly, each column belongs to one participant."""
    if "participant" in options.named:
        return find_column(voxels, options.named["participant"])
    return next(iter(columns_for(voxels, PARTICIPANT)), None)


def _standard_dims(array: xr.DataArray, path: Path) -> xr.DataArray:
    """Name the dimensions row, column and perhaps participant and lag, keeping their labels as coordinates."""
    person = next((dim for dim in array.dims if suggests(dim, PARTICIPANT)), None)
    dims = [dim for dim in array.dims if dim != person]
    if len(dims) > 2:
        array = array.squeeze([dim for dim in dims if array.sizes[dim] == 1 and dim != "neuroid"], drop=True)
        dims = [dim for dim in dims if dim in array.dims]
    if lag := next((dim for dim in dims if dim == "lag" or (len(dims) == 3 and suggests(dim, LAG))), None):
        if lag not in array.coords or array[lag].dtype.kind not in "iuf":
            raise InputError(
                f'{path} has no numbers for its dimension "{lag}". Give it the seconds from each onset.'
            )
        array, dims = array.rename({lag: "lag"} if lag != "lag" else {}), [dim for dim in dims if dim != lag]
        array, dims = (array, dims) if len(dims) > 1 else (array.expand_dims("voxel"), [*dims, "voxel"])
    if len(dims) != 2:
        raise InputError(
            f"{path} has the dimensions {listed(array.dims)}. Keep stimuli, voxels, and at most participants and lags: "
            "select or average along the others."
        )
    first, second = (
        dims[::-1] if dims[1] in _ROWS or dims[0] in ("voxel", "neuroid", "channel", "electrode") else dims
    )
    is_named = first in array.coords and array[first].dtype.kind in "OU" and first not in TEXT_COLUMNS
    if is_named and not {"stimulus", "stimulus_id"} & set(array.coords):
        array = array.assign_coords(stimulus=array[first].variable)
    if second in array.coords and "voxel" not in array.coords and array[second].dtype.kind in "OU":
        array = array.assign_coords(voxel=array[second].variable)
    array = array.drop_vars([name for name in ("row", "column") if name in array.coords])
    array = array.swap_dims({first: "row", second: "column"})
    return array.rename({person: "participant"}) if person not in (None, "participant") else array


def _table(array: xr.DataArray, dim: str) -> pd.DataFrame:
    columns = {str(name): coord.values for name, coord in array.coords.items() if coord.dims == (dim,)}
    columns = {
        name: values.astype(str) if values.dtype.kind == "S" else values for name, values in columns.items()
    }
    return pd.DataFrame(columns, range(array.sizes[dim]))


def _of_experiment(rows: pd.DataFrame, options: ReadingOptions) -> pd.DataFrame:
    """The rows of the experiment asked for, else of those that hold the stimuli, in the order shown."""
    experiments = rows.experiment.astype(str)
    if options.experiment is not None:
        rows = rows[experiments == choose_experiment(sorted(set(experiments)), options.experiment)]
    elif options.stimuli is not None:
        known = {*options.stimuli.index, *comparable(options.stimuli.text)}
        wanted = rows.select_dtypes(exclude="number").apply(comparable).isin(known).any(axis=1)
        # Two experiments may share a sentence, so one that holds all the stimuli stands alone.
        counts = experiments[wanted].value_counts()
        if len(counts):
            rows = rows[
                experiments.isin(counts.index[:1] if counts.iloc[0] >= len(options.stimuli) else counts.index)
            ]
    return rows.sort_values(["experiment", "stimulus_num"], kind="stable") if "stimulus_num" in rows else rows


def _with_passages(rows: pd.DataFrame) -> pd.DataFrame:
    if "passage_index" not in rows or "passage" in rows or "experiment" not in rows:
        return rows
    # Passages are numbered anew in each experiment.
    passages = rows.groupby(["experiment", "passage_index"]).ngroup() + 1
    topics = {} if "topic" in rows else {"passage_category": "topic"}
    return rows.assign(passage=passages).rename(columns=topics)


def _load(path: Path, variable: str | None, part: dict[str, Any], rows: np.ndarray) -> xr.DataArray:
    with _opened(path, variable) as stored:
        array = _standard_dims(stored, path)
        if (columns := part.get("column")) is not None:
            # HDF5 reads a span far faster than a list of columns.
            array = array.isel(column=slice(columns[0], columns[-1] + 1))
            part = {"column": columns - columns[0]}
            array.variable.load()
        array = array.isel(part)
        voxels = _table(array, "column")
        values = array.variable.load().transpose("row", ..., "column").values
        lags = array["lag"].values if "lag" in array.dims else None
        attrs = {key: array.attrs[key] for key in ("affine", "grid") if key in array.attrs}
    values = values if np.array_equal(rows, np.arange(len(values))) else values[rows]
    if (
        columns is not None
        and not (measured := ~np.isnan(values).all(axis=tuple(range(values.ndim - 1)))).all()
    ):
        values, voxels = values[..., measured], voxels[measured]
    coords = {name: voxels[name].to_numpy() for name in ("voxel", "i", "j", "k") if name in voxels}
    coords |= {new: voxels[old].to_numpy() - 1 for old, new in _POSITIONS.items() if old in voxels}
    if region := find_column(voxels, "region", "roi"):
        parts = label_table(
            voxels[list(filter(None, [find_column(voxels, "hemisphere", "hemi"), region]))], len(voxels)
        )
        # Left and right may share a name.
        is_shared = parts.iloc[:, 0].groupby(parts[region]).transform("nunique") > 1
        coords["region"] = (
            parts[region].mask(is_shared, parts.iloc[:, 0] + " " + parts[region]).to_numpy(object)
        )
    values = np.require(values, requirements="W")
    matrix = as_matrix(values, path, **coords) if lags is None else as_epochs(values, lags, path, **coords)
    return matrix.assign_attrs(attrs)
