import mne
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy.io import savemat

from arcuate import InputError, decode, encode, read_brain, read_words, rsa, save, simulate_brain
from arcuate.analyses.brain.arranging import arranged
from arcuate.analyses.brain.encode.options import EncodeOptions
from arcuate.analyses.inputs import Inputs

LAGS, CHANNELS = np.array([-0.1, 0, 0.1, 0.2, 0.3, 0.4]), ["Cz", "Pz", "Oz"]


@pytest.fixture
def epochs(story):
    """Words, their features, and simulated epochs that follow those at 0.3 s."""
    words, features = story(240)
    rng = np.random.default_rng(3)
    values = rng.normal(size=(240, 3, 6))
    values[..., 4] += features.values @ rng.normal(size=(4, 3))
    return (
        words,
        features,
        xr.DataArray(values, {"voxel": CHANNELS, "lag": LAGS}, ("stimulus", "voxel", "lag")),
    )


def as_mne(values, **settings):
    return mne.EpochsArray(
        values.values, mne.create_info(CHANNELS, 10, "eeg"), tmin=-0.1, verbose="error", **settings
    )


def long_table(values):
    table = values.assign_coords(stimulus=np.arange(240) + 1).to_dataframe("amplitude").reset_index()
    return (
        table.rename(columns={"stimulus": "position", "voxel": "channel"})
        .assign(story="tale")
        .sample(frac=1, random_state=0)
    )


WRITERS = {
    "p.npz": lambda values, path: np.savez(path, data=values.values, times=LAGS),
    "turned.npz": lambda values, path: np.savez(path, data=values.values.swapaxes(1, 2), lags=LAGS),
    "p.mat": lambda values, path: savemat(path, {"data": values.values, "times": LAGS}),
    "p.nc": lambda values, path: values.rename(lag="time", voxel="channel").to_netcdf(
        path, engine="h5netcdf"
    ),
    "long.csv": lambda values, path: long_table(values).to_csv(path, index=False),
    "wide.csv": lambda values, path: (
        long_table(values)
        .pivot_table("amplitude", ["story", "position", "lag"], "channel")
        .rename_axis(index={"lag": "time"})
        .to_csv(path)
    ),
    "p-epo.fif": lambda values, path: as_mne(values).save(path, verbose="error"),
}


@pytest.mark.parametrize("name", WRITERS)
def test_every_format_gives_the_same_epochs(name, epochs, tmp_path):
    words, _, values = epochs
    WRITERS[name](values, tmp_path / name)

    (read,) = read_brain(tmp_path / name, words).values()

    assert read.dims == ("lag", "stimulus", "voxel")
    np.testing.assert_allclose(read.lag, LAGS)
    read = read.sel(voxel=CHANNELS) if read.voxel.dtype.kind == "O" else read
    np.testing.assert_allclose(read.transpose(*values.dims), values, rtol=1e-5)


def test_a_bare_array_needs_its_lags(epochs, tmp_path):
    words, _, values = epochs
    np.save(tmp_path / "p.npy", values.values)
    with pytest.raises(InputError, match="rate"):
        read_brain(tmp_path / "p.npy", words)
    np.testing.assert_allclose(read_brain(tmp_path / "p.npy", words, rate=10, start=-0.1)["p"].lag, LAGS)


@pytest.mark.parametrize("with_metadata", [False, True])
def test_rejected_epochs_leave_the_others_with_their_words(with_metadata, epochs):
    words, _, values = epochs
    metadata = words[["story", "position"]].reset_index(drop=True) if with_metadata else None
    kept = as_mne(values, metadata=metadata).drop([2, 7], verbose="error")

    read = read_brain({"p": kept}, words)["p"].transpose(*values.dims).values

    assert np.flatnonzero(np.isnan(read).all(axis=(1, 2))).tolist() == [2, 7]
    np.testing.assert_allclose(read[8:], values[8:], rtol=1e-5)


@pytest.mark.parametrize(
    "analysis", [encode, decode, lambda brain, features, **options: rsa(features, brain, **options)]
)
def test_each_lag_scores_as_it_does_alone_and_the_planted_one_peaks(analysis, epochs):
    _, features, values = epochs

    summary = analysis(values, features, gap=4).summary.set_index("lag")
    alone = analysis(values.sel(lag=0.3).drop_vars("voxel"), features, gap=4).summary

    metric = next(name for name in ("r", "pairwise_accuracy", "rho") if name in summary)
    assert summary[metric].idxmax() == 0.3
    assert summary[metric][0.3] == pytest.approx(alone[metric].item(), abs=1e-3)
    assert summary.p_sweep[0.3] < 0.01


def test_epochs_that_have_only_their_words_go_by_order_where_that_is_certain(epochs):
    words, _, values = epochs
    twice = np.flatnonzero(words.text.to_numpy()[1:] == words.text.to_numpy()[:-1])[0]
    kept = as_mne(values, metadata=pd.DataFrame({"word": words.text.to_numpy()})).drop(
        [twice, 100, 200], verbose="error"
    )

    responses = read_brain({"p": kept}, words)["p"].transpose("stimulus", "voxel", "lag").values

    seen = ~np.isnan(responses[:, 0, 0])
    np.testing.assert_allclose(responses[seen], values.values[seen], atol=1e-6)
    assert not seen[[twice, twice + 1, 100, 200]].any()
    assert seen.sum() > 230
    with pytest.raises(InputError, match="do not say which is meant"):
        read_brain({"p": kept[np.random.default_rng(0).permutation(237)]}, words)


def test_a_start_in_milliseconds_and_eeglabs_order_of_axes_are_named(epochs, tmp_path):
    words, _, values = epochs
    savemat(tmp_path / "S1.mat", {"data": values.values.transpose(1, 2, 0), "times": LAGS * 1000})

    with pytest.raises(InputError, match="cannot begin at -100 s"):
        read_brain({"p": values.values}, words, rate=10, start=-100)
    with pytest.raises(InputError, match="stimuli first"):
        read_brain(tmp_path / "S1.mat", words)


def test_mne_objects_go_straight_in(epochs):
    _, features, values = epochs
    np.testing.assert_allclose(
        encode(as_mne(values), features).summary.r, encode(values, features).summary.r, atol=1e-4
    )


def test_cutting_equals_mne(story):
    words, features = story(100)
    words["onset"] = words.onset.round(2)
    values = np.random.default_rng(0).normal(size=(3, 4500))
    raw = mne.io.RawArray(values, mne.create_info(CHANNELS, 100, "eeg"), verbose="error")
    raw.set_annotations(mne.Annotations([words.onset.iloc[50] + 0.19], [0.02], "BAD_blink"))
    brain = read_brain(raw, words, centre_runs=False)

    cut = arranged(
        Inputs.of_features(features.values, brain), EncodeOptions(lags=[0, 0.2], window=0.05)
    ).brain["participant-1"]

    events = np.column_stack([np.rint(words.onset * 100), np.zeros(100), np.ones(100)]).astype(int)
    expected = mne.Epochs(raw, events, tmin=0.18, tmax=0.22, baseline=None, preload=True, verbose="error")
    np.testing.assert_allclose(
        cut.sel(lag=0.2)[expected.selection], expected.get_data().mean(axis=2), atol=1e-5
    )
    assert np.isnan(cut[:, 50]).all()


def test_a_simulated_recording_gives_back_its_lag_and_layer(story, tmp_path):
    _, features = story(500)
    layers = xr.concat(
        [features.copy(data=np.random.default_rng(9).normal(size=features.shape)), features],
        pd.Index([0, 1], name="layer"),
    )
    brain = simulate_brain(features, participants=3, voxels=5, noise=2, rate=50, delay=0.3)

    result = encode(brain, layers, lags="-0.2:0.8:0.1")

    peak = result.summary.loc[result.summary.r.idxmax()]
    assert (peak.lag, peak.layer) == (0.3, 1)
    assert (result.summary.p_sweep[result.summary.layer == 0] > 0.05).all()
    assert "with its peak at 0.3 s" in result.page().findings[0]
    save(result, tmp_path / "out")
    assert (tmp_path / "out" / "figures" / "layers-by-lags.png").is_file()


def test_overlapping_epochs_are_never_on_both_sides_of_a_fold(epochs):
    words, features, values = epochs
    gap = encode(values.assign_coords(lag=LAGS * 6), features).participants.gap.min()

    onsets = words.onset.to_numpy()
    assert (onsets[gap + 1 :] - onsets[: -gap - 1]).min() >= 3


def test_lags_choose_among_epochs(epochs):
    _, features, values = epochs
    chosen = encode(values, features, lags=[0.3], window=0.2, gap=0).summary
    mean = encode(values.sel(lag=slice(0.15, 0.45)).mean("lag"), features, region="none", gap=0).summary

    assert chosen.r.item() == pytest.approx(mean.r.item(), abs=1e-5)
    with pytest.raises(InputError, match=r"run from -0\.1 to 0\.4"):
        encode(values, features, lags=[0.9])


def test_null_epochs_rarely_pass_the_correction(story):
    _, features = story(160)
    passed = 0
    for seed in range(40):
        values = xr.DataArray(
            np.random.default_rng(seed).normal(size=(6, 160, 3)), {"lag": LAGS}, ("lag", "stimulus", "voxel")
        )
        summary = encode(values, features, controls="none").summary
        passed += ((summary.p_sweep < 0.05) & (summary.r > 0)).any()
    assert passed <= 4


def test_real_files_of_mne_and_eeglab(real_data, spoken):
    (epochs,) = read_brain(real_data / "formats/mne/preproc_S1-epo.fif").values()
    (raw,) = read_brain(real_data / "formats/eeglab/eeglab_data.set", read_words(spoken())).values()

    assert (epochs.sizes["lag"], epochs.sizes["voxel"]) == (501, 31)
    assert np.isfinite(epochs.values).all(axis=(0, 2)).sum() == 33
    assert raw.time.values[1] == 1 / 128
