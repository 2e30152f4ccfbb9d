"""The tables that every analysis of models against brains has."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

from arcuate.results.result import Result

if TYPE_CHECKING:
    import numpy as np
    import pandas as pd

    from arcuate.results.page import Page

STIMULUS_SCORES = "stimulus_scores.safetensors"
# About what a spreadsheet opens.
MOST_CSV_VOXELS = 1_000_000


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
    leads
        In each region, the highest-scoring model less each other model and control, at the layers of `best`.
    shuffled
        As `summary` at the last layers and steps, with `shuffle=True`. It has rows only where the table's order
        was taken for that of presentation, and that matters.
    participants
        The stimuli and voxels that were used and left out, and each participant's order and folds.
    voxels
        From `encode` and searchlights, a row for each participant, representation and voxel, with its place and
        scores. With permutations, also `p`, `p_fdr` and `p_familywise`.
    group_map
        Where participants share a space, a row for each place and each model's last layer and step: the means,
        `n_participants`, the `difference` from the reference, the `best_layer`, and with permutations their tests.
    clusters
        A row for each cluster or parcel that passes the familywise threshold, in the group or in a participant.
    stimulus_scores
        Each stimulus's share of each row of `scores`, with its fold and group, which `compare` needs.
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
    leads: pd.DataFrame
    shuffled: pd.DataFrame
    participants: pd.DataFrame
    voxels: pd.DataFrame
    group_map: pd.DataFrame
    clusters: pd.DataFrame
    stimulus_scores: dict[str, np.ndarray] = field(default_factory=dict)

    other_files: ClassVar[tuple[str, ...]] = (
        STIMULUS_SCORES,
        "voxels.parquet",
        "figures/map-*",
        *(f"maps/*.{ending}" for ending in ("nii.gz", "dscalar.nii", "func.gii")),
        *(
            f"figures/{name}{metric}.*"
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
            for metric in ("", "-rank", "-mse")
        ),
    )

    def shortened_tables(self) -> dict[str, pd.DataFrame]:
        """Many voxels are shown at each model's last layer and step, as the maps are."""
        from arcuate.results.scores import Scores

        if len(voxels := self.tables().get("voxels", self.summary[:0])) <= MOST_CSV_VOXELS:
            return {}
        last = Scores(vars(self), self.provenance, []).last(voxels, "layer", "step")
        return {"voxels": last} if len(last) < len(voxels) else {}

    def with_maps(self, page: Page) -> Page:
        from arcuate.analyses.brain.maps.page import with_maps

        return with_maps(page, vars(self), self.provenance)

    def write_other_files(self, folder: Path) -> None:
        from safetensors.numpy import save

        from arcuate.analyses.brain.maps.files import write_maps

        write_maps(vars(self), self.provenance, folder / "maps")
        if self.stimulus_scores:
            (folder / STIMULUS_SCORES).write_bytes(save(self.stimulus_scores))

    @classmethod
    def read_other_files(cls, folder: Path, record: Mapping[str, Any]) -> dict[str, Any]:
        from safetensors.numpy import load_file

        return (
            {"stimulus_scores": load_file(folder / STIMULUS_SCORES)}
            if STIMULUS_SCORES in record["files"]
            else {}
        )
