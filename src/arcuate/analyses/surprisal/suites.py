"""What the items ask of a model's surprisal: their conditions and predictions. Needs no model."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from arcuate.analyses.designs.conditions import Conditions, arrange_conditions, cells_of, item_column
from arcuate.analyses.designs.design import Design, Planned, naming_file, plan_contrasts
from arcuate.analyses.designs.interaction import crossed_levels
from arcuate.analyses.designs.words import SharedWords
from arcuate.analyses.surprisal.options import SurprisalOptions
from arcuate.data.columns import are_words, as_labels, find_column, named_column
from arcuate.data.text.formulas import (
    WHOLE,
    Operation,
    Prediction,
    Term,
    carried_predictions,
    parse_prediction,
)
from arcuate.data.text.regions import part_spans
from arcuate.errors import InputError, listed
from arcuate.numerics.arrays import IntArray
from arcuate.numerics.shared_words import Overlap
from arcuate.options import as_names

NO_CONDITIONS = (
    'To compare the versions of each item, add a column "condition", or name the columns of its factors '
    "with --within."
)


@dataclass(frozen=True)
class Suite:
    """Items that share their conditions. `rows` and `texts` have shape (n_items, n_conditions).

    `source` says where the predictions come from: "base", "option" or "items".
    """

    name: str
    conditions: Conditions
    rows: IntArray
    texts: NDArray[np.object_]
    design: Design
    planned: Planned
    predictions: list[Prediction]
    source: str
    shared_words: bool

    @cached_property
    def overlap(self) -> Overlap | None:
        everything = np.ones(len(self.rows), dtype=bool)
        return SharedWords(self.texts, []).among(everything) if self.shared_words else None

    def facts(self) -> dict[str, Any]:
        return {
            "items": len(self.rows),
            "incomplete": self.conditions.incomplete,
            "levels": crossed_levels(self.conditions.levels),
            "shares_words": self.overlap is not None,
            "predictions_from": self.source,
        }


def plan_suites(stimuli: pd.DataFrame, options: SurprisalOptions) -> tuple[list[Suite], str]:
    """Also a note. Stimuli that are no design get their surprisal all the same, unless a test was asked for."""
    if not options.asks_for_items:
        if are_words(stimuli) or (item := item_column(stimuli)) is None:
            return [], ""
        if find_column(stimuli, "condition") is None:
            has_versions = stimuli[item].duplicated().any()
            return [], NO_CONDITIONS if has_versions else ""
        try:
            return _suites(stimuli, options), ""
        except InputError as error:
            return [], f"The conditions were not compared. {error}"
    if are_words(stimuli):
        raise InputError(
            "Conditions are compared between sentences, and these rows are words. Give a row for each sentence, "
            "and name its critical word with --at."
        )
    with naming_file(stimuli.attrs.get("source")):
        return _suites(stimuli, options), ""


def _suites(stimuli: pd.DataFrame, options: SurprisalOptions) -> list[Suite]:
    by = (
        named_column(stimuli, options.by, "--by", "the table")
        if options.by
        else find_column(stimuli, "suite")
    )
    if by is None:
        return [_suite("", stimuli, np.arange(len(stimuli)), options)]
    suites, names = [], as_labels(stimuli[by])
    for name in names.unique():
        with naming_file(f'The {by} "{name}"'):
            suites.append(_suite(name, stimuli, np.flatnonzero(names == name), options))
    return suites


def _suite(name: str, stimuli: pd.DataFrame, places: IntArray, options: SurprisalOptions) -> Suite:
    items = stimuli.iloc[places]
    conditions = arrange_conditions(items, options.within, options.missing)
    if (design := conditions.design(conditions.names)) is None:
        raise conditions.uncrossed()
    predictions, source = _predictions(items, conditions, options)
    terms = [term for prediction in predictions for term in prediction.terms()]
    parts = part_spans(items) if any(term.region not in (None, WHOLE) for term in terms) else {}
    for term in terms:
        if conditions.find(term.condition) is None:
            raise _no_condition("A prediction", term.condition, conditions)
        if term.region not in (None, WHOLE) and f"region_{term.region}" not in parts:
            raise InputError(
                f'A prediction names region {term.region}. That needs a column "region_{term.region}", and all '
                "such columns in turn must spell out each sentence."
            )
    texts, planned = cells_of(items, "text", conditions.rows), plan_contrasts(design, options.contrasts)
    rows = places[conditions.rows]
    return Suite(name, conditions, rows, texts, design, planned, predictions, source, options.shared_words)


def _no_condition(asker: str, name: str, conditions: Conditions) -> InputError:
    way_out = "Name one of those."
    if (conditions.levels == name).any(axis=None):
        way_out = (
            "That is a level of one factor: give a level of each. The ANOVA tests each factor's own effect."
        )
    elif "-" in name and asker != "--base":
        way_out = "Name one of those, and put a space on each side of a minus."
    return InputError(
        f'{asker} names "{name}", and the conditions are {listed(conditions.names, 20)}. {way_out}'
    )


def _predictions(
    stimuli: pd.DataFrame, conditions: Conditions, options: SurprisalOptions
) -> tuple[list[Prediction], str]:
    if options.predictions:
        return list(map(parse_prediction, as_names(options.predictions))), "option"
    if options.base == SurprisalOptions.base and (carried := carried_predictions(stimuli)):
        return carried, "items"
    if (first := conditions.find(options.base)) is None:
        if options.base == SurprisalOptions.base:
            return [], "base"
        raise _no_condition("--base", options.base, conditions)
    base, others = conditions.names[first], np.delete(conditions.names, first).tolist()
    return [
        Prediction(f"{base} < {other}", Operation("<", Term(base), Term(other))) for other in others
    ], "base"
