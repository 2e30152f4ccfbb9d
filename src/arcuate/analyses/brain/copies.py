"""Responses that are nobody's own: a copy of another participant's, or the features themselves."""

from collections.abc import Mapping
from itertools import takewhile
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from arcuate.errors import InputError
from arcuate.numerics.arrays import FloatArray

SAMPLED_COLUMNS = 16
# Relative to a column's range. Saving with three decimals changes less, and no two people are so alike.
ROUNDING = 1e-3


def sample_of(values: NDArray[Any]) -> FloatArray:
    """A few columns, spread over all of them."""
    columns = np.unique(np.linspace(0, values.shape[-1] - 1, SAMPLED_COLUMNS).astype(int))
    return values[..., columns].astype(float)


def _are_equal(first: FloatArray, second: FloatArray) -> bool:
    """Over the values that both have, which must vary."""
    shared = np.isfinite(first) & np.isfinite(second)
    highest, lowest = (
        first.max(axis=0, where=shared, initial=-np.inf),
        first.min(axis=0, where=shared, initial=np.inf),
    )
    if not (varies := highest > lowest).any():
        return False
    differences = np.abs(np.subtract(first, second, where=shared, out=np.zeros_like(first))).max(axis=0)
    return bool((differences[varies] <= ROUNDING * (highest - lowest)[varies]).all())


def check_not_features(
    participant: str, responses: NDArray[Any], features: Mapping[str, xr.DataArray]
) -> None:
    """Both have their rows in the order of the stimuli."""
    sample = sample_of(responses)
    for model, array in features.items():
        if array.sizes["unit"] != responses.shape[1]:
            continue
        if any(_are_equal(sample, vectors) for vectors in sample_of(array.values).reshape(-1, *sample.shape)):
            raise InputError(
                f'The responses of "{participant}" are the features of "{model}" themselves, which would '
                "predict each other perfectly. Point --brain at the participants' files alone."
            )


def check_no_copy(participant: str, samples: Mapping[str, FloatArray]) -> None:
    """Compare a participant's `sample_of` responses with those of the participants before them."""
    for other in takewhile(lambda name: name != participant, samples):
        if samples[other].shape == samples[participant].shape and _are_equal(
            samples[participant], samples[other]
        ):
            raise identical_participants(other, participant)


def identical_participants(first: str, second: str) -> InputError:
    return InputError(
        f'The participants "{first}" and "{second}" have identical responses, so one is a copy, and would count '
        "as another person. Remove it."
    )
