"""A Mac's GPU, pretended: arrays must be moved to it and back, and it has no float64."""

import numpy as np
import pytest
import torch

import arcuate


@pytest.mark.parametrize("family", ["bert", "llama"])
def test_a_model_gives_on_it_what_it_gives_on_the_cpu(family, inputs, pretend):
    def numbers(device):
        model = inputs.models[family]
        found = [
            arcuate.embed(model, inputs.texts, layers="all", device=device),
            arcuate.probe(model, inputs.treebank, rank=4, epochs=1, device=device).scores.spearman,
        ]
        if family == "llama":
            found.append(arcuate.surprisal(model, inputs.texts, device=device).words.surprisal)
        return np.concatenate(found, axis=None)

    with pretend("mps") as rules:
        found = numbers("mps")

    assert rules.counts["calls"]
    np.testing.assert_allclose(found, numbers("cpu"), atol=1e-2)


@pytest.mark.parametrize("task", ["sst2", "squad2", "lm"])
def test_fine_tuning_is_in_float32(task, inputs, pretend):
    data, quick = inputs.tasks[task], {"steps": 2, "batch_size": 4, "max_length": 40, "max_dev": 8}
    with pretend("mps"):
        result = arcuate.finetune(inputs.models["bert"], task, data, dev=data, device="mps", **quick)
    assert (result.provenance["device"], result.provenance["precision"]) == ("mps:0", "float32")


def test_regressions_stay_on_the_cpu(inputs, pretend):
    features = arcuate.embed(inputs.models["bert"], inputs.texts, device="cpu")
    brain = arcuate.simulate_brain(features, participants=1, voxels=5)
    with pretend("mps") as rules:
        found = arcuate.encode(brain, features, cv=4, device="mps")
    assert not rules.counts["calls"]
    assert found.scores.equals(arcuate.encode(brain, features, cv=4).scores)


@pytest.mark.skipif(torch.backends.mps.is_available(), reason="this is a Mac")
def test_it_is_refused_where_there_is_none(inputs):
    with pytest.raises(arcuate.InputError, match="no Apple GPU"):
        arcuate.embed(inputs.models["bert"], inputs.texts, device="mps")
