"""A study gives what the functions give."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import arcuate

TINY = "google/bert_uncased_L-2_H-128_A-2"
CAUSAL = "distilbert/distilgpt2"


def read(stimuli="stimuli.csv"):
    stimuli = arcuate.read_stimuli(stimuli)
    features = {name: arcuate.read_features(f"{name}.npy", stimuli) for name in ("good", "noisy")}
    return stimuli, arcuate.read_brain("responses", stimuli), features


def recorded(result):
    return json.loads(
        json.dumps(result.provenance | {"created": "", "account": ""}, default=lambda value: value.item())
    )


@pytest.mark.parametrize("apart", [True, False], ids=["apart", "together"])
def test_the_tables_equal_those_of_single_calls(study, assert_same_tables, request, apart):
    if apart:
        request.getfixturevalue("tasks_of_one")
    path = study("""
        [models."words.txt"]
        model = "words.txt"
        [decode]
        cv = 4
        [decode.strict]
        permutations = 9
        reference = "noisy"
        [decode.paper]
        protocol = "paper"
        controls = "none"
        [encode]
        cv = 4
        beyond = "controls"
        [rsa.brains]
        controls = "length"
        [rsa.models]
        against_brain = false
        models = ["noisy", "good"]
    """)
    result = arcuate.run(path)

    stimuli, brain, features = read()
    everything = features | {"words.txt": arcuate.embed("words.txt", stimuli)}
    expected = {
        "decode-strict": arcuate.decode(brain, everything, cv=4, permutations=9, reference="noisy"),
        "decode-paper": arcuate.decode(brain, everything, cv=4, protocol="paper", controls="none"),
        "encode": arcuate.encode(brain, everything, cv=4, beyond="controls"),
        "rsa-brains": arcuate.rsa(everything, brain, controls="length"),
        "rsa-models": arcuate.rsa({name: features[name] for name in ("noisy", "good")}),
    }
    assert list(result.results) == list(expected)
    for name, own in expected.items():
        # Encoding is in float32, whose rounding depends on the voxels that are fitted together.
        assert_same_tables(result[name], own, tolerance=1e-5 if apart and name == "encode" else 1e-9)
        assert recorded(result[name]) == recorded(own)


def test_a_participant_may_lack_a_region_and_some_stimuli(study, assert_same_tables, tasks_of_one):
    stimuli, brain, features = read()
    Path("tables").mkdir()
    for name, columns in [("A", ["left", "right"]), ("B", ["left", "other"]), ("C", ["back", "other"])]:
        table = pd.DataFrame(brain[name].values[:, :2], columns=columns).assign(text=stimuli.text.to_numpy())
        table[4 * (name == "B") :].to_csv(f"tables/{name}.csv", index=False)
    path = study('[decode]\ncv = 4\nregion = ["left", "right"]\nmissing = "drop"')
    path.write_text(path.read_text().replace('"responses"', '"tables"'))

    brain = arcuate.read_brain("tables", stimuli, missing="drop")
    expected = arcuate.decode(brain, features, cv=4, region=["left", "right"], missing="drop")
    assert_same_tables(arcuate.run(path)["decode"], expected)


def test_features_in_another_order_meet_by_label_across_tasks(lab, assert_same_tables, tasks_of_one):
    stimuli, _, features = read()
    layered = xr.concat(
        list(features.values()), pd.Index([0, 1], name="layer"), coords="minimal", compat="override"
    )
    arcuate.save(features["good"], "first.nc")
    arcuate.save(layered.isel(stimulus=slice(None, None, -1)), "second.nc")
    Path("study.toml").write_text(
        '[data]\nbrain = "responses"\n[models.first]\nfeatures = "first.nc"\n[models.second]\n'
        'features = "second.nc"\n[decode]\ncv = 4\nselect = { layer = 1 }'
    )

    both = {"first": features["good"], "second": layered.sel(layer=[1])}
    expected = arcuate.decode(arcuate.read_brain("responses", stimuli), both, cv=4)
    assert_same_tables(arcuate.run("study.toml")["decode"], expected)


def test_one_training_serves_two_sets_of_stimuli_and_more_runs_add_to_it(
    lab, assert_same_tables, monkeypatch
):
    from arcuate.training import loop

    stimuli, brain, _ = read()
    stimuli.assign(label=stimuli.half).to_csv("train.csv", index=False)
    text = f"""
        [data]
        stimuli = "stimuli.csv"
        [data.all]
        brain = "responses"
        [data.half]
        where = "half=1"
        [finetune.classify]
        model = "{TINY}"
        train = "train.csv"
        data = "half"
        steps = 2
        batch_size = 4
        save_model = "tuned"
        runs = RUNS
        [decode]
        data = "all"
        cv = 4
        controls = ["length", "untrained", "static"]
    """
    train, seeds = loop.train, []
    with monkeypatch.context() as patch:
        patch.setattr(
            loop, "train", lambda *args, **kwargs: seeds.append(kwargs["seed"]) or train(*args, **kwargs)
        )
        for runs in "23":
            Path("study.toml").write_text(text.replace("RUNS", runs))
            result = arcuate.run("study.toml")

    assert seeds == [loop.seed_of_run(0, run) for run in (1, 2, 3)]
    expected = arcuate.finetune(TINY, "classify", "train.csv", stimuli=stimuli, steps=2, batch_size=4, runs=3)
    assert_same_tables(result["finetune-classify"], expected, tolerance=0)
    controls = ["length", "untrained", "static"]
    assert_same_tables(result["decode"], arcuate.decode(brain, expected.features, cv=4, controls=controls))
    followed = result["finetune-classify"].features
    xr.testing.assert_allclose(followed, expected.features.isel(stimulus=slice(20, None)), atol=1e-5)
    np.testing.assert_allclose(arcuate.embed("tuned/run-3", stimuli[20:]), followed[2, -1], atol=1e-5)


def test_pairs_and_surprisal_equal_their_functions(lab, assert_same_tables):
    items = arcuate.read_stimuli("roles-1").head(6 * 6)
    items.to_csv("items.csv")
    Path("study.toml").write_text(
        f'[data]\nstimuli = "items.csv"\n[models]\nmodel = "{CAUSAL}"\nlayers = 1\n'
        '[pairs]\npermutations = 50\n[surprisal]\nunit = "bits"'
    )
    result = arcuate.run("study.toml")

    items = arcuate.read_stimuli("items.csv")
    features = arcuate.embed(CAUSAL, items, layers=1, pooling="last")
    assert_same_tables(result["pairs"], arcuate.compare_pairs(features, permutations=50))
    assert_same_tables(result["surprisal"], arcuate.surprisal(CAUSAL, items, unit="bits"))


def test_simulated_participants_are_called_so(lab, assert_same_tables):
    Path("study.toml").write_text(
        '[data]\nstimuli = "stimuli.csv"\nsimulate = { model = "words.txt", participants = 2, voxels = 20 }\n'
        '[models]\nmodel = "words.txt"\n[decode]\ncv = 4'
    )
    result = arcuate.run("study.toml")

    features = arcuate.embed("words.txt", arcuate.read_stimuli("stimuli.csv"))
    expected = arcuate.decode(arcuate.simulate_brain(features, participants=2, voxels=20), features, cv=4)
    assert_same_tables(result["decode"], expected)
    assert result["decode"].provenance["inputs"]["brain"] == expected.provenance["inputs"]["brain"]
    assert "simulated" in str(result["decode"])
