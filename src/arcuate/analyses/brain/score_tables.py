"""The tables that every analysis of models against brains gives: means, intervals, p-values and comparisons."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from arcuate.analyses.brain.inference import Contrast, StimulusScores
from arcuate.analyses.brain.layer_choice import at_chosen_layers, others_scores, selection_factors
from arcuate.analyses.brain.leads import lead_table
from arcuate.analyses.brain.options import BrainOptions
from arcuate.analyses.references import candidates, nearest, without_layer
from arcuate.analyses.representations import are_controls, are_final
from arcuate.analyses.steps import Reference
from arcuate.numerics.arrays import FloatArray, IntArray
from arcuate.numerics.intervals import bootstrap_interval, estimate, sampling_noise
from arcuate.numerics.multiplicity import max_t
from arcuate.numerics.permutation import holm, permutation_p
from arcuate.options import as_names

P_COLUMNS = ["p", "p_holm", "p_final", "p_sweep", "p_these_participants"]
# What a metric can be, where an interval is cut. R² only has an upper end.
RANGES = {
    "r": (-1, 1),
    "rho": (-1, 1),
    "pairwise_accuracy": (0, 1),
    "rank": (0, np.inf),
    "mse": (0, np.inf),
    "unique_r2": (-np.inf, np.inf),
}


def score_tables(
    scored: StimulusScores,
    options: BrainOptions,
    merits: FloatArray | None = None,
    passed_over: np.ndarray | None = None,
) -> dict[str, pd.DataFrame]:
    """`merits` choose the best layers, as in `at_chosen_layers`; by default the other participants' scores do.

    Representations that are marked in `passed_over` are chosen only where a model has no others.
    """
    reference, seed, controls = options.reference, options.seed, are_controls(scored.labels)
    models = scored.select(~controls)
    tables = {
        "scores": score_table(models),
        "summary": summary_table(models, seed),
        "comparisons": comparison_table(models, reference),
        "tasks": task_table(models, as_names(options.pool_tasks)),
    }
    tables |= {
        name: pd.DataFrame()
        for name in ("best", "best_comparisons", "best_layers", "controls", "control_comparisons", "shuffled")
    }
    by_others = merits is None
    merits, fair = others_scores(scored) if merits is None else merits, scored
    if merits is not None and passed_over is not None:
        merits = merits - (np.ptp(merits) + 1) * passed_over[:, None]
    if (
        merits is not None
        and "layer" in models.labels
        and models.labels.groupby("model").layer.nunique().max() > 1
    ):
        best, tables["best_layers"] = at_chosen_layers(models, merits[:, ~controls])
        fair = at_chosen_layers(scored, merits)[0] if controls.any() else best
        if by_others:
            best = replace(best, selection=selection_factors(models))
            fair = replace(fair, selection=selection_factors(scored))
        tables["best"] = summary_table(best, seed)
        tables["best_comparisons"] = comparison_table(best, without_layer(reference, models.labels))
    if controls.any():
        tables["controls"] = summary_table(replace(scored.select(controls), null=None), seed)
        tables["control_comparisons"] = control_table(scored)
    return tables | {"leads": lead_table(fair)}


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
    tables, nulls, loadings = [], [], []
    for region, people in scored.sites():
        columns: dict[str, Any] = {"n_participants": len(people), "n_runs": [len(rows) for rows in runs]}
        for metric in scored.values:
            contrasts = [scored.contrast(metric, people, [(1, cell)]) for cell in cells.index]
            found = [contrast.estimate() for contrast in contrasts]
            columns[metric] = [result.mean for result in found]
            ends = np.clip([(result.low, result.high) for result in found], *RANGES.get(metric, (-np.inf, 1)))
            columns[f"{metric}_low"], columns[f"{metric}_high"] = ends.T
            if metric in scored.chance:
                columns[f"chance_{metric}"] = [
                    scored.chance[metric][np.ix_(people, rows)].mean() for rows in runs
                ]
            if metric == headline:
                leads = [
                    contrast.less(scored.chance[metric][np.ix_(people, rows)].mean(axis=1))
                    for contrast, rows in zip(contrasts, runs, strict=True)
                ]
                loadings += [lead.loadings() for lead in leads] if "lag" in region else []
                against_chance = {
                    "p_chance": [lead.estimate().p for lead in leads],
                    "p_these_participants": [lead.in_these_participants().p for lead in leads],
                }
            if metric == "unique_r2":
                against_chance["p_unique"] = [result.p for result in found]
            if scored.pool_runs:
                pooled = [
                    bootstrap_interval(scored.pooled(metric, people, cell).ravel(), seed)
                    for cell in cells.index
                ]
                columns[f"{metric}_paper_low"], columns[f"{metric}_paper_high"] = np.transpose(pooled)
        tables.append(_labelled(region, cells, pd.DataFrame(columns | against_chance)))
        if scored.null is not None:
            over_people = scored.null[:, people].mean(axis=1)
            nulls += [over_people[:, rows].mean(axis=1) for rows in runs]
    summary = pd.concat(tables, ignore_index=True)
    if loadings:
        summary["p_sweep"] = _over_sweep(summary.p_chance, loadings, [summary.model], summary)
    if nulls:
        null, observed = np.transpose(nulls), summary[headline].to_numpy()
        summary["p"] = _p(null, observed)
        summary["p_familywise"] = _p(np.fmax.reduce(null, axis=1, keepdims=True), observed)
    return summary


def _over_sweep(
    p: pd.Series, loadings: list[FloatArray], families: list[pd.Series], table: pd.DataFrame
) -> FloatArray:
    """Max-t within each family and region, over its layers, steps and lags; and Bonferroni over the regions."""
    regions, corrected = table.get("region", pd.Series("", table.index)), np.full(len(p), np.nan)
    for members in p.groupby([*families, regions]).indices.values():
        weights = [loadings[member] for member in members]
        # Lags that different participants have share no sources.
        alike = len({len(row) for row in weights}) == 1
        found = max_t(p.to_numpy()[members], np.stack(weights)) if alike else holm(p.to_numpy()[members])
        corrected[members] = np.minimum(regions.nunique() * found, 1)
    return corrected


def _labelled(region: dict[str, Any], *parts: pd.DataFrame) -> pd.DataFrame:
    table = pd.concat([part.reset_index(drop=True) for part in parts], axis=1)
    return table.assign(**region)[[*region, *table.columns]]


def _difference(
    scored: StimulusScores, metric: str, people: IntArray, pairs: list[tuple[int, int]]
) -> tuple[dict[str, Any], Contrast]:
    """The mean, over `pairs`, of one cell's score less another's."""
    share = 1 / len(pairs)
    terms = [term for cell, other in pairs for term in [(share, cell), (-share, other)]]
    contrast = scored.contrast(metric, people, terms)
    row = {"metric": metric, "n_runs": sum(len(scored.cells[1][cell]) for cell, _ in pairs)}
    row |= vars(contrast.estimate()) | {"p_these_participants": contrast.in_these_participants().p}
    if scored.pool_runs:
        changes = [
            scored.pooled(metric, people, cell)
            - scored.pooled(metric, people, other).mean(axis=1, keepdims=True)
            for cell, other in pairs
        ]
        samples = np.concatenate(changes, axis=None)
        test = estimate(float(samples.mean()), [sampling_noise(samples)])
        row |= {"paper_t": test.t, "paper_df": test.df, "paper_p": test.p}
    return row, contrast


def _differences(
    scored: StimulusScores,
    labels: pd.DataFrame,
    contrasts: list[list[tuple[int, int]]],
    claims: Sequence[int] | None = None,
) -> pd.DataFrame:
    """A row for each region, metric and contrast. Contrasts that share a code of `claims` are corrected together."""
    if not contrasts:
        return pd.DataFrame(columns=[*labels, "reference", "metric", "difference", "low", "high", *P_COLUMNS])
    cells = scored.cells[0]
    others = cells.iloc[[pairs[0][1] for pairs in contrasts]].drop(
        columns=["depth", "task", "pretrained", "control"], errors="ignore"
    )
    others = (
        others.dropna(axis=1, how="all")
        .add_prefix("reference_")
        .rename(columns={"reference_model": "reference"})
    )
    families = np.zeros(len(contrasts), dtype=int) if claims is None else np.array(claims)
    final = are_final(cells)[[pairs[0][0] for pairs in contrasts]]
    is_swept, tables, loadings = not final.all() or "lag" in scored.recordings, [], []
    for (region, people), metric in product(scored.sites(), scored.values):
        rows, found = zip(*(_difference(scored, metric, people, pairs) for pairs in contrasts), strict=True)
        loadings += [contrast.loadings() for contrast in found] if is_swept else []
        tables.append(
            _labelled(region, labels, others, pd.DataFrame(rows).assign(family=families, final=final))
        )
    table = pd.concat(tables, ignore_index=True).rename(columns={"mean": "difference"})
    swept = _over_sweep(table.p, loadings, [table.family, table.metric], table) if is_swept else np.nan
    return _corrected(table.assign(p_sweep=swept))


def _corrected(table: pd.DataFrame) -> pd.DataFrame:
    """Holm's correction within each metric: over all rows, and over each claim's last layers and steps."""

    def by_holm(p: pd.Series, *keys: str) -> pd.Series:
        return p.groupby([table[key] for key in keys]).transform(lambda own: holm(own.to_numpy()))

    table = table.assign(
        p_holm=by_holm(table.p, "metric"),
        p_final=by_holm(table.p.where(table.final), "metric", "family"),
        p_these_participants=by_holm(table.p_these_participants.where(table.final), "metric", "family"),
    )
    names = [name for name in table if name not in ("family", "final", *P_COLUMNS[1:])]
    after_p = names.index("p") + 1
    return table[[*names[:after_p], *P_COLUMNS[1:], *names[after_p:]]]


def comparison_table(scored: StimulusScores, reference: Reference) -> pd.DataFrame:
    """Each cell less its reference."""
    cells = scored.cells[0]
    pairs = [pair for pair in enumerate(nearest(cells, candidates(cells, reference))) if pair[0] != pair[1]]
    return _differences(scored, cells.iloc[[cell for cell, _ in pairs]], [[pair] for pair in pairs])


def between_table(scored: StimulusScores, references: Sequence[str]) -> pd.DataFrame:
    """Each cell of the other models less the nearest cell of each of these."""
    cells = scored.cells[0]
    others = cells.index[~cells.model.isin(references)]
    matches = [nearest(cells, cells[cells.model == model]) for model in references]
    pairs = [(cell, match[cell]) for match in matches for cell in others]
    return _differences(scored, cells.iloc[[cell for cell, _ in pairs]], [[pair] for pair in pairs])


def control_table(scored: StimulusScores) -> pd.DataFrame:
    """Each cell less each control."""
    cells = scored.cells[0]
    controls = are_controls(cells)
    pairs = [(cell, control) for control in cells.index[controls] for cell in cells.index[~controls]]
    labels = cells.drop(columns="control").iloc[[cell for cell, _ in pairs]]
    # To be ahead of every control is to pass each test, which needs no correction over the controls.
    table = _differences(scored, labels, [[pair] for pair in pairs], [control for _, control in pairs])
    # A control has too few units for its MSE to be on a model's scale.
    return table[table.difference.notna() & (table.metric != "mse")].reset_index(drop=True)


def task_table(scored: StimulusScores, pool_tasks: Sequence[str]) -> pd.DataFrame:
    """Each fine-tuned model's last step against its step 0 and against every model that was not fine-tuned.

    Each baseline is a claim of its own, and so is the mean of `pool_tasks` against step 0.
    """
    cells = scored.cells[0]
    steps = cells["step"].astype(float) if "step" in cells else pd.Series(np.nan, cells.index)
    finals = (steps > 0) & (steps == steps.groupby(cells.model).transform("max"))
    starts = cells[steps == 0]
    others = [starts, *(model for _, model in cells[steps.isna()].groupby("model", sort=False))]
    matches = [nearest(cells, other) for other in others if len(other) and finals.any()]
    contrasts = [[(cell, match[cell])] for match in matches for cell in cells.index[finals]]
    labels = [cells.iloc[[pairs[0][0] for pairs in contrasts]]]
    claims = np.arange(len(matches)).repeat(finals.sum()).tolist()
    pooled = cells[finals & cells.model.isin(list(pool_tasks))]
    alike = list(cells.columns.difference(["model", "task"]))
    for _, tasks in pooled.groupby(alike, dropna=False, sort=False) if len(starts) else []:
        if len(tasks) > 1:
            contrasts.append([(cell, matches[0][cell]) for cell in tasks.index])
            name = f"{' + '.join(tasks.model)}, pooled"
            labels.append(tasks.iloc[:1].assign(**dict.fromkeys({"model", "task"} & set(cells), name)))
            claims.append(len(matches))
    return _differences(scored, pd.concat(labels), contrasts, claims)
