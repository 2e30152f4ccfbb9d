"""The sentences that a probe learns from and is scored on. No text is among both."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import compress
from pathlib import Path
from typing import Any

import numpy as np

from arcuate.analyses.probe.options import ProbeOptions
from arcuate.data.datasets import DataFile, locate
from arcuate.data.treebank import Sentence, read_treebank
from arcuate.errors import InputError
from arcuate.models.opening import Model
from arcuate.models.words import too_long, unknown_shares
from arcuate.numerics.arrays import IntArray
from arcuate.numerics.trees import tree_distances

# The work grows with the square of a sentence's length, and static vectors set no limit of their own.
MOST_WORDS = 512
HELD_OUT_SHARE = 0.2
LEFT_OUT = {"one_word": "of one word", "too_long": "too long", "in_test": "that are tested"}


@dataclass(frozen=True)
class SentenceSet:
    """Sentences with their trees, and how many others were left out for each reason."""

    sentences: list[Sentence]
    left_out: dict[str, int]

    @cached_property
    def distances(self) -> list[IntArray]:
        return tree_distances([sentence.heads for sentence in self.sentences])

    @cached_property
    def bounds(self) -> IntArray:
        """Where each sentence starts among all the words, and where the last one ends."""
        return np.cumsum([0, *(len(sentence.forms) for sentence in self.sentences)])

    def rows(self, numbers: Sequence[int] | IntArray) -> IntArray:
        """The positions of these sentences' words."""
        return np.concatenate([np.arange(self.bounds[at], self.bounds[at + 1]) for at in numbers])

    def ids_with_edges(self) -> list[str]:
        """The sentences that have two words besides punctuation."""
        return [sentence.id for sentence in self.sentences if sentence.is_punctuation.count(False) > 1]

    def facts(self) -> dict[str, Any]:
        counts = {"sentences": len(self.sentences), "words": int(self.bounds[-1]), "left_out": self.left_out}
        return counts | {"sha256": hashlib.sha256(repr(self.sentences).encode()).hexdigest()}


@dataclass(frozen=True)
class Treebanks:
    """`held_out` says that the test sentences were drawn from the training treebank.

    `unknown` has the share of unknown tokens in the training sentences, for each model that finds any.
    """

    train: SentenceSet
    test: SentenceSet
    held_out: bool
    unknown: dict[str, float]

    def facts(self) -> dict[str, Any]:
        """For the provenance."""
        splits = {"train": self.train.facts(), "test": self.test.facts()}
        return {"held_out": self.held_out, "unknown_shares": self.unknown, **splits}

    def account(self, options: ProbeOptions) -> list[str]:
        lines = []
        for file, use, split in zip(
            options.files().values(), ["Training", "Test"], [self.train, self.test], strict=True
        ):
            left_out = ", ".join(
                f"{count:,} {LEFT_OUT[why]}" for why, count in split.left_out.items() if count
            )
            source, words = file.origin()["source"], split.bounds[-1]
            line = f"{use} sentences: {len(split.sentences):,} from {source}, with {words:,} words."
            lines.append(f"{line} Left out: {left_out}." if left_out else line)
        return lines


def read_corpus(models: Sequence[Model], options: ProbeOptions) -> Treebanks:
    train, test = options.treebanks()
    learning, scoring = _sentences(train), None if test is None else _sentences(test)
    return choose_sentences(learning, scoring, models, options.max_train, options.seed)


def _sentences(file: DataFile) -> Sequence[Sentence]:
    if isinstance(file.source, str | Path):
        return read_treebank(locate(file.source, file.split))
    if not all(isinstance(sentence, Sentence) for sentence in file.source):
        raise InputError(
            f"--{file.split} must be a CoNLL-U file or a dataset's name. Join several files into one."
        )
    return file.source


def _usable(sentences: Sequence[Sentence], models: Sequence[Model], role: str) -> SentenceSet:
    """The sentences that every model can read, so that all are scored on the same."""
    several = [sentence for sentence in sentences if len(sentence.forms) > 1]
    fits = np.array([len(sentence.forms) <= MOST_WORDS for sentence in several], dtype=bool)
    if several:
        for model in models:
            fits &= ~too_long(model, [sentence.text for sentence in several])
    left_out = {"one_word": len(sentences) - len(several), "too_long": int(np.sum(~fits))}
    if not fits.any():
        raise InputError(
            f"No {role} sentence can be used: {left_out['one_word']:,} have one word, and "
            f"{left_out['too_long']:,} are too long for the model. Give a treebank with other sentences."
        )
    return SentenceSet(list(compress(several, fits)), left_out)


def choose_sentences(
    train: Sequence[Sentence],
    test: Sequence[Sentence] | None,
    models: Sequence[Model],
    max_train: int | None,
    seed: int,
) -> Treebanks:
    """Without a test treebank, or with one that has every training text, a share of the texts is held out."""
    rng = np.random.default_rng(seed)
    learning = _usable(train, models, "training")
    scoring = SentenceSet(learning.sentences, {}) if test is None else _usable(test, models, "test")
    tested = {sentence.text for sentence in scoring.sentences}
    if held_out := all(sentence.text in tested for sentence in learning.sentences):
        texts = sorted({sentence.text for sentence in learning.sentences})
        if len(texts) < 2:
            raise InputError("The treebank has only one sentence. A probe needs others to be tested on.")
        tested -= {
            texts[at] for at in rng.permutation(len(texts))[max(1, int(HELD_OUT_SHARE * len(texts))) :]
        }
        scoring = SentenceSet(
            [sentence for sentence in scoring.sentences if sentence.text in tested], scoring.left_out
        )
    if not scoring.ids_with_edges():
        raise InputError(
            "No test sentence has two words besides punctuation. Give a treebank with longer ones."
        )
    unseen = [sentence for sentence in learning.sentences if sentence.text not in tested]
    left_out = learning.left_out | {"in_test": len(learning.sentences) - len(unseen)}
    sample = np.sort(rng.permutation(len(unseen))[:max_train])
    learning = SentenceSet([unseen[at] for at in sample], left_out)
    unknown_shares(models, [sentence.text for sentence in scoring.sentences], "the test sentences")
    unknown = unknown_shares(
        models, [sentence.text for sentence in learning.sentences], "the training sentences"
    )
    return Treebanks(learning, scoring, held_out, unknown)
