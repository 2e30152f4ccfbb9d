"""The one forward pass behind extraction, probing and training."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from arcuate.errors import InputError
from arcuate.models.attention import lay_out, pad
from arcuate.models.transformer import Transformer


class Tokens(NamedTuple):
    """One input, special tokens included. `types` tells a pair's two texts apart, for models that ask."""

    ids: tuple[int, ...]
    types: tuple[int, ...] | None = None


@dataclass(frozen=True)
class Batch:
    inputs: dict[str, Any]
    #: For each sequence, the row of each of its tokens among the batch's states.
    rows: list[NDArray[np.int64]]


def shared_length(first: Sequence[int], second: Sequence[int]) -> int:
    """How many tokens two sequences have in common at their start."""
    differences = (index for index, (a, b) in enumerate(zip(first, second, strict=False)) if a != b)
    return next(differences, min(len(first), len(second)))


def make_batch(model: Transformer, sequences: Sequence[Tokens], *, share_prefixes: bool = False) -> Batch:
    """Put sequences end to end if the architecture allows it, and pad them otherwise.

    With `share_prefixes`, a packed sequence reuses the first tokens that it shares with the one before.
    That is exact for a causal model without dropout, and for no other.
    """
    columns: dict[str, list[Any]] = {"input_ids": [sequence.ids for sequence in sequences]}
    if any(any(sequence.types or ()) for sequence in sequences):
        columns["token_type_ids"] = [sequence.types or (0,) * len(sequence.ids) for sequence in sequences]
    lengths = [len(sequence.ids) for sequence in sequences]
    inputs: dict[str, Any] = {"use_cache": False} if model.causal else {}

    if model.packs:
        rows: list[NDArray[np.int64]] = []
        shared, total, previous = [], 0, ()
        for ids in columns["input_ids"]:
            common = shared_length(previous, ids) if share_prefixes else 0
            new_rows = np.arange(total, total + len(ids) - common)
            rows.append(np.concatenate([rows[-1][:common], new_rows]) if common else new_rows)
            shared.append(common)
            total, previous = total + len(new_rows), ids
        first = model.first_position  # A configuration is slow to read.
        columns["position_ids"] = [range(first, first + n) for n in lengths]
        arrays = {
            name: np.array([[value for row, n in zip(column, shared, strict=True) for value in row[n:]]])
            for name, column in columns.items()
        }
        inputs["layout"] = lay_out(rows, model.device)
    else:
        arrays = {name: pad(column, 0) for name, column in columns.items()}
        arrays["input_ids"] = pad(columns["input_ids"], model.tokenizer.pad_token_id or 0)
        arrays["attention_mask"] = pad([[1] * n for n in lengths], 0)
        rows = [index * max(lengths) + np.arange(n) for index, n in enumerate(lengths)]
    return Batch(inputs | {name: torch.as_tensor(a, device=model.device) for name, a in arrays.items()}, rows)


class PassEnded(Exception):
    """Ends a pass after the deepest layer that is needed."""


def rows_of(states: Tensor, index: Tensor) -> Tensor:
    """From (n_sequences, length, ...) to (n_rows, n_units), on the index's device. Streams lie side by side."""
    return states.flatten(0, 1).index_select(0, index.to(states.device)).flatten(1).to(index.device)


def read_states(
    model: Transformer,
    batch: Batch,
    rows: NDArray[np.int64],
    layers: Sequence[int],
    reduce: Callable[[Tensor], Tensor] = lambda states: states,
) -> list[Tensor]:
    """For each layer, `reduce` of the states at `rows`, which have shape (n_rows, n_units).

    Layer 0 is the embeddings, and the last is transformers' ``last_hidden_state``, final norm included.
    """
    index = torch.as_tensor(rows, device=model.device)
    encoder, architecture, deepest = model.encoder, model.architecture, max(layers)
    if architecture is None:
        return [reduce(rows_of(states, index)) for states in _hidden_states(model, batch, layers)]

    blocks = encoder.get_submodule(architecture.blocks)
    if len(blocks) != model.n_layers:
        raise InputError(
            f"{model.name} has {len(blocks)} blocks, and its configuration says {model.n_layers}. Set its "
            "config.num_hidden_layers."
        )
    # The caller's hooks may count on seeing every token.
    narrow_from = architecture.tokenwise_from if deepest > 0 and not model.borrowed else None
    results = {}

    def select(states: Tensor) -> Tensor:
        return rows_of(states, index)

    def record(layer: int, states: Tensor) -> None:
        if architecture.active_stream and layer < model.n_layers:
            states = states[getattr(model.text_config, architecture.active_stream)]
        is_narrowed = narrow_from and layer == deepest
        results[layer] = reduce(states[0].to(model.device) if is_narrowed else select(states))
        if layer == deepest:
            raise PassEnded

    with ExitStack() as hooks, suppress(PassEnded):
        for layer in set(layers) - {model.n_layers}:
            # A layer's states are the next block's input.
            hook = blocks[layer].register_forward_pre_hook(
                lambda _, args, layer=layer: record(layer, args[0])
            )
            hooks.enter_context(hook)
        if narrow_from:
            # The rest of the deepest block runs only on the tokens that are read.
            module = blocks[deepest - 1].get_submodule(narrow_from)
            hook = module.register_forward_pre_hook(lambda _, args: tuple(select(arg)[None] for arg in args))
            hooks.enter_context(hook)
        record(model.n_layers, encoder(**batch.inputs, output_hidden_states=False, return_dict=True)[0])
    return [results[layer] for layer in layers]


def _hidden_states(model: Transformer, batch: Batch, layers: Sequence[int]) -> list[Tensor]:
    """The layers of an unlisted architecture, as transformers gives them."""
    only_last = set(layers) == {model.n_layers}
    output = model.encoder(**batch.inputs, output_hidden_states=not only_last, return_dict=True)
    earlier = list(output.get("hidden_states") or ())[:-1]
    every = dict(enumerate(earlier)) if len(earlier) == model.n_layers else {}
    if "last_hidden_state" in output:
        every[model.n_layers] = output["last_hidden_state"]
    for layer in layers:
        if getattr(every.get(layer), "shape", ())[:2] != batch.inputs["input_ids"].shape:
            raise InputError(
                f"{model.name} ({model.config.model_type}) does not give a state for each token at layer {layer}. "
                "Choose other --layers, or another model."
            )
    return [every[layer] for layer in layers]
