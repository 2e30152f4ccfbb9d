"""Readouts, from features to their summary."""

from collections.abc import Iterator

import numpy as np

from arcuate.analyses.brain.method import RELATIVE_ALPHAS
from arcuate.analyses.classify.baselines import make_baselines
from arcuate.analyses.classify.options import ClassifyOptions
from arcuate.analyses.classify.tables import Readout, readout_tables, scored
from arcuate.analyses.classify.task import ReadoutTask, plan_task
from arcuate.analyses.inputs import Inputs
from arcuate.analyses.references import conditions
from arcuate.analyses.steps import Cell, Summary
from arcuate.data.text.items import is_built_in
from arcuate.errors import listed
from arcuate.numerics.arrays import threaded_map
from arcuate.numerics.gram import centred_units
from arcuate.numerics.readout import class_targets, read_out
from arcuate.progress import progress_bar

#: Shuffled labels are fitted in batches of so many values.
MOST_TARGETS = 20_000_000


def _task(inputs: Inputs, options: ClassifyOptions) -> ReadoutTask:
    return plan_task(inputs.stimuli, options)


def check(inputs: Inputs, options: ClassifyOptions) -> list[str]:
    conditions(options.reference, list(inputs.outlines))
    options.followed_models(inputs)
    task = inputs.once(_task, options)
    kind = f"the classes {listed(task.classes)}" if task.classes else "a number"
    return [
        f'Readout: "{task.label}" as {kind}. It trains on {task.trained.sum():,} rows and tests '
        f"{task.tested.sum():,}, in {len(task.folds)} folds by {task.grouped_by}."
    ]


def fit(inputs: Inputs, options: ClassifyOptions) -> Iterator[tuple[Cell, Summary]]:
    representations, task = inputs.features(), inputs.once(_task, options)
    facts = representations.facts()
    baselines, baseline_names = make_baselines(representations, inputs, options)
    representations = representations.extended(baselines)
    values = np.vstack([task.values, task.shuffled(options.permutations, options.seed)])
    at_once = max(1, MOST_TARGETS // (len(task.rows) * max(len(task.classes), 1)))
    is_baseline = representations.controls

    def readout(number: int) -> Readout:
        centred = centred_units(representations.vectors(number)[task.rows], standardize=True)
        label_sets, parts = values[:1] if is_baseline[number] else values, []
        for labels in np.split(label_sets, range(at_once, len(label_sets), at_once)):
            targets = class_targets(labels, len(task.classes)) if task.classes else labels[..., None]
            parts.append(scored(task, labels, read_out(centred, targets, task.folds, RELATIVE_ALPHAS)))
        advance(1)
        return parts[0]._replace(scores=np.concatenate([part.scores for part in parts]))

    width = max(array.sizes["unit"] for array in representations.arrays.values())
    with progress_bar("Reading out", len(representations)) as advance:
        readouts = threaded_map(readout, range(len(representations)), 100 * len(task.rows) * width)
    stimuli = representations.stimuli
    described = {
        "inputs": facts,
        "labels": [name for name in representations.labels if name != "control"],
        "controls": baseline_names,
        "readout": task.facts() | {"built_in": "text" in stimuli and is_built_in(stimuli.text)},
    }
    tables = readout_tables(
        representations.labels, readouts, task, stimuli.index, baseline_names, options.reference
    )
    yield Cell(), Summary(tables, described)
