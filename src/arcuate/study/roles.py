"""Who did what to whom: what each of a study's analyses answers, side by side for its models."""

from collections.abc import Iterator, Mapping
from pathlib import PurePath
from typing import NamedTuple

import pandas as pd

from arcuate.analyses.classify import ClassifyResult
from arcuate.analyses.classify.page import BASELINES, ReadoutView
from arcuate.analyses.pairs import PairsResult
from arcuate.analyses.representations import are_controls, are_final
from arcuate.analyses.surprisal import SurprisalResult
from arcuate.analyses.surprisal.ablation import ALPHA, main_effects
from arcuate.analyses.surprisal.view import SurprisalView
from arcuate.results.page import Table
from arcuate.results.phrases import NO_VALUE, interval, number
from arcuate.results.result import Result

ROUTES = ("Similarity", "Preference", "Readout", "Intervention")
PREFERENCES = {
    "base < role_swap": "plausible over swapped, active",
    "passive < passive_role_swap": "plausible over swapped, passive",
    "all predictions": "all of these",
}
CAPTION = (
    "Brackets are 95% intervals. A preference counts only if it holds in both voices, and a readout only as far as it "
    "beats its baselines. An intervention's cell is the change in the preference, in {unit}."
)


class Answer(NamedTuple):
    route: str
    measure: str
    source: str
    cell: str


def _estimate(row: Mapping[object, float], name: str) -> str:
    return f"{number(row[name], 2)} {interval(row['low'], row['high'], 2)}"


def _similarity(result: PairsResult) -> Iterator[Answer]:
    rows = result.roles[~are_controls(result.roles)] if len(result.roles) else result.roles
    if len(rows):
        for row in rows[are_final(rows)].drop_duplicates("model").to_dict("records"):
            source = result.provenance["inputs"]["features"][row["model"]].get("source", row["model"])
            yield Answer(
                "Similarity", "role index (below 0: word order)", source, _estimate(row, "role_index")
            )


def _readout(result: ClassifyResult) -> Iterator[Answer]:
    view = ReadoutView(vars(result), result.provenance)
    if {name.lower() for name in view.task["classes"]} == {"agent", "patient"}:
        for row in view.best:
            source = result.provenance["inputs"]["features"][row["model"]].get("source", row["model"])
            measure = "in other conditions than trained" if view.selection() else "agent or patient, at best"
            yield Answer("Readout", measure, source, _estimate(row, "accuracy"))
            if view.selection():
                continue
            for baseline in view.baselines(row):
                yield Answer(
                    "Readout",
                    f"from {BASELINES[baseline['control']]}",
                    source,
                    number(baseline["control_score"], 2),
                )


def _surprisal(result: SurprisalResult) -> Iterator[Answer]:
    view = SurprisalView(vars(result), result.provenance)
    if (
        view.has_suites
        or not len(result.accuracy)
        or not result.accuracy.prediction.str.contains("role_swap").any()
    ):
        return
    sources = result.provenance["inputs"]["models"]
    for model in view.models:
        source = sources.get(model, {}).get("source", model)
        if len(effects := main_effects(view, model)):
            parts, worst = (
                "head" if effects.ablated.str.contains(".H", regex=False).all() else "part",
                effects.iloc[0],
            )
            clear = int((effects.difference[effects.p_familywise <= ALPHA] < 0).sum())
            yield Answer(
                "Intervention", f"{parts}s that it clearly needs", source, f"{clear} of {len(effects)}"
            )
            cell = f"{worst.ablated}, {number(worst.difference, 2)}"
            yield Answer("Intervention", f"the {parts} that it misses most", source, cell)
        if "ablated" in result.provenance["models"][model] and not len(effects):
            continue
        for row in view.final(view.of_model(result.accuracy, model)).to_dict("records"):
            name = view.prediction(row)
            yield Answer("Preference", PREFERENCES.get(name, name), source, _estimate(row, "accuracy"))


def role_answers(results: Mapping[str, Result]) -> Table | None:
    """None unless two routes or more ask about roles. Where analyses ask the same, the first one answers."""
    answers: list[Answer] = []
    for result in results.values():
        if isinstance(result, PairsResult):
            answers += _similarity(result)
        elif isinstance(result, ClassifyResult):
            answers += _readout(result)
        elif isinstance(result, SurprisalResult):
            answers += _surprisal(result)
    if len({answer.route for answer in answers}) < 2:
        return None
    table = pd.DataFrame(sorted(answers, key=lambda answer: ROUTES.index(answer.route)))
    table = table.drop_duplicates(["route", "measure", "source"])
    names = {source: PurePath(source).name for source in table.source}
    names = names if len(set(names.values())) == len(names) else {source: source for source in names}
    wide = table[["route", "measure"]].drop_duplicates()
    for source, name in names.items():
        of_source = table[table.source == source].drop(columns="source").rename(columns={"cell": name})
        wide = wide.merge(of_source, how="left", on=["route", "measure"])
    units = [
        result.provenance["options"]["unit"]
        for result in results.values()
        if isinstance(result, SurprisalResult)
    ]
    wide = wide.fillna(NO_VALUE).rename(columns={"route": "Route", "measure": "Measure"})
    return Table(wide, CAPTION.format(unit=units[-1] if units else "nats"))
