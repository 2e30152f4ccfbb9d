"""What the reports say of scores against brains, on simulated data whose answer is known."""

import numpy as np
import pandas as pd
import pytest
from threadpoolctl import threadpool_limits

import arcuate
from arcuate.numerics.arrays import thread_count

TINY = "google/bert_uncased_L-2_H-128_A-2"


@pytest.fixture(scope="module")
def vectors():
    return np.random.default_rng(0).normal(size=(32, 32, 5))


def test_a_long_sweep_names_the_best_layer(vectors, labelled):
    features = labelled(vectors, dims=["layer"], layer=range(32))
    result = arcuate.decode(
        arcuate.simulate_brain(features[20], participants=3, voxels=20, noise=0.3), features, cv=4
    )
    row = result.page().headline.frame.iloc[0]
    assert row["Layer"] == "20"
    assert "layer 20" in result.page().findings[0]
    assert float(row["Pairwise accuracy"]) == pytest.approx(result.best.pairwise_accuracy[0], abs=5e-4)


def test_an_interval_stays_within_what_its_metric_can_be(vectors):
    brain = arcuate.simulate_brain(vectors[0], participants=2, voxels=20, noise=0.7)
    row = arcuate.decode(brain, vectors[0], cv=4).summary.iloc[0]
    assert row.pairwise_accuracy_low < row.pairwise_accuracy < row.pairwise_accuracy_high == 1
    assert row.rank_low == 0 < row["rank"]


def test_a_fine_tunings_last_step_alone_has_no_figures_of_change(vectors, labelled, tmp_path):
    features = {"tuned": labelled(vectors[:1], dims=["step"], step=[250]), "static": labelled(vectors[1])}
    result = arcuate.decode(
        arcuate.simulate_brain(features["static"], participants=2, voxels=20), features, cv=4
    )
    arcuate.save(result, tmp_path)
    assert len(result.tasks)
    assert {path.stem for path in (tmp_path / "figures").iterdir()} == {"scores"}


@pytest.mark.parametrize(("n_tasks", "titles"), [(3, [""]), (4, ["cls", "mean"])])
def test_many_fine_tunings_get_a_panel_for_each_pooling(n_tasks, titles, vectors, labelled):
    coords = {"step": [0, 5], "pooling": ["cls", "mean"]}
    features = {
        f"task{task}": labelled(vectors[[[0, 1], [2 + task, 10 + task]]], dims=list(coords), **coords)
        for task in range(n_tasks)
    }
    brain = arcuate.simulate_brain(vectors[0], participants=2, voxels=20)
    blocks = [
        block for part in arcuate.decode(brain, features, cv=4).page().sections for block in part.blocks
    ]
    figure = next(block for block in blocks if getattr(block, "name", "") == "steps").draw()
    assert [axes.get_title() for axes in figure.axes] == titles
    assert len(figure.legends[0].texts) == n_tasks * 2 // len(titles)


def test_the_untrained_control_reads_the_context_that_the_model_read():
    texts = [
        f"The {who} {did}."
        for who in ("fox", "owl", "bear", "goat")
        for did in ("ran", "slept", "ate", "hid")
    ]
    stimuli = arcuate.read_stimuli("roles-1")[:16].assign(text=texts, passage=np.arange(16) // 4)
    features = arcuate.embed(TINY, stimuli, context=1)
    brain = arcuate.simulate_brain(features, participants=1, voxels=20)
    found = arcuate.decode(brain, features, controls="untrained", cv=4).controls.mse[0]
    alone, in_context = (
        arcuate.decode(
            brain, arcuate.control_features(stimuli, "untrained", TINY, context=context), cv=4
        ).summary.mse[0]
        for context in (0, 1)
    )
    assert found == pytest.approx(in_context) != alone


@pytest.mark.parametrize("analysis", [arcuate.decode, arcuate.encode, arcuate.rsa])
def test_threads_change_no_score(analysis, vectors, labelled):
    features = labelled(vectors[:3], dims=["layer"], layer=range(3))
    brain = arcuate.simulate_brain(features[0], participants=2, voxels=4000)
    found = []
    for threads in (1, 3):
        with threadpool_limits(threads):
            assert thread_count() == threads
            found.append(analysis(brain=brain, features=features, permutations=2).scores)
    pd.testing.assert_frame_equal(*found, atol=1e-6)
