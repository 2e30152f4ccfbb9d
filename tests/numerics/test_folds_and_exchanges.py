import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse.csgraph import connected_components

from arcuate.numerics.folds import block_split, merge_groups, nested_folds
from arcuate.numerics.permutation import count_as_extreme, group_exchanges

codes = st.lists(st.integers(0, 14), min_size=40, max_size=40).map(np.array)


@given(codes, codes)
def test_merged_groups_are_the_connected_components(first, second):
    second = np.where(second < 3, second, 3 + np.arange(40))
    components = connected_components((first[:, None] == first) | (second[:, None] == second))[1]
    merged = merge_groups(first, second)
    assert np.array_equal(merged[:, None] == merged, components[:, None] == components)


@given(codes.filter(lambda groups: len(set(groups)) >= 5), st.integers(2, 5), st.none() | st.integers(0, 9))
def test_no_group_is_split_in_either_loop(groups, n_folds, seed):
    folds = nested_folds(groups, block_split(n_folds, seed))
    for tests, rows in [
        ([fold.test for fold in folds], range(40)),
        *((fold.inner_tests, fold.train) for fold in folds),
    ]:
        assert sorted(np.concatenate(tests)) == list(rows)
        assert sum(len(set(groups[test])) for test in tests) == len(set(groups[rows]))


@given(codes)
def test_exchanges_move_whole_groups_onto_groups(groups):
    same = groups[:, None] == groups
    for order in group_exchanges(groups, 5, seed=0):
        assert sorted(order) == list(range(40))
        assert np.array_equal(same[order][:, order], same)


def test_values_that_tie_up_to_rounding_are_counted():
    assert count_as_extreme(np.array([0.3, 0.2999, 0.4]), 0.1 + 0.2) == 2
