"""What every reader of numbers gives: the labels of the rows now, and the values on demand."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from fnmatch import translate
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from arcuate.data import columns as roles
from arcuate.data.columns import (
    as_labels,
    columns_for,
    determines,
    find_columns,
    named_column,
    one_spelling,
    suggests,
)
from arcuate.data.lags import as_columns
from arcuate.errors import InputError, listed

_NAMED_ROLES = {"participant": roles.PARTICIPANT, "run": roles.RUN, "repetition": roles.REPETITION}


@dataclass(frozen=True, kw_only=True)
class ReadingOptions:
    """How to read the files. `read_brain` describes each."""

    stimuli: pd.DataFrame | None = None
    text: str | None = None
    id: str | None = None
    match: Sequence[str] = ()
    columns: Sequence[str] = ()
    ignore: Sequence[str] = ()
    #: The columns that the user named for the participant, run, repetition and region.
    named: Mapping[str, str] = field(default_factory=dict)
    centre_runs: bool = True
    variable: str | None = None
    transpose: bool = False
    experiment: str | None = None
    trials: str | None = None
    mask: str | None = None
    atlas: str | None = None
    atlas_labels: str | None = None
    atlas_map: str | None = None
    localiser: str | None = None
    top: float | None = None
    anatomy: str | None = None
    #: The seconds between samples, and the time of the first: for each story, or under None for all.
    interval: float | None = None
    start: Mapping[str | None, float] = field(default_factory=dict)
    confounds: Sequence[str] = ()
    zeros: str = "auto"
    #: Whether the rows are known to be samples.
    continuous: bool = False

    @property
    def labels(self) -> list[str]:
        """The columns that the user said are no values."""
        keys = [entry.partition("=")[0] for entry in self.match]
        return [*keys, *self.ignore, *self.named.values(), *filter(None, [self.text, self.id])]


@dataclass(frozen=True)
class Recording:
    """One participant's matrix, or one model's.

    Attributes
    ----------
    name : str
        The file, for messages.
    labels : DataFrame of strings
        A row for each row of the matrix, with all that the file says of it, under the file's own names.
    load : callable
        Gives a new DataArray (stimulus, voxel) of floats, with coordinates on `voxel` only.
    trials : bool
        Whether the rows are known to be presentations, so that a stimulus may have several.
    columns : list of str, or None
        For a table, the names of its columns of values.
    sites : DataFrame or None
        For a long table, which has one column of values, each row's `voxel` and perhaps `region`. Any table
        may give each row a `lag`.
    aside : list of str
        What the file holds that is neither values nor labels.
    unreadable : list of str
        What may label the rows, but cannot be read.
    doubtful : list of str
        The columns of values that may as well be counts or codes.
    value_column : str
        For a long table that was widened, the column that its values came from.
    has_lags : bool
        Whether the columns have a `lag`, as `as_columns` gives them.
    interval : float or None
        The seconds between rows, where the file says that they are samples.
    templates : dict
        The files that its maps take after and are drawn on, as a `Space` has them.
    """

    name: str
    labels: pd.DataFrame
    load: Callable[[], xr.DataArray]
    files: tuple[Path, ...]
    trials: bool = False
    note: str = ""
    columns: Sequence[str] | None = None
    sites: pd.DataFrame | None = None
    aside: Sequence[str] = ()
    unreadable: Sequence[str] = ()
    doubtful: Sequence[str] = ()
    value_column: str = ""
    has_lags: bool = False
    interval: float | None = None
    templates: Mapping[str, Any] = field(default_factory=dict)

    def take(self, rows: np.ndarray) -> "Recording":
        return replace(
            self,
            labels=self.labels.iloc[rows].reset_index(drop=True),
            sites=None if self.sites is None else self.sites.iloc[rows].reset_index(drop=True),
            load=partial(_load_part, self.load, stimulus=rows),
        )

    def without(self, columns: Collection[str], *, aside: bool = True) -> "Recording":
        """Without some of a table's columns of values."""
        names = pd.Index(self.columns)
        dropped = names.isin(columns)
        return replace(
            self,
            load=partial(_load_part, self.load, voxel=np.flatnonzero(~dropped)),
            columns=list(names[~dropped]),
            aside=[*self.aside, *names[dropped]] if aside else self.aside,
        )

    def picking(self, wanted: Sequence[str]) -> "Recording":
        """With only some columns of an array: by their names or patterns, or else by their numbers from 0."""
        return replace(self, load=partial(_load_columns, self.load, wanted, self.name)) if wanted else self


def _load_columns(load: Callable[[], xr.DataArray], wanted: Sequence[str], name: str) -> xr.DataArray:
    matrix = load()
    names = pd.Series(matrix["voxel"].values).astype(str)
    fits = [(names == pattern) | names.str.match(translate(pattern), case=False) for pattern in wanted]
    for pattern, fitting in zip(wanted, fits, strict=True):
        if not fitting.any():
            raise InputError(
                f'--columns "{pattern}" fits no column of {name}. It has {listed(names.unique(), 12)}.'
            )
    return matrix.assign_coords(voxel=matrix["voxel"].values).isel(voxel=np.flatnonzero(np.any(fits, axis=0)))


def _load_part(load: Callable[[], xr.DataArray], **places: np.ndarray) -> xr.DataArray:
    return load().isel(places)


def label_table(columns: Mapping[Any, Any] | pd.DataFrame, n_rows: int) -> pd.DataFrame:
    return pd.DataFrame({str(name): as_labels(values) for name, values in columns.items()}, range(n_rows))


def as_matrix(values: np.ndarray, name: object, **on_voxel: Any) -> xr.DataArray:
    """Values as a DataArray (stimulus, voxel) of float32 or float64, with coordinates on `voxel`."""
    if values.dtype.kind not in "biuf":
        raise InputError(f"{name} holds values of type {values.dtype}, not real numbers.")
    exact = np.float32 if values.dtype.itemsize <= (4 if values.dtype.kind == "f" else 2) else np.float64
    values = values.astype(exact, copy=False)
    coords = {key: ("voxel", coord) for key, coord in on_voxel.items() if coord is not None}
    return xr.DataArray(
        values[:, None] if values.ndim == 1 else values, dims=("stimulus", "voxel"), coords=coords
    )


def as_epochs(values: np.ndarray, lags: np.ndarray, name: object, **on_voxel: Any) -> xr.DataArray:
    """Values of shape (n_rows, n_lags, n_voxels) as `as_matrix` gives them, with `lag` among the coordinates."""
    floats = as_matrix(values.reshape(len(values), -1), name).values.reshape(values.shape)
    coords = {key: ("voxel", coord) for key, coord in on_voxel.items() if coord is not None}
    return as_columns(xr.DataArray(floats, {"lag": lags, **coords}, ("stimulus", "lag", "voxel")))


def _with_named_roles(labels: pd.DataFrame, named: Mapping[str, str], name: str) -> pd.DataFrame:
    """Give the columns that the user named their role's name, and drop their rivals."""
    for role in _NAMED_ROLES.keys() & named.keys():
        column = named_column(labels, named[role], f"--{role}-column", name)
        rivals = [other for other in columns_for(labels, _NAMED_ROLES[role]) if other != column]
        labels = labels.drop(columns=rivals).rename(columns={column: role})
    return labels


def participant_column(labels: pd.DataFrame) -> str | None:
    """People share stimuli. A "subject" that follows from the stimulus is the sentence's, and a "uid" the row's."""
    for column in columns_for(labels, roles.PARTICIPANT):
        people, others = labels[column], labels.drop(columns=column)
        if people.nunique() == 1 or column.casefold().startswith("participant"):
            return column
        named = find_columns(others, [*roles.ID_COLUMNS, *roles.TEXT_COLUMNS])
        described = [
            name for name in others if roles.hold_words(others[name]) or suggests(name, *roles.OF_THE_DESIGN)
        ]
        stimuli = [others[name] for name in named] or (
            [pd.Series(roles.row_codes(others[described]))] if described else []
        )
        has_even_shares = people.value_counts().nunique() == 1 and not people.is_unique
        if any(not determines(naming, people) for naming in stimuli) or (has_even_shares and not stimuli):
            return column
    return None


def by_participant(
    recording: Recording, default: str, options: ReadingOptions, *, only_one: bool = False
) -> dict[str, Recording]:
    """Give the labels their roles, and split the rows among their participants, unless they are `only_one`'s."""
    ignored = find_columns(recording.labels, options.ignore)
    named = {role: name for role, name in options.named.items() if role != "participant" or not only_one}
    labels = _with_named_roles(recording.labels.drop(columns=ignored), named, recording.name)
    recording = replace(recording, labels=labels, aside=[*recording.aside, *ignored])
    if only_one or (column := participant_column(labels)) is None:
        return {default: recording}
    if (labels[column] == "").any():
        raise InputError(
            f'{recording.name} has rows with nothing in "{column}", which was taken for the participant. '
            "Name one in every row."
        )
    recording = replace(recording, labels=labels.drop(columns=column))
    return {
        str(name): replace(
            recording.take(rows), name=f'{recording.name} (participant "{name}", by "{column}")'
        )
        for name, rows in labels.groupby(one_spelling(labels[column]), sort=False).indices.items()
    }
