"""What a report says and shows of lags. Its other parts are about the lag at which the scores peak."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from arcuate.analyses.brain.pages.charts import (
    CONTROL_LINE,
    curve_panels,
    curves_of,
    has_bands,
    regions_caption,
    titled_figure,
)
from arcuate.data.lags import lag_unit
from arcuate.results.page import Chart, Section
from arcuate.results.phrases import joined, label, number, plain_name
from arcuate.results.scores import Scores
from arcuate.results.style import CHANCE_LINE, add_legend

MOST_SPANS, MOST_PICTURES, MOST_CURVES_DESCRIBED = 3, 8, 3


def _regions(table: pd.DataFrame) -> pd.Series:
    return table.get("region", pd.Series("", table.index)).astype(str)


def _curves(scores: Scores) -> pd.DataFrame:
    """Each model's scores over the lags: at a fairly chosen layer if there is one, else at the last."""
    best = scores.tables["best"]
    return scores.last(best, "step") if len(best) else scores.final


def _peak_lags(scores: Scores) -> pd.Series:
    """For each region, the lag of the highest score that any model has."""
    curves = _curves(scores)
    peaks = curves[scores.metrics[0].column].fillna(-np.inf).groupby(_regions(curves)).idxmax()
    return curves.lag[peaks].set_axis(peaks.index)


def at_peak_lags(scores: Scores) -> Scores:
    """The scores at one lag, with every p corrected for the choice of it."""
    if "lag" not in scores.summary:
        return scores
    peaks, tables = _peak_lags(scores), dict(scores.tables)
    for name, table in scores.tables.items():
        if isinstance(table, pd.DataFrame) and "lag" in table:
            rows = table[table.lag.to_numpy() == _regions(table).map(peaks).to_numpy()].drop(columns="lag")
            if "p_chance" in rows:
                n_lags = scores.summary.lag.nunique()
                rows["p_chance"] = rows.p_sweep
                for column in rows.filter(["p_these_participants", "p_unique"]):
                    rows[column] = np.minimum(rows[column] * n_lags, 1)
                rows = rows.assign(p=rows.p_familywise) if "p" in rows else rows
            elif "p_final" in rows:
                rows["p_final"] = np.minimum(rows.p_final, rows.p_sweep)
            tables[name] = rows.reset_index(drop=True)
    return replace(scores, tables=tables, over_lags=scores)


def _above_chance(scores: Scores, rows: pd.DataFrame) -> pd.Series:
    name = scores.metrics[0].column
    return (rows.p_sweep < scores.alpha) & (rows[name] > rows[f"chance_{name}"])


def _spans(lags: pd.Series, above: pd.Series, unit: str) -> str:
    stretches = lags[above].groupby((~above).cumsum()).agg(["min", "max"]).to_numpy()
    if len(stretches) > MOST_SPANS:
        first, last = lags[above].agg(["min", "max"])
        return f"at {above.sum()} of the {len(lags)} lags, between {first:g} and {last:g} {unit}"
    return (
        joined(
            f"at {first:g}" if first == last else f"from {first:g} to {last:g}" for first, last in stretches
        )
        + f" {unit}"
    ).replace("-", "−")


def lag_clause(scores: Scores, row: dict[str, Any]) -> str:
    """When a model peaks in a region, and when it is above chance. `row` has its labels but the lag."""
    unit, without = lag_unit(scores.summary.lag), ["lag", "layer"]
    curve = scores.rows_like(_curves(scores), row, without).sort_values("lag")
    peak, above = _peak_lags(scores)[str(row.get("region", ""))], _above_chance(scores, curve)
    during = (
        f" (above chance {_spans(curve.lag, above, unit)}, corrected for all lags)" if above.any() else ""
    )
    return f"with its peak at {peak:g} {unit}{during}"


def lag_findings(scores: Scores) -> list[str]:
    curves, headline, unit = _curves(scores), scores.metrics[0], lag_unit(scores.summary.lag)
    others = [name for name in scores.labels if name in curves and name != "lag"]
    each = [curve.sort_values("lag") for _, curve in curves.groupby(others, dropna=False, sort=False)]
    each = sorted(
        (curve for curve in each if curve[headline.column].notna().any()),
        key=lambda curve: -curve[headline.column].max(),
    )
    found = []
    for curve in each[:MOST_CURVES_DESCRIBED]:
        peak, above = curve.loc[curve[headline.column].idxmax()], _above_chance(scores, curve)
        name = scores.describe(peak, without=["lag"])
        found.append(
            f"{name} scores above chance {_spans(curve.lag, above, unit)}, corrected for all lags. It peaks at "
            f"{peak.lag:g} {unit}, with {headline.phrase} {number(peak[headline.column], headline.decimals)}."
            if above.any()
            else f"{name} scores above chance at none of the {len(curve)} lags, corrected for their number."
        )
    peaks = _peak_lags(scores)
    where = f"{peaks.iloc[0]:g} {unit}" if peaks.nunique() == 1 else "each region's own"
    return [
        *found,
        f"The other findings are at the lag of the highest score ({where}), so its size is optimistic. Its tests allow "
        "for that.",
    ]


def draw_lags(scores: Scores) -> Figure:
    curves, metric = _curves(scores), scores.metrics[0]
    name, x_label = metric.column, f"Lag from onset ({lag_unit(scores.summary.lag)})"
    figure, panels = curve_panels(scores, curves, x_label, metric.axis)
    lines, banded = {}, has_bands(scores, curves, "lag")
    for axes, part in panels:
        for turn, (title, curve, style) in enumerate(curves_of(scores, part, "lag")):
            (lines[title],) = axes.plot(curve.lag, curve[name], **style)
            if banded:
                ends = curve[f"{name}_low"], curve[f"{name}_high"]
                axes.fill_between(curve.lag, *ends, color=style["color"], alpha=0.15, lw=0)
            marked = curve.lag[_above_chance(scores, curve)]
            heights, on_axis = [0.02 + 0.025 * turn] * len(marked), axes.get_xaxis_transform()
            axes.plot(marked, heights, "s", ms=2, color=style["color"], transform=on_axis)
        if len(scores.controls) and metric.higher_is_better:
            controls = scores.in_region(scores.controls, part.region.iloc[0] if "region" in part else None)
            (lines["best control"],) = axes.plot(controls.groupby("lag")[name].max(), **CONTROL_LINE)
        axes.axhline(part[f"chance_{name}"].mean(), **CHANCE_LINE)
        axes.margins(y=0.15)
    add_legend(figure, lines | {"chance": Line2D([], [], **CHANCE_LINE)})
    return figure


def draw_layers_by_lags(scores: Scores) -> Figure:
    table, headline = scores.last(scores.summary, "step").dropna(subset="layer"), scores.metrics[0]
    name, others = headline.column, [label for label in scores.labels if label not in ("lag", "layer")]
    parts = [part for _, part in table.groupby(others, dropna=False, sort=False) if part.layer.nunique() > 1][
        :MOST_PICTURES
    ]
    width = min(len(parts), 2)
    figure = titled_figure(scores, 1.8 + 3.2 * width, 0.8 + 2.3 * -(-len(parts) // width))
    panels = figure.subplots(-(-len(parts) // width), width, sharex=True, squeeze=False).ravel()
    chance = table[f"chance_{name}"].mean()
    reach = (table[name] - chance).abs().max()
    for axes, part in zip(panels, parts, strict=False):
        grid = part.pivot_table(name, "layer", "lag", dropna=False)
        limits: dict[str, Any] = {"vmin": chance - reach, "vmax": chance + reach}
        # The layers may be a few chosen ones, so each gets a row of the same height.
        mesh = axes.pcolormesh(grid.columns, range(len(grid)), grid, cmap="RdBu_r", rasterized=True, **limits)
        marked = part[_above_chance(scores, part)]
        axes.plot(marked.lag, grid.index.get_indexer(marked.layer), ".", color="black", ms=1.5)
        axes.set(
            title=plain_name(scores.describe(part.iloc[0], without=["lag", "layer"])),
            ylabel="Layer (0: embeddings)",
        )
        axes.set_xlabel(f"Lag from onset ({lag_unit(table.lag)})")
        every = -(-len(grid) // 7)
        axes.set_yticks(range(0, len(grid), every), map(label, grid.index[::every]))
    for axes in panels[len(parts) :]:
        axes.set_visible(False)
    figure.colorbar(mesh, ax=panels[: len(parts)].tolist(), label=headline.axis)
    return figure


def lag_section(scores: Scores) -> Section:
    at_best = f", at the layer chosen {scores.layer_choice}" if len(scores.tables["best"]) else ""
    bands = (
        f", with 95% intervals over {scores.noise_sources}"
        if has_bands(scores, _curves(scores), "lag")
        else ""
    )
    caption = (
        f"Each model over the lags{at_best}{bands}. Squares mark the lags that are above chance after correction."
        + regions_caption(scores)
    )
    charts = [Chart("lags", partial(draw_lags, scores), caption)]
    if scores.varies("layer"):
        caption = (
            "Each layer at each lag. Dots are above chance after max-t correction over both; white is chance."
        )
        charts.append(Chart("layers-by-lags", partial(draw_layers_by_lags, scores), caption))
    return Section("Lags", charts)
