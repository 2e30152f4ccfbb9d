"""Choosing rows by conditions on their columns."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from arcuate.data.columns import TEXT_COLUMNS, as_strings, find_column, plain_name
from arcuate.data.passages import keep_rows
from arcuate.errors import InputError, listed


def select_rows(stimuli: pd.DataFrame, where: Sequence[str] | Mapping[str, Any]) -> pd.DataFrame:
    """Keep the rows that meet conditions such as ``reversible=True`` or ``topic!=music``.

    Several values for one column are alternatives; conditions on different columns must all hold.
    Stimuli remember the sentences of their passage that were left out before them.
    """
    keep = meet(stimuli, where, "--where")
    if not keep.any():
        raise InputError("No stimulus meets all the conditions of --where. Remove one of them.")
    if keep.all():
        return stimuli
    return keep_rows(stimuli, keep) if stimuli.index.name == "stimulus" else stimuli[keep]


def meet(stimuli: pd.DataFrame, where: Sequence[str] | Mapping[str, Any], option: str) -> np.ndarray:
    """Which rows meet the conditions. `option` is the one that gave them."""
    table = stimuli.reset_index(drop=stimuli.index.name in stimuli.columns)
    keep = np.ones(len(table), dtype=bool)
    for (name, wanted), values in _conditions(where, option).items():
        column = find_column(table, name, *(["text"] if plain_name(name) in TEXT_COLUMNS else []))
        if column is None:
            raise InputError(f'{option} names "{name}", but the columns are {listed(table.columns, 20)}.')
        keep &= np.any([_equals(table[column], value) for value in values], axis=0) == wanted
    return keep


def _conditions(where: Sequence[str] | Mapping[str, Any], option: str) -> dict[tuple[str, bool], list[str]]:
    if isinstance(where, Mapping):
        return {
            (name, True): [
                str(element) for element in (value if pd.api.types.is_list_like(value) else [value])
            ]
            for name, value in where.items()
        }
    conditions: dict[tuple[str, bool], list[str]] = {}
    for condition in [where] if isinstance(where, str) else where:
        if not (parts := re.fullmatch(r"(.+?)(!=|==?)(.*)", condition)):
            raise InputError(f'{option} cannot be "{condition}". Write column=value, as in reversible=True.')
        conditions.setdefault((parts[1].strip(), parts[2] != "!="), []).append(parts[3].strip())
    return conditions


def _equals(column: pd.Series, value: str) -> np.ndarray:
    texts = pd.Series(as_strings(column))
    if pd.api.types.is_numeric_dtype(column):
        number = {"true": "1", "false": "0"}.get(value.casefold(), value)
        equal = column.to_numpy(dtype=float) == pd.to_numeric(number, errors="coerce")
    elif (texts == value).any():
        equal = (texts == value).to_numpy()
    else:
        equal = (texts.str.casefold() == value.casefold()).to_numpy()
    if not equal.any():
        raise InputError(
            f'No stimulus has "{value}" as its {column.name}. There are {listed(texts.unique())}.'
        )
    return equal
