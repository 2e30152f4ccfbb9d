"""Gauthier and Levy's Figures 8 and 9: what fine-tuning changed, for each participant and model."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from arcuate.analyses.brain.pages.charts import titled_figure
from arcuate.numerics.intervals import estimate, sampling_noise
from arcuate.results.scores import Scores
from arcuate.results.style import CHANCE_LINE, COLUMN, FULL_WIDTH, add_legend, colours


def final_changes(scores: Scores) -> pd.DataFrame:
    """Each run's last step less its step 0, for each participant. `name` describes the representation."""
    table = scores.last(scores.tables["scores"], "layer").dropna(subset="step")
    keys = [name for name in ["participant", "run", *scores.labels] if name in table and name != "step"]
    metrics = [metric.column for metric in scores.metrics]
    last = scores.last(table[table.step > 0], "step")
    both = last.merge(table.loc[table.step == 0, keys + metrics], on=keys, suffixes=("", "_start"))
    fixed = [name for name in scores.labels if both[name].nunique() < 2]
    names = [scores.describe(row, without=fixed) for row in both.to_dict("records")]
    return both.assign(name=names, **{name: both[name] - both[f"{name}_start"] for name in metrics})


def draw_changes(scores: Scores, by: str) -> Figure:
    """A cluster for each value of `by` ("participant" or "name"), holding a point for each value of the other."""
    changes, metric = final_changes(scores), scores.metrics[0]
    within = "name" if by == "participant" else "participant"
    clusters, members = list(changes[by].unique()), list(changes[within].unique())
    offsets = (np.arange(len(members)) - (len(members) - 1) / 2) * 0.7 / len(members)
    colour, width = (
        colours(scores.summary.model),
        np.clip(2 + 0.12 * len(clusters) * len(members), COLUMN, FULL_WIDTH),
    )
    markers = {
        name: "oDs^vP"[place % 6]
        for _, names in changes.groupby("model").name
        for place, name in enumerate(names.unique())
    }
    figure = titled_figure(scores, width, 3)
    axes, lines = figure.subplots(), {}
    for (cluster, member), runs in changes.groupby([by, within], sort=False):
        values, name = runs[metric.column].to_numpy(), runs.name.iloc[0]
        found, ink = estimate(values.mean(), [sampling_noise(values)]), colour[runs.model.iloc[0]]
        x = clusters.index(cluster) + offsets[members.index(member)]
        axes.plot([x, x], [found.low, found.high], color=ink, linewidth=1)
        (lines[name],) = axes.plot(x, found.mean, markers[name], color=ink, ms=3)
    axes.axhline(0, **CHANCE_LINE)
    axes.set(ylabel=metric.change_axis, xlim=(-0.6, len(clusters) - 0.4))
    axes.set_xticks(range(len(clusters)), clusters, rotation=25, ha="right", rotation_mode="anchor")
    if by == "participant":
        add_legend(figure, lines)
    return figure
