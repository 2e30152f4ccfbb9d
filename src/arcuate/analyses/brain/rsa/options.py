"""The options of `rsa`."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

from arcuate.analyses.brain.controls import control_names
from arcuate.analyses.brain.options import BrainOptions, check_radius
from arcuate.options import Unused, unused_unless

if TYPE_CHECKING:
    from arcuate.analyses.inputs import Inputs


@dataclass(frozen=True, kw_only=True)
class RsaOptions(BrainOptions):
    """The options of `rsa`, beside those of all analyses of brains.

    Parameters
    ----------
    method
        The correlation between two sets of distances.
    distance
        The distance between two stimuli. "crossnobis" is cross-validated over the runs or repetitions of the
        responses, so noise adds nothing to it; the features' distances are then squared Euclidean ones.
    noise
        What crossnobis divides by: the noise's "full" covariance, shrunk towards its "diagonal"; that alone; or "none".
    standardize
        Give each unit mean 0 and variance 1, and each voxel mean 0. Gauthier and Levy did not.
    searchlight
        Also score the sphere of this radius, in millimetres, around each voxel of a volume.
    """

    method: Literal["spearman", "pearson"] = "spearman"
    distance: Literal["cosine", "correlation", "euclidean", "crossnobis"] = "cosine"
    noise: Literal["full", "diagonal", "none"] = "full"
    standardize: bool = True
    searchlight: float | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        check_radius(self.searchlight)

    def unused(self, inputs: Inputs) -> Unused:
        reason = "concerns scores against a brain. Give --brain, or leave it out."
        return (
            super().unused(inputs)
            | unused_unless(inputs.brain, "groups shuffle gap region missing reference lags average", reason)
            | unused_unless(inputs.brain, "pool_tasks significance permutations searchlight", reason)
            | unused_unless(inputs.brain or self.distance != "crossnobis", "distance", reason)
            | unused_unless(
                self.distance == "crossnobis", "noise", "is for --distance=crossnobis. Leave it out."
            )
            | unused_unless(inputs.brain or "untrained" in control_names(self.controls), "seed", reason)
        )
