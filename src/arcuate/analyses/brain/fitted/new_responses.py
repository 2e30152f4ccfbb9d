"""Finds a fitted model's participants and voxels in other responses, by their labels."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from arcuate.analyses.brain.averaging import column_labels
from arcuate.analyses.brain.fitted.recipe import Recipe
from arcuate.analyses.brain.labels import Columns
from arcuate.analyses.brain.linear import LinearMap
from arcuate.analyses.brain.options import RegressionOptions
from arcuate.data.brain import Brain
from arcuate.errors import InputError, check_choice, listed
from arcuate.numerics.arrays import IntArray

#: What `as_brain` calls a lone matrix.
UNNAMED = "participant-1"
# As a share of a voxel.
SAME_PLACE = 0.01
# 0.1 + 0.2 is the lag 0.3.
LAG_DECIMALS = 9
SAME_VOXELS = "Read the responses as those of the training were read, with the same mask or columns."


def as_in_training(recipe: Recipe, brain: Brain, **options: Any) -> RegressionOptions:
    """The options that give these responses the rows and lags that the model knows."""
    timing = recipe.timing
    if bool(brain.takes) != (recipe.rows == "samples") and not (brain.takes and "lags" in timing):
        kinds = ["a response to each stimulus or word", "continuous recordings"]
        raise InputError(
            f"The model was trained on {kinds[not brain.takes]}, and these are {kinds[bool(brain.takes)]}."
        )
    intervals = [take.interval for hearings in brain.takes.values() for take in hearings]
    if "interval" in timing and not np.allclose(intervals, timing["interval"], rtol=1e-3):
        raise InputError(
            f"The model was trained on samples {timing['interval']:g} s apart, and these are {intervals[0]:g} s "
            "apart. Resample them, or train again."
        )
    known: dict[str, Any] = {name: timing.get(name) for name in ("delays", "lags", "window")}
    return RegressionOptions(
        **known, average="n_averaged" in timing and len(brain) > 1, controls=(), **options
    )


def maps_for(brain: Brain, maps: Mapping[str, LinearMap], participant: str | None) -> dict[str, LinearMap]:
    """Each participant's own."""
    if participant is not None:
        check_choice("participant", participant, maps)
        if len(brain) > 1:
            raise InputError(
                f"--participant is for one participant's responses, and these are of {listed(brain)}."
            )
        return dict.fromkeys(brain, maps[participant])
    if len(brain) == len(maps) == 1 and UNNAMED in (*brain, *maps):
        return dict(zip(brain, maps.values(), strict=True))
    if strangers := [name for name in brain if name not in maps]:
        way_out = (
            f"If it is one of them, say which, as in --participant='{next(iter(maps))}'."
            if len(brain) == 1
            else "Name the participants as they were in training, and leave the others out."
        )
        raise InputError(
            f"The model was trained on {listed(maps)}, and not on {listed(strangers)}. {way_out}"
        )
    return {name: maps[name] for name in brain}


def _keys(columns: Columns) -> pd.DataFrame:
    coords = {str(name): ("voxel", column.to_numpy()) for name, column in columns.labels.items()}
    return column_labels(xr.DataArray(np.empty(len(columns.labels)), coords, ["voxel"]))


def _on_grid(keys: pd.DataFrame, affine: Any, onto: Any) -> pd.DataFrame:
    """The places on another grid, as after a flip or a crop. A voxel that lies between its voxels has none."""
    move = np.linalg.solve(np.reshape(onto, (4, 4)), np.reshape(affine, (4, 4)))
    places = keys[["i", "j", "k"]].to_numpy(dtype=float) @ move[:3, :3].T + move[:3, 3]
    is_same_size = np.allclose(np.abs(move[:3, :3]).sum(axis=0), 1, atol=SAME_PLACE)
    fits = (np.abs(places - places.round()) < SAME_PLACE).all(axis=1) & is_same_size
    return keys.assign(**dict(zip("ijk", places.round().astype(int).T, strict=True)))[fits]


def _only_count(keys: pd.DataFrame) -> bool:
    """Whether the voxels' labels are their numbers in order, and so say nothing."""
    names = keys.voxel.drop_duplicates().astype(str).tolist() if "voxel" in keys else []
    return names == [str(number) for number in range(len(names))] and bool(names)


def _n_voxels(columns: Columns) -> int:
    return columns.n_given // (columns.labels.lag.nunique() if "lag" in columns.labels else 1)


def _by_position(keys: pd.DataFrame, known: Columns, given: Columns, name: str) -> pd.DataFrame:
    """The model's `keys`, for responses whose voxels have no labels."""
    if _n_voxels(given) != _n_voxels(known):
        raise InputError(
            f'"{name}" has {_n_voxels(given):,} voxels without labels, and had {_n_voxels(known):,} in training, so '
            f"they cannot be matched. {SAME_VOXELS}"
        )
    if keys.voxel.astype(str).str.isdecimal().all():
        return keys
    if len(keys) < known.n_given:
        raise InputError(
            f'The voxels of "{name}" have no labels, and the model uses only some of those that it was given, such as '
            f'"{keys.voxel.iloc[0]}". Name them as in training.'
        )
    return keys.assign(voxel=np.arange(len(keys)) % _n_voxels(known))


def places_in(responses: xr.DataArray, known: Columns, name: str) -> IntArray:
    """For each of the model's voxels, its column in the responses, or -1."""
    given = Columns.of(responses)
    ours, theirs = _keys(known), _keys(given)
    if ("lag" in ours) != ("lag" in theirs):
        raise InputError(f'Of the model and the responses of "{name}", only one has lags. {SAME_VOXELS}')
    if list(ours) != list(theirs):
        ours, theirs = (columns.labels.filter(["voxel", "lag"]) for columns in (known, given))
    elif "vertex" not in ours and "affine" in known.space and "affine" in given.space:
        if (theirs := _on_grid(theirs, given.space["affine"], known.space["affine"])).empty:
            raise InputError(
                f'"{name}" has none of the model\'s voxels: its own have another size, or lie between them. Resample '
                "the images to the grid of the training."
            )
    elif "voxel" not in ours and known.space != given.space:
        raise InputError(f'The voxels of "{name}" lie in another space than the model\'s. {SAME_VOXELS}')
    if "lag" in ours:
        ours, theirs = (keys.assign(lag=keys.lag.round(LAG_DECIMALS)) for keys in (ours, theirs))
        if not ours.lag.isin(theirs.lag).any():
            raise InputError(
                f'The model was trained at the lags {listed(ours.lag.unique())}, and "{name}" has '
                f"{listed(theirs.lag.unique())}. Cut the responses at the same lags."
            )
    if _only_count(theirs):
        ours = _by_position(ours, known, given, name)
    wanted, present = (
        pd.MultiIndex.from_frame(labels.astype({"voxel": str} if "voxel" in labels else {}))
        for labels in (ours, theirs)
    )
    if wanted.equals(present):
        return theirs.index.to_numpy()
    if not (wanted.is_unique and present.is_unique):
        raise InputError(
            f'Some voxels of "{name}" share a label, so they cannot be matched. Give each its own.'
        )
    if ((places := present.get_indexer(wanted)) < 0).all():
        raise InputError(
            f'"{name}" has none of the model\'s voxels, which are known by {listed(ours)}, such as '
            f"{listed(ours.iloc[0])}. {SAME_VOXELS}"
        )
    return np.where(places < 0, -1, theirs.index.to_numpy()[places])
