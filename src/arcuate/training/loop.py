"""The one training loop."""

import math
from collections.abc import Callable, Iterator
from itertools import islice
from typing import Any

import numpy as np
import torch

from arcuate.errors import InputError
from arcuate.models.hub import quietly
from arcuate.models.inference import halving, inference, untouched_generators
from arcuate.models.processor import processor
from arcuate.models.transformer import Transformer
from arcuate.progress import progress_bar
from arcuate.training.allocator import keeping_freed_memory
from arcuate.training.low_rank import LowRank
from arcuate.training.optimizer import Optimizer, Schedule
from arcuate.training.task import Example, Task, in_parts


def has_fast_bfloat16(device: torch.device) -> bool:
    """Whether the hardware multiplies bfloat16 itself. Emulated, it is far slower than float32."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device.type == "cpu" and processor().has_bfloat16


def seed_of_run(seed: int, run: int) -> int:
    """Unlike ``seed + run``, this never gives two seeds a run in common."""
    return int(np.random.SeedSequence([seed, run]).generate_state(1)[0])


def example_stream(task: Task, model: Transformer, data: Any, seed: int) -> Iterator[Example]:
    """A run's examples: pass after pass over the data, each in a new order."""
    rng = np.random.default_rng(seed)
    while True:
        examples = iter(task.examples(model, data, rng))
        if (first := next(examples, None)) is None:
            raise InputError(f"The training data gives no example for {task.name}. Add more.")
        yield first
        yield from examples


def backpropagate(model: Transformer, task: Task, batch: list[Example], bfloat16: bool) -> torch.Tensor:
    """The batch's loss. Where gradients are enabled, its gradient is added to the weights'."""
    total = torch.zeros((), device=model.device)
    for part in in_parts(model, batch):
        sequences = [example.tokens for example in part]
        with halving(model, sequences, sum(len(sequence.ids) for sequence in sequences)) as failures:
            total += _through(model, task, part, batch, bfloat16)
        if failures:
            model.network.zero_grad(set_to_none=False)  # Some of the gradient may have been added.
            return backpropagate(model, task, batch, bfloat16)
    return total


def _through(
    model: Transformer, task: Task, part: list[Example], batch: list[Example], bfloat16: bool
) -> torch.Tensor:
    with torch.autocast(model.device.type, torch.bfloat16, enabled=bfloat16):
        loss = task.loss(model, part, batch)
    if torch.is_grad_enabled():
        loss.backward()
    return loss.detach()


def train(
    pretrained: Transformer,
    task: Task,
    data: Any,
    schedule: Schedule,
    *,
    seed: int,
    bfloat16: bool,
    snapshot: Callable[[int, Transformer], None],
    low_rank: LowRank | None = None,
    label: str = "",
) -> list[float]:
    """Fine-tune a fresh copy of the model.

    Step t is the model after t updates. `snapshot` sees it at every step, from 0 to the last, in float32 and
    without dropout or gradients; nothing that it does with torch's generators reaches the training.

    Returns
    -------
    losses : at each step, the loss on a batch that the model has yet to learn from
    """
    stream = example_stream(task, pretrained, data, seed)
    losses = []
    with (
        untouched_generators(pretrained),
        keeping_freed_memory(),
        quietly(),
        progress_bar(label, schedule.steps + 1) as advance,
    ):
        torch.manual_seed(seed)
        model = task.head(pretrained)
        tuner = low_rank.apply(model) if low_rank else None
        model.network.train()
        optimizer = Optimizer(model.network, schedule)
        for step in range(schedule.steps + 1):
            learns = step < schedule.steps
            with torch.set_grad_enabled(learns):
                loss = backpropagate(model, task, list(islice(stream, schedule.batch_size)), bfloat16)
            losses.append(_finite(loss, "loss", step, label))
            if tuner is not None and not learns:
                tuner.merge_and_unload()  # The last snapshot may save the model, as an ordinary one.
            with inference(model):
                snapshot(step, model)
            if learns:
                _finite(optimizer.update(step), "gradient", step, label)
            advance(1)
    return losses


def _finite(value: torch.Tensor, name: str, step: int, label: str) -> float:
    if not math.isfinite(number := value.item()):
        raise InputError(
            f"{label}: the {name} became {'NaN' if math.isnan(number) else 'infinite'} at step {step}. "
            "Lower --learning-rate, or pass --precision float32."
        )
    return number
