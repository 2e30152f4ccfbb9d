"""The cluster engine: tasks that are ready go to SLURM as job arrays, as fast as its limits allow."""

import os
import re
import shutil
import signal
import subprocess
import time
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from importlib.util import find_spec
from typing import Any, NamedTuple

from arcuate.errors import InputError
from arcuate.progress import LOG
from arcuate.study.cache.store import Cache
from arcuate.study.engines.sbatch import RefusedError, submit
from arcuate.study.engines.schedule import Ending, Failure, attempt_in_worker, portable
from arcuate.study.plan import PlannedTask
from arcuate.study.schemas import Job, Slurm

ENDED = {
    *("BOOT_FAIL", "CANCELLED", "COMPLETED", "DEADLINE", "FAILED"),
    *("NODE_FAIL", "OUT_OF_MEMORY", "PREEMPTED", "TIMEOUT"),
}
LONGEST_ARRAY = 1000  # SLURM's default limit
LONGEST_PAUSE_SECONDS = 30
SILENCE_SECONDS = 900
# How long a shared disk may take to show what a job wrote, or SLURM to stop counting a job that has ended.
LAG_SECONDS = 90

# Every refusal by accounting speaks of a "job submit limit". Only the limit's own name says which it is.
_OWN_LIMIT = re.compile(r"MaxSubmitJobPerUser|AssocMaxSubmitJob")
_BUSY = re.compile(
    r"GrpSubmitJobs|MaxSubmitJobsPerAccount|temporarily|try again|queue full|timed out|Unable to contact"
    r"|standby mode|Zero Bytes|Communication \w+ failure"
)
#: SLURM takes a job that exceeds one of these limits, and leaves it pending for ever.
_NEVER_STARTS = re.compile(r"PartitionTimeLimit|(QOS|Assoc)Max\w+Per(Job|Node)|QOSMin")
_ORDINARY_REASONS = {"", "None", "Priority", "Resources", "BeginTime", "Prolog"}


class Queued(NamedTuple):
    """A line of squeue, after the job's id."""

    state: str
    partitions: str = ""
    reason: str = ""

    @property
    def is_stuck(self) -> bool:
        # The reason is one partition's, and another may yet take the job.
        return (
            self.state == "PENDING" and "," not in self.partitions and bool(_NEVER_STARTS.match(self.reason))
        )


_GONE = Queued("gone from the queue")


@dataclass
class _Kind:
    """The jobs with a GPU, or those without. Each kind may have limits of its own."""

    tables: str  # where the study has its settings
    job: Job
    longest_array: int = LONGEST_ARRAY
    running: dict[PlannedTask, Any] = field(default_factory=dict)
    was_taken: bool = False
    refused_since: float | None = None


def _job(task: PlannedTask, cache: Cache) -> Failure | None:
    # submitit ignores this signal, and a cancelled job would hold its node until it is killed.
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    return attempt_in_worker(task, cache)


class Cluster:
    def __init__(self, cache: Cache, settings: Slurm) -> None:
        if find_spec("submitit") is None:
            raise InputError("The slurm engine needs submitit. Run: pip install submitit")
        if not all(map(shutil.which, ["sbatch", "squeue", "srun"])):
            raise InputError(
                "SLURM's commands are not here. Run this on a login node, or use --engine=local."
            )
        self.cache, self.max_jobs = cache, settings.max_jobs
        self._cpu, self._gpu = (
            _Kind(
                f"[slurm.{name}] or [slurm]" if name in settings.model_fields_set else "[slurm]",
                settings.job(on_gpu=name == "gpu"),
            )
            for name in ("cpu", "gpu")
        )
        self._refused: dict[PlannedTask, Failure] = {}
        self._last_queued = 0.0  # when the user last had a job in the queue, of this run or not
        self._said: set[str] = set()

    @property
    def _running(self) -> dict[PlannedTask, Any]:
        return self._gpu.running | self._cpu.running

    def start(self, ready: Sequence[PlannedTask]) -> Sequence[PlannedTask]:
        self._submit(self._gpu, [task for task in ready if task.device != "cpu"])
        self._submit(self._cpu, [task for task in ready if task.device == "cpu"])
        if ready and len(self._refused) == len(ready) and not (self._gpu.was_taken or self._cpu.was_taken):
            raise InputError("\n".join(dict.fromkeys(failure.reason for failure in self._refused.values())))
        started = self._running | self._refused
        return [task for task in ready if task in started]

    def _submit(self, kind: _Kind, tasks: list[PlannedTask]) -> None:
        """Submit as many as SLURM takes. An array is refused whole, so only a single job's refusal is judged."""
        refused_since, kind.refused_since = kind.refused_since, None
        while array := tasks[: min(kind.longest_array, self.max_jobs - len(self._running))]:
            calls = [partial(_job, portable(task), self.cache) for task in array]
            try:
                kind.running |= dict(zip(array, submit(kind.job, calls, self.cache.job_folder), strict=True))
            except RefusedError as refusal:
                kind.longest_array = max(1, len(array) // 2)
                if len(array) == 1:
                    self._wait_or_fail(kind, tasks, str(refusal), refused_since or time.monotonic())
                    return
            else:
                tasks, refused_since, kind.was_taken = tasks[len(array) :], None, True
                kind.longest_array = min(2 * kind.longest_array, LONGEST_ARRAY)

    def _wait_or_fail(self, kind: _Kind, tasks: list[PlannedTask], refusal: str, since: float) -> None:
        # Room comes as the user's jobs end. Without any, only other people's jobs or a busy SLURM are in the way.
        patience = (
            SILENCE_SECONDS if _BUSY.search(refusal) else LAG_SECONDS if _OWN_LIMIT.search(refusal) else 0
        )
        waited = time.monotonic() - max(since, self._last_queued)
        # SLURM took the same settings before, so this is a limit, in whatever words the cluster has for it.
        if (kind.was_taken and self._running) or waited < patience:
            kind.refused_since = since
            self._say(f"SLURM takes no more jobs for now ({refusal}). They are submitted as room is made.")
            return
        advice = "Waiting did not help. Run the command again later, or check" if patience else "Check"
        failure = Failure(f"SLURM refused the job: {refusal}. {advice} {kind.tables} in the study.", None)
        self._refused |= dict.fromkeys(tasks, failure)

    def _say(self, line: str) -> None:
        if line not in self._said:
            self._said.add(line)
            LOG.warning(line)

    def wait(self) -> Iterable[Ending]:
        if self._refused:
            refused, self._refused = self._refused, {}
            for failure in refused.values():
                self._say(failure.reason)
            return refused.items()
        began = time.monotonic()
        refusals = [kind.refused_since for kind in (self._gpu, self._cpu) if kind.refused_since]
        next_try = began + 4 * _pause(max(refusals)) if refusals else float("inf")
        while True:
            time.sleep(_pause(began))
            queue = self._queue()
            endings = [ending for kind in (self._gpu, self._cpu) for ending in self._endings(kind, queue)]
            if endings or time.monotonic() >= next_try:
                return endings

    def _queue(self) -> dict[str, Queued]:
        """The user's jobs by their ids. Not from sacct, which many clusters lack."""
        began = time.monotonic()
        command = ["squeue", "--me", "--all", "--array", "--states=all", "--noheader", "--format=%i %T %P %r"]
        while (answer := subprocess.run(command, capture_output=True, text=True, check=False)).returncode:
            if time.monotonic() - began > SILENCE_SECONDS:
                self._forget_jobs()
                raise InputError(
                    f"SLURM does not answer: {answer.stderr.strip()}\n"
                    "The jobs go on. Run the command again later, and it uses their results."
                )
            time.sleep(_pause(began))
        lines = [line.split(maxsplit=3) for line in answer.stdout.splitlines()]
        queue = {words[0]: Queued(*words[1:]) for words in lines if len(words) > 1}
        if any(queued.state not in ENDED for queued in queue.values()):
            self._last_queued = time.monotonic()
        return queue

    def _endings(self, kind: _Kind, queue: dict[str, Queued]) -> list[Ending]:
        endings: list[Ending] = []
        stuck = []
        for task, job in list(kind.running.items()):
            queued = queue.get(job.job_id, _GONE)
            if queued is _GONE or queued.state in ENDED:
                endings.append((task, self._failure(kind, task, queued.state)))
            elif queued.is_stuck:
                stuck.append(kind.running.pop(task))
                reason = f"The job asks for what SLURM never gives ({queued.reason}). Check {kind.tables} in the study."
                endings.append((task, Failure(reason, None)))
                self._say(reason)
            elif queued.state == "PENDING" and queued.reason not in _ORDINARY_REASONS:
                self._say(f"Jobs wait in the queue ({queued.reason}).")
        _cancel(stuck)
        return endings

    def _failure(self, kind: _Kind, task: PlannedTask, state: str) -> Failure | None:
        job = kind.running.pop(task)
        deadline = time.monotonic() + LAG_SECONDS * (state == "COMPLETED")
        while not job.paths.result_pickle.exists() and time.monotonic() < deadline:
            time.sleep(1)
        # Listing a folder makes NFS forget that a file was absent.
        os.listdir(self.cache.folder)  # noqa: PTH208
        if all(key in self.cache for key in task.keys):
            return None
        if job.paths.result_pickle.exists() and job.paths.result_pickle.stat().st_size:
            with suppress(RuntimeError):  # The job crashed outside its task, as its log says.
                return job.result()
        setting = {"TIMEOUT": "time", "OUT_OF_MEMORY": "memory"}.get(state)
        advice = f" Raise {setting} in {kind.tables}." if setting else ""
        log = job.paths.stdout if job.paths.stdout.exists() else None
        return Failure(f"The job {job.job_id} ended without a result ({state}).{advice}", log)

    def _forget_jobs(self) -> None:
        self._gpu.running.clear()
        self._cpu.running.clear()

    def stop(self) -> None:
        _cancel(list(self._running.values()))
        self._forget_jobs()


def _pause(since: float) -> float:
    """The longer a wait has lasted, the less often SLURM is asked."""
    return min(0.5 + (time.monotonic() - since) / 10, LONGEST_PAUSE_SECONDS)


def _cancel(jobs: Sequence[Any]) -> None:
    if jobs:
        subprocess.run(["scancel", *(job.job_id for job in jobs)], check=False)
