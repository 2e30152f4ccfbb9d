"""The options of `surprisal`."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar, Literal

from arcuate.analyses.designs.options import Shuffling
from arcuate.analyses.steps import Reference
from arcuate.api.embedding import AblationOptions, ContextOptions, ModelOptions
from arcuate.errors import InputError
from arcuate.options import Unused, given_in_vain, unused_unless

if TYPE_CHECKING:
    from arcuate.analyses.inputs import Inputs

#: The options that mean nothing without items and conditions.
OF_ITEMS = (
    "base",
    "within",
    "by",
    "predictions",
    "contrasts",
    "missing",
    "scheme",
    "shared_words",
    "controls",
)


@dataclass(frozen=True, kw_only=True)
class SurprisalOptions(Shuffling, ModelOptions, AblationOptions, ContextOptions):
    """Those of running a model and of the tests, and these.

    Parameters
    ----------
    unit
        Natural logarithms (nats) or those of base 2 (bits).
    start_token
        Condition the first word on the model's start token. Without it, that word's surprisal is missing.
    word_boundary
        Count the space after a word as part of it, and not the one before, as Oh and Schuler and Pimentel and
        Meister propose.
    at
        The column that names each stimulus's critical word or region, by its text or by its position from 1.
        Conditions are then compared there, and not over the whole sentence.
    base
        The condition that a model should prefer to each of the others.
    predictions
        What should hold of each item's surprisals, in place of that: comparisons such as "good < bad", with +, -, &
        and |, or SyntaxGym's formulas. By default, those that the items carry.
    within
        Columns of the stimuli that cross the conditions, for an ANOVA with several factors. With these, the
        stimuli need no column of conditions.
    by
        A column that parts the items into suites, each analysed on its own. By default suite.
    controls
        With "untrained", also the accuracy of three draws of each architecture with random weights.
    reference
        What the others are compared with: a model's name, or conditions such as step=0. By default step 0, else the
        intact model, else the first.
    shared_words
        Count the words that items share as a source of noise. Without it, results are about these words alone.
    """

    unit: Literal["nats", "bits"] = "nats"
    start_token: bool = True
    word_boundary: bool = False
    at: str | None = None
    base: str = "base"
    predictions: str | Sequence[str] = ()
    within: str | Sequence[str] = ()
    by: str | None = None
    controls: Literal["none", "untrained"] = "none"
    reference: Reference = None
    shared_words: bool = True

    FOR_TABLES: ClassVar = (
        "unit",
        "permutations",
        "reference",
        *(name for name in OF_ITEMS if name != "controls"),
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if not isinstance(self.at, str | None):
            raise InputError(
                "For surprisal, --at is the name of one column. Let its cells span several words."
            )

    @property
    def asks_for_items(self) -> bool:
        return bool(given_in_vain(SurprisalOptions, vars(self), dict.fromkeys(OF_ITEMS, "")))

    def unused(self, inputs: Inputs) -> Unused:
        from arcuate.analyses.designs.conditions import item_column

        reason = "has no use with --chat-template, which decides what comes first. Leave one of the two out."
        unused = unused_unless(not self.chat_template, "start_token", reason)
        unused |= unused_unless(not self.predictions, "base", "has no use with --predictions. Leave one out.")
        has_variants = len(inputs.models) > 1 or self.ablate
        reason = "needs something to compare: several models, checkpoints or ablations. Leave it out."
        unused |= unused_unless(has_variants, "reference", reason)
        reason = "is for tests, which need items in conditions, or several models or ablations. Leave it out."
        return unused | unused_unless(
            has_variants or item_column(inputs.stimuli), "permutations seed", reason
        )
