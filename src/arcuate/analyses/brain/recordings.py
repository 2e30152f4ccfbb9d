"""Goes through the participants one at a time, whole or by region, keeping only a small summary of each."""

from collections.abc import Callable, Collection, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from typing import Any, Generic, TypeAlias, TypeVar

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import NDArray

from arcuate.analyses.brain.copies import check_no_copy, check_not_features, identical_participants, sample_of
from arcuate.analyses.brain.labels import Columns
from arcuate.analyses.brain.options import BrainOptions
from arcuate.analyses.brain.order import Order, Ordering, with_presentation
from arcuate.analyses.representations import Representations
from arcuate.data.brain import Brain
from arcuate.data.hashes import array_hash
from arcuate.data.matching import align
from arcuate.data.spaces import Space, place_names, space_of
from arcuate.errors import InputError, listed
from arcuate.numerics.arrays import FloatArray, IntArray
from arcuate.numerics.gram import Screening, screen
from arcuate.options import as_names

Reduced = TypeVar("Reduced")
Member = TypeVar("Member")
Reduce: TypeAlias = Callable[[NDArray[Any], Screening], Reduced]

# More named columns than this are voxels or electrodes, whose mean says more than a row for each.
MOST_REGIONS = 400
NO_REGION = "(no region)"


@dataclass(frozen=True)
class Sites:
    """A recording's usable voxels: their names and any positions, indexed by their column."""

    names: pd.DataFrame
    space: Space | None


@dataclass(frozen=True)
class ReducedRecording(Generic[Reduced]):
    """One participant's responses in one region, or in all."""

    label: dict[str, Any]  # participant, and region and lag if any
    rows: IntArray  # the stimuli that have a response
    order: Order  # the same in all of a participant's regions
    counts: dict[str, Any]  # what was used and what was left out
    reduced: Reduced
    share: float = 1.0  # of the participant's recordings, for showing progress
    voxels: Any = None  # if asked for: the usable voxels' names and positions, indexed by their column
    space: Space | None = None  # what those positions lie in

    @property
    def sites(self) -> Sites:
        return Sites(self.voxels, self.space)


def _region_names(responses: xr.DataArray) -> NDArray[Any]:
    """Each voxel's region, or "". Named columns stand for regions where there is no atlas."""
    names = responses["region" if "region" in responses.coords else "voxel"].values
    return names if names.dtype.kind in "OUT" else np.full(len(names), "")


def _matches(name: str, pattern: str) -> bool:
    return pattern in (name, "all", "auto") or fnmatchcase(name, pattern)


def _describe_voxels(responses: xr.DataArray, columns: IntArray) -> tuple[pd.DataFrame, Space | None]:
    places = place_names(responses)
    names = ["voxel", *places, *(["region"] if places and "region" in responses.coords else [])]
    return pd.DataFrame({name: responses[name].values[columns] for name in names}, index=columns), space_of(
        responses
    )


def _without_gapped_rows(regions: NDArray[Any]) -> NDArray[Any]:
    """A region's missing value costs the row, and not the whole region, wherever that loses fewer values."""
    gaps = np.isnan(regions)
    gaps = gaps[:, gaps[~gaps.all(axis=1)].sum(axis=0) * regions.shape[1] <= len(regions)]
    return np.where(gaps.any(axis=1, keepdims=True), np.nan, regions) if gaps.any() else regions


def _recording(
    label: dict[str, Any],
    responses: xr.DataArray,
    columns: IntArray | None,
    order: Order,
    reduce: Reduce[Reduced],
    with_voxels: bool,
) -> ReducedRecording[Reduced]:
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
    recording = ReducedRecording(label, screening.rows, order, counts, reduced)
    if not with_voxels:
        return recording
    voxels, space = _describe_voxels(
        responses, np.flatnonzero(screening.usable) if columns is None else columns[screening.usable]
    )
    return replace(recording, voxels=voxels, space=space)


@dataclass
class Reader:
    """Reads participants, matches their rows to the stimuli, and keeps a few facts of each.

    `options.region` holds names or patterns; or is "auto", which keeps every voxel, by region if there are any.
    """

    brain: Brain
    representations: Representations
    ordering: Ordering
    options: BrainOptions
    regions: dict[str, list[str]] = field(default_factory=dict)  # all that each has, chosen or not
    samples: dict[str, FloatArray] = field(default_factory=dict)
    n_recordings: dict[str, int] = field(default_factory=dict)
    columns: dict[str, Columns] = field(default_factory=dict)  # where voxels were asked for

    def recordings(
        self, participants: Iterable[str], reduce: Reduce[Reduced], *, with_voxels: bool = False
    ) -> Iterator[ReducedRecording[Reduced]]:
        for name in participants:
            found = self._of_participant(name, reduce, with_voxels)
            self.n_recordings[name] = len(found)
            # Each is let go as it is handed on.
            yield from (found.pop(0) for _ in range(len(found)))

    def _of_participant(
        self, name: str, reduce: Reduce[Reduced], with_voxels: bool
    ) -> list[ReducedRecording[Reduced]]:
        stimuli, whose = self.representations.stimuli, f'The participant "{name}"'
        responses = align(
            with_presentation(self.brain.matrix(name)), stimuli, name=whose, missing=self.options.missing
        )
        self.columns |= {name: Columns.of(responses)} if with_voxels else {}
        self.samples[name] = sample_of(responses.values)
        check_no_copy(name, self.samples)
        check_not_features(name, responses.values, self.representations.arrays)
        names, patterns = _region_names(responses), _patterns(self.options)
        self.regions[name] = sorted(set(names) - {""}) if patterns else []
        # A curve over lags for each channel would bury the one that was asked for.
        are_channels = "lag" in responses.coords and len(self.regions[name]) >= len(
            set(responses["voxel"].values)
        )
        # An atlas gives a matrix's columns their places, and leaves its tables as they are without one.
        are_parcels = "parcel" in responses.coords and responses["voxel"].dtype.kind in "iu"
        is_whole = not patterns or (
            patterns == ["auto"]
            and (are_channels or are_parcels or not 0 < len(self.regions[name]) <= MOST_REGIONS)
        )
        regions = {"": np.arange(len(names))} if is_whole else _chosen_regions(names, patterns)
        if not regions:
            return []
        order = self.ordering.of_participant(name, responses, np.concatenate(list(regions.values())))
        # One dead region is no reason to lose the others.
        unusable = [
            region
            for region, columns in regions.items()
            if region and not screen(responses.values[:, columns]).usable.any()
        ]
        found = [
            _recording(
                {"participant": name} | ({"region": region} if region else {}) | lag,
                responses,
                columns,
                order,
                reduce,
                with_voxels,
            )
            for region in [region for region in regions if region not in unusable] or regions
            for lag, columns in _by_lag(responses, regions[region] if region else None)
        ]
        left_out = {} if is_whole else {"unusable_regions": ", ".join(unusable)}
        return [
            replace(recording, share=1 / len(found), counts=recording.counts | left_out)
            for recording in found
        ]


def _chosen_regions(names: NDArray[Any], patterns: list[str]) -> dict[str, IntArray]:
    names = np.where(names == "", NO_REGION, names) if patterns == ["auto"] else names
    columns = pd.Series(names).groupby(names, sort=False).indices
    return {
        str(name): places
        for name, places in columns.items()
        if name and any(_matches(str(name), pattern) for pattern in patterns)
    }


def _by_lag(
    responses: xr.DataArray, columns: IntArray | None
) -> list[tuple[dict[str, Any], IntArray | None]]:
    """The columns of each lag, with its label. None stands for all."""
    if "lag" not in responses.coords:
        return [({}, columns)]
    places = pd.Series(np.arange(responses.sizes["voxel"]) if columns is None else columns)
    return [({"lag": lag}, some.to_numpy()) for lag, some in places.groupby(responses["lag"].values[places])]


def _patterns(options: BrainOptions) -> list[str]:
    return [] if options.region == "none" else as_names(options.region)


def check_regions(known: Collection[str], options: BrainOptions) -> None:
    """One participant may lack a region, as functional regions differ, but not all of them."""
    for pattern in set(_patterns(options)) - {"auto"}:
        if not known:
            raise InputError("The responses have no regions. Give an atlas, or leave --region out.")
        if not any(_matches(name, pattern) for name in known):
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


def recording_hashes(participants: pd.DataFrame) -> dict[str, str]:
    """For the provenance, by participant and region."""
    for _, alike in participants.groupby(list(participants.filter(["region", "lag", "sha256"]))).participant:
        if len(alike) > 1:
            raise identical_participants(*alike[:2])
    names = participants.filter(["participant", "region", "lag"]).astype(str).agg(", ".join, axis=1)
    return dict(zip(names, participants.sha256, strict=True))
