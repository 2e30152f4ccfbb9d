"""The language tasks: predict masked pieces, their tags, or the next piece, in plain or scrambled text."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import torch
import transformers
from torch import Tensor
from torch.nn import functional

from arcuate.data.account import named
from arcuate.data.text.corpus import Corpus, open_corpus
from arcuate.data.text.corpus_tags import Tagger
from arcuate.errors import InputError
from arcuate.models.transformer import Transformer
from arcuate.models.weights import language_class
from arcuate.training.framing import Frame, frame_of
from arcuate.training.heads import token_outputs, with_linear_head
from arcuate.training.segments import Integers, Pair, Pieces, make_pairs, mask, scrambled_order
from arcuate.training.task import Example, Task, in_parts

#: Sections held, and shuffled together, at a time.
POOL_SECTIONS = 400
#: Without held-out data, the corpus's last tenth is held out, up to this many sections.
HELD_OUT_SECTIONS = 200


@dataclass(frozen=True)
class Predictions:
    positions: Integers
    labels: Integers
    is_next: bool


@dataclass
class LanguageModelling(Task):
    """For an ablation, subclass this and override `rewrite`."""

    name: str
    max_length: int = 128
    scramble_within: str | None = None  # "sentence" or "segment"
    scramble_unit: str = "words"
    _facts: dict[str, bool] = field(default_factory=dict, init=False)

    def read(self, model: Transformer, train: Any, dev: Any, n_examples: int) -> tuple[Any, Any]:
        if reason := self._why_not(model):
            raise InputError(f"{model.name} cannot learn {self.name}: {reason}. Choose a model such as BERT.")
        corpus = open_corpus(train, "train")
        self._facts = {"causal": model.causal, "split": dev is None}
        if dev is None:
            corpus, held_out = corpus.split(min(HELD_OUT_SECTIONS, -(-len(corpus.numbers) // 10)))
        else:
            held_out = open_corpus(dev, "dev")
        rng = np.random.default_rng(0)
        numbers = next(_pools(corpus, rng), [])
        sample = self._pairs(model, corpus, numbers, rng)
        available = len(sample) * len(corpus.numbers) // max(len(numbers), 1)
        if available < n_examples:
            raise InputError(
                f"The corpus {corpus.name} is too small: it gives about {available:,} training examples, each "
                f"of two or more sentences of one document, and the run needs {n_examples:,} (steps times batch "
                "size). Add text, or lower --steps or --batch-size."
            )
        return corpus, held_out

    def account(self, data: Corpus) -> str:
        files = named((path.name for path in data.files), 6)
        return (
            f"{len(data.numbers):,} of the {sum(data.sizes):,} sections of {data.name}, in the files {files}."
        )

    def rewrite(self, sentence: str, rng: np.random.Generator) -> str:
        """What the model reads in place of a sentence of the corpus. An empty text leaves it out."""
        return sentence

    def _pairs(
        self, model: Transformer, corpus: Corpus, numbers: list[int], rng: np.random.Generator
    ) -> list[Pair]:
        # A generator that follows from the sections alone leaves `rng` to decide the pairs as in any other task.
        rewriting_rng = np.random.default_rng(numbers)
        sections = [
            replace(
                section,
                sentences=[
                    replace(sentence, text=self.rewrite(sentence.text, rewriting_rng))
                    for sentence in section.sentences
                ],
            )
            for section in corpus.sections(numbers)
        ]
        return make_pairs(model, sections, self._frame(model).room, rng)

    def _why_not(self, model: Transformer) -> str | None:
        if model.causal:
            return None
        if model.is_half_of_a_pair or type(model.config) not in transformers.MODEL_FOR_MASKED_LM_MAPPING:
            return "its encoder has no head that predicts words"
        return "its tokenizer has no mask token" if model.tokenizer.mask_token_id is None else None

    def _frame(self, model: Transformer) -> Frame:
        return frame_of(model, 1 if model.causal else 2, self.max_length)

    def examples(self, model: Transformer, data: Corpus, rng: np.random.Generator) -> Iterator[Example]:
        frame, tokenizer = self._frame(model), model.tokenizer
        vocabulary = np.setdiff1d(np.arange(len(tokenizer)), tokenizer.all_special_ids)
        # With generators of their own, the four tasks see the same text under one seed.
        scrambling, masking = rng.spawn(2)
        for numbers in _pools(data, rng):
            for pair in self._pairs(model, data, numbers, rng):
                ids, labels, n_first = self._arrange(pair, frame, scrambling)
                if model.causal:
                    tokens, _ = frame.around(ids.tolist())
                    positions, labels = np.arange(len(tokens.ids) - 1), np.array(tokens.ids[1:])
                else:
                    ids, chosen = mask(ids, tokenizer.mask_token_id, vocabulary, masking)
                    tokens, starts = frame.around(ids[:n_first].tolist(), ids[n_first:].tolist())
                    positions = chosen + np.where(chosen < n_first, starts[0], starts[1] - n_first)
                    labels = labels[chosen]
                yield Example(tokens, Predictions(positions, labels, pair.is_next))

    def _arrange(self, pair: Pair, frame: Frame, rng: np.random.Generator) -> tuple[Integers, Integers, int]:
        """The pieces of both segments, cut and scrambled; each one's label; and how many are the first's."""
        segments = (pair.first, pair.second)
        lengths = [sum(len(sentence.ids) for sentence in segment) for segment in segments]
        n_first, n_second = frame.fit(*lengths)
        # The cuts fall at the far ends, so that a true second segment still follows the first.
        orders = [np.arange(lengths[0] - n_first, lengths[0]), np.arange(n_second)]
        if within := self.scramble_within:
            paired = zip(segments, orders, strict=True)
            orders = [scrambled_order(*both, within, self.scramble_unit, rng) for both in paired]
        order = np.concatenate([orders[0], orders[1] + lengths[0]])
        sentences = pair.first + pair.second
        ids = np.concatenate([sentence.ids for sentence in sentences])
        return ids[order], self._labels(sentences)[order], n_first

    def _labels(self, sentences: list[Pieces]) -> Integers:
        return np.concatenate([sentence.ids for sentence in sentences])

    def head(self, model: Transformer) -> Transformer:
        if model.causal:
            return model.loaded(language_class(model.config))
        both = self._with_next_sentence(model, transformers.AutoModelForPreTraining)
        return both or model.loaded(transformers.AutoModelForMaskedLM)

    def _with_next_sentence(self, model: Transformer, auto_class: Any) -> Transformer | None:
        """None unless the architecture has a next-sentence head, and the checkpoint has its weights."""
        loaded = None
        if type(model.config) in transformers.MODEL_FOR_NEXT_SENTENCE_PREDICTION_MAPPING:
            with suppress(InputError):
                loaded = model.loaded(auto_class)
        self._facts["next_sentence"] = loaded is not None
        return loaded

    def loss(self, model: Transformer, part: Sequence[Example], batch: Sequence[Example]) -> Tensor:
        pieces, *next_sentence = _logits_and_labels(model, part)
        n_labels = sum(len(example.target.labels) for example in batch)
        loss = functional.cross_entropy(*pieces, reduction="sum") / n_labels
        return loss + sum(functional.cross_entropy(*both, reduction="sum") for both in next_sentence) / len(
            batch
        )

    def score(self, model: Transformer, examples: Sequence[Example]) -> dict[str, float]:
        totals = np.zeros((2, 3))  # for pieces and for pairs: right answers, loss, count
        for part in in_parts(model, examples):
            for total, (logits, labels) in zip(totals, _logits_and_labels(model, part), strict=False):
                loss = functional.cross_entropy(logits, labels, reduction="sum")
                total += (logits.argmax(1) == labels).sum().item(), loss.item(), len(labels)
        (accuracy, loss), *pairs = [total[:2] / total[2] for total in totals if total[2]]
        counts = Counter(label for example in examples for label in example.target.labels.tolist())
        return {
            "accuracy": accuracy,
            **({"next_sentence_accuracy": pairs[0][0]} if pairs else {}),
            "held_out_loss": loss + (pairs[0][1] if pairs else 0),
            "baseline": max(counts.values()) / counts.total(),
        }

    def describe_target(self, model: Transformer, example: Example) -> str:
        if model.causal:
            return "(each next piece)"
        follows = "follows" if example.target.is_next else "is from elsewhere"
        return f"{' '.join(self._label_names(model, example.target.labels.tolist()))}  (B {follows})"

    def _label_names(self, model: Transformer, labels: list[int]) -> list[str]:
        return list(model.tokenizer.convert_ids_to_tokens(labels))

    def describe(self) -> str:
        sentences = [self._objective()]
        if self._facts.get("next_sentence"):
            sentences.append("The next-sentence loss was added.")
        if self.scramble_within:
            sentences.append(
                f"{self.scramble_unit.capitalize()} were shuffled within each {self.scramble_within}."
            )
        if type(self).rewrite is not LanguageModelling.rewrite:
            sentences.append(f"Each sentence was first rewritten by {type(self).__name__}.")
        if self._facts["split"]:
            sentences.append("The end of the corpus was held out.")
        return " ".join(sentences)

    def _objective(self) -> str:
        if self._facts["causal"]:
            return "The model predicted each next piece."
        return "The model predicted 15% of the pieces (at most 20) in pairs of segments, masked as in BERT."


@dataclass
class TagPrediction(LanguageModelling):
    """Predict the part of speech of each masked piece's word."""

    pipeline: str = "en_core_web_sm"
    tags: tuple[str, ...] = field(default=(), init=False)
    _tagger: Tagger | None = field(default=None, init=False)

    def read(self, model: Transformer, train: Any, dev: Any, n_examples: int) -> tuple[Any, Any]:
        corpora = super().read(model, train, dev, n_examples)
        tag_sets = [corpus.tags() for corpus in corpora]
        if None in tag_sets:
            self._tagger = Tagger(self.pipeline)
            tag_sets = [self._tagger.tags]
        self.tags = tuple(sorted({tag for tags in tag_sets for tag in tags or ()}))
        if len(self.tags) < 2:
            raise InputError(f"The corpus {corpora[0].name} has no tags in its XPOS or UPOS column.")
        return corpora

    def _why_not(self, model: Transformer) -> str | None:
        return (
            "it reads from left to right, and has no masked words"
            if model.causal
            else super()._why_not(model)
        )

    def _labels(self, sentences: list[Pieces]) -> Integers:
        lines = [sentence.line for sentence in sentences]
        if self._tagger:
            lines = self._tagger.tag([line.text for line in lines])
        paired = zip(sentences, lines, strict=True)
        tags = [line.tags[word] for sentence, line in paired for word in sentence.word_numbers(line.spans)]
        return np.searchsorted(self.tags, tags)

    def head(self, model: Transformer) -> Transformer:
        body = self._with_next_sentence(model, transformers.AutoModelForNextSentencePrediction)
        loaded = with_linear_head(body or model, len(self.tags))
        loaded.network.config.tags = list(self.tags)
        return loaded

    def _label_names(self, model: Transformer, labels: list[int]) -> list[str]:
        return [self.tags[label] for label in labels]

    def _objective(self) -> str:
        source = f"spaCy's {self.pipeline}" if self._tagger else "the treebank"
        return (
            f"A new layer predicted the part of speech ({len(self.tags)} tags, from {source}) of 15% of the pieces "
            "(at most 20) in pairs of segments, masked as in BERT."
        )


def _pools(corpus: Corpus, rng: np.random.Generator) -> Iterator[list[int]]:
    """Every section's number once, in a random order and in pools of equal size."""
    if n_pools := -(-len(corpus.numbers) // POOL_SECTIONS):
        order = corpus.numbers.start + rng.permutation(len(corpus.numbers))
        yield from (pool.tolist() for pool in np.array_split(order, n_pools))


def _logits_and_labels(model: Transformer, examples: Sequence[Example]) -> list[tuple[Tensor, Tensor]]:
    """The logits and labels of the pieces and then, if the model has that head, those of the pairs."""
    logits, next_sentence = token_outputs(model, examples, [example.target.positions for example in examples])
    labels = np.concatenate([example.target.labels for example in examples])
    results = [(logits, torch.as_tensor(labels, device=model.device))]
    if next_sentence is not None:
        is_random = [int(not example.target.is_next) for example in examples]  # as BERT's head was trained
        results.append((next_sentence, torch.tensor(is_random, device=model.device)))
    return results
