import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse.csgraph import connected_components
from sklearn.model_selection import GroupKFold, KFold

from arcuate.numerics.folds import (
    copies_and_neighbours,
    dealt_split,
    merge_groups,
    nested_folds,
    stretch_split,
)
from arcuate.numerics.permutation import count_as_extreme, group_exchanges, group_shifts

codes = st.lists(st.integers(0, 14), min_size=40, max_size=40).map(np.array)


@given(codes, codes)
def test_merged_groups_are_the_connected_components(first, second):
    second = np.where(second < 3, second, 3 + np.arange(40))
    components = connected_components((first[:, None] == first) | (second[:, None] == second))[1]
    merged = merge_groups(first, second)
    assert np.array_equal(merged[:, None] == merged, components[:, None] == components)


several_groups = codes.filter(lambda groups: len(set(groups)) >= 5)
ROWS = np.arange(40)


@given(several_groups, st.integers(3, 5), st.booleans(), st.booleans())
def test_no_group_is_split_in_either_loop(groups, n_folds, dealt, resplit):
    split = dealt_split(groups, n_folds, 0) if dealt else stretch_split(groups, ROWS, n_folds)
    folds = nested_folds(40, split, resplit=resplit)
    assert len(folds) == n_folds
    for parts, rows in [(folds, ROWS), *((fold.inner, fold.train) for fold in folds)]:
        assert sorted(np.concatenate([part.test for part in parts])) == list(rows)
        assert sum(len(set(groups[part.test])) for part in parts) == len(set(groups[rows]))


@given(several_groups, st.integers(2, 5), st.integers(0, 9))
def test_the_splits_are_scikit_learns(groups, n_folds, seed):
    for split, splitter, given_groups in [
        (dealt_split(groups, n_folds, seed), GroupKFold(n_folds, shuffle=True, random_state=seed), groups),
        (stretch_split(ROWS, ROWS, n_folds + seed), KFold(n_folds + seed), None),
    ]:
        expected = [test.tolist() for _, test in splitter.split(ROWS, groups=given_groups)]
        assert [test.tolist() for test in split(ROWS)] == expected


@given(st.permutations(ROWS).map(np.array), st.integers(0, 3), st.integers(0, 99))
def test_a_fit_goes_without_exactly_the_copies_and_neighbours_of_what_it_is_tested_on(places, gap, seed):
    texts = np.random.default_rng(seed).integers(0, 200, 40)
    near = (texts[:, None] == texts) | (abs(places[:, None] - places) <= gap)

    barred = copies_and_neighbours(texts, places, gap)
    folds = nested_folds(40, stretch_split(ROWS, places, 5), barred, resplit=False)

    for fold in folds:
        assert fold.train.tolist() == ROWS[~near[fold.test].any(axis=0)].tolist()
        assert sorted([*fold.left_out, *fold.train]) == list(ROWS)
        for inner in fold.inner:
            (other,) = (other for other in folds if inner.test[0] in other.test)
            assert inner.train.tolist() == np.intersect1d(fold.train, other.train).tolist()
            assert sorted([*inner.left_out, *inner.train]) == list(fold.train)


@given(codes)
def test_exchanges_move_whole_groups_onto_groups(groups):
    same = groups[:, None] == groups
    for order in group_exchanges(groups, groups, ROWS, 5, seed=0):
        assert sorted(order) == list(range(40))
        assert np.array_equal(same[order][:, order], same)


def test_exchanges_keep_stretches_unbroken_and_other_rows_in_place():
    orders = group_exchanges(ROWS // 2, ROWS // 6, ROWS[:36], 20, seed=0)
    assert len(np.unique(orders, axis=0)) > 15
    assert (np.diff(orders[:, :36].reshape(20, 6, 6)) == 1).all()
    assert (orders[:, 36:] == ROWS[36:]).all()


def test_values_that_tie_up_to_rounding_are_counted():
    assert count_as_extreme(np.array([0.3, 0.2999, 0.4]), 0.1 + 0.2) == 2


def test_shifts_keep_neighbours_and_move_them_beyond_the_reach():
    sequence = np.random.default_rng(0).permutation(240)
    groups = np.argsort(sequence) // 2

    orders = group_shifts(groups, sequence, 4, 1000, seed=0)

    steps = (np.argsort(sequence)[orders[:, sequence]] - np.arange(240)) % 240
    assert (steps == steps[:, :1]).all()
    assert sorted(steps[:, 0]) == list(range(6, 235, 2))
    assert group_shifts(groups // 2, sequence, 4, 1000, seed=0) is None
