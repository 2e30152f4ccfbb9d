"""The folder of finished tasks: a file for each key, written beside its place and renamed into it."""

import os
import re
import shutil
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

from arcuate.data.drafts import clear_drafts, draft_in, try_writing
from arcuate.errors import InputError

_OWN_FILE = re.compile(
    r"((?P<module>[\w.]+)-(?P<version>[0-9a-f]*)-)?[0-9a-f]{40}\.(?P<kind>zip|fact|log|lock)"
)


class LostResultError(Exception):
    """A result was damaged or has gone. Its file is removed, so that its task runs again."""


def cache_folder() -> Path:
    from platformdirs import user_cache_path

    return (
        Path(os.environ.get("ARCUATE_CACHE") or user_cache_path("arcuate")).expanduser().absolute() / "tasks"
    )


class Cache:
    """With `optional`, results that cannot be written stay in memory, and `fault` says why."""

    def __init__(self, *, optional: bool = False) -> None:
        self.folder, self.optional = cache_folder(), optional
        self.job_folder = self.folder / "slurm-jobs"
        self.fault: str | None = None
        self._unwritten: dict[str, Any] = {}
        clear_drafts(self.folder)

    def path(self, key: str, suffix: str = "zip") -> Path:
        return self.folder / f"{key}.{suffix}"

    def __contains__(self, key: str) -> bool:
        return key in self._unwritten or os.path.isfile(self.path(key))  # noqa: PTH113 (it never raises)

    def load(self, key: str) -> Any:
        from arcuate.study.cache.archive import read_archive

        if key in self._unwritten:
            return self._unwritten[key]
        try:
            return read_archive(key, self.path(key))
        except Exception as error:
            if self.remove_damaged([key]):
                raise LostResultError(f"{self.path(key)} was damaged or removed.") from error
            raise

    def remove_damaged(self, keys: Iterable[str]) -> list[str]:
        from arcuate.study.cache.archive import is_intact

        damaged = [key for key in keys if key not in self._unwritten and not is_intact(key, self.path(key))]
        for key in damaged:
            with self._writing():
                self.path(key).unlink(missing_ok=True)
        return damaged

    def store(self, key: str, value: Any) -> None:
        try:
            with self._writing():
                self._write(key, value, self.path(key))
        except InputError as error:
            if not self.optional:
                raise
            self._unwritten[key], self.fault = value, str(error)

    def remember(self, key: str, find_out: Callable[[], Any]) -> Any:
        """A small fact that takes time to find out, such as a large file's digest."""
        if (fact := self.recall(key)) is None:
            self.note(key, fact := find_out())
        return fact

    def recall(self, key: str) -> Any:
        """None if the fact is absent or damaged."""
        from arcuate.study.cache.archive import read_archive

        with suppress(Exception):
            return read_archive(key, self.path(key, "fact"))
        return None

    def note(self, key: str, fact: Any) -> None:
        with suppress(OSError):
            self._write(key, fact, self.path(key, "fact"))

    def mark_used(self, keys: Iterable[str]) -> None:
        for key in keys:
            with suppress(OSError):
                os.utime(self.path(key))

    def check_writable(self) -> None:
        with self._writing():
            self.folder.mkdir(parents=True, exist_ok=True)
            try_writing(self.folder)

    @contextmanager
    def locked(self, key: str) -> Iterator[None]:
        """Wait for whoever else computes this. That only saves work, so a disk without locks does without."""
        from filelock import FileLock

        with ExitStack() as held:
            with suppress(OSError, NotImplementedError):
                held.enter_context(FileLock(self.path(key, "lock"), fallback_to_soft=False))
            yield

    def size(self) -> tuple[int, int]:
        """The number of results, and the bytes of all files."""
        count = size = 0
        for path in self._files():
            with suppress(FileNotFoundError):  # removed meanwhile, by a run that is under way
                size += path.stat().st_size
                count += path.suffix == ".zip"
        return count, size

    def _files(self) -> list[Path]:
        stored = [path for path in self.folder.glob("*") if _OWN_FILE.fullmatch(path.name)]
        return [*stored, *self.job_folder.rglob("*")]

    def clear(self) -> None:
        with self._writing():
            shutil.rmtree(self.job_folder, ignore_errors=True)
            for path in self._files():
                path.unlink(missing_ok=True)

    def drop(self, version_of: Callable[[str], str] | None, days: float | None) -> None:
        """Remove what was made by other code than `version_of` a module now gives, or is unused for so many days."""
        with self._writing():
            for path in self.folder.glob("*"):
                if not (name := _OWN_FILE.fullmatch(path.name)) or name["kind"] == "lock":
                    continue
                is_stale = version_of and (
                    not name["module"] or version_of(name["module"]) != name["version"]
                )
                with suppress(FileNotFoundError):
                    if is_stale or (days is not None and time.time() - path.stat().st_mtime > days * 86_400):
                        path.unlink()

    def _write(self, key: str, value: Any, path: Path) -> None:
        from arcuate.study.cache.archive import write_archive

        with draft_in(self.folder, clearing=False) as draft:
            write_archive(value, key, draft / path.name)
            (draft / path.name).replace(path)

    @contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise InputError(
                f"The cache {self.folder} cannot be written: {error.strerror or error}. Make room there, or "
                "set ARCUATE_CACHE to another folder."
            ) from error
