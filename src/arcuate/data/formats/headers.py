"""Which of a table's first rows is its header, if any is."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise

from arcuate.data.columns import ID_COLUMNS, ITEM_COLUMNS, TEXT_COLUMNS, counts_up, plain_name

HEAD_LINES = 60
NUMBER = re.compile(r"[-+−]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?")
# The usual words for it, and the errors that spreadsheets show in place of a number.
NO_VALUE = re.compile(r"(?i)|n\.?/?a\.?|-?nan|null|none|missing|<na>|[.?–—]|-+|#[a-z/0]+[!?]|#n/[av]|err:\d+")
INDEX_HEADER = re.compile(r"|Unnamed: \d+|\.\.\.1")
_KNOWN_COLUMNS = frozenset({*TEXT_COLUMNS, *ID_COLUMNS, *ITEM_COLUMNS, "condition", "label", "onset"})


def is_known_name(cell: str) -> bool:
    return plain_name(cell) in _KNOWN_COLUMNS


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
    return any(map(is_known_name, cells[:50]))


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


def complete_header(header: list[str], body: Sequence[list[str]], separator: str | None) -> list[str]:
    """Add the cell that R's write.table leaves out above the row names."""
    if not body or any(len(cells) != len(header) + 1 for cells in body) or not any(c[-1] for c in body):
        return header
    # Rows that are each a cell too long may also have a separator in their text.
    numbered = all(cells[0].isdigit() for cells in body)
    numbered &= separator not in (",", ";") or plain_name(header[0]) not in (*ID_COLUMNS, "item")
    numeric = all(NUMBER.fullmatch(cell) or cell == "NA" for cells in body for cell in cells[1:][-20:])
    distinct = len({cells[0] for cells in body}) == len(body)
    return ["", *header] if distinct and (numbered or numeric) else header


def heads_numbers(first: list[str], body: Sequence[list[str]]) -> bool:
    """Whether the first row of a table of numbers names its columns."""

    def is_word(cell: str) -> bool:
        return not (NUMBER.fullmatch(cell) or NO_VALUE.fullmatch(cell) or cell.lower().lstrip("-") == "inf")

    if not body or _has_known_name(first):
        return not all(map(NUMBER.fullmatch, first))
    words, numbers = list(map(is_word, first)), list(filter(NUMBER.fullmatch, first))
    above_numbers = any(word and not is_word(below) for word, below in zip(words, body[0], strict=False))
    if not numbers:
        return any(words)
    if above_numbers and sum(words) > len(first) / 2:
        return True
    # Whole numbers name the columns if they count up, or rise, above values that are not whole.
    fractions = all(
        any(not cell.lstrip("-").isdigit() and NUMBER.fullmatch(cell) for cell in cells) for cells in body[:5]
    )
    if counts_up(numbers):
        return fractions or len(numbers) >= 3
    rising = all(map(str.isdecimal, numbers)) and all(a < b for a, b in pairwise(map(float, numbers)))
    return fractions and rising and (len(numbers) >= 3 or above_numbers)
