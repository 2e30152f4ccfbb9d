"""The options of `compare_pairs`."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from arcuate.analyses.designs.options import Shuffling
from arcuate.analyses.steps import Reference
from arcuate.errors import InputError, check_choice
from arcuate.options import Unused, as_names, unused_unless

if TYPE_CHECKING:
    from arcuate.analyses.inputs import Inputs

CONTROLS = ("untrained", "static")


@dataclass(frozen=True, kw_only=True)
class PairsOptions(Shuffling):
    """The options of `compare_pairs`, beside those of the tests.

    Parameters
    ----------
    base
        The condition that the others are compared with. In a factorial design, also its levels: "active kept".
    standardize
        Lead with units scaled to mean 0 and variance 1 over the sentences. Both kinds are always reported.
    within
        Columns of the stimuli that cross the conditions, for an ANOVA with several factors. A condition whose
        levels are empty stays out of it. With these, the stimuli need no column of conditions.
    roles
        The four conditions of the role index: an active, its role swap, its passive, and the swap's passive.
        By default base, role_swap, passive and passive_role_swap, where the items have them.
    controls
        For each transformer, "untrained" (three draws of its architecture with random weights) and "static" (the
        mean of its input embeddings). Or "all".
    reference
        What the others' effects are compared with: a model's name, or conditions such as layer=0. By default
        step 0, else the first model.
    shared_words
        Count the words that items share as a source of noise. Without it, results are about these words alone.
    bound
        The smallest difference in z that matters, for equivalence tests. Between similar vectors, 0.05 is
        about 5% of their angle.
    equal_length
        Keep only the items whose compared versions have equally many tokens. Conditions are compared if, in
        most items, they have equally many words.
    device
        Where the untrained control runs, as for `embed`.
    trust_remote_code
        Let a model run the Python code in its repository, also when it is opened again for a control. Read that
        code first.
    """

    base: str = "base"
    standardize: bool = False
    within: str | Sequence[str] = ()
    roles: Sequence[str] = ()
    controls: str | Sequence[str] = ()
    reference: Reference = None
    shared_words: bool = True
    bound: float = 0.05
    equal_length: bool = False
    device: str = "auto"
    trust_remote_code: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        if not 0 < self.bound < float("inf"):
            raise InputError(
                f"--bound cannot be {self.bound}. Give a positive difference in z, such as 0.05."
            )

    @property
    def control_kinds(self) -> list[str]:
        names = as_names(self.controls)
        for name in names:
            check_choice("controls", name, [*CONTROLS, "all", "none"])
        return [kind for kind in CONTROLS if kind in names or "all" in names]

    def unused(self, inputs: Inputs) -> Unused:
        reason = "is only for the control untrained. Add that, or leave this out."
        return unused_unless("untrained" in self.control_kinds, "device", reason) | self.unused_trust(inputs)

    def followed_models(self, inputs: Inputs) -> list[str]:
        if self.control_kinds and not inputs.transformers():
            raise InputError(
                f'The control "{self.control_kinds[0]}" is made from a transformer, and none of the features say '
                "that they came from one. Give --model, or features from embed, or leave out --controls."
            )
        return inputs.transformers() if self.control_kinds else []
