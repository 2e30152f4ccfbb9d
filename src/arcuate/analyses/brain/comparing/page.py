"""The report of a comparison of two results."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from arcuate.analyses.brain.metrics import metrics_in
from arcuate.analyses.brain.pages.charts import titled_figure
from arcuate.results.page import Chart, Page, Section
from arcuate.results.phrases import counted, interval, joined, number, p_clause, plain_name
from arcuate.results.scores import Scores
from arcuate.results.style import CHANCE_LINE, colours

MOST_FINDINGS, MOST_ROWS = 3, 20


def _final_rows(scores: Scores) -> pd.DataFrame:
    """In the first metric, at the last layers and steps."""
    table = scores.tables["comparisons"]
    return scores.last(table[table.metric == scores.metrics[0].column], "layer", "step")


def _finding(scores: Scores, row: Mapping[str, Any]) -> str:
    metric = scores.metrics[0]
    verdict = "scores higher than" if row["difference"] > 0 else "scores lower than"
    verdict = verdict if row["p_final"] < scores.alpha else "cannot be told apart from"
    test = "" if pd.isna(row["p_final"]) else f", {p_clause(row['p_final'])}"
    return (
        f"{scores.describe(row)} {verdict} {scores.describe(row, prefix='reference_')}: the difference in "
        f"{metric.phrase} is {number(row['difference'])}, 95% interval {interval(row['low'], row['high'])}{test}."
    )


def _findings(scores: Scores) -> list[str]:
    rows = _final_rows(scores)
    if len(rows) <= MOST_FINDINGS:
        return [_finding(scores, row) for row in rows.to_dict("records")]
    clear = rows[rows.p_final < scores.alpha].sort_values("p_final", kind="stable")
    return [
        f"Of {len(rows):,} comparisons, the first result is clearly ahead in {(clear.difference > 0).sum()} and "
        f"the second in {(clear.difference < 0).sum()}, corrected for their number.",
        *(_finding(scores, row) for row in clear.head(MOST_FINDINGS).to_dict("records")),
    ]


def _notes(scores: Scores) -> list[str]:
    provenance, notes = scores.provenance, []
    if scores.simulated:
        notes.append("The participants are simulated, so this says nothing about brains.")
    if not provenance["same_responses"]:
        notes.append(
            "The two results have different responses, which were paired by the participants' names."
        )
    if changed := provenance["other_options"]:
        pairs = (
            f"{name.replace('_', ' ')} ({ours} against {theirs})" for name, (ours, theirs) in changed.items()
        )
        notes.append(f"The two were run with different options: {joined(pairs)}.")
    if provenance["n_unpaired"]:
        notes.append("Regions and lags that only one result has were left out.")
    return notes


def draw_differences(scores: Scores) -> Figure:
    rows, colour = _final_rows(scores).head(MOST_ROWS).to_dict("records"), colours(scores.summary.model)
    figure = titled_figure(scores, 4.5, 1.3 + 0.32 * len(rows))
    axes = figure.subplots()
    for place, row in enumerate(rows):
        axes.plot([row["low"], row["high"]], [place, place], color=colour[row["model"]], linewidth=1.8)
        axes.plot(row["difference"], place, "D", color=colour[row["model"]], ms=5)
    axes.axvline(0, **CHANCE_LINE)
    pairs = [
        f"{scores.describe(row, without=['region'])}\nless {scores.describe(row, prefix='reference_')}"
        for row in rows
    ]
    names = [plain_name(row.get("region", "")) for row in rows]
    if len(set(pairs)) == 1 and all(names):
        axes.set_title(pairs[0])
    else:
        names = [f"{region}: {pair}".removeprefix(": ") for region, pair in zip(names, pairs, strict=True)]
    axes.set_yticks(range(len(rows)), names)
    axes.set(ylim=(len(rows) - 0.5, -0.5), xlabel=scores.metrics[0].change_axis)
    axes.xaxis.set_major_locator(MaxNLocator(4))
    return figure


def comparison_page(tables: Mapping[str, Any], provenance: Mapping[str, Any]) -> Page:
    scores = Scores(tables, provenance, metrics_in(tables["summary"]))
    sources, analysis = scores.noise_sources, provenance["compared"]
    caption = f"The first result less the second, with 95% intervals over {sources}."
    people = counted(scores.summary.n_participants.max(), scores.participant)
    return Page(
        title=f"Two results of {analysis}, compared in {people}",
        findings=_findings(scores),
        notes=_notes(scores),
        headline=scores.difference_table(_final_rows(scores), caption),
        sections=[
            Section("Differences", [Chart("differences", partial(draw_differences, scores), caption)]),
            Section("Scores", [scores.summary_table(scores.summary, "Each result's own means.")]),
        ],
        methods=(
            f"Two results of {analysis} on the same held-out {scores.rows} were compared, one by one, in arcuate "
            f"{provenance['versions']['arcuate']}. Intervals and tests treat {sources} as random, with "
            "Satterthwaite's degrees of freedom, and Holm's correction within each metric for the last layers and "
            f"steps. Tests were judged at α = {scores.alpha}."
        ),
    )
