"""Submitting to the real SLURM that .ci/run starts, and to a simulated one for faults that take hours."""

import os
import re
import subprocess
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

import arcuate
from arcuate.study import running
from arcuate.study.engines import slurm as engine
from arcuate.study.engines.schedule import InProcess, Scheduler

TINY = "google/bert_uncased_L-2_H-128_A-2"
FINETUNING = f"""
[finetune.classify]
model = "{TINY}"
train = "train.csv"
steps = 2
batch_size = 4
"""
# Stands in for the card that the GPU partition lacks. It computes on the CPU, and has bfloat16.
CARD = """
import os

if os.environ.get("SLURM_JOB_PARTITION") == "gpu":
    import torch
    from arcuate.models import transformer
    from arcuate.training import loop

    transformer.choose_devices = lambda device: [torch.device({"cuda": "cpu"}[device])]
    loop.has_fast_bfloat16 = lambda device: True
"""
OVER_A_LIMIT = (
    "sbatch: error: {}\nsbatch: error: Batch job submission failed: "
    "Job violates accounting/QOS policy (job submit limit, user's size and/or time limits)"
)
OWN_LIMIT = OVER_A_LIMIT.format("QOSMaxSubmitJobPerUserLimit")
TIMED_OUT = "sbatch: error: Batch job submission failed: Socket timed out on send/recv operation"


@pytest.fixture
def training_data(lab):
    pd.read_csv("stimuli.csv").rename(columns={"half": "label"}).to_csv("train.csv", index=False)


def analyses(count):
    """So many analyses of one task each."""
    for n in range(count):
        np.save(f"m{n}.npy", np.load("noisy.npy") + n)
    table = "[models.mN]\nfeatures = 'mN.npy'\n[rsa.rN]\nagainst_brain = false\nmodels = ['good', 'mN']\n"
    return "".join(table.replace("N", str(n)) for n in range(count))


def jobs_here(*fields):
    """These fields of each job that was submitted from this test's folder."""
    columns = ",".join(f"{name}:300" for name in ("WorkDir", *fields))
    queue = ["squeue", "--me", "--array", "--noheader", "--states=all", f"--Format={columns}"]
    lines = subprocess.run(queue, capture_output=True, text=True, check=True).stdout.splitlines()
    return [tuple(line.split()[1:]) for line in lines if line.startswith(f"{Path.cwd()} ")]


@pytest.mark.usefixtures("slurm", "training_data")
def test_two_partitions_and_a_submission_limit_finish_a_study(study, monkeypatch, caplog, assert_same_tables):
    path = study(
        FINETUNING
        + """
        [rsa.tuned]
        against_brain = false
        [decode]
        models = ["good", "noisy"]
        cv = 4
        [encode]
        models = "good"
        cv = 4
        [slurm]
        partition = "main"
        qos = "scarce"
        time = 5
        cpus = 1
        sbatch = ["--comment=shared", "--job-name=mine"]
        [slurm.cpu]
        memory = 1
        [slurm.gpu]
        partition = "gpu"
        type = "a100"
        time = 7
        memory = 2
        sbatch = "--comment=card"
        """
    )
    Path("site").mkdir()
    Path("site/sitecustomize.py").write_text(CARD)
    monkeypatch.setenv("PYTHONPATH", str(Path("site").absolute()), prepend=os.pathsep)
    monkeypatch.setenv("SBATCH_PARTITION", "absent")  # The study overrules it.
    monkeypatch.setattr("arcuate.training.loop.has_fast_bfloat16", lambda _: False)  # on the login node

    result = arcuate.run(path, engine="slurm")

    assert "QOSMaxSubmitJobPerUserLimit" in caplog.text
    jobs = jobs_here("State", "Name", "Partition", "tres-per-node", "TimeLimit", "MinMemory", "Comment")
    with_card = [job for job in jobs if job[2] == "gpu"]
    assert [job[:3] + job[4:] for job in with_card] == [("COMPLETED", "mine", "gpu", "7:00", "2G", "card")]
    assert "gpu:a100:1" in with_card[0][3]
    assert set(jobs) - set(with_card) == {("COMPLETED", "mine", "main", "N/A", "5:00", "1G", "shared")}
    assert result["finetune-classify"].provenance["precision"] == "bfloat16"
    monkeypatch.setenv("ARCUATE_CACHE", "other-cache")
    here = arcuate.run(study('[decode]\nmodels = ["good", "noisy"]\ncv = 4'))
    assert_same_tables(result["decode"], here["decode"])


@pytest.mark.usefixtures("slurm", "training_data")
@pytest.mark.parametrize(
    ("setting", "cause"),
    [("type = 'v100'", "node configuration is not available"), ("time = 61", "PartitionTimeLimit")],
    ids=["refused", "left pending"],
)
def test_a_job_that_can_never_run_is_reported_and_the_others_finish(study, command, setting, cause):
    tables = "[rsa]\nmodels = 'good'\n[slurm]\ntime = 5\ncpus = 1\n[slurm.gpu]\npartition = 'gpu'\n"

    done = command("run", study(FINETUNING + tables + setting), "--engine", "slurm", "--out", "out")

    assert done.status == 1
    assert re.search(rf"run 1 failed: .*{cause}.*\[slurm.gpu\]", done.err)
    assert Path("out/rsa/scores.csv").is_file()
    assert ("PENDING",) not in jobs_here("State")


@pytest.mark.usefixtures("slurm")
@pytest.mark.parametrize(
    ("setting", "cause"),
    [
        ("partition = 'absent'", "invalid partition name"),
        ("qos = 'closed'", "waiting did not help"),
        ("sbatch = '--mial-type=FAIL'", "mial-type"),
    ],
)
def test_a_study_of_which_no_job_is_taken_is_refused(
    study, command, monkeypatch, cache_folder, setting, cause
):
    monkeypatch.setattr(engine, "LAG_SECONDS", 0.1)
    done = command("run", study(f"{analyses(3)}[slurm]\n{setting}"), "--engine", "slurm")
    assert (done.status, done.err.lower().count(cause)) == (2, 1)
    assert list(cache_folder.glob("slurm-jobs/*")) == []


class SimulatedSlurm:
    """Takes the place of sbatch, squeue, scancel and the clock. A job does its work as its time runs out."""

    def __init__(self):
        self.now, self.jobs, self.cancelled, self.submissions = 1.0, {}, [], 0
        self.refusal = lambda count: None
        self.other_jobs = lambda: ""
        self.answers, self.last_line = True, "{} COMPLETED"

    def sleep(self, seconds):
        self.now += seconds
        assert self.now < 1e6, "The run waits for ever."

    @property
    def queued(self):
        return [job for job in self.jobs.values() if job.call]

    def submit(self, settings, calls, folder):
        self.submissions += 1
        if refusal := self.refusal(len(calls)):
            raise engine.RefusedError(refusal)
        paths = SimpleNamespace(result_pickle=Path("absent"), stdout=Path("absent"))
        for call in calls:
            number = str(len(self.jobs))
            self.jobs[number] = SimpleNamespace(job_id=number, call=call, ends=self.now + 3000, paths=paths)
        return self.queued[-len(calls) :]

    def run(self, command, **_):
        if command[0] == "scancel":
            self.cancelled += command[1:]
        for job in self.queued:
            if job.ends < self.now:
                if "COMPLETED" in self.last_line:
                    engine.attempt_in_worker(*job.call.args)
                job.call = None
        lines = [("{} RUNNING" if job.call else self.last_line).format(n) for n, job in self.jobs.items()]
        text = "\n".join([*lines, self.other_jobs()])
        return SimpleNamespace(returncode=not self.answers, stdout=text, stderr="Unable to contact slurm")


@pytest.fixture
def simulated(monkeypatch):
    cluster = SimulatedSlurm()
    monkeypatch.setattr(engine, "submit", cluster.submit)
    monkeypatch.setattr(engine, "subprocess", cluster)
    monkeypatch.setattr(engine, "time", SimpleNamespace(monotonic=lambda: cluster.now, sleep=cluster.sleep))
    monkeypatch.setattr(engine, "shutil", SimpleNamespace(which=str))
    return cluster


@pytest.mark.parametrize(
    "refusal",
    [
        lambda cluster, count: len(cluster.queued) + count > 2 and OWN_LIMIT,
        lambda cluster, count: len(cluster.queued) + count > 2 and "This site allows you two jobs",
        lambda cluster, count: count > 2 and "Invalid job array specification",
        lambda cluster, count: cluster.now < 600 and TIMED_OUT,
        lambda cluster, count: cluster.now < 600 and OVER_A_LIMIT.format("AssocGrpSubmitJobsLimit"),
    ],
    ids=["a limit", "a limit in a site's own words", "short arrays", "a busy controller", "a group's limit"],
)
def test_a_refusal_that_passes_is_waited_out(study, command, simulated, refusal):
    simulated.refusal = lambda count: refusal(simulated, count)
    assert command("run", study(analyses(5)), "--engine", "slurm").status == 0
    assert (len(simulated.jobs), simulated.cancelled) == (5, [])
    assert simulated.submissions < 10 + simulated.now / 30


def test_a_limit_that_the_users_other_jobs_fill_is_waited_out_for_hours(study, command, simulated):
    simulated.other_jobs = lambda: "other RUNNING" if simulated.now < 20_000 else ""
    simulated.refusal = lambda count: simulated.other_jobs() and OWN_LIMIT
    done = command("run", study(analyses(1)), "--engine", "slurm")
    assert (done.status, done.err.count("no more jobs for now")) == (0, 1)


@pytest.mark.parametrize(
    ("refusal", "most_seconds"),
    [(OVER_A_LIMIT.format("QOSMaxWallDurationPerJobLimit"), 1), (OWN_LIMIT, 300), (TIMED_OUT, 1200)],
    ids=["too long a job", "no job is allowed", "a controller that stays busy"],
)
def test_a_refusal_that_stays_is_reported(study, command, simulated, refusal, most_seconds):
    simulated.refusal = lambda count: refusal
    done = command("run", study(analyses(1)), "--engine", "slurm")
    assert (done.status, f"refused the job: {refusal}" in done.err) == (2, True)
    assert simulated.now <= most_seconds


def test_a_late_refusal_costs_only_the_jobs_that_are_refused(study, command, simulated):
    simulated.refusal = lambda count: (len(simulated.jobs) + count > 2) and "Your allocation is used up"
    done = command("run", study(analyses(3)), "--engine", "slurm", "--out", "out")
    assert (done.status, simulated.cancelled, len(list(Path("out").glob("*/scores.csv")))) == (1, [], 2)


def test_jobs_outlive_a_controller_that_stops_answering(study, command, simulated):
    simulated.answers = False
    done = command("run", study(analyses(2)), "--engine", "slurm")
    assert (done.status, "The jobs go on" in done.err, simulated.cancelled) == (2, True, [])


@pytest.mark.parametrize(("line", "message"), [("", "gone from the queue"), ("{} TIMEOUT", "Raise time")])
def test_the_wait_ends_for_a_job_that_timed_out_or_no_longer_exists(study, command, simulated, line, message):
    simulated.last_line = line
    done = command("run", study(analyses(1)), "--engine", "slurm")
    assert (done.status, message in done.err) == (1, True)


@pytest.mark.usefixtures("training_data")
def test_each_run_has_the_precision_of_its_own_node_and_keeps_it(study, monkeypatch):
    from arcuate.training import loop

    train, trained_in, nodes = loop.train, [], iter([True, False])
    monkeypatch.setattr(loop, "has_fast_bfloat16", lambda _: False)
    monkeypatch.setattr(
        loop, "train", lambda *args, **kw: trained_in.append(kw["bfloat16"]) or train(*args, **kw)
    )

    def planned(settings):
        return running.planned(study(f"{FINETUNING}runs = 2\n{settings}"), "slurm", None, fetch=False)

    def provenance(settings):
        planner = planned(settings)

        def on_a_node(task, cache):
            has_it = next(nodes, False)
            monkeypatch.setattr(loop, "has_fast_bfloat16", lambda _: has_it)
            return engine.attempt_in_worker(task, cache)

        scheduler = Scheduler(planner.plan, InProcess(planner.plan.cache, on_a_node))
        scheduler.complete(planner.needs)
        return running.study_result(planner, scheduler)["finetune-classify"].provenance

    assert provenance("")["precision"] == "bfloat16 (run 1) and float32 (run 2)"
    # The weights need the runs once more, and now no node has bfloat16.
    assert provenance("save_model = 'tuned'")["precision"] == "bfloat16 (run 1) and float32 (run 2)"
    assert trained_in == [True, False, True, False]
    for precision in ("float32", "bfloat16"):
        named = planned(f"precision = '{precision}'")
        assert not any(key in named.plan.cache for key in named.needs)
