"""What is said while work goes on: lines for the log, and progress bars."""

import logging
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager

#: The command shows this log on stderr. A program sees it with ``logging.basicConfig(level="INFO")``.
LOG = logging.getLogger("arcuate")


def tell(lines: Iterable[str]) -> None:
    for line in lines:
        LOG.info(line)


@contextmanager
def progress_bar(description: str, total: float | None) -> Iterator[Callable[[float], None]]:
    """Show a bar on a terminal, and yield the function that advances it."""
    from rich import progress
    from rich.console import Console

    console = Console(stderr=True)
    with progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.TaskProgressColumn(),
        progress.TimeRemainingColumn(),
        console=console,
        transient=True,
        disable=not console.is_terminal,
    ) as bar:
        task = bar.add_task(description, total=total)
        yield lambda amount: bar.advance(task, amount)
