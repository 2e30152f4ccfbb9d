"""How unexpected each word is to a causal model."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import torch
import transformers
from numpy.typing import NDArray

from arcuate.errors import InputError
from arcuate.models.context import Reading, check_context, read_in_context
from arcuate.models.features import split_words, word_table
from arcuate.models.forward import Batch, Tokens, read_states
from arcuate.models.inference import in_batches, inference
from arcuate.models.opening import Model
from arcuate.models.static import StaticVectors
from arcuate.models.transformer import Transformer

#: Logits are made for this many tokens at a time, since a vocabulary is wide.
LOGIT_ROWS = 512


@dataclass(frozen=True)
class Surprisals:
    """In nats. NaN where a word's first piece has nothing before it, or a word has no piece of its own."""

    words: pd.DataFrame
    sentences: pd.DataFrame
    start_token: str | None
    context_cut: int


def measure_surprisal(
    model: Model, stimuli: Any, *, start_token: bool = True, context: int | str = 0
) -> Surprisals:
    """Each word's surprisal, the sum over its pieces, and each sentence's, the sum over all that are scored."""
    check_context(context)
    if isinstance(model, StaticVectors) or not model.causal:
        raise InputError(
            f"{model.name} does not predict each word from those before it, so it gives no surprisal. "
            "Choose a causal model, such as openai-community/gpt2."
        )
    table, spans, forms = split_words(stimuli)
    readings = read_in_context(model, table, context, offsets=True)
    start = (_start_id(model),) if start_token else ()
    texts = [_text_tokens(reading) for reading in readings]
    if model.network is None or model.network.get_output_embeddings() is None:
        model = model.loaded(transformers.AutoModelForCausalLM)
    scored = token_surprisals(model, [(*start, *ids) for ids, _ in texts])

    by_word, pieces, totals = [], [], []
    for (_, offsets), values, own_spans in zip(texts, scored, spans, strict=True):
        own = offsets[:, 1] > 0
        values = values[len(start) :][own]
        # A piece belongs to the word that it begins in, or that follows its space, so none counts twice.
        stops = [stop for _, stop in own_spans]
        word = np.searchsorted(stops, offsets[own, 0], side="right").clip(max=len(stops) - 1)
        pieces.append(np.bincount(word, minlength=len(stops)))
        by_word.append(np.where(pieces[-1] > 0, np.bincount(word, values, len(stops)), np.nan))
        totals.append(np.nan if np.isnan(values).all() else np.nansum(values))

    words = word_table(table[[]], forms).rename(columns={"sentence": "stimulus"}).reset_index(drop=True)
    words = words.assign(surprisal=np.concatenate(by_word), pieces=np.concatenate(pieces))
    means = words.groupby("stimulus").surprisal.mean()
    sentences = table.assign(surprisal=totals, mean_surprisal=means, words=[len(own) for own in forms])
    name = model.tokenizer.convert_ids_to_tokens(start[0]) if start else None
    return Surprisals(words, sentences.reset_index(), name, sum(reading.was_cut for reading in readings))


def token_surprisals(model: Transformer, sequences: Sequence[tuple[int, ...]]) -> list[NDArray[np.float64]]:
    """For each sequence, each token's surprisal in nats. The first has none: NaN."""
    results = [np.full(len(ids), np.nan) for ids in sequences]
    scorable = [index for index, ids in enumerate(sequences) if len(ids) > 1]
    # Nothing is predicted from a last token, so it need not be read.
    for batch, members in in_batches(model, [Tokens(sequences[index][:-1]) for index in scorable]):
        rows = np.concatenate([own for _, own in members])
        targets = np.concatenate([sequences[scorable[member]][1:] for member, _ in members])
        with inference(model):
            values = _surprisals_at(model, batch, rows, targets)
        ends = np.cumsum([len(own) for _, own in members])
        for (member, _), own in zip(members, np.split(values, ends[:-1]), strict=True):
            results[scorable[member]][1:] = own
    return results


def _surprisals_at(
    model: Transformer, batch: Batch, rows: NDArray[np.int64], targets: NDArray[np.int64]
) -> NDArray[np.float64]:
    distinct, row_of = np.unique(rows, return_inverse=True)
    if model.architecture is None:  # Its head may do more than one product, such as capping the logits.
        states, head = model.network(**batch.inputs).logits.flatten(0, 1)[distinct], torch.nn.Identity()
    else:
        states, head = (
            read_states(model, batch, distinct, [model.n_layers])[0],
            model.network.get_output_embeddings(),
        )
    values = np.empty(len(rows))
    for first in range(0, len(distinct), LOGIT_ROWS):
        log_probabilities = head(states[first : first + LOGIT_ROWS]).float().log_softmax(1)
        chosen = (row_of >= first) & (row_of < first + LOGIT_ROWS)
        values[chosen] = -log_probabilities[row_of[chosen] - first, targets[chosen]].cpu().numpy()
    return values


def _start_id(model: Transformer) -> int:
    for token in (model.tokenizer.bos_token_id, model.tokenizer.eos_token_id):
        if token is not None:
            return int(token)
    raise InputError(f"{model.name} has no start token. Pass --no-start-token, which leaves first words out.")


def _text_tokens(reading: Reading) -> tuple[list[int], NDArray[np.int64]]:
    """The ids without those that the tokenizer adds, and their characters, counted from the stimulus's start."""
    offsets = reading.tokenized.offsets
    # Added tokens are at (0, 0). A lone space's offsets may be empty too, but they lie further on.
    from_text = offsets[:, 1] > 0
    return np.array(reading.tokenized.tokens.ids)[from_text].tolist(), offsets[from_text] - reading.start
