"""Minimal pairs: how similar each version of an item is to its base, and whether conditions differ in that.

Arrays of shape (n_items, n_conditions, n_representations) have the base as condition 0.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, fields

import numpy as np
import pandas as pd

from arcuate.analyses.designs.design import Design, families, one_way
from arcuate.analyses.designs.options import Shuffling
from arcuate.analyses.designs.tests import anova_table, contrast_table, long_frame, shared_words_p
from arcuate.analyses.pairs.claims import ALL_ITEMS, claims_of, judge_claims
from arcuate.analyses.pairs.comparisons import ROLE_INDEX, Matchup, Measures, comparison_table
from arcuate.analyses.pairs.items import Items
from arcuate.analyses.pairs.roles import role_scores, role_table
from arcuate.analyses.pairs.scores import IDENTICAL, Mask, alike, fisher_z, scores_with_gaps
from arcuate.analyses.representations import Representations
from arcuate.data.labelled import stimuli_of
from arcuate.errors import InputError
from arcuate.numerics.arrays import FloatArray, IntArray, threaded_map
from arcuate.numerics.contrasts import median_interval
from arcuate.numerics.shared_words import Overlap

MOST_CONSTRUCTIONS = 12


@dataclass(frozen=True, repr=False, eq=False)
class PairTables:
    """The analysis on one kind of units. `PairsResult` describes the tables."""

    similarities: pd.DataFrame
    medians: pd.DataFrame
    anova: pd.DataFrame
    contrasts: pd.DataFrame
    roles: pd.DataFrame
    claims: pd.DataFrame
    comparisons: pd.DataFrame
    control_comparisons: pd.DataFrame

    def by_name(self) -> dict[str, pd.DataFrame]:
        return {field.name: getattr(self, field.name) for field in fields(self)}


def version_cosines(vectors: FloatArray) -> FloatArray:
    """Cosines among each item's versions, on raw and on standardised units.

    Parameters
    ----------
    vectors : array of shape (n_items, n_conditions, n_units)

    Returns
    -------
    cosines : array of shape (2, n_items, n_conditions, n_conditions)
        Exactly 1 between identical vectors, and NaN beside a vector of zeros.
    """

    def cosines_of(vectors: FloatArray) -> FloatArray:
        products = vectors @ vectors.mT
        lengths = np.sqrt(products.diagonal(axis1=1, axis2=2))
        with np.errstate(invalid="ignore"):
            return products / (lengths[:, :, None] * lengths[:, None, :])

    vectors = vectors.astype(np.float64)
    raw = cosines_of(vectors)
    means = vectors.mean(axis=(0, 1))
    vectors -= means
    spreads = np.sqrt(np.einsum("icu,icu->u", vectors, vectors) / raw[..., 0].size)
    # Scaling up a unit that varies only by rounding would turn that rounding into signal.
    vectors /= np.where(spreads > 1e-6 * np.abs(means), spreads, np.inf)
    cosines = np.stack([raw, cosines_of(vectors)])
    # Versions with one vector share their cosines to the last digit, or tests would find effects in rounding.
    same = (raw > IDENTICAL) | np.eye(raw.shape[1], dtype=bool)
    first = same.argmax(axis=2)
    cosines = cosines[:, np.arange(len(raw))[:, None, None], first[:, :, None], first[:, None, :]]
    return np.where(same | (cosines > IDENTICAL), 1.0, cosines)


def token_counts(representations: Representations, *, required: bool) -> dict[str, IntArray]:
    """Each stimulus's length under each model's own tokenizer, for the models whose features record it."""
    counts = {}
    for model, array in representations.arrays.items():
        stimuli = stimuli_of(array)
        if stimuli is not None and "tokens" in stimuli and pd.api.types.is_integer_dtype(stimuli.tokens):
            counts[model] = stimuli.tokens.to_numpy()
        elif required:
            raise InputError(
                f'--equal-length needs token counts, and the features of "{model}" have none. '
                'Take them from embed, or give the stimuli a "tokens" column.'
            )
    return counts


def compare_versions(
    representations: Representations,
    items: Items,
    tokens: Mapping[str, IntArray],
    matchups: Mapping[str, Sequence[Matchup]],
    bound: float,
    shuffling: Shuffling,
) -> dict[str, PairTables]:
    """The tables for "raw" and for "standardized" units.

    `tokens` has the models' counts for each stimulus, and `matchups` what each table of comparisons compares.
    """
    labels = representations.labels

    def cosines_of(number: int) -> FloatArray:
        vectors = representations.vectors(number)[items.rows]
        if vectors.shape[-1] < 2 or not vectors.any(axis=-1).all():
            item, condition = np.argwhere(~vectors[..., 1:].any(axis=-1))[0]
            raise InputError(
                f'Item "{items.names[item]}" has no cosine in the condition "{items.conditions[condition]}" of '
                f'"{labels.model[number]}". A vector needs two units or more, and must not be all zeros.'
            )
        return version_cosines(vectors)

    largest = max(array.sizes["unit"] for array in representations.arrays.values()) * items.rows.size
    cosines = np.stack(threaded_map(cosines_of, range(len(labels)), 16 * largest), axis=-1)
    unknown = np.full(items.rows.shape, np.nan)
    counts = np.stack(
        [tokens[model][items.rows] if model in tokens else unknown for model in labels.model], -1
    )
    eligible = np.ones((len(items.names), len(labels)), dtype=bool)
    for group in items.equally_long:
        eligible &= np.ptp(counts[:, group], axis=1) == 0

    def analyse(units: str, cosines: FloatArray) -> PairTables:
        with_units = labels.assign(units=units)
        parts, measures = _tables(cosines, counts, eligible, labels, items, bound, shuffling)
        tables = {name: _labelled(frames, with_units) for name, frames in parts.items()}
        for name, compared in matchups.items():
            frames = [
                comparison_table(measure, compared, labels, items, shuffling)
                for measure in measures
                if compared
            ]
            over_runs = with_units.drop(columns=["run", "control"], errors="ignore")
            tables[name] = _labelled([_finite(frame, "t") for frame in frames], over_runs)
        return PairTables(**tables)

    return {
        units: analyse(units, in_units)
        for units, in_units in zip(("raw", "standardized"), cosines, strict=True)
    }


def _labelled(frames: Sequence[pd.DataFrame], labels: pd.DataFrame) -> pd.DataFrame:
    """One table, with each representation's labels in place of its number."""
    if not (frames := [frame for frame in frames if len(frame)]):
        return labels.iloc[:0]
    table = pd.concat(frames, ignore_index=True).sort_values("table", kind="stable", ignore_index=True)
    repeated = labels.iloc[table.pop("table")].reset_index(drop=True)
    return pd.concat([repeated.drop(columns=table.columns, errors="ignore"), table], axis=1)


def _tables(
    cosines: FloatArray,
    tokens: FloatArray,
    eligible: Mask,
    labels: pd.DataFrame,
    items: Items,
    bound: float,
    shuffling: Shuffling,
) -> tuple[dict[str, list[pd.DataFrame]], list[Measures]]:
    """Each representation's own tables, and the effects to compare between them.

    `cosines` has shape (n_items, n_conditions, n_conditions, n_representations).
    """
    z = fisher_z(cosines[:, 0])
    usable = ~np.isnan(z) & eligible[:, None]
    kept_conditions = usable.any(axis=0)
    kept_items = eligible & (usable | ~kept_conditions).all(axis=1)
    analysed = kept_items[:, None] & kept_conditions
    throughout = (cosines[:, 0] == 1).all(axis=0, where=eligible[:, None]) & eligible.any(axis=0)
    tests = list(_tests(z, analysed, items, bound, shuffling))
    roles = role_scores(cosines, eligible, items)
    measures = [Measures(ROLE_INDEX, [ROLE_INDEX], scores, kind) for kind, scores in roles.items()]
    tested = np.where(analysed, z, np.nan)[:, [items.conditions.index(cell) for cell in items.design.cells]]
    if len(items.design.cells) > 1:
        for family in families(items.design, items.planned):
            measures.append(Measures(family.name, family.labels, scores_with_gaps(tested, family.weights)))
    tables = {
        "similarities": [_similarities(cosines[:, 0], z, tokens, eligible, analysed, items)],
        "medians": [_medians(z, cosines[:, 0], analysed, throughout, items)],
        "anova": [anova for anova, _ in tests],
        "contrasts": [table for _, contrasts in tests for table in contrasts],
        "roles": [_finite(role_table(*entry, labels, items, shuffling), "t") for entry in roles.items()],
        "claims": list(_claims(z, analysed, throughout, items, bound, shuffling)),
    }
    return tables, measures


def _batches(
    z: FloatArray, analysed: Mask, names: Sequence[str], items: Items
) -> Iterator[tuple[IntArray, FloatArray, Design, Overlap | None]]:
    """Representations that keep the same items and conditions, with those values as a design of one factor."""
    for numbers in alike(analysed.reshape(-1, z.shape[-1])):
        rows, columns = (np.asarray(analysed[..., numbers[0]].any(axis=axis)) for axis in (1, 0))
        if rows.sum() > 1 and columns.sum() > 1:
            yield (
                numbers,
                z[np.ix_(rows, columns, numbers)],
                one_way("condition", [names[at] for at in np.flatnonzero(columns).tolist()]),
                items.overlap(rows),
            )


def _tests(
    z: FloatArray, analysed: Mask, items: Items, bound: float, shuffling: Shuffling
) -> Iterator[tuple[pd.DataFrame, list[pd.DataFrame]]]:
    """Each batch's ANOVA and contrasts. Factors that have lost a cell are tested as one."""
    cells = [items.conditions.index(cell) for cell in items.design.cells]
    for numbers, values, remaining, overlap in _batches(
        z[:, cells], analysed[:, cells], items.design.cells, items
    ):
        design = items.design if remaining.cells == items.design.cells else remaining
        contrasts = [
            _finite(contrast_table(values, design, family, shuffling, bound, overlap), "t", numbers)
            for family in families(design, items.planned)
        ]
        anova = anova_table(values, design, shuffling)
        anova["p_shared_words"] = np.maximum(anova.p, shared_words_p(values, design, overlap).T.ravel())
        yield _finite(anova, "F", numbers), contrasts


def _claims(
    z: FloatArray, analysed: Mask, identical: Mask, items: Items, bound: float, shuffling: Shuffling
) -> Iterator[pd.DataFrame]:
    """The paper's claims rest on all pairs of all conditions, whatever else was asked for.

    They are judged on all items, as in the paper, and in each construction, where opposite effects cannot cancel.
    """
    if not claims_of(items.conditions):
        return
    parts = items.constructions if 1 < len(items.constructions) <= MOST_CONSTRUCTIONS else {}
    for construction, members in [(ALL_ITEMS, np.ones(len(z), dtype=bool)), *parts.items()]:
        pairwise = [
            _finite(
                contrast_table(values, design, families(design, {})[0], shuffling, bound, overlap),
                "t",
                numbers,
            )
            for numbers, values, design, overlap in _batches(
                z, analysed & members[:, None, None], items.conditions, items
            )
        ]
        yield judge_claims(pairwise, items.conditions, identical, bound).assign(construction=construction)


def _finite(table: pd.DataFrame, statistic: str, numbers: IntArray | None = None) -> pd.DataFrame:
    """The table with no test where the items do not vary, and for a batch, its representations' `numbers`.

    Such items are one observation repeated, as with an embedding layer's last token.
    """
    tests = [name for name in table if name in (statistic, "p", "d_z", "tukey_t") or "p" in name.split("_")]
    table.loc[np.isinf(table[statistic]), tests] = np.nan
    numeric = table.select_dtypes("float")
    table = table.assign(**numeric.mask(np.isinf(numeric)))
    return table if numbers is None else table.assign(table=numbers[table.table])


def _similarities(
    cosines: FloatArray, z: FloatArray, tokens: FloatArray, eligible: Mask, analysed: Mask, items: Items
) -> pd.DataFrame:
    n_items, n_conditions, n_tables = z.shape
    columns = {
        "cosine": cosines,
        "z": z,
        "identical": cosines == 1,
        "analysed": analysed,
        "tokens": tokens,
        "base_tokens": tokens[:, :1],
    }
    if items.equally_long:
        columns["equal_length"] = eligible[:, None]
    edited = {
        name: np.broadcast_to(values, z.shape)[:, 1:].reshape(-1, n_tables)
        for name, values in columns.items()
    }
    rows = {
        "item": np.repeat(items.names, n_conditions - 1).tolist(),
        "condition": items.conditions[1:] * n_items,
    }
    table = long_frame(n_tables, rows, edited).astype({"tokens": "Int64", "base_tokens": "Int64"})
    return table.assign(
        text=np.tile(items.texts[:, 1:].ravel(), n_tables),
        base_text=np.tile(items.texts[:, 0].repeat(n_conditions - 1), n_tables),
    )


def _medians(
    z: FloatArray, cosines: FloatArray, analysed: Mask, identical: Mask, items: Items
) -> pd.DataFrame:
    summary = np.full((5, *z.shape[1:]), np.nan)
    for condition, number in np.argwhere(analysed.any(axis=0)):
        kept = (analysed[:, condition, number], condition, number)
        values = z[kept]
        summary[:, condition, number] = (
            np.median(values),
            *median_interval(values),
            values.mean(),
            np.median(cosines[kept]),
        )
    summary[-1, identical] = 1.0
    columns = dict(zip(("median_z", "low", "high", "mean_z", "median_cosine"), summary, strict=True))
    columns |= {"n_items": analysed.sum(axis=0), "identical": identical}
    return long_frame(
        z.shape[-1], {"condition": items.conditions[1:]}, {k: v[1:] for k, v in columns.items()}
    )
