"""A vector for each word of many sentences, a batch at a time."""

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from arcuate.errors import InputError
from arcuate.models.opening import Model
from arcuate.models.static import StaticVectors, look_up
from arcuate.models.unknown import check_corpus_known

Spans = Sequence[tuple[int, int]]


def too_long(model: Model, texts: Sequence[str]) -> NDArray[np.bool_]:
    """Which texts have more tokens than the model reads at once. Loads no weights."""
    if isinstance(model, StaticVectors):
        return np.zeros(len(texts), bool)

    from arcuate.models.tokenizing import tokenize

    return np.array([len(text.tokens.ids) for text in tokenize(model, texts)], int) > model.window


def unknown_shares(models: Sequence[Model], texts: Sequence[str], what: str) -> dict[str, float]:
    """The share of unknown tokens, for each transformer that finds any. Mostly unknown texts are refused."""
    transformers = [model for model in models if not isinstance(model, StaticVectors)]
    return {model.name: share for model in transformers if (share := check_corpus_known(model, texts, what))}


def word_vectors(
    model: Model, texts: Sequence[str], spans: Sequence[Spans], layers: Sequence[int]
) -> Iterator[tuple[list[int], NDArray[np.float32]]]:
    """Each word as the mean of the pieces that overlap its characters.

    Parameters
    ----------
    spans : for each text, the (start, stop) characters of each of its words
    layers : as `resolve_layers` gives them

    Yields
    ------
    indices : the texts of this batch. Each comes in exactly one batch, in no useful order.
    vectors : array of shape (n_layers, n_words, n_units), for those texts' words in turn
        NaN for a word that static vectors lack.
    """
    if isinstance(model, StaticVectors):
        words = [
            text[start:stop] for text, of_text in zip(texts, spans, strict=True) for start, stop in of_text
        ]
        yield list(range(len(texts))), look_up(model, words)[None]
        return

    from arcuate.models.pooling import pool_ranges
    from arcuate.models.tokenizing import tokenize

    tokenized = tokenize(model, texts)
    for text, encoded in zip(texts, tokenized, strict=True):
        if not 0 < len(encoded.tokens.ids) <= model.window:
            raise InputError(
                f'"{text[:40]}" has {len(encoded.tokens.ids):,} tokens, '
                f"and {model.name} reads 1 to {model.window:,}."
            )
    ranges = [encoded.token_ranges(of_text) for encoded, of_text in zip(tokenized, spans, strict=True)]
    for indices, vectors in pool_ranges(model, [encoded.tokens for encoded in tokenized], ranges, layers):
        yield indices, vectors[0, :, 0]
