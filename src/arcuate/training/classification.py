"""Tasks that give a text, or a pair of texts, one label."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from arcuate.data.text.examples import LabelledTexts, read_labelled
from arcuate.errors import listed
from arcuate.models.transformer import Transformer
from arcuate.models.unknown import check_corpus_known
from arcuate.training.framing import frame_of, pieces_of
from arcuate.training.heads import sequence_logits, with_sequence_head
from arcuate.training.task import Example, Task, in_parts

#: How many texts each has, and its labels in the order of GLUE's numbers.
GLUE = {
    "sst2": (1, ("negative", "positive")),
    "mnli": (2, ("entailment", "neutral", "contradiction")),
    "qqp": (2, ("not_duplicate", "duplicate")),
}


@dataclass
class Classification(Task):
    name: str
    max_length: int
    labels: tuple[str, ...] = ()

    def read(self, model: Transformer, train: Any, dev: Any, n_examples: int) -> tuple[Any, Any]:
        n_texts, labels = GLUE.get(self.name, (None, ()))
        numbered = self.name in GLUE
        train = read_labelled(train, "train", n_texts=n_texts, names=labels, numbered=numbered)
        check_corpus_known(model, [" ".join(texts) for texts in train.texts], "the training texts")
        self.labels = train.names
        if dev is not None:
            dev = read_labelled(dev, "dev", n_texts=len(train.texts[0]), names=self.labels, numbered=numbered)
        return train, dev

    def account(self, data: LabelledTexts) -> str:
        return data.account

    def examples(
        self, model: Transformer, data: LabelledTexts, rng: np.random.Generator
    ) -> Iterator[Example]:
        frame = frame_of(model, len(data.texts[0]), self.max_length)
        for row in rng.permutation(len(data.texts)):
            pieces = [ids for ids, _ in pieces_of(model, data.texts[row])]
            kept = [ids[:length] for ids, length in zip(pieces, frame.fit(*map(len, pieces)), strict=True)]
            yield Example(frame.around(*kept)[0], data.labels[row])

    def head(self, model: Transformer) -> Transformer:
        return with_sequence_head(model, self.labels)

    def loss(self, model: Transformer, part: Sequence[Example], batch: Sequence[Example]) -> Tensor:
        labels = torch.tensor([example.target for example in part], device=model.device)
        return functional.cross_entropy(sequence_logits(model, part), labels, reduction="sum") / len(batch)

    def score(self, model: Transformer, examples: Sequence[Example]) -> dict[str, float]:
        parts = in_parts(model, examples)
        logits = torch.cat([sequence_logits(model, part) for part in parts]).cpu()
        labels = torch.tensor([example.target for part in parts for example in part])
        return {
            "accuracy": (logits.argmax(1) == labels).double().mean().item(),
            "held_out_loss": functional.cross_entropy(logits, labels).item(),
            "baseline": max(Counter(labels.tolist()).values()) / len(labels),
        }

    def describe_target(self, model: Transformer, example: Example) -> str:
        return self.labels[example.target]

    def describe(self) -> str:
        return f"A new classifier chose among the labels {listed(self.labels)}."
