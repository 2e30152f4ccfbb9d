"""Which values of one column stand for which of another, though they were typed or saved differently."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from arcuate.data.columns import NOT_GIVEN

ABSENT = -1
_STRAIGHT = {
    **dict.fromkeys([*range(0x2018, 0x201C), 0x2032], "'"),
    **dict.fromkeys([*range(0x201C, 0x2020), 0x2033], '"'),
    **dict.fromkeys(range(0x2010, 0x2015), "-"),
    **dict.fromkeys([0x00AD, 0x200B, 0xFEFF], ""),
}
_FILE = re.compile(r"(?:.*[/\\])?([^/\\]+)\.[a-z]\w{1,3}")


def comparable(texts: Iterable[str]) -> list[str]:
    """Texts without the differences that word processors bring: quotes, dashes, spaces and Unicode form."""
    return [" ".join(unicodedata.normalize("NFKC", str(text).translate(_STRAIGHT)).split()) for text in texts]


def caseless(texts: Iterable[str]) -> list[str]:
    return [text.casefold().rstrip(" .") or text for text in comparable(texts)]


def letters_of(words: Iterable[str]) -> list[str]:
    """Without case and punctuation, which an eye tracker's table often drops."""
    return [re.sub(r"[\W_]", "", word) or word for word in caseless(words)]


def _bare(labels: Iterable[str]) -> list[str]:
    """audio/s1.wav is s1. A spreadsheet makes 7 of 007, and a column with a gap makes 7.0 of it."""
    stems = (file[1] if (file := _FILE.fullmatch(label)) else label for label in caseless(labels))
    return [re.sub(r"^0*(\d+)(\.0+)?$", r"\1", stem) for stem in stems]


@dataclass(frozen=True)
class Pairing:
    """A column of some rows' labels, and one of the stimuli, with the same code for the same value.

    A label that no stimulus has is `ABSENT`.
    """

    column: str
    target: str
    of_rows: np.ndarray
    of_stimuli: np.ndarray

    @property
    def n_shared(self) -> int:
        """How many distinct values both have."""
        return len(np.unique(self.of_rows[self.of_rows != ABSENT]))


def pair(labels: pd.Series, known: pd.Series, *, exact: bool = False) -> Pairing:
    """Find each label among the known values as it stands, or else by a spelling that fits only one of them."""
    (codes, theirs), (of_stimuli, ours) = pd.factorize(labels), pd.factorize(known)
    found = ours.get_indexer(theirs)
    for spelling in [comparable] if exact else [comparable, caseless, _bare]:
        if not len(unknown := np.flatnonzero((found == ABSENT) & ~theirs.isin(NOT_GIVEN))):
            break
        spelt = spelling(ours)
        counts = Counter(spelt)
        # Where the rows have both 7 and 007, they are two stimuli.
        taken = set(found) if spelling is _bare else set()
        code_of = {
            value: code for code, value in enumerate(spelt) if counts[value] == 1 and code not in taken
        }
        found[unknown] = [code_of.get(value, ABSENT) for value in spelling(theirs[unknown])]
    return Pairing(str(labels.name), str(known.name), found[codes], of_stimuli)


def shift_between(labels: pd.Series, known: pd.Series) -> int:
    """1 or -1 if the numbers in the labels fit the known ones only once that is added to them; else 0."""

    def numbered(values: pd.Series) -> set[tuple[str, int]]:
        parts = (re.fullmatch(r"(.*?)(\d{1,18})", value) for value in _bare(values.unique()))
        return {(part[1], int(part[2])) for part in parts if part}

    theirs, ours = numbered(labels), numbered(known)
    if len(theirs) <= 2 or not ours or theirs <= ours or ours <= theirs:
        return 0
    for step in (1, -1):
        moved = {(prefix, number + step) for prefix, number in theirs}
        if moved <= ours or (ours <= moved and min(moved) == min(ours)):
            return step
    return 0
