"""What a report is made of. Each analysis fills a `Page`; the terminal, notebook and HTML file show it."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, TypeAlias

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

MOST_FINDINGS = 5

#: A result's tables, by name.
Tables: TypeAlias = "Mapping[str, pd.DataFrame]"


@dataclass(frozen=True)
class Chart:
    """A figure, drawn only when it is shown, and saved as ``figures/<name>.svg``, ``.pdf`` and ``.png``."""

    name: str
    draw: Callable[[], Figure]
    caption: str
    models: Sequence[str] = ()  # all those of its study, so that each keeps its colour from figure to figure


@dataclass(frozen=True)
class Table:
    """A table for people to read. Its headers and strings are shown as they are, and its index is not."""

    frame: pd.DataFrame
    caption: str = ""


@dataclass(frozen=True)
class Section:
    """Paragraphs, charts and tables under one heading. It is folded away unless it `is_open`."""

    heading: str
    blocks: Sequence[str | Chart | Table]
    is_open: bool = False


@dataclass(frozen=True, kw_only=True)
class Page:
    """One report. All strings are plain text, never markup.

    It opens with `findings`, at most five sentences that answer the question, the first chart, and `notes`
    (what a reader can act on before quoting a number). `details` are further findings, which fold away with
    the sections. A paragraph's lines after its first are a list.
    """

    title: str
    findings: Sequence[str]
    details: Sequence[str] = ()
    notes: Sequence[str] = ()
    headline: Table
    sections: Sequence[Section]
    methods: str

    @property
    def main_chart(self) -> Chart | None:
        """The figure beside the answer. A page with open sections shows theirs instead."""
        return None if any(section.is_open for section in self.sections) else next(iter(self.charts), None)

    @property
    def charts(self) -> list[Chart]:
        return [block for section in self.sections for block in section.blocks if isinstance(block, Chart)]
