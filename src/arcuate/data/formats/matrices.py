"""Tables that hold mostly numbers, read in blocks so that no cell becomes a Python object."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain
from pathlib import Path
from typing import TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from arcuate.data.columns import plain_name
from arcuate.data.formats.cells import (
    CHUNK_CHARACTERS,
    find_separator,
    head_of,
    read_chunks,
    read_lines,
    split_lines,
    suffix_of,
)
from arcuate.data.formats.tables import (
    KNOWN_COLUMNS,
    NUMBER,
    check_size,
    complete_header,
    find_header,
    read_table,
)
from arcuate.data.formats.workbooks import SPREADSHEETS, read_sheets
from arcuate.data.limits import check_shape
from arcuate.errors import InputError

# Some records' line numbers, and each one's cells joined by a character that no table contains.
Block: TypeAlias = tuple[np.ndarray, pa.Array]
JOIN = "\x1f"
NO_VALUE = ("", "na", "n/a", "nan", "#n/a", "null", "none", ".", "<na>")


@dataclass(frozen=True)
class Matrix:
    """Where the values of a table lie.

    Attributes
    ----------
    header : list of str or None
    head : array of strings
        The cells of the first rows below the header, row after row.
    start : int
        The line on which they begin.
    """

    path: Path
    records: Callable[[], Iterator[Block]]
    header: list[str] | None
    head: pa.Array
    width: int
    start: int


def _separator(head: list[str]) -> str | None:
    separator = find_separator(head)
    last = next((line for line in reversed(head) if line.strip()), "")
    words = last.split(maxsplit=20)[1:20]
    spaced = bool(words) and all(NUMBER.fullmatch(word) or word.lower() in NO_VALUE for word in words)
    if separator == "," and _is_one_column_of_decimals(head):
        return None
    if separator == ",":
        return " " if spaced and ", " not in last else separator
    numbers = sum(bool(NUMBER.fullmatch(word)) or word.lower() in NO_VALUE for word in words)
    return " " if separator is None and 2 * numbers > len(words) else separator


def _is_one_column_of_decimals(head: list[str]) -> bool:
    """Lines such as 0,25 might be two whole numbers, unless the header is one word or a digit gives them away."""
    lines = [line.strip() for line in head if line.strip()]
    decimals = all(re.fullmatch(r"-?\d+(,\d+([eE][-+]?\d+)?)?", line) for line in lines[1:])
    return decimals and ("," not in lines[0] or any(re.search(r"^-0,|,0\d", line) for line in lines))


def _reader(path: Path, sheet: str | None) -> Callable[[], Iterator[Block]]:
    if suffix_of(path) in (".parquet", *SPREADSHEETS):
        return partial(_stored_cells, path, sheet)
    quoted = any('"' in chunk for chunk in read_chunks(path))
    return partial(_split_quoted if quoted else _split_plainly, path, _separator(head_of(read_lines(path))))


def _stored_cells(path: Path, sheet: str | None) -> Iterator[Block]:
    if sheet is not None:
        return _joined(read_sheets(path, sheet)[sheet])
    table = read_table(path)
    return _joined(enumerate(chain([table.columns], table.astype(str).fillna("").to_numpy().tolist())))


def _split_quoted(path: Path, separator: str | None) -> Iterator[Block]:
    lines = (line.strip() for line in read_lines(path)) if separator == " " else read_lines(path)
    return _joined(split_lines(lines, separator, path))


def _joined(rows: Iterable[tuple[int, Sequence[str]]]) -> Iterator[Block]:
    numbers, texts, size = [], [], 0
    for number, cells in rows:
        if len(cells):
            numbers.append(number)
            texts.append(JOIN.join(cells))
            size += len(texts[-1])
        if size > CHUNK_CHARACTERS:
            yield np.array(numbers), pa.array(texts)
            numbers, texts, size = [], [], 0
    if texts:
        yield np.array(numbers), pa.array(texts)


def _split_plainly(path: Path, separator: str | None) -> Iterator[Block]:
    """Without quotes, every separator separates."""
    first = 1
    for chunk in read_chunks(path):
        marked = chunk if separator in (None, " ") else chunk.replace(separator or "", JOIN)
        lines = pc.ascii_trim(pa.array(marked.removesuffix("\n").split("\n")), " \t")
        used = np.flatnonzero(pc.binary_length(lines))
        texts = lines if len(used) == len(lines) else lines.take(used)
        yield (
            first + used,
            pc.binary_join(pc.ascii_split_whitespace(texts), JOIN) if separator == " " else texts,
        )
        first += len(lines)


def open_matrix(path: Path, sheet: str | None) -> Matrix:
    """Find the header, if there is one, from the first lines alone."""
    check_size(path)
    records = _reader(path, sheet)
    numbers: list[int] = []

    def filled() -> Iterator[str]:
        for block in records():
            for number, text in zip(*block, strict=True):
                if text.as_py().strip(JOIN + " "):
                    numbers.append(int(number))
                    yield text.as_py()

    kept = [(numbers[row], text.split(JOIN)) for row, text in enumerate(head_of(filled()))]
    if not kept:
        raise InputError(f"{path} is empty.")
    rows = [[cell.strip() for cell in cells] for _, cells in kept]
    top = find_header(rows)
    first, body = rows[top], rows[top + 1 :]
    if first[0].startswith("#"):
        # NumPy's savetxt writes the header as a comment.
        first = [first[0].lstrip("# "), *first[1:]] if first[0] != "#" else first[1:]
    header = complete_header(first, body) if _is_header(first, body) else None
    if header is None:
        body, start = rows[top:], kept[top][0] if top else 0
    else:
        start = kept[top][0] + 1
    if not body:
        raise InputError(f"{path} has a header but no rows of values.")
    width = len(first if header is None else header)
    head = pa.array([cell for cells in body for cell in (cells + [""] * width)[:width]], pa.string())
    return Matrix(path, records, header, head, width, start)


def are_numbers(cells: pa.Array) -> np.ndarray:
    return pc.match_substring_regex(cells, f"(?i)^({NUMBER.pattern}|[-+]?inf)$").to_numpy(
        zero_copy_only=False
    )


def look_numeric(cells: pa.Array) -> np.ndarray:
    """Numbers, and those with a unit or a mark for thousands, whose column must not pass as one of words."""
    dressed = pc.match_substring_regex(cells, r"^[-+−($€£]*\d[\d.,' \x{a0}\x{202f}]*[-%)€]?$")
    return are_numbers(cells) | dressed.to_numpy(zero_copy_only=False)


def are_absent(cells: pa.Array) -> np.ndarray:
    return pc.is_in(pc.utf8_lower(cells), pa.array(NO_VALUE)).to_numpy(zero_copy_only=False)


def are_whole(cells: pa.Array) -> np.ndarray:
    return pc.utf8_is_digit(pc.utf8_ltrim(cells, "-")).to_numpy(zero_copy_only=False)


def counts_up(cells: Sequence[str]) -> bool:
    """Whether the cells read 0, 1, 2 ... or 1, 2, 3 ..."""
    return any(all(cell == str(n) for n, cell in enumerate(cells, start)) for start in (0, 1))


def _is_header(first: list[str], body: list[list[str]]) -> bool:
    if not body or any(plain_name(cell) in KNOWN_COLUMNS for cell in first[:50]):
        return not are_numbers(pa.array(first)).all()
    top, below = (pa.array((cells + [""] * len(first))[: len(first)]) for cells in (first, body[0]))
    words, words_below = (~are_numbers(cells) & ~are_absent(cells) for cells in (top, below))
    if (words & ~words_below).any() and (words.sum() > len(first) / 2 or not are_numbers(top).any()):
        return True
    names = [cell for cell, word in zip(first, words, strict=True) if cell and not word]
    if not names or not all(map(str.isdigit, names)):
        return not names and bool(words.any())
    # Whole numbers name the columns if they count up, or rise, above values that are not whole.
    fractions = all(
        any(not cell.lstrip("-").isdigit() and NUMBER.fullmatch(cell) for cell in cells) for cells in body[:5]
    )
    if counts_up(names):
        return fractions or len(names) >= 3
    return fractions and len(names) >= 3 and bool((np.diff([float(name) for name in names]) > 0).all())


def _blocks(matrix: Matrix) -> Iterator[Block]:
    """The records below the header, each with the full number of cells."""
    for numbers, texts in matrix.records():
        skipped = int(np.searchsorted(numbers, matrix.start))
        if skipped == len(numbers):
            continue
        numbers, texts = numbers[skipped:], texts[skipped:]
        if (_count_cells(texts) != matrix.width).any():
            texts = pa.array(
                [_fit(matrix, *record) for record in zip(numbers, texts.to_pylist(), strict=True)]
            )
        yield numbers, texts


def _count_cells(texts: pa.Array) -> np.ndarray:
    """NumPy counts a byte several times faster than Arrow's search for substrings does."""
    _, offsets, characters = texts.buffers()
    ends = np.frombuffer(offsets, dtype=np.int32)[texts.offset : texts.offset + len(texts) + 1]
    joins = np.flatnonzero(np.frombuffer(characters, dtype=np.uint8) == ord(JOIN))
    return np.diff(np.searchsorted(joins, ends)) + 1


def _fit(matrix: Matrix, number: int, text: str) -> str:
    cells = text.split(JOIN)
    if not text.strip(JOIN + " "):
        return JOIN * (matrix.width - 1)
    if len(cells) >= matrix.width and not any(cell.strip() for cell in cells[matrix.width :]):
        return JOIN.join(cells[: matrix.width])
    advice = (
        "Complete or remove the line; the file may be cut off."
        if len(cells) < matrix.width
        else "Put quotes around a text that contains the separator."
    )
    raise InputError(
        f"{matrix.path}, line {number}: {len(cells):,} cells, but the table has {matrix.width:,} columns. {advice}"
    )


def read_labels(matrix: Matrix, columns: Sequence[int]) -> tuple[pd.DataFrame, np.ndarray]:
    """The strings in a few columns, and which rows are blank throughout."""
    parts: dict[int, list[pa.Array]] = {column: [] for column in columns}
    blank = []
    for _, texts in _blocks(matrix):
        blank.append(pc.match_substring_regex(texts, f"^[{JOIN} ]*$").to_numpy(zero_copy_only=False))
        if columns:
            cells = pc.split_pattern(texts, JOIN, max_splits=max(columns) + 1)
            for column, part in parts.items():
                part.append(pc.utf8_trim_whitespace(pc.list_element(cells, column)))
    blanks = np.concatenate(blank)
    check_shape((len(blanks), matrix.width), matrix.path)
    labels = {column: pd.array(pa.chunked_array(part), dtype="str") for column, part in parts.items()}
    return pd.DataFrame(labels, index=pd.RangeIndex(len(blanks))), blanks


def read_values(matrix: Matrix, columns: np.ndarray, n_rows: int) -> np.ndarray:
    """The numbers in `columns`, of shape (n_rows, n_columns), with NaN where a cell is empty."""
    values = np.empty((n_rows, len(columns)))
    row = 0
    marks: set[str] = set()
    for numbers, texts in _blocks(matrix):
        cells = pc.split_pattern(texts, JOIN).flatten()
        if not np.array_equal(columns, np.arange(matrix.width)):
            cells = cells.take((np.arange(len(texts))[:, None] * matrix.width + columns).ravel())
        try:
            block = pc.cast(cells, pa.float64())
        except pa.ArrowInvalid:
            block = _lenient_numbers(cells, marks, matrix, numbers, columns)
        values[row : row + len(texts)] = block.to_numpy(zero_copy_only=False).reshape(len(texts), -1)
        row += len(texts)
    return values


def _lenient_numbers(
    cells: pa.Array, marks: set[str], matrix: Matrix, lines: np.ndarray, columns: np.ndarray
) -> pa.Array:
    """Allow spaces, decimal commas, typographic minus signs and the usual words for "no value"."""
    cells = pc.utf8_trim_whitespace(cells)
    cells = pc.if_else(are_absent(cells), "nan", cells)
    marks.update(mark for mark in ".," if pc.any(pc.match_substring(cells, mark)).as_py())
    commas = pc.match_substring(cells, ",")
    # "1,246" is a thousand in some countries, so a decimal comma needs a number that cannot be.
    if (
        "," in marks
        and not pc.all(pc.match_substring_regex(cells.filter(commas), r"^-?[1-9]\d{0,2},\d{3}$")).as_py()
    ):
        marks.add("decimal")
    try:
        if "," not in marks or marks == {",", "decimal"}:
            return pc.cast(
                pc.replace_substring(pc.replace_substring(cells, ",", "."), "−", "-"), pa.float64()
            )
    except pa.ArrowInvalid:
        pass
    wrong = ~are_numbers(cells) & ~are_absent(cells)
    advice = "is not a number. Correct it, or leave the cell empty"
    if not wrong.any():
        wrong = commas.to_numpy(zero_copy_only=False)
        advice = "has a comma that may mark thousands. Save numbers with a decimal point, and no other mark"
    place = int(wrong.argmax())
    column = int(columns[place % len(columns)])
    name = f'"{matrix.header[column]}"' if matrix.header else column + 1
    raise InputError(
        f'{matrix.path}, line {lines[place // len(columns)]}, column {name}: "{cells[place]}" {advice}.'
    )
