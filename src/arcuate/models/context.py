"""Each stimulus as the model reads it: after the sentences before it, and within the model's window."""

from __future__ import annotations

from dataclasses import dataclass
from numbers import Integral
from typing import TYPE_CHECKING

import pandas as pd

from arcuate.data.columns import as_strings, passage_column
from arcuate.errors import InputError, listed

if TYPE_CHECKING:
    from arcuate.models.tokenizing import Tokenized
    from arcuate.models.transformer import Transformer

#: No tokenizer fits this many characters of running text in a token, so older sentences need not be read.
CHARACTERS_PER_TOKEN = 16


@dataclass(frozen=True)
class Reading:
    tokenized: Tokenized
    start: int  # where the stimulus's own characters begin
    own_tokens: int  # how many tokens it has without context, special ones included
    was_cut: bool


def read_in_context(
    model: Transformer, stimuli: pd.DataFrame, context: int | str, *, offsets: bool
) -> list[Reading]:
    """Tokenize the stimuli. Context is cut from its start to fit; a stimulus that does not fit is refused."""
    from arcuate.models.tokenizing import tokenize

    texts = list(stimuli.text)
    alone = tokenize(model, texts, offsets=offsets or context != 0)
    lengths = pd.Series([len(one.tokens.ids) for one in alone], stimuli.index)
    if len(long := lengths[lengths > model.window]):
        raise InputError(
            f"{model.name} reads at most {model.window:,} tokens, which is too few for the "
            f"{'stimulus' if len(long) == 1 else 'stimuli'} {listed(long.index)} ({long.max():,} tokens). "
            "Split the text, or choose a model with a longer window."
        )
    if len(empty := lengths[lengths <= model.tokenizer.num_special_tokens_to_add()]):
        raise InputError(f"The tokenizer of {model.name} finds nothing to read in {listed(empty.index)}.")
    if context == 0:
        return [Reading(one, 0, len(one.tokens.ids), False) for one in alone]

    before = _preceding(stimuli, context, CHARACTERS_PER_TOKEN * model.window)
    joined = tokenize(model, [earlier + text for earlier, text in zip(before, texts, strict=True)])
    readings = []
    for name, one, earlier, text in zip(stimuli.index, joined, before, texts, strict=True):
        if (excess := len(one.tokens.ids) - model.window) > 0:
            (first, _), (own, _) = one.token_ranges([(0, 1), (len(earlier), len(earlier) + len(text))])
            if first + excess > own:
                raise InputError(
                    f'The stimulus "{name}" leaves no room for context in {model.name}. Split it.'
                )
            one = one.without(first, first + excess)
        readings.append(Reading(one, len(earlier), lengths[name], excess > 0))
    return readings


def check_context(context: object) -> None:
    if context != "all" and (
        isinstance(context, bool) or not isinstance(context, Integral) or int(context) < 0
    ):
        raise InputError(f'context cannot be "{context}". Give a number of sentences, or "all".')


def _preceding(stimuli: pd.DataFrame, context: int | str, most_characters: int) -> list[str]:
    """For each row, the earlier rows of its passage, each followed by a space."""
    if (column := passage_column(stimuli)) is None:
        raise InputError(
            'Context is the earlier sentences of the same passage, but the stimuli have no "passage" or '
            '"story" column. Add one, with the sentences in the order in which they were read.'
        )
    earlier: dict[str, list[str]] = {}
    before = []
    for passage, text in zip(as_strings(stimuli[column]), stimuli.text, strict=True):
        sentences = earlier.setdefault(passage, []) if passage.strip() else []
        before.append("".join(sentences))
        sentences.append(f"{text} ")
        size = len(before[-1]) + len(sentences[-1])
        while (context != "all" and len(sentences) > int(context)) or size - len(
            sentences[0]
        ) > most_characters:
            size -= len(sentences.pop(0))
    return before
