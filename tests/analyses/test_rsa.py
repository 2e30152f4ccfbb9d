from itertools import combinations, product

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from scipy.spatial.distance import pdist

import arcuate
from arcuate import InputError, rsa

CORRELATIONS = {"spearman": stats.spearmanr, "pearson": stats.pearsonr}


def by_scipy(first, second, distance="cosine", method="spearman", pairs=slice(None)):
    return CORRELATIONS[method](pdist(first, distance)[pairs], pdist(second, distance)[pairs]).statistic


@given(
    st.sampled_from(["cosine", "correlation", "euclidean"]),
    st.sampled_from(list(CORRELATIONS)),
    st.integers(0, 99),
)
def test_rho_equals_scipy_between_models_and_against_a_brain(distance, method, seed):
    rng = np.random.default_rng(seed)
    first = rng.normal(2, size=(20, 6))
    second = first @ rng.normal(size=(6, 30)) + rng.normal(size=(20, 30))
    options, expected = {"distance": distance, "method": method}, by_scipy(first, second, distance, method)

    assert rsa({"a": first, "b": second}, standardize=False, **options).scores.rho.item() == pytest.approx(
        expected
    )
    assert rsa(first, second, standardize=False, **options).scores.rho.item() == pytest.approx(expected)
    standardised = by_scipy(stats.zscore(first), second - second.mean(axis=0), distance, method)
    assert rsa(first, second + 10_000, **options).scores.rho.item() == pytest.approx(standardised)


def test_tied_distances_equal_scipy():
    first, second = np.random.default_rng(0).integers(0, 3, size=(2, 31, 4)).astype(float)
    found = rsa({"a": first, "b": second}, distance="euclidean", standardize=False).scores.rho.item()
    assert found == pytest.approx(by_scipy(first, second, "euclidean"), abs=1e-12)


@pytest.mark.parametrize("budget", [1, 10**9])
def test_cells_are_means_over_runs_and_the_diagonal_has_distinct_runs(labelled, monkeypatch, budget):
    monkeypatch.setattr("arcuate.numerics.dissimilarity.HELD_BYTES", budget)
    rng = np.random.default_rng(1)
    first, second = np.split(rng.normal(size=(15, 5)) + rng.normal(size=(5, 15, 5)), [3])

    result = rsa(
        {"a": labelled(first, dims=("run",)), "b": labelled(second, dims=("run",))}, standardize=False
    )

    pairs = [combinations(first, 2), product(first, second), combinations(second, 2)]
    assert result.scores[["model", "other_model"]].values.tolist() == [["a", "a"], ["a", "b"], ["b", "b"]]
    np.testing.assert_allclose(
        result.scores.rho, [np.mean([by_scipy(*pair) for pair in cell]) for cell in pairs]
    )


def test_pairs_from_one_passage_are_left_out_against_a_brain(labelled):
    rng, passages = np.random.default_rng(2), np.arange(60) // 4
    vectors, brain = (3 * rng.normal(size=(15, 40))[passages] + rng.normal(size=(60, 40)) for _ in range(2))
    features = labelled(vectors, passage=passages)

    grouped, leaky = (
        rsa(features, brain, standardize=False, groups=name, shuffle=True).scores.rho.item()
        for name in ("auto", "none")
    )

    assert grouped == pytest.approx(by_scipy(vectors, brain, pairs=pdist(passages[:, None]) > 0))
    assert leaky > grouped + 0.1


def test_agreement_is_with_the_mean_of_the_other_participants():
    rng = np.random.default_rng(3)
    people = rng.normal(size=(20, 9)) + rng.normal(size=(4, 20, 9))
    ranks = np.array([stats.rankdata(pdist(one, "cosine")) for one in people])

    scores = rsa(2 * people[0], dict(zip("ABCD", people, strict=True)), standardize=False).scores

    np.testing.assert_allclose(
        scores.agreement, [stats.spearmanr(own, ranks.sum(0) - own).statistic for own in ranks], atol=2e-3
    )


def test_a_participant_is_scored_on_the_stimuli_that_they_saw():
    rng = np.random.default_rng(4)
    vectors = rng.normal(size=(30, 6))
    partial = np.where(np.arange(30)[:, None] < 10, np.nan, vectors + rng.normal(size=(30, 6)))

    scores = rsa(
        vectors, {"whole": 2 * vectors, "partial": partial}, standardize=False, permutations=19
    ).scores

    assert scores.rho.tolist() == pytest.approx([1, by_scipy(vectors[10:], partial[10:])])
    assert scores.p.tolist() == [0.05, 0.05]


def test_the_interval_covers_the_score_of_other_samples():
    rng, summaries = np.random.default_rng(5), []
    for _ in range(60):
        vectors = rng.normal(size=(40, 5))
        summaries.append(rsa(vectors, {name: vectors + rng.normal(size=(40, 5)) for name in "ABC"}).summary)
    table = pd.concat(summaries)
    assert table.rho.mean() > 0.3
    assert ((table.rho_low < table.rho.mean()) & (table.rho.mean() < table.rho_high)).mean() >= 0.9
    assert (table.rho_high - table.rho_low).mean() < 8 * table.rho.std()


def test_real_words_score_above_null_and_shuffled_rows_do_not(real_data):
    folder = real_data / "brain" / "pereira-words"
    glove, rng = np.loadtxt(folder / "vectors_180concepts.GV42B300.txt"), np.random.default_rng(0)
    features = {"real": glove} | {str(number): rng.permutation(glove) for number in range(20)}

    summary = rsa(features, arcuate.read_brain(folder / "responses"), permutations=99).summary

    assert summary.p[0] == 0.01
    assert abs(summary.rho[1:].mean()) < 0.003
    assert (summary.p[1:] <= 0.05).sum() <= 3


def test_refusals_say_why(labelled):
    vectors = np.random.default_rng(6).normal(size=(12, 4))
    with pytest.raises(InputError, match="only 1 usable column, and the correlation distance"):
        rsa(vectors, vectors[:, :1], distance="correlation")
    with pytest.raises(InputError, match='"a" has vectors for 2 of its stimuli that "b" lacks: "s10", "s11"'):
        rsa({"a": labelled(vectors), "b": labelled(vectors[:10])})
    with pytest.raises(InputError, match='"b" has vectors for 2 of its stimuli that "a" lacks'):
        rsa({"a": labelled(vectors[:10]), "b": labelled(vectors)})
    with pytest.raises(InputError, match="two things to compare"):
        rsa(vectors)
    with pytest.raises(InputError, match="permutations concerns scores against a brain"):
        rsa({"a": vectors, "b": vectors}, permutations=9)
