"""The tables that every analysis of models against brains has."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar

from arcuate.results.result import Result

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class BrainResult(Result):
    """The tables of every analysis of models against brains. One that does not apply has no rows.

    Attributes
    ----------
    scores
        A row for each participant and representation: the metrics and their chance levels.
    summary
        A row for each representation: means over participants and runs, with 95% intervals. Here and in every
        table, regions and lags have rows of their own; `p_sweep` is then corrected over lags and layers.
    comparisons
        Each representation less its reference, for each metric.
    tasks
        Fine-tuned models at their last step, against step 0 and against the models that were not fine-tuned.
    best, best_comparisons, best_layers
        As `summary` and `comparisons`, with each model at a layer that was chosen without the scores that it
        is judged by; and how often each layer was chosen.
    controls, control_comparisons
        As `summary` for the controls, and each representation less each control.
    shuffled
        As `summary` at the last layers and steps, with `shuffle=True`. It has rows only where the table's order
        was taken for that of presentation, and that matters.
    participants
        The stimuli and voxels that were used and left out, and each participant's order and folds.
    """

    scores: pd.DataFrame
    summary: pd.DataFrame
    comparisons: pd.DataFrame
    tasks: pd.DataFrame
    best: pd.DataFrame
    best_comparisons: pd.DataFrame
    best_layers: pd.DataFrame
    controls: pd.DataFrame
    control_comparisons: pd.DataFrame
    shuffled: pd.DataFrame
    participants: pd.DataFrame

    other_files: ClassVar[tuple[str, ...]] = tuple(
        f"figures/{name}.*"
        for name in (
            "scores",
            "layers",
            "lags",
            "layers-by-lags",
            "checkpoints",
            "steps",
            "changes-by-participant",
            "changes-by-model",
        )
    )
