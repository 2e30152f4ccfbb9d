import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from numpy.testing import assert_allclose
from scipy.ndimage import gaussian_filter
from scipy.spatial.distance import cdist, squareform
from sklearn.model_selection import KFold

from arcuate import InputError, decode, read_brain, rsa
from arcuate.analyses.brain.rsa.repetitions import crossvalidated_gram
from arcuate.numerics.crossvalidated import Repetitions
from arcuate.numerics.dissimilarity import squared_distances

N, GRID = 48, (4, 5, 3)
AFFINE = np.array([[0, -2.0, 0, 7], [2, 0, 0, 1], [0, 0, 3.5, 0], [0, 0, 0, 1]])
CENTRES = [0, 22, 37]
# Made by benchmarks/bench_searchlight.py --references, with rsatoolbox 0.3.2.
RSATOOLBOX = json.loads(Path(__file__).with_name("rsatoolbox.json").read_text())


def simulated(drift=0.0):
    rng = np.random.default_rng(3)
    vectors = rng.normal(size=(2, N, 6))
    volumes = (vectors[0] @ rng.normal(size=(6, 60)) / 4 + rng.normal(size=(N, 60))).reshape(N, *GRID)
    volumes += drift * (
        gaussian_filter(rng.normal(size=volumes.shape), (1.5, 0, 0, 0))
        + np.multiply.outer(np.linspace(-1, 1, N), rng.normal(size=GRID))
    )
    return volumes + 50, xr.DataArray(vectors, {"layer": [0, 1]}, ("layer", "stimulus", "unit"))


def sphere(responses, centre, radius):
    places = np.column_stack([responses[axis] for axis in "ijk"]) @ AFFINE[:3, :3].T
    return responses.isel(voxel=cdist(places[[centre]], places)[0] <= radius)


def at(result, centre, metric):
    return result.voxels[metric][result.voxels.voxel == centre].to_numpy()


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"method": "pearson"},
        {"distance": "correlation", "standardize": False},
        {"distance": "cosine", "standardize": False, "method": "pearson"},
        {"distance": "euclidean"},
        {"gap": 2, "drift": 4},
    ],
    ids=str,
)
def test_a_sphere_of_rsa_equals_rsa_on_its_voxels(placed, options):
    options = dict(options)
    volumes, features = simulated(options.pop("drift", 0))
    responses = placed(volumes, AFFINE, passage=np.arange(N) // 2)
    features = features.assign_coords(passage=("stimulus", np.arange(N) // 2))

    result = rsa(features, responses, searchlight=4.0, **options)

    for centre in CENTRES:
        alone = rsa(features, sphere(responses, centre, 4.0), **options)
        assert bool(alone.participants.reach.item()) == ("gap" in options)
        if alone.participants.reach.item() or not result.participants.reach.item():
            assert_allclose(at(result, centre, "rho"), alone.scores.rho, atol=1e-5)


@pytest.mark.parametrize("method", ["spearman", "pearson"])
def test_a_searchlight_equals_rsatoolbox(placed, method):
    rng = np.random.default_rng(0)
    volumes, vectors = rng.normal(size=(40, 3, 3, 3)), rng.normal(size=(40, 5))
    options = {"distance": "correlation", "standardize": False, "shuffle": True}

    voxels = rsa(vectors, placed(volumes), searchlight=4.5, method=method, **options).voxels

    assert_allclose(voxels.rho, RSATOOLBOX[method], atol=1e-5)


@pytest.mark.parametrize("noise", ["full", "diagonal", "none"])
@pytest.mark.parametrize("n_voxels", [4, 30])
def test_crossvalidated_distances_equal_rsatoolbox(noise, n_voxels):
    rng = np.random.default_rng(0)
    trials = rng.normal(size=(18, n_voxels)) + rng.normal(size=(18, 1)) * rng.uniform(1, 3, n_voxels)
    stimulus, run = np.tile(np.arange(6), 3), np.repeat(np.arange(3), 6)

    distances = squared_distances(crossvalidated_gram(Repetitions(stimulus, run), trials, noise)) / n_voxels

    assert_allclose(squareform(distances, checks=False), RSATOOLBOX[f"{noise} {n_voxels}"], atol=1e-9)


def test_crossvalidated_distances_of_noise_are_zero_in_an_uneven_design():
    rng = np.random.default_rng(1)
    stimulus, run = (
        np.r_[np.tile(np.arange(8), 2), 0, 1, 1],
        np.r_[rng.integers(2, size=8), 2 + rng.integers(2, size=8), 0, 3, 4],
    )
    trials = rng.normal(size=(len(run), 40_000)) + 2 * rng.normal(size=(5, 40_000))[run]
    repetitions = Repetitions(stimulus, run)

    assert np.abs(squared_distances(repetitions.gram(trials)) / 40_000).max() < 0.15


def test_crossnobis_takes_shuffled_trials_and_runs_in_spheres(files):
    rng, ids = np.random.default_rng(2), [f"s{n}" for n in range(20)]
    vectors = rng.normal(size=(20, 3))
    shown = np.concatenate([rng.permutation(20) for _ in range(3)])
    trials = vectors[shown] @ rng.normal(size=(3, 12)) + rng.normal(size=(60, 12))
    files.nifti("r/P.nii", trials.T.reshape(2, 2, 3, 60))
    pd.DataFrame({"stimulus": np.take(ids, shown), "run": np.repeat([1, 2, 3], 20)}).to_csv(
        files.place("r/P.csv"), index=False
    )
    features = xr.DataArray(vectors[::-1], {"stimulus": ids[::-1]}, ("stimulus", "unit"))

    result = rsa(
        features,
        read_brain(files.place("r"), centre_runs=False),
        distance="crossnobis",
        method="pearson",
        standardize=False,
        searchlight=30,
    )

    gram = crossvalidated_gram(Repetitions(shown, np.repeat(np.arange(3), 20)), trials, "full")
    ours, theirs = (
        squareform(own, checks=False) for own in (squared_distances(gram), cdist(vectors, vectors) ** 2)
    )
    assert_allclose(
        [result.scores.rho.item(), *result.voxels.rho], np.corrcoef(ours, theirs)[0, 1], atol=1e-6
    )
    assert "cross-validated" in result.page().methods
    with pytest.raises(InputError, match="repeated"):
        rsa(vectors, trials[:20], distance="crossnobis")


@pytest.mark.parametrize(
    ("radius", "options"),
    [(4.0, {}), (4.0, {"alphas": [30.0]}), (20.0, {"gap": 2}), (2.0, {"cv": KFold(3), "beyond": "size"})],
    ids=["nested", "one penalty", "wide with gaps", "splitter and covariate"],
)
def test_a_spheres_decoder_equals_decode_on_its_voxels(placed, radius, options):
    volumes, features = simulated()
    features[:, 1] = features[:, 0]  # which must tie
    features = features.assign_coords(size=("stimulus", features.values[0, :, 0] + np.arange(N) % 3))
    responses, options = placed(volumes, AFFINE), {"cv": 4, "gap": 0, "controls": "none"} | options

    result = decode(responses, features, searchlight=radius, **options)

    for centre in CENTRES:
        alone = decode(sphere(responses, centre, radius), features, **options).scores.pairwise_accuracy
        assert_allclose(at(result, centre, "pairwise_accuracy"), alone, atol=1e-6)


def test_what_lies_outside_the_mask_changes_no_sphere(files):
    volumes, features = simulated()
    inside = np.ones(GRID, dtype=np.uint8)
    inside[0] = 0
    mask, found = files.nifti("mask.nii", inside, AFFINE), []
    for outside in (0, 1e6):
        volumes[:, 0] = outside * np.random.default_rng(0).random(volumes[:, 0].shape)
        brain = read_brain(files.nifti("P.nii", np.moveaxis(volumes, 0, 3), AFFINE), mask=mask)
        found.append(rsa(features, brain, searchlight=4.0).voxels)

    pd.testing.assert_frame_equal(*found)
    assert found[0].i.min() == 1


def test_responses_that_tie_keep_their_middle_ranks(placed):
    volumes, features = simulated()
    responses = placed((volumes > 50).astype(float), AFFINE)

    result = rsa(features, responses, searchlight=2.0, distance="euclidean", shuffle=True)

    alone = rsa(features, sphere(responses, 22, 2.0), distance="euclidean", shuffle=True)
    assert_allclose(at(result, 22, "rho"), alone.scores.rho, atol=1e-6)


def test_a_searchlight_that_cannot_be_is_refused(placed):
    volumes, features = simulated()
    responses = placed(volumes)
    for brain, radius, message in [
        (responses.values, 6, "voxels of a volume"),
        (responses.drop_attrs(), 6, "size of the voxels"),
        (responses, 2, "only its centre"),
        (responses, -1, "radius in millimetres"),
        (None, 6, "against a brain"),
    ]:
        with pytest.raises(InputError, match=message):
            rsa(features, brain, searchlight=radius)
