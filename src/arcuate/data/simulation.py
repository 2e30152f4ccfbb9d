"""Simulated participants, whose voxels are noisy mixtures of given features."""

from functools import partial
from typing import Any

import numpy as np
import xarray as xr

from arcuate.data.brain import Brain
from arcuate.data.labelled import as_labelled, stimuli_of
from arcuate.errors import InputError


def simulate(features: Any, participants: int, voxels: int, noise: float, seed: int) -> Brain:
    source = as_labelled(features, "unit")
    source = source.squeeze([dim for dim in source.dims[:-2] if source.sizes[dim] == 1])
    if source.ndim != 2:
        raise InputError(f"A simulated brain follows one set of features. Select along {source.dims[:-2]}.")
    if min(participants, voxels) < 1 or not noise >= 0 or seed < 0:
        raise InputError("participants and voxels must be at least 1, and noise and seed at least 0.")
    units = source.values.astype(float)
    if not np.isfinite(units).all() or not (varying := np.ptp(units, axis=0) > 0).any():
        raise InputError("A simulated brain needs features that are finite and differ between stimuli.")
    units = units[:, varying]
    units = (units - units.mean(axis=0)) / units.std(axis=0)
    driver = f"{source.model.item()}'s" if "model" in source.coords else "the given"
    recipe = (
        f"Each of {participants} simulated participants has {voxels:,} voxels. A voxel is a random mixture of "
        f"{driver} standardised features, scaled to variance 1, plus independent Gaussian noise of standard "
        f"deviation {noise:g} (seed {seed})."
    )
    coords = {name: coord.variable for name, coord in source.coords.items() if coord.dims == ("stimulus",)}
    loaders = {
        f"simulated-{number}": partial(_participant, units, coords, voxels, noise, (seed, number), recipe)
        for number in range(1, participants + 1)
    }
    stimuli = stimuli_of(source)
    known = stimuli is not None and "text" in stimuli
    attrs = {"source": "simulated", "simulated": recipe, "account": [f"Responses: simulated. {recipe}"]}
    return Brain(loaders, stimuli if known else None, attrs)


def _participant(
    units: np.ndarray, coords: dict[Any, Any], voxels: int, noise: float, seed: tuple[int, int], recipe: str
) -> xr.DataArray:
    rng = np.random.default_rng(seed)
    signal = units @ rng.standard_normal((units.shape[1], voxels))
    values = signal / signal.std(axis=0) + noise * rng.standard_normal(signal.shape)
    return xr.DataArray(values.astype(np.float32), coords, ("stimulus", "voxel"), attrs={"simulated": recipe})
