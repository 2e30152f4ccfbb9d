"""The windows in which a model reads running text, so that each word has what came before it and nothing later."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from arcuate.data.stories.running import Passage, check_unbroken, passages_in
from arcuate.data.text.words import without_punctuation
from arcuate.errors import InputError
from arcuate.models.context import with_note
from arcuate.models.unknown import check_known

if TYPE_CHECKING:
    from arcuate.models.tokenizing import Tokenized
    from arcuate.models.transformer import Transformer


@dataclass(frozen=True)
class Window:
    """One sequence that the model reads, and the words that are taken from it.

    Attributes
    ----------
    words : array of shape (n_words,)
        Their numbers among the words of all passages, in turn.
    bare, pieces : arrays of shape (n_words, 2)
        Each word's range of tokens: without attached punctuation, and such that no token counts for two words.
    """

    ids: tuple[int, ...]
    words: NDArray[np.int64]
    bare: NDArray[np.int64]
    pieces: NDArray[np.int64]

    @property
    def whole(self) -> NDArray[np.int64]:
        """Each word's range of tokens with its punctuation."""
        both = np.hstack([self.bare, self.pieces])
        return np.column_stack([both.min(axis=1), both.max(axis=1)])


@dataclass(frozen=True)
class _Text:
    """Some words' tokens, apart from those that go around any sequence."""

    ids: tuple[int, ...]
    opening: tuple[int, ...]
    closing: tuple[int, ...]
    bare: NDArray[np.int64]
    pieces: NDArray[np.int64]

    def window(self, start: int, stop: int, places: NDArray[np.int64], words: NDArray[np.int64]) -> Window:
        shift = len(self.opening) - start
        ids = (*self.opening, *self.ids[start:stop], *self.closing)
        return Window(ids, words, self.bare[places] + shift, self.pieces[places] + shift)

    @property
    def ends(self) -> NDArray[np.int64]:
        return np.maximum(self.bare[:, 1], self.pieces[:, 1])


def _text(tokenized: Tokenized, text: str, spans: NDArray[np.int64], start: tuple[int, ...] | None) -> _Text:
    """With a `start`, that replaces the tokenizer's own additions."""
    from arcuate.models.tokenizing import overlapping_tokens

    # Added tokens are at (0, 0). A lone space's offsets may be empty too, but they lie further on.
    spelt, ids = np.flatnonzero(tokenized.offsets[:, 1] > 0), tokenized.tokens.ids
    if not len(spelt):
        raise InputError(f'The tokenizer finds nothing to read in "{text[:60]}".')
    first, last = spelt[0], spelt[-1] + 1
    offsets = tokenized.offsets[first:last]
    bare = overlapping_tokens(offsets, [without_punctuation(text, span) for span in spans.tolist()])
    # A piece belongs to the word that it begins in, or that follows its space.
    spaced = np.array([at > 0 and text[at - 1].isspace() for at in spans[:, 0].tolist()])
    pieces = np.searchsorted(offsets[:, 0], spans - np.outer(spaced, [1, 0]))
    around = (ids[:first], ids[last:]) if start is None else (start, ())
    return _Text(ids[first:last], *around, np.array(bare), pieces)


def _overlapping(text: _Text, room: int, words: NDArray[np.int64], *, centred: bool) -> Iterator[Window]:
    """Windows that overlap by half. A word is taken from the first that holds it, or that has it in its middle."""
    stride = max(room // 2, 1)
    needed = np.minimum(text.ends + (room // 4 if centred else 0), len(text.ids))
    starts = np.maximum(-((room - needed) // stride), 0) * stride
    starts = np.minimum(starts, np.minimum(text.bare[:, 0], np.maximum(text.pieces[:, 0] - 1, 0)))
    for start, places in pd.Series(starts).groupby(starts).indices.items():
        stop = start + room if centred else text.ends[places].max()
        yield text.window(start, stop, places, words[places])


def read_words_in_context(
    model: Transformer,
    words: pd.DataFrame,
    context: int | str,
    start: tuple[int, ...] | None,
    *,
    lookahead: bool = False,
    omitted_too: bool = False,
) -> tuple[list[Window], NDArray[np.int64], dict[str, Any]]:
    """The windows; each word's row in the table, or `ABSENT`; and the attributes that say what was unknown or cut.

    `start` is what a causal model reads first. Words that the table omits are in no window, unless `omitted_too`.
    """
    from arcuate.models.tokenizing import n_added, tokenize

    check_unbroken(words)
    passages = passages_in(words)
    whole = tokenize(model, [passage.text for passage in passages])
    firsts = [passage.rows.max() for passage in passages]
    named = pd.DataFrame({"text": [passage.text for passage in passages]}, words.index[firsts])
    facts = check_known(model, named, [spelt.tokens.ids for spelt in whole], added=n_added(model))
    windows: list[Window] = []
    count = cut = 0
    for passage, tokenized in zip(passages, whole, strict=True):
        text = _text(tokenized, passage.text, passage.spans, start)
        room, numbers = model.window - len(text.opening) - len(text.closing), np.arange(len(passage.rows))
        if (long := text.ends - text.pieces[:, 0] >= room).any():
            raise InputError(
                f'"{passage.words[long.argmax()][:60]}" is too long a word for {model.name}, which reads '
                f"{model.window:,} tokens."
            )
        wanted = numbers if omitted_too else numbers[passage.rows >= 0]
        if context != "all":
            windows += _after_so_many(model, passage, wanted, count, int(context), start)
        elif model.causal or lookahead:
            windows += _overlapping(text, room, count + numbers, centred=lookahead)
        else:
            ends = text.ends.tolist()
            windows += [
                text.window(max(ends[at] - room, 0), ends[at], places, count + places)
                for at, places in _each(wanted)
            ]
        count, cut = count + len(numbers), cut + (context == "all") * int((text.ends[wanted] > room).sum())
    if cut:
        kept = "at least half of that" if model.causal or lookahead else "that much"
        facts = with_note(
            facts | {"context_cut": cut},
            f"{cut:,} of the words come after the first {model.window:,} tokens of their story, which is all that "
            f"the model reads at once, and had {kept} as their context.",
        )
    return windows, np.concatenate([passage.rows for passage in passages]), facts


def _each(numbers: NDArray[np.int64]) -> Iterator[tuple[int, NDArray[np.int64]]]:
    return zip(numbers.tolist(), numbers[:, None], strict=True)


def _after_so_many(
    model: Transformer,
    passage: Passage,
    wanted: NDArray[np.int64],
    count: int,
    context: int,
    start: tuple[int, ...] | None,
) -> Iterator[Window]:
    """Each word at the end of its own text, which begins so many words before it."""
    from arcuate.models.tokenizing import tokenize

    begins = np.where(wanted > context, passage.spans[np.maximum(wanted - context, 0), 0], 0)
    texts = [passage.text[begin:end] for begin, end in zip(begins, passage.spans[wanted, 1], strict=True)]
    for (at, places), begin, spelt, tokenized in zip(
        _each(wanted), begins, texts, tokenize(model, texts), strict=True
    ):
        text = _text(tokenized, spelt, passage.spans[places] - begin, start)
        window = text.window(0, len(text.ids), np.zeros(1, dtype=int), count + places)
        if len(window.ids) > model.window:
            raise InputError(
                f'"{passage.words[at]}" and the {context:,} words before it are {len(window.ids):,} tokens, and '
                f"{model.name} reads {model.window:,}. Pass a smaller --context, or --context=all."
            )
        yield window
