"""Running many texts through a model without changing it: the batches, and the mode."""

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager

import numpy as np
import torch
from numpy.typing import NDArray

from arcuate.models.forward import Batch, Tokens, make_batch, shared_length
from arcuate.models.hub import quietly
from arcuate.models.transformer import Transformer
from arcuate.progress import progress_bar

#: Larger batches on a CPU only spill out of its cache.
BATCH_TOKENS = {"cpu": 1024, "cuda": 16384}
#: Attention holds a shared prefix once for each sentence, so sharing may stretch a batch only this far.
MOST_SHARING = 8


def in_batches(
    model: Transformer, sequences: Sequence[Tokens]
) -> Iterator[tuple[Batch, list[tuple[int, NDArray[np.int64]]]]]:
    """Batches that hold each distinct sequence once; with each, its sequences' indices and their tokens' rows."""
    copies: dict[Tokens, list[int]] = {}
    for index, sequence in enumerate(sequences):
        copies.setdefault(sequence, []).append(index)
    share = model.causal and model.packs
    with progress_bar(f"Running {model.name}", len(copies)) as advance:
        for chosen in _batches(model, list(copies), share):
            batch = make_batch(model, chosen, share_prefixes=share)
            yield (
                batch,
                [(i, rows) for one, rows in zip(chosen, batch.rows, strict=True) for i in copies[one]],
            )
            advance(len(chosen))


@contextmanager
def inference(model: Transformer) -> Iterator[None]:
    """No dropout and no gradients, leaving the train mode and the random generators as they were."""
    encoder = model.encoder
    was_training = encoder.training
    model.network.eval()
    try:
        with untouched_generators(model.device), torch.no_grad(), quietly():
            yield
    finally:
        model.network.train(was_training)


def untouched_generators(device: torch.device) -> AbstractContextManager[None]:
    """Restores torch's generators on leaving. Some architectures draw from them even without dropout."""
    return torch.random.fork_rng([device] if device.type == "cuda" else [])


def _batches(model: Transformer, sequences: list[Tokens], share: bool) -> Iterator[list[Tokens]]:
    budget = BATCH_TOKENS[model.device.type]
    # Some encoders let padding leak, through convolutions or pooling, so unlisted ones get none.
    equal_lengths = model.architecture is None and not model.causal
    batch: list[Tokens] = []
    computed = held = 0
    for sequence in sorted(sequences, key=lambda one: one.ids if share else -len(one.ids)):
        length = len(sequence.ids)
        if not batch:
            cost = length
        elif share:
            cost = length - shared_length(batch[-1].ids, sequence.ids)
        else:
            cost = length if model.packs else len(batch[0].ids)
        full = computed + cost > budget or held + length > MOST_SHARING * budget
        if batch and (full or (equal_lengths and length != len(batch[0].ids))):
            yield batch
            batch, computed, held, cost = [], 0, 0, length
        batch.append(sequence)
        computed, held = computed + cost, held + length
    if batch:
        yield batch
