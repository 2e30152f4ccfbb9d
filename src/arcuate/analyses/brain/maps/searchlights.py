"""Goes through the participants once more, to score a sphere around each voxel."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from arcuate.analyses.brain.cells import Block, Scored
from arcuate.analyses.brain.maps.nulls import VoxelNulls, nulls_for
from arcuate.analyses.brain.recordings import ReducedRecording
from arcuate.data.spaces import AXES
from arcuate.errors import InputError
from arcuate.numerics.arrays import FloatArray, IntArray, batched_by_size, thread_count, threaded_map
from arcuate.numerics.gram import Screening
from arcuate.numerics.ridge.columns import Advance, share_of
from arcuate.numerics.spheres import Spheres
from arcuate.progress import progress_bar

MODELS_BYTES = 500_000_000
OBSERVED = -1


@dataclass(frozen=True)
class Draw:
    """A representation, with the rows in the `order` of a permutation, or as they are."""

    number: int
    place: int = OBSERVED
    order: IntArray | None = None


class Search(Protocol):
    """One recording's searchlight.

    Attributes
    ----------
    bytes_each
        What a prepared draw takes.
    """

    bytes_each: int

    def scorer(self, draws: Sequence[Draw]) -> tuple[Callable[[IntArray], FloatArray], int]:
        """A function from spheres' members to scores of shape (n_draws, n_spheres), and how many it should take."""
        ...


def _usable(responses: NDArray[Any], screening: Screening) -> FloatArray:
    return responses[np.ix_(screening.rows, np.flatnonzero(screening.usable))]


def _spheres(recording: ReducedRecording[FloatArray], radius: float) -> Spheres:
    space, whose = recording.space or {}, f'"{recording.label["participant"]}"'
    if space.get("format") != "nifti":
        raise InputError(
            f"--searchlight needs the voxels of a volume, and {whose} has "
            f"{'vertices or parcels' if space else 'columns without places'}. Read NIfTI images, or give an array "
            "the coordinates i, j and k and the attribute affine."
        )
    if "affine" not in space:
        raise InputError(
            f"--searchlight is in millimetres, and the size of the voxels of {whose} is not known. Give a --mask on "
            'their grid, or set attrs["affine"] of the array.'
        )
    affine, places = np.array(space["affine"]), recording.voxels[AXES]
    if places.duplicated().any() or not abs(np.linalg.det(affine[:3, :3])) > 0:
        raise InputError(
            f"Several voxels of {whose} lie in one place. Correct their i, j and k, or their affine."
        )
    if radius * (1 + 1e-6) < (size := np.linalg.norm(affine[:3, :3], axis=0).min()):
        raise InputError(
            f"A sphere of {radius:g} mm holds only its centre, since the voxels of {whose} lie {size:g} mm apart. Give "
            "--searchlight a larger radius, in millimetres."
        )
    return Spheres(places.to_numpy(dtype=int), affine, radius)


def _scores(
    search: Search, spheres: Spheres, draws: list[Draw], advance: Advance
) -> Iterator[tuple[slice, FloatArray]]:
    score, size = search.scorer(draws)

    def of_batch(centres: slice) -> tuple[slice, FloatArray]:
        return centres, score(spheres.members(centres))

    for batches in batched_by_size(
        spheres.batches(size), lambda _: size, max(1024, 4 * size * thread_count())
    ):
        found = threaded_map(of_batch, batches, 100_000_000)
        centres = slice(batches[0].start, batches[-1].stop)
        advance(len(draws) * (centres.stop - centres.start) / spheres.count)
        yield centres, np.hstack([scores for _, scores in found])


def _search(
    search: Search, spheres: Spheres, draws: list[Draw], nulls: VoxelNulls, advance: Advance
) -> FloatArray:
    """Each representation's map. The `draws` begin with those, and the permuted ones go into `nulls`."""
    observed = np.full((len(nulls.kept), spheres.count), np.nan, np.float32)
    for some in batched_by_size(draws, lambda _: search.bytes_each, MODELS_BYTES):
        owners, places = np.array([(draw.number, draw.place) for draw in some]).T
        for centres, scores in _scores(search, spheres, some, advance):
            observed[owners[places == OBSERVED], centres] = scores[places == OBSERVED]
            for number in np.unique(owners[places != OBSERVED]).tolist():
                permuted = (owners == number) & (places != OBSERVED)
                nulls.add(number, places[permuted], centres, scores[permuted], observed[number, centres])
    return observed


def with_searchlights(
    fitted: Iterable[Scored],
    block: Block,
    radius: float | None,
    metric: tuple[str, float],
    prepare: Callable[[ReducedRecording[FloatArray], Spheres], Search],
) -> Iterator[Scored]:
    """Give each recording's numbers a map. `metric` is the score's name and its chance level."""
    if radius is None:
        yield from fitted
        return
    (name, chance), representations, orders = metric, block.representations, block.exchanges()
    numbers = [number for number in block.wanted if not representations.controls[number]]
    draws = [Draw(number) for number in numbers]
    draws += [Draw(number, place, order) for number in numbers for place, order in enumerate(orders)]
    remaining = iter(fitted)
    with progress_bar("Searchlights", len(block.participants) * max(len(draws), 1)) as advance:
        for recording in block.recordings(_usable, with_voxels=True):
            spheres = _spheres(recording, radius)
            scored, nulls = next(remaining), nulls_for(block, recording, len(orders), chance)
            observed = _search(
                prepare(recording, spheres), spheres, draws, nulls, share_of(advance, recording.share)
            )
            yield replace(
                scored, sites=recording.sites, **nulls.fields(scored.scores, {name: observed}, name)
            )
