"""The second score of a table that may be sorted, where the data cannot tell sorting from drift."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import pandas as pd

from arcuate.analyses.brain.grouping import find_grouping
from arcuate.analyses.brain.options import BrainOptions
from arcuate.analyses.brain.order import are_sorted
from arcuate.analyses.inputs import Inputs
from arcuate.analyses.representations import are_final, at_final


def _final_above_chance(summary: pd.DataFrame) -> pd.Series:
    """For each model, how many of its headline intervals at the last layer and step lie above chance."""
    rows = summary[are_final(summary)]
    chance = next(name for name in rows if name.startswith("chance_"))
    above = rows[f"{chance.removeprefix('chance_')}_low"] > rows[chance]
    return above.groupby(rows.model, sort=False).sum()


def with_shuffled(
    tables: dict[str, pd.DataFrame],
    inputs: Inputs,
    options: BrainOptions,
    analyse: Callable[[Inputs, Any], dict[str, pd.DataFrame]],
    *,
    keep_bases: bool = False,
) -> dict[str, pd.DataFrame]:
    """Add the table `shuffled` where the table's order was assumed, and matters.

    It does where neighbouring responses are alike. An effect too weak for that is lost all the same if each fold
    holds one category, so it also does where sorted features score above chance only once they are shuffled.
    `analyse` fits and gives the tables. With `keep_bases`, the headline score depends on `beyond`.
    """
    people = tables["participants"]
    assumed = (people.order == "table") & (people.get("folds", "stretches") == "stretches")
    if options.gap is not None or assumed.mean() < 0.5:
        return tables
    above, drifts = _final_above_chance(tables["summary"]), (assumed & (people.reach > 0)).mean() >= 0.5

    def final(model: str) -> Any:
        return at_final(inputs.features([model]).arrays[model])

    doubtful = list(above.index)
    if not drifts:
        groups = find_grouping(inputs.stimuli, options.groups).codes
        failed = above.index[above == 0] if "folds" in people else []
        doubtful = [model for model in failed if are_sorted(final(model).values, groups)]
    if not doubtful:
        return tables
    inputs = replace(inputs, cells=None)
    options = replace(options, shuffle=True, permutations=0, reference=None, pool_tasks=())
    if getattr(options, "searchlight", None):
        options = replace(options, searchlight=None)  # type: ignore[call-arg]
    if not (keep_bases and options.bases):
        finals = {model: final(model) for model in doubtful}
        inputs = replace(
            inputs,
            outlines=finals,
            load=lambda models: {model: finals[model] for model in models},
            controls={},
        )
        options = replace(options, beyond=None) if options.bases else options  # type: ignore[call-arg]
    summary = analyse(inputs, options)["summary"]
    summary = summary[are_final(summary) & summary.model.isin(doubtful)].reset_index(drop=True)
    return tables | {"shuffled": summary} if drifts or _final_above_chance(summary).any() else tables
