"""The second score of a table that may be sorted, where the data cannot tell sorting from drift."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING, Any, TypeVar

from arcuate.analyses.brain.options import FOR_TABLES, BrainResult

if TYPE_CHECKING:
    import pandas as pd

    from arcuate.data.brain import Brain

SomeResult = TypeVar("SomeResult", bound=BrainResult)


def _final_above_chance(summary: pd.DataFrame) -> pd.Series:
    """For each model, how many of its headline intervals at the last layer and step lie above chance."""
    from arcuate.analyses.representations import are_final

    rows = summary[are_final(summary)]
    chance = next(name for name in rows if name.startswith("chance_"))
    above = rows[f"{chance.removeprefix('chance_')}_low"] > rows[chance]
    return above.groupby(rows.model, sort=False).sum()


def with_shuffled(
    result: SomeResult,
    analysis: Callable[..., SomeResult],
    brain: Callable[[], Brain],
    stimuli: pd.DataFrame,
    features_of: Callable[[str], Any],
) -> SomeResult:
    """Add the table `shuffled` where the table's order was assumed, and matters.

    It does where neighbouring responses are alike. An effect too weak for that is lost all the same if each fold
    holds one category, so it also does where sorted features score above chance only once they are shuffled.
    `brain` and `features_of` a model are called only if they are needed.
    """
    import numpy as np

    from arcuate.analyses.brain.grouping import find_grouping
    from arcuate.analyses.brain.order import are_sorted
    from arcuate.analyses.representations import are_final, at_final
    from arcuate.data.matching import take_rows

    options, people, kind = result.provenance["options"], result.participants, result.provenance["analysis"]
    assumed = (people.order == "table") & (people.get("folds", "stretches") == "stretches")
    if options["gap"] is not None or assumed.mean() < 0.5:
        return result
    above, drifts = _final_above_chance(result.summary), (assumed & (people.reach > 0)).mean() >= 0.5
    doubtful = list(above.index)
    if not drifts:
        groups = find_grouping(stimuli, options["groups"]).codes
        failed = [] if kind == "rsa" else above.index[above == 0]
        doubtful = [model for model in failed if are_sorted(at_final(features_of(model)).values, groups)]
    if not doubtful:
        return result

    needless = [*FOR_TABLES, "permutations", "ceiling"]
    # Only decoding's headline score depends on what it must go beyond.
    if kind == "decode" and options["beyond"]:
        features = {model: features_of(model) for model in above.index}
    else:
        features = {model: at_final(features_of(model)) for model in doubtful}
        needless, options = [*needless, "language", "beyond"], options | {"controls": "none"}
    kept = {name: value for name, value in options.items() if name not in needless}
    # A model may lack the columns that only another's stimuli had, such as their passages.
    features = {
        model: take_rows(array, np.arange(len(stimuli)), stimuli) for model, array in features.items()
    }
    summary = analysis(brain=brain(), features=features, **kept | {"shuffle": True}).summary
    summary = summary[are_final(summary) & summary.model.isin(doubtful)].reset_index(drop=True)
    return replace(result, shuffled=summary) if drifts or _final_above_chance(summary).any() else result
