"""Stimuli as items by conditions, which a column names or crossed factors make up."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from arcuate.analyses.designs.design import Design, arrange, one_way, require_column
from arcuate.data.columns import ITEM_COLUMNS, as_strings, find_column, plain_name
from arcuate.errors import InputError, listed
from arcuate.numerics.arrays import IntArray
from arcuate.options import as_names


@dataclass(frozen=True)
class Conditions:
    """The complete items. `rows` has shape (n_items, n_conditions), and holds positions among the stimuli.

    `levels` has a row for each condition, and a column for each factor that was named.
    """

    items: list[str]
    names: list[str]
    rows: IntArray
    incomplete: list[str]
    levels: pd.DataFrame

    def find(self, name: str) -> int | None:
        """A condition's position, by its name or by its levels, as in "voice=active roles=kept"."""
        if (found := find_condition(self.names, name)) is not None:
            return found
        asked = re.sub(r"\s*=\s*", "=", name)
        ways = [
            [_words(" ".join(levels)), _words(" ".join(f"{key}={value}" for key, value in levels.items()))]
            for _, levels in self.levels.iterrows()
        ]
        matches = [at for at, spellings in enumerate(ways) if _words(asked) in spellings]
        return matches[0] if len(matches) == 1 else None

    def design(self, among: Sequence[str]) -> Design | None:
        """That of some conditions, less those whose levels are empty. None unless they cross the factors."""
        if self.levels.columns.empty:
            return one_way("condition", among)
        table = self.levels.loc[list(among)]
        table = table[(table != "").all(axis=1)]
        named = {str(factor): list(levels.unique()) for factor, levels in table.items()}
        condition_of = {tuple(levels): condition for condition, *levels in table.itertuples()}
        cells = list(pd.MultiIndex.from_product(named.values())) if len(table) else []
        if len(condition_of) != len(table) or len(cells) != len(table) or min(map(len, named.values())) < 2:
            return None
        return Design(named, [condition_of[cell] for cell in cells])

    def uncrossed(self) -> InputError:
        found = "; ".join(
            f"{name}: {', '.join(levels)}" for name, *levels in self.levels.itertuples() if all(levels)
        )
        return InputError(
            f"Each combination of {listed(self.levels.columns)} needs exactly one condition, and each "
            f"factor two levels or more. The conditions have these levels: {found or 'none'}. "
            "Leave a condition's levels empty to keep it out of the ANOVA."
        )


def _words(name: str) -> list[str]:
    return sorted(re.findall(r"[^\s,;_×]+", name.casefold()))


def find_condition(conditions: Sequence[str], name: str) -> int | None:
    """A condition's position, ignoring case and spacing unless that would be ambiguous."""
    if name in conditions:
        return conditions.index(name)
    plain = [plain_name(condition) for condition in conditions]
    return plain.index(plain_name(name)) if plain.count(plain_name(name)) == 1 else None


def item_column(stimuli: pd.DataFrame) -> str | None:
    return find_column(stimuli, "item", *ITEM_COLUMNS)


def cells_of(stimuli: pd.DataFrame, column: str | None, rows: IntArray) -> NDArray[np.object_]:
    """A column's strings, in the shape of `rows`."""
    values = as_strings(stimuli[column]) if column else [""] * len(stimuli)
    return np.array([value.strip() for value in values], dtype=object)[rows]


def arrange_conditions(stimuli: pd.DataFrame, within: str | Sequence[str], missing: str) -> Conditions:
    item, condition = item_column(stimuli), find_column(stimuli, "condition")
    factors = [require_column(stimuli, name, "(--within)") for name in as_names(within)]
    if item is None or (condition is None and not factors):
        raise InputError(
            f'Minimal pairs need the columns "item" and "condition", and the stimuli have '
            f"{listed(stimuli.columns) or 'no columns'}. Give a row for each sentence with those columns, or "
            "with factors in place of the condition, which --within names. Or give a row for each item, with a "
            'column for each condition, one of them "base".'
        )
    arranged = arrange(stimuli, item, [condition] if condition else factors, missing=missing)
    names = arranged.design.cells
    if condition is None:
        levels = pd.MultiIndex.from_product(arranged.design.factors.values(), names=factors).to_frame(
            index=False
        )
    else:
        named = [] if factors == [condition] else factors
        levels = pd.DataFrame(
            {factor: _level_of_each(stimuli, factor, arranged.rows, names) for factor in named},
            index=range(len(names)),
        )
    return Conditions(arranged.items, names, arranged.rows, arranged.incomplete, levels.set_axis(names))


def _level_of_each(stimuli: pd.DataFrame, factor: str, rows: IntArray, conditions: list[str]) -> list[str]:
    levels = cells_of(stimuli, factor, rows)
    if (varies := (levels != levels[0]).any(axis=0)).any():
        at = varies.argmax()
        raise InputError(
            f'"{factor}" is not a factor of the conditions: "{conditions[at]}" has the levels '
            f"{listed(dict.fromkeys(levels[:, at]))}. Give each condition one level in every item."
        )
    return list(levels[0])
