import numpy as np
import pytest
from scipy import sparse, stats

from arcuate.numerics import shared_words
from arcuate.numerics.contrasts import max_t_p, paired_test
from arcuate.numerics.shared_words import word_overlap


def overlap_of(words, fixed=None):
    return word_overlap(sparse.csr_array(words), np.empty((len(words), 0)) if fixed is None else fixed)


def pool(n_items, n_words, rng):
    return np.array([rng.permutation(n_words) < 2 for _ in range(n_items)], dtype=float)


def test_with_one_word_to_an_item_it_is_the_t_test_of_the_words_means():
    rng = np.random.default_rng(0)
    words = np.repeat(np.eye(10), 6, axis=0)
    scores = 0.5 + words @ rng.normal(size=(10, 3)) + rng.normal(size=(60, 3))
    expected = stats.ttest_1samp(scores.reshape(10, 6, 3).mean(axis=1), 0)

    test = paired_test(scores, overlap_of(words))

    np.testing.assert_allclose([test.t, test.df], [expected.statistic, expected.df])
    flipped = max_t_p(scores[:, None], 20_000, 0, test.discount[None])[0]
    np.testing.assert_allclose(flipped, expected.pvalue, atol=0.01)


@pytest.mark.parametrize(("n_items", "n_words"), [(96, 86), (96, 24), (40, 8), (400, 40)])
@pytest.mark.parametrize("word_spread", [0, 0.6])
def test_false_alarms_stay_near_their_rate(n_items, n_words, word_spread):
    rng = np.random.default_rng(0)
    words = pool(n_items, n_words, rng)
    scores = word_spread * words @ rng.normal(size=(n_words, 3000)) + rng.normal(size=(n_items, 3000))

    test, usual = paired_test(scores, overlap_of(words)), paired_test(scores)

    assert 0.02 < np.mean(np.abs(test.estimate) > test.margin) < 0.065
    assert (np.mean(np.abs(usual.estimate) > usual.margin) > 0.12) == bool(word_spread)


def test_probes_give_nearly_the_exact_test(monkeypatch):
    rng = np.random.default_rng(0)
    words = pool(400, 60, rng)
    scores = words @ rng.normal(size=(60, 5)) + rng.normal(size=(400, 5))
    probed = paired_test(scores, overlap_of(words))
    monkeypatch.setattr(shared_words, "PROBES", 400)
    exact = paired_test(scores, overlap_of(words))
    np.testing.assert_allclose([probed.se, probed.df], [exact.se, exact.df], rtol=0.03)


def test_a_fixed_effect_is_not_taken_for_the_words_that_come_with_it():
    rng = np.random.default_rng(0)
    words, construction = np.repeat(np.eye(20), 4, axis=0), np.repeat([[0.0], [1.0]], 40, axis=0)
    scores = 10 * construction + rng.normal(size=(80, 1))
    usual = paired_test(scores).se
    assert paired_test(scores, overlap_of(words, construction)).se == pytest.approx(usual, rel=0.01)
    assert paired_test(scores, overlap_of(words)).se > 1.9 * usual


def test_too_few_items_or_no_shared_word_give_no_overlap():
    assert overlap_of(np.ones((3, 1))) is None
    assert overlap_of(np.eye(20)) is None
    assert overlap_of(np.empty((20, 0))) is None
