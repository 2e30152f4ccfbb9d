import runpy
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from arcuate.training.tasks import task_named

tiny = runpy.run_path(str(Path(__file__).parents[1] / "models" / "conftest.py"))["tiny"]

# Each word has one tag, and each document has nouns of its own.
NOUNS = [["dog", "hives", "cat"], ["river", "tugboat", "bridge"], ["piano", "trombonist", "song"]]
TAGS = {"the": "DT", "unbelievably": "RB", "red": "JJ", "saw": "VBD", "outran": "VBD", ".": "."}


@pytest.fixture(scope="session")
def lexicon():
    """Each word's tag and, for a noun, its document."""
    nouns = {noun: ("NN", document) for document, own in enumerate(NOUNS) for noun in own}
    return {word: (tag, None) for word, tag in TAGS.items()} | nouns


@pytest.fixture(scope="session")
def data(tmp_path_factory, lexicon):
    """Small training data for each task."""
    folder, rng = tmp_path_factory.mktemp("tasks"), np.random.default_rng(0)

    def sentence(nouns):
        adjectives = ["unbelievably", "red"][rng.integers(3) :]
        return ["the", *adjectives, rng.choice(nouns), rng.choice(["saw", "outran"]), rng.choice(nouns), "."]

    lines = []
    for number, nouns in enumerate(NOUNS):
        sentences = [sentence(nouns) for _ in range(400)]
        (folder / f"{number}.txt").write_text(" ".join(word for words in sentences for word in words))
        lines.append("# newdoc")
        for words in sentences:
            lines += [
                f"{n}\t{w}\t_\tX\t{lexicon[w][0]}\t_\t{n - 1}\tdep\t_\t_" for n, w in enumerate(words, 1)
            ]
            lines.append("")
    treebank = tmp_path_factory.mktemp("treebank") / "tagged.conllu"
    treebank.write_text("\n".join(lines))

    texts = [" ".join(sentence(NOUNS[row % 2])) for row in range(60)]
    pairs = pd.DataFrame({"sentence1": texts, "sentence2": texts[::-1], "label": np.arange(60) % 3})
    questions = [
        {
            "question": "who sang ?",
            "context": (context := f"{text} " * (row % 8) + "ada lovelace sang ."),
            "answers": [{"text": "ada lovelace", "answer_start": context.index("ada")}] if row % 3 else [],
        }
        for row, text in enumerate(texts)
    ]
    return {
        "sst2": pd.DataFrame({"sentence": texts, "label": np.arange(60) % 2}),
        "mnli": pairs,
        "squad2": pd.DataFrame(questions),
        "lm-pos": treebank,
    } | dict.fromkeys(["lm", "lm-scrambled", "lm-scrambled-para"], folder)


@pytest.fixture(scope="session")
def examples_of(data):
    """Gives a task, and one pass of its examples for an open model."""

    def make(model, name, max_length=40, scramble="words", stride=None):
        task = task_named(name, max_length=max_length, stride=stride, scramble=scramble, tagger="none")
        train, _ = task.read(model, data[name], data[name], 1)
        return task, list(task.examples(model, train, np.random.default_rng(0)))

    return make
