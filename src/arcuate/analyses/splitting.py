"""The folds that follow from the stimuli's groups."""

from numbers import Integral
from typing import Any

import numpy as np

from arcuate.analyses.grouping import Grouping
from arcuate.errors import InputError
from arcuate.numerics.arrays import IntArray
from arcuate.numerics.folds import (
    Fold,
    copies_and_neighbours,
    dealt_split,
    nested_folds,
    splitter_split,
    stretch_split,
    training_share,
)

# Folds are of no use where copies keep more than the rest of an inner fit's rows out of it.
LEAST_TRAINING_SHARE = 0.2


def make_folds(
    grouping: Grouping, rows: IntArray, cv: Any, *, seed: int, shuffle: bool, whose: str
) -> list[Fold]:
    """Nested folds over `rows`: known groups are dealt at random; other stimuli only if `shuffle` is set."""
    if hasattr(cv, "split") and not isinstance(cv, str):
        return nested_folds(len(rows), splitter_split(cv, grouping.linked[rows]), resplit=True)
    if not isinstance(cv, Integral) or int(cv) < 2:
        raise InputError(
            f"cv cannot be {cv!r}. Give a number of folds, 2 or more, or a scikit-learn splitter."
        )
    codes = (grouping.codes if grouping.name else grouping.linked)[rows]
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
    split = (
        dealt_split(codes, int(cv), seed) if shuffle or grouping.name else stretch_split(codes, rows, int(cv))
    )
    folds = nested_folds(len(rows), split, copies_and_neighbours(grouping.texts[rows], rows, 0), resplit=True)
    if training_share(folds) < LEAST_TRAINING_SHARE:
        raise InputError(
            f'The groups by "{grouping.name}" share most of their texts. A text that is tested is kept out of '
            "training, which leaves too little to train on. Pass --groups none, which holds out texts with all "
            "their copies."
        )
    return folds
