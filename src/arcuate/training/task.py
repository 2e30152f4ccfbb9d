"""What the training loop needs from a task."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np
from torch import Tensor

from arcuate.models.forward import Tokens
from arcuate.models.transformer import Transformer

#: A batch goes through the model in parts of about this many tokens, which bounds the memory.
PART_TOKENS = {"cpu": 1536, "mps": 4096, "cuda": 16384}


@dataclass(frozen=True)
class Example:
    tokens: Tokens
    target: Any


class Task(ABC):
    """Examples, a head, a loss and a score."""

    name: str

    def read(self, model: Transformer, train: Any, dev: Any, n_examples: int) -> tuple[Any, Any]:
        """Read and check the data for a run of `n_examples`, once. The held-out data may be None."""
        return train, dev

    def account(self, data: Any) -> str:
        """What `read` made of the training or the held-out data, to follow "Training data:"."""
        return "as the task read it."

    @abstractmethod
    def examples(self, model: Transformer, data: Any, rng: np.random.Generator) -> Iterator[Example]:
        """One pass over the data, in a random order. The model has no weights yet."""

    @abstractmethod
    def head(self, model: Transformer) -> Transformer:
        """The model with fresh weights and this task's head."""

    @abstractmethod
    def loss(self, model: Transformer, part: Sequence[Example], batch: Sequence[Example]) -> Tensor:
        """The share of the batch's loss that comes from a part of it: for a mean, a sum over len(batch)."""

    @abstractmethod
    def score(self, model: Transformer, examples: Sequence[Example]) -> dict[str, float]:
        """Scores on held-out examples, the headline first. "baseline" is the headline of a constant guess."""

    def held_out(self, model: Transformer, data: Any, most: int) -> list[Example]:
        """The examples to score, which are the same for every run and seed."""
        return list(islice(self.examples(model, data, np.random.default_rng(0)), most))

    def describe_target(self, model: Transformer, example: Example) -> str:
        """What the model should answer, for a preview."""
        return str(example.target)

    def describe(self) -> str:
        """A sentence or two for the report's methods."""
        return ""


def in_parts(model: Transformer, examples: Sequence[Example]) -> list[list[Example]]:
    """The examples by length, in parts with about the same number of tokens."""
    ordered = sorted(examples, key=lambda example: len(example.tokens.ids))
    ends = np.cumsum([len(example.tokens.ids) for example in ordered])
    most = PART_TOKENS[model.device.type]
    n_parts = -(-ends[-1] // min(most, model.most_tokens or most))
    parts: list[list[Example]] = [[] for _ in range(n_parts)]
    for example, end in zip(ordered, ends, strict=True):
        parts[(end - 1) * n_parts // ends[-1]].append(example)
    return [part for part in parts if part]
