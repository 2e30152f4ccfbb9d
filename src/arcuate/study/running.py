"""Running a study file. `import arcuate` imports this, so the heavy imports wait inside the functions."""

from __future__ import annotations

import sys
import time
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from arcuate.errors import check_choice
from arcuate.progress import tell
from arcuate.study.results import StudyError, StudyResult, check_study_out, save_study, study_result

if TYPE_CHECKING:
    import pandas as pd

    from arcuate.study.plan import PlannedTask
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
    from arcuate.study.engines.schedule import Engine, InProcess, Scheduler
    from arcuate.study.engines.slurm import Cluster

    planner = planned(Path(study), engine, out, fetch=True)
    plan, settings = planner.plan, planner.study.settings
    tasks = plan.tasks_for(planner.needs, only_missing=True)
    chosen: Engine = Cluster(plan.cache, settings.slurm) if engine == "slurm" else InProcess(plan.cache)
    if tasks:
        plan.cache.check_writable()
    if tasks and engine == "local":
        everything = plan.tasks_for(planner.needs, only_missing=False)
        chosen = local_engine(plan.cache, everything, **settings.local.model_dump())
    scheduler = Scheduler(plan, chosen, _Teller(tasks))
    scheduler.complete(planner.needs)
    plan.mark_used()
    result = study_result(planner, scheduler)
    if out is not None:
        save_study(result, Path(out).expanduser())
    if len(result.failures):
        raise StudyError(result)
    return result


def dry_run(study: str | Path, out: str | Path | None, engine: str) -> tuple[pd.DataFrame, list[str]]:
    """Every task and whether it is `done`; and the datasets to download, whose tasks could not be checked."""
    import pandas as pd

    planner = planned(Path(study), engine, out, fetch=False)
    missing = planner.plan.tasks_for(planner.needs, only_missing=True)
    tasks = planner.plan.tasks_for(planner.needs, only_missing=False)
    table = pd.DataFrame(
        {"task": [task.name for task in tasks], "done": [task not in missing for task in tasks]}
    )
    return table, sorted(planner.plan.unfetched)


def planned(path: Path, engine: str, out: str | Path | None, *, fetch: bool) -> Planner:
    from arcuate.study.cache.store import Cache
    from arcuate.study.file import read_study, refusal, with_files_found
    from arcuate.study.plan import Plan
    from arcuate.study.planning import Planner

    check_choice("engine", engine, ["local", "slurm"])
    study = with_files_found(read_study(path.expanduser()), path.expanduser())
    gpus = study.settings.slurm.cards if engine == "slurm" else None
    planner = Planner(study, Plan(Cache(), cluster_gpus=gpus, fetch=fetch))
    planner.plan_all()
    if planner.problems:
        raise refusal(path, planner.problems)
    if out is not None:
        check_study_out(Path(out).expanduser().absolute(), planner)
    tell(planner.account())
    return planner


class _Teller:
    """A line as each task starts and ends, which suits a log file as well as a terminal."""

    def __init__(self, tasks: list[PlannedTask]) -> None:
        self.started = dict.fromkeys(tasks, 0.0)
        self.ended: set[PlannedTask] = set()

    def __call__(self, event: str, task: PlannedTask) -> None:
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
