"""Surprisal, from models and stimuli to its tables."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from arcuate.analyses.designs.conditions import item_column
from arcuate.analyses.model_controls import DRAWS
from arcuate.analyses.references import conditions
from arcuate.analyses.representations import stack_labels
from arcuate.analyses.steps import Cell, Summary
from arcuate.analyses.surprisal.options import SurprisalOptions
from arcuate.analyses.surprisal.suites import Suite, plan_suites
from arcuate.analyses.surprisal.tables import (
    NATS_PER_UNIT,
    Measured,
    accuracy_table,
    judge,
    labelled,
    preference_tables,
)
from arcuate.data.columns import are_words
from arcuate.data.hashes import table_hash
from arcuate.data.passages import SKIPPED
from arcuate.data.text.formulas import FORMULA, WHOLE
from arcuate.data.text.items import is_built_in
from arcuate.data.text.regions import PART
from arcuate.errors import InputError

if TYPE_CHECKING:
    from arcuate.analyses.inputs import Inputs

#: A model's `words`, `sentences`, `regions` and `facts`, or those of one of its untrained draws.
VariantFit = dict[str, Any]


def _planned(inputs: Inputs, options: SurprisalOptions) -> dict[Cell, list[Callable[[], Any]]]:
    """For each model, what measures it, and then each of its untrained draws."""
    from arcuate.models.surprisal import plan_surprisal

    names = ("start_token", "context", "chat_template", "at", "word_boundary")
    reading = {name: getattr(options, name) for name in names}
    seeds = range(DRAWS * options.seed, DRAWS * (options.seed + 1)) if options.controls == "untrained" else ()
    runs: list[dict[str, Any]] = [{"ablate": options.ablate}, *({"untrained_seed": seed} for seed in seeds)]
    opened = {
        cell: options.open(model) for model in inputs.models if inputs.wants(cell := Cell(model=model.name))
    }
    return {
        cell: [plan_surprisal(model, inputs.to_read[0], **reading, **run) for run in runs]
        for cell, model in opened.items()
    }


def _suites(inputs: Inputs, options: SurprisalOptions) -> tuple[list[Suite], str]:
    return plan_suites(inputs.stimuli, options)


def check(inputs: Inputs, options: SurprisalOptions) -> list[str]:
    if any(model.series for model in inputs.models) and "step" in inputs.stimuli:
        raise InputError(
            'The stimuli have a column "step", and so would the checkpoints. Rename that column.'
        )
    suites, _ = inputs.once(_suites, options)
    if options.controls == "untrained" and not any(suite.predictions for suite in suites):
        raise InputError("--controls gives accuracies, which need --base or --predictions. Add one of those.")
    conditions(options.reference, list(dict.fromkeys(model.series or model.name for model in inputs.models)))
    inputs.once(_planned, options)
    return []


def fit(inputs: Inputs, options: SurprisalOptions) -> Iterator[tuple[Cell, list[VariantFit]]]:
    for cell, measures in inputs.once(_planned, options).items():
        found = [measure() for measure in measures]
        facts = [{"start_token": draw.start_token, "context_cut": 0} | draw.facts for draw in found]
        yield cell, [vars(draw) | {"facts": its_facts} for draw, its_facts in zip(found, facts, strict=True)]


def summarise(cells: Mapping[Cell, Any], inputs: Inputs, options: SurprisalOptions) -> Summary:
    suites, note = inputs.once(_suites, options)
    labels: list[dict[str, Any]] = [
        {"model": model.series or model.name} | ({"step": model.step} if model.series else {})
        for model in inputs.models
    ]
    found = [[_in_unit(draw, options) for draw in cells[Cell(model=model.name)]] for model in inputs.models]
    trained = [of_model[0] for of_model in found]
    tables = {
        name: _stacked(labels, [variant[name] for variant in trained])
        for name in ("words", "sentences", "regions")
    }
    if item_column(inputs.stimuli) and not are_words(inputs.stimuli):
        tables |= {name: _with_items(tables[name], inputs.stimuli) for name in ("words", "regions")}
    measured = _measured(labels, trained)
    tables |= preference_tables(suites, measured, options)
    # Checkpoints share the draws of their last one.
    draws = {label["model"]: of_model[1:] for label, of_model in zip(labels, found, strict=True)}
    tables["controls"] = _controls(suites, draws, options)

    last, facts = inputs.models[-1], trained[-1]["facts"]
    read = trained[-1]["sentences"].iloc[: len(measured.values[WHOLE])]
    described: dict[str, Any] = {
        "inputs": {"stimuli": {"sha256": table_hash(read.filter(["stimulus", "text", SKIPPED]))}},
        "models": {label["model"]: variant["facts"] for label, variant in zip(labels, trained, strict=True)},
        "labels": list(measured.labels),
        "suites": {suite.name: suite.facts() for suite in suites},
        "untested": note,
        "built_in": is_built_in(inputs.stimuli.text),
    }
    if len(described["models"]) == 1:
        described |= facts | {
            "model": {"name": labels[-1]["model"], "source": last.source, "revision": last.revision}
        }
    return Summary(tables, described)


def _in_unit(found: VariantFit, options: SurprisalOptions) -> VariantFit:
    """Also puts the critical region's surprisal beside each sentence's."""
    scale, tables = NATS_PER_UNIT[options.unit], {}
    for name, columns in [("words", ["surprisal"]), ("sentences", ["surprisal", "mean_surprisal"])]:
        tables[name] = found[name].assign(**{column: found[name][column] / scale for column in columns})
    if len(regions := found["regions"]):
        tables["regions"] = regions = regions.assign(surprisal=regions.surprisal / scale)
    if options.at:
        tables["sentences"]["region_surprisal"] = regions.surprisal[
            regions.region == found["facts"]["at"]
        ].to_numpy()
    return found | tables


def _stacked(labels: Sequence[Mapping[str, Any]], tables: Sequence[pd.DataFrame]) -> pd.DataFrame:
    """With the columns `model`, if there are several, and `step`."""
    every = stack_labels([pd.DataFrame([label]) for label in labels])
    every = every if every.model.nunique() > 1 else every.drop(columns="model")
    table = pd.concat(tables, ignore_index=True).rename(columns={name: f"stimulus_{name}" for name in every})
    return every.loc[every.index.repeat([len(part) for part in tables])].reset_index(drop=True).join(table)


def _with_items(table: pd.DataFrame, stimuli: pd.DataFrame) -> pd.DataFrame:
    """With the columns of each row's stimulus, other than its text and its regions."""
    carried = [
        name
        for name in stimuli.columns.drop("text")
        if not (PART.fullmatch(str(name)) or FORMULA.fullmatch(str(name)))
    ]
    columns = stimuli[carried].rename(columns={name: f"stimulus_{name}" for name in table})
    return table.join(columns, on="stimulus") if len(table) else table


def _measured(labels: Sequence[Mapping[str, Any]], found: Sequence[VariantFit]) -> Measured:
    variants, values = [], []
    for label, variant in zip(labels, found, strict=True):
        sentences, regions = variant["sentences"], variant["regions"]
        ablated = list(sentences["ablated"].unique()) if variant["facts"].get("is_sweep") else []
        variants.append(pd.DataFrame([{**label, "ablated": name} for name in ablated] or [dict(label)]))
        parts = {WHOLE: sentences, **(dict(iter(regions.groupby("region"))) if len(regions) else {})}
        values.append(
            {name: part.surprisal.to_numpy().reshape(len(variants[-1]), -1).T for name, part in parts.items()}
        )
    joined = {name: np.hstack([of_variant[name] for of_variant in values]) for name in values[0]}
    return Measured(stack_labels(variants), joined, found[0]["facts"].get("at", WHOLE))


def _controls(
    suites: Sequence[Suite], draws: Mapping[str, Sequence[VariantFit]], options: SurprisalOptions
) -> pd.DataFrame:
    runs = [
        (model, run, draw) for model, of_model in draws.items() for run, draw in enumerate(of_model, start=1)
    ]
    if not runs:
        return pd.DataFrame(columns=["model"], dtype=str)
    labels = [{"model": model, "control": "untrained", "run": run} for model, run, _ in runs]
    measured = _measured(labels, [draw for *_, draw in runs])
    tables = [
        accuracy_table(suite, judge(suite, measured, options.unit)).assign(suite=suite.name)
        for suite in suites
        if suite.predictions
    ]
    return labelled(tables, measured.labels)
