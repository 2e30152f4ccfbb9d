import numpy as np
import pandas as pd
import pytest

import arcuate
from arcuate import InputError, compare, decode, encode, rsa

TEXTS = [f"sentence number {number}" for number in range(60)]
NUMBERS = ["difference", "low", "high", "t", "df", "p", "p_these_participants"]


@pytest.fixture(scope="module")
def data(labelled):
    rng = np.random.default_rng(0)
    good, bad = rng.normal(size=(2, 60, 5))
    brain = {
        name: labelled(good @ rng.normal(size=(5, 8)) + rng.normal(size=(60, 8)), "voxel") for name in "abc"
    }
    # Models count their tokens differently, which is no difference between the stimuli.
    return brain, labelled(good, text=TEXTS, tokens=[3] * 60), labelled(bad, text=TEXTS, tokens=[4] * 60)


@pytest.mark.parametrize("analyse", [encode, decode, lambda brain, features: rsa(features, brain)])
def test_two_results_compare_as_two_models_of_one_call(analyse, data):
    brain, good, bad = data
    together = analyse(brain, {"bad": bad, "good": good}).comparisons
    found = compare(analyse(brain, {"good": good}), analyse(brain, {"bad": bad}))
    assert found.comparisons[["model", "reference", "metric"]].equals(
        together[["model", "reference", "metric"]]
    )
    pd.testing.assert_frame_equal(found.comparisons[NUMBERS], together[NUMBERS], rtol=1e-3)
    assert "good scores higher than bad" in str(found)


def test_saved_results_compare_whatever_the_order_of_the_participants(data, tmp_path):
    brain, good, bad = data
    first, second = encode(brain, good), encode(dict(reversed(brain.items())), bad, standardize=False)
    found = compare(first, arcuate.load(arcuate.save(second, tmp_path)))
    expected = compare(first, encode(brain, bad, standardize=False))
    pd.testing.assert_frame_equal(found.comparisons, expected.comparisons, rtol=1e-3)
    assert set(found.summary.model) == {"features [first]", "features [second]"}
    assert "standardize (True against False)" in " ".join(found.page().notes)


def test_other_responses_to_the_same_stimuli_are_paired_by_participant(data):
    brain, good, _ = data
    fewer = {name: own[:, :4] for name, own in brain.items()}
    first, second = encode(brain, good), encode(fewer, good[::-1], cv=8)
    found = compare(encode(brain, good, cv=4), encode(fewer, good[::-1], cv=4))
    assert found.comparisons.difference[0] == pytest.approx(-found.summary.r.diff()[1])
    assert "different responses" in found.page().notes[0]
    with pytest.raises(InputError, match="same folds"):
        compare(first, second)


@pytest.mark.parametrize(
    ("other", "message"),
    [
        (lambda brain, features: encode(brain, features, cv=5), "same folds"),
        (lambda brain, features: encode(brain, features, shuffle=True), "same folds"),
        (lambda brain, features: encode(brain, features, gap=2), "gaps or groups"),
        (lambda brain, features: encode(brain, features, test=np.arange(60) < 12), "test the same stimuli"),
        (lambda brain, features: encode(brain, features[:50]), "not about the same stimuli"),
        (lambda brain, features: encode({"a": brain["a"]}, features), 'only one has "b", "c"'),
        (decode, "different scales"),
        (lambda _, features: rsa({"x": features, "y": features**2}), "without scores against brains"),
    ],
)
def test_results_that_are_not_paired_are_refused_with_the_reason(other, message, data):
    brain, good, bad = data
    with pytest.raises(InputError, match=message):
        compare(encode(brain, good), other(brain, bad))
