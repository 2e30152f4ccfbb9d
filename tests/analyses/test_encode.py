import nibabel
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from himalaya.kernel_ridge import KernelRidgeCV
from scipy import stats
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV, GroupKFold, KFold

import arcuate
from arcuate import InputError, encode
from arcuate.numerics.encoding import encode_voxels
from arcuate.numerics.folds import nested_folds, splitter_split
from arcuate.numerics.ridge.choice import ridge_for_columns

ALPHAS = np.array([0.1, 10.0, 100.0, 1e4])


def related(n_stimuli, n_units, n_voxels, seed=0):
    rng = np.random.default_rng(seed)
    vectors = rng.normal(2, size=(n_stimuli, n_units)) * np.linspace(3, 0.2, n_units)
    signal = stats.zscore(vectors @ rng.normal(size=(n_units, n_voxels)))
    return signal * np.linspace(0, 3, n_voxels) + rng.normal(5, size=(n_stimuli, n_voxels)), vectors


def texts_of(lengths):
    return [" ".join([f"w{row:03}"] * length) for row, length in enumerate(lengths)]


@pytest.mark.parametrize("n_units", [4, 44, 90], ids=["thin", "near square", "wide"])
def test_every_voxel_equals_its_own_nested_scikit_learn(n_units):
    brain, vectors = related(50, n_units, 4)
    groups, cv = np.random.default_rng(1).integers(0, 14, 50), GroupKFold(4)
    search = GridSearchCV(Ridge(), {"alpha": ALPHAS}, cv=cv, scoring="neg_mean_squared_error")
    expected = []
    for voxel in brain.T:
        r, errors, alphas = 0, np.zeros(2), []
        for train, test in cv.split(vectors, groups=groups):
            predicted = search.fit(vectors[train], voxel[train], groups=groups[train]).predict(vectors[test])
            r += stats.pearsonr(predicted, voxel[test]).statistic * len(test) / 50
            errors += len(test) * np.var([voxel[test] - predicted, voxel[test]], axis=1)
            alphas.append(search.best_params_["alpha"])
        expected.append([r, 1 - errors[0] / errors[1], np.median(alphas)])

    result = encode(brain, vectors, cv=cv, groups=groups, alphas=ALPHAS, standardize=False)

    np.testing.assert_allclose(result.voxels[["r", "r2", "alpha"]], expected, rtol=1e-6, atol=1e-5)
    np.testing.assert_allclose(
        result.scores[["r", "r2"]], np.mean(expected, axis=0, keepdims=True)[:, :2], atol=1e-5
    )


def test_predictions_equal_himalayas():
    brain, vectors = related(64, 80, 600)
    folds = nested_folds(64, splitter_split(KFold(4), np.arange(64)), resplit=True)
    ridge = ridge_for_columns(vectors - vectors.mean(axis=0), folds, ALPHAS, n_columns=600)

    predictions = encode_voxels(ridge, (brain - brain.mean(axis=0)).astype(np.float32))[0].predictions

    for fold in folds:
        peer = KernelRidgeCV(ALPHAS, cv=KFold(4), fit_intercept=True, warn=False).fit(
            vectors[fold.train], brain[fold.train]
        )
        ours = predictions[fold.test] + brain[fold.train].mean(axis=0)
        same = np.isclose(ours, peer.predict(vectors[fold.test]), atol=1e-3).all(axis=0)
        assert same.mean() > 0.99  # two penalties can tie within float32


def test_pure_noise_has_a_mean_r_of_zero():
    rng = np.random.default_rng(2)
    result = encode(rng.normal(10_000, size=(64, 3000)), rng.normal(size=(64, 30)), groups=np.arange(64) // 4)
    assert abs(result.scores.r.item()) < 0.01


def test_real_regions_are_predicted_and_shuffled_rows_are_not(real_data):
    brain = arcuate.read_brain(real_data / "brain" / "tuckute-regions" / "bold_response_LH.csv")
    vectors = arcuate.embed("google/bert_uncased_L-2_H-128_A-2", brain.stimuli).values
    features = {"real": vectors, "shuffled": np.random.default_rng(0).permutation(vectors)}

    r = encode(brain, features, controls="none", cv=4).scores.groupby("model").r

    assert r.min()["real"] > 0.12
    assert abs(r.mean()["shuffled"]) < 0.07


def test_knowing_only_passages_scores_chance(labelled):
    rng, passages = np.random.default_rng(3), np.arange(96) // 4
    brain, vectors = (
        2 * rng.normal(size=(24, size))[passages] + rng.normal(size=(96, size)) for size in (800, 60)
    )
    features = labelled(vectors, passage=passages)

    assert abs(encode(brain, features).scores.r.item()) < 0.03
    assert encode(brain, features, cv=KFold(8, shuffle=True, random_state=0)).scores.r.item() > 0.5


def test_permutations_reject_null_data_one_time_in_twenty_and_a_huge_effect_always():
    rng, passages = np.random.default_rng(4), np.repeat(np.arange(12), [3, 4] * 6)

    def clustered(size):
        return rng.normal(size=(42, size)) + 1.5 * rng.normal(size=(12, size))[passages]

    vectors = clustered(5)
    brain = {"signal": 2 * vectors, "partial": np.where(passages[:, None] == 0, np.nan, 4 * vectors)}
    brain |= {str(number): clustered(1) for number in range(400)}

    p = encode(brain, vectors, groups=passages, cv=3, permutations=19).scores.p

    assert p[:2].tolist() == [0.05, 0.05]
    assert 0.02 < (p[2:] <= 0.05).mean() < 0.08


def test_chunks_batches_and_torch_change_nothing(monkeypatch):
    brain, vectors = related(40, 6, 30)
    people = {"A": brain[:, :13], "B": brain[:, 13:]}
    expected = encode(people, vectors, cv=4, permutations=4)
    monkeypatch.setattr("arcuate.numerics.ridge.columns.FEWEST_COLUMNS", 5)
    monkeypatch.setattr("arcuate.numerics.ridge.columns.CHUNK_VALUES", 1)
    monkeypatch.setattr("arcuate.numerics.ridge.columns.OPERATORS_BYTES", 1)
    monkeypatch.setattr("arcuate.numerics.arrays.CACHED_VALUES", 1)
    monkeypatch.setattr("arcuate.numerics.arrays.FEWEST_CACHED_COLUMNS", 4)
    monkeypatch.setattr("arcuate.analyses.brain.encode.fit.FEWEST_IN_SLAB", 7)
    monkeypatch.setattr("arcuate.analyses.brain.encode.fit.RESPONSES_BYTES", 1)

    for device in ("cpu", "cpu:0"):
        found = encode(people, vectors, cv=4, permutations=4, device=device)
        pd.testing.assert_frame_equal(found.scores, expected.scores, atol=1e-5)


def test_the_best_layer_is_found_but_gains_nothing_from_noise(labelled):
    rng = np.random.default_rng(5)
    layers = labelled(rng.normal(size=(20, 60, 3)), dims=("layer",), layer=np.arange(20))
    noise = {str(number): rng.normal(size=(60, 1)) for number in range(60)}

    null = encode(noise, layers, cv=4)
    real = encode(layers.values[7] + rng.normal(size=(60, 3)), layers, cv=4)

    assert null.scores.groupby("participant").r.max().mean() > 0.2
    assert abs(null.best.r.item()) < 0.06
    assert real.best_layers[["layer", "share"]].values.tolist() == [[7, 1]]
    assert real.best.r.item() == pytest.approx(real.summary.r[7])


def test_decode_chooses_each_participants_layer_on_the_others(labelled):
    rng = np.random.default_rng(6)
    layers = labelled(rng.normal(size=(4, 40, 3)), dims=("layer",), layer=np.arange(4))
    brain = {"ABCD"[at]: layers.values[layer] + at + 1 for at, layer in enumerate([1, 1, 1, 2])}

    result = arcuate.decode(brain, layers, cv=4)

    assert result.best["rank"].item() == pytest.approx(result.summary["rank"][1])
    assert arcuate.decode(brain["A"], layers, cv=4).best.empty


def test_known_shares_of_variance_are_recovered(labelled):
    """Length explains 30% and the model another 30%; the model also knows length."""
    rng = np.random.default_rng(7)
    lengths, meaning = rng.integers(3, 15, 400), rng.normal(size=(400, 10))
    features = labelled(np.column_stack([meaning, lengths]), text=texts_of(lengths))
    of_length, of_meaning = stats.zscore(lengths)[:, None], stats.zscore(meaning @ rng.normal(size=(10, 40)))
    brain = {
        "both": 0.3**0.5 * (of_length + of_meaning) + 0.4**0.5 * rng.normal(size=(400, 40)),
        "length": of_length + rng.normal(size=(400, 40)),
    }

    result = encode(brain, features, beyond="controls", cv=4)

    assert result.scores.r2.tolist() == pytest.approx([0.6, 0.5], abs=0.035)
    assert result.scores.unique_r2.tolist() == [pytest.approx(0.3, abs=0.03), pytest.approx(0, abs=0.01)]
    assert result.controls.r2.item() == pytest.approx(0.4, abs=0.02)


def test_two_columns_are_not_drowned_by_many(labelled):
    rng = np.random.default_rng(8)
    few = rng.normal(size=(120, 2))
    brain = few @ rng.normal(size=(2, 30)) + rng.normal(size=(120, 30))

    scores = encode(brain, {"many": rng.normal(size=(120, 768)), "few": few}, beyond="few", cv=4).scores

    assert scores.unique_r2[0] == pytest.approx(0, abs=0.015)
    assert np.isnan(scores.unique_r2[1])


def test_a_known_ceiling_is_recovered_from_repetitions(tmp_path):
    rng, stimuli = np.random.default_rng(9), [f"Sentence {row}." for row in range(300)]
    vectors = rng.normal(size=(300, 3))
    signal = stats.zscore(vectors @ rng.normal(size=(3, 8)))
    trials = pd.DataFrame(np.tile(signal, (2, 1)) + 2**0.5 * rng.normal(size=(600, 8))).add_prefix("v")
    trials.assign(text=stimuli * 2, repetition=np.repeat([1, 2], 300)).to_csv(
        tmp_path / "trials.csv", index=False
    )

    result = encode(arcuate.read_brain(tmp_path / "trials.csv"), vectors, region="none")

    halves = stats.pearsonr(trials[:300], trials[300:]).statistic
    np.testing.assert_allclose(result.voxels.reliability, 2 * halves / (1 + halves), atol=0.02)
    assert result.summary.ceiling.item() == pytest.approx(0.5**0.5, abs=0.03)
    assert result.summary.r_normalised.item() == pytest.approx(1, abs=0.05)
    assert "r_normalised" not in result.voxels


def test_agreement_needs_shared_regions_and_divides_nothing():
    rng = np.random.default_rng(10)
    vectors = rng.normal(size=(60, 3))
    values = vectors[:, :1] + rng.normal(size=(3, 60, 4))
    coords = {"region": ("voxel", ["a", "a", "b", ""])}
    brain = {
        name: xr.DataArray(one, dims=("stimulus", "voxel"), coords=coords)
        for name, one in zip("PQR", values, strict=True)
    }

    result, unshared = encode(brain, vectors, cv=4), encode(values[0], vectors, cv=4)

    others = stats.zscore(values[1:, :, :2], axis=1).mean(axis=(0, 2))
    assert result.scores.region[:3].tolist() == ["a", "b", "(no region)"]
    assert result.scores.agreement[0] == pytest.approx(
        stats.pearsonr(values[0, :, :2].T, others[None], axis=1).statistic.mean(), abs=1e-5
    )
    assert result.scores.r_normalised.isna().all()
    assert "give no noise ceiling" in unshared.page().findings[-1]


def test_maps_are_float32_on_the_integer_masks_grid(tmp_path):
    rng, affine = np.random.default_rng(11), np.diag([2.0, 2.0, 3.0, 1.0])
    affine[:3, 3] = [-5, 7, 1]
    vectors, volumes = rng.normal(size=(40, 2)), rng.normal(size=(5, 6, 4, 40))
    volumes[1, 2, 3] = vectors[:, 0]
    mask = np.ones((5, 6, 4), dtype=np.int8)
    mask[0] = 0
    nibabel.Nifti1Image(volumes, affine).to_filename(tmp_path / "betas.nii.gz")
    nibabel.Nifti1Image(mask, affine).to_filename(tmp_path / "mask.nii.gz")
    brain = arcuate.read_brain(tmp_path / "betas.nii.gz", mask=tmp_path / "mask.nii.gz")

    arcuate.save(encode(brain, vectors, cv=4), tmp_path / "out")

    (image,) = map(nibabel.load, tmp_path.glob("out/maps/*_r.nii.gz"))
    assert (image.get_data_dtype(), image.affine.tolist()) == (np.float32, affine.tolist())
    assert np.unravel_index(np.nanargmax(image.get_fdata()), image.shape) == (1, 2, 3)
    assert np.array_equal(np.isnan(image.get_fdata()), mask == 0)
    assert (tmp_path / "out" / "figures" / "map-1.png").exists()


def test_the_cheap_controls_count_words_characters_and_places():
    stimuli = pd.DataFrame({"text": ["A b.", "Cc d e.", "F.", "G h."], "passage": ["x", "y", "x", "y"]})
    controls, counts = arcuate.control_features(stimuli), [[2, 4], [3, 7], [1, 2], [2, 4]]
    assert np.allclose(controls["length"], np.hstack([counts, np.log(counts)]))
    assert controls["position"].values.tolist() == [[1, 1, 0], [1, 1, 0], [2, 0, 1], [2, 0, 1]]
    assert arcuate.control_features(["aa", "bb"]) == {}


def test_controls_stand_apart_from_the_models_scores(labelled):
    rng = np.random.default_rng(12)
    lengths = rng.integers(3, 15, 48)
    brain, features = (
        lengths[:, None] + rng.normal(size=(48, 5)),
        labelled(rng.normal(size=(48, 4)), text=texts_of(lengths)),
    )

    for analysis, metric, verdict in [
        (encode, "r", "The model is not clearly ahead of every control"),
        (arcuate.decode, "pairwise_accuracy", "is not clearly decoded beyond them"),
    ]:
        shown, hidden = (
            analysis(brain, features, controls=controls, permutations=3) for controls in ("length", "none")
        )
        pd.testing.assert_frame_equal(shown.scores, hidden.scores)
        assert shown.controls[metric].item() > 0.65
        assert hidden.controls.empty
        assert verdict in " ".join(shown.page().details)


def test_refusals_say_why():
    brain, vectors = related(16, 3, 2)
    with pytest.raises(InputError, match="a correlation needs 3"):
        encode(brain, vectors)
    with pytest.raises(InputError, match="needs controls"):
        encode(brain, vectors, cv=4, beyond="controls")
    with pytest.raises(InputError, match="made from a transformer"):
        encode(brain, vectors, cv=4, controls="all")


def test_all_controls_follow_the_first_transformer():
    texts = [
        f"The {animal} {verb}."
        for animal in ("cat", "old dog", "bird", "young horse")
        for verb in ("ran", "slept well", "ate")
    ]
    features = arcuate.embed("distilbert/distilgpt2", texts, layers=[1, 2])
    surprisal = arcuate.surprisal("distilbert/distilgpt2", texts).sentences.surprisal.to_numpy()

    controls = encode(surprisal, features, cv=3, controls="all").controls.set_index("model")

    assert list(controls.index) == [
        f"{name} (control)" for name in ("length", "static", "untrained", "surprisal")
    ]
    assert controls.r["surprisal (control)"] > 0.99
