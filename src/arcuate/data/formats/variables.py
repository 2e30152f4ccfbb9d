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

from arcuate.data.columns import ID_COLUMNS, TEXT_COLUMNS, plain_name
from arcuate.data.limits import check_shape
from arcuate.data.recordings import Options, Recording, as_matrix, has_trials, no_labels, standard_labels
from arcuate.errors import InputError

_ROW_LABELS = {
    **dict.fromkeys([*ID_COLUMNS, "stimuli", "ids", "stimulus_ids"], "stimulus"),
    **dict.fromkeys([*TEXT_COLUMNS, "texts"], "text"),
    **{
        name + end: name for name in ("run", "session", "repetition", "passage", "topic") for end in ("", "s")
    },
}
_REGION_LABELS = ("region", "regions", "roi", "rois")


@dataclass(frozen=True)
class Variable:
    shape: tuple[int, ...]
    numeric: bool
    read: Callable[[], np.ndarray]


def open_variables(
    variables: Mapping[str, Variable], path: Path, options: Options, default: str, *, take_all: bool = False
) -> dict[str, Recording]:
    """A recording for each matrix that is chosen. Several are named after their variables."""
    shapes = {
        name: variable.shape for name, variable in variables.items() if variable.numeric and variable.shape
    }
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
        if chosen := [name for name in numeric if fnmatchcase(name, wanted)]:
            return chosen
        raise InputError(f'--variable "{wanted}" is not in {path}, which holds {contents}.')
    values = [name for name in numeric if plain_name(name) not in {*_ROW_LABELS, *_REGION_LABELS}]
    ranks = {name: sum(size > 1 for size in shapes[name]) for name in values}
    chosen = [name for name in values if ranks[name] > 1] or [name for name in values if ranks[name] == 1]
    if not chosen:
        raise InputError(f"{path} holds no matrix of numbers. Save one of stimuli by voxels or units.")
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
    variables: Mapping[str, Variable], key: str, path: Path, options: Options, several: bool
) -> Recording:
    variable = variables[key]
    name = f'{path} ("{key}")' if several else str(path)
    check_shape(variable.shape, name)
    if len(variable.shape) > 2 or 0 in variable.shape:
        raise InputError(
            f"{name} holds an array of {_size(variable.shape)}. Save a matrix of stimuli by voxels or units."
        )
    n_rows, n_columns = (*variable.shape, 1)[:2][:: -1 if options.transpose else 1]
    table, region = no_labels(n_rows), None
    for label, other in variables.items():
        role = _ROW_LABELS.get(plain_name(label))
        if label == key or (role is None and plain_name(label) not in _REGION_LABELS):
            continue
        check_shape(other.shape, name)
        strings = _as_strings(other.read())
        if role is None:
            region = np.array(strings, dtype=object) if len(strings) == n_columns else None
        elif len(strings) == n_rows:
            table[role] = strings
        elif role in ("stimulus", "text"):
            advice = "Pass --transpose." if len(strings) == n_columns else "Give one for each row."
            raise InputError(
                f'{name} has {n_rows:,} rows, but {len(strings):,} labels in "{label}". {advice}'
            )
    expected = None if options.stimuli is None or options.trials else len(options.stimuli)
    if not len(table.columns) and n_rows != expected == n_columns:
        raise InputError(
            f"{name} has {n_rows:,} rows and {n_columns:,} columns, but there are {expected:,} stimuli. "
            "If its columns are the stimuli, pass --transpose or save it the other way round."
        )
    load = partial(_load, variable, name, options.transpose, region)
    return Recording(name, standard_labels(table), load, (path,), has_trials(table))


def _as_strings(values: np.ndarray) -> list[str]:
    flat = np.ravel(values)
    if flat.dtype.kind == "f" and np.isfinite(flat).all() and (flat == flat.round()).all():
        flat = flat.astype(int)
    return pd.Series(flat).astype(str).str.strip().tolist()


def _load(variable: Variable, name: str, transpose: bool, region: np.ndarray | None) -> xr.DataArray:
    values = variable.read().reshape(variable.shape[0], -1)
    return as_matrix(values.T if transpose else values, name, region=region)
