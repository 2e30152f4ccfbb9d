"""Versions of an item that end in different punctuation, which moves a vector more than most edits do."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import regex
from numpy.typing import NDArray

from arcuate.errors import InputError

ENDING = regex.compile(r"(?:\s*[\p{Terminal_Punctuation}…]+[\p{Pe}\p{Pf}\"']*)?\s*$")
MOST_NAMED = 8


@dataclass(frozen=True)
class Endings:
    """`stray` describes the sentences that break their condition's pattern.

    `by_design` names the conditions that end otherwise than the base in every item, as questions do.
    """

    stray: list[str]
    by_design: list[str]

    def check_last_tokens(self) -> None:
        if self.stray:
            raise InputError(
                f"{describe_stray(self.stray)} The last token stands for the sentence, so its punctuation would "
                "count as an effect of the condition. Correct the endings, or if they are meant, pool by the "
                "mean (--pooling=mean)."
            )


def describe_stray(stray: list[str]) -> str:
    rest = f"; and {len(stray) - MOST_NAMED:,} more" if len(stray) > MOST_NAMED else ""
    subject = (
        "One sentence ends unlike its" if len(stray) == 1 else f"{len(stray):,} sentences end unlike their"
    )
    return f"{subject} counterparts: {'; '.join(stray[:MOST_NAMED])}{rest}."


def compare_endings(texts: NDArray[np.object_], items: list[str], conditions: list[str]) -> Endings:
    """`texts` has shape (n_items, n_conditions), with the base first, and keeps any spaces at their ends."""
    endings = np.array([[_ending(text) for text in row] for row in texts], dtype=object)
    usual = np.array([_commonest(column) for column in endings.T], dtype=object)
    designed = (usual != usual[0]) & ((endings != endings[:, :1]).mean(axis=0) > 0.5)
    # An item may have its own ending, which its versions then share. The base's usual one breaks a tie.
    shared = [_commonest(sorted(row[~designed], key=lambda ending: ending != usual[0])) for row in endings]
    expected = np.where(designed, usual, np.array(shared, dtype=object)[:, None])
    return Endings(
        [
            f'item "{items[item]}", {conditions[condition]} ("{texts[item, condition][-60:]}")'
            for item, condition in np.argwhere(endings != expected)
        ],
        [conditions[at] for at in np.flatnonzero(designed).tolist()],
    )


def _ending(text: str) -> str:
    return ENDING.findall(text)[0]


def _commonest(endings: Iterable[str]) -> str:
    return Counter(endings).most_common(1)[0][0]
