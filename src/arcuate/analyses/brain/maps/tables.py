"""The tables of a result that say where in the brain."""

from collections.abc import Sequence
from itertools import chain

import pandas as pd

from arcuate.analyses.brain.maps.clusters import cluster_table
from arcuate.analyses.brain.maps.group import group_table
from arcuate.analyses.brain.maps.listing import CHANCE, full_space, maps_in
from arcuate.analyses.brain.maps.voxel_tables import voxel_table
from arcuate.analyses.brain.options import BrainOptions
from arcuate.analyses.brain.parts import Part
from arcuate.analyses.inputs import Inputs
from arcuate.analyses.steps import Summary
from arcuate.data.spaces import in_other_spaces


def with_map_tables(
    summary: Summary, part: Part, inputs: Inputs, options: BrainOptions, metrics: Sequence[str]
) -> Summary:
    """Add `voxels` unless it is there, `group_map` and `clusters`. The first of the `metrics` is the one tested."""
    tables = {name: pd.DataFrame() for name in ("voxels", "group_map", "clusters")} | summary.fields
    if not all(part.sites):
        return Summary(tables, summary.facts)
    if tables["voxels"].empty:
        tables["voxels"] = voxel_table(
            part, tables["scores"].filter(["participant", "region", "lag", *part.labels]), metrics[0]
        )
    people = part.recordings.participant
    facts = summary.facts | {
        "spaces": {
            name: sites.space for name, sites in zip(people, part.sites, strict=True) if sites and sites.space
        }
    }
    provenance = facts | {"inputs": {"brain": inputs.brain.attrs}, "options": vars(options)}
    spaces = {name: full_space(name, provenance) for name in people.unique()}
    if len(spaces) > 1 and not in_other_spaces(spaces):
        tables["group_map"], facts["compared_maps"] = group_table(part, metrics, CHANCE[metrics[0]], options)
    if "p" in tables["voxels"]:
        tables["clusters"] = cluster_table(
            chain(*(maps_in(tables, provenance, of_group=kind) for kind in (True, False)))
        )
    return Summary(tables, facts)
