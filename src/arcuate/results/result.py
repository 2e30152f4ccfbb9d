"""What every analysis returns."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, fields
from datetime import UTC, datetime
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

from arcuate.errors import InputError

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

    from arcuate.results.page import Page

FORMAT_VERSION = 2
PROGRESS_LINES = 4
_LIBRARIES = ("arcuate", "numpy", "scipy", "pandas", "xarray", "torch", "transformers")


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Result(ABC):
    """Tables, and a record of how they were made. A field annotated ``pd.DataFrame`` is a table."""

    provenance: dict[str, Any]

    # What saving may write besides tables and the report, as glob patterns, so that a clash with the
    # user's files shows before the work starts.
    other_files: ClassVar[tuple[str, ...]] = ()

    @abstractmethod
    def page(self) -> Page:
        """The report's contents."""

    def shortened_tables(self) -> dict[str, pd.DataFrame]:
        """Of each table that is too long to open whole, the rows for its CSV file."""
        return {}

    def write_tables(self, folder: Path) -> None:
        """A table that is shortened is also written whole, as Parquet."""
        from arcuate.data.writing import write_compact_table, write_table

        shortened = self.shortened_tables()
        for name, table in self.tables().items():
            write_table(shortened.get(name, table), folder / f"{name}.csv")
            if name in shortened:
                write_compact_table(table, folder / f"{name}.parquet")

    def write_other_files(self, folder: Path) -> None:  # noqa: B027
        """Write what is neither a table nor a figure. Most results have nothing."""

    @classmethod
    def read_other_files(cls, folder: Path, record: Mapping[str, Any]) -> dict[str, Any]:
        """The fields that are no tables, from what `write_other_files` wrote. `record` lists the `files`."""
        return {}

    def record(self) -> dict[str, Any]:
        """The provenance as it is saved, with the types of the tables' columns."""
        from arcuate.results.stored_tables import table_types

        tables = {name: getattr(self, name) for name in self.table_names()}
        return self.provenance | {
            "tables": {name: table_types(table) for name, table in tables.items() if table is not None}
        }

    @property
    def has_report(self) -> bool:
        """Today's report would describe today's methods, and so cannot be made of an earlier format."""
        return bool(self.provenance["format_version"] == FORMAT_VERSION)

    def check_has_report(self) -> None:
        if not self.has_report:
            raise InputError(
                f"This result is from arcuate {self.provenance['versions']['arcuate']}, and only its tables can be "
                "opened. Its own folder has its report and figures. For new ones, run the analysis again."
            )

    def plot(
        self,
        kind: str | None = None,
        ax: Any = None,
        *,
        metric: str | None = None,
        names: Mapping[str, str] | None = None,
        controls: bool = True,
        **selection: Any,
    ) -> Figure:
        """Draw one of the report's figures.

        Parameters
        ----------
        kind
            Its name, as in the folder ``figures``. By default the first.
        ax
            Your own axes, or one for each panel.
        metric
            The metric to show in place of the headline, such as "r2".
        names
            Your names for models, regions and participants.
        controls
            Show the controls too.
        **selection
            The rows to show: `model`, `region`, `layer`, `lag` and the like, each one value or a list.
        """
        from arcuate.results.plotting import plot

        self.check_has_report()
        return plot(self, kind, ax, metric, names or {}, controls, selection)

    def input_paths(self) -> list[str | Path]:
        """The files and folders that the result was made from, as far as they are known."""
        return list(sources_in(self.provenance))

    @classmethod
    def table_names(cls) -> list[str]:
        return [field.name for field in fields(cls) if "DataFrame" in str(field.type)]

    def tables(self) -> dict[str, pd.DataFrame]:
        """The tables by name, without those that have no rows."""
        tables = {name: getattr(self, name) for name in self.table_names()}
        return {name: table for name, table in tables.items() if table is not None and len(table)}

    def __repr__(self) -> str:
        sizes = ", ".join(f"{name}: {len(table):,} rows" for name, table in self.tables().items())
        return f"{type(self).__name__}({sizes})"

    def __str__(self) -> str:
        from arcuate.results.terminal import page_text

        printed = len(self.provenance.get("account", ())) + PROGRESS_LINES
        return page_text(self.page(), printed) if self.has_report else repr(self)

    def _repr_html_(self) -> str | None:
        from arcuate.results.html import notebook_html
        from arcuate.results.style import render

        if not self.has_report:
            return None
        page = self.page()
        return notebook_html(page, {chart.name: render(chart, ["svg"])["svg"] for chart in page.charts[:1]})


def sources_in(facts: Mapping[str, Any]) -> Iterator[str]:
    """Every `source` in a record, at any depth. Names of datasets and of models on Hugging Face are left out."""
    from arcuate.data.datasets import DATASETS

    if isinstance(source := facts.get("source"), str):
        is_dataset = "citation" in facts and source.lower() in DATASETS
        if not (is_dataset or facts.get("revision")):
            yield source
    for value in facts.values():
        if isinstance(value, Mapping):
            yield from sources_in(value)


@cache
def _versions() -> dict[str, str]:
    import platform
    from importlib.metadata import version

    return {"python": platform.python_version()} | {name: version(name) for name in _LIBRARIES}


def new_provenance(analysis: str, options: Mapping[str, Any], **facts: Any) -> dict[str, Any]:
    """The record that is saved as provenance.json. `facts` holds the inputs' hashes, among others."""
    return {
        "format": "arcuate results",
        "format_version": FORMAT_VERSION,
        "analysis": analysis,
        "created": datetime.now(UTC).isoformat(timespec="seconds"),
        "versions": dict(_versions()),
        "options": dict(options),
        **facts,
    }
