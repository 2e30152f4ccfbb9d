"""The reports of representational similarity analyses."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from arcuate.analyses.brain.pages.answer import Wording, answer
from arcuate.analyses.brain.pages.findings import details, score_notes
from arcuate.analyses.brain.pages.folds import DETRENDED, ORDERS, rows_apart
from arcuate.analyses.brain.pages.lags import at_peak_lags
from arcuate.analyses.brain.pages.methods import data_method, inference_method
from arcuate.analyses.brain.pages.sections import headline_and_sections
from arcuate.results.input_phrases import input_notes, models_method
from arcuate.results.page import Chart, Page, Section, Table
from arcuate.results.phrases import counted, number, plain_name
from arcuate.results.scores import Metric, Scores
from arcuate.results.style import new_figure

MOST_CELLS = 60
MOST_NUMBERED = 16

NO_GROUPS = 'No groups were used. If stimuli share passages, add a "passage" column, so that those pairs are left out.'


def _metric(provenance: Mapping[str, Any]) -> Metric:
    name = "Spearman's ρ" if provenance["options"]["method"] == "spearman" else "Pearson's r"
    return Metric("rho", name, higher_is_better=True, decimals=3)


def _distance_method(provenance: Mapping[str, Any]) -> str:
    options, against_brain = provenance["options"], "brain" in provenance["inputs"]
    scaled = (
        f"Units were standardised{', and voxels centred' if against_brain else ''}. "
        if options["standardize"]
        else ""
    )
    distance = options["distance"].replace("euclidean", "Euclidean")
    name = _metric(provenance).name
    if distance == "crossnobis":
        noise = {"full": "covariance, shrunk towards its diagonal", "diagonal": "variance in each voxel"}.get(
            options["noise"]
        )
        return (
            f"{scaled}The responses' squared distances were cross-validated over runs, or over repetitions where runs "
            "were unknown, among the stimuli that had two or "
            f"more{f', and normalised by the residuals’ {noise}' if noise else ''}. They were compared with the "
            f"features' squared Euclidean distances by {name}."
        )
    return (
        f"{scaled}We took the {distance} distance of each pair of stimuli, and compared distances by {name}."
    )


def _separation(people: pd.DataFrame) -> list[str]:
    """What keeps the order of presentation out of the correlations, in sentences."""
    found = ["Pairs from one scanner run or story were left out."] if people.across_runs.any() else []
    if people.gap.any():
        found.append(
            f"Pairs up to {rows_apart(people.gap)} apart {ORDERS[people.order[people.gap.idxmax()]]} were left out."
        )
    if people.detrended.any():
        found.append(DETRENDED)
    if people.reach.any():
        found.append(
            "Where neighbouring responses were alike, all distances lost what followed from the two stimuli's places "
            "alone: a mean for each lag, and a polynomial of the places."
        )
    return found


def brain_page(tables: Mapping[str, Any], provenance: Mapping[str, Any]) -> Page:
    scores = at_peak_lags(Scores(tables, provenance, [_metric(provenance)]))
    people = scores.tables["participants"]
    group, who = provenance["grouping"]["groups"], scores.people
    left_out = f'Pairs of stimuli that share a group by "{group}" were left out.' if group else ""
    of_groups = [NO_GROUPS] if not group and scores.rows == "stimuli" else []
    apart, symbol = _separation(people), "ρ" if provenance["options"]["method"] == "spearman" else "r"
    headline, sections = headline_and_sections(
        scores, f"{'Means' if people.participant.nunique() > 1 else 'Scores'} of {who}. Chance is 0."
    )
    agreement, count = "", provenance["inputs"]["stimuli"]["count"]
    if people.agreement.notna().any():
        by_region = people.groupby("region", sort=False).agreement.mean() if "region" in people else None
        shown = scores.ranked
        values = [people.agreement.mean()] * len(shown) if by_region is None else shown.region.map(by_region)
        headline.frame["Agreement"] = list(values)
        agreement = "Agreement is each participant's correlation with the mean of the others."
    methods = [
        data_method(scores),
        _distance_method(provenance),
        left_out,
        *apart,
        agreement,
        inference_method(scores),
    ]
    return Page(
        title=f"Representational similarity with {who}, over {count:,} {scores.rows}",
        findings=answer(scores, Wording("resembles", symbol)),
        details=details(scores),
        notes=[*input_notes(provenance), *of_groups, *score_notes(scores)],
        headline=headline,
        sections=sections,
        methods=" ".join(filter(None, methods)),
    )


def _named_pairs(
    pairs: pd.DataFrame, provenance: Mapping[str, Any]
) -> tuple[pd.DataFrame, pd.DataFrame, list[str]]:
    """The pairs to show, named `first` and `second`; every representation; and the names to draw."""
    labels = [name for name in provenance["labels"] if name in pairs]
    others = pairs[[f"other_{name}" for name in labels]].set_axis(labels, axis=1)
    sides = pd.concat([pairs[labels], others], ignore_index=True)
    codes, cells = sides.groupby(labels, dropna=False, sort=False).ngroup(), sides.drop_duplicates()
    scores = Scores({"summary": cells}, provenance, [])
    names = np.array([scores.describe(row) for row in cells.to_dict("records")])
    drawn = cells.index.isin(scores.last(cells, "step").index)
    if scores.varies("step"):
        # Every task starts from the same model, so one step 0 stands for them all.
        same_start = (
            [name for name in labels if name not in ("model", "task")] if "pretrained" in cells else labels
        )
        drawn |= (cells.step.eq(0).fillna(False) & ~cells.duplicated(same_start)).to_numpy(dtype=bool)
    first, second = np.split(names[codes], 2)
    return (
        pairs.assign(first=first, second=second)[np.all(np.split(drawn[codes], 2), axis=0)],
        cells,
        list(names[drawn]),
    )


def draw_similarity(pairs: pd.DataFrame, names: list[str], metric: Metric) -> Figure:
    """Gauthier and Levy's Figure 5."""
    half = (
        pairs.pivot(index="first", columns="second", values="rho")
        .reindex(index=names, columns=names)
        .to_numpy()
    )
    matrix, side = np.fmax(half, half.T), float(np.clip(0.45 * len(names), 2, 8))
    margin = 0.06 * max(map(len, names))
    figure = new_figure(side + margin + 1.2, side + 0.75 * margin + 0.3)
    axes = figure.subplots()
    axes.set_facecolor("#dddddd")
    image = axes.imshow(matrix, cmap="RdBu_r", vmin=-1, vmax=1)
    size = 8 if len(names) <= 30 else 6
    names = list(map(plain_name, names))
    axes.set_xticks(range(len(names)), names, rotation=45, ha="right", rotation_mode="anchor", fontsize=size)
    axes.set_yticks(range(len(names)), names, fontsize=size)
    if len(names) <= MOST_NUMBERED:
        for (row, column), rho in np.ndenumerate(matrix):
            axes.text(
                column,
                row,
                number(rho, 2),
                ha="center",
                va="center",
                fontsize=8,
                color="white" if abs(rho) > 0.6 else "black",
            )
    figure.colorbar(image, label=f"{metric.name} (higher is more alike)", shrink=0.8)
    return figure


def models_page(table: pd.DataFrame, provenance: Mapping[str, Any]) -> Page:
    metric = _metric(provenance)
    shown, cells, names = _named_pairs(table, provenance)
    same, found = shown["first"] == shown["second"], []
    for rows, what in [(shown[~same], "pair"), (shown[same & (shown.rho < 1 - 1e-9)], "set of runs")]:
        ordered = (
            rows.dropna(subset="rho").sort_values("rho", ascending=False, kind="stable").to_dict("records")
        )
        ends = {"most alike": 0, "least alike": -1} if len(ordered) > 1 else {"only": 0} if ordered else {}
        for end, row in ((end, ordered[place]) for end, place in ends.items()):
            members = " and ".join(dict.fromkeys([row["first"], row["second"]]))
            found.append(f"The {end} {what} is {members}: {metric.name} = {number(row['rho'])}.")
    runs = "A cell is the mean over pairs of runs, and the diagonal uses distinct runs only."
    runs *= bool((table.n_run_pairs > 1).any() or same.any())
    caption = f"How alike the representations' distances are. Grey cells have no pair to compare. {runs}"
    if len(names) > MOST_CELLS:
        caption += f" These are the first {MOST_CELLS} of {len(names)}; scores.csv has all."
    frame = shown.sort_values("rho", ascending=False, kind="stable")[["first", "second", "rho"]].set_axis(
        ["Representation", "Compared with", metric.name], axis=1
    )
    count = provenance["inputs"]["stimuli"]["count"]
    return Page(
        title=f"Representational similarity among {counted(len(cells), 'representation')}, over {count:,} stimuli",
        findings=found,
        notes=input_notes(provenance),
        headline=Table(frame, "The most alike first. Correlations lie between −1 and 1."),
        sections=[
            Section(
                "Similarity",
                [Chart("similarity", partial(draw_similarity, shown, names[:MOST_CELLS], metric), caption)],
            )
        ],
        methods=(
            f"We compared representations of {count:,} stimuli in arcuate "
            f"{provenance['versions']['arcuate']}. {models_method(provenance, cells)} "
            f"{_distance_method(provenance)} {runs}"
        ).strip(),
    )
