"""The report of a minimal-pair analysis."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from arcuate.analyses.designs import wording as anova
from arcuate.analyses.pairs.charts import (
    PairsView,
    Row,
    draw_factors,
    draw_role_index,
    draw_similarities,
    draw_sweep,
    units_of,
)
from arcuate.analyses.pairs.claims import ALPHA
from arcuate.analyses.pairs.page_answer import answer
from arcuate.analyses.pairs.page_claims import claim_sentences, claims_section
from arcuate.analyses.pairs.page_comparisons import (
    comparison_findings,
    comparison_sections,
    control_sentences,
)
from arcuate.analyses.pairs.page_notes import left_out, pairs_notes
from arcuate.analyses.representations import are_controls
from arcuate.errors import listed
from arcuate.results.input_phrases import models_method
from arcuate.results.page import Chart, Page, Section, Table, Tables
from arcuate.results.phrases import counted, interval, joined, number, p_clause, p_value, span

EXAMPLES = 2


def _table(pairs: PairsView, rows: pd.DataFrame, columns: Mapping[str, Any], caption: str) -> Table:
    return Table(pd.DataFrame(pairs.naming.label_columns(rows) | dict(columns)), caption)


def _medians(rows: pd.DataFrame) -> list[str]:
    return ["identical" if row.identical else number(row.median_z) for row in rows.itertuples()]


def _control_columns(
    pairs: PairsView, table: pd.DataFrame, rows: pd.DataFrame, key: str, value: str
) -> dict[str, Any]:
    """For each kind of control, its `value` in the rows of `table` that have the same `key`."""
    return {
        kind.capitalize(): [
            span(pairs.of_control(table[table[key] == row[key]], row, kind)[value])
            for row in rows.to_dict("records")
        ]
        for kind in pairs.kinds_of_control
    }


def _headline(pairs: PairsView) -> Table:
    rows, others = pairs.final(pairs.main["medians"]), pairs.final(pairs.other["medians"])
    columns = {
        "Condition": rows.condition,
        "Median z": _medians(rows),
        "95% interval": [interval(low, high) for low, high in zip(rows.low, rows.high, strict=True)],
        units_of(pairs.other).capitalize(): _medians(others),
        **_control_columns(pairs, pairs.main["medians"], rows, "condition", "median_z"),
        "Items": rows.n_items,
    }
    caption = (
        f'Similarity of each condition to "{pairs.provenance["items"]["base"]}" on {units_of(pairs.main)} '
        f"units, with the median on {units_of(pairs.other)} ones beside it. Higher is more similar."
    )
    if "untrained" in pairs.kinds_of_control:
        caption += " Untrained is the range over the draws of random weights."
    return _table(pairs, rows, columns, caption)


def _finding(pairs: PairsView, row: Row) -> str:
    def rows_in(name: str, tables: Tables = pairs.main) -> list[Row]:
        return pairs.naming.rows_like(tables[name], row).to_dict("records")

    other_units = f"on {units_of(pairs.other)} units"
    sentences = [f"{pairs.naming.describe(row)}:"]
    sentences += [
        f"Effect of {effect['effect'].replace(':', ' × ')}: {_f_clause(effect)}."
        for effect in rows_in("anova")
    ]
    if pairs.provenance["items"]["planned"] or (not rows_in("claims") and len(rows_in("contrasts")) <= 6):
        sentences += [
            anova.contrast_sentence(contrast, len(rows_in("anova")) > 1) for contrast in rows_in("contrasts")
        ]
    sentences += claim_sentences(rows_in("claims"), rows_in("claims", pairs.other), other_units)
    others = {role["construction"]: role for role in rows_in("roles", pairs.other)}
    for role in rows_in("roles"):
        kind = f" ({role['construction']})" if role["construction"] else ""
        text = f"Role index{kind}: {anova.t_clause(role, 'role_index')}{_role_reading(role)}"
        if other := others.get(role["construction"]):
            text += f"; {other_units}, {number(other['role_index'])}{_role_reading(other)}"
        sentences.append(f"{text}.{_role_sweep(pairs, role)}")
    sentences += control_sentences(pairs, row)
    return "\n".join(sentences) if len(sentences) > 1 else ""


def _f_clause(row: Row) -> str:
    if p_value(row["p"]) == p_value(row["p_shared_words"]):
        return anova.f_clause(row)
    return (
        f"{anova.f_clause(row | {'p': np.nan})}; allowing for shared words, {p_clause(row['p_shared_words'])}"
    )


def _role_sweep(pairs: PairsView, row: Row) -> str:
    """How often the role index leans each way over the model's layers and steps."""
    roles = pairs.main["roles"]
    sweep = pairs.naming.rows_like(
        roles[roles.construction == row["construction"]], row, without=pairs.sweeping
    )
    if len(sweep) < 2 or sweep.p_familywise.isna().all():
        return ""
    swept = [name for name in pairs.sweeping if sweep[name].nunique() > 1]
    if "layer" in swept:
        # The embeddings' last token is a full stop at some position, so their index reflects lengths alone.
        sweep = sweep[sweep.layer != 0]
    clear = sweep.role_index[sweep.p_familywise <= ALPHA]
    below, above = clear.lt(0).sum() or "none", clear.gt(0).sum() or "none"
    return (
        f" Corrected over {joined(name + 's' for name in swept)}, it is below 0 in {below} and above 0 in {above} "
        f"of {sweep.p_familywise.count()}{', the embeddings aside' if 'layer' in swept else ''}."
    )


def _role_reading(row: Row) -> str:
    if not row["p"] <= ALPHA:
        return " (no clear lean either way)" if pd.notna(row["p"]) else ""
    return " (roles outweigh word order)" if row["role_index"] > 0 else " (word order outweighs roles)"


def _similarity_section(pairs: PairsView) -> Section:
    caption = (
        "Lines are medians, with distribution-free 95% intervals, and dots are items. Brackets give the paired "
        "contrasts' corrected p."
    )
    other_caption = (
        f"The same on {units_of(pairs.other)} units. A few large units can dominate raw cosines; standardising "
        "gives each unit mean 0 and variance 1 over these sentences."
    )
    charts = [
        Chart("similarities", partial(draw_similarities, pairs, pairs.main, pairs.shown), caption),
        Chart(
            "similarities-other-units",
            partial(draw_similarities, pairs, pairs.other, pairs.shown),
            other_caption,
        ),
    ]
    if pairs.provenance["items"]["levels"]:
        caption = "Medians by the two factors, with 95% intervals. The base is not compared with itself."
        charts.append(Chart("interaction", partial(draw_factors, pairs), caption))
    first_draws = pd.concat(
        [pairs.of_control(pairs.main["medians"], row, "untrained")[:1] for row in pairs.shown]
    )
    if len(first_draws):
        draw = partial(draw_similarities, pairs, pairs.main, pairs.distinct(first_draws))
        charts.append(
            Chart(
                "similarities-untrained",
                draw,
                "The first figure without training: one draw of random weights.",
            )
        )
    return Section("Similarity to the base", charts)


def _test_section(pairs: PairsView) -> Section:
    effects = pairs.final(pairs.main["anova"])
    columns = anova.effect_columns(effects) | {
        "p with shared words": effects.p_shared_words.map(p_value),
        "Items": effects.n_items,
    }
    caption = "p is from permutations, and takes items as independent, as the paper does. anova.csv has every layer."
    blocks = [_table(pairs, effects, columns, caption)]
    if len(rows := pairs.final(pairs.main["contrasts"])):
        columns = anova.contrast_columns(rows) | {"Equivalence p": rows.p_equivalence.map(p_value)}
        bound = f" The equivalence bound is ±{pairs.provenance['options']['bound']:g}."
        blocks.append(_table(pairs, rows, columns, anova.CONTRAST_CAPTION + bound))
    return Section("Tests", blocks)


def _role_section(pairs: PairsView) -> Section:
    rows = pd.concat(
        [pairs.final(tables["roles"]) for tables in (pairs.main, pairs.other) if len(tables["roles"])]
    )
    rows = rows.reset_index(drop=True)
    columns = {"Units": rows.units.replace("standardized", "standardised"), "Items": rows.n_items}
    if rows.construction.ne("").any():
        columns["Construction"] = rows.construction
    columns |= anova.difference_columns(rows, "role_index", "Role index")
    caption = "p is from flipping items' signs."
    if "p_familywise" in rows:
        columns["Familywise p"] = rows.p_familywise.map(p_value)
        caption += " Familywise p is corrected by max-t over the model's layers and steps."
    both = pd.concat([pairs.main["roles"], pairs.other["roles"]], ignore_index=True)
    both["case"], rows["case"] = both.units + both.construction, rows.units + rows.construction
    columns |= _control_columns(pairs, both, rows, "case", "role_index")
    active, swap, passive, passive_swap = pairs.provenance["items"]["roles"]
    blocks: list[str | Chart | Table] = [
        f"The role index is (z(A, P) + z(A′, P′) − z(A, P′) − z(A′, P)) / 2, where A is {active}, A′ is {swap}, "
        f"P is {passive} and P′ is {passive_swap}. Words and syntax are balanced, so it is positive if vectors "
        "follow roles and negative if they follow word order. A negative index means that order outweighs "
        "roles, not that roles are absent.",
        _table(pairs, rows, columns, caption),
    ]
    if along := pairs.sweeping:
        blocks.append(
            Chart(
                "role-index",
                partial(draw_role_index, pairs, along[0]),
                "Means over items. Any bands are 95% intervals.",
            )
        )
    return Section("Roles or word order?", blocks)


def _item_section(pairs: PairsView) -> Section:
    similarities, blocks = pairs.main["similarities"], []
    for row in pairs.shown:
        rows = pairs.naming.rows_like(similarities, row).dropna(subset="z").sort_values("z", ascending=False)
        by_condition = rows.groupby("condition")
        ends = rows[
            (by_condition.cumcount() < EXAMPLES) | (by_condition.cumcount(ascending=False) < EXAMPLES)
        ]
        order = {name: at for at, name in enumerate(similarities.condition.unique())}
        ends = ends.sort_values("condition", key=lambda names: names.map(order), kind="stable")
        names = {"condition": "Condition", "item": "Item", "base_text": "Base", "text": "Version", "z": "z"}
        if ends.tokens.notna().any():
            names |= {"base_tokens": "Base's tokens", "tokens": "Version's tokens"}
        caption = f"{pairs.naming.describe(row)}. similarities.csv has every sentence and its token count."
        blocks += [Table(ends[list(names)].rename(columns=names), caption)] if len(ends) else []
    return Section("The most and least similar items", blocks)


def _length_section(pairs: PairsView, counted_rows: pd.DataFrame) -> Section:
    rows = counted_rows[~are_controls(counted_rows)].drop_duplicates(["model", "item", "condition"])
    rows = rows.assign(alike=rows.tokens == rows.base_tokens).groupby(["model", "condition"], sort=False)
    means = rows[["base_tokens", "tokens", "alike"]].mean().reset_index()
    columns = {
        "Model": means.model.replace(pairs.naming.names),
        "Condition": means.condition,
        "Base's mean tokens": [number(mean, 1) for mean in means.base_tokens],
        "Version's mean tokens": [number(mean, 1) for mean in means.tokens],
        "As long as the base": [f"{share:.0%}" for share in means.alike],
    }
    caption = (
        "A last token's position is part of its vector, so a difference in length alone lowers similarity. "
        "--equal-length keeps the items whose compared versions are equally long."
    )
    return Section("Lengths", [Table(pd.DataFrame(columns), caption)])


def _methods(pairs: PairsView) -> str:
    items, medians = pairs.provenance["items"], pairs.main["medians"]
    medians = medians[~are_controls(medians)]
    return (
        f"{models_method(pairs.provenance, medians)} For each of {counted(items['count'], 'item')}, we took the "
        "cosine between the vectors of the base sentence and of each other version, and applied Fisher's "
        "transform. We did so on raw units, and on units standardised over the sentences, in arcuate "
        f"{pairs.provenance['versions']['arcuate']}. "
        f"{anova.testing_method(pairs.provenance['options'])} Equivalence was tested by two one-sided t-tests "
        f"against a bound of ±{pairs.provenance['options']['bound']:g}."
        f"{_words_method(pairs)}{_comparison_method(pairs)}"
    )


def _words_method(pairs: PairsView) -> str:
    words = pairs.provenance["items"]["words"]
    if not (pairs.provenance["options"]["shared_words"] and words["shared"]):
        return " Items were treated as independent."
    text = (
        f" The {counted(words['shared'], 'word')} that several items shared were treated as random effects, in the "
        "contrasts' standard errors, Satterthwaite's degrees of freedom and p, and in the ANOVA's corrected p."
    )
    if words["frame"]:
        text += f" Words in over a third of the items ({listed(words['frame'])}) were treated as fixed."
    return text


def _comparison_method(pairs: PairsView) -> str:
    text = ""
    if "untrained" in pairs.kinds_of_control:
        draws = pairs.main["medians"].query("control == 'untrained'").run.nunique()
        text += (
            f" As a control, each transformer was also run with {draws} draws of untrained, random weights."
        )
    if "static" in pairs.kinds_of_control:
        text += " The mean of each transformer's input embeddings served as a static control."
    if len(pairs.main["comparisons"]) or len(pairs.main["control_comparisons"]):
        text += (
            " Effects were compared between representations by the same tests on the items' differences, with any "
            "runs or draws as a further source of noise."
        )
    return text


def pairs_page(main: Tables, other: Tables, provenance: Mapping[str, Any]) -> Page:
    pairs = PairsView(main, other, provenance)
    sections = [_similarity_section(pairs)]
    if len(main["claims"]):
        sections.append(claims_section(pairs))
    for name in pairs.sweeping:
        caption = "Medians over items. A gap means that the vectors were identical."
        sections.append(
            Section(f"Over {name}s", [Chart(f"{name}s", partial(draw_sweep, pairs, name), caption)])
        )
    if len(main["roles"]):
        sections.append(_role_section(pairs))
    if len(main["anova"]):
        sections.append(_test_section(pairs))
    sections += comparison_sections(pairs)
    sections.append(_item_section(pairs))
    if len(counted_rows := main["similarities"].dropna(subset="tokens")):
        sections.append(_length_section(pairs, counted_rows))
    conditions = counted(main["medians"].condition.nunique() + 1, "condition")
    notes = pairs_notes(pairs)
    if provenance["items"]["base_is_a_cell"]:
        notes.append(
            "The base is a cell of the design, and has no similarity. The others are tested as one factor."
        )
    if (unshown := len(pairs.distinct(pairs.final(main["medians"]))) - len(pairs.shown)) > 0:
        notes.append(
            f"Figures and findings leave out {counted(unshown, 'representation')}. The tables have all."
        )
    return Page(
        title=f"Minimal pairs: {counted(provenance['items']['count'], 'item')} in {conditions}",
        findings=answer(pairs),
        details=[finding for row in pairs.shown if (finding := _finding(pairs, row))]
        + comparison_findings(pairs)
        + [text for text in left_out(pairs, main["similarities"]) if text not in notes],
        notes=notes,
        headline=_headline(pairs),
        sections=sections,
        methods=_methods(pairs),
    )
