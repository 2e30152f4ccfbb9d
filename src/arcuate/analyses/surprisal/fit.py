"""Surprisal, from a model and stimuli to its tables."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Mapping
from typing import TYPE_CHECKING, Any

import pandas as pd

from arcuate.analyses.steps import Cell, Summary
from arcuate.analyses.surprisal.options import SurprisalOptions
from arcuate.data.hashes import table_hash
from arcuate.data.passages import SKIPPED
from arcuate.errors import InputError

if TYPE_CHECKING:
    from arcuate.analyses.inputs import Inputs

NATS_PER_UNIT = {"nats": 1.0, "bits": math.log(2)}


def _planned(inputs: Inputs, options: SurprisalOptions) -> dict[Cell, Callable[[], Any]]:
    from arcuate.models.surprisal import plan_surprisal

    reading = {name: getattr(options, name) for name in ("start_token", "context", "chat_template")}
    return {
        cell: plan_surprisal(options.open(model), inputs.to_read[0], **reading)
        for model in inputs.models
        if inputs.wants(cell := Cell(model=model.name))
    }


def check(inputs: Inputs, options: SurprisalOptions) -> list[str]:
    if inputs.models[-1].series and "step" in inputs.stimuli:
        raise InputError(
            'The stimuli have a column "step", and so would the checkpoints. Rename that column.'
        )
    inputs.once(_planned, options)
    return []


def fit(inputs: Inputs, options: SurprisalOptions) -> Iterator[tuple[Cell, Any]]:
    for cell, measure in inputs.once(_planned, options).items():
        found = measure()
        facts = {"start_token": found.start_token, "context_cut": 0} | found.facts
        yield cell, (found.words, found.sentences, facts)


def summarise(cells: Mapping[Cell, Any], inputs: Inputs, options: SurprisalOptions) -> Summary:
    words, sentences, facts = cells[Cell(model=inputs.models[-1].name)]
    stimuli = {"sha256": table_hash(sentences.filter(["stimulus", "text", SKIPPED]))}
    if inputs.models[-1].series:
        by_step = {model.step: cells[Cell(model=model.name)] for model in inputs.models}
        words, sentences = (
            pd.concat({step: own[table] for step, own in by_step.items()}, names=["step"])
            .reset_index("step")
            .reset_index(drop=True)
            for table in (0, 1)
        )
    words["surprisal"] /= NATS_PER_UNIT[options.unit]
    sentences[["surprisal", "mean_surprisal"]] /= NATS_PER_UNIT[options.unit]
    return Summary({"words": words, "sentences": sentences}, {"inputs": {"stimuli": stimuli}, **facts})
