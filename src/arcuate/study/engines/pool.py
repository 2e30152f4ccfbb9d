"""The local engine: worker processes where they pay, else this one."""

import os
import signal
import traceback
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import contextmanager
from typing import Any

from arcuate.study.cache.store import Cache
from arcuate.study.engines.schedule import Ending, Engine, InProcess, attempt_in_worker, logged, portable
from arcuate.study.plan import PlannedTask

THREAD_LIMITS = (
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "VECLIB_MAXIMUM_THREADS",
    "RAYON_NUM_THREADS",
)
# Up to about this many threads, one task uses cores as well as several tasks would.
THREADS_PER_WORKER = 4
# A worker whose run was killed ends by itself after this long.
IDLE_SECONDS = 60
KILLED = "Its worker was killed, perhaps for want of memory. Run again, or lower workers in [local]."
WORKER_SETTINGS = {
    "PYTHONSAFEPATH": "1",  # Python files in the working folder are not imported.
    "TTY_COMPATIBLE": "0",  # Several progress bars cannot share one terminal.
    "LOKY_MAX_MEMORY_LEAK_SIZE": "1e15",  # Tasks differ in size by gigabytes, which loky would report as a leak.
}


def local_engine(cache: Cache, tasks: Sequence[PlannedTask], *, workers: int | None, memory: float) -> Engine:
    """`memory` is the gigabytes that a worker may need.

    The number of threads changes the rounding. So it follows from all of a study's `tasks` and all of the
    machine's memory, never from what is left of them, and a resumed run gives the same numbers.
    """
    import loky
    import psutil

    from arcuate.numerics.arrays import thread_count

    cores, devices = min(loky.cpu_count(), thread_count()), {task.device for task in tasks} - {"cpu"}
    cards = _cards() if devices == {"cuda"} else []
    if workers is None:
        room = int(psutil.virtual_memory().total / 1e9 / memory)
        workers = min(len(cards) or cores // THREADS_PER_WORKER, room, sum(task.long for task in tasks))
    if devices:
        workers = min(workers, len(cards))
    if workers < 2:
        return InProcess(cache)
    shared = dict.fromkeys(THREAD_LIMITS, str(max(1, cores // workers))) | WORKER_SETTINGS
    return Pool(
        cache, [shared | {"CUDA_VISIBLE_DEVICES": card} for card in (cards or [""] * workers)[:workers]]
    )


def _cards() -> list[str]:
    import torch

    count, visible = torch.cuda.device_count(), os.environ.get("CUDA_VISIBLE_DEVICES")
    return visible.split(",")[:count] if visible else [str(card) for card in range(count)]


class Pool:
    """A worker for each environment. Each has its own executor, so that one's death costs only its own task."""

    def __init__(self, cache: Cache, environments: Sequence[dict[str, str]]) -> None:
        self.cache, self.environments = cache, environments
        self._executors: dict[int, Any] = {}
        self._running: dict[Future[Any], tuple[int, PlannedTask]] = {}

    def start(self, ready: Sequence[PlannedTask]) -> Sequence[PlannedTask]:
        import loky

        busy = {worker for worker, _ in self._running.values()}
        pairs = list(zip(sorted(set(range(len(self.environments))) - busy), ready, strict=False))
        for worker, task in pairs:
            for _ in range(2):  # A worker may have died since its last task.
                if worker not in self._executors:
                    self._executors[worker] = loky.ProcessPoolExecutor(
                        1, timeout=IDLE_SECONDS, env=self.environments[worker]
                    )
                try:
                    with _interrupts_held():
                        future = self._executors[worker].submit(attempt_in_worker, portable(task), self.cache)
                        self._running[future] = worker, task
                    break
                except loky.BrokenProcessPool:
                    self._executors.pop(worker).shutdown()
        return [task for _, task in pairs]

    def wait(self) -> Iterable[Ending]:
        from loky.process_executor import TerminatedWorkerError

        for future in wait(self._running, return_when=FIRST_COMPLETED).done:
            _, task = self._running.pop(future)
            if (error := future.exception()) is None:
                yield task, future.result()
            else:
                reason = f"{type(error).__name__}: {error}"
                if isinstance(error, TerminatedWorkerError):
                    reason = KILLED
                yield task, logged(task, self.cache, reason, "".join(traceback.format_exception(error)))

    def stop(self) -> None:
        while self._executors:
            self._executors.popitem()[1].shutdown(kill_workers=bool(self._running))
        self._running.clear()


@contextmanager
def _interrupts_held() -> Iterator[None]:
    """Ctrl-C reaches every process of the terminal. A worker started in here never hears it: the run ends it."""
    if os.name != "posix":
        yield
        return
    before = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)
