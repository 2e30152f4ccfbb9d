"""From a text file to rows of cells, whatever separates them. The cells stay in Arrow's memory."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from arcuate.data.formats.files import CHUNK_CHARACTERS, read_chunks, suffix_of
from arcuate.data.formats.headers import HEAD_LINES, NUMBER, is_known_name
from arcuate.data.limits import MAX_LINE_CHARACTERS, check_table_bytes
from arcuate.errors import InputError
from arcuate.numerics.arrays import batched_by_size, threaded_map

# On a tie the earlier wins, since decimal commas and prose make the comma the weakest sign.
SEPARATORS = ("\t", ";", "|", ",")
_QUOTED = re.compile(r'"(?:[^"]|"")*+"')

csv.field_size_limit(MAX_LINE_CHARACTERS)


class RowChunk(NamedTuple):
    """Some rows: the line on which each begins, and the list of its cells."""

    lines: np.ndarray
    rows: pa.ListArray


def as_blocks(rows: Iterable[tuple[int, Sequence[str]]]) -> list[RowChunk]:
    batches = batched_by_size(
        (row for row in rows if row[1]), lambda row: len(row[1]), CHUNK_CHARACTERS // 10
    )
    return [
        RowChunk(np.array([line for line, _ in batch]), pa.array([cells for _, cells in batch]))
        for batch in batches
    ]


def split_file(path: Path, *, of_numbers: bool) -> tuple[list[RowChunk], str | None]:
    """A file's rows and its separator, which is None for a single column. Spaces may separate numbers."""
    chunks, size = [], 0
    for chunk in read_chunks(path):
        # A gzipped file does not say how large it is.
        check_table_bytes(size := size + len(chunk), path)
        chunks.append(chunk)
    head = list(islice(_lines(chunks[:3]), HEAD_LINES))
    separator = _separator_of_numbers(head) if of_numbers else _separator(head)
    if any('"' in chunk for chunk in chunks) and _is_quoted(chunks, separator, path):
        # Where no cell needs its quotes, as when R quotes names, the quick way below serves.
        ends = re.escape(separator or "\t") + "\n"
        needless = re.compile(f'"(?<![^{ends}]")([^"{ends}]*)"(?![^{ends}])')
        if separator == " " or any('"' in needless.sub(r"\1", chunk) for chunk in chunks):
            return as_blocks(_split_quoted(chunks, separator, path)), separator
        chunks = [chunk.replace('"', "") for chunk in chunks]
    firsts = np.cumsum([1, *(chunk.count("\n") for chunk in chunks)])
    return threaded_map(partial(_split_plainly, chunks, firsts, separator), range(len(chunks)), 0), separator


def _lines(chunks: Iterable[str]) -> Iterator[str]:
    return (line + "\n" for chunk in chunks for line in chunk.removesuffix("\n").split("\n"))


def _separator(head: list[str]) -> str | None:
    """The separator that cuts most lines into the same number of cells."""
    if head and re.fullmatch(r'("[^"]*" )+"[^"]*"', head[0].strip()):
        return " "
    top = [re.split("[\t;|,]", line.strip("\n"), maxsplit=50) for line in head[:6]]
    # A known name alone on its line heads a single column.
    if {len(cells) for cells in top if any(is_known_name(cell.strip(' "')) for cell in cells)} == {1}:
        return None
    lines = [line for line in head if line.strip() and not line.startswith("#")]

    def regular_lines(separator: str) -> int:
        if not any(separator in line for line in lines):
            return 0
        quote = None if separator == "\t" else '"'
        widths = Counter(
            map(len, csv.reader(lines, delimiter=separator, quotechar=quote, skipinitialspace=True))
        )
        single = widths.pop(1, 0)
        # R leaves the column of row names out of the header, so one line may be a cell short.
        regular = max((count + (widths[width - 1] > 0) for width, count in widths.items()), default=0)
        return regular if separator == "\t" or single <= max(widths.total(), 4) else 0

    counts = {separator: regular_lines(separator) for separator in SEPARATORS}
    best = max(counts, key=counts.__getitem__)
    return best if counts[best] else None


def _separator_of_numbers(head: list[str]) -> str | None:
    separator, lines = _separator(head), [line.strip() for line in head if line.strip()] or [""]
    numbers = [
        bool(NUMBER.fullmatch(word)) or word.lower() in ("na", "nan") for word in lines[-1].split()[1:20]
    ]
    if separator is None:
        return " " if 2 * sum(numbers) > len(numbers) else None
    if separator != ",":
        return separator
    # Lines such as 0,25 might be two whole numbers, unless the header is one word or a digit gives them away.
    decimals = all(re.fullmatch(r"-?\d+(,\d+([eE][-+]?\d+)?)?", line) for line in lines[1:])
    if decimals and ("," not in lines[0] or any(re.search(r"^-0,|,0\d", line) for line in lines)):
        return None
    return " " if numbers and all(numbers) and ", " not in lines[-1] else ","


def _is_quoted(chunks: list[str], separator: str | None, path: Path) -> bool:
    """Between tabs, quotes are part of the text unless the whole file is quoted as spreadsheets and R do it."""
    if separator not in (None, "\t"):
        return True
    lines = list(_lines(chunks))
    marked = [cell for line in lines if '"' in line for cell in line[:-1].split("\t") if '"' in cell]
    if all(map(_QUOTED.fullmatch, marked)):
        return (
            '"' in lines[0] or any('""' in cell or "," in cell for cell in marked) or _is_csv(path, separator)
        )
    try:
        widths = {len(row) for row in csv.reader(lines, delimiter="\t", strict=True) if any(row)}
    except csv.Error:
        return False
    # Quoted cells hold line breaks, if only that reading gives every row the same width.
    ragged = len({line.count("\t") for line in lines if line.strip()}) > 1
    return len(widths) == 1 and (ragged or _is_csv(path, separator))


def _is_csv(path: Path, separator: str | None) -> bool:
    return separator is None and suffix_of(path) == ".csv"


def _split_quoted(chunks: list[str], separator: str | None, path: Path) -> Iterator[tuple[int, list[str]]]:
    lines = map(str.strip, _lines(chunks)) if separator == " " else _lines(chunks)
    reader = csv.reader(lines, delimiter=separator or "\t", skipinitialspace=True, strict=True)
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


def _split_plainly(chunks: list[str], firsts: np.ndarray, separator: str | None, number: int) -> RowChunk:
    """Without quotes, every separator separates. The chunk is released as it is split."""
    lines, chunks[number] = pc.ascii_trim(pa.array(chunks[number].split("\n")), " "), ""
    used = np.flatnonzero(pc.binary_length(lines))
    if separator == " ":
        return RowChunk(
            firsts[number] + used, pc.ascii_split_whitespace(pc.ascii_trim_whitespace(lines.take(used)))
        )
    return RowChunk(firsts[number] + used, pc.split_pattern(lines.take(used), separator or "\t"))
