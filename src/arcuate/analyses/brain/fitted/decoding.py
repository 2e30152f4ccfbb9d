"""A decoder's vectors for new responses, and the candidates that lie nearest to them."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import xarray as xr

from arcuate.analyses.brain.arranging import arranged
from arcuate.analyses.brain.fitted.new_responses import SAME_VOXELS, as_in_training, maps_for, places_in
from arcuate.analyses.brain.fitted.new_texts import as_rows, features_of
from arcuate.analyses.brain.fitted.options import Running
from arcuate.analyses.brain.labels import row_coords
from arcuate.analyses.brain.linear import VALUES_AT_ONCE, LinearMap
from arcuate.analyses.inputs import Inputs
from arcuate.analyses.representations import shared_stimuli
from arcuate.data.brain import as_brain
from arcuate.data.labelled import OF_THE_RECORDING, stimuli_of
from arcuate.data.stimuli import row_ids
from arcuate.errors import InputError, check_count
from arcuate.numerics.arrays import FloatArray, slices
from arcuate.numerics.gram import unit_rows

if TYPE_CHECKING:
    from arcuate.analyses.brain.fitted import Decoder

MOST_ROWS = 50_000_000


def decoded_vectors(responses: xr.DataArray, fitted: LinearMap, name: str) -> FloatArray:
    """Shape (n_rows, n_units), with NaN for a row that lacks any of the model's voxels."""
    places = places_in(responses, fitted.columns, name)
    if n_absent := (places < 0).sum():
        raise InputError(
            f'"{name}" lacks {n_absent:,} of the {len(places):,} voxels that the decoder reads, and it needs them all. '
            f"{SAME_VOXELS} Or train on the voxels that both have."
        )
    is_whole = np.array_equal(places, np.arange(responses.shape[1]))
    values = responses.values if is_whole else responses.values[:, places]
    if not (complete := np.isfinite(values).all(axis=1)).any():
        raise InputError(
            f'Every response of "{name}" has a missing value in a voxel that the decoder reads. Train on the voxels '
            "that both data sets have."
        )
    with np.errstate(invalid="ignore"):
        return np.where(complete[:, None], fitted(values), np.nan)


def decoded(decoder: Decoder, responses: Any, participant: str | None) -> dict[str, xr.DataArray]:
    brain = as_brain(responses)
    options, stimuli = as_in_training(decoder.recipe, brain), shared_stimuli(None, brain)
    if stimuli is None:
        stimuli = pd.DataFrame(index=row_ids(len(brain.matrix(next(iter(brain))))))
    brain, found = arranged(Inputs(stimuli=stimuli, brain=brain), options).brain, {}
    for name, fitted in maps_for(brain, decoder.maps, participant).items():
        matrix = brain.matrix(name)
        coords = row_coords(stimuli_of(matrix.drop_vars(list(OF_THE_RECORDING), errors="ignore")))
        vectors = decoded_vectors(matrix, fitted, name)
        found[name] = xr.DataArray(vectors, coords | decoder.recipe.unit_coords, ("stimulus", "unit"))
        found[name].attrs["decoder"] = next(
            key for key, linear_map in decoder.maps.items() if linear_map is fitted
        )
    return found


def as_fitted(vectors: np.ndarray, fitted: LinearMap) -> FloatArray:
    """Less the training mean, and scaled as in the fit, which is where `decode` takes its cosines."""
    return (vectors - fitted.baseline) / fitted.scales


def _rows_of(array: xr.DataArray) -> pd.DataFrame:
    table = stimuli_of(array)
    table = pd.DataFrame(index=row_ids(len(array))) if table is None else table.filter(["text"])
    return table.reset_index()


def ranked_candidates(
    decoder: Decoder, predictions: Mapping[str, xr.DataArray], texts: Any, top: int | None, running: Running
) -> pd.DataFrame:
    if top is not None:
        check_count("count", top, 1)
    features = as_rows(features_of(texts, decoder.recipe, running), decoder.recipe)
    candidates = _rows_of(features).rename(columns={"stimulus": "candidate_id", "text": "candidate"})
    count, parts = min(top or len(candidates), len(candidates)), []
    if (n_rows := count * sum(map(len, predictions.values()))) > MOST_ROWS:
        raise InputError(
            f"That would be {n_rows:,} rows. Keep only the nearest candidates, as with --count=10."
        )
    for name, array in predictions.items():
        fitted, responses = decoder.maps[array.attrs["decoder"]], _rows_of(array)
        seen, known = (
            np.flatnonzero(~np.isnan(array.values[:, 0])),
            unit_rows(as_fitted(features.values, fitted)),
        )
        for rows in (seen[part] for part in slices(len(seen), VALUES_AT_ONCE // len(known) + 1)):
            cosines = unit_rows(as_fitted(array.values[rows], fitted)) @ known.T
            order = np.argsort(-cosines, axis=1, kind="stable")[:, :count]
            sides = [responses.iloc[rows.repeat(count)], candidates.iloc[order.ravel()]]
            part = pd.concat([side.reset_index(drop=True) for side in sides], axis=1)
            ranks, nearest = np.tile(np.arange(count), len(rows)), np.take_along_axis(cosines, order, axis=1)
            parts.append(part.assign(participant=name, rank=ranks, cosine=nearest.ravel()))
    names = ["participant", "stimulus", "text", "rank", "candidate_id", "candidate", "cosine"]
    table = pd.concat(parts, ignore_index=True).filter(names)
    table.attrs["n_texts"] = len(candidates)
    return table
