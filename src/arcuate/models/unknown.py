"""Text that a tokenizer has no tokens for. All of it gets one vector, whatever it says."""

from __future__ import annotations

import unicodedata
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from arcuate.errors import InputError, UnreadableError, listed

if TYPE_CHECKING:
    from arcuate.models.transformer import Transformer

#: How many texts stand for a corpus.
SAMPLED_TEXTS = 1000


def check_known(
    model: Transformer, stimuli: pd.DataFrame, tokens: Sequence[Sequence[int]], *, added: int
) -> dict[str, Any]:
    """Refuse stimuli that are mostly unknown, and give the attributes that report any other unknown tokens.

    `tokens` has each stimulus's ids, of which `added` are the tokenizer's own.
    """
    counts, shares = _unknown(model, list(stimuli.text), tokens)
    if len(unread := stimuli[shares > 0.5]):
        raise UnreadableError(
            f"The tokenizer of {model.name} reads most of {listed(unread.index, 5)} as the unknown token, "
            f'{model.tokenizer.unk_token} (the first is "{unread.text.iloc[0][:60]}"), so the model cannot tell '
            "what is written there. Choose a model for that language or script, or leave those stimuli out.",
            unread.index,
        )
    if not counts.any():
        return {}
    total = sum(map(len, tokens)) - len(tokens) * added
    note = (
        f"The tokenizer reads {counts.sum():,} of the {total:,} tokens ({counts.sum() / total:.2%}) as unknown, "
        f"{model.tokenizer.unk_token}, in {listed(stimuli.index[counts > 0], 3)}."
    )
    return {"unknown_share": float(counts.sum() / total), "note": note}


def check_corpus_known(model: Transformer, texts: Sequence[str], what: str) -> float:
    """Refuse a corpus that is mostly unknown. Gives the share of unknown tokens, in an even sample of it."""
    sample = list(texts[:: -(-len(texts) // SAMPLED_TEXTS)])
    tokens = model.tokenizer(sample, add_special_tokens=False, verbose=False)["input_ids"]
    counts, shares = _unknown(model, sample, tokens)
    if shares.mean() > 0.5:
        raise InputError(
            f"The tokenizer of {model.name} reads most of {what} as the unknown token, "
            f'{model.tokenizer.unk_token} (for one, "{sample[shares.argmax()][:60]}"). '
            "Choose a model for that language or script."
        )
    return float(counts.sum() / max(sum(map(len, tokens)), 1))


def _unknown(
    model: Transformer, texts: Sequence[str], tokens: Sequence[Sequence[int]]
) -> tuple[NDArray[np.int64], NDArray[np.float64]]:
    """For each text, how many of its tokens are unknown, and the share of it that they hide."""
    tokenizer = model.tokenizer
    counts, shares = np.zeros(len(texts), np.int64), np.zeros(len(texts))
    if (unknown_id := tokenizer.unk_token_id) is None:
        return counts, shares
    for row in (row for row, ids in enumerate(tokens) if unknown_id in ids):
        text = texts[row]
        encoded = tokenizer(
            text, add_special_tokens=False, return_offsets_mapping=tokenizer.is_fast, verbose=False
        )
        unknown = np.equal(encoded["input_ids"], unknown_id)
        # A text may spell the token, which for GPT-2 is also the end of a text.
        counts[row] = max(unknown.sum() - text.count(tokenizer.unk_token), 0)
        if counts[row] and tokenizer.is_fast:
            shares[row] = _share_of_letters(text, np.array(encoded["offset_mapping"])[unknown])
        elif counts[row]:
            shares[row] = counts[row] / len(unknown)
    return counts, shares


def _share_of_letters(text: str, spans: NDArray[np.int64]) -> float:
    """One unknown token may hide a whole sentence, so characters count, other than spaces and punctuation."""
    hidden = np.zeros(len(text), dtype=bool)
    for start, stop in spans:
        hidden[start:stop] = True
    letters = np.array([unicodedata.category(character)[0] not in "PZC" for character in text])
    return float(hidden[letters].mean() if letters.any() else hidden.mean())
