"""Cross-validated scores before any averaging. Parts that were computed apart join into one analysis."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from arcuate.analyses.brain.inference import StimulusScores
from arcuate.analyses.brain.order import shared_stretches
from arcuate.analyses.representations import stack_labels


@dataclass(frozen=True)
class Part:
    """Some recordings by some representations, over the same stimuli.

    Attributes
    ----------
    recordings : DataFrame
        `participant`, `region` if any, and what was used, left out and split.
    labels, stimuli : DataFrame
        As in `Representations`.
    by_recording : dict of arrays of shape (n_recordings, ...)
    by_pair : dict of arrays of shape (n_recordings, n_representations, ...)
        Each metric by stimulus, `chance_<metric>`, and `null` by permutation.
    inputs : dict
        For provenance.json: `stimuli`, and `features` by model.
    """

    recordings: pd.DataFrame
    labels: pd.DataFrame
    stimuli: pd.DataFrame
    by_recording: dict[str, NDArray[Any]]
    by_pair: dict[str, NDArray[Any]]
    inputs: dict[str, Any]

    def scored(self, metrics: Sequence[str], *, permuted: bool, pool_runs: bool = False) -> StimulusScores:
        own_groups, n_folds = self.by_recording["own_group"], self.recordings.n_folds.min()
        groups = own_groups[0] if (own_groups == own_groups[0]).all() else self.by_recording["group"][0]
        return StimulusScores(
            self.recordings.filter(["participant", "region"]),
            self.labels,
            {metric: self.by_pair[metric] for metric in metrics},
            shared_stretches(groups, self.by_recording["place"][0], self.recordings.reach.tolist()),
            # Folds train on each other's stimuli, so their scores are not independent (Nadeau & Bengio, 2003).
            overlap=1 + n_folds / (n_folds - 1),
            null=self.by_pair["null"].transpose(2, 0, 1) if permuted else None,
            pool_runs=pool_runs,
            chance={metric: self.by_pair[f"chance_{metric}"] for metric in metrics},
        )


def stacked(entries: Sequence[dict[str, NDArray[Any]]]) -> dict[str, NDArray[Any]]:
    return {name: np.stack([entry[name] for entry in entries]) for name in entries[0]}


def join_parts(grid: Sequence[Sequence[Part]]) -> Part:
    """Join parts that are laid out with a row for each participant and a column for each model."""
    first, firsts = grid[0][0], [row[0] for row in grid]
    return Part(
        pd.concat([part.recordings for part in firsts], ignore_index=True),
        stack_labels([part.labels for part in grid[0]]),
        first.stimuli,
        {name: np.concatenate([part.by_recording[name] for part in firsts]) for name in first.by_recording},
        {
            name: np.concatenate(
                [np.concatenate([part.by_pair[name] for part in row], axis=1) for row in grid]
            )
            for name in first.by_pair
        },
        first.inputs | {"features": {k: v for part in grid[0] for k, v in part.inputs["features"].items()}},
    )


def repeated(labels: pd.DataFrame, times: NDArray[Any], **columns: object) -> pd.DataFrame:
    """Each row of `labels` so many times, beside new columns. Categories keep a long table small."""
    texts = {
        name: pd.CategoricalDtype(labels[name].dropna().unique())
        for name in labels
        if labels[name].dtype.kind == "O"
    }
    rows = labels.astype(texts).take(np.repeat(np.arange(len(labels)), times))
    return rows.reset_index(drop=True).assign(**columns)
