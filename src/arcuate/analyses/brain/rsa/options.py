"""The options of `rsa`."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

from arcuate.analyses.brain.controls import control_names
from arcuate.analyses.brain.options import BrainOptions
from arcuate.options import Unused, unused_unless

if TYPE_CHECKING:
    from arcuate.analyses.inputs import Inputs


@dataclass(frozen=True, kw_only=True)
class RsaOptions(BrainOptions):
    """Those of all analyses of brains, and these.

    Parameters
    ----------
    method
        The correlation between two sets of distances.
    distance
        The distance between two stimuli.
    standardize
        Give each unit mean 0 and variance 1, and each voxel mean 0. Gauthier and Levy did not.
    """

    method: Literal["spearman", "pearson"] = "spearman"
    distance: Literal["cosine", "correlation", "euclidean"] = "cosine"
    standardize: bool = True

    def unused(self, inputs: Inputs) -> Unused:
        reason = "concerns scores against a brain. Give --brain, or leave it out."
        return (
            super().unused(inputs)
            | unused_unless(inputs.brain, "groups shuffle gap region missing reference lags average", reason)
            | unused_unless(inputs.brain, "pool_tasks significance permutations", reason)
            | unused_unless(inputs.brain or "untrained" in control_names(self.controls), "seed", reason)
        )
