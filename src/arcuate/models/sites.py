"""What lies inside a block: its heads' outputs, its attention's, and its MLP's activations."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from functools import partial
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from arcuate.models.ablations import n_heads
from arcuate.models.forward import Batch, PassEnded, read_states, rows_of
from arcuate.models.transformer import Transformer


def blocks_of(model: Transformer) -> Any:
    assert model.architecture is not None
    return model.encoder.get_submodule(model.architecture.blocks)


def reader_of(model: Transformer, site: str, layer: int) -> Any:
    """The linear layer that reads a site, in the block that gives this layer."""
    assert model.architecture is not None
    path = model.architecture.mlp_output if site == "mlp" else model.architecture.attention_output
    return blocks_of(model)[layer - 1].get_submodule(path)


def read_site(
    model: Transformer,
    batch: Batch,
    rows: NDArray[np.int64],
    layers: Sequence[int],
    reduce: Callable[[Tensor], Tensor],
    site: str,
) -> list[Tensor]:
    """As `read_states`, at any site. Heads lie side by side, as they are before their projection."""
    if site == "states":
        return read_states(model, batch, rows, layers, reduce)
    index, results = torch.as_tensor(rows, device=model.device), {}

    def record(layer: int, _: Any, inputs: tuple[Tensor, ...], output: Tensor) -> None:
        results[layer] = reduce(rows_of(output if site == "attention" else inputs[0], index))
        if layer == max(layers):
            raise PassEnded

    with ExitStack() as hooks, suppress(PassEnded):
        for layer in layers:
            hooks.enter_context(reader_of(model, site, layer).register_forward_hook(partial(record, layer)))
        model.encoder(**batch.inputs)
    return [results[layer] for layer in layers]


def by_head(model: Transformer, site: str, layer: int, vectors: Tensor) -> Tensor:
    """From what `read_site` gives to (n_heads, n_rows, n_units). A site without heads has one."""
    if not site.endswith("heads"):
        return vectors[None]
    count = n_heads(model)
    if site == "heads":
        return vectors.unflatten(1, (count, -1)).transpose(0, 1)
    # The projection is linear, so it may follow the pooling. Each head takes an equal share of its bias.
    projection = reader_of(model, site, layer)
    masks = torch.eye(count, device=vectors.device).repeat_interleave(vectors.shape[1] // count, 1)

    def project(inputs: Tensor) -> Tensor:
        weight = next(projection.parameters())
        return projection.forward(inputs.to(weight.device, weight.dtype)).to(vectors)

    bias = project(torch.zeros_like(vectors[:1]))
    return torch.stack([project(vectors * mask) for mask in masks]) - bias * (1 - 1 / count)
