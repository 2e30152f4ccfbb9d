"""Trial tables, which say what each volume or row of a participant's responses stands for."""

import re
from collections.abc import Sequence
from pathlib import Path, PurePath

import pandas as pd

from arcuate.data.columns import as_strings, find_column
from arcuate.data.formats.naming import entities, stem_of
from arcuate.data.formats.tables import read_table
from arcuate.data.matching import comparable
from arcuate.data.recordings import NOT_GIVEN, SESSION_COLUMNS, standard_labels
from arcuate.errors import InputError

FILE_COLUMNS = ("file", "filename", "file_name", "image", "path", "beta_file")
_SMALL_TABLE_BYTES = 5_000_000


def read_trials(paths: Sequence[Path], participant: str, stimuli: pd.DataFrame | None) -> list[pd.DataFrame]:
    """The participant's rows of each table, labelled as a `Recording` is."""
    tables = []
    for path in paths:
        table = _own_rows(standard_labels(read_table(path)), participant, path)
        if "stimulus" not in table and "text" not in table and (names := _bids_names(table, stimuli)):
            table["stimulus"] = names
        run = run_of(path)
        if run is not None and "run" not in table:
            table["run"] = run
        elif "run" in table and "ses" in entities(path) and not find_column(table, *SESSION_COLUMNS):
            table["run"] = entities(path)["ses"] + "-" + table.run
        tables.append(table)
    return tables


def run_of(path: Path) -> str | None:
    """The run that a BIDS name gives, with its session, since runs are numbered anew in each."""
    named = entities(path)
    return "-".join(named[key] for key in ("ses", "run") if key in named) if "run" in named else None


def _own_rows(table: pd.DataFrame, participant: str, path: Path) -> pd.DataFrame:
    if "participant" not in table:
        return table

    def plain(name: str) -> str:
        # A spreadsheet turns 01 into 1.
        return name.removeprefix("sub-").lstrip("0")

    own = table.participant.map(plain) == plain(participant)
    if not own.any() and (table.participant.nunique() > 1 or re.search(r"\d", participant)):
        raise InputError(
            f'{path} has no rows for the participant "{participant}". Add them, or correct the name.'
        )
    return (table[own] if own.any() else table).drop(columns="participant").reset_index(drop=True)


def _bids_names(table: pd.DataFrame, stimuli: pd.DataFrame | None) -> list[str] | None:
    """Of BIDS's `stim_file` and `trial_type`, the one that names the most stimuli."""
    candidates = []
    if column := find_column(table, "stim_file"):
        files = as_strings(table[column])
        candidates += [[file if file in NOT_GIVEN else PurePath(file).stem for file in files], files]
    if column := find_column(table, "trial_type"):
        candidates.append(as_strings(table[column]))
    known = set() if stimuli is None else {*stimuli.index, *comparable(stimuli.text)}
    varied = [names for names in candidates if len(set(names) - set(NOT_GIVEN)) > 1]
    return max(varied, key=lambda names: (len(known & set(comparable(names))), len(set(names))), default=None)


def fit_trials(
    table: pd.DataFrame, count: int, stimuli: pd.DataFrame | None, *, table_name: object, name: object
) -> pd.DataFrame:
    """The table's rows for `count` estimates. Events such as fixations may have a row and no estimate."""
    if len(table) == count:
        return table
    key = next((column for column in ("stimulus", "text") if column in table), None)
    if key is not None:
        choices = [~table[key].isin(NOT_GIVEN).to_numpy()]
        if stimuli is not None:
            known = {*stimuli.index, *comparable(stimuli.text)}
            choices.append(pd.Series(comparable(table[key])).isin(known).to_numpy())
        for rows in choices:
            if rows.sum() == count:
                return table[rows].reset_index(drop=True)
    raise InputError(
        f"{name} has {count:,} estimates, but {table_name} lists {len(table):,} trials. It takes one estimate "
        "per trial, in the table's order; a time series needs a first-level model first."
    )


def refuse_other_orders(tables: Sequence[Path], count: int, stimuli: pd.DataFrame | None) -> None:
    """Volumes must not be read by position if a table beside them lists as many trials in another order."""
    for path in tables:
        if path.stat().st_size > _SMALL_TABLE_BYTES:
            continue
        try:
            (table,) = read_trials([path], "", stimuli)
        except InputError:
            continue
        key = next((name for name in ("text", "stimulus") if name in table), None)
        if key is None or len(table) != count:
            continue
        orders = [] if stimuli is None else [list(stimuli.index), comparable(stimuli.text)]
        if comparable(table[key]) not in orders:
            raise InputError(
                f"{path} looks like a trial table. Name it with --trials, or move it if it is none."
            )


def named_in(images: Sequence[Path], ids: Sequence[str]) -> list[str] | None:
    """The stimulus that each image is named after, if every one is."""
    known = set(ids)
    names = []
    for image in images:
        parts = stem_of(image).split("_")
        spans = {"_".join(parts[start:end]) for end in range(len(parts) + 1) for start in range(end)}
        # A bare number, as in beta_12, counts the images. It names no stimulus.
        spans = {span for span in spans if not span.isdigit() or len(parts) == 1}
        spans |= {re.sub(r"^(contrast|stim|stimulus|item|desc|cond|condition)-", "", span) for span in spans}
        if not (found := known & spans):
            return None
        names.append(max(found, key=len))
    return names
