"""The columns of a table, and the roles that they play."""

import re
import unicodedata
from collections.abc import Hashable

import pandas as pd

TEXT_COLUMNS = ("text", "sentence", "sentences", "stimulus_text", "word", "words", "concept")
ID_COLUMNS = ("stimulus", "stimulus_id", "stim_id", "id", "sentence_id")
# These name a stimulus in some tables and a set of stimuli in others.
ITEM_COLUMNS = ("item_id", "item", "item_number", "item_no", "item_no_", "item_#")


def plain_name(name: Hashable) -> str:
    """A column's name without case, stray spaces or the dots that R puts for spaces."""
    return re.sub(r"[\s._-]+", "_", str(name).strip().casefold())


def find_column(table: pd.DataFrame, *names: str) -> str | None:
    """The table's own spelling of the first of `names` that it has, ignoring case and stray spaces."""
    spelling = {plain_name(column): column for column in reversed(table.columns)}
    for name in names:
        if name in table.columns:
            return name
        if plain_name(name) in spelling:
            return spelling[plain_name(name)]
    return None


def as_strings(values: pd.Series | pd.Index) -> list[str]:
    return ["" if pd.isna(value) else str(value) for value in values]


def one_spelling(names: pd.Series) -> pd.Series:
    """Give names that differ only in case, Unicode form or a final full stop their commonest spelling."""
    commonest: dict[str, str] = {}
    spelling = {
        name: commonest.setdefault(unicodedata.normalize("NFKC", name).casefold().rstrip("."), name)
        for name in names.value_counts().index
    }
    return names if len(commonest) == len(spelling) else names.map(spelling)


def id_column(table: pd.DataFrame) -> str | None:
    """The column that names each stimulus, if there is one."""
    if column := find_column(table, *ID_COLUMNS):
        return column
    column = find_column(table, *ITEM_COLUMNS)
    if column is None or find_column(table, "condition"):
        return None
    text = find_column(table, *TEXT_COLUMNS)
    return column if text is None or (table.groupby(column)[text].nunique() <= 1).all() else None


def _label_column(stimuli: pd.DataFrame, *stems: str) -> str | None:
    return find_column(stimuli, *(stem + end for stem in stems for end in ("", "_id", "_index")))


def passage_column(stimuli: pd.DataFrame) -> str | None:
    """The column that says which sentences were read together: passage, else story."""
    return _label_column(stimuli, "passage", "story")


def group_column(stimuli: pd.DataFrame) -> str | None:
    """The column whose groups share a fold by default: passage, else story, else item beside a condition."""
    item = _label_column(stimuli, "item") if find_column(stimuli, "condition") else None
    return passage_column(stimuli) or item
