"""The report of an encoding analysis."""

from collections.abc import Mapping
from typing import Any

from arcuate.analyses.brain.pages.answer import Wording, answer
from arcuate.analyses.brain.pages.findings import MOST_TOLD_SINGLY, details, score_notes
from arcuate.analyses.brain.pages.folds import beyond_names, fold_notes, folds_method, grid_method
from arcuate.analyses.brain.pages.lags import at_peak_lags
from arcuate.analyses.brain.pages.methods import data_method, inference_method
from arcuate.analyses.brain.pages.sections import headline_and_sections
from arcuate.numerics.permutation import holm
from arcuate.results.input_phrases import input_notes
from arcuate.results.page import Page
from arcuate.results.phrases import interval, joined, number, span
from arcuate.results.scores import Metric, Scores

BOUNDS = {"ceiling": "Ceiling", "r_normalised": "Normalised r", "agreement": "Agreement"}
CEILINGS = {
    "repetitions": "is the square root of the mean Spearman-Brown reliability of a region's voxels, "
    "from repeated presentations",
    "participants": "is the square root of the share of a region's variance that is common to the participants, "
    "from its predictions by two halves of the others",
}


def _bounds(scores: Scores) -> list[str]:
    people, ceiling, notes = scores.tables["participants"], scores.provenance["options"]["ceiling"], []
    if people.ceiling.notna().any():
        origin = CEILINGS.get(ceiling) if isinstance(ceiling, str) else None
        if origin and "n_averaged" in scores.timing:
            origin = origin.replace("repeated presentations", "the means of two halves of the participants")
        notes.append(
            f"The noise ceiling {origin or 'was given'}. Normalised r is the square root of a region's mean R² over "
            "its squared ceiling: 1 for a perfect model, and 0 where R² is negative."
        )
    elif isinstance(ceiling, str) and ceiling == "participants":
        notes.append(
            "There is no noise ceiling: the participants' responses could not be predicted from each other's."
        )
    if people.agreement.notna().any():
        notes.append(
            "Agreement is the voxels' mean r with the other participants' mean response in the same "
            f"{'region' if scores.rows == 'stimuli' else 'voxel, or else region'}. It is a lower bound on what "
            "could be predicted, and nothing is divided by it."
        )
    return notes or ["A noise ceiling needs reliable repeated presentations, or --ceiling."]


def _unique_findings(scores: Scores) -> list[str]:
    if "unique_r2" not in scores.summary:
        return []
    rows, others = scores.final.dropna(subset="unique_r2"), beyond_names(scores)
    if rows.empty:
        return []
    clear = (rows.unique_r2 > 0) & (rows.p_unique < scores.alpha)
    if len(rows) > MOST_TOLD_SINGLY:
        clear &= holm(rows.p_unique.to_numpy()) < scores.alpha
        found = [
            f"Unique R² beyond {others} is {span(rows.unique_r2)}, and clearly above 0 in {clear.sum()} of "
            f"{len(rows)} cases, corrected for their number."
        ]
    else:
        found = [
            f"{scores.describe(row)} {'explains' if explains else 'was not shown to explain'} variance "
            f"beyond {others}: unique R² {number(row['unique_r2'])}, 95% interval "
            f"{interval(row['unique_r2_low'], row['unique_r2_high'])}."
            for row, explains in zip(rows.to_dict("records"), clear, strict=True)
        ]
    if not clear.all():
        found[-1] += (
            " Unique R² is a lower bound, which few stimuli keep near 0: it cannot show that nothing is added."
        )
    return found


def _encoder_method(scores: Scores) -> str:
    options = scores.provenance["options"]
    text = ("Units were scaled to variance 1. " if options["standardize"] else "") + (
        f"Ridge regression with an intercept predicted each voxel from the features. {folds_method(scores)} "
        f"Each voxel's penalty was chosen from {grid_method(scores)}, by the inner folds' mean squared error. "
        "Pearson's r of predictions and responses was taken within each test fold, and averaged by the folds' "
        "sizes. For R², both were centred within each test fold. Scores were averaged over voxels"
        f"{', weighted by their variance' if options['weighting'] == 'variance' else ''}."
    )
    if "unique_r2" in scores.summary:
        text += (
            f" Unique R² is that of a model together with {beyond_names(scores)}, by banded ridge with a penalty "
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
    scores = at_peak_lags(Scores(tables, provenance, metrics, further_columns=BOUNDS))
    tables = scores.tables
    people = scores.people
    over = ["voxels"] if tables["participants"].n_voxels.max() > 1 else []
    over += [f"{scores.participant}s"] if scores.summary.n_participants.max() > 1 else []
    caption = f"{f'Means over {joined(over)}' if over else 'Scores'} on held-out {scores.rows}. Chance is 0."
    headline, sections = headline_and_sections(scores, caption)
    bounds, notes = _bounds(scores), [*input_notes(provenance), *fold_notes(scores)]
    highest = tables["scores"].share_highest_alpha.mean()
    # On the default grid, the highest penalty only means that a voxel has no signal.
    if highest >= 0.005 and provenance["options"]["alphas"] is not None:
        notes.append(
            f"The penalty was the grid's highest for {highest:.0%} of voxels and folds, so try wider --alphas."
        )
    known_bounds = bounds if tables["participants"][["ceiling", "agreement"]].notna().any(axis=None) else []
    return Page(
        title=f"Encoding {provenance['inputs']['stimuli']['count']:,} {scores.rows} in {people}",
        findings=answer(scores, Wording("predicts", "r")),
        details=[*details(scores), *_unique_findings(scores), *bounds],
        notes=[*notes, *score_notes(scores)],
        headline=headline,
        sections=sections,
        methods=" ".join(
            [data_method(scores), _encoder_method(scores), *known_bounds, inference_method(scores)]
        ),
    )
