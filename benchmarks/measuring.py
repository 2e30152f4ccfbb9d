"""Times contenders side by side, each in a fresh process so that its peak memory is its own.

With OMP_NUM_THREADS=1, times are CPU times, which other work on the machine disturbs less than the wall clock.
"""

import multiprocessing
import os
import resource
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

REAL_DATA = Path(os.environ.get("ARCUATE_TEST_DATA", Path(__file__).parents[2] / "shared" / "data"))


@dataclass(frozen=True)
class Measurement:
    seconds: float
    peak_gb: float
    answer: Any


def clock() -> float:
    if os.environ.get("OMP_NUM_THREADS") != "1":
        return time.perf_counter()
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime


def _peak_gb() -> float:
    if sys.platform == "darwin":
        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e9
    # On Linux, ru_maxrss starts from the parent's peak.
    status = dict(line.split(":", 1) for line in Path("/proc/self/status").read_text().splitlines())
    return int(status["VmHWM"].split()[0]) * 1024 / 1e9


def _run(prepare: Callable[..., Callable[[], Any]], arguments: tuple[Any, ...], repeats: int) -> Measurement:
    job = prepare(*arguments)
    seconds = []
    for _ in range(repeats):
        start = clock()
        answer = job()
        seconds.append(clock() - start)
    return Measurement(min(seconds), _peak_gb(), answer)


def measure(prepare: Callable[..., Callable[[], Any]], *arguments: Any, repeats: int = 3) -> Measurement:
    """The fastest of `repeats` calls of the job that `prepare(*arguments)` returns. Preparing is not timed."""
    with ProcessPoolExecutor(1, mp_context=multiprocessing.get_context("spawn")) as pool:
        return pool.submit(_run, prepare, arguments, repeats).result()


def print_comparison(job: str, ours: Measurement, peers: dict[str, Measurement] | None = None) -> None:
    """Print arcuate's time and peak memory, then each peer's with its ratio to arcuate."""
    print(f"\n{job}\n  {'arcuate':<44}{ours.seconds:9.3f} s {ours.peak_gb:6.2f} GB", flush=True)
    for name, peer in (peers or {}).items():
        ratio = peer.seconds / ours.seconds
        print(f"  {name:<44}{peer.seconds:9.3f} s {peer.peak_gb:6.2f} GB {ratio:7.1f} times", flush=True)
