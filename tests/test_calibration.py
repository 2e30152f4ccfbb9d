"""A quick, seeded part of benchmarks/calibration.py."""

import runpy
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import arcuate

CALIBRATION = runpy.run_path(Path(__file__).parents[1] / "benchmarks" / "calibration.py")


@pytest.mark.parametrize(("analysis", "headline"), CALIBRATION["HEADLINES"].items())
def test_null_data_score_as_null_in_every_scenario_and_a_planted_effect_does_not(analysis, headline):
    studies = pd.DataFrame(
        {"analysis": analysis, "scenario": scenario, "participants": 1}
        | CALIBRATION["measure"](analysis, scenario, 1, 0, thorough=scenario == "independent")
        for scenario in CALIBRATION["SCENARIOS"]
    )

    means = CALIBRATION["cell_means"](studies).mean()

    assert abs(means[f"null {headline}"]) < 0.02
    assert max(means[f"false {headline}"], means["false below"], means["false difference"]) < 0.1
    assert np.mean(studies.planted.tolist()) - 0.5 * (analysis == "decode") > 0.02
    assert "| *Power, %* |" in CALIBRATION["table_of"](CALIBRATION["cell_means"](studies).loc[analysis])


def test_a_trend_in_the_features_is_not_decoded_beyond_a_control(labelled):
    rng = np.random.default_rng(0)
    time = np.linspace(-1.7, 1.7, 120)[:, None]
    rating = rng.normal(size=(120, 1)) + 0.5 * time
    brain = np.hstack([rating, time]) @ rng.normal(size=(2, 24)) + rng.normal(size=(120, 24))
    vectors = time @ rng.normal(size=(1, 12)) + 0.3 * rng.normal(size=(120, 12))

    result = arcuate.decode(
        brain, labelled(vectors, rating=rating[:, 0], trial=np.arange(120)), controls="rating"
    )

    assert result.participants.detrended.all()
    assert result.beyond_controls.pairwise_accuracy.item() == pytest.approx(0.5, abs=0.1)


def test_the_best_of_many_null_layers_is_seldom_above_chance_though_participants_share_their_noise(labelled):
    rng = np.random.default_rng(0)
    layers = labelled(
        rng.normal(size=(20, 25, 40, 6)), dims=("draw", "layer"), draw=range(20), layer=range(25)
    )
    shared = rng.normal(size=(40, 12))
    brain = {name: shared + 0.3 * rng.normal(size=(40, 12)) for name in "ABC"}

    best = arcuate.decode(brain, layers, cv=4, alphas=[100], controls="none").best

    assert (best.pairwise_accuracy_low > 0.5).mean() <= 0.1
