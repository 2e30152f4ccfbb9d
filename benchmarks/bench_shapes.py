"""Encoding at many shapes, beside the fastest of himalaya's solvers and scikit-learn, on simulated data."""

import argparse
import re
from itertools import product

import numpy as np
from bench_decode import simulated
from measuring import measure
from ridge_peers import folds_like, peers_for, timed_peers
from scipy.stats import gmean, zscore

import arcuate
from arcuate.analyses.brain.method import RELATIVE_ALPHAS

SHAPES = list(product((200, 2000, 20_000), (5, 768, 3072), (6, 5000)))


def data(n_rows, n_features, n_responses):
    return simulated(n_responses, 1, 8, n_rows), simulated(n_features, 100, 4, n_rows)


def with_arcuate(shape, n_folds):
    arcuate.encode(*data(200, 100, 2))  # which imports what a first call needs
    responses, features = data(*shape)
    return lambda: arcuate.encode(responses, features, cv=n_folds, gap=0).voxels.r.to_numpy()


def compare(n_rows, n_features, n_responses, n_folds, named):
    """Prints each contender's time, and gives the fastest peer's over arcuate's."""
    shape = n_rows, n_features, n_responses
    ours = measure(
        with_arcuate, shape, n_folds, repeats=3 if n_rows * (n_features + n_responses) < 2e6 else 1
    )
    print(f"\n{n_rows:,} rows, {n_features:,} features, {n_responses:,} responses")
    print(f"  {'arcuate':<34}{ours.seconds:9.3f} s {ours.peak_gb:6.2f} GB", flush=True)
    responses, features = map(zscore, data(*shape))
    folds = folds_like(np.arange(n_rows) * n_folds // n_rows)
    job = features, responses, RELATIVE_ALPHAS * n_features, folds
    chosen = {name: peer for name, peer in peers_for(n_rows, n_features).items() if re.search(named, name)}
    peers = timed_peers(chosen, job, ours.answer)
    for name, (seconds, whole) in peers.items():
        how = "whole" if whole else "scaled from a part"
        print(f"  {name:<34}{seconds:9.3f} s {seconds / ours.seconds:6.1f} times, {how}", flush=True)
    return min(seconds for seconds, _ in peers.values()) / ours.seconds


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shapes", nargs="*", help="each as rows,features,responses")
    parser.add_argument("--folds", type=int, default=8)
    parser.add_argument("--peers", default="", help="a pattern that their names must hold")
    options = parser.parse_args()
    shapes = [tuple(map(int, shape.split(","))) for shape in options.shapes] or SHAPES
    ratios = [compare(*shape, options.folds, options.peers) for shape in shapes]
    print(f"\nThe geometric mean over the fastest peers is {gmean(ratios):.1f} times.")
