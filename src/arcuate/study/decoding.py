"""Decoding as a grid of results, one for each participant and model, and a task that makes tables of them.

A task fills several cells at once, since participants share kernels and models share solvers.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import groupby
from operator import methodcaller
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from arcuate.analyses.brain.beyond import read_beyond
from arcuate.analyses.brain.controls import controls_for, wanted_controls
from arcuate.analyses.brain.decode import DecodeResult, check_decode, decode, decode_part, decoding_result
from arcuate.analyses.brain.options import FOR_TABLES
from arcuate.analyses.brain.parts import Part, join_parts
from arcuate.analyses.brain.shuffling import with_shuffled
from arcuate.analyses.representations import Representations, as_representations, table_hash
from arcuate.api.defaults import with_defaults
from arcuate.data.brain import Brain
from arcuate.data.labelled import stimuli_of, stimulus_coords
from arcuate.numerics.arrays import batched_by_size
from arcuate.study.cache.store import Cache
from arcuate.study.features import Features, load_features, needs_of
from arcuate.study.plan import Analysis, Plan, keyed, on_device
from arcuate.study.sources import Responses
from arcuate.study.subjects import Subject

# A task takes models until it has this many vectors to decode, permuted ones included: 0.9 GB of BERT's.
VECTORS_PER_TASK = 300_000
CONTROLS = None  # the name of the grid's last column

#: For each column, by model, each participant's key.
Grid = dict[str | None, dict[str, str]]


def plan_decoding(plan: Plan, name: str, subject: Subject, given: Mapping[str, Any]) -> Analysis:
    options, responses, stimuli = with_defaults(decode, given), subject.responses, subject.stimuli
    assert responses is not None
    subject.check_names(options)
    check_decode(stimuli, **on_device(options, "cpu"))
    device = "cpu" if options["device"] == "auto" else options["device"]
    people = responses.identities
    # With "auto", the first participant decides for all whether there are regions.
    first = next(iter(people.values())) if "auto" in np.ravel(options["region"]) else None
    # Permutations are the same for all participants, and follow how far all their responses drift.
    everybody = list(people.values()) if options["permutations"] else None
    unfitted = ["controls", "language", *FOR_TABLES]
    method = plan.key(stimuli, first, everybody, keyed(options, device, without=unfitted))

    def column(*identity: Any) -> dict[str, str]:
        return {person: plan.key("decoders", method, own, identity) for person, own in people.items()}

    followed, identity, maker = subject.controls(plan, options)
    make_controls = partial(
        _controls, stimuli, followed, wanted_controls(options, subject.models), on_device(options, maker)
    )
    controls = (
        plan.add_one(
            f"{name}: make the controls",
            ["controls", stimuli, identity],
            make_controls,
            needs=needs_of(followed),
            device=maker,
        )
        if followed
        else None
    )
    # Every model is also decoded beyond the controls, and beyond the other models if `beyond` names any.
    together = bool(read_beyond(options["beyond"], subject.models).references)
    others = [[entry.name, entry.identity] for entry in subject.entries] if together else None
    grid: Grid = {
        entry.name: column(entry.identity, controls or identity, others) for entry in subject.entries
    }
    grid[CONTROLS] = column(controls or identity)

    def vectors(entries: list[Features]) -> int:
        return sum(entry.count for entry in entries) * len(stimuli) * (1 + options["permutations"])

    by_file = [list(own) for _, own in groupby(subject.entries, lambda entry: entry.read)]
    for number, batch in enumerate(
        [by_file] if together else batched_by_size(by_file, vectors, VECTORS_PER_TASK)
    ):
        entries = [entry for own in batch for entry in own]
        own = {
            model: grid[model] for model in [*(entry.name for entry in entries), *[CONTROLS] * (number == 0)]
        }
        plan.add(
            f"{name}: fit {', '.join(entry.name for entry in entries)}",
            [keys[person] for person in people for keys in own.values()],
            partial(
                _fit,
                responses,
                stimuli,
                entries,
                together,
                methodcaller("load", controls) if controls else make_controls,
                own,
                options,
            ),
            needs=[*needs_of(entries), *responses.needs, *filter(None, [controls])],
            check=None if followed or number else partial(make_controls, plan.cache),
            device=device,
            long=vectors(entries) * len(people) > VECTORS_PER_TASK,
        )
    cells = [key for keys in grid.values() for key in keys.values()]
    key = plan.add_one(
        f"{name}: make the tables",
        ["decode", cells, subject.names, [options[name] for name in FOR_TABLES]],
        partial(_tables, subject, grid, options),
        needs=[*cells, *subject.needs],
    )
    return subject.analysis(DecodeResult, key, options)


def _in_order(stimuli: pd.DataFrame, arrays: dict[str, xr.DataArray]) -> Representations:
    """Some of the models, with the rows that they have among all."""
    rows = xr.DataArray(np.empty((len(stimuli), 0)), stimulus_coords(stimuli), ("stimulus", "unit"))
    spare = "".join(["rows", *arrays])
    ordered = as_representations({spare: rows} | arrays).arrays
    return Representations(pd.DataFrame(), stimuli, {}).extended({name: ordered[name] for name in arrays})


def _controls(
    stimuli: pd.DataFrame,
    followed: Sequence[Features],
    names: list[str],
    options: Mapping[str, Any],
    cache: Cache,
) -> dict[str, xr.DataArray]:
    models = _in_order(stimuli, load_features(followed, cache))
    return controls_for(
        models, names, language=options["language"], seed=options["seed"], device=options["device"]
    )


def _fit(
    responses: Responses,
    stimuli: pd.DataFrame,
    entries: Sequence[Features],
    together: bool,
    controls_from: Callable[[Cache], dict[str, xr.DataArray]],
    grid: Grid,
    options: Mapping[str, Any],
    cache: Cache,
    missing: list[str],
) -> dict[str, Part | None]:
    """Decode the smallest block of the grid that covers the missing cells."""
    wanted = [(model, person) for model in grid for person, key in grid[model].items() if key in missing]
    models, people = (set(side) for side in zip(*wanted, strict=True))
    needed = entries if together else [entry for entry in entries if entry.name in models]
    arrays, controls = load_features(needed or entries[:1], cache), controls_from(cache)
    representations = _in_order(stimuli, arrays).extended(controls)
    brain = responses.open(cache)
    # A region is refused if nobody has it, which only everybody can tell.
    if options["region"] is None and not options["permutations"]:
        brain = Brain(
            {name: partial(brain.__getitem__, name) for name in brain if name in people}, attrs=brain.attrs
        )
    part = decode_part(brain, representations, options)
    return {
        grid[model][person]: _cell(
            part, person, representations, list(controls) if model is CONTROLS else [model]
        )
        for model, person in wanted
    }


def _cell(part: Part, person: str, representations: Representations, models: list[str]) -> Part | None:
    """None if there is no control that varies, or the participant has none of the regions."""
    rows, columns = (
        (part.recordings.participant == person).to_numpy(),
        part.labels.model.isin(models).to_numpy(),
    )
    if not (models and rows.any()):
        return None
    alone = Representations(pd.DataFrame(), part.stimuli, {}).extended(
        {model: representations.arrays[model] for model in models}
    )
    return Part(
        part.recordings[rows].reset_index(drop=True),
        alone.labels,
        stimuli_of(representations.arrays[models[0]]),
        {name: values[rows] for name, values in part.by_recording.items()},
        {name: values[rows][:, columns] for name, values in part.by_pair.items()},
        {"features": {model: part.inputs["features"][model] for model in models}},
    )


def _tables(subject: Subject, grid: Grid, options: Mapping[str, Any], cache: Cache) -> DecodeResult:
    assert subject.responses is not None
    entries = {entry.name: entry for entry in subject.entries}

    def cell(model: str | None, person: str) -> Part | None:
        if (part := cache.load(grid[model][person])) is None:
            return None
        part = replace(part, recordings=part.recordings.assign(participant=person))
        if model is None:
            return part
        (facts,) = part.inputs["features"].values()
        labels = part.labels.assign(model=model, **entries[model].labels)
        return replace(part, labels=labels, inputs={"features": {model: facts}})

    rows = [
        [part for model in grid if (part := cell(model, person))] for person in subject.responses.identities
    ]
    rows = [row for row in rows if row]
    # The first model that has texts gives the table of stimuli, with columns such as its token counts.
    tables = [part.stimuli for part in rows[0][: len(entries)] if part.stimuli is not None]
    stimuli = next((table for table in tables if "text" in table), subject.stimuli)
    stimuli = stimuli.join(subject.stimuli[subject.stimuli.columns.difference(stimuli.columns, sort=False)])
    part = join_parts(rows)
    inputs = {"stimuli": {"count": len(stimuli), "sha256": table_hash(stimuli)}} | part.inputs
    responses = subject.responses
    result = decoding_result(replace(part, stimuli=stimuli, inputs=inputs), responses.attrs, options)

    def features_of(model: str) -> xr.DataArray:
        return _in_order(stimuli, load_features([entries[model]], cache)).arrays[model]

    return with_shuffled(result, decode, partial(responses.open, cache), stimuli, features_of)
