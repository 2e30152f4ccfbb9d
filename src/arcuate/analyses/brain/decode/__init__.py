"""Decoding model vectors from brain responses."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from arcuate.analyses.brain.controls import make_controls
from arcuate.analyses.brain.decode.options import DecodeOptions
from arcuate.analyses.brain.result import BrainResult
from arcuate.analyses.record import Analysis, Grid, Later
from arcuate.options import takes

if TYPE_CHECKING:
    import pandas as pd

    from arcuate.aliases import BrainLike, FeaturesLike
    from arcuate.results.page import Page


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class DecodeResult(BrainResult):
    """What `decode` found: the tables of `BrainResult`, and these.

    Attributes
    ----------
    beyond_controls
        As `summary` at the last layers and steps, with all the controls regressed out of the features.
    ranks
        The rank and pairwise accuracy of every stimulus under every decoder, and its fold.
    examples
        Five held-out stimuli for every decoder, each with the three nearest candidates of its fold.
    penalties
        The penalty chosen in every outer fold.
    stimuli
        The stimuli, in the order used.
    """

    beyond_controls: pd.DataFrame
    ranks: pd.DataFrame
    examples: pd.DataFrame
    penalties: pd.DataFrame
    stimuli: pd.DataFrame

    def page(self) -> Page:
        from arcuate.analyses.brain.decode.page import decoding_page

        return self.with_maps(decoding_page(vars(self), self.provenance))


@takes(DecodeOptions)
def decode(brain: BrainLike, features: FeaturesLike, *, options: DecodeOptions) -> DecodeResult:
    """Predict features from brain responses by nested cross-validated ridge regression.

    Parameters
    ----------
    brain
        From `read_brain`, or a matrix of stimuli by voxels, or a mapping of participant to one.
    features
        From `embed` or `read_features`, or a matrix of stimuli by units, or a mapping of model to either.
        Every further dimension becomes a column of the result.
    """
    from arcuate.analyses.inputs import Inputs

    return DECODE.run(Inputs.of_features(features, brain), options)


DECODE: Analysis[DecodeResult] = Analysis(
    name="decode",
    about="Predict models' vectors from brain responses.",
    function=decode,
    options=DecodeOptions,
    result=DecodeResult,
    needs=("brain", "features"),
    check=Later(f"{__name__}.fit", "check"),
    fit=Later(f"{__name__}.fit", "fit"),
    summarise=Later(f"{__name__}.tables", "summarise"),
    grid=Grid(),
    controls=make_controls,
    takes_words=True,
)
