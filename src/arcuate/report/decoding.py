"""The report of a decoding analysis."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from arcuate.report import score_sections as shared
from arcuate.report.page import Page, Section, Table
from arcuate.report.phrases import counted, joined, number
from arcuate.report.scores import Metric, Scores
from arcuate.report.terminal import MOST_ROWS

EXAMPLES = 5


def _fold_note(provenance: Mapping[str, Any]) -> str:
    folds, options = provenance["folds"], provenance["options"]
    if folds["groups"] and not folds["groups_split"]:
        return f'Folds hold out whole groups by "{folds["groups"]}" ({folds["n_groups"]} groups).'
    if folds["groups"]:
        return f'These folds split groups by "{folds["groups"]}", so knowing the group alone scores above chance.'
    if not isinstance(options["cv"], int):
        return f"The folds are those of {options['cv']}."
    kind = "shuffled" if options["protocol"] == "paper" else "unbroken blocks of the table"
    return f'No groups were used, so folds are {kind}. If stimuli share passages, add a "passage" column.'


def _notes(scores: Scores) -> list[str]:
    provenance, table = scores.provenance, scores.tables["scores"]
    notes = shared.input_notes(provenance)
    if provenance["options"]["protocol"] == "paper":
        notes.append(
            "The paper's protocol is the optimistic one: it fits its PCA to all stimuli, test ones included. "
            "Use it to compare with the paper, and the strict protocol for new claims."
        )
    notes.append(_fold_note(provenance))
    if provenance["folds"]["identical_texts_split"]:
        notes.append("The splitter put identical texts on both sides of a fold, which inflates the scores.")
    lowest, highest = table.share_lowest_alpha.mean(), table.share_highest_alpha.mean()
    if max(lowest, highest) >= 0.005:
        default_grid = (
            provenance["options"]["alphas"] is None and provenance["options"]["protocol"] == "strict"
        )
        meaning = (
            "On the default grid, the highest means that a fold found no signal, and the lowest that it "
            "needed no penalty."
            if default_grid
            else "A wider --alphas may score better."
        )
        notes.append(
            f"The penalty was the grid's highest in {highest:.0%} of folds, and its lowest in {lowest:.0%}. "
            f"{meaning}"
        )
    return notes + shared.score_notes(scores)


def _decoder_method(scores: Scores) -> str:
    options, folds = scores.provenance["options"], scores.provenance["folds"]
    paper, components = options["protocol"] == "paper", options["components"]
    if not isinstance(options["cv"], int):
        split = f"made by {options['cv']}"
    elif folds["groups"] and not folds["groups_split"]:
        split = f"of whole groups by {folds['groups']}, dealt at random"
    else:
        split = "shuffled over stimuli" if paper else "of consecutive stimuli"
    if options["alphas"] is not None:
        grid = joined(f"{alpha:g}" for alpha in pd.Series(options["alphas"]))
    else:
        grid = (
            "the powers of ten from 1e-6 to 10"
            if paper
            else "15 values from 0.001 to 10,000 times the mean of the Gram diagonal"
        )
    if paper:
        kept = [scores.tables[name].variance_kept.min() for name in ("participants", "scores")]
        preparation = (
            "Following Gauthier and Levy (2019), responses and features were each reduced to at most "
            f"{components or 256} principal components over all stimuli (keeping at least {kept[0]:.0%} and "
            f"{kept[1]:.0%} of their variance), and each row was scaled to length 1."
        )
    else:
        scaled = "Units were scaled to variance 1. " * options["standardize"]
        reduced = f", and responses reduced to {components} principal components," if components else ""
        preparation = f"{scaled}Responses and features were centred{reduced} in each training fold."
    return (
        f"{preparation} Ridge regression {'without' if paper else 'with'} an intercept predicted the "
        f"features from the responses, in {folds['outer']} outer and {folds['inner']} inner folds {split}. "
        f"One penalty for all units was chosen from {grid}, by the inner folds' mean "
        f"{'R²' if paper else 'squared error'}. Predictions were compared with the stimuli's vectors by "
        f"cosine, {'after centring the pooled predictions' if paper else 'both less the training mean'}. "
        "Pairwise accuracy is the share of the other stimuli of the same test fold that lay farther from "
        "the prediction than the true one; rank is the number of all stimuli that lay closer."
    )


def _stimulus_section(scores: Scores) -> Section:
    first, ranks = scores.final.iloc[0], scores.tables["ranks"]
    by_stimulus = (
        scores.rows_like(ranks, first)
        .groupby("stimulus", observed=True)["rank"]
        .mean()
        .sort_values(kind="stable")
    )
    shown = (
        by_stimulus
        if len(by_stimulus) <= 2 * EXAMPLES
        else pd.concat([by_stimulus[:EXAMPLES], by_stimulus[-EXAMPLES:]])
    )
    stimuli = scores.tables["stimuli"].set_index("stimulus").loc[shown.index.astype(str)]
    frame = pd.DataFrame(
        {
            "Stimulus": list(stimuli.get("text", stimuli.index)),
            "Mean rank": [number(rank, 1) for rank in shown],
        }
    )
    return Section(
        "Stimuli",
        [Table(frame, f"The best and worst decoded with {scores.describe(first)}. ranks.csv has them all.")],
    )


def decoding_page(tables: Mapping[str, Any], provenance: Mapping[str, Any]) -> Page:
    summary, protocol = tables["summary"], provenance["options"]["protocol"]
    metrics = [
        Metric("pairwise_accuracy", "Pairwise accuracy", higher_is_better=True, decimals=3),
        Metric("rank", "Rank", higher_is_better=False, decimals=1),
        Metric("mse", "MSE", higher_is_better=False, decimals=6 if summary.mse.min() < 0.02 else 4),
        Metric("r2", "R²", higher_is_better=True, decimals=3),
    ]
    scores = Scores(tables, provenance, metrics)
    chance = []
    for metric in metrics:
        ends = [
            number(level, metric.decimals) for level in summary[f"chance_{metric.column}"].agg(["min", "max"])
        ]
        chance.append(f"{' to '.join(dict.fromkeys(ends))} for {metric.phrase}")
    people = counted(tables["participants"].participant.nunique(), scores.participant)
    caption = f"Means of {people}. Chance is {joined(chance)}. For rank and MSE, lower is better."
    brief = len(summary) > MOST_ROWS or scores.varies("step")
    sections = shared.score_sections(scores, scores.summary_table(summary, caption) if brief else None)
    return Page(
        title=f"Decoding {len(tables['stimuli']):,} stimuli from {people} ({protocol} protocol)",
        findings=[*shared.score_findings(scores), *shared.comparison_findings(scores)],
        notes=_notes(scores),
        headline=scores.summary_table(scores.final if brief else summary, caption),
        sections=[*sections, _stimulus_section(scores)],
        methods=" ".join(
            [shared.data_method(scores), _decoder_method(scores), shared.inference_method(scores)]
        ),
    )
