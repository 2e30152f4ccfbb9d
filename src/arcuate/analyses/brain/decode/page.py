"""The report of a decoding analysis."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from arcuate.analyses.brain.decode.examples import shown_examples
from arcuate.analyses.brain.pages.answer import Wording, answer
from arcuate.analyses.brain.pages.findings import details, score_notes
from arcuate.analyses.brain.pages.folds import (
    beyond_names,
    fold_notes,
    folds_method,
    follows_paper,
    grid_method,
)
from arcuate.analyses.brain.pages.lags import at_peak_lags
from arcuate.analyses.brain.pages.methods import data_method, inference_method
from arcuate.analyses.brain.pages.sections import headline_and_sections
from arcuate.analyses.brain.protocols import PROTOCOLS
from arcuate.results.input_phrases import input_notes
from arcuate.results.page import Page, Section, Table
from arcuate.results.phrases import joined, number, span
from arcuate.results.scores import Metric, Scores

EXAMPLES = 5
PLAIN_WORDS = (
    "Pairwise accuracy is how often a held-out response points to its own stimulus rather than to another. "
    "For rank and MSE, lower is better."
)


def _beyond_notes(scores: Scores) -> list[str]:
    notes = []
    if scores.provenance["options"]["beyond"]:
        notes.append(
            f"The scores are for what was left of each model's features with {beyond_names(scores)} regressed out. "
            "What was regressed out was itself scored whole."
        )
    if (kept := scores.provenance["covariates_kept"]) < 0.999:
        notes.append(
            "Features too wide to regress out entered by their leading principal components, which held "
            f"{kept:.0%} of their variance or more. The rest of them may still be decoded."
        )
    return notes


def _notes(scores: Scores) -> list[str]:
    provenance, table = scores.provenance, scores.tables["scores"]
    notes = input_notes(provenance)
    if provenance["options"]["protocol"] == "paper":
        notes.append(
            "The paper's protocol is the optimistic one: it fits its PCA to all stimuli, test ones included. "
            "Use it to compare with the paper, and the strict protocol for new claims."
        )
    notes += [*fold_notes(scores), *_beyond_notes(scores)]
    lowest, highest = table.share_lowest_alpha.mean(), table.share_highest_alpha.mean()
    # At the ends of the default grid, a fold has no signal or needs no penalty, and a wider one changes nothing.
    is_default_grid = (
        provenance["options"]["alphas"] is None and provenance["options"]["protocol"] == "strict"
    )
    if max(lowest, highest) >= 0.005 and not is_default_grid:
        notes.append(
            f"The penalty was the grid's highest in {highest:.0%} of folds, and its lowest in {lowest:.0%}. "
            "A wider --alphas may score better."
        )
    return notes + score_notes(scores)


def _answer(scores: Scores) -> list[str]:
    """With `beyond`, it is about the remainders: a model that was regressed out is no rival of theirs."""
    whole, tables = scores.provenance.get("decoded_whole", []), dict(scores.tables)
    proviso = " under the paper's protocol" if follows_paper(scores) else ""
    if scores.provenance["options"]["beyond"] and not scores.summary.model.isin(whole).all():
        proviso += f" with {beyond_names(scores)} regressed out"
        for name in ("summary", "best", "tasks", "leads"):
            if len(table := tables[name]):
                tables[name] = table[~table.filter(["model", "reference"]).isin(whole).any(axis=1)]
        if "the controls" in proviso:
            # The first sentence is then the verdict on them.
            tables |= {"beyond_controls": pd.DataFrame(), "leads": tables["leads"].query("not control")}
        if "step=" in proviso:
            # Step 0 was decoded whole, so the difference from it is no effect of training.
            tables["tasks"] = tables["tasks"].head(0)
    return answer(replace(scores, tables=tables), Wording("is decoded from", "pairwise accuracy", proviso))


def _decoder_method(scores: Scores) -> str:
    options = scores.provenance["options"]
    paper, components = options["protocol"] == "paper", options["components"]
    if paper:
        kept = [scores.tables[name].variance_kept.min() for name in ("participants", "scores")]
        preparation = (
            "Following Gauthier and Levy (2019), responses and features were each reduced to at most "
            f"{components or PROTOCOLS['paper'].components} principal components over all stimuli "
            f"(keeping at least {kept[0]:.0%} and "
            f"{kept[1]:.0%} of their variance), and each row was scaled to length 1."
        )
    else:
        scaled = "Units were scaled to variance 1. " if options["standardize"] else ""
        reduced = f", and responses reduced to {components} principal components," if components else ""
        preparation = f"{scaled}Responses and features were centred{reduced} in each training fold."
    return (
        f"{preparation} Ridge regression {'without' if paper else 'with'} an intercept predicted the "
        f"features from the responses. {folds_method(scores)} One penalty for all units was chosen from "
        f"{grid_method(scores)}, by the inner folds' mean {'R²' if paper else 'squared error'}. Predictions "
        "were compared with the stimuli's vectors by cosine, "
        f"{'after centring the pooled predictions' if paper else 'both less the training mean'}. Pairwise "
        "accuracy is the share of the other stimuli of the same test fold that lay farther from the "
        "prediction than the true one; rank is the number of all stimuli that lay closer."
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
        [
            Table(
                frame, f"The best and worst decoded with {scores.describe(first)}. ranks.csv has them all."
            ),
            *shown_examples(scores),
        ],
    )


def decoding_page(tables: Mapping[str, Any], provenance: Mapping[str, Any]) -> Page:
    summary, protocol = tables["summary"].copy(), provenance["options"]["protocol"]
    # Constant features, such as [CLS] in the embeddings, have an error of 0 that would read as the best.
    summary.loc[summary.r2.isna(), summary.filter(like="mse").columns] = np.nan
    metrics = [
        Metric("pairwise_accuracy", "Pairwise accuracy", higher_is_better=True, decimals=3),
        Metric("rank", "Rank", higher_is_better=False, decimals=1),
        Metric("mse", "MSE", higher_is_better=False, decimals=6 if summary.mse.min() < 0.02 else 4),
        Metric("r2", "R²", higher_is_better=True, decimals=3),
    ]
    scores = at_peak_lags(Scores({**tables, "summary": summary}, provenance, metrics))
    chance = [
        f"{span(summary[f'chance_{metric.column}'], metric.decimals)} for {metric.phrase}"
        for metric in metrics
    ]
    people = scores.people
    caption = f"Held-out scores of {people}. {PLAIN_WORDS} Chance is {joined(chance)}."
    headline, sections = headline_and_sections(scores, caption)
    beyond = f", beyond {beyond_names(scores)}" if provenance["options"]["beyond"] else ""
    return Page(
        title=f"Decoding {len(tables['stimuli']):,} {scores.rows} from {people} ({protocol} protocol)"
        + beyond,
        findings=_answer(scores),
        details=details(scores),
        notes=_notes(scores),
        headline=headline,
        sections=[*sections, _stimulus_section(scores)],
        methods=" ".join(
            [data_method(scores), _decoder_method(scores), *_beyond_notes(scores), inference_method(scores)]
        ),
    )
