"""The one table reader: CSV, TSV, spreadsheets and Parquet, as people really save them."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from arcuate.data.formats.cells import RowChunk, as_blocks, split_file
from arcuate.data.formats.files import check_file, reading, suffix_of
from arcuate.data.formats.headers import (
    HEAD_LINES,
    INDEX_HEADER,
    complete_header,
    find_header,
    heads_numbers,
)
from arcuate.data.formats.workbooks import SPREADSHEETS, SheetRow, table_sheet
from arcuate.data.limits import check_shape, check_table_bytes
from arcuate.errors import InputError, listed

TABLES = (".csv", ".tsv", ".tab", ".parquet", *SPREADSHEETS)
#: The start of a cell that a spreadsheet would run as a formula, unless an apostrophe comes first.
FORMULA = re.compile(r"'* *[=+@\t\r-]")
_HEAD_CELLS = 20_000


@dataclass(frozen=True)
class Sheet:
    """A table's cells below its header, as strings.

    Attributes
    ----------
    header : list of str, or None where a table of numbers has none
    lines : array of shape (n_rows,)
        Each row's line in the file, for messages.
    blocks : list of Arrow arrays
        Each holds the cells of some rows, one row after another.
    """

    path: Path
    header: list[str] | None
    width: int
    lines: np.ndarray
    blocks: list[pa.Array]

    def cells_of(self, block: pa.Array, columns: Sequence[int] | np.ndarray) -> pa.Array:
        if len(columns) == self.width:
            return block
        return block.take((np.arange(0, len(block), self.width)[:, None] + np.asarray(columns, int)).ravel())

    def strings(self, columns: Sequence[int]) -> pd.DataFrame:
        """Some columns by their numbers, without the spaces around their cells."""
        cells = {
            column: pa.chunked_array([self.cells_of(block, [column]) for block in self.blocks], pa.string())
            for column in columns
        }
        trimmed = {
            column: pd.array(pc.utf8_trim_whitespace(strings), "str") for column, strings in cells.items()
        }
        return pd.DataFrame(trimmed, pd.RangeIndex(len(self.lines)))


def read_table(path: str | Path) -> pd.DataFrame:
    """Read a table with a header. Cells are strings as typed, without the spaces around them.

    An empty cell is "". Titles, empty rows and the row numbers that pandas and R add are left out.
    The index is each row's line in the file, for messages. Parquet keeps its own types.
    """
    path = Path(path)
    if suffix_of(path) == ".parquet":
        return _read_parquet(path)
    sheet = read_sheet(path)
    header, table = sheet.header or [], sheet.strings(range(sheet.width)).set_axis(sheet.lines)
    table = table[(table != "").any(axis=1) & (table != header).any(axis=1)]
    names: dict[int, str] = {}
    for column, name in enumerate(header):
        if not INDEX_HEADER.fullmatch(name):
            names[column] = name
        elif not table[column].str.fullmatch("" if names else r"\d*").all():
            names[column] = f"column {column + 1}"
    refuse_doubled_names(list(names.values()), path)
    table = table[list(names)].rename(columns=names)
    if "model" in table or path.with_name("provenance.json").is_file():
        # arcuate wrote this table, with an apostrophe before whatever looks like a formula.
        escaped = f"^'({FORMULA.pattern})"
        table = table.replace(escaped, r"\1", regex=True).rename(columns=lambda n: re.sub(escaped, r"\1", n))
    return table


def refuse_doubled_names(names: Sequence[str], path: Path) -> None:
    if doubled := [name for name, count in Counter(names).items() if count > 1]:
        raise InputError(f"{path} has more than one column named {listed(doubled)}. Rename or remove one.")


def read_sheet(path: Path, rows: list[SheetRow] | None = None, *, of_numbers: bool = False) -> Sheet:
    """Read a file, or the `rows` of one sheet of a workbook. A table `of_numbers` may lack a header."""
    check_file(path)
    check_table_bytes(path.stat().st_size, path)
    if suffix_of(path) == ".parquet":
        return _parquet_sheet(path)
    if suffix_of(path) in SPREADSHEETS:
        blocks, separator = as_blocks(rows or table_sheet(path)), None
    else:
        blocks, separator = split_file(path, of_numbers=of_numbers)
    lines, head = _head(blocks, path)
    top = find_header(head)
    first, body = head[top], head[top + 1 :]
    if of_numbers and first[0].startswith("#") and not first[0].endswith(("!", "?", "/A")):
        # NumPy's savetxt writes the header as a comment.
        first = [first[0].lstrip("# "), *first[1:]] if first[0] != "#" else first[1:]
    if not of_numbers or heads_numbers(first, body):
        header, start = complete_header(first, body, separator), lines[top] + 1
    else:
        header, start = None, lines[top] if top else 0
    width = len(header or first)
    below = [
        RowChunk(block.lines[block.lines >= start], block.rows[(block.lines < start).sum() :])
        for block in blocks
    ]
    lines_below = np.concatenate([block.lines for block in below])
    check_shape((len(lines_below), width), path)
    cells = [_fitted(block, width, path, separator, of_numbers) for block in below if len(block.lines)]
    return Sheet(path, header, width, lines_below, cells)


def _head(blocks: list[RowChunk], path: Path) -> tuple[list[int], list[list[str]]]:
    """The lines and cells of the first rows that hold anything: fewer, where they are long."""
    rows = (
        (int(line), [cell.strip() for cell in row.values.to_pylist()])
        for block in blocks
        for line, row in zip(*block, strict=True)
    )
    lines, head = [], []
    for line, cells in islice((row for row in rows if any(row[1])), HEAD_LINES):
        lines.append(line)
        head.append(cells)
        if len(head) >= 6 and sum(map(len, head)) > _HEAD_CELLS:
            break
    if not head:
        raise InputError(f"{path} is empty.")
    return lines, head


def _fitted(block: RowChunk, width: int, path: Path, separator: str | None, of_numbers: bool) -> pa.Array:
    """The block's cells, with `width` in each row. A row of words may leave out its last empty cells."""
    lengths = pc.list_value_length(block.rows).to_numpy()
    for row in np.flatnonzero(lengths != width):
        cells = [cell.strip() for cell in block.rows[row].values.to_pylist()]
        if any(cells[width:]):
            advice = (
                f'Put quotes around a text that contains "{separator}".'
                if separator
                else "Name every column."
            )
        elif of_numbers and len(cells) < width and any(cells):
            advice = "Complete or remove the line; the file may be cut off."
        else:
            continue
        raise InputError(
            f"{path}, line {block.lines[row]}: {len(cells):,} cells, but the header has {width:,}. {advice}"
        )
    if (lengths == width).all():
        return block.rows.flatten()
    return pc.list_slice(block.rows, 0, width, return_fixed_size_list=True).flatten().fill_null("")


def _read_parquet(path: Path) -> pd.DataFrame:
    check_file(path)
    with reading(path, "a Parquet file", pa.ArrowException):
        table = pd.read_parquet(path)
    table = table.reset_index(drop=table.index.name is None and table.index.dtype.kind == "i")
    return table.set_axis(pd.RangeIndex(1, len(table) + 1)).rename(columns=lambda name: str(name).strip())


def _parquet_sheet(path: Path) -> Sheet:
    table = _read_parquet(path)
    columns = [
        column.astype(float) if column.dtype.kind == "f" else column.astype(str).mask(column.isna())
        for _, column in table.items()
    ]
    by_column = pa.chunked_array([pa.array(column).cast(pa.string()) for column in columns]).fill_null("")
    by_row = by_column.take(np.arange(table.size).reshape(table.shape[::-1]).T.ravel())
    return Sheet(path, list(table.columns), table.shape[1], table.index.to_numpy(), [by_row.combine_chunks()])
