"""Tasks, and the plan that gathers them."""

import os
import platform
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from importlib.metadata import version
from typing import Any

from arcuate.errors import InputError
from arcuate.study.cache.keys import Contents, Stamps, code_version, fingerprint
from arcuate.study.cache.store import Cache


@dataclass(frozen=True, eq=False)
class Task:
    """Work that gives one or more results, in any process that sees the cache and the input files.

    Attributes
    ----------
    keys
        Of its results. `work` is told which are missing, and gives at least those.
    needs
        The results that it loads.
    check
        Makes its refusals, without doing the work.
    long
        Whether it is worth a process of its own.
    """

    name: str
    keys: Sequence[str]
    work: Callable[[Cache, list[str]], Mapping[str, Any]]
    needs: Sequence[str] = ()
    check: Callable[[], object] | None = None
    device: str = "cpu"
    long: bool = False
    stamps: Stamps = field(default_factory=dict)
    version: str = field(default_factory=code_version)


@dataclass(frozen=True)
class Analysis:
    """A result of the class `kind`, which `assemble` puts together once the cache has all that it `needs`.

    `account` says what was read for it. Some take a while, so it is called only once the checks have passed.
    """

    kind: Any
    needs: Sequence[str]
    assemble: Callable[[Cache], Any]
    account: Callable[[], list[str]]


class Plan:
    """The tasks of a study or a command.

    `cluster_gpus` is what a cluster's jobs may ask for, or None to work here. Without `fetch`, datasets that
    are not here yet are only noted, in `unfetched`.
    """

    def __init__(self, cache: Cache, *, cluster_gpus: int | None = None, fetch: bool = True) -> None:
        self.cache, self.cluster_gpus, self.fetch = cache, cluster_gpus, fetch
        self.unfetched: set[str] = set()
        self.opened: dict[Any, Any] = {}  # models and responses that several analyses name
        self._makers: dict[str, Task] = {}
        self._contents: dict[str, list[Contents]] = {}

    def key(self, *identity: Any) -> str:
        found: list[Contents] = []
        key = fingerprint(identity, found)
        self._contents[key] = found
        return key

    def add(self, name: str, keys: Sequence[str], work: Callable[..., Any], **details: Any) -> None:
        contents = [one for key in keys for one in self._contents[key]]
        if any(one.digest is None for one in contents):
            details["check"] = None
        stamps = {source: stamp for one in contents for source, stamp in one.stamps.items()}
        task = Task(name, keys, work, stamps=stamps, **details)
        self._makers |= dict.fromkeys(keys, task)

    def add_one(self, name: str, identity: Any, work: Callable[[Cache], Any], **details: Any) -> str:
        """Add a task with a single result, and return its key."""
        key = self.key(identity)
        self.add(name, [key], lambda cache, _: {key: work(cache)}, **details)
        return key

    def tasks_for(self, keys: Iterable[str], *, only_missing: bool) -> list[Task]:
        """The tasks that make these results, each after those that it needs."""
        tasks: dict[Task, None] = {}

        def visit(needed: Iterable[str]) -> None:
            for key in needed:
                task = self._makers[key]
                if task not in tasks and not (only_missing and key in self.cache):
                    visit(task.needs)
                    tasks[task] = None

        visit(keys)
        return list(tasks)

    def check(self, task: Task) -> None:
        if task.device != "cpu" and self.cluster_gpus is None:
            from arcuate.models.transformer import choose_device

            choose_device(task.device)
        elif task.device != "cpu" and not (task.device == "cuda" and self.cluster_gpus):
            raise InputError(
                f'On a cluster, device cannot be "{task.device}". Leave it out, and set gpus = 1 in [slurm].'
            )
        if task.check is not None:
            task.check()

    def device(self, asked: str) -> str:
        """What "auto" stands for. It is settled before the work, since the key must say it."""
        if asked != "auto":
            return asked
        has_gpu = "cuda" in self._bfloat16_by_device if self.cluster_gpus is None else self.cluster_gpus
        return "cuda" if has_gpu else "cpu"

    def training_precision(self, asked: str, device: str) -> str:
        """A cluster's cards cannot be asked from here, so this machine's hardware decides for them too."""
        if asked != "auto":
            return asked
        return "bfloat16" if self._bfloat16_by_device.get(kind_of(device)) else "float32"

    @cached_property
    def _bfloat16_by_device(self) -> dict[str, bool]:
        """Remembered until the machine restarts, so that a finished study need not import torch."""
        import psutil

        def ask_torch() -> dict[str, bool]:
            from arcuate.models.transformer import choose_device
            from arcuate.training.loop import has_fast_bfloat16

            return {device.type: has_fast_bfloat16(device) for device in map(choose_device, ["cpu", "auto"])}

        cards = [os.environ.get("CUDA_VISIBLE_DEVICES"), os.path.exists("/dev/nvidiactl")]  # noqa: PTH110
        machine = [platform.node(), round(psutil.boot_time(), -2), version("torch"), cards]
        return self.cache.remember(fingerprint(machine), ask_torch)


def kind_of(device: str) -> str:
    return device.partition(":")[0]


def on_device(options: Mapping[str, Any], device: str) -> dict[str, Any]:
    return {**options, "device": device}


def keyed(options: Mapping[str, Any], device: str, without: Sequence[str] = ()) -> dict[str, Any]:
    """The options as a key holds them: which card does the work makes no difference."""
    return {name: value for name, value in options.items() if name not in without} | {
        "device": kind_of(device)
    }
