"""Predicting brain responses from model vectors."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

from arcuate.analyses.brain.controls import make_controls
from arcuate.analyses.brain.encode.options import EncodeOptions
from arcuate.analyses.brain.result import BrainResult
from arcuate.analyses.record import Analysis, Grid, Later
from arcuate.options import takes

if TYPE_CHECKING:
    import xarray as xr

    from arcuate.aliases import BrainLike, FeaturesLike
    from arcuate.results.page import Page

KEPT = ("predictions", "weights")


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class EncodeResult(BrainResult):
    """What `encode` found: the tables of `BrainResult`, whose scores are means over a region's voxels.

    Its `voxels` have `r`, `r2`, the median `alpha`, and where it is known their `reliability`.

    Attributes
    ----------
    predictions, weights
        With `keep`, by model and then by participant, in the units of the responses and features. After the
        features' own dimensions come ([lag,] stimulus, voxel) and ([lag,] unit, voxel).
    """

    predictions: dict[str, dict[str, xr.DataArray]] = field(default_factory=dict)
    weights: dict[str, dict[str, xr.DataArray]] = field(default_factory=dict)

    other_files: ClassVar = (*BrainResult.other_files, *(f"{kind}/*.nc" for kind in KEPT))

    def page(self) -> Page:
        from arcuate.analyses.brain.encode.page import encoding_page

        return self.with_maps(encoding_page(vars(self), self.provenance))

    def write_other_files(self, folder: Path) -> None:
        from arcuate.results.stored_arrays import write_arrays

        super().write_other_files(folder)
        for kind in KEPT:
            write_arrays(getattr(self, kind), folder, kind)

    @classmethod
    def read_other_files(cls, folder: Path, record: Mapping[str, Any]) -> dict[str, Any]:
        from arcuate.results.stored_arrays import read_arrays

        return super().read_other_files(folder, record) | {
            kind: read_arrays(folder, record, kind) for kind in KEPT
        }


@takes(EncodeOptions)
def encode(brain: BrainLike, features: FeaturesLike, *, options: EncodeOptions) -> EncodeResult:
    """Predict each voxel from features by nested cross-validated ridge regression, with a penalty for each voxel.

    Parameters
    ----------
    brain, features
        As for `decode`.
    """
    from arcuate.analyses.inputs import Inputs

    return ENCODE.run(Inputs.of_features(features, brain), options)


ENCODE: Analysis[EncodeResult] = Analysis(
    name="encode",
    about="Predict brain responses from models' vectors.",
    function=encode,
    options=EncodeOptions,
    result=EncodeResult,
    needs=("brain", "features"),
    check=Later(f"{__name__}.tables", "check"),
    fit=Later(f"{__name__}.fit", "fit"),
    summarise=Later(f"{__name__}.tables", "summarise"),
    # Only participants with few voxels gain from sharing a fit.
    grid=Grid(vectors=100_000, response_bytes=1e8),
    controls=make_controls,
    takes_words=True,
)
