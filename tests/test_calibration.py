"""A quick, seeded part of benchmarks/calibration.py."""

import runpy
from pathlib import Path

import pandas as pd
import pytest

CALIBRATION = runpy.run_path(Path(__file__).parents[1] / "benchmarks" / "calibration.py")


@pytest.mark.parametrize(("analysis", "headline"), CALIBRATION["HEADLINES"].items())
def test_null_data_score_as_null_in_every_scenario_and_a_planted_effect_does_not(analysis, headline):
    studies = pd.DataFrame(
        {"analysis": analysis, "scenario": scenario, "participants": 1}
        | CALIBRATION["measure"](analysis, scenario, 1, seed, thorough=(scenario, seed) == ("independent", 0))
        for scenario in CALIBRATION["SCENARIOS"]
        for seed in range(2)
    )

    means = CALIBRATION["cell_means"](studies).mean()

    assert abs(means[f"null {headline}"]) < 0.02
    assert max(means[f"false {headline}"], means["false below"], means["false difference"]) < 0.15
    assert (studies.planted.str[0] - 0.5 * (analysis == "decode")).mean() > 0.025
