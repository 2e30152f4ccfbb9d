"""Stimuli cut into words, and the table that has a row for each."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd

from arcuate.data.passages import SKIPPED
from arcuate.data.stimuli import as_stimuli, row_ids
from arcuate.data.stories.running import PLACE
from arcuate.data.text.words import (
    Span,
    are_unspaced,
    character_spans,
    spans_between_spaces,
    without_punctuation,
)
from arcuate.data.treebank import Sentence


@dataclass(frozen=True)
class Words:
    """Each list has an entry for each stimulus. `given` says that the words are a treebank's own."""

    stimuli: pd.DataFrame
    spans: Sequence[Sequence[Span]]
    forms: Sequence[Sequence[str]]
    unspaced: Sequence[bool]
    given: bool = False

    @property
    def note(self) -> str:
        if not any(self.unspaced):
            return ""
        return (
            f"In {sum(self.unspaced):,} of the {len(self.stimuli):,} stimuli there are no spaces between words, "
            "so each character counts as a word. For whole words, put spaces between them."
        )

    def bare_spans(self) -> Sequence[Sequence[Span]]:
        """The spans without attached punctuation."""
        if self.given:
            return self.spans
        paired = zip(self.stimuli.text, self.spans, strict=True)
        return [[without_punctuation(text, span) for span in spans] for text, spans in paired]

    def rows(self) -> pd.DataFrame:
        """A row for each word, which keeps its stimulus's columns."""
        stimuli = self.stimuli.drop(columns=[PLACE, SKIPPED], errors="ignore")
        words = stimuli.loc[stimuli.index.repeat([len(of_text) for of_text in self.forms])]
        positions = [position for of_text in self.forms for position in range(1, len(of_text) + 1)]
        ids = pd.Index(
            [f"{name}.{n}" for name, n in zip(words.index, positions, strict=True)], name="stimulus"
        )
        forms = [form for of_text in self.forms for form in of_text]
        return words.assign(sentence=words.index, position=positions, word=forms).set_axis(ids)


def _is_treebank(stimuli: Any) -> bool:
    return isinstance(stimuli, list | tuple) and bool(stimuli) and isinstance(stimuli[0], Sentence)


def table_of(stimuli: Any) -> pd.DataFrame:
    """The table of any stimuli, a treebank's sentences among them."""
    if not _is_treebank(stimuli):
        return as_stimuli(stimuli)
    ids = pd.Index([sentence.id for sentence in stimuli], name="stimulus")
    return pd.DataFrame(
        {"text": [sentence.text for sentence in stimuli]}, ids if ids.is_unique else row_ids(len(ids))
    )


def split_words(stimuli: Any, *, cut_unspaced: bool = True) -> Words:
    """A treebank's own words, or else what lies between spaces, and the characters of an unspaced sentence."""
    table = table_of(stimuli)
    if _is_treebank(stimuli):
        spans, forms = [sentence.spans for sentence in stimuli], [sentence.forms for sentence in stimuli]
        return Words(table, spans, forms, [False] * len(table), given=True)
    unspaced = are_unspaced(table.text)
    spans = [
        character_spans(text) if cut and cut_unspaced else spans_between_spaces(text)
        for text, cut in zip(table.text, unspaced, strict=True)
    ]
    forms = [
        [text[start:stop] for start, stop in of_text] for text, of_text in zip(table.text, spans, strict=True)
    ]
    return Words(table, spans, forms, unspaced)
