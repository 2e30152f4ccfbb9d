"""The one table reader: CSV, TSV, spreadsheets and Parquet, as people really save them."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path

import pandas as pd

from arcuate.data.columns import ID_COLUMNS, ITEM_COLUMNS, TEXT_COLUMNS, plain_name
from arcuate.data.formats.cells import HEAD_LINES, check_file, read_rows, suffix_of
from arcuate.data.formats.workbooks import Row
from arcuate.data.limits import MAX_TABLE_BYTES
from arcuate.errors import InputError, listed

KNOWN_COLUMNS = frozenset({*TEXT_COLUMNS, *ID_COLUMNS, *ITEM_COLUMNS, "condition", "label", "onset"})
NUMBER = re.compile(r"[-+−]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?")
INDEX_HEADER = re.compile(r"|Unnamed: \d+|\.\.\.1")


def read_table(path: str | Path) -> pd.DataFrame:
    """Read a table with a header. Cells are strings as typed, without the spaces around them.

    An empty cell is "". Titles, empty rows and the row numbers that pandas and R add are left out.
    The index is each row's line in the file, for messages. Parquet keeps its own types.
    """
    path = Path(path)
    check_size(path)
    if suffix_of(path) == ".parquet":
        return _read_parquet(path)
    raw, separator = read_rows(path, KNOWN_COLUMNS)
    rows = [(line, cells) for line, row in raw if any(cells := [cell.strip() for cell in row])]
    if not rows:
        raise InputError(f"{path} is empty.")
    start = find_header([cells for _, cells in rows[:HEAD_LINES]])
    header = complete_header(rows[start][1], [cells for _, cells in rows[start + 1 : HEAD_LINES]], separator)
    body = [row for row in rows[start + 1 :] if row[1] != header]
    table = pd.DataFrame(
        [fit_row(row, len(header), path, separator) for row in body],
        index=pd.Index([line for line, _ in body], dtype=int),
        columns=range(len(header)),
        dtype=str,
    )
    return name_columns(table, header, path)


def check_size(path: Path) -> None:
    check_file(path)
    if path.stat().st_size > MAX_TABLE_BYTES:
        raise InputError(
            f"{path} is beyond the limit of {MAX_TABLE_BYTES / 1e9:g} GB for a table. "
            "Split it or, if it holds numbers, save it as .npy or NetCDF."
        )


def find_header(head: Sequence[list[str]]) -> int:
    """The first row below any title: the header or, if there is none, the first row of values."""
    filled = [sum(map(bool, cells)) for cells in head]
    usual = max(Counter(filled).items(), key=lambda pair: (pair[1], pair[0]))[0]
    named = [_has_known_name(cells) for cells in head]
    if usual == 1:
        numbers = (row for row, cells in enumerate(head) if NUMBER.fullmatch("".join(cells)))
        above_numbers = max(next(numbers, 0) - 1, 0)
        return named.index(True) if any(named[:6]) else above_numbers if above_numbers < 6 else 0
    for row, (cells, below) in enumerate(pairwise(head)):
        if all(NUMBER.fullmatch(cell) for cell in cells if cell) or not _is_title(cells, below, usual):
            return row
    return len(head) - 1 if named[-1] else 0


def _has_known_name(cells: list[str]) -> bool:
    return any(plain_name(cell) in KNOWN_COLUMNS for cell in cells[:50])


def _is_title(cells: list[str], below: list[str], usual: int) -> bool:
    """Whether a row is a title, given the next row and how many cells most rows fill."""
    filled, filled_below = sum(map(bool, cells)), sum(map(bool, below))
    if cells[0].startswith("#") and (below[0].startswith("#") or len(cells) < len(below)):
        return True
    if _has_known_name(cells) and (filled > 1 or not cells[0] or below[0] == "1"):
        return filled_below > filled and _has_known_name(below) and not any(map(NUMBER.fullmatch, below))
    if (filled == 1 and cells[0]) or 2 * filled < usual:
        return True
    # A title may hold a separator or two, but then a row of names follows it, not values.
    if _has_known_name(below) and not any(map(NUMBER.fullmatch, cells)) and not NUMBER.fullmatch(below[-1]):
        return True
    return filled_below > filled and (_has_known_name(below) or not any(map(NUMBER.fullmatch, below)))


def complete_header(header: list[str], body: Sequence[list[str]], separator: str | None = None) -> list[str]:
    """Add the cell that R's write.table leaves out above the row names."""
    if not body or any(len(cells) != len(header) + 1 for cells in body) or not any(c[-1] for c in body):
        return header
    # Rows that are each a cell too long may also have a separator in their text.
    numbered = all(cells[0].isdigit() for cells in body)
    numbered &= separator not in (",", ";") or plain_name(header[0]) not in {
        *ID_COLUMNS,
        "item",
    }
    numeric = all(NUMBER.fullmatch(cell) or cell == "NA" for cells in body for cell in cells[1:][-20:])
    distinct = len({cells[0] for cells in body}) == len(body)
    return ["", *header] if distinct and (numbered or numeric) else header


def fit_row(row: Row, width: int, path: Path, separator: str | None) -> list[str]:
    line, cells = row
    if any(cells[width:]):
        advice = (
            f'Put quotes around a text that contains "{separator}".' if separator else "Name every column."
        )
        raise InputError(f"{path}, line {line}: {len(cells)} cells, but the header has {width}. {advice}")
    return cells if len(cells) == width else (cells + [""] * width)[:width]


def name_columns(table: pd.DataFrame, header: Sequence[str], path: Path) -> pd.DataFrame:
    """Give the columns their names, leaving out unnamed ones that are empty or only number the rows."""
    names = {}
    for column, name in zip(table.columns, header, strict=True):
        if not INDEX_HEADER.fullmatch(name):
            names[column] = name
        elif not table[column].str.fullmatch(r"\d*" if not names else "").all():
            names[column] = f"column {column + 1}"
    doubled = [name for name, count in Counter(names.values()).items() if count > 1]
    if doubled:
        raise InputError(f"{path} has more than one column named {listed(doubled)}. Rename or remove one.")
    return table[list(names)].rename(columns=names)


def _read_parquet(path: Path) -> pd.DataFrame:
    import pyarrow

    try:
        table = pd.read_parquet(path)
    except (pyarrow.ArrowException, OSError):
        raise InputError(f"{path} is cut off, or is not a Parquet file. Copy or download it again.") from None
    table = table.reset_index(drop=table.index.name is None)
    return table.set_axis(pd.RangeIndex(1, len(table) + 1)).rename(columns=lambda name: str(name).strip())


def with_types(table: pd.DataFrame) -> pd.DataFrame:
    """Turn columns of strings into booleans, integers or floats, wherever that loses nothing."""
    return pd.DataFrame({name: _typed(column) for name, column in table.items()}, index=table.index)


def _typed(column: pd.Series) -> pd.Series:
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
