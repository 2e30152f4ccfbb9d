"""The numbers in a sheet's cells, without a Python object for any of them."""

from functools import cache

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from arcuate.data.formats.headers import HEAD_LINES, NO_VALUE, NUMBER
from arcuate.data.formats.tables import Sheet
from arcuate.errors import InputError
from arcuate.numerics.arrays import threaded_map

_NUMBER = f"(?i){NUMBER.pattern}|[-+]?inf"
# With a unit or a mark for thousands. Their column must not pass as one of words.
_DRESSED = r"[-+−($€£]*\d[\d.,' \x{a0}\x{202f}]*([-%)€]|ms|s|[µumk]?V|Hz)?"
_NO_NUMBER = "is not a number. Correct it or leave the cell empty, or set the column aside with --ignore"
_DOUBTFUL_COMMA = "has a comma that may mark thousands. Save numbers with a decimal point, and no other mark"


def _are(cells: pa.Array, pattern: str) -> np.ndarray:
    return pc.match_substring_regex(cells, f"^(?:{pattern})$").to_numpy(zero_copy_only=False)


def _tally(cells: pa.Array, width: int) -> np.ndarray:
    """How many cells of each column hold words, whole numbers and fractions: shape (3, width)."""
    cells = pc.utf8_trim_whitespace(cells)
    numeric, whole = _are(cells, f"{_NUMBER}|{_DRESSED}"), _are(cells, r"-?\d+(\.0+)?")
    kinds = [~numeric & ~_are(cells, NO_VALUE.pattern), whole, numeric & ~whole]
    return np.reshape(kinds, (3, -1, width)).sum(axis=1)


def survey(sheet: Sheet) -> pd.DataFrame:
    """A row for each column: whether it holds `words`, only `whole` numbers, or is `empty`."""
    tally = _tally(sheet.blocks[0][: HEAD_LINES * sheet.width], sheet.width)
    # Fractions in the first rows settle what a column is. Any other needs a look at all its rows.
    if len(open_columns := np.flatnonzero(tally[2] == 0)):
        blocks = (sheet.cells_of(block, open_columns) for block in sheet.blocks)
        tally[:, open_columns] = sum(_tally(block, len(open_columns)) for block in blocks)
    words, whole, fractions = tally
    worded = words > whole + 4 * fractions
    return pd.DataFrame(
        {"words": worded, "whole": ~worded & (fractions == 0) & (whole > 0), "empty": ~tally.any(axis=0)}
    )


def read_numbers(sheet: Sheet, columns: np.ndarray) -> np.ndarray:
    """The numbers in `columns`, of shape (n_rows, n_columns), with NaN where a cell has none."""
    values = np.empty((len(sheet.lines), len(columns)))
    starts = np.cumsum([0, *(len(block) // sheet.width for block in sheet.blocks)])
    decimal_commas = cache(
        lambda: _has_decimal_commas([sheet.cells_of(block, columns) for block in sheet.blocks])
    )

    def refuse(block: int, cells: pa.Array, wrong: np.ndarray, problem: str) -> None:
        if wrong.any():
            row, place = divmod(int(wrong.argmax()), len(columns))
            name = f'"{sheet.header[columns[place]]}"' if sheet.header else columns[place] + 1
            line, cell = sheet.lines[starts[block] + row], cells[wrong.argmax()]
            raise InputError(f'{sheet.path}, line {line}, column {name}: "{cell}" {problem}.')

    def fill(block: int) -> None:
        cells = sheet.cells_of(sheet.blocks[block], columns)
        try:
            numbers = pc.cast(cells, pa.float64())
        except pa.ArrowInvalid:
            cells = pc.utf8_trim_whitespace(cells)
            cells = pc.if_else(_are(cells, NO_VALUE.pattern), "nan", pc.replace_substring(cells, "−", "-"))
            refuse(block, cells, ~_are(cells, f"{_NUMBER}|nan"), _NO_NUMBER)
            if (commas := _are(cells, ".*,.*")).any() and not decimal_commas():
                refuse(block, cells, commas, _DOUBTFUL_COMMA)
            numbers = pc.cast(pc.replace_substring(cells, ",", "."), pa.float64())
        values[starts[block] : starts[block + 1]] = numbers.to_numpy().reshape(-1, len(columns))

    threaded_map(fill, range(len(sheet.blocks)), 0)
    return values


def _has_decimal_commas(blocks: list[pa.Array]) -> bool:
    """1,246 is a thousand in some countries, so a decimal comma needs a number that cannot be, and no point."""
    telling = any(
        (_are(cells, ".*,.*") & ~_are(cells, r" *-?[1-9]\d{0,2},\d{3} *")).any() for cells in blocks
    )
    return telling and not any(_are(cells, r".*\d\.\d.*").any() for cells in blocks)
