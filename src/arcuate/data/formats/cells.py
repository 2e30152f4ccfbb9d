"""From a text file or a spreadsheet to rows of cells, whatever separates them."""

import csv
import gzip
import re
import zlib
from collections import Counter
from collections.abc import Container, Iterable, Iterator
from itertools import chain
from pathlib import Path

from arcuate.data.columns import plain_name
from arcuate.data.formats.workbooks import SPREADSHEETS, Row, read_sheets
from arcuate.data.limits import MAX_LINE_CHARACTERS, MAX_TABLE_BYTES
from arcuate.errors import InputError, listed

# On a tie the earlier wins, since decimal commas and prose make the comma the weakest sign.
SEPARATORS = ("\t", ";", "|", ",")
HEAD_LINES, HEAD_CHARACTERS = 60, 200_000
CHUNK_CHARACTERS = 1_000_000
_QUOTED = re.compile(r'"(?:[^"]|"")*+"')

csv.field_size_limit(MAX_LINE_CHARACTERS)


def suffix_of(path: Path) -> str:
    """The ending that tells a file's format, in lower case and without `.gz`."""
    return Path(path.name.lower().removesuffix(".gz")).suffix


def check_file(path: Path) -> None:
    """Refuse what cannot be data of any format: a missing or empty file, or a saved web page."""
    if path.is_dir():
        raise InputError(f"{path} is a folder. Name a file in it.")
    try:
        with path.open("rb") as file:
            start = file.read(256)
    except FileNotFoundError:
        raise InputError(f"There is no file {path}. Check the name and the working folder.") from None
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    if not start:
        raise InputError(f"{path} is empty.")
    if start.lstrip().lower().startswith((b"<!doctype html", b"<html")):
        raise InputError(f"{path} is a web page, not data. Download the file again, from its direct link.")


def read_lines(path: Path) -> Iterator[str]:
    """The lines of a UTF-8 text file, which may be gzipped, each with its newline."""
    for chunk in read_chunks(path):
        *whole, last = chunk.split("\n")
        yield from [line + "\n" for line in whole] + ([last] if last else [])


def read_chunks(path: Path) -> Iterator[str]:
    """A text file in pieces of whole lines."""
    check_file(path)
    not_utf8 = InputError(f'{path} is not UTF-8 text. Save it again as UTF-8 (in Excel, "CSV UTF-8").')
    try:
        with (gzip.open if path.suffix.lower() == ".gz" else open)(path, "rt", encoding="utf-8-sig") as file:
            while chunk := file.read(CHUNK_CHARACTERS) + file.readline(MAX_LINE_CHARACTERS):
                if "\0" in chunk:
                    raise not_utf8
                if len(chunk) == CHUNK_CHARACTERS + MAX_LINE_CHARACTERS:
                    raise InputError(
                        f"{path} has a line beyond the limit of {MAX_LINE_CHARACTERS:,} characters."
                    )
                yield chunk
    except UnicodeDecodeError:
        raise not_utf8 from None
    except (EOFError, gzip.BadGzipFile, zlib.error):
        raise InputError(f"{path} is cut off or damaged. Copy or download it again.") from None


def head_of(lines: Iterator[str]) -> list[str]:
    """Take enough lines to tell a file's layout."""
    head, size = [], 0
    for line in lines:
        head.append(line)
        size += len(line)
        if len(head) >= HEAD_LINES or (size > HEAD_CHARACTERS and len(head) >= 6):
            break
    return head


def find_separator(head: list[str]) -> str | None:
    """The separator that cuts most lines into the same number of cells; None for a single column."""
    lines = [line for line in head if line.strip() and not line.startswith("#")]

    def regular_lines(separator: str) -> int:
        if not any(separator in line for line in lines):
            return 0
        quote = None if separator == "\t" else '"'
        rows = csv.reader(lines, delimiter=separator, quotechar=quote, skipinitialspace=True)
        widths = Counter(map(len, rows))
        single = widths.pop(1, 0)
        # R leaves the column of row names out of the header, so one line may be a cell short.
        regular = max((count + (widths[width - 1] > 0) for width, count in widths.items()), default=0)
        return regular if separator == "\t" or single <= max(widths.total(), 4) else 0

    counts = {separator: regular_lines(separator) for separator in SEPARATORS}
    best = max(counts, key=counts.__getitem__)
    return best if counts[best] else None


def split_lines(lines: Iterable[str], separator: str | None, path: Path) -> Iterator[Row]:
    """Each record's line number and cells."""
    if separator is None or separator == "\t":
        yield from _split_at_tabs(list(lines), separator is not None, path)
        return
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    line = 1
    try:
        for cells in reader:
            yield line, cells
            line = reader.line_num + 1
    except csv.Error:
        raise InputError(
            f"{path}, line {line}: a quotation mark opens a cell but does not close it. "
            'Put the whole cell in quotes and double those inside (""), or save the table with tabs.'
        ) from None


def _split_at_tabs(lines: list[str], several_columns: bool, path: Path) -> Iterator[Row]:
    """Quotes are part of the text, unless the whole file is quoted as spreadsheets and R do it."""
    rows = [line.rstrip("\n").split("\t") for line in lines]
    marked = [
        cell for line, row in zip(lines, rows, strict=True) if '"' in line for cell in row if '"' in cell
    ]
    if all(map(_QUOTED.fullmatch, marked)):
        in_header = bool(rows) and any('"' in cell for cell in rows[0])
        quoted = in_header or any('""' in cell or "," in cell for cell in marked)
    else:
        quoted = _has_quoted_line_breaks(lines, rows) if several_columns else False
    if quoted or (suffix_of(path) == ".csv" and not several_columns and _has_quoted_line_breaks(lines, [])):
        reader = csv.reader(lines, delimiter="\t")
        yield from ((reader.line_num, cells) for cells in reader)
    else:
        yield from enumerate(rows, start=1)


def _has_quoted_line_breaks(lines: list[str], literal: list[list[str]]) -> bool:
    try:
        widths = {len(row) for row in csv.reader(lines, delimiter="\t", strict=True) if any(row)}
    except csv.Error:
        return False
    return len(widths) == 1 and len({len(row) for row in literal if any(row)}) != 1


def _table_sheet(path: Path, known_names: Container[str]) -> list[Row]:
    """A workbook's one table. Sheets of notes may lie beside it."""
    sheets = read_sheets(path)
    named = [
        name
        for name, rows in sheets.items()
        if any(plain_name(cell) in known_names for _, cells in rows[:6] for cell in cells)
    ]
    tables = named or [name for name, rows in sheets.items() if len(rows[0][1]) > 1] or list(sheets)
    if len(tables) > 1:
        raise InputError(
            f"{path} has several sheets: {listed(tables)}. Save the one to read as its own file."
        )
    return sheets[tables[0]] if tables else []


def read_rows(path: Path, known_names: Container[str]) -> tuple[Iterator[Row], str | None]:
    """A file's rows and its separator. A known name alone on its line heads a single column."""
    if suffix_of(path) in SPREADSHEETS:
        return iter(_table_sheet(path, known_names)), None
    lines = _within_limit(read_lines(path), path)
    head = head_of(lines)
    top = [
        [cell.strip(' "') for cell in re.split("[\t;|,]", line.casefold().strip("\n"))] for line in head[:6]
    ]
    widths = [len(cells) for cells in top if any(cell in known_names for cell in cells)]
    separator = None if widths and max(widths) == 1 else find_separator(head)
    if head and re.fullmatch(r'("[^"]*" )+"[^"]*"', head[0].strip()):
        separator = " "
    return split_lines(chain(head, lines), separator, path), separator


def _within_limit(lines: Iterator[str], path: Path) -> Iterator[str]:
    """A gzipped file does not say how large it is."""
    size = 0
    for line in lines:
        if (size := size + len(line)) > MAX_TABLE_BYTES:
            raise InputError(f"{path} unpacks to beyond the limit of {MAX_TABLE_BYTES / 1e9:g} GB. Split it.")
        yield line
