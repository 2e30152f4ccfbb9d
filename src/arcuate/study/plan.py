"""Tasks, and the plan that gathers them."""

import os
import platform
from collections import ChainMap
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from importlib.metadata import version
from typing import Any, TypeVar

from arcuate.analyses.inputs import Inputs
from arcuate.analyses.record import Analysis, module_of
from arcuate.analyses.steps import AnalysisOptions
from arcuate.errors import InputError
from arcuate.options import Options
from arcuate.progress import warn_of_idle_card
from arcuate.study.cache.keys import Contents, Stamps, key_for
from arcuate.study.cache.store import Cache

SomeOptions = TypeVar("SomeOptions", bound=Options)


@dataclass(frozen=True, eq=False)
class PlannedTask:
    """Work that gives one or more results, in any process that sees the cache and the input files.

    Attributes
    ----------
    stamps
        By the key of each of its results, the files that it is made from.
    work
        Is told which keys are missing, and gives each with its result.
    needs
        The results that it loads.
    check
        Makes its refusals, without doing the work.
    long
        Whether it is worth a process of its own.
    """

    name: str
    stamps: Mapping[str, Stamps]
    work: Callable[[Cache, list[str]], Iterable[tuple[str, Any]]]
    needs: Sequence[str] = ()
    check: Callable[[], object] | None = None
    device: str = "cpu"
    long: bool = False

    @property
    def keys(self) -> list[str]:
        return list(self.stamps)


@dataclass(frozen=True)
class PlannedAnalysis:
    """A result of the class `kind`, which `assemble` puts together once the cache has all that it `needs`.

    Attributes
    ----------
    account
        Makes the analysis's refusals, and says what was read for it.
    stages
        Parts of it that are worth saving on the way.
    """

    kind: Any
    needs: Sequence[str]
    assemble: Callable[[Cache], Any]
    account: Callable[[], list[str]]
    stages: Sequence["PlannedAnalysis"] = ()


class Plan:
    """The tasks of a study or a command.

    `cluster_gpus` is what a cluster's jobs may ask for, or None to work here. Without `fetch`, datasets that
    are not here yet are only noted, in `unfetched`.
    """

    def __init__(self, cache: Cache, *, cluster_gpus: int | None = None, fetch: bool = True) -> None:
        self.cache, self.cluster_gpus, self.fetch = cache, cluster_gpus, fetch
        self.unfetched: set[str] = set()
        self.models: dict[str, Any] = {}  # those that were found already, by the name given
        self._checked: dict[str, list[str]] = {}
        self._makers: dict[str, PlannedTask] = {}
        self._contents: dict[str, list[Contents]] = {}

    def key(self, module: str, *identity: Any) -> str:
        """`module` is the code that makes the result."""
        found: list[Contents] = []
        key = key_for(module, identity, found)
        self._contents[key] = found
        return key

    def has_inputs_of(self, keys: Iterable[str]) -> bool:
        return all(contents.digest is not None for key in keys for contents in self._contents[key])

    def add(
        self,
        name: str,
        keys: Sequence[str],
        work: Callable[..., Any],
        *,
        takes_over: bool = False,
        **details: Any,
    ) -> None:
        """A result that an earlier task makes too is left to that one, unless this `takes_over`."""
        stamps = {key: dict(ChainMap(*(contents.stamps for contents in self._contents[key]))) for key in keys}
        task = PlannedTask(name, stamps, work, **details)
        self._makers |= {key: task for key in keys if takes_over or key not in self._makers}

    def add_one(
        self, name: str, module: str, identity: Any, work: Callable[[Cache], Any], **details: Any
    ) -> str:
        """Add a task with a single result, and return its key."""
        key = self.key(module, identity)
        self.add(name, [key], lambda cache, _: [(key, work(cache))], **details)
        return key

    def mark_used(self) -> None:
        self.cache.mark_used(self._makers)

    def tasks_for(self, keys: Iterable[str], *, only_missing: bool) -> list[PlannedTask]:
        """The tasks that make these results, each after those that it needs."""
        tasks: dict[PlannedTask, None] = {}

        def visit(needed: Iterable[str]) -> None:
            for key in needed:
                task = self._makers[key]
                if task not in tasks and not (only_missing and key in self.cache):
                    visit(task.needs)
                    tasks[task] = None

        visit(keys)
        return list(tasks)

    def check(self, task: PlannedTask) -> None:
        if task.device != "cpu" and self.cluster_gpus is None:
            from arcuate.models.devices import choose_device

            choose_device(task.device)
        elif task.device != "cpu" and not (task.device == "cuda" and self.cluster_gpus):
            raise InputError(
                f'On a cluster, device cannot be "{task.device}". Leave it out. For GPUs, add a [slurm.gpu] table.'
            )
        if task.check is not None and self.has_inputs_of(task.keys):
            task.check()

    def checked(
        self,
        analysis: Analysis[Any],
        inputs: Inputs,
        options: AnalysisOptions,
        identity: Any,
        keys: Sequence[str],
    ) -> list[str]:
        """What an analysis's check says, unless the data that `keys` are made from are not here yet.

        A check that has passed is remembered, so that a finished study need not import torch.
        """
        origins = [file.origin() for file in options.files().values()]
        key = key_for(module_of(analysis.check), [identity, origins, getattr(options, "save_model", None)])
        if key not in self._checked and self.has_inputs_of(keys):
            check = partial(analysis.check, replace(inputs, _found={}), on_device(options, "cpu"))
            self._checked[key] = self.cache.remember(key, check)
        return self._checked.get(key, [])

    def device(self, asked: str) -> str:
        """What "auto" stands for. It is settled before the work, since the key must say it."""
        if asked != "auto":
            return asked
        if self.cluster_gpus is not None:
            return "cuda" if self.cluster_gpus else "cpu"
        warn_of_idle_card(self._hardware["trouble"])
        return self._hardware["best"]

    def training_precision(self, asked: str, device: str) -> str:
        """On a cluster, "auto" stays, in the key too: only a job can see the hardware of its node."""
        if asked != "auto" or self.cluster_gpus is not None:
            return asked
        return "bfloat16" if self._hardware["bfloat16"].get(kind_of(device)) else "float32"

    @cached_property
    def _hardware(self) -> dict[str, Any]:
        """Remembered until the machine restarts, so that a finished study need not import torch."""
        import psutil

        def ask_torch() -> dict[str, Any]:
            from arcuate.models.devices import best_device, choose_device, trouble_with_cuda
            from arcuate.training.loop import has_fast_bfloat16

            bfloat16 = {kind: has_fast_bfloat16(choose_device(kind)) for kind in ("cpu", best_device())}
            return {"best": best_device(), "bfloat16": bfloat16, "trouble": trouble_with_cuda()}

        cards = [os.environ.get("CUDA_VISIBLE_DEVICES"), os.path.exists("/dev/nvidiactl")]  # noqa: PTH110
        machine = [platform.node(), round(psutil.boot_time(), -2), version("torch"), cards]
        return self.cache.remember(key_for(__name__, machine), ask_torch)


def kind_of(device: str) -> str:
    return device.partition(":")[0]


def on_device(options: SomeOptions, device: str) -> SomeOptions:
    settled: dict[str, Any] = {"device": device} if hasattr(options, "device") else {}
    return replace(options, **settled)
