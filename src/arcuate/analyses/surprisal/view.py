"""A result of `surprisal` as its pages read it."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import pandas as pd

from arcuate.analyses.surprisal.tables import ALL
from arcuate.data.labelled import INTACT
from arcuate.results.page import Tables
from arcuate.results.scores import short_names

#: A longer prediction goes by its number.
LONGEST_NAME = 44
Row = dict[Any, Any]


@dataclass(frozen=True)
class SurprisalView:
    tables: Tables
    provenance: Mapping[str, Any]

    @property
    def options(self) -> Mapping[str, Any]:
        return self.provenance["options"]

    @property
    def unit(self) -> str:
        return str(self.options["unit"])

    @cached_property
    def models(self) -> list[str]:
        if "model" in self.provenance["labels"] and len(self.provenance["models"]) > 1:
            return list(self.tables["sentences"].model.unique())
        return (
            list(self.tables["means"].model.unique())
            if len(self.tables["means"])
            else list(self.provenance["models"])
        )

    @cached_property
    def names(self) -> dict[str, str]:
        return short_names(self.models)

    def of_model(self, table: pd.DataFrame, model: str) -> pd.DataFrame:
        return table[table.model == model] if len(self.provenance["models"]) > 1 else table

    def intact(self, table: pd.DataFrame) -> pd.DataFrame:
        """The rows of a sweep's intact model, unless a selection has left that out."""
        if "ablated" not in self.provenance["labels"] or not len(table):
            return table
        return table[table.ablated == (INTACT if (table.ablated == INTACT).any() else table.ablated.iloc[0])]

    def final(self, table: pd.DataFrame) -> pd.DataFrame:
        """The rows of each model, intact and at its last step."""
        table = self.intact(table)
        if "step" not in self.provenance["labels"] or not len(table):
            return table
        steps = table.step.astype(float)
        last = (
            steps.groupby(table.model).transform("max") if len(self.provenance["models"]) > 1 else steps.max()
        )
        return table[~(steps < last)]

    @cached_property
    def has_suites(self) -> bool:
        return len(self.provenance["suites"]) > 1

    def overall(self, table: pd.DataFrame, name: str = "prediction") -> pd.DataFrame:
        """The rows that stand for each suite: that of all its predictions together, if it has one."""
        suites = table.get("suite", pd.Series("", table.index))
        return table[(table[name] == ALL) | ~(table[name] == ALL).groupby(suites).transform("any")]

    @cached_property
    def _numbers(self) -> dict[tuple[str, str], int]:
        rows = (
            self.tables["accuracy"].reindex(columns=["suite", "prediction"], fill_value="").drop_duplicates()
        )
        return dict(
            zip(
                zip(rows.suite, rows.prediction, strict=True),
                rows.groupby("suite").cumcount() + 1,
                strict=True,
            )
        )

    def prediction(self, row: Row, name: str = "prediction") -> str:
        """As people read it."""
        text = row[name]
        if text == ALL:
            return "all predictions"
        number = self._numbers.get((row.get("suite", ""), text))
        return f"prediction {number}" if len(text) > LONGEST_NAME and number else str(text)

    def subject(self, row: Row, name: str = "prediction") -> str:
        """A prediction, or among several suites its suite, with the prediction too if that has several."""
        if not self.has_suites:
            return self.prediction(row, name)
        is_alone = sum(suite == row["suite"] for suite, _ in self._numbers) == 1 or row[name] == ALL
        return row["suite"] if is_alone else f"{row['suite']}, {self.prediction(row, name)}"

    @property
    def place(self) -> str:
        return f'the region in "{self.options["at"]}"' if self.options["at"] else "the whole sentence"
