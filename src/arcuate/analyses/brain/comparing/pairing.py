"""Joins two results' scores by stimulus, once it is certain that they are about the same things."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from arcuate.analyses.brain.inference import SITE, StimulusScores
from arcuate.analyses.brain.result import BrainResult
from arcuate.analyses.brain.score_tables import between_table, summary_table
from arcuate.analyses.representations import stack_labels
from arcuate.errors import InputError, listed
from arcuate.numerics.arrays import IntArray
from arcuate.results.result import new_provenance

SIDES = ("first", "second")
# Columns of `participants` that decide which rows were trained on, or which pairs were used.
HELD_OUT = ("gap", "n_withheld", "across_runs")
SAME_FOLDS = "Run both with the same --cv, --test, --groups, --gap, --shuffle and --seed."


@dataclass(frozen=True)
class _Side:
    result: BrainResult

    @cached_property
    def recordings(self) -> pd.MultiIndex:
        return pd.MultiIndex.from_frame(self.result.participants.filter(["participant", *SITE]))

    @cached_property
    def labels(self) -> pd.DataFrame:
        scores = self.result.scores
        return scores.filter(self.result.provenance["labels"]).head(len(scores) // len(self.recordings))

    def array(self, name: str) -> np.ndarray:
        return self.result.stimulus_scores[name]


def _side(result: Any, place: str) -> _Side:
    if not isinstance(result, BrainResult) or result.summary.empty:
        raise InputError(
            f"The {place} is a {type(result).__name__} without scores against brains. compare takes results of "
            "encode, decode or rsa, which load opens from their folders. Other analyses compare the models of one call."
        )
    if not result.stimulus_scores:
        raise InputError(
            f"The {place} result was saved by arcuate {result.provenance['versions']['arcuate']}, without the "
            "score of each stimulus that a paired test needs. Run it again."
        )
    return _Side(result)


def _shared_recordings(first: _Side, second: _Side) -> tuple[IntArray, IntArray]:
    """The places in each of the recordings in those regions and lags that both have."""
    for name in SITE:
        if (name in first.recordings.names) != (name in second.recordings.names):
            raise InputError(f"Only one of the results has a score for each {name}. Run both alike.")
    sites = [[label[1:] for label in side.recordings] for side in (first, second)]
    if not (shared := set(sites[0]) & set(sites[1])):
        raise InputError(f"The results share no {' and '.join(first.recordings.names[1:])}. Run both alike.")
    ours, theirs = ([label for label in side.recordings if label[1:] in shared] for side in (first, second))
    if unpaired := sorted({label[0] for label in set(ours) ^ set(theirs)}):
        raise InputError(
            f"The results are not about the same participants: only one has {listed(unpaired)}. Run both on the "
            "same responses."
        )
    return first.recordings.get_indexer(ours), second.recordings.get_indexer(ours)


def _same_stimuli(first: _Side, second: _Side, same_responses: bool) -> IntArray:
    """The place in the second of each of the first's stimuli."""
    counts = [len(side.array("groups")) for side in (first, second)]
    if same_responses:
        return np.arange(counts[0])
    key = "texts" if all("texts" in side.result.stimulus_scores for side in (first, second)) else "ids"
    ours, theirs = (pd.Series(side.array(key)) for side in (first, second))
    ours, theirs = (pd.MultiIndex.from_arrays([ids, ids.groupby(ids).cumcount()]) for ids in (ours, theirs))
    places = theirs.get_indexer(ours)
    if counts[0] != counts[1] or (places < 0).any():
        raise InputError(
            f"The results are not about the same stimuli: the first has {counts[0]:,} and the second {counts[1]:,}, "
            f"of which {(places >= 0).sum():,} have the same {key}. Run both on the same stimuli."
        )
    return places


def _are_one_partition(first: IntArray, second: IntArray) -> bool:
    return np.array_equal(pd.factorize(first)[0], pd.factorize(second)[0])


def _check_folds(
    first: _Side, second: _Side, ours: IntArray, theirs: IntArray, stimuli: IntArray, metric: str
) -> None:
    names = first.recordings.get_level_values("participant")[ours]
    for name, place, other in zip(names, ours, theirs, strict=True):
        tested = ~np.isnan(first.array(metric)[place]).all(axis=0)
        if (tested == np.isnan(second.array(metric)[other]).all(axis=0)[stimuli]).any():
            raise InputError(f'The results do not test the same stimuli of "{name}". {SAME_FOLDS}')
        if "folds" in first.result.stimulus_scores and not _are_one_partition(
            first.array("folds")[place], second.array("folds")[other, stimuli]
        ):
            raise InputError(f'The results do not have the same folds for "{name}". {SAME_FOLDS}')
    held_out = [
        side.result.participants.filter(HELD_OUT).iloc[rows].to_numpy()
        for side, rows in [(first, ours), (second, theirs)]
    ]
    groups = [side.result.provenance["grouping"]["groups"] or None for side in (first, second)]
    # Without folds, the groups say which pairs are left out.
    if (held_out[0] != held_out[1]).any() or (
        groups[0] != groups[1] and "folds" not in first.result.stimulus_scores
    ):
        raise InputError(f"The results differ in the gaps or groups that keep stimuli apart. {SAME_FOLDS}")


def _other_options(first: _Side, second: _Side) -> dict[str, list[str]]:
    ours, theirs = (side.result.provenance["options"] for side in (first, second))

    def shown(value: Any) -> str:
        return str(np.asarray(value).tolist() if isinstance(value, tuple | np.ndarray) else value)

    pairs = {name: [shown(ours[name]), shown(theirs.get(name))] for name in ours}
    return {name: pair for name, pair in pairs.items() if pair[0] != pair[1]}


def _named_apart(first: _Side, second: _Side) -> pd.DataFrame:
    both = set(first.labels.model) & set(second.labels.model)
    return stack_labels(
        [
            side.labels.assign(
                model=[
                    f"{name.rsplit('/', 1)[-1]} [{place}]" if name in both else name
                    for name in side.labels.model
                ]
            )
            for side, place in zip((first, second), SIDES, strict=True)
        ]
    )


def compared(*results: Any) -> dict[str, Any]:
    """The fields of a `ComparisonResult`."""
    first, second = map(_side, results, SIDES)
    records = [result.provenance for result in results]
    if (analysis := records[0]["analysis"]) != records[1]["analysis"]:
        raise InputError(
            f"The first result is of {analysis} and the second of {records[1]['analysis']}, whose scores are on "
            "different scales. Compare two of one analysis."
        )
    ours, theirs = _shared_recordings(first, second)
    same_responses = list(results[0].participants.sha256[ours]) == list(
        results[1].participants.sha256[theirs]
    )
    stimuli = _same_stimuli(first, second, same_responses)
    metrics = [
        name for name in results[0].scores if all(name in result.stimulus_scores for result in results)
    ]
    _check_folds(first, second, ours, theirs, stimuli, metrics[0])

    def chance(metric: str) -> np.ndarray:
        levels = [
            side.result.scores[f"chance_{metric}"].to_numpy().reshape(len(side.recordings), -1)
            for side in (first, second)
        ]
        return np.hstack([levels[0][ours], levels[1][theirs]])

    labels = _named_apart(first, second)
    scored = StimulusScores(
        first.recordings[ours].to_frame(index=False),
        labels,
        {
            name: np.concatenate(
                [first.array(name)[ours], second.array(name)[theirs][..., stimuli]], 1, dtype=float
            )
            for name in metrics
        },
        # Where the responses drift differently, the longer stretches are the safe ones.
        min(
            first.array("groups"), second.array("groups")[stimuli], key=lambda groups: len(np.unique(groups))
        ),
        max(side.array("overlap").item() for side in (first, second)),
        chance={name: chance(name) for name in metrics},
    )
    options = {"significance": min(record["options"]["significance"] for record in records)}
    return {
        "comparisons": between_table(scored, list(labels.model[len(first.labels) :].unique())),
        "summary": summary_table(scored, records[0]["options"]["seed"]),
        "provenance": new_provenance(
            "compare",
            options,
            account=[],
            compared=analysis,
            labels=list(labels),
            timing=records[0]["timing"],
            inputs={"brain": records[0]["inputs"]["brain"], **dict(zip(SIDES, records, strict=True))},
            same_responses=same_responses,
            other_options=_other_options(first, second),
            n_unpaired=len(first.recordings) + len(second.recordings) - 2 * len(ours),
        ),
    }
