"""The options of `surprisal`."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar, Literal

from arcuate.analyses.steps import AnalysisOptions
from arcuate.api.embedding import (
    ContextOptions,
    ModelOptions,
)

if TYPE_CHECKING:
    pass


@dataclass(frozen=True, kw_only=True)
class SurprisalOptions(ModelOptions, ContextOptions, AnalysisOptions):
    """Those of running a model, and these.

    Parameters
    ----------
    unit
        Natural logarithms (nats) or those of base 2 (bits).
    start_token
        Condition the first word on the model's start token. Without it, that word's surprisal is missing.
    """

    unit: Literal["nats", "bits"] = "nats"
    start_token: bool = True

    FOR_TABLES: ClassVar = ("unit",)
