"""How well responses could be predicted at all: from their repetitions, from other participants, or as given."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cache, lru_cache, partial
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from arcuate.analyses.brain.averaging import in_columns_of
from arcuate.analyses.brain.cells import ordering_of
from arcuate.analyses.brain.encode.options import EncodeOptions
from arcuate.analyses.brain.encode.voxels import VoxelFacts, Voxels, prepared_voxels, reduction
from arcuate.analyses.brain.inference import by_site
from arcuate.analyses.brain.method import RELATIVE_ALPHAS, Method
from arcuate.analyses.brain.parts import Part
from arcuate.analyses.brain.recordings import Reader, ReducedRecording
from arcuate.analyses.inputs import Inputs
from arcuate.data.brain import Brain
from arcuate.data.lags import as_columns
from arcuate.data.matching import align, match_rows
from arcuate.data.spellings import ABSENT
from arcuate.errors import InputError, check_choice
from arcuate.numerics.arrays import FloatArray
from arcuate.numerics.encoding import encode_voxels, reliabilities, shared_variance
from arcuate.numerics.gram import centred_units
from arcuate.numerics.resampling import standardised
from arcuate.numerics.ridge.choice import ridge_for_columns

FEWEST_REPEATED = 10
FEWEST_PARTICIPANTS = 3
ESTIMATED = ("repetitions", "participants")

#: The share of variance that a perfect model would explain: in each voxel, in all of a recording's, or unknown.
Reliability = FloatArray | float | None


def read_ceiling(ceiling: Any) -> str | dict[str | None, FloatArray]:
    """The way to estimate ceilings; or the given ones by participant or region, under None if they are for all."""
    if isinstance(ceiling, str) and "=" not in ceiling:
        check_choice("ceiling", ceiling, ESTIMATED)
        return ceiling
    words = [ceiling] if isinstance(ceiling, str) else ceiling
    if isinstance(words, list | tuple) and all(isinstance(word, str) and "=" in word for word in words):
        ceiling = dict(word.rsplit("=", 1) for word in words)
    named = (
        {str(name): value for name, value in ceiling.items()}
        if isinstance(ceiling, Mapping)
        else {None: ceiling}
    )
    try:
        given: dict[Any, FloatArray] = {name: np.asarray(value, dtype=float) for name, value in named.items()}
    except (TypeError, ValueError):
        given = {}
    if not given or any(
        values.ndim > 1 or not (values > 0).any() or (values < 0).any() or (values > 1).any()
        for values in given.values()
    ):
        raise InputError(
            "A ceiling is the r that a perfect model would reach, above 0 and at most 1. Give one number, or one "
            "for each region or participant, as in IFG=0.6. For a reliability, give its square root."
        )
    return given


def reliabilities_of(part: Part, inputs: Inputs, options: EncodeOptions) -> list[Reliability]:
    """For each recording."""
    ceiling = read_ceiling(options.ceiling)
    if not isinstance(ceiling, str):
        return _given_reliabilities(ceiling, inputs.brain, part)
    if ceiling == "participants":
        ordering = ordering_of(inputs, options)
        reader = Reader(inputs.brain, inputs.features([]), ordering, options)
        read = partial(reader.recordings, inputs.brain, reduction(options))
        return _shared_reliabilities(read, len(part.stimuli), Method(options=options, ordering=ordering))
    tested = (
        part.stimuli[(part.by_recording["fold"] >= 0).any(axis=0)]
        if (part.recordings.folds == "given").any()
        else part.stimuli
    )
    whole = cache(lambda participant: _voxel_reliabilities(inputs.brain, participant, tested))
    return [
        None if (found := whole(participant)) is None else found[voxels.columns]
        for participant, voxels in zip(part.recordings.participant, part.details, strict=True)
    ]


def _given_reliabilities(
    given: Mapping[str | None, FloatArray], brain: Brain, part: Part
) -> list[Reliability]:
    """A participant's ceiling comes before a region's. An array has a value for each of a participant's voxels."""
    labels = part.recordings.filter(["participant", "region"]).to_numpy()
    for name in filter(None, given):
        check_choice("ceiling", name, list(dict.fromkeys(labels.ravel())))
    n_voxels = cache(lambda participant: brain.matrix(participant).sizes["voxel"])

    def of_recording(label: Sequence[str], voxels: VoxelFacts) -> Reliability:
        ceiling = next((given[name] for name in [*label, None] if name in given), None)
        if ceiling is None or ceiling.ndim == 0:
            return None if ceiling is None else float(ceiling) ** 2
        if len(ceiling) != n_voxels(label[0]) or np.isnan(ceiling[voxels.columns]).any():
            raise InputError(
                f'The ceiling has {np.isfinite(ceiling).sum():,} values, and "{label[0]}" has '
                f"{n_voxels(label[0]):,} voxels. Give one for each voxel, or one for all."
            )
        return ceiling[voxels.columns] ** 2

    return list(map(of_recording, labels, part.details))


def check_shared_ceiling(n_participants: int) -> None:
    if n_participants < FEWEST_PARTICIPANTS:
        raise InputError(
            f"A ceiling between participants needs {FEWEST_PARTICIPANTS} of them, and the data have "
            f"{n_participants}. Give the ceiling as a number, or leave --ceiling out."
        )


def _shared_reliabilities(
    read: Callable[[], Iterable[ReducedRecording[Voxels]]], n_stimuli: int, method: Method
) -> list[Reliability]:
    """The share of each recording's variance that it has in common with other participants.

    Two halves of the others each predict its voxels, on the analysis's folds, so voxels need not correspond.
    """
    kernels: dict[str, FloatArray] = {}
    for recording in read():
        name, values = recording.label["participant"], recording.reduced.values
        prepared_voxels(recording, method)
        kernel = kernels.setdefault(name, np.zeros((n_stimuli, n_stimuli), dtype=np.float32))
        kernel[np.ix_(recording.rows, recording.rows)] += (values * recording.reduced.weights) @ values.T
    check_shared_ceiling(len(kernels))

    @lru_cache(maxsize=2)
    def axes_of(names: tuple[str, ...]) -> FloatArray:
        total = np.sum([kernels[name] / kernels[name].trace() for name in names], axis=0, dtype=float)
        variances, axes = np.linalg.eigh(total)
        return axes * np.sqrt(np.maximum(variances, 0) * n_stimuli / len(names))

    def of_recording(recording: ReducedRecording[Voxels]) -> float:
        split, voxels = prepared_voxels(recording, method), recording.reduced
        others = tuple(name for name in kernels if name != recording.label["participant"])
        predictions = []
        for half in (others[::2], others[1::2]):
            predictors = split.centred(centred_units(axes_of(half)[recording.rows], standardize=False))
            ridge = ridge_for_columns(
                method.move(predictors), split.folds, RELATIVE_ALPHAS, n_columns=len(voxels.weights)
            )
            predictions.append(encode_voxels(ridge, voxels.values)[0].predictions)
        return shared_variance(voxels.values, predictions[0], predictions[1], voxels.weights, split.folds)

    return [of_recording(recording) for recording in read()]


def _voxel_reliabilities(brain: Brain, participant: str, stimuli: pd.DataFrame) -> FloatArray | None:
    """The reliability of each of the participant's voxels over `stimuli`, if enough of them were repeated."""
    if brain.repetitions(participant).max() < 2:
        return None
    trials = as_columns(brain.presentations(participant))
    ids = trials["stimulus"].values
    if brain.stimuli is not None:
        rows, _ = match_rows(
            brain.stimuli, len(brain.stimuli), stimuli, name="The brain data", missing="drop"
        )
        used = np.isin(ids, brain.stimuli.index[rows[rows != ABSENT]])
        trials, ids = (trials, ids) if used.all() else (trials[used], ids[used])
    codes = pd.factorize(ids)[0]
    return reliabilities(trials.values, codes) if (np.bincount(codes) > 1).sum() >= FEWEST_REPEATED else None


def agreements(part: Part, inputs: Inputs, options: EncodeOptions) -> FloatArray:
    """The mean, over each recording's voxels, of their r with the other participants' mean.

    For running text that is the mean in the same voxel, if all have the same ones. Otherwise it is the region's.
    """
    if part.timing["rows"] != "stimuli" and (by_voxel := _voxel_agreements(inputs, options)) is not None:
        return np.array(
            [
                np.mean(by_voxel[name][voxels.columns] * voxels.weights)
                for name, voxels in zip(part.recordings.participant, part.details, strict=True)
            ]
        )
    means, found = np.stack([voxels.mean for voxels in part.details]), np.full(len(part.details), np.nan)
    for site, members in by_site(part.recordings):
        if "region" in site:
            for place in members:
                ours, others = means[place], means[members[members != place]]
                shared = ~np.isnan(ours) & ~np.isnan(others).all(axis=0)
                if shared.sum() >= FEWEST_REPEATED:
                    theirs = np.nanmean(others[:, shared], axis=0)
                    found[place] = np.mean(ours[shared] * (theirs - theirs.mean())) / (theirs.std() or np.nan)
    return found


def _voxel_agreements(inputs: Inputs, options: EncodeOptions) -> dict[str, FloatArray] | None:
    """For each participant's columns. Everyone is read twice, so that only one need be in memory."""

    def everyone() -> Iterator[tuple[str, xr.DataArray]]:
        for name in inputs.brain:
            responses = align(inputs.brain.matrix(name), inputs.stimuli, name=name, missing=options.missing)
            yield name, responses.copy(data=standardised(responses.values))

    if len(inputs.brain) < 2:
        return None
    first = None
    for _, responses in everyone():
        if first is None:
            first, total, count = (
                responses,
                np.zeros(responses.shape, np.float32),
                np.zeros(responses.shape, np.uint16),
            )
        if (values := in_columns_of(responses, first)) is None:
            return None
        total, count = total + np.nan_to_num(values), count + np.isfinite(values)
    found = {}
    for name, responses in everyone():
        assert first is not None
        sums, counts = (in_columns_of(first.copy(data=whole), responses) for whole in (total, count))
        assert sums is not None
        assert counts is not None
        present, shared = np.nan_to_num(responses.values), np.isfinite(responses.values) & (counts > 1)
        sides = [present * shared, (sums - present) / np.maximum(counts - 1, 1) * shared]
        ours, theirs = (
            (side - side.sum(axis=0) / np.maximum(shared.sum(axis=0), 1)) * shared for side in sides
        )
        spreads = np.linalg.norm(ours, axis=0) * np.linalg.norm(theirs, axis=0)
        found[name] = np.einsum("ij,ij->j", ours, theirs) / np.where(spreads > 0, spreads, np.inf)
    return found
