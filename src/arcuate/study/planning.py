"""From the sections of a study, or of a command, to analyses and their tasks."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import groupby
from pathlib import Path
from typing import Any

import pandas as pd

from arcuate.analyses.finetune import FINETUNE
from arcuate.analyses.finetune.options import FinetuneOptions
from arcuate.analyses.inputs import Inputs
from arcuate.analyses.record import Analysis
from arcuate.api.embedding import embed
from arcuate.api.reading import (
    read_brain,
    read_features,
    read_stimuli,
    read_texts,
    read_words,
    unused_in_reading_texts,
)
from arcuate.data.selection import select_rows
from arcuate.errors import InputError, spelt, suggestion
from arcuate.options import picked, refuse_unused, unused_unless, without
from arcuate.study.features import simulated
from arcuate.study.finetuning import Finetuning
from arcuate.study.gathering import PlannedInputs, Source, gather, to_run
from arcuate.study.grid import plan_analysis
from arcuate.study.plan import Plan, PlannedAnalysis
from arcuate.study.sections import Study, StudySection
from arcuate.study.selecting import labels_of
from arcuate.study.sources import Responses, recorded
from arcuate.study.uses import Uses

Values = Mapping[str, Any]


class _SaidBeforeError(Exception):
    """An analysis names a table whose own problem is already on the list."""


@dataclass
class Planner:
    """Plans every analysis. For a study file it gathers all `problems`, and a command ends at its first."""

    study: Study
    plan: Plan
    analyses: dict[str, PlannedAnalysis] = field(default_factory=dict)
    problems: list[str] = field(default_factory=list)
    _finetunings: dict[StudySection, Finetuning] = field(default_factory=dict)
    _responses: dict[str, Responses] = field(default_factory=dict)
    _said: set[str] = field(default_factory=set)

    def __post_init__(self) -> None:
        self._uses = Uses(in_file=self.study.file is not None)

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
        for names, shared in groupby(readers, readers.__getitem__):
            lines += [f"For {', '.join(names)}:", *(f"  {line}" for line in shared)]
        return lines

    def plan_all(self) -> None:
        for kind, check in [("data", self._check_data), ("models", self._check_model)]:
            for section in self.study.of_kind(kind):
                with self._noting(section.header()):
                    check(section)
        if self.problems:
            return
        headers: dict[str, str] = {}
        for analysis, section in self.study.analyses():
            with self._noting(section.header()):
                planned = dict(self._plan(analysis, section))
                self.analyses |= planned
                headers |= dict.fromkeys(planned, section.header())
        # Whether snapshots are taken is known only now.
        for section, finetuning in self._finetunings.items():
            unused = finetuning.options.unused(Inputs(to_read=finetuning.followed))
            self._uses.note(section, FINETUNE.options, picked(FINETUNE.options, section.values), unused)
        # A table that could not be planned may be the one that uses a key.
        self.problems = self.problems or self._uses.problems()
        if self.problems and self.study.file is None:
            raise InputError("\n  ".join(self.problems))
        for name, planned_analysis in self.analyses.items():
            with self._noting(headers[name]):
                planned_analysis.account()
        for task in self.plan.tasks_for(self.needs, only_missing=True):
            with self._noting(f"For the task {task.name}:"):
                self.plan.check(task)

    @contextmanager
    def _noting(self, place: str) -> Iterator[None]:
        try:
            yield
        except InputError as error:
            if self.study.file is None:
                raise
            if error.written not in self._said:
                self.problems.append(f"{place} {spelt(error.written, 'study')}")
                self._said.add(error.written)
        except _SaidBeforeError:
            pass

    def _check_data(self, section: StudySection) -> None:
        values = section.values
        has_texts = "stimuli" in values or "words" in values
        if "simulate" in values and ("brain" in values or not has_texts):
            raise InputError(
                'has "simulate", which needs "stimuli" or "words" and takes the place of "brain".'
            )
        has_rows = "brain" in values or any(
            "features" in model.values for model in self.study.of_kind("models")
        )
        unused = unused_in_reading_texts(values) | unused_unless(
            has_texts or has_rows, "where", "needs --stimuli."
        )
        self._uses.note(section, read_stimuli, picked(read_stimuli, values), unused)
        self._uses.note(section, read_words, picked(read_words, values), unused)
        reading = picked(read_brain, values)
        reason = "says how to read responses. Give --brain, or leave it out."
        self._uses.note(
            section, read_brain, reading, {} if "brain" in values else dict.fromkeys(reading, reason)
        )

    def _check_model(self, section: StudySection) -> None:
        values = section.values
        if ("model" in values) == ("features" in values):
            raise InputError('needs either "model" or "features".')
        if section.name and any(section.name == other.name for other in self.study.of_kind(FINETUNE.name)):
            raise InputError(f"has the name of [finetune.{section.name}]. Rename one.")
        unused = unused_unless("features" in values, "columns match", 'says how to read "features".')
        self._uses.note(section, read_features, picked(read_features, values), unused)

    def _plan(self, analysis: Analysis[Any], section: StudySection) -> Iterator[tuple[str, PlannedAnalysis]]:
        """By the name of its folder. An analysis of one model is planned for each."""
        folder = f"{section.kind}-{section.name}" if section.name else section.kind
        if analysis is FINETUNE:
            yield folder, self._plan_finetuning(section)
            return
        given = picked(analysis.options, section.values)
        inherited: dict[str, Any] = {}
        if analysis.takes("features"):
            planned, inherited = self._with_features(analysis, section)
            everything = {folder: planned}
        elif analysis.takes("model") or analysis.takes("models"):
            everything = self._with_models(analysis, section, folder)
            if analysis.takes("stimuli"):
                inherited = picked(analysis.options, picked(read_stimuli, self._data(section)))
        else:
            everything = {
                folder: PlannedInputs(self._stimuli(section) if analysis.takes("stimuli") else pd.DataFrame())
            }
        for name, planned in everything.items():
            unused = analysis.options(**inherited | given).unused(planned.inputs(self.plan.cache))
            self._uses.note(section, analysis.options, given, unused)
            options = analysis.options(**without(inherited | given, unused))
            yield name, plan_analysis(self.plan, name, analysis, planned, options)

    def _plan_finetuning(self, section: StudySection) -> PlannedAnalysis:
        given: dict[str, Any] = {"task": section.name} | picked(FINETUNE.options, section.values)
        if not given["task"]:
            raise InputError('needs "task".')
        if self.study.file is None:  # before any download
            refuse_unused(FINETUNE.options, given, FinetuneOptions(**given).unused_in_training())
        self._finetunings[section] = Finetuning(self.plan, section.name or given["task"], given)
        return self._finetunings[section].analysis(
            self._stimuli(section) if "data" in section.values else None
        )

    def _with_features(
        self, analysis: Analysis[Any], section: StudySection
    ) -> tuple[PlannedInputs, dict[str, Any]]:
        """The inputs, and the options that the analysis takes over from the reading of its data."""
        data, values = self._data(section), section.values
        has_brain = "brain" in data or "simulate" in data
        with_brain = "brain" in analysis.needs or values.get(
            "against_brain", has_brain and analysis.takes("brain")
        )
        if with_brain and not has_brain:
            raise InputError('needs responses. Add "brain" to its [data] table.')
        # An option that both have, such as `missing`, holds for both.
        stimuli, responses = self._read({**data, **picked(analysis.options, values)}, with_brain=with_brain)
        inherited = picked(read_stimuli, data) | (picked(read_brain, data) if with_brain else {})
        sources, select = self._sources(section, analysis.embedding), values.get("select", {})
        planned, unused = gather(
            self.plan,
            list(sources.values()),
            stimuli,
            responses if with_brain else None,
            data.get("where", ()),
            select,
        )
        for source, unused_by_source in zip(sources, unused, strict=True):
            if source.kind == "models":
                self._uses.note(source, embed, picked(embed, source.values), unused_by_source)
        for dimension, chosen in select.items():
            is_there = any(labels_of(entry.outline, dimension) for entry in planned.features.values())
            reason = f"selects nothing: none of the features have a {dimension}. Leave it out."
            key = f"select.{dimension}"
            self._uses.note(section, gather, {key: chosen}, unused_unless(is_there, key, reason))
        return planned, picked(analysis.options, inherited)

    def _with_models(
        self, analysis: Analysis[Any], section: StudySection, folder: str
    ) -> dict[str, PlannedInputs]:
        sources = self._sources(section, {}, only_pretrained=True)
        reason = f"is not used by [{section.kind}], which has its own options. Set it there, or leave it out."
        for table, source in sources.items():
            self._uses.note(
                table,
                embed,
                source.embedding,
                dict.fromkeys(without(source.embedding, ["tokenizer"]), reason),
            )
        stimuli = self._stimuli(section) if analysis.takes("stimuli") else pd.DataFrame()
        if analysis.takes("models") or len(sources) == 1:
            return {folder: to_run(self.plan, list(sources.values()), stimuli)}
        return {
            f"{folder}-{source.name}": to_run(self.plan, [source], stimuli) for source in sources.values()
        }

    def _data(self, section: StudySection) -> Values:
        tables = {table.name: table.values for table in self.study.of_kind("data")}
        if "data" not in section.values:
            if len(tables) > 1:
                raise InputError(f'needs "data", to say which it is about: {", ".join(tables)}.')
            return next(iter(tables.values()), {})
        if (name := section.values["data"]) not in tables:
            raise InputError(f"There is no [data.{name}]. {suggestion(name, tables)}")
        return tables[name]

    def _read(self, data: Values, *, with_brain: bool) -> tuple[pd.DataFrame | None, Responses | None]:
        """All the stimuli, which the responses' own files may hold, and the responses."""
        has_texts = "stimuli" in data or "words" in data
        columns = (
            without(picked(read_stimuli, data) | picked(read_words, data), ["where"]) if has_texts else {}
        )
        texts = {key: data[key] for key in ("stimuli", "words") if key in data}
        stimuli = read_texts(texts | without(columns, unused_in_reading_texts(data)))
        if "simulate" in data and with_brain:
            return stimuli, simulated(self.plan, stimuli, data["simulate"])
        if "brain" not in data:
            return stimuli, None
        reading = without(picked(read_brain, data), columns)
        if (known_as := repr([data["brain"], texts, columns, reading])) not in self._responses:
            self._responses[known_as] = recorded(self.plan, data["brain"], stimuli, reading)
        return self._responses[known_as].stimuli, self._responses[known_as]

    def _stimuli(self, section: StudySection) -> pd.DataFrame:
        data = self._data(section)
        stimuli, _ = self._read(data, with_brain=False)
        if stimuli is None or "text" not in stimuli:
            raise InputError('needs texts. Add "stimuli" or "words" to its [data] table.')
        return select_rows(stimuli, data.get("where", ()))

    def _sources(
        self, section: StudySection, embedding: Values, *, only_pretrained: bool = False
    ) -> dict[StudySection, Source]:
        """The sources that the section names. By default all, or all that are neither saved nor fine-tuned."""
        models, finetunings = self.study.of_kind("models"), self.study.of_kind(FINETUNE.name)
        chosen = (
            [table for table in models if "model" in table.values]
            if only_pretrained
            else models + finetunings
        )
        if "models" in section.values:
            known = {table.name: table for table in models if table.name}
            known |= {table.name or table.values.get("task", ""): table for table in finetunings}
            for name in section.values["models"]:
                if name not in known:
                    raise InputError(
                        f"There is no [models.{name}] or [finetune.{name}]. {suggestion(name, known)}"
                    )
            chosen = [known[name] for name in section.values["models"]]
        if not chosen:
            raise InputError(
                "has no model. Add a table such as [models.bert]."
                if self.study.file
                else "Name a model with --model, or saved vectors with --features."
            )
        return {table: self._source(table, embedding) for table in chosen}

    def _source(self, table: StudySection, embedding: Values) -> Source:
        """The analysis's own `embedding` says how to run a model, and chooses nothing among saved features."""
        values, name = table.values, table.name or None
        if table.kind == FINETUNE.name:
            if table not in self._finetunings:
                raise _SaidBeforeError
            return Source(self._finetunings[table], self._finetunings[table].name)
        if "features" in values:
            return Source(
                Path(values["features"]), name, picked(embed, values), picked(read_features, values)
            )
        if values.get("at"):  # A region is the mean of its pieces, however the analysis pools a sentence.
            embedding = without(embedding, ["pooling"])
        return Source(str(values["model"]), name, {**embedding, **picked(embed, values)})
