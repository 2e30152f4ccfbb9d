"""The ANOVA, from a table to its summary."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from arcuate.analyses.anova.options import AnovaOptions
from arcuate.analyses.designs.design import (
    arrange,
    families,
    naming_file,
    plan_contrasts,
    require_column,
)
from arcuate.analyses.designs.tests import anova_table, contrast_table, long_frame
from arcuate.analyses.inputs import Inputs
from arcuate.analyses.steps import Cell, Summary
from arcuate.data.account import table_account
from arcuate.data.columns import as_strings
from arcuate.data.formats.tables import read_table
from arcuate.data.hashes import array_hash
from arcuate.data.stimuli import with_type
from arcuate.errors import InputError, listed
from arcuate.numerics.arrays import FloatArray
from arcuate.numerics.contrasts import (
    paired_test,
)
from arcuate.options import as_names

NO_VALUE = ("", "na", "n/a", "nan", "null", "none", "#n/a")


def _path(options: AnovaOptions) -> Path | None:
    return Path(options.table).expanduser() if isinstance(options.table, str | Path) else None


def _read(inputs: Inputs, options: AnovaOptions) -> tuple[pd.DataFrame, str, list[str], str]:
    """The table, with its columns of values, of conditions and of units."""
    path = _path(options)
    table = pd.DataFrame(options.table) if path is None else read_table(path)
    with naming_file(path):
        value = require_column(table, options.value, "of values (--value)")
        unit = require_column(table, options.unit, "of items or participants (--unit)")
        within = [
            require_column(table, name, "of conditions (--within)") for name in as_names(options.within)
        ]
        if not within or len({value, unit, *within}) < 2 + len(within):
            raise InputError(
                "--value, --unit and --within must each name columns of their own, "
                f"not {listed([value, unit, *within])}."
            )
    return table, value, within, unit


def check(inputs: Inputs, options: AnovaOptions) -> list[str]:
    table, value, within, unit = inputs.once(_read, options)
    used = {"values": [value], "conditions": within, "units": [unit]}
    return [f"Table: {table_account(_path(options) or 'a DataFrame', table, used)}"]


def fit(inputs: Inputs, options: AnovaOptions) -> Iterator[tuple[Cell, Summary]]:
    read = inputs.once(_read, options)
    with naming_file(_path(options)):
        tables, incomplete = _tables(*read, options)
    values = {"sha256": array_hash(tables["values"].value.to_numpy())}
    yield Cell(), Summary(tables, {"inputs": {"table": values}, "incomplete": incomplete})


def _tables(
    table: pd.DataFrame, value: str, within: list[str], unit: str, options: AnovaOptions
) -> tuple[dict[str, pd.DataFrame], list[str]]:
    """The tables of `AnovaResult`, and the items that were left out as incomplete."""
    numbers = _numbers(table[value])
    arranged = arrange(table, unit, within, ~np.isnan(numbers), options.missing)
    design, values = arranged.design, numbers[arranged.rows][..., None]
    tested = families(design, plan_contrasts(design, options.contrasts))
    contrast_tables = [contrast_table(values, design, family, options) for family in tested]
    means = paired_test(values)
    interval = {
        "mean": means.estimate,
        "low": means.estimate - means.margin,
        "high": means.estimate + means.margin,
    }
    cells = pd.MultiIndex.from_product([arranged.items, design.cells], names=["item", "condition"])
    tables = {
        "anova": anova_table(values, design, options),
        "contrasts": pd.concat(contrast_tables, ignore_index=True),
        "means": long_frame(1, {"condition": design.cells}, interval),
    }
    tables = {name: frame.drop(columns="table") for name, frame in tables.items()}
    return tables | {"values": cells.to_frame(index=False).assign(value=values.ravel())}, arranged.incomplete


def _numbers(column: pd.Series) -> FloatArray:
    """A column's values, with NaN for those that are missing."""
    if pd.api.types.is_numeric_dtype(column):
        numbers = column.to_numpy(dtype=float, na_value=np.nan)
        bad = np.isinf(numbers)
    else:
        texts = pd.Series(as_strings(column), dtype=str).str.strip().str.replace("−", "-")
        texts = texts.mask(texts.str.casefold().isin(NO_VALUE), "")
        numbers = pd.to_numeric(with_type(texts), errors="coerce").to_numpy(float)
        bad = (texts != "").to_numpy() & ~np.isfinite(numbers)
    if bad.any():
        raise InputError(
            f'Row {column.index[bad][0]} has "{column[bad].iloc[0]}" as its {column.name}. Write a finite '
            "number, with a decimal point and no thousands separator, or leave the cell empty."
        )
    return numbers
