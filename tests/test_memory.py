"""Work that cannot fit is refused at once, and what is said to fit does. All data are simulated."""

import re
import tracemalloc
from types import SimpleNamespace

import numpy as np
import pandas as pd
import psutil
import pytest

import arcuate
from arcuate import InputError, memory
from arcuate.cli import main


@pytest.fixture
def leave(monkeypatch):
    def set_memory(n_bytes):
        for module in ("memory", "numerics.ridge.choice"):
            monkeypatch.setattr(f"arcuate.{module}.ALWAYS_FITS", 0)
            monkeypatch.setattr(f"arcuate.{module}.memory_left", lambda: n_bytes)

    return set_memory


def noise(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape, dtype=np.float32)


JOBS = {
    "encode": lambda n: arcuate.encode(noise(n, 2), noise(n, 2000, seed=1), cv=3),
    "decode": lambda n: arcuate.decode(noise(n, 2000), noise(n, 2, seed=1), cv=3),
    "rsa": lambda n: arcuate.rsa(noise(n, 5, seed=1), noise(n, 5)),
}


@pytest.mark.parametrize("name", JOBS)
def test_a_job_that_cannot_fit_is_refused_with_a_size_that_does(name, leave):
    JOBS[name](30)  # whose imports take memory too
    leave(100e6)
    with pytest.raises(InputError, match=r"needs about 0\.\d GB of memory, and 0\.1 GB are left") as refusal:
        JOBS[name](2500)
    count = int(
        re.search(r"About ([\d,]+) of the 2,500 stimuli would fit", str(refusal.value))[1].replace(",", "")
    )

    tracemalloc.start()
    JOBS[name](count)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()

    assert 10e6 < peak < 110e6


def test_a_slower_solver_is_taken_where_the_quickest_has_no_room(leave):
    responses, features = noise(300, 400), noise(300, 250, seed=1)
    expected = arcuate.encode(responses, features).voxels.r
    leave(25e6)
    np.testing.assert_allclose(arcuate.encode(responses, features).voxels.r, expected, atol=1e-5)


def test_a_table_of_voxels_that_cannot_fit_is_refused_before_any_fit(leave, labelled, monkeypatch):
    monkeypatch.setattr("arcuate.analyses.brain.encode.fit.encode_voxels", None)
    leave(5e6)
    with pytest.raises(
        InputError, match=r"50 representations by 2,000 voxels needs.*1,100 of the 2,000 voxels"
    ):
        arcuate.encode(noise(40, 2000), labelled(noise(50, 40, 2), dims=("layer",)), controls="none")


def test_the_command_refuses_rsa_before_a_model_runs(leave, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr("arcuate.study.features.embed", lambda *_, **__: pytest.fail("The model ran."))
    (tmp_path / "vectors.txt").write_text("word 1 2 3\nother 3 1 2\n", encoding="utf-8")
    pd.DataFrame({"text": [f"word other {row}" for row in range(2000)]}).to_csv(
        tmp_path / "s.csv", index=False
    )
    leave(10e6)

    status = main(["rsa", f"--stimuli={tmp_path / 's.csv'}", f"--model={tmp_path / 'vectors.txt'}"])

    assert status == 2
    assert "940 of the 2,000 stimuli would fit. Select fewer with --where" in capsys.readouterr().err


def test_distances_that_the_disk_cannot_hold_are_refused(monkeypatch):
    monkeypatch.setattr("arcuate.analyses.brain.rsa.memory.HELD_BYTES", 0)
    monkeypatch.setattr("shutil.disk_usage", lambda _: SimpleNamespace(free=100))
    with pytest.raises(InputError, match="Set TMPDIR"):
        arcuate.rsa({"a": noise(20, 3), "b": noise(20, 3, seed=1)})


@pytest.mark.parametrize(
    ("line", "file"),
    [("0::/jobs/7/step", "jobs/7/memory.max"), ("4:memory:/7", "memory/memory.limit_in_bytes")],
)
def test_the_limit_of_a_container_or_a_job_counts(line, file, tmp_path, monkeypatch):
    (tmp_path / file).parent.mkdir(parents=True)
    (tmp_path / file).write_text(f"{psutil.Process().memory_info().rss + 200_000_000}\n", encoding="utf-8")
    (tmp_path / "memory.max").write_text("max\n", encoding="utf-8")
    (tmp_path / "own").write_text(f"{line}\n", encoding="utf-8")
    monkeypatch.setattr(memory, "OWN_GROUPS", tmp_path / "own")
    monkeypatch.setattr(memory, "ALL_GROUPS", tmp_path)

    assert memory.memory_left() == pytest.approx(200e6, rel=0.1)
