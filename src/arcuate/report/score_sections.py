"""The findings, notes and sections that every analysis of models against brains has."""

from functools import partial
from typing import Any

import pandas as pd

from arcuate.report.change_charts import draw_changes
from arcuate.report.page import Chart, Section, Table
from arcuate.report.phrases import counted, interval, joined, number, p_clause
from arcuate.report.score_charts import draw_layers, draw_scores, draw_steps
from arcuate.report.scores import Scores

MOST_FINDINGS = 4
ALPHA = 0.05
TASK_ALPHA = 0.01


def interval_sources(scores: Scores) -> str:
    summary = scores.summary
    sources = ["participants"] * bool(summary.n_participants.max() > 1) + ["stimuli"]
    return joined(sources + ["runs"] * bool(summary.n_runs.max() > 1))


def _standing(row: dict[str, Any], metric: str) -> str:
    if pd.isna(row[metric]):
        return "cannot be scored"
    above = row[f"{metric}_low"] > row[f"chance_{metric}"] if pd.isna(row.get("p")) else row["p"] <= ALPHA
    return "scores above chance" if above else "cannot be told from chance"


def score_findings(scores: Scores) -> list[str]:
    headline, rows = scores.metrics[0], scores.final.to_dict("records")
    name, decimals = headline.column, headline.decimals
    if len(rows) > MOST_FINDINGS:
        above = sum(_standing(row, name) == "scores above chance" for row in rows)
        low, high = (number(value, decimals) for value in scores.final[name].agg(["min", "max"]))
        return [
            f"Of the {len(rows)} final representations, {above} score above chance, with {headline.phrase} "
            f"from {low} to {high}."
        ]
    return [
        f"{scores.describe(row)} {_standing(row, name)}: {headline.phrase} {number(row[name], decimals)}, "
        f"95% interval {interval(row[f'{name}_low'], row[f'{name}_high'], decimals)}"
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
            f"{scores.describe(row, prefix='reference_')}: difference "
            f"{number(row['difference'], headline.decimals)}, 95% interval "
            f"{interval(row['low'], row['high'], headline.decimals)}, Holm's {p_clause(row['p_holm'])}."
        )
    return findings


def comparison_findings(scores: Scores) -> list[str]:
    if len(scores.tables["tasks"]):
        return _difference_findings(scores, scores.tables["tasks"], TASK_ALPHA)
    return _difference_findings(scores, scores.tables["comparisons"], ALPHA)


def input_notes(provenance: Any) -> list[str]:
    """What the readers and models said of the inputs."""
    brain, features = provenance["inputs"].get("brain", {}), provenance["inputs"]["features"]
    notes = (
        [f"The participants are simulated, so this says nothing about brains. {brain['simulated']}"]
        if "simulated" in brain
        else []
    )
    notes += [brain["note"]] if brain.get("note") else []
    return notes + [f"{model}: {facts['note']}" for model, facts in features.items() if facts.get("note")]


def score_notes(scores: Scores) -> list[str]:
    people, summary, notes = scores.tables["participants"], scores.summary, []
    if missing := people.n_voxels_missing.sum():
        notes.append(f"Left out for missing values, over all participants: {counted(missing, 'voxel')}.")
    if constant := people.n_voxels_constant.sum():
        notes.append(f"Left out for being constant, over all participants: {counted(constant, 'voxel')}.")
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


def score_sections(scores: Scores, everything: Table | None) -> list[Section]:
    sources, headline = interval_sources(scores), scores.metrics[0]
    swept = [name for name in ("layer", "step") if scores.varies(name)]
    caption = (
        f"Each model{' at its last ' + joined(swept) if swept else ''}. Diamonds are means, and bars are "
        f"95% intervals over {sources}. "
        + f"Each dot is one {scores.participant}. " * bool(scores.summary.n_participants.max() > 1)
        + "The dotted line is chance."
        + " The dashed line is the model before fine-tuning." * scores.varies("step")
    )
    sections = [Section("Scores", [Chart("scores", partial(draw_scores, scores), caption)])]
    if scores.varies("layer"):
        caption = (
            f"Means over layers, with 95% intervals over {sources}. A model without layers is a level line. "
            "The highest point of a curve was picked by these very scores, so its height is optimistic."
        )
        sections.append(Section("Layers", [Chart("layers", partial(draw_layers, scores), caption)]))
    if len(scores.tables["tasks"]):
        sections.append(_fine_tuning_section(scores))
    if len(comparisons := scores.tables["comparisons"]):
        caption = (
            f"Each representation less its reference. Intervals and tests count the noise from {sources}."
        )
        shown = scores.last(comparisons[comparisons.metric == headline.column], "step")
        sections.append(
            Section(
                "Comparisons",
                [scores.difference_table(shown, caption + " comparisons.csv has every metric and step.")],
            )
        )
    return [*sections, Section("All representations", [everything])] if everything else sections


def _fine_tuning_section(scores: Scores) -> Section:
    sources, tasks = interval_sources(scores), scores.tables["tasks"]
    bars = " Bars are 95% intervals over runs." * bool(scores.summary.n_runs.max() > 1)
    charts = [
        Chart(
            "steps",
            partial(draw_steps, scores),
            f"The difference from the reference over fine-tuning, with 95% intervals over {sources}.",
        ),
        Chart(
            "changes-by-participant",
            partial(draw_changes, scores, "participant"),
            f"The last step less step 0, for each {scores.participant}.{bars}",
        ),
        Chart(
            "changes-by-model",
            partial(draw_changes, scores, "name"),
            f"The last step less step 0, for each model. Each point is one {scores.participant}.{bars}",
        ),
    ]
    caption = (
        f"Each task's last step against step 0 and each model not fine-tuned, judged at α = {TASK_ALPHA}."
    )
    shown = tasks[tasks.metric.isin([metric.column for metric in scores.metrics[:3]])]
    return Section("Fine-tuning", [*charts, scores.difference_table(scores.last(shown, "layer"), caption)])


def models_method(provenance: Any, scores: pd.DataFrame) -> str:
    """A sentence of the methods on each model's layers and pooling."""
    parts = []
    for model, rows in scores.groupby("model", sort=False):
        facts = provenance["inputs"]["features"][model]
        details = [counted(facts["units"], "unit")]
        for name in ("layer", "pooling", "step"):
            if name in rows and len(values := rows[name].dropna().unique()):
                span = (
                    joined(values)
                    if len(values) <= 4
                    else f"{values[0]} to {values[-1]} ({len(values)} in all)"
                )
                details.append(
                    f"{span} pooling" if name == "pooling" else f"{name}{'s' * (len(values) > 1)} {span}"
                )
        details += [f"{name} {facts[name]}" for name in ("context", "precision") if facts.get(name)]
        parts.append(f"{model} ({'; '.join(details)})")
    return f"Features came from {joined(parts)}."


def data_method(scores: Scores) -> str:
    people, inputs = scores.tables["participants"], scores.provenance["inputs"]
    fewest, most = people.n_voxels.agg(["min", "max"])
    size = f"{fewest:,}" if fewest == most else f"{fewest:,} to {most:,}"
    citation = f" ({inputs['brain']['citation']})" if inputs["brain"].get("citation") else ""
    return (
        f"We analysed the responses of {counted(people.participant.nunique(), scores.participant)} to "
        f"{inputs['stimuli']['count']:,} stimuli{citation}, with {size} voxels or other measures each, in "
        f"arcuate {scores.provenance['versions']['arcuate']}. "
        f"{models_method(scores.provenance, scores.summary)}"
    )


def inference_method(scores: Scores) -> str:
    options, headline = scores.provenance["options"], scores.metrics[0]
    text = f"The 95% intervals treat {interval_sources(scores)} as random, with Satterthwaite's degrees of freedom."
    if len(scores.tables["comparisons"]):
        text += (
            " Differences from the reference were tested likewise, with Holm's correction within each metric."
        )
    if options["permutations"] and scores.summary.p.notna().any():
        exchanged = "whole groups of equal size" if scores.provenance["folds"]["groups"] else "stimuli"
        text += (
            f" The p-value of the {headline.phrase} comes from {options['permutations']:,} permutations "
            f"that exchanged {exchanged}, the same for all participants, with the whole analysis repeated "
            "for each."
        )
    return f"{text} The random seed was {options['seed']}."
