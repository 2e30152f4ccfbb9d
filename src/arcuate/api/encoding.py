"""Predicting brain responses from model vectors."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Literal

from arcuate.api.controls import CHEAP
from arcuate.api.defaults import with_defaults
from arcuate.api.regression import BrainResult, Splitter, checked_method, regression_provenance, with_controls
from arcuate.progress import progress_bar

if TYPE_CHECKING:
    import pandas as pd

    from arcuate.report.page import Page


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class EncodeResult(BrainResult):
    """What `encode` found: the tables of `BrainResult`, whose scores are means over a region's voxels.

    Attributes
    ----------
    voxels
        A row for each participant, representation and voxel: `r`, `r2`, the median `alpha`, and where known
        the voxel's position and `reliability`.
    """

    voxels: pd.DataFrame

    other_files: ClassVar = (*BrainResult.other_files, "figures/map-*", "maps/*.nii.gz")

    def page(self) -> Page:
        from arcuate.report.encoding import encoding_page

        return encoding_page(vars(self), self.provenance)

    def write_other_files(self, folder: Path) -> None:
        from arcuate.report.maps import write_maps

        write_maps(vars(self), self.provenance, folder / "maps")


def encode(
    brain: Any,
    features: Any,
    *,
    groups: str | None = "auto",
    cv: int | Splitter = 8,
    alphas: Sequence[float] | None = None,
    standardize: bool = True,
    region: str | Sequence[str] | None = "auto",
    missing: Literal["error", "drop"] = "error",
    controls: str | Sequence[str] = CHEAP,
    beyond: str | Sequence[str] | Mapping[str, Any] | None = None,
    reference: str | Sequence[str] | Mapping[str, Any] | None = None,
    permutations: int = 0,
    seed: int = 0,
    device: str = "auto",
) -> EncodeResult:
    """Predict each voxel from features by nested cross-validated ridge regression, with a penalty for each voxel.

    Parameters
    ----------
    brain, features
        As for `decode`.
    groups
        The column whose stimuli share a fold. "auto" takes passage, else story, else item; "run" takes each
        participant's scanner runs; "none" takes unbroken blocks of the table.
    cv
        The number of outer folds and of inner folds. In Python, also a scikit-learn splitter.
    alphas
        The ridge penalties to choose from. By default 15, which scale with the features.
    standardize
        Scale each unit of the features to variance 1, so that no few units decide the scores.
    region
        The regions to score: names, patterns such as "lang*", or "all". "auto" scores every voxel, and
        averages by region where there are any; "none" averages over all voxels.
    missing
        With "drop", a participant who has no row for some stimuli is scored on the rest.
    controls
        Shown beside the models: any of length, position, static, untrained and surprisal, or "all" or "none".
    beyond
        Also find the variance that each model explains beyond "controls", or beyond the model of this name.
    reference
        What the others are compared with: a model's name, or conditions such as layer=0. By default step 0,
        else the first model.
    permutations
        How many times to exchange groups and refit, for a p-value of the mean r.
    seed
        Decides the folds, the permutations and the untrained control.
    device
        "cuda" solves the regressions on a GPU. "auto" leaves them on the CPU.
    """
    options = {name: value for name, value in locals().items() if name not in ("brain", "features")}
    from arcuate.analyses.ceilings import voxel_reliabilities
    from arcuate.analyses.encode import encode_recordings, standardised_voxels
    from arcuate.analyses.encode_tables import encode_tables, unique_bases
    from arcuate.analyses.participants import recordings
    from arcuate.data.brain import as_brain

    brain = as_brain(brain)
    representations = with_controls(features, brain, options)
    stimuli, bases = representations.stimuli, unique_bases(representations.labels, beyond)
    method = checked_method(stimuli, options)
    orders = method.grouping.exchanges(permutations, seed)
    with progress_bar("Encoding", len(brain)) as advance:
        read = recordings(
            brain, representations, standardised_voxels, region=region, missing=missing, with_voxels=True
        )
        part, everyone = encode_recordings(read, representations, orders, bases, method, advance)
    reliabilities_of = partial(voxel_reliabilities, brain, stimuli=stimuli)
    tables = encode_tables(
        part, everyone, reliabilities_of, reference=reference, permuted=permutations > 0, seed=seed
    )
    spaces = {
        one.recording.label["participant"]: one.recording.space for one in everyone if one.recording.space
    }
    return EncodeResult(
        **tables, provenance=regression_provenance("encode", part, brain.attrs, options) | {"spaces": spaces}
    )


def check_encode(stimuli: pd.DataFrame, **options: Any) -> None:
    """Make the refusals that `encode` would make from the stimuli and options alone."""
    checked_method(stimuli, with_defaults(encode, options))
