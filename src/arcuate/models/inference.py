"""Running many texts through a model without changing it: the batches, and the mode."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext

import numpy as np
import torch
from numpy.typing import NDArray

from arcuate.errors import InputError
from arcuate.models.borrowed import without_new_hooks
from arcuate.models.devices import is_out_of_memory, too_large
from arcuate.models.forward import Batch, Tokens, make_batch, shared_length
from arcuate.models.hub import quietly
from arcuate.models.transformer import Transformer
from arcuate.progress import progress_bar

#: Larger batches on a CPU only spill out of its cache.
BATCH_TOKENS = {"cpu": 1024, "mps": 4096, "cuda": 16384}
#: Attention holds a shared prefix once for each sentence, so sharing may stretch a batch only this far.
MOST_SHARING = 8

#: The sequences of a batch: each one's index, and the rows of its tokens.
Members = list[tuple[int, NDArray[np.int64]]]


def in_batches(
    model: Transformer, sequences: Sequence[Tokens], work: Callable[[Batch, Members], torch.Tensor]
) -> Iterator[tuple[Members, NDArray[np.float32]]]:
    """What `work` makes of batches that hold each distinct sequence once. Where memory runs out, they are halved."""
    copies: dict[Tokens, list[int]] = {}
    for index, sequence in enumerate(sequences):
        copies.setdefault(sequence, []).append(index)
    share = model.causal and model.packs
    waiting = deque(sorted(copies, key=lambda sequence: sequence.ids if share else -len(sequence.ids)))
    with progress_bar(f"Running {model.name}", len(copies)) as advance:
        while waiting:
            chosen, n_tokens = _next_batch(model, waiting, share)
            with inference(model), halving(model, chosen, n_tokens) as failures:
                batch = make_batch(model, chosen, share_prefixes=share)
                members = [
                    (i, rows)
                    for sequence, rows in zip(chosen, batch.rows, strict=True)
                    for i in copies[sequence]
                ]
                values = work(batch, members).cpu().numpy()
            if failures:
                waiting.extendleft(reversed(chosen))
                continue
            _check_finite(model, values)
            yield members, values
            advance(len(chosen))


@contextmanager
def halving(model: Transformer, batch: Sequence[Tokens], n_tokens: int) -> Iterator[list[str]]:
    """If memory runs out for this batch, halve the model's later ones, and say so in the list that is given."""
    failures: list[str] = []
    try:
        yield failures
    except (RuntimeError, MemoryError) as error:
        if not is_out_of_memory(error):
            raise
        if len(batch) == 1:
            text = f"{model.name} with one text of {len(batch[0].ids):,} tokens"
            raise too_large(text, model.device) from error
        model.most_tokens = max(min(n_tokens, model.most_tokens or n_tokens) // 2, 1)
        failures.append(str(error))


@contextmanager
def inference(model: Transformer) -> Iterator[None]:
    """No dropout and no gradients, leaving each module's mode and the random generators as they were."""
    model.load()
    # Not `eval`, with which transformers may fetch kernels for a network that the caller loaded.
    training = [module for module in model.network.modules() if module.training]
    as_found = without_new_hooks(model.network) if model.borrowed else nullcontext()
    for module in training:
        module.training = False
    try:
        with untouched_generators(model), torch.no_grad(), quietly(), as_found:
            yield
    finally:
        for module in training:
            module.training = True


def untouched_generators(model: Transformer) -> AbstractContextManager[None]:
    """Restores torch's generators on leaving. Some architectures draw from them even without dropout."""
    if model.device.type == "cpu":
        return torch.random.fork_rng([])
    return torch.random.fork_rng(model.devices, device_type=model.device.type)


def _check_finite(model: Transformer, values: NDArray[np.float32]) -> None:
    if not np.isfinite(values).all():
        cause = (
            "They may be too large for float16. Pass --precision=bfloat16, or float32."
            if model.precision == "float16"
            else "Its weights are damaged."
        )
        raise InputError(f"{model.name} gives states that are not finite. {cause}")


def _next_batch(model: Transformer, waiting: deque[Tokens], share: bool) -> tuple[list[Tokens], int]:
    """Take as many sequences as fit. Also gives how many tokens will be computed for them."""
    budget = model.most_tokens or BATCH_TOKENS[model.device.type]
    # Some encoders let padding leak, through convolutions or pooling, so unlisted ones get none.
    equal_lengths = model.architecture is None and not model.causal
    packs, batch = model.packs, [waiting.popleft()]
    computed = held = longest = len(batch[0].ids)
    while waiting:
        length = len(waiting[0].ids)
        cost = (
            length - shared_length(batch[-1].ids, waiting[0].ids) if share else length if packs else longest
        )
        is_full = computed + cost > budget or held + length > MOST_SHARING * budget
        if is_full or (equal_lengths and length != longest):
            break
        batch.append(waiting.popleft())
        computed, held = computed + cost, held + length
    return batch, computed
