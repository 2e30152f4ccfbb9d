"""The report of an encoding analysis."""

from collections.abc import Mapping
from typing import Any

from arcuate.report.findings import MOST_FINDINGS, findings, input_notes, score_notes
from arcuate.report.maps import map_sections
from arcuate.report.page import Page
from arcuate.report.phrases import counted, interval, number, span
from arcuate.report.regression import fold_notes, folds_method, grid_method
from arcuate.report.score_methods import data_method, inference_method
from arcuate.report.score_sections import headline_and_sections
from arcuate.report.scores import Metric, Scores

BOUNDS = {"ceiling": "Ceiling", "r_normalised": "r / ceiling", "agreement": "Agreement"}


def _bound_notes(scores: Scores) -> list[str]:
    people, notes = scores.tables["participants"], []
    if people.ceiling.notna().any():
        notes.append(
            "The noise ceiling is the square root of the mean Spearman-Brown reliability of a region's "
            "voxels, from repeated presentations. Only the regions' means are divided by it."
        )
    if people.agreement.notna().any():
        notes.append(
            "Agreement is the voxels' mean r with the other participants' mean response in the same "
            "region. It is a lower bound on what could be predicted, and nothing is divided by it."
        )
    return notes or [
        "These data give no noise ceiling: that needs reliable repeated presentations, or regions shared "
        "by participants."
    ]


def _beyond(scores: Scores) -> str:
    beyond = scores.provenance["options"]["beyond"]
    return "the controls" if beyond == "controls" else str(beyond)


def _unique_findings(scores: Scores) -> list[str]:
    if "unique_r2" not in scores.summary:
        return []
    rows = scores.final.dropna(subset="unique_r2")
    if len(rows) > MOST_FINDINGS:
        return [
            f"Unique R² beyond {_beyond(scores)} is {span(rows.unique_r2)}, and clearly above 0 in "
            f"{(rows.unique_r2_low > 0).sum()} of {len(rows)} cases."
        ]
    return [
        f"{scores.describe(row)} explains {'variance' if row['unique_r2_low'] > 0 else 'no clear variance'} "
        f"beyond {_beyond(scores)}: unique R² {number(row['unique_r2'])}, 95% interval "
        f"{interval(row['unique_r2_low'], row['unique_r2_high'])}."
        for row in rows.to_dict("records")
    ]


def _encoder_method(scores: Scores) -> str:
    options = scores.provenance["options"]
    text = "Units were scaled to variance 1. " * options["standardize"] + (
        "Ridge regression with an intercept predicted each voxel from the features, in "
        f"{folds_method(scores)}. Each voxel's penalty was chosen from {grid_method(scores)}, by the inner "
        "folds' mean squared error. The correlation r of predictions and responses, both less the training "
        "mean, was taken within each test fold and averaged; R² compares the held-out squared error with "
        "that of the training mean. Both were averaged over voxels."
    )
    if "unique_r2" in scores.summary:
        text += (
            f" Unique R² is that of a model together with {_beyond(scores)}, by banded ridge with a penalty "
            "for each space and voxel, less that of the latter alone."
        )
    return text


def encoding_page(tables: Mapping[str, Any], provenance: Mapping[str, Any]) -> Page:
    names = {"r": "Correlation", "r2": "R²", "unique_r2": "Unique R²"}
    metrics = [
        Metric(column, name, higher_is_better=True, decimals=3)
        for column, name in names.items()
        if column in tables["summary"]
    ]
    scores = Scores(tables, provenance, metrics, beside=BOUNDS)
    people = counted(tables["participants"].participant.nunique(), scores.participant)
    caption = f"Means over voxels and {people}, on held-out stimuli. Chance is 0, and higher is better."
    headline, sections = headline_and_sections(scores, caption)
    bounds, notes = _bound_notes(scores), [*input_notes(provenance), *fold_notes(scores)]
    if (highest := tables["scores"].share_highest_alpha.mean()) >= 0.005:
        meaning = (
            "which means no signal there"
            if provenance["options"]["alphas"] is None
            else "so try wider --alphas"
        )
        notes.append(f"The penalty was the grid's highest for {highest:.0%} of voxels and folds, {meaning}.")
    known_bounds = bounds if tables["participants"][["ceiling", "agreement"]].notna().any(axis=None) else []
    return Page(
        title=f"Encoding {provenance['inputs']['stimuli']['count']:,} stimuli in {people}",
        findings=[*findings(scores), *_unique_findings(scores)],
        notes=[*notes, *bounds, *score_notes(scores)],
        headline=headline,
        sections=[*sections, *map_sections(scores)],
        methods=" ".join(
            [data_method(scores), _encoder_method(scores), *known_bounds, inference_method(scores)]
        ),
    )
