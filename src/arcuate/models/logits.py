"""A language model's logits, made for a few tokens at a time: a whole batch's can be larger than the model."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any
from unittest.mock import patch

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from transformers.modeling_outputs import BaseModelOutputWithPoolingAndCrossAttentions

from arcuate.models.forward import Batch, PassEnded, Tokens, make_batch, read_states, rows_of
from arcuate.models.transformer import Transformer

#: From states of shape (n_tokens, n_units) to logits of shape (n_tokens, vocabulary), on the model's device.
Head = Callable[[Tensor], Tensor]


def states_and_head(model: Transformer, batch: Batch, rows: NDArray[np.int64]) -> tuple[Tensor, Head]:
    """What the vocabulary's layer reads at `rows`, and the function that makes logits of any of those states."""
    if model.architecture is not None:
        head = _listed_head if model.causal else _masked_head
        return read_states(model, batch, rows, [model.n_layers])[0], partial(head, model)
    index, read = torch.as_tensor(rows, device=model.device), []

    def stop(_: torch.nn.Module, inputs: tuple[Tensor, ...]) -> None:
        read.append(rows_of(inputs[0], index))
        raise PassEnded

    with model.network.get_output_embeddings().register_forward_pre_hook(stop), suppress(PassEnded):
        # Only a model that uses the layer's weights without calling it comes back from this.
        return rows_of(model.network(**batch.inputs).logits, index), lambda logits: logits
    return read[0], partial(_whole_head, model)


def _listed_head(model: Transformer, states: Tensor) -> Tensor:
    layer = model.network.get_output_embeddings()
    logits = layer(states.to(layer.weight.dtype)).to(model.device)
    cap = getattr(model.text_config, "final_logit_softcapping", None)
    return torch.tanh(logits / cap) * cap if cap else logits


def _masked_head(model: Transformer, states: Tensor) -> Tensor:
    return own_head(model, states[None], states[:1])[0][0].to(model.device)


def own_head(model: Transformer, states: Tensor, first_states: Tensor) -> Any:
    """Run transformers' head alone, by having its body answer with states that are already computed.

    `states` has shape (n_rows, n_positions, n_units), and the pooler reads `first_states`.
    """
    body = model.network.base_model
    pooler = getattr(body, "pooler", None)
    pooled = pooler(first_states[:, None]) if pooler is not None and len(first_states) else None
    output = BaseModelOutputWithPoolingAndCrossAttentions(last_hidden_state=states, pooler_output=pooled)
    with patch.object(body, "forward", lambda *_, **__: output):
        return model.network(input_ids=states.new_zeros(states.shape[:2], dtype=torch.long), return_dict=True)


def _whole_head(model: Transformer, states: Tensor) -> Tensor:
    """Run the network on one token, with the states in that token's place at the vocabulary's layer.

    So whatever the architecture does after that layer, such as scaling or capping, is done by its own code.
    """
    with model.network.get_output_embeddings().register_forward_pre_hook(lambda *_: (states[None],)):
        return model.network(**make_batch(model, [Tokens((0,))]).inputs).logits[0].to(model.device)
