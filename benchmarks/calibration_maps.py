"""How often anything in a map of smooth, simulated null data passes a corrected threshold of 0.05.

Usage: calibration_maps.py [studies] [scenario ...]
"""

import sys

import numpy as np
import xarray as xr
from scipy.ndimage import gaussian_filter
from scipy.signal import lfilter

import arcuate

N_STIMULI, N_UNITS, N_PARTICIPANTS, GRID, PERMUTATIONS = 128, 8, 3, (5, 5, 5), 19
# Flipping signs needs more participants.
N_FLIPPED = 8
# Voxels of 3 mm, smoothed to 7 mm at half height.
AFFINE, SIGMA = np.diag([3.0, 3, 3, 1]), 1.0
REGRESSION = {"cv": 4, "controls": "none", "permutations": PERMUTATIONS}


def smooth(rng, count=N_STIMULI):
    values = gaussian_filter(rng.normal(size=(count, *GRID)), (0, SIGMA, SIGMA, SIGMA), mode="wrap")
    return values.reshape(count, -1) / values.std()


def drifting(values):
    return lfilter([1], [1, -0.5], values, axis=0)


def group(rng, shared=0.0, treat=lambda values: values, count=N_PARTICIPANTS):
    places = {axis: ("voxel", own.ravel()) for axis, own in zip("ijk", np.indices(GRID), strict=True)}
    return {
        f"P{number}": xr.DataArray(
            treat(shared + smooth(rng)), places, ("stimulus", "voxel"), attrs={"affine": AFFINE, "grid": GRID}
        )
        for number in range(count)
    }


def features(rng):
    return rng.normal(size=(N_STIMULI, N_UNITS))


def passes(p_values):
    return bool((p_values <= 0.05 + 1e-7).any())


def of_maps(result):
    own = result.voxels.groupby("participant").p_familywise.apply(passes).mean()
    found = {"a participant": own, "the group": passes(result.group_map.p_familywise)}
    if len(result.participants) >= N_FLIPPED:
        found["sign flips alone"] = passes(result.group_map.p_participants)
    return found


def independent(rng):
    return of_maps(arcuate.encode(group(rng), features(rng), **REGRESSION))


def shared(rng):
    """The participants respond alike, to something that the model does not have."""
    return of_maps(
        arcuate.encode(group(rng, 0.7 * smooth(rng), count=N_FLIPPED), features(rng), **REGRESSION)
    )


def drift(rng):
    return of_maps(
        arcuate.encode(group(rng, 0.7 * smooth(rng), drifting), drifting(features(rng)), **REGRESSION)
    )


def rsa(rng):
    return of_maps(
        arcuate.rsa(features(rng), group(rng, 0.7 * smooth(rng)), searchlight=3.0, permutations=PERMUTATIONS)
    )


def decode(rng):
    brain = group(rng, 0.7 * smooth(rng))
    return of_maps(arcuate.decode(brain, features(rng), searchlight=3.0, alphas=[100], **REGRESSION))


def difference(rng):
    """Each of two models has half of what every voxel responds to."""
    first, second = features(rng), features(rng)
    brain = group(rng, 0.15 * (first + second) @ smooth(rng, N_UNITS) + 0.5 * smooth(rng), count=N_FLIPPED)
    result = arcuate.encode(brain, {"first": first, "second": second}, **REGRESSION)
    return {"the group": passes(result.group_map.p_difference)}


def unique(rng):
    """The model is a noisy copy of the base, which has all that the voxels respond to."""
    base = features(rng)
    brain = group(rng, 0.3 * base @ smooth(rng, N_UNITS) + 0.7 * smooth(rng), count=N_FLIPPED)
    result = arcuate.encode(brain, {"base": base, "model": base + features(rng)}, beyond="base", **REGRESSION)
    return {"the group": passes(result.group_map.p_unique)}


SCENARIOS = {one.__name__: one for one in (independent, shared, drift, rsa, decode, difference, unique)}

if __name__ == "__main__":
    count = int(sys.argv[1]) if sys.argv[1:] else 200
    for name in sys.argv[2:] or SCENARIOS:
        found = [SCENARIOS[name](np.random.default_rng(seed)) for seed in range(count)]
        rates = ", ".join(f"{kind} {np.mean([one[kind] for one in found]):.1%}" for kind in found[0])
        print(f"{name}, {count} studies: {rates}", flush=True)
