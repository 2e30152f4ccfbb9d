"""Controls, differences between representations, and the calibration of the tests of minimal pairs."""

import re
import runpy
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
import transformers
import xarray as xr
from scipy import stats

from arcuate import InputError, compare_pairs, embed, finetune, read_stimuli, save
from arcuate.data.labelled import stimulus_coords

TINY = "google/bert_uncased_L-2_H-128_A-2"
CALIBRATION = runpy.run_path(Path(__file__).parents[2] / "benchmarks/calibration_pairs.py")


@pytest.fixture(scope="module")
def items():
    return read_stimuli("roles-1-v2").head(16 * 6)


def noise(items, seed, **dims):
    values = 2 + np.random.default_rng(seed).normal(size=(*map(len, dims.values()), len(items), 12))
    return xr.DataArray(values, dims | stimulus_coords(items), (*dims, "stimulus", "unit"))


def contrast_by_item(similarities):
    z = similarities.pivot(index="item", columns="condition", values="z")
    return z.synonyms - z.passive


def test_two_models_are_compared_by_a_paired_test_on_the_items_that_both_have(items):
    first, second = noise(items, 0), noise(items, 1)
    second.loc["item003-passive"] = second.loc["item003-base"].values

    result = compare_pairs({"first": first, "second": second}, shared_words=False)

    own, other = (contrast_by_item(rows).drop("item003") for _, rows in result.similarities.groupby("model"))
    expected = stats.ttest_rel(other, own)
    row = result.comparisons.set_index("effect").loc["synonyms - passive"]
    assert (row.model, row.reference, row.n_items) == ("second", "first", 15)
    assert [row.effect_size, row.reference_effect_size, row.t, row.low, row.high] == pytest.approx(
        [other.mean(), own.mean(), expected.statistic, *expected.confidence_interval()]
    )
    roles = result.comparisons.query("effect == 'role index'")
    assert roles.effect_size.item() == pytest.approx(result.roles.role_index.iloc[1])
    assert "second against first" in result.page().details[-1]


def test_steps_are_compared_with_step_0_and_runs_add_their_noise(items):
    features = noise(items, 0, run=[1, 2, 3], step=[0, 5, 10])

    result = compare_pairs(features, shared_words=False, permutations=99)

    row = result.comparisons.query("step == 10 and effect == 'synonyms - passive'").squeeze()
    start, end = (
        np.array(
            [
                contrast_by_item(rows)
                for _, rows in result.similarities.query(f"step == {step}").groupby("run")
            ]
        )
        for step in (0, 10)
    )
    by_item, by_run = (stats.sem((end - start).mean(axis=axis)) for axis in (0, 1))
    assert [row.difference, row.se] == pytest.approx([(end - start).mean(), np.hypot(by_item, by_run)])
    assert (row.reference_step, row.n_runs, set(result.comparisons.step)) == (0, 3, {5, 10})
    assert (result.comparisons.p_familywise >= result.comparisons.p).all()


def test_a_reference_can_be_named_and_is_never_ignored(items):
    features = noise(items, 0, layer=[0, 1, 2])
    assert compare_pairs(features, permutations=0).comparisons.empty
    compared = compare_pairs(features, reference="layer=0", permutations=0).comparisons
    assert (set(compared.layer), set(compared.reference_layer)) == ({1, 2}, {0})
    with pytest.raises(InputError, match="nothing to compare"):
        compare_pairs(features[:1], reference="layer=0")


def test_copies_of_a_layer_cost_no_power_but_other_layers_do(items):
    layer = noise(items, 3, layer=[0])
    copies = xr.concat([layer] * 5, "layer").assign_coords(layer=range(5))
    roles = compare_pairs(copies).roles
    np.testing.assert_allclose(roles.p_familywise, roles.p)
    roles = compare_pairs(noise(items, 3, layer=range(5))).roles
    assert roles.p_familywise.min() == pytest.approx(1 - (1 - roles.p.min()) ** 5, abs=0.04)


def test_the_untrained_control_is_the_architecture_with_seeded_weights(items, tmp_path):
    features = embed(TINY, items, layers=[1, 2], pooling=["last", "mean"])

    result = compare_pairs(features, controls="all", permutations=199)

    torch.manual_seed(1)
    network = transformers.AutoModel.from_config(transformers.AutoConfig.from_pretrained(TINY)).eval()
    tokenizer = transformers.AutoTokenizer.from_pretrained(TINY, do_lower_case=True)
    with torch.no_grad():
        base, passive = (
            network(**tokenizer(items.text[f"item001-{name}"], return_tensors="pt"))
            .last_hidden_state[0]
            .mean(0)
            for name in ("base", "passive")
        )
    row = result.similarities.query(
        "control == 'untrained' and run == 2 and layer == 2 and pooling == 'mean'"
    )
    assert row.cosine.iloc[1] == pytest.approx(torch.cosine_similarity(base, passive, 0).item(), abs=1e-5)
    alone = compare_pairs(features, permutations=199).contrasts
    own = result.contrasts[result.contrasts.control.isna()]
    pd.testing.assert_frame_equal(own[alone.columns], alone, check_dtype=False)
    assert result.comparisons.empty
    against = result.control_comparisons.query("reference.str.endswith('untrained')")
    assert against.layer.equals(against.reference_layer)
    assert against.pooling.equals(against.reference_pooling)
    assert "confirmed claims hold in all 3 draws. So this needs no training" in result.page().details[0]
    assert "--controls untrained" in " ".join(compare_pairs(features, permutations=199).page().notes)
    save(result, tmp_path)
    assert (tmp_path / "figures" / "similarities-untrained.svg").exists()


def test_findings_say_where_random_weights_do_not_give_the_result(items):
    features = embed(TINY, items, pooling="last")
    # Vectors that know that passives keep the meaning, under the name of a real checkpoint.
    features[(items.condition == "passive").to_numpy()] = (
        features[(items.condition == "base").to_numpy()].values + 0.01
    )

    result = compare_pairs(
        features, controls="untrained", contrasts=["passive - role_swap"], permutations=199
    )

    assert "With random weights, no clear contrast holds" in (finding := result.page().details[0])
    assert re.search(r'"passive − role_swap > 0" is \d.*, against −.* a clear difference', finding)


def test_fine_tunings_share_the_control_of_their_checkpoint(items, tmp_path):
    train = items.rename(columns={"condition": "label"})
    tuned = finetune(TINY, "classify", train, stimuli=items, steps=1, batch_size=2, runs=2).features

    result = compare_pairs(
        {"pretrained": embed(TINY, items), "tuned": tuned}, controls="untrained", permutations=9
    )

    assert result.medians.model.nunique() == 3
    assert set(result.control_comparisons.model) == {"pretrained", "tuned"}
    assert "before fine-tuning" in save(result, tmp_path).read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"controls": "untrained"}, "made from a transformer"),
        ({"controls": "length"}, 'controls cannot be "length"'),
        ({"device": "cpu"}, "only for the control untrained"),
    ],
)
def test_controls_that_cannot_be_made_are_refused(items, options, message):
    with pytest.raises(InputError, match=message):
        compare_pairs(noise(items, 0), **options)


def test_the_frame_of_the_items_is_no_shared_word():
    stimuli = read_stimuli("roles-2-v2")
    result = compare_pairs(noise(stimuli, 0), permutations=0)
    assert set(result.provenance["items"]["words"]["frame"]) == {"the", "was", "by", "a", "to"}
    assert "random effects" in result.page().methods


def test_shared_nouns_give_few_false_alarms():
    rates = CALIBRATION["rates"](CALIBRATION["model_alarms"], 12, 16, n_layers=3)
    independent = CALIBRATION["rates"](CALIBRATION["model_alarms"], 12, 5, n_layers=3, shared_words=False)
    corrected = ~rates.index.str.contains("uncorrected")
    assert rates[corrected].mean() < 0.1
    assert independent[corrected].mean() > 0.4


def test_runs_that_drift_at_random_give_few_false_alarms():
    assert CALIBRATION["rates"](CALIBRATION["step_alarms"], None, 12).mean() < 0.1


@pytest.mark.parametrize("conditions", [["role_swap"], ["synonyms", "all_different"]])
def test_controls_are_reported_where_there_is_no_claim_or_no_test(items, conditions):
    features = embed(TINY, items[items.condition.isin(["base", *conditions])], layers=[0, 2], pooling="last")
    page = compare_pairs({"a": features, "b": features}, controls="all", permutations=99).page()
    assert any("With random weights" in finding for finding in page.details) == (len(conditions) > 1)
