"""The cluster engine: tasks that are ready go to SLURM as job arrays, through submitit."""

import os
import shutil
import signal
import subprocess
import time
from collections.abc import Iterable, Sequence
from importlib.util import find_spec
from typing import Any

from arcuate.errors import InputError
from arcuate.study.cache.store import Cache
from arcuate.study.engines.pool import THREAD_LIMITS
from arcuate.study.engines.schedule import Ending, Failure, attempt_in_worker, portable
from arcuate.study.plan import PlannedTask
from arcuate.study.schemas import Slurm

ENDED = {
    *("BOOT_FAIL", "CANCELLED", "COMPLETED", "DEADLINE", "FAILED"),
    *("NODE_FAIL", "OUT_OF_MEMORY", "PREEMPTED", "TIMEOUT"),
}
LONGEST_ARRAY = 1000  # SLURM's default limit
LONGEST_PAUSE_SECONDS = 30
SILENCE_SECONDS = 900
# How long a shared disk may take to show what a job wrote.
LAG_SECONDS = 90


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
        self.cache, self.settings = cache, settings
        self._running: dict[PlannedTask, Any] = {}

    def start(self, ready: Sequence[PlannedTask]) -> Sequence[PlannedTask]:
        room = self.settings.max_jobs - len(self._running)
        ready = ready[: min(room, LONGEST_ARRAY)]
        for gpus in {self.settings.gpus * (task.device != "cpu") for task in ready}:
            self._submit(
                [task for task in ready if self.settings.gpus * (task.device != "cpu") == gpus], gpus
            )
        return ready

    def _submit(self, tasks: list[PlannedTask], gpus: int) -> None:
        import submitit

        settings = self.settings
        # With PYTHONSAFEPATH, Python files in the working folder are not imported.
        environment: dict[str, Any] = {"PYTHONSAFEPATH": 1, **dict.fromkeys(THREAD_LIMITS, settings.cpus)}
        environment |= {} if gpus else {"CUDA_VISIBLE_DEVICES": ""}
        executor = submitit.SlurmExecutor(self.cache.job_folder)
        executor.update_parameters(
            job_name="arcuate",
            cpus_per_task=settings.cpus,
            gres=f"gpu:{gpus}" if gpus else None,
            mem=settings.memory and f"{round(settings.memory * 1024)}M",
            array_parallelism=settings.max_jobs,
            stderr_to_stdout=True,
            use_srun=False,
            wckey=None,  # submitit would send its own, which a cluster that checks these keys refuses.
            setup=[f"export {name}={value}" for name, value in environment.items()],
            additional_parameters=settings.model_dump(
                include={"partition", "time", "account", "qos", "constraint"}, exclude_none=True
            ),
        )
        try:
            jobs = executor.map_array(_job, map(portable, tasks), [self.cache] * len(tasks))
        except (submitit.core.utils.FailedJobError, OSError) as error:
            raise InputError(
                f"SLURM took no job: {str(error).strip()}\nCheck [slurm] in the study."
            ) from None
        self._running |= dict(zip(tasks, jobs, strict=True))

    def wait(self) -> Iterable[Ending]:
        began = answered = time.monotonic()
        while True:
            time.sleep(min(0.5 + (time.monotonic() - began) / 10, LONGEST_PAUSE_SECONDS))
            # Not sacct, which many clusters lack. A job that squeue does not list is over.
            queue = subprocess.run(
                ["squeue", "--me", "--all", "--array", "--states=all", "--noheader", "--format=%i %T"],
                capture_output=True,
                text=True,
                check=False,
            )
            if queue.returncode:
                if time.monotonic() - answered > SILENCE_SECONDS:
                    raise InputError(f"SLURM does not answer: {queue.stderr.strip()}\nRun the command again.")
                continue
            answered = time.monotonic()
            states = dict(line.split()[:2] for line in queue.stdout.splitlines() if " " in line)
            ended = [task for task, job in self._running.items() if states.get(job.job_id, "FAILED") in ENDED]
            if ended:
                return [(task, self._failure(task, states)) for task in ended]

    def _failure(self, task: PlannedTask, states: dict[str, str]) -> Failure | None:
        job = self._running.pop(task)
        state = states.get(job.job_id, "gone from the queue")
        deadline = time.monotonic() + LAG_SECONDS * (state == "COMPLETED")
        while not job.paths.result_pickle.exists() and time.monotonic() < deadline:
            time.sleep(1)
        # Listing a folder makes NFS forget that a file was absent.
        os.listdir(self.cache.folder)  # noqa: PTH208
        if all(key in self.cache for key in task.keys):
            return None
        if job.paths.result_pickle.exists() and job.paths.result_pickle.stat().st_size and state != "FAILED":
            return job.result()
        advice = {"TIMEOUT": " Raise time in [slurm].", "OUT_OF_MEMORY": " Raise memory in [slurm]."}
        log = job.paths.stdout if job.paths.stdout.exists() else None
        return Failure(f"The job {job.job_id} ended without a result ({state}).{advice.get(state, '')}", log)

    def stop(self) -> None:
        if self._running:
            subprocess.run(["scancel", *(job.job_id for job in self._running.values())], check=False)
        self._running.clear()
