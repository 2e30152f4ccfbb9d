"""An option that would change nothing is refused, unless it has its default value."""

import numpy as np
import pytest

import arcuate
from arcuate import InputError

FIRST, SECOND = np.random.default_rng(0).normal(size=(2, 12, 4))
TWO = {"first": FIRST, "second": SECOND}


@pytest.mark.parametrize(
    "option",
    [{"groups": "none"}, {"groups": np.arange(12) // 2}, {"missing": "drop"}, {"seed": 1}, {"region": "all"}],
    ids=str,
)
def test_rsa_between_models_refuses_what_concerns_a_brain(option):
    with pytest.raises(InputError, match=f"{next(iter(option))} concerns scores against a brain"):
        arcuate.rsa(TWO, **option)


def test_defaults_may_be_written_out():
    written = arcuate.rsa(TWO, groups="auto", missing="error", seed=np.int64(0), region=[], permutations=0)
    assert written.scores.equals(arcuate.rsa(TWO).scores)


def test_the_papers_protocol_has_no_scaling_to_turn_off():
    with pytest.raises(InputError, match="standardize=False changes nothing"):
        arcuate.decode(FIRST, SECOND, cv=3, protocol="paper", standardize=False)


@pytest.mark.parametrize(
    ("controls", "option"),
    [("length", {"model": "a-model"}), ("static", {"context": 1}), ("surprisal", {"layer": 2})],
)
def test_controls_refuse_the_options_of_other_controls(controls, option):
    with pytest.raises(InputError, match=f"{next(iter(option))} is only for the control"):
        arcuate.control_features(["a", "b c"], controls, **option)
