"""Whether an effect in minimal pairs differs between models, between steps, or between a model and its control."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from arcuate.analyses.designs.options import Shuffling
from arcuate.analyses.designs.tests import long_frame, paired_columns
from arcuate.analyses.pairs.items import Items
from arcuate.analyses.pairs.scores import corrected_p, mean_tests
from arcuate.analyses.references import candidates, nearest
from arcuate.analyses.representations import are_controls
from arcuate.analyses.steps import Reference
from arcuate.errors import InputError
from arcuate.numerics.arrays import FloatArray, IntArray
from arcuate.numerics.contrasts import contrast_scores
from arcuate.numerics.intervals import mean_of_seen

ROLE_INDEX = "role index"
REFERENCE_LABELS = ("layer", "head", "pooling", "step", "ablated")

#: For each model, the name of each kind of control that it has.
ControlNames = Mapping[str, Mapping[str, str]]


@dataclass(frozen=True)
class Measures:
    """Effects that are corrected together. `scores` has shape (n_items, n_effects, n_representations)."""

    family: str
    names: Sequence[str]
    scores: FloatArray
    construction: str = ""


@dataclass(frozen=True)
class Matchup:
    """The representations of two sides, one for each run. `paired` says that they are the same runs."""

    runs: IntArray
    reference_runs: IntArray
    paired: bool = False


def control_rows(table: pd.DataFrame, control: str, row: Mapping[str, object]) -> pd.DataFrame:
    """The rows of a control that have the layer, head and pooling of `row`, if the control has those."""
    rows = table[table.model == control]
    for name in ("layer", "head", "pooling"):
        if name in rows and rows[name].notna().any():
            rows = rows[rows[name].eq(row[name]).fillna(False)]
    return rows


def _cells(labels: pd.DataFrame) -> tuple[pd.DataFrame, list[IntArray]]:
    """The labels of the representations that are no controls, with their runs as one; and those runs."""
    models = labels[~are_controls(labels)].drop(columns=["run", "control"], errors="ignore")
    runs = [group.index.to_numpy() for _, group in models.groupby(list(models), dropna=False, sort=False)]
    return models.loc[[numbers[0] for numbers in runs]].reset_index(drop=True), runs


def against_reference(labels: pd.DataFrame, reference: Reference) -> list[Matchup]:
    cells, runs = _cells(labels)
    matchups = [
        Matchup(runs[cell], runs[other], cells.model[cell] == cells.model[other])
        for cell, other in enumerate(nearest(cells, candidates(cells, reference)))
        if cell != other
    ]
    if reference and not matchups:
        raise InputError(
            "--reference leaves nothing to compare with it. Add a model, layers or steps, or leave it out."
        )
    return matchups


def against_controls(labels: pd.DataFrame, controls: ControlNames) -> list[Matchup]:
    cells, runs = _cells(labels)
    return [
        Matchup(numbers, control_rows(labels, control, cell).index.to_numpy())
        for cell, numbers in zip(cells.to_dict("records"), runs, strict=True)
        for control in controls.get(cell["model"], {}).values()
    ]


def comparison_table(
    measures: Measures, matchups: Sequence[Matchup], labels: pd.DataFrame, items: Items, shuffling: Shuffling
) -> pd.DataFrame:
    """Each effect less its reference's, on the items that both have, with items and runs as sources of noise.

    `p` is corrected over the effects of one matchup, and `p_familywise` over those of all matchups.
    """
    differences, own_means, run_variance, run_df = (
        np.stack(parts, axis=-1)
        for parts in zip(*(_difference(measures.scores, matchup) for matchup in matchups), strict=True)
    )
    test = mean_tests(differences, items).with_noise(run_variance, run_df)
    p, discount = corrected_p(differences, test.discount, shuffling), test.discount.reshape(-1, 1)
    familywise = corrected_p(differences.reshape(len(differences), -1, 1), discount, shuffling)
    references = labels.iloc[[matchup.reference_runs[0] for matchup in matchups]]
    columns = {"effect_size": own_means, "reference_effect_size": own_means - test.estimate}
    columns |= paired_columns(test, p) | {"p_familywise": np.maximum(familywise.reshape(p.shape), p)}
    columns |= {"n_items": test.n_items, "n_runs": [len(matchup.runs) for matchup in matchups]}
    count = len(measures.names)
    rows = {"effect": measures.names, "family": [measures.family] * count}
    table = long_frame(len(matchups), rows | {"construction": [measures.construction] * count}, columns)
    described = references.filter(REFERENCE_LABELS).add_prefix("reference_")
    described.insert(0, "reference", references.model)
    table = described.iloc[table.table].reset_index(drop=True).join(table)
    table["table"] = np.array([matchup.runs[0] for matchup in matchups])[table.table]
    return table.dropna(subset="n_items").astype({"n_items": int}).rename(columns={"estimate": "difference"})


def _difference(scores: FloatArray, matchup: Matchup) -> tuple[FloatArray, ...]:
    """The items' differences; and for each effect its own mean, and the variance and df that the runs add."""
    sides = [scores[..., matchup.runs], scores[..., matchup.reference_runs]]
    means = np.stack([side.mean(axis=-1) for side in sides], axis=1)
    kept = ~np.isnan(means).any(axis=1)
    differences = np.where(kept, contrast_scores(np.nan_to_num(means), np.array([[1.0, -1.0]]))[:, 0], np.nan)
    by_run = [mean_of_seen(np.moveaxis(np.where(kept[..., None], side, np.nan), 0, -1)) for side in sides]
    samples = [by_run[0] - by_run[1]] if matchup.paired else by_run
    variance, spread = np.zeros((2, scores.shape[1]))
    for sample in samples:
        if (n_runs := sample.shape[1]) > 1:
            part = sample.var(axis=1, ddof=1) / n_runs
            variance, spread = variance + part, spread + part**2 / (n_runs - 1)
    df = np.divide(variance**2, spread, out=np.ones_like(spread), where=spread > 0)
    return differences, by_run[0].mean(axis=1), variance, df
