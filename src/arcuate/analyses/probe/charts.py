"""Figures of probe scores: by model, over layers, by kind of edge, and over fine-tuning."""

from collections.abc import Mapping, Sequence
from functools import partial

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from arcuate.analyses.probe.page_parses import representation_names
from arcuate.results.page import Chart
from arcuate.results.scores import short_names
from arcuate.results.style import CHANCE_LINE, add_legend, colours, new_figure

AXES = {"uuas": "UUAS (higher is better)", "spearman": "Distance Spearman (higher is better)"}
MOST_RELATIONS = 20


def draw_layers(scores: pd.DataFrame, baselines: pd.DataFrame, metrics: Sequence[str]) -> Figure:
    """Each model from its embedding layer on. Static vectors and the chain are level lines."""
    chain, colour = baselines.iloc[0], colours(scores.model)
    rows = pd.concat([scores, baselines[1:]]).drop_duplicates(["model", "layer"])
    names = short_names(list(scores.model.unique()))
    figure = new_figure(4 * len(metrics), 3.5)
    lines = {}
    for axes, metric in zip(figure.subplots(1, len(metrics), squeeze=False)[0], metrics, strict=True):
        for model, layers in rows.groupby("model", sort=False):
            columns = ["layer", metric, f"{metric}_low", f"{metric}_high"]
            x, y, low, high = layers.sort_values("layer")[columns].to_numpy(dtype=float, na_value=np.nan).T
            if np.isnan(x[0]):
                lines[names[model]] = axes.axhline(y[0], color=colour[model], linestyle="--", linewidth=1.3)
            else:
                # A line would claim something about layers that were skipped.
                joined = "o-" if (np.diff(x) == 1).all() else "o"
                lines[names[model]] = axes.plot(x, y, joined, color=colour[model], ms=3.5, linewidth=1.3)[0]
                axes.vlines(x, low, high, color=colour[model], linewidth=1)
        lines[chain.model] = axes.axhline(chain[metric], **CHANCE_LINE)
        axes.set(xlabel="Layer (0: embeddings)", ylabel=AXES[metric], ylim=(min(0, rows[metric].min()), 1))
        axes.xaxis.set_major_locator(MaxNLocator(7, integer=True))
    add_legend(figure, lines)
    return figure


def draw_models(scores: pd.DataFrame, baselines: pd.DataFrame, metrics: Sequence[str]) -> Figure:
    """A row for each model, where each was probed at one layer."""
    chain, colour = baselines.iloc[0], colours(scores.model)
    places, inks = np.arange(len(scores)), [colour[model] for model in scores.model]
    embeddings = baselines[1:].set_index("model").reindex(scores.model)
    figure = new_figure(8, 1.3 + 0.28 * len(scores))
    panels = figure.subplots(1, len(metrics), sharey=True, squeeze=False)[0]
    for axes, metric in zip(panels, metrics, strict=True):
        axes.hlines(places, scores[f"{metric}_low"], scores[f"{metric}_high"], colors=inks, linewidth=1.8)
        axes.scatter(scores[metric], places, s=14, c=inks, marker="D", zorder=3)
        lines = {
            "embedding layer": axes.plot(embeddings[metric], places, "x", color="#999999", ms=4.5)[0],
            chain.model: axes.axvline(chain[metric], **CHANCE_LINE),
        }
        axes.set_xlabel(AXES[metric])
    panels[0].set_yticks(places, representation_names(scores, list(scores.model)).to_list())
    panels[0].set_ylim(len(scores) - 0.5, -0.5)
    add_legend(figure, lines)
    return figure


def draw_recall(relations: pd.DataFrame, lengths: pd.DataFrame, models: list[str]) -> Figure:
    """Both tables have a `name` for each representation. One that is no model's is the chain."""
    counts = relations.groupby("relation").n_edges.first().nlargest(MOST_RELATIONS)
    colour = colours(models)
    figure = new_figure(8, max(3.2, 1.2 + 0.19 * len(counts)))
    left, right = figure.subplots(1, 2)
    lines = {}
    for name, rows in lengths.groupby("name", sort=False):
        model = rows.model.iloc[0]
        style = {"color": colour[model], "marker": "o"} if model in colour else CHANCE_LINE | {"marker": "x"}
        lines[str(name)] = right.plot(rows.arc_length, rows.recall, ms=4, **style)[0]
        recall = relations[relations.name == name].set_index("relation").recall[counts.index]
        left.plot(recall, range(len(counts)), ms=4.5, **style | {"linestyle": "none"})
    left.set_yticks(range(len(counts)), [f"{relation} ({count:,})" for relation, count in counts.items()])
    left.set(xlabel="Recall (higher is better)", xlim=(-0.03, 1.03), ylim=(len(counts) - 0.5, -0.5))
    left.grid(axis="y", color="#eeeeee")
    right.set(xlabel="Arc length, in words", ylabel="Recall (higher is better)", ylim=(-0.03, 1.03))
    right.set_xticks(range(1, 11), [*map(str, range(1, 10)), "10+"])
    add_legend(figure, lines)
    return figure


def draw_trajectory(scores: pd.DataFrame, static: Mapping[str, float]) -> Figure:
    figure = new_figure(5.6, 3.7)
    axes = figure.subplots()
    curves = list(scores.groupby([name for name in ("task", "layer") if name in scores], sort=False))
    colour, lines = colours(key for key, _ in curves), {}
    for key, rows in curves:
        name = ", ".join([*map(str, key[:-1]), f"layer {key[-1]}"])
        mean = rows.groupby("step")[["uuas", "uuas_low", "uuas_high"]].mean()
        lines[name] = axes.plot(mean.index, mean.uuas, "o-", color=colour[key], ms=3.5, linewidth=1.5)[0]
        if rows.run.nunique() == 1:
            axes.fill_between(
                mean.index, mean.uuas_low, mean.uuas_high, color=colour[key], alpha=0.15, linewidth=0
            )
        else:
            axes.plot(
                rows.pivot(index="step", columns="run", values="uuas"),
                color=colour[key],
                alpha=0.3,
                linewidth=0.7,
            )
    embeddings = scores.groupby("step").embedding_uuas.mean()
    lines["embedding layer"] = axes.plot(embeddings, "--", color="#999999", linewidth=1.2)[0]
    for name, uuas in static.items():
        lines[name] = axes.axhline(uuas, linestyle="-.", color="black", linewidth=1.1)
    lines["next-word chain"] = axes.axhline(scores.chain_uuas.mean(), **CHANCE_LINE)
    axes.set(xlabel="Fine-tuning step", ylabel=AXES["uuas"])
    axes.xaxis.set_major_locator(MaxNLocator(6, integer=True))
    add_legend(figure, lines)
    return figure


def trajectory_chart(scores: pd.DataFrame, static: Mapping[str, float] | None = None) -> Chart:
    """Gauthier and Levy's Figure 6, from probe scores with the columns `run`, `step` and, if several, `task`.

    `static` holds the scores of word vectors, by name.
    """
    spread = (
        "Thin lines are runs"
        if scores.run.nunique() > 1
        else "The band is a 95% interval over test sentences"
    )
    caption = f"The share of the treebank's edges that a structural probe finds, trained anew at each step. {spread}."
    return Chart("probe", partial(draw_trajectory, scores, static or {}), caption)
