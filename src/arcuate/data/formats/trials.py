"""Trial tables, which say what each volume or row of a participant's responses stands for."""

import re
from collections.abc import Sequence
from pathlib import Path, PurePath

import numpy as np
import pandas as pd

from arcuate.data import columns as roles
from arcuate.data.columns import NOT_GIVEN, columns_for, find_column, find_columns
from arcuate.data.formats.naming import entities, stem_of
from arcuate.data.formats.tables import read_table
from arcuate.data.keys import KeySearch
from arcuate.data.recordings import ReadingOptions, label_table, participant_column
from arcuate.data.spellings import ABSENT
from arcuate.errors import InputError

FILE_COLUMNS = ("file", "filename", "file_name", "image", "path", "beta_file")
TRIAL_TABLE = re.compile(r"(?i)(^|[_-])(events|trials)$")
_SMALL_TABLE_BYTES = 5_000_000


def read_trials(paths: Sequence[Path], participant: str, options: ReadingOptions) -> list[pd.DataFrame]:
    """The participant's rows of each table, as the labels of a `Recording`."""
    tables = []
    for path in paths:
        whole = read_table(path)
        table = _own_rows(label_table(whole, len(whole)), participant, path, options)
        if options.stimuli is None and not options.id and not _named_columns(table):
            table = _with_bids_ids(table)
        if not columns_for(table, roles.RUN) and "run" not in options.named and (run := run_of(path)):
            table["run"] = run
        elif "ses" in entities(path) and not columns_for(table, roles.SESSION):
            table["session"] = entities(path)["ses"]
        tables.append(table)
    return tables


def run_of(path: Path) -> str | None:
    """The run that a BIDS name gives, with its session, since runs are numbered anew in each."""
    named = entities(path)
    return "-".join(named[key] for key in ("ses", "run") if key in named) if "run" in named else None


def _own_rows(table: pd.DataFrame, participant: str, path: Path, options: ReadingOptions) -> pd.DataFrame:
    named = options.named.get("participant")
    if (column := find_column(table, named) if named else participant_column(table)) is None:
        return table

    def plain(name: str) -> str:
        # A spreadsheet turns 01 into 1.
        return name.casefold().removeprefix("sub-").lstrip("0")

    is_theirs = table[column].map(plain) == plain(participant)
    if not is_theirs.any() and (table[column].nunique() > 1 or re.search(r"\d", participant)):
        raise InputError(
            f'{path} has no rows for the participant "{participant}" in "{column}". Add them, or correct the name.'
        )
    return (table[is_theirs] if is_theirs.any() else table).drop(columns=column).reset_index(drop=True)


def _named_columns(table: pd.DataFrame) -> list[str]:
    return find_columns(table, [*roles.ID_COLUMNS, *roles.TEXT_COLUMNS, *roles.ITEM_COLUMNS])


def _with_bids_ids(table: pd.DataFrame) -> pd.DataFrame:
    """Of BIDS's `stim_file` and `trial_type`, the one with more names gives the ids."""
    columns = find_columns(table, ["stim_file", "trial_type"])
    counts = {column: len(set(table[column]) - set(NOT_GIVEN)) for column in columns}
    if max(counts.values(), default=0) < 2:
        return table
    column = max(counts, key=counts.__getitem__)
    is_file = column == find_column(table, "stim_file")
    return table.assign(
        stimulus=[
            PurePath(name).stem if is_file and name not in NOT_GIVEN else name for name in table[column]
        ]
    )


def fit_trials(
    table: pd.DataFrame, count: int, stimuli: pd.DataFrame | None, *, table_name: object, name: object
) -> pd.DataFrame:
    """The table's rows for `count` estimates. Events such as fixations may have a row and no estimate."""
    if len(table) == count:
        return table
    keys = [] if stimuli is None else KeySearch(table, stimuli, str(table_name)).single_keys()[:1]
    choices = [
        ~table[column].isin(NOT_GIVEN) for column in (keys[0].columns if keys else _named_columns(table)[:1])
    ]
    for rows in [*choices, *(key.places != ABSENT for key in keys)]:
        if rows.sum() == count:
            return table[rows].reset_index(drop=True)
    raise InputError(
        f"{name} has {count:,} estimates, but {table_name} lists {len(table):,} trials. It takes one estimate "
        "per trial, in the table's order: a time series needs a first-level model first, and estimates of "
        'nuisance regressors are left out by naming the others in a "file" column.'
        + (" Has the table a header?" if len(table) == count - 1 else "")
    )


def refuse_other_orders(tables: Sequence[Path], count: int, stimuli: pd.DataFrame | None) -> None:
    """Rows must not be read by position if a table beside them lists as many trials in another order."""
    for path in tables:
        if path.stat().st_size > _SMALL_TABLE_BYTES:
            continue
        try:
            whole = read_table(path)
        except InputError:
            continue
        table = label_table(whole, len(whole))
        if stimuli is None:
            differs = len(table) == count and bool(_named_columns(_with_bids_ids(table)))
        else:
            found = [
                key.places[key.places != ABSENT] for key in KeySearch(table, stimuli, "").single_keys()[:1]
            ]
            differs = any(
                len(places) >= count and not np.array_equal(places, np.arange(count)) for places in found
            )
        if differs:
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
