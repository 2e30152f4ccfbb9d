"""SQuAD 2.0: point at the answer in a passage, or at the first token if it has none."""

import re
import string
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
import transformers
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional
from torch.nn.utils.rnn import pad_sequence

from arcuate.data.text.examples_squad import Question, read_questions
from arcuate.errors import InputError
from arcuate.models.tokenizing import overlapping_tokens
from arcuate.models.transformer import Transformer
from arcuate.training.framing import Frame, frame_of, pieces_of
from arcuate.training.heads import token_outputs, with_own_head
from arcuate.training.task import Example, Task, in_parts

MAX_QUESTION_TOKENS = 64
MAX_ANSWER_TOKENS = 30
#: The windows of this many questions are shuffled together.
SHUFFLED_QUESTIONS = 512


@dataclass(frozen=True)
class PassageWindow:
    question: Question
    first: int  # where the passage starts in the input
    offsets: NDArray[np.int64]  # (n_tokens, 2): the characters of the passage's tokens in this window
    span: tuple[int, int]  # the answer's first and last token in the input; (0, 0) if it is not there

    def text(self, start: int, end: int) -> str:
        characters = self.offsets[start - self.first, 0], self.offsets[end - self.first, 1]
        return self.question.context[slice(*characters)].strip()


@dataclass
class SpanPrediction(Task):
    name: str
    max_length: int
    stride: int

    def read(self, model: Transformer, train: Any, dev: Any, n_examples: int) -> tuple[Any, Any]:
        if model.causal:
            raise InputError(
                f"{model.name} cannot learn {self.name}: it reads from left to right, so no token knows whether "
                "an answer follows. Choose an encoder such as BERT."
            )
        return read_questions(train, "train"), None if dev is None else read_questions(dev, "dev")

    def account(self, data: list[Question]) -> str:
        unanswered = sum(not question.answers for question in data)
        return f"{len(data):,} questions, of which {unanswered:,} have no answer."

    def examples(
        self, model: Transformer, data: list[Question], rng: np.random.Generator
    ) -> Iterator[Example]:
        order = rng.permutation(len(data))
        for start in range(0, len(data), SHUFFLED_QUESTIONS):
            windows = self._windows(model, [data[row] for row in order[start : start + SHUFFLED_QUESTIONS]])
            yield from (windows[index] for index in rng.permutation(len(windows)))

    def held_out(self, model: Transformer, data: list[Question], most: int) -> list[Example]:
        return self._windows(
            model, [data[row] for row in np.random.default_rng(0).permutation(len(data))[:most]]
        )

    def _windows(self, model: Transformer, questions: list[Question]) -> list[Example]:
        frame = frame_of(model, 2, self.max_length)
        asked = pieces_of(model, [question.question for question in questions])
        passages = pieces_of(model, [question.context for question in questions])
        return [
            example
            for question, (ids, _), passage in zip(questions, asked, passages, strict=True)
            for example in self._slide(
                frame, question, ids[: min(MAX_QUESTION_TOKENS, frame.room // 2)], *passage
            )
        ]

    def _slide(
        self, frame: Frame, question: Question, asked: list[int], ids: list[int], characters: Any
    ) -> Iterator[Example]:
        offsets = np.array(characters, np.int64).reshape(-1, 2)
        answers = [(start, start + len(text)) for start, text in question.answers[:1]]
        answer = overlapping_tokens(offsets, answers)
        room = frame.room - len(asked)
        stride = min(self.stride, room)
        for start in range(0, max(len(ids) - room, 0) + stride, stride):
            tokens, (_, first) = frame.around(asked, ids[start : start + room])
            span = (0, 0)
            if answer and start <= answer[0][0] and answer[0][1] <= start + room:
                span = (answer[0][0] - start + first, answer[0][1] - 1 - start + first)
            yield Example(tokens, PassageWindow(question, first, offsets[start : start + room], span))

    def head(self, model: Transformer) -> Transformer:
        return with_own_head(model, transformers.MODEL_FOR_QUESTION_ANSWERING_MAPPING, 2)

    def loss(self, model: Transformer, part: Sequence[Example], batch: Sequence[Example]) -> Tensor:
        logits = pad_sequence(_logits(model, part), batch_first=True, padding_value=-torch.inf)
        spans = torch.tensor([example.target.span for example in part], device=model.device)
        return functional.cross_entropy(logits, spans, reduction="sum") / (2 * len(batch))

    def score(self, model: Transformer, examples: Sequence[Example]) -> dict[str, float]:
        """As BERT does it: answer if the best span beats the lowest no-answer score among the windows."""
        best: dict[Question, tuple[float, str]] = {}
        no_answer: dict[Question, float] = {}
        for part in in_parts(model, examples):
            for example, outputs in zip(part, _logits(model, part), strict=True):
                logits, question = outputs.cpu().numpy(), example.target.question
                no_answer[question] = min(no_answer.get(question, np.inf), logits[0].sum())
                best[question] = max(best.get(question, (-np.inf, "")), best_span(example.target, logits))
        answers = [text if value > no_answer[question] else "" for question, (value, text) in best.items()]
        exact, f1 = np.transpose([answer_scores(*pair) for pair in zip(answers, best, strict=True)])
        answerable = np.array([bool(question.answers) for question in best])
        forced = [
            answer_scores(text, question)[1] for question, (_, text) in best.items() if question.answers
        ]
        return {
            "f1": f1.mean(),
            "exact_match": exact.mean(),
            # Never answering scores about 0.5, which hides whether spans are being learnt.
            "span_f1": float(np.mean(forced)) if forced else np.nan,
            "baseline": 1 - answerable.mean(),
        }

    def describe_target(self, model: Transformer, example: Example) -> str:
        window = example.target
        if window.span != (0, 0):
            return str(window.text(*window.span))
        return "(not in this window)" if window.question.answers else "(unanswerable)"

    def describe(self) -> str:
        return (
            f"A new head pointed at each answer's start and end, in windows at most {self.stride} tokens apart; "
            "for an unanswerable question, or a window without its answer, at the first token. Span F1 is the "
            "F1 of the best span on the answerable questions, whether or not the model chose to answer."
        )


def _logits(model: Transformer, examples: Sequence[Example]) -> list[Tensor]:
    """For each example, the start and end logits, of shape (n_tokens, 2)."""
    logits, _ = token_outputs(model, examples, [slice(None)] * len(examples))
    return list(logits.split([len(example.tokens.ids) for example in examples]))


def best_span(window: PassageWindow, logits: NDArray[np.float32]) -> tuple[float, str]:
    """The score and text of the passage's likeliest span."""
    if not len(window.offsets):
        return -np.inf, ""
    starts, ends = logits[window.first : window.first + len(window.offsets)].T
    allowed = np.triu(np.tri(len(starts), k=MAX_ANSWER_TOKENS - 1, dtype=bool))
    scores = np.where(allowed, starts[:, None] + ends, -np.inf)
    start, end = divmod(int(scores.argmax()), len(starts))
    return float(scores[start, end]), window.text(start + window.first, end + window.first)


def answer_scores(answer: str, question: Question) -> tuple[float, float]:
    """Exact match and F1 against the nearest true answer, by SQuAD's rules."""
    given = _words(answer)
    truths = [words for _, text in question.answers if (words := _words(text))] or [[]]

    def f1(truth: list[str]) -> float:
        shared = (Counter(given) & Counter(truth)).total()
        return 2 * shared / (len(given) + len(truth)) if given or truth else 1.0

    return float(given in truths), max(map(f1, truths))


def _words(text: str) -> list[str]:
    bare = text.lower().translate(str.maketrans("", "", string.punctuation))
    return re.sub(r"\b(a|an|the)\b", " ", bare).split()
