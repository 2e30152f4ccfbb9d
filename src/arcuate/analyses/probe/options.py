"""The options of `probe`."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar

from arcuate.analyses.steps import AnalysisOptions
from arcuate.api.embedding import (
    Layers,
    ModelOptions,
    unused_without_transformer,
)
from arcuate.errors import check_count
from arcuate.options import Unused, without

if TYPE_CHECKING:
    from arcuate.analyses.inputs import Inputs
    from arcuate.data.datasets import DataFile
    from arcuate.data.treebank import Sentence

MOST_RANK = 4096


@dataclass(frozen=True, kw_only=True)
class ProbeOptions(ModelOptions, AnalysisOptions):
    """The options of `probe`, beside those of running a model.

    Parameters
    ----------
    train
        The treebank to learn from: a CoNLL-U file, or a dataset's name such as ewt.
    test
        The treebank to score. By default a dataset's dev split, or else a fifth of the training file.
    layers
        One layer, several, or "all". 0 is the embeddings, which are always probed as a baseline.
    rank
        The number of dimensions that the probe projects into.
    epochs
        The passes over the training sentences.
    max_train
        Learn from a random sample of this many sentences, not from all.
    example
        The id of the test sentence whose parses are drawn. By default one that is parsed typically well.
    seed
        Decides the sample, the probe's start, the batches and the intervals.
    """

    train: str | Path | Sequence[Sentence]
    test: str | Path | Sequence[Sentence] | None = None
    layers: Layers = "all"
    rank: int = 30
    epochs: int = 10
    max_train: int | None = None
    example: str | None = None
    seed: int = 0

    SOURCES: ClassVar = ("train", "test")

    def __post_init__(self) -> None:
        super().__post_init__()
        check_count("rank", self.rank, 1, MOST_RANK)
        check_count("epochs", self.epochs, 1)
        check_count("seed", self.seed, 0)
        if self.max_train is not None:
            check_count("max_train", self.max_train, 1)

    def treebanks(self) -> tuple[DataFile, DataFile | None]:
        from arcuate.data.datasets import train_and_held_out

        return train_and_held_out(self.train, self.test, "test")

    def files(self) -> dict[str, DataFile]:
        train, test = self.treebanks()
        return {"train": train, "test": test or train}

    def unused(self, inputs: Inputs) -> Unused:
        return (
            unused_by_static_probe(self.layers, self.device)
            if all(model.static for model in inputs.models)
            else {}
        )


def unused_by_static_probe(layers: Layers, device: str) -> Unused:
    """Static vectors are one layer, which is both the first and the last."""
    asked = list(layers) if isinstance(layers, Sequence) else [layers]
    return without(unused_without_transformer(device), ["layers"] if asked in ([0], [-1]) else [])
