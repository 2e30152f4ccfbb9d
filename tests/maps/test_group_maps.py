import nibabel
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from nibabel import cifti2
from nilearn.mass_univariate import permuted_ols
from numpy.testing import assert_allclose, assert_array_equal
from scipy.ndimage import gaussian_filter1d
from scipy.stats import false_discovery_control

import arcuate
from arcuate import decode, encode, read_brain, rsa
from arcuate.analyses.brain.maps import pictures
from arcuate.numerics.map_tests import fdr_p, flipped_map_p, permuted_map_p
from arcuate.numerics.permutation import group_shifts

N, GRID = 64, (6, 5, 4)
VECTORS = np.random.default_rng(0).normal(size=(N, 3))
QUICK = {"cv": 4, "controls": "none", "shuffle": True}


def responses(seed, planted, strength=1.0):
    """Shape (N, *planted.shape), with a code of the vectors where `planted` is true."""
    rng = np.random.default_rng([1, seed])
    weights = rng.normal(size=(3, planted.size))
    signal = VECTORS @ (weights / np.linalg.norm(weights, axis=0)) * planted.ravel()
    return (strength * signal + rng.normal(size=signal.shape)).reshape(N, *planted.shape)


def block():
    planted = np.zeros(GRID, dtype=bool)
    planted[1:3, 2:4, 1:3] = True
    return planted


def test_a_planted_cluster_is_found_in_a_volume_over_whoever_has_each_voxel(files):
    for seed in range(4):
        volumes = responses(seed, block())
        volumes[:, :seed] = 0
        files.nifti(f"r/P{seed}.nii", np.moveaxis(volumes, 0, 3))

    result = encode(read_brain(files.place("r")), VECTORS, permutations=99, **QUICK)
    out = arcuate.save(result, files.place("out")).parent

    group, by_place = (
        result.group_map.set_index(["i", "j", "k"]).sort_index(),
        result.voxels.groupby(["i", "j", "k"]).r,
    )
    assert_allclose(group.r, by_place.mean(), atol=1e-6)
    assert_array_equal(group.n_participants, by_place.size())
    image = nibabel.load(out / "maps/group_features_r_thresholded.nii.gz")
    assert_array_equal(np.isfinite(image.get_fdata()), block())
    assert_array_equal(image.affine, files.affine)
    (cluster,) = result.clusters.query("participant == 'group'").to_dict("records")
    peak = group.r.idxmax()
    assert (cluster["size"], cluster["volume_mm3"], cluster["p_familywise"]) == (8, 8 * 27, 0.01)
    assert [cluster[axis] for axis in "xyz"] == list(nibabel.affines.apply_affine(files.affine, peak))
    assert "in 8 of 120 voxels" in " ".join(str(result).split())
    assert (out / "figures/map-1.png").exists()
    assert "in 8 of 120 voxels" in " ".join(str(arcuate.load(out)).split())


@pytest.mark.parametrize("kind", ["gifti", "cifti"])
def test_planted_clusters_are_found_on_a_surface_and_saved_as_they_came(files, kind):
    planted = np.zeros((2, 8, 8), dtype=bool)
    planted[1, 1:3, 1:4] = planted[1, 6, 5:7] = True
    sides = [
        cifti2.BrainModelAxis.from_surface(np.arange(1, 64), 64, side)
        for side in ("CortexLeft", "CortexRight")
    ]
    columns = (
        sides[0]
        + sides[1]
        + cifti2.BrainModelAxis.from_mask(np.ones((1, 1, 2)), "thalamus_left", files.affine)
    )
    for seed in range(3):
        values = responses(seed, planted).reshape(N, 2, 64)
        if kind == "cifti":
            files.cifti(
                f"r/P{seed}.dscalar.nii",
                np.c_[values[:, 0, 1:], values[:, 1, 1:], values[:, 0, 0], np.zeros(N)],
                columns,
            )
        for number, side in enumerate("LR" if kind == "gifti" else ""):
            files.surface(f"r/P{seed}.{side}.func.gii", values[:, number])
    anatomy, _ = (files.mesh(f"inflated.{side}.surf.gii", 8) for side in "LR")

    result = encode(read_brain(files.place("r"), anatomy=anatomy), VECTORS, permutations=99, **QUICK)
    out = arcuate.save(result, files.place("out")).parent

    clusters = result.clusters.query("participant == 'group'")
    assert sorted(clusters["size"]) == [2, 6]
    assert set(clusters.structure) == {"cortex_right"}
    if kind == "gifti":
        right = nibabel.load(out / "maps/group_features_r_thresholded_hemi-R.func.gii").agg_data()
    else:
        image = nibabel.load(out / "maps/group_features_r_thresholded.dscalar.nii")
        assert image.header.get_axis(1) == columns
        right = np.r_[np.nan, image.get_fdata()[0, 63:126]]
    assert_array_equal(np.isfinite(right), planted[1].ravel())
    assert (out / "figures/map-1.png").exists()


def test_parcels_are_mapped_by_their_atlas_even_without_nilearn(files, monkeypatch):
    monkeypatch.setattr(pictures, "find_spec", lambda _: None)
    codes = np.arange(24, dtype=np.int16).reshape(2, 3, 4) // 2 * 3
    brain = {f"P{seed}": responses(seed, np.arange(11) == 4) for seed in range(3)}

    parcels = read_brain(brain, atlas=files.nifti("atlas.nii", codes))
    result = encode(parcels, VECTORS, permutations=199, significance=0.005, **QUICK)
    out = arcuate.save(result, files.place("out")).parent

    assert_array_equal(
        np.isfinite(nibabel.load(out / "maps/group_features_r_thresholded.nii.gz").get_fdata()), codes == 15
    )
    assert result.clusters.query("participant == 'group'").parcel.tolist() == [15]
    assert "pip install nilearn" in (out / "report.html").read_text(encoding="utf-8")
    assert_allclose(result.summary.r, encode(brain, VECTORS, **QUICK).summary.r)


@pytest.mark.parametrize("analyse", ["rsa", "decode"])
def test_a_searchlight_finds_a_planted_cluster(placed, analyse):
    brain = {f"P{seed}": placed(responses(seed, block(), 2)) for seed in range(2)}
    options = {"searchlight": 3.0, "permutations": 39}

    result = (
        rsa(VECTORS, brain, **options) if analyse == "rsa" else decode(brain, VECTORS, **options, **QUICK)
    )

    p_values = result.group_map.sort_values(["i", "j", "k"]).p_familywise.to_numpy().reshape(GRID)
    assert (p_values[block()] <= 0.05).all()
    assert (p_values[4:] <= 0.05).mean() < 0.1
    assert block()[tuple(result.clusters.loc[0, ["i", "j", "k"]].astype(int))]


def test_a_voxels_p_is_that_of_the_voxel_alone_and_its_family_spans_regions(labelled):
    values = responses(0, np.arange(6) < 2, 0.4)
    brain = labelled(values, "voxel").assign_coords(region=("voxel", list("aabbcc")))

    voxels = encode(brain, VECTORS, permutations=49, **QUICK).voxels

    alone = [
        encode(values[:, [column]], VECTORS, permutations=49, **QUICK).summary.p.item() for column in range(6)
    ]
    whole = encode(brain, VECTORS, permutations=49, region="none", **QUICK).voxels
    assert_allclose(voxels.p, alone, rtol=1e-6)
    assert_allclose(voxels.p_fdr, false_discovery_control(alone), rtol=1e-6)
    assert_array_equal(voxels.p_familywise, whole.p_familywise)
    assert (voxels.p_familywise >= voxels.p).all()


def test_differences_unique_variance_and_best_layers_lie_where_they_were_planted(placed):
    rng = np.random.default_rng(5)
    other = rng.normal(size=(N, 3))
    layers = xr.DataArray(np.stack([other, VECTORS]), {"layer": [0, 1]}, ("layer", "stimulus", "unit"))
    brain = {}
    for seed in range(8):
        volumes = responses(seed, block())
        volumes[:, 5, 0, 0] += other[:, 0]
        brain[f"P{seed}"] = placed(volumes)

    result = encode(brain, {"old": other, "new": layers}, beyond="old", permutations=39, **QUICK)

    new = result.group_map.query("model == 'new'").sort_values(["i", "j", "k"])
    shaped = {name: own.to_numpy().reshape(GRID) for name, own in new.items()}
    assert_array_equal((shaped["p_difference"] <= 0.05) & (shaped["difference"] > 0), block())
    assert shaped["difference"][5, 0, 0] < 0
    assert shaped["p_difference"][5, 0, 0] <= 0.05
    assert_array_equal(shaped["p_unique"] <= 0.05, block())
    assert (set(shaped["best_layer"][block()]), shaped["best_layer"][5, 0, 0]) == ({1}, 0)
    assert len([chart for chart in result.page().charts if chart.name.startswith("map")]) == 5


def test_participants_in_their_own_spaces_have_no_group_map(placed):
    brain = {
        f"P{seed}": placed(responses(seed, block()), np.diag([3.0, 3, 3 + seed, 1])) for seed in range(2)
    }

    result = encode(brain, VECTORS, **QUICK)

    assert result.group_map.empty
    assert 'no group map, since "P0" is not known to share a space with "P1"' in " ".join(str(result).split())


@pytest.mark.parametrize("count", [18, 19])
def test_too_few_permutations_are_not_reported_as_no_effect(placed, count):
    page = encode(placed(responses(0, block(), 3)), VECTORS, permutations=count, **QUICK).page()

    assert ("are too few" if count == 18 else "above chance in 8 of 120") in page.findings[-1]
    assert any("no p can reach" in note for note in page.notes) == (count == 18)


def test_the_command_gives_the_same_group_map_from_its_cache(files, command):
    for seed in range(2):
        files.nifti(f"r/P{seed}.nii", np.moveaxis(responses(seed, block()), 0, 3))
    np.save(features := files.place("features.npy"), VECTORS)
    files.place("s.txt").write_text("".join(f"Text {n}.\n" for n in range(N)))
    expected = rsa(VECTORS, read_brain(files.place("r")), searchlight=3, permutations=19).group_map

    for out in map(files.place, ["first", "again"]):
        given = [
            "--stimuli",
            files.place("s.txt"),
            "--brain",
            files.place("r"),
            "--features",
            features,
            "--out",
            out,
        ]
        assert command("rsa", *given, "--searchlight", 3, "--permutations", 19).status == 0
        assert_allclose(
            pd.read_csv(out / "group_map.csv")[["rho", "p_familywise"]],
            expected[["rho", "p_familywise"]],
            atol=1e-6,
        )


def test_corrections_equal_scipy_and_nilearn():
    rng = np.random.default_rng(4)
    p_values, scores = rng.random(30) ** 3, rng.normal(size=(10, 20)) + np.linspace(0, 1.5, 20)
    assert_allclose(fdr_p(np.r_[p_values, np.nan]), np.r_[false_discovery_control(p_values), np.nan])

    theirs = permuted_ols(
        np.ones((10, 1)), scores, model_intercept=False, n_perm=3000, random_state=0, verbose=0
    )

    assert_allclose(flipped_map_p(scores, 0, two_sided=True), 10 ** -theirs["logp_max_t"][0], atol=0.03)


def test_null_maps_of_unequal_spread_pass_one_time_in_twenty():
    rng = np.random.default_rng(6)
    counts = rng.integers(1, 20, 30)
    maps = rng.normal(size=(1500, 30, 40)) * rng.uniform(0.1, 2, (30, 1))

    passed = [permuted_map_p(own[:, 0], own[:, 1:], counts)[1].min() <= 0.05 for own in maps]

    assert 0.035 < np.mean(passed) < 0.065


def test_smooth_null_series_pass_one_time_in_twenty_under_shifts():
    rng, rows = np.random.default_rng(7), np.arange(200)
    series = gaussian_filter1d(rng.normal(size=(800, 60, 200)), 2, mode="wrap")
    shifts = group_shifts(rows, rows, 4, 99, seed=0)[:, 0]

    passed = [permuted_map_p(own[:, 0], own[:, shifts], np.ones(60))[1].min() <= 0.05 for own in series]

    assert 0.03 < np.mean(passed) < 0.085
