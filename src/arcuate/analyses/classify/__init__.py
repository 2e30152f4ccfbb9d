"""Linear readouts: whether a column of the stimuli can be read from their vectors."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar

from arcuate.analyses.classify.options import ClassifyOptions
from arcuate.analyses.record import Analysis, Later, only_cell
from arcuate.options import takes
from arcuate.results.result import Result

if TYPE_CHECKING:
    import pandas as pd

    from arcuate.aliases import FeaturesLike
    from arcuate.results.page import Page


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class ClassifyResult(Result):
    """What `classify` found. Every table starts with the representation's labels.

    Attributes
    ----------
    scores
        The held-out `accuracy`, or for a number `r`, with its 95% interval and `chance`. `p` tests whether it is
        above chance, and `p_familywise` is corrected over the model's layers and heads.
    controls
        The same for the baselines, with their kind in the column `control`.
    control_comparisons
        Each score less that of each baseline, taken at the baseline's own best layer or head.
    comparisons
        Each score less that of the reference.
    predictions
        Each tested stimulus's `fold`, its `observed` value, and the one `predicted`.
    """

    scores: pd.DataFrame
    controls: pd.DataFrame
    control_comparisons: pd.DataFrame
    comparisons: pd.DataFrame
    predictions: pd.DataFrame

    other_files: ClassVar = ("figures/readout.*", "figures/heads.*")

    def page(self) -> Page:
        from arcuate.analyses.classify.page import classify_page

        return classify_page(vars(self), self.provenance)


@takes(ClassifyOptions)
def classify(features: FeaturesLike, *, options: ClassifyOptions) -> ClassifyResult:
    """Read a class or a number from the vectors by ridge regression, with whole groups of stimuli held out.

    Parameters
    ----------
    features
        From `embed` or `read_features`, with the label among the stimuli's columns; or a mapping of model to such
        features. Every further dimension, such as `layer` or `head`, becomes a column of the result.
    """
    from arcuate.analyses.inputs import Inputs

    return CLASSIFY.run(Inputs.of_features(features), options)


CLASSIFY: Analysis[ClassifyResult] = Analysis(
    name="classify",
    about="""Read a column of the stimuli from their vectors, layer by layer.

    Position, static vectors and the untrained model stand beside each model.""",
    function=classify,
    options=ClassifyOptions,
    result=ClassifyResult,
    needs=("features",),
    check=Later(f"{__name__}.fit", "check"),
    fit=Later(f"{__name__}.fit", "fit"),
    summarise=only_cell,
    embedding={"layers": "all"},
    takes_words=True,
)
