"""A recording's responses as encoding takes them."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from arcuate.analyses.brain.encode.options import EncodeOptions
from arcuate.analyses.brain.memory import FEWER_VOXELS
from arcuate.analyses.brain.method import Method
from arcuate.analyses.brain.recordings import Reduce, ReducedRecording
from arcuate.analyses.brain.splitting import Split
from arcuate.errors import InputError
from arcuate.memory import check_memory
from arcuate.numerics.arrays import FloatArray, IntArray, over_columns
from arcuate.numerics.gram import Screening, screened_block

FEWEST_TESTED = 3


@dataclass(frozen=True)
class Voxels:
    """Usable responses in float32, each voxel with mean 0 and variance 1, which changes none of its scores."""

    values: FloatArray  # (n_stimuli, n_voxels)
    weights: FloatArray  # (n_voxels,): in means over voxels; their own mean is 1
    means: FloatArray  # (n_voxels,), in the responses' units
    spreads: FloatArray


@dataclass(frozen=True)
class VoxelFacts:
    """What the tables and ceilings need of a recording's usable voxels."""

    columns: IntArray
    weights: FloatArray
    mean: FloatArray  # (n_stimuli,): the weighted mean of the standardised voxels; NaN where there is no response

    @classmethod
    def of(cls, recording: ReducedRecording[Voxels]) -> "VoxelFacts":
        voxels, mean = recording.reduced, np.full(len(recording.order.places), np.nan)
        mean[recording.rows] = (voxels.values @ voxels.weights[:, None] / len(voxels.weights))[:, 0]
        return cls(recording.voxels.index.to_numpy(), voxels.weights, mean)


def standardised_voxels(
    responses: NDArray[Any], screening: Screening, *, by_variance: bool = False
) -> Voxels:
    n_rows, n_voxels = len(screening.rows), int(screening.usable.sum())
    check_memory(
        "Standardising the responses", lambda count: 4 * n_rows * count, n_voxels, "voxels", FEWER_VOXELS
    )
    values = np.empty((n_rows, n_voxels), dtype=np.float32)
    means, spreads = np.empty((2, n_voxels))
    places: IntArray = np.cumsum(screening.usable) - screening.usable

    def fill(columns: slice) -> None:
        block = screened_block(responses, screening, columns)
        filled = slice(places[columns.start], places[columns.start] + block.shape[1])
        means[filled] = block.mean(axis=0)
        block -= means[filled]
        spreads[filled] = np.sqrt(np.einsum("ij,ij->j", block, block) / len(block))
        values[:, filled] = block / np.where(spreads[filled] > 0, spreads[filled], 1)

    over_columns(fill, responses.shape)
    weights = spreads**2 if by_variance else np.ones(len(spreads))
    return Voxels(values, (weights / weights.mean()).astype(np.float32), means, spreads)


def reduction(options: EncodeOptions) -> Reduce[Voxels]:
    return partial(standardised_voxels, by_variance=options.weighting == "variance")


def prepared_voxels(recording: ReducedRecording[Voxels], method: Method) -> Split:
    """The recording's folds. Its responses lose their trend, in place, if the folds call for that."""
    split, values = method.split(recording), recording.reduced.values
    if (smallest := min(len(fold.test) for fold in split.folds)) < FEWEST_TESTED:
        raise InputError(
            f'A fold of "{recording.label["participant"]}" holds {smallest} of the stimuli, and a correlation needs '
            f"{FEWEST_TESTED}. Pass a smaller --cv."
        )

    def detrend(columns: slice) -> None:
        values[:, columns] = split.detrended(values[:, columns])

    if split.detrends:
        over_columns(detrend, values.shape)
    return split
