from itertools import product

import numpy as np
import pytest
from scipy import stats
from statsmodels.stats.weightstats import ttost_paired

from arcuate.numerics.contrasts import contrast_scores, max_t_p, median_interval, paired_test, tukey_p


@pytest.mark.parametrize("n_means", [2, 3, 6, 40])
def test_tukey_p_equals_scipy(n_means):
    t, df = np.array(list(product([0, 0.4, -2.2, 4.5, 30], [1, 2.5, 17.3, 560, 50_000]))).T
    expected = stats.studentized_range.sf(np.sqrt(2) * np.abs(t), n_means, df)

    np.testing.assert_allclose(tukey_p(t, n_means, df), expected, rtol=1e-6, atol=1e-9)


def test_far_in_the_tail_tukey_p_meets_bonferronis_bound():
    t, df = np.array([12.0, 25.0]), np.array([5000.0, 5000.0])

    np.testing.assert_allclose(tukey_p(t, 5, df), 10 * 2 * stats.t.sf(t, df), rtol=1e-4)


def test_paired_tests_intervals_and_equivalence_equal_their_references():
    values = np.random.default_rng(0).normal(size=(25, 2, 1))
    first, second = values[..., 0].T
    expected = stats.ttest_rel(first, second)

    test = paired_test(contrast_scores(values, np.array([[1.0, -1.0]])))

    assert test.t.item() == pytest.approx(expected.statistic)
    assert (test.estimate + test.margin).item() == pytest.approx(expected.confidence_interval().high)
    assert test.equivalence_p(0.6).item() == pytest.approx(ttost_paired(first, second, -0.6, 0.6)[0])


def test_max_t_p_equals_a_full_enumeration_of_sign_flips():
    differences = np.random.default_rng(1).normal([0.9, 0.0, 30.0], [1, 0.01, 50], size=(9, 3))
    signs = np.array(list(product([1, -1], repeat=9)))
    t = np.abs(stats.ttest_1samp(signs[..., None] * differences, 0, axis=1).statistic)
    expected = (t.max(axis=1, keepdims=True) >= t[0] - 1e-12).mean(axis=0)

    np.testing.assert_allclose(max_t_p(differences[..., None], 100_000, 0).ravel(), expected, atol=0.005)


def test_max_t_holds_the_familys_error_rate_when_spreads_differ():
    values = np.random.default_rng(2).normal(size=(20, 3, 2000)) * np.array([[0.1], [0.1], [5.0]])
    differences = contrast_scores(values, np.array([[1.0, -1, 0], [1, 0, -1], [0, 1, -1]]))

    assert 0.03 < np.mean(max_t_p(differences, 999, 0).min(axis=0) <= 0.05) < 0.07


@pytest.mark.parametrize("n", [6, 17, 96])
def test_the_medians_interval_equals_scipy(n):
    values = np.random.default_rng(n).exponential(size=n)

    assert median_interval(values) == tuple(stats.quantile_test(values).confidence_interval())
    assert np.isnan(median_interval(values[:5])).all()
