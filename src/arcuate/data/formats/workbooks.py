"""The sheets of Excel and OpenDocument workbooks, as rows of cells."""

import re
from pathlib import Path
from typing import Any
from zipfile import BadZipFile, ZipFile

from arcuate.data.formats.headers import is_known_name
from arcuate.data.limits import MAX_SHEET_CELLS, check_table_bytes
from arcuate.errors import InputError, listed

SheetRow = tuple[int, list[str]]
SPREADSHEETS = (".xlsx", ".xlsm", ".xls", ".ods")


def read_sheets(path: Path) -> dict[str, list[SheetRow]]:
    """Each visible sheet that is not empty, by name, as its rows' numbers and cells."""
    from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

    merges = path.suffix.lower() != ".ods"
    try:
        if path.suffix.lower() != ".xls":
            _check_size(path)
        with CalamineWorkbook.from_path(path) as book:
            names = [
                sheet.name for sheet in book.sheets_metadata if sheet.visible == SheetVisibleEnum.Visible
            ]
            sheets = (book.get_sheet_by_name(name, load_merged_cells=merges) for name in names)
            return {sheet.name: _rows(sheet, merges) for sheet in sheets if sheet.start is not None}
    except (CalamineError, BadZipFile) as error:
        raise InputError(f"{path} is cut off, or is not a workbook ({error}). Save it again.") from None


def table_sheet(path: Path) -> list[SheetRow]:
    """A workbook's one table. Sheets of notes may lie beside it."""
    sheets = read_sheets(path)
    named = [
        name for name, rows in sheets.items() if any(any(map(is_known_name, row)) for _, row in rows[:6])
    ]
    tables = named or [name for name, rows in sheets.items() if len(rows[0][1]) > 1] or list(sheets)
    if len(tables) > 1:
        raise InputError(
            f"{path} has several sheets: {listed(tables)}. Save the one to read as its own file."
        )
    return sheets[tables[0]] if tables else []


def _check_size(path: Path) -> None:
    """A sheet is held as a full grid, so one stray cell far away can take all memory."""
    with ZipFile(path) as archive:
        check_table_bytes(sum(member.file_size for member in archive.infolist()), path)
        for name in archive.namelist():
            with archive.open(name) as member:
                corner = re.search(rb'<dimension ref="\w+:([A-Z]+)(\d+)"', member.read(4096))
            if corner is None:
                continue
            columns = sum((letter - 64) * 26**place for place, letter in enumerate(reversed(corner[1])))
            if columns * int(corner[2]) > MAX_SHEET_CELLS:
                raise InputError(
                    f"{path} has a sheet that reaches cell {(corner[1] + corner[2]).decode()}, beyond the limit "
                    f"of {MAX_SHEET_CELLS:,} cells. Delete stray cells, or save it as CSV."
                )


def _rows(sheet: Any, merges: bool) -> list[SheetRow]:
    top, left = sheet.start
    grid = [[_as_shown(value) for value in row] for row in sheet.to_python()]
    # A cell that is merged downwards, such as a passage's name, holds for each of its rows.
    merged = sheet.merged_cell_ranges if merges else []
    for (first, column), (last, right) in merged:
        if column == right and first >= top and 0 <= column - left < sheet.width:
            for row in grid[first - top + 1 : last - top + 1]:
                row[column - left] = grid[first - top][column - left]
    return list(enumerate(grid, start=top + 1))


def _as_shown(value: object) -> str:
    return str(int(value)) if isinstance(value, float) and value.is_integer() else str(value)
