"""A readout's scores, with their intervals and comparisons. Groups of stimuli are the independent units."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from arcuate.analyses.classify.task import ReadoutTask
from arcuate.analyses.references import candidates, nearest
from arcuate.analyses.representations import are_controls
from arcuate.analyses.steps import Reference
from arcuate.errors import InputError
from arcuate.numerics.arrays import FloatArray
from arcuate.numerics.encoding import VoxelScores
from arcuate.numerics.intervals import (
    Estimate,
    Noise,
    estimate,
    group_deviations,
    sampling_noise,
    stimulus_noise,
)
from arcuate.numerics.permutation import holm, permutation_p
from arcuate.numerics.proportions import Proportion
from arcuate.numerics.readout import chosen_classes

DIFFERENCE = ["difference", "low", "high", "p"]


class Readout(NamedTuple):
    """`scores` are for the true labels, and then for each shuffle. The rest is about the true ones.

    `shares` has an entry for each tested row, and their mean is the score. `second` is the balanced accuracy or R².
    """

    scores: FloatArray
    shares: FloatArray
    predicted: Any
    second: float


def scored(task: ReadoutTask, labels: FloatArray, predictions: FloatArray) -> Readout:
    """`labels` has shape (n_sets, n_rows), and `predictions` a further axis of columns."""
    if task.classes:
        predicted, true = chosen_classes(predictions[:, task.tested]), labels[:, task.tested]
        hits = (predicted == true).astype(float)
        return Readout(
            hits.mean(axis=1), hits[0], predicted[0], pd.Series(hits[0]).groupby(true[0]).mean().mean()
        )
    # In these units, the scores' bounds on rounding hold for any label.
    centre, spread = labels[0].mean(), labels[0].std()
    fitted = VoxelScores((predictions[..., 0].T - centre) / spread, (labels.T - centre) / spread, task.folds)
    shares = fitted.by_stimulus(np.eye(1, len(labels))[0], np.zeros(1, dtype=int))[0, 0]
    return Readout(fitted.r, shares[task.tested], predictions[0, task.tested, 0], float(fitted.r2[0]))


def _noise(shares: FloatArray, task: ReadoutTask) -> Noise:
    return stimulus_noise(group_deviations(shares[None], task.groups[task.tested]), task.overlap)


def _score(readout: Readout, task: ReadoutTask) -> dict[str, float]:
    """p is that of being above chance, doubled so that it agrees with the interval."""
    score, noise, count = float(readout.scores[0]), _noise(readout.shares, task), len(readout.shares)
    if not task.classes:
        found = estimate(score, [noise])
        ends = {"low": max(found.low, -1), "high": min(found.high, 1)}
        return {"r": score, **ends, "r2": readout.second, "chance": 0.0, "p": found.p if score > 0 else 1.0}
    chance = np.bincount(task.values[task.tested]).max() / count
    share = Proportion.of(score, noise.variance, noise.df, noise.df + 1, count)
    low, high = map(float, share.interval())
    p = min(2 * float(share.p_above(chance)), 1.0)
    return {
        "accuracy": score,
        "low": low,
        "high": high,
        "balanced_accuracy": readout.second,
        "chance": chance,
        "p": p,
    }


def _difference(readout: Readout, others: Sequence[Readout], task: ReadoutTask) -> list[float]:
    """Against the mean of the others, which are draws of one baseline."""
    shares = readout.shares - np.mean([other.shares for other in others], axis=0)
    draws = sampling_noise(np.array([other.scores[0] for other in others]))
    found: Estimate = estimate(float(shares.mean()), [_noise(shares, task), draws])
    return [found.mean, found.low, found.high, found.p]


def _corrected(table: pd.DataFrame, *family: str) -> pd.DataFrame:
    corrected = table.groupby(list(family)).p.transform(lambda p_values: holm(p_values.to_numpy(dtype=float)))
    return table.assign(p_familywise=corrected)


def readout_tables(
    labels: pd.DataFrame,
    readouts: Sequence[Readout],
    task: ReadoutTask,
    stimuli: pd.Index,
    baselines: Mapping[str, Mapping[str, str]],
    reference: Reference,
) -> dict[str, pd.DataFrame]:
    is_control = are_controls(labels)
    models, controls = (labels[mask].dropna(axis=1, how="all") for mask in (~is_control, is_control))
    scores = pd.DataFrame([_score(readout, task) for readout in readouts]).assign(
        n_stimuli=int(task.tested.sum())
    )
    of_models = _corrected(models.join(scores), "model")
    if len(readouts[0].scores) > 1:
        for _, numbers in of_models.groupby("model").groups.items():
            every = np.stack([readouts[number].scores for number in numbers], axis=1)
            of_models.loc[numbers, "p_permutation"] = permutation_p(every[1:], every[0])
            largest = every[1:].max(axis=1, keepdims=True)
            of_models.loc[numbers, "p_permutation_familywise"] = permutation_p(largest, every[0])
            of_models.loc[numbers, "shuffled"] = every[1:].mean(axis=0)
    return {
        "scores": of_models,
        "controls": (controls if len(controls) else models.iloc[:0].assign(control=""))
        .join(scores)
        .reset_index(drop=True),
        "control_comparisons": _against_baselines(models, controls, readouts, task, baselines),
        "comparisons": _against_reference(models, readouts, task, reference),
        "predictions": _predictions(models, readouts, task, stimuli),
    }


def _against_baselines(
    models: pd.DataFrame,
    controls: pd.DataFrame,
    readouts: Sequence[Readout],
    task: ReadoutTask,
    baselines: Mapping[str, Mapping[str, str]],
) -> pd.DataFrame:
    """Each draw stands at its best layer or head, since a trained head has no counterpart among random ones."""
    best: dict[Any, list[Readout]] = {}
    if len(controls):
        scores = pd.Series([readouts[number].scores[0] for number in controls.index], controls.index)
        draws = [controls[name] for name in ("model", "run") if name in controls]
        for number in scores.groupby(draws, dropna=False).idxmax():
            best.setdefault(controls.model[number], []).append(readouts[number])
    numbers, rows = [], []
    for number, model in zip(models.index, models.model, strict=True):
        for kind, name in baselines[model].items():
            level = np.mean([readout.scores[0] for readout in best[name]])
            numbers.append(number)
            rows.append([kind, level, *_difference(readouts[number], best[name], task)])
    found = pd.DataFrame(rows, columns=["control", "control_score", *DIFFERENCE])
    return _corrected(models.loc[numbers].reset_index(drop=True).join(found), "model", "control")


def _against_reference(
    models: pd.DataFrame, readouts: Sequence[Readout], task: ReadoutTask, reference: Reference
) -> pd.DataFrame:
    among = candidates(models, reference)
    others = models.drop(index=among.index)
    if reference and others.empty:
        raise InputError(
            "--reference leaves nothing to compare with it. Add a model or layers, or leave it out."
        )
    matches = pd.Series(nearest(models, among), models.index)[others.index]
    rows = [
        _difference(readouts[number], [readouts[match]], task)
        for number, match in zip(matches.index, matches, strict=True)
    ]
    theirs = models.loc[matches].add_prefix("reference_").rename(columns={"reference_model": "reference"})
    parts = [others, theirs, pd.DataFrame(rows, columns=DIFFERENCE)]
    return _corrected(pd.concat([part.reset_index(drop=True) for part in parts], axis=1), "model")


def _predictions(
    models: pd.DataFrame, readouts: Sequence[Readout], task: ReadoutTask, stimuli: pd.Index
) -> pd.DataFrame:
    def named(values: Any) -> Any:
        return np.array(task.classes, dtype=object)[values] if task.classes else values

    tested, count = np.flatnonzero(task.tested), len(models)
    return (
        models.loc[models.index.repeat(len(tested))]
        .reset_index(drop=True)
        .assign(
            stimulus=np.tile(stimuli[task.rows[tested]], count),
            fold=np.tile(task.fold_numbers[tested] + 1, count),
            observed=np.tile(named(task.values[tested]), count),
            predicted=named(np.concatenate([readouts[number].predicted for number in models.index])),
        )
    )
