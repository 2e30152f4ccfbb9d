"""The report of a readout."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from arcuate.data.text.items import CREDIT
from arcuate.errors import listed
from arcuate.options import as_names
from arcuate.results.input_phrases import input_notes, models_method
from arcuate.results.labels import LAYER_AXIS, draw_heads, model_names, place_of, varying
from arcuate.results.page import Chart, Page, Section, Table, Tables
from arcuate.results.phrases import counted, interval, joined, number, p_value
from arcuate.results.style import CHANCE_LINE, CONTROL_GREY, add_legend, colours, new_figure

ALPHA = 0.05
MOST_MODELS, MOST_ROWS = 4, 40
#: How many times an equal share the commonest class must have, for balanced accuracy to be shown.
UNBALANCED = 1.2
BASELINES = {
    "position": "position",
    "length": "position with length",
    "static": "static vectors",
    "untrained": "the untrained model",
}
BASELINE_LINES: dict[str, dict[str, Any]] = {
    "position": {"color": "#222222", "linestyle": "--"},
    "length": {"color": "#222222", "linestyle": (0, (6, 2, 1, 2))},
    "static": {"color": "#999999", "linestyle": "-"},
}
Row = dict[Any, Any]


@dataclass(frozen=True)
class ReadoutView:
    tables: Tables
    provenance: Mapping[str, Any]

    @property
    def task(self) -> Mapping[str, Any]:
        return self.provenance["readout"]

    @property
    def metric(self) -> str:
        return "accuracy" if self.task["classes"] else "r"

    @property
    def heading(self) -> str:
        return "Accuracy" if self.task["classes"] else "Correlation, r"

    @property
    def is_unbalanced(self) -> bool:
        count = len(self.task["classes"])
        return bool(count) and self.best[0]["chance"] > UNBALANCED / count

    @cached_property
    def names(self) -> dict[str, str]:
        return model_names(self.tables["scores"])

    @cached_property
    def swept(self) -> list[str]:
        return varying(self.tables["scores"], self.provenance["labels"])

    @cached_property
    def best(self) -> list[Row]:
        """Each model's highest score."""
        scores = self.tables["scores"]
        return scores.loc[scores.groupby("model", sort=False)[self.metric].idxmax()].to_dict("records")

    def like(self, table: pd.DataFrame, row: Row, without: str = "") -> pd.DataFrame:
        for name in ("model", *self.swept):
            if name != without and not pd.isna(row[name]):
                table = table[table[name] == row[name]]
        return table

    def baselines(self, row: Row) -> list[Row]:
        return self.like(self.tables["control_comparisons"], row).to_dict("records")

    def verdict(self, row: Row) -> str:
        """How a score stands to chance and the baselines, corrected for its having been chosen."""
        if self.task["classes"] and row["high"] < self.task["rarest_share"]:
            return "below chance, so the readout learnt something that the test reverses"
        if not row["p_familywise"] <= ALPHA:
            return "not clearly above chance" + (" after correction" if row["p"] <= ALPHA else "")
        sides: dict[str, list[str]] = {"above": [], "not clearly above": []}
        for baseline in self.baselines(row):
            is_above = baseline["difference"] > 0 and not baseline["p_familywise"] > ALPHA
            level = f"{BASELINES[baseline['control']]} ({number(baseline['control_score'], 2)})"
            sides["above" if is_above else "not clearly above"].append(level)
        return (
            ", but ".join(f"{side} {joined(levels)}" for side, levels in sides.items() if levels)
            or "above chance"
        )

    def selection(self) -> str:
        """``trained on voice=active and tested on the other rows``, or nothing."""
        train, test = (_conditions(self.provenance["options"][name]) for name in ("train", "test"))
        return (
            f"trained on {train or 'the other rows'} and tested on {test or 'the other rows'}"
            if train or test
            else ""
        )


def _conditions(where: Any) -> str:
    words = (
        [f"{name}={value}" for name, value in where.items()]
        if isinstance(where, Mapping)
        else as_names(where)
    )
    return ", ".join(words)


def _finding(view: ReadoutView, row: Row) -> str:
    place = place_of(row, view.swept)
    score = (
        f"an accuracy of {number(row['accuracy'], 2)}"
        if view.task["classes"]
        else f"r = {number(row['r'], 2)}"
    )
    return (
        f"{view.names[row['model']]} reaches {score} {interval(row['low'], row['high'], 2)}"
        f"{f' at best ({place})' if place else ''}, which is {view.verdict(row)}."
    )


def _table(view: ReadoutView, rows: list[Row], caption: str) -> Table:
    def cells(row: Row) -> dict[str, str]:
        found = {"Model": view.names[row["model"]]} | (
            {"Where": place_of(row, view.swept)} if view.swept else {}
        )
        found |= {view.heading: number(row[view.metric]), "95% interval": interval(row["low"], row["high"])}
        if view.is_unbalanced:
            found["Balanced"] = number(row["balanced_accuracy"])
        found |= {
            baseline["control"].capitalize(): number(baseline["control_score"])
            for baseline in view.baselines(row)
        }
        found["p"] = p_value(row["p_familywise"])
        return found | (
            {"Permutation p": p_value(row["p_permutation_familywise"])} if "shuffled" in row else {}
        )

    return Table(pd.DataFrame(map(cells, rows)).fillna("–"), caption)


def _draw_model(axes: Axes, view: ReadoutView, row: Row, along: str, colour: str) -> dict[str, Line2D]:
    """A curve, with the untrained draws' beside it. With heads, each point is a layer's best."""

    def best_along(rows: pd.DataFrame) -> pd.DataFrame:
        return rows.loc[rows.groupby(along)[view.metric].idxmax()]

    scores, controls = view.tables["scores"], view.tables["controls"]
    curve = best_along(scores[scores.model == row["model"]])
    x = curve[along].to_numpy(dtype=float)
    axes.fill_between(x, curve.low, curve.high, color=colour, alpha=0.15, linewidth=0)
    lines = {
        view.names[row["model"]]: axes.plot(x, curve[view.metric], "o-", color=colour, ms=2.5, lw=1.3)[0]
    }
    draws = controls[controls.model == view.provenance["controls"][row["model"]].get("untrained")]
    if len(draws):
        for _, draw in draws.groupby("run"):
            points = best_along(draw) if along == "layer" else draw.loc[[draw[view.metric].idxmax()] * len(x)]
            axes.plot(
                points.layer if along == "layer" else x, points[view.metric], color=colour, lw=0.7, alpha=0.6
            )
            lines["untrained (each draw)"] = Line2D([], [], color="#555555", lw=0.7)
    return lines


def draw_curves(view: ReadoutView, along: str) -> Figure:
    figure = new_figure(3.5, 3.3)
    axes, colour = figure.subplots(), colours(view.names)
    lines: dict[str, Line2D] = {}
    for row in view.best:
        if pd.isna(row[along]):
            lines[view.names[row["model"]]] = axes.axhline(
                row[view.metric], color=colour[row["model"]], lw=1.3
            )
        else:
            lines |= _draw_model(axes, view, row, along, colour[row["model"]])
    for baseline in (
        baseline
        for row in view.best
        for baseline in view.baselines(row)
        if baseline["control"] in BASELINE_LINES
    ):
        lines[BASELINES[baseline["control"]]] = axes.axhline(
            baseline["control_score"], lw=0.9, **BASELINE_LINES[baseline["control"]]
        )
    lines["chance"] = axes.axhline(view.best[0]["chance"], **CHANCE_LINE)
    axes.set(xlabel=LAYER_AXIS if along == "layer" else "Step", ylabel=f"{view.heading} (higher is better)")
    axes.xaxis.set_major_locator(MaxNLocator(6, integer=True))
    add_legend(figure, dict(sorted(lines.items(), key=lambda line: line[0] not in view.names.values())))
    return figure


def draw_points(view: ReadoutView) -> Figure:
    points: list[tuple[Any, ...]] = []
    for row in view.best:
        colour = colours(view.names)[row["model"]]
        points.append((view.names[row["model"]], row[view.metric], row["low"], row["high"], colour))
        points += [
            (BASELINES[baseline["control"]], *[baseline["control_score"]] * 3, CONTROL_GREY)
            for baseline in view.baselines(row)
        ]
    figure = new_figure(3.5, 0.9 + 0.24 * len(points))
    axes = figure.subplots()
    for place, (_, score, low, high, colour) in enumerate(points):
        axes.plot([low, high], [place] * 2, color=colour)
        axes.plot(score, place, "o", color=colour, ms=4)
    axes.axvline(view.best[0]["chance"], **CHANCE_LINE)
    axes.set_yticks(range(len(points)), [point[0] for point in points])
    axes.set(xlabel=f"{view.heading}\n(higher is better; dotted: chance)", ylim=(len(points) - 0.5, -0.5))
    return figure


def draw_head_scores(view: ReadoutView, rows: list[Row]) -> Figure:
    figure, scores = new_figure(3.5, 2.8 * len(rows)), view.tables["scores"].dropna(subset="head")
    for row, (axes,) in zip(rows, figure.subplots(len(rows), squeeze=False), strict=True):
        grid = scores[scores.model == row["model"]].pivot_table(view.metric, "layer", "head", aggfunc="max")
        ends = {"vmin": min(row["chance"], scores[view.metric].min()), "vmax": scores[view.metric].max()}
        draw_heads(axes, grid, view.heading, cmap="viridis", **ends)
        axes.set_title(view.names[row["model"]])
    return figure


def _charts(view: ReadoutView) -> list[Chart]:
    scores = view.tables["scores"]
    along = [name for name in ("layer", "step") if name in view.swept and scores[name].dtype.kind in "iuf"]
    caption = f'Reading "{view.task["label"]}" from held-out stimuli, with 95% intervals.'
    if along and len(view.swept) > 1:
        caption += f" Each point is the best of that {along[0]}."
    charts = [
        Chart(
            "readout", partial(draw_curves, view, along[0]) if along else partial(draw_points, view), caption
        )
    ]
    if "head" in view.swept and "layer" in scores:
        with_heads = [row for row in view.best if not pd.isna(row["head"])][:MOST_MODELS]
        charts.append(Chart("heads", partial(draw_head_scores, view, with_heads), "Each head's readout."))
    return charts


def _comparisons(view: ReadoutView) -> list[Section]:
    table = view.tables["comparisons"]
    rows = table.loc[table.difference.abs().sort_values(ascending=False).index[:MOST_ROWS]].sort_index()
    columns = {
        "Model": rows.model.map(view.names),
        "Where": [place_of(row, view.swept) for row in rows.to_dict("records")],
        "Reference": rows.reference.map(view.names),
        "Difference": rows.difference,
        "95% interval": list(map(interval, rows.low, rows.high)),
        "Corrected p": rows.p_familywise.map(p_value),
    }
    caption = (
        "The largest differences, each from the reference at the nearest depth. comparisons.csv has all."
    )
    return [Section("Comparisons", [Table(pd.DataFrame(columns), caption)])] if len(rows) else []


def _notes(view: ReadoutView) -> list[str]:
    notes = input_notes(view.provenance) + ([CREDIT] if view.task["built_in"] else [])
    if view.task["unlabelled"]:
        notes.append(
            f'{counted(view.task["unlabelled"], "row")} had no "{view.task["label"]}", and took no part.'
        )
    classes = pd.to_numeric(pd.Series(view.task["classes"]), errors="coerce")
    if view.provenance["options"]["kind"] == "auto" and len(classes) > 2 and classes.notna().all():
        notes.append(
            f'The {len(classes)} values of "{view.task["label"]}" were taken as classes without an order, so a near '
            "miss counts as wrong. For ratings or counts, pass --kind=number."
        )
    lacking = [
        view.names[model] for model, kinds in view.provenance["controls"].items() if "untrained" not in kinds
    ]
    if lacking and view.provenance["options"]["controls"] == "auto":
        notes.append(
            f"There is no untrained baseline for {listed(lacking)}: that needs a transformer to run again."
        )
    return notes


def _methods(view: ReadoutView) -> str:
    task, options, scores = view.task, view.provenance["options"], view.tables["scores"]
    kinds = list(view.tables["control_comparisons"].control.unique())
    target = (
        f"a ridge classifier of its {len(task['classes']):,} classes"
        if task["classes"]
        else "ridge regression"
    )
    text = (
        f'{models_method(view.provenance, scores)} We read "{task["label"]}" from standardised units by {target}, in '
        f"{task['folds']} folds that held out each {task['groups']} whole. "
        + (f"The readout was {view.selection()}. " if view.selection() else "")
        + "Its penalty was chosen among 15 on the other folds, by squared error. "
        + (
            "Chance is the share of the commonest class. "
            if task["classes"]
            else "r was taken within each fold. "
        )
        + f"Intervals and tests took the {task['n_groups']:,} groups as the units, allowed for the overlap of the "
        "folds, and were corrected over each model's representations by Holm's method."
    )
    if options["permutations"]:
        text += (
            f" The permutation test refitted {counted(options['permutations'], 'shuffle')} of the labels that "
            "respected the groups, and was corrected by their highest score."
        )
    if kinds:
        text += f" The baselines were {joined(BASELINES[kind] for kind in kinds)}, on the same folds."
    if "untrained" in kinds:
        text += f" The last is the mean of {counted(options['draws'], 'draw')} of random weights, each at its best."
    return f"{text} We used arcuate {view.provenance['versions']['arcuate']}."


def classify_page(tables: Tables, provenance: Mapping[str, Any]) -> Page:
    view = ReadoutView(tables, provenance)
    task, scores = view.task, tables["scores"]
    what = f'"{task["label"]}"' + (
        f" ({' or '.join(task['classes'])})" if 0 < len(task["classes"]) < 4 else ""
    )
    caption = f"Chance is {number(view.best[0]['chance'], 2)}, and p tests against it."
    if view.is_unbalanced:
        caption += (
            " That is the share of the commonest class. Balanced accuracy is the mean of the classes' own."
        )
    if view.swept:
        caption += (
            f" Models and baselines stand at their best {joined(view.swept)}, and p is corrected for that."
        )
    sections = [Section("Readout", _charts(view))]
    if view.swept:
        highest = (
            scores.sort_values(view.metric, ascending=False)
            .groupby("model")
            .head(MOST_ROWS // 2)
            .sort_index()
        )
        told = "scores.csv has every score, and controls.csv those of the baselines."
        sections.append(Section("The highest scores", [_table(view, highest.to_dict("records"), told)]))
    return Page(
        title=f"Reading out {what} for {task['tested']:,} stimuli"
        + (f", {view.selection()}" if view.selection() else ""),
        findings=[_finding(view, row) for row in view.best[:MOST_MODELS]],
        notes=_notes(view),
        headline=_table(view, view.best, caption),
        sections=[*sections, *_comparisons(view)],
        methods=_methods(view),
    )
