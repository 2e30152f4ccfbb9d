"""Encoding simulated data, beside himalaya and beside the plain fit. Name jobs to run only those."""

import sys

import numpy as np
from bench_decode import ALPHAS, FOLDS, N_UNITS, simulated
from measuring import measure, print_comparison

import arcuate


def encoding_data(n_voxels):
    return simulated(n_voxels, 1, noise=8), simulated(N_UNITS, 100, noise=4)


def with_arcuate(n_voxels, device="cpu"):
    responses, vectors = encoding_data(n_voxels)
    return lambda: arcuate.encode(
        responses, vectors, cv=FOLDS, alphas=ALPHAS, standardize=False, device=device
    ).voxels.r2.to_numpy()


def with_himalaya(n_voxels, backend, at_once=4096):
    from himalaya.backend import set_backend
    from himalaya.kernel_ridge import KernelRidgeCV

    to_numpy = set_backend(backend).to_numpy
    responses, vectors = encoding_data(n_voxels)

    def job():
        error = baseline = 0
        for train, test in FOLDS.split(vectors):
            model = KernelRidgeCV(
                ALPHAS, cv=FOLDS, fit_intercept=True, solver_params={"n_targets_batch": at_once}
            )
            predicted = to_numpy(model.fit(vectors[train], responses[train]).predict(vectors[test]))
            error += len(test) * np.var(predicted - responses[test], axis=0)
            baseline += len(test) * np.var(responses[test], axis=0)
        return 1 - error / baseline

    return job


def voxels():
    ours = measure(with_arcuate, 20_000)
    peers = {
        f"himalaya KernelRidgeCV, {name}": measure(with_himalaya, 20_000, name, repeats=1)
        for name in ("numpy", "torch")
    }
    for peer in peers.values():
        # For a few voxels, two penalties tie within float32.
        assert np.isclose(peer.answer, ours.answer, atol=1e-4).mean() > 0.99
    print_comparison("20,000 voxels", ours, peers)
    print_comparison("200,000 voxels", measure(with_arcuate, 200_000, repeats=1))


def with_options(n_stimuli, n_voxels, options):
    responses, features = (
        simulated(n_voxels, 1, 8, n_stimuli),
        {"model": simulated(N_UNITS, 100, 4, n_stimuli)},
    )
    if "beyond" in options:
        features["covariates"] = simulated(3, 101, 4, n_stimuli)
    return lambda: arcuate.encode(responses, features, **options).summary.r[0]


def beside_plain(name, shape, **options):
    plain, further = (measure(with_options, *shape, own, repeats=2) for own in ({}, options))
    np.testing.assert_allclose(further.answer, plain.answer, atol=1e-4)
    print_comparison(f"{shape[0]:,} stimuli by {shape[1]:,} voxels", plain, {name: further})


def beyond():
    for shape in [(384, 20_000), (1000, 6), (2000, 2000)]:
        beside_plain("beyond three covariates", shape, beyond="covariates")


def permutations():
    beside_plain("with 200 permutations", (1000, 6), permutations=200)


if __name__ == "__main__":
    jobs = {job.__name__: job for job in (voxels, beyond, permutations)}
    for name in sys.argv[1:] or jobs:
        jobs[name]()
