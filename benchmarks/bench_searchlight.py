"""Searchlights on simulated volumes, beside rsatoolbox and nilearn, by CPU time on one thread.

With --whole-brain, 60,000 voxels by 384 stimuli by 13 layers. With --references, rsatoolbox's values for the tests.
"""

import json
import sys
import time
import warnings
from pathlib import Path

import numpy as np
import xarray as xr
from measuring import measure
from threadpoolctl import threadpool_limits

import arcuate

N_STIMULI, N_UNITS, N_LAYERS, ALPHA = 180, 768, 13, 100.0
AFFINE, RADIUS = np.diag([3.0, 3, 3, 1]), 6.0
# rsatoolbox takes its radius in voxels, and leaves out those that lie exactly on it.
RADIUS_IN_VOXELS = 2.01
AS_RSATOOLBOX = {"distance": "correlation", "shuffle": True}


def simulated(grid, n_stimuli=N_STIMULI, n_layers=N_LAYERS):
    rng = np.random.default_rng(0)
    meaning = rng.normal(size=(n_stimuli, 10)).astype(np.float32)
    layers = meaning @ rng.normal(size=(n_layers, 10, N_UNITS)) + 3 * rng.normal(
        size=(n_layers, n_stimuli, N_UNITS)
    )
    layers = (layers - layers.mean(axis=1, keepdims=True)) / layers.std(axis=1, keepdims=True)
    values = rng.standard_normal((n_stimuli, np.prod(grid)), np.float32)
    values += meaning @ rng.standard_normal((10, np.prod(grid)), np.float32) / 10
    # arcuate centres voxels and standardises units, so both sides get them so.
    values -= values.mean(axis=0)
    places = {axis: ("voxel", own.ravel()) for axis, own in zip("ijk", np.indices(grid), strict=True)}
    return (
        xr.DataArray(values, places, ("stimulus", "voxel"), attrs={"affine": AFFINE, "grid": grid}),
        xr.DataArray(layers, {"layer": range(n_layers)}, ("layer", "stimulus", "unit")),
    )


def timed(job, *arguments, **options):
    start = time.process_time()
    answer = job(*arguments, **options)
    return time.process_time() - start, answer


def by_rsatoolbox(values, grid, layers, method, radius=RADIUS_IN_VOXELS):
    """Shape (n_layers, n_voxels). One call compares all spheres with all layers, which is its fastest way."""
    from rsatoolbox import data, rdm
    from rsatoolbox.util import searchlight

    centres, members = searchlight.get_volume_searchlight(np.ones(grid), radius, threshold=0)
    spheres = searchlight.get_searchlight_RDMs(
        values, centres, members, np.arange(len(values)), verbose=False
    )
    models = rdm.calc_rdm([data.Dataset(own) for own in layers], method="correlation")
    return rdm.compare(models, spheres, method={"pearson": "corr"}.get(method, method))


def by_nilearn(brain, grid, layer, ridge, n_spheres):
    """It scores by R², which costs less than pairwise accuracy."""
    import nibabel
    from nilearn.decoding import SearchLight
    from sklearn.model_selection import KFold

    centres = np.zeros(np.prod(grid), dtype=np.uint8)
    centres[np.random.default_rng(0).choice(len(centres), n_spheres, replace=False)] = 1
    masks = (nibabel.Nifti1Image(own.reshape(grid), AFFINE) for own in (np.ones_like(centres), centres))
    volumes = nibabel.Nifti1Image(brain.values.T.reshape(*grid, -1), AFFINE)
    return SearchLight(*masks, radius=RADIUS, estimator=ridge, cv=KFold(8), scoring="r2").fit(volumes, layer)


def report(job, ours, peer, name):
    print(
        f"{job:<58}{1e3 * ours:8.3f} ms a sphere; {name} {1e3 * peer:9.2f} ms: {peer / ours:6.1f} times",
        flush=True,
    )


def rsa_beside_rsatoolbox(grid=(20, 20, 15)):
    brain, features = simulated(grid)
    for method in ("spearman", "pearson"):
        ours, result = min(
            (
                timed(arcuate.rsa, features, brain, searchlight=RADIUS, method=method, **AS_RSATOOLBOX)
                for _ in range(3)
            ),
            key=lambda run: run[0],
        )
        peer, theirs = timed(by_rsatoolbox, brain.values.astype(float), grid, features.values, method)
        np.testing.assert_allclose(result.voxels.rho, theirs.ravel(), atol=1e-5)
        report(f"RSA, {method}, {N_LAYERS} layers", ours / np.prod(grid), peer / np.prod(grid), "rsatoolbox")


def decoding_beside_nilearn(grid=(10, 10, 10)):
    """nilearn is timed on some of the spheres and one layer, since it takes each anew, and without its start."""
    from sklearn.linear_model import Ridge, RidgeCV

    brain, features = simulated(grid)
    by_nilearn(brain, grid, features.values[0], Ridge(), 1)  # for its imports
    grid_of_penalties = 33 * np.logspace(-3, 4, 15)
    for name, ridge, options in [
        ("one penalty", Ridge(ALPHA), {"alphas": [ALPHA]}),
        ("15 penalties", RidgeCV(grid_of_penalties), {}),
    ]:
        few, more = (timed(by_nilearn, brain, grid, features.values[0], ridge, count)[0] for count in (5, 65))
        peer = (more - few) / 60
        for count in (1, N_LAYERS):
            ours, _ = timed(
                arcuate.decode, brain, features[:count], searchlight=RADIUS, gap=0, controls="none", **options
            )
            report(f"decoding, {name}, {count} layers", ours / np.prod(grid), peer * count, "nilearn")


def whole_brain(analysis, grid, options):
    brain, features = simulated(grid, 384)
    given = (features, brain) if analysis == "rsa" else (brain, features)
    return lambda: timed(getattr(arcuate, analysis), *given, searchlight=RADIUS, **options)[0]


def references():
    from rsatoolbox import data, rdm

    rng = np.random.default_rng(0)
    volumes, vectors = rng.normal(size=(40, 3, 3, 3)), rng.normal(size=(40, 5))
    found = {
        method: by_rsatoolbox(volumes.reshape(40, -1), (3, 3, 3), [vectors], method, 1.5)[0]
        for method in ("spearman", "pearson")
    }
    for n_voxels in (4, 30):
        rng = np.random.default_rng(0)
        trials = rng.normal(size=(18, n_voxels)) + rng.normal(size=(18, 1)) * rng.uniform(1, 3, n_voxels)
        dataset = data.Dataset(
            trials, obs_descriptors={"stimulus": np.tile(np.arange(6), 3), "run": np.repeat(np.arange(3), 6)}
        )
        for noise, method in {"full": "shrinkage_diag", "diagonal": "diag", "none": None}.items():
            precision = method and data.noise.prec_from_unbalanced(dataset, "stimulus", method=method)
            distances = rdm.calc_rdm(dataset, "crossnobis", "stimulus", noise=precision, cv_descriptor="run")
            found[f"{noise} {n_voxels}"] = distances.dissimilarities[0]
    lines = [f'"{name}": {json.dumps(own.round(11).tolist())}' for name, own in found.items()]
    (Path(__file__).parents[1] / "tests/maps/rsatoolbox.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    warnings.filterwarnings("ignore", "Use a custom estimator")
    threadpool_limits(1)
    if "--references" in sys.argv:
        references()
    elif "--whole-brain" in sys.argv:
        for analysis, options in [
            ("rsa", {"method": "pearson"}),
            ("decode", {"alphas": [ALPHA], "controls": "none"}),
        ]:
            for grid in [(20, 20, 15), (40, 50, 30)]:
                found = measure(whole_brain, analysis, grid, options, repeats=1)
                print(
                    f"{analysis}, {np.prod(grid):,} voxels: {found.answer:.1f} s, {found.peak_gb:.2f} GB",
                    flush=True,
                )
    else:
        rsa_beside_rsatoolbox()
        decoding_beside_nilearn()
