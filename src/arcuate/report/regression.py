"""What the reports of decoding and encoding say of their folds and penalties."""

import numpy as np

from arcuate.report.phrases import joined
from arcuate.report.scores import Scores


def follows_paper(scores: Scores) -> bool:
    return bool(scores.provenance["options"].get("protocol") == "paper")


def fold_notes(scores: Scores) -> list[str]:
    grouping, cv = scores.provenance["grouping"], scores.provenance["options"]["cv"]
    if grouping["groups"] and not grouping["splits_groups"]:
        note = f'Folds hold out whole groups by "{grouping["groups"]}" ({grouping["n_groups"]} groups).'
    elif grouping["groups"]:
        note = f'These folds split groups by "{grouping["groups"]}", so knowing the group alone scores above chance.'
    elif not isinstance(cv, int | np.integer):
        note = f"The folds are those of {cv}."
    else:
        kind = "shuffled" if follows_paper(scores) else "unbroken blocks of the table"
        note = f'No groups were used, so folds are {kind}. If stimuli share passages, add a "passage" column.'
    notes = [note]
    if grouping["splits_identical_texts"]:
        notes.append("The splitter put identical texts on both sides of a fold, which inflates the scores.")
    if grouping["n_withheld"]:
        notes.append(
            f"Texts that recur in several groups were kept out of training where they were tested: up to "
            f"{grouping['n_withheld']:,} rows in a fold."
        )
    return notes


def folds_method(scores: Scores) -> str:
    grouping, cv = scores.provenance["grouping"], scores.provenance["options"]["cv"]
    if not isinstance(cv, int | np.integer):
        split = f"made by {cv}"
    elif grouping["groups"] and not grouping["splits_groups"]:
        split = f"of whole groups by {grouping['groups']}, dealt at random"
    else:
        split = "shuffled over stimuli" if follows_paper(scores) else "of consecutive stimuli"
    return f"{grouping['n_folds']} outer and {grouping['n_inner_folds']} inner folds {split}"


def grid_method(scores: Scores) -> str:
    if (alphas := scores.provenance["options"]["alphas"]) is not None:
        return joined(f"{alpha:g}" for alpha in np.unique(alphas))
    if follows_paper(scores):
        return "the powers of ten from 1e-6 to 10"
    return "15 values from 0.001 to 10,000 times the mean of the Gram diagonal"
