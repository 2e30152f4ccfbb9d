"""Stimuli as a table."""

from typing import Any

import pandas as pd

from arcuate.data.columns import TEXT_COLUMNS, as_strings, find_column, id_column
from arcuate.errors import InputError, listed


def row_ids(count: int) -> pd.Index:
    """Ids for stimuli that came without any."""
    return pd.Index([f"row-{row + 1}" for row in range(count)], name="stimulus", dtype=str)


def are_row_ids(ids: pd.Index) -> bool:
    return bool(ids.astype(str).str.fullmatch(r"row-\d+").all())


def as_stimuli(stimuli: Any, name: str = "The table of stimuli") -> pd.DataFrame:
    """Texts or a table as a DataFrame indexed by `stimulus`, a string id, with a `text` column."""
    if isinstance(stimuli, str):
        raise InputError(f'Give stimuli as a list, ["{stimuli[:60]}"], or read a file with read_stimuli.')
    if isinstance(stimuli, pd.Series):
        table = stimuli.to_frame("text")
    else:
        table = stimuli if isinstance(stimuli, pd.DataFrame) else pd.DataFrame({"text": list(stimuli)})
    if len(table) == 0:
        raise InputError(f"{name} has no stimuli.")
    text = find_column(table, *TEXT_COLUMNS) or find_column(table, "stimulus", "stimuli")
    if text is None:
        raise InputError(
            f'{name} has no "text", "sentence" or "word" column, only {listed(table.columns)}. '
            "Give it one row per stimulus, and one of those names to the column of texts."
        )
    others = table.drop(columns=text)
    if table.index.name == "stimulus":
        ids = pd.Index(as_strings(table.index))
    elif (column := id_column(table.rename(columns={text: "text"}))) is not None:
        ids = pd.Index(as_strings(table[column]))
        others = others.drop(columns=column)
    elif table.index.name is None and pd.api.types.is_integer_dtype(table.index):
        ids = row_ids(len(table))
    else:
        ids = pd.Index(as_strings(table.index))
    result = others.drop(columns="stimulus", errors="ignore").set_axis(ids.rename("stimulus"))
    result.insert(0, "text", as_strings(table[text]))
    _check_stimuli(result, name)
    return result


def _check_stimuli(stimuli: pd.DataFrame, name: str) -> None:
    ids = stimuli.index
    if (ids == "").any():
        row = int((ids == "").argmax())
        raise InputError(f'{name} has no id for stimulus {row + 1}, "{stimuli.text.iloc[row]}". Add one.')
    if ids.has_duplicates:
        doubled = listed(ids[ids.duplicated()].unique())
        raise InputError(f"{name} uses an id more than once: {doubled}. Give each stimulus its own id.")
    empty = ids[stimuli.text.str.strip() == ""]
    if len(empty):
        raise InputError(f"{name} has an empty text for {listed(empty)}. Add the text, or remove the row.")
