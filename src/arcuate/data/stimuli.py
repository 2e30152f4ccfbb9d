"""Stimuli as a table: a row for each, indexed by its id, with its text and any other columns."""

from typing import Any

import pandas as pd

from arcuate.data.columns import (
    as_strings,
    find_column,
    group_column,
    hold_sentences,
    id_column,
    named_column,
    one_spelling,
    text_column,
)
from arcuate.errors import InputError, listed


def row_ids(count: int) -> pd.Index:
    """Ids for stimuli that came without any."""
    return pd.Index([f"row-{row + 1}" for row in range(count)], name="stimulus", dtype=str)


def are_row_ids(ids: pd.Index) -> bool:
    return bool(ids.astype(str).str.fullmatch(r"row-\d+").all())


def as_stimuli(
    stimuli: Any, name: str = "The table of stimuli", *, text: str | None = None, id: str | None = None
) -> pd.DataFrame:
    """Texts or a table as a DataFrame indexed by `stimulus`, a string id, with a `text` column.

    `text` and `id` name those columns. Its `attrs["roles"]` says which columns they were.
    """
    if isinstance(stimuli, str):
        raise InputError(f'Give stimuli as a list, ["{stimuli[:60]}"], or read a file with read_stimuli.')
    if isinstance(stimuli, pd.Series):
        table = stimuli.to_frame("text")
    else:
        table = stimuli if isinstance(stimuli, pd.DataFrame) else pd.DataFrame({"text": list(stimuli)})
    if len(table) == 0:
        raise InputError(f"{name} has no stimuli.")
    has_ids = table.index.name == "stimulus"
    if text is None and has_ids and "text" in table:
        text = "text"
    text = text_column(table, name, text) or find_column(table, "stimulus", "stimuli")
    if text is None:
        raise InputError(
            f'{name} has no "text", "sentence" or "word" column, only {listed(table.columns)}. '
            "Give it one row per stimulus, and name the column of texts with --text."
        )
    id = named_column(table, id, "--id", name) if id else None if has_ids else id_column(table, text)
    if id is not None:
        ids = pd.Index(as_strings(table[id]))
    elif table.index.name is None and pd.api.types.is_integer_dtype(table.index):
        ids = row_ids(len(table))
    else:
        ids = pd.Index(as_strings(table.index))
    result = table.drop(columns=[text, id or text]).set_axis(ids.rename("stimulus"))
    # Where words are the stimuli, a column "text" says which text each belongs to.
    result = result.rename(columns={"text": "text_id", "stimulus": "stimulus_label"})
    result.insert(0, "text", as_strings(table[text]))
    _check_stimuli(result, name, id)
    result.attrs = {"roles": {"text": text, "id": id}} | table.attrs
    return result


def _check_stimuli(stimuli: pd.DataFrame, name: str, id: str | None) -> None:
    ids = stimuli.index
    taken = f' The column "{id}" was taken for the ids, and --id names another.' if id else ""
    if (ids == "").any():
        row = int((ids == "").argmax())
        raise InputError(
            f'{name} has no id for stimulus {row + 1}, "{stimuli.text.iloc[row]}". Add one.{taken}'
        )
    if ids.has_duplicates:
        doubled = listed(ids[ids.duplicated()].unique())
        raise InputError(
            f"{name} uses an id more than once: {doubled}. Give each stimulus its own id.{taken}"
        )
    empty = ids[stimuli.text.str.strip() == ""]
    if len(empty):
        raise InputError(f"{name} has an empty text for {listed(empty)}. Add the text, or remove the row.")


def placeholders(texts: pd.Series) -> pd.Series:
    """The cells that stand for a missing sentence. Among single words, NA is one."""
    return texts.str.fullmatch(r"(?i)#?n/?a|nan|null|[-–—?.]+") & hold_sentences(texts)


def typed_stimuli(stimuli: pd.DataFrame, name: str) -> pd.DataFrame:
    """Stimuli from a file. Ids stay as they were typed; other columns become numbers where they can."""
    group, typed = group_column(stimuli), stimuli.copy()
    if "text" in typed:
        typed["text"] = with_plain_spaces(typed.text)
        if find_column(typed, "condition") and len(absent := typed.text[placeholders(typed.text)]):
            raise InputError(
                f'{name} has "{absent.iloc[0]}" in place of a sentence. Add it, or remove the row.'
            )
    if group is not None and pd.api.types.is_string_dtype(stimuli[group]):
        typed[group] = one_spelling(stimuli[group])
    for column in typed.columns.difference(["text"]):
        typed[column] = with_type(typed[column])
    if group is not None and (empty := typed[group].isna() | typed[group].isin([""])).any():
        # Folds that trusted a column which is filled only where it changes would split its groups.
        first = typed.get("text", typed.index.to_series())[empty].iloc[0]
        raise InputError(
            f'{name} has no {group} for "{first}". Fill it in on every row, or remove the column.'
        )
    return typed


def with_plain_spaces(texts: pd.Series) -> pd.Series:
    """A doubled or no-break space is unseen in a spreadsheet, and makes the next word very surprising."""
    return texts.str.replace("[ \u00a0\u202f]+", " ", regex=True)


def with_type(column: pd.Series) -> pd.Series:
    """A column of strings as booleans, integers or floats, wherever that loses nothing."""
    if not pd.api.types.is_string_dtype(column) or column.empty:
        return column
    if column.str.casefold().isin(["true", "false"]).all():
        return column.str.casefold() == "true"
    if column.str.fullmatch(r"0|-?[1-9][0-9]{0,17}").all():
        return column.astype(int)
    given = column[~column.isin(["", "NA", "n/a", "NaN", "nan"])]
    # "007" is a name, and "1,234" may be a thousand or one.
    plain = given.str.fullmatch(r"-?(0|[1-9][0-9]{0,14})([.,][0-9]+)?([eE][-+]?[0-9]+)?")
    commas = given[given.str.contains(",")]
    if (
        given.empty
        or not plain.all()
        or (len(commas) and commas.str.fullmatch(r"-?[1-9]\d{0,2},\d{3}").all())
    ):
        return column
    numbers = given.str.replace(",", ".").astype(float)
    # Passages "1.1" and "1.10" must stay apart.
    return numbers.reindex(column.index) if numbers.nunique() == given.nunique() else column
