"""The ANOVA's table and its contrasts, for one table of values or many of one design.

`values` has shape (n_items, n_cells, n_tables) throughout, and the column `table` indexes its last axis.
"""

from typing import Any

import numpy as np
import pandas as pd
from scipy.special import fdtrc

from arcuate.analyses.designs.design import Design, Family
from arcuate.analyses.designs.options import Shuffling
from arcuate.numerics.anova import effect_basis, effect_p, effects, f_test
from arcuate.numerics.arrays import FloatArray
from arcuate.numerics.contrasts import (
    PairedTest,
    contrast_scores,
    max_t_p,
    paired_test,
    pooled_error,
    tukey_p,
)
from arcuate.numerics.shared_words import Overlap


def long_frame(n_tables: int, rows: dict[str, Any], columns: dict[str, Any]) -> pd.DataFrame:
    """A row for each table and each entry of `rows`, with `columns` of shape (n_rows, n_tables)."""
    shape = (len(next(iter(rows.values()))), n_tables)
    return pd.DataFrame(
        {"table": np.arange(n_tables).repeat(shape[0])}
        | {name: list(labels) * n_tables for name, labels in rows.items()}
        | {name: np.broadcast_to(values, shape).T.ravel() for name, values in columns.items()}
    )


def anova_table(values: FloatArray, design: Design, shuffling: Shuffling) -> pd.DataFrame:
    names = list(design.factors)
    all_effects = effects(len(names))
    tests = [f_test(values, effect_basis(design.levels, effect)) for effect in all_effects]
    f, ss_effect, ss_error = np.array([[test.f, test.ss_effect, test.ss_error] for test in tests]).swapaxes(
        0, 1
    )
    df1, df2 = np.array([[test.df1, test.df2] for test in tests]).T[..., None]
    p = [
        effect_p(values, design.levels, effect, shuffling.scheme, shuffling.permutations, shuffling.seed)
        for effect in all_effects
    ]
    within_cells = np.square(values - values.mean(axis=0)).sum(axis=(0, 1))
    with np.errstate(invalid="ignore"):
        columns = {
            "F": f,
            "df1": df1,
            "df2": df2,
            "p": p,
            "p_parametric": fdtrc(df1, df2, f),
            "partial_eta_squared": ss_effect / (ss_effect + ss_error),
            "generalized_eta_squared": ss_effect / (ss_effect + within_cells),
            "ss_effect": ss_effect,
            "ss_error": ss_error,
            "n_items": len(values),
        }
    labels = [":".join(names[factor] for factor in effect) for effect in all_effects]
    return long_frame(values.shape[-1], {"effect": labels}, columns)


def shared_words_p(values: FloatArray, design: Design, overlap: Overlap | None) -> FloatArray:
    """Each effect's parametric p, of shape (n_effects, n_tables), or 0 where shared words add no noise.

    F is divided by the factor that the words add to its contrasts' variances, as in Rao and Scott's correction.
    """
    found = []
    for effect in effects(len(design.factors)):
        basis = effect_basis(design.levels, effect)
        test = paired_test(basis @ values, overlap)
        variance, usual = np.square(test.se).sum(axis=0), np.square(test.items_se).sum(axis=0)
        with np.errstate(divide="ignore", invalid="ignore"):
            df2 = variance**2 / (test.se**4 / test.df).sum(axis=0)
            p = fdtrc(len(basis), df2, np.square(test.estimate).sum(axis=0) / variance)
        found.append(np.where(variance > usual, p, 0))
    return np.array(found)


def paired_columns(test: PairedTest, p: FloatArray) -> dict[str, Any]:
    return {
        "estimate": test.estimate,
        "se": test.se,
        "low": test.estimate - test.margin,
        "high": test.estimate + test.margin,
        "t": test.t,
        "df": test.df,
        "p": p,
        "d_z": test.d_z,
    }


def contrast_table(
    values: FloatArray,
    design: Design,
    family: Family,
    shuffling: Shuffling,
    bound: float | None = None,
    overlap: Overlap | None = None,
) -> pd.DataFrame:
    differences = contrast_scores(values, family.weights)
    test = paired_test(differences, overlap)
    discount = np.nan_to_num(test.discount, nan=1)
    columns = paired_columns(test, max_t_p(differences, shuffling.permutations, shuffling.seed, discount))
    if bound is not None:
        columns["p_equivalence"] = test.equivalence_p(bound)
    first, second = zip(*family.sides, strict=True)
    se, df = np.where(
        np.array(first)[:, None] != "", pooled_error(values, design.levels, family.weights), np.nan
    )
    with np.errstate(divide="ignore", invalid="ignore"):
        t = test.estimate / se
    columns |= {"tukey_se": se, "tukey_t": t, "tukey_df": df, "tukey_p": tukey_p(t, family.n_means, df)}
    rows = {"contrast": family.labels, "family": [family.name] * len(first), "first": first, "second": second}
    return long_frame(values.shape[-1], rows, columns)
