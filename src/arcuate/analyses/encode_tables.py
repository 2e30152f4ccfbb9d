"""The tables of an encoding analysis."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from arcuate.analyses.ceilings import agreements, ceiling
from arcuate.analyses.encode import Encoders
from arcuate.analyses.inference import cells_of
from arcuate.analyses.parts import Part, repeated
from arcuate.analyses.references import Reference, candidates, nearest
from arcuate.analyses.representations import are_controls
from arcuate.analyses.score_tables import score_tables
from arcuate.errors import InputError
from arcuate.numerics.arrays import FloatArray


def unique_bases(labels: pd.DataFrame, beyond: Reference) -> dict[int, tuple[int, ...]]:
    """For each representation, those that its unique variance goes beyond: the controls, or another model."""
    controls = are_controls(labels)
    models = labels[~controls]
    if beyond is None:
        return {}
    if isinstance(beyond, str) and beyond == "controls":
        if not controls.any():
            raise InputError(
                'beyond="controls" needs controls, and they need the texts. Give --stimuli and --controls.'
            )
        return dict.fromkeys(models.index, tuple(np.flatnonzero(controls)))
    others = nearest(models, candidates(models, beyond))
    bases: dict[int, tuple[int, ...]] = {
        number: (other,) for number, other in zip(models.index, others, strict=True) if number != other
    }
    if not bases:
        raise InputError(
            f'Nothing is left to go beyond "{beyond}". Add another model, or pass --beyond controls.'
        )
    return bases


def _voxels(
    everyone: list[Encoders], encoders: pd.DataFrame, models: np.ndarray, reliability: list[FloatArray | None]
) -> pd.DataFrame:
    n_sets = models.sum()
    places = [
        one.recording.voxels.assign(**({} if found is None else {"reliability": found}))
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


def encode_tables(
    part: Part,
    everyone: list[Encoders],
    reliabilities_of: Callable[[str], FloatArray | None],
    *,
    reference: Reference,
    permuted: bool,
    seed: int,
) -> dict[str, pd.DataFrame]:
    scored, models = part.scored(list(everyone[0].voxels)[:-1], permuted=permuted), ~are_controls(part.labels)
    tables = score_tables(scored, reference, seed, merits=part.by_pair["merit"])
    recordings = [one.recording for one in everyone]
    whole = {name: reliabilities_of(name) for name in part.recordings.participant.unique()}
    reliability = [
        None if (found := whole[one.label["participant"]]) is None else found[one.voxels.index]
        for one in recordings
    ]
    bounds = scored.recordings.assign(
        ceiling=[np.nan if found is None else ceiling(found) for found in reliability],
        agreement=agreements(recordings, len(part.stimuli)),
    )
    scores = (
        tables["scores"]
        .assign(share_highest_alpha=part.by_pair["share_highest_alpha"][:, models].ravel())
        .merge(bounds)
    )
    encoders = scores.filter([*scored.recordings, *part.labels])
    # A participant's own ceiling can be near zero, so the summary divides means, not the other way round.
    keys = list(cells_of(encoders.drop(columns="participant"))[0])
    measured = scores.assign(r_normalised=scores.r.where(scores.ceiling.notna()))
    means = measured.groupby(keys, dropna=False, sort=False)[["ceiling", "r_normalised", "agreement"]].mean()
    summary = tables["summary"].merge(
        means.assign(r_normalised=means.r_normalised / means.ceiling).reset_index()
    )
    return tables | {
        "scores": scores.assign(r_normalised=scores.r / scores.ceiling),
        "summary": summary,
        "voxels": _voxels(everyone, encoders, models, reliability),
        "participants": part.recordings.merge(bounds),
    }
