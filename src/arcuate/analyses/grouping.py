"""Which stimuli belong together, and the folds that follow from it."""

from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from arcuate.data.columns import find_column, group_column
from arcuate.data.matching import comparable
from arcuate.errors import InputError, listed
from arcuate.numerics.arrays import IntArray
from arcuate.numerics.folds import Fold, block_split, merge_groups, nested_folds, splitter_split


@dataclass(frozen=True)
class Grouping:
    """Groups of stimuli. Identical texts are always in one group."""

    name: str | None  # None where no groups are known
    codes: IntArray  # a code for each stimulus; without known groups, they rise along the table
    texts: IntArray  # equal for identical texts
    by_run: bool = False  # whether folds follow each participant's own scanner runs instead

    def without_groups(self) -> "Grouping":
        return Grouping(None, self.texts, self.texts)

    def of_participant(self, participant: str, runs: NDArray[np.str_] | None) -> "Grouping":
        if not self.by_run:
            return self
        if runs is None:
            raise InputError(
                f'groups="run" needs scanner runs, and "{participant}" has none. Add a "run" column to the trials.'
            )
        # A stimulus that was averaged over runs, written "1+5", ties them together.
        shown = pd.Series(runs).str.split("+").explode()
        stimulus = shown.index.to_numpy()
        joined = merge_groups(pd.factorize(shown, sort=True)[0], self.texts[stimulus])
        return Grouping("run", joined[np.unique(stimulus, return_index=True)[1]], self.texts)


def find_grouping(stimuli: pd.DataFrame, groups: Any) -> Grouping:
    """`groups` is "auto", "none" or None, "run", a column of the stimuli, or a label for each stimulus."""
    texts = pd.factorize(pd.Series(comparable(stimuli.text)) if "text" in stimuli else stimuli.index)[0]
    named = groups is None or isinstance(groups, str)
    if not named:
        matched = isinstance(groups, pd.Series) and stimuli.index.isin(groups.index).all()
        name, labels = "group", np.asarray(groups[stimuli.index] if matched else groups)
        if labels.shape != (len(stimuli),):
            raise InputError(f"groups has {labels.size:,} labels, but there are {len(stimuli):,} stimuli.")
    elif groups == "run" and not find_column(stimuli, "run"):
        usual = find_grouping(stimuli, "auto")
        return Grouping(usual.name, usual.codes, texts, by_run=True)
    elif column := group_column(stimuli) if groups == "auto" else groups and find_column(stimuli, groups):
        name, labels = column, stimuli[column].to_numpy()
    elif groups in ("auto", "none", None):
        return Grouping(None, texts, texts)
    else:
        columns = listed(stimuli.columns, 20) or "none"
        raise InputError(
            f'groups cannot be "{groups}": the stimuli have no such column. They have {columns}.'
        )
    if (blank := pd.isna(labels) | (labels.astype(str) == "")).any():
        raise InputError(f"{listed(stimuli.index[blank], 3)} has no {name}. Give every stimulus one.")
    return Grouping(name, merge_groups(pd.factorize(labels, sort=True)[0], texts), texts)


def make_folds(
    grouping: Grouping, rows: IntArray, cv: Any, *, seed: int, shuffle: bool, whose: str
) -> list[Fold]:
    """Nested folds over `rows`: known groups are dealt at random; other stimuli only if `shuffle` is set."""
    codes = grouping.codes[rows]
    if hasattr(cv, "split") and not isinstance(cv, str):
        return nested_folds(codes, splitter_split(cv))
    if not isinstance(cv, Integral) or int(cv) < 2:
        raise InputError(
            f"cv cannot be {cv!r}. Give a number of folds, 2 or more, or a scikit-learn splitter."
        )
    n_groups, needed = len(np.unique(codes)), max(int(cv), 4 if cv == 2 else 3)
    if n_groups < needed:
        what = f'groups by "{grouping.name}"' if grouping.name else "distinct stimuli"
        fewer = (
            f"Pass --cv {n_groups}, or add stimuli."
            if n_groups >= 3
            else "Add stimuli, or choose other --groups."
        )
        raise InputError(
            f"Too few {what} for {cv} nested folds: {whose} {n_groups}, and {needed} are needed. {fewer}"
        )
    return nested_folds(codes, block_split(int(cv), seed if shuffle or grouping.name else None))
