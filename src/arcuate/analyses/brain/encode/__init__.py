"""Predicting brain responses from model vectors."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Literal

from arcuate.analyses.brain.controls import CHEAP, as_names
from arcuate.analyses.brain.options import (
    BrainResult,
    Splitter,
    checked_method,
    permuted_orders,
    regression_provenance,
    unused_by_order,
    with_controls,
)
from arcuate.analyses.brain.shuffling import with_shuffled
from arcuate.api.defaults import with_defaults
from arcuate.api.unused import refuse_unused
from arcuate.errors import check_choice
from arcuate.progress import progress_bar

if TYPE_CHECKING:
    import pandas as pd

    from arcuate.results.page import Page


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
        from arcuate.analyses.brain.encode.page import encoding_page

        return encoding_page(vars(self), self.provenance)

    def write_other_files(self, folder: Path) -> None:
        from arcuate.analyses.brain.encode.maps import write_maps

        write_maps(vars(self), self.provenance, folder / "maps")


def encode(
    brain: Any,
    features: Any,
    *,
    groups: str | None = "auto",
    cv: int | Splitter = 8,
    shuffle: bool = False,
    gap: int | None = None,
    alphas: Sequence[float] | None = None,
    standardize: bool = True,
    region: str | Sequence[str] | None = "auto",
    weighting: Literal["equal", "variance"] = "equal",
    missing: Literal["error", "drop"] = "error",
    controls: str | Sequence[str] = CHEAP,
    language: str | None = None,
    beyond: str | Sequence[str] | Mapping[str, Any] | None = None,
    ceiling: float | str | Sequence[str] | Mapping[str, Any] = "repetitions",
    reference: str | Sequence[str] | Mapping[str, Any] | None = None,
    pool_tasks: Sequence[str] = (),
    significance: float = 0.05,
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
        participant's scanner runs; "none" keeps no groups together.
    cv
        The number of folds: whole scanner runs if there are enough, else unbroken stretches in the order of
        presentation. In Python, also a scikit-learn splitter, which decides the folds alone.
    shuffle
        The order of the stimuli means nothing, as in a table sorted by category: deal groups into folds at random.
    gap
        Leave so many rows on each side of a test fold out of training. By default, as far as neighbouring
        responses are alike.
    alphas
        The ridge penalties to choose from. By default 15, which scale with the features.
    standardize
        Scale each unit of the features to variance 1, so that no few units decide the scores.
    region
        The regions to score: names, patterns such as "lang*", or "all". "auto" scores every voxel, and
        averages by region where there are any; "none" averages over all voxels.
    weighting
        How voxels count in a mean. Principal components need "variance", since most of them hold almost none.
    missing
        With "drop", a participant who has no row for some stimuli is scored on the rest.
    controls
        Shown beside the models: any of length, position, frequency, static, untrained, surprisal and the numeric
        columns of the stimuli; or "all" or "none".
    language
        The texts' language, such as "en", for the control frequency.
    beyond
        Also find the variance that each model explains beyond all of these together: "controls", or any
        controls, numeric columns and models.
    ceiling
        The r that a perfect model would reach. It is estimated from "repetitions" or between "participants", or
        given: one number, or one for each region or participant, as in IFG=0.6. In Python, also one for each voxel.
    reference
        What the others are compared with: a model's name, or conditions such as layer=0. By default step 0,
        else the first model.
    pool_tasks
        Also test the mean of these fine-tuned models against step 0.
    significance
        The level α at which the findings judge p-values.
    permutations
        How many times to exchange groups and refit, for a p-value of the mean r.
    seed
        Decides the folds, the permutations and the untrained control.
    device
        "cuda" solves the regressions on a GPU. "auto" leaves them on the CPU.
    """
    options = {name: value for name, value in locals().items() if name not in ("brain", "features")}
    from arcuate.analyses.brain.beyond import bases_of, read_beyond
    from arcuate.analyses.brain.encode import ceilings
    from arcuate.analyses.brain.encode.fit import encode_recordings, standardised_voxels
    from arcuate.analyses.brain.encode.tables import encode_tables
    from arcuate.analyses.brain.recordings import recordings
    from arcuate.data.brain import as_brain

    _check_options(options)
    brain = as_brain(brain)
    representations = with_controls(features, brain, options)
    stimuli, models = representations.stimuli, representations.models
    bases = bases_of(representations.labels, read_beyond(beyond, list(models)))
    method, bounds = checked_method(stimuli, options, brain.attrs), ceilings.read_ceiling(ceiling)
    if bounds == "participants":
        ceilings.check_shared_ceiling(len(brain))
    read = partial(recordings, brain, representations, method.ordering, region=region, missing=missing)
    voxels = partial(standardised_voxels, by_variance=weighting == "variance")
    with progress_bar("Encoding", len(brain)) as advance:
        orders = permuted_orders(read, method, permutations)
        part, everyone = encode_recordings(
            read(voxels, with_voxels=True), representations, orders, bases, method, advance
        )
    fitted = [one.recording for one in everyone]
    if not isinstance(bounds, str):
        reliability = ceilings.given_reliabilities(bounds, brain, fitted)
    elif bounds == "participants":
        reliability = ceilings.shared_reliabilities(partial(read, voxels), len(stimuli), method)
    else:
        reliability = ceilings.repetition_reliabilities(brain, stimuli, fitted)
    tables = encode_tables(
        part,
        everyone,
        reliability,
        reference=reference,
        pool_tasks=as_names(pool_tasks),
        permuted=permutations > 0,
        seed=seed,
    )
    spaces = {
        one.recording.label["participant"]: one.recording.space for one in everyone if one.recording.space
    }
    provenance = regression_provenance("encode", part, brain.attrs, options) | {"spaces": spaces}
    return with_shuffled(
        EncodeResult(**tables, provenance=provenance), encode, lambda: brain, stimuli, models.get
    )


def _check_options(options: Mapping[str, Any]) -> None:
    from arcuate.analyses.brain.encode.ceilings import read_ceiling

    refuse_unused(encode, options, unused_by_order(options))
    check_choice("weighting", options["weighting"], ["equal", "variance"])
    read_ceiling(options["ceiling"])


def check_encode(stimuli: pd.DataFrame, **options: Any) -> None:
    """Make the refusals that `encode` would make from the stimuli and options alone."""
    options = with_defaults(encode, options)
    _check_options(options)
    checked_method(stimuli, options, {})
