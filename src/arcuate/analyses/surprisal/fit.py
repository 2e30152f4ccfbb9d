"""Surprisal, from a model and stimuli to its tables."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Mapping
from typing import TYPE_CHECKING, Any

from arcuate.analyses.steps import Cell, Summary
from arcuate.analyses.surprisal.options import SurprisalOptions
from arcuate.data.hashes import table_hash
from arcuate.data.passages import SKIPPED

if TYPE_CHECKING:
    from arcuate.analyses.inputs import Inputs

NATS_PER_UNIT = {"nats": 1.0, "bits": math.log(2)}


def _planned(inputs: Inputs, options: SurprisalOptions) -> Callable[[], Any]:
    from arcuate.models.surprisal import plan_surprisal

    model = options.open(inputs.models[0].given)
    return plan_surprisal(model, inputs.to_read[0], start_token=options.start_token, context=options.context)


def check(inputs: Inputs, options: SurprisalOptions) -> list[str]:
    inputs.once(_planned, options)
    return []


def fit(inputs: Inputs, options: SurprisalOptions) -> Iterator[tuple[Cell, Any]]:
    found = inputs.once(_planned, options)()
    facts = {"start_token": found.start_token, "context_cut": 0} | found.facts
    yield Cell(model=inputs.models[0].name), (found.words, found.sentences, facts)


def summarise(cells: Mapping[Cell, Any], inputs: Inputs, options: SurprisalOptions) -> Summary:
    words, sentences, facts = cells[Cell(model=inputs.models[0].name)]
    words["surprisal"] /= NATS_PER_UNIT[options.unit]
    sentences[["surprisal", "mean_surprisal"]] /= NATS_PER_UNIT[options.unit]
    stimuli = {"sha256": table_hash(sentences.filter(["stimulus", "text", SKIPPED]))}
    return Summary({"words": words, "sentences": sentences}, {"inputs": {"stimuli": stimuli}, **facts})
