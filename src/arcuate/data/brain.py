"""Participants' responses, each read when it is used."""

from collections.abc import Callable, Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from arcuate.data.formats.mne_objects import is_mne, mne_array
from arcuate.data.labelled import as_labelled, stimuli_of
from arcuate.data.lags import as_columns, with_lag_dimension
from arcuate.data.stories.takes import Takes, only_story, takes_in
from arcuate.errors import InputError

Loader = Callable[[], xr.DataArray]


class Brain(Mapping[str, xr.DataArray]):
    """A mapping of participant to responses of shape ([lag,] stimulus, voxel).

    Each look-up reads the participant anew and keeps nothing, so only one need be in memory.

    Attributes
    ----------
    stimuli : DataFrame or None
        The stimuli that the rows stand for, where they are known.
    attrs : dict
        `source`, and where they apply `citation`, `note` and `simulated` (the recipe). From files, also
        `files`, `matched_by`, `centred_runs` and `account`.
    places : dict
        For each participant who was read from a file, each row's place among the stimuli, or -1.
    files : dict
        For each such participant, every file that went into their responses.
    takes : dict
        For continuous recordings, each participant's. The rows are then samples, with their `story`, `run` and
        `time`, and `stimuli` are the words.
    """

    def __init__(
        self,
        loaders: Mapping[str, Loader],
        stimuli: pd.DataFrame | None = None,
        attrs: Mapping[str, Any] | None = None,
        presentations: Mapping[str, Loader] | None = None,
        places: Mapping[str, np.ndarray] | None = None,
        files: Mapping[str, tuple[Path, ...]] | None = None,
        takes: Takes | None = None,
    ) -> None:
        self.takes = dict(takes or {})
        self._loaders = dict(loaders)
        self._presentations = dict(presentations or {})
        self.places = dict(places or {})
        self.files = dict(files or {})
        self.stimuli = stimuli
        self.attrs = dict(attrs or {})

    def __getitem__(self, participant: str) -> xr.DataArray:
        return with_lag_dimension(self._loaders[participant]())

    def matrix(self, participant: str) -> xr.DataArray:
        """The responses with each lag's voxels as further columns."""
        return as_columns(self._loaders[participant]())

    def __contains__(self, participant: object) -> bool:
        return participant in self._loaders

    def __iter__(self) -> Iterator[str]:
        return iter(self._loaders)

    def __len__(self) -> int:
        return len(self._loaders)

    def __repr__(self) -> str:
        kind = "simulated participants" if "simulated" in self.attrs else "participants"
        stimuli = "" if self.stimuli is None else f", {len(self.stimuli):,} stimuli"
        return f"<Brain: {len(self)} {kind} ({', '.join(self)}){stimuli}>"

    def repetitions(self, participant: str) -> np.ndarray:
        """How many rows of the participant's files each stimulus has, for those that have any."""
        places = self.places.get(participant, np.zeros(1, dtype=int))
        return np.unique(places[places >= 0], return_counts=True)[1]

    def presentations(self, participant: str) -> xr.DataArray:
        """Responses before repetitions are averaged: (presentation, voxel), with a `stimulus` coordinate."""
        if participant in self._presentations:
            return with_lag_dimension(self._presentations[participant]())
        return self[participant].swap_dims(stimulus="presentation")


def as_brain(brain: Any, words: pd.DataFrame | None = None) -> Brain:
    """A matrix, DataArray or DataFrame, or a mapping of participant to one, as a `Brain`.

    Beside `words`, rows that have a time and no word are samples.
    """
    if isinstance(brain, Brain):
        return brain
    if isinstance(brain, xr.DataArray) and "participant" in brain.dims:
        brain = {name: brain.sel(participant=name, drop=True) for name in brain.participant.values}
    participants = brain if isinstance(brain, Mapping) else {"participant-1": brain}
    if not participants:
        raise InputError("The brain data has no participants.")
    loaders = {str(name): partial(_responses, participants, name) for name in participants}
    first = next(iter(loaders.values()))()
    attrs = {
        name: first.attrs[name] for name in ["simulated", "shuffle", "centred_runs"] if name in first.attrs
    }
    if words is not None and takes_in(first, "the responses", ""):
        takes = {
            name: takes_in(load(), f'"{name}"', only_story(words)) or [] for name, load in loaders.items()
        }
        return Brain(loaders, words, {"centred_runs": True} | attrs, takes=takes)
    stimuli = stimuli_of(first)
    # One participant's rows stand for everybody's only when there is nobody else.
    known = len(loaders) == 1 and stimuli is not None and "text" in stimuli
    if isinstance(participants, dict) and stimuli is not None:
        tables = (stimuli_of(load()) for load in loaders.values())
        if any(table is not None and _orders_differ(table, stimuli) for table in tables):
            attrs["orders_differ"] = True
    return Brain(loaders, stimuli if known else None, attrs)


def _orders_differ(first: pd.DataFrame, second: pd.DataFrame) -> bool:
    ours, other = (pd.Index(table.get("text", table.index)).unique() for table in (first, second))
    return not ours[ours.isin(other)].equals(other[other.isin(ours)])


def _responses(participants: Mapping[Any, Any], name: Any) -> xr.DataArray:
    given = participants[name]
    responses = as_labelled(mne_array(given, f'"{name}"') if is_mne(given) else given, "voxel")
    if responses.dims[:-2] not in [(), ("lag",)]:
        raise InputError(
            f'The responses of "{name}" have dimensions {responses.dims}, not ([lag,] stimulus, voxel).'
        )
    return responses
