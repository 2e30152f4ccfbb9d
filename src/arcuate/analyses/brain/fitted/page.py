"""The reports of a fitted model: its training, its predictions, and its scores on other data."""

from __future__ import annotations

import textwrap
from collections.abc import Mapping
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from arcuate.analyses.brain.metrics import metrics_in
from arcuate.analyses.brain.pages.charts import titled_figure
from arcuate.numerics.permutation import holm
from arcuate.results.page import Chart, Page, Section, Table
from arcuate.results.phrases import counted, interval, joined, number, plain_name, span
from arcuate.results.scores import Scores
from arcuate.results.style import CHANCE_LINE, PALETTE

if TYPE_CHECKING:
    from arcuate.analyses.brain.fitted import Fitted
    from arcuate.analyses.brain.fitted.outcomes import PredictionResult

SHOWN, MOST_ROWS, TEXT_WIDTH = 5, 16, 70


def _simulated(provenance: Mapping[str, Any]) -> list[str]:
    is_simulated = "simulated" in provenance["inputs"]["brain"]
    return ["The participants are simulated, so this says nothing about brains."] if is_simulated else []


def _what_it_takes(fitted: Fitted) -> str:
    if fitted.decodes:
        return "new responses of the same participants"
    if not fitted.recipe.runs_again:
        return "features that are made in the same way"
    return f"new {'texts' if fitted.recipe.rows == 'stimuli' else 'tables of words'} or their features"


def training_page(fitted: Fitted) -> Page:
    people, recipe, options = fitted.participants, fitted.recipe, fitted.provenance["options"]
    kind, nested = ("a decoder", "decode") if fitted.decodes else ("an encoder", "encode")
    by_person = people.groupby("participant", sort=False)
    frame = pd.DataFrame(
        {
            "Participant": list(fitted.maps),
            recipe.rows.capitalize(): list(by_person.n_stimuli.max()),
            "Voxels": [linear.columns.labels.voxel.nunique() for linear in fitted.maps.values()],
            "Median penalty": [f"{alpha:.3g}" for alpha in by_person.alpha.first()],
        }
    )
    notes = _simulated(fitted.provenance)
    if left_out := (people.n_voxels_missing + people.n_voxels_constant).sum():
        notes.append(f"Left out for being constant or having missing values: {counted(left_out, 'voxel')}.")
    if people.detrended.any():
        notes.append("The responses drifted, and their cubic trend was taken out before the fit.")
    return Page(
        title=f"{kind.capitalize()} for {counted(len(frame), 'participant')}, trained on "
        f"{fitted.provenance['inputs']['stimuli']['count']:,} {recipe.rows}",
        findings=[
            f"This is {kind} of {recipe.description}, and it takes {_what_it_takes(fitted)}.",
            f"It was fitted to all the data, so it has no score of its own: {nested} gives the one to expect.",
        ],
        notes=notes,
        headline=Table(frame),
        sections=[],
        methods=(
            ("Units were scaled to variance 1. " if options["standardize"] else "")
            + f"Ridge regression with an intercept was fitted to all {recipe.rows}, "
            + (
                "from the responses to the features, with one penalty"
                if fitted.decodes
                else "with a penalty for each voxel"
            )
            + f", chosen by the mean squared error in {span(people.n_folds.astype(float), 0)} folds, in arcuate "
            f"{fitted.provenance['versions']['arcuate']}."
        ),
    )


def _texts(rows: pd.DataFrame, text: str, otherwise: str) -> list[str]:
    return [
        textwrap.shorten(str(shown), TEXT_WIDTH, placeholder="…") for shown in rows.get(text, rows[otherwise])
    ]


def _extremes_table(rows: pd.DataFrame, caption: str) -> Table:
    columns = {"Effect": list(rows.effect), "Prediction": list(map(number, rows.prediction))}
    return Table(pd.DataFrame(columns | {"Text": _texts(rows, "text", "stimulus")}), caption)


def _extremes_parts(result: PredictionResult) -> tuple[str, Table, list[Section]]:
    rows, n_texts = result.extremes, result.provenance["n_texts"]
    places = rows.region + (rows.lag.map(" at lag {:g}".format) if "lag" in rows else "")
    # The widest range comes first, since a region that the model cannot predict has almost none.
    ranges = (
        rows.prediction.groupby(places, sort=False).agg(np.ptp).sort_values(ascending=False, kind="stable")
    )
    first, name = (
        rows[places == ranges.index[0]],
        "the voxels' mean" if ranges.index[0] == "all" else ranges.index[0],
    )
    others = (
        f" No other region{' or lag' if 'lag' in rows else ''} has a wider range." if len(ranges) > 1 else ""
    )
    shown = first[first["rank"] < SHOWN]
    if shown.stimulus.duplicated().any():
        # So few texts would each be listed both as driving and as suppressing.
        shown = shown.drop_duplicates("stimulus").sort_values("prediction", ascending=False)
        table = _extremes_table(shown, f"The predictions for {name}, from the highest.")
        headline = Table(table.frame.drop(columns="Effect"), table.caption)
    else:
        headline = _extremes_table(shown, f"What should most drive and suppress {name}.")
    tables = [_extremes_table(rows[places == place], f"In {place}.") for place in ranges.index[:MOST_ROWS]]
    return (
        f"Over {counted(n_texts, 'text')}, the predictions for {name} run from {span(first.prediction)}.{others}",
        headline,
        [Section("Highest and lowest predictions", tables)],
    )


def _candidates_table(candidates: pd.DataFrame) -> Table:
    rows = candidates[(candidates["rank"] == 0) & (candidates.participant == candidates.participant[0])].head(
        2 * SHOWN
    )
    columns = {
        "Response to": _texts(rows, "text", "stimulus"),
        "Nearest candidate": _texts(rows, "candidate", "candidate_id"),
        "Cosine": list(map(number, rows.cosine)),
    }
    return Table(pd.DataFrame(columns), f"The first responses of {rows.participant.iloc[0]}.")


def prediction_page(result: PredictionResult) -> Page:
    provenance, sections = result.provenance, list[Section]()
    training = provenance["inputs"]["training"]
    if len(result.extremes):
        finding, headline, sections = _extremes_parts(result)
    elif len(result.candidates):
        finding = f"{counted(provenance['n_texts'], 'candidate')} were ranked for each response."
        headline = _candidates_table(result.candidates)
    else:
        counts = {name: own.sizes["stimulus"] for name, own in result.predictions.items()}
        counts = counts or dict(result.regions.groupby("participant", sort=False).stimulus.nunique())
        finding = f"There are predictions for {counted(len(counts), 'participant')}."
        headline = Table(pd.DataFrame({"Participant": list(counts), "Rows": list(counts.values())}))
    notes = _simulated(training)
    if len(result.extremes) and (n_known := result.extremes.stimulus[result.extremes.trained_on].nunique()):
        notes.append(f"Of the highest and lowest, the model was trained on {n_known}.")
    if n_unread := provenance.get("n_unread"):
        notes.append(
            f"Left out as too long or unknown to the language model: {counted(n_unread, 'sentence')}."
        )
    return Page(
        title=f"Predictions of the {training['analysis']} of {provenance['features']}",
        findings=[
            finding,
            "These are predictions, which hold only as far as the model's held-out score does.",
        ],
        notes=notes,
        headline=headline,
        sections=sections,
        methods=f"The {training['analysis']} was trained on {training['inputs']['stimuli']['count']:,} "
        f"{provenance['rows']}, and applied in arcuate {provenance['versions']['arcuate']}.",
    )


def _highest(scores: Scores) -> pd.DataFrame:
    return scores.summary.sort_values(scores.metrics[0].column, ascending=False, kind="stable").head(
        MOST_ROWS
    )


def draw_transfer(scores: Scores) -> Figure:
    rows, name = _highest(scores).to_dict("records"), scores.metrics[0].column
    figure = titled_figure(scores, 3.5, 1.1 + 0.28 * len(rows))
    axes = figure.subplots()
    for place, row in enumerate(rows):
        if len(dots := scores.rows_like(scores.tables["scores"], row)[name]) > 1:
            axes.plot(
                dots,
                place + np.linspace(0.15, 0.3, len(dots)),
                "o",
                color=PALETTE[0],
                ms=2.5,
                alpha=0.5,
                mew=0,
            )
        axes.plot([row[f"{name}_low"], row[f"{name}_high"]], [place, place], color=PALETTE[0], linewidth=1.8)
        axes.plot(row[name], place, "D", color=PALETTE[0], ms=5)
        axes.plot([row[f"chance_{name}"]] * 2, [place - 0.5, place + 0.5], **CHANCE_LINE)
    axes.set_yticks(range(len(rows)), [plain_name(_site(scores, row)) for row in rows])
    axes.set(ylim=(len(rows) - 0.5, -0.5), xlabel=scores.metrics[0].axis)
    axes.xaxis.set_major_locator(MaxNLocator(4))
    return figure


def _site(scores: Scores, row: Mapping[str, Any]) -> str:
    parts = [
        *([row["region"]] if "region" in row else []),
        *([f"lag {row['lag']:g}"] if "lag" in row else []),
    ]
    return ", ".join(parts) or scores.names[row["model"]]


def _transfer_findings(scores: Scores) -> list[str]:
    summary, metric, people = scores.summary, scores.metrics[0], scores.tables["participants"]
    name, best = metric.column, _highest(scores).iloc[0]
    above = (holm(summary.p_chance.to_numpy()) < scores.alpha) & (summary[name] > summary[f"chance_{name}"])
    score = f"{metric.phrase} {number(best[name])}, 95% interval {interval(best[f'{name}_low'], best[f'{name}_high'])}"
    subject = (
        f"On {span(people.n_stimuli.astype(float), 0)} new {scores.rows}, the {scores.provenance['fitted']}"
    )
    if len(summary) == 1:
        found = [
            f"{subject} {'scores above' if above.all() else 'was not shown to score above'} chance: {score}."
        ]
    else:
        found = [
            f"{subject} scores above chance in {above.sum()} of {len(summary)} cases, corrected for their number.",
            f"It does best in {_site(scores, best)}: {score}.",
        ]
    if n_known := people.n_stimuli_trained_on.max():
        beside = f", with {count:,} more of their groups" if (count := people.n_withheld.max()) else ""
        found.append(f"It was trained on another {n_known:,}, which were left out{beside}.")
    return found


def transfer_page(tables: Mapping[str, Any], provenance: Mapping[str, Any]) -> Page:
    scores = Scores(tables, provenance, metrics_in(tables["summary"]))
    notes, sources = _simulated(provenance), scores.noise_sources
    if n_absent := tables["participants"].n_voxels_absent.sum():
        notes.append(
            f"Absent, constant or incomplete in these responses: {counted(n_absent, 'voxel')} of the model."
        )
    caption = f"Means with 95% intervals over {sources}."
    how = (
        "Each new response's decoded vector, less the mean of them all, was compared with the new stimuli's by cosine."
        if provenance["fitted"] == "decoder"
        else "Pearson's r and R² of centred predictions and responses were averaged over voxels."
    )
    return Page(
        title=f"A fitted {provenance['fitted']} on other data of {scores.people}",
        findings=_transfer_findings(scores),
        notes=notes,
        headline=scores.summary_table(_highest(scores), caption),
        sections=[
            Section(
                "Scores",
                [Chart("transfer", partial(draw_transfer, scores), f"{caption} The dotted line is chance.")],
            )
        ],
        methods=(
            f"The {provenance['fitted']} of {joined(scores.names.values())} was applied unchanged, in arcuate "
            f"{provenance['versions']['arcuate']}, without the {scores.rows} that it was trained on. {how} The "
            f"intervals treat {sources} as random, and the fitted model as fixed."
        ),
    )
