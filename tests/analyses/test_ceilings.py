"""Noise ceilings and weighted means, on simulated responses whose signal is known."""

import numpy as np
import pytest
import xarray as xr
from scipy import stats

from arcuate import InputError, encode

QUICK = {"cv": 4, "alphas": [1.0, 100.0, 1e5]}


def participants(count, reliability, n_stimuli=400):
    rng = np.random.default_rng(0)
    vectors = rng.normal(size=(n_stimuli, 3))

    def responses():
        signal = stats.zscore(vectors @ rng.normal(size=(3, len(reliability))))
        return np.sqrt(reliability) * signal + np.sqrt(1 - reliability) * rng.normal(size=signal.shape)

    return {f"P{number}": responses() for number in range(count)}, vectors


@pytest.mark.parametrize("n_reliable", [8, 40])
@pytest.mark.parametrize("estimated", [False, True])
def test_a_perfect_model_has_1_whatever_the_mix_of_voxels(n_reliable, estimated):
    reliability = np.where(np.arange(40) < n_reliable, 0.5, 0)
    brain, vectors = participants(3, reliability)

    result = encode(brain, vectors, ceiling="participants" if estimated else np.sqrt(reliability), **QUICK)

    assert result.summary.ceiling.item() == pytest.approx(reliability.mean() ** 0.5, abs=0.025)
    assert result.summary.r_normalised.item() == pytest.approx(1, abs=0.05)
    assert ("two halves of the others" if estimated else "ceiling was given") in result.page().methods


def test_noise_has_no_ceiling_between_participants_and_a_useless_model_has_0():
    brain, vectors = participants(4, np.zeros(20), 120)
    assert not encode(brain, vectors, ceiling="participants", **QUICK).summary.ceiling.item() > 0.1
    assert encode(brain, vectors, ceiling=0.5, **QUICK).summary.r_normalised.item() == 0


def test_ceilings_are_given_by_region_or_participant():
    brain, vectors = participants(2, np.full(2, 0.5), 60)
    brain = {
        name: xr.DataArray(own, {"voxel": ["IFG", "MFG"]}, ("stimulus", "voxel"))
        for name, own in brain.items()
    }

    for ceiling, expected in [
        (["IFG=0.6"], [0.6, np.nan] * 2),
        ({"P1": 0.9, "MFG": 0.5}, [np.nan, 0.5, 0.9, 0.9]),
    ]:
        np.testing.assert_allclose(encode(brain, vectors, ceiling=ceiling, **QUICK).scores.ceiling, expected)
    for ceiling, message in [
        (60, "at most 1"),
        ("IFG=high", "at most 1"),
        ("IGF=0.5", 'cannot be "IGF"'),
        ([0.5] * 3, 'has 3 values, and "P0" has 2 voxels'),
        ("participants", "needs 3 of them"),
        ("subjects", 'Choose from "repetitions", "participants"'),
    ]:
        with pytest.raises(InputError, match=message):
            encode(brain, vectors, ceiling=ceiling, **QUICK)


def test_means_can_be_weighted_by_variance():
    brain, vectors = participants(1, np.linspace(0.8, 0, 10), 80)
    components = brain["P0"] * np.logspace(1, -1, 10)

    result = encode(components, vectors, weighting="variance", permutations=9, **QUICK)

    expected = np.average(result.voxels[["r", "r2"]], axis=0, weights=components.var(axis=0))
    np.testing.assert_allclose(result.summary[["r", "r2"]].iloc[0], expected, rtol=1e-5)
    assert result.summary.r.item() > encode(components, vectors, **QUICK).summary.r.item() + 0.15
