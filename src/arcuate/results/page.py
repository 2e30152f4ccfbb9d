"""What a report is made of. Each analysis fills a `Page`; the terminal, notebook and HTML file show it."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, TypeAlias

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

#: A result's tables, by name.
Tables: TypeAlias = "Mapping[str, pd.DataFrame]"


@dataclass(frozen=True)
class Chart:
    """A figure, drawn only when it is shown, and saved as ``figures/<name>.svg`` and ``.png``."""

    name: str
    draw: Callable[[], Figure]
    caption: str


@dataclass(frozen=True)
class Table:
    """A table for people to read. Its headers and strings are shown as they are, and its index is not."""

    frame: pd.DataFrame
    caption: str = ""


@dataclass(frozen=True)
class Section:
    """Paragraphs, charts and tables under one heading."""

    heading: str
    blocks: Sequence[str | Chart | Table]


@dataclass(frozen=True, kw_only=True)
class Page:
    """One report. All strings are plain text, never markup.

    The terminal shows `headline`, `findings` and `notes` (what a reader must know before quoting a
    number). A notebook adds the first chart. A paragraph's lines after its first are a list.
    """

    title: str
    findings: Sequence[str]
    notes: Sequence[str] = ()
    headline: Table
    sections: Sequence[Section]
    methods: str

    @property
    def charts(self) -> list[Chart]:
        return [block for section in self.sections for block in section.blocks if isinstance(block, Chart)]
