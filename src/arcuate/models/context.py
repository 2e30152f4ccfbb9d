"""Each stimulus as the model reads it: after the sentences before it, and within the model's window."""

from __future__ import annotations

from dataclasses import dataclass
from numbers import Integral
from typing import TYPE_CHECKING, Any

import pandas as pd

from arcuate.data.columns import are_words
from arcuate.data.passages import check_reading_order, passages_of, skipped_texts
from arcuate.errors import InputError, UnreadableError, listed
from arcuate.models.unknown import check_known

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


def read_in_context(
    model: Transformer, stimuli: pd.DataFrame, context: int | str, *, offsets: bool
) -> tuple[list[Reading], dict[str, Any]]:
    """Tokenize the stimuli. Context is cut from its start to fit; a stimulus that does not fit is refused.

    Also gives the attributes that say what was unknown or cut, with a `note` of it for reports.
    """
    from arcuate.models.tokenizing import n_added, tokenize

    texts = list(stimuli.text)
    alone = tokenize(model, texts, offsets=offsets or context != 0)
    lengths = pd.Series([len(tokenized.tokens.ids) for tokenized in alone], stimuli.index)
    if len(long := lengths[lengths > model.window]):
        raise UnreadableError(
            f"{model.name} reads at most {model.window:,} tokens, which is too few for the "
            f"{'stimulus' if len(long) == 1 else 'stimuli'} {listed(long.index)} ({long.max():,} tokens). "
            "Split the text, or choose a model with a longer window.",
            long.index,
        )
    added = n_added(model)
    if len(empty := lengths[lengths <= added]):
        raise UnreadableError(
            f"The tokenizer of {model.name} finds nothing to read in {listed(empty.index)}.", empty.index
        )
    facts = check_known(model, stimuli, [tokenized.tokens.ids for tokenized in alone], added=added)
    if context == 0:
        return [Reading(tokenized, 0, len(tokenized.tokens.ids)) for tokenized in alone], facts

    before = _preceding(stimuli, context, CHARACTERS_PER_TOKEN * model.window)
    joined = tokenize(model, [earlier + text for earlier, text in zip(before, texts, strict=True)])
    readings, cut = [], 0
    for name, tokenized, earlier, text in zip(stimuli.index, joined, before, texts, strict=True):
        if (excess := len(tokenized.tokens.ids) - model.window) > 0:
            (first, _), (text_start, _) = tokenized.token_ranges(
                [(0, 1), (len(earlier), len(earlier) + len(text))]
            )
            if first + excess > text_start:
                raise InputError(
                    f'The stimulus "{name}" leaves no room for context in {model.name}. Split it.'
                )
            tokenized = tokenized.without(first, first + excess)
            cut += 1
        readings.append(Reading(tokenized, len(earlier), lengths[name]))
    if any(skipped_texts(stimuli)):
        facts = with_note(facts, "The context includes sentences that --where left out of the analysis.")
    if cut:
        facts = with_note(
            facts | {"context_cut": cut},
            f"For {cut:,} of the {len(texts):,} stimuli, the start of the context was cut to fit the "
            f"{model.window:,} tokens that the model reads.",
        )
    return readings, facts


def with_note(facts: dict[str, Any], note: str) -> dict[str, Any]:
    return facts | {"note": f"{facts.get('note', '')} {note}".lstrip()} if note else facts


def check_context(context: object) -> None:
    if context not in ("all", None) and (
        isinstance(context, bool) or not isinstance(context, Integral) or int(context) < 0
    ):
        raise InputError(f'--context cannot be "{context}". Give a number of sentences or words, or "all".')


def context_for(stimuli: pd.DataFrame, context: int | str | None) -> int | str:
    """By default a sentence is read alone, and a word after all of its story."""
    check_context(context)
    return context if context is not None else "all" if are_words(stimuli) else 0


def _preceding(stimuli: pd.DataFrame, context: int | str, most_characters: int) -> list[str]:
    """For each row, the earlier sentences of its passage, selected or not, each followed by a space."""
    if (passages := passages_of(stimuli)) is None:
        raise InputError(
            'Context is the earlier sentences of the same passage, but the stimuli have no "passage" or '
            '"story" column. Add one, with the sentences in the order in which they were read.'
        )
    check_reading_order(stimuli, passages)
    earlier: dict[str, list[str]] = {}
    before = []
    for passage, skipped, text in zip(passages, skipped_texts(stimuli), stimuli.text, strict=True):
        sentences = earlier.get(passage, []) + [f"{sentence} " for sentence in skipped] if passage else []
        if context != "all":
            sentences = sentences[-int(context) :]
        size, first = sum(map(len, sentences)), 0
        while size > most_characters and size - len(sentences[first]) > most_characters:
            size, first = size - len(sentences[first]), first + 1
        before.append("".join(sentences[first:]))
        earlier[passage] = [*sentences[first:], f"{text} "]
    return before
