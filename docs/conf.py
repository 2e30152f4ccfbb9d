"""The settings of the manual's site, which `make docs` builds."""

from importlib import metadata

project = html_title = "arcuate"
release = metadata.version("arcuate")
extensions = ["myst_parser"]
myst_heading_anchors = 3
html_theme = "furo"
html_show_copyright = False
