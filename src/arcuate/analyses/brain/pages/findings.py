"""What an analysis of models against brains found beside its answer, and what a reader must know of it."""

import math
from typing import Any

import pandas as pd

from arcuate.analyses.brain.pages.lags import lag_findings
from arcuate.analyses.brain.pages.standing import ABOVE, AT_CHANCE, BELOW, standings
from arcuate.errors import listed
from arcuate.numerics.permutation import holm
from arcuate.results.phrases import counted, interval, joined, number, p_clause, some_of, span
from arcuate.results.scores import Scores, control_name

MOST_TOLD_SINGLY = 3


def _in_these_participants(scores: Scores, claim: str, p: float) -> str:
    """A claim that does not hold for people in general may hold for those who were measured."""
    if scores.summary.n_participants.max() < 2 or not p < scores.alpha:
        return ""
    return f" In these {scores.participant}s alone it {claim} ({p_clause(p)}), which says nothing of other people."


def _with_interval(scores: Scores, row: dict[str, Any]) -> str:
    name, decimals = scores.metrics[0].column, scores.metrics[0].decimals
    return f"{number(row[name], decimals)}, 95% interval {interval(row[f'{name}_low'], row[f'{name}_high'], decimals)}"


def _counted_standings(scores: Scores, table: pd.DataFrame) -> str:
    counts = standings(scores, table, together=True).value_counts()
    above, below = counts.get(ABOVE, 0), counts.get(BELOW, 0)
    text = f"{above or 'none'} of the {len(table)} scores {'is' if above < 2 else 'are'} above chance"
    return text + (f" and {below} below it" if below else "") + ", corrected for their number"


def _score_findings(scores: Scores, table: pd.DataFrame, where: str = "") -> list[str]:
    headline, name = scores.metrics[0], scores.metrics[0].column
    if len(table) > MOST_TOLD_SINGLY:
        subject = f"At the best layers, {headline.phrase}" if where else headline.name
        return [
            f"{subject} is {span(table[name], headline.decimals)}, and {_counted_standings(scores, table)}."
        ]
    found = []
    for row, standing in zip(table.to_dict("records"), standings(scores, table), strict=True):
        text = f"{scores.describe(row)}{where} {standing}: {headline.phrase} {_with_interval(scores, row)}"
        text += "." if pd.isna(row.get("p")) else f", permutation {p_clause(row['p'])}."
        if standing == AT_CHANCE and row[name] > row[f"chance_{name}"]:
            text += _in_these_participants(scores, ABOVE, row["p_these_participants"])
        found.append(text)
    return found


def _shuffled_notes(scores: Scores) -> list[str]:
    table, headline = scores.tables["shuffled"], scores.metrics[0]
    if table.empty:
        return []
    if len(table) > MOST_TOLD_SINGLY:
        shown = (
            f"{headline.phrase} is {span(table[headline.column])}, and {_counted_standings(scores, table)}"
        )
    else:
        shown = "; ".join(
            f"{scores.describe(row)} {standing}: {headline.phrase} {_with_interval(scores, row)}"
            for row, standing in zip(table.to_dict("records"), standings(scores, table), strict=True)
        )
    return [
        "The table's order was assumed to be that of presentation, and it matters: neighbouring rows are alike, "
        "and the scores treat that as drift. If the table is merely sorted, as by category, pass "
        f"--shuffle. Shuffled, {shown}."
    ]


def _models_above_chance(scores: Scores) -> set[str]:
    """Those that have a score above chance, in people in general or in these participants."""
    name, found = scores.metrics[0].column, set()
    for table in [scores.summary, scores.final, scores.tables["best"]]:
        for model, rows in table.groupby("model", sort=False) if len(table) else []:
            in_these = (holm(rows.p_these_participants.to_numpy()) < scores.alpha) & (
                rows[name] > rows[f"chance_{name}"]
            )
            if in_these.any() or (standings(scores, rows, together=len(rows) > 1) == ABOVE).any():
                found.add(model)
    return found


def _difference_finding(scores: Scores, row: dict[str, Any]) -> str:
    decimals, p = scores.metrics[0].decimals, row["corrected"]
    direction = "scores higher" if row["difference"] > 0 else "scores lower"
    text = (
        f"{scores.describe(row)} {direction + ' than' if p < scores.alpha else 'cannot be told apart from'} "
        f"{scores.describe(row, prefix='reference_')} at α = {scores.alpha}: difference "
        f"{number(row['difference'], decimals)}, 95% interval {interval(row['low'], row['high'], decimals)}, "
        f"corrected {p_clause(p)}."
    )
    return (
        text
        if p < scores.alpha
        else text + _in_these_participants(scores, direction, row["p_these_participants"])
    )


def _difference_findings(
    scores: Scores, table: pd.DataFrame, ranked: set[str], p_column: str = "p_final"
) -> list[str]:
    """Of the comparisons that have a `p_column` and a `ranked` model on either side."""
    headline = scores.metrics[0]
    rows = table[(table.metric == headline.column) & table[p_column].notna()]
    pooled = ~rows.model.isin(scores.summary.model)
    rows = rows[pooled | rows.model.isin(ranked) | rows.reference.isin(ranked)].assign(
        corrected=rows[p_column]
    )
    clear = rows[rows.corrected < scores.alpha].sort_values("corrected", kind="stable")
    count = (
        f"{len(clear) or 'none'} {'shows' if len(clear) < 2 else 'show'} a difference at α = {scores.alpha}"
    )
    if p_column == "p_sweep":
        return (
            [f"Of the {len(rows):,} comparisons over all layers and steps, {count} after max-t correction."]
            if len(rows)
            else []
        )
    if len(rows) <= 2:
        return [_difference_finding(scores, row) for row in rows.to_dict("records")]
    return [
        f"Of {len(rows):,} comparisons in {headline.phrase}, {count} after Holm's correction.",
        *(_difference_finding(scores, row) for row in clear.head(MOST_TOLD_SINGLY).to_dict("records")),
    ]


def _comparison_findings(scores: Scores) -> list[str]:
    tables, ranked = scores.tables, _models_above_chance(scores)
    if not ranked:
        return ["Nothing scores above chance, so nothing is ranked."] if len(tables["comparisons"]) else []
    if len(tables["tasks"]):
        return _difference_findings(scores, tables["tasks"], ranked)
    found = _difference_findings(scores, tables["comparisons"], ranked)
    found += _difference_findings(scores, tables["comparisons"], ranked, "p_sweep")
    if len(tables["best_comparisons"]) and (
        at_best := _difference_findings(scores, tables["best_comparisons"], ranked)
    ):
        found.append("\n".join(["With each model at its best layer:", *at_best]))
    return found


def _beyond_controls_verdict(scores: Scores, table: pd.DataFrame) -> str:
    """Accuracies for different targets cannot be compared, so a decoder is judged by what the controls leave."""
    if len(table) > MOST_TOLD_SINGLY:
        levels = span(table[scores.metrics[0].column])
        return f"With them regressed out, the models have {levels}, and {_counted_standings(scores, table)}."
    return " ".join(
        f"{scores.describe(row)} is {'decoded' if standing == ABOVE else 'not clearly decoded'} beyond them: "
        f"{_with_interval(scores, row)}, with them regressed out."
        for row, standing in zip(table.to_dict("records"), standings(scores, table), strict=True)
    )


def _ahead_of_controls_verdict(scores: Scores, table: pd.DataFrame) -> str:
    rows = scores.last(table[table.metric == scores.metrics[0].column], "layer", "step")
    leads = (rows.p_final < scores.alpha) & (rows.difference > 0)
    ahead = leads.groupby([rows[name] for name in scores.labels], dropna=False).all()
    subject = f"Of the {len(ahead)} final scores, {ahead.sum() or 'none'}" if len(ahead) > 1 else "The model"
    verb = "is not" if len(ahead) == 1 and not ahead.all() else "is" if ahead.sum() <= 1 else "are"
    return f"{subject} {verb} clearly ahead of every control."


def _control_findings(scores: Scores) -> list[str]:
    tables, headline = scores.tables, scores.metrics[0]
    if tables["control_comparisons"].empty:
        return []
    shown = joined(
        f"{control_name(name)} {span(levels, headline.decimals)}"
        for name, levels in tables["controls"].groupby("model", sort=False)[headline.column]
    )
    if "beyond_controls" in tables:
        verdict = _beyond_controls_verdict(scores, tables["beyond_controls"])
    else:
        verdict = _ahead_of_controls_verdict(scores, tables["control_comparisons"])
    return [f"The controls' {headline.phrase}: {shown}. {verdict}"]


def details(scores: Scores) -> list[str]:
    """Who scores above chance, and above whom."""
    found, best = _score_findings(scores, scores.final), scores.tables["best"]
    if len(best):
        swept = scores.summary.groupby("model").layer.nunique() > 1
        found += _score_findings(
            scores, scores.last(best[best.model.map(swept)], "step"), " at its best layer"
        )
    over_lags = lag_findings(scores.over_lags) if scores.over_lags else []
    return [
        *over_lags,
        *found,
        *_comparison_findings(scores),
        *_control_findings(scores),
        *_scope(scores),
    ]


def _scope(scores: Scores) -> list[str]:
    found = []
    if constant := scores.tables["participants"].n_voxels_constant.sum():
        found.append(f"Left out for being constant, over all participants: {counted(constant, 'voxel')}.")
    if scores.summary.n_participants.max() == 1:
        found.append(
            f"With one set of responses, the intervals say how the score would vary over {scores.rows}, not over "
            "people."
        )
    return found


def score_notes(scores: Scores) -> list[str]:
    people, summary, notes = scores.tables["participants"], scores.summary, _shuffled_notes(scores)
    if 0 < len(scores.blank_models) < len(scores.names):
        notes.append(
            f"Nothing can be learnt from {some_of(scores.names[model] for model in scores.blank_models)}, as happens "
            "when features are the same for all stimuli. Check them."
        )
    if missing := people.n_voxels_missing.sum():
        notes.append(f"Left out for missing values, over all participants: {counted(missing, 'voxel')}.")
    dead = dict(zip(people.participant, people.get("unusable_regions", ()), strict=False))
    if parts := [f"{regions} of {participant}" for participant, regions in dead.items() if regions]:
        notes.append(
            f"Regions left out for being constant or having only missing values: {listed(parts, 5)}."
        )
    if (partial_people := people.participant[people.n_stimuli_unseen > 0].nunique()) > 0:
        notes.append(
            f"{counted(partial_people, 'participant')} lacked some {scores.rows}, and had only the rest scored, "
            "against their own chance level."
        )
    if (standings(scores, scores.final, together=len(scores.final) > MOST_TOLD_SINGLY) == BELOW).any():
        notes.append(
            "A score below chance is no sign of a relation. Held-out rows then differ from the others in the opposite "
            "way, as when responses were centred within sets of rows that the folds split."
        )
    if "p" in summary and summary.p.isna().all():
        notes.append(
            "There is no permutation p: too few groups are of equal size, and free of others' texts, to be exchanged."
        )
    elif "p" in summary and scores.has_too_few_permutations:
        notes.append(
            f"With so few permutations, no p can reach α = {scores.alpha}, however strong the effect. Pass "
            f"--permutations {math.ceil(10 / scores.alpha)} or more."
        )
    if "step" in summary and len(
        single := summary.model[summary.step.notna() & (summary.n_runs == 1)].unique()
    ):
        notes.append(
            f"One run supports no claim about a task or a way of training: another seed may differ as much. "
            f"There is only one run of {joined(scores.names[model] for model in single)}."
        )
    return notes
