"""Each command as a study of one analysis."""

from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd
import xarray as xr

from arcuate.analyses.brain.rsa import WITHOUT_BRAIN
from arcuate.analyses.finetune import check_finetune
from arcuate.analyses.finetune.result import FinetuneResult
from arcuate.analyses.pairs import unused_by_pairs
from arcuate.api.embedding import embed, unused_without_transformer
from arcuate.api.reading import read_brain, read_stimuli
from arcuate.api.unused import refuse_unused, unused_by_all, unused_unless, without_unused
from arcuate.data.account import stimuli_account
from arcuate.progress import tell
from arcuate.results.result import Result
from arcuate.results.saving import save
from arcuate.study.analyses import plan_encoding, plan_pairs, plan_probe, plan_rsa, plan_surprisal
from arcuate.study.cache.store import Cache
from arcuate.study.decoding import plan_decoding
from arcuate.study.engines.schedule import run_alone
from arcuate.study.features import embedded, load_features
from arcuate.study.finetuning import Finetuning
from arcuate.study.inputs import PAIRS_EMBEDDING, STIMULUS_COLUMNS, Inputs
from arcuate.study.plan import Analysis, Plan
from arcuate.study.sources import checkpoint, recorded
from arcuate.study.subjects import Source, gather

Options = Mapping[str, Any]
WITH_BRAIN = {"decode": plan_decoding, "encode": plan_encoding, "rsa": plan_rsa}


def new_plan() -> Plan:
    return Plan(Cache(optional=True))


def _sources(inputs: Inputs, embedding: Options, defaults: Options) -> list[Source]:
    """The command's own `defaults` say how to run a model, and choose nothing among saved features."""
    unused = unused_unless(bool(inputs.features), "feature_columns feature_match", "needs --features.")
    refuse_unused(Inputs, vars(inputs), unused)
    reading = {"columns": inputs.feature_columns, "match": inputs.feature_match}
    return [
        *(Source(model, embedding={**defaults, **embedding}) for model in dict.fromkeys(inputs.model)),
        *(Source(path, None, embedding, reading) for path in dict.fromkeys(map(Path, inputs.features))),
    ]


def _stimuli(inputs: Inputs, base: str = "base", *, with_brain: bool = False) -> pd.DataFrame | None:
    """Responses may hold their own stimuli, and then the options that name columns are theirs."""
    columns = {name: getattr(inputs, name) for name in STIMULUS_COLUMNS}
    if inputs.stimuli is not None:
        return read_stimuli(inputs.stimuli, base=base, **columns)
    refuse_unused(
        Inputs, columns, dict.fromkeys(["conditions"] if with_brain else columns, "needs --stimuli.")
    )
    return None


def run_with_brain(
    kind: str, brain: str | None, inputs: Inputs, reading: Options, embedding: Options, options: Options
) -> Result:
    plan, stimuli = new_plan(), _stimuli(inputs, with_brain=brain is not None)
    if stimuli is not None:
        reading = {name: value for name, value in reading.items() if name not in STIMULUS_COLUMNS}
    if brain is None:
        refuse_unused(read_brain, reading, dict.fromkeys(reading, WITHOUT_BRAIN))
    responses = None if brain is None else recorded(plan, brain, stimuli, reading)
    stimuli = responses.stimuli if responses else stimuli
    subject = gather(plan, _sources(inputs, embedding, {}), stimuli, responses, where=inputs.where)
    # The analysis may have a use of its own for an option, as decode has for the device.
    embedding_only = {name: value for name, value in embedding.items() if name not in options}
    refuse_unused(embed, embedding_only, unused_by_all(subject.unused))
    return run_alone(plan, WITH_BRAIN[kind](plan, kind, subject, options))


def run_pairs(inputs: Inputs, *, embedding: Options, comparison: Options) -> Result:
    plan, stimuli = new_plan(), _stimuli(inputs, comparison.get("base", "base"))
    subject = gather(plan, _sources(inputs, embedding, PAIRS_EMBEDDING), stimuli, where=inputs.where)
    # The device serves the embedding or the control, and is refused only where neither has a use for it.
    comparison = without_unused(comparison, unused_by_pairs(comparison))
    embedding_only = {name: value for name, value in embedding.items() if name not in comparison}
    refuse_unused(embed, embedding_only, unused_by_all(subject.unused))
    return run_alone(plan, plan_pairs(plan, "pairs", subject, comparison, inputs.stimuli))


def run_embedding(model: str, stimuli: str, *, selection: Options, embedding: Options) -> xr.DataArray:
    plan, table = new_plan(), read_stimuli(stimuli, **selection)
    if checkpoint(plan, model).static:
        refuse_unused(embed, embedding, unused_without_transformer(embedding))
    entry = embedded(plan, model, table, embedding)

    def assemble(cache: Cache) -> xr.DataArray:
        return load_features([entry], cache)[entry.name]

    return run_alone(plan, Analysis(xr.DataArray, entry.needs, assemble, partial(stimuli_account, table)))


def run_probe(models: Sequence[str], train: str, test: str | None, probing: Options) -> Result:
    plan = new_plan()
    return run_alone(plan, plan_probe(plan, "probe", models, train, test, probing))


def run_surprisal(model: str, stimuli: str, *, selection: Options, options: Options) -> Result:
    plan = new_plan()
    return run_alone(
        plan, plan_surprisal(plan, "surprisal", model, read_stimuli(stimuli, **selection), options)
    )


def run_finetuning(
    model: str,
    task: str,
    train: Any,
    dev: Any,
    stimuli: pd.DataFrame | None,
    out: Path | None,
    training: Options,
) -> FinetuneResult:
    """Fine-tune. `out` is written after each run but the last, and an error carries the runs that `finished`."""
    check_finetune(task, train, dev, stimuli, training)
    plan = new_plan()
    finetuning, so_far = Finetuning(plan, model, task, train, dev, training), None
    whole = finetuning.analysis(stimuli)
    for missing in plan.tasks_for(whole.needs, only_missing=True):
        plan.check(missing)
    tell(whole.account())
    try:
        for run in finetuning.runs[:-1]:
            if out is not None and not all(key in plan.cache for key in whole.needs):
                so_far = run_alone(plan, finetuning.analysis(stimuli, run), quietly=True)
                save(so_far, out)
        return run_alone(plan, whole, quietly=True)
    except BaseException as error:
        if so_far is not None:
            error.finished = so_far  # type: ignore[attr-defined]
        raise
