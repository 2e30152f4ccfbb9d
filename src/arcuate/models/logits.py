"""A causal model's logits, made for a few tokens at a time: a whole batch's can be larger than the model."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from arcuate.models.forward import Batch, PassEnded, Tokens, make_batch, read_states, rows_of
from arcuate.models.transformer import Transformer

#: From states of shape (n_tokens, n_units) to logits of shape (n_tokens, vocabulary), on the model's device.
Head = Callable[[Tensor], Tensor]


def states_and_head(model: Transformer, batch: Batch, rows: NDArray[np.int64]) -> tuple[Tensor, Head]:
    """What the vocabulary's layer reads at `rows`, and the function that makes logits of any of those states."""
    if model.architecture is not None:
        return read_states(model, batch, rows, [model.n_layers])[0], partial(_listed_head, model)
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


def _whole_head(model: Transformer, states: Tensor) -> Tensor:
    """Run the network on one token, with the states in that token's place at the vocabulary's layer.

    So whatever the architecture does after that layer, such as scaling or capping, is done by its own code.
    """
    with model.network.get_output_embeddings().register_forward_pre_hook(lambda *_: (states[None],)):
        return model.network(**make_batch(model, [Tokens((0,))]).inputs).logits[0].to(model.device)
