"""Minimal pairs: sentences against edited versions of them."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Literal

from arcuate.analyses.pairs.controls import control_kinds, make_controls, transformers_among
from arcuate.api.defaults import with_defaults
from arcuate.api.unused import Unused, refuse_unused, unused_unless
from arcuate.errors import InputError
from arcuate.results.result import Result, new_provenance

if TYPE_CHECKING:
    import pandas as pd
    import xarray as xr

    from arcuate.analyses.designs.tests import Shuffling
    from arcuate.analyses.pairs.fit import PairTables
    from arcuate.analyses.pairs.items import Items
    from arcuate.results.page import Page

OTHER_UNITS = "other_units"
FIGURES = (
    "similarities",
    "similarities-other-units",
    "similarities-untrained",
    "layers",
    "steps",
    "role-index",
)


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class PairsResult(Result):
    """What `compare_pairs` found. Every table starts with the representation's labels and its `units`.

    The controls are further models in the first six tables, with their kind in the column `control`.

    Attributes
    ----------
    similarities
        A row for each item and condition: the `cosine` to the base, Fisher's `z`, both sentences and their
        token counts. `z` is NaN where the vectors are `identical`; `analysed` marks the rows that were tested.
    medians
        Each condition's median z, with its 95% interval.
    anova, contrasts
        As from `anova`, with errors and `p_shared_words` that account for the words that items share.
        `p_equivalence` tests whether a difference lies within the bound.
    roles
        The role index, with its interval and sign-flip p, for each construction. In a sweep,
        `p_familywise` is corrected over the model's layers and steps.
    claims
        The claims of Guo, Sneffjella and Blank that these conditions bear on, each with a verdict: for
        the `construction` "all", and for each one if the items have several.
    comparisons, control_comparisons
        The role index and each contrast, less those of the reference or of a control.
    other_units
        The same tables on standardised units, or on raw ones if the main tables are standardised.
    """

    similarities: pd.DataFrame
    medians: pd.DataFrame
    anova: pd.DataFrame
    contrasts: pd.DataFrame
    roles: pd.DataFrame
    claims: pd.DataFrame
    comparisons: pd.DataFrame
    control_comparisons: pd.DataFrame
    other_units: PairTables

    other_files: ClassVar = (f"{OTHER_UNITS}/*.csv", *(f"figures/{name}.*" for name in FIGURES))

    def page(self) -> Page:
        from arcuate.analyses.pairs.page import pairs_page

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
    controls: str | Sequence[str] = (),
    reference: str | Sequence[str] | Mapping[str, Any] | None = None,
    shared_words: bool = True,
    bound: float = 0.05,
    equal_length: bool = False,
    missing: Literal["error", "drop"] = "error",
    permutations: int = 5000,
    scheme: Literal["within", "rd", "rde"] = "within",
    seed: int = 0,
    device: str = "auto",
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
    controls
        For each transformer, "untrained" (three draws of its architecture with random weights) and "static" (the
        mean of its input embeddings). Or "all".
    reference
        What the others' effects are compared with: a model's name, or conditions such as layer=0. By default
        step 0, else the first model.
    shared_words
        Count the words that items share as a source of noise. Without it, results are about these words alone.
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
        Decides the shuffles and the random weights.
    device
        Where the untrained control runs, as for `embed`.
    """
    options = {name: value for name, value in locals().items() if name != "features"}
    from arcuate.analyses.pairs.comparisons import against_controls, against_reference
    from arcuate.analyses.pairs.fit import compare_versions, token_counts
    from arcuate.analyses.representations import as_representations
    from arcuate.data.account import analysis_account
    from arcuate.data.text.items import is_built_in

    representations = as_representations(features)
    items, shuffling = _checked(representations.stimuli, representations.arrays, **options)
    tokens = token_counts(features, representations.stimuli, required=equal_length)
    inputs = representations.check_and_hash()
    matchups = {"comparisons": against_reference(representations.labels, reference)}
    made, control_names = make_controls(
        representations.arrays, representations.stimuli, control_kinds(controls), seed=seed, device=device
    )
    for model in set(tokens) & set(control_names):
        tokens |= dict.fromkeys(control_names[model].values(), tokens[model])
    representations = representations.extended(made)
    matchups["control_comparisons"] = against_controls(representations.labels, control_names)
    by_units = compare_versions(representations, items, tokens, matchups, bound, shuffling)
    main = by_units.pop("standardized" if standardize else "raw")
    provenance = new_provenance(
        "pairs",
        options,
        inputs=inputs,
        account=analysis_account(representations.stimuli, inputs["features"]),
        labels=[name for name in representations.labels if name != "control"],
        controls=control_names,
        items=items.facts() | {"built_in": is_built_in(items.texts.ravel())},
    )
    return PairsResult(**main.by_name(), other_units=by_units.popitem()[1], provenance=provenance)


def unused_by_pairs(options: Mapping[str, Any]) -> Unused:
    runs_a_model = "untrained" in control_kinds(options.get("controls"))
    return unused_unless(
        runs_a_model, "device", "is only for the control untrained. Add that, or leave this out."
    )


def check_pairs(stimuli: pd.DataFrame, outlines: Mapping[str, xr.DataArray], **options: Any) -> None:
    """Make the refusals that `compare_pairs` would make from the stimuli, the features' labels and the options."""
    _checked(stimuli, outlines, **with_defaults(compare_pairs, options))


def _checked(
    stimuli: pd.DataFrame,
    arrays: Mapping[str, xr.DataArray],
    *,
    standardize: bool,
    controls: str | Sequence[str],
    reference: Any,
    device: str,
    bound: float,
    permutations: int,
    scheme: str,
    seed: int,
    **design: Any,
) -> tuple[Items, Shuffling]:
    from arcuate.analyses.designs.tests import Shuffling
    from arcuate.analyses.pairs.items import arrange_items
    from arcuate.analyses.references import conditions

    if not 0 < bound < math.inf:
        raise InputError(f"--bound cannot be {bound}. Give a positive difference in z, such as 0.05.")
    refuse_unused(compare_pairs, {"device": device}, unused_by_pairs({"controls": controls}))
    conditions(reference, list(arrays))
    transformers_among(arrays, control_kinds(controls))
    items = arrange_items(stimuli, **design)
    if any("last" in array["pooling"].values for array in arrays.values() if "pooling" in array.coords):
        items.endings.check_last_tokens()
    return items, Shuffling(permutations, scheme, seed)
