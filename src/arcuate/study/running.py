"""Running a study file. `import arcuate` imports this, so the heavy imports wait inside the functions."""

from __future__ import annotations

import os
import sys
import time
from collections.abc import Iterator
from contextlib import chdir, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from arcuate.errors import check_choice
from arcuate.progress import tell
from arcuate.study.results import StudyError, StudyResult, check_study_out, save_study, study_result

if TYPE_CHECKING:
    import pandas as pd

    from arcuate.study.plan import Task
    from arcuate.study.planning import Planner


def run(
    study: str | Path, *, out: str | Path | None = None, engine: Literal["local", "slurm"] = "local"
) -> StudyResult:
    """Run what a `study` file asks for and the cache lacks. The file is checked whole before any work.

    If tasks fail, the others go on, and `out` is written. Then `StudyError` is raised, with the `result` so far.

    Parameters
    ----------
    out
        The folder for the report, the figures, and a folder of tables for each analysis.
    engine
        "local" works on this machine. "slurm" sends the tasks to a cluster, with the file's [slurm] settings.
    """
    from arcuate.study.engines.pool import local_engine
    from arcuate.study.engines.schedule import Engine, InProcess, Schedule
    from arcuate.study.engines.slurm import Cluster

    with _planned(Path(study), engine, out, fetch=True) as planner:
        plan, settings = planner.plan, planner.study.settings
        tell(planner.account())
        tasks = plan.tasks_for(planner.needs, only_missing=True)
        chosen: Engine = Cluster(plan.cache, settings.slurm) if engine == "slurm" else InProcess(plan.cache)
        if tasks:
            plan.cache.check_writable()
        if tasks and engine == "local":
            everything = plan.tasks_for(planner.needs, only_missing=False)
            chosen = local_engine(plan.cache, everything, **settings.local.model_dump())
        schedule = Schedule(plan, chosen, _Teller(tasks))
        schedule.complete(planner.needs)
        result = study_result(Path(study).name, planner, schedule)
    if out is not None:
        save_study(result, Path(out).expanduser())
    if len(result.failures):
        raise StudyError(result)
    return result


def dry_run(study: str | Path, out: str | Path | None, engine: str) -> tuple[pd.DataFrame, list[str]]:
    """Every task and whether it is `done`; and the datasets to download, whose tasks could not be checked."""
    import pandas as pd

    with _planned(Path(study), engine, out, fetch=False) as planner:
        tell([] if planner.plan.unfetched else planner.account())
        missing = planner.plan.tasks_for(planner.needs, only_missing=True)
        tasks = planner.plan.tasks_for(planner.needs, only_missing=False)
    table = pd.DataFrame(
        {"task": [task.name for task in tasks], "done": [task not in missing for task in tasks]}
    )
    return table, sorted(planner.plan.unfetched)


@contextmanager
def _planned(path: Path, engine: str, out: str | Path | None, *, fetch: bool) -> Iterator[Planner]:
    from arcuate.study.cache.store import Cache
    from arcuate.study.file import read_study, refusal
    from arcuate.study.plan import Plan
    from arcuate.study.planning import Planner

    check_choice("engine", engine, ["local", "slurm"])
    study = read_study(path.expanduser())
    gpus = study.settings.slurm.gpus if engine == "slurm" else None
    planner = Planner(study, Plan(Cache(), cluster_gpus=gpus, fetch=fetch))
    folder = None if out is None else Path(out).expanduser().absolute()
    with _working_in(path.expanduser().absolute().parent):
        planner.plan_all()
        if planner.problems:
            raise refusal(path, planner.problems)
        if folder is not None:
            check_study_out(folder, path.name, planner)
        yield planner


@contextmanager
def _working_in(folder: Path) -> Iterator[None]:
    """Paths then mean what they would in a command typed there. Python files there are still not imported."""
    paths, was_safe = list(sys.path), os.environ.get("PYTHONSAFEPATH", "")
    sys.path[:] = [str(Path(path).absolute()) for path in paths]
    os.environ["PYTHONSAFEPATH"] = "1"
    try:
        with chdir(folder):
            yield
    finally:
        sys.path[:], os.environ["PYTHONSAFEPATH"] = paths, was_safe


class _Teller:
    """A line as each task starts and ends, which suits a log file as well as a terminal."""

    def __init__(self, tasks: list[Task]) -> None:
        self.started = dict.fromkeys(tasks, 0.0)
        self.ended: set[Task] = set()

    def __call__(self, event: str, task: Task) -> None:
        if event == "started":
            self.started[task], took = time.monotonic(), ""
            self.ended.discard(task)
        else:
            took = f" ({time.monotonic() - self.started[task]:,.0f} s)"
            self.ended.add(task)
        print(
            f"[{len(self.ended)}/{len(self.started)}] {event:<9}{task.name}{took}",
            file=sys.stderr,
            flush=True,
        )
