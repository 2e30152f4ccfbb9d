"""The permutation repeated-measures ANOVA, for any table."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar

from arcuate.analyses.anova.options import AnovaOptions
from arcuate.analyses.record import Analysis, Later, only_cell
from arcuate.options import takes
from arcuate.results.result import Result

if TYPE_CHECKING:
    import pandas as pd

    from arcuate.results.page import Page


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class AnovaResult(Result):
    """What `anova` found.

    Attributes
    ----------
    anova
        A row for each effect: `F`, `df1`, `df2`, the permutation `p`, and effect sizes.
    contrasts
        Paired contrasts, first minus second, with 95% intervals and max-t `p`. The `tukey_` columns are
        Tukey's test of the same difference.
    means
        Each condition's mean, with its 95% interval.
    values
        The values that were analysed, by item and condition.
    """

    anova: pd.DataFrame
    contrasts: pd.DataFrame
    means: pd.DataFrame
    values: pd.DataFrame

    other_files: ClassVar = ("figures/conditions.*",)

    def page(self) -> Page:
        from arcuate.analyses.anova.page import anova_page

        return anova_page(self.tables(), self.provenance)


@takes(AnovaOptions, positional=["table"])
def anova(*, options: AnovaOptions) -> AnovaResult:
    """Test whether conditions differ, where every item or participant has a value in each."""
    from arcuate.analyses.inputs import Inputs

    return ANOVA.run(Inputs(), options)


ANOVA: Analysis[AnovaResult] = Analysis(
    name="anova",
    about="Run a permutation repeated-measures ANOVA on a table.",
    function=anova,
    options=AnovaOptions,
    result=AnovaResult,
    check=Later(f"{__name__}.fit", "check"),
    fit=Later(f"{__name__}.fit", "fit"),
    summarise=only_cell,
    positional=("table",),
)
