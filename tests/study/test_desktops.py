"""What Windows and macOS do differently, simulated."""

import io
import os
import stat
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from threadpoolctl import ThreadpoolController

import arcuate
from arcuate.errors import InputError
from arcuate.numerics import arrays
from arcuate.results.printing import printable
from arcuate.study.cache import keys
from arcuate.study.cache.store import Cache

TINY = "google/bert_uncased_L-2_H-128_A-2"
RSA = "rsa --stimuli stimuli.csv --brain responses --features good.npy --out out"
# Runs commands in one process, which fails if one opens a text file without naming its encoding.
COMMANDS = """
import sys, warnings
from arcuate.cli import main
warnings.filterwarnings("error", category=EncodingWarning, module="arcuate")
print(*(main(line.split()) for line in sys.argv[1:]))
"""


@pytest.mark.usefixtures("lab")
def test_redirected_output_in_cp1252_loses_no_result_and_no_message():
    Path("responses/A.npy").rename("responses/田中.npy")
    Path("good.npy").rename("模型.npy")
    lines = [RSA.replace("good", "模型"), "inspect responses", "encode --help", "inspect 無い.csv"]

    done = subprocess.run(
        [sys.executable, "-X", "warn_default_encoding", "-c", COMMANDS, *lines],
        capture_output=True,
        env=os.environ | {"PYTHONIOENCODING": "cp1252"},
        encoding="cp1252",
    )

    assert done.stdout.endswith("0 0 0 2\n"), done.stderr
    assert all(part in done.stdout for part in ("rho", "-----", r"\u7530\u4e2d"))
    assert r"\u7121" in done.stderr
    assert "田中" in Path("out/scores.csv").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("encoding", "expected"),
    [
        ("utf-8", "ρ = −0.3, ΔR², é"),
        ("cp1252", "rho = -0.3, DeltaR², é"),
        ("ascii", r"rho = -0.3, DeltaR^2, \xe9"),
    ],
)
def test_a_program_can_print_a_result_and_a_minus_stays_one(monkeypatch, encoding, expected):
    result = arcuate.rsa({"ρ = −0.3, ΔR², é": np.eye(4).cumsum(0), "b": np.tri(4).T})
    monkeypatch.setattr(sys, "stdout", stream := io.TextIOWrapper(io.BytesIO(), encoding))
    print(result, flush=True)
    assert printable("ρ = −0.3, ΔR², é") == expected
    assert expected in stream.buffer.getvalue().decode(encoding)


@pytest.mark.skipif(os.name != "posix", reason="It reads permissions as modes.")
def test_what_is_kept_has_the_permissions_of_any_new_file_in_any_new_folder(study, cache_folder, monkeypatch):
    pd.read_csv("stimuli.csv").rename(columns={"half": "label"}).to_csv("train.csv", index=False)
    path, rename, modes = study("[rsa]"), Path.replace, set()
    # On Windows, a file keeps the permissions of the folder in which it was made.
    monkeypatch.setattr(
        Path, "replace", lambda old, new: modes.add(old.parent.stat().st_mode) or rename(old, new)
    )

    arcuate.run(path, out="out")
    arcuate.finetune(TINY, "classify", "train.csv", steps=1, batch_size=2, save_model="tuned")

    kept = [*Path("out").rglob("*"), *Path("tuned").iterdir(), *cache_folder.glob("*.zip")]
    assert modes == {Path("responses").stat().st_mode}
    assert {stat.S_IMODE(file.stat().st_mode) for file in kept if file.is_file()} == {
        stat.S_IMODE(path.stat().st_mode)
    }


@pytest.mark.usefixtures("lab")
def test_a_table_that_is_open_in_another_program_costs_none_of_the_earlier_run(command, monkeypatch):
    def as_on_windows(change):
        def refusing(path, *args, **kwargs):
            if path == Path("out/scores.csv"):
                raise PermissionError(13, "The file is being used by another process")
            return change(path, *args, **kwargs)

        return refusing

    assert command(*RSA.split()).status == 0
    before = {path: path.read_bytes() for path in Path("out").rglob("*.*")}
    for name in ("unlink", "rename") if os.name == "posix" else ():
        monkeypatch.setattr(Path, name, as_on_windows(getattr(Path, name)))

    with Path("out/scores.csv").open("rb"):
        done = command(*RSA.replace("good", "noisy").split())

    assert (done.status, "Close the program that has it open" in done.err) == (2, True)
    assert {path: path.read_bytes() for path in Path("out").rglob("*.*")} == before


def test_tables_whose_names_differ_in_case_never_share_a_folder(study, monkeypatch):
    path, exists = study("[rsa.a]\nmodels = 'good'\n[rsa.A]\nmodels = 'noisy'"), Path.exists
    monkeypatch.setattr(Path, "exists", lambda path: exists(path) or exists(path.parent / path.name.lower()))
    with pytest.raises(InputError, match="differ only in case"):
        arcuate.run(path, out="out")


def test_without_a_change_time_a_file_of_the_same_size_and_date_is_read_again(tmp_path, monkeypatch):
    monkeypatch.setattr(keys, "_TIMES_SHOW_EVERY_CHANGE", False)
    monkeypatch.setattr(keys, "stamp_of", lambda _: (10**9, 0, 0, 1))
    digests = []
    for text in ("old", "new"):
        (tmp_path / "file.txt").write_text(text)
        digests.append(keys.file_contents(Cache(), tmp_path / "file.txt").digest)
    assert digests[0] != digests[1]


@pytest.mark.usefixtures("lab")
def test_the_files_that_explorer_and_finder_leave_are_no_participants():
    for name in ("Thumbs.db", "desktop.ini", ".DS_Store", "._A.npy"):
        Path("responses", name).write_bytes(b"\0\5\26\7")
    assert list(arcuate.read_brain("responses", arcuate.read_stimuli("stimuli.csv"))) == ["A", "B", "C"]


@pytest.mark.parametrize(
    ("variables", "expected"),
    [
        ({}, 8),
        ({"OMP_NUM_THREADS": "3,1"}, 3),
        ({"OMP_NUM_THREADS": "64", "VECLIB_MAXIMUM_THREADS": "2"}, 2),
        ({"OMP_NUM_THREADS": "0", "VECLIB_MAXIMUM_THREADS": "many"}, 8),
    ],
)
def test_where_threadpoolctl_sees_no_blas_the_cores_are_used(monkeypatch, variables, expected):
    monkeypatch.setattr(arrays, "_blas", lambda: ThreadpoolController().select(internal_api="accelerate"))
    monkeypatch.setattr("loky.cpu_count", lambda: 8)
    for name in ("OMP_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"):
        monkeypatch.setenv(name, variables.get(name, ""))
    assert arrays.thread_count() == expected
    assert arrays.threaded_map(abs, range(0, -20, -1), 1) == list(range(20))
