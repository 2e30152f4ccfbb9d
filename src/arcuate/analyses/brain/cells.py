"""The fitting of some participants by some models, as cells that hold numbers and no names."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from arcuate.analyses.brain.arranging import arranged, timing_account
from arcuate.analyses.brain.beyond import bases_of, read_beyond
from arcuate.analyses.brain.controls import check_controls
from arcuate.analyses.brain.grouping import find_grouping
from arcuate.analyses.brain.held_out import given_folds
from arcuate.analyses.brain.options import BrainOptions, RegressionOptions
from arcuate.analyses.brain.order import Order, Ordering, exchanges
from arcuate.analyses.brain.recordings import Reader, Reduce, Reduced, ReducedRecording, Sites
from arcuate.analyses.inputs import Inputs
from arcuate.analyses.references import candidates, conditions
from arcuate.analyses.representations import in_order
from arcuate.analyses.steps import Cell
from arcuate.data.account import groups_account
from arcuate.data.columns import are_words, is_running
from arcuate.data.lags import in_seconds
from arcuate.data.stories.times import overlapping_words
from arcuate.errors import InputError, check_choice
from arcuate.numerics.arrays import IntArray
from arcuate.options import as_names, without


@dataclass(frozen=True)
class Scored:
    """One recording's numbers.

    Attributes
    ----------
    facts
        Its row in the table of participants.
    arrays, details
        What depends on the recording alone: arrays of one shape for all recordings, and anything else.
    scores, voxels
        Arrays with a row for each representation. Those of `voxels` have a column for each voxel.
    sites, null_maps
        Where there are `voxels`: which those are; and with permutations, `VoxelNulls.maps`.
    """

    facts: dict[str, Any]
    arrays: dict[str, NDArray[Any]]
    scores: dict[str, NDArray[Any]]
    voxels: dict[str, NDArray[Any]] = field(default_factory=dict)
    details: Any = None
    sites: Sites | None = None
    null_maps: list[NDArray[Any] | None] = field(default_factory=list)

    def of_rows(self, rows: IntArray) -> "Scored":
        scores, voxels = (
            {name: values[rows] for name, values in part.items()} for part in (self.scores, self.voxels)
        )
        return Scored(
            {}, {}, scores, voxels, null_maps=[self.null_maps[row] for row in rows if self.null_maps]
        )


def _overlap(inputs: Inputs, lags: NDArray[Any] | None) -> int:
    timing = inputs.brain.attrs.get("timing", {})
    if lags is None or not are_words(inputs.stimuli):
        return int(timing.get("least_gap", 0))
    return overlapping_words(inputs.stimuli, np.ptp(in_seconds(lags)) + timing.get("window", 0))


def ordering_of(inputs: Inputs, options: BrainOptions) -> Ordering:
    inputs = arranged(inputs, options)
    return Ordering(
        grouping=find_grouping(inputs.stimuli, options.groups),
        shuffle=options.ignores_order,
        table_is_shuffled=bool(inputs.brain.attrs.get("shuffle")),
        centred_runs=bool(inputs.brain.attrs.get("centred_runs")),
        gap=options.gap,
        overlap=partial(_overlap, inputs),
        given_folds=given_folds(inputs.stimuli, options.test, options.cv)
        if isinstance(options, RegressionOptions)
        else None,
    )


def check_names(inputs: Inputs, options: BrainOptions) -> list[str]:
    """Refuse options that name a model, control or column that there is not, and give the account of the groups."""
    conditions(options.reference, list(inputs.outlines))
    if tasks := as_names(options.pool_tasks):
        labels = in_order(inputs.outlines, inputs.stimuli).labels
        steps = labels.get("step", np.nan) + np.zeros(len(labels))
        if len(tasks) < 2 or not (steps == 0).any() or not (steps > 0).any():
            raise InputError(
                "--pool-tasks needs two or more fine-tuned models, with step 0 and a later one. Name them, or leave "
                "it out."
            )
        for name in tasks:
            check_choice("pool_tasks", name, list(labels.model[steps > 0].unique()))
    check_controls(inputs, options)
    inputs = arranged(inputs, options)
    if (
        options.shuffle
        and is_running(inputs.stimuli)
        and not find_grouping(inputs.stimuli, options.groups).name
    ):
        raise InputError(
            "--shuffle would deal single words or samples into folds, each beside its neighbours, which inflates the "
            "scores. Leave it out, or name whole --groups to deal."
        )
    return [*timing_account(inputs), groups_account(inputs.stimuli, options.groups)] if inputs.brain else []


class Block:
    """The participants and representations that cover the cells wanted.

    Attributes
    ----------
    representations
        Those of the cells, the controls, and whatever they must go beyond.
    wanted
        The numbers of the representations that are to be fitted.
    bases
        For each that must go beyond others, those.
    """

    def __init__(self, inputs: Inputs, options: BrainOptions) -> None:
        inputs = arranged(inputs, options)
        self.inputs, self.options, self.ordering = inputs, options, ordering_of(inputs, options)
        columns = [None, *inputs.outlines]
        self.participants = [
            name for name in inputs.brain if any(inputs.wants(Cell(name, column)) for column in columns)
        ]
        fitted = [
            column
            for column in columns
            if any(inputs.wants(Cell(name, column)) for name in self.participants)
        ]
        described = [model for model in inputs.outlines if inputs.wants(Cell(None, model))]
        models = inputs.features([*filter(None, fitted), *described, *options.linked_models(inputs)])
        self.representations = models.extended(inputs.controls)
        labels, is_control = self.representations.labels, self.representations.controls
        self._rows: dict[str | None, IntArray] = {
            model: np.flatnonzero(labels.model == model) for model in filter(None, fitted)
        }
        self._rows |= {None: np.flatnonzero(is_control)} if None in fitted else {}
        self.wanted = sorted(number for rows in self._rows.values() for number in rows.tolist())
        self.bases = bases_of(labels, read_beyond(options.bases, list(inputs.outlines)))
        if len(models.arrays) == len(inputs.outlines):
            self._check_labels()
        self._facts = self.representations.check_and_hash()
        self.reader = Reader(inputs.brain, self.representations, self.ordering, options)

    def _check_labels(self) -> None:
        candidates(self.representations.labels[~self.representations.controls], self.options.reference)
        if self.options.bases and not self.bases:
            raise InputError(
                "--beyond names every model, so none is left to go beyond them. Add another model, or pass "
                "--beyond=controls."
            )

    def recordings(
        self, reduce: Reduce[Reduced], *, with_voxels: bool = False
    ) -> Iterator[ReducedRecording[Reduced]]:
        return self.reader.recordings(self.participants, reduce, with_voxels=with_voxels)

    def exchanges(self, orders: Iterable[Order] | None = None) -> IntArray:
        """The permutations of all participants. `orders` are those of the block's own, if they have been read."""
        if not self.options.links_participants:
            orders = []
        elif orders is None or len(self.participants) < len(self.inputs.brain):
            orders = (
                recording.order for recording in self.reader.recordings(self.inputs.brain, lambda *_: None)
            )
        everyone = list(orders) or [self.ordering.of_table()]
        return exchanges(self.ordering.grouping, everyone, self.options.permutations, self.options.seed)

    def cells(self, fitted: Iterable[Scored]) -> Iterator[tuple[Cell, Any]]:
        """Each participant's cells as soon as all their recordings are fitted, and then those of the features."""
        waiting: dict[str, list[Scored]] = {name: [] for name in self.participants}
        for scored in fitted:
            name = scored.facts["participant"]
            waiting[name].append(scored)
            if len(waiting[name]) == self.reader.n_recordings[name]:
                yield from self._of_participant(name, waiting.pop(name))
        for name in waiting:  # who have none of the regions
            yield from self._of_participant(name, [])
        yield Cell(), {name: self._described(name) for name in self.inputs.controls}
        for model in self.representations.models:
            yield Cell(None, model), self._described(model)

    def _described(self, model: str) -> tuple[xr.DataArray, dict[str, Any]]:
        return self.representations.arrays[model].isel(unit=[]), self._facts[model]

    def _of_participant(self, name: str, recordings: list[Scored]) -> Iterator[tuple[Cell, Any]]:
        for model, rows in self._rows.items():
            numbers: Any = [scored.of_rows(rows) for scored in recordings]
            if model is None:
                numbers = [
                    replace(
                        whole,
                        facts=without(whole.facts, ["participant"]),
                        scores=part.scores,
                        voxels=part.voxels,
                        null_maps=part.null_maps,
                    )
                    for whole, part in zip(recordings, numbers, strict=True)
                ]
                numbers = numbers, self.reader.regions[name], self.reader.samples[name]
            yield Cell(name, model), numbers
