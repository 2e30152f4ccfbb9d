"""What the reports of decoding and encoding say of their folds and penalties."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from arcuate.results.phrases import joined, span
from arcuate.results.scores import Scores

DETRENDED = "Where responses had a trend along the order, their cubic polynomial was taken out."
ORDERS = {
    "presentation": "in the order of presentation",
    "runs": "in the order of the scanner runs",
    "table": "in the table's order",
}


def follows_paper(scores: Scores) -> bool:
    return bool(scores.provenance["options"].get("protocol") == "paper")


def beyond_names(scores: Scores) -> str:
    beyond = scores.provenance["options"]["beyond"]
    if isinstance(beyond, Mapping):
        return joined(f"{name}={value}" for name, value in beyond.items())
    names = dict.fromkeys([beyond] if isinstance(beyond, str) else beyond)
    return joined("the controls" if name == "controls" else name for name in names)


def rows_apart(gaps: pd.Series) -> str:
    return f"{span(gaps.astype(float), 0)} {'row' if gaps.max() == 1 else 'rows'}"


def _kinds_of_folds(scores: Scores) -> str:
    """What follows the word "folds", for all participants."""
    people, grouping = scores.tables["participants"], scores.provenance["grouping"]
    whole = (
        f'whole groups by "{grouping["groups"]}"'
        if grouping["groups"] and not grouping["splits_groups"]
        else ""
    )

    def described(kind: str, order: str) -> str:
        if kind == "splitter":
            return f"made by {scores.provenance['options']['cv']}"
        if kind == "runs":
            return "of whole scanner runs"
        if kind == "stories":
            return "of whole stories"
        if kind == "shuffled":
            return f"of {whole}, dealt at random" if whole else "shuffled over stimuli"
        return f"of {whole or scores.rows}, in unbroken stretches {ORDERS[order]}"

    return ", or for some participants ".join(dict.fromkeys(map(described, people.folds, people.order)))


def _held_out(scores: Scores) -> str:
    """The sentence for folds that the user gave, or else nothing."""
    people, test = scores.tables["participants"], scores.provenance["options"].get("test")
    if (people.folds != "given").any():
        return ""
    named = [test] if isinstance(test, str | int) else test if isinstance(test, list | tuple) else []
    names = f" ({joined(named)})" if 0 < len(named) <= 4 else ""
    return (
        f"Only the {span(people.n_tested.astype(float), 0)} {scores.rows} that were named{names} were tested, and "
        f"{span(people.n_inner_folds.astype(float), 0)} folds of the others chose the penalties."
    )


def _separation(scores: Scores) -> list[str]:
    """What else keeps test rows apart from training, in sentences."""
    people, found = scores.tables["participants"], []
    if people.gap.any():
        measured = "" if scores.provenance["options"]["gap"] else ", since neighbouring responses were alike"
        found.append(
            f"A gap of {rows_apart(people.gap)} on each side of a test fold was left out of training{measured}."
        )
    if people.n_withheld[people.gap == 0].any():
        found.append("Rows that shared a text or a group with a tested one were kept out of its training.")
    if people.running_text.any() and scores.rows == "stimuli":
        found.append(
            "Rows were taken for words of running text, so a word could recur in training, in another context."
        )
    if people.detrended.any():
        found.append(DETRENDED)
    if people.features_centred.any():
        within = "stories" if (people.folds == "stories").any() else "scanner runs"
        found.append(f"Features were centred within {within}, as the responses were.")
    return found


def fold_notes(scores: Scores) -> list[str]:
    grouping, options, people = (
        scores.provenance["grouping"],
        scores.provenance["options"],
        scores.tables["participants"],
    )
    notes = []
    if grouping["groups"] and grouping["splits_groups"]:
        notes.append(
            f'These folds split groups by "{grouping["groups"]}", so knowing the group alone scores above chance.'
        )
    elif not grouping["groups"] and scores.rows == "stimuli" and (people.folds != "splitter").all():
        notes.append('No groups were used. If stimuli share passages, add a "passage" column.')
    if grouping["splits_identical_texts"]:
        notes.append("The splitter put identical texts on both sides of a fold, which inflates the scores.")
    if scores.rows != "stimuli" and (people.folds == "splitter").all():
        notes.append(
            f"A splitter that puts neighbouring {scores.rows} on both sides of a fold inflates the scores."
        )
    return notes + _drift_notes(people, options["gap"])


def _drift_notes(people: pd.DataFrame, given_gap: int | None) -> list[str]:
    """What most participants' folds leave of the drift in their responses."""
    left = []
    narrow = people[~people.folds.isin(["runs", "stories", "given"]) & (2 * people.gap < people.reach)]
    if 2 * len(narrow) >= len(people):
        left.append(
            f"are alike up to {rows_apart(narrow.reach)} apart, but the gap is {rows_apart(narrow.gap)}"
        )
    if (people.trend & ~people.detrended).mean() >= 0.5:
        left.append("have a trend, which was left in")
    if (people.folds == "splitter").all():
        cause = "A splitter decides the folds alone."
    else:
        cause = "A wider gap would leave too little to train on." if given_gap is None else "--gap set this."
    return (
        [f"The responses {'; they '.join(left)}. {cause} Features that drift too will score too high."]
        if left
        else []
    )


def folds_method(scores: Scores) -> str:
    """A sentence or more."""
    people = scores.tables["participants"]
    outer, inner = (span(people[name].astype(float), 0) for name in ("n_folds", "n_inner_folds"))
    return " ".join(
        [
            _held_out(scores)
            or f"There were {outer} outer and {inner} inner folds {_kinds_of_folds(scores)}.",
            *_separation(scores),
        ]
    )


def grid_method(scores: Scores) -> str:
    if (alphas := scores.provenance["options"]["alphas"]) is not None:
        return joined(f"{alpha:g}" for alpha in np.unique(alphas))
    if follows_paper(scores):
        return "the powers of ten from 1e-6 to 10"
    return "15 values from 0.001 to 10,000 times the mean of the Gram diagonal"
