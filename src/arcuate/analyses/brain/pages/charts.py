"""Figures of scores against brains: over layers and fine-tuning steps."""

from collections.abc import Iterator
from itertools import cycle
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from arcuate.results.phrases import plain_name
from arcuate.results.scores import Scores
from arcuate.results.style import (
    CHANCE_LINE,
    COLUMN,
    CONTROL_GREY,
    MOST_BANDS,
    add_legend,
    colours,
    new_figure,
    step_axis,
)

MOST_REGIONS = 6
# With more curves than this in a panel, each pooling gets its own.
CROWDED = 6
CONTROL_LINE: dict[str, Any] = {"color": CONTROL_GREY, "linestyle": "--", "linewidth": 1}


def titled_figure(scores: Scores, width: float, height: float) -> Figure:
    figure = new_figure(width, height + 0.2 * scores.simulated)
    if scores.simulated:
        figure.suptitle("Simulated participants")
    return figure


def regions_caption(scores: Scores) -> str:
    count = len(scores.regions)
    return (
        f" These are the {MOST_REGIONS} regions with the highest scores, of {count}."
        if count > MOST_REGIONS
        else ""
    )


def curve_panels(
    scores: Scores, table: pd.DataFrame, x_label: str, y_label: str, apart: str = "region"
) -> tuple[Figure, list[tuple[Axes, pd.DataFrame]]]:
    """A panel for each value of the label `apart`, all on the same axes. Regions come with the highest first."""
    values = (scores.regions if apart == "region" else list(table[apart].unique()))[:MOST_REGIONS]
    n_columns = 2 if len(values) == 4 else min(len(values), 3)
    n_rows = -(-len(values) // n_columns)
    width = COLUMN if len(values) == 1 else 0.8 + 2.15 * n_columns
    figure = titled_figure(scores, width, 1.1 + 1.7 * n_rows)
    grid = figure.subplots(n_rows, n_columns, sharex=True, sharey=True, squeeze=False)
    for place, axes in enumerate(grid.flat):
        if place >= len(values):
            axes.remove()
            continue
        is_lowest = place + n_columns >= len(values)
        axes.set(title=plain_name(values[place] or ""), xlabel=x_label if is_lowest else "")
        axes.tick_params(labelbottom=is_lowest)
        axes.set_ylabel("" if place % n_columns else y_label)
    parts = [table[table[apart] == value] if apart in table else table for value in values]
    return figure, list(zip(grid.flat, parts, strict=False))


def has_bands(scores: Scores, table: pd.DataFrame, along: str, apart: str = "region") -> bool:
    return len(list(curves_of(scores, table, along, apart))) <= MOST_BANDS


def curves_of(
    scores: Scores, table: pd.DataFrame, along: str, apart: str = "region"
) -> Iterator[tuple[str, pd.DataFrame, dict[str, Any]]]:
    """The name, rows and line style of each curve. A model keeps its colour."""
    colour = colours(scores.summary.model)
    others = [name for name in scores.labels if name in table and name not in (along, apart, "model")]
    for model, rows in table.groupby("model", sort=False):
        curves = [part for _, part in rows.groupby(others, dropna=False, sort=False)] if others else [rows]
        for curve, dashes in zip(curves, cycle(["-", "--", "-.", (0, (5, 1, 1, 1, 1, 1))])):
            name = scores.describe(curve.iloc[0], without=[along, apart])
            yield (
                name,
                curve.sort_values(along),
                {"color": colour[model], "linestyle": dashes, "linewidth": 1.4},
            )


def sweep_rows(scores: Scores, along: str) -> pd.DataFrame:
    return scores.last(scores.summary, "step" if along == "layer" else "layer")


def _label_steps(axes: Axes, steps: pd.Series) -> None:
    is_labelled = bool(axes.get_xlabel())
    step_axis(axes, steps)
    axes.xaxis.label.set_visible(is_labelled)


def draw_sweep(scores: Scores, along: str) -> Figure:
    """Each model over its steps or its layers: those by relative depth, where the models differ in their number."""
    table, metric = sweep_rows(scores, along), scores.metrics[0]
    name, swept = metric.column, table.dropna(subset=along)
    known = along == "layer" and "depth" in table and swept.depth.notna().all()
    relative = known and (swept.layer / swept.depth).round().nunique() > 1
    x_label = f"{'Relative depth' if relative else 'Layer'} (0: embeddings)"
    figure, panels = curve_panels(scores, table, x_label, metric.axis)
    lines, banded = {}, has_bands(scores, table, along)
    for axes, part in panels:
        # Chance errors differ between models, and each then has a line in its own colour.
        if one_chance := not part[f"chance_{name}"].std() > 1e-9:
            axes.axhline(part[f"chance_{name}"].mean(), **CHANCE_LINE)
        for label, curve, style in curves_of(scores, part, along):
            own_chance: dict[str, Any] = CHANCE_LINE | {"color": style["color"], "visible": not one_chance}
            if curve[along].isna().all():
                lines[label] = axes.axhline(curve[name].iloc[0], **style)
                axes.axhline(curve[f"chance_{name}"].iloc[0], **own_chance)
                continue
            x = curve["depth" if relative else along].to_list()
            (lines[label],) = axes.plot(x, curve[name], marker="o", ms=2.5, **style)
            if banded:
                ends = curve[f"{name}_low"], curve[f"{name}_high"]
                axes.fill_between(x, *ends, color=style["color"], alpha=0.13, lw=0)
            axes.plot(x, curve[f"chance_{name}"], **own_chance)
        if len(scores.controls) and metric.higher_is_better:
            controls = scores.in_region(scores.controls, part.region.iloc[0] if "region" in part else None)
            lines["best control"] = axes.axhline(controls[name].max(), **CONTROL_LINE)
        if along == "step":
            _label_steps(axes, swept.step)
        else:
            axes.xaxis.set_major_locator(MaxNLocator(6, integer=not relative, steps=[1, 2, 5, 10]))
    add_legend(figure, lines | {"chance": Line2D([], [], **CHANCE_LINE)})
    return figure


def step_changes(scores: Scores) -> pd.DataFrame:
    """The comparisons that follow a model through its fine-tuning."""
    table = scores.tables["comparisons"]
    return scores.last(table[table.step.notna()], "layer")


def steps_apart(scores: Scores) -> str:
    """The label whose values get panels of their own."""
    table = step_changes(scores)
    poolings = table.pooling.nunique() if "pooling" in table and table.pooling.notna().all() else 1
    is_crowded = poolings > 1 and poolings * table.model.nunique() > CROWDED
    return "pooling" if is_crowded and "region" not in table else "region"


def draw_steps(scores: Scores) -> Figure:
    """Gauthier and Levy's Figure 4: the change from the reference over fine-tuning."""
    table, metric, apart = step_changes(scores), scores.metrics[0], steps_apart(scores)
    table = table[table.metric == metric.column]
    figure, panels = curve_panels(scores, table, "Training step", metric.change_axis, apart)
    lines, banded = {}, has_bands(scores, table, "step", apart)
    for axes, part in panels:
        for label, curve, style in curves_of(scores, part, "step", apart):
            points = curve[["step", "difference", "low", "high"]].to_numpy(dtype=float)
            if points[0, 0] > 0 and curve.reference_step.eq(0).fillna(False).all():
                points = np.vstack([np.zeros(4), points])
            (lines[label],) = axes.plot(points[:, 0], points[:, 1], **style)
            if banded:
                axes.fill_between(points[:, 0], *points[:, 2:].T, color=style["color"], alpha=0.13, lw=0)
        axes.axhline(0, **CHANCE_LINE)
        _label_steps(axes, table.step)
    add_legend(figure, lines)
    return figure
