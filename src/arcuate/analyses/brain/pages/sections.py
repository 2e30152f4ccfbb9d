"""The sections that every report of models against brains has."""

from functools import partial

import pandas as pd

from arcuate.analyses.brain.pages.change_charts import draw_changes, final_changes
from arcuate.analyses.brain.pages.charts import draw_scores, draw_steps, draw_sweep, step_changes
from arcuate.analyses.brain.pages.lags import lag_section
from arcuate.results.page import Chart, Section, Table
from arcuate.results.phrases import joined, number
from arcuate.results.scores import Scores


def headline_and_sections(scores: Scores, caption: str) -> tuple[Table, list[Section]]:
    sections = [*([lag_section(scores.over_lags)] if scores.over_lags else []), *_sections(scores)]
    if len(scores.headline_rows) < len(scores.summary):
        sections.append(Section("All representations", [scores.summary_table(scores.summary, caption)]))
    rows = scores.headline_rows
    if len(rows) == len(scores.summary) or not scores.varies("layer") or scores.tables["best"].empty:
        return scores.summary_table(rows, caption), sections
    caption += f" The last two columns are for the best layer, chosen {scores.layer_choice}."
    table, best = scores.summary_table(rows, caption), _with_usual_layers(scores)
    best = rows[[name for name in scores.labels if name != "layer"]].merge(best, how="left")
    table.frame["Best layer"] = list(best.layer)
    table.frame["Score there"] = [number(score) for score in best[scores.metrics[0].column]]
    return table, sections


def _with_usual_layers(scores: Scores) -> pd.DataFrame:
    """The best layers' scores, each with the layer that was chosen most often."""
    best = scores.last(scores.tables["best"], "step")
    keys = [name for name in scores.labels if name in best]
    chosen = scores.tables["best_layers"].sort_values("share", ascending=False, kind="stable")
    layers = chosen.drop_duplicates(keys)[[*keys, "layer"]].astype({"layer": object})
    return best.merge(layers, how="left")


def _sections(scores: Scores) -> list[Section]:
    sources, headline = scores.noise_sources, scores.metrics[0]
    swept = [name for name in ("layer", "step") if scores.varies(name)]
    has_start = scores.varies("step") and scores.summary.step.eq(0).any()
    caption = (
        f"Each model{' at its last ' + joined(swept) if swept else ''}. Diamonds are means, and bars are "
        f"95% intervals over {sources}. "
        + (f"Each dot is one {scores.participant}. " if scores.summary.n_participants.max() > 1 else "")
        + "The dotted line is chance."
        + (" Grey rows are controls." if len(scores.tables["controls"]) else "")
        + (" The dashed line is the model at step 0." if has_start else "")
    )
    sections = [Section("Scores", [Chart("scores", partial(draw_scores, scores), caption)])]
    if len(shuffled := scores.tables["shuffled"]):
        caption = "With --shuffle. These are the right scores only if the table is not in the order of presentation."
        sections.append(Section("If the order means nothing", [scores.summary_table(shuffled, caption)]))
    if scores.varies("layer"):
        caption = (
            f"Means over layers, with 95% intervals over {sources}. A model without layers is a level line. "
            "The highest point of a curve was picked by these very scores, so its height is optimistic."
        )
        sections.append(
            Section(
                "Layers",
                [Chart("layers", partial(draw_sweep, scores, "layer"), caption), *_best_layers(scores)],
            )
        )
    if scores.varies("step") and set(scores.summary.dropna(subset="step").model) - set(scores.pretrained):
        caption = f"Means at each checkpoint, with 95% intervals over {sources}. A model without steps is a level line."
        sections.append(
            Section("Checkpoints", [Chart("checkpoints", partial(draw_sweep, scores, "step"), caption)])
        )
    if len(scores.tables["tasks"]):
        sections.append(_fine_tuning_section(scores))
    if len(comparisons := scores.tables["comparisons"]):
        caption = f"Each representation's {headline.phrase} less its reference's, with noise from {sources}."
        shown = scores.last(comparisons[comparisons.metric == headline.column], "step")
        sections.append(
            Section(
                "Comparisons",
                [scores.difference_table(shown, caption + " comparisons.csv has every metric and step.")],
            )
        )
    if len(controls := scores.tables["controls"]):
        table = scores.tables["control_comparisons"]
        shown = scores.last(table[table.metric == headline.column], "layer", "step")
        blocks = [
            scores.summary_table(controls, "Features that know nothing of meaning, scored in the same way."),
            scores.difference_table(shown, f"Each model's {headline.phrase} less each control's."),
        ]
        if (remainders := scores.tables.get("beyond_controls")) is not None:
            blocks.append(
                scores.summary_table(remainders, "Each model with all the controls regressed out of it.")
            )
        sections.append(Section("Controls", blocks))
    return sections


def _best_layers(scores: Scores) -> list[str | Table]:
    best, table = scores.tables["best"], scores.tables["best_comparisons"]
    if best.empty:
        return [
            "A best layer cannot be chosen fairly without other participants, so the last one is reported."
        ]
    caption = (
        f"Each model at its best layer, chosen {scores.layer_choice}. The layer shown was chosen most often, and "
        "best_layers.csv has the others."
    )
    blocks: list[str | Table] = [scores.summary_table(_with_usual_layers(scores), caption)]
    if len(table):
        shown = scores.last(table[table.metric == scores.metrics[0].column], "step")
        blocks.append(
            scores.difference_table(shown, "Each model less the reference, both at their best layers.")
        )
    return blocks


def _fine_tuning_section(scores: Scores) -> Section:
    sources, tasks = scores.noise_sources, scores.tables["tasks"]
    bars = " Bars are 95% intervals over runs." if scores.summary.n_runs.max() > 1 else ""
    charts = []
    if scores.varies("step") and len(step_changes(scores)):
        caption = f"The difference from the reference over training, with 95% intervals over {sources}."
        charts.append(Chart("steps", partial(draw_steps, scores), caption))
    # A selection of steps may lack step 0.
    if len(final_changes(scores)):
        charts += [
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
        f"Each model's last step against step 0 and each model without steps, judged at α = {scores.alpha}."
    )
    shown = tasks[tasks.metric.isin([metric.column for metric in scores.metrics[:3]])]
    title = "Fine-tuning" if scores.pretrained else "Changes over training"
    return Section(title, [*charts, scores.difference_table(scores.last(shown, "layer"), caption)])
