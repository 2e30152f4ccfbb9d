import numpy as np
import pytest
import torch

from arcuate.data.text.examples_squad import Question
from arcuate.models.opening import open_model
from arcuate.training import spans


@pytest.mark.parametrize("architecture", ["bert", "roberta"])
def test_windows_cover_the_passage_and_point_at_the_answer_or_the_first_token(
    architecture, tiny, examples_of
):
    model = open_model(tiny(architecture, "AutoModelForMaskedLM"))
    _, examples = examples_of(model, "squad2", max_length=24, stride=5)
    covered = {}
    for example in examples:
        window, ids = example.target, example.tokens.ids
        assert len(ids) <= 24
        has_answer = bool(window.question.answers) and "ada lovelace" in model.tokenizer.decode(ids)
        pointed = model.tokenizer.decode(ids[window.span[0] : window.span[1] + 1]).strip()
        assert pointed == ("ada lovelace" if has_answer else model.tokenizer.cls_token)
        covered.setdefault(window.question, set()).update(range(window.offsets[0, 0], window.offsets[-1, 1]))
    assert len(examples) > 2 * len(covered)
    assert all(characters == set(range(len(question.context))) for question, characters in covered.items())


def test_a_perfect_pointer_scores_one_and_silence_scores_the_baseline(tiny, examples_of, monkeypatch):
    model = open_model(tiny("bert", "AutoModelForMaskedLM"))
    task, examples = examples_of(model, "squad2", max_length=24)

    def pointing(at):
        def logits(model, part):
            return [torch.eye(len(one.tokens.ids))[:, list(at(one.target))] for one in part]

        monkeypatch.setattr(spans, "_logits", logits)
        return task.score(model, examples)

    perfect, silent = pointing(lambda window: window.span), pointing(lambda window: (0, 0))
    assert perfect["f1"] == perfect["exact_match"] == perfect["span_f1"] == 1
    assert silent["f1"] == silent["exact_match"] == pytest.approx(silent["baseline"])
    assert 0.2 < silent["f1"] < 0.5


def test_the_best_span_never_ends_before_it_starts():
    window = spans.PassageWindow(Question("?", "a b c", ()), 1, np.array([[0, 1], [2, 3], [4, 5]]), (0, 0))
    logits = np.array([[9, 9], [0, 4], [5, 0], [0, 1]], np.float32)
    assert spans.best_span(window, logits) == (6, "b c")


@pytest.mark.parametrize(
    ("answer", "truths", "exact", "f1"),
    [
        ("the Eiffel Tower!", ["a tall, tall tower", "Eiffel tower"], 1, 1),
        ("tower of the tower", ["a tall, tall tower"], 0, 1 / 3),
        ("tower", ["a tall, tall tower", "Eiffel tower"], 0, 2 / 3),
        ("", ["Paris"], 0, 0),
        ("Paris", [], 0, 0),
        ("", [], 1, 1),
    ],
)
def test_answers_are_scored_by_squads_rules(answer, truths, exact, f1):
    question = Question("?", "", tuple((0, truth) for truth in truths))
    assert spans.answer_scores(answer, question) == pytest.approx((exact, f1))
