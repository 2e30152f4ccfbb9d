"""Heads on top of the shared forward pass, applied only to the positions that a loss reads."""

from collections.abc import Sequence
from itertools import groupby
from typing import Any

import numpy as np
import torch
import transformers
from torch import Tensor, nn

from arcuate.models.forward import Batch, make_batch, read_states
from arcuate.models.logits import own_head, states_and_head
from arcuate.models.transformer import Transformer
from arcuate.training.task import Example


def with_linear_head(model: Transformer, n_outputs: int) -> Transformer:
    """The model, loaded if it is not yet, with a new linear layer for `sequence_logits` or `token_outputs`."""
    loaded = model if model.network is not None else model.loaded()
    layer = nn.Linear(model.text_config.hidden_size, n_outputs)
    nn.init.normal_(layer.weight, std=0.02)
    nn.init.zeros_(layer.bias)
    loaded.network.linear_head = layer.to(model.device)
    return loaded


def with_own_head(model: Transformer, classes: Any, n_outputs: int, **settings: Any) -> Transformer:
    """The model with its head from one of transformers' ``MODEL_FOR_...`` mappings, else with a linear one."""
    if model.is_half_of_a_pair or type(model.config) not in classes:
        return with_linear_head(model, n_outputs)
    head = classes[type(model.config)]
    body = head.base_model_prefix + "."

    def belongs_to_head(name: str) -> bool:
        return not name.startswith(body) or ".pooler." in name

    return model.loaded(head, may_be_new=belongs_to_head, num_labels=n_outputs, **settings)


def with_sequence_head(model: Transformer, labels: Sequence[str]) -> Transformer:
    """The model with a new head that gives one number per label for a whole input."""
    names = {"id2label": dict(enumerate(labels)), "label2id": {name: n for n, name in enumerate(labels)}}
    loaded = with_own_head(
        model, transformers.MODEL_FOR_SEQUENCE_CLASSIFICATION_MAPPING, len(labels), **names
    )
    if model.causal:
        # These heads find the last token by the padding's id.
        model.tokenizer.pad_token = model.tokenizer.pad_token or model.tokenizer.eos_token
        loaded.network.config.get_text_config().pad_token_id = model.tokenizer.pad_token_id or 0
    return loaded


def sequence_logits(model: Transformer, examples: Sequence[Example]) -> Tensor:
    """Shape (n_examples, n_labels). A linear head reads the mean of the tokens."""
    if getattr(model.config, "summary_type", None) == "last" and len(set(map(_length, examples))) > 1:
        # XLNet's head reads the last position, which must not be padding.
        return torch.cat([sequence_logits(model, list(alike)) for _, alike in groupby(examples, _length)])
    batch = make_batch(model, [example.tokens for example in examples])
    if hasattr(model.network, "linear_head"):
        states = _last_states(model, batch, batch.rows).split([len(rows) for rows in batch.rows])
        return model.network.linear_head(torch.stack([tokens.mean(0) for tokens in states])).float()
    if not model.packs:
        return model.network(**batch.inputs).logits.float()
    read = _last_states(model, batch, [rows[-1:] if model.causal else rows[:1] for rows in batch.rows])
    return own_head(model, read[:, None], read).logits.float()


def token_outputs(
    model: Transformer, examples: Sequence[Example], positions: Sequence[Any]
) -> tuple[Tensor, Tensor | None]:
    """The head's outputs at each example's `positions`.

    Returns
    -------
    logits : shape (n_positions, n_outputs), for the examples in turn
    next_sentence : shape (n_examples, 2), or None if the model has no such head
    """
    batch = make_batch(model, [example.tokens for example in examples])
    rows = np.concatenate(
        [example_rows[chosen] for example_rows, chosen in zip(batch.rows, positions, strict=True)]
    )
    linear_head = getattr(model.network, "linear_head", None)
    pairs = type(model.network).__name__.endswith(("ForPreTraining", "ForNextSentencePrediction"))
    if model.architecture is not None and model.causal and linear_head is None:
        states, head = states_and_head(model, batch, rows)
        return head(states).float(), None
    if model.architecture is None and linear_head is None:
        output = model.network(**batch.inputs)
        logits = _token_logits(output)[torch.as_tensor(rows, device=model.device)]
    else:
        read = _last_states(model, batch, [rows, *(example_rows[:1] for example_rows in batch.rows if pairs)])
        states, first = read[: len(rows)], read[len(rows) :]
        output = own_head(model, states[None], first) if pairs or linear_head is None else None
        logits = _token_logits(output) if linear_head is None else linear_head(states)
    next_sentence = output.get("seq_relationship_logits", output.get("logits")).float() if pairs else None
    return logits.float(), next_sentence


def _length(example: Example) -> int:
    return len(example.tokens.ids)


def _last_states(model: Transformer, batch: Batch, rows: Sequence[Any]) -> Tensor:
    return read_states(model, batch, np.concatenate(rows), [model.n_layers])[0]


def _token_logits(output: Any) -> Tensor:
    if "start_logits" in output:
        return torch.stack([output.start_logits.flatten(), output.end_logits.flatten()], dim=1)
    return output.get("prediction_logits", output.get("logits")).flatten(0, 1)
