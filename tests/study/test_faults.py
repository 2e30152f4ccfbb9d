"""Real runs, in processes of their own, are killed at several points and resumed."""

import os
import re
import signal
import subprocess
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import psutil
import pytest

import arcuate
from arcuate.study import running
from arcuate.study.cache.keys import fingerprint
from arcuate.study.cache.store import Cache
from arcuate.study.engines.pool import THREAD_LIMITS, Pool, local_engine
from arcuate.study.engines.schedule import InProcess
from arcuate.study.plan import PlannedTask

STUDY = """
[decode]
cv = 4
permutations = 9
[rsa]
against_brain = false
[local]
workers = 2
[slurm]
partition = "main"
time = 5
memory = 1
cpus = 1
"""
PATIENCE_SECONDS = 120


@pytest.fixture
def tasks(study, monkeypatch):
    """The tasks of the study, by name."""
    for name in THREAD_LIMITS:
        monkeypatch.setenv(name, "1")
    planner = running.planned(study(STUDY), "local", None, fetch=False)
    return {task.name: task for task in planner.plan.tasks_for(planner.needs, only_missing=False)}


@pytest.fixture
def launch():
    """Starts the command in a process group of its own, which is ended with the test."""
    started = []

    def start(*arguments):
        # A test run in the background hands down a Ctrl-C that is ignored.
        code = (
            "import signal, runpy; signal.signal(2, signal.default_int_handler); "
            + "runpy.run_module('arcuate', run_name='__main__')"
        )
        started.append(
            subprocess.Popen(
                [sys.executable, "-c", code, "run", "study.toml", *arguments],
                stdout=subprocess.DEVNULL,
                stderr=subprocess.PIPE,
                text=True,
                start_new_session=True,
            )
        )
        return started[-1]

    yield start
    for process in started:
        with process, suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)


def held(task):
    """While this lasts, the task waits, as it does when another run is computing it."""
    return Cache().locked(fingerprint(task.keys))


def read_until(process, *endings):
    waiting = set(endings)
    while waiting:
        line = process.stderr.readline()
        assert line, f"The run ended before {waiting}"
        waiting = {ending for ending in waiting if ending not in " ".join(line.split())}


def finish(process):
    errors = process.communicate(timeout=PATIENCE_SECONDS)[1]
    assert "Traceback" not in errors
    return process.returncode, errors


def eventually(find):
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not (found := find()):
        assert time.monotonic() < deadline
        time.sleep(0.05)
    return found


def tables(folder):
    found = {str(path.relative_to(folder)): path.read_bytes() for path in Path(folder).rglob("*.csv")}
    assert "decode/ranks.csv" in found
    return found


def undisturbed(launch, monkeypatch):
    """The tables of a run in one process, with a cache of its own."""
    monkeypatch.setenv("ARCUATE_CACHE", "other-cache")
    Path("study.toml").write_text(Path("study.toml").read_text().replace("workers = 2", "workers = 1"))
    assert finish(launch("--out", "expected"))[0] == 0
    return tables("expected")


def test_a_local_run_is_killed_in_three_ways_and_resumes_to_the_same_tables(tasks, launch, monkeypatch):
    with held(tasks["decode: fit good, noisy"]), held(tasks["rsa"]):
        run = launch("--out", "out")
        read_until(run, "started rsa")
        workers = eventually(lambda: len(found := workers_of(run)) == 2 and found)
        workers[0].kill()
        read_until(run, "failed decode: fit")
        os.killpg(run.pid, signal.SIGINT)
        assert finish(run)[0] == 130
        assert not psutil.wait_procs(workers, timeout=10)[1]

    with held(tasks["decode: make the tables"]):
        run = launch("--out", "out")
        read_until(run, "finished rsa", "started decode: make the tables")
        os.killpg(run.pid, signal.SIGKILL)
        assert finish(run)[0] == -signal.SIGKILL

    status, errors = finish(launch("--out", "out"))
    assert (status, re.findall("started +(.*)", errors)) == (0, ["decode: make the tables"])
    assert tables("out") == undisturbed(launch, monkeypatch)


def workers_of(run):
    children = sorted(psutil.Process(run.pid).children(), key=lambda child: child.pid)
    return [child for child in children if "LokyProcess" in " ".join(child.cmdline())]


def test_two_runs_share_a_cache_and_compute_each_task_once(study, tasks, launch):
    study(STUDY.replace("workers = 2", "workers = 1"))
    with held(tasks["decode: fit good, noisy"]):
        runs = [launch("--out", folder) for folder in ("first", "second")]
        for run in runs:
            read_until(run, "started decode: fit")
    first_cell = Cache().path(tasks["decode: fit good, noisy"].keys[0])
    written = eventually(lambda: first_cell.exists() and first_cell.stat())

    assert [finish(run)[0] for run in runs] == [0, 0]
    assert first_cell.stat().st_ino == written.st_ino
    assert tables("first") == tables("second")


def test_a_workers_own_error_is_not_called_a_lack_of_memory():
    lock = threading.Lock()  # which cannot be sent to a worker
    task = PlannedTask("unsendable", {"0" * 40: {}}, lambda *_: lock)
    pool = Pool(Cache(), [{}])
    try:
        pool.start([task])
        ((_, failure),) = pool.wait()
    finally:
        pool.stop()
    assert "pickle" in failure.reason
    assert "memory" not in failure.reason


def test_a_failed_task_stops_only_what_needs_it(study, command):
    path = study('[rsa.broken]\nagainst_brain = false\n[rsa.sound]\nmodels = "good"')
    arcuate.run(path, out="out")
    np.save("noisy.npy", np.full((40, 6), np.nan))

    done = command("run", path, "--out", "out")

    assert done.status == 1
    assert 'rsa-broken failed: The features of "noisy" hold NaN' in done.err
    assert "Traceback" in Path(re.search("Its log is (.*)", done.err)[1]).read_text()
    kept, sound = sorted(table.parent.name for table in Path("out").glob("*/scores.csv"))
    assert (kept.startswith("earlier-rsa-broken"), sound) == (True, "rsa-sound")
    assert "rsa-broken is missing" in Path("out/report.html").read_text(encoding="utf-8")
    with pytest.raises(arcuate.StudyError) as caught:
        arcuate.run(path)
    assert list(caught.value.result.results) == ["rsa-sound"]


@pytest.mark.parametrize(
    ("cores", "gigabytes", "long", "cards", "expected"),
    [
        (2, 64, 9, [], []),
        (16, 64, 1, [], []),
        (16, 64, 9, [], [("4", "")] * 4),
        (16, 13, 9, [], [("8", "")] * 2),
        (16, 64, 9, ["0"], []),
        (16, 64, 9, ["2", "5"], [("8", "2"), ("8", "5")]),
    ],
)
def test_workers_are_bounded_by_cores_memory_work_and_cards(
    cores, gigabytes, long, cards, expected, monkeypatch
):
    from types import SimpleNamespace

    monkeypatch.setattr("loky.cpu_count", lambda: cores)
    monkeypatch.setattr("arcuate.numerics.arrays.thread_count", lambda: cores)
    monkeypatch.setattr("psutil.virtual_memory", lambda: SimpleNamespace(total=gigabytes * 1e9))
    monkeypatch.setattr("arcuate.study.engines.pool._cards", lambda: cards)
    work = [SimpleNamespace(long=number < long, device="cuda" if cards else "cpu") for number in range(20)]

    engine = local_engine(Cache(), work, workers=None, memory=6)

    assert isinstance(engine, Pool if expected else InProcess)
    environments = getattr(engine, "environments", [])
    assert [(own["OMP_NUM_THREADS"], own["CUDA_VISIBLE_DEVICES"]) for own in environments] == expected


def jobs_here(state="PENDING,RUNNING"):
    """The jobs that were submitted from this test's folder."""
    queue = ["squeue", "--me", "--array", "--noheader", f"--states={state}", "--format=%i %Z"]
    lines = subprocess.run(queue, capture_output=True, text=True, check=True).stdout.splitlines()
    return [line.split()[0] for line in lines if line.endswith(f" {Path.cwd()}")]


@pytest.mark.usefixtures("slurm")
def test_a_run_on_slurm_is_stopped_in_three_ways_and_resumes_to_the_local_tables(tasks, launch, monkeypatch):
    arguments = ["--engine", "slurm", "--out", "out"]
    with held(tasks["decode: fit good, noisy"]):
        with held(tasks["rsa"]):
            run = launch(*arguments)
            assert all("_" in job for job in eventually(lambda: jobs_here("RUNNING")))  # an array
            read_until(run, "started rsa")
            run.send_signal(signal.SIGINT)
            assert finish(run)[0] == 130
            assert jobs_here() == []

        run = launch(*arguments)
        read_until(run, "finished rsa")
        subprocess.run(["scancel", *jobs_here()], check=True)
        status, errors = finish(run)
        assert status == 1
        assert re.search(r"decode: fit good, noisy failed: .*CANCELLED.*\n  Its log is ", errors)
        assert Path("out/rsa/scores.csv").is_file()

    run = launch(*arguments)
    eventually(lambda: jobs_here("RUNNING"))
    run.kill()  # Its job goes on without it.
    finish(run)
    eventually(lambda: not jobs_here())

    status, errors = finish(launch(*arguments))
    assert (status, re.findall("started +(.*)", errors)) == (0, ["decode: make the tables"])
    assert tables("out") == undisturbed(launch, monkeypatch)
