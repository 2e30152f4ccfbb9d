"""Figures of scores against brains: by model, and over layers and fine-tuning steps."""

from collections.abc import Iterator
from itertools import cycle
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from arcuate.results.scores import Metric, Scores
from arcuate.results.style import CHANCE_LINE, add_legend, colours, new_figure, step_axis

MOST_PANELS = 3
MOST_ROWS = 40
MOST_REGIONS = 8
# With more curves than this in a panel, each pooling gets its own row of panels.
CROWDED = 6
CONTROL_GREY = "#888888"


def titled_figure(scores: Scores, width: float, height: float) -> Figure:
    figure = new_figure(width, height + 0.2 * scores.simulated)
    if scores.simulated:
        figure.suptitle("Simulated participants", fontsize=10)
    return figure


def draw_scores(scores: Scores) -> Figure:
    """Gauthier and Levy's Figure 3: each model's mean and interval, with a dot for each participant."""
    rows, metrics = scores.final.head(MOST_ROWS).to_dict("records"), scores.metrics[:MOST_PANELS]
    rows += [dict.fromkeys(scores.labels) | row for row in scores.tables["controls"].to_dict("records")][
        : MOST_ROWS - len(rows)
    ]
    colour = colours(scores.summary.model)
    figure = titled_figure(scores, 2.6 + 2.3 * len(metrics), 1.1 + 0.42 * len(rows))
    panels = figure.subplots(1, len(metrics), sharey=True, squeeze=False)[0]
    starts = (
        scores.last(scores.summary[scores.summary.step.eq(0).fillna(False)], "layer")
        if scores.varies("step")
        else None
    )
    for place, row in enumerate(rows):
        people = scores.rows_like(scores.tables["scores"], row).groupby("participant")
        for axes, metric in zip(panels, metrics, strict=True):
            name, ink = metric.column, colour.get(row["model"], CONTROL_GREY)
            if name == "mse" and row["model"] not in colour:
                continue  # A control's error is on a scale of its own.
            dots = people[name].mean()
            if len(dots) > 1:
                axes.plot(
                    dots,
                    place + np.linspace(0.13, 0.33, len(dots)),
                    "o",
                    color=ink,
                    ms=2.8,
                    alpha=0.55,
                    mew=0,
                )
            axes.plot([row[f"{name}_low"], row[f"{name}_high"]], [place, place], color=ink, linewidth=1.8)
            axes.plot(row[name], place, "D", color=ink, ms=5.5)
            axes.plot([row[f"chance_{name}"]] * 2, [place - 0.5, place + 0.5], **CHANCE_LINE)
            if starts is not None:
                for start in scores.rows_like(starts, row, without=["step"])[name]:
                    axes.plot(
                        [start] * 2, [place - 0.5, place + 0.5], "--", color="#999999", linewidth=1, zorder=1
                    )
    for axes, metric in zip(panels, metrics, strict=True):
        axes.set_xlabel(metric.axis)
        axes.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
    panels[0].set_yticks(range(len(rows)), [scores.describe(row, gap="\n") for row in rows])
    panels[0].set_ylim(len(rows) - 0.5, -0.5)
    return figure


def _curve_panels(
    scores: Scores, table: pd.DataFrame, apart: str = "region"
) -> tuple[Figure, list[tuple[Axes, Metric, pd.DataFrame]]]:
    """A row of panels for each value of the label `apart`, and a column for each metric."""
    parts = list(table.groupby(apart, sort=False))[:MOST_REGIONS] if apart in table else [("", table)]
    metrics = scores.metrics[:MOST_PANELS]
    figure = titled_figure(scores, 1.6 + 2.65 * len(metrics), 1.0 + 2.3 * len(parts))
    grid = figure.subplots(len(parts), len(metrics), squeeze=False)
    panels = []
    for row, (title, part) in zip(grid, parts, strict=True):
        for axes, metric in zip(row, metrics, strict=True):
            axes.set_title(str(title))
            panels.append((axes, metric, part))
    return figure, panels


def _curves(
    scores: Scores, table: pd.DataFrame, along: str, apart: str = "region"
) -> Iterator[tuple[str, pd.DataFrame, dict[str, Any]]]:
    """The name, rows and line style of each curve. A model keeps its colour."""
    colour = colours(scores.summary.model)
    others = [name for name in scores.labels if name not in (along, apart, "model")]
    for model, rows in table.groupby("model", sort=False):
        curves = [part for _, part in rows.groupby(others, dropna=False, sort=False)] if others else [rows]
        for curve, dashes in zip(curves, cycle(["-", "--", "-.", (0, (5, 1, 1, 1, 1, 1))])):
            name = scores.describe(curve.iloc[0], without=[along, apart])
            yield (
                name,
                curve.sort_values(along),
                {"color": colour[model], "linestyle": dashes, "linewidth": 1.4},
            )


def draw_sweep(scores: Scores, along: str) -> Figure:
    """Each model over its steps or its layers: those by relative depth, where the models differ in their number."""
    table = scores.last(scores.summary, "step" if along == "layer" else "layer")
    swept = table.dropna(subset=along)
    known = along == "layer" and "depth" in table and swept.depth.notna().all()
    relative = known and (swept.layer / swept.depth).round().nunique() > 1
    figure, panels = _curve_panels(scores, table)
    lines = {}
    for axes, metric, part in panels:
        name = metric.column
        # Chance errors differ between models, and each then has a line in its own colour.
        if one_chance := not part[f"chance_{name}"].std() > 1e-9:
            axes.axhline(part[f"chance_{name}"].mean(), **CHANCE_LINE)
        for label, curve, style in _curves(scores, part, along):
            own_chance: dict[str, Any] = CHANCE_LINE | {"color": style["color"], "visible": not one_chance}
            if curve[along].isna().all():
                lines[label] = axes.axhline(curve[name].iloc[0], **style)
                axes.axhline(curve[f"chance_{name}"].iloc[0], **own_chance)
                continue
            x, ends = (
                curve["depth" if relative else along].to_list(),
                [curve[f"{name}_{end}"] for end in ("low", "high")],
            )
            (lines[label],) = axes.plot(x, curve[name], marker="o", ms=3, **style)
            axes.fill_between(x, *ends, color=style["color"], alpha=0.13, lw=0)
            axes.plot(x, curve[f"chance_{name}"], **own_chance)
        axes.set(xlabel=f"{'Relative depth' if relative else 'Layer'} (0: embeddings)", ylabel=metric.axis)
        if along == "step":
            step_axis(axes, swept.step)
        elif not relative:
            axes.xaxis.set_major_locator(MaxNLocator(6, integer=True))
    add_legend(figure, lines | {"chance": Line2D([], [], **CHANCE_LINE)})
    return figure


def step_changes(scores: Scores) -> pd.DataFrame:
    """The comparisons that follow a model through its fine-tuning."""
    table = scores.tables["comparisons"]
    return scores.last(table[table.step.notna()], "layer")


def draw_steps(scores: Scores) -> Figure:
    """Gauthier and Levy's Figure 4: the change from the reference over fine-tuning."""
    table = step_changes(scores)
    poolings = table.pooling.nunique() if "pooling" in table and table.pooling.notna().all() else 1
    crowded = poolings > 1 and poolings * table.model.nunique() > CROWDED
    apart = "pooling" if crowded and "region" not in table else "region"
    shade = 0.13 if table.model.nunique() <= CROWDED else 0.07
    figure, panels = _curve_panels(scores, table, apart)
    lines = {}
    for axes, metric, part in panels:
        for label, curve, style in _curves(scores, part[part.metric == metric.column], "step", apart):
            points = curve[["step", "difference", "low", "high"]].to_numpy(dtype=float)
            if points[0, 0] > 0 and curve.reference_step.eq(0).fillna(False).all():
                points = np.vstack([np.zeros(4), points])
            (lines[label],) = axes.plot(points[:, 0], points[:, 1], **style)
            axes.fill_between(points[:, 0], *points[:, 2:].T, color=style["color"], alpha=shade, lw=0)
        axes.axhline(0, **CHANCE_LINE)
        axes.set(ylabel=metric.change_axis)
        step_axis(axes, table.step)
    add_legend(figure, lines)
    return figure
