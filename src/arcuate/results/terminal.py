"""The short form of a page, for a terminal."""

import shutil
import textwrap
from functools import partial

from arcuate.results.page import Page, Table
from arcuate.results.phrases import cell
from arcuate.results.printing import printable

MOST_ROWS = 30
# Of all that a command prints, two lines close it.
MOST_LINES = 40 - 2
FEWEST_ROWS = 3


def table_text(table: Table, most_rows: int = MOST_ROWS) -> str:
    """Aligned columns that are never cut to fit the screen: a cut number would be a wrong one."""
    shown = table.frame.head(most_rows)
    rows = [
        [printable(cell(value)) for value in row] for row in (shown.columns, *shown.itertuples(index=False))
    ]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    rows.insert(1, ["─" * width for width in widths])
    lines = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
    if len(table.frame) > most_rows:
        lines.append(f"... and {len(table.frame) - most_rows:,} more rows")
    return "\n".join(lines)


def wrapped(paragraph: str) -> str:
    width = min(shutil.get_terminal_size((110, 24)).columns, 110)
    fill = partial(textwrap.fill, width=width, break_on_hyphens=False)
    first, *items = paragraph.split("\n")
    listed = [fill(item, initial_indent="- ", subsequent_indent="  ") for item in items]
    return printable("\n".join([fill(first), *listed]))


def page_text(page: Page, lines_before: int = 0) -> str:
    """The answer and the notes, then as much of the table as fits on a screen that has some lines already."""
    paragraphs = [
        "\n".join(map(wrapped, page.findings)),
        "\n".join(wrapped(f"Note: {note}") for note in page.notes),
    ]
    opening = "\n\n".join(filter(None, [printable(page.title), *paragraphs]))
    if len(lines := opening.splitlines()) > (most := max(MOST_LINES - lines_before, MOST_LINES // 2)):
        return "\n".join([*lines[: most - 1], "... The report has the rest."])
    caption = wrapped(page.headline.caption)
    room = (
        MOST_LINES
        - lines_before
        - len(f"{opening}\n\n{caption}".splitlines())
        - len(["header", "rule", "rest"])
    )
    if page.headline.frame.empty or room < min(FEWEST_ROWS, len(page.headline.frame)):
        return opening
    return printable(f"{opening}\n\n{table_text(page.headline, room)}\n{caption}".rstrip())
