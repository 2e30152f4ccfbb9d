"""The tables that every analysis of models against brains gives: means, intervals, p-values and comparisons."""

from dataclasses import asdict, replace
from typing import Any

import numpy as np
import pandas as pd

from arcuate.analyses.inference import StimulusScores
from arcuate.analyses.layer_choice import at_chosen_layers, others_scores
from arcuate.analyses.references import Reference, candidates, nearest, without_layer
from arcuate.analyses.representations import are_controls
from arcuate.numerics.arrays import FloatArray, IntArray
from arcuate.numerics.intervals import bootstrap_interval, estimate, sampling_noise
from arcuate.numerics.permutation import holm, permutation_p

UNDERSTANDING_TASKS = ("sst2", "mnli", "qqp", "squad2")
# What a metric can be, where an interval is cut. Correlations and R² only have an upper end that matters.
RANGES = {
    "pairwise_accuracy": (0, 1),
    "rank": (0, np.inf),
    "mse": (0, np.inf),
    "unique_r2": (-np.inf, np.inf),
}
POOLED_TASKS = "understanding tasks, pooled"


def score_tables(
    scored: StimulusScores, reference: Reference, seed: int, merits: FloatArray | None = None
) -> dict[str, pd.DataFrame]:
    """`merits` choose the best layers, as in `at_chosen_layers`; by default the other participants' scores do."""
    controls = are_controls(scored.labels)
    models = scored.select(~controls)
    tables = {
        "scores": score_table(models),
        "summary": summary_table(models, seed),
        "comparisons": comparison_table(models, reference),
        "tasks": task_table(models),
    }
    tables |= {
        name: pd.DataFrame()
        for name in ("best", "best_comparisons", "best_layers", "controls", "control_comparisons")
    }
    merits = others_scores(models) if merits is None else merits[:, ~controls]
    if (
        merits is not None
        and "layer" in models.labels
        and models.labels.groupby("model").layer.nunique().max() > 1
    ):
        best, tables["best_layers"] = at_chosen_layers(models, merits)
        tables["best"] = summary_table(best, seed)
        tables["best_comparisons"] = comparison_table(best, without_layer(reference, models.labels))
    if controls.any():
        tables["controls"] = summary_table(replace(scored.select(controls), null=None), seed)
        tables["control_comparisons"] = control_table(scored)
    return tables


def score_table(scored: StimulusScores) -> pd.DataFrame:
    """A row for each recording and representation."""
    columns = {metric: means.ravel() for metric, means in scored.means.items()}
    columns |= {f"chance_{metric}": levels.ravel() for metric, levels in scored.chance.items()}
    if scored.null is not None:
        columns["p"] = _p(scored.null, next(iter(scored.means.values()))).ravel()
    return scored.recordings.merge(scored.labels, how="cross").assign(**columns)


def _p(null: FloatArray, observed: FloatArray) -> FloatArray:
    return permutation_p(null, observed) if len(null) else np.full(observed.shape, np.nan)


def summary_table(scored: StimulusScores, seed: int) -> pd.DataFrame:
    """A row for each region and cell: the mean over participants and runs, with its interval."""
    cells, runs = scored.cells
    headline = next(iter(scored.means))
    tables, nulls = [], []
    for region, people in scored.regions():
        columns: dict[str, Any] = {"n_participants": len(people), "n_runs": [len(rows) for rows in runs]}
        for metric in scored.values:
            found = [scored.estimate(metric, people, [(1, cell)]) for cell in cells.index]
            columns[metric] = [one.mean for one in found]
            ends = np.clip([(one.low, one.high) for one in found], *RANGES.get(metric, (-np.inf, 1)))
            columns[f"{metric}_low"], columns[f"{metric}_high"] = ends.T
            if metric in scored.chance:
                columns[f"chance_{metric}"] = [
                    scored.chance[metric][np.ix_(people, rows)].mean() for rows in runs
                ]
            if scored.pool_runs:
                pooled = [
                    bootstrap_interval(scored.pooled(metric, people, cell).ravel(), seed)
                    for cell in cells.index
                ]
                columns[f"{metric}_paper_low"], columns[f"{metric}_paper_high"] = np.transpose(pooled)
        tables.append(_labelled(region, cells, pd.DataFrame(columns)))
        if scored.null is not None:
            over_people = scored.null[:, people].mean(axis=1)
            nulls += [over_people[:, rows].mean(axis=1) for rows in runs]
    summary = pd.concat(tables, ignore_index=True)
    if nulls:
        null, observed = np.transpose(nulls), summary[headline].to_numpy()
        summary["p"] = _p(null, observed)
        summary["p_familywise"] = _p(np.fmax.reduce(null, axis=1, keepdims=True), observed)
    return summary


def _labelled(region: dict[str, str], *parts: pd.DataFrame) -> pd.DataFrame:
    table = pd.concat([part.reset_index(drop=True) for part in parts], axis=1)
    return table.assign(**region)[[*region, *table.columns]]


def _difference(
    scored: StimulusScores, metric: str, people: IntArray, pairs: list[tuple[int, int]]
) -> dict[str, Any]:
    """The mean, over `pairs`, of one cell's score less another's."""
    share = 1 / len(pairs)
    terms = [term for cell, other in pairs for term in [(share, cell), (-share, other)]]
    row = {"metric": metric, "n_runs": sum(len(scored.cells[1][cell]) for cell, _ in pairs)}
    row |= asdict(scored.estimate(metric, people, terms))
    if scored.pool_runs:
        changes = [
            scored.pooled(metric, people, cell)
            - scored.pooled(metric, people, other).mean(axis=1, keepdims=True)
            for cell, other in pairs
        ]
        samples = np.concatenate(changes, axis=None)
        test = estimate(float(samples.mean()), [sampling_noise(samples)])
        row |= {"paper_t": test.t, "paper_df": test.df, "paper_p": test.p}
    return row


def _differences(
    scored: StimulusScores, labels: pd.DataFrame, contrasts: list[list[tuple[int, int]]]
) -> pd.DataFrame:
    """A row for each region, metric and contrast, with Holm's correction within each metric."""
    if not contrasts:
        return pd.DataFrame(
            columns=[*labels, "reference", "metric", "difference", "low", "high", "p", "p_holm"]
        )
    cells = scored.cells[0]
    others = cells.iloc[[pairs[0][1] for pairs in contrasts]].drop(
        columns=["depth", "task", "pretrained", "control"], errors="ignore"
    )
    others = (
        others.dropna(axis=1, how="all")
        .add_prefix("reference_")
        .rename(columns={"reference_model": "reference"})
    )
    tables = [
        _labelled(
            region,
            labels,
            others,
            pd.DataFrame([_difference(scored, metric, people, pairs) for pairs in contrasts]),
        )
        for region, people in scored.regions()
        for metric in scored.values
    ]
    table = pd.concat(tables, ignore_index=True).rename(columns={"mean": "difference"})
    corrected = table.groupby("metric").p.transform(lambda p: holm(p.to_numpy()))
    table.insert(table.columns.get_loc("p") + 1, "p_holm", corrected)
    return table


def comparison_table(scored: StimulusScores, reference: Reference) -> pd.DataFrame:
    """Each cell less its reference."""
    cells = scored.cells[0]
    pairs = [pair for pair in enumerate(nearest(cells, candidates(cells, reference))) if pair[0] != pair[1]]
    return _differences(scored, cells.iloc[[cell for cell, _ in pairs]], [[pair] for pair in pairs])


def control_table(scored: StimulusScores) -> pd.DataFrame:
    """Each cell less each control."""
    cells = scored.cells[0]
    controls = are_controls(cells)
    pairs = [(cell, control) for control in cells.index[controls] for cell in cells.index[~controls]]
    labels = cells.drop(columns="control").iloc[[cell for cell, _ in pairs]]
    table = _differences(scored, labels, [[pair] for pair in pairs])
    # A control has too few units for its MSE to be on a model's scale.
    return table[table.difference.notna() & (table.metric != "mse")].reset_index(drop=True)


def task_table(scored: StimulusScores) -> pd.DataFrame:
    """Each fine-tuned model's last step against its step 0 and against every model that was not fine-tuned.

    The understanding tasks are also pooled, against step 0.
    """
    cells = scored.cells[0]
    steps = cells["step"].astype(float) if "step" in cells else pd.Series(np.nan, cells.index)
    finals = (steps > 0) & (steps == steps.groupby(cells.model).transform("max"))
    starts = cells[steps == 0]
    others = [starts, *(model for _, model in cells[steps.isna()].groupby("model", sort=False))]
    matches = [nearest(cells, other) for other in others if len(other) and finals.any()]
    contrasts = [[(cell, match[cell])] for match in matches for cell in cells.index[finals]]
    labels = [cells.iloc[[pairs[0][0] for pairs in contrasts]]]
    understanding = cells[finals & cells.get("task", cells.model).isin(UNDERSTANDING_TASKS)]
    alike = list(cells.columns.difference(["model", "task"]))
    for _, tasks in understanding.groupby(alike, dropna=False, sort=False) if len(starts) else []:
        if len(tasks) > 1:
            contrasts.append([(cell, matches[0][cell]) for cell in tasks.index])
            labels.append(
                tasks.iloc[:1].assign(**dict.fromkeys({"model", "task"} & set(cells), POOLED_TASKS))
            )
    return _differences(scored, pd.concat(labels), contrasts)
