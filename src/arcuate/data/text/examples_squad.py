"""Questions whose answers are spans of a passage, in SQuAD's layouts."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import pandas as pd

from arcuate.data.datasets import locate
from arcuate.data.formats.files import read_lines, suffix_of
from arcuate.data.formats.records import parse_json
from arcuate.data.text.examples import read_records
from arcuate.errors import InputError

LAYOUT = 'Give SQuAD\'s JSON, or Parquet or JSON Lines with "context", "question" and "answers".'


@dataclass(frozen=True, slots=True)
class Question:
    question: str
    context: str
    answers: tuple[tuple[int, str], ...]  # each one's offset and text; none if the question is unanswerable


def read_questions(source: Any, split: str) -> list[Question]:
    """Read every question, and check that each answer lies where its offset says."""
    questions = []
    place = f"The {split} data" if isinstance(source, pd.DataFrame) else str(source)
    try:
        for place, context, record in _records(source, split):
            answers = record["answers"]
            if isinstance(answers, dict):
                pairs = list(zip(answers["answer_start"], answers["text"], strict=True))
            else:
                pairs = [(answer["answer_start"], answer["text"]) for answer in answers]
            pairs = [(int(start), text) for start, text in pairs]
            if not (context.strip() and record["question"].strip()):
                raise InputError(f"{place}: the question or its context is empty.")
            for start, text in pairs:
                if start < 0 or not text.strip() or context[start : start + len(text)] != text:
                    raise InputError(
                        f'{place}: the answer "{text}" should start at character {start}, but the context has '
                        f'"{context[start : start + len(text)]}" there. Correct its answer_start.'
                    )
            questions.append(Question(record["question"].strip(), context, tuple(pairs)))
    except InputError:
        raise
    except (KeyError, TypeError, AttributeError, ValueError, OverflowError) as error:
        problem = (
            f"there is no {error}"
            if isinstance(error, KeyError)
            else "a text is not a string, or an answer_start is not a number"
        )
        raise InputError(f"{place}: {problem}. {LAYOUT}") from None
    if not questions:
        raise InputError(f"{place} has no questions. {LAYOUT}")
    return questions


def _records(source: Any, split: str) -> Iterator[tuple[str, str, Any]]:
    """For each question: its place, for messages, its context, and its record."""
    if not isinstance(source, pd.DataFrame) and suffix_of(path := locate(source, split)) == ".json":
        articles = parse_json("".join(read_lines(path)), path)["data"]
        asked = (
            (paragraph["context"], question)
            for article in articles
            for paragraph in article["paragraphs"]
            for question in paragraph["qas"]
        )
        for number, (context, record) in enumerate(asked, 1):
            yield f'{path}, question "{record.get("id", number)}"', context, record
    else:
        table, place = read_records(source, split)
        for row, record in zip(table.index, table.to_dict("records"), strict=True):
            yield f"{place} {row}", record["context"], record
