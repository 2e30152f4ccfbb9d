"""Hidden folders in which files are written before they take their place.

A run holds a lock beside each of its drafts. The system releases it however the run ends, so a draft whose
lock is free was left by a run that was killed.
"""

import os
import platform
import re
import secrets
import shutil
import time
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

# Version 0.1.0 named its drafts without their machine.
_DRAFT = re.compile(r"\.(?:draft|download)-(?:(?P<machine>[0-9a-f]{8})-)?[a-z0-9_]{8}")
# Some clusters' disks keep a lock on the machine that took it, so another machine's draft must also be old.
_ABANDONED_SECONDS = 24 * 3600
_OWNER_ONLY = 0o700


def _this_machine() -> str:
    return f"{zlib.crc32(platform.node().encode()):08x}"


def _lock_of(draft: Path) -> Path:
    return draft.with_name(f"{draft.name}.lock")


@contextmanager
def _owning(draft: Path) -> Iterator[bool]:
    """Whether the draft's lock could be taken: not if it is held, nor on a disk without locks."""
    from filelock import FileLock

    with ExitStack() as held:
        owned = False
        with suppress(OSError, NotImplementedError):
            held.enter_context(FileLock(_lock_of(draft), timeout=0, fallback_to_soft=False))
            owned = True
        yield owned


def _remove(draft: Path) -> None:
    shutil.rmtree(draft, ignore_errors=True)
    with suppress(OSError):
        _lock_of(draft).unlink()


@contextmanager
def draft_in(folder: Path, *, clearing: bool = True, private: bool = False) -> Iterator[Path]:
    """An empty folder inside `folder`, which is removed afterwards. `clearing` first removes abandoned ones.

    Only a draft that nothing is moved out of may be `private`. On Windows, files keep their first folder's
    permissions, and would be closed to everybody else who may read `folder`.
    """
    folder.mkdir(parents=True, exist_ok=True)
    if clearing:
        clear_drafts(folder)
    draft = folder / f".draft-{_this_machine()}-{secrets.token_hex(4)}"
    with _owning(draft):
        try:
            draft.mkdir(_OWNER_ONLY if private else 0o777)
            yield draft
        finally:
            _remove(draft)


def try_writing(folder: Path) -> None:
    """Raise OSError unless `folder` can be made and written. Nothing is left behind."""
    nearest = next((path for path in (folder, *folder.absolute().parents) if path.exists()), folder)
    # Not tempfile, which on Windows tries name after name, without end, where it has no permission.
    trial = nearest / f".trial-{secrets.token_hex(4)}"
    trial.touch(exist_ok=False)
    trial.unlink()


def clear_drafts(folder: Path) -> None:
    """Remove what killed runs left in `folder`. What cannot be removed is in nobody's way."""
    with suppress(OSError):
        for name in os.listdir(folder):  # noqa: PTH208 (the cache has too many files to make a Path of each)
            if named := _DRAFT.fullmatch(name):
                with suppress(OSError):
                    _clear(folder / name, named["machine"])


def _clear(draft: Path, machine: str | None) -> None:
    status = draft.lstat()
    if machine is None and status.st_mode & 0o777 != _OWNER_ONLY:
        return  # a folder of the user's with a draft's name
    if machine in (None, _this_machine()) or time.time() - status.st_mtime > _ABANDONED_SECONDS:
        with _owning(draft) as abandoned:
            if abandoned:
                _remove(draft)
