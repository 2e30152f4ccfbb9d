"""What is kept of each voxel's scores under the permutations."""

from typing import Any

import numpy as np
import pandas as pd

from arcuate.analyses.brain.cells import Block
from arcuate.analyses.brain.recordings import ReducedRecording
from arcuate.analyses.representations import are_controls, are_final
from arcuate.memory import check_memory
from arcuate.numerics.arrays import BoolArray, FloatArray
from arcuate.numerics.map_tests import ROUNDING
from arcuate.numerics.permutation import p_from_count


def _are_mapped_for_groups(labels: pd.DataFrame) -> BoolArray:
    """Each model's last layer: at its last step, and at step 0, which that is compared with."""
    starts = labels.step.eq(0).fillna(False).to_numpy(dtype=bool) if "step" in labels else False
    return (
        are_final(labels) | (starts & are_final(labels.drop(columns="step", errors="ignore")))
    ) & ~are_controls(labels)


class VoxelNulls:
    """One recording's counts and largest values, for every representation.

    Only for those that are `kept` are the permuted maps themselves, in float16 and less `chance`.
    """

    def __init__(self, kept: BoolArray, n_voxels: int, n_permutations: int, chance: float = 0) -> None:
        self.kept, self.chance, self.shape = kept, chance, (n_voxels, n_permutations)
        self.counts: dict[int, np.ndarray] = {}
        self.largest = np.full((len(kept), n_permutations), -np.inf, np.float32)
        self.maps: list[FloatArray | None] = [None] * len(kept)

    def add(self, number: int, draws: Any, voxels: slice, null: FloatArray, observed: FloatArray) -> None:
        """`null` has a row for each of the `draws`, and a column for each of the `voxels`."""
        if number not in self.counts:
            self.counts[number] = np.zeros(self.shape[0], np.int32)
            self.maps[number] = np.empty(self.shape, np.float16) if self.kept[number] else None
        self.counts[number][voxels] += np.sum(null >= observed - ROUNDING, axis=0, dtype=np.int32)
        self.largest[number, draws] = np.fmax(self.largest[number, draws], np.fmax.reduce(null, axis=1))
        if (maps := self.maps[number]) is not None:
            maps[voxels, draws] = null.T - self.chance

    def fields(self, scores: dict[str, Any], voxels: dict[str, Any], metric: str) -> dict[str, Any]:
        """The fields of a `Scored`: its `scores` and `voxels` with what the tests need, if there were permutations."""
        if not self.shape[1]:
            return {"scores": scores, "voxels": voxels}
        p_values = np.full_like(voxels[metric], np.nan)
        for number, counts in self.counts.items():
            p_values[number] = np.where(
                np.isnan(voxels[metric][number]), np.nan, p_from_count(counts, self.shape[1])
            )
        return {
            "scores": scores | {"null_largest": self.largest},
            "voxels": voxels | {"p": p_values},
            "null_maps": self.maps,
        }


def nulls_for(
    block: Block, recording: ReducedRecording[Any], n_permutations: int, chance: float = 0
) -> VoxelNulls:
    """Whole maps are kept where voxels have places. The first participant shows whether everyone's will fit."""
    labels, n_voxels = block.representations.labels, len(recording.voxels)
    kept = np.zeros(len(labels), dtype=bool)
    if n_permutations and recording.space is not None:
        kept = _are_mapped_for_groups(labels)
    if recording.label["participant"] == block.participants[0]:
        # The group's own sums are in float32, and a difference takes two.
        each = n_voxels / recording.share * (2 * len(block.inputs.brain) * kept.sum() + 8 * kept.any())
        check_memory(
            "Testing the maps",
            lambda count: each * count,
            n_permutations,
            "permutations",
            "Pass fewer --permutations or a smaller --mask",
        )
    return VoxelNulls(kept, n_voxels, n_permutations, chance)
