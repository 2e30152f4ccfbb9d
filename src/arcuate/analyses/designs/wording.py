"""How reports word and draw the tests of a design."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from arcuate.errors import listed
from arcuate.results.phrases import counted, interval, number, p_clause, p_value, plain_name
from arcuate.results.style import colours

MOST_BRACKETS = 6
SCHEMES = {
    "within": "shuffling the levels of the effect's factors inside each item",
    "rd": "shuffling Kherad-Pajouh and Renaud's (2015) Rd residuals over all rows",
    "rde": "shuffling Kherad-Pajouh and Renaud's (2015) Rde residuals over all rows",
}
CONTRAST_CAPTION = (
    "Each contrast has its own standard error. p is corrected for its family by max-t, and the intervals are "
    "not. Tukey's test pools the error of all conditions, which can hide a difference between two close ones."
)


def _with_p(text: str, p: float) -> str:
    return text if np.isnan(p) else f"{text}, {p_clause(p)}"


def f_clause(row: Mapping[str, Any]) -> str:
    if np.isnan(row["F"]):
        return "no test, as the values do not vary between items"
    test = _with_p(f"F({row['df1']}, {row['df2']}) = {number(row['F'], 2)}", row["p"])
    return f"{test}, partial η² = {number(row['partial_eta_squared'], 2).removeprefix('0')}"


def t_clause(row: Mapping[str, Any], estimate: str = "estimate") -> str:
    if np.isnan(row["t"]):
        return f"{number(row[estimate])} in every item"
    ends = interval(row["low"], row["high"])
    return _with_p(
        f"{number(row[estimate])}, 95% CI {ends}, t({row['df']:.0f}) = {number(row['t'], 2)}", row["p"]
    )


def minus(label: str) -> str:
    return label.replace(" - ", " − ")


def contrast_sentence(row: Mapping[str, Any], factorial: bool) -> str:
    """Two factors may have levels of the same names, so a contrast of levels names its factor."""
    factor = f"{row['family']}: " if factorial and row["family"] not in ("cells", "planned") else ""
    return f"{factor}{minus(row['contrast'])} = {t_clause(row).replace(', p ', ', corrected p ')}."


def effect_columns(rows: pd.DataFrame) -> dict[str, Any]:
    return {
        "Effect": rows.effect.str.replace(":", " × "),
        "F": [number(f, 2) for f in rows.F],
        "df": [f"{df1}, {df2}" for df1, df2 in zip(rows.df1, rows.df2, strict=True)],
        "p": rows.p.map(p_value),
        "Partial η²": rows.partial_eta_squared,
        "Generalised η²": rows.generalized_eta_squared,
    }


def difference_columns(
    rows: pd.DataFrame, estimate: str = "estimate", name: str = "Difference"
) -> dict[str, Any]:
    return {
        name: rows[estimate],
        "95% interval": [interval(low, high) for low, high in zip(rows.low, rows.high, strict=True)],
        "t": [number(t, 2) for t in rows.t],
        "p": rows.p.map(p_value),
    }


def contrast_columns(rows: pd.DataFrame) -> dict[str, Any]:
    family = {"Family": rows.family} if rows.family.nunique() > 1 else {}
    tukey = {"Tukey's p": rows.tukey_p.map(p_value)}
    columns = {
        "Corrected p" if name == "p" else name: cells for name, cells in difference_columns(rows).items()
    }
    return family | {"Contrast": rows.contrast.map(minus)} | columns | tukey


def incomplete_notes(items: Sequence[str]) -> list[str]:
    if not items:
        return []
    rest = " provenance.json lists them all." if len(items) > 30 else ""
    return [f"Left out for lacking a condition: {listed(items, 30)}.{rest}"]


def testing_method(options: Mapping[str, Any]) -> str:
    count = options["permutations"]
    if count == 0:
        return "Conditions were compared in a repeated-measures ANOVA and by paired contrasts, without permutations."
    return (
        f"Conditions were compared in a repeated-measures ANOVA, with p from {counted(count, 'permutation')} "
        f"({SCHEMES[options['scheme']]}). Paired contrasts each had their own standard error, and p from the "
        f"largest |t| of their family over {counted(count, 'random flip')} of whole items' signs. Tukey's tests "
        "used the ANOVA's pooled error."
    )


def draw_conditions(axes: Axes, summary: pd.DataFrame, dots: Mapping[Any, Any], marked: pd.DataFrame) -> None:
    """Each condition's items, centre and interval, under a bracket for each marked contrast.

    `summary` has the columns condition, centre, low and high. `marked` has first, second and p.
    """
    colour, place = colours(summary.condition), {name: at for at, name in enumerate(summary.condition)}
    jitter = np.random.default_rng(0)
    for at, row in enumerate(summary.itertuples()):
        values, ink = np.asarray(dots.get(row.condition, [])), colour[row.condition]
        spread = at + jitter.uniform(-0.27, 0.27, len(values))
        axes.plot(spread, values, "o", color=ink, ms=2.6, alpha=0.6, mew=0, rasterized=len(values) > 500)
        axes.plot([at, at], [row.low, row.high], "_-", color="black", linewidth=1.3, ms=7)
        axes.plot([at - 0.37, at + 0.37], [row.centre] * 2, color="black", linewidth=0.9)
    bottom, top = axes.get_ylim()
    rise = 0.075 * (top - bottom)
    drawable = marked[marked["first"].isin(place) & marked["second"].isin(place) & marked.p.notna()]
    spans = [(*sorted([place[row.first], place[row.second]]), row.p) for row in drawable.itertuples()]
    if len(spans) > MOST_BRACKETS:
        spans = [span for span in spans if span[1] - span[0] == 1]
    tiers: list[list[tuple[int, int]]] = []
    for left, right, p in sorted(spans, key=lambda span: span[1] - span[0]):
        free = [all(right <= start or left >= end for start, end in tier) for tier in tiers]
        tier = [*free, True].index(True)
        tiers += [[]] if tier == len(tiers) else []
        tiers[tier].append((left, right))
        height, ends = top + tier * rise, np.repeat([left + 0.06, right - 0.06], 2)
        axes.plot(ends, height - rise * np.array([0.2, 0, 0, 0.2]), color="#333333", linewidth=0.8)
        axes.text(ends.mean(), height, p_clause(p), ha="center", va="bottom", fontsize=7)
    axes.set(xlim=(-0.6, len(place) - 0.4), ylim=(bottom, top + len(tiers) * rise))
    axes.set_xticks(
        range(len(place)), map(plain_name, place), rotation=30, ha="right", rotation_mode="anchor"
    )
