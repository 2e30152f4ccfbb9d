"""The options of `encode`."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Literal

from arcuate.analyses.brain.options import RegressionOptions
from arcuate.errors import check_choice
from arcuate.options import as_names


@dataclass(frozen=True, kw_only=True)
class EncodeOptions(RegressionOptions):
    """The options of `encode`, beside those of all regressions.

    Parameters
    ----------
    region
        The regions to score: names, patterns such as "lang*", or "all". "auto" scores every voxel, and
        averages by region where there are any; "none" averages over all voxels.
    weighting
        How voxels count in a mean. Principal components need "variance", since most of them hold almost none.
    ceiling
        The r that a perfect model would reach. It is estimated from "repetitions" or between "participants", or
        given: one number, or one for each region or participant, as in IFG=0.6. In Python, also one for each voxel.
    keep
        Also give the held-out "predictions", the "weights" of a fit to all the rows that may be trained on, or both.
    """

    region: str | Sequence[str] | None = "auto"
    weighting: Literal["equal", "variance"] = "equal"
    ceiling: float | str | Sequence[str] | Mapping[str, Any] = "repetitions"
    keep: str | Sequence[str] = ()

    FOR_TABLES: ClassVar = (*RegressionOptions.FOR_TABLES, "ceiling")

    def __post_init__(self) -> None:
        super().__post_init__()
        for name in as_names(self.keep):
            check_choice("keep", name, ["predictions", "weights"])
