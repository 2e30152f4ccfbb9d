"""Parses as arcs above and below a sentence: Gauthier and Levy's Figure 7."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from arcuate.errors import listed
from arcuate.results.page import Chart, Page, Section, Table
from arcuate.results.scores import short_names
from arcuate.results.style import CONTROL_GREY, PALETTE, colours, new_figure

INCHES_PER_CHARACTER = 0.085
WIDEST = 60


def representation_names(table: pd.DataFrame, models: list[str]) -> pd.Series:
    """``bert-base-uncased, layer 7`` for each row. Static vectors and the chain have no layer."""
    layers = (", layer " + table.layer.astype("string")).fillna("")
    return table.model.replace(short_names(models)) + layers


def draw_parses(words: pd.DataFrame, trees: Mapping[str, pd.DataFrame], inks: Mapping[str, str]) -> Figure:
    """The first tree above the words and the second below. Arcs that are not `correct` are dashed."""
    widths = words.word.str.len().to_numpy() + 1.6
    centres = np.cumsum(widths) - widths / 2
    figure = new_figure(
        float(np.clip(INCHES_PER_CHARACTER * widths.sum() + 0.3, 5, WIDEST)), 0.9 + 1.2 * len(trees)
    )
    axes = figure.subplots()
    for centre, word in zip(centres, words.word, strict=True):
        axes.text(centre, 0, word, ha="center", va="center", fontsize=10, family="monospace")
    turn = np.linspace(0, np.pi, 60)
    longest = max((tree["second"] - tree["first"]).max() for tree in trees.values())
    handles = {}
    for side, (name, tree) in zip((1, -1), trees.items(), strict=False):
        for arc in tree.to_dict("records"):
            left, right = centres[arc["first"] - 1] + 0.2, centres[arc["second"] - 1] - 0.2
            height = ((arc["second"] - arc["first"]) / longest) ** 0.7
            x, y = (
                (left + right) / 2 + (right - left) / 2 * np.cos(turn),
                side * (0.14 + height * np.sin(turn)),
            )
            axes.plot(
                x,
                y,
                color=inks[name],
                linewidth=1.3,
                linestyle="-" if arc.get("correct", True) else (0, (3, 2)),
            )
        handles[f"{name} ({'above' if side > 0 else 'below'})"] = Line2D([], [], color=inks[name])
    if any("correct" in tree for tree in trees.values()):
        handles["wrong"] = Line2D([], [], color="#555555", linestyle=(0, (3, 2)))
    axes.set(xlim=(0, widths.sum()), ylim=(-1.2 if len(trees) > 1 else -0.2, 1.2))
    axes.set_axis_off()
    figure.legend(
        handles.values(),
        handles.keys(),
        loc="outside lower center",
        ncols=3 if figure.get_figwidth() > 7 else 1,
    )
    return figure


def parse_chart(words: pd.DataFrame, arcs: pd.DataFrame, models: list[str], caption: str) -> Chart:
    """The first two representations among `arcs`. A model keeps its colour, and its second layer is grey."""
    trees = dict(list(arcs.groupby(representation_names(arcs, models), sort=False))[:2])
    colour = colours(models)
    inks = {name: colour.get(tree.model.iloc[0], PALETTE[6]) for name, tree in trees.items()}
    if len(set(inks.values())) < len(inks):
        inks[list(inks)[1]] = CONTROL_GREY
    return Chart("parse", partial(draw_parses, words, trees, inks), caption)


def parse_page(parses: pd.DataFrame, words: pd.DataFrame, provenance: Mapping[str, Any]) -> Page:
    facts = provenance["inputs"]["models"]
    columns = {
        "Representation": representation_names(parses, list(facts)),
        "Word": parses["first"].astype(str) + " " + parses.first_word,
        "Linked to": parses["second"].astype(str) + " " + parses.second_word,
    }
    caption = (
        "The minimum spanning tree of the probe's distances, without punctuation. Arcs have no direction."
    )
    return Page(
        title=words.sentence[0],
        findings=[],
        notes=[
            f"{model} has no vector for {listed(fact['unknown_words'])}, so random ones stood in."
            for model, fact in facts.items()
            if fact["unknown_words"]
        ],
        headline=Table(pd.DataFrame(columns), caption),
        sections=[Section("Parse", [parse_chart(words, parses, list(facts), caption)])],
        methods=f"Words were projected by a structural probe (Hewitt and Manning, 2019). {caption}",
    )
