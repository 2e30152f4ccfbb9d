"""Representational similarity analysis."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar

from arcuate.analyses.brain.controls import make_controls
from arcuate.analyses.brain.result import BrainResult
from arcuate.analyses.brain.rsa.options import RsaOptions
from arcuate.analyses.record import Analysis, Grid, Later
from arcuate.options import takes

if TYPE_CHECKING:
    from arcuate.aliases import BrainLike, FeaturesLike
    from arcuate.results.page import Page


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class RsaResult(BrainResult):
    """What `rsa` found.

    Against a brain, the tables of `BrainResult`, with each participant's `agreement` with the others. Between
    models only `scores` has rows: one for each pair, the second in columns that start with ``other_``.
    """

    other_files: ClassVar = ("figures/similarity.*", *BrainResult.other_files)

    def page(self) -> Page:
        from arcuate.analyses.brain.rsa.page import brain_page, models_page

        return (
            self.with_maps(brain_page(vars(self), self.provenance))
            if len(self.summary)
            else models_page(self.scores, self.provenance)
        )


@takes(RsaOptions)
def rsa(features: FeaturesLike, brain: BrainLike | None = None, *, options: RsaOptions) -> RsaResult:
    """Correlate the distances between stimuli: among representations, or of each with each participant.

    Parameters
    ----------
    features, brain
        As for `decode`.
    """
    from arcuate.analyses.inputs import Inputs

    return RSA.run(Inputs.of_features(features, brain), options)


RSA: Analysis[RsaResult] = Analysis(
    name="rsa",
    about="""Compare the geometry of models with each other or with brains.

    Without --brain, the models, layers and steps are compared with each other.""",
    function=rsa,
    options=RsaOptions,
    result=RsaResult,
    needs=("features",),
    may_take=("brain",),
    check=Later(f"{__name__}.fit", "check"),
    check_room=Later(f"{__name__}.memory", "check_room"),
    fit=Later(f"{__name__}.fit", "fit"),
    summarise=Later(f"{__name__}.tables", "summarise"),
    grid=Grid(),
    controls=make_controls,
    takes_words=True,
)
