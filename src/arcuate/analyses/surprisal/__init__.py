"""Surprisal of words and sentences, and the preferences that it shows among the versions of an item."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar

from arcuate.analyses.record import Analysis, Grid, Later
from arcuate.analyses.surprisal.options import SurprisalOptions
from arcuate.options import takes
from arcuate.results.result import Result

if TYPE_CHECKING:
    import pandas as pd

    from arcuate.aliases import ModelLike, StimuliLike
    from arcuate.results.page import Page

FIGURES = ("positions", "steps", "accuracy", "learning", "conditions", "ablations")


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class SurprisalResult(Result):
    """What `surprisal` measured.

    Attributes
    ----------
    words
        A row for each word: its `stimulus`, its `position` from 1, its `surprisal` and its `pieces`. A table
        of words keeps its own rows and columns.
    sentences
        A row for each stimulus, in order and with its columns: its `surprisal`, and the `mean_surprisal` of
        its words. For a table of words, a row for each of its sentences, or else its stories. With `at`, also the
        `region_surprisal`.
    regions
        The `surprisal` of each stimulus's critical region, and of each of SyntaxGym's.
    accuracy
        For each prediction, the share of items that meet it, with its 95% interval and the mean `margin`.
    items
        Each item's `margin`, and whether it is `correct`.
    means, anova, contrasts
        Each condition's mean surprisal, and its tests as from `compare_pairs`.
    comparisons
        Each model, step or ablation less the reference.
    controls
        The accuracy of the untrained draws.
    """

    words: pd.DataFrame
    sentences: pd.DataFrame
    regions: pd.DataFrame
    accuracy: pd.DataFrame
    items: pd.DataFrame
    means: pd.DataFrame
    anova: pd.DataFrame
    contrasts: pd.DataFrame
    comparisons: pd.DataFrame
    controls: pd.DataFrame

    other_files: ClassVar = tuple(f"figures/{name}.*" for name in FIGURES)

    def page(self) -> Page:
        from arcuate.analyses.surprisal.page import surprisal_page

        return surprisal_page(vars(self), self.provenance)


@takes(SurprisalOptions)
def surprisal(
    model: ModelLike | Sequence[ModelLike], stimuli: StimuliLike, *, options: SurprisalOptions
) -> SurprisalResult:
    """Minus the log probability of each word, and with items and conditions, which versions a model prefers.

    A causal model predicts each piece from those before it. A masked one gives pseudo-log-likelihood.
    A word is what lies between spaces, or a character of a sentence that has none. Its surprisal is the sum of
    its pieces'. `model` and `stimuli` are as for `embed`. With a list of models, the tables have a column `model`.
    """
    from arcuate.analyses.inputs import Inputs
    from arcuate.models.opening import is_in_memory

    models: Any = model if isinstance(model, list | tuple) and model and not is_in_memory(model) else [model]
    return SURPRISAL.run(Inputs.of_models(models, stimuli), options)


SURPRISAL: Analysis[SurprisalResult] = Analysis(
    name="surprisal",
    about="""Measure how unexpected each word and sentence is, and which versions a model prefers.

    With the columns item and condition, or a file of BLiMP or SyntaxGym, it also gives accuracy and contrasts.""",
    function=surprisal,
    options=SurprisalOptions,
    result=SurprisalResult,
    needs=("stimuli", "models"),
    check=Later(f"{__name__}.fit", "check"),
    fit=Later(f"{__name__}.fit", "fit"),
    summarise=Later(f"{__name__}.fit", "summarise"),
    grid=Grid(),
    takes_words=True,
)
