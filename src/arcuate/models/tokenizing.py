"""Text to tokens, and characters to ranges of tokens."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from arcuate.errors import InputError
from arcuate.models.forward import Tokens
from arcuate.models.transformer import Transformer

#: The tokenizer's own records take far more memory than ours, so it gets this many texts at a time.
CHUNK = 2048


@dataclass(frozen=True)
class Tokenized:
    tokens: Tokens
    #: Shape (n_tokens, 2): each token's characters. Empty for the special tokens that the tokenizer adds.
    offsets: NDArray[np.int64]

    def token_ranges(self, spans: ArrayLike) -> list[tuple[int, int]]:
        return overlapping_tokens(self.offsets, spans)

    def without(self, start: int, stop: int) -> "Tokenized":
        """The same, less a range of tokens."""
        ids = self.tokens.ids
        return Tokenized(
            Tokens(ids[:start] + ids[stop:]), np.delete(self.offsets, slice(start, stop), axis=0)
        )


def overlapping_tokens(offsets: NDArray[np.int64], spans: ArrayLike) -> list[tuple[int, int]]:
    """For each span of characters, the range of tokens that overlap it.

    A token that straddles two words counts for both. A span that the tokenizer drops altogether, such as
    a soft hyphen, takes the next token.
    """
    real = np.flatnonzero(offsets[:, 1] > offsets[:, 0])
    starts, stops = np.asarray(spans).reshape(-1, 2).T
    if not len(real):
        return [(0, len(offsets))] * len(starts)
    first = np.searchsorted(offsets[real, 1], starts, side="right").clip(max=len(real) - 1)
    last = np.maximum(np.searchsorted(offsets[real, 0], stops) - 1, first)
    return list(zip(real[first].tolist(), (real[last] + 1).tolist(), strict=True))


def tokenize(model: Transformer, texts: Sequence[str], *, offsets: bool = True) -> list[Tokenized]:
    """Each text's tokens, neither cut nor padded. Without `offsets`, any tokenizer will do."""
    tokenizer = model.tokenizer
    offsets = offsets or model.template is not None or model.start is not None
    if offsets and not tokenizer.is_fast:
        raise InputError(
            f"The tokenizer of {model.name} gives no character offsets, which words, context, a start "
            "token and a chat template need. "
            "Choose a model with a tokenizer.json."
        )
    tokenized = []
    before, after = model.template or ("", "")
    for start in range(0, len(texts), CHUNK):
        encoded = tokenizer(
            [before + text + after for text in texts[start : start + CHUNK]],
            add_special_tokens=model.template is None,
            return_offsets_mapping=offsets,
            return_attention_mask=False,
            verbose=False,
        )
        for row, ids in enumerate(encoded["input_ids"]):
            spans = np.array(encoded["offset_mapping"][row] if offsets else [], np.int64).reshape(-1, 2)
            if model.template is not None:
                spans = _within(spans - len(before), len(texts[start + row]))
            if model.start is not None and (ids[:1] != [model.start] or spans[0].any()):
                ids, spans = [model.start, *ids], np.insert(spans, 0, 0, axis=0)
            tokenized.append(Tokenized(Tokens(tuple(ids)), spans))
    if max((max(text.tokens.ids, default=0) for text in tokenized), default=0) >= model.n_tokens:
        raise InputError(
            f"The tokenizer of {model.name} gives tokens that its model lacks. They do not match."
        )
    return tokenized


def _within(spans: NDArray[np.int64], length: int) -> NDArray[np.int64]:
    """Cut spans to a text of that length. Those outside it become empty, as those of special tokens are."""
    inside = (spans[:, 1] > 0) & (spans[:, 0] < length)
    return spans.clip(0, length) * inside[:, None]


def n_added(model: Transformer) -> int:
    """How many tokens `tokenize` adds to every text."""
    if model.template is None and model.start is None:
        return int(model.tokenizer.num_special_tokens_to_add())
    return int((tokenize(model, ["a"])[0].offsets[:, 1] == 0).sum())
