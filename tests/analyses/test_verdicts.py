"""Which claims the findings make, and over what each is corrected. All data are simulated."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.model_selection import KFold
from statsmodels.stats.multitest import multipletests

from arcuate import decode, encode
from arcuate.numerics.multiplicity import max_t

QUICK = {"cv": 4, "alphas": [100.0]}


@pytest.mark.parametrize("correlation", [0.0, 0.9])
def test_max_t_equals_the_multivariate_normal(correlation):
    p = np.array([0.002, 0.02, 0.3, 0.5, 0.6, np.nan])
    normal = stats.multivariate_normal(cov=correlation + (1 - correlation) * np.eye(5), seed=0)
    expected = [1 - normal.cdf([z] * 5, lower_limit=[-z] * 5) for z in stats.norm.isf(p[:2] / 2)]

    found = max_t(p, np.full((6, 1), correlation**0.5))

    np.testing.assert_allclose(found[:2], expected, rtol=0.2, atol=0.002)
    assert np.isnan(found[-1])


def test_a_verdict_on_the_last_layer_is_not_corrected_over_the_others(labelled):
    rng = np.random.default_rng(0)
    causes = rng.normal(size=(80, 4))
    brain = {name: causes @ rng.normal(size=(4, 10)) + 3 * rng.normal(size=(80, 10)) for name in "ABCD"}

    def model(noise):
        layers = causes + noise * rng.normal(size=(80, 4)) + 0.1 * rng.normal(size=(8, 80, 4))
        return labelled(layers, dims=["layer"], layer=range(8))

    result = decode(brain, {"a": model(0.5), "b": model(1.2), "c": model(0.5)}, **QUICK)

    rows = result.comparisons.query("metric == 'pairwise_accuracy'")
    last = rows[rows.layer == 7]
    np.testing.assert_allclose(last.p_final, multipletests(last.p, method="holm")[1])
    assert rows.p_final.count() == 2
    assert ((rows.p <= rows.p_sweep) & (rows.p_sweep <= rows.p_holm)).all()
    assert (rows.p_sweep < rows.p_holm).mean() > 0.5
    assert "b (layer 7) scores lower than a (layer 7)" in " ".join(result.page().details)


def test_the_test_about_these_participants_is_that_of_their_mean_and_says_so():
    rng = np.random.default_rng(1)
    vectors = rng.normal(size=(80, 4))
    brain = {"A": vectors + rng.normal(size=(80, 4)), "B": rng.normal(size=(80, 4))}

    result = decode(brain, vectors, **QUICK)

    test = stats.ttest_1samp(result.ranks.groupby("stimulus", observed=True).pairwise_accuracy.mean(), 0.5)
    expected = 2 * stats.t.sf(test.statistic / np.sqrt(1 + 4 / 3), 79)
    assert result.summary.p_these_participants.item() == pytest.approx(expected)
    assert "cannot be told from chance" in result.page().findings[0]
    assert "In these participants alone it is above chance" in result.page().findings[0]


def test_models_that_are_all_at_chance_are_not_ranked():
    rng = np.random.default_rng(2)
    result = encode(rng.normal(size=(60, 8)), {name: rng.normal(size=(60, 3)) for name in "abcd"}, **QUICK)
    assert result.page().findings[0].startswith("No model is above chance")


def test_a_score_below_chance_is_called_that():
    rng, runs = np.random.default_rng(3), np.arange(96) // 4
    vectors = rng.normal(size=(24, 60))[runs]
    responses = rng.normal(size=(96, 200))
    centred = responses - pd.DataFrame(responses).groupby(runs).transform("mean").to_numpy()

    page = encode(centred, vectors, cv=KFold(4, shuffle=True, random_state=0), alphas=[100.0]).page()

    assert "scores below chance" in page.findings[0]
    assert "no sign of a relation" in " ".join(page.notes)
