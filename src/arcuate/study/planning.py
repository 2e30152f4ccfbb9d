"""From a study file's tables to analyses and their tasks."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import groupby
from pathlib import Path
from typing import Any

import pandas as pd

from arcuate.analyses.brain.decode import decode, unused_by_decode
from arcuate.analyses.brain.rsa import rsa, unused_by_rsa
from arcuate.analyses.finetune import finetune
from arcuate.analyses.finetune.options import SNAPSHOTS, unused_in_training
from arcuate.analyses.probe import probe, unused_by_static_probe
from arcuate.api.embedding import embed
from arcuate.api.reading import read_brain, read_features, read_stimuli
from arcuate.api.unused import Unused, without_unused
from arcuate.data.selection import select_rows
from arcuate.errors import InputError, spelt
from arcuate.study.analyses import plan_pairs, plan_probe, plan_surprisal
from arcuate.study.commands import WITH_BRAIN
from arcuate.study.features import embedded, simulated
from arcuate.study.file import StudyFile, header, missing_files, suggestion
from arcuate.study.finetuning import Finetuning
from arcuate.study.inputs import PAIRS_EMBEDDING, STIMULUS_COLUMNS
from arcuate.study.options import options_of
from arcuate.study.plan import Analysis, Plan
from arcuate.study.selecting import labels_of
from arcuate.study.sources import Responses, checkpoint, recorded
from arcuate.study.subjects import Source, Subject, gather
from arcuate.study.tables import ANALYSES
from arcuate.study.uses import Uses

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

    def __post_init__(self) -> None:
        self._uses = Uses(self.study)

    @property
    def needs(self) -> list[str]:
        return [key for analysis in self.analyses.values() for key in analysis.needs]

    def account(self) -> list[str]:
        """Each line once, under the analyses that it is true of."""
        readers: dict[str, list[str]] = {}
        for name, analysis in self.analyses.items():
            for line in analysis.account():
                readers.setdefault(line, []).append(name)
        lines = []
        for names, own in groupby(readers, readers.__getitem__):
            lines += [f"For {', '.join(names)}:", *(f"  {line}" for line in own)]
        return lines

    def plan_all(self) -> None:
        self.problems += missing_files(self.study)
        for kind, check in [("data", self._check_data), ("models", self._check_model)]:
            for name, table in self.study.tables[kind].items():
                with self._noting(header(kind, name)):
                    check(name, table)
        if self.problems:
            return
        for kind in ANALYSES:
            for name, table in self.study.tables[kind].items():
                with self._noting(header(kind, name)):
                    self._plan_one(kind, name, table)
        for name, finetuning in self._finetunings.items():
            snapshots = {key: finetuning.options[key] for key in SNAPSHOTS}
            self._uses.note("finetune", name, finetune, snapshots, {} if finetuning.followed else SNAPSHOTS)
        # A table that could not be planned may be the one that uses a key.
        self.problems = self.problems or self._uses.problems()
        for task in self.plan.tasks_for(self.needs, only_missing=True):
            with self._noting(f"For the task {task.name}:"):
                self.plan.check(task)

    @contextmanager
    def _noting(self, place: str) -> Iterator[None]:
        try:
            yield
        except InputError as error:
            if str(error) not in self._said:
                self.problems.append(f"{place} {spelt(error.written, 'study')}")
                self._said.add(str(error))
        except _SaidBeforeError:
            pass

    def _check_data(self, name: str, table: Table) -> None:
        if "simulate" in table and ("brain" in table or "stimuli" not in table):
            raise InputError('has "simulate", which needs "stimuli" and takes the place of "brain".')
        columns = {key: table[key] for key in STIMULUS_COLUMNS if key in table}
        of_brain = ("text", "id") if "brain" in table else ()
        unused = {
            key: 'needs "stimuli".' for key in columns if "stimuli" not in table and key not in of_brain
        }
        self._uses.note("data", name, read_stimuli, columns, unused)
        reading = {key: value for key, value in _options(table, read_brain).items() if key not in columns}
        unused = dict.fromkeys(
            () if "brain" in table else reading, 'says how to read responses. Add "brain".'
        )
        self._uses.note("data", name, read_brain, reading, unused)

    def _check_model(self, name: str, table: Table) -> None:
        if ("model" in table) == ("features" in table):
            raise InputError('needs either "model" or "features".')
        reading = _options(table, read_features)
        unused = dict.fromkeys(() if "features" in table else reading, 'says how to read "features".')
        self._uses.note("models", name, read_features, reading, unused)
        if name and name in self.study.tables["finetune"]:
            raise InputError(f"has the name of [finetune.{name}]. Rename one.")

    def _plan_one(self, kind: str, name: str, table: Table) -> None:
        plan, folder, options = self.plan, f"{kind}-{name}" if name else kind, _options(table)
        if kind == "finetune":
            if not (task := table.get("task", name)):
                raise InputError('needs "task".')
            unused = unused_in_training(task, table["train"], table.get("dev"), options)
            # Whether snapshots are taken is known only once every analysis is planned.
            self._uses.note(kind, name, finetune, without_unused(options, SNAPSHOTS), unused)
            options = without_unused(options, unused)
            finetuning = Finetuning(plan, table["model"], task, table["train"], table.get("dev"), options)
            finetuning.name, self._finetunings[name] = name or task, finetuning
            self.analyses[folder] = finetuning.analysis(self._stimuli(table) if "data" in table else None)
        elif kind == "probe":
            models = [
                self._runnable(source, (str, Finetuning)) for source in self._models_to_run(kind, table)
            ]
            all_static = all(isinstance(one, str) and checkpoint(plan, one).static for one in models)
            unused = unused_by_static_probe(options) if all_static else {}
            options = self._uses.note(kind, name, probe, options, unused)
            self.analyses[folder] = plan_probe(
                plan, folder, models, table["train"], table.get("test"), options
            )
        elif kind == "surprisal":
            sources, stimuli = self._models_to_run(kind, table), self._stimuli(table)
            for source in sources:
                own = f"{folder}-{source.name}" if len(sources) > 1 else folder
                self.analyses[own] = plan_surprisal(plan, own, self._runnable(source, str), stimuli, options)
        else:
            self.analyses[folder] = self._of_features(kind, name, folder, table)

    def _of_features(self, kind: str, name: str, folder: str, table: Table) -> Analysis:
        data, options = self._data(table), _options(table)
        has_brain = "brain" in data or "simulate" in data
        needs_brain = kind in ("decode", "encode") or table.get("against_brain", has_brain and kind == "rsa")
        if needs_brain and not has_brain:
            raise InputError('needs responses. Add "brain" to its [data] table.')
        stimuli, responses = self._read(data, options, with_brain=needs_brain)
        if kind == "decode":
            options = self._uses.note(kind, name, decode, options, unused_by_decode(options))
        elif kind == "rsa":
            options = self._uses.note(
                kind, name, rsa, options, unused_by_rsa(options, with_brain=needs_brain)
            )
        if needs_brain and "missing" in data:
            options = {"missing": data["missing"]} | options
        sources = self._sources(table, PAIRS_EMBEDDING if kind == "pairs" else {})
        where, select = data.get("where", ()), table.get("select")
        subject = gather(
            self.plan, sources, stimuli, responses if needs_brain else None, where=where, select=select
        )
        for source, unused in zip(sources, subject.unused, strict=True):
            self._note_embedding(source, unused)
        self._note_select(kind, name, select or {}, subject)
        if kind == "pairs":
            return plan_pairs(self.plan, folder, subject, options, data.get("stimuli"))
        return WITH_BRAIN[kind](self.plan, folder, subject, options)

    def _note_embedding(self, source: Source, unused: Unused) -> None:
        if not isinstance(source.origin, Finetuning):
            name = source.name or ""
            self._uses.note("models", name, embed, _options(self.study.tables["models"][name], embed), unused)

    def _note_select(self, kind: str, name: str, select: Table, subject: Subject) -> None:
        given = {f"select.{dimension}": values for dimension, values in select.items()}
        unused = {
            f"select.{dimension}": f"selects nothing: none of the features have a {dimension}. Leave it out."
            for dimension in select
            if not any(labels_of(entry.outline, dimension) for entry in subject.entries)
        }
        self._uses.note(kind, name, gather, given, unused)

    def _models_to_run(self, kind: str, table: Table) -> list[Source]:
        sources = self._sources(table, {}, only_pretrained=True)
        reason = f"is not used by [{kind}], which has its own options. Set it there, or leave it out."
        for source in sources:
            self._note_embedding(source, dict.fromkeys(source.embedding, reason))
        return sources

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
        columns = {key: data[key] for key in STIMULUS_COLUMNS if key in data and "stimuli" in data}
        stimuli = read_stimuli(data["stimuli"], base=base, **columns) if "stimuli" in data else None
        if "simulate" in data and with_brain:
            driver = embedded(self.plan, data["simulate"]["model"], stimuli, {})
            return stimuli, simulated(driver, stimuli, _options(data["simulate"]))
        if "brain" not in data:
            return stimuli, None
        reading = _options(data, read_brain) | _options(options, read_brain)
        reading = {key: value for key, value in reading.items() if key not in columns}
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
        if "features" in table:
            return Source(
                Path(table["features"]), name or None, _options(table, embed), _options(table, read_features)
            )
        return Source(table["model"], name or None, {**embedding, **_options(table, embed)})

    @staticmethod
    def _runnable(source: Source, kinds: Any) -> Any:
        if not isinstance(source.origin, kinds):
            raise InputError(f'cannot run "{source.name}". Name a [models] table that has "model".')
        return source.origin
