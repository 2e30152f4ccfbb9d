"""From a file, a folder or a pattern to the recordings in it, whatever their format."""

import os
import re
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import pandas as pd

from arcuate.data.formats import pereira
from arcuate.data.formats.cells import check_file, suffix_of
from arcuate.data.formats.matlab import matlab_variables
from arcuate.data.formats.naming import PLACEHOLDER, entities, expand, files_for, files_under, stem_of
from arcuate.data.formats.netcdf import open_netcdf
from arcuate.data.formats.nifti import images_by_participant, is_image, open_images
from arcuate.data.formats.numpy_files import numpy_variables
from arcuate.data.formats.response_tables import open_table
from arcuate.data.formats.trials import fit_trials, read_trials
from arcuate.data.formats.variables import open_variables
from arcuate.data.formats.workbooks import SPREADSHEETS
from arcuate.data.recordings import Options, Recording
from arcuate.errors import InputError, listed

TABLES = (".csv", ".tsv", ".tab", ".txt", ".dat", ".1d", ".parquet", *SPREADSHEETS)
NUMPY = (".npy", ".npz")
NETCDF = (".nc", ".nc4", ".netcdf")
FORMATS = (*TABLES, *NUMPY, *NETCDF, ".mat", ".nii")
_NOT_RESPONSES = re.compile(r"(?i)^(readme|licen[cs]e|notes|stimuli|participants$)|(^|[_-])(events|trials)$")
_APPLIES_TO = {
    "columns": TABLES,
    "variable": (".mat", ".npz", *NETCDF[:1], *SPREADSHEETS, *NETCDF[1:]),
    "transpose": (*NUMPY, ".mat", *TABLES),
    "experiment": (*NETCDF, ".mat"),
    "mask": (".nii",),
    "atlas": (".nii", ".mat"),
    "atlas_labels": (".nii",),
}


def open_source(path: Path, options: Options) -> dict[str, Recording]:
    """Each participant's recording, with its labels read and its values not yet."""
    if not path.exists() and re.search(r"[*?\[]|\{participant\}", str(path)):
        folder, found = _by_pattern(path)
    elif path.is_dir():
        folder, files = path, files_under(path)
        if release := [file for file in files if pereira.FILE_NAME.fullmatch(file.name)]:
            _check_options(release, options)
            return pereira.open_release(release, folder, options)
        found = images_by_participant(files, folder, options) if any(map(is_image, files)) else {}
        found = found or _by_name(data_files(files, folder), folder)
    else:
        check_file(path)
        official = pereira.FILE_NAME.fullmatch(path.name)
        folder, found = path.parent, {path.resolve().parent.name if official else _name_of(path): [path]}
    files = [file for some in found.values() for file in some]
    _check_options(files, options)
    if all(map(is_image, files)):
        return open_images(found, folder, options)
    recordings: dict[str, Recording] = {}
    for default, some in found.items():
        if len(some) > 1:
            raise InputError(
                f'{some[0]} and {some[1]} are both "{default}". Keep one file per participant, or pick them '
                f"with a pattern such as '{folder}/*{some[0].suffix}'."
            )
        for name, recording in _open_file(some[0], options, default).items():
            if name in recordings:
                raise InputError(
                    f'{recordings[name].name} and {recording.name} are both "{name}". Remove one.'
                )
            recordings[name] = _with_trials(recording, name, folder, options) if options.trials else recording
    return recordings


def data_files(files: list[Path], folder: Path) -> list[Path]:
    """The files of numbers at the top of a folder or, if it has none, in its subfolders."""
    known = [
        file for file in files if suffix_of(file) in FORMATS and not _NOT_RESPONSES.search(stem_of(file))
    ]
    if not known:
        raise InputError(f"{folder} has no file of values. These endings are read: {listed(FORMATS, 20)}.")
    return [file for file in known if file.parent == folder] or known


def _name_of(file: Path) -> str:
    return f"sub-{entities(file)['sub']}" if "sub" in entities(file) else stem_of(file)


def _by_name(files: list[Path], folder: Path) -> dict[str, list[Path]]:
    """Files are named after their participants, unless they lie in a folder each."""
    tops = {file.relative_to(folder).parts[0] for file in files if file.parent != folder}
    found = defaultdict(list)
    for file in files:
        found[file.relative_to(folder).parts[0] if len(tops) > 1 else _name_of(file)].append(file)
    return dict(found)


def _by_pattern(pattern: Path) -> tuple[Path, dict[str, list[Path]]]:
    files = [file for file in expand(str(pattern).replace(PLACEHOLDER, "*")) if file.is_file()]
    if not files:
        raise InputError(f"No file fits the pattern {pattern}. Check it and the working folder.")
    folder = Path(os.path.commonpath([file.parent for file in files]))
    if PLACEHOLDER not in str(pattern):
        images = all(map(is_image, files))
        return folder, images_by_participant(files, folder, Options()) if images else _by_name(files, folder)
    shape = re.escape(pattern.as_posix()).replace(re.escape(PLACEHOLDER), "(?P<name>[^/]+?)", 1)
    shape = shape.replace(re.escape(PLACEHOLDER), "(?P=name)").replace(r"\*\*/", "(.*/)?")
    shape = shape.replace(r"\*", "[^/]*").replace(r"\?", "[^/]").replace(r"\[", "[").replace(r"\]", "]")
    found = defaultdict(list)
    for file in files:
        if fit := re.fullmatch(shape, file.as_posix()):
            found[("sub-" if f"sub-{PLACEHOLDER}" in str(pattern) else "") + fit["name"]].append(file)
    if not found:
        raise InputError(f"No file fits the pattern {pattern} with the same participant in each place.")
    return folder, dict(found)


def _check_options(files: list[Path], options: Options) -> None:
    """An option that no file can use is a misunderstanding, and would otherwise pass unnoticed."""
    for option, formats in _APPLIES_TO.items():
        if getattr(options, option) and not any(suffix_of(file) in formats for file in files):
            flag = "--" + option.replace("_", "-")
            raise InputError(
                f"{flag} is for {', '.join(formats[:4])} files, and does not apply to {files[0]}."
            )


def check_format(path: Path) -> str:
    """The ending of a file that can be read."""
    check_file(path)
    suffix = suffix_of(path)
    if suffix in (".pkl", ".pickle", ".pt", ".pth", ".joblib"):
        raise InputError(f"{path} needs pickle, and pickle can run code. Save its matrix with numpy.save.")
    if suffix and suffix not in FORMATS:
        raise InputError(f'Cannot read {path}: "{suffix}" is not among {listed(FORMATS, 20)}.')
    return suffix


def _open_file(path: Path, options: Options, default: str) -> dict[str, Recording]:
    suffix = check_format(path)
    if suffix in NETCDF:
        return open_netcdf(path, options, default)
    if suffix in NUMPY:
        return open_variables(numpy_variables(path), path, options, default)
    if suffix == ".nii":
        return open_images({default: [path]}, path.parent, options)
    if suffix != ".mat":
        return open_table(path, options, default)
    variables = matlab_variables(path)
    if pereira.is_pereira(variables):
        return {default: pereira.open_pereira(path, variables, options)}
    if options.atlas:
        raise InputError(f'{path} has no atlases for --atlas. Give its voxels a cell array named "region".')
    return open_variables(variables, path, options, default)


def _with_trials(recording: Recording, participant: str, folder: Path, options: Options) -> Recording:
    if not options.trials or is_image(recording.files[0]):
        return recording
    if {"stimulus", "text"} & set(recording.labels):
        raise InputError(f"{recording.name} labels its own rows, so --trials does not apply.")
    tables = files_for(options.trials, participant, [folder])
    if not tables:
        raise InputError(f'--trials: there is no file {options.trials} for the participant "{participant}".')
    table = pd.concat(read_trials(tables, participant, options.stimuli), ignore_index=True, join="inner")
    labels = fit_trials(
        table, len(recording.labels), options.stimuli, table_name=tables[0], name=recording.name
    )
    return replace(recording, labels=labels, files=(*recording.files, *tables), trials=True)
