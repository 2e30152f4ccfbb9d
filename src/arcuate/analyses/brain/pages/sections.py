"""The sections that every report of models against brains has."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from matplotlib.figure import Figure

from arcuate.analyses.brain.pages.change_charts import draw_changes, final_changes
from arcuate.analyses.brain.pages.charts import (
    draw_steps,
    draw_sweep,
    has_bands,
    regions_caption,
    step_changes,
    steps_apart,
    sweep_rows,
)
from arcuate.analyses.brain.pages.folds import follows_paper
from arcuate.analyses.brain.pages.lags import lag_section
from arcuate.analyses.brain.pages.main_chart import draw_scores, main_caption
from arcuate.results.page import Chart, Section, Table
from arcuate.results.scores import Scores


def headline_and_sections(scores: Scores, caption: str) -> tuple[Table, list[Section]]:
    sections = [*([lag_section(scores.over_lags)] if scores.over_lags else []), *_sections(scores)]
    if len(scores.fair) < len(scores.summary):
        sections.append(Section("All layers and steps", [scores.summary_table(scores.summary, caption)]))
    if scores.has_chosen_layers:
        caption += f" Layers were chosen {scores.layer_choice}; the commonest choice is shown."
    return scores.summary_table(scores.ranked, caption), sections


def _charts(scores: Scores, name: str, draw: Callable[[Scores], Figure], caption: str) -> list[Chart]:
    """A figure of the headline metric. Gauthier and Levy's protocol adds one for each of theirs."""
    theirs = scores.metrics[1:3] if follows_paper(scores) else []
    return [
        Chart(name, partial(draw, scores), caption),
        *(
            Chart(f"{name}-{metric.column}", partial(draw, replace(scores, metrics=[metric])), caption)
            for metric in theirs
        ),
    ]


def _bands(scores: Scores, along: str) -> str:
    is_banded = has_bands(scores, sweep_rows(scores, along), along)
    return f", with 95% intervals over {scores.noise_sources}" if is_banded else ""


def _sections(scores: Scores) -> list[Section]:
    sources, headline = scores.noise_sources, scores.metrics[0]
    sections = [Section("Scores", _charts(scores, "scores", draw_scores, main_caption(scores)))]
    if len(shuffled := scores.tables["shuffled"]):
        caption = "With --shuffle. These are the right scores only if the table is not in the order of presentation."
        sections.append(Section("If the order means nothing", [scores.summary_table(shuffled, caption)]))
    if scores.varies("layer"):
        caption = (
            f"Means at each layer{_bands(scores, 'layer')}. The highest point of a curve was picked by these very "
            f"scores, so its height is optimistic.{regions_caption(scores)}"
        )
        sections.append(
            Section(
                "Layers",
                [
                    *_charts(scores, "layers", partial(draw_sweep, along="layer"), caption),
                    *_best_layers(scores),
                ],
            )
        )
    if scores.varies("step") and set(scores.summary.dropna(subset="step").model) - set(scores.pretrained):
        caption = f"Means at each checkpoint{_bands(scores, 'step')}.{regions_caption(scores)}"
        sections.append(
            Section("Checkpoints", _charts(scores, "checkpoints", partial(draw_sweep, along="step"), caption))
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
    blocks: list[str | Table] = []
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
        banded = has_bands(scores, step_changes(scores), "step", steps_apart(scores))
        bands = f", with 95% intervals over {sources}" if banded else ""
        caption = f"The mean difference from the reference over training{bands}.{regions_caption(scores)}"
        charts += _charts(scores, "steps", draw_steps, caption)
    # A selection of steps may lack step 0.
    if len(final_changes(scores)):
        caption = f"The last step less step 0, for each {scores.participant}.{bars}"
        charts += _charts(scores, "changes-by-participant", partial(draw_changes, by="participant"), caption)
        caption = f"The last step less step 0, for each model. Each point is one {scores.participant}.{bars}"
        charts += _charts(scores, "changes-by-model", partial(draw_changes, by="name"), caption)
    caption = (
        f"Each model's last step against step 0 and each model without steps, judged at α = {scores.alpha}."
    )
    shown = tasks[tasks.metric.isin([metric.column for metric in scores.metrics[:3]])]
    title = "Fine-tuning" if scores.pretrained else "Changes over training"
    return Section(title, [*charts, scores.difference_table(scores.last(shown, "layer"), caption)])
