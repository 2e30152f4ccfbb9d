"""The tables of an encoding analysis."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from arcuate.analyses.brain.arranging import arranged
from arcuate.analyses.brain.cells import check_names, ordering_of
from arcuate.analyses.brain.encode.ceilings import (
    agreements,
    check_shared_ceiling,
    read_ceiling,
    reliabilities_of,
)
from arcuate.analyses.brain.encode.fit import fit, metrics_of
from arcuate.analyses.brain.encode.keeping import kept_arrays
from arcuate.analyses.brain.encode.options import EncodeOptions
from arcuate.analyses.brain.inference import cells_of
from arcuate.analyses.brain.maps.tables import with_map_tables
from arcuate.analyses.brain.maps.voxel_tables import voxel_table
from arcuate.analyses.brain.method import Method
from arcuate.analyses.brain.parts import Part, joined
from arcuate.analyses.brain.score_tables import score_tables
from arcuate.analyses.brain.shuffling import with_shuffled
from arcuate.analyses.inputs import Inputs
from arcuate.analyses.representations import are_controls
from arcuate.analyses.steps import Cell, Summary


def check(inputs: Inputs, options: EncodeOptions) -> list[str]:
    Method(options=options, ordering=ordering_of(inputs, options)).check()
    if read_ceiling(options.ceiling) == "participants":
        check_shared_ceiling(len(arranged(inputs, options).brain))
    return check_names(inputs, options)


def summarise(cells: Mapping[Cell, Any], inputs: Inputs, options: EncodeOptions) -> Summary:
    inputs = arranged(inputs, options)
    part = joined(cells, inputs, options)
    kept = kept_arrays(part, inputs, options)
    tables = with_shuffled(_tables(part, inputs, options), inputs, options, _analyse)
    summary = Summary(
        tables | kept | part.for_comparing(metrics_of(options)), part.facts(part.recordings.groups.iloc[0])
    )
    return with_map_tables(summary, part, inputs, options, metrics_of(options))


def _analyse(inputs: Inputs, options: EncodeOptions) -> dict[str, pd.DataFrame]:
    part = joined(dict(fit(inputs, replace(options, keep=()))), inputs, options)
    return _tables(part, inputs, replace(options, ceiling="repetitions"))


def _against_ceiling(r2: pd.Series, reliability: pd.Series) -> dict[str, pd.Series]:
    """From means over voxels. Variances add where correlations do not, so a perfect model has 1 in any mix."""
    known = reliability.where(reliability > 0)
    return {"ceiling": np.sqrt(known), "r_normalised": np.sqrt(r2.clip(lower=0) / known)}


def _tables(part: Part, inputs: Inputs, options: EncodeOptions) -> dict[str, pd.DataFrame]:
    scored = part.scored(metrics_of(options), permuted=options.permutations > 0)
    models, reliability = ~are_controls(part.labels), reliabilities_of(part, inputs, options)
    tables = score_tables(scored, options, merits=part.by_pair["merit"])
    bounds = scored.recordings.assign(
        reliability=[
            np.nan if found is None else float(np.mean(found * voxels.weights.astype(float)))
            for found, voxels in zip(reliability, part.details, strict=True)
        ],
        agreement=agreements(part, inputs, options),
    )
    highest = part.by_pair["share_highest_alpha"][:, models].ravel()
    scores = tables["scores"].assign(share_highest_alpha=highest).merge(bounds)
    encoders = scores.filter([*scored.recordings, *part.labels])
    # A participant's own ceiling can be near zero, so the summary divides means, not the other way round.
    keys = list(cells_of(encoders.drop(columns="participant"))[0])
    measured = scores.assign(r2=scores.r2.where(scores.reliability.notna()))
    means = measured.groupby(keys, dropna=False, sort=False)[["r2", "reliability", "agreement"]].mean()
    means = pd.DataFrame(_against_ceiling(means.r2, means.reliability)).assign(agreement=means.agreement)
    ceilings = np.sqrt(bounds.reliability.where(bounds.reliability > 0))
    return tables | {
        "scores": scores.assign(**_against_ceiling(scores.r2, scores.reliability)).drop(
            columns="reliability"
        ),
        "summary": tables["summary"].merge(means.reset_index()),
        "voxels": voxel_table(
            part,
            encoders,
            "r",
            [
                {"reliability": of_voxels} if isinstance(of_voxels, np.ndarray) else {}
                for of_voxels in reliability
            ],
        ),
        "participants": part.recordings.merge(bounds.assign(ceiling=ceilings).drop(columns="reliability")),
    }
