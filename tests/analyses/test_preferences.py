"""Surprisal by condition, and factorial items."""

import numpy as np
import pandas as pd
import pytest
import torch
import transformers
from scipy import stats
from statsmodels.stats.anova import AnovaRM
from statsmodels.stats.proportion import proportion_confint

import arcuate
from arcuate import InputError, surprisal
from arcuate.numerics.proportions import Proportion

CAUSAL, MASKED = "distilbert/distilgpt2", "google/bert_uncased_L-2_H-128_A-2"
FACTORS = ["voice", "event"]


@pytest.fixture(scope="module")
def model():
    network = transformers.AutoModelForCausalLM.from_pretrained(CAUSAL).eval()
    return network, transformers.AutoTokenizer.from_pretrained(CAUSAL)


@pytest.fixture(scope="module")
def items():
    return arcuate.read_stimuli("roles-3")[-40:].drop(columns=["formula_1", "formula_2"])


def plain_surprisal(model, before, text):
    network, tokenizer = model
    start, ids = [tokenizer.bos_token_id, *tokenizer(before).input_ids], tokenizer(text).input_ids
    with torch.no_grad():
        logits = network(torch.tensor([start + ids])).logits[0, len(start) - 1 : -1]
    return torch.nn.functional.cross_entropy(logits, torch.tensor(ids), reduction="sum").item()


def test_accuracy_and_contrasts_at_a_word_that_moves(model, items):
    actives = items[items.voice == "active"]
    result = surprisal(model, actives, at="patient")

    expected = [
        plain_surprisal(model, text[: text.rindex(" ")], f" {noun}")
        for text, noun in zip(actives.text, actives.patient, strict=True)
    ]
    np.testing.assert_allclose(result.sentences.region_surprisal, expected, rtol=1e-4)
    base, swapped = np.reshape(expected, (-1, 2)).T
    (row,) = result.accuracy.itertuples()
    assert (row.prediction, row.accuracy) == ("base < role_swap", np.mean(base < swapped))
    assert row.low < row.accuracy <= row.high
    assert result.contrasts.t.item() == pytest.approx(stats.ttest_rel(base, swapped).statistic, rel=1e-3)
    assert {"item", "condition", "swap"} <= set(result.words) & set(result.regions)
    assert 'named in "patient"' in result.page().methods

    moving = surprisal(model, items[:8], at="patient").regions
    assert moving.text.tolist() == items.patient[:8].tolist()


def test_factors_need_no_column_of_conditions(model, items, tmp_path):
    factorial = items.drop(columns="condition")
    result = surprisal([model, MASKED], factorial, within=FACTORS, base="event=plausible voice=active")

    for name, own in result.sentences.groupby("model"):
        expected = AnovaRM(own, "surprisal", "item", FACTORS).fit().anova_table["F Value"]
        np.testing.assert_allclose(result.anova.F[result.anova.model == name], expected)
    assert result.accuracy.prediction[0] == "active plausible < active swapped"
    accuracy = result.comparisons.query("measure == 'accuracy'")
    np.testing.assert_allclose(
        accuracy.difference, np.diff(result.accuracy.accuracy.to_numpy().reshape(2, 3), axis=0)[0]
    )
    assert [label.get_text() for label in result.plot("conditions").axes[0].get_xticklabels()] == [
        "active",
        "passive",
    ]
    assert (
        result.plot("accuracy", model=MASKED, names={MASKED: "mine"}).legends[0].texts[0].get_text() == "mine"
    )
    arcuate.save(result, tmp_path)
    assert arcuate.load(tmp_path).page().findings == result.page().findings


def test_in_pairs_the_base_may_be_a_cell(items, command, tmp_path):
    items.drop(columns="condition").to_csv(tmp_path / "items.csv")
    arguments = [
        "--stimuli",
        tmp_path / "items.csv",
        "--model",
        MASKED,
        "--at",
        "verb",
        "--out",
        tmp_path / "out",
    ]
    done = command("pairs", *arguments, "--within", *FACTORS, "--base", "active plausible")

    assert done.status == 0, done.err
    expected = arcuate.compare_pairs(arcuate.embed(MASKED, items, at="verb"))
    np.testing.assert_allclose(pd.read_csv(tmp_path / "out/anova.csv").F, expected.anova.F, rtol=1e-4)
    assert (tmp_path / "out/figures/interaction.svg").is_file()
    assert 'region in "verb"' in expected.page().methods
    named = arcuate.compare_pairs(arcuate.embed(MASKED, items, at="verb"), within=FACTORS)
    assert named.anova.F.equals(expected.anova.F)


def test_syntaxgyms_predictions_are_about_its_regions(model, real_data):
    items = arcuate.read_stimuli(real_data / "pairs/syntaxgym/subordination.json")[:20]
    result = surprisal(model, items, unit="bits")

    ends = [
        (text.removesuffix(end).rstrip(), text) for text, end in zip(items.text, items.region_3, strict=True)
    ]
    bits = [plain_surprisal(model, before, text[len(before) :]) / np.log(2) for before, text in ends]
    wide = items.assign(bits=bits).pivot(index="item", columns="condition", values="bits")
    margins = np.minimum(
        wide["sub_no-matrix"] - wide["no-sub_no-matrix"], wide["no-sub_matrix"] - wide["sub_matrix"]
    )
    np.testing.assert_allclose(result.items.margin, margins, atol=1e-3)
    assert result.accuracy.accuracy.item() == (margins > 0).mean()
    np.testing.assert_allclose(
        result.regions.groupby("stimulus", sort=False).surprisal.sum(), result.sentences.surprisal
    )


def test_versions_that_a_model_cannot_yet_tell_apart_tie(model, items):
    result = surprisal(model, items[items.voice == "active"].assign(first=1), at="first")
    assert result.accuracy[["accuracy", "ties"]].to_numpy().tolist() == [[0.5, 10]]
    assert "equal surprisals" in result.page().notes[0]


def test_a_sweep_is_compared_with_the_intact_model(items, command, tmp_path):
    items.to_csv(tmp_path / "items.csv")
    options = [
        "--predictions",
        "base < role_swap",
        "--by",
        "swap",
        "--controls",
        "untrained",
        "--out",
        tmp_path / "out",
    ]
    done = command(
        "surprisal", "--stimuli", tmp_path / "items.csv", "--model", MASKED, "--ablate", "heads", *options
    )

    assert done.status == 0, done.err
    result = arcuate.load(tmp_path / "out")
    alone = surprisal(MASKED, items, predictions="base < role_swap", ablate="L2.H1").accuracy.margin.item()
    margins = result.comparisons.query("measure == 'margin'").set_index("ablated")
    assert set(margins.reference_ablated) == {"none"}
    assert margins.difference["L2.H1"] == pytest.approx(alone - result.accuracy.margin[0], abs=1e-4)
    assert result.controls.run.tolist() == [1, 2, 3]
    assert result.controls.margin.nunique() == 3
    assert "of 4 ablations" in result.page().findings[0]


def test_every_analysis_compares_a_sweep_with_the_intact_model(items):
    result = arcuate.compare_pairs(arcuate.embed(MASKED, items, ablate=["L1.H1", "L2.mlp"]), permutations=9)
    assert set(result.comparisons.reference_ablated) == {"none"}
    assert set(result.comparisons.ablated) == {"L1.H1", "L2.mlp"}
    assert str(result)


def test_heads_and_ablations_survive_saving_and_become_columns(items, tmp_path):
    features = arcuate.embed(MASKED, items.assign(head=items.verb), at="head", site="heads", ablate=["L1.H0"])
    stored = arcuate.read_features(arcuate.save(features, tmp_path / "heads.nc"))
    brain = arcuate.simulate_brain(features[0, 0], participants=2)
    result = arcuate.encode(brain, stored, cv=3, controls=["static", "untrained"])
    assert result.summary[["ablated", "head"]].to_numpy().tolist() == [
        ["none", 0],
        ["none", 1],
        ["L1.H0", 0],
        ["L1.H0", 1],
    ]
    assert set(result.comparisons.reference_ablated) == {"none"}
    assert all(
        words in result.page().methods for words in ('region in "head"', "each head's output", "L1.H0")
    )


def test_stimuli_that_are_no_design_still_get_their_surprisal(model, items):
    result = surprisal(model, items[:7])
    assert (len(result.sentences), len(result.accuracy)) == (7, 0)
    assert 'lacks the condition "passive_role_swap"' in result.page().notes[0]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"base": "good"}, 'names "good"'),
        ({"predictions": "base < passive-role"}, "space on each side"),
        ({"predictions": "(2;%base%) < (2;%passive%)"}, '"region_2"'),
        ({"predictions": "base < passive", "base": "passive"}, "no use with"),
        ({"within": ["voice"]}, "exactly one condition"),
        ({"at": "first", "start_token": False}, "without a start token"),
        ({"reference": CAUSAL}, "needs something to compare"),
    ],
)
def test_what_cannot_be_compared_is_refused(options, message, model, items):
    with pytest.raises(InputError, match=message):
        surprisal(model, items[:8].assign(first=1), **options)


@pytest.mark.parametrize("option", [{"word_boundary": True}, {"start_token": False}])
def test_a_masked_model_refuses_the_options_of_causal_ones(option):
    with pytest.raises(InputError, match="is a masked one"):
        surprisal(MASKED, ["The dog barked."], **option)


@pytest.mark.parametrize("count", [0, 13, 40])
def test_the_interval_of_independent_items_is_wilsons(count):
    share = count / 40
    found = Proportion.of(share, share * (1 - share) / 40, 1e9, 40, 40).interval()
    assert found == pytest.approx(proportion_confint(count, 40, method="wilson"))


@pytest.fixture(scope="module")
def agreement():
    heads = ["key", "label", "friend", "author", "pilot", "door", "road", "farmer"]
    nouns = ["cabinet", "bottle", "actor", "book", "plane", "house", "town", "field"]
    rows = [
        (head, grammar, attractor, f"The {head} near the {noun}{ending} {verb} old.", verb)
        for head, noun in zip(heads, nouns, strict=True)
        for grammar, verb in [("good", "is"), ("bad", "are")]
        for attractor, ending in [("singular", ""), ("plural", "s")]
    ]
    return pd.DataFrame(rows, columns=["item", "grammar", "attractor", "text", "verb"])


AT_THE_VERB = {"at": "verb", "within": ["grammar", "attractor"], "permutations": 999}


def test_a_sweep_names_the_ablation_that_matters_even_if_it_helps(agreement):
    result = surprisal(
        MASKED, agreement, predictions="good plural < bad plural", ablate="heads", **AT_THE_VERB
    )

    margins = result.comparisons.query("measure == 'margin'").set_index("ablated")
    assert margins.difference["L2.H0"] > 10 * -margins.difference.min() > 0
    assert "that of L2.H0" in result.page().findings[0]
    assert result.page().findings[0].endswith("from 0.00 to 1.00.")


def test_the_answer_says_where_it_looked_and_which_way_the_effects_go(agreement):
    result = surprisal(MASKED, agreement, base="good singular", **AT_THE_VERB)

    sentences = result.sentences.query("grammar == 'bad' and attractor == 'plural'")
    assert result.page().title.endswith('at "verb"')
    assert result.page().findings[-1].endswith(f"{sentences.region_surprisal.mean():.2f} for bad plural.")
    assert '"verb"' in result.plot("conditions").axes[0].get_ylabel()


def test_factors_that_are_left_out_or_named_alone_get_a_way_out(agreement):
    assert "within" in surprisal(MASKED, agreement[:4]).page().notes[0]
    assert not surprisal(MASKED, agreement[::4]).page().notes
    for option in ({"predictions": "good < bad"}, {"base": "good"}):
        with pytest.raises(InputError, match="give a level of each"):
            surprisal(MASKED, agreement, **option, **AT_THE_VERB)
