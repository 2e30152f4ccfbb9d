"""What an analysis of models against brains found, in words, and what a reader must know of it."""

from typing import Any

import pandas as pd

from arcuate.errors import listed
from arcuate.report.phrases import counted, interval, joined, number, p_clause, span
from arcuate.report.scores import Scores

MOST_FINDINGS = 3
ALPHA = 0.05
TASK_ALPHA = 0.01


def _standing(row: dict[str, Any], metric: str) -> str:
    if pd.isna(row[metric]):
        return "cannot be scored"
    above = row[f"{metric}_low"] > row[f"chance_{metric}"] if pd.isna(row.get("p")) else row["p"] <= ALPHA
    return "scores above chance" if above else "cannot be told from chance"


def _score_findings(scores: Scores, table: pd.DataFrame, where: str = "") -> list[str]:
    headline, rows = scores.metrics[0], table.to_dict("records")
    name, decimals = headline.column, headline.decimals
    if len(rows) > MOST_FINDINGS:
        above = sum(_standing(row, name) == "scores above chance" for row in rows)
        return [
            f"{'At the best layers, ' + headline.phrase if where else headline.name} is {span(table[name], decimals)}, "
            f"and {above or 'none'} of the {len(rows)} scores {'is' if above < 2 else 'are'} above chance."
        ]
    return [
        f"{scores.describe(row)}{where} {_standing(row, name)}: {headline.phrase} "
        f"{number(row[name], decimals)}, 95% interval "
        f"{interval(row[f'{name}_low'], row[f'{name}_high'], decimals)}"
        + ("." if pd.isna(row.get("p")) else f", permutation {p_clause(row['p'])}.")
        for row in rows
    ]


def _difference_findings(scores: Scores, table: pd.DataFrame, alpha: float) -> list[str]:
    headline = scores.metrics[0]
    rows = table[table.metric == headline.column]
    clear = rows[rows.p_holm < alpha].sort_values("p_holm", kind="stable")
    shown = rows if len(rows) <= 2 else clear.head(MOST_FINDINGS)
    findings = [
        f"Of {len(rows):,} comparisons in {headline.phrase}, {len(clear) or 'none'} "
        f"{'shows' if len(clear) < 2 else 'show'} a difference at α = {alpha} after Holm's correction."
    ] * (len(rows) > 2)
    for row in shown.to_dict("records"):
        direction = "scores higher than" if row["difference"] > 0 else "scores lower than"
        findings.append(
            f"{scores.describe(row)} {direction if row['p_holm'] < alpha else 'cannot be told apart from'} "
            f"{scores.describe(row, prefix='reference_')} at α = {alpha}: difference "
            f"{number(row['difference'], headline.decimals)}, 95% interval "
            f"{interval(row['low'], row['high'], headline.decimals)}, Holm's {p_clause(row['p_holm'])}."
        )
    return findings


def _control_findings(scores: Scores) -> list[str]:
    table, headline = scores.tables["control_comparisons"], scores.metrics[0]
    if table.empty:
        return []
    rows = scores.last(table[table.metric == headline.column], "layer", "step")
    shown = joined(
        f"{name.removesuffix(' (control)')} {span(levels, headline.decimals)}"
        for name, levels in scores.tables["controls"].groupby("model", sort=False)[headline.column]
    )
    ahead = (
        ((rows.p_holm < ALPHA) & (rows.difference > 0))
        .groupby([rows[name] for name in scores.labels], dropna=False)
        .all()
    )
    verdict = f"Of the {len(ahead)} final scores, {ahead.sum() or 'none'}" if len(ahead) > 1 else "The model"
    verb = "is not" if len(ahead) == 1 and not ahead.all() else "is" if ahead.sum() <= 1 else "are"
    return [f"The controls' {headline.phrase}: {shown}. {verdict} {verb} clearly ahead of every control."]


def findings(scores: Scores) -> list[str]:
    """Who scores above chance, and above whom."""
    tables, best = scores.tables, scores.tables["best"]
    found = _score_findings(scores, scores.final)
    if len(best):
        swept = scores.summary.groupby("model").layer.nunique() > 1
        found += _score_findings(
            scores, scores.last(best[best.model.map(swept)], "step"), " at its best layer"
        )
    if len(tables["tasks"]):
        found += _difference_findings(scores, tables["tasks"], TASK_ALPHA)
    elif len(tables["best_comparisons"]):
        at_best = _difference_findings(scores, tables["best_comparisons"], ALPHA)
        found.append("\n".join(["With each model at its best layer:", *at_best]))
    else:
        found += _difference_findings(scores, tables["comparisons"], ALPHA)
    return found + _control_findings(scores)


def input_notes(provenance: Any) -> list[str]:
    """What the readers and models said of the inputs."""
    brain, features = provenance["inputs"].get("brain", {}), provenance["inputs"]["features"]
    notes = (
        [f"The participants are simulated, so this says nothing about brains. {brain['simulated']}"]
        if "simulated" in brain
        else []
    )
    notes += [brain["note"]] if brain.get("note") else []
    return notes + [
        note if note.startswith(model) else f"{model}: {note}"
        for model, facts in features.items()
        if (note := facts.get("note"))
    ]


def score_notes(scores: Scores) -> list[str]:
    people, summary, notes = scores.tables["participants"], scores.summary, []
    if missing := people.n_voxels_missing.sum():
        notes.append(f"Left out for missing values, over all participants: {counted(missing, 'voxel')}.")
    if constant := people.n_voxels_constant.sum():
        notes.append(f"Left out for being constant, over all participants: {counted(constant, 'voxel')}.")
    dead = dict(zip(people.participant, people.get("unusable_regions", ()), strict=False))
    if parts := [f"{regions} of {participant}" for participant, regions in dead.items() if regions]:
        notes.append(
            f"Regions left out for being constant or having only missing values: {listed(parts, 5)}."
        )
    if (partial_people := people.participant[people.n_stimuli_unseen > 0].nunique()) > 0:
        notes.append(
            f"{counted(partial_people, 'participant')} lacked some stimuli, and had only the rest scored, "
            "against their own chance level."
        )
    if summary.n_participants.max() == 1:
        notes.append(
            "With one set of responses, the intervals say how the score would vary over stimuli, not over "
            "people."
        )
    if "p" in summary and summary.p.isna().all():
        notes.append("There is no permutation p: too few groups are of equal size to be exchanged.")
    if "step" in summary and len(
        single := summary.model[summary.step.notna() & (summary.n_runs == 1)].unique()
    ):
        notes.append(
            f"One run supports no claim about a task: another seed may differ as much as another task. "
            f"There is only one of {joined(scores.names[model] for model in single)}."
        )
    return notes
