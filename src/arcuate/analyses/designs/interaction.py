"""The interaction plot of two factors."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from arcuate.results.phrases import plain_name
from arcuate.results.style import colours

#: For each of two factors, each condition's level.
Levels = Mapping[str, Mapping[str, str]]


def crossed_levels(levels: pd.DataFrame) -> Levels:
    """In plain values, for the provenance. Empty unless there are two factors."""
    crossed = levels[(levels != "").all(axis=1)]
    return (
        {str(factor): column.to_dict() for factor, column in crossed.items()} if levels.shape[1] == 2 else {}
    )


def draw_interaction(axes: Axes, summary: pd.DataFrame, levels: Levels) -> dict[str, Line2D]:
    """The first factor along the axis, and a line for each level of the second, which the legend needs.

    `summary` has the columns condition, centre, low and high.
    """
    (along, places), (apart, kinds) = levels.items()
    ticks, colour, lines = list(dict.fromkeys(places.values())), colours(kinds.values()), {}
    shifts = np.linspace(-0.04, 0.04, len(colour)) * (len(colour) - 1)
    for (kind, ink), shift in zip(colour.items(), shifts, strict=True):
        points = summary[summary.condition.map(kinds) == kind]
        points = points.assign(
            x=[ticks.index(places[name]) + shift for name in points.condition]
        ).sort_values("x")
        axes.vlines(points.x, points.low, points.high, color=ink, linewidth=1)
        lines[plain_name(f"{apart}: {kind}")] = axes.plot(points.x, points.centre, "o-", color=ink, ms=4)[0]
    axes.set_xticks(range(len(ticks)), map(plain_name, ticks))
    axes.set(xlim=(-0.4, len(ticks) - 0.6), xlabel=plain_name(along).capitalize())
    return lines
