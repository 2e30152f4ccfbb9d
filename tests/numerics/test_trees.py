import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from scipy.sparse import csgraph
from scipy.spatial.distance import pdist, squareform

from arcuate.numerics.trees import row_spearman, spanning_trees, squared_distances, tree_distances


@st.composite
def heads(draw):
    order = draw(st.permutations(range(draw(st.integers(2, 14)))))
    drawn = [0] * len(order)
    for at in range(1, len(order)):
        drawn[order[at]] = order[draw(st.integers(0, at - 1))] + 1
    return drawn


@given(st.lists(heads(), min_size=1, max_size=6))
def test_tree_distances_equal_shortest_paths_and_give_the_tree_back(trees):
    for own, distances in zip(trees, tree_distances(trees), strict=True):
        edges = sorted(sorted([word, head - 1]) for word, head in enumerate(own) if head)
        graph = np.zeros((len(own), len(own)))
        graph[tuple(np.transpose(edges))] = 1

        np.testing.assert_array_equal(distances, csgraph.shortest_path(graph, directed=False))
        assert spanning_trees(distances).tolist() == edges


@given(st.integers(2, 20))
def test_spanning_trees_of_points_equal_scipy(n):
    points = np.random.default_rng(n).normal(size=(2, 3, n, 4))

    trees = spanning_trees(squared_distances(points))

    for at in np.ndindex(2, 3):
        expected = csgraph.minimum_spanning_tree(squareform(pdist(points[at]))).toarray()
        np.testing.assert_array_equal(trees[at], np.argwhere(np.triu(expected + expected.T)))


def test_equal_distances_still_give_a_tree_and_no_correlation():
    assert spanning_trees(np.zeros((4, 4))).tolist() == [[0, 1], [0, 2], [0, 3]]
    assert row_spearman(np.zeros(4), np.arange(4)) == 0


def test_row_spearman_equals_scipy_with_ties():
    predicted, gold = np.random.default_rng(0).integers(4, size=(2, 5, 12))

    expected = [stats.spearmanr(*rows).statistic for rows in zip(predicted, gold, strict=True)]

    np.testing.assert_allclose(row_spearman(predicted, gold), expected)
