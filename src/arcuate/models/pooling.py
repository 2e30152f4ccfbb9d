"""Mean states over ranges of tokens. Every pooling, and every word, is such a range."""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np
import torch
from numpy.typing import NDArray
from torch.nn import functional

from arcuate.errors import InputError
from arcuate.models.ablations import NO_ABLATION, Ablations
from arcuate.models.forward import Batch, Tokens
from arcuate.models.inference import Members, in_batches
from arcuate.models.intervening import for_each_variant
from arcuate.models.sites import by_head, read_site
from arcuate.models.transformer import Transformer

Ranges = Sequence[tuple[int, int]]


def pool_ranges(
    model: Transformer,
    sequences: Sequence[Tokens],
    ranges: Sequence[Ranges],
    layers: Sequence[int],
    site: str = "states",
    ablations: Ablations = NO_ABLATION,
) -> Iterator[tuple[list[int], NDArray[np.float32]]]:
    """Run each distinct sequence once, and average its states over each of its (start, stop) ranges.

    Yields
    ------
    indices : the sequences of this batch. Each comes in exactly one batch, in no useful order.
    vectors : array of shape (n_variants, n_layers, n_heads, n_ranges, n_units), for those sequences' ranges in turn
        There is a variant for each ablation, and one head unless the `site` has several.
    """

    def pooled(batch: Batch, members: Members) -> torch.Tensor:
        bags = [rows[start:stop] for index, rows in members for start, stop in ranges[index]]
        needed, bag_rows = np.unique(np.concatenate(bags), return_inverse=True)
        starts = np.cumsum([0, *map(len, bags[:-1])])
        means = partial(_bag_means, *(torch.as_tensor(a, device=model.device) for a in (bag_rows, starts)))
        by_layer = zip(layers, read_site(model, batch, needed, layers, means, site), strict=True)
        return torch.stack(_equally_wide(model, [by_head(model, site, *pair) for pair in by_layer]))

    work = for_each_variant(model, ablations, sequences, pooled, None if site == "states" else min(layers))
    for members, vectors in in_batches(model, sequences, work):
        yield [index for index, _ in members], vectors


def _equally_wide(model: Transformer, layers: list[torch.Tensor]) -> list[torch.Tensor]:
    """Repeat the units of a narrower layer. Unlike filling with zeros, that changes no correlation."""
    widths = {vectors.shape[-1] for vectors in layers}
    if len(widths) == 1:
        return layers
    if any(max(widths) % width for width in widths):
        raise InputError(
            f"These layers of {model.name} have {min(widths):,} to {max(widths):,} units, so one array cannot hold "
            "them. Ask for the last of the --layers apart from the others."
        )
    return [vectors.tile(max(widths) // vectors.shape[-1]) for vectors in layers]


def _bag_means(rows: torch.Tensor, starts: torch.Tensor, states: torch.Tensor) -> torch.Tensor:
    return functional.embedding_bag(rows, states.float(), starts, mode="mean")
