"""The options of `anova`."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar

from arcuate.analyses.designs.options import Shuffling

if TYPE_CHECKING:
    from pandas import DataFrame


@dataclass(frozen=True, kw_only=True)
class AnovaOptions(Shuffling):
    """The options of `anova`, beside those of the tests.

    Parameters
    ----------
    table
        A file, or in Python a DataFrame, with one row for each item and condition.
    value
        The column of values.
    within
        The column of conditions, or several columns for crossed factors.
    unit
        The column of what is measured repeatedly: items or participants.
    """

    table: str | Path | DataFrame
    value: str = "value"
    within: str | Sequence[str] = "condition"
    unit: str = "item"

    SOURCES: ClassVar = ("table",)
