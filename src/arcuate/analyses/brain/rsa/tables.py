"""The tables of a representational similarity analysis."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from arcuate.analyses.brain.arranging import arranged
from arcuate.analyses.brain.cells import ordering_of
from arcuate.analyses.brain.inference import by_site
from arcuate.analyses.brain.maps.tables import with_map_tables
from arcuate.analyses.brain.parts import Part, joined
from arcuate.analyses.brain.result import BrainResult
from arcuate.analyses.brain.rsa.fit import fit
from arcuate.analyses.brain.rsa.geometry import FEWEST_PAIRS
from arcuate.analyses.brain.rsa.options import RsaOptions
from arcuate.analyses.brain.score_tables import score_tables
from arcuate.analyses.brain.shuffling import with_shuffled
from arcuate.analyses.inputs import Inputs
from arcuate.analyses.steps import Cell, Summary
from arcuate.numerics.arrays import FloatArray, IntArray
from arcuate.numerics.dissimilarity import correlation_ready


def summarise(cells: Mapping[Cell, Any], inputs: Inputs, options: RsaOptions) -> Summary:
    if not inputs.brain:
        tables, facts = cells[Cell()]
        return Summary(dict.fromkeys(BrainResult.table_names(), pd.DataFrame()) | tables, facts)
    inputs = arranged(inputs, options)
    part, grouping = joined(cells, inputs, options), ordering_of(inputs, options).grouping
    tables = with_shuffled(_tables(part, options), inputs, options, _analyse)
    facts = part.facts("run" if grouping.by_run else grouping.name)
    return with_map_tables(
        Summary(tables | part.for_comparing(["rho"]), facts), part, inputs, options, ["rho"]
    )


def _analyse(inputs: Inputs, options: RsaOptions) -> dict[str, pd.DataFrame]:
    return _tables(joined(dict(fit(inputs, options)), inputs, options), options)


def _tables(part: Part, options: RsaOptions) -> dict[str, pd.DataFrame]:
    scored = part.scored(["rho"], permuted=options.permutations > 0)
    participants = part.recordings.assign(agreement=_agreements(part, ranked=options.method == "spearman"))
    tables = score_tables(scored, options)
    scores = tables["scores"].merge(participants[[*scored.recordings, "agreement"]])
    return tables | {"scores": scores, "participants": participants}


def _agreements(part: Part, *, ranked: bool) -> FloatArray:
    """Each recording's correlation with the mean of the other participants in its region, over shared pairs."""
    n_stimuli, found = len(part.stimuli), np.full(len(part.recordings), np.nan)

    def pairs_of(member: int) -> tuple[IntArray, FloatArray]:
        """The pairs' places among all, and their distances, on one scale for all recordings."""
        rows, mask, distances = part.details[member]
        first, second = np.nonzero(mask)
        return rows[first] * n_stimuli + rows[second], np.nan_to_num(distances) * np.sqrt(len(distances))

    for _, members in by_site(part.recordings):
        total, count = np.zeros((2, n_stimuli**2))
        for places, distances in map(pairs_of, members):
            total[places] += distances
            count[places] += 1
        for member in members:
            places, distances = pairs_of(member)
            if (shared := count[places] > 1).sum() >= FEWEST_PAIRS:
                others = (total[places[shared]] - distances[shared]) / (count[places[shared]] - 1)
                ours, theirs = (
                    correlation_ready(side, ranked=ranked) for side in (distances[shared], others)
                )
                found[member] = ours @ theirs
    return found
