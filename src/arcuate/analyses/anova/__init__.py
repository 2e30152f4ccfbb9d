"""The permutation repeated-measures ANOVA, for any table."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Literal

from arcuate.progress import tell
from arcuate.results.result import Result, new_provenance

if TYPE_CHECKING:
    import pandas as pd

    from arcuate.results.page import Page


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class AnovaResult(Result):
    """What `anova` found.

    Attributes
    ----------
    anova
        A row for each effect: `F`, `df1`, `df2`, the permutation `p`, and effect sizes.
    contrasts
        Paired contrasts, first minus second, with 95% intervals and max-t `p`. The `tukey_` columns are
        Tukey's test of the same difference.
    means
        Each condition's mean, with its 95% interval.
    values
        The values that were analysed, by item and condition.
    """

    anova: pd.DataFrame
    contrasts: pd.DataFrame
    means: pd.DataFrame
    values: pd.DataFrame

    other_files: ClassVar = ("figures/conditions.*",)

    def page(self) -> Page:
        from arcuate.analyses.designs.wording import anova_page

        return anova_page(self.tables(), self.provenance)


def anova(
    table: pd.DataFrame | str | Path,
    *,
    value: str = "value",
    within: str | Sequence[str] = "condition",
    unit: str = "item",
    contrasts: Sequence[str] | Mapping[str, Any] = (),
    missing: Literal["error", "drop"] = "error",
    permutations: int = 5000,
    scheme: Literal["within", "rd", "rde"] = "within",
    seed: int = 0,
) -> AnovaResult:
    """Test whether conditions differ, where every item or participant has a value in each.

    Parameters
    ----------
    table
        A DataFrame or a file, with one row for each item and condition.
    value
        The column of values.
    within
        The column of conditions, or several columns for crossed factors.
    unit
        The column of what is measured repeatedly: items or participants.
    contrasts
        Planned comparisons, such as "a - b" or "a - mean(b, c)", in place of all pairs. In Python, also a
        mapping of names to weights, such as {"trend": {"low": -1, "high": 1}}.
    missing
        With "drop", items that lack a condition are left out and listed.
    permutations
        How many shuffles give each p.
    scheme
        What is shuffled: values inside each item ("within"), or Kherad-Pajouh and Renaud's residuals over
        all rows ("rd", "rde").
    seed
        Decides the shuffles.
    """
    options = {name: given for name, given in locals().items() if name != "table"}
    import pandas as pd

    from arcuate.analyses.designs.design import naming_file
    from arcuate.analyses.designs.tests import Shuffling, analyse_table
    from arcuate.analyses.representations import array_hash
    from arcuate.data.account import table_account
    from arcuate.data.columns import find_column
    from arcuate.data.formats.tables import read_table

    shuffling = Shuffling(permutations, scheme, seed)
    path = Path(table).expanduser() if isinstance(table, str | Path) else None
    rows = pd.DataFrame(table) if path is None else read_table(path)
    factors = [within] if isinstance(within, str) else within
    roles = {"values": [value], "conditions": factors, "units": [unit]}
    used = {role: [find_column(rows, name) for name in names] for role, names in roles.items()}
    account = [f"Table: {table_account(path or 'a DataFrame', rows, used)}"]
    tell(account if all(map(all, used.values())) else [])
    with naming_file(path):
        tables, incomplete = analyse_table(rows, value, factors, unit, contrasts, missing, shuffling)
    inputs = {"values": {"sha256": array_hash(tables["values"].value.to_numpy())}}
    if path is not None:
        inputs["values"]["source"] = str(path)
    return AnovaResult(
        **tables,
        provenance=new_provenance("anova", options, inputs=inputs, account=account, incomplete=incomplete),
    )
