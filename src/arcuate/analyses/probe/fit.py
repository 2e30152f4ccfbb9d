"""The structural probe, from models and treebanks to its summary."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from arcuate.analyses.probe.corpus import Treebanks, read_corpus
from arcuate.analyses.probe.options import ProbeOptions
from arcuate.analyses.steps import Cell, Summary
from arcuate.errors import InputError
from arcuate.models.opening import Model, resolve_layers

if TYPE_CHECKING:
    from arcuate.analyses.inputs import Inputs


def _prepared(inputs: Inputs, options: ProbeOptions) -> tuple[list[Model], Treebanks]:
    if not inputs.models:
        raise InputError("Name a model to probe.")
    models = [options.open(model) for model in inputs.models]
    for model in models:
        resolve_layers(model, options.layers)
    corpus = read_corpus(models, options)
    if options.example is not None and options.example not in (ids := corpus.test.ids_with_edges()):
        raise InputError(f'No scored test sentence has the id "{options.example}". One has "{ids[0]}".')
    return models, corpus


def check(inputs: Inputs, options: ProbeOptions) -> list[str]:
    return inputs.once(_prepared, options)[1].account(options)


def fit(inputs: Inputs, options: ProbeOptions) -> Iterator[tuple[Cell, Any]]:
    from arcuate.analyses.probe.tables import fit_probe, probe_tables

    models, corpus = inputs.once(_prepared, options)
    # Each model leaves the list as it is probed, and its weights with it.
    fits = [fit_probe(named.name, models.pop(0), corpus, options) for named in inputs.models]
    facts = corpus.facts() | {"models": {fit.probe.name: {"coverage": fit.coverage} for fit in fits}}
    yield Cell(), (probe_tables(fits, corpus.test, options.seed), [fit.probe for fit in fits], facts)


def summarise(cells: Mapping[Cell, Any], inputs: Inputs, options: ProbeOptions) -> Summary:
    tables, probes, facts = cells[Cell()]
    sources = [
        str(Path(model.source).absolute()) if model.static else model.source for model in inputs.models
    ]
    probes = [replace(probe, source=source) for probe, source in zip(probes, sources, strict=True)]
    if steps := {model.name: model.step for model in inputs.models if model.series}:
        tables["scores"].insert(1, "step", tables["scores"].model.map(steps).astype("Int64"))
    return Summary(tables | {"probes": probes}, {"inputs": facts})


def live_scores(corpus: Treebanks, options: ProbeOptions, model: Model) -> pd.DataFrame:
    """The scores for a model's weights of the moment. Every call has the same sentences, start and batches."""
    from arcuate.analyses.probe.tables import fit_probe, probe_tables

    fitted = fit_probe(model.name, model, corpus, options)
    return probe_tables([fitted], corpus.test, options.seed)["scores"].drop(columns=["model", "chosen"])
