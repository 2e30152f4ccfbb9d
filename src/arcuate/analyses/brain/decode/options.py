"""The options of `decode`."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

from arcuate.analyses.brain.options import RegressionOptions, check_radius
from arcuate.analyses.brain.protocols import PROTOCOLS
from arcuate.errors import check_count
from arcuate.options import Unused, unused_unless

if TYPE_CHECKING:
    from arcuate.analyses.inputs import Inputs


@dataclass(frozen=True, kw_only=True)
class DecodeOptions(RegressionOptions):
    """The options of `decode`, beside those of all regressions.

    Parameters
    ----------
    protocol
        "paper" is Gauthier and Levy's: PCA on all stimuli and shuffled folds. Its scores are optimistic.
    components
        Keep this many principal components of the responses, fitted in each training fold. Under the paper's
        protocol, this replaces its 256.
    searchlight
        Also score the sphere of this radius, in millimetres, around each voxel of a volume.
    """

    protocol: Literal["strict", "paper"] = "strict"
    components: int | None = None
    searchlight: float | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        check_radius(self.searchlight)
        if self.components is not None:
            check_count("components", self.components, 1)

    @property
    def ignores_order(self) -> bool:
        return super().ignores_order or PROTOCOLS[self.protocol].shuffles_stimuli

    def unused(self, inputs: Inputs) -> Unused:
        protocol, reason = PROTOCOLS[self.protocol], "changes nothing under the paper's protocol, which"
        return (
            self._gap_overruled(protocol.shuffles_stimuli, "under the paper's protocol, which shuffles")
            | super().unused(inputs)
            | unused_unless(
                not protocol.components and self.components is None and self.solver_device == "cpu",
                "searchlight",
                "decodes all of a sphere's voxels, on the CPU. Leave out --protocol, --components and --device.",
            )
            | unused_unless(
                not protocol.components, "standardize", f"{reason} never scales units. Leave it out."
            )
        )
