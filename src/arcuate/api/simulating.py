"""Simulated participants, for trying an analysis where the answer is known."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from arcuate.aliases import FeaturesLike
    from arcuate.data.brain import Brain


def simulate_brain(
    features: FeaturesLike,
    *,
    participants: int = 8,
    voxels: int = 500,
    noise: float = 3.0,
    seed: int = 0,
    tr: float | None = None,
    rate: float | None = None,
    delay: float | None = None,
) -> Brain:
    """Simulate participants whose responses are driven by the given features.

    Each unit of the features is standardised. Each voxel is a mixture of the units with its own Gaussian
    weights, scaled to variance 1 over the stimuli, plus independent Gaussian noise.

    Parameters
    ----------
    features : DataArray or array of shape (n_stimuli, n_units)
        What the simulated brain knows. The stimuli that it carries are passed on.
    participants : int
        How many participants to simulate.
    voxels : int
        How many voxels each has.
    noise : float
        The noise's standard deviation, where the signal's is 1.
    seed : int
        Fixes the weights and the noise.
    tr : float
        For the features of timed words, make each story's recording, with a sample every so many seconds.
    rate : float
        Or with so many samples a second.
    delay : float
        The seconds from a word to the peak of its response: by default 5 from its midpoint in a slow recording,
        and 0.4 from its onset in a fast one.

    Returns
    -------
    brain : mapping of participant to DataArray(stimulus, voxel)
        Each participant is made when used. `brain.attrs["simulated"]` gives the recipe in words.
    """
    from arcuate.data.simulation import simulate
    from arcuate.data.stories.takes import read_interval

    return simulate(features, participants, voxels, noise, seed, read_interval(tr, rate), delay)
