"""One of a report's figures, for some of the result's rows and under the user's names.

The tables are narrowed and the page is made again, so every chart that a page holds can be drawn.
"""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import fields, is_dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from arcuate.errors import InputError, check_choice, listed
from arcuate.results.canvas import count_panels, draw_on, show_as_picture
from arcuate.results.page import Chart
from arcuate.results.result import Result
from arcuate.results.scores import Scores, short_names
from arcuate.results.style import among, styled

#: What tables have rows of their own for, beside the labels that the features gave.
SELECTABLE = ("model", "region", "lag", "layer", "pooling", "step")
NAMED = ("model", "other_model", "reference", "pretrained", "region", "participant")


def _tables_in(value: Any) -> Iterator[pd.DataFrame]:
    if isinstance(value, pd.DataFrame):
        yield value
    elif is_dataclass(value) or isinstance(value, dict):
        for part in (value if isinstance(value, dict) else vars(value)).values():
            yield from _tables_in(part)


def _changed(value: Any, change: Callable[[pd.DataFrame], pd.DataFrame]) -> Any:
    """With every table changed, at any depth."""
    if isinstance(value, pd.DataFrame):
        return change(value)
    if isinstance(value, dict):
        return {name: _changed(part, change) for name, part in value.items()}
    if is_dataclass(value) and not isinstance(value, type) and next(_tables_in(value), None) is not None:
        return replace(
            value, **{field.name: _changed(getattr(value, field.name), change) for field in fields(value)}
        )
    return value


def _labels(result: Result, column: str) -> list[Any]:
    """The values in the first table that has the column. So controls and baselines are no models."""
    for table in _tables_in(result):
        if column in table and table[column].notna().any():
            rows = table[table.control.isna()] if "control" in table else table
            others = rows.get(f"other_{column}", [])
            return pd.Series([*rows[column], *others]).dropna().unique().tolist()
    return []


def _found(what: str, wanted: Any, known: list[Any]) -> Any:
    """A model may be named as reports show it."""
    spellings = {str(label): label for label in known}
    short = {name: label for label, name in short_names(list(spellings)).items()}
    name = str(next((label for label in known if label == wanted), short.get(wanted, wanted)))
    check_choice(f"The {what}", name, spellings)
    return spellings[name]


def _selected(result: Result, key: str, wanted: Any) -> Result:
    offered = dict.fromkeys([*SELECTABLE, *result.provenance.get("labels", ())])
    columns = [name for name in offered if _labels(result, name) and name not in ("run", "control")]
    column = key if key in columns else key.removesuffix("s")
    check_choice("What plot selects", column, columns)
    known = _labels(result, column)
    chosen = [
        _found(column, label, known) for label in (wanted if pd.api.types.is_list_like(wanted) else [wanted])
    ]
    if not chosen:
        raise InputError(f"{key} names nothing. Choose from {listed(known, 20)}.")
    dropped = [label for label in known if label not in chosen]

    def narrowed(table: pd.DataFrame) -> pd.DataFrame:
        labels = table.filter([column, f"other_{column}"])
        return table[~labels.isin(dropped).any(axis=1)].reset_index(drop=True) if labels.size else table

    # The best layers were chosen among all.
    return _changed(_emptied(result, "best") if column in ("layer", "depth") else result, narrowed)


def _emptied(value: Any, word: str) -> Any:
    """Without the rows of the tables that have this word in their name, also in a study's results."""
    if isinstance(value, dict):
        return {
            name: part[:0] if isinstance(part, pd.DataFrame) and word in name else _emptied(part, word)
            for name, part in value.items()
        }
    return replace(value, **_emptied(vars(value), word)) if isinstance(value, Result) else value


def _without_controls(result: Result) -> Result:
    return _changed(
        _emptied(result, "control"),
        lambda table: table[table.control.isna()] if "control" in table else table,
    )


def _renamed(result: Result, names: Mapping[str, str]) -> tuple[Result, dict[str, str]]:
    """Also gives the names by the labels as the tables have them."""
    named = (
        table[column].dropna().unique() for table in _tables_in(result) for column in table.filter(NAMED)
    )
    known = list(dict.fromkeys(str(label) for labels in named for label in labels))
    new = {_found("name", old, known): str(name) for old, name in names.items()}
    if len({new.get(label, label) for label in known}) < len(known):
        raise InputError("names would give two things the same name. Give each its own.")

    def in_table(table: pd.DataFrame) -> pd.DataFrame:
        return table.assign(
            **{
                str(name): column.map(lambda label: new.get(label, label))
                for name, column in table.filter(NAMED).items()
            }
        )

    def in_record(value: Any) -> Any:
        if isinstance(value, Result):
            return replace(value, **{name: in_record(part) for name, part in vars(value).items()})
        if isinstance(value, dict):
            return {new.get(key, key): in_record(part) for key, part in value.items()}
        return value

    return in_record(_changed(result, in_table)), new


def _metrics_of(chart: Chart) -> list[str]:
    """A chart has a choice of metrics if it is drawn from `Scores`, or with the keyword `metrics`."""
    if not isinstance(chart.draw, partial):
        return []
    columns = [
        metric.column
        for argument in chart.draw.args
        if isinstance(argument, Scores)
        for metric in argument.metrics
    ]
    return columns or list(chart.draw.keywords.get("metrics", ()))


def _in_metric(chart: Chart, wanted: str) -> Callable[[], Figure]:
    if not isinstance(chart.draw, partial) or not _metrics_of(chart):
        raise InputError(f'The figure "{chart.name}" has no choice of metric. Leave `metric` out.')
    check_choice("metric", wanted, _metrics_of(chart))

    def narrowed(scores: Scores) -> Scores:
        metrics = {metric.column: metric for metric in scores.metrics}
        tables = dict(scores.tables)
        if wanted != scores.metrics[0].column:
            # The tests against chance are of the headline, and must mark no other metric.
            tests = dict.fromkeys(["p_chance", "p_sweep"], np.nan)
            tables |= {name: tables[name].assign(**tests) for name in ("summary", "best")}
        return replace(scores, tables=tables, metrics=[metrics[wanted]])

    arguments = [
        narrowed(argument) if isinstance(argument, Scores) else argument for argument in chart.draw.args
    ]
    keywords = chart.draw.keywords | ({"metrics": [wanted]} if "metrics" in chart.draw.keywords else {})
    return partial(chart.draw.func, *arguments, **keywords)


def _chart(result: Result, kind: str | None) -> Chart:
    charts = {chart.name: chart for chart in result.page().charts}
    if not charts:
        raise InputError("This result has no figures.")
    check_choice("For these rows, the figure", kind or next(iter(charts)), charts)
    return charts[kind or next(iter(charts))]


def plot(
    result: Result,
    kind: str | None,
    ax: Any,
    metric: Any,
    names: Mapping[str, str],
    controls: bool,
    selection: Mapping[str, Any],
) -> Figure:
    """The arguments are those of `Result.plot`."""
    models = _labels(result, "model")
    for key, wanted in selection.items():
        result = _selected(result, key, wanted)
    shown = _labels(result, "model")
    # One set of names serves all of a paper's figures, also those that leave some models out.
    left_out = {name for pair in short_names(models).items() if pair[0] not in shown for name in pair}
    result = result if controls else _without_controls(result)
    result, new = _renamed(result, {old: name for old, name in names.items() if old not in left_out})
    chart, lent = _chart(result, kind), [] if ax is None else list(np.ravel(ax))
    if not all(isinstance(axes, Axes) for axes in lent):
        raise InputError("ax must be matplotlib's axes, or a list of them, as plt.subplots gives.")
    if metric is None and len(lent) == 1 and _metrics_of(chart):
        metric = _metrics_of(chart)[0]
    draw = chart.draw if metric is None else _in_metric(chart, metric)
    with among([new.get(model, model) for model in models]):
        with styled():
            figure = draw()
        return _onto(lent, figure, draw, chart.name) if lent else figure


def _onto(lent: list[Axes], alone: Figure, draw: Callable[[], Figure], name: str) -> Figure:
    """`alone` is the chart on a figure of its own, which tells its panels before the user's axes are touched."""
    if len(lent) != max(n_panels := count_panels(alone), 1):
        raise InputError(
            f'The figure "{name}" has {max(n_panels, 1)} panels here, and ax has {len(lent)}. Give axes for each, '
            "or choose one metric, region or model."
        )
    with styled(only=["text.parse_math"]):
        if n_panels:
            draw_on(lent, draw)
        else:
            show_as_picture(alone, lent[0])
    figure = lent[0].get_figure(root=True)
    assert figure is not None
    return figure
