"""The results of using a fitted model."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

from arcuate.results.result import Result

if TYPE_CHECKING:
    import pandas as pd
    import xarray as xr

    from arcuate.results.page import Page


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class TransferResult(Result):
    """What a fitted model scored on other data.

    Attributes
    ----------
    scores, summary
        As in `encode`, with `r` and `r2`, or as in `decode`, with `pairwise_accuracy` and `rank`.
    participants
        The stimuli and voxels that were scored. `n_stimuli_trained_on` were left out, with `n_withheld`
        more of their groups, and `n_voxels_absent` are the
        model's that could not be scored.
    voxels
        An encoder's scores in each voxel.
    """

    scores: pd.DataFrame
    summary: pd.DataFrame
    participants: pd.DataFrame
    voxels: pd.DataFrame

    other_files: ClassVar = ("figures/transfer.*",)

    def page(self) -> Page:
        from arcuate.analyses.brain.fitted.page import transfer_page

        return transfer_page(vars(self), self.provenance)


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class PredictionResult(Result):
    """What ``arcuate predict`` gave.

    Attributes
    ----------
    regions
        An encoder's `prediction` for each participant, stimulus and region.
    extremes
        As from `Encoder.extremes`.
    candidates
        As from `Decoder.candidates`.
    predictions
        As from the model's `predict`.
    """

    regions: pd.DataFrame
    extremes: pd.DataFrame
    candidates: pd.DataFrame
    predictions: dict[str, xr.DataArray]

    other_files: ClassVar = ("predictions/*.nc", "maps/*")

    def page(self) -> Page:
        from arcuate.analyses.brain.fitted.page import prediction_page

        return prediction_page(self)

    def write_other_files(self, folder: Path) -> None:
        from arcuate.results.stored_arrays import write_arrays

        write_arrays(self.predictions, folder, "predictions")

    @classmethod
    def read_other_files(cls, folder: Path, record: Mapping[str, Any]) -> dict[str, Any]:
        from arcuate.results.stored_arrays import read_arrays

        return {"predictions": read_arrays(folder, record, "predictions")}
