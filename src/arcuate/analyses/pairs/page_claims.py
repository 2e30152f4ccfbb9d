"""The paper's claims against what a run found, as sentences and as tables."""

import pandas as pd

from arcuate.analyses.designs import wording as anova
from arcuate.analyses.pairs.charts import PairsView, Row, units_of
from arcuate.analyses.pairs.claims import ALL_ITEMS
from arcuate.results.page import Section, Table
from arcuate.results.phrases import p_clause, p_value


def claim_sentences(claims: list[Row], others: list[Row], other_units: str) -> list[str]:
    """Each claim's verdict on all items, and on the constructions where it is another."""
    told: dict[str, list[str]] = {}
    pooled = {claim["claim"]: claim["verdict"] for claim in claims if claim["construction"] == ALL_ITEMS}
    for claim, other in zip(claims, others, strict=True):
        whole = claim["construction"] == ALL_ITEMS
        if not whole and claim["verdict"] == pooled[claim["claim"]]:
            continue
        text = claim["verdict"] if whole else f"{claim['verdict']} in {claim['construction']} items"
        if pd.notna(claim["estimate"]):
            tested = claim["null"] and whole and pd.notna(claim["t"])
            text += f" (Δz = {anova.t_clause(claim)}"
            text += f"; equivalence {p_clause(claim['p_equivalence'])})" if tested else ")"
        text += f", but {other['verdict']} {other_units}" if other["verdict"] != claim["verdict"] else ""
        told.setdefault(claim["claim"], []).append(text)
    return [f'"{claim}": {"; ".join(verdicts)}.' for claim, verdicts in told.items()]


def _claims_table(pairs: PairsView, row: Row) -> Table:
    rows, others = (pairs.naming.rows_like(tables["claims"], row) for tables in (pairs.main, pairs.other))
    columns = {"Claim": rows.claim} | (
        {"Items": rows.construction} if rows.construction.nunique() > 1 else {}
    )
    columns |= {"Verdict": rows.verdict} | anova.difference_columns(rows, name="Δz")
    columns |= {
        "Tukey's p": rows.tukey_p.map(p_value),
        "Equiv. p": rows.p_equivalence.where(rows.null).map(p_value),
        units_of(pairs.other).capitalize(): others.verdict,
    }
    for kind in pairs.controls_of(row):
        verdicts = (
            pairs.of_control(pairs.main["claims"], row, kind)
            .groupby(["claim", "construction"])
            .verdict.unique()
        )
        columns[kind.capitalize()] = [
            " or ".join(verdicts[key]) for key in zip(rows.claim, rows.construction, strict=True)
        ]
    if "layer" in pairs.sweeping and pd.notna(row["layer"]):
        hidden = pairs.naming.rows_like(pairs.main["claims"], row, without=["layer"]).query("layer > 0")
        held = hidden.verdict.str.startswith("held").groupby([hidden.claim, hidden.construction]).sum()
        columns["Layers"] = [
            f"{held.get(key, 0)} of {hidden.layer.nunique()}"
            for key in zip(rows.claim, rows.construction, strict=True)
        ]
    return Table(pd.DataFrame(columns).drop(columns="t"), pairs.naming.describe(row))


def claims_section(pairs: PairsView) -> Section:
    bound = pairs.provenance["options"]["bound"]
    guide = (
        "Δz is the difference between two conditions in their similarity to the base, and verdicts rest on its "
        'corrected p at α = .05. "No less similar" is a null result: it holds only if the interval excludes a '
        f"loss of {bound:g} in z. The equivalence test asks whether the difference lies within ±{bound:g}."
    )
    guide += ' "Layers" counts the hidden layers in which a claim held.' if "layer" in pairs.sweeping else ""
    tables = [_claims_table(pairs, row) for row in pairs.shown]
    return Section("The claims of Guo, Sneffjella and Blank", [guide, *tables])
