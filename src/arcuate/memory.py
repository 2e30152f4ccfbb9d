"""How much memory is left, and the refusal of work that needs more."""

from bisect import bisect_right
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

from arcuate.errors import InputError

# Less than this is not worth asking the system about.
ALWAYS_FITS = 100_000_000
OWN_GROUPS, ALL_GROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")


def _group_limits() -> Iterator[int]:
    """The memory limits of a container or a cluster's job, in both versions of Linux's control groups."""
    if not OWN_GROUPS.exists():
        return
    for line in OWN_GROUPS.read_text(encoding="utf-8").splitlines():
        _, controllers, name = line.split(":", 2)
        group = Path(name.lstrip("/"))
        for folder in (group, *group.parents):
            file = (
                ALL_GROUPS / controllers / folder / ("memory.limit_in_bytes" if controllers else "memory.max")
            )
            # Most groups have no such file, or say "max".
            with suppress(OSError, ValueError):
                yield int(file.read_text(encoding="utf-8"))


def memory_left() -> float:
    """The bytes that this process could still take, if it had the machine to itself."""
    import psutil

    process = psutil.Process()
    used = process.memory_info()
    left = min([psutil.virtual_memory().total, *_group_limits()]) - used.rss
    if psutil.LINUX and (most := process.rlimit(psutil.RLIMIT_AS)[0]) != psutil.RLIM_INFINITY:
        left = min(left, most - used.vms)
    return max(left, 0)


def _gigabytes(size: float) -> str:
    return f"{size / 1e9:,.{0 if size > 1e10 else 1}f} GB"


def check_memory(job: str, bytes_for: Callable[[int], float], count: int, things: str, way_out: str) -> None:
    """Refuse a `job` on `count` things if it cannot fit, and say how many would. More things never take less."""
    if (needed := bytes_for(count)) < ALWAYS_FITS or needed <= (left := memory_left()):
        return
    # Rounded down, and with room to spare, so that following the advice works.
    most = bisect_right(range(1, count), 0.9 * left, key=bytes_for)
    most -= most % 10 ** max(len(str(most)) - 2, 0)
    would_fit = f" About {most:,} of the {count:,} {things} would fit." if most else ""
    raise InputError(
        f"{job} needs about {_gigabytes(needed)} of memory, and {_gigabytes(left)} are left here.{would_fit} "
        f"{way_out}, or run it with more memory."
    )
