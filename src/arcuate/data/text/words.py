"""Where the words of a text are: between spaces, or in a script without spaces, a character each."""

from collections.abc import Iterable
from statistics import median

import regex

Span = tuple[int, int]

_HAN = r"\p{Han}"
_KANA = r"[\p{Hiragana}\p{Katakana}ー]"
# Thai, Lao, Khmer, Burmese and their relatives, and Tibetan.
_ABUGIDAS = r"[\p{Line_Break=SA}[\p{Tibetan}&&[\p{L}\p{M}]]]"
_UNSPACED = f"[{_HAN}{_KANA}{_ABUGIDAS}]"
_OPENING = r"[\p{Ps}\p{Pi}]"

UNSPACED_RUN = regex.compile(f"{_UNSPACED}+", regex.V1)
_BETWEEN_SPACES = regex.compile(r"\S+")
_CHARACTER = regex.compile(
    rf"{_OPENING}*(?={_UNSPACED})\X[\p{{P}}--{_OPENING}]*|(?:(?!{_OPENING}*{_UNSPACED})\S)+", regex.V1
)
_SENTENCE_END = regex.compile(r"\p{Sentence_Terminal}\p{P}*$")
# Signs that are read aloud, such as %, are part of their word.
_MARK = r"[[\p{P}`]--[%‰#&@]]"
_LEADING = regex.compile(rf"(?!['’](?i:s|m|d|re|ve|ll){_MARK}*$)(?:(?![-.]\d){_MARK})*", regex.V1)
_TRAILING = regex.compile(rf"(?<!\p{{L}}\.\p{{L}}(?=\.)){_MARK}+$", regex.V1)

#: How many Chinese characters one letter of each script is worth.
_WORTH = {
    regex.compile(script, regex.V1): worth
    for script, worth in [(_HAN, 1), (_KANA, 1 / 2), (_ABUGIDAS, 1 / 3)]
}
#: In Chinese characters. Few words are longer than the first, and hardly any is longer than the second.
LONG_WORD, LONGEST_WORD = 4, 8


def are_unspaced(texts: Iterable[str]) -> list[bool]:
    """Which texts are sentences in a script such as Chinese or Thai, with no spaces between their words.

    A short sentence looks like a long word, so the texts of such scripts are judged together: if most are
    sentences, all are. In a list of words or of spaced sentences, only what no word could be is one.
    """
    sizes = [0 if text.isascii() else _size_of_words(text) for text in texts]
    limit = 0 if median([size for size in sizes if size] or [0]) > LONG_WORD else LONGEST_WORD
    return [size > limit for size in sizes]


def _size_of_words(text: str) -> float:
    """The mean size of what lies between spaces in an unspaced script, or 0 for a text in other scripts."""
    chunks = sum(bool(UNSPACED_RUN.search(chunk)) for chunk in text.split())
    if not chunks:
        return 0
    size = sum(worth * len(script.findall(text)) for script, worth in _WORTH.items()) / chunks
    is_whole_sentence = len(text.split()) == 1 and _SENTENCE_END.search(text.rstrip())
    return size + LONG_WORD if is_whole_sentence else size


def spans_between_spaces(text: str) -> list[Span]:
    return [word.span() for word in _BETWEEN_SPACES.finditer(text)]


def character_spans(text: str) -> list[Span]:
    """Each character of an unspaced script, with its marks and punctuation. Other scripts keep their words."""
    return [word.span() for word in _CHARACTER.finditer(text)]


def word_counts(texts: Iterable[str]) -> list[int]:
    texts = list(texts)
    return [
        len(character_spans(text) if unspaced else text.split())
        for text, unspaced in zip(texts, are_unspaced(texts), strict=True)
    ]


def without_punctuation(text: str, span: Span) -> Span:
    """A word's span less the punctuation around it, unless it is nothing else.

    The stop of ``U.S.``, the apostrophe of ``'s`` and the sign of ``-5`` belong to their words.
    """
    word = text[span[0] : span[1]]
    if word.isalnum():
        return span
    leading, trailing = _LEADING.match(word), _TRAILING.search(word)
    start, stop = leading.end() if leading else 0, trailing.start() if trailing else len(word)
    return (span[0] + start, span[0] + stop) if start < stop else span
