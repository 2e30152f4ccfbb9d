"""What every reader of numbers gives: the labels of the rows now, and the values on demand."""

import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np
import pandas as pd
import xarray as xr
from isal.isal_zlib import error as inflate_error

from arcuate.data.columns import TEXT_COLUMNS, as_strings, find_column, id_column, one_spelling, plain_name
from arcuate.errors import InputError

PARTICIPANT_COLUMNS = (
    "participant",
    "participant_id",
    "subject",
    "subject_id",
    "subj",
    "sub",
    "target_uid",
    "uid",
)
RUN_COLUMNS = ("run", "run_id", "run_index", "run_number", "scanner_run")
SESSION_COLUMNS = ("session", "session_id", "ses")
# With one of these in the table, a row is a presentation and a stimulus may recur.
TRIAL_COLUMNS = (
    "repetition",
    "rep",
    "repeat",
    "trial",
    "trial_index",
    "trial_number",
    "presentation",
    "onset",
)
ROW_NUMBERS = "row numbers"
NOT_GIVEN = ("", "n/a")


@dataclass(frozen=True)
class Options:
    """How to read the files. `read_brain` describes each."""

    stimuli: pd.DataFrame | None = None
    columns: Sequence[str] = ()
    variable: str | None = None
    transpose: bool = False
    experiment: str | None = None
    trials: str | None = None
    mask: str | None = None
    atlas: str | None = None
    atlas_labels: str | None = None


@dataclass(frozen=True)
class Recording:
    """One participant's matrix, or one model's.

    Attributes
    ----------
    name : str
        The file, for messages.
    labels : DataFrame
        A row for each row of the matrix, with those of `stimulus`, `text`, `run` and `participant` that
        are known, and any other columns of the stimuli. `blank` marks rows with nothing in them.
    load : callable
        Gives a new DataArray (stimulus, voxel) of floats, with coordinates on `voxel` only.
    trials : bool
        Whether the rows are presentations, so that a stimulus may have several.
    """

    name: str
    labels: pd.DataFrame
    load: Callable[[], xr.DataArray]
    files: tuple[Path, ...]
    trials: bool = False
    note: str = ""


def no_labels(n_rows: int) -> pd.DataFrame:
    return pd.DataFrame(index=pd.RangeIndex(n_rows))


def has_trials(table: pd.DataFrame) -> bool:
    return find_column(table, *TRIAL_COLUMNS, *RUN_COLUMNS, *SESSION_COLUMNS) is not None


def standard_labels(table: pd.DataFrame) -> pd.DataFrame:
    """Give the columns for id, text, run and participant the names that `Recording` uses."""
    table = table.reset_index(drop=True)
    found = {
        "stimulus": id_column(table),
        "text": find_column(table, *TEXT_COLUMNS),
        "run": find_column(table, *RUN_COLUMNS),
        "participant": find_column(table, *PARTICIPANT_COLUMNS),
    }
    known = {
        name: table[column].astype(str).fillna("") for name, column in found.items() if column is not None
    }
    labels = table.drop(columns=[column for column in found.values() if column is not None]).assign(**known)
    if "participant" in labels:
        labels["participant"] = one_spelling(labels.participant)
    if "run" in labels and (session := find_column(table, *SESSION_COLUMNS)):
        # Runs are numbered anew in each session.
        labels["run"] = [f"{s}-{run}" for s, run in zip(as_strings(table[session]), labels.run, strict=True)]
    return labels


def trial_keys(labels: pd.DataFrame) -> list[str]:
    """The columns that together single out a presentation."""
    of_trials = {"run", *TRIAL_COLUMNS, *SESSION_COLUMNS}
    return [
        "stimulus" if "stimulus" in labels else "text",
        *(n for n in labels if plain_name(n) in of_trials),
    ]


def refuse_mixing(recording: Recording, keys: list[str]) -> None:
    """Rows that share `keys` get averaged, which is wrong if a column of words tells them apart."""
    labels = recording.labels[recording.labels.duplicated(keys, keep=False)]
    for column in labels.columns.difference([*keys, "text", "blank"]):
        differs = labels.groupby(keys)[column].transform("nunique") > 1
        if differs.any() and not labels[column].str.isdigit().all():
            raise InputError(
                f'{recording.name} has several rows for "{labels[keys[0]][differs].iloc[0]}", which differ in '
                f'"{column}". Keep one value of it, or name it "participant", "region" or "repetition".'
            )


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


def by_participant(recording: Recording, default: str) -> dict[str, Recording]:
    """Split a recording whose rows belong to several participants."""
    if "participant" not in recording.labels:
        return {default: recording}
    if (recording.labels.participant == "").any():
        raise InputError(f"{recording.name} has rows without a participant. Name one in every row.")
    groups = recording.labels.groupby("participant", sort=False)
    return {
        str(name): replace(
            recording,
            name=f'{recording.name} (participant "{name}")',
            labels=rows.drop(columns="participant").reset_index(drop=True),
            load=partial(_load_rows, recording.load, rows.index.to_numpy()),
        )
        for name, rows in groups
    }


def _load_rows(load: Callable[[], xr.DataArray], rows: np.ndarray) -> xr.DataArray:
    return load().isel(stimulus=rows)


@contextmanager
def reading(path: Path, kind: str, *errors: type[Exception]) -> Iterator[None]:
    """Turn the many ways in which libraries fail on a damaged file into one message."""
    failures: tuple[Any, ...] = (
        OSError,
        EOFError,
        ValueError,
        BadZipFile,
        zlib.error,
        inflate_error,
        *errors,
    )
    try:
        yield
    except InputError:
        raise
    except failures as error:
        cause = " ".join(str(error).split())[:120]
        raise InputError(
            f"{path} is cut off, or is not {kind} ({cause}). Copy or download it again."
        ) from None
