"""Distances and their ranks, in chunks, against SciPy."""

import numpy as np
import pytest
from scipy.spatial.distance import pdist
from scipy.stats import rankdata

from arcuate.numerics.dissimilarity import dissimilarities, inner_products, rank_in_place

RNG = np.random.default_rng(0)
VALUES = {
    "distinct": RNG.normal(size=5000),
    "few levels": RNG.integers(0, 7, 5000) / 3,
    "mostly one": np.where(RNG.random(5000) < 0.9, 1, RNG.random(5000)),
    "constant": np.full(5000, 0.1),
    "two": np.array([2.0, -1.0]),
    # So many places leave the keys too few bits to tell all but the outlier apart.
    "outlier": np.append(RNG.permutation(2**19) * 1.2e-13, 1.0),
}


@pytest.mark.parametrize("chunk", [640, 10**6])
@pytest.mark.parametrize("kind", VALUES)
def test_ranks_equal_scipy_whatever_rounding_has_done_to_ties(kind, chunk, monkeypatch):
    monkeypatch.setattr("arcuate.numerics.dissimilarity.CHUNK_VALUES", chunk)
    values = VALUES[kind] * (1 + 1e-15 * np.random.default_rng(1).normal(size=len(VALUES[kind])))

    rank_in_place(values)

    np.testing.assert_array_equal(values, rankdata(VALUES[kind]) - 1)


@pytest.mark.parametrize("metric", ["cosine", "euclidean"])
def test_distances_in_blocks_equal_scipy(metric, monkeypatch):
    monkeypatch.setattr("arcuate.numerics.dissimilarity.CHUNK_VALUES", 1)
    rng = np.random.default_rng(2)
    rows, pairs = rng.normal(size=(600, 4)), np.triu(rng.random((600, 600)) < 0.7, 1)

    found = dissimilarities(
        lambda some: rows[some] @ rows[some.start :].T,
        (rows**2).sum(axis=1),
        pairs,
        euclidean=metric == "euclidean",
    )

    np.testing.assert_allclose(found, pdist(rows, metric)[pairs[np.triu_indices(600, 1)]], atol=1e-12)


def test_long_vectors_wait_on_disk_in_float32(monkeypatch):
    monkeypatch.setattr("arcuate.numerics.dissimilarity.CHUNK_VALUES", 3000)
    monkeypatch.setattr("arcuate.numerics.dissimilarity.HELD_BYTES", 50_000)
    vectors = np.random.default_rng(3).normal(size=(5, 10_000)) / 100

    np.testing.assert_allclose(inner_products(iter(vectors), 10_000), vectors @ vectors.T, atol=1e-8)
