"""The map of all participants: each voxel's mean over whoever has it, and its tests."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from arcuate.analyses.brain.inference import cells_of, distinct_rows
from arcuate.analyses.brain.maps.listing import FEWEST_TO_FLIP
from arcuate.analyses.brain.options import BrainOptions
from arcuate.analyses.brain.parts import Part, repeated
from arcuate.analyses.brain.recordings import NO_REGION
from arcuate.analyses.references import candidates, nearest
from arcuate.analyses.representations import are_controls, are_final
from arcuate.data.spaces import PLACES
from arcuate.numerics.arrays import FloatArray, IntArray
from arcuate.numerics.map_tests import fdr_p, flipped_map_p, permuted_map_p


def _counts(scores: FloatArray) -> IntArray:
    return np.sum(~np.isnan(scores), axis=0)


def _mean(scores: FloatArray) -> FloatArray:
    counts = _counts(scores)
    return (np.nansum(scores, axis=0) / np.where(counts > 0, counts, np.nan)).astype(np.float32)


class _Group:
    """All recordings' voxels as rows of one table of `places`. `runs` are the rows of one representation's runs."""

    def __init__(self, part: Part) -> None:
        self.part, self.owners = part, pd.factorize(part.recordings.participant)[0]
        of_sites = part.recordings.filter(["region", "lag"]).to_dict("index")
        tables = [sites.names.assign(**of_sites[at]) for at, sites in enumerate(filter(None, part.sites))]
        everyone = pd.concat(tables, ignore_index=True).filter(["region", "lag", *PLACES])
        codes = (
            everyone.groupby([name for name in everyone if name != "region"], sort=False).ngroup().to_numpy()
        )
        self.places = everyone.iloc[np.unique(codes, return_index=True)[1]].reset_index(drop=True)
        if "region" in self.places:
            self.places["region"] = self.places.region.replace("", NO_REGION).fillna(NO_REGION)
        self.rows = np.split(codes, np.cumsum([len(table) for table in tables])[:-1])

    def scores(self, metric: str, runs: IntArray) -> FloatArray:
        """Shape (n_participants, n_places), with NaN where a participant has none."""
        scores = np.full((self.owners.max() + 1, len(self.places)), np.nan, np.float32)
        for owner, rows, voxels in zip(self.owners, self.rows, self.part.voxels, strict=True):
            scores[owner, rows] = voxels[metric][runs].mean(axis=0)
        return scores

    def null(self, runs: IntArray, scores: FloatArray) -> FloatArray | None:
        """The mean map under each permutation, over those who have `scores`; None if those maps were not kept."""
        total, has_score = None, ~np.isnan(scores)
        for owner, rows, maps in zip(self.owners, self.rows, self.part.null_maps, strict=True):
            for run in runs:
                if not maps or (null_maps := maps[run]) is None:
                    return None
                total = (
                    np.zeros((len(self.places), null_maps.shape[1]), np.float32) if total is None else total
                )
                kept = has_score[owner, rows]
                total[rows[kept]] += null_maps if kept.all() else null_maps[kept]
        assert total is not None
        total /= len(runs) * has_score.sum(axis=0, dtype=np.float32).clip(min=1)[:, None]
        return total


def _tests(group: _Group, metrics: Sequence[str], runs: IntArray, chance: float, seed: int) -> dict[str, Any]:
    scores = group.scores(metrics[0], runs) - chance
    if (null := group.null(runs, scores)) is None:
        return {}
    p_values, familywise = permuted_map_p(_mean(scores), null, _counts(scores))
    tests = {
        "p": p_values,
        "p_fdr": fdr_p(p_values),
        "p_familywise": familywise,
        "p_participants": flipped_map_p(scores, seed),
    }
    if "unique_r2" in metrics and len(scores) >= FEWEST_TO_FLIP:
        tests["p_unique"] = np.maximum(familywise, flipped_map_p(group.scores("unique_r2", runs), seed))
    return tests


def _difference(group: _Group, metric: str, runs: IntArray, others: IntArray, seed: int) -> dict[str, Any]:
    """It must stand out both among participants, and from what other stimuli would give."""
    differences = group.scores(metric, runs) - group.scores(metric, others)
    columns = {"difference": _mean(differences)}
    if len(differences) < FEWEST_TO_FLIP:
        return columns
    ours, theirs = group.null(runs, differences), group.null(others, differences)
    if ours is not None and theirs is not None:
        ours -= theirs
        of_stimuli = permuted_map_p(columns["difference"], ours, _counts(differences), two_sided=True)[1]
        columns["p_difference"] = np.maximum(of_stimuli, flipped_map_p(differences, seed, two_sided=True))
    return columns


def _best_layers(group: _Group, metric: str, layers: pd.Series, runs: Sequence[IntArray]) -> dict[str, Any]:
    means = np.stack([_mean(group.scores(metric, layer_runs)) for layer_runs in runs])
    best, highest = np.nan_to_num(means, nan=-np.inf).argmax(axis=0), np.fmax.reduce(means)
    return {"best_layer": np.where(np.isnan(highest), np.nan, layers.to_numpy(dtype=float)[best])}


def group_table(
    part: Part, metrics: Sequence[str], chance: float, options: BrainOptions
) -> tuple[pd.DataFrame, list[dict[str, Any]]]:
    """A row for each place and each model's last layer and step; and each such map's labels with its reference's."""
    group, numbers = _Group(part), np.flatnonzero(~are_controls(part.labels))
    cells, members = cells_of(part.labels.iloc[numbers].drop(columns="control", errors="ignore"))
    runs = [numbers[member] for member in members]
    references = nearest(cells, candidates(cells, options.reference))
    sweeps = {
        int(cell): sweep for sweep in distinct_rows(cells, without=["layer", "depth"])[1] for cell in sweep
    }
    tables, compared = [], []
    for cell in np.flatnonzero(are_final(cells)).tolist():
        scores = {metric: group.scores(metric, runs[cell]) for metric in metrics}
        columns: dict[str, Any] = {"n_participants": _counts(scores[metrics[0]])}
        columns |= {metric: _mean(values) for metric, values in scores.items()}
        columns |= _tests(group, metrics, runs[cell], chance, options.seed)
        if (reference := references[cell]) != cell:
            columns |= _difference(group, metrics[0], runs[cell], runs[reference], options.seed)
            compared.append(
                {name: _plain(cells.iloc[row]) for name, row in [("model", cell), ("reference", reference)]}
            )
        if len(sweep := sweeps[cell]) > 1 and cells.layer.dtype.kind in "iuf":
            columns |= _best_layers(
                group, metrics[0], cells.layer.iloc[sweep], [runs[layer] for layer in sweep]
            )
        tables.append(repeated(cells.iloc[[cell]], np.array([len(group.places)]), **group.places, **columns))
    return pd.concat(tables, ignore_index=True), compared


def _plain(labels: pd.Series) -> dict[str, Any]:
    """As JSON can hold them."""
    values = {str(name): None if pd.isna(value) else value for name, value in labels.items()}
    return {name: value.item() if isinstance(value, np.generic) else value for name, value in values.items()}
