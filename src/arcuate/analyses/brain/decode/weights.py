"""Decoders that are fitted to all rows, with the penalty chosen as in the nested analysis."""

from dataclasses import replace
from functools import reduce
from itertools import groupby
from typing import Any

import numpy as np
from numpy.typing import NDArray

from arcuate.analyses.brain.cells import Block
from arcuate.analyses.brain.decode.fit import TARGETS_BYTES
from arcuate.analyses.brain.decode.targets import prepared
from arcuate.analyses.brain.linear import LinearMap, Trained, unit_scales, whole_fold
from arcuate.analyses.brain.memory import check_ridge, check_weights
from arcuate.analyses.brain.method import Method
from arcuate.analyses.brain.recordings import ReducedRecording
from arcuate.analyses.brain.splitting import Split
from arcuate.errors import InputError
from arcuate.numerics.arrays import FloatArray
from arcuate.numerics.decoding import TargetSets, chosen_penalty
from arcuate.numerics.gram import Screening, centred_factor, centred_units, column_chunks, screen
from arcuate.numerics.ridge.choice import Sets, Shapes, ridge_for_sets
from arcuate.numerics.ridge.kernels import KernelRidge
from arcuate.numerics.ridge.refits import ridge_weights
from arcuate.progress import progress_bar


def _usable(responses: NDArray[Any], screening: Screening) -> NDArray[Any]:
    is_whole = screening.usable.all() and len(screening.rows) == len(responses)
    return responses if is_whole else responses[np.ix_(screening.rows, screening.usable)]


def _penalty(predictors: FloatArray, vectors: NDArray[Any], split: Split, method: Method) -> float:
    grid = method.penalties(predictors)
    if len(grid) == 1:
        return float(grid[0])
    sets = Sets(
        count=1, n_units=vectors.shape[1], n_ranked=0, weighed_apart=False, bytes_at_once=TARGETS_BYTES
    )
    ridge = ridge_for_sets(
        method.move(predictors), [whole_fold(split)], grid, sets, intercept=True, components=None
    )
    by_kernel = isinstance(ridge, KernelRidge)
    targets = prepared(vectors, None, split, method, kernel=by_kernel, columns=not by_kernel).targets
    return float(grid[chosen_penalty(ridge, TargetSets([targets], method.move))])


def _weights(
    responses: NDArray[Any], centre: FloatArray, vectors: NDArray[Any], split: Split, method: Method
) -> tuple[FloatArray, float]:
    """Shape (n_voxels, n_units), onto the units as they were fitted; and the penalty."""
    shapes = Shapes.of(
        (len(responses), min(responses.shape)), [whole_fold(split)], 1, vectors.shape[1], width=2
    )
    check_ridge(f"Training on {responses.shape[1]:,} voxels", shapes, 16 * vectors.shape[1])
    check_weights(vectors.shape[1], responses.shape[1])
    screening = Screening(np.arange(len(responses)), np.ones(responses.shape[1], dtype=bool), 0, 0)
    factor = split.detrended(centred_factor(responses, screening))
    alpha = _penalty(factor, vectors, split, method)
    targets = split.centred(centred_units(vectors, standardize=method.options.standardize))
    if responses.shape[1] <= len(responses):
        return ridge_weights(factor, targets, np.full(targets.shape[1], alpha)).astype(np.float32), alpha
    # The factor stood in for the voxels, and gives the same weights on the rows.
    dual = split.detrended(np.linalg.solve(factor @ factor.T + alpha * np.eye(len(factor)), targets))
    dual, weights = dual.astype(np.float32), np.empty((responses.shape[1], targets.shape[1]), np.float32)
    for chunk in column_chunks(*responses.shape):
        np.matmul((responses[:, chunk] - centre[chunk]).astype(np.float32).T, dual, out=weights[chunk])
    return weights, alpha


def _decoder(recordings: list[ReducedRecording[NDArray[Any]]], block: Block, method: Method) -> Trained:
    """All of a participant's regions and lags make one decoder, on the rows that all of them have."""
    first, name = recordings[0], recordings[0].label["participant"]
    places = np.concatenate([recording.voxels.index for recording in recordings])
    columns = block.reader.columns[name]
    rows, responses = reduce(np.intersect1d, [recording.rows for recording in recordings]), first.reduced
    if len(recordings) > 1:
        responses = np.hstack([recording.reduced[np.isin(recording.rows, rows)] for recording in recordings])
        usable = np.flatnonzero(screen(responses).usable)
        order = usable[columns.arrangement(places[usable])]
        if not len(order):
            raise InputError(f'No row or voxel of "{name}" is usable in every region and lag. Choose fewer.')
        responses, places = responses[:, order], places[order]
    split, vectors = method.split(replace(first, rows=rows)), block.representations.vectors(0)[rows]
    centre = responses.mean(axis=0, dtype=float)
    scales = unit_scales(vectors, standardize=method.options.standardize)
    weights, alpha = _weights(responses, centre, vectors, split, method)
    weights *= scales
    fitted = LinearMap(
        columns=columns.taken(places),
        centre=centre,
        weights=weights,
        baseline=vectors.mean(axis=0, dtype=float),
        alphas=np.array([alpha]),
        scales=scales,
        regions=np.full(len(places), ""),
    )
    counts = {
        key: sum(recording.counts[key] for recording in recordings)
        for key in ("n_voxels_missing", "n_voxels_constant")
    }
    counts |= {"n_stimuli": len(rows), "n_voxels": len(places)}
    counts["n_stimuli_unseen"] = len(block.representations.stimuli) - len(rows)
    return Trained([fitted], [{"participant": name} | first.counts | counts | split.facts])


def train_decoders(block: Block, method: Method) -> dict[str, Trained]:
    """For the block's first representation. A participant who has none of the regions is absent."""
    found, recordings = {}, block.recordings(_usable, with_voxels=True)
    with progress_bar("Training", len(block.participants)) as advance:
        for name, theirs in groupby(recordings, lambda recording: recording.label["participant"]):
            found[name] = _decoder(list(theirs), block, method)
            advance(1)
    return found
