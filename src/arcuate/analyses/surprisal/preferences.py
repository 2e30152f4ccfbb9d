"""The report of `surprisal` for items in conditions."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from arcuate.analyses.designs import wording
from arcuate.analyses.designs.interaction import draw_interaction
from arcuate.analyses.surprisal.tables import ALL
from arcuate.analyses.surprisal.view import Row, SurprisalView
from arcuate.results.page import Chart, Section, Table
from arcuate.results.phrases import counted, interval, joined, number, p_value, plain_name, some_of, span
from arcuate.results.style import CHANCE_LINE, CONTROL_GREY, add_legend, colours, new_figure, step_axis

MOST_TOLD, MOST_DRAWN, MOST_PANELS, MOST_MEANS = 3, 70, 4, 6


def _untrained(view: SurprisalView, row: Row) -> list[float]:
    table = view.tables["controls"]
    for name in table.filter(["model", "suite", "prediction"]):
        table = table[table[name] == row[name]]
    return list(table.get("accuracy", []))


def _accuracy_finding(view: SurprisalView, model: str, rows: pd.DataFrame) -> str:
    name, overall = view.names[model], view.overall(rows)
    told = (overall if view.has_suites else rows[rows.prediction != ALL]).to_dict("records")
    if len(told) > MOST_TOLD:
        worst, best = (pick(told, key=lambda row: row["accuracy"]) for pick in (min, max))
        return (
            f"{name} has a mean accuracy of {number(np.mean([row['accuracy'] for row in told]), 2)}, from "
            f"{number(worst['accuracy'], 2)} ({view.subject(worst)}) to {number(best['accuracy'], 2)} "
            f"({view.subject(best)})."
        )
    parts = [
        f"{number(row['accuracy'], 2)} {interval(row['low'], row['high'], 2)} for {view.subject(row)}"
        + (f" (untrained, {span(draws, 2)})" if (draws := _untrained(view, row)) else "")
        for row in told
    ]
    together = [] if view.has_suites else list(overall.accuracy[overall.prediction == ALL])
    ending = f"; in {together[0]:.0%} of the items, all hold" if together else ""
    return f"{name} has an accuracy of {joined(parts)}{ending}."


def preference_findings(view: SurprisalView) -> list[str]:
    accuracy, anova = view.final(view.tables["accuracy"]), view.final(view.tables["anova"])
    findings = [
        _accuracy_finding(view, str(model), rows) for model, rows in accuracy.groupby("model", sort=False)
    ]
    if view.has_suites or (findings and not view.options["within"]):
        return findings
    for model, rows in anova.groupby("model", sort=False):
        effects = [
            f"{row['effect'].replace(':', ' × ')}, {wording.f_clause(row | {'p': row['p_shared_words']})}"
            for row in rows.to_dict("records")[-MOST_TOLD:]
        ]
        findings.append(f"Effects on the surprisal of {view.names[str(model)]}: {'; '.join(effects)}.")
    return findings


def mean_findings(view: SurprisalView) -> list[str]:
    """The means say which way a factor's effect goes. Without accuracies, they are the headline table."""
    if view.has_suites or not view.options["within"] or not len(view.tables["accuracy"]):
        return []
    return [
        f"The mean surprisal of {view.names[str(model)]}, in {view.unit}, is "
        + joined(f"{number(row['surprisal'], 2)} for {row['condition']}" for row in rows.to_dict("records"))
        + "."
        for model, rows in view.final(view.tables["means"]).groupby("model", sort=False)
        if len(rows) <= MOST_MEANS
    ]


def _leading(view: SurprisalView, rows: pd.DataFrame) -> dict[str, Any]:
    return {"Model": rows.model.map(view.names)} | ({"Suite": rows.suite} if view.has_suites else {})


def _accuracy_table(view: SurprisalView, rows: pd.DataFrame, name: Any) -> Table:
    records = rows.to_dict("records")
    columns = _leading(view, rows) | {
        "Prediction": list(map(name, records)),
        "Accuracy": rows.accuracy,
        "95% interval": list(map(interval, rows.low, rows.high)),
    }
    if len(view.tables["controls"]):
        columns["Untrained"] = [span(_untrained(view, row), 2) for row in records]
    caption = "The share of items whose surprisals meet the prediction. For one comparison, chance is 0.5."
    return Table(pd.DataFrame(columns | {"Items": rows.n_items}), caption)


def _means_table(view: SurprisalView) -> Table:
    rows = view.final(view.tables["means"])
    columns = {"Condition": rows.condition, f"Surprisal ({view.unit})": rows.surprisal}
    columns |= {"95% interval": list(map(interval, rows.low, rows.high)), "Items": rows.n_items}
    return Table(pd.DataFrame(_leading(view, rows) | columns), f"The mean surprisal of {view.place}.")


def preference_headline(view: SurprisalView) -> Table:
    if not len(rows := view.final(view.tables["accuracy"])):
        return _means_table(view)
    return _accuracy_table(view, view.overall(rows) if view.has_suites else rows, view.prediction)


def draw_accuracy(view: SurprisalView) -> Figure:
    rows = view.final(view.tables["accuracy"])
    records = (view.overall(rows) if view.has_suites else rows).to_dict("records")
    subjects = list(dict.fromkeys(map(view.subject, records)))[:MOST_DRAWN]
    names = [plain_name(subject) for subject in subjects]
    figure = new_figure(
        max(3.5, 2.2 + 0.06 * max(map(len, names))), 1.2 + 0.11 * len(names) * (1 + len(view.models))
    )
    axes, colour, lines = figure.subplots(), colours(view.models), {}
    for row in (row for row in records if view.subject(row) in subjects):
        middle, ink = subjects.index(view.subject(row)), colour[row["model"]]
        y = middle + 0.8 * ((view.models.index(row["model"]) + 0.5) / len(view.models) - 0.5)
        axes.plot([row["low"], row["high"]], [y, y], color=ink, linewidth=1)
        lines[view.names[row["model"]]] = axes.plot(row["accuracy"], y, "o", color=ink, ms=4, clip_on=False)[
            0
        ]
        if draws := _untrained(view, row):
            lines["untrained"] = axes.plot(draws, [y] * len(draws), "x", color=CONTROL_GREY, ms=3.5)[0]
        if not pd.isna(row["chance"]):
            lines["chance"] = axes.plot([row["chance"]] * 2, [middle - 0.5, middle + 0.5], **CHANCE_LINE)[0]
    axes.set_yticks(range(len(names)), names)
    axes.set(xlabel="Accuracy (higher is better)", xlim=(0, 1), ylim=(len(names) - 0.5, -0.5))
    add_legend(figure, dict(sorted(lines.items(), key=lambda line: line[0] not in view.names.values())))
    return figure


def draw_learning(view: SurprisalView) -> Figure:
    rows, figure = (
        view.overall(view.intact(view.tables["accuracy"])).dropna(subset="step"),
        new_figure(3.5, 3),
    )
    axes, colour = figure.subplots(), colours(view.models)
    lines = {
        view.names[str(model)]: axes.plot(
            own.groupby("step").accuracy.mean(), "o-", color=colour[model], ms=3
        )[0]
        for model, own in rows.groupby("model", sort=False)
    }
    axes.set(ylabel="Mean accuracy (higher is better)", ylim=(0, 1.02))
    step_axis(axes, rows.step)
    add_legend(figure, lines)
    return figure


def draw_conditions(view: SurprisalView) -> Figure:
    """Each model's means in the first suite, as an interaction plot if that has two factors."""
    (suite, facts), *_ = view.provenance["suites"].items()
    means = view.final(view.tables["means"]).rename(columns={"surprisal": "centre"})
    means, models = means[means.suite == suite] if suite else means, view.models[:MOST_PANELS]
    figure = new_figure(1.5 + 2 * len(models), 3.2)
    lines, at = {}, f' at "{plain_name(view.options["at"])}"\n' if view.options["at"] else " "
    for model, axes in zip(models, figure.subplots(1, len(models), squeeze=False)[0], strict=True):
        of_model = means[means.model == model]
        if facts["levels"]:
            lines = draw_interaction(axes, of_model, facts["levels"])
        else:
            unmarked = pd.DataFrame(columns=["first", "second", "p"])
            wording.draw_conditions(axes, of_model, {}, unmarked)
        axes.set_title(view.names[model])
        axes.set_ylabel(f"Surprisal{at}({view.unit}; higher is less expected)" if model == models[0] else "")
    if lines:
        add_legend(figure, lines)
    return figure


def preference_sections(view: SurprisalView) -> list[Section]:
    sections, first = [], next(iter(view.provenance["suites"]))
    if len(rows := view.final(view.tables["accuracy"])):
        blocks: list[Chart | Table] = [
            Chart(
                "accuracy",
                partial(draw_accuracy, view),
                "How often each prediction holds, with 95% intervals.",
            ),
            _accuracy_table(view, rows, lambda row: row["prediction"]),
        ]
        if "step" in rows:
            blocks.insert(
                1, Chart("learning", partial(draw_learning, view), "The mean accuracy at each checkpoint.")
            )
        sections.append(Section("Accuracy", blocks))
    caption = (
        f"The mean surprisal of {view.place}{f' in {first}' if view.has_suites else ''}, with 95% intervals."
    )
    effects, contrasts = view.final(view.tables["anova"]), view.final(view.tables["contrasts"])
    tests = wording.effect_columns(effects) | {"p with shared words": effects.p_shared_words.map(p_value)}
    return [
        *sections,
        Section(
            "Conditions", [Chart("conditions", partial(draw_conditions, view), caption), _means_table(view)]
        ),
        Section(
            "Tests",
            [
                Table(
                    pd.DataFrame(_leading(view, effects) | tests),
                    "p is from permutations of independent items.",
                ),
                Table(
                    pd.DataFrame(_leading(view, contrasts) | wording.contrast_columns(contrasts)),
                    wording.CONTRAST_CAPTION,
                ),
            ],
        ),
    ]


def preference_notes(view: SurprisalView) -> list[str]:
    suites, accuracy = view.provenance["suites"].values(), view.final(view.tables["accuracy"])
    notes = wording.incomplete_notes([item for suite in suites for item in suite["incomplete"]])
    if not len(accuracy):
        return [*notes, "For an accuracy, name the condition that should be preferred, with --base."]
    if len(tied := accuracy[accuracy.ties > accuracy.n_items / 10]):
        counts = dict.fromkeys(
            f"{counted(row['ties'], 'item')} for {view.subject(row)}" for row in tied.to_dict("records")
        )
        notes.append(
            f"Some items had equal surprisals: {some_of(counts)}. A causal model cannot tell versions apart "
            "before the place where they differ."
        )
    return notes


def preference_method(view: SurprisalView) -> str:
    suites = view.provenance["suites"].values()
    text = f"We compared the summed surprisal of {view.place} between the conditions of each item. "
    if len(view.tables["accuracy"]):
        text += (
            "Accuracy is the share of items that meet a prediction, in the regions that it names, with a tie in a "
            "single comparison counted as half, and with Wilson's interval. "
        )
    if len(view.tables["controls"]):
        text += "As a control, each architecture was also run with three draws of untrained, random weights. "
    shared = "Words that items share were treated as random effects in the standard errors."
    independence = (
        shared if any(suite["shares_words"] for suite in suites) else "Items were treated as independent."
    )
    return f"{text}{wording.testing_method(view.options)} {independence}"
