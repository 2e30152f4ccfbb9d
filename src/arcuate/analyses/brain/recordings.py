"""Goes through the participants one at a time, whole or by region, keeping only a small summary of each."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from typing import Any, Generic, TypeAlias, TypeVar

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import NDArray

from arcuate.analyses.brain.copies import Originals, identical_participants
from arcuate.analyses.brain.order import Order, Ordering, with_presentation
from arcuate.analyses.representations import Representations, array_hash
from arcuate.data.brain import Brain
from arcuate.data.matching import Missing, align
from arcuate.errors import InputError, listed
from arcuate.numerics.arrays import IntArray
from arcuate.numerics.gram import Screening, screen

Reduced = TypeVar("Reduced")
Member = TypeVar("Member")
Reduce: TypeAlias = Callable[[NDArray[Any], Screening], Reduced]

# More named columns than this are voxels or electrodes, whose mean says more than a row for each.
MOST_REGIONS = 400
NO_REGION = "(no region)"


@dataclass(frozen=True)
class Recording(Generic[Reduced]):
    """One participant's responses in one region, or in all."""

    label: dict[str, str]  # participant, and region if any
    rows: IntArray  # the stimuli that have a response
    order: Order  # the same in all of a participant's regions
    counts: dict[str, Any]  # what was used and what was left out
    reduced: Reduced
    share: float = 1.0  # of the participant's recordings, for showing progress
    voxels: Any = None  # if asked for: the usable voxels' names and positions, indexed by their column
    space: dict[str, Any] | None = None  # the `grid` and `affine` of those positions


def _region_names(responses: xr.DataArray) -> NDArray[Any]:
    """Each voxel's region, or "". Named columns stand for regions where there is no atlas."""
    names = responses["region" if "region" in responses.coords else "voxel"].values
    return names if names.dtype.kind in "OUT" else np.full(len(names), "")


def _matches(name: str, pattern: str) -> bool:
    return pattern in (name, "all") or fnmatchcase(name, pattern)


def _describe_voxels(
    responses: xr.DataArray, columns: IntArray
) -> tuple[pd.DataFrame, dict[str, Any] | None]:
    placed = all(axis in responses.coords for axis in "ijk")
    voxels = pd.DataFrame(
        {name: responses[name].values[columns] for name in ["voxel", *"ijk" * placed]}, index=columns
    )
    if not placed:
        return voxels, None
    grid = responses.attrs.get("grid", [responses[axis].values.max() + 1 for axis in "ijk"])
    affine = np.reshape(responses.attrs.get("affine", np.eye(4)), (4, 4))
    return voxels, {"grid": [int(size) for size in grid], "affine": affine.tolist()}


def _without_gapped_rows(regions: NDArray[Any]) -> NDArray[Any]:
    """A region's missing value costs the row, and not the whole region, wherever that loses fewer values."""
    gaps = np.isnan(regions)
    gaps = gaps[:, gaps[~gaps.all(axis=1)].sum(axis=0) * regions.shape[1] <= len(regions)]
    return np.where(gaps.any(axis=1, keepdims=True), np.nan, regions) if gaps.any() else regions


def _recording(
    label: dict[str, str],
    responses: xr.DataArray,
    columns: IntArray | None,
    order: Order,
    reduce: Reduce[Reduced],
    with_voxels: bool,
) -> Recording[Reduced]:
    values = responses.values if columns is None else responses.values[:, columns]
    if columns is None and len(set(_region_names(responses)) - {""}) == values.shape[1]:
        values = _without_gapped_rows(values)
    with ThreadPoolExecutor(1) as pool:
        digest = pool.submit(array_hash, values)
        screening = screen(values)
        if not screening.usable.any():
            raise InputError(
                f"{listed(label.values())} has no usable voxel: {screening.n_missing:,} have missing values "
                f"and {screening.n_constant:,} are constant. A stimulus that was not seen must be NaN in "
                "every voxel."
            )
        reduced = reduce(values, screening)
    counts = {
        "n_stimuli": len(screening.rows),
        "n_stimuli_unseen": len(values) - len(screening.rows),
        "n_voxels": int(screening.usable.sum()),
        "n_voxels_missing": screening.n_missing,
        "n_voxels_constant": screening.n_constant,
        "sha256": digest.result(),
    }
    recording = Recording(label, screening.rows, order, counts, reduced)
    if not with_voxels:
        return recording
    voxels, space = _describe_voxels(
        responses, np.flatnonzero(screening.usable) if columns is None else columns[screening.usable]
    )
    return replace(recording, voxels=voxels, space=space)


def recordings(
    brain: Brain,
    representations: Representations,
    ordering: Ordering,
    reduce: Reduce[Reduced],
    *,
    region: str | Sequence[str] | None,
    missing: Missing,
    with_voxels: bool = False,
) -> Iterator[Recording[Reduced]]:
    """Read each participant, match their rows to the stimuli, and `reduce` their responses.

    `region` holds names or patterns; or is "auto", which keeps every voxel and splits them if the first
    participant has regions.
    """
    patterns = [] if region in (None, "none") else [region] if isinstance(region, str) else list(region or [])
    known: set[str] = set()
    stimuli, originals = representations.stimuli, Originals(representations.arrays)

    def of_participant(name: str) -> list[Recording[Reduced]]:
        responses = align(
            with_presentation(brain[name]), stimuli, name=f'The participant "{name}"', missing=missing
        )
        originals.check(name, responses.values)
        names = _region_names(responses)
        if (
            patterns == ["auto"]
            and name == next(iter(brain))
            and not 0 < len(set(names) - {""}) <= MOST_REGIONS
        ):
            patterns.clear()
        if not patterns:
            order = ordering.of_participant(name, responses, np.arange(len(names)))
            return [_recording({"participant": name}, responses, None, order, reduce, with_voxels)]
        if patterns == ["auto"]:
            names = np.where(names == "", NO_REGION, names)
        regions = pd.Series(names).groupby(names, sort=False).indices
        known.update(filter(None, regions))
        chosen = [
            part for part in regions if part and any(_matches(part, one) or one == "auto" for one in patterns)
        ]
        if not chosen:
            return []
        order = ordering.of_participant(name, responses, np.concatenate([regions[part] for part in chosen]))
        # One dead region is no reason to lose the others.
        unusable = [part for part in chosen if not screen(responses.values[:, regions[part]]).usable.any()]
        found = [
            _recording(
                {"participant": name, "region": part}, responses, regions[part], order, reduce, with_voxels
            )
            for part in [part for part in chosen if part not in unusable] or chosen
        ]
        left_out = {"unusable_regions": ", ".join(unusable)}
        return [replace(one, share=1 / len(found), counts=one.counts | left_out) for one in found]

    for participant in brain:
        yield from of_participant(participant)
    # One participant may lack a region, as functional regions differ, but not all of them.
    for pattern in patterns:
        if not known:
            raise InputError("The responses have no regions. Give an atlas, or leave --region out.")
        if pattern != "auto" and not any(_matches(name, pattern) for name in known):
            raise InputError(
                f'No participant has the region "{pattern}". There are {listed(sorted(known), 30)}.'
            )


def cohorts(
    members: Iterable[Member], arrays_of: Callable[[Member], list[NDArray[Any]]]
) -> list[list[Member]]:
    """The members in lists of those whose arrays are equal, and which can therefore share work."""
    found: dict[bytes, list[Member]] = {}
    for member in members:
        found.setdefault(b"".join(array.tobytes() for array in arrays_of(member)), []).append(member)
    return list(found.values())


def describe_brain(attrs: Mapping[str, Any], participants: pd.DataFrame) -> dict[str, Any]:
    """For provenance.json: where the responses came from, and the hash of each recording."""
    for _, alike in participants.groupby(list(participants.filter(["region", "sha256"]))).participant:
        if len(alike) > 1:
            raise identical_participants(*alike[:2])
    names = participants.filter(["participant", "region"]).agg(", ".join, axis=1)
    return {**attrs, "sha256": dict(zip(names, participants.sha256, strict=True))}
