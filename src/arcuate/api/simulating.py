"""Simulated participants, for trying an analysis where the answer is known."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from arcuate.aliases import FeaturesLike
    from arcuate.data.brain import Brain


def simulate_brain(
    features: FeaturesLike, *, participants: int = 8, voxels: int = 500, noise: float = 3.0, seed: int = 0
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

    Returns
    -------
    brain : mapping of participant to DataArray(stimulus, voxel)
        Each participant is made when used. `brain.attrs["simulated"]` gives the recipe in words.
    """
    from arcuate.data.simulation import simulate

    return simulate(features, participants, voxels, noise, seed)
