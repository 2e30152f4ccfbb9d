"""Texts that recur in several groups: fillers, repeated lists, and the words of running text."""

import numpy as np
import pytest
from scipy import stats
from scipy.spatial.distance import pdist

from arcuate import InputError, decode, encode, rsa

ROWS = np.arange(120)
PASSAGES = ROWS // 4
WITH_FILLER = np.where(ROWS % 4 == 3, 3, ROWS)
# Each passage's last sentence is the next one's first.
CHAINED = np.where(ROWS % 4 == 3, (ROWS + 1) % 120, ROWS)


def of_texts(rng, texts, n_columns):
    return rng.normal(size=(120, n_columns))[texts]


def sentences(texts):
    return [f"Sentence {text}." for text in texts]


@pytest.mark.parametrize("texts", [WITH_FILLER, CHAINED, np.where(ROWS % 4 == 3, ROWS % 28, ROWS)])
@pytest.mark.parametrize("groups", ["auto", "run", "none"])
def test_folds_are_even_and_knowing_only_the_text_scores_chance(labelled, texts, groups):
    rng = np.random.default_rng(0)
    features = labelled(of_texts(rng, texts, 200), text=sentences(texts), passage=PASSAGES)
    brain = labelled(of_texts(rng, texts, 300) + 0.3 * rng.normal(size=(120, 300)), "voxel", run=ROWS // 12)

    decoded, encoded = (analysis(brain, features, groups=groups) for analysis in (decode, encode))

    assert decoded.ranks.fold.value_counts().between(12, 24).all()
    assert not decoded.participants.splits_identical_texts.item()
    assert decoded.summary.pairwise_accuracy_low.item() < 0.5 < decoded.summary.pairwise_accuracy_high.item()
    assert abs(encoded.scores.r.item()) < 0.04
    # A copy on both sides of an inner fold would be rewarded with a low penalty.
    assert encoded.scores.share_highest_alpha.item() > 0.4


def test_a_filler_is_reported_and_costs_no_real_effect(labelled):
    rng = np.random.default_rng(1)
    vectors = of_texts(rng, WITH_FILLER, 5)
    features = labelled(vectors, text=sentences(WITH_FILLER), passage=PASSAGES)

    result = encode(vectors + 0.3 * rng.normal(size=(120, 5)), features, permutations=19)

    assert (result.participants.n_groups.item(), result.summary.p.item()) == (30, 0.05)
    assert result.scores.r.item() > 0.9
    assert "with a tested one were kept out of its training" in result.page().methods


@pytest.mark.parametrize("analysis", [decode, encode, rsa])
def test_permutations_stay_valid_beside_a_filler(labelled, analysis):
    rng = np.random.default_rng(2)
    texts = np.where(rng.permuted(ROWS.reshape(30, 4) % 4, axis=1).ravel() == 0, 0, ROWS)
    features = {str(name): labelled(of_texts(rng, texts, 8), text=sentences(texts)) for name in range(8)}
    brain = {str(name): of_texts(rng, texts, 8) + 0.3 * rng.normal(size=(120, 8)) for name in range(10)}
    options = {} if analysis is rsa else {"cv": 3, "alphas": [100.0], "controls": "none"}

    p = analysis(brain=brain, features=features, groups=PASSAGES, permutations=9, **options).scores.p

    assert (p <= 0.1).mean() < 0.2
    assert 0.45 < p.mean() < 0.65


def test_rsa_counts_a_filler_once(labelled):
    rng = np.random.default_rng(3)
    vectors, brain = of_texts(rng, WITH_FILLER, 6), of_texts(rng, WITH_FILLER, 9)
    used = WITH_FILLER == ROWS
    across = pdist(PASSAGES[used, None]) > 0

    result = rsa(labelled(vectors, text=sentences(WITH_FILLER), passage=PASSAGES), brain, standardize=False)

    expected = stats.spearmanr(*(pdist(side[used], "cosine")[across] for side in (vectors, brain)))
    assert result.scores.rho.item() == pytest.approx(expected.statistic)


@pytest.mark.parametrize("groups", [np.arange(320) // 8, np.arange(320) // 40, None])
def test_a_word_of_running_text_is_a_new_stimulus_in_each_context(labelled, groups):
    rng = np.random.default_rng(4)
    words = rng.zipf(1.4, 320) % 150
    vectors = rng.normal(size=(150, 6))[words]
    features = labelled(vectors, text=[f"w{word}" for word in words])

    result = encode(vectors + rng.normal(size=(320, 6)), features, groups=groups, permutations=19)

    assert result.participants.n_withheld.item() == 0
    assert result.scores.r.item() > 0.6
    assert result.scores.p.item() == 0.05


def test_a_repeated_sentence_of_running_text_is_still_kept_out_of_training(labelled):
    rng = np.random.default_rng(5)
    words = rng.zipf(1.4, (40, 6)) % 150
    words[::4] = words[0]
    features = labelled(rng.normal(size=(240, 3)), text=[f"w{word}" for word in words.ravel()])

    result = encode(rng.normal(size=(240, 2)), features, groups=np.arange(240) // 6)

    assert 42 <= result.participants.n_withheld.item() <= 54


@pytest.mark.parametrize("text", ["word{}", "Sentence {}."])
def test_one_list_in_every_group_is_refused_with_a_way_out(labelled, text):
    rng = np.random.default_rng(6)
    texts = rng.permuted(np.tile(np.arange(15), (8, 1)), axis=1).ravel()
    features = labelled(of_texts(rng, texts, 4), text=list(map(text.format, texts)), block=ROWS // 15)
    brain = rng.normal(size=(120, 5))

    with pytest.raises(InputError, match=r'"block" share most of their texts.* groups="none"'):
        decode(brain, features, groups="block")
    assert decode(brain, features, groups="none").ranks.groupby(texts).fold.nunique().max() == 1
