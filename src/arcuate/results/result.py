"""What every analysis returns."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, fields
from datetime import UTC, datetime
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

if TYPE_CHECKING:
    import pandas as pd

    from arcuate.results.page import Page

FORMAT_VERSION = 1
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

    def write_other_files(self, folder: Path) -> None:  # noqa: B027
        """Write what is neither a table nor a figure. Most results have nothing."""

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

        return page_text(self.page())

    def _repr_html_(self) -> str:
        from arcuate.results.html import notebook_html
        from arcuate.results.style import render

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
