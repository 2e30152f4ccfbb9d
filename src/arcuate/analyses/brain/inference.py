"""Scores per stimulus, from which means and differences get intervals that count every source of noise."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from arcuate.numerics.arrays import FloatArray, IntArray
from arcuate.numerics.intervals import (
    Estimate,
    Noise,
    crossed_noise,
    estimate,
    group_deviations,
    loadings,
    mean_of_seen,
    sampling_noise,
    stimulus_noise,
)

#: What tells one participant's recordings apart.
SITE = ("region", "lag")


def by_site(recordings: pd.DataFrame) -> Iterator[tuple[dict[str, Any], IntArray]]:
    """Each region and lag, with its recordings."""
    if not (sites := recordings.filter(SITE)).shape[1]:
        return iter([({}, np.arange(len(recordings)))])
    labels, members = distinct_rows(sites, without=[])
    return zip(labels.to_dict("records"), members, strict=True)


def distinct_rows(labels: pd.DataFrame, without: Sequence[str]) -> tuple[pd.DataFrame, list[IntArray]]:
    """The distinct labels once some columns are dropped, and for each the rows of `labels` that have it."""
    kept = labels.drop(columns=list(without), errors="ignore")
    codes = kept.groupby(list(kept), dropna=False, sort=False).ngroup().to_numpy()
    members: list[IntArray] = [np.flatnonzero(codes == code) for code in range(codes.max() + 1)]
    return kept.iloc[[rows[0] for rows in members]].reset_index(drop=True), members


def cells_of(labels: pd.DataFrame) -> tuple[pd.DataFrame, list[IntArray]]:
    """A cell is a representation with all its runs."""
    return distinct_rows(labels, without=["run", "seed"])


@dataclass(frozen=True)
class Contrast:
    """A score, or a difference of scores, with what each participant and group of stimuli adds to it."""

    means: FloatArray  # (n_participants,)
    deviations: FloatArray  # (n_participants, n_groups)
    run_noises: list[Noise]
    overlap: float

    @cached_property
    def _crossed(self) -> list[Noise]:
        return crossed_noise(self.means, self.deviations, self.overlap)

    def less(self, levels: FloatArray) -> "Contrast":
        return replace(self, means=self.means - levels)

    def estimate(self) -> Estimate:
        """About people and stimuli in general."""
        return estimate(float(self.means.mean()), [*self._crossed, *self.run_noises])

    def in_these_participants(self) -> Estimate:
        """About these participants' mean, on stimuli in general."""
        noise = stimulus_noise(self.deviations, self.overlap)
        return estimate(float(self.means.mean()), [noise, *self.run_noises])

    def loadings(self) -> FloatArray:
        """Shape (n_participants + n_groups,), for `max_t`."""
        total = sum(noise.variance for noise in [*self._crossed, *self.run_noises])
        # A single participant or group deviates from nothing, so its weights are zero whatever the noise.
        by_participant = loadings(self.means - self.means.mean(), self._crossed[0], total)
        return np.concatenate(
            [by_participant, loadings(self.deviations.mean(axis=0), self._crossed[-1], total)]
        )


@dataclass(frozen=True)
class StimulusScores:
    """What each stimulus adds to each score, so that a score is their mean.

    Attributes
    ----------
    recordings : DataFrame
        `participant`, and `region` and `lag` if any.
    labels : DataFrame
        The representations.
    values : dict of metric to array of shape (n_recordings, n_representations, n_stimuli)
        NaN for a stimulus that was not seen. The first metric is the headline, and higher is better in it.
    groups : array of shape (n_stimuli,)
        The sets of stimuli that count as independent.
    overlap : float
        See `crossed_noise`.
    null : array of shape (n_permutations, n_recordings, n_representations), or None
        The headline score under each permutation.
    pool_runs : bool
        As `Protocol.pools_runs`.
    selection : array of shape (n_recordings, n_representations), or None
        The `selection_factor` of scores that were picked for doing well on these very stimuli.
    """

    recordings: pd.DataFrame
    labels: pd.DataFrame
    values: dict[str, FloatArray]
    groups: IntArray
    overlap: float = 1.0
    null: FloatArray | None = None
    pool_runs: bool = False
    selection: FloatArray | None = None
    chance: dict[str, FloatArray] = field(default_factory=dict)  # each (n_recordings, n_representations)

    @cached_property
    def means(self) -> dict[str, FloatArray]:
        """Each metric with shape (n_recordings, n_representations)."""
        return {metric: mean_of_seen(values) for metric, values in self.values.items()}

    @cached_property
    def cells(self) -> tuple[pd.DataFrame, list[IntArray]]:
        return cells_of(self.labels)

    def select(self, chosen: NDArray[np.bool_]) -> "StimulusScores":
        """Some of the representations, without the labels that none of them has."""
        if chosen.all():
            return self
        return replace(
            self,
            labels=self.labels[chosen]
            .dropna(axis=1, how="all")
            .drop(columns="control", errors="ignore")
            .reset_index(drop=True),
            values={metric: values[:, chosen] for metric, values in self.values.items()},
            chance={metric: levels[:, chosen] for metric, levels in self.chance.items()},
            null=None if self.null is None else self.null[..., chosen],
            selection=None if self.selection is None else self.selection[:, chosen],
        )

    def sites(self) -> Iterator[tuple[dict[str, Any], IntArray]]:
        return by_site(self.recordings)

    @cached_property
    def deviations(self) -> dict[str, FloatArray]:
        """Each metric's `group_deviations`, with shape (n_recordings, n_representations, n_groups)."""
        seen = np.any([~np.isnan(values).all(axis=(0, 1)) for values in self.values.values()], axis=0)
        present = np.isin(np.unique(self.groups), self.groups[seen])
        return {
            metric: np.stack([group_deviations(recording, self.groups)[:, present] for recording in values])
            for metric, values in self.values.items()
        }

    @cached_property
    def _models(self) -> list[str]:
        return self.cells[0].model.tolist()

    def contrast(self, metric: str, people: IntArray, terms: Sequence[tuple[float, int]]) -> Contrast:
        """A weighted sum of cells' scores. One model's cells share their runs; other models' are independent."""
        by_model: dict[str, Any] = {}
        deviations: Any = 0
        for weight, cell in terms:
            model, runs = self._models[cell], self.cells[1][cell]
            by_model[model] = by_model.get(model, 0) + weight * self.pooled(metric, people, cell)
            deviations = deviations + weight * self.deviations[metric][people[:, None], runs].mean(axis=1)
        means = np.sum([scores.mean(axis=1) for scores in by_model.values()], axis=0)
        run_noises = [sampling_noise(scores.mean(axis=0)) for scores in by_model.values()]
        overlap = self.overlap
        if self.selection is not None:
            overlap *= max(self.selection[people[:, None], self.cells[1][cell]].max() for _, cell in terms)
        return Contrast(means, deviations, run_noises, overlap)

    def pooled(self, metric: str, people: IntArray, cell: int) -> FloatArray:
        """A cell's scores, with shape (n_participants, n_runs)."""
        return self.means[metric][people[:, None], self.cells[1][cell]]
