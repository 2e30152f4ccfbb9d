import sys
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter

from arcuate.cli.options import with_options
from arcuate.cli.showing import NOT_SAVED
from arcuate.errors import InputError
from arcuate.study import running
from arcuate.study.results import StudyError
from arcuate.study.starting import Template, write_template

Flag = Annotated[bool, Parameter(negative=())]


@with_options({"Running": running.run})
def run(study: Path, *, dry_run: Flag = False, **given: Any) -> None:
    """Run a study file, or go on with one that was interrupted.

    Parameters
    ----------
    study
        The study's TOML file. "arcuate init" writes one to start from.
    dry_run
        Check the study, and list its tasks and which are done. Run nothing.
    """
    (_list_tasks if dry_run else _run)(study, given.get("out"), given.get("engine", "local"))


def _list_tasks(study: Path, out: str | Path | None, engine: str) -> None:
    tasks, unfetched = running.dry_run(study, out, engine)
    for task in tasks.itertuples():
        print(f"{'done' if task.done else 'to do':<7}{task.task}")
    print(f"\nTasks: {len(tasks):,}, of which done: {tasks.done.sum():,}.")
    if unfetched:
        print(f"Still to download, so the tasks that use them are not checked yet: {', '.join(unfetched)}.")


def _run(study: Path, out: str | Path | None, engine: Any) -> None:
    failure = None
    try:
        result = running.run(study, out=out, engine=engine)
    except StudyError as error:
        result, failure = error.result, error
    except KeyboardInterrupt:
        print("Interrupted. The same command goes on from what is finished.", file=sys.stderr)
        raise
    if out is None:
        print(result, NOT_SAVED, sep="\n\n")
    else:
        print(
            result, f"Tables and figures are in {out}. The report is {Path(out) / 'report.html'}", sep="\n\n"
        )
    if failure is not None:
        raise failure


def init(template: Template = "my-study", /, *, out: Path = Path("study.toml")) -> None:
    """Write a commented study file to start from.

    Parameters
    ----------
    template
        An outline for your own study, or one of the two papers.
    out
        The file to write. One that exists is left alone.
    """
    write_template(template, out.expanduser())
    print(f"Wrote {out}. Read it, then check it with: arcuate run {out} --dry-run")


def cache(*, clear: Flag = False, stale: Flag = False, older_than: float | None = None) -> None:
    """Show the size of the cache of finished tasks, or remove some. ARCUATE_CACHE says where it is kept.

    Saved results, datasets and downloaded models are never removed.

    Parameters
    ----------
    clear
        Remove all that is cached.
    stale
        Remove what other versions of arcuate or of its libraries made, and this one would make again.
    older_than
        Remove what no run has used for so many days.
    """
    from arcuate.study.cache.code import code_version
    from arcuate.study.cache.store import Cache

    if older_than is not None and not older_than >= 0:
        raise InputError(f"--older-than cannot be {older_than}. Give a number of days.")
    store = Cache()
    count_before, size_before = store.size()
    if clear:
        store.clear()
    store.drop(code_version if stale else None, older_than)
    count, size = store.size()
    if clear or stale or older_than is not None:
        print(f"Removed: {count_before - count:,} results, of {max(size_before - size, 0) / 1e6:,.1f} MB.")
    print(f"The cache is {store.folder}. Results: {count:,}. Size: {size / 1e6:,.1f} MB.")
