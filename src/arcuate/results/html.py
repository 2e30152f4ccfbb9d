"""A page as HTML that needs no other file and no network."""

import base64
from collections.abc import Mapping
from typing import Any

import jinja2

from arcuate.results.page import Chart, Page, Table
from arcuate.results.phrases import cell

MOST_ROWS = 150

_templates = jinja2.Environment(
    loader=jinja2.PackageLoader("arcuate.results"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_templates.filters.update(cell=cell, base64=lambda image: base64.b64encode(image).decode())
_templates.tests.update(
    chart=lambda block: isinstance(block, Chart), table=lambda block: isinstance(block, Table)
)
_templates.globals.update(most_rows=MOST_ROWS)


def report_html(page: Page, svgs: Mapping[str, bytes], provenance: Mapping[str, Any]) -> str:
    """The whole report. `svgs` holds each chart's image by its name."""
    return _templates.get_template("report.html").render(page=page, svgs=svgs, provenance=provenance)


def notebook_html(page: Page, svgs: Mapping[str, bytes]) -> str:
    """The findings, the headline table and the charts that `svgs` holds."""
    return _templates.get_template("notebook.html").render(page=page, svgs=svgs)
