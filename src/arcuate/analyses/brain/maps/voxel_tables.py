"""The table with a row for each participant, representation and voxel."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from arcuate.analyses.brain.parts import Part, repeated
from arcuate.analyses.representations import are_controls
from arcuate.numerics.map_tests import familywise_p, fdr_p


def _with_corrections(part: Part, metric: str) -> list[dict[str, NDArray[Any]]]:
    """Each recording's scores. A family is one representation's voxels in all of a participant's regions and lags."""
    scores = [dict(voxels) for voxels in part.voxels]
    if "p" not in scores[0]:
        return scores
    for members in part.recordings.groupby("participant", sort=False).indices.values():
        observed, p_values = (
            np.hstack([scores[member][name] for member in members]) for name in (metric, "p")
        )
        largest = part.by_pair["null_largest"][members].max(axis=0)
        corrected = {
            "p_fdr": np.array([fdr_p(row) for row in p_values], np.float32),
            "p_familywise": np.array(
                [familywise_p(*pair) for pair in zip(largest, observed, strict=True)], np.float32
            ),
        }
        ends = np.cumsum([scores[member]["p"].shape[1] for member in members])[:-1]
        for name, values in corrected.items():
            for member, share in zip(members, np.split(values, ends, axis=1), strict=True):
                scores[member][name] = share
    return scores


def voxel_table(
    part: Part, encoders: pd.DataFrame, metric: str, facts: Sequence[Mapping[str, Any]] = ()
) -> pd.DataFrame:
    """`encoders` labels each recording and representation. `facts` has further columns for each recording."""
    models, voxels = ~are_controls(part.labels), _with_corrections(part, metric)
    n_sets = models.sum()
    places = [
        sites.names.assign(**(facts[at] if facts else {}))
        for at, sites in enumerate(filter(None, part.sites))
    ]
    described = pd.concat(places, ignore_index=True)
    described = described.drop(columns=encoders.columns, errors="ignore")
    described = described.astype(
        {name: "category" for name, column in described.items() if column.dtype.kind == "O"}
    )
    widths = np.array([len(table) for table in places])
    rows = np.concatenate(
        [np.tile(span, n_sets) for span in np.split(np.arange(len(described)), np.cumsum(widths)[:-1])]
    )
    scores = {
        name: np.concatenate([recording[name][models] for recording in voxels], axis=None)
        for name in voxels[0]
    }
    return repeated(encoders, widths.repeat(n_sets), **described.take(rows).reset_index(drop=True), **scores)
