"""Decoding, beside himalaya and scikit-learn, on simulated data. Name jobs to run only those."""

import subprocess
import sys
import tempfile
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
from measuring import Measurement, measure, print_comparison
from ridge_peers import folds_like, peers_for, scaled_seconds
from sklearn.model_selection import KFold

import arcuate
from arcuate.analyses.brain.method import RELATIVE_ALPHAS

FOLDS = KFold(8)
ALPHAS = np.logspace(0, 5, 11)
N_UNITS = 768


def simulated(n_columns, seed, noise, n_stimuli=384):
    """Twenty latent causes, the same for every matrix, mixed at random and buried in noise."""
    latent = np.random.default_rng(0).standard_normal((n_stimuli, 20), dtype=np.float32)
    rng = np.random.default_rng(seed)
    values = noise * rng.standard_normal((n_stimuli, n_columns), dtype=np.float32)
    values += latent @ rng.standard_normal((20, n_columns), dtype=np.float32)
    return values


def sweep_data(n_participants, n_sets):
    brain = {f"P{number}": simulated(256, 1 + number, noise=12) for number in range(n_participants)}
    return brain, {f"set{number}": simulated(N_UNITS, 100 + number, noise=4) for number in range(n_sets)}


def with_arcuate(n_participants, n_sets):
    brain, features = sweep_data(n_participants, n_sets)
    options = {"cv": FOLDS, "alphas": ALPHAS, "standardize": False}
    return lambda: arcuate.decode(brain, features, **options).scores.mse.to_numpy()


def himalaya_errors(responses, targets, kernel):
    """Each feature set's MSE, with all sets stacked. Ranks, intervals and tables are left out."""
    from himalaya.kernel_ridge import KernelRidgeCV
    from himalaya.ridge import RidgeCV

    errors = 0
    for train, test in FOLDS.split(responses):
        # One penalty for all the sets is the closest that himalaya has to one for each.
        settings = {"local_alpha": False, "n_targets_batch": 4096}
        model = (KernelRidgeCV if kernel else RidgeCV)(
            ALPHAS, fit_intercept=True, cv=FOLDS, solver_params=settings
        )
        residuals = (
            np.asarray(model.fit(responses[train], targets[train]).predict(responses[test])) - targets[test]
        )
        errors += np.square(residuals, dtype=np.float64).reshape(len(test), -1, N_UNITS).sum(axis=(0, 2))
    return errors / (len(responses) * N_UNITS)


def with_himalaya(n_participants, n_sets, kernel, backend):
    import warnings

    from himalaya.backend import set_backend

    warnings.simplefilter("ignore")  # its advice on which solver to take: both are timed
    set_backend(backend)
    brain, features = sweep_data(n_participants, n_sets)
    targets = np.hstack(list(features.values()))
    return lambda: np.concatenate(
        [himalaya_errors(responses, targets, kernel) for responses in brain.values()]
    )


def with_scikit_learn():
    from sklearn.linear_model import Ridge
    from sklearn.model_selection import GridSearchCV, cross_val_predict

    (responses,), (vectors,) = (mapping.values() for mapping in sweep_data(1, 1))
    search = GridSearchCV(Ridge(), {"alpha": ALPHAS}, cv=FOLDS, scoring="neg_mean_squared_error")
    return lambda: [np.mean((cross_val_predict(search, responses, vectors, cv=FOLDS) - vectors) ** 2)]


def himalaya_variants(n_participants, n_sets, repeats):
    return {
        f"himalaya {'Kernel' * kernel}RidgeCV, {backend}": measure(
            with_himalaya, n_participants, n_sets, kernel, backend, repeats=repeats
        )
        for kernel in (False, True)
        for backend in ("numpy", "torch")
    }


def compare(job, ours, peers):
    for peer in peers.values():
        np.testing.assert_allclose(peer.answer, ours.answer, rtol=1e-4)
    print_comparison(job, ours, peers)


def one():
    peers = himalaya_variants(1, 1, repeats=2) | {
        "scikit-learn GridSearchCV": measure(with_scikit_learn, repeats=1)
    }
    compare("One decoder", measure(with_arcuate, 1, 1), peers)


def sweep():
    trials = himalaya_variants(1, 20, repeats=1)
    compare(
        "1 participant by 20 feature sets, to find himalaya's fastest", measure(with_arcuate, 1, 20), trials
    )
    name = min(trials, key=lambda name: trials[name].seconds)
    peer, ours = (
        measure(with_himalaya, 1, 100, "Kernel" in name, name.split()[-1], repeats=1),
        measure(with_arcuate, 8, 100),
    )
    scaled = {f"{name}, scaled from 1": replace(peer, seconds=8 * peer.seconds)}
    compare("8 participants by 100 feature sets", replace(ours, answer=ours.answer[:100]), scaled)


def tall_data():
    return simulated(1000, 1, 12, 10_000), simulated(N_UNITS, 100, 4, 10_000)


def tall_with_arcuate():
    responses, vectors = tall_data()
    return lambda: arcuate.decode(responses, vectors, gap=0).summary.pairwise_accuracy.item()


def tall():
    ours, (responses, vectors) = measure(tall_with_arcuate, repeats=1), tall_data()
    assert ours.answer > 0.9
    job = (
        responses,
        vectors,
        RELATIVE_ALPHAS * responses.var(axis=0).sum(),
        folds_like(np.arange(10_000) // 1250),
    )
    peers = {
        f"{name}, scaled from a part": Measurement(scaled_seconds(peer, *job), np.nan, None)
        for name, peer in peers_for(*responses.shape).items()
    }
    print_comparison("10,000 stimuli by 1,000 voxels", ours, peers)


def from_files(folder, n_stimuli):
    vectors = simulated(N_UNITS, 100, noise=4, n_stimuli=n_stimuli)
    return lambda: arcuate.decode(arcuate.read_brain(folder), vectors).summary.pairwise_accuracy.item()


def on_disk(n_participants, n_stimuli, n_voxels):
    with tempfile.TemporaryDirectory() as folder:
        for number in range(n_participants):
            np.save(Path(folder) / f"P{number}.npy", simulated(n_voxels, 1 + number, 60, n_stimuli))
        ours = measure(from_files, folder, n_stimuli, repeats=1 if n_stimuli > 1000 else 2)
    assert ours.answer > 0.9
    print_comparison(
        f"{n_participants} participants, {n_stimuli:,} stimuli by {n_voxels:,} voxels, from files", ours
    )


def voxels():
    for n_voxels in (50_000, 100_000, 200_000):
        on_disk(8, 384, n_voxels)


def stimuli():
    on_disk(1, 3840, 20_000)


def command(*arguments):
    return partial(
        subprocess.run,
        [Path(sys.executable).with_name("arcuate"), *arguments],
        check=True,
        capture_output=True,
    )


def start():
    for arguments in (["--help"], ["decode", "--help"]):
        print(f"\narcuate {' '.join(arguments)}: {measure(command, *arguments, repeats=5).seconds:.2f} s")


if __name__ == "__main__":
    jobs = {job.__name__: job for job in (start, one, sweep, tall, voxels, stimuli)}
    for name in sys.argv[1:] or jobs:
        jobs[name]()
