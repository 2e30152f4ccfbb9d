"""The options of `surprisal`."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar, Literal

from arcuate.analyses.steps import AnalysisOptions
from arcuate.api.embedding import (
    ContextOptions,
    ModelOptions,
)
from arcuate.options import Unused, unused_unless

if TYPE_CHECKING:
    from arcuate.analyses.inputs import Inputs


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

    def unused(self, inputs: Inputs) -> Unused:
        reason = "has no use with --chat-template, which decides what comes first. Leave one of the two out."
        return unused_unless(not self.chat_template, "start_token", reason)
