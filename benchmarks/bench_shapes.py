"""Encoding at many shapes, beside the fastest of himalaya's solvers and scikit-learn, on simulated data.

Give shapes as rows,features,responses to run only those.
"""

import sys
from itertools import product

import numpy as np
from bench_decode import simulated
from measuring import measure
from ridge_peers import folds_like, peers_for, timed_peers
from scipy.stats import gmean, zscore

import arcuate
from arcuate.analyses.brain.method import RELATIVE_ALPHAS

SHAPES = list(product((200, 2000, 20_000), (5, 768, 3072), (6, 5000)))
N_FOLDS = 5


def data(n_rows, n_features, n_responses):
    return simulated(n_responses, 1, 8, n_rows), simulated(n_features, 100, 4, n_rows)


def with_arcuate(*shape):
    arcuate.encode(*data(200, 100, 2))  # which imports what a first call needs
    responses, features = data(*shape)
    return lambda: arcuate.encode(responses, features, cv=N_FOLDS, gap=0).voxels.r.to_numpy()


def compare(n_rows, n_features, n_responses):
    """Prints each contender's time, and gives the fastest peer's over arcuate's."""
    shape = n_rows, n_features, n_responses
    ours = measure(with_arcuate, *shape, repeats=3 if n_rows * (n_features + n_responses) < 2e6 else 1)
    print(f"\n{n_rows:,} rows, {n_features:,} features, {n_responses:,} responses")
    print(f"  {'arcuate':<34}{ours.seconds:9.3f} s {ours.peak_gb:6.2f} GB", flush=True)
    responses, features = map(zscore, data(*shape))
    folds = folds_like(np.arange(n_rows) * N_FOLDS // n_rows)
    job = features, responses, RELATIVE_ALPHAS * n_features, folds
    peers = timed_peers(peers_for(n_rows, n_features), job, ours.answer)
    for name, (seconds, whole) in peers.items():
        how = "whole" if whole else "scaled from a part"
        print(f"  {name:<34}{seconds:9.3f} s {seconds / ours.seconds:6.1f} times, {how}", flush=True)
    return min(seconds for seconds, _ in peers.values()) / ours.seconds


if __name__ == "__main__":
    shapes = [tuple(map(int, shape.split(","))) for shape in sys.argv[1:]] or SHAPES
    print(
        f"\nThe geometric mean over the fastest peers is {gmean([compare(*one) for one in shapes]):.1f} times."
    )
