"""The paper's optimiser and its schedule."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor, nn

BETAS, EPSILON, WEIGHT_DECAY, MAX_NORM = (0.9, 0.999), 1e-6, 0.01, 1.0


@dataclass(frozen=True)
class Schedule:
    steps: int
    batch_size: int
    learning_rate: float
    warmup: float
    optimizer: str  # "adamw", or "bert-adam" for the same without bias correction

    def rate(self, step: int) -> float:
        """The rate of the update that follows `step` others."""
        warmup_steps = int(self.steps * self.warmup)
        return self.learning_rate * (step / warmup_steps if step < warmup_steps else 1 - step / self.steps)


class Optimizer:
    """Fused AdamW with clipping, and no decay on biases or layer norms."""

    def __init__(self, network: nn.Module, schedule: Schedule) -> None:
        self._schedule = schedule
        self._parameters = [parameter for parameter in network.parameters() if parameter.requires_grad]
        for parameter in self._parameters:
            parameter.data = parameter.data.contiguous()  # The fused update walks memory in order.
        matrices = [parameter for parameter in self._parameters if parameter.ndim > 1]
        vectors = [parameter for parameter in self._parameters if parameter.ndim <= 1]
        groups = [{"params": matrices, "decay": WEIGHT_DECAY}, {"params": vectors, "decay": 0.0}]
        self._adam = torch.optim.AdamW(groups, betas=BETAS, fused=True)
        self._lasting: list[Tensor] = []
        table = network.get_input_embeddings()  # type: ignore[operator]
        if type(table) is nn.Embedding and table.weight.is_cpu and table.weight.requires_grad:
            # A batch touches few rows of the vocabulary. Adding those to one lasting gradient is the same as
            # making a dense one for each pass.
            table.sparse = True
            table.weight.grad = torch.zeros_like(table.weight)
            self._lasting.append(table.weight.grad)

    def update(self, step: int) -> Tensor:
        """Apply the gradients and clear them. Returns their norm before clipping."""
        norm = nn.utils.clip_grad_norm_(self._parameters, MAX_NORM)
        rate, epsilon, factor = self._schedule.rate(step), EPSILON, 1.0
        if self._schedule.optimizer == "bert-adam":
            # These cancel the fused update's bias correction exactly.
            first, second = (1 - beta ** (step + 1) for beta in BETAS)
            epsilon, factor = EPSILON / math.sqrt(second), first / math.sqrt(second)
        for group in self._adam.param_groups:
            group.update(lr=rate * factor, eps=epsilon, weight_decay=group["decay"] / factor)
        self._adam.step()
        for parameter in self._parameters:
            lasts = any(parameter.grad is gradient for gradient in self._lasting)
            parameter.grad = parameter.grad.zero_() if lasts and parameter.grad is not None else None
        return norm
