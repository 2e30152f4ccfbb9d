"""Files of named arrays, as NumPy and MATLAB save them: which is the matrix, and which label it."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr

from arcuate.data import columns as roles
from arcuate.data.columns import as_labels, hold_words, plain_name, suggests
from arcuate.data.formats.series_names import story_in
from arcuate.data.lags import LAG, evenly_spaced, lag_unit
from arcuate.data.limits import MAX_ROWS, check_shape
from arcuate.data.recordings import ReadingOptions, Recording, as_epochs, as_matrix, label_table
from arcuate.data.spellings import ABSENT, pair
from arcuate.data.stories.running import stories_of
from arcuate.errors import InputError

MOST_LABELS = 20
_IDS_OR_TEXTS = (*roles.ID_COLUMNS, *roles.TEXT_COLUMNS, "stimuli")
_REGION_LABELS = ("region", "regions", "roi", "rois")
_ABOUT_THE_FILE = re.compile(
    r"(?i)sub|participant|note|date|descr|version|author|comment|info|readme|task|units"
)


@dataclass(frozen=True)
class Variable:
    """An array, or a field at any depth, named as in ``results.trials.id``. Some objects cannot be `read`."""

    shape: tuple[int, ...]
    numeric: bool
    read: Callable[[], np.ndarray] | None


def _field(name: str) -> str:
    return plain_name(name.rpartition(".")[2])


def _is_named_as_labels(name: str) -> bool:
    of_rows = (roles.RUN, roles.SESSION, roles.REPETITION, roles.TRIAL, roles.ONSET, *roles.OF_THE_DESIGN)
    return _field(name) in (*_IDS_OR_TEXTS, *_REGION_LABELS, "topic") or suggests(_field(name), *of_rows)


def open_variables(
    variables: Mapping[str, Variable],
    path: Path,
    options: ReadingOptions,
    default: str,
    *,
    take_all: bool = False,
) -> dict[str, Recording]:
    """A recording for each matrix that is chosen. Several are named after their variables."""
    shapes = {
        name: variable.shape for name, variable in variables.items() if variable.numeric and variable.shape
    }
    if options.continuous and options.stimuli is not None and options.variable is None:
        stories = list(stories_of(options.stimuli).unique())
        if of_stories := {name: shape for name, shape in shapes.items() if story_in(name, stories)[0]}:
            return {name: _open(variables, name, path, options, several=True) for name in of_stories}
    chosen = choose_variables(shapes, path, options.variable, take_all=take_all)
    return {
        name if len(chosen) > 1 else default: _open(variables, name, path, options, len(chosen) > 1)
        for name in chosen
    }


def choose_variables(
    shapes: Mapping[str, tuple[int, ...]], path: Path, wanted: str | None, *, take_all: bool
) -> list[str]:
    """The matrices to read: those asked for, else the only one, else all if they are named as participants."""
    numeric = list(shapes)
    contents = (
        ", ".join(f'"{name}" ({_size(shapes[name])})' for name in numeric[:12]) or "no array of numbers"
    )
    if wanted is not None:
        fitting = [name for name in numeric if fnmatchcase(name, wanted)]
        # A pattern is for matrices, and not for the vectors that label them.
        if chosen := [name for name in fitting if sum(size > 1 for size in shapes[name]) > 1] or fitting:
            return chosen
        raise InputError(f'--variable "{wanted}" is not in {path}, which holds {contents}.')
    values = [name for name in numeric if not _is_named_as_labels(name) or min((*shapes[name], 1)[:2]) > 1]
    ranks = {name: sum(size > 1 for size in shapes[name]) for name in values}
    chosen = [name for name in values if ranks[name] > 1] or [name for name in values if ranks[name] == 1]
    if not chosen:
        raise InputError(f"{path} holds no matrix of numbers. Save one of stimuli by voxels or units.")
    # A struct of parameters or labels beside the matrix is no rival to it.
    chosen = [name for name in chosen if "." not in name] or chosen
    people = all(re.fullmatch(r"(?i)(s|p|m|sub|subj|subject|participant)[-_]?\d+", name) for name in chosen)
    if len(chosen) > 1 and not people and not take_all:
        raise InputError(
            f"{path} holds several candidates: {contents}. Choose one with --variable, or give it a pattern "
            "such as '*' if each is a participant."
        )
    return chosen


def _size(shape: tuple[int, ...]) -> str:
    return " by ".join(f"{size:,}" for size in shape)


def _open(
    variables: Mapping[str, Variable], key: str, path: Path, options: ReadingOptions, several: bool
) -> Recording:
    variable = variables[key]
    name = f'{path} ("{key}")' if several else str(path)
    check_shape(variable.shape, name)
    vectors, unreadable = _vectors({label: other for label, other in variables.items() if label != key})
    load: Callable[..., xr.DataArray] = partial(_load, variable, name, options.transpose)
    n_rows, n_columns = (*variable.shape, 1)[:2]
    if options.transpose:
        n_rows, n_columns = n_columns, n_rows
    if has_lags := len(variable.shape) == 3 and 0 not in variable.shape:
        axis, lags = _lags(variable.shape, vectors, options, name)
        n_rows, n_columns = variable.shape[0], variable.shape[3 - axis]
        load = partial(_load_epochs, variable, name, axis, lags)
    elif len(variable.shape) > 2 or 0 in variable.shape:
        raise InputError(
            f"{name} holds an array of {_size(variable.shape)}. Save a matrix of stimuli by voxels or units."
        )
    vectors |= {} if several else _whole_columns(variables, key, n_rows)
    of_regions = [
        label for label in vectors if _field(label) in _REGION_LABELS and len(vectors[label]) == n_columns
    ]
    of_rows = [label for label in vectors if len(vectors[label]) == n_rows and label not in of_regions]
    for label in vectors.keys() - {*of_rows, *of_regions}:
        _refuse_other_length(label, vectors[label], name, (n_rows, n_columns), options.stimuli, bool(of_rows))
    fields = [label.rpartition(".")[2] for label in of_rows]
    table = {
        field if fields.count(field) == 1 else label: vectors[label]
        for field, label in zip(fields, of_rows, strict=True)
    }
    expected = (
        None
        if options.stimuli is None or options.trials or options.continuous or has_lags
        else len(options.stimuli)
    )
    if not table and n_rows != expected == n_columns:
        raise InputError(
            f"{name} has {n_rows:,} rows and {n_columns:,} columns, but there are {expected:,} stimuli. "
            "If its columns are the stimuli, pass --transpose=True or save it the other way round."
        )
    if has_lags and not table and options.stimuli is not None and n_rows != len(options.stimuli) == n_columns:
        raise InputError(
            f"{name} holds an array of {_size(variable.shape)}, and there are {n_columns:,} stimuli. Save it with the "
            "stimuli first: for EEGLAB's data, as permute(EEG.data, [3 1 2])."
        )
    region = vectors[of_regions[0]].to_numpy(dtype=object) if of_regions else None
    aside = [] if several else [label for label in variables if label not in (key, *of_rows, *of_regions)]
    aside = [label for label in aside if not (has_lags and suggests(_field(label), LAG))]
    labels = label_table(table, n_rows)
    return Recording(
        name, labels, partial(load, region), (path,), aside=aside, unreadable=unreadable, has_lags=has_lags
    )


def _lags(
    shape: tuple[int, ...], vectors: dict[str, pd.Series], options: ReadingOptions, name: str
) -> tuple[int, np.ndarray]:
    """The axis of an array's lags, and their values, which are taken out of `vectors`. As in MNE, they come last."""
    axis = 1 if options.transpose else 2
    named = [label for label in vectors if suggests(_field(label), LAG) and len(vectors[label]) in shape[1:]]
    if named:
        lags = pd.to_numeric(vectors.pop(named[0]), errors="coerce").to_numpy()
        return axis if shape[axis] == len(lags) else 3 - axis, lags
    if not options.interval or None not in options.start:
        raise InputError(
            f"{name} holds an array of {_size(shape)}. Save a matrix of stimuli by voxels or units. If these are "
            'epochs, of stimuli by channels by lags, save the lags beside them as "times", or pass --rate and --start.'
        )
    if lag_unit(first := options.start[None]) == "ms":
        raise InputError(
            f"The epochs of {name} cannot begin at {first:g} s. Give seconds, as in --start={first / 1000:g}."
        )
    return axis, evenly_spaced(options.start[None], options.interval, shape[axis])


def _load_epochs(
    variable: Variable, name: str, axis: int, lags: np.ndarray, region: np.ndarray | None
) -> xr.DataArray:
    assert variable.read is not None
    return as_epochs(np.moveaxis(variable.read().reshape(variable.shape), axis, 1), lags, name, region=region)


def _vectors(variables: Mapping[str, Variable]) -> tuple[dict[str, pd.Series], list[str]]:
    """Every vector as strings, with each column of a matrix of words; and the objects that may hide more."""
    vectors, unreadable = {}, []
    for name, variable in variables.items():
        if variable.read is None:
            unreadable += [] if _ABOUT_THE_FILE.search(_field(name)) else [name]
        elif not variable.numeric or sum(size > 1 for size in variable.shape) <= 1:
            values = np.atleast_1d(np.squeeze(variable.read()))
            if values.ndim == 1 and len(values) <= MAX_ROWS:
                vectors[name] = as_labels(pd.Series(values).infer_objects())
            elif values.ndim == 2:
                columns = values.T if len(values) > values.shape[1] else values
                vectors |= {
                    f"{name}_{n}": as_labels(pd.Series(column).infer_objects())
                    for n, column in enumerate(columns, 1)
                }
    return vectors, unreadable


def _whole_columns(variables: Mapping[str, Variable], key: str, n_rows: int) -> dict[str, pd.Series]:
    """The columns of whole numbers in narrow matrices beside the values, such as FieldTrip's `trialinfo`."""
    found: dict[str, pd.Series] = {}
    for name, variable in variables.items():
        is_narrow = (
            len(variable.shape) == 2 and variable.shape[0] == n_rows and 1 < variable.shape[1] <= MOST_LABELS
        )
        if name != key and variable.numeric and variable.read and is_narrow:
            columns = enumerate(variable.read().reshape(variable.shape).T, 1)
            found |= {
                f"{name}_{n}": as_labels(column) for n, column in columns if (column == column.round()).all()
            }
    return found


def _refuse_other_length(
    label: str,
    values: pd.Series,
    name: str,
    shape: tuple[int, int],
    stimuli: pd.DataFrame | None,
    labelled: bool,
) -> None:
    """Ids or texts that do not fit the rows must not leave them to position."""
    known = [] if stimuli is None or not hold_words(values) else [stimuli.index.to_series(), stimuli.text]
    are_stimuli = any(np.mean(pair(values, labels).of_rows != ABSENT) > 1 / 2 for labels in known)
    if (
        (are_stimuli or _field(label) in _IDS_OR_TEXTS)
        and len(values) > 1
        and (not labelled or len(values) == shape[1])
    ):
        advice = "Pass --transpose=True." if len(values) == shape[1] else "Give one for each row."
        raise InputError(f'{name} has {shape[0]:,} rows, but {len(values):,} labels in "{label}". {advice}')


def _load(variable: Variable, name: str, transpose: bool, region: np.ndarray | None) -> xr.DataArray:
    assert variable.read is not None
    values = variable.read().reshape(variable.shape[0], -1)
    return as_matrix(values.T if transpose else values, name, region=region)
