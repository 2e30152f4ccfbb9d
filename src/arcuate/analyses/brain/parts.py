"""All cells of an analysis as one set of scores, before any averaging, with their names put on."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import NDArray

from arcuate.analyses.brain.cells import Scored
from arcuate.analyses.brain.copies import check_no_copy
from arcuate.analyses.brain.inference import SITE, StimulusScores
from arcuate.analyses.brain.options import BrainOptions
from arcuate.analyses.brain.order import shared_stretches
from arcuate.analyses.brain.recordings import NO_REGION, Sites, check_regions, recording_hashes
from arcuate.analyses.inputs import Inputs
from arcuate.analyses.representations import are_controls, exact_stimuli, in_order, stimuli_facts
from arcuate.analyses.steps import Cell
from arcuate.data.columns import are_words, is_running
from arcuate.data.hashes import text_hashes
from arcuate.data.spellings import comparable

FOLD_FACTS = ("n_groups", "n_folds", "n_inner_folds", "n_withheld", "splits_groups", "splits_identical_texts")


@dataclass(frozen=True)
class Part:
    """All recordings by all representations.

    Attributes
    ----------
    recordings : DataFrame
        `participant`, `region` if any, and what was used, left out and split.
    labels, stimuli : DataFrame
        As in `Representations`.
    by_recording : dict of arrays of shape (n_recordings, ...)
    by_pair : dict of arrays of shape (n_recordings, n_representations, ...)
        Each metric by stimulus, `chance_<metric>`, and `null` by permutation.
    voxels, details, sites, null_maps : lists with an entry for each recording
        As in `Scored`.
    features : dict
        What the provenance says of each model's.
    timing : dict
        And of delays, lags and averaging.
    """

    recordings: pd.DataFrame
    labels: pd.DataFrame
    stimuli: pd.DataFrame
    by_recording: dict[str, NDArray[Any]]
    by_pair: dict[str, NDArray[Any]]
    voxels: list[dict[str, NDArray[Any]]]
    details: list[Any]
    sites: list[Sites | None]
    null_maps: list[list[NDArray[Any] | None]]
    features: dict[str, Any]
    timing: dict[str, Any]

    def scored(self, metrics: Sequence[str], *, permuted: bool, pool_runs: bool = False) -> StimulusScores:
        own_groups = self.by_recording["own_group"]
        groups = own_groups[0] if (own_groups == own_groups[0]).all() else self.by_recording["group"][0]
        n_folds = self.recordings.n_folds.min() if "n_folds" in self.recordings else None
        return StimulusScores(
            self.recordings.filter(["participant", *SITE]),
            self.labels,
            {metric: self.by_pair[metric] for metric in metrics},
            shared_stretches(groups, self.by_recording["place"][0], self.recordings.reach.tolist()),
            # Folds train on each other's stimuli, so their scores are not independent (Nadeau & Bengio, 2003).
            overlap=1 + n_folds / (n_folds - 1) if n_folds and n_folds > 1 else 1,
            null=self.by_pair["null"].transpose(2, 0, 1) if permuted else None,
            pool_runs=pool_runs,
            chance={metric: self.by_pair[f"chance_{metric}"] for metric in metrics},
        )

    def for_comparing(self, metrics: Sequence[str]) -> dict[str, Any]:
        """A result's field `stimulus_scores`."""
        scored, models = self.scored(metrics, permuted=False), ~are_controls(self.labels)
        arrays: dict[str, Any] = {
            metric: values[:, models].astype(np.float32) for metric, values in scored.values.items()
        }
        arrays |= {"groups": scored.groups, "overlap": np.array([scored.overlap], float)}
        arrays["ids"] = text_hashes(self.stimuli.index)
        if "text" in self.stimuli:
            arrays["texts"] = text_hashes(comparable(self.stimuli.text))
        if "fold" in self.by_recording:
            arrays["folds"] = self.by_recording["fold"].astype(np.int32)
        return {"stimulus_scores": {name: np.ascontiguousarray(array) for name, array in arrays.items()}}

    def facts(self, groups: str | None) -> dict[str, Any]:
        """For the provenance. `groups` is the name of those that were kept together."""
        people = self.recordings
        inputs = {"stimuli": stimuli_facts(self.stimuli), "features": self.features}
        return {
            "inputs": inputs | {"brain": {"sha256": recording_hashes(people)}},
            "labels": list(self.labels),
            "timing": self.timing,
            "n_permutations": self.by_pair["null"].shape[-1] if "null" in self.by_pair else 0,
            "grouping": {"groups": groups}
            | {name: people[name].max().item() for name in people.filter(FOLD_FACTS)},
        }


def joined(cells: Mapping[Cell, Any], inputs: Inputs, options: BrainOptions) -> Part:
    recordings, regions, samples = [], set(), {}
    columns: list[
        tuple[Scored, ...]
    ] = []  # for each recording, its numbers of each model and last of the controls
    for name in inputs.brain:
        of_controls, known, samples[name] = cells[Cell(name)]
        check_no_copy(name, samples)
        regions.update(known)
        recordings += [{"participant": name} | scored.facts for scored in of_controls]
        columns += zip(*(cells[Cell(name, model)] for model in inputs.outlines), of_controls, strict=True)
    check_regions(regions, options)
    table = pd.DataFrame(recordings)
    if "region" in table:
        table = table.fillna({"region": NO_REGION, "unusable_regions": ""})
    described = {model: cells[Cell(None, model)] for model in inputs.outlines} | cells[Cell()]
    outlines = {
        model: _renamed(outline, inputs.outlines.get(model)) for model, (outline, _) in described.items()
    }
    stimuli = exact_stimuli([outlines[model] for model in inputs.outlines], inputs.stimuli)
    return Part(
        table,
        in_order({}, stimuli).extended(outlines).labels,
        stimuli,
        {name: np.stack([row[-1].arrays[name] for row in columns]) for name in columns[0][-1].arrays},
        {name: _stacked(name, columns) for name in columns[0][-1].scores},
        [
            {name: np.concatenate([part.voxels[name] for part in row]) for name in row[-1].voxels}
            for row in columns
        ],
        [row[-1].details for row in columns],
        [row[-1].sites for row in columns],
        [[maps for part in row for maps in part.null_maps] for row in columns],
        {model: facts for model, (_, facts) in described.items()},
        inputs.brain.attrs.get("timing", {}) | {"rows": row_kind(stimuli)},
    )


def row_kind(stimuli: pd.DataFrame) -> str:
    return "words" if are_words(stimuli) else "samples" if is_running(stimuli) else "stimuli"


def _stacked(name: str, columns: Sequence[Sequence[Scored]]) -> NDArray[Any]:
    return np.stack([np.concatenate([part.scores[name] for part in row]) for row in columns])


def _renamed(outline: xr.DataArray, current: xr.DataArray | None) -> xr.DataArray:
    """A fine-tuned model's origin goes by the name that it has now."""
    if current is None or "pretrained" not in current.coords or current.pretrained.ndim:
        return outline
    return outline.assign_coords(pretrained=current.pretrained.item())


def repeated(labels: pd.DataFrame, times: NDArray[Any], **columns: object) -> pd.DataFrame:
    """Each row of `labels` so many times, beside new columns. Categories keep a long table small."""
    texts = {
        name: pd.CategoricalDtype(labels[name].dropna().unique())
        for name in labels
        if labels[name].dtype.kind == "O"
    }
    rows = labels.astype(texts).take(np.repeat(np.arange(len(labels)), times))
    return rows.reset_index(drop=True).assign(**columns)
