"""The options of the permutation tests that `anova` and `compare_pairs` share."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from arcuate.analyses.steps import AnalysisOptions
from arcuate.errors import check_count

MOST_PERMUTATIONS = 100_000_000


@dataclass(frozen=True, kw_only=True)
class Shuffling(AnalysisOptions):
    """What is tested, and how.

    Parameters
    ----------
    contrasts
        Planned comparisons, such as "a - b" or "a - mean(b, c)", in place of all pairs. In Python, also a
        mapping of names to weights, such as {"trend": {"low": -1, "high": 1}}.
    missing
        With "drop", items that lack a condition are left out and listed.
    permutations
        How many shuffles give each p.
    scheme
        What is shuffled: values inside each item ("within"), or Kherad-Pajouh and Renaud's residuals over
        all rows ("rd", "rde").
    seed
        Decides the shuffles, and any random weights.
    """

    contrasts: Sequence[str] | Mapping[str, Any] = ()
    missing: Literal["error", "drop"] = "error"
    permutations: int = 5000
    scheme: Literal["within", "rd", "rde"] = "within"
    seed: int = 0

    def __post_init__(self) -> None:
        super().__post_init__()
        check_count("permutations", self.permutations, 0, MOST_PERMUTATIONS)
        check_count("seed", self.seed, 0)
