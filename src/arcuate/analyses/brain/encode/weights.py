"""Encoders that are fitted to all rows, with each voxel's penalty chosen as in the nested analysis."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from arcuate.analyses.brain.cells import Block
from arcuate.analyses.brain.encode.fit import RESPONSES_BYTES, shared_fit
from arcuate.analyses.brain.encode.voxels import Voxels, standardised_voxels
from arcuate.analyses.brain.linear import LinearMap, Trained, unit_scales, whole_fold
from arcuate.analyses.brain.memory import check_ridge, check_weights
from arcuate.analyses.brain.method import Method
from arcuate.analyses.brain.recordings import ReducedRecording, cohorts
from arcuate.analyses.brain.splitting import Split
from arcuate.errors import InputError
from arcuate.numerics.arrays import FloatArray, IntArray, batched_by_size
from arcuate.numerics.gram import centred_units
from arcuate.numerics.ridge.choice import Shapes, ridge_for_columns
from arcuate.numerics.ridge.refits import ridge_weights
from arcuate.progress import progress_bar


def _fitted(
    vectors: NDArray[Any], responses: FloatArray, split: Split, method: Method
) -> tuple[FloatArray, FloatArray, FloatArray]:
    """The weights on the features as they were given, the prediction at their mean, and the penalties."""
    trained_on, standardize = vectors[split.rows], method.options.standardize
    features = split.centred(centred_units(trained_on, standardize=standardize))
    # With `test`, these are the weights that made the held-out predictions.
    fold = split.folds[0] if method.options.test is not None else whole_fold(split)
    grid, chosen = method.penalties(features), np.zeros(responses.shape[1], dtype=int)
    shapes = Shapes.of(features.shape, [fold], len(grid), responses.shape[1])
    check_ridge(f"Training on {features.shape[1]:,} units", shapes, 8 * features.shape[1])
    check_weights(features.shape[1], responses.shape[1])
    if len(grid) > 1:
        ridge = ridge_for_columns(method.move(features), [fold], grid, n_columns=responses.shape[1])
        chosen = ridge.column_losses(responses)[:, 0].argmin(axis=0)
        del ridge
    if len(fold.left_out):
        features, responses = features[fold.train], responses[fold.train]
    weights, scales = (
        ridge_weights(features, responses, grid[chosen]),
        unit_scales(trained_on, standardize=standardize),
    )
    shift = vectors.mean(axis=0, dtype=float) - trained_on.mean(axis=0, dtype=float)
    offset = shift / scales - features.mean(axis=0)
    baseline = responses.mean(axis=0, dtype=float) + offset.astype(np.float32) @ weights
    weights /= scales[:, None]
    return weights, baseline, grid[chosen]


def _of_cohort(
    members: list[ReducedRecording[Voxels]], matrices: list[NDArray[Any]], method: Method
) -> Iterator[list[tuple[FloatArray, ...]]]:
    """For each member, and in it for each representation: weights, baseline and penalties, in its own units."""
    split, blocks = method.split(members[0]), [member.reduced.values for member in members]
    responses = split.detrended(np.hstack(blocks) if len(blocks) > 1 else blocks[0])
    fits, start = [_fitted(vectors, responses, split, method) for vectors in matrices], 0
    for voxels in (member.reduced for member in members):
        columns = slice(start, start + len(voxels.means))
        start = columns.stop
        for weights, *_ in fits:
            weights[:, columns] *= voxels.spreads
        yield [
            (weights[:, columns], baseline[columns] * voxels.spreads + voxels.means, alphas[columns])
            for weights, baseline, alphas in fits
        ]


def _in_order(blocks: tuple[FloatArray, ...], order: IntArray) -> FloatArray:
    """Side by side, and copied only if they must be."""
    whole = np.concatenate(blocks, axis=-1) if len(blocks) > 1 else blocks[0]
    return whole if np.array_equal(order, np.arange(whole.shape[-1])) else whole.take(order, axis=-1)


def train_encoders(block: Block, method: Method) -> dict[str, Trained]:
    """For every representation of the block but the controls. A participant who has none of the regions is absent."""
    representations = block.representations
    matrices = [
        representations.vectors(number) for number in np.flatnonzero(~representations.controls).tolist()
    ]
    parts: dict[str, list[tuple[dict[str, Any], NDArray[Any], list[tuple[FloatArray, ...]]]]] = {}
    recordings = block.recordings(standardised_voxels, with_voxels=True)
    with progress_bar("Training", len(block.participants)) as advance:
        for batch in batched_by_size(
            recordings, lambda recording: recording.reduced.values.nbytes, RESPONSES_BYTES
        ):
            for members in cohorts(batch, lambda recording: shared_fit(method.split(recording))):
                for recording, fits in zip(members, _of_cohort(members, matrices, method), strict=True):
                    facts = recording.label | recording.counts | method.split(recording).facts
                    parts.setdefault(facts["participant"], []).append(
                        (facts, recording.voxels.index.to_numpy(), fits)
                    )
                    advance(recording.share)
            batch.clear()

    def joined(name: str) -> Trained:
        facts, places, fits = zip(*parts.pop(name), strict=True)
        regions = np.repeat([fact.get("region", "") for fact in facts], list(map(len, places)))
        columns, every = block.reader.columns[name], np.concatenate(places)
        if not len(order := columns.arrangement(every)):
            raise InputError(f'No voxel of "{name}" is usable at every lag. Choose fewer --lags.')
        maps = []
        for number, vectors in enumerate(matrices):
            blocks = zip(*(fit[number] for fit in fits), strict=True)
            weights, baseline, alphas = (_in_order(arrays, order) for arrays in blocks)
            maps.append(
                LinearMap(
                    columns=columns.taken(every[order]),
                    centre=vectors.mean(axis=0, dtype=float),
                    weights=weights,
                    baseline=baseline,
                    alphas=alphas,
                    scales=unit_scales(vectors, standardize=method.options.standardize),
                    regions=regions[order],
                )
            )
        return Trained(maps, list(facts))

    return {name: joined(name) for name in block.participants if name in parts}
