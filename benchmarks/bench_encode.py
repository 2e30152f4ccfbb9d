"""Encoding 384 stimuli from 768 features, beside himalaya, on simulated data."""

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


if __name__ == "__main__":
    ours = measure(with_arcuate, 20_000)
    peers = {
        f"himalaya KernelRidgeCV, {name}": measure(with_himalaya, 20_000, name, repeats=repeats)
        for name, repeats in [("numpy", 1), ("torch", 2)]
    }
    for peer in peers.values():
        # For a few voxels, two penalties tie within float32.
        assert np.isclose(peer.answer, ours.answer, atol=1e-4).mean() > 0.99
    print_comparison("20,000 voxels", ours, peers)
    print_comparison("200,000 voxels", measure(with_arcuate, 200_000, repeats=1))
