"""The tables of an encoding analysis."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from arcuate.analyses.brain.encode.ceilings import Reliability, agreements
from arcuate.analyses.brain.encode.fit import Encoders
from arcuate.analyses.brain.inference import cells_of
from arcuate.analyses.brain.parts import Part, repeated
from arcuate.analyses.brain.score_tables import score_tables
from arcuate.analyses.references import Reference
from arcuate.analyses.representations import are_controls


def _voxels(
    everyone: list[Encoders], encoders: pd.DataFrame, models: np.ndarray, reliability: list[Reliability]
) -> pd.DataFrame:
    n_sets = models.sum()
    places = [
        one.recording.voxels.assign(**({"reliability": found} if isinstance(found, np.ndarray) else {}))
        for one, found in zip(everyone, reliability, strict=True)
    ]
    described = pd.concat(places, ignore_index=True)
    described = described.astype({"voxel": "category"} if described.voxel.dtype.kind == "O" else {})
    widths = np.array([len(table) for table in places])
    rows = np.concatenate(
        [np.tile(own, n_sets) for own in np.split(np.arange(len(described)), np.cumsum(widths)[:-1])]
    )
    scores = {
        name: np.concatenate([one.voxels[name][models] for one in everyone], axis=None)
        for name in everyone[0].voxels
    }
    return repeated(encoders, widths.repeat(n_sets), **described.take(rows).reset_index(drop=True), **scores)


def _against_ceiling(r2: pd.Series, reliability: pd.Series) -> dict[str, pd.Series]:
    """From means over voxels. Variances add where correlations do not, so a perfect model has 1 in any mix."""
    known = reliability.where(reliability > 0)
    return {"ceiling": np.sqrt(known), "r_normalised": np.sqrt(r2.clip(lower=0) / known)}


def encode_tables(
    part: Part,
    everyone: list[Encoders],
    reliability: list[Reliability],
    *,
    reference: Reference,
    pool_tasks: Sequence[str],
    permuted: bool,
    seed: int,
) -> dict[str, pd.DataFrame]:
    metrics = [name for name in everyone[0].voxels if name != "alpha"]
    scored, models = part.scored(metrics, permuted=permuted), ~are_controls(part.labels)
    tables = score_tables(scored, reference, pool_tasks, seed, merits=part.by_pair["merit"])
    recordings = [one.recording for one in everyone]
    bounds = scored.recordings.assign(
        reliability=[
            np.nan if found is None else float(np.mean(found * one.reduced.weights.astype(float)))
            for found, one in zip(reliability, recordings, strict=True)
        ],
        agreement=agreements(recordings, len(part.stimuli)),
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
        "voxels": _voxels(everyone, encoders, models, reliability),
        "participants": part.recordings.merge(bounds.assign(ceiling=ceilings).drop(columns="reliability")),
    }
