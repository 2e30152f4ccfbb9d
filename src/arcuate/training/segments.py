"""BERT's recipe for language-model inputs: pairs of segments, scrambling and masking."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from arcuate.data.text.corpus import Excerpt, Line
from arcuate.models.transformer import Transformer
from arcuate.training.framing import pieces_of

SHORT_SHARE = 0.1
MASKED_SHARE, MOST_MASKED = 0.15, 20
#: Of the chosen pieces, these shares become [MASK] and a random piece. The rest stay.
HIDDEN_SHARE, RANDOM_SHARE = 0.8, 0.1

Integers = NDArray[np.int64]


@dataclass(frozen=True)
class Pieces:
    """A tokenized sentence."""

    line: Line
    ids: Integers
    starts: Integers  # each piece's first character

    def word_numbers(self, spans: Sequence[tuple[int, int]] | None = None) -> Integers:
        """The word that each piece begins in, or precedes. By default a punctuation mark is a word."""
        if spans is None:
            spans = [word.span() for word in re.finditer(r"\w+|[^\w\s]", self.line.text)]
        return np.searchsorted([stop for _, stop in spans], self.starts, side="right").clip(
            max=len(spans) - 1
        )


@dataclass(frozen=True)
class Pair:
    first: list[Pieces]
    second: list[Pieces]
    is_next: bool


def make_pairs(
    model: Transformer, sections: list[Excerpt], room: int, rng: np.random.Generator
) -> list[Pair]:
    """Cut the sections into pairs of about `room` pieces, in a random order.

    Half of the second segments come from another document, or another section if there is only one document.
    For a causal model, none does.
    """
    tokenized = [
        (section.document, pieces) for section in sections if (pieces := _tokenize(model, section.sentences))
    ]
    pairs: list[Pair] = []
    for document, sentences in tokenized:
        elsewhere = [pieces for other, pieces in tokenized if other != document]
        elsewhere = elsewhere or [pieces for _, pieces in tokenized if pieces is not sentences]
        pairs += _cut(sentences, [] if model.causal else elsewhere, room, rng)
    return [pairs[index] for index in rng.permutation(len(pairs))]


def _tokenize(model: Transformer, lines: list[Line]) -> list[Pieces]:
    lines = [line for line in lines if line.text.strip()]
    # Byte-level pieces carry the space before a word, so a sentence in running text needs its own.
    (alone, _), (second, _) = pieces_of(model, ["a", "a a"])
    space = "" if second == alone * 2 else " "
    encoded = pieces_of(model, [space + line.text for line in lines]) if lines else []
    return [
        Pieces(line, np.array(ids), np.array(offsets)[:, 0] - len(space))
        for line, (ids, offsets) in zip(lines, encoded, strict=True)
        if ids
    ]


def _gather(sentences: list[Pieces], target: int, at_least: int) -> list[Pieces]:
    enough = np.searchsorted(np.cumsum([len(sentence.ids) for sentence in sentences]), target) + 1
    return sentences[: max(int(enough), at_least)]


def _cut(
    sentences: list[Pieces], elsewhere: list[list[Pieces]], room: int, rng: np.random.Generator
) -> Iterator[Pair]:
    while len(sentences) > 1:
        target = int(rng.integers(2, room + 1)) if rng.random() < SHORT_SHARE else room
        chunk = _gather(sentences, target, at_least=2)
        first = chunk[: rng.integers(1, len(chunk))]
        if elsewhere and rng.random() < 0.5:
            other = elsewhere[rng.integers(len(elsewhere))]
            left = target - sum(len(sentence.ids) for sentence in first)
            yield Pair(first, _gather(other[rng.integers(len(other)) :], left, at_least=1), is_next=False)
            sentences = sentences[len(first) :]
        else:
            yield Pair(first, chunk[len(first) :], is_next=True)
            sentences = sentences[len(chunk) :]


def scrambled_order(
    sentences: list[Pieces], kept: Integers, within: str, unit: str, rng: np.random.Generator
) -> Integers:
    """Shuffle the `kept` pieces of a segment, as "words" or "pieces", within each "sentence" or the "segment"."""
    sentence = np.repeat(np.arange(len(sentences)), [len(pieces.ids) for pieces in sentences])[kept]
    if unit == "words":
        word = np.concatenate([pieces.word_numbers() for pieces in sentences])[kept]
        units = np.cumsum(
            (np.diff(word, prepend=word[0]) != 0) | (np.diff(sentence, prepend=sentence[0]) != 0)
        )
    else:
        units = np.arange(len(kept))
    places = rng.permutation(units[-1] + 1)[units]
    return kept[np.lexsort((places, sentence)) if within == "sentence" else np.argsort(places, kind="stable")]


def mask(
    ids: Integers, mask_id: int, vocabulary: Integers, rng: np.random.Generator
) -> tuple[Integers, Integers]:
    """The pieces with some of them hidden, and the positions to predict."""
    count = min(MOST_MASKED, max(1, round(MASKED_SHARE * len(ids))))
    positions = np.sort(rng.choice(len(ids), count, replace=False))
    fate, masked = rng.random(count), ids.copy()
    other = np.where(fate < HIDDEN_SHARE + RANDOM_SHARE, rng.choice(vocabulary, count), ids[positions])
    masked[positions] = np.where(fate < HIDDEN_SHARE, mask_id, other)
    return masked, positions
