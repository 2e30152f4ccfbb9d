"""A command as a study of one analysis."""

from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

import xarray as xr

from arcuate.analyses.record import Analysis
from arcuate.api.embedding import embed, unused_without_transformer
from arcuate.api.reading import read_brain, read_stimuli, read_texts, read_words
from arcuate.data.account import stimuli_account
from arcuate.errors import InputError
from arcuate.options import as_names, picked, refuse_unused, unused_unless
from arcuate.progress import tell
from arcuate.results.result import Result
from arcuate.results.saving import check_out, save
from arcuate.study.cache.store import Cache
from arcuate.study.engines.schedule import run_alone
from arcuate.study.features import embedded, load_features
from arcuate.study.plan import Plan, PlannedAnalysis
from arcuate.study.planning import Planner
from arcuate.study.sections import Sources, Study, StudySection
from arcuate.study.sources import planned_steps


def as_study(analysis: Analysis[Any], given: Mapping[str, Any]) -> Study:
    """Each of a command's options goes to every part that has it."""
    data = {key: given[key] for key in ("stimuli", "words", "brain", "simulate") if key in given}
    data |= (
        picked(read_stimuli, given)
        | picked(read_words, given)
        | (picked(read_brain, given) if analysis.takes("brain") else {})
    )
    options = picked(analysis.options, given) | ({"data": ""} if {"stimuli", "words"} & set(given) else {})
    sections = [StudySection("data", "", data), StudySection(analysis.name, "", options)]
    embedding = picked(embed, given) if analysis.takes("features") else {}
    if "model" not in options:
        sections += [
            StudySection("models", "", {"model": name} | embedding) for name in as_names(given.get("model"))
        ]
    refuse_unused(
        Sources,
        given,
        unused_unless("features" in given, "feature_columns feature_match", "needs --features."),
    )
    reading = {key: given[f"feature_{key}"] for key in ("columns", "match") if f"feature_{key}" in given}
    for path in as_names(given.get("features")):
        sections.append(StudySection("models", "", {"features": path} | embedding | reading))
    return Study(sections, offered=[analysis])


def run_command(analysis: Analysis[Any], given: Mapping[str, Any], out: Path | None = None) -> Result:
    """The result is not saved, but `out` is checked, and receives each of its earlier stages."""
    study = as_study(analysis, given)
    check_out(out, analysis.name, analysis.result, study.input_paths())
    planner = Planner(study, Plan(Cache(optional=True)))
    planner.plan_all()
    (planned,) = planner.analyses.values()
    tell(planned.account())
    if out is not None and not all(key in planner.plan.cache for key in planned.needs):
        for number, stage in enumerate(planned.stages, start=1):
            save(run_alone(planner.plan, stage), out)
            tell([f"The runs that finished ({number}) are in {out}."])
    return run_alone(planner.plan, planned)


def run_embedding(model: str, given: Mapping[str, Any]) -> xr.DataArray:
    if (table := read_texts(given)) is None:
        raise InputError("Name what to embed, with --stimuli or --words.")
    plan = Plan(Cache(optional=True))
    if planned_steps(plan, model)[0].named.static:
        refuse_unused(embed, given, unused_without_transformer(given.get("device")))
    entry = embedded(plan, model, table, picked(embed, given))
    for task in plan.tasks_for(entry.needs, only_missing=True):
        plan.check(task)
    tell(stimuli_account(table))
    assemble = partial(load_features, {entry.name: entry})
    return run_alone(plan, PlannedAnalysis(xr.DataArray, entry.needs, assemble, list))[entry.name]
