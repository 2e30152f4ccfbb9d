"""What holds without training, and how models and steps differ, as sentences and as tables."""

import pandas as pd

from arcuate.analyses.designs import wording as anova
from arcuate.analyses.pairs.charts import MOST_PANELS, PairsView, Row
from arcuate.analyses.pairs.claims import ALL_ITEMS, ALPHA, WITHIN_BOUND
from arcuate.analyses.pairs.comparisons import ROLE_INDEX
from arcuate.results.page import Section, Table
from arcuate.results.phrases import counted, number, p_value

OPENINGS = {"untrained": "With random weights", "static": "With the mean of its input embeddings"}
LESSONS = {"untrained": "So this needs no training.", "static": "So a bag of words is enough for this."}
MOST_NAMED = 3


def _effects_found(claims: pd.DataFrame, contrasts: pd.DataFrame) -> pd.DataFrame:
    """The claims that held, or else the clear contrasts. Each has a `name`, and the `contrast` behind it."""
    if len(claims):
        held = claims[(claims.construction == ALL_ITEMS) & claims.verdict.str.startswith("held")]
        return pd.DataFrame({"name": held.claim, "contrast": held["first"] + " - " + held.second})
    clear = contrasts.reindex(columns=["contrast", "estimate", "p"]).loc[lambda rows: rows.p <= ALPHA]
    names = [
        f"{anova.minus(row.contrast)} {'>' if row.estimate > 0 else '<'} 0" for row in clear.itertuples()
    ]
    return pd.DataFrame({"name": names, "contrast": clear.contrast})


def _claims(pairs: PairsView) -> pd.DataFrame:
    return pairs.main["claims"].iloc[: 0 if pairs.provenance["items"]["planned"] else None]


def _draws(pairs: PairsView, row: Row, kind: str) -> int:
    return len(pairs.distinct(pairs.of_control(pairs.main["medians"], row, kind)))


def effects_without_training(pairs: PairsView, row: Row, kind: str) -> tuple[pd.DataFrame, pd.DataFrame]:
    """A representation's effects, and those of them that some draw of its control lacks."""
    claims, contrasts = _claims(pairs), pairs.main["contrasts"]
    found = _effects_found(pairs.naming.rows_like(claims, row), pairs.naming.rows_like(contrasts, row))
    # Random weights vary so little between items that a loss of 0.0001 is significant. That is no failure.
    claims = claims.replace(WITHIN_BOUND, "held")
    repeated = _effects_found(pairs.of_control(claims, row, kind), pairs.of_control(contrasts, row, kind))
    return found, found[found.name.map(repeated.name.value_counts()).fillna(0) < _draws(pairs, row, kind)]


def control_sentences(pairs: PairsView, row: Row) -> list[str]:
    """Which of a representation's results its controls give too, and whether its role index differs from theirs."""
    noun = "confirmed claim" if len(_claims(pairs)) else "clear contrast"
    compared = pairs.compared(pairs.main["control_comparisons"], row).to_dict("records")
    sentences = []
    for kind, control in pairs.controls_of(row).items():
        differences = [comparison for comparison in compared if comparison["reference"] == control]
        (found, others), draws = effects_without_training(pairs, row, kind), _draws(pairs, row, kind)
        if len(found):
            shared = len(found) - len(others)
            subject = f"{shared} of {counted(len(found), noun)}" if shared else f"no {noun}"
            text = f"{OPENINGS[kind]}, {subject} {'hold' if shared > 1 else 'holds'}"
            text += f" in all {draws} draws." if draws > 1 else " too."
            sentences.append(f"{text} {LESSONS[kind]}" if others.empty else text)
        # That the control misses an effect does not show that the model's is larger.
        for name, contrast in others.head(MOST_NAMED).itertuples(index=False):
            if difference := _difference_in(contrast, differences):
                sentences.append(
                    _against(f'The effect in "{name}"', difference, f" {OPENINGS[kind].lower()}")
                )
        # A bag of words has a role index of 0 by construction.
        if kind == "untrained":
            roles = [comparison for comparison in differences if comparison["family"] == ROLE_INDEX]
            sentences += [_against(_role_name(role), role, " with random weights") for role in roles]
    return sentences


def _difference_in(contrast: str, differences: list[Row]) -> Row | None:
    """The comparison of a contrast, which the table may have the other way round."""
    for difference in differences:
        if difference["effect"] == contrast:
            return difference
        if difference["effect"].split(" - ")[::-1] == contrast.split(" - "):
            signed = ("effect_size", "reference_effect_size", "difference", "t")
            return (
                difference
                | {name: -difference[name] for name in signed}
                | {"low": -difference["high"], "high": -difference["low"]}
            )
    return None


def _role_name(row: Row) -> str:
    return f"Role index ({row['construction']})" if row["construction"] else "Role index"


def _against(name: str, row: Row, reference: str = "") -> str:
    sizes = f"{number(row['effect_size'])}, against {number(row['reference_effect_size'])}{reference}"
    if pd.isna(row["p"]):
        verdict = "a difference"
    else:
        verdict = "a clear difference" if row["p"] <= ALPHA else "no clear difference"
    return f"{name} is {sizes}: {verdict} ({anova.t_clause(row, 'difference')})."


def comparison_findings(pairs: PairsView) -> list[str]:
    """A paragraph for each final representation, against its reference."""
    table, findings = pairs.main["comparisons"], []
    if len(table):
        for row in pairs.distinct(pairs.final(table), "run")[:MOST_PANELS]:
            differences, sentences = pairs.compared(table, row), []
            reference = pairs.naming.describe(row, prefix="reference_")
            for difference in differences[differences.family == ROLE_INDEX].to_dict("records"):
                sentences.append(_against(_role_name(difference), difference))
            if len(tested := differences[differences.family != ROLE_INDEX].dropna(subset="p")):
                clear = tested[tested.p <= ALPHA]
                text = f"Of {counted(len(tested), 'contrast')}, {len(clear) or 'none'} "
                text += "differ in size" if len(clear) > 1 else "differs in size"
                for difference in clear.loc[clear.t.abs().nlargest(1).index].to_dict("records"):
                    size = anova.t_clause(difference, "difference")
                    text += f"; the clearest is {anova.minus(difference['effect'])}, by {size}"
                sentences.append(f"{text}.")
            if sentences:
                findings.append(
                    "\n".join([f"{pairs.naming.describe(row, ['run'])} against {reference}:", *sentences])
                )
    return findings


def comparison_sections(pairs: PairsView) -> list[Section]:
    sections = []
    for name, heading in [
        ("comparisons", "Between models and steps"),
        ("control_comparisons", "Against the controls"),
    ]:
        if len(table := pairs.main[name]) and len(rows := pairs.final(table)):
            caption = (
                "Each effect less the reference's, on the same items, with runs or draws of random weights as a "
                "further source of noise. p is corrected over the effect's family, and familywise p over all "
                f"layers, steps and models too. {name}.csv has every layer and step."
            )
            sections.append(Section(heading, [Table(_columns(pairs, rows), caption)]))
    return sections


def _columns(pairs: PairsView, rows: pd.DataFrame) -> pd.DataFrame:
    kinds = rows.construction.where(rows.construction == "", " (" + rows.construction + ")")
    columns = pairs.naming.label_columns(rows) | {
        "Reference": [pairs.naming.describe(row, prefix="reference_") for row in rows.to_dict("records")],
        "Effect": rows.effect.map(anova.minus) + kinds,
        "Size": rows.effect_size,
        "In the reference": rows.reference_effect_size,
    }
    columns |= anova.difference_columns(rows, "difference") | {"Familywise p": rows.p_familywise.map(p_value)}
    return pd.DataFrame(columns).drop(columns="t")
