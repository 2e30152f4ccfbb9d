"""A result's maps as files."""

import re
from collections.abc import Mapping
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from arcuate.analyses.brain.maps.listing import GROUP, VALUES, maps_in
from arcuate.data.formats.map_files import lost_files, spread_out, write_map


def write_maps(tables: Mapping[str, Any], provenance: Mapping[str, Any], folder: Path) -> None:
    """One file for each participant, model and column. A number keeps apart names that a file cannot hold."""
    stems: set[str] = set()
    for brain_map in chain(*(maps_in(tables, provenance, of_group=kind) for kind in (True, False))):
        if lost_files(brain_map.space | {"anatomy": []}):
            continue
        folder.mkdir(exist_ok=True)
        title = f"{brain_map.participant or GROUP}_{brain_map.description}"
        stem = re.sub(r"[^\w-]+", "-", title)[:150].strip("-")
        stem += f"-{len(stems)}" if stem.casefold() in stems else ""
        stems.add(stem.casefold())
        columns = {name: brain_map.rows[name].to_numpy() for name in VALUES if name in brain_map.rows}
        if brain_map.participant is None:
            columns |= {
                f"{name}_thresholded": np.where(brain_map.passes(name), columns[name], np.nan)
                for name in brain_map.tested
            }
        spread = spread_out(brain_map.rows, brain_map.space)
        for name, values in columns.items():
            write_map(spread, values, folder, f"{stem}_{name}")
