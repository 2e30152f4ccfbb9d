"""The tables of a decoding analysis."""

import numpy as np
import pandas as pd

from arcuate.analyses.decode import Decoders, Method
from arcuate.analyses.inference import (
    StimulusScores,
    comparison_table,
    score_table,
    summary_table,
    task_table,
)
from arcuate.analyses.references import Reference
from arcuate.analyses.representations import Representations
from arcuate.numerics.arrays import FloatArray
from arcuate.numerics.folds import fold_of_rows


def _by_stimulus(decoders: Decoders, method: Method) -> tuple[dict[str, FloatArray], dict[str, FloatArray]]:
    """Each metric with shape (n_representations, n_seen), and its chance level for each representation."""
    rank, accuracy, error, chance_error = (
        np.array([getattr(one, name) for one in decoders.decoded])
        for name in ("rank", "pairwise_accuracy", "squared_error", "chance_squared_error")
    )
    n_units, spread = np.array([(facts.n_units, facts.spread or np.nan) for facts in decoders.target_facts]).T
    # A stimulus far from the mean has a large error, but adds as much to the variance that scales the score.
    # So that part of its error is no noise in R², nor in the MSE of standardised units. No mean changes.
    total, chance_total = error.mean(axis=1, keepdims=True), chance_error.mean(axis=1, keepdims=True)
    relative = error + total * (1 - chance_error / np.where(chance_total > 0, chance_total, 1))
    values = {
        "pairwise_accuracy": accuracy,
        "rank": rank,
        "mse": (relative if method.standardize else error) / n_units[:, None],
        "r2": 1 - relative / spread[:, None],
    }
    chance = {
        "pairwise_accuracy": np.full(len(rank), 0.5),
        "rank": np.full(len(rank), (len(decoders.rows) - 1) / 2),
        "mse": chance_error.mean(axis=1) / n_units,
        "r2": 1 - chance_error.mean(axis=1) / spread,
    }
    return values, chance


def _stimulus_scores(
    everyone: list[Decoders], representations: Representations, method: Method, permuted: bool
) -> StimulusScores:
    shape = (len(everyone), len(representations), len(representations.stimuli))
    values: dict[str, FloatArray] = {}
    chance: dict[str, FloatArray] = {}
    for row, decoders in enumerate(everyone):
        own_values, own_chance = _by_stimulus(decoders, method)
        for metric in own_values:
            if not row:
                values[metric], chance[metric] = np.full(shape, np.nan), np.empty(shape[:2])
            values[metric][row][:, decoders.rows], chance[metric][row] = (
                own_values[metric],
                own_chance[metric],
            )
    n_folds = len(everyone[0].folds)
    same_groups = all(np.array_equal(one.grouping.codes, everyone[0].grouping.codes) for one in everyone)
    return StimulusScores(
        pd.DataFrame([decoders.label for decoders in everyone]),
        representations.labels,
        values,
        (everyone[0] if same_groups else method).grouping.codes,
        # Folds train on each other's stimuli, so their scores are not independent (Nadeau & Bengio, 2003).
        overlap=1 + n_folds / (n_folds - 1),
        null=np.stack([decoders.null for decoders in everyone], axis=1) if permuted else None,
        pool_runs=method.paper,
        chance=chance,
    )


def _repeated(labels: pd.DataFrame, times: np.ndarray, **columns: object) -> pd.DataFrame:
    """Each row of `labels` so many times, beside new columns. Categories keep a long table small."""
    texts = {
        name: pd.CategoricalDtype(labels[name].dropna().unique())
        for name in labels
        if labels[name].dtype.kind == "O"
    }
    return (
        labels.astype(texts)
        .take(np.repeat(np.arange(len(labels)), times))
        .reset_index(drop=True)
        .assign(**columns)
    )


def _penalties(
    everyone: list[Decoders], decoder_labels: pd.DataFrame
) -> tuple[pd.DataFrame, dict[str, list[float]]]:
    """The penalty of every outer fold; and for each decoder the median, and the share at each end of the grid."""
    chosen = [(one.alphas, decoders.alphas) for decoders in everyone for one in decoders.decoded]
    n_folds = np.array([len(places) for places, _ in chosen])
    alpha = np.concatenate([grid[places] for places, grid in chosen])
    lowest = np.concatenate([(places == 0) & (len(grid) > 1) for places, grid in chosen])
    highest = np.concatenate([(places == len(grid) - 1) & (len(grid) > 1) for places, grid in chosen])
    fold = np.concatenate([np.arange(count) for count in n_folds])
    table = _repeated(decoder_labels, n_folds, fold=fold, alpha=alpha, lowest=lowest, highest=highest)
    by_decoder = table.groupby(np.repeat(np.arange(len(chosen)), n_folds))
    shares = {f"share_{end}_alpha": by_decoder[end].mean().tolist() for end in ("lowest", "highest")}
    return table, {"alpha": by_decoder.alpha.median().tolist(), **shares}


def _ranks(
    everyone: list[Decoders], scored: StimulusScores, decoder_labels: pd.DataFrame, stimuli: pd.Index
) -> pd.DataFrame:
    n_sets, seen = len(scored.labels), ~np.isnan(scored.values["rank"])
    rows = np.concatenate([np.tile(decoders.rows, n_sets) for decoders in everyone])
    return _repeated(
        decoder_labels,
        seen.sum(axis=2).ravel(),
        stimulus=pd.Categorical.from_codes(rows, stimuli),
        fold=np.concatenate([np.tile(fold_of_rows(decoders.folds), n_sets) for decoders in everyone]),
        rank=scored.values["rank"][seen],
        pairwise_accuracy=scored.values["pairwise_accuracy"][seen],
    )


def decode_tables(
    everyone: list[Decoders],
    representations: Representations,
    method: Method,
    *,
    reference: Reference,
    permuted: bool,
) -> dict[str, pd.DataFrame]:
    scored = _stimulus_scores(everyone, representations, method, permuted)
    scores = score_table(scored)
    decoder_labels = scores[[*scored.recordings, *scored.labels]]
    penalties, columns = _penalties(everyone, decoder_labels)
    if method.paper:
        columns["variance_kept"] = [
            facts.variance_kept for decoders in everyone for facts in decoders.target_facts
        ]
    return {
        "scores": scores.assign(
            **columns, n_stimuli=np.repeat([len(one.rows) for one in everyone], len(representations))
        ),
        "summary": summary_table(scored, method.seed),
        "comparisons": comparison_table(scored, reference),
        "tasks": task_table(scored),
        "ranks": _ranks(everyone, scored, decoder_labels, representations.stimuli.index),
        "penalties": penalties,
        "participants": pd.DataFrame([decoders.label | decoders.counts for decoders in everyone]),
        "stimuli": representations.stimuli.reset_index(),
    }


def fold_facts(everyone: list[Decoders], method: Method) -> dict[str, object]:
    """How the stimuli were split, for the report."""
    first = everyone[0]
    return {
        "outer": len(first.folds),
        "inner": len(first.folds[0].inner_tests),
        "groups": first.grouping.name,
        "n_groups": len(np.unique(first.grouping.codes)),
        "groups_split": any(one.splits(one.grouping.codes) for one in everyone),
        "identical_texts_split": any(one.splits(method.grouping.texts) for one in everyone),
    }
