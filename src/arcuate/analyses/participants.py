"""Goes through the participants one at a time, whole or by region, keeping only a small summary of each."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from typing import Any, Generic, TypeVar

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import NDArray

from arcuate.analyses.representations import array_hash
from arcuate.data.brain import Brain
from arcuate.data.matching import Missing, align
from arcuate.errors import InputError, listed
from arcuate.numerics.arrays import IntArray
from arcuate.numerics.gram import Screening, screen

Reduced = TypeVar("Reduced")


@dataclass(frozen=True)
class Recording(Generic[Reduced]):
    """One participant's responses in one region, or in all."""

    label: dict[str, str]  # participant, and region if any
    rows: IntArray  # the stimuli that have a response
    runs: NDArray[np.str_] | None  # the scanner runs of every stimulus
    counts: dict[str, Any]  # what was used and what was left out
    reduced: Reduced
    share: float = 1.0  # of the participant's recordings, for showing progress


def _regions(responses: xr.DataArray, region: str | Sequence[str]) -> dict[str, NDArray[np.bool_]]:
    """The voxels of each region that is asked for. Columns stand for regions where there is no atlas."""
    names = responses["region" if "region" in responses.coords else "voxel"].values
    if names.dtype.kind not in "OUT":
        raise InputError("The responses have no regions. Give an atlas, or leave --region out.")
    present = [name for name in pd.unique(names) if name]
    patterns = ["*"] if region == "all" else [region] if isinstance(region, str) else region
    chosen = [name for name in present if any(name == one or fnmatchcase(name, one) for one in patterns)]
    return {name: names == name for name in chosen}


def _recording(
    label: dict[str, str], responses: xr.DataArray, reduce: Callable[[NDArray[Any], Screening], Reduced]
) -> Recording[Reduced]:
    values = responses.values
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
    has_runs = "run" in responses.coords and responses["run"].dims == ("stimulus",)
    return Recording(
        label, screening.rows, responses["run"].values.astype(str) if has_runs else None, counts, reduced
    )


def recordings(
    brain: Brain,
    stimuli: pd.DataFrame,
    reduce: Callable[[NDArray[Any], Screening], Reduced],
    *,
    region: str | Sequence[str] | None,
    missing: Missing,
) -> Iterator[Recording[Reduced]]:
    """Read each participant, match their rows to the stimuli, and `reduce` their responses."""
    found: set[str] = set()
    known: set[str] = set()

    def of_participant(name: str) -> list[Recording[Reduced]]:
        responses = align(brain[name], stimuli, name=f'The participant "{name}"', missing=missing)
        if region is None:
            return [_recording({"participant": name}, responses, reduce)]
        chosen = _regions(responses, region)
        found.update(chosen)
        known.update(_regions(responses, "all"))
        return [
            replace(
                _recording({"participant": name, "region": part}, responses.isel(voxel=voxels), reduce),
                share=1 / len(chosen),
            )
            for part, voxels in chosen.items()
        ]

    for participant in brain:
        yield from of_participant(participant)
    # One participant may lack a region, as functional regions differ, but not all of them.
    for pattern in [region] if isinstance(region, str) else region or []:
        if not any(pattern in (name, "all") or fnmatchcase(name, pattern) for name in found):
            raise InputError(
                f'No participant has the region "{pattern}". There are {listed(sorted(known), 30)}.'
            )
