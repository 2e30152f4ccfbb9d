"""Which stimuli belong together: by their groups, and by being copies of one text."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from arcuate.analyses.brain.presentation import joined_runs, shown_in_runs
from arcuate.data.columns import (
    MANY_STORIES,
    MOMENT,
    are_words,
    find_column,
    group_column,
    group_labels,
    is_running,
    row_codes,
)
from arcuate.data.spellings import comparable
from arcuate.data.stories.running import passage_codes
from arcuate.errors import InputError, listed
from arcuate.numerics.arrays import BoolArray, IntArray
from arcuate.numerics.folds import merge_groups, straddling

# Groups that share texts count as one source of noise, unless that chains more than this share of the rows.
LARGEST_LINKED_SHARE = 1 / 8
# Single words are running text where more than this share of them recur elsewhere.
RECURRING_WORDS_SHARE = 1 / 3


@dataclass(frozen=True)
class Grouping:
    """Groups of stimuli, and the copies among them. Each array has a code for each stimulus."""

    name: str | None  # None where no groups are known
    codes: IntArray  # without known groups, each stimulus has its own
    texts: IntArray  # equal for copies of one stimulus
    running_text: bool = False  # whether rows are words in context, so that equal words are no copies
    by_run: bool = False  # whether folds follow each participant's own scanner runs instead
    stories: IntArray | None = None  # of running text, where folds should keep them whole if there are enough

    @cached_property
    def fillers(self) -> BoolArray:
        """The copies of texts that recur in several groups, and far more often than the others."""
        return _are_common(self.texts) & straddling(self.texts, self.codes)

    @cached_property
    def linked(self) -> IntArray:
        """The groups, with those that share a text joined. Fillers join none, and no long chain is made."""
        apart = len(self.texts) + np.arange(len(self.texts))
        joined = merge_groups(self.codes, np.where(self.fillers, apart, self.texts))
        chained = self.name and np.bincount(joined).max() > LARGEST_LINKED_SHARE * len(joined)
        return self.codes if chained else joined

    @property
    def clusters(self) -> IntArray:
        """Stimuli whose scores share their luck: the linked groups, and each filler's copies."""
        return np.where(self.fillers, self.linked.max() + 1 + self.texts, self.linked)

    @property
    def strays(self) -> BoolArray:
        """The stimuli that have a copy outside their linked group."""
        return straddling(self.texts, self.linked)

    def without_groups(self) -> "Grouping":
        return replace(self, name=None, codes=np.arange(len(self.texts)), by_run=False, stories=None)

    def of_participant(self, participant: str, runs: IntArray | None) -> "Grouping":
        if not self.by_run:
            return self
        if runs is None:
            raise InputError(
                f'groups="run" needs scanner runs, and "{participant}" has none. Add a "run" column to the trials.'
            )
        return replace(self, name="run", codes=runs, by_run=False)


def _are_common(texts: IntArray) -> BoolArray:
    counts = np.bincount(texts)
    return counts[texts] > 2 * np.median(counts[counts > 0])


def _copies(stimuli: pd.DataFrame, passages: IntArray | None) -> tuple[IntArray, bool]:
    """A code for each distinct stimulus, and whether the rows are words of running text.

    Such a word is a new stimulus in each context, and a copy only where its whole passage recurs.
    """
    if MOMENT in stimuli:
        return pd.factorize(stimuli[MOMENT])[0], True
    if are_words(stimuli):
        read_in = passage_codes(stimuli)
        contents = pd.Series(comparable(stimuli.text)).groupby(read_in).transform(" ".join)
        turns = contents.groupby(read_in).cumcount()
        return row_codes(pd.DataFrame({"passage": pd.factorize(contents)[0], "turn": turns})), True
    if "text" not in stimuli:
        return np.arange(len(stimuli)), False
    texts, distinct = pd.factorize(pd.Series(comparable(stimuli.text)))
    recurring = _are_common(texts) if passages is None else straddling(texts, passages)
    counts = np.bincount(texts)
    # A list of words shows each about equally often, which no language does.
    like_language = recurring.mean() > RECURRING_WORDS_SHARE and counts.max() > np.median(counts) + 1
    if not like_language or np.median([len(text.split()) for text in distinct]) > 1:
        return texts, False
    words = pd.DataFrame({"word": texts, "passage": 0 if passages is None else passages})
    contents = words.groupby("passage").word.agg(lambda codes: np.sort(codes).tobytes())
    words["contents"] = pd.factorize(contents)[0][words.passage]
    words["occurrence"] = words.groupby(["passage", "word"]).cumcount()
    return words.groupby(["contents", "word", "occurrence"], sort=False).ngroup().to_numpy(), True


def _named_groups(stimuli: pd.DataFrame, groups: Any) -> tuple[str | None, IntArray | None]:
    if not (groups is None or isinstance(groups, str)):
        matched = isinstance(groups, pd.Series) and stimuli.index.isin(groups.index).all()
        name, labels = "group", np.asarray(groups[stimuli.index] if matched else groups)
        if labels.shape != (len(stimuli),):
            raise InputError(f"groups has {labels.size:,} labels, but there are {len(stimuli):,} stimuli.")
    elif column := group_column(stimuli) if groups == "auto" else groups and find_column(stimuli, groups):
        name, labels = column, group_labels(stimuli, column)
    elif groups in ("auto", "none", None):
        return None, None
    else:
        columns = listed(stimuli.columns, 20) or "none"
        raise InputError(
            f'--groups cannot be "{groups}": the stimuli have no such column. They have {columns}.'
        )
    if (blank := pd.isna(labels) | (labels.astype(str) == "")).any():
        raise InputError(f"{listed(stimuli.index[blank], 3)} has no {name}. Give every stimulus one.")
    return name, pd.factorize(labels, sort=True)[0]


def find_grouping(stimuli: pd.DataFrame, groups: Any) -> Grouping:
    """`groups` is "auto", "none" or None, "run", a column of the stimuli, or a label for each stimulus."""
    runs = isinstance(groups, str) and groups == "run"
    if runs and not find_column(stimuli, "run"):
        return replace(find_grouping(stimuli, "auto"), by_run=True)
    name, codes = _named_groups(stimuli, groups)
    if runs and (shown := shown_in_runs(stimuli, np.ones(len(stimuli), dtype=bool))) is not None:
        name, codes = "run", joined_runs(shown)
    # Runs of single words are lists, which give their words no context.
    texts, running_text = _copies(stimuli, None if runs else codes)
    by_story = is_running(stimuli) and "story" in stimuli and isinstance(groups, str) and groups == "auto"
    stories = (
        pd.factorize(stimuli.story)[0] if by_story and 1 < stimuli.story.nunique() < MANY_STORIES else None
    )
    return Grouping(
        name, np.arange(len(stimuli)) if codes is None else codes, texts, running_text, stories=stories
    )
