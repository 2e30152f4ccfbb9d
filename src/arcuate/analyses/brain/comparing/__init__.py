"""Two results against each other."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar

from arcuate.results.result import Result

if TYPE_CHECKING:
    import pandas as pd

    from arcuate.results.page import Page


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class ComparisonResult(Result):
    """What `compare` found.

    Attributes
    ----------
    comparisons
        Each representation of the first result less its `reference` in the second, for each metric.
    summary
        Both results' means, with 95% intervals.
    """

    comparisons: pd.DataFrame
    summary: pd.DataFrame

    other_files: ClassVar = ("figures/differences.*",)

    def page(self) -> Page:
        from arcuate.analyses.brain.comparing.page import comparison_page

        return comparison_page(vars(self), self.provenance)


def compare(first: Result, second: Result) -> ComparisonResult:
    """Test the `first` result of `encode`, `decode` or `rsa` against a `second`, on the same stimuli and folds.

    The test is the paired one that a single call makes of two models. Each representation of the first meets the
    nearest of each model in the second: the one with its pooling, at its relative depth.
    """
    from arcuate.analyses.brain.comparing.pairing import compared

    return ComparisonResult(**compared(first, second))
