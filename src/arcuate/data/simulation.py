"""Simulated participants, whose voxels are noisy mixtures of given features."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from arcuate.data.brain import Brain
from arcuate.data.columns import are_words
from arcuate.data.labelled import as_labelled, stimuli_of
from arcuate.data.limits import check_shape
from arcuate.data.stories.running import stories_of
from arcuate.data.stories.takes import SHORTEST_SLOW_INTERVAL, Take, rows_of, sample_coords
from arcuate.data.stories.times import check_timed, midpoints
from arcuate.errors import InputError

# In seconds: when a word's response peaks and how wide it is, and how long a recording goes on after the last.
SLOW_BUMP, FAST_BUMP, REST = (5.0, 1.5), (0.4, 0.05), 12.0


def simulate(
    features: Any,
    participants: int,
    voxels: int,
    noise: float,
    seed: int,
    interval: float | None = None,
    delay: float | None = None,
) -> Brain:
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
    coords: dict[Any, Any] = {
        name: coord.variable for name, coord in source.coords.items() if coord.dims == ("stimulus",)
    }
    stimuli, takes, weights = stimuli_of(source), list[Take](), None
    if interval is not None:
        takes, weights, how = _responses_in_time(stimuli, interval, delay)
        check_shape((weights.shape[0], voxels), "The simulated recording")
        recipe, coords = f"{recipe} {how}", sample_coords(takes)
    elif delay is not None:
        raise InputError("--delay is for a story's recording. Give --tr or --rate, or leave it out.")
    loaders = {
        f"simulated-{number}": partial(
            _participant, units, weights, coords, voxels, noise, (seed, number), recipe
        )
        for number in range(1, participants + 1)
    }
    known = stimuli is not None and "text" in stimuli
    attrs: dict[str, Any] = {
        "source": "simulated",
        "simulated": recipe,
        "account": [f"Responses: simulated. {recipe}"],
    }
    if takes:
        return Brain(loaders, stimuli, attrs | {"centred_runs": True}, takes=dict.fromkeys(loaders, takes))
    return Brain(loaders, stimuli if known else None, attrs)


def _responses_in_time(
    words: pd.DataFrame | None, interval: float, delay: float | None
) -> tuple[list[Take], Any, str]:
    """Each story's take; a sparse matrix of each word's share in each sample; and the same in words."""
    from scipy.sparse import csr_array

    if words is None or not are_words(words):
        raise InputError(
            "A story's recording follows the features of its words. Embed a table from read_words."
        )
    check_timed(words)
    is_slow = interval >= SHORTEST_SLOW_INTERVAL
    usual, width = SLOW_BUMP if is_slow else FAST_BUMP
    delay, width = usual if delay is None else delay, max(width, interval / 2)
    peaks = (midpoints(words) if is_slow else words.onset.to_numpy()) + delay
    codes, stories = pd.factorize(stories_of(words))
    ends = np.fmax(peaks, words.onset.to_numpy()) + REST
    takes = [
        Take(story, 0.0, interval, int(ends[codes == code].max() / interval) + 1)
        for code, story in enumerate(stories)
    ]
    reach = int(4 * width / interval)
    samples = np.rint(peaks / interval).astype(int)[:, None] + np.arange(-reach, reach + 1)
    shares, inside = np.exp(-(((samples * interval - peaks[:, None]) / width) ** 2) / 2), samples >= 0
    rows = samples + np.array([take_rows.start for take_rows in rows_of(takes)])[codes, None]
    shape = sum(take.count for take in takes), len(words)
    how = (
        f"Each word adds its mixture to the recording as a Gaussian bump, with a standard deviation of {width:g} s, "
        f"that peaks {delay:g} s after its {'midpoint' if is_slow else 'onset'}."
    )
    return takes, csr_array((shares[inside], (rows[inside], np.nonzero(inside)[0])), shape), how


def _participant(
    units: np.ndarray,
    weights: Any,
    coords: dict[Any, Any],
    voxels: int,
    noise: float,
    seed: tuple[int, int],
    recipe: str,
) -> xr.DataArray:
    rng = np.random.default_rng(seed)
    signal = units @ rng.standard_normal((units.shape[1], voxels))
    signal = signal if weights is None else weights @ signal
    values = signal / signal.std(axis=0) + noise * rng.standard_normal(signal.shape)
    return xr.DataArray(values.astype(np.float32), coords, ("stimulus", "voxel"), attrs={"simulated": recipe})
