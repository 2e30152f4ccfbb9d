"""From a study's [slurm] tables to one submission of jobs, through submitit."""

import io
import os
import re
import secrets
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, redirect_stderr
from functools import partial
from pathlib import Path
from typing import Any

from arcuate.study.engines.pool import THREAD_LIMITS
from arcuate.study.schemas import GpuJob, Job, Slurm

# A value goes on one line of the job's script.
_OPTION = re.compile(r"--(?P<name>[a-z][a-z-]*)(?:=(?P<value>[^\x00-\x1f]+))?")
#: The options that have a key of their own.
_KEYS = {"mem": "memory", "cpus-per-task": "cpus"} | {
    name: name for name in ("partition", "time", "account", "qos", "constraint")
}
#: With these, a job would not run, would not find its files, or could not be followed.
_RESERVED = (
    *("array", "chdir", "clusters", "error", "help", "output", "parsable"),
    *("quiet", "test-only", "usage", "version", "wait", "wrap"),
)
#: sbatch reads an option from the variable SBATCH_ and its name, except for these.
_VARIABLES = {"time": "TIMELIMIT", "mem": "MEM_PER_NODE"}


class RefusedError(Exception):
    """SLURM took none of the jobs. The message is sbatch's."""


def problems_of(settings: Slurm) -> list[str]:
    problems = []
    if {"gpu", "gpus"} <= settings.model_fields_set and not settings.gpus:
        problems.append("[slurm.gpu] has no use beside gpus = 0. Leave out one of them.")
    for header, table in [
        ("[slurm]", settings),
        ("[slurm.cpu]", settings.cpu),
        ("[slurm.gpu]", settings.gpu),
    ]:
        for option in table.sbatch:
            if fault := _fault_of(option):
                problems.append(f"{header} sbatch cannot hold {option!r:.80}. {fault}")
    return problems


def _fault_of(option: str) -> str | None:
    if not (found := _OPTION.fullmatch(option)) or re.search(r"\s--[a-z]", option):
        return 'Give a list of long options, such as ["--mail-type=FAIL", "--exclusive"].'
    name = found["name"]
    # sbatch takes any beginning of an option's name for the whole.
    if keys := [key for whole, key in _KEYS.items() if whole.startswith(name)]:
        return f'Use the key "{keys[0]}".'
    if any(whole.startswith(name) for whole in _RESERVED):
        return "arcuate could not run or follow such a job. Leave it out."
    if name.startswith("gpus") or re.match(r"--gres=(.*,)?gpu\b", option):
        return 'A [slurm.gpu] table asks for a GPU, and its key "type" says which.'
    return None


def sbatch_options(job: Job) -> dict[str, Any]:
    """By their long names. True stands for an option without a value."""
    options = {name: getattr(job, key) for name, key in _KEYS.items()}
    options["mem"] = job.memory and f"{round(job.memory * 1024)}M"
    for option in job.sbatch:
        name, _, value = option.removeprefix("--").partition("=")
        options[name] = value or True
    if isinstance(job, GpuJob):
        card = f"gpu:{job.type}:1" if job.type else "gpu:1"
        options["gres"] = f"{card},{options['gres']}" if "gres" in options else card
    return {name: value for name, value in options.items() if value is not None}


def submit(job: Job, calls: Sequence[partial[Any]], job_folder: Path) -> list[Any]:
    """Submit an array with a job for each call, and return submitit's jobs."""
    import submitit

    # With PYTHONSAFEPATH, Python files in the working folder are not imported.
    environment: dict[str, Any] = {"PYTHONSAFEPATH": 1, **dict.fromkeys(THREAD_LIMITS, job.cpus)}
    environment |= {} if isinstance(job, GpuJob) else {"CUDA_VISIBLE_DEVICES": ""}
    folder, options = job_folder / secrets.token_hex(4), sbatch_options(job)
    executor = submitit.SlurmExecutor(folder)
    executor.update_parameters(
        job_name="arcuate",
        array_parallelism=len(calls),
        stderr_to_stdout=True,
        use_srun=False,
        wckey=None,  # submitit would send its own, which a cluster that checks these keys refuses.
        setup=[f"export {name}={value}" for name, value in environment.items()],
        # Spelt as submitit spells its own, which they then replace.
        additional_parameters={name.replace("-", "_"): value for name, value in options.items()},
    )
    try:
        # submitit prints each refusal, though most only make the run wait.
        with _outranking_variables(options), redirect_stderr(io.StringIO()):
            return executor.submit_array(calls)
    except (RuntimeError, OSError) as error:
        # After a timeout, SLURM may have taken the jobs all the same. Without their folder they end at once.
        shutil.rmtree(folder, ignore_errors=True)
        lines = (line.removeprefix("sbatch: ").removeprefix("error: ") for line in str(error).splitlines())
        raise RefusedError("; ".join(dict.fromkeys(line.strip(" .") for line in lines if line))) from None


@contextmanager
def _outranking_variables(options: dict[str, Any]) -> Iterator[None]:
    """A shell's SBATCH_PARTITION and its like would silently overrule the job's script, and so the study."""
    names = [f"SBATCH_{_VARIABLES.get(name, name).upper().replace('-', '_')}" for name in options]
    hidden = {name: os.environ.pop(name) for name in names if name in os.environ}
    try:
        yield
    finally:
        os.environ.update(hidden)
