"""How unexpected each word is to a causal model."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import torch
from numpy.typing import NDArray

from arcuate.data.columns import BEFORE, are_words
from arcuate.data.stories.running import PLACE
from arcuate.errors import InputError
from arcuate.models.context import Reading, context_for, read_in_context, with_note
from arcuate.models.forward import Batch, Tokens
from arcuate.models.inference import Members, in_batches
from arcuate.models.logits import states_and_head
from arcuate.models.opening import Model
from arcuate.models.prompting import start_id, with_chat_template
from arcuate.models.static import StaticVectors
from arcuate.models.stories import Window, read_words_in_context
from arcuate.models.transformer import Transformer
from arcuate.models.weights import language_class
from arcuate.models.word_rows import Words, split_words, table_of

#: Logits are made for this many tokens at a time, since a vocabulary is wide.
LOGIT_ROWS = 512


@dataclass(frozen=True)
class Surprisals:
    """In nats. NaN where a word's first piece has nothing before it, or a word has no piece of its own.

    `facts` are those of `read_in_context`.
    """

    words: pd.DataFrame
    sentences: pd.DataFrame
    start_token: str | None
    facts: dict[str, Any]


def plan_surprisal(
    model: Model,
    stimuli: Any,
    *,
    start_token: bool = True,
    omitted_too: bool = False,
    context: int | str | None = None,
    chat_template: bool = False,
) -> Callable[[], Surprisals]:
    """Make every refusal, without the weights, and return the function that measures.

    With `omitted_too`, the result has all the words of a table's passages, as `passages_in` lists them.
    """
    table = table_of(stimuli)
    context = context_for(table, context)
    if isinstance(model, StaticVectors) or not model.causal:
        raise InputError(
            f"{model.name} does not predict each word from those before it, so it gives no surprisal. "
            "Choose a causal model, such as openai-community/gpt2."
        )
    model = with_chat_template(model, table) if chat_template else model
    start = _start(model) if start_token and not chat_template else ()
    if are_words(table):
        windows, rows, facts = read_words_in_context(model, table, context, start, omitted_too=omitted_too)
        measure = partial(_measure_words, model, table, windows, rows, omitted_too)
    else:
        split = split_words(stimuli)
        readings, facts = read_in_context(model, split.stimuli, context, offsets=True)
        facts, measure = with_note(facts, split.note), partial(_measure, model, split, readings, start)
    name = model.tokenizer.convert_ids_to_tokens(start[0]) if start else None
    return lambda: Surprisals(*measure(), name, facts | {"context": context})


def _with_head(model: Transformer) -> Transformer:
    if model.network is None or model.network.get_output_embeddings() is None:
        return model.loaded(language_class(model.config))
    return model


def _measure_words(
    model: Transformer, table: pd.DataFrame, windows: list[Window], rows: NDArray[np.int64], omitted_too: bool
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Running text's words, with all their columns; and the sums over its sentences, or else its stories."""
    values, pieces = np.full(len(rows), np.nan), np.zeros(len(rows), dtype=int)
    for window, scored in zip(
        windows, token_surprisals(_with_head(model), [one.ids for one in windows]), strict=True
    ):
        values[window.words] = [
            scored[start:stop].sum() if stop > start else np.nan for start, stop in window.pieces
        ]
        pieces[window.words] = window.pieces[:, 1] - window.pieces[:, 0]
    if omitted_too:
        return pd.DataFrame({"surprisal": values, "pieces": pieces}), pd.DataFrame()
    own = np.flatnonzero(rows >= 0)[np.argsort(rows[rows >= 0])]
    table = table.rename(columns={name: f"stimulus_{name}" for name in ("word", "surprisal", "pieces")})
    words = table.assign(surprisal=values[own], pieces=pieces[own]).rename(columns={"text": "word"})
    parts = words.assign(text=table[BEFORE] + table.text, scored=words.surprisal.where(words.pieces > 0, 0))
    sentences = parts.groupby(list(words.filter(["story", "sentence"])), sort=False).agg(
        text=("text", lambda own: "".join(own).strip()),
        surprisal=("surprisal", "sum"),
        mean_surprisal=("scored", "mean"),
        words=("text", "size"),
    )
    return words.drop(columns=[BEFORE, PLACE]).reset_index(), sentences.reset_index()


def _measure(
    model: Transformer,
    split: Words,
    readings: Sequence[Reading],
    start: tuple[int, ...],
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Each word's surprisal, the sum over its pieces, and each sentence's, the sum over all that are scored."""
    texts = [_text_tokens(reading, model) for reading in readings]
    scored = token_surprisals(_with_head(model), [(*start, *ids) for ids, _ in texts])

    by_word, pieces, totals = [], [], []
    for (_, offsets), values, own_spans in zip(texts, scored, split.spans, strict=True):
        own = offsets[:, 1] > 0
        values = values[len(start) :][own]
        # A piece belongs to the word that it begins in, or that follows its space, so none counts twice.
        stops = [stop for _, stop in own_spans]
        word = np.searchsorted(stops, offsets[own, 0], side="right").clip(max=len(stops) - 1)
        pieces.append(np.bincount(word, minlength=len(stops)))
        by_word.append(np.where(pieces[-1] > 0, np.bincount(word, values, len(stops)), np.nan))
        totals.append(np.nan if np.isnan(values).all() else np.nansum(values))

    words = split.rows()[["sentence", "position", "word"]].rename(columns={"sentence": "stimulus"})
    words = words.reset_index(drop=True).assign(
        surprisal=np.concatenate(by_word), pieces=np.concatenate(pieces)
    )
    # A word that lies within its neighbour's piece was scored there, and still counts as a word.
    means = words.surprisal.where(words.pieces > 0, 0).groupby(words.stimulus).mean()
    sentences = split.stimuli.assign(
        surprisal=totals, mean_surprisal=means, words=list(map(len, split.forms))
    )
    return words, sentences.reset_index()


def token_surprisals(model: Transformer, sequences: Sequence[tuple[int, ...]]) -> list[NDArray[np.float64]]:
    """For each sequence, each token's surprisal in nats. The first has none: NaN."""
    results = [np.full(len(ids), np.nan) for ids in sequences]
    scorable = [index for index, ids in enumerate(sequences) if len(ids) > 1]

    def score(batch: Batch, members: Members) -> torch.Tensor:
        rows = np.concatenate([own for _, own in members])
        targets = np.concatenate([sequences[scorable[member]][1:] for member, _ in members])
        return _surprisals_at(model, batch, rows, targets)

    # Nothing is predicted from a last token, so it need not be read.
    for members, values in in_batches(model, [Tokens(sequences[index][:-1]) for index in scorable], score):
        ends = np.cumsum([len(own) for _, own in members])
        for (member, _), own in zip(members, np.split(values, ends[:-1]), strict=True):
            results[scorable[member]][1:] = own
    return results


def _surprisals_at(
    model: Transformer, batch: Batch, rows: NDArray[np.int64], targets: NDArray[np.int64]
) -> torch.Tensor:
    distinct, row_of = np.unique(rows, return_inverse=True)
    states, head = states_and_head(model, batch, distinct)
    values = torch.empty(len(rows), device=model.device)
    for first in range(0, len(distinct), LOGIT_ROWS):
        log_probabilities = head(states[first : first + LOGIT_ROWS]).float().log_softmax(1)
        chosen = np.flatnonzero((row_of >= first) & (row_of < first + LOGIT_ROWS))
        values[chosen] = -log_probabilities[row_of[chosen] - first, targets[chosen]]
    return values


def _start(model: Transformer) -> tuple[int, ...]:
    if (token := start_id(model)) is None:
        named = model.tokenizer.bos_token or model.tokenizer.eos_token
        cause = (
            f"has no embedding for its tokenizer's start token, {named}" if named else "has no start token"
        )
        raise InputError(f"{model.name} {cause}. Pass --no-start-token, which leaves first words out.")
    return (token,)


def _text_tokens(reading: Reading, model: Transformer) -> tuple[list[int], NDArray[np.int64]]:
    """The ids without those that the tokenizer adds, and their characters, counted from the stimulus's start."""
    offsets = reading.tokenized.offsets
    # Added tokens are at (0, 0). A lone space's offsets may be empty too, but they lie further on.
    from_text = offsets[:, 1] > 0
    if model.template is not None:  # Its beginning is context.
        from_text[: from_text.argmax()] = True
    return np.array(reading.tokenized.tokens.ids)[from_text].tolist(), offsets[from_text] - reading.start
