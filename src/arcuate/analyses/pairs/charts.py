"""Figures of minimal pairs: Guo, Sneffjella and Blank's Figure 1, and curves over layers or steps."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from arcuate.analyses.designs.interaction import draw_interaction
from arcuate.analyses.designs.wording import draw_conditions
from arcuate.analyses.pairs.claims import ALL_ITEMS
from arcuate.analyses.pairs.comparisons import control_rows
from arcuate.analyses.representations import are_controls
from arcuate.results.page import Tables
from arcuate.results.phrases import plain_name
from arcuate.results.scores import Scores
from arcuate.results.style import (
    CHANCE_LINE,
    COLUMN,
    FULL_WIDTH,
    MOST_BANDS,
    add_legend,
    colours,
    new_figure,
    step_axis,
)

MOST_PANELS = 6
Z_AXIS = "Similarity to the base, Fisher's z\n(higher is more similar)"
ALONG = ("layer", "step")

Row = dict[str, Any]


@dataclass(frozen=True)
class PairsView:
    """A result's tables on both kinds of units, and the names of its representations."""

    main: Tables
    other: Tables
    provenance: Mapping[str, Any]

    @cached_property
    def naming(self) -> Scores:
        return Scores({"summary": self.main["medians"]}, self.provenance, [])

    def distinct(self, table: pd.DataFrame, without: str = "") -> list[Row]:
        """The labels of each representation in a table, or of each sweep along `without`."""
        labels = [name for name in self.naming.labels if name != without and name in table]
        return table.drop_duplicates(labels).to_dict("records")

    def final(self, table: pd.DataFrame) -> pd.DataFrame:
        """The models' rows at their last layer and step, without the controls'."""
        return self.naming.last(table[~are_controls(table)], "layer", "step")

    def controls_of(self, row: Row) -> Mapping[str, str]:
        """The name of each kind of control that a representation has."""
        return self.provenance["controls"].get(row["model"], {})

    def of_control(self, table: pd.DataFrame, row: Row, kind: str) -> pd.DataFrame:
        """The rows of a representation's control, for each of its draws. None, if it has no such control."""
        return control_rows(table, self.controls_of(row).get(kind, ""), row)

    def compared(self, table: pd.DataFrame, row: Row) -> pd.DataFrame:
        """A representation's rows in a table of comparisons, which takes its runs together."""
        return self.naming.rows_like(table, row, without=["run"])

    @cached_property
    def kinds_of_control(self) -> list[str]:
        return list(
            dict.fromkeys(kind for controls in self.provenance["controls"].values() for kind in controls)
        )

    @cached_property
    def shown(self) -> list[Row]:
        """The representations that get a panel and a paragraph: last layers, as in the paper."""
        return self.distinct(self.final(self.main["medians"]))[:MOST_PANELS]

    @cached_property
    def sweeping(self) -> list[str]:
        """Which of layer and step the representations vary along."""
        medians = self.main["medians"]
        return [name for name in ALONG if self.naming.varies(name) and medians[name].dtype.kind in "iuf"]

    def sweeps(self, along: str) -> list[Row]:
        """One row for each curve along layers or steps."""
        medians = self.main["medians"][~are_controls(self.main["medians"])]
        medians = self.naming.last(medians, *(name for name in ALONG if name != along))
        return self.distinct(medians.dropna(subset=along), along)[:MOST_PANELS]


def units_of(tables: Tables) -> str:
    return "raw" if tables["medians"].units.iloc[0] == "raw" else "standardised"


def _marked(pairs: PairsView, tables: Tables, row: Row) -> pd.DataFrame:
    """The planned contrasts, else those of the paper's claims, else all."""
    claims, marked = tables["claims"], tables["contrasts"]
    if len(claims) and not pairs.provenance["items"]["planned"]:
        marked = claims[claims.construction == ALL_ITEMS]
    return pairs.naming.rows_like(marked, row).reindex(columns=["first", "second", "p"])


def draw_similarities(pairs: PairsView, tables: Tables, shown: Sequence[Row]) -> Figure:
    width = max(1.3 + 0.4 * tables["medians"].condition.nunique(), COLUMN)
    columns = min(len(shown), 2 if width < 5 else 1)
    rows = -(-len(shown) // columns)
    figure = new_figure(width * columns, 3.1 * rows)
    for at, row in enumerate(shown):
        axes = figure.add_subplot(rows, columns, at + 1)
        medians, similarities = (
            pairs.naming.rows_like(tables[name], row) for name in ("medians", "similarities")
        )
        dots = dict(iter(similarities[similarities.analysed].groupby("condition").z))
        summary = medians.rename(columns={"median_z": "centre"})
        draw_conditions(axes, summary, dots, _marked(pairs, tables, row))
        for place in np.flatnonzero(medians.identical).tolist():
            middle = axes.get_xaxis_transform()
            axes.text(
                place, 0.5, "identical to the base", transform=middle, rotation=90, ha="center", va="center"
            )
        axes.set_title(plain_name(f"{pairs.naming.describe(row)}, {units_of(tables)} units"))
        axes.set_ylabel(Z_AXIS if at % columns == 0 else "")
    return figure


def draw_factors(pairs: PairsView) -> Figure:
    shown = pairs.shown[:3]
    figure = new_figure(1.5 + 1.9 * len(shown), 3.2)
    for row, axes in zip(shown, figure.subplots(1, len(shown), squeeze=False)[0], strict=True):
        medians = pairs.naming.rows_like(pairs.main["medians"], row).rename(columns={"median_z": "centre"})
        lines = draw_interaction(axes, medians, pairs.provenance["items"]["levels"])
        axes.set(title=pairs.naming.describe(row, gap="\n"), ylabel=Z_AXIS if row is shown[0] else "")
    add_legend(figure, lines)
    return figure


def _curve(axes: Axes, rows: pd.DataFrame, along: str, column: str, *, banded: bool, **style: Any) -> Any:
    x, y, low, high = rows.sort_values(along)[[along, column, "low", "high"]].to_numpy(dtype=float).T
    if banded:
        axes.fill_between(x, low, high, color=style["color"], alpha=0.15, linewidth=0)
    if along == "step":
        step_axis(axes, x)
    else:
        axes.set_xlabel("Layer (0: embeddings)")
        axes.xaxis.set_major_locator(MaxNLocator(6, integer=True))
    return axes.plot(x, y, marker="o", ms=2.5, linewidth=1.3, **style)[0]


def draw_sweep(pairs: PairsView, along: str) -> Figure:
    """Each condition's median, with a row for each model and pooling and a column for each kind of units."""
    sweeps, colour = pairs.sweeps(along), colours(pairs.main["medians"].condition)
    figure = new_figure(FULL_WIDTH, 0.6 + 2.1 * len(sweeps))
    lines = {}
    for row, panels in zip(sweeps, figure.subplots(len(sweeps), 2, sharey="col", squeeze=False), strict=True):
        for tables, axes in zip((pairs.main, pairs.other), panels, strict=True):
            medians = pairs.naming.rows_like(tables["medians"], row, without=[along])
            for condition, rows in medians.groupby("condition", sort=False):
                lines[str(condition)] = _curve(
                    axes, rows, along, "median_z", banded=False, color=colour[condition]
                )
            axes.set_title(
                plain_name(f"{pairs.naming.describe(row, without=[along])}, {units_of(tables)} units")
            )
        panels[0].set_ylabel(Z_AXIS)
    add_legend(figure, lines)
    return figure


def _untrained_curves(
    axes: Axes, pairs: PairsView, roles: pd.DataFrame, row: Row, construction: object, along: str, style: Row
) -> bool:
    """Draw each draw's role index: a curve over layers, or a level beside steps. Says whether there was any."""
    roles = roles[roles.construction == construction]
    drawn = pairs.naming.rows_like(roles, row, without=[along])
    draws: dict[int, list[tuple[int, float]]] = {}
    for point in drawn.sort_values(along).to_dict("records"):
        for control in pairs.of_control(roles, point, "untrained").itertuples():
            draws.setdefault(control.run, []).append((point[along], control.role_index))
    for points in draws.values():
        axes.plot(*zip(*points, strict=True), **style)
    return bool(draws)


def draw_role_index(pairs: PairsView, along: str) -> Figure:
    figure = new_figure(FULL_WIDTH, 3)
    colour, lines, untrained = colours(pairs.main["medians"].model), {}, {}
    panels: Sequence[Axes] = figure.subplots(1, 2, sharey=True)
    for tables, axes in zip((pairs.main, pairs.other), panels, strict=True):
        drawn: list[str] = []
        banded = (
            len(tables["roles"]) > 0
            and len(pairs.sweeps(along)) * tables["roles"].construction.nunique() <= MOST_BANDS
        )
        if len(tables["roles"]):
            for row in pairs.sweeps(along):
                roles = pairs.naming.rows_like(tables["roles"], row, without=[along])
                for construction, rows in roles.groupby("construction", sort=False):
                    name = pairs.naming.describe(row, without=[along])
                    name += f", {construction}" if tables["roles"].construction.nunique() > 1 else ""
                    dashes = ["-", "--", ":", "-."][drawn.count(row["model"]) % 4]
                    lines[name] = _curve(
                        axes,
                        rows,
                        along,
                        "role_index",
                        banded=banded,
                        color=colour[row["model"]],
                        linestyle=dashes,
                    )
                    drawn.append(row["model"])
                    style = {
                        "color": colour[row["model"]],
                        "linestyle": dashes,
                        "linewidth": 0.8,
                        "alpha": 0.55,
                    }
                    if _untrained_curves(axes, pairs, tables["roles"], row, construction, along, style):
                        untrained = {
                            "the same, untrained (each draw)": Line2D([], [], color="#555555", linewidth=0.8)
                        }
        zero = axes.axhline(0, **CHANCE_LINE)
        axes.set_title(f"{units_of(tables).capitalize()} units")
    panels[0].set_ylabel("Role index\n(above 0: roles; below 0: word order)")
    add_legend(figure, lines | untrained | {"neither": zero})
    return figure
