"""Surprisal by condition, and how often a model meets each prediction.

A variant is a model at one step and with one ablation. `labels` has a row for each, and arrays end in their axis.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from arcuate.analyses.designs.design import families
from arcuate.analyses.designs.tests import anova_table, contrast_table, long_frame, shared_words_p
from arcuate.analyses.references import candidates, nearest
from arcuate.analyses.surprisal.options import SurprisalOptions
from arcuate.analyses.surprisal.suites import Suite
from arcuate.data.text.formulas import WHOLE, Term
from arcuate.errors import InputError
from arcuate.numerics.arrays import FloatArray
from arcuate.numerics.contrasts import contrast_scores, max_t_p, paired_test
from arcuate.numerics.proportions import Proportion
from arcuate.numerics.shared_words import Overlap

NATS_PER_UNIT = {"nats": 1.0, "bits": float(np.log(2))}
ALL = "all"
TABLES = ("accuracy", "items", "means", "anova", "contrasts", "comparisons")


@dataclass(frozen=True)
class Measured:
    """`values` has the whole sentences' surprisal and each region's, of shape (n_stimuli, n_variants)."""

    labels: pd.DataFrame
    values: Mapping[str, FloatArray]
    critical: str

    def of(self, suite: Suite, region: str | None = None) -> FloatArray:
        """Shape (n_items, n_conditions, n_variants)."""
        name = self.critical if region is None else region if region == WHOLE else f"region_{region}"
        values = self.values[name][suite.rows]
        if np.isnan(values).any():
            text = suite.texts[np.isnan(values).any(axis=-1)][0]
            raise InputError(
                f'In "{text[:60]}", the part to compare begins the text, and has no surprisal without a start '
                "token. Leave out --no-start-token, or compare a later region."
            )
        return values


class Measure(NamedTuple):
    """Scores of shape (n_items, n_names, n_variants), whose means are compared between variants."""

    suite: str
    kind: str
    names: list[str]
    scores: FloatArray
    overlap: Overlap | None = None


class Judged(NamedTuple):
    """Arrays of shape (n_items, n_predictions, n_variants). `chance` is NaN where it is unknown."""

    names: list[str]
    margins: FloatArray
    hits: FloatArray
    chance: FloatArray


def judge(suite: Suite, measured: Measured, unit: str) -> Judged:
    """A tie in one comparison counts as half. Several predictions are also judged together, as in SyntaxGym."""
    # SyntaxGym's constants are in bits.
    scale = NATS_PER_UNIT[unit] / NATS_PER_UNIT["bits"] if suite.source == "items" else 1.0

    def values_of(term: Term) -> FloatArray:
        return measured.of(suite, term.region)[:, suite.conditions.find(term.condition)] * scale

    names = [prediction.text.replace("%", "") for prediction in suite.predictions]
    margins = [prediction.margins(values_of) / scale for prediction in suite.predictions]
    is_guessable = [prediction.is_one_comparison for prediction in suite.predictions]
    if len(names) > 1 and suite.source != "base":
        names, margins, is_guessable = (
            [*names, ALL],
            [*margins, np.min(margins, axis=0)],
            [*is_guessable, False],
        )
    stacked, guessable = np.stack(margins, axis=1), np.array(is_guessable)[:, None]
    hits = (stacked > 0) + 0.5 * ((stacked == 0) & guessable)
    return Judged(names, stacked, hits, np.where(guessable, 0.5, np.nan))


def accuracy_table(suite: Suite, judged: Judged) -> pd.DataFrame:
    test, count = paired_test(judged.hits, suite.overlap), len(judged.hits)
    share = Proportion.of(test.estimate, test.se**2, test.df, count, count)
    (low, high), above = share.interval(), share.p_above(judged.chance)
    columns = {"accuracy": test.estimate, "low": low, "high": high, "chance": judged.chance}
    columns |= {"p": 2 * np.minimum(above, 1 - above), "margin": judged.margins.mean(axis=0)}
    counts = {"ties": (judged.margins == 0).sum(axis=0), "n_items": count}
    return long_frame(judged.hits.shape[-1], {"prediction": judged.names}, columns | counts)


def _item_table(suite: Suite, judged: Judged) -> pd.DataFrame:
    n_items, n_predictions, n_variants = judged.hits.shape
    rows = {
        "item": np.repeat(suite.conditions.items, n_predictions).tolist(),
        "prediction": judged.names * n_items,
    }
    columns = {
        "margin": judged.margins.reshape(-1, n_variants),
        "correct": judged.hits.reshape(-1, n_variants),
    }
    return long_frame(n_variants, rows, columns)


def _of_suite(
    suite: Suite, measured: Measured, options: SurprisalOptions, measures: list[Measure]
) -> Iterator[tuple[str, pd.DataFrame]]:
    """Its part of each table. What is to be compared between variants is added to `measures`."""
    values, design, overlap = measured.of(suite), suite.design, suite.overlap
    if suite.predictions:
        judged = judge(suite, measured, options.unit)
        yield from [("accuracy", accuracy_table(suite, judged)), ("items", _item_table(suite, judged))]
        measures.append(Measure(suite.name, "accuracy", judged.names, judged.hits, overlap))
        measures.append(Measure(suite.name, "margin", judged.names, judged.margins, overlap))
    test = paired_test(values, overlap)
    ends = {"low": test.estimate - test.margin, "high": test.estimate + test.margin, "n_items": len(values)}
    yield (
        "means",
        long_frame(
            values.shape[-1], {"condition": suite.conditions.names}, {"surprisal": test.estimate, **ends}
        ),
    )
    cells = values[:, [suite.conditions.names.index(cell) for cell in design.cells]]
    anova = anova_table(cells, design, options)
    yield (
        "anova",
        anova.assign(p_shared_words=np.maximum(anova.p, shared_words_p(cells, design, overlap).T.ravel())),
    )
    for family in families(design, suite.planned):
        yield "contrasts", contrast_table(cells, design, family, options, overlap=overlap)
        if suite.planned or not suite.predictions:
            scores = contrast_scores(cells, family.weights)
            measures.append(Measure(suite.name, "contrast", family.labels, scores, overlap))


def labelled(frames: Sequence[pd.DataFrame], labels: pd.DataFrame) -> pd.DataFrame:
    """One table, with each variant's labels in place of its number, and its suite if there are any."""
    if not frames:
        return labels.iloc[:0]
    table = pd.concat(frames, ignore_index=True).sort_values("table", kind="stable", ignore_index=True)
    suites = table.pop("suite")
    repeated = labels.iloc[table.pop("table")].reset_index(drop=True)
    return pd.concat(
        [repeated, *([suites] if suites.ne("").any() else []), table.replace([np.inf, -np.inf], np.nan)],
        axis=1,
    )


def preference_tables(
    suites: Sequence[Suite], measured: Measured, options: SurprisalOptions
) -> dict[str, Any]:
    parts: dict[str, list[pd.DataFrame]] = {name: [] for name in TABLES}
    measures: list[Measure] = []
    for suite in suites:
        for name, frame in _of_suite(suite, measured, options, measures):
            parts[name].append(frame.assign(suite=suite.name))
    if not suites and len(values := measured.values[measured.critical]) > 1:
        measures.append(Measure("", "surprisal", ["mean"], values[:, None]))
    parts["comparisons"] = [
        part for measure in measures for part in _compared(measure, measured.labels, options)
    ]
    return {name: labelled(frames, measured.labels) for name, frames in parts.items()}


def _compared(measure: Measure, labels: pd.DataFrame, options: SurprisalOptions) -> Iterator[pd.DataFrame]:
    """Each variant against its reference. p is corrected over a model's variants by max-t."""
    among = candidates(labels, options.reference)
    matches = nearest(labels, among)
    for _, variants in labels.drop(index=among.index).groupby("model", sort=False):
        numbers = variants.index.to_numpy()
        differences = measure.scores[..., numbers] - measure.scores[..., matches[numbers]]
        test = paired_test(differences, measure.overlap)
        p = max_t_p(
            differences.mT, options.permutations, options.seed, np.nan_to_num(test.discount, nan=1).T
        ).T
        rows = {"measure": [measure.kind] * len(measure.names), "of": measure.names}
        columns = {
            "difference": test.estimate,
            "low": test.estimate - test.margin,
            "high": test.estimate + test.margin,
        }
        table = long_frame(len(numbers), rows, columns | {"p_familywise": p})
        theirs = labels.iloc[matches[numbers][table.table]].add_prefix("reference_").reset_index(drop=True)
        table = table.assign(table=numbers[table.table], suite=measure.suite)
        yield table.join(theirs.rename(columns={"reference_model": "reference"}))
