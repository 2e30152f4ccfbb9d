"""From a file, a folder or a pattern to the recordings in it, whatever their format."""

from dataclasses import replace
from functools import partial
from pathlib import Path

import pandas as pd
import xarray as xr

from arcuate.data.account import named
from arcuate.data.formats import pereira
from arcuate.data.formats.files import check_file, suffix_of
from arcuate.data.formats.folders import (
    FORMATS,
    NETCDF,
    NUMPY,
    TABLES,
    Found,
    by_name,
    by_pattern,
    check_people,
    data_files,
    is_pattern,
    name_of,
    two_readings,
)
from arcuate.data.formats.glmsingle import OTHER_OUTPUTS
from arcuate.data.formats.image_files import images_by_participant, without_overlays
from arcuate.data.formats.images import CIFTI_PARCELS, GLMSINGLE, IMAGES, is_image
from arcuate.data.formats.matlab import matlab_variables
from arcuate.data.formats.mne_objects import MNE_FILES, open_mne_file
from arcuate.data.formats.naming import PLACEHOLDER, entities, files_for, files_under, stem_of
from arcuate.data.formats.netcdf import open_netcdf
from arcuate.data.formats.nifti import open_images
from arcuate.data.formats.numpy_files import numpy_variables
from arcuate.data.formats.parcels import with_parcels
from arcuate.data.formats.response_tables import open_table
from arcuate.data.formats.surfaces import open_parcellated
from arcuate.data.formats.trials import TRIAL_TABLE, fit_trials, read_trials, refuse_other_orders
from arcuate.data.formats.variables import open_variables
from arcuate.data.formats.workbooks import SPREADSHEETS
from arcuate.data.recordings import ReadingOptions, Recording, by_participant
from arcuate.errors import InputError, listed

# Tables are read once and kept, until their files add up to this. Any further ones are read again when used.
KEPT_TABLES_BYTES = 2_000_000_000
_APPLIES_TO = {
    "columns": (*TABLES, *NUMPY, *NETCDF, ".mat", *MNE_FILES),
    "variable": (".mat", ".npz", *NETCDF[:1], *SPREADSHEETS, *NETCDF[1:], ".npy"),
    "transpose": (*NUMPY, ".mat", *TABLES),
    "experiment": (*NETCDF, ".mat"),
    "mask": IMAGES,
    "localiser": IMAGES,
    "atlas": (*IMAGES, *NUMPY, *TABLES, *NETCDF, ".mat"),
}


def open_source(path: Path, options: ReadingOptions) -> tuple[dict[str, Recording], list[str]]:
    """Each participant's recording, with its labels read; and an account of the files that were not used."""
    found: Found | None
    if is_pattern(path):
        folder, files, found = by_pattern(path)
        if found is None and all(map(is_image, files)):
            found = images_by_participant(files, folder, ReadingOptions())
        return _open_named(found or by_name(files, folder), folder, options), []
    if not path.is_dir():
        check_file(path)
        fit = GLMSINGLE.fullmatch(path.name)
        is_nameless = pereira.FILE_NAME.fullmatch(path.name) or (fit and "sub" not in entities(path))
        name = ((fit and fit[1]) or path.resolve().parent.name) if is_nameless else name_of(path)
        return _open_named({name: [path]}, path.parent, options), []
    files = _candidates(path, options)
    if release := [file for file in files if pereira.FILE_NAME.fullmatch(file.name)]:
        check_options(release, options)
        return pereira.open_release(release, path, options), []
    if any(map(is_image, without_overlays(files, options))):
        found = images_by_participant(files, path, options)
        _refuse_arrays_beside_images(found, files, path)
    else:
        found = by_name(data_files(without_overlays(files, options), path), path)
    recordings = _open_all(found, path, options)
    used = {file for recording in recordings.values() for file in recording.files}
    others = [file for file in files if file not in used and file.with_suffix(".img") not in used]
    check_people(recordings, others, path)
    for name, recording in recordings.items():
        if recording.labels.columns.empty and not options.match:
            tables = [
                file
                for file in others
                if suffix_of(file) in TABLES
                and (file.parent in (path, recording.files[0].parent) or name_of(file) == name)
            ]
            refuse_other_orders(tables, len(recording.labels), options.stimuli)
    names = [file.relative_to(path).as_posix() for file in others]
    return recordings, [f"Files not used ({len(names):,}): {named(names, 8)}."] if names else []


def _open_named(found: Found, folder: Path, options: ReadingOptions) -> dict[str, Recording]:
    """The user chose these files, so of those beside them only what is named as their trial table counts."""
    recordings = _open_all(found, folder, options)
    for name, recording in recordings.items():
        if recording.labels.columns.empty and not options.match:
            tables = [
                file
                for file in sorted(recording.files[0].parent.iterdir())
                if suffix_of(file) in TABLES and TRIAL_TABLE.sub("", name_of(file)) in ("", name)
                if TRIAL_TABLE.search(stem_of(file))
            ]
            refuse_other_orders(tables, len(recording.labels), options.stimuli)
    return recordings


def _candidates(folder: Path, options: ReadingOptions) -> list[Path]:
    """The files in a folder, without the stimuli, the trial tables and earlier results."""
    files = files_under(folder)
    results = {file.parent for file in files if file.name == "provenance.json"} - {folder}
    source = None if options.stimuli is None else options.stimuli.attrs.get("source")
    trials = options.trials and options.trials.replace(PLACEHOLDER, "*")
    others = [
        file
        for file in files
        if results.isdisjoint(file.parents)
        and not (source and file.resolve() == Path(source).expanduser().resolve())
        and not (trials and (file.match(trials) or file.resolve() == Path(trials).resolve()))
    ]
    return others or files


def _refuse_arrays_beside_images(found: Found, files: list[Path], folder: Path) -> None:
    """A participant's own folder holds many things. Elsewhere, an array may be somebody's responses."""
    arrays = [
        file
        for file in files
        if suffix_of(file) in (*NUMPY, *NETCDF, ".mat")
        and file.name != "SPM.mat"
        and not (OTHER_OUTPUTS.search(file.name) or is_image(file))
        and not any(name in file.relative_to(folder).as_posix() for name in found)
    ]
    if arrays:
        raise two_readings(folder, [file for some in found.values() for file in some], arrays)


def _open_all(found: Found, folder: Path, options: ReadingOptions) -> dict[str, Recording]:
    files = [file for some in found.values() for file in some]
    check_options(files, options)
    if all(map(is_image, files)):
        opened = open_images(found, folder, options)
        return {
            name: by_participant(recording, name, options, only_one=True)[name]
            for name, recording in opened.items()
        }
    recordings: dict[str, Recording] = {}
    kept_bytes = 0
    for default, (file, *more) in found.items():
        if more:
            raise InputError(
                f'{file} and {more[0]} are both "{default}". Keep one file per participant, with a "run" '
                "column for their runs, or give a pattern that fits only one."
            )
        opened = open_file(file, folder, options, default)
        kept_bytes += file.stat().st_size if suffix_of(file) in TABLES else 0
        for name, recording in opened.items():
            if name in recordings:
                raise InputError(
                    f'{recordings[name].name} and {recording.name} are both "{name}". Remove one.'
                )
            if kept_bytes > KEPT_TABLES_BYTES and len(opened) == 1:
                recording = replace(
                    recording, load=partial(_read_again, file, folder, options, default, name)
                )
            recordings[name] = recording
    return recordings


def _read_again(file: Path, folder: Path, options: ReadingOptions, default: str, name: str) -> xr.DataArray:
    return open_file(file, folder, options, default)[name].load()


def check_options(files: list[Path], options: ReadingOptions) -> None:
    """An option that no file can use is a misunderstanding, and would otherwise pass unnoticed."""
    given = {option: formats for option, formats in _APPLIES_TO.items() if getattr(options, option)}
    for option, formats in (given | ({"region_column": TABLES} if "region" in options.named else {})).items():
        if not any(_read_like(file) in formats for file in files):
            flag = "--" + option.replace("_", "-")
            usual = ", ".join(suffix for suffix in formats[:4] if suffix != ".img")
            raise InputError(f"{flag} is for {usual} files, and does not apply to {files[0]}.")
    if (options.atlas_labels or options.atlas_map or options.anatomy) and _is_pereira(files[0]):
        raise InputError(
            f"{files[0]} names its own regions, and has no affine. Leave out --atlas-labels, --atlas-map and --anatomy."
        )
    if options.anatomy and not options.atlas and not any(map(is_image, files)):
        raise InputError(
            f"--anatomy is for images, or parcels with an --atlas, and does not apply to {files[0]}."
        )


def _read_like(file: Path) -> str:
    return IMAGES[0] if is_image(file) else NUMPY[0] if CIFTI_PARCELS.search(file.name) else suffix_of(file)


def check_format(path: Path) -> str:
    """The ending of a file that can be read."""
    check_file(path)
    suffix = suffix_of(path)
    if suffix in (".pkl", ".pickle", ".pt", ".pth", ".joblib"):
        raise InputError(f"{path} needs pickle, and pickle can run code. Save its matrix with numpy.save.")
    if suffix and suffix not in FORMATS and not is_image(path):
        raise InputError(f'Cannot read {path}: "{suffix}" is not among {listed(FORMATS, 30)}.')
    return suffix


def open_file(path: Path, folder: Path, options: ReadingOptions, default: str) -> dict[str, Recording]:
    recordings: dict[str, Recording] = {}
    for name, recording in _open_format(path, options, default).items():
        if options.atlas and not is_image(path) and not _is_pereira(path):
            recording = with_parcels(recording, name, folder, options)
        if suffix_of(path) not in ("", *TABLES):
            recording = recording.picking(options.columns)
        if options.trials and not is_image(path):
            recording = _with_trials(recording, name, folder, options)
        recordings |= by_participant(
            recording, name, options, only_one=name != default or bool(options.trials)
        )
    return recordings


def _open_format(path: Path, options: ReadingOptions, default: str) -> dict[str, Recording]:
    suffix = check_format(path)
    if is_image(path):
        return open_images({default: [path]}, path.parent, options)
    if CIFTI_PARCELS.search(path.name):
        return {default: open_parcellated(path, continuous=options.continuous)}
    if suffix in NETCDF:
        return open_netcdf(path, options, default)
    if suffix in NUMPY:
        return open_variables(numpy_variables(path), path, options, default)
    if suffix in MNE_FILES:
        return {default: open_mne_file(path)}
    if suffix != ".mat":
        return open_table(path, options, default)
    variables = matlab_variables(path)
    if pereira.is_pereira(variables):
        return {default: pereira.open_pereira(path, variables, options)}
    if options.experiment:
        raise InputError(
            f"{path} is not a file of Pereira et al., and has no experiments. Leave out --experiment."
        )
    return open_variables(variables, path, options, default)


def _is_pereira(path: Path) -> bool:
    """Whether this is a file of Pereira et al., which holds its own atlases."""
    return suffix_of(path) == ".mat" and pereira.is_pereira(matlab_variables(path))


def _with_trials(recording: Recording, participant: str, folder: Path, options: ReadingOptions) -> Recording:
    assert options.trials is not None
    tables = files_for(options.trials, participant, [folder])
    if not tables:
        raise InputError(f'--trials: there is no file {options.trials} for the participant "{participant}".')
    table = pd.concat(read_trials(tables, participant, options), ignore_index=True, join="inner")
    trials = fit_trials(
        table, len(recording.labels), options.stimuli, table_name=tables[0], name=recording.name
    )
    # The file's own labels stay, so that any disagreement shows.
    of_file = recording.labels.rename(
        columns={name: f"{name} ({recording.files[0].name})" for name in trials}
    )
    labels = trials.join(of_file)
    return replace(recording, labels=labels, files=(*recording.files, *tables), trials=True, unreadable=())
