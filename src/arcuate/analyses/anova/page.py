"""The report of an ANOVA."""

from collections.abc import Mapping
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from arcuate.analyses.designs.wording import (
    CONTRAST_CAPTION,
    MOST_BRACKETS,
    contrast_columns,
    contrast_sentence,
    draw_conditions,
    effect_columns,
    f_clause,
    incomplete_notes,
    minus,
    testing_method,
)
from arcuate.results.page import MOST_FINDINGS, Chart, Page, Section, Table
from arcuate.results.phrases import counted, number, p_value, plain_name
from arcuate.results.style import new_figure

MOST_CONTRASTS = 10


def _has_brackets(tables: Mapping[str, pd.DataFrame]) -> bool:
    """Among many cells of several factors, neighbours are arbitrary pairs, and their labels would clash."""
    is_crowded = len(tables["anova"]) > 1 and len(tables["means"]) > MOST_BRACKETS
    return not is_crowded or bool((tables["contrasts"].family == "planned").any())


def _effect_sentences(effects: pd.DataFrame, contrasts: pd.DataFrame) -> list[str]:
    """The clearest first. Among several factors, one of two levels also says which way its effect goes."""
    rows, sentences = effects.sort_values(["p", "partial_eta_squared"], ascending=[True, False]), []
    told = len(rows) if len(rows) <= MOST_FINDINGS else MOST_FINDINGS - 1
    for row in rows.head(told).to_dict("records"):
        levels = contrasts[contrasts.family == row["effect"]]
        has_direction = len(rows) > 1 and len(levels) == 1
        direction = (
            f" ({minus(levels.contrast.item())} = {number(levels.estimate.item())})" if has_direction else ""
        )
        sentences.append(f"{row['effect'].replace(':', ' × ')}: {f_clause(row)}{direction}.")
    if len(rest := rows.iloc[told:]):
        smallest = f", whose smallest p is {p_value(rest.p.min())}" if rest.p.notna().any() else ""
        sentences.append(f"The table has the other {len(rest)} effects{smallest}.")
    return sentences


def _draw_means(tables: Mapping[str, pd.DataFrame], value: str) -> Figure:
    means, contrasts = tables["means"], tables["contrasts"]
    figure = new_figure(2.1 + 0.5 * len(means), 3.2)
    axes = figure.subplots()
    dots = dict(iter(tables["values"].groupby("condition").value))
    draw_conditions(
        axes,
        means.rename(columns={"mean": "centre"}),
        dots,
        contrasts if _has_brackets(tables) else contrasts.head(0),
    )
    axes.set_ylabel(plain_name(value))
    return figure


def anova_page(tables: Mapping[str, pd.DataFrame], provenance: Mapping[str, Any]) -> Page:
    options, effects, contrasts = provenance["options"], tables["anova"], tables["contrasts"]
    # The strongest first, unless the user chose them.
    strongest = contrasts if options["contrasts"] else contrasts.sort_values("t", key=abs, ascending=False)
    sentences = _effect_sentences(effects, contrasts) + [
        contrast_sentence(row, len(effects) > 1) for row in strongest.head(MOST_CONTRASTS).to_dict("records")
    ]
    caption = f"Lines are means, with 95% intervals, and each dot is one {options['unit']}."
    if _has_brackets(tables):
        caption += (
            " Brackets give the paired contrasts' corrected p, for neighbours only where there are many."
        )
    count = options["permutations"]
    source = f"Each p is from {counted(count, 'permutation')}, and is not corrected." if count else ""
    return Page(
        title=f"Repeated-measures ANOVA of {options['value']} by {options['unit']} (n = {effects.n_items[0]:,})",
        findings=sentences[:MOST_FINDINGS],
        details=sentences[MOST_FINDINGS:],
        notes=incomplete_notes(provenance["incomplete"]),
        headline=Table(pd.DataFrame(effect_columns(effects)), source),
        sections=[
            Section(
                "Conditions", [Chart("conditions", lambda: _draw_means(tables, options["value"]), caption)]
            ),
            Section("Contrasts", [Table(pd.DataFrame(contrast_columns(contrasts)), CONTRAST_CAPTION)]),
        ],
        methods=testing_method(options),
    )
