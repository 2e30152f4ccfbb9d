"""Tables of minimal pairs that have a row for each item and a column for each condition."""

import re
from collections.abc import Sequence

import pandas as pd

from arcuate.data.columns import ITEM_COLUMNS, TEXT_COLUMNS, as_labels, as_strings, find_column, named_column
from arcuate.data.stimuli import placeholders
from arcuate.errors import InputError, listed

WIDE_ITEM_COLUMNS = (*ITEM_COLUMNS, "id", "set")
CONDITION_LETTER = re.compile(r"\([A-Z]\) +")
_ABOUT_THE_ITEM = re.compile(
    r"(?i)note|comment|remark|source|gloss|translation|citation|descr|todo|construction"
)


def lengthen(
    table: pd.DataFrame, base: str = "base", conditions: Sequence[str] = (), name: str = "The table"
) -> pd.DataFrame:
    """Turn a table with a column for each condition into one with a row for each sentence.

    Such a table has no column of conditions or texts, and has a column named `base` or one of items; or its
    `conditions` are named. Any other table is returned as it is. An empty cell gives no row, and so is a
    missing cell later.
    """
    item, reference = find_column(table, *WIDE_ITEM_COLUMNS), find_column(table, base)
    if conditions:
        named = [named_column(table, column, "--conditions", name) for column in conditions]
        columns = list(dict.fromkeys([*filter(None, [reference]), *named]))
        if clash := find_column(table.drop(columns=columns), "condition", "text"):
            raise InputError(
                f'{name} has a column "{clash}", so it has a row for each sentence. Leave out --conditions.'
            )
    elif (
        find_column(table, "condition")
        or find_column(table, *TEXT_COLUMNS) not in (None, reference)
        or (reference is None and find_column(table, *ITEM_COLUMNS) is None)
        or len(columns := _sentence_columns(table.drop(columns=item or []), reference)) < 2
    ):
        return table
    names = as_strings(table[item]) if item else [str(row + 1) for row in range(len(table))]
    wide = table.drop(columns=item or []).assign(item=names).reset_index(drop=True)
    parts = [
        wide.drop(columns=columns).assign(condition=column, text=_without_letter(wide[column]))
        for column in columns
    ]
    long = pd.concat(parts).sort_index(kind="stable")
    long = long[(long.text != "") & ~placeholders(long.text)].reset_index(drop=True)
    others = (
        f" These only describe the items: {listed(others, 12)}."
        if (others := list(wide.columns.drop([*columns, "item"])))
        else ""
    )
    long.attrs = {
        "roles": {},
        "account": [f"Conditions, a column each: {listed(columns, 24)}.{others} --conditions names others."],
    }
    return long


def _sentence_columns(table: pd.DataFrame, reference: str | None) -> list[str]:
    """Columns of texts about as long as the base's, which vary between items or end as its sentences do."""
    texts = {
        str(name): labels[labels != ""]
        for name, column in table.items()
        if (labels := as_labels(column)).ne("").any()
    }
    worded = {
        name: column
        for name, column in texts.items()
        if column.str.contains(r"[^\s\d.,+-]").any() and not column.str.lower().isin(["true", "false"]).all()
        if name == reference or not _ABOUT_THE_ITEM.search(name)
    }
    varied = [
        name for name, column in worded.items() if name == reference or 2 * column.nunique() > len(column)
    ]
    if not varied:
        return []
    base = worded.get(
        reference or "", max((worded[name] for name in varied), key=lambda column: column.str.len().median())
    )

    def has_spaces(column: pd.Series) -> bool:
        return bool(column.str.split().str.len().gt(1).mean() > 1 / 2)

    def is_like_the_base(name: str) -> bool:
        column, share = worded[name], 1 / 3 if has_spaces(base) else 1 / 2
        ends_alike = column.str[-1].isin([end for end in base.str[-1] if not end.isalnum()]).all()
        is_long = column.str.len().median() >= share * base.str.len().median()
        return is_long and has_spaces(column) >= has_spaces(base) and (name in varied or ends_alike)

    return list(filter(is_like_the_base, worded))


def _without_letter(column: pd.Series) -> list[str]:
    """Papers print a condition's letter, "(A) ", before its sentences."""
    texts = as_strings(column)
    letters = [CONDITION_LETTER.match(text) for text in texts if text]
    shared = {letter[0] if letter else "" for letter in letters}
    prefix = shared.pop() if len(shared) == 1 else ""
    return [text.removeprefix(prefix) for text in texts]
