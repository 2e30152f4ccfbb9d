"""Surprisal of words and sentences."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar

from arcuate.analyses.record import Analysis, Grid, Later
from arcuate.analyses.surprisal.options import SurprisalOptions
from arcuate.options import takes
from arcuate.results.result import Result

if TYPE_CHECKING:
    import pandas as pd

    from arcuate.aliases import ModelLike, StimuliLike
    from arcuate.results.page import Page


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
        its words. For a table of words, a row for each of its sentences, or else its stories.
    """

    words: pd.DataFrame
    sentences: pd.DataFrame

    other_files: ClassVar = ("figures/positions.*", "figures/steps.*")

    def page(self) -> Page:
        from arcuate.analyses.surprisal.page import surprisal_page

        return surprisal_page(self.words, self.sentences, self.provenance)


@takes(SurprisalOptions)
def surprisal(model: ModelLike, stimuli: StimuliLike, *, options: SurprisalOptions) -> SurprisalResult:
    """Minus the log probability of each word, given those before it, under a causal model.

    A word is what lies between spaces, or a character of a sentence that has none. Its surprisal is the sum of
    its pieces'. `model` and `stimuli` are as for `embed`.
    """
    from arcuate.analyses.inputs import Inputs

    return SURPRISAL.run(Inputs.of_models([model], stimuli), options)


SURPRISAL: Analysis[SurprisalResult] = Analysis(
    name="surprisal",
    about="Measure how unexpected each word and sentence is to a causal model.",
    function=surprisal,
    options=SurprisalOptions,
    result=SurprisalResult,
    needs=("stimuli", "model"),
    check=Later(f"{__name__}.fit", "check"),
    fit=Later(f"{__name__}.fit", "fit"),
    summarise=Later(f"{__name__}.fit", "summarise"),
    grid=Grid(),
    takes_words=True,
)
