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
    scores = [dict(own) for own in part.voxels]
    if "p" not in scores[0]:
        return scores
    for members in part.recordings.groupby("participant", sort=False).indices.values():
        observed, p_values = (np.hstack([scores[one][name] for one in members]) for name in (metric, "p"))
        largest = part.by_pair["null_largest"][members].max(axis=0)
        corrected = {
            "p_fdr": np.array([fdr_p(own) for own in p_values], np.float32),
            "p_familywise": np.array(
                [familywise_p(*own) for own in zip(largest, observed, strict=True)], np.float32
            ),
        }
        ends = np.cumsum([scores[one]["p"].shape[1] for one in members])[:-1]
        for name, values in corrected.items():
            for one, own in zip(members, np.split(values, ends, axis=1), strict=True):
                scores[one][name] = own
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
        {name: "category" for name, own in described.items() if own.dtype.kind == "O"}
    )
    widths = np.array([len(table) for table in places])
    rows = np.concatenate(
        [np.tile(own, n_sets) for own in np.split(np.arange(len(described)), np.cumsum(widths)[:-1])]
    )
    scores = {name: np.concatenate([one[name][models] for one in voxels], axis=None) for name in voxels[0]}
    return repeated(encoders, widths.repeat(n_sets), **described.take(rows).reset_index(drop=True), **scores)
