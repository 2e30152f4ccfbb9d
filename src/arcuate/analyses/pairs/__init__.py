"""Minimal pairs: sentences against edited versions of them."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, fields
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

from arcuate.analyses.pairs.options import PairsOptions
from arcuate.analyses.record import Analysis, Later, only_cell
from arcuate.options import takes
from arcuate.results.result import Result

if TYPE_CHECKING:
    import pandas as pd

    from arcuate.aliases import FeaturesLike
    from arcuate.analyses.pairs.tables import PairTables
    from arcuate.results.page import Page

OTHER_UNITS = "other_units"
FIGURES = (
    "similarities",
    "similarities-other-units",
    "similarities-untrained",
    "interaction",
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

    @classmethod
    def read_other_files(cls, folder: Path, record: Mapping[str, Any]) -> dict[str, Any]:
        from arcuate.analyses.pairs.tables import PairTables
        from arcuate.results.stored_tables import read_tables

        names = [field.name for field in fields(PairTables)]
        return {"other_units": PairTables(**read_tables(folder, record, names, within=OTHER_UNITS))}


@takes(PairsOptions)
def compare_pairs(features: FeaturesLike, *, options: PairsOptions) -> PairsResult:
    """Compare conditions by how similar their sentences' vectors are to those of their items' bases.

    Parameters
    ----------
    features
        From `embed` or `read_features`, for stimuli that have an item and a condition; or a mapping of model
        to such features. Every further dimension becomes a column of the result.
    """
    from arcuate.analyses.inputs import Inputs

    return PAIRS.run(Inputs.of_features(features), options)


PAIRS: Analysis[PairsResult] = Analysis(
    name="pairs",
    about="""Compare sentences with minimally edited versions of them.

    The stimuli have the columns item, condition and sentence, or a column for each condition. roles-1-v2 and
    roles-2-v2 are built in.""",
    function=compare_pairs,
    options=PairsOptions,
    result=PairsResult,
    needs=("features",),
    check=Later(f"{__name__}.fit", "check"),
    fit=Later(f"{__name__}.fit", "fit"),
    summarise=only_cell,
    embedding={"pooling": "last"},  # as in the paper
)
