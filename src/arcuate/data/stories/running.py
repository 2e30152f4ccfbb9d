"""A table with a row for each word, and the running text that it stands for."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pandas as pd
import regex
from numpy.typing import NDArray

from arcuate.data.columns import BEFORE, group_labels
from arcuate.data.spellings import ABSENT
from arcuate.data.text.words import UNSPACED_RUN
from arcuate.errors import InputError

#: A row's place, from 1, in its passage before any selection.
PLACE = "place_in_whole_passage"
#: The name of the only recording, where the words have no stories.
ONLY_STORY = "story"

_OMITTED_WORD = regex.compile(r"\S*[\p{L}\p{N}]\S*")
_FOLLOWS_CLOSELY = regex.compile(r"[.,;:!?…%\p{Pe}\p{Pf}]+|(?i:n['’]t|['’](?:s|m|d|re|ve|ll))\p{P}*")
_LEADS_CLOSELY = regex.compile(r"[\p{Ps}\p{Pi}]+|(?i:[cdjlmnst]|\w*qu)['’]")
_WIDE = regex.compile(rf"{UNSPACED_RUN.pattern}|[\u3000-\u303f\uff00-\uff65]", regex.V1)


def spaces_before(words: list[str]) -> list[str]:
    """A space between two words, unless writing has none: in "l'eau", in "do" "n't", or in Chinese."""
    return [""] + [
        ""
        if _FOLLOWS_CLOSELY.fullmatch(word)
        or _LEADS_CLOSELY.fullmatch(earlier)
        or (_WIDE.match(earlier[-1]) and _WIDE.match(word[0]))
        else " "
        for earlier, word in pairwise(words)
    ]


def omitted_count(before: str) -> int:
    return 0 if before == " " else len(_OMITTED_WORD.findall(before))


def passage_codes(words: pd.DataFrame) -> NDArray[np.intp]:
    """What each word was read in: its story, or else its sentence."""
    passages = words.filter(["story", "sentence"])
    return pd.factorize(passages.iloc[:, 0])[0] if passages.shape[1] else np.zeros(len(words), dtype=np.intp)


def sentence_codes(words: pd.DataFrame) -> NDArray[np.intp] | None:
    return group_labels(words, "sentence") if "sentence" in words else None


def stories_of(words: pd.DataFrame) -> pd.Series:
    """The name of each word's recording."""
    return words.story.astype(str) if "story" in words else pd.Series(ONLY_STORY, words.index)


@dataclass(frozen=True)
class Passage:
    """A story or a lone sentence, with all its words: also those that the table omits.

    Attributes
    ----------
    spans : array of shape (n_words, 2)
        Each word's characters.
    rows : array of shape (n_words,)
        Each word's row in the table, or `ABSENT`.
    """

    text: str
    spans: NDArray[np.int64]
    rows: NDArray[np.int64]

    @property
    def words(self) -> list[str]:
        return [self.text[start:stop] for start, stop in self.spans.tolist()]


def _rows_by_passage(words: pd.DataFrame) -> list[NDArray[np.intp]]:
    codes = passage_codes(words)
    order = (
        np.lexsort([words[PLACE].to_numpy(), codes]) if PLACE in words else np.argsort(codes, kind="stable")
    )
    return np.split(order, np.flatnonzero(np.diff(codes[order])) + 1)


def passages_in(words: pd.DataFrame) -> list[Passage]:
    befores, texts, found = words[BEFORE].tolist(), words.text.tolist(), []
    for rows in _rows_by_passage(words):
        spans, owners, length = [], [], 0
        for row in rows.tolist():
            if befores[row] != " ":
                for omitted in _OMITTED_WORD.finditer(befores[row]):
                    spans.append((length + omitted.start(), length + omitted.end()))
                    owners.append(ABSENT)
            length += len(befores[row]) + len(texts[row])
            spans.append((length - len(texts[row]), length))
            owners.append(row)
        text = "".join(befores[row] + texts[row] for row in rows.tolist())
        found.append(Passage(text, np.array(spans), np.array(owners)))
    return found


def check_unbroken(words: pd.DataFrame) -> None:
    """Refuse a table that has lost rows since it was read: a model would read on as if they had never been."""
    if PLACE not in words:
        return
    places, has_words = words[PLACE].to_numpy(), np.array(list(map(omitted_count, words[BEFORE]))) > 0
    for rows in _rows_by_passage(words):
        steps = np.diff(places[rows], prepend=0)
        if (broken := (steps == 0) | ((steps > 1) & ~has_words[rows])).any():
            row = rows[broken.argmax()]
            raise InputError(
                f'Words are missing or doubled before "{words.text.iloc[row]}" ({words.index[row]}), so a model '
                "would read another text than the participants did. Choose words with --where, which keeps their "
                "context, or embed them all and select among the features."
            )


def keep_words(words: pd.DataFrame, keep: NDArray[np.bool_]) -> pd.DataFrame:
    """The rows of the mask. The text of the others stays, as that before the next row."""
    befores, texts = words[BEFORE].tolist(), words.text.tolist()
    for rows in _rows_by_passage(words):
        skipped: list[str] = []
        for row in rows.tolist():
            if keep[row]:
                befores[row], skipped = "".join([*skipped, befores[row]]), []
            else:
                skipped += [befores[row], texts[row]]
    return words.assign(**{BEFORE: befores})[keep]
