"""Reading stimuli, responses and features."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from arcuate.errors import InputError

if TYPE_CHECKING:
    import pandas as pd
    import xarray as xr

    from arcuate.data.brain import Brain


def read_stimuli(path: str | Path, *, where: Sequence[str] = (), base: str = "base") -> pd.DataFrame:
    """Read stimuli from a table, or from a text file with one per line.

    Parameters
    ----------
    path : str or Path
        A CSV, TSV, Excel, Parquet or text file, a MATLAB or NetCDF file that holds its own sentences, or the
        name of a dataset or of built-in items.
    where : list of str
        Keep only the stimuli that meet conditions such as reversible=True or topic!=music.
    base : str
        For minimal-pair items with a column per condition, the column of base sentences.

    Returns
    -------
    stimuli : DataFrame
        Indexed by `stimulus`, a string id, with `text` and the file's other columns.
    """
    from arcuate.data.datasets import dataset_named, locate
    from arcuate.data.formats.cells import suffix_of
    from arcuate.data.formats.stimulus_files import read_stimuli_file
    from arcuate.data.selection import select_rows
    from arcuate.data.stimuli import as_stimuli
    from arcuate.data.text.items import BUILT_IN, built_in_items

    dataset = dataset_named(path)
    if str(path) in BUILT_IN and not Path(path).is_file():
        stimuli = as_stimuli(built_in_items(str(path)))
    elif (dataset and dataset.experiment) or suffix_of(Path(path)) in (".mat", ".nc", ".npz"):
        if (carried := read_brain(path).stimuli) is None:
            raise InputError(f"{path} holds no texts. Give the stimuli as a table or a text file.")
        stimuli = carried
    else:
        stimuli = read_stimuli_file(locate(path), base)
    return select_rows(stimuli, where)


def read_brain(
    path: str | Path,
    stimuli: Any = None,
    *,
    columns: Sequence[str] | None = None,
    missing: Literal["error", "drop"] = "error",
    variable: str | None = None,
    transpose: bool = False,
    experiment: str | None = None,
    trials: str | None = None,
    mask: str | None = None,
    atlas: str | None = None,
    atlas_labels: str | None = None,
) -> Brain:
    """Read participants' responses. Their labels are checked now, and their values read when used.

    Parameters
    ----------
    path : str or Path
        A file, a folder with a file or a folder per participant, a pattern with * or {participant}, or the
        name of a dataset. Tables (wide or long), NumPy, MATLAB, NetCDF and NIfTI files are read.
    stimuli : DataFrame, list of str or path, optional
        What the rows are matched to. By default, the texts that the files themselves hold.
    columns : list of str
        The columns of a table that are responses, by name or by a pattern such as 'lang_LH_*'.
        By default, all columns of numbers other than ids and the design.
    missing : {"error", "drop"}
        Whether a participant's missing rows stop the run, or are left out for that participant.
    variable : str
        The matrix to read from a MATLAB, .npz or NetCDF file that holds several, or a workbook's sheet.
    transpose : bool
        The table, or the matrix in a MATLAB or NumPy file, has a column per stimulus, not a row.
    experiment : str
        The experiment to read where the files hold several, such as 384sentences.
    trials : str
        The table that gives each volume's or row's stimulus and run. {participant} stands for each
        participant's name. By default, the events or trials table beside NIfTI images.
    mask : str
        A NIfTI image of the voxels to keep, such as 'sub-{participant}_lang.nii.gz'.
    atlas : str
        What gives each voxel its region: a NIfTI image of labels, which may have {participant} in its
        name, or the name of an atlas in the files of Pereira et al., such as languageLH.
    atlas_labels : str
        A table of the atlas's values and their names. By default, the table named like the atlas.

    Returns
    -------
    brain : mapping of participant to DataArray(stimulus, voxel)
        With `.stimuli`, `.attrs`, and `.presentations(participant)` for rows before they are averaged.
    """
    from arcuate.data.assembling import assemble
    from arcuate.data.datasets import dataset_named, locate
    from arcuate.data.formats.pereira import CITATION, FILE_NAME
    from arcuate.data.formats.sources import open_source
    from arcuate.data.recordings import Options

    dataset = dataset_named(path)
    if dataset is not None and dataset.experiment is None:
        raise InputError(
            f"The dataset {path} has no brain responses. `arcuate datasets` lists those that do."
        )
    table = _as_table(stimuli)
    options = Options(
        table,
        [columns]
        if isinstance(columns, str)
        else [str(name) for name in (() if columns is None else columns)],
        variable,
        transpose,
        dataset.experiment if dataset else experiment and str(experiment),
        *(None if file is None else str(file) for file in (trials, mask, atlas, atlas_labels)),
    )
    recordings = open_source(locate(path), options)
    attrs = {"source": str(path)}
    if dataset or any(FILE_NAME.fullmatch(recording.files[0].name) for recording in recordings.values()):
        attrs["citation"] = dataset.citation if dataset else CITATION
    return assemble(recordings, table, missing, attrs)


def read_features(path: str | Path, stimuli: Any = None) -> xr.DataArray | dict[str, xr.DataArray]:
    """Read features: a matrix of stimuli by units, or a file that arcuate saved.

    Parameters
    ----------
    path : str or Path
        A table of numbers, a NumPy, MATLAB or NetCDF file, or a folder of them.
    stimuli : DataFrame, list of str or path, optional
        What the rows are matched to.

    Returns
    -------
    features : DataArray(..., stimulus, unit)
        Its coordinate `model` is the stored one, else the file's name. A folder, or a file with several
        matrices, gives a mapping of model to features.
    """
    from arcuate.data.formats.feature_files import read_feature_file, read_feature_folder

    place = Path(path).expanduser()
    if place.is_dir():
        return read_feature_folder(place, _as_table(stimuli))
    features = read_feature_file(place, _as_table(stimuli))
    return features if len(features) > 1 else next(iter(features.values()))


def _as_table(stimuli: Any) -> pd.DataFrame | None:
    from arcuate.data.stimuli import as_stimuli

    if isinstance(stimuli, str | Path):
        return read_stimuli(stimuli)
    return None if stimuli is None else as_stimuli(stimuli)
