import numpy as np
import pytest

import arcuate
from arcuate.errors import spelt

MESSAGE = (
    '--max-train is "a --b". Pass --missing=drop, --cv=5, --no-centre-runs or --transpose=True to --out.'
)


@pytest.mark.parametrize(
    ("caller", "expected"),
    [
        (
            "command",
            '--max-train is "a --b". Pass --missing drop, --cv 5, --no-centre-runs or --transpose to --out.',
        ),
        (
            "python",
            'max_train is "a --b". Pass missing="drop", cv=5, centre_runs=False or transpose=True to `out`.',
        ),
        (
            "study",
            'max_train is "a --b". Pass missing = "drop", cv = 5, centre_runs = false or transpose = true to `out`.',
        ),
    ],
)
def test_options_are_spelt_as_the_caller_types_them(caller, expected):
    assert spelt(MESSAGE, caller) == expected


def test_one_refusal_names_a_keyword_a_flag_and_a_key(tmp_path, monkeypatch, command):
    monkeypatch.chdir(tmp_path)
    brain, features = np.random.default_rng(0).normal(size=(2, 5, 3))
    np.save("brain.npy", brain)
    np.save("features.npy", features)
    (tmp_path / "study.toml").write_text(
        '[data]\nbrain = "brain.npy"\n[models]\nfeatures = "features.npy"\n[decode]'
    )

    with pytest.raises(arcuate.InputError, match="Pass cv=5,"):
        arcuate.decode(brain, features)
    assert "Pass --cv 5," in command("decode", "--brain", "brain.npy", "--features", "features.npy").err
    assert "Pass cv = 5," in command("run", "study.toml").err
