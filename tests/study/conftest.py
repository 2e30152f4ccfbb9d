import os
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from arcuate.analyses import ANALYSES
from arcuate.analyses.brain import cells
from arcuate.analyses.record import Grid

WORDS = "ant bee cat dog eel fox gnu hen ibis jay kiwi lark mole newt owl pig".split()  # noqa: SIM905


@pytest.fixture
def lab(tmp_path, monkeypatch):
    """The working folder: 40 stimuli in 10 passages, three participants, two sets of features and word vectors."""
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(0)
    texts = [" ".join(rng.choice(WORDS, rng.integers(3, 7))) for _ in range(40)]
    rows = np.arange(40)
    pd.DataFrame({"text": texts, "passage": rows // 4, "half": rows // 20}).to_csv("stimuli.csv", index=False)
    Path("words.txt").write_text("".join(f"{w} {' '.join(map(str, rng.normal(size=5)))}\n" for w in WORDS))
    vectors = rng.normal(size=(40, 6))
    np.save("good.npy", vectors)
    np.save("noisy.npy", vectors + 2 * rng.normal(size=(40, 6)))
    Path("responses").mkdir()
    for name in "ABC":
        np.save(f"responses/{name}.npy", vectors @ rng.normal(size=(6, 50)) + 3 * rng.normal(size=(40, 50)))
    return tmp_path


@pytest.fixture
def study(lab):
    """Writes a study of the lab's data and saved features, with these further tables."""

    def write(tables):
        (lab / "study.toml").write_text(
            '[data]\nstimuli = "stimuli.csv"\nbrain = "responses"\n'
            f'[models.good]\nfeatures = "good.npy"\n[models.noisy]\nfeatures = "noisy.npy"\n{tables}\n'
        )
        return lab / "study.toml"

    return write


@pytest.fixture
def slurm():
    if not os.environ.get("ARCUATE_TEST_SLURM"):
        stop = pytest.fail if os.environ.get("CI") else pytest.skip
        stop("needs a SLURM to test on: .ci/run starts one, and sets ARCUATE_TEST_SLURM")


@pytest.fixture
def fitted(monkeypatch):
    """The participants and models of each block that is fitted."""
    calls, fill = [], cells.Block.cells

    def spy(block, scored):
        labels = block.representations.labels.iloc[block.wanted]
        calls.append(
            (block.participants, [name for name in labels.model.unique() if "(control)" not in name])
        )
        return fill(block, scored)

    monkeypatch.setattr(cells.Block, "cells", spy)
    return calls


@pytest.fixture
def tasks_of_one(monkeypatch):
    """Each task fits one participant by one model."""
    apart = [replace(one, grid=one.grid and Grid(1, 1)) if one.takes("brain") else one for one in ANALYSES]
    for module in ("study.sections", "study.schemas"):
        monkeypatch.setattr(f"arcuate.{module}.ANALYSES", apart)


@pytest.fixture(scope="session")
def assert_same_tables():
    def check(result, expected, tolerance=1e-9):
        assert result.tables().keys() == expected.tables().keys()
        for name, table in expected.tables().items():
            pd.testing.assert_frame_equal(
                result.tables()[name], table, rtol=tolerance, atol=tolerance, obj=name
            )

    return check
