"""The report of an ANOVA."""

from collections.abc import Mapping
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from arcuate.analyses.designs.wording import (
    CONTRAST_CAPTION,
    contrast_columns,
    contrast_sentence,
    draw_conditions,
    effect_columns,
    f_clause,
    incomplete_notes,
    testing_method,
)
from arcuate.results.page import MOST_FINDINGS, Chart, Page, Section, Table
from arcuate.results.phrases import plain_name
from arcuate.results.style import new_figure

MOST_CONTRASTS = 10


def _draw_means(tables: Mapping[str, pd.DataFrame], value: str) -> Figure:
    means, contrasts = tables["means"], tables["contrasts"]
    figure = new_figure(2.1 + 0.5 * len(means), 3.2)
    axes = figure.subplots()
    dots = dict(iter(tables["values"].groupby("condition").value))
    draw_conditions(axes, means.rename(columns={"mean": "centre"}), dots, contrasts)
    axes.set_ylabel(plain_name(value))
    return figure


def anova_page(tables: Mapping[str, pd.DataFrame], provenance: Mapping[str, Any]) -> Page:
    options, effects, contrasts = provenance["options"], tables["anova"], tables["contrasts"]
    # The strongest first, unless the user chose them.
    strongest = contrasts if options["contrasts"] else contrasts.sort_values("t", key=abs, ascending=False)
    sentences = [
        f"{row['effect'].replace(':', ' × ')}: {f_clause(row)}." for row in effects.to_dict("records")
    ] + [
        contrast_sentence(row, len(effects) > 1) for row in strongest.head(MOST_CONTRASTS).to_dict("records")
    ]
    caption = (
        f"Lines are means, with 95% intervals, and each dot is one {options['unit']}. Brackets give the paired "
        "contrasts' p, for neighbours only where there are many."
    )
    return Page(
        title=f"Repeated-measures ANOVA of {options['value']} by {options['unit']} (n = {effects.n_items[0]:,})",
        findings=sentences[:MOST_FINDINGS],
        details=sentences[MOST_FINDINGS:],
        notes=incomplete_notes(provenance["incomplete"]),
        headline=Table(pd.DataFrame(effect_columns(effects))),
        sections=[
            Section(
                "Conditions", [Chart("conditions", lambda: _draw_means(tables, options["value"]), caption)]
            ),
            Section("Contrasts", [Table(pd.DataFrame(contrast_columns(contrasts)), CONTRAST_CAPTION)]),
        ],
        methods=testing_method(options),
    )
