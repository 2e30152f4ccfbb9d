"""Labelled texts, or pairs of them, to fine-tune on."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd

from arcuate.data.account import table_account
from arcuate.data.columns import as_strings, find_column, one_spelling
from arcuate.data.datasets import locate
from arcuate.data.formats.files import suffix_of
from arcuate.data.formats.records import JSON, read_json_records
from arcuate.data.formats.tables import read_table
from arcuate.errors import InputError, listed

SINGLE_COLUMNS = ("sentence", "text")
PAIR_COLUMNS = (
    ("sentence1", "sentence2"),
    ("premise", "hypothesis"),
    ("question1", "question2"),
    ("text1", "text2"),
    ("text_1", "text_2"),
    ("text_a", "text_b"),
    ("text", "text_pair"),
    ("question", "sentence"),
)
LABEL_COLUMNS = ("gold_label", "is_duplicate", "label", "labels", "class")
MAX_LABELS = 1000
NUMBER = re.compile(r"[-+−]?(\d+|(?P<fraction>\d*[.,]\d+([eE][-+]?\d+)?))")
# Whole numbers are measurements where there are more than this many, with gaps, and few examples of each.
MOST_RATING_LEVELS = 11
FEW_EXAMPLES = 10
SUMMARY_ROW = re.compile(r"(grand )?(totals?|sum|mean|average|count):?", re.IGNORECASE)


@dataclass(frozen=True)
class LabelledTexts:
    texts: list[tuple[str, ...]]  # one text, or a pair
    labels: list[int]
    names: tuple[str, ...]  # of the labels
    account: str = ""


def read_records(source: Any, split: str) -> tuple[pd.DataFrame, str]:
    """A table, JSON Lines or a DataFrame. With a row's index after it, the string names that row."""
    if isinstance(source, pd.DataFrame):
        return source, f"The {split} table, row"
    path = locate(source, split)
    if suffix_of(path) in JSON:
        return read_json_records(path)
    return read_table(path), f"{path}, {'row' if suffix_of(path) == '.parquet' else 'line'}"


def read_labelled(
    source: Any, split: str, *, n_texts: int | None = None, names: Sequence[str] = (), numbered: bool = False
) -> LabelledTexts:
    """Read texts and their labels, in any letter case.

    Parameters
    ----------
    n_texts : 1 or 2, or None to go by the columns
    names : the labels allowed; by default, those found
    numbered : whether a label may also be given as its place among `names`, from 0
    """
    table, place = read_records(source, split)
    whole = place.rpartition(",")[0]
    layouts = [*(PAIR_COLUMNS if n_texts != 1 else ()), *(zip(SINGLE_COLUMNS) if n_texts != 2 else ())]
    found = ([find_column(table, name) for name in layout] for layout in layouts)
    columns = next((columns for columns in found if all(columns)), None)
    label_column = find_column(table, *LABEL_COLUMNS)
    if columns is None or label_column is None:
        needed = {1: '"sentence"', 2: '"sentence1", "sentence2"', None: '"text" (or "text1", "text2")'}[
            n_texts
        ]
        raise InputError(
            f'{whole} has the columns {listed(table.columns)}, but the task needs {needed} and "label". '
            "Rename the columns, or choose the task that fits."
        )
    if table.empty:
        raise InputError(f"{whole} has no examples.")

    texts = list(zip(*([text.strip() for text in as_strings(table[name])] for name in columns), strict=True))
    # A column with a gap reaches pandas as floats, and 1.0 is the label 1.
    given = [re.sub(r"^(-?\d+)\.0+$", r"\1", label.strip()) for label in as_strings(table[label_column])]
    # The labels allowed are spelt as the file spells them, so that both can be compared.
    spelt = one_spelling(pd.Series([*given, *names])).tolist()
    given, allowed = spelt[: len(given)], spelt[len(given) :]
    if not names:
        if given.count(given[-1]) == 1 and any(
            SUMMARY_ROW.fullmatch(cell) for cell in (*texts[-1], given[-1])
        ):
            raise InputError(
                f"{place} {table.index[-1]}: this row sums up the table, and is no example. Remove it."
            )
        names = allowed = _distinct_labels(given, whole)
    number_of = {str(number): number for number in range(len(names))} if numbered else {}
    number_of |= {name: number for number, name in enumerate(allowed)}
    for row, row_texts, label in zip(table.index, texts, given, strict=True):
        if label not in number_of:
            problem = f'the label "{label}" is unknown' if label else "the label is missing"
            numbers = f", or their numbers 0 to {len(names) - 1}" if numbered else ""
            raise InputError(f"{place} {row}: {problem}. The labels are {listed(names)}{numbers}.")
        if not any(row_texts):
            raise InputError(f"{place} {row}: the text is empty. Add it, or remove the row.")
    account = table_account(whole, table, {"texts": columns, "labels": [label_column]})
    return LabelledTexts(texts, [number_of[label] for label in given], tuple(names), account)


def _distinct_labels(labels: list[str], whole: str) -> list[str]:
    """In alphabetical order, or in numerical order if they are numbers."""
    names = sorted(set(labels) - {""}, key=lambda name: (len(name) * name.isdecimal(), name.casefold()))
    if _are_measurements(names, len(labels)):
        raise InputError(
            f"The labels of {whole} look like ratings or measurements ({len(names):,} different numbers, such as "
            f"{listed(names[:3])}), and a classifier would make an unrelated class of each. Group them into a "
            'few classes, such as "low" and "high". If they are classes, give them names that are not numbers.'
        )
    if not 2 <= len(names) <= MAX_LABELS:
        raise InputError(
            f"A classifier needs 2 to {MAX_LABELS:,} different labels, but {whole} has {len(names):,}: "
            f"{listed(names, most=3)}."
        )
    return names


def _are_measurements(names: list[str], n_examples: int) -> bool:
    numbers = [number for name in names if (number := NUMBER.fullmatch(name))]
    if len(numbers) <= max(2, len(names) / 2):
        return False
    if any(number["fraction"] for number in numbers):
        return True
    values = [int(number[0].replace("−", "-")) for number in numbers]
    has_gaps = max(values) - min(values) >= len(values)
    return has_gaps and len(values) > max(MOST_RATING_LEVELS, n_examples / FEW_EXAMPLES)
