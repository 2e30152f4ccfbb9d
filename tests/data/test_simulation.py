import numpy as np
import pytest
import xarray as xr
from sklearn.linear_model import LinearRegression

from arcuate import InputError, simulate_brain
from arcuate.data.labelled import stimulus_coords


@pytest.mark.parametrize("noise", [0.0, 2.0])
def test_voxels_are_a_linear_signal_of_variance_one_plus_the_stated_noise(noise):
    features = np.random.default_rng(0).normal(5, [1, 10, 1000], size=(2000, 3))

    responses = simulate_brain(features, participants=1, voxels=50, noise=noise)["simulated-1"].values

    signal = LinearRegression().fit(features, responses).predict(features)
    assert signal.var(axis=0).mean() == pytest.approx(1, abs=0.05)
    assert (responses - signal).std() == pytest.approx(noise, abs=0.03)


def test_it_is_seeded_labelled_and_called_simulated(stimuli, responses):
    features = xr.DataArray(
        responses["sub-01"], {**stimulus_coords(stimuli), "model": "gpt2"}, ("stimulus", "unit")
    )

    brain = simulate_brain(features, participants=2, seed=3)

    assert brain.stimuli.equals(stimuli)
    assert "gpt2" in brain.attrs["simulated"]
    assert brain["simulated-2"].equals(simulate_brain(features, seed=3)["simulated-2"])
    assert not brain["simulated-2"].equals(brain["simulated-1"])
    assert not brain["simulated-2"].equals(simulate_brain(features, seed=4)["simulated-2"])


def test_several_layers_or_constant_features_are_refused():
    with pytest.raises(InputError, match="one set of features"):
        simulate_brain(xr.DataArray(np.ones((2, 4, 3)), dims=("layer", "stimulus", "unit")))
    with pytest.raises(InputError, match="differ between stimuli"):
        simulate_brain(np.ones((4, 3)))
