"""The critical word or region that each stimulus names in a column, by its text or by its position."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from arcuate.data.columns import are_words, as_labels, named_column
from arcuate.data.text.words import (
    UNSPACED_RUN,
    Span,
    are_unspaced,
    character_spans,
    spans_between_spaces,
    without_punctuation,
)
from arcuate.errors import InputError, listed
from arcuate.options import as_names

#: With several columns of regions, each stimulus has a row for each, and this column says which.
AT = "at"
#: Columns that cut each text into consecutive parts, as SyntaxGym's regions do.
PART = re.compile(r"region_(\d+)")
_POSITIONS = re.compile(r"(-?\d+)(?:\s*(?:to|[-–:])\s*(-?\d+))?")
_IN_CONTEXT = re.compile(r"([^\[\]]*)\[([^\[\]]+)\]([^\[\]]*)")
_BETWEEN_COLUMNS = "; "


@dataclass(frozen=True)
class Regions:
    """`rows` has one region each, with its stimulus's place in `owners` and its characters in `spans`."""

    rows: pd.DataFrame
    owners: NDArray[np.intp]
    spans: list[Span]
    columns: list[str]

    def are_first(self) -> NDArray[np.bool_]:
        """The rows that do not continue the stimulus of the row before."""
        if len(self.columns) == 1:
            return np.ones(len(self.rows), dtype=bool)
        stems = pd.Series([name.removesuffix(f".{column}") for name, column in self.rows[AT].items()])
        return ((stems != stems.shift()) | (self.rows.text != self.rows.text.shift()).to_numpy()).to_numpy()

    def bare_spans(self) -> list[Span]:
        """Without the punctuation around them."""
        return [without_punctuation(*pair) for pair in zip(self.rows.text, self.spans, strict=True)]

    def texts(self) -> list[str]:
        paired = zip(self.rows.text, self.bare_spans(), strict=True)
        return [text[start:stop] for text, (start, stop) in paired]

    def positions(self) -> NDArray[np.intp]:
        """The place of each region's first word, from 1."""
        paired = zip(_words_of(self.rows.text), self.spans, strict=True)
        return np.array([1 + sum(stop <= start for _, stop in words) for words, (start, _) in paired])

    def facts(self) -> dict[str, str]:
        """What features record, and `recorded_columns` reads."""
        return {AT: _BETWEEN_COLUMNS.join(self.columns)}


def recorded_columns(attrs: Mapping[str, Any]) -> list[str]:
    return str(attrs[AT]).split(_BETWEEN_COLUMNS) if AT in attrs else []


def find_regions(stimuli: pd.DataFrame, at: str | Sequence[str], *, may_be_empty: bool = False) -> Regions:
    """Rows that this has made for several columns are recognised, and stay as they are."""
    if are_words(stimuli):
        raise InputError(
            "--at names a part of a sentence, and these rows are words. Select them with --where."
        )
    columns = [named_column(stimuli, name, "--at", "the table of stimuli") for name in as_names(at)]
    spans = {column: _spans_in(stimuli, column, may_be_empty) for column in columns}
    owners = np.arange(len(stimuli))
    if len(columns) == 1:
        return Regions(stimuli, owners, spans[columns[0]], columns)
    rows = stimuli
    if AT not in stimuli:
        owners = owners.repeat(len(columns))
        rows = stimuli.iloc[owners].assign(**{AT: columns * len(stimuli)})
        rows.index = pd.Index(rows.index + "." + rows[AT], name="stimulus")
    elif not stimuli[AT].isin(columns).all():
        raise InputError(
            f'With several columns for --at, a column "{AT}" says which one a row is about, and the stimuli have '
            "such a column already. Rename it."
        )
    row_spans = [spans[column][owner] for column, owner in zip(rows[AT], owners, strict=True)]
    return Regions(rows, owners, row_spans, columns)


def part_spans(stimuli: pd.DataFrame) -> dict[str, list[Span]]:
    """The characters of each of region_1, region_2 ..., if those spell out every text. A part may be empty."""
    numbered = {int(found[1]): name for name in stimuli if (found := PART.fullmatch(str(name)))}
    cells = {numbered[number]: as_labels(stimuli[numbered[number]]).tolist() for number in sorted(numbered)}
    spans: dict[str, list[Span]] = {name: [] for name in cells}
    for row, text in enumerate(stimuli.text if cells else []):
        stop = 0
        for name, strings in cells.items():
            start = len(text) - len(text[stop:].lstrip()) if strings[row] else stop
            if not text.startswith(strings[row], start):
                return {}
            stop = start + len(strings[row])
            spans[name].append((start, stop))
        if text[stop:].strip():
            return {}
    return spans


def _words_of(texts: pd.Series) -> list[list[Span]]:
    paired = zip(texts, are_unspaced(texts), strict=True)
    return [character_spans(text) if unspaced else spans_between_spaces(text) for text, unspaced in paired]


def _spans_in(stimuli: pd.DataFrame, column: str, may_be_empty: bool) -> list[Span]:
    cells, parts = as_labels(stimuli[column]), part_spans(stimuli) if PART.fullmatch(column) else {}
    if len(lacking := stimuli.index[cells == ""]) and not (parts and may_be_empty):
        raise InputError(
            f'"{column}" names no word for {listed(lacking, 3)}. Fill it in, or leave out those stimuli with '
            f"--where='{column}!='."
        )
    if parts:
        return parts[column]
    rows = list(zip(stimuli.index, stimuli.text, cells, strict=True))
    if not all(map(_POSITIONS.fullmatch, cells)):
        return [_by_text(text, cell, f'"{column}" of "{name}"') for name, text, cell in rows]
    if all(_occurrences(text, cell) for _, text, cell in rows):
        raise InputError(
            f'The numbers in "{column}" may be positions, and are also words of their sentences. For the words, '
            f'put them in square brackets, as in "[{cells[0]}]". For positions, write "{cells[0]} to {cells[0]}".'
        )
    return [
        _by_position(words, cell, f'"{column}" of "{name}"')
        for (name, _, cell), words in zip(rows, _words_of(stimuli.text), strict=True)
    ]


def _by_position(words: list[Span], cell: str, place: str) -> Span:
    ends = [int(end) for end in _POSITIONS.findall(cell)[0] if end]
    first, last = (end - 1 if end >= 0 else len(words) + end for end in (ends[0], ends[-1]))
    if not 0 <= first <= last < len(words):
        raise InputError(
            f"{place} is {cell}, and that sentence has {len(words)} words. Count them from 1, or from -1 for the "
            'last, and write a stretch as "2 to 4".'
        )
    return words[first][0], words[last][1]


def _by_text(text: str, cell: str, place: str) -> Span:
    found = _occurrences(text, cell)
    if not found and (marked := _IN_CONTEXT.fullmatch(cell)):
        before, region, _ = marked.groups()
        found = [
            (start + len(before), start + len(before) + len(region))
            for start, _ in _occurrences(text, "".join(marked.groups()))
        ]
    if not found:
        raise InputError(
            f'{place} is "{cell}", and "{text[:80]}" has no such word. Write it as the sentence does, or give '
            "positions in the whole column."
        )
    if len(found) > 1:
        raise InputError(
            f'{place} is "{cell}", which "{text[:80]}" has {len(found)} times. Put it in square brackets beside a '
            'neighbour, as in "chased [the]", or give positions in the whole column.'
        )
    return found[0]


def _occurrences(text: str, words: str) -> list[Span]:
    """Where a text has these whole words. Case does not count, since a word may come first in one version."""
    starts = (found.start() for found in re.finditer(f"(?={re.escape(words)})", text, re.IGNORECASE))
    spans = [(start, start + len(words)) for start in starts]
    return [span for span in spans if not any(is_inside_word(text, end) for end in span)]


def is_inside_word(text: str, place: int) -> bool:
    """Whether there are letters or digits of a script with spaces on both sides of this place."""
    around = text[place - 1 : place + 1] if 0 < place < len(text) else " "
    return all(unicodedata.category(sign)[0] in "LMN" for sign in around) and not UNSPACED_RUN.search(around)
