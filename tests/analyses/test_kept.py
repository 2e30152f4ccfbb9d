"""What `encode` keeps on request, and `decode`'s examples, against scikit-learn."""

import nibabel
import numpy as np
import pytest
import xarray as xr
from sklearn.linear_model import Ridge
from sklearn.metrics.pairwise import cosine_similarity
from sklearn.model_selection import KFold, cross_val_predict

import arcuate
from arcuate import InputError, decode, encode

BOTH = ["predictions", "weights"]


@pytest.fixture(scope="module")
def data(labelled):
    rng = np.random.default_rng(0)
    vectors = 3 + rng.normal(size=(2, 40, 5))
    responses = 100 + 7 * (vectors[1] @ rng.normal(size=(5, 6)) + rng.normal(size=(40, 6)))
    places = dict(zip("ijk", np.unravel_index(np.arange(6), (1, 2, 3)), strict=True)) | {
        "region": ["a", "b"] * 3
    }
    brain = labelled(responses, "voxel").assign_coords({name: ("voxel", own) for name, own in places.items()})
    features = labelled(
        vectors, dims=["layer"], layer=[2, 4], text=[f"text {number}" for number in range(40)]
    )
    return brain.assign_attrs(affine=np.diag([2.0, 2, 2, 1]), grid=(2, 2, 3)), features


def test_held_out_predictions_and_weights_equal_scikit_learn(data, tmp_path):
    brain, features = data
    models = {"deep": features, "narrow": features[0, :, :2].drop_vars("layer")}
    result = encode({"ann": brain}, models, cv=KFold(4), alphas=[3], standardize=False, keep=BOTH)
    loaded = arcuate.load(arcuate.save(result, tmp_path))
    for model, at in [("deep", {"layer": 2}), ("deep", {"layer": 4}), ("narrow", {})]:
        vectors = models[model].sel(at).values
        expected = cross_val_predict(Ridge(3), vectors, brain.values, cv=KFold(4))
        np.testing.assert_allclose(result.predictions[model]["ann"].sel(at), expected, atol=1e-3)
        weights = Ridge(3).fit(vectors, brain.values).coef_.T
        np.testing.assert_allclose(result.weights[model]["ann"].sel(at), weights, atol=1e-4)
        for kind in BOTH:
            xr.testing.assert_identical(
                getattr(loaded, kind)[model]["ann"], getattr(result, kind)[model]["ann"]
            )
    image = nibabel.load(next(tmp_path.glob("maps/weights_*deep*")))
    np.testing.assert_array_equal(
        image.get_fdata()[0].reshape(6, 5).T, result.weights["deep"]["ann"].sel(layer=4)
    )
    assert np.isnan(image.get_fdata()[1]).all()
    assert isinstance(arcuate.load(next(tmp_path.glob("weights/*.nc"))), arcuate.EncodeResult)


def test_with_test_the_weights_are_those_that_made_the_predictions(data):
    brain, features = data
    result = encode({"ann": brain}, {"one": features[1]}, test=np.arange(40) >= 30, cv=3, gap=0, keep=BOTH)
    predictions, weights = result.predictions["one"]["ann"].values, result.weights["one"]["ann"].values
    assert np.isnan(predictions[:30]).all()
    expected = (features[1, 30:].values - features[1, :30].values.mean(axis=0)) @ weights + brain.values[
        :30
    ].mean(axis=0)
    np.testing.assert_allclose(predictions[30:], expected, atol=1e-3)


def test_the_command_keeps_them_too(data, command, tmp_path):
    brain, features = data
    np.save(tmp_path / "ann.npy", brain.values)
    inputs = "--brain", tmp_path / "ann.npy", "--features", arcuate.save(features, tmp_path / "features.nc")
    done = command("encode", *inputs, "--keep", *BOTH, "--out", tmp_path / "out")
    assert done.status == 0, done.err
    found, expected = arcuate.load(tmp_path / "out"), encode({"ann": brain.values}, features, keep=BOTH)
    for kind in BOTH:
        (ours,), (theirs,) = (getattr(one, kind).values() for one in (found, expected))
        np.testing.assert_allclose(ours["ann"], theirs["ann"], atol=1e-3)
    assert 'Did you mean "weights"' in command("encode", *inputs, "--keep", "weight").err


def test_an_image_takes_one_further_dimension(data):
    brain = data[0]
    assert arcuate.as_image(brain[0]).get_fdata()[0, 1, 2] == pytest.approx(brain.values[0, 5])
    assert arcuate.as_image(brain).shape == (2, 2, 3, 40)
    for array, message in [
        (brain.expand_dims(lag=2), "one dimension beside"),
        (brain.drop_vars("i"), "no places"),
    ]:
        with pytest.raises(InputError, match=message):
            arcuate.as_image(array)


def test_a_map_is_saved_in_the_format_of_the_responses(data, tmp_path):
    brain, features = data
    on_surface = brain.drop_vars(list("ijk")).assign_coords(
        structure=("voxel", ["cortex_left"] * 6), vertex=("voxel", [9, 0, 1, 2, 3, 4])
    )
    on_surface = on_surface.drop_attrs().assign_attrs(format="gifti", vertices={"cortex_left": 10})
    encoder = arcuate.load(
        arcuate.save(arcuate.train_encoder({"ann": on_surface}, features[1]), tmp_path / "model")
    )
    weights = encoder.weights["ann"][2]
    (path,) = arcuate.save_map(weights, tmp_path / "unit")
    assert path.name == "unit_hemi-L.func.gii"
    np.testing.assert_array_equal(nibabel.load(path).agg_data()[[9, 0, 1, 2, 3, 4]], weights)
    assert arcuate.save_map(brain[0], tmp_path / "first") == [tmp_path / "first.nii.gz"]
    for array, message in [(weights, "is there already"), (encoder.weights["ann"], "Select one unit")]:
        with pytest.raises(InputError, match=message):
            arcuate.save_map(array, tmp_path / "unit")


@pytest.mark.parametrize("n_voxels", [6, 90])
def test_the_examples_are_the_nearest_of_their_fold(n_voxels, data):
    vectors, responses = data[1][1], np.random.default_rng(1).normal(size=(40, n_voxels))
    result = decode(responses, vectors, cv=KFold(4), alphas=[2], standardize=False)
    predictions = cross_val_predict(Ridge(2), responses, vectors.values, cv=KFold(4))
    assert result.examples.stimulus.nunique() == 5
    for stimulus, rows in result.examples.groupby("stimulus", observed=True):
        in_fold = np.arange(40) // 10 == int(stimulus[1:]) // 10
        centre = vectors.values[~in_fold].mean(axis=0)
        (cosines,) = cosine_similarity(
            [predictions[int(stimulus[1:])] - centre], vectors.values[in_fold] - centre
        )
        assert list(rows.candidate) == list(vectors.stimulus.values[in_fold][np.argsort(-cosines)[:3]])
    shown = [
        block.frame
        for section in result.page().sections
        for block in section.blocks
        if hasattr(block, "frame")
    ]
    assert any(
        list(frame) == ["Stimulus", "Nearest", "Second", "Third"] and len(frame) == 5 for frame in shown
    )
