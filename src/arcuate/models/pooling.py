"""Mean states over ranges of tokens. Every pooling, and every word, is such a range."""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np
import torch
from numpy.typing import NDArray
from torch.nn import functional

from arcuate.errors import InputError
from arcuate.models.forward import Tokens, read_states
from arcuate.models.inference import in_batches, inference
from arcuate.models.transformer import Transformer

Ranges = Sequence[tuple[int, int]]


def pool_ranges(
    model: Transformer, sequences: Sequence[Tokens], ranges: Sequence[Ranges], layers: Sequence[int]
) -> Iterator[tuple[list[int], NDArray[np.float32]]]:
    """Run each distinct sequence once, and average its states over each of its (start, stop) ranges.

    Yields
    ------
    indices : the sequences of this batch. Each comes in exactly one batch, in no useful order.
    vectors : array of shape (n_layers, n_ranges, n_units), for those sequences' ranges in turn
    """
    for batch, members in in_batches(model, sequences):
        bags = [rows[start:stop] for index, rows in members for start, stop in ranges[index]]
        needed, bag_rows = np.unique(np.concatenate(bags), return_inverse=True)
        starts = np.cumsum([0, *map(len, bags[:-1])])
        means = partial(_bag_means, *(torch.as_tensor(a, device=model.device) for a in (bag_rows, starts)))
        with inference(model):
            vectors = torch.stack(read_states(model, batch, needed, layers, means)).cpu().numpy()
        if not np.isfinite(vectors).all():
            raise InputError(f"{model.name} gives states that are not finite. Its weights are damaged.")
        yield [index for index, _ in members], vectors


def _bag_means(rows: torch.Tensor, starts: torch.Tensor, states: torch.Tensor) -> torch.Tensor:
    return functional.embedding_bag(rows, states.float(), starts, mode="mean")
