"""The few sentences that open a report of minimal pairs."""

import pandas as pd

from arcuate.analyses.designs import wording as anova
from arcuate.analyses.pairs.charts import PairsView, Row
from arcuate.analyses.pairs.claims import ALL_ITEMS, ALPHA
from arcuate.analyses.pairs.page_comparisons import OPENINGS, effects_without_training
from arcuate.results.phrases import counted, interval, joined, number, p_clause, some_of

MOST_MODELS = 3


def answer(pairs: PairsView) -> list[str]:
    """At most five sentences, about the first models at their last layers."""
    shown = pairs.shown[:MOST_MODELS]
    roles = _for_each(pairs, shown, [_roles(pairs, row) for row in shown]) if len(pairs.main["roles"]) else ""
    effects, controls = _claims(pairs, shown) or _clearest(pairs, shown), _controls(pairs, shown)
    sentences = [
        roles,
        "" if roles else _for_each(pairs, shown, [_order(pairs, row) for row in shown]),
        # One sentence, so that no summary gives the effects without what the controls say of them.
        f"{effects[:-1]}; {controls[0].lower()}{controls[1:]}" if effects and controls else effects,
        _differences(pairs),
    ]
    return [sentence for sentence in sentences if sentence]


def _rows(pairs: PairsView, name: str, row: Row) -> pd.DataFrame:
    table = pairs.main[name]
    return pairs.naming.rows_like(table, row) if len(table) else table


def _for_each(pairs: PairsView, shown: list[Row], clauses: list[str]) -> str:
    """``In a, this; in b, that.``"""
    told = [
        f"n {pairs.naming.describe(row)}, {clause}"
        for row, clause in zip(shown, clauses, strict=True)
        if clause
    ]
    return f"I{'; i'.join(told)}." if told else ""


def _roles(pairs: PairsView, row: Row) -> str:
    clauses = []
    for index in _rows(pairs, "roles", row).dropna(subset="role_index").to_dict("records"):
        reading = "roles outweigh word order" if index["role_index"] > 0 else "word order outweighs roles"
        if not index["p"] <= ALPHA:
            reading = "neither roles nor word order clearly prevail"
        among = f" in {index['construction']} items" if index["construction"] else ""
        ends = f", 95% interval {interval(index['low'], index['high'])}" if pd.notna(index["low"]) else ""
        clauses.append(f"{reading}{among} (role index {number(index['role_index'])}{ends})")
    return joined(clauses) if clauses else ""


def _order(pairs: PairsView, row: Row) -> str:
    medians = _rows(pairs, "medians", row)
    ranked = medians.dropna(subset="median_z").sort_values("median_z", ascending=False).to_dict("records")
    clauses = (
        [f"{some_of(same)} cannot be told from the base"]
        if (same := list(medians.condition[medians.identical]))
        else []
    )
    if len(ranked) > 1:
        clauses.append(
            f"{ranked[0]['condition']} stays closest to the base (median z = {number(ranked[0]['median_z'], 2)}) and "
            f"{ranked[-1]['condition']} moves farthest ({number(ranked[-1]['median_z'], 2)})"
        )
    elif ranked:
        clauses.append(
            f"{ranked[0]['condition']} has a median z of {number(ranked[0]['median_z'], 2)} with the base"
        )
    return ", and ".join(clauses) or "no similarity could be computed"


def _claims(pairs: PairsView, shown: list[Row]) -> str:
    if pairs.main["claims"].empty or pairs.provenance["items"]["planned"]:
        return ""
    counts = []
    for row in shown:
        claims = _rows(pairs, "claims", row)
        held = claims.verdict[claims.construction == ALL_ITEMS].str.startswith("held")
        counts.append(f"{held.sum()} of {len(held)} in {pairs.naming.describe(row)}")
    return f"Guo, Sneffjella and Blank's claims that hold: {joined(counts)}."


def _clearest(pairs: PairsView, shown: list[Row]) -> str:
    clauses = []
    for row in shown:
        contrasts = _rows(pairs, "contrasts", row)
        if contrasts.empty or (tested := contrasts.dropna(subset="p")).empty:
            clauses.append("")
            continue
        top, clear = tested.loc[tested.t.abs().fillna(0).idxmax()], (tested.p <= ALPHA).sum()
        test = f"{anova.minus(top.contrast)} = {number(top.estimate)}, corrected {p_clause(top.p)}"
        if len(tested) == 1:
            clauses.append(f"the difference is {'clear' if clear else 'not clear'} ({test})")
        else:
            verb = "are" if clear > 1 else "is"
            clauses.append(
                f"{clear or 'none'} of {len(tested)} contrasts {verb} clear (the strongest is {test})"
            )
    return _for_each(pairs, shown, clauses)


def _controls(pairs: PairsView, shown: list[Row]) -> str:
    """About the first kind of control, which is random weights where there are any."""
    for kind in sorted(pairs.kinds_of_control, reverse=True):
        counts = [
            effects_without_training(pairs, row, kind) for row in shown if kind in pairs.controls_of(row)
        ]
        found, missed = (sum(len(tables[side]) for tables in counts) for side in (0, 1))
        if found:
            share = "all" if not missed else "none" if missed == found else str(found - missed)
            lesson = ", so they need no training" if kind == "untrained" and not missed else ""
            if found == 1:
                return (
                    f"{OPENINGS[kind]}, that effect {'does not hold throughout' if missed else 'holds too'}."
                )
            return f"{OPENINGS[kind]}, {share} of these {found} effects hold too{lesson}."
    return ""


def _differences(pairs: PairsView) -> str:
    table = pairs.main["comparisons"]
    if table.empty or (tested := pairs.final(table).dropna(subset="p_familywise")).empty:
        return ""
    clear = tested[tested.p_familywise <= ALPHA]
    if clear.empty:
        return f"None of {counted(len(tested), 'comparison')} with the reference shows a clear difference."
    top = clear.loc[clear.t.abs().fillna(0).idxmax()].to_dict()
    return (
        f"{pairs.naming.describe(top, ['run'])} differs from {pairs.naming.describe(top, prefix='reference_')} most "
        f"clearly in {anova.minus(top['effect'])} ({number(top['effect_size'])} against "
        f"{number(top['reference_effect_size'])}, corrected {p_clause(top['p_familywise'])})."
    )
