"""What decoding and encoding share: how features are prepared, stimuli split and penalties chosen."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from arcuate.analyses.grouping import Grouping
from arcuate.analyses.participants import Recording
from arcuate.analyses.splitting import make_folds
from arcuate.numerics.arrays import Array, FloatArray, IntArray
from arcuate.numerics.folds import Fold, fold_of_rows, splits_groups

RELATIVE_ALPHAS = np.logspace(-3, 4, 15)
PAPER_ALPHAS = np.logspace(-6, 1, 8)
UNSEEN = -1


@dataclass(frozen=True)
class Split:
    """One recording's folds."""

    folds: list[Fold]
    facts: dict[str, Any]  # for the table of participants
    arrays: dict[str, IntArray]  # for each stimulus: its `fold`, its `own_group` and everybody's `group`


@dataclass(frozen=True, kw_only=True)
class Method:
    paper: bool
    grouping: Grouping
    keep_groups: bool
    cv: Any
    alphas: FloatArray | None
    standardize: bool
    components: int | None
    seed: int
    move: Callable[[FloatArray], Array]  # to the device

    def folds(self, grouping: Grouping, rows: IntArray, whose: str) -> list[Fold]:
        kept = grouping if self.keep_groups else grouping.without_groups()
        return make_folds(kept, rows, self.cv, seed=self.seed, shuffle=self.paper, whose=whose)

    def split(self, recording: Recording[Any]) -> Split:
        name, rows = recording.label["participant"], recording.rows
        grouping = self.grouping.of_participant(name, recording.runs)
        folds = self.folds(grouping, rows, f'"{name}" has')
        facts = {
            "groups": grouping.name or "",
            "n_groups": len(np.unique(grouping.codes[rows])),
            "n_folds": len(folds),
            "n_inner_folds": len(folds[0].inner),
            "splits_groups": splits_groups(folds, grouping.codes[rows]),
            "splits_identical_texts": splits_groups(folds, grouping.texts[rows]),
            "n_withheld": max(len(fold.withheld) for fold in folds),
        }
        fold = np.full(len(grouping.codes), UNSEEN)
        fold[rows] = fold_of_rows(folds)
        return Split(
            folds, facts, {"fold": fold, "own_group": grouping.clusters, "group": self.grouping.clusters}
        )

    def penalties(self, predictors: FloatArray) -> FloatArray:
        """The grid for these centred predictors."""
        if self.alphas is not None:
            return self.alphas
        return (
            PAPER_ALPHAS if self.paper else RELATIVE_ALPHAS * (np.sum(predictors**2) / len(predictors) or 1)
        )
