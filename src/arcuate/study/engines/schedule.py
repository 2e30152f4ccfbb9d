"""Runs the tasks that are missing. What the cache holds is the only record of what is done."""

import sys
import traceback
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Protocol

from arcuate.errors import InputError, spelt
from arcuate.progress import showing_log
from arcuate.study.cache.keys import check_unchanged, fingerprint, is_current
from arcuate.study.cache.store import Cache, LostResultError
from arcuate.study.plan import Plan, PlannedAnalysis, PlannedTask

# A task comes round again only when results vanish, which must not go on for ever.
MOST_TRIES = 4


@dataclass(frozen=True)
class Failure:
    reason: str
    log: Path | None


#: A task has ended: with a failure, or else with its results or a damaged input removed.
Ending = tuple[PlannedTask, Failure | None]


class Engine(Protocol):
    def start(self, ready: Sequence[PlannedTask]) -> Sequence[PlannedTask]:
        """Start as many as there is room for, and return those."""

    def wait(self) -> Iterable[Ending]:
        """Wait until a task has ended, or there may be room for more."""

    def stop(self) -> None:
        """End whatever still runs."""


def perform(task: PlannedTask, cache: Cache) -> None:
    with cache.locked(fingerprint(task.keys)):
        if not (missing := [key for key in task.keys if key not in cache]):
            return
        if not all(map(is_current, missing)):
            raise InputError("arcuate or its libraries changed since the run began. Run the command again.")
        try:
            for key, result in task.work(cache, missing):
                # Otherwise the result of the new contents would be filed under the key of the old.
                check_unchanged(task.stamps[key])
                cache.store(key, result)
        except LostResultError:
            cache.remove_damaged(task.needs)


def attempt(task: PlannedTask, cache: Cache) -> Failure | None:
    try:
        perform(task, cache)
    except Exception as error:
        reason = (
            spelt(error.written, "study")
            if isinstance(error, InputError)
            else f"{type(error).__name__}: {error}"
        )
        return logged(task, cache, reason, traceback.format_exc())
    return None


def attempt_in_worker(task: PlannedTask, cache: Cache) -> Failure | None:
    """Its progress goes to the worker's own stderr, which on a cluster is the job's log."""
    with showing_log(f"{task.name}: "):
        return attempt(task, cache)


def logged(task: PlannedTask, cache: Cache, reason: str, details: str) -> Failure:
    log = cache.path(task.keys[0], "log")
    with suppress(OSError):  # The disk may be full.
        log.write_text(f"{task.name}\n{reason}\n\n{details}", encoding="utf-8")
        return Failure(reason, log)
    return Failure(reason, None)


def portable(task: PlannedTask) -> PlannedTask:
    return replace(task, check=None)


@dataclass
class InProcess:
    """One task at a time, with every core."""

    cache: Cache
    do: Callable[[PlannedTask, Cache], Failure | None] = attempt
    _started: list[PlannedTask] = field(default_factory=list)

    def start(self, ready: Sequence[PlannedTask]) -> Sequence[PlannedTask]:
        self._started = list(ready[:1])
        return self._started

    def wait(self) -> Iterable[Ending]:
        return [(task, self.do(task, self.cache)) for task in self._started]

    def stop(self) -> None:
        pass


@dataclass
class Scheduler:
    """`tell` hears of each task as it starts and ends."""

    plan: Plan
    engine: Engine
    tell: Callable[[str, PlannedTask], object] = lambda event, task: None
    failures: dict[PlannedTask, Failure] = field(default_factory=dict)
    tries: Counter[PlannedTask] = field(default_factory=Counter)

    def complete(self, keys: Sequence[str]) -> None:
        """Run all that these results need, but for what depends on a task that failed."""
        running: set[PlannedTask] = set()
        try:
            while (ready := self._ready(keys, running)) or running:
                for task in self.engine.start(ready):
                    running.add(task)
                    self.tries[task] += 1
                    self.tell("started", task)
                for task, failure in self.engine.wait():
                    running.remove(task)
                    if failure is not None:
                        self.failures[task] = failure
                    self.tell(
                        "failed" if failure else "finished" if self._has(task.keys) else "put off", task
                    )
        finally:
            self.engine.stop()

    def result_of(self, analysis: PlannedAnalysis) -> Any:
        """None if a task that it needs has failed."""
        while True:
            self.complete(analysis.needs)
            if not self._has(analysis.needs):
                return None
            try:
                return analysis.assemble(self.plan.cache)
            except LostResultError:
                self.plan.cache.remove_damaged(analysis.needs)

    def _has(self, keys: Sequence[str]) -> bool:
        return all(key in self.plan.cache for key in keys)

    def _ready(self, keys: Sequence[str], running: set[PlannedTask]) -> list[PlannedTask]:
        missing = self.plan.tasks_for(keys, only_missing=True)
        idle = [task for task in missing if task not in running and task not in self.failures]
        for task in idle:
            if self.tries[task] >= MOST_TRIES:
                reason = f"Results keep vanishing from {self.plan.cache.folder}. Set ARCUATE_CACHE elsewhere."
                self.failures[task] = Failure(reason, None)
        return [task for task in idle if task not in self.failures and self._has(task.needs)]


def run_alone(plan: Plan, analysis: PlannedAnalysis) -> Any:
    """Run one command's tasks in this process. The first error ends it."""
    schedule, earlier_fault = Scheduler(plan, InProcess(plan.cache, perform)), plan.cache.fault
    result = schedule.result_of(analysis)
    plan.mark_used()
    if result is None:
        raise InputError(next(iter(schedule.failures.values())).reason)
    if plan.cache.fault and not earlier_fault:
        print(f"Note: nothing is kept for next time. {plan.cache.fault}", file=sys.stderr)
    return result
