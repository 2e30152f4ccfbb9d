"""The figure that shows a report's answer: each model at its fair layer, beside the controls and the ceiling."""

from itertools import cycle
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from arcuate.analyses.brain.pages.charts import titled_figure
from arcuate.results.phrases import plain_name
from arcuate.results.scores import Scores
from arcuate.results.style import CHANCE_LINE, COLUMN, CONTROL_GREY, FULL_WIDTH, add_legend, colours

MOST_ROWS = 40
# Beyond so many regions, or points in all, there is no room for names and intervals.
MOST_NAMED_REGIONS, MOST_POINTS = 16, 130
CEILING_LINE: dict[str, Any] = {"color": "black", "linewidth": 1.2}


def _is_crowded(scores: Scores) -> bool:
    return len(scores.regions) > MOST_NAMED_REGIONS or len(scores.fair) + len(scores.controls) > MOST_POINTS


def _controls(scores: Scores) -> pd.DataFrame:
    # A control has too few units for its error to be on a model's scale.
    return scores.controls.head(0) if scores.metrics[0].column == "mse" else scores.controls


def _has_ceiling(scores: Scores) -> bool:
    return scores.metrics[0].column == "r" and bool(scores.fair.get("ceiling", pd.Series()).notna().any())


def _has_dots(scores: Scores) -> bool:
    return (
        len(scores.regions) == 1 and not scores.has_chosen_layers and scores.summary.n_participants.max() > 1
    )


def main_caption(scores: Scores) -> str:
    layer = f"best layer, chosen {scores.layer_choice}" if scores.has_chosen_layers else "last layer"
    at = [text for name, text in [("layer", layer), ("step", "last step")] if scores.varies(name)]
    parts = [f"Each model{' at its ' + ', and its '.join(at) if at else ''}."]
    if len(scores.regions) > 1 and _is_crowded(scores):
        parts.append("Each line has the means of all regions, sorted by its own. The tables name them.")
    else:
        parts.append(f"Means, with 95% intervals over {scores.noise_sources}.")
    parts += [f"Each small dot is one {scores.participant}."] if _has_dots(scores) else []
    parts += ["Controls are grey."] if len(_controls(scores)) else []
    parts += ["Open circles are step 0."] if len(scores.regions) == 1 and len(_starts(scores)) else []
    return " ".join([*parts, "The dotted line is chance."])


def draw_scores(scores: Scores) -> Figure:
    if len(scores.regions) == 1:
        return _draw_by_model(scores)
    return _draw_sorted(scores) if _is_crowded(scores) else _draw_by_region(scores)


def _starts(scores: Scores) -> pd.DataFrame:
    if not scores.varies("step"):
        return scores.summary.head(0)
    table = scores.tables["best"] if scores.has_chosen_layers else scores.last(scores.summary, "layer")
    return table[table.step.eq(0).fillna(False)]


def _draw_by_model(scores: Scores) -> Figure:
    """Gauthier and Levy's Figure 3: a row for each model and control."""
    metric, colour, starts = scores.metrics[0], colours(scores.summary.model), _starts(scores)
    name = metric.column
    models, controls = scores.ranked.head(MOST_ROWS).to_dict("records"), _controls(scores).to_dict("records")
    names = [scores.describe(row, without=["region"]) for row in models] + [row["model"] for row in controls]
    width = max(COLUMN, 2.2 + 0.058 * max(map(len, names)))
    figure = titled_figure(scores, width, 0.9 + 0.27 * len(names))
    axes = figure.subplots()
    for place, row in enumerate([*models, *controls]):
        is_model = place < len(models)
        ink = colour[row["model"]] if is_model else CONTROL_GREY
        if is_model and _has_dots(scores):
            dots = scores.rows_like(scores.tables["scores"], row).groupby("participant")[name].mean()
            axes.plot(
                dots, place + np.linspace(0.15, 0.38, len(dots)), "o", color=ink, ms=2.2, alpha=0.55, mew=0
            )
        if is_model and len(starts):
            before = scores.rows_like(starts, row, without=["step", "layer"])[name]
            axes.plot(before, [place] * len(before), "o", color=ink, mfc="white", ms=4.5, zorder=3)
        axes.plot([row[f"{name}_low"], row[f"{name}_high"]], [place, place], color=ink, linewidth=1.5)
        axes.plot(row[name], place, "D", color=ink, ms=4.5)
        axes.plot([row[f"chance_{name}"]] * 2, [place - 0.5, place + 0.5], **CHANCE_LINE)
    if _has_ceiling(scores):
        add_legend(figure, {"noise ceiling": axes.axvline(scores.fair.ceiling.mean(), **CEILING_LINE)})
    axes.set(xlabel=metric.axis, ylim=(len(names) - 0.5, -0.5), title=plain_name(scores.regions[0] or ""))
    axes.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 2.5, 5, 10]))
    axes.set_yticks(range(len(names)), map(plain_name, names))
    return figure


def _series(scores: Scores) -> list[tuple[str, pd.DataFrame, dict[str, Any]]]:
    """The name, rows and marker of each model, and then of each control."""
    colour, found = colours(scores.summary.model), []
    for model, rows in scores.fair.groupby("model", sort=False):
        names = [scores.describe(row, without=["region", "layer"]) for row in rows.to_dict("records")]
        for (name, variant), marker in zip(rows.groupby(np.array(names), sort=False), cycle("Dos^v")):
            found.append((str(name), variant, {"color": colour[model], "marker": marker}))
    controls = _controls(scores).groupby("model", sort=False) if len(_controls(scores)) else []
    for (name, rows), marker in zip(controls, cycle("os^v<>Ph")):
        found.append((str(name), rows, {"color": CONTROL_GREY, "marker": marker, "mfc": "white"}))
    return found


def _draw_by_region(scores: Scores) -> Figure:
    """A cluster for each region, with the highest first."""
    metric, series = scores.metrics[0], _series(scores)
    name, places = metric.column, {region: place for place, region in enumerate(scores.regions)}
    figure = titled_figure(scores, max(COLUMN, 1 + len(places) * (0.25 + 0.09 * len(series))), 3.1)
    axes, lines = figure.subplots(), {}
    offsets = (np.arange(len(series)) - (len(series) - 1) / 2) * 0.75 / len(series)
    for (title, rows, style), offset in zip(series, offsets, strict=True):
        x = np.array([places[region] for region in rows.region]) + offset
        axes.vlines(x, rows[f"{name}_low"], rows[f"{name}_high"], color=style["color"], linewidth=1)
        (lines[title],) = axes.plot(x, rows[name], linestyle="", ms=3.8, mew=0.6, **style)
    if _has_ceiling(scores):
        x = np.array([places[region] for region in _ceilings(scores).index])
        axes.hlines(_ceilings(scores), x - 0.42, x + 0.42, **CEILING_LINE)
        lines["noise ceiling"] = Line2D([], [], **CEILING_LINE)
    axes.axhline(scores.fair[f"chance_{name}"].mean(), **CHANCE_LINE)
    axes.set(ylabel=metric.axis, xlim=(-0.6, len(places) - 0.4))
    titles = [plain_name(region) for region in places]
    is_tight = 0.062 * max(map(len, titles)) > (figure.get_figwidth() - 0.8) / len(places)
    slant: dict[str, Any] = {"rotation": 30, "ha": "right", "rotation_mode": "anchor"} if is_tight else {}
    axes.set_xticks(list(places.values()), titles, **slant)
    add_legend(figure, lines)
    return figure


def _ceilings(scores: Scores) -> pd.Series:
    return scores.fair.groupby("region", observed=True).ceiling.mean()


def _draw_sorted(scores: Scores) -> Figure:
    """A line for each model and control, through its scores from the best region to the worst."""
    metric, dashes = scores.metrics[0], cycle(["--", "-.", (0, (5, 1, 1, 1, 1, 1)), (0, (8, 2))])
    figure = titled_figure(scores, 0.7 * FULL_WIDTH, 3)
    axes, lines = figure.subplots(), {}

    def draw(values: pd.Series, **style: Any) -> Line2D:
        ordered = values.sort_values(ascending=not metric.higher_is_better)
        return axes.plot(range(1, len(ordered) + 1), ordered, **style)[0]

    for title, rows, style in _series(scores):
        pattern = "-" if style["marker"] == "D" else next(dashes)
        lines[title] = draw(rows[metric.column], color=style["color"], linestyle=pattern, linewidth=1.2)
    if _has_ceiling(scores):
        lines["noise ceiling"] = draw(_ceilings(scores), **CEILING_LINE)
    axes.axhline(scores.fair[f"chance_{metric.column}"].mean(), **CHANCE_LINE)
    axes.set(xlabel="Regions, from the best score to the worst", ylabel=metric.axis)
    axes.xaxis.set_major_locator(MaxNLocator(6, integer=True, steps=[1, 2, 5, 10]))
    add_legend(figure, lines)
    return figure
