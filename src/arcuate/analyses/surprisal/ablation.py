"""What a report of `surprisal` says of ablations, and of differences between models."""

from functools import partial

import pandas as pd
from matplotlib.figure import Figure

from arcuate.analyses.surprisal.view import Row, SurprisalView
from arcuate.data.labelled import INTACT
from arcuate.results.labels import draw_heads, place_of
from arcuate.results.page import Chart, Section, Table
from arcuate.results.phrases import counted, interval, number, p_clause, p_value
from arcuate.results.style import CHANCE_LINE, colours, new_figure

ALPHA = 0.05
MOST_SHOWN = 12
HEAD = r"^L(?P<layer>\d+)\.H(?P<head>\d+)$"


def main_effects(view: SurprisalView, model: str) -> pd.DataFrame:
    """A row for each ablation, most harmful first: its change in the first suite's main measure."""
    table = view.tables["comparisons"]
    if "ablated" not in table or not len(table := table[(table.model == model) & (table.ablated != INTACT)]):
        return table.iloc[:0]
    if "step" in table:
        table = table[~(table.step.astype(float) < table.step.astype(float).max())]
    table = view.overall(table[table.measure != "accuracy"], "of")
    keys = list(table.filter(["suite", "measure", "of"]))
    table = table[(table[keys] == table[keys].iloc[0]).all(axis=1)]
    size = {"margin": table.difference, "surprisal": -table.difference, "contrast": -table.difference.abs()}
    return table.loc[size[table.measure.iloc[0]].sort_values().index]


def _measure(view: SurprisalView, row: Row) -> str:
    if row["measure"] == "surprisal":
        return "the mean surprisal"
    measure = "margin of" if row["measure"] == "margin" else row["measure"]
    return f"the {measure} {view.subject(row, 'of')}"


def accuracies_with(view: SurprisalView, row: Row) -> tuple[float, float]:
    """The accuracy of the intact model, and that with this ablation."""
    table = view.tables["accuracy"]
    table = table[table.prediction == row["of"]]
    for name in table.filter(["model", "suite", "step"]):
        table = table if pd.isna(row[name]) else table[table[name] == row[name]]
    by_ablation = table.set_index("ablated").accuracy
    return by_ablation.get(INTACT, float("nan")), by_ablation[row["ablated"]]


def ablation_findings(view: SurprisalView) -> list[str]:
    findings = []
    for model in view.models:
        if not len(effects := main_effects(view, model)):
            continue
        clear = effects[effects.p_familywise <= ALPHA]
        row = max(
            (clear if len(clear) else effects).to_dict("records"),
            key=lambda effect: abs(effect["difference"]),
        )
        text = (
            f"In {view.names[model]}, {len(clear) or 'none'} of {counted(len(effects), 'ablation')} clearly "
            f"{'changes' if len(clear) < 2 else 'change'} {_measure(view, row)}; the largest "
            f"{'such ' if len(clear) else ''}change is that of {row['ablated']}, by "
            f"{number(row['difference'], 2)} {view.unit} {interval(row['low'], row['high'], 2)}"
        )
        if row["measure"] == "margin":
            before, after = (number(accuracy, 2) for accuracy in accuracies_with(view, row))
            change = (
                f"leaves accuracy at {after}"
                if before == after
                else f"takes accuracy from {before} to {after}"
            )
            text += f", which {change}"
        findings.append(f"{text}.")
    return findings


def _compared(view: SurprisalView, row: Row) -> str:
    if row["measure"] == "accuracy":
        return f"accuracy for {view.subject(row, 'of')}"
    return f"mean surprisal ({view.unit})"


def model_findings(view: SurprisalView) -> list[str]:
    """How each model differs from the reference, where one measure says it all."""
    if not len(table := view.final(view.tables["comparisons"])):
        return []
    table = view.overall(
        table[table.measure.isin(["accuracy", "surprisal"]) & (table.model != table.reference)], "of"
    )
    return [
        f"{view.names[row['model']]} differs from {view.names.get(row['reference'], row['reference'])} by "
        f"{number(row['difference'], 2)} {interval(row['low'], row['high'], 2)} in "
        f"{_compared(view, row)}, "
        f"{p_clause(row['p_familywise'])}."
        for row in table[~table.model.duplicated(keep=False)].to_dict("records")
    ]


def draw_ablations(view: SurprisalView) -> Figure:
    """Heads as a grid, and any other sweep as its most harmful parts."""
    sweeps = {model: of_model for model in view.models if len(of_model := main_effects(view, model))}
    figure = new_figure(3.5, 2.9 * len(sweeps))
    for (model, effects), (axes,) in zip(
        sweeps.items(), figure.subplots(len(sweeps), squeeze=False), strict=True
    ):
        heads, label = effects.ablated.str.extract(HEAD), f"Change in {effects.measure.iloc[0]} ({view.unit})"
        if heads.notna().all(axis=None) and heads.layer.nunique() > 1:
            grid = heads.astype(int).assign(change=effects.difference).pivot_table("change", "layer", "head")
            reach = effects.difference.abs().max() or 1
            draw_heads(axes, grid, label, cmap="RdBu", vmin=-reach, vmax=reach)
        else:
            shown, colour = effects[:MOST_SHOWN].sort_index(), colours(view.models)[model]
            axes.hlines(list(shown.ablated), shown.low, shown.high, color=colour)
            axes.plot(shown.difference, list(shown.ablated), "o", color=colour, ms=3.5)
            axes.axvline(0, **CHANCE_LINE)
            axes.set(xlabel=label, ylabel="Replaced by its mean")
        axes.set_title(view.names[model])
    return figure


def comparison_sections(view: SurprisalView) -> list[Section]:
    if not len(table := view.tables["comparisons"]):
        return []
    sizes = table.difference.abs().sort_values(ascending=False)
    rows = table.loc[sizes.groupby([table.model, table.measure]).head(MOST_SHOWN).index]
    rows, swept = rows.sort_values(["model", "measure"], kind="stable"), view.provenance["labels"][1:]
    records = rows.to_dict("records")
    columns = {
        "Model": [
            ", ".join(filter(None, [view.names[row["model"]], place_of(row, swept)])) for row in records
        ],
        "Reference": rows.reference.replace(view.names),
        "Measure": [f"{row['measure']}: {view.subject(row, 'of')}" for row in records],
        "Difference": rows.difference,
        "95% interval": list(map(interval, rows.low, rows.high)),
        "Corrected p": rows.p_familywise.map(p_value),
    }
    caption = (
        "The largest differences. p is corrected by max-t over a model's variants. comparisons.csv has all."
    )
    blocks: list[Chart | Table] = [Table(pd.DataFrame(columns), caption)]
    if swept_rows := [
        effects.iloc[0].to_dict() for model in view.models if len(effects := main_effects(view, model))
    ]:
        caption = f"How each ablation changes {_measure(view, swept_rows[0])}. Lines are 95% intervals."
        blocks.insert(0, Chart("ablations", partial(draw_ablations, view), caption))
    return [Section("Ablations" if swept_rows else "Comparisons", blocks)]
