"""What a reader of a minimal-pair report must know: which items and conditions were left out, and why."""

import pandas as pd

from arcuate.analyses.designs.wording import incomplete_notes
from arcuate.analyses.pairs.charts import PairsView
from arcuate.analyses.pairs.endings import describe_stray
from arcuate.analyses.representations import are_controls
from arcuate.data.text.items import CREDIT
from arcuate.errors import listed
from arcuate.results.input_phrases import input_notes
from arcuate.results.phrases import counted, joined


def pairs_notes(pairs: PairsView) -> list[str]:
    items = pairs.provenance["items"]
    notes = ([CREDIT] if items["built_in"] else []) + incomplete_notes(items["incomplete"])
    notes += input_notes(pairs.provenance)
    if stray := items["stray_endings"]:
        notes.append(f"{describe_stray(stray)} That counts as part of their edits.")
    if ending_otherwise := items["other_endings"]:
        notes.append(
            f"The final punctuation of {joined(ending_otherwise)} is not the base's. That alone lowers "
            "similarity, most of all at the last token."
        )
    if groups := items["equally_long"]:
        notes.append(
            f"Items were kept where these have equally many tokens: {'; '.join(map(joined, groups))}."
        )
    if unreversed := items["without_role_index"]:
        notes.append(
            f"The role index leaves out {counted(len(unreversed), 'item')} whose alternation keeps the two "
            "swapped nouns in their order, as datives do. There, position alone would score as roles."
        )
    if outside := sorted(set(pairs.main["medians"].condition) - set(items["anova_conditions"])):
        notes.append(
            f"The ANOVA leaves out {joined(outside)}, which lack a level of {joined(items['factors'])}."
        )
    claims = pairs.main["claims"]
    if (
        len(claims)
        and claims.verdict.str.startswith("held").any()
        and "untrained" not in pairs.kinds_of_control
    ):
        notes.append(
            "Networks with random weights pass most of these claims too. To see what holds without training, add "
            "--controls untrained."
        )
    return notes + left_out(pairs, pairs.final(pairs.main["similarities"]))


def left_out(pairs: PairsView, similarities: pd.DataFrame) -> list[str]:
    """What the tests of these rows' representations could not use."""
    similarities, items = similarities[~are_controls(similarities)], pairs.provenance["items"]
    if len(pairs.main["medians"].condition.unique()) == 1:
        single = ["With one condition beside the base there is nothing to compare, and so no test."]
    else:
        single = []
    where: dict[str, list[str]] = {}
    for _, rows in similarities.groupby(pairs.naming.labels, dropna=False, sort=False):
        if not rows.analysed.all():
            text = " ".join(_left_out(rows, items["anova_conditions"] if len(items["factors"]) > 1 else []))
            where.setdefault(text, []).append(pairs.naming.describe(rows.iloc[0]))
    return single + [
        f"{'; '.join(names[:3])}{f' and {len(names) - 3} more' if len(names) > 3 else ''}: {text}"
        for text, names in where.items()
    ]


def _left_out(rows: pd.DataFrame, factorial: list[str]) -> list[str]:
    """Sentences about one representation's similarities."""
    sentences = []
    if "equal_length" in rows:
        total, rows = rows.item.nunique(), rows[rows.equal_length]
        sentences.append(f"{rows.item.nunique():,} of the {total:,} items have equally long versions.")
    undefined = rows.z.isna().groupby(rows.condition, sort=False).all()
    identical = rows.identical.groupby(rows.condition, sort=False).all()
    if same := list(identical.index[identical]):
        verbs = ("is", "leaves") if len(same) == 1 else ("are", "leave")
        sentences.append(
            f"{joined(same)} {verbs[0]} identical to the base throughout, and {verbs[1]} the ANOVA."
        )
        if set(same) & set(factorial):
            sentences.append("The rest no longer cross, and are compared as one factor.")
    rest = rows[~rows.condition.isin(same)]
    for reason, marked in [
        ("identical to", rest.identical),
        ("at no finite z from", rest.z.isna() & ~rest.identical),
    ]:
        if len(names := rest.item[marked].unique()):
            sentences.append(
                f"Left out for a version {reason} the base: {counted(len(names), 'item')} ({listed(names, 3)})."
            )
    if rows.item[rows.analysed].nunique() < 2 or (~undefined).sum() < 2:
        sentences.append("Too little remains for a test.")
    return sentences
