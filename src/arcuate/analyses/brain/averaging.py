"""The mean of all participants, as one participant."""

from collections.abc import Iterable
from functools import cache

import numpy as np
import pandas as pd
import xarray as xr

from arcuate.analyses.brain.copies import check_no_copy, sample_of
from arcuate.analyses.brain.options import AVERAGE
from arcuate.data.brain import Brain
from arcuate.data.labelled import OF_THE_RECORDING
from arcuate.data.matching import Missing, align
from arcuate.data.spaces import place_names
from arcuate.errors import InputError
from arcuate.numerics.arrays import FloatArray


class _Sum:
    """Of arrays of one shape, each value over those that have it."""

    def __init__(self, like: FloatArray) -> None:
        self.total, self.count = (
            np.zeros(like.shape, np.result_type(like.dtype, np.float32)),
            np.zeros(like.shape, np.uint16),
        )

    def add(self, values: FloatArray) -> None:
        known = np.isfinite(values)
        np.add(self.total, values, out=self.total, where=known)
        self.count += known


def _mean(*sums: _Sum) -> FloatArray:
    with np.errstate(invalid="ignore"):
        return np.sum([part.total for part in sums], axis=0) / np.sum(
            [part.count for part in sums], axis=0, dtype=np.uint16
        )


def mean_of_seen_values(arrays: list[FloatArray]) -> FloatArray:
    if len(arrays) == 1:
        return arrays[0]
    total = _Sum(arrays[0])
    for values in arrays:
        total.add(values)
    return _mean(total)


def column_labels(responses: xr.DataArray) -> pd.DataFrame:
    """What tells a matrix's columns apart: their places if they have any, else their names."""
    names = [
        *(place_names(responses) or ["voxel"]),
        *(["lag"] if "lag" in responses.coords else []),
    ]
    return pd.DataFrame({name: responses[name].values for name in names})


def in_columns_of(responses: xr.DataArray, first: xr.DataArray) -> FloatArray | None:
    """The values in the order of another participant's columns, or None if the two have other columns."""
    ours, theirs = (pd.MultiIndex.from_frame(column_labels(array)) for array in (responses, first))
    if not np.allclose(responses.attrs.get("affine", 0), first.attrs.get("affine", 0), atol=1e-3):
        return None
    if ours.equals(theirs):
        return responses.values
    places = ours.get_indexer(theirs) if len(ours) == len(theirs) and ours.is_unique else np.array([-1])
    return None if (places < 0).any() else responses.values[:, places]


def averaged(brain: Brain, stimuli: pd.DataFrame, missing: Missing) -> Brain:
    """The means of two halves of the participants stand as its repetitions, from which a ceiling follows."""
    if len(brain) < 2:
        raise InputError("--average needs several participants, and there is one. Leave it out.")

    def everyone() -> Iterable[tuple[str, xr.DataArray]]:
        for name in brain:
            yield name, align(brain.matrix(name), stimuli, name=f'The participant "{name}"', missing=missing)

    @cache
    def halves() -> tuple[xr.DataArray, list[_Sum]]:
        samples, first = {}, None
        for number, (name, responses) in enumerate(everyone()):
            if first is None:
                first, sums = responses, [_Sum(responses.values) for _ in range(2)]
            if (values := in_columns_of(responses, first)) is None:
                raise InputError(
                    f'"{name}" has other voxels than "{next(iter(brain))}", so they cannot be averaged. Give all the '
                    "same mask or parcels, or leave --average out."
                )
            samples[name] = sample_of(values)
            check_no_copy(name, samples)
            sums[number % 2].add(values)
        assert first is not None
        return first.drop_vars(list(OF_THE_RECORDING), errors="ignore"), sums

    def responses() -> xr.DataArray:
        first, sums = halves()
        return first.copy(data=_mean(*sums))

    def presentations() -> xr.DataArray:
        values = np.concatenate([_mean(half) for half in halves()[1]])
        trials = xr.DataArray(values, dims=("presentation", "voxel"))
        trials = trials.assign_coords(stimulus=("presentation", np.tile(stimuli.index.to_numpy(object), 2)))
        return trials[~np.isnan(values).all(axis=1)]

    attrs = brain.attrs | {"timing": brain.attrs.get("timing", {}) | {"n_averaged": len(brain)}}
    places = np.tile(np.arange(len(stimuli)), 2)
    return Brain({AVERAGE: responses}, stimuli, attrs, {AVERAGE: presentations}, {AVERAGE: places})
