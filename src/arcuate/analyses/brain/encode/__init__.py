"""Predicting brain responses from model vectors."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from arcuate.analyses.brain.controls import make_controls
from arcuate.analyses.brain.encode.options import EncodeOptions
from arcuate.analyses.brain.result import BrainResult
from arcuate.analyses.record import Analysis, Grid, Later
from arcuate.options import takes

if TYPE_CHECKING:
    from arcuate.aliases import BrainLike, FeaturesLike
    from arcuate.results.page import Page


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class EncodeResult(BrainResult):
    """What `encode` found: the tables of `BrainResult`, whose scores are means over a region's voxels.

    Its `voxels` have `r`, `r2`, the median `alpha`, and where it is known their `reliability`.
    """

    def page(self) -> Page:
        from arcuate.analyses.brain.encode.page import encoding_page

        return self.with_maps(encoding_page(vars(self), self.provenance))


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
