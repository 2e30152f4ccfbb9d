"""From a study file's tables to analyses and their tasks."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd

from arcuate.api.embedding import embed
from arcuate.api.reading import read_brain, read_stimuli
from arcuate.data.selection import select_rows
from arcuate.errors import InputError
from arcuate.study.analyses import plan_pairs, plan_probe, plan_surprisal
from arcuate.study.commands import WITH_BRAIN
from arcuate.study.features import embedded, simulated
from arcuate.study.file import StudyFile, header, missing_files, suggestion
from arcuate.study.finetuning import Finetuning
from arcuate.study.inputs import PAIRS_EMBEDDING
from arcuate.study.options import options_of
from arcuate.study.plan import Analysis, Plan
from arcuate.study.sources import Responses, recorded
from arcuate.study.subjects import Source, gather
from arcuate.study.tables import ANALYSES

Table = Mapping[str, Any]
_NOT_OPTIONS = ("data", "models", "select", "against_brain", "model", "task", "train", "dev", "test")


class _SaidBeforeError(Exception):
    """An analysis names a table whose own problem is already on the list."""


def _options(table: Table, function: Callable[..., Any] | None = None) -> dict[str, Any]:
    keys = options_of(function) if function else set(table) - set(_NOT_OPTIONS)
    return {name: value for name, value in table.items() if name in keys}


@dataclass
class Planner:
    """Plans every analysis, and gathers `problems` in place of stopping at the first."""

    study: StudyFile
    plan: Plan
    analyses: dict[str, Analysis] = field(default_factory=dict)
    problems: list[str] = field(default_factory=list)
    _finetunings: dict[str, Finetuning] = field(default_factory=dict)
    _said: set[str] = field(default_factory=set)

    @property
    def needs(self) -> list[str]:
        return [key for analysis in self.analyses.values() for key in analysis.needs]

    def plan_all(self) -> None:
        self.problems += missing_files(self.study)
        for kind, check in [("data", _check_data), ("models", self._check_model)]:
            for name, table in self.study.tables[kind].items():
                with self._noting(header(kind, name)):
                    check(name, table)
        if self.problems:
            return
        for kind in ANALYSES:
            for name, table in self.study.tables[kind].items():
                with self._noting(header(kind, name)):
                    self._plan_one(kind, name, table)
        for task in self.plan.tasks_for(self.needs, only_missing=True):
            with self._noting(f"For the task {task.name}:"):
                self.plan.check(task)

    @contextmanager
    def _noting(self, place: str) -> Iterator[None]:
        try:
            yield
        except InputError as error:
            if str(error) not in self._said:
                self.problems.append(f"{place} {error}")
                self._said.add(str(error))
        except _SaidBeforeError:
            pass

    def _check_model(self, name: str, table: Table) -> None:
        if ("model" in table) == ("features" in table):
            raise InputError('needs either "model" or "features".')
        if "features" in table and (embedding := _options(table, embed)):
            raise InputError(
                f'has "{next(iter(embedding))}", which saved features do not take. See "select".'
            )
        if name and name in self.study.tables["finetune"]:
            raise InputError(f"has the name of [finetune.{name}]. Rename one.")

    def _plan_one(self, kind: str, name: str, table: Table) -> None:
        plan, folder, options = self.plan, f"{kind}-{name}" if name else kind, _options(table)
        if kind == "finetune":
            if not (task := table.get("task", name)):
                raise InputError('needs "task".')
            finetuning = Finetuning(plan, table["model"], task, table["train"], table.get("dev"), options)
            finetuning.name, self._finetunings[name] = name or task, finetuning
            self.analyses[folder] = finetuning.analysis(self._stimuli(table) if "data" in table else None)
        elif kind == "probe":
            sources = self._sources(table, {}, only_pretrained=True)
            models = [self._runnable(source, (str, Finetuning)) for source in sources]
            self.analyses[folder] = plan_probe(
                plan, folder, models, table["train"], table.get("test"), options
            )
        elif kind == "surprisal":
            sources, stimuli = self._sources(table, {}, only_pretrained=True), self._stimuli(table)
            for source in sources:
                own = f"{folder}-{source.name}" if len(sources) > 1 else folder
                self.analyses[own] = plan_surprisal(plan, own, self._runnable(source, str), stimuli, options)
        else:
            self.analyses[folder] = self._of_features(kind, folder, table, options)

    def _of_features(self, kind: str, folder: str, table: Table, options: dict[str, Any]) -> Analysis:
        data = self._data(table)
        has_brain = "brain" in data or "simulate" in data
        needs_brain = kind in ("decode", "encode") or table.get("against_brain", has_brain and kind == "rsa")
        if needs_brain and not has_brain:
            raise InputError('needs responses. Add "brain" to its [data] table.')
        if kind != "pairs" and "missing" in data:
            options = {"missing": data["missing"]} | options
        stimuli, responses = self._read(data, options, with_brain=needs_brain)
        sources = self._sources(table, PAIRS_EMBEDDING if kind == "pairs" else {})
        where, select = data.get("where", ()), table.get("select")
        subject = gather(
            self.plan, sources, stimuli, responses if needs_brain else None, where=where, select=select
        )
        if kind == "pairs":
            return plan_pairs(self.plan, folder, subject, options, data.get("stimuli"))
        return WITH_BRAIN[kind](self.plan, folder, subject, options)

    def _data(self, table: Table) -> Table:
        tables = self.study.tables["data"]
        if "data" not in table and len(tables) > 1:
            raise InputError(f'needs "data", to say which it is about: {", ".join(tables)}.')
        if "data" in table and table["data"] not in tables:
            raise InputError(
                f"There is no [data.{table['data']}]. {suggestion(table['data'], tables) * any(tables)}"
            )
        return tables[table["data"]] if "data" in table else next(iter(tables.values()), {})

    def _read(
        self, data: Table, options: Table, *, with_brain: bool
    ) -> tuple[pd.DataFrame | None, Responses | None]:
        """All the stimuli, which the responses' own files may hold, and the responses."""
        base = options.get("base", "base")
        stimuli = read_stimuli(data["stimuli"], base=base) if "stimuli" in data else None
        if "simulate" in data and with_brain:
            driver = embedded(self.plan, data["simulate"]["model"], stimuli, {})
            return stimuli, simulated(driver, stimuli, _options(data["simulate"]))
        if "brain" not in data:
            return stimuli, None
        reading = _options(data, read_brain) | _options(options, read_brain)
        if (opened := repr([data, reading, base])) not in self.plan.opened:
            self.plan.opened[opened] = recorded(self.plan, data["brain"], stimuli, reading)
        return self.plan.opened[opened].stimuli, self.plan.opened[opened]

    def _stimuli(self, table: Table) -> pd.DataFrame:
        data = self._data(table)
        stimuli, _ = self._read(data, {}, with_brain=False)
        if stimuli is None or "text" not in stimuli:
            raise InputError('needs texts. Add "stimuli" to its [data] table.')
        return select_rows(stimuli, data.get("where", ()))

    def _sources(self, table: Table, embedding: Table, *, only_pretrained: bool = False) -> list[Source]:
        """Those that the table names. By default all, or all that are neither saved nor fine-tuned."""
        models, finetunings = self.study.tables["models"], self.study.tables["finetune"]
        chosen = [("models", name) for name, own in models.items() if "model" in own or not only_pretrained]
        chosen += [("finetune", name) for name in finetunings if not only_pretrained]
        if "models" in table:
            known = {name: ("models", name) for name in models if name}
            known |= {name or own.get("task", ""): ("finetune", name) for name, own in finetunings.items()}
            for name in table["models"]:
                if name not in known:
                    raise InputError(
                        f"There is no [models.{name}] or [finetune.{name}]. {suggestion(name, known) * any(known)}"
                    )
            chosen = [known[name] for name in dict.fromkeys(table["models"])]
        if not chosen:
            raise InputError("has no model. Add a table such as [models.bert].")
        return [self._source(kind, name, embedding) for kind, name in chosen]

    def _source(self, kind: str, name: str, embedding: Table) -> Source:
        if kind == "finetune":
            if name not in self._finetunings:
                raise _SaidBeforeError
            return Source(self._finetunings[name], self._finetunings[name].name)
        table = self.study.tables["models"][name]
        origin = table["model"] if "model" in table else Path(table["features"])
        return Source(origin, name or None, {**embedding, **_options(table, embed)})

    @staticmethod
    def _runnable(source: Source, kinds: Any) -> Any:
        if not isinstance(source.origin, kinds):
            raise InputError(f'cannot run "{source.name}". Name a [models] table that has "model".')
        return source.origin


def _check_data(name: str, table: Table) -> None:
    if "simulate" in table and ("brain" in table or "stimuli" not in table):
        raise InputError('has "simulate", which needs "stimuli" and takes the place of "brain".')
    if "brain" not in table and (reading := _options(table, read_brain)):
        raise InputError(f'has "{next(iter(reading))}", which says how to read responses. Add "brain".')
