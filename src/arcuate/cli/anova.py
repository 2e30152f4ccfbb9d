from pathlib import Path
from typing import Any

from arcuate.analyses import anova as api
from arcuate.cli.options import with_options
from arcuate.cli.showing import show_and_save
from arcuate.results.saving import check_out


@with_options(analysis=api.anova)
def anova(table: Path, *, out: Path | None = None, analysis: dict[str, Any]) -> None:
    """Run a permutation repeated-measures ANOVA on a table.

    Parameters
    ----------
    table
        A table with one row for each item and condition.
    out
        The folder for tables, the figure and the report.
    """
    check_out(out, api.AnovaResult, table)
    show_and_save(api.anova(table, **analysis), out)
