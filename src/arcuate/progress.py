"""What is said while work goes on: lines for the log, and progress bars."""

import logging
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import cache

#: The command shows this log on stderr. A program sees it with ``logging.basicConfig(level="INFO")``.
LOG = logging.getLogger("arcuate")
SECONDS_BETWEEN_LINES = 30


def tell(lines: Iterable[str]) -> None:
    for line in lines:
        LOG.info(line)


@cache
def warn_of_idle_card(trouble: str) -> None:
    """Said once, and to programs too, since a run may then take hours instead of minutes."""
    if trouble:
        LOG.warning(f"Running on the CPU, because {trouble} With the device set to cpu, this is not said.")


@contextmanager
def showing_log(prefix: str = "") -> Iterator[None]:
    handler, level = logging.StreamHandler(sys.stderr), LOG.level
    handler.setFormatter(logging.Formatter("%(prefix)s%(message)s", defaults={"prefix": prefix}))
    LOG.addHandler(handler)
    LOG.setLevel(logging.INFO)
    try:
        yield
    finally:
        LOG.removeHandler(handler)
        LOG.setLevel(level)


def _as_lines(description: str, total: float | None) -> Callable[[float], None]:
    done, told = 0.0, time.monotonic()

    def advance(amount: float) -> None:
        nonlocal done, told
        done += amount
        if total and time.monotonic() - told >= SECONDS_BETWEEN_LINES:
            told = time.monotonic()
            tell([f"{description}: {min(done / total, 1):.0%}"])

    return advance


@contextmanager
def progress_bar(description: str, total: float | None) -> Iterator[Callable[[float], None]]:
    """Show a bar on a terminal, or elsewhere log a line now and then. Yields the function that advances it."""
    from rich import progress
    from rich.console import Console

    console = Console(stderr=True)
    if not console.is_terminal:
        yield _as_lines(description, total)
        return
    with progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.TaskProgressColumn(),
        progress.TimeRemainingColumn(),
        console=console,
        transient=True,
    ) as bar:
        task = bar.add_task(description, total=total)
        yield lambda amount: bar.advance(task, amount)
