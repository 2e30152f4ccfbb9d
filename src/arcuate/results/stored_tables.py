"""A saved result's tables, as they were before they became CSV."""

import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from arcuate.data.formats.tables import FORMULA

#: Text in which an empty cell is "", and no missing value.
WITH_BLANKS = "str with blanks"
# Format 1 records no types. These columns are text there whatever they look like, and these count.
NAMES = re.compile(
    r"(reference_|other_|base_|first_|second_)?"
    r"(participant|stimulus|model|region|item|condition|text|word|task|reference|sha256|construction)"
)
COUNTS = re.compile(r"(reference_|other_)?(layer|step|run|[ijk]|n_\w+)")
MEASURES = re.compile(r"depth|chance_\w+|\w*alpha|p(_\w+)?|rank")
WHOLE = r"-?(0|[1-9]\d{0,17})"
DECIMAL = r"-?((0|[1-9]\d*)(\.\d+)?([eE][-+]?\d+)?|inf)|nan"

_HELD = {"boolean": "boolean", "integer": "Int64", "floating": "float64", "mixed-integer-float": "float64"}


def _type_of(column: pd.Series) -> str:
    """Such as "float32", or "category of int64"."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        return f"category of {_type_of(column.cat.categories.to_series())}"
    if column.dtype == object and (held := _HELD.get(pd.api.types.infer_dtype(column))):
        return f"object of {held}"
    if column.dtype.kind in "biuf":
        return str(column.dtype)
    text = WITH_BLANKS if (column == "").any() else "str"
    return f"object of {text}" if column.dtype == object else text


def table_types(table: pd.DataFrame) -> dict[str, Any]:
    """What CSV forgets of a table."""
    index = [name for name in table.index.names if name and name not in table]
    columns = table.reset_index() if index else table
    return {"index": index, "columns": {str(name): _type_of(column) for name, column in columns.items()}}


def _guessed_type(name: str, cells: pd.Series) -> str:
    known = cells[cells != ""].drop_duplicates()
    if NAMES.fullmatch(name):
        return "str"
    if len(known) and known.isin(["True", "False"]).all():
        return "boolean" if (cells == "").any() else "bool"
    if known.str.fullmatch(WHOLE).all() and not MEASURES.fullmatch(name):
        if (cells != "").all():
            return "int64"
        if COUNTS.fullmatch(name):
            return "Int64"
    return "float64" if known.str.fullmatch(DECIMAL).all() else "str"


def _as_type(cells: pd.Series, kind: str) -> pd.Series:
    container, nested, held = kind.partition(" of ")
    if container == "category":
        codes, distinct = pd.factorize(cells)
        values = _as_type(pd.Series(distinct), held.rpartition(" of ")[2].replace("int64", "Int64"))
        return values.take(codes).reset_index(drop=True).astype(pd.CategoricalDtype(values.dropna()))
    if nested:
        return _as_type(cells, held).astype(object)
    if kind == WITH_BLANKS:
        return cells
    known = cells.where(cells != "")
    if kind == "str":
        return known
    if kind.startswith("bool"):
        return (known == "True").astype("boolean").where(known.notna()).astype(kind)
    numbers = pc.cast(pa.array(known), pa.from_numpy_dtype(kind.lower()))
    return numbers.to_pandas(types_mapper={pa.int64(): pd.Int64Dtype()}.get).astype(kind)


def _cells(path: Path) -> pd.DataFrame:
    """As text, without the apostrophes that keep a spreadsheet from running them."""
    parsing = csv.ParseOptions(newlines_in_values=True, ignore_empty_lines=False)
    with csv.open_csv(path, parse_options=parsing) as reader:
        as_text = csv.ConvertOptions(column_types=dict.fromkeys(reader.schema.names, pa.string()))
    cells = csv.read_csv(path, parse_options=parsing, convert_options=as_text).to_pandas()
    escaped = f"^'({FORMULA.pattern})"
    for name, column in cells.items():
        if column.str.startswith("'").any():
            cells[name] = column.str.replace(escaped, r"\1", regex=True)
    return cells.rename(columns=lambda name: re.sub(escaped, r"\1", name))


def _compact_table(path: Path, kinds: Mapping[str, str]) -> pd.DataFrame:
    from pyarrow import parquet

    def column(values: pa.ChunkedArray, kind: str) -> pd.Series:
        if kind.startswith(("float", "int", "Int")):
            return values.to_pandas().astype(kind)
        return _as_type(pc.cast(values, pa.large_string()).fill_null("").to_pandas(), kind)

    return pd.DataFrame(
        {name: column(parquet.read_table(path, columns=[name])[0], kinds[name]) for name in kinds}
    )


def read_tables(
    folder: Path, record: Mapping[str, Any], names: Iterable[str], within: str = ""
) -> dict[str, pd.DataFrame]:
    """The tables that `record` lists, in `folder` or a folder `within` it. One that was not written has no rows."""
    tables = {}
    for name in names:
        types, file = record.get("tables", {}).get(name, {}), f"{within}/{name}.csv".lstrip("/")
        kinds = types.get("columns", {})
        if (whole := f"{file.removesuffix('.csv')}.parquet") in record["files"]:
            tables[name] = _compact_table(folder / whole, kinds)
            continue
        cells = _cells(folder / file) if file in record["files"] else pd.DataFrame(columns=kinds, dtype=str)
        table = pd.DataFrame(
            {
                column: _as_type(strings, kinds.get(column) or _guessed_type(str(column), strings))
                for column, strings in cells.items()
            }
        )
        tables[name] = table.set_index(types["index"]) if types.get("index") else table
    return tables
