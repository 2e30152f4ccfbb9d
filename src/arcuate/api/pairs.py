"""Minimal pairs: sentences against edited versions of them."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Literal

from arcuate.api.defaults import with_defaults
from arcuate.api.results import Result, new_provenance
from arcuate.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

    from arcuate.analyses.anova import Shuffling
    from arcuate.analyses.pairs import PairTables
    from arcuate.analyses.pairs_items import Items
    from arcuate.report.page import Page

OTHER_UNITS = "other_units"
FIGURES = ("similarities", "similarities-other-units", "layers", "steps", "role-index")


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class PairsResult(Result):
    """What `compare_pairs` found. Every table starts with the representation's labels and its `units`.

    Attributes
    ----------
    similarities
        A row for each item and condition: the `cosine` to the base, Fisher's `z`, both sentences and their
        token counts. `z` is NaN where the vectors are `identical`; `analysed` marks the rows that were tested.
    medians
        Each condition's median z, with its 95% interval.
    anova, contrasts
        As from `anova`. `p_equivalence` tests whether a difference lies within the bound.
    roles
        The role index, with its interval and sign-flip p, for each construction.
    claims
        The claims of Guo, Sneffjella and Blank that these conditions bear on, each with a verdict: for
        the `construction` "all", and for each one if the items have several.
    other_units
        The same six tables on standardised units, or on raw ones if the main tables are standardised.
    """

    similarities: pd.DataFrame
    medians: pd.DataFrame
    anova: pd.DataFrame
    contrasts: pd.DataFrame
    roles: pd.DataFrame
    claims: pd.DataFrame
    other_units: PairTables

    other_files: ClassVar = (f"{OTHER_UNITS}/*.csv", *(f"figures/{name}.*" for name in FIGURES))

    def page(self) -> Page:
        from arcuate.report.pairs import pairs_page

        return pairs_page(vars(self), self.other_units.by_name(), self.provenance)

    def write_other_files(self, folder: Path) -> None:
        from arcuate.data.writing import write_table

        (folder / OTHER_UNITS).mkdir()
        for name, table in self.other_units.by_name().items():
            if len(table):
                write_table(table, folder / OTHER_UNITS / f"{name}.csv")


def compare_pairs(
    features: Any,
    *,
    base: str = "base",
    standardize: bool = False,
    within: str | Sequence[str] = (),
    contrasts: Sequence[str] | Mapping[str, Any] = (),
    roles: Sequence[str] = (),
    bound: float = 0.05,
    equal_length: bool = False,
    missing: Literal["error", "drop"] = "error",
    permutations: int = 5000,
    scheme: Literal["within", "rd", "rde"] = "within",
    seed: int = 0,
) -> PairsResult:
    """Compare conditions by how similar their sentences' vectors are to those of their items' bases.

    Parameters
    ----------
    features
        From `embed` or `read_features`, for stimuli that have an item and a condition; or a mapping of model
        to such features. Every further dimension becomes a column of the result.
    base
        The condition that the others are compared with.
    standardize
        Lead with units scaled to mean 0 and variance 1 over the sentences. Both kinds are always reported.
    within
        Columns of the stimuli that cross the conditions, for an ANOVA with several factors. A condition whose
        levels are empty stays out of it.
    contrasts
        Planned comparisons, such as "a - b" or "a - mean(b, c)", in place of all pairs. In Python, also a
        mapping of names to weights.
    roles
        The four conditions of the role index: an active, its role swap, its passive, and the swap's passive.
        By default base, role_swap, passive and passive_role_swap, where the items have them.
    bound
        The smallest difference in z that matters, for equivalence tests. Between similar vectors, 0.05 is
        about 5% of their angle.
    equal_length
        Keep only the items whose compared versions have equally many tokens. Conditions are compared if, in
        most items, they have equally many words.
    missing
        With "drop", items that lack a condition are left out and listed.
    permutations
        How many shuffles give each p.
    scheme
        What the ANOVA shuffles: values inside each item ("within"), or Kherad-Pajouh and Renaud's residuals
        over all rows ("rd", "rde").
    seed
        Decides the shuffles.
    """
    options = {name: value for name, value in locals().items() if name != "features"}
    from arcuate.analyses.pairs import compare_versions, token_counts
    from arcuate.analyses.representations import as_representations
    from arcuate.data.account import analysis_account
    from arcuate.data.text.items import is_built_in

    representations = as_representations(features)
    items, shuffling = _checked(representations.stimuli, **options)
    if "pooling" in representations.labels and representations.labels.pooling.eq("last").any():
        items.endings.check_last_tokens()
    tokens = token_counts(features, representations.stimuli, required=equal_length)
    inputs = representations.check_and_hash()
    by_units = compare_versions(representations, items, tokens, bound, shuffling)
    main = by_units.pop("standardized" if standardize else "raw")
    provenance = new_provenance(
        "pairs",
        options,
        inputs=inputs,
        account=analysis_account(representations.stimuli, inputs["features"]),
        labels=list(representations.labels),
        items=items.facts() | {"built_in": is_built_in(items.texts.ravel())},
    )
    return PairsResult(**main.by_name(), other_units=by_units.popitem()[1], provenance=provenance)


def check_pairs(stimuli: pd.DataFrame, **options: Any) -> None:
    """Make the refusals that `compare_pairs` would make from the stimuli and options alone."""
    _checked(stimuli, **with_defaults(compare_pairs, options))


def _checked(
    stimuli: pd.DataFrame,
    *,
    standardize: bool,
    bound: float,
    permutations: int,
    scheme: str,
    seed: int,
    **design: Any,
) -> tuple[Items, Shuffling]:
    from arcuate.analyses.anova import Shuffling
    from arcuate.analyses.pairs_items import arrange_items

    if not 0 < bound < math.inf:
        raise InputError(f"bound cannot be {bound}. Give a positive difference in z, such as 0.05.")
    return arrange_items(stimuli, **design), Shuffling(permutations, scheme, seed)
