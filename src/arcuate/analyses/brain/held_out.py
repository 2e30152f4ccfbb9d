"""The option `test`: the rows that are held out in place of outer folds."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from arcuate.data.columns import STORY, as_labels, columns_for, passage_column
from arcuate.data.selection import meet
from arcuate.errors import InputError, listed
from arcuate.numerics.arrays import BoolArray, IntArray
from arcuate.options import as_names


def is_predefined(cv: Any) -> bool:
    """Whether this is scikit-learn's ``PredefinedSplit``."""
    return hasattr(cv, "test_fold")


def given_folds(stimuli: pd.DataFrame, test: Any, cv: Any) -> IntArray | None:
    """The fold that tests each row, or -1; None where folds are to be made."""
    if is_predefined(cv):
        if test is not None or len(cv.test_fold) != len(stimuli):
            raise InputError(
                f"A PredefinedSplit needs a fold for each of the {len(stimuli):,} rows that are analysed, and no "
                "--test."
            )
        folds = np.asarray(cv.test_fold)
    elif test is None:
        return None
    else:
        folds = _tested(stimuli, test) - 1
    if (folds < 0).all() or (folds == folds.max()).all():
        raise InputError(
            f"--test holds out {'none' if (folds < 0).all() else 'all'} of the rows. Name some of them."
        )
    return folds


def _tested(stimuli: pd.DataFrame, test: Any) -> BoolArray:
    if isinstance(test, Mapping):
        return meet(stimuli, test, "--test")
    if np.asarray(test).dtype.kind == "b":
        marks = (
            test[stimuli.index]
            if isinstance(test, pd.Series) and stimuli.index.isin(test.index).all()
            else test
        )
        if np.shape(marks) != (len(stimuli),):
            raise InputError(f"--test marks {np.size(marks):,} rows, but {len(stimuli):,} are analysed.")
        return np.asarray(marks)
    names = as_names(np.atleast_1d(test))
    if all("=" in name for name in names):
        return meet(stimuli, names, "--test")
    column = next(iter(columns_for(stimuli, STORY)), None) or passage_column(stimuli)
    kinds = {"the ids": stimuli.index.to_series()} | (
        {f'"{column}"': as_labels(stimuli[column])} if column else {}
    )
    fitting = {kind: labels for kind, labels in kinds.items() if set(names) <= set(labels)}
    if len(fitting) > 1:
        raise InputError(
            f"--test could name ids or values of \"{column}\". Say which, as in --test='{column}={names[0]}' or "
            f"--test='stimulus={names[0]}'."
        )
    if not fitting:
        *_, (kind, labels) = kinds.items()
        raise InputError(
            f"--test names {listed([name for name in names if name not in set(labels)], 3)}, but {kind} has "
            f"{listed(labels.unique())}. Name stories or ids, or give conditions such as split=test."
        )
    return next(iter(fitting.values())).isin(names).to_numpy()
