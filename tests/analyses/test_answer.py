"""The sentences and the figure that open a report, on simulated data whose answer is known."""

import re

import numpy as np
import pandas as pd
import pytest

import arcuate
from arcuate.results.phrases import interval, number
from arcuate.results.style import FULL_WIDTH, render

ROWS = 96


def study(labelled, n_models, n_regions, strength=1.0, seed=0):
    """Layer 1 of "m0" drives the regions, each less than the one before; "m1" is nearly the same model."""
    rng = np.random.default_rng(seed)
    vectors = rng.normal(size=(n_models, 3, ROWS, 4))
    vectors[1:2] = vectors[0] + 0.1 * vectors[1:2]
    features = {f"m{at}": labelled(own, dims=["layer"], layer=range(3)) for at, own in enumerate(vectors)}
    signal = np.outer(vectors[0, 1].sum(axis=1), strength / np.arange(1, n_regions + 1))
    names = [f"area_{at}" for at in range(n_regions)]
    ids = features["m0"].stimulus.values
    brain = {who: pd.DataFrame(signal + rng.normal(size=signal.shape), ids, names) for who in "ABCD"}
    return brain, features


def test_the_answer_names_the_model_region_and_layer_and_what_it_is_ahead_of(labelled):
    brain, features = study(labelled, 3, 3)

    result = arcuate.encode(brain, {name: features[name] for name in ("m2", "m1", "m0")}, cv=4, region="all")

    first, rivals, *_ = result.page().findings
    best = result.best.set_index(["region", "model"]).r["area_0"]
    leader, twin = best.nlargest(2).index
    assert first.startswith(f"{leader} predicts area_0 best (r = {best[leader]:.3f}")
    assert first.endswith("layer 1).")
    assert rivals.startswith(
        f"It cannot be told apart from {twin} ({best[twin]:.3f}) after correction, but is ahead of m2"
    )
    leads = result.leads[result.leads.region == "area_0"].set_index("reference")
    assert dict(leads.difference) == pytest.approx(dict(best[leader] - best.drop(leader)))
    assert list(leads.p_corrected) == pytest.approx(list(np.minimum(leads.p * 3 * 3, 1)))


def test_null_data_seldom_get_a_winner(labelled):
    answers = [
        arcuate.encode(*study(labelled, 4, 4, strength=0, seed=seed), cv=4, region="all").page().findings[0]
        for seed in range(12)
    ]

    assert sum(not text.startswith("No model is above chance") for text in answers) <= 1


@pytest.mark.parametrize(("n_models", "n_regions"), [(1, 1), (12, 1), (3, 6), (2, 40)])
def test_any_study_fits_a_screen_and_a_journals_page(labelled, n_models, n_regions):
    result = arcuate.encode(*study(labelled, n_models, n_regions), cv=3, region="all")

    page = result.page()

    assert 0 < len(page.findings) <= 5
    assert len(str(result).splitlines()) <= 34
    for chart in page.charts:
        svg = render(chart, ["svg"])["svg"].decode()
        texts = re.findall(r"<text[^>]*>([^<]*)</text>", svg)
        assert any("Correlation" in text for text in texts)
        assert not any("_" in text for text in texts)
        assert chart.draw().get_figwidth() <= FULL_WIDTH


@pytest.fixture
def simulated():
    """Four participants who follow six units, and those units."""
    rng = np.random.default_rng(0)
    units = rng.normal(size=(ROWS, 6))
    return {who: units @ rng.normal(size=(6, 8)) + rng.normal(size=(ROWS, 8)) for who in "ABCD"}, units


def test_a_fit_that_training_destroys_is_said_to_fall(labelled, simulated):
    brain, units = simulated
    steps = np.stack([units, np.random.default_rng(1).normal(size=units.shape)])

    result = arcuate.encode(brain, {"m": labelled(steps, dims=["step"], step=[0, 250])}, cv=4)

    first, change = result.page().findings
    assert first.startswith("m (step 250) cannot be told from chance")
    assert f"training lowers it for m (by {-result.summary.r.diff().iloc[1]:.3f})" in change


def test_decoding_beyond_a_model_answers_for_the_remainder(simulated):
    brain, units = simulated
    noise = np.random.default_rng(1).normal(size=units.shape)

    more, nothing = (
        arcuate.decode(brain, {"base": units[:, :4], "m": own}, beyond="base", cv=4).page().findings
        for own in (units, noise)
    )

    assert more[0].startswith("m is decoded from the responses above chance with base regressed out")
    assert nothing[0].startswith("m cannot be told from chance with base regressed out")


def test_decoding_beyond_the_controls_says_so_once(labelled, simulated):
    brain, units = simulated
    features = {"m": labelled(units, rating=units[:, :2].sum(axis=1))}

    (finding,) = arcuate.decode(brain, features, controls="rating", beyond="controls", cv=4).page().findings

    assert finding.startswith("m is decoded from the responses above chance with the controls regressed out")


def test_a_layer_that_is_regressed_out_is_never_the_best(labelled, simulated):
    brain, units = simulated
    layers = np.stack([units, units + np.random.default_rng(1).normal(size=units.shape)])

    result = arcuate.decode(brain, labelled(layers, dims=["layer"], layer=[0, 1]), beyond="layer=0", cv=4)

    assert list(result.best_layers.layer) == [1]
    assert result.best.pairwise_accuracy.item() == pytest.approx(result.summary.pairwise_accuracy[1])
    assert "cannot be told from chance with layer=0 regressed out" in result.page().findings[0]


def test_unique_variance_is_told_where_the_base_scores_highest(simulated):
    brain, units = simulated

    result = arcuate.encode(brain, {"base": units[:, :5], "m": units[:, 5:]}, beyond="base", cv=4)

    unique = result.summary.set_index("model").unique_r2["m"]
    assert f"m explains variance beyond base (unique R² = {unique:.3f}" in result.page().findings[2]


def test_a_control_that_clearly_wins_is_not_listed_among_the_ties(labelled, simulated):
    brain, units = simulated
    twin = units[:, 0] + 0.2 * np.random.default_rng(1).normal(size=ROWS)
    strong = units[:, 1:].sum(axis=1)
    brain = {who: values + 2 * strong[:, None] + 2 * units[:, :1] for who, values in brain.items()}
    features = labelled(units[:, :1], twin=twin, strong=strong)

    page = arcuate.encode(brain, features, controls=["twin", "strong"], cv=4).page()

    assert page.findings[1].startswith("It is clearly behind the control strong (")


@pytest.mark.parametrize("analysis", ["encode", "decode", "rsa"])
def test_a_constant_model_is_noted_and_is_no_rival(simulated, analysis):
    brain, units = simulated

    result = getattr(arcuate, analysis)(brain=brain, features={"m": units, "flat": np.ones_like(units)})

    page = result.page()
    assert "above chance" in page.findings[0]
    assert not any("flat" in sentence for sentence in page.findings)
    assert any(note.startswith("Nothing can be learnt from flat") for note in page.notes)
    assert page.headline.frame["95% interval"].iloc[-1] == "–"


def test_the_permutation_p_of_a_chosen_layer_is_corrected_for_all(labelled):
    result = arcuate.encode(*study(labelled, 1, 1), cv=3, permutations=39)

    assert "layer 1, corrected permutation p = .025)" in result.page().findings[0]


def test_an_anova_of_three_factors_opens_with_its_clearest_effects():
    table = pd.MultiIndex.from_product(
        [range(16), ["a", "b"], ["c", "d"], ["hi", "lo"]], names=["item", "first", "second", "third"]
    ).to_frame(index=False)
    signs = np.where(table[["first", "second", "third"]].isin(["a", "c", "hi"]), 1, -1)
    table["value"] = signs[:, 2] + signs.prod(axis=1) + np.random.default_rng(0).normal(size=len(table))

    page = arcuate.anova(table, within=["first", "second", "third"], permutations=199).page()

    opening = dict(sentence.split(": ") for sentence in page.findings[:2])
    means = table.groupby("third").value.mean()
    assert set(opening) == {"third", "first × second × third"}
    assert opening["third"].endswith(f"(hi − lo = {means['hi'] - means['lo']:.3f}).")
    assert page.findings[4].startswith("The table has the other 3 effects")
    assert not page.main_chart.draw().axes[0].texts


def test_the_most_alike_of_many_models_head_the_table():
    vectors = np.random.default_rng(0).normal(size=(12, 30, 5))
    vectors[11] = vectors[10] + 0.1 * vectors[11]

    page = arcuate.rsa({f"m{at}": own for at, own in enumerate(vectors)}).page()

    assert list(page.headline.frame.iloc[0, :2]) == ["m10", "m11"]


def test_small_scores_keep_their_digits():
    assert (number(0.00042), number(0.25), number(1e-17), number(0.004, 2)) == (
        "0.00042",
        "0.250",
        "0.000",
        "0.00",
    )
    assert interval(-0.00001, 0.00042) == "[−0.00001, 0.00042]"


@pytest.mark.parametrize("analyse", [arcuate.encode, arcuate.decode, arcuate.rsa, arcuate.train_encoder])
def test_responses_in_the_place_of_the_features_are_refused(analyse):
    vectors = np.random.default_rng(0).normal(size=(ROWS, 4))
    brain = arcuate.simulate_brain(vectors, participants=2, voxels=5)

    with pytest.raises(arcuate.InputError, match="participants were given as the features"):
        analyse(brain=vectors, features=brain)


def test_participants_may_still_be_compared_with_each_other():
    vectors = np.random.default_rng(0).normal(size=(24, 4))
    brain = arcuate.simulate_brain(vectors, participants=2, voxels=5)

    assert set(arcuate.rsa(brain).scores.model) <= set(brain)
    assert set(arcuate.rsa(dict(brain), vectors).scores.model) == set(brain)


def test_two_opposite_participants_do_not_agree_and_r_stays_in_its_range():
    rng = np.random.default_rng(0)
    vectors, noise = rng.normal(size=(ROWS, 1)), rng.normal(size=(2, ROWS, 1))
    opposite = {"A": vectors + 0.2 * noise[0], "B": -vectors + 0.2 * noise[1]}
    regions = {name: pd.DataFrame(values, columns=["area"]) for name, values in opposite.items()}

    assert "do not agree" in " ".join(arcuate.encode(regions, vectors, cv=4, region="all").page().findings)
    summary = arcuate.encode(opposite | {"B": noise[1]}, vectors, cv=4).summary
    assert (summary.r_low.item(), summary.r_high.item()) == (-1, 1)
