"""Attention for sentences that lie end to end in one row. Only here are they padded."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional
from transformers import AttentionInterface

from arcuate.models.dropout import drop

PACKED_ATTENTION = "arcuate_packed"
#: Sentences are padded together while they are at least this share of the longest one's length.
SIMILAR_LENGTH = 0.75


@dataclass(frozen=True)
class Packing:
    """How to pass between a packed row and a few padded rectangles of sentences of similar length."""

    to_padded: Tensor  # (n_cells,): the token in each cell of the rectangles
    to_packed: Tensor  # (n_tokens,): a cell that holds each token
    shapes: list[tuple[int, int]]  # sentences and length of each rectangle
    masks: list[Tensor | None]  # (sentences, 1, 1, length): False on padding; None where there is none

    def to(self, device: torch.device, **_: Any) -> "Packing":
        """accelerate calls this for each block of a model that is spread over cards."""
        masks = [None if mask is None else mask.to(device) for mask in self.masks]
        return Packing(self.to_padded.to(device), self.to_packed.to(device), self.shapes, masks)


def lay_out(rows: Sequence[NDArray[np.int64]], device: torch.device) -> Packing:
    """Plan attention for sentences whose tokens are at `rows` of the packed row."""
    groups: list[list[NDArray[np.int64]]] = []
    for sentence in sorted(rows, key=len, reverse=True):
        if not groups or len(sentence) < SIMILAR_LENGTH * len(groups[-1][0]):
            groups.append([])
        groups[-1].append(sentence)
    rectangles = [pad(group, -1) for group in groups]
    cells = np.concatenate([rectangle.ravel() for rectangle in rectangles])
    filled = np.flatnonzero(cells >= 0)
    to_packed = filled[np.unique(cells[filled], return_index=True)[1]]
    masks = [rectangle[:, None, None] >= 0 for rectangle in rectangles]
    return Packing(
        torch.as_tensor(cells.clip(0), device=device),
        torch.as_tensor(to_packed, device=device),
        [(len(group), len(group[0])) for group in groups],
        [None if mask.all() else torch.as_tensor(mask, device=device) for mask in masks],
    )


def pad(sequences: Sequence[Any], filler: int) -> NDArray[np.int64]:
    """Sequences as the rows of an array of shape (n_sequences, longest), filled out on the right."""
    padded = np.full((len(sequences), max(map(len, sequences))), filler, np.int64)
    for row, sequence in zip(padded, sequences, strict=True):
        row[: len(sequence)] = sequence
    return padded


class _Rule(NamedTuple):
    """How one layer attends."""

    causal: bool
    scaling: float
    dropout: float
    window: int | None  # the most tokens that a causal one sees, itself included
    softcap: float | None  # the bound on the scores


def _packed_attention(
    module: Any,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attention_mask: None,
    *,
    layout: Packing,
    scaling: float | None = None,
    dropout: float = 0.0,
    sliding_window: int | None = None,
    softcap: float | None = None,
    **_: Any,
) -> tuple[Tensor, None]:
    """From (1, n_heads, n_tokens, head_size) to (1, n_tokens, n_heads, head_size)."""
    sizes = [sentences * length for sentences, length in layout.shapes]
    padded = [part[0].transpose(0, 1).index_select(0, layout.to_padded) for part in (query, key, value)]
    rule = _Rule(module.is_causal, scaling or query.shape[-1] ** -0.5, dropout, sliding_window, softcap)
    outputs = []
    for shape, mask, *parts in zip(
        layout.shapes, layout.masks, *(p.split(sizes) for p in padded), strict=True
    ):
        heads = [part.unflatten(0, shape).transpose(1, 2) for part in parts]
        attended = _attend(heads, mask, rule)
        outputs.append(attended.transpose(1, 2).flatten(0, 1))
    return torch.cat(outputs).index_select(0, layout.to_packed)[None], None


def _attend(heads: list[Tensor], mask: Tensor | None, rule: _Rule) -> Tensor:
    """Attention within one rectangle. `heads` are queries, keys and values of shape (n, n_heads, length, size)."""
    query, key, value = heads
    length, group = query.shape[2], query.shape[1] // key.shape[1]
    # On a CPU, torch has no fused attention with dropout, and its fallback spends its time drawing masks.
    fused = rule.softcap is None and not (rule.dropout and query.is_cpu and group == 1)
    reach = min(rule.window or length, length)
    if rule.causal:  # Causal tokens never see the padding after them.
        mask = None if fused and reach == length else _recent_tokens(length, reach, query.device)
    if fused:
        return functional.scaled_dot_product_attention(
            query,
            key,
            value,
            attn_mask=mask,
            dropout_p=rule.dropout,
            is_causal=rule.causal and mask is None,
            scale=rule.scaling,
            enable_gqa=group > 1,
        )
    if group > 1:
        key, value = key.repeat_interleave(group, 1), value.repeat_interleave(group, 1)
    scores = (query * rule.scaling) @ key.mT
    if rule.softcap is not None:
        scores = torch.tanh(scores / rule.softcap) * rule.softcap
    if mask is not None:
        scores += torch.where(mask, 0.0, -torch.inf).to(scores.dtype)
    weights = scores.softmax(-1)
    return (drop(weights, rule.dropout) if rule.dropout else weights) @ value


def _recent_tokens(length: int, reach: int, device: torch.device) -> Tensor:
    """Shape (length, length): True for each token itself, and for the `reach` - 1 before it."""
    return torch.ones(length, length, dtype=torch.bool, device=device).tril().triu(1 - reach)


# With no mask function registered under this name, transformers builds no mask.
AttentionInterface.register(PACKED_ATTENTION, _packed_attention)
