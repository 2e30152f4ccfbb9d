"""The short form of a page, for a terminal."""

import shutil
import textwrap
from functools import partial

from arcuate.results.page import Page, Table
from arcuate.results.phrases import cell
from arcuate.results.printing import printable

MOST_ROWS = 30


def table_text(table: Table) -> str:
    """Aligned columns that are never cut to fit the screen: a cut number would be a wrong one."""
    shown = table.frame.head(MOST_ROWS)
    rows = [
        [printable(cell(value)) for value in row] for row in (shown.columns, *shown.itertuples(index=False))
    ]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    rows.insert(1, ["─" * width for width in widths])
    lines = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
    if len(table.frame) > MOST_ROWS:
        lines.append(f"... and {len(table.frame) - MOST_ROWS:,} more rows")
    return "\n".join(lines)


def _wrapped(paragraph: str, width: int) -> str:
    fill = partial(textwrap.fill, width=width, break_on_hyphens=False)
    first, *items = paragraph.split("\n")
    return "\n".join(
        [fill(first), *(fill(item, initial_indent="- ", subsequent_indent="  ") for item in items)]
    )


def page_text(page: Page) -> str:
    width = min(shutil.get_terminal_size().columns, 110)
    paragraphs = [page.headline.caption, *page.findings, *(f"Note: {note}" for note in page.notes)]
    wrapped = [_wrapped(text, width) for text in paragraphs if text]
    return printable("\n\n".join([page.title, table_text(page.headline), *wrapped]))
