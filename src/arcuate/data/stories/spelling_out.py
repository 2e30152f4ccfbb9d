"""Finds a sentence's words in its whole text, so that a model reads what a table omits."""

import regex

from arcuate.data.spellings import comparable
from arcuate.data.text.words import Span, spans_between_spaces, without_punctuation

_LETTER = r"[[\p{L}\p{N}]--[\p{Han}\p{Hiragana}\p{Katakana}\p{Line_Break=SA}]]"


def _pattern(word: str) -> str:
    """With any apostrophe."""
    return regex.sub("['’]", "['’]", regex.escape(word))


def _bare(word: str) -> str:
    return word[slice(*without_punctuation(word, (0, len(word))))]


def at_positions(text: str, words: list[str], positions: list[int]) -> list[Span] | None:
    """The words at these positions from 0 between spaces, if they are the right ones."""
    chunks, spans = spans_between_spaces(text), []
    if min(positions) < 0 or max(positions) >= len(chunks):
        return None
    for word, position in zip(comparable(words), positions, strict=True):
        forms = [chunks[position], without_punctuation(text, chunks[position])]
        spelt = [form.casefold() for form in comparable(text[start:stop] for start, stop in forms)]
        if _bare(word).casefold() != spelt[1]:
            return None
        spans.append(forms[word.casefold() != spelt[0]])
    return spans


def _by_search(text: str, words: list[str]) -> list[Span] | None:
    """Each word at the first place where it can be. One that stands by itself comes before a part of another."""
    for edge in (_LETTER, None):
        spans, stop = [], 0
        for word in words:
            forms = "|".join(_pattern(form) for form in (word, _bare(word)))
            pattern = rf"(?i)(?<!{edge})(?:{forms})(?!{edge})" if edge else f"(?i){forms}"
            if (found := regex.search(pattern, text, regex.V1, pos=stop)) is None:
                break
            spans.append(found.span())
            stop = found.end()
        else:
            return spans
    return None


def find_words(text: str, words: list[str], positions: list[int] | None) -> list[Span] | None:
    """The characters of each word, or None if the text lacks one. Positions may count from 0 or from 1."""
    if positions:
        for first in (1, 0):
            if spans := at_positions(text, words, [position - first for position in positions]):
                return spans
    return _by_search(text, words)
