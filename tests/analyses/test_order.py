"""Responses that drift, and tables that are sorted. All data are simulated."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.signal import lfilter
from scipy.spatial.distance import pdist
from sklearn.linear_model import Ridge
from sklearn.model_selection import GroupKFold, KFold

import arcuate
from arcuate import InputError, decode, encode, rsa

ROWS = np.arange(120)
HEADLINES = {decode: "pairwise_accuracy", encode: "r", rsa: "rho"}
QUICK = {"alphas": [10.0, 100.0]}


def drifting(rng, n_columns, correlation=0.8):
    return lfilter(
        [(1 - correlation**2) ** 0.5], [1, -correlation], rng.normal(size=(120, n_columns)), axis=0
    )


def run(analysis, brain, features, **options):
    return analysis(brain=brain, features=features, **({} if analysis is rsa else QUICK) | options)


def lead(analysis, table):
    name = HEADLINES[analysis]
    return (table[name] - table[f"chance_{name}"]).mean()


def test_a_gap_gives_what_scikit_learn_gives_without_those_rows():
    rng = np.random.default_rng(0)
    vectors = drifting(rng, 6) + 2
    brain = vectors @ rng.normal(size=(6, 5)) + 3 * drifting(rng, 5) + ROWS[:, None] / 20
    r, errors = [], []
    for _, test in KFold(8).split(ROWS):
        train = ROWS[(test[0] - 4 > ROWS) | (test[-1] + 4 < ROWS)]
        predicted = Ridge(10).fit(vectors[train], brain[train]).predict(vectors[test])
        r.append(stats.pearsonr(predicted, brain[test]).statistic)
        errors.append(Ridge(10).fit(brain[train], vectors[train]).predict(brain[test]) - vectors[test])

    encoded, decoded = (
        fit(brain, vectors, gap=4, alphas=[10], standardize=False) for fit in (encode, decode)
    )

    np.testing.assert_allclose(encoded.voxels.r, np.mean(r, axis=0), atol=1e-5)
    assert decoded.scores.mse.item() == pytest.approx(np.mean(np.square(errors)))
    assert "have a trend, which was left in" in " ".join(encoded.page().notes)


@pytest.mark.parametrize("analysis", HEADLINES)
def test_drift_scores_chance_and_the_shuffled_score_is_shown_beside_it(labelled, analysis):
    rng = np.random.default_rng(1)
    brain = {name: drifting(rng, 80) for name in "AB"}
    features = {name: labelled(drifting(rng, 60), passage=ROWS // 4) for name in "xyz"}

    result, shuffled = (run(analysis, brain, features, shuffle=shuffle) for shuffle in (False, True))

    assert abs(lead(analysis, result.summary)) < 0.04 < 0.07 < lead(analysis, shuffled.summary)
    assert result.participants.reach.between(6, 15).all()
    pd.testing.assert_frame_equal(result.shuffled, shuffled.summary)
    (finding,) = (text for text in result.page().notes if "--shuffle" in text)
    assert f"{shuffled.summary[HEADLINES[analysis]][0]:.3f}" in finding
    assert shuffled.shuffled.empty


@pytest.mark.parametrize("analysis", HEADLINES)
def test_each_participants_own_order_is_followed(labelled, analysis):
    rng = np.random.default_rng(2)
    vectors, responses, places = drifting(rng, 20), drifting(rng, 30), rng.permutation(120)
    expected = run(analysis, responses, vectors, permutations=9).scores[[HEADLINES[analysis], "p"]]

    for own, of_stimuli in [
        ({"presented": places}, {}),
        ({"trial": places + 1}, {}),
        ({}, {"onset": places * 4.5}),
        ({}, {"session": places // 60, "trial": places % 60}),
    ]:
        brain = {"P": labelled(responses[places], "voxel", **own)}
        result = run(analysis, brain, labelled(vectors[places], **of_stimuli), permutations=9)
        assert result.scores[HEADLINES[analysis]].item() == pytest.approx(expected.iloc[0, 0], abs=1e-5)
        assert (result.participants.order.item(), len(result.shuffled)) == ("presentation", 0)


def test_participants_keep_their_own_orders_beside_stimuli_that_they_never_saw(labelled):
    rng = np.random.default_rng(3)
    places = {name: rng.permutation(120) for name in "PQ"}
    brain = {name: labelled(drifting(rng, 30)[own], "voxel", trial=own) for name, own in places.items()}
    brain["Q"] = brain["Q"][8:]

    result = decode(brain, labelled(rng.normal(size=(120, 5))), missing="drop", **QUICK)

    for name, own in result.ranks.groupby("participant", observed=True):
        assert (np.diff(own.fold.to_numpy()[np.argsort(places[name][-len(own) :])]) >= 0).all()
    assert (result.participants.gap > 5).all()


@pytest.mark.parametrize("n_runs", [5, 10])
def test_folds_are_whole_runs_and_features_are_centred_as_the_responses_were(labelled, n_runs):
    rng, runs = np.random.default_rng(4), ROWS * n_runs // 120
    vectors = rng.normal(size=(120, 5)) + 3 * rng.normal(size=(n_runs, 5))[runs]

    def centred(values):
        return values - pd.DataFrame(values).groupby(runs).transform("mean").to_numpy()

    responses = vectors @ rng.normal(size=(5, 20)) + rng.normal(size=(120, 20))
    brain, options = labelled(centred(responses), "voxel", run=runs), {"standardize": False}

    found, by_hand = (
        decode(brain, labelled(values), **options, **QUICK) for values in (vectors, centred(vectors))
    )

    assert found.ranks.groupby(runs).fold.nunique().max() == 1
    assert found.participants.n_folds.item() == min(n_runs, 8)
    assert found.scores.mse.item() == pytest.approx(by_hand.scores.mse.item())
    for responses_given, more in [(brain, {"shuffle": True}), (labelled(responses, "voxel", run=runs), {})]:
        assert not decode(
            responses_given, labelled(vectors), **more, **QUICK
        ).participants.features_centred.item()


@pytest.mark.parametrize("analysis", [decode, encode])
@pytest.mark.parametrize("effect", [1.0, 0.13], ids=["strong", "weak"])
def test_an_effect_of_category_in_a_sorted_table_is_shown_shuffled(labelled, analysis, effect):
    rng = np.random.default_rng(5)
    causes = rng.normal(size=(8, 4))[ROWS // 15]
    brain = {
        name: effect * causes @ rng.normal(size=(4, 30)) / 2 + rng.normal(size=(120, 30)) for name in "ABCDE"
    }

    result = run(analysis, brain, labelled(causes + 0.3 * rng.normal(size=(120, 4))))

    name = HEADLINES[analysis]
    assert result.participants.reach.median() == 0 or effect == 1
    assert result.shuffled[f"{name}_low"].item() > result.shuffled[f"chance_{name}"].item()
    assert "Shuffled, features scores above chance" in " ".join(str(result).split())


def test_a_trend_earns_no_r_and_no_variance(labelled):
    rng = np.random.default_rng(6)
    brain, vectors = (
        np.outer(ROWS / 35, rng.normal(size=size)) + rng.normal(size=(120, size)) for size in (200, 20)
    )
    features = labelled(vectors, rating=rng.normal(size=120))

    by_default, by_splitter = (
        encode(brain, features, beyond="rating", cv=cv, **QUICK).scores for cv in (8, KFold(8))
    )

    assert abs(by_default.r.item()) < 0.02
    assert (
        max(scores[name].item() for scores in (by_default, by_splitter) for name in ("r2", "unique_r2"))
        < 0.01
    )


def test_rsa_leaves_out_neighbours_and_what_follows_from_places():
    rng = np.random.default_rng(7)
    vectors, brain = drifting(rng, 10), drifting(rng, 30)
    first, second = np.triu_indices(120, 6)
    powers = np.polynomial.legendre.legvander(np.linspace(-1, 1, 120), 5)
    surface = powers[first, :, None] * powers[second, None, :]
    design = np.hstack([pd.get_dummies(second - first), (surface + surface.mT).reshape(len(first), -1)])
    distances = np.column_stack(
        [pdist(side, "cosine")[pdist(ROWS[:, None]) > 5] for side in (vectors, brain)]
    )
    remainders = distances - design @ np.linalg.lstsq(design, distances)[0]

    found = rsa(vectors, brain, gap=5, standardize=False).scores.rho.item()

    assert found == pytest.approx(stats.spearmanr(remainders).statistic)


def test_a_splitter_decides_the_folds_alone_and_gives_those_of_the_first_release(labelled):
    rng = np.random.default_rng(8)
    brain, features = drifting(rng, 30), labelled(drifting(rng, 5), passage=ROWS // 4)

    dealt = decode(brain, features, cv=GroupKFold(8, shuffle=True, random_state=0), **QUICK)

    assert dealt.ranks.fold.equals(decode(brain, features, shuffle=True, **QUICK).ranks.fold)
    assert (dealt.participants.n_withheld.item(), len(dealt.shuffled)) == (0, 0)
    assert "A splitter decides the folds alone" in " ".join(dealt.page().notes)


def test_a_reader_can_say_that_the_tables_order_means_nothing(labelled):
    rng = np.random.default_rng(9)
    brain, vectors = labelled(drifting(rng, 30), "voxel"), drifting(rng, 5)
    marked = brain.assign_attrs(shuffle=True)

    assert decode(marked, vectors, **QUICK).scores.equals(
        decode(brain, vectors, shuffle=True, **QUICK).scores
    )
    assert (
        decode(marked.assign_coords(presented=("stimulus", ROWS)), vectors, **QUICK).participants.gap.item()
        > 5
    )
    with pytest.raises(InputError, match="gap needs the order of presentation"):
        decode(marked, vectors, gap=2)


def test_drift_is_found_in_a_volume_that_is_nearly_empty():
    rng, volume = np.random.default_rng(13), np.full((120, 4096), np.nan)
    volume[:, 1001:1007], volume[:, 2000:3000] = drifting(rng, 6), 0
    assert decode(volume, drifting(rng, 5), **QUICK).participants.gap.item() > 3


@pytest.mark.parametrize("n_stimuli", [5, 9, 14])
def test_a_few_drifting_stimuli_still_have_a_rho(n_stimuli):
    rng = np.random.default_rng(14)
    assert np.isfinite(
        rsa(drifting(rng, 4)[:n_stimuli], drifting(rng, 90, 0.95)[:n_stimuli]).scores.rho.item()
    )


def test_a_measured_gap_narrows_where_groups_are_scattered():
    rng = np.random.default_rng(10)
    result = encode(drifting(rng, 30), drifting(rng, 5), groups=ROWS % 30, **QUICK)
    assert 0 < 2 * result.participants.gap.item() < result.participants.reach.item()
    assert "A wider gap would leave too little" in " ".join(result.page().notes)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"gap": 50}, r"A gap of 50 leaves too little to train on.* Pass gap=\d+ or less"),
        ({"gap": -1}, "whole number"),
        ({"gap": 2, "shuffle": True}, "gap changes nothing with `shuffle`"),
        ({"gap": 2, "cv": KFold(4)}, "gap changes nothing beside a splitter"),
        ({"gap": 2, "protocol": "paper"}, "gap changes nothing under the paper's"),
        ({"shuffle": "no"}, "True or False"),
    ],
)
def test_options_that_cannot_hold_are_refused(options, message):
    rng = np.random.default_rng(11)
    with pytest.raises(InputError, match=message):
        decode(rng.normal(size=(120, 5)), rng.normal(size=(120, 3)), **options)


@pytest.mark.parametrize("path", ["pereira-words/responses", "tuckute-regions/bold_response_LH.csv"])
def test_real_responses_in_no_order_have_no_reach(real_data, path):
    brain = arcuate.read_brain(real_data / "brain" / path)
    n_stimuli = len(brain[next(iter(brain))])
    result = decode(
        brain, np.random.default_rng(12).normal(size=(n_stimuli, 2)), controls="none", alphas=[1.0]
    )
    assert result.participants.reach.median() == 0
