"""From scores per stimulus to means, intervals, permutation p-values and comparisons."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from arcuate.analyses.references import Reference, candidates, nearest
from arcuate.numerics.arrays import FloatArray, IntArray
from arcuate.numerics.intervals import (
    Estimate,
    bootstrap_interval,
    crossed_noise,
    estimate,
    group_deviations,
    mean_of_seen,
    sampling_noise,
)
from arcuate.numerics.permutation import holm, permutation_p

UNDERSTANDING_TASKS = ("sst2", "mnli", "qqp", "squad2")
POOLED_TASKS = "understanding tasks, pooled"


def cells_of(labels: pd.DataFrame) -> tuple[pd.DataFrame, list[IntArray]]:
    """The distinct labels apart from `run`, and for each the rows of `labels` that are its runs."""
    cells = labels.drop(columns=["run", "seed"], errors="ignore")
    codes = cells.groupby(list(cells), dropna=False, sort=False).ngroup().to_numpy()
    runs = [np.flatnonzero(codes == code) for code in range(codes.max() + 1)]
    return cells.iloc[[rows[0] for rows in runs]].reset_index(drop=True), runs


@dataclass(frozen=True)
class StimulusScores:
    """What each stimulus adds to each score, so that a score is their mean.

    Attributes
    ----------
    recordings : DataFrame
        `participant`, and `region` if any.
    labels : DataFrame
        The representations.
    values : dict of metric to array of shape (n_recordings, n_representations, n_stimuli)
        NaN for a stimulus that was not seen. The first metric is the headline, and higher is better in it.
    groups : array of shape (n_stimuli,)
    overlap : float
        See `crossed_noise`.
    null : array of shape (n_permutations, n_recordings, n_representations), or None
        The headline score under each permutation.
    pool_runs : bool
        Whether to add Gauthier and Levy's statistics, which take each participant and run as one sample.
    """

    recordings: pd.DataFrame
    labels: pd.DataFrame
    values: dict[str, FloatArray]
    groups: IntArray
    overlap: float = 1.0
    null: FloatArray | None = None
    pool_runs: bool = False
    chance: dict[str, FloatArray] = field(default_factory=dict)  # each (n_recordings, n_representations)

    @cached_property
    def means(self) -> dict[str, FloatArray]:
        """Each metric with shape (n_recordings, n_representations)."""
        return {metric: mean_of_seen(values) for metric, values in self.values.items()}

    @cached_property
    def cells(self) -> tuple[pd.DataFrame, list[IntArray]]:
        return cells_of(self.labels)

    def regions(self) -> Iterator[tuple[dict[str, str], IntArray]]:
        """Each region's label and recordings."""
        if "region" not in self.recordings:
            yield {}, np.arange(len(self.recordings))
            return
        for region in self.recordings.region.unique():
            yield {"region": region}, np.flatnonzero(self.recordings.region == region)

    @cached_property
    def _deviations(self) -> dict[str, FloatArray]:
        """Each metric's `group_deviations`, with shape (n_recordings, n_representations, n_groups)."""
        seen = np.any([~np.isnan(values).all(axis=(0, 1)) for values in self.values.values()], axis=0)
        present = np.isin(np.unique(self.groups), self.groups[seen])
        return {
            metric: np.stack([group_deviations(one, self.groups)[:, present] for one in values])
            for metric, values in self.values.items()
        }

    @cached_property
    def _models(self) -> list[str]:
        return self.cells[0].model.tolist()

    def estimate(self, metric: str, people: IntArray, terms: Sequence[tuple[float, int]]) -> Estimate:
        """A weighted sum of cells' scores. One model's cells share their runs; other models' are independent."""
        by_model: dict[str, Any] = {}
        deviations: Any = 0
        for weight, cell in terms:
            model, runs = self._models[cell], self.cells[1][cell]
            by_model[model] = by_model.get(model, 0) + weight * self.pooled(metric, people, cell)
            deviations = deviations + weight * self._deviations[metric][people[:, None], runs].mean(axis=1)
        means = np.sum([scores.mean(axis=1) for scores in by_model.values()], axis=0)
        run_noises = [sampling_noise(scores.mean(axis=0)) for scores in by_model.values()]
        return estimate(float(means.mean()), [*crossed_noise(means, deviations, self.overlap), *run_noises])

    def pooled(self, metric: str, people: IntArray, cell: int) -> FloatArray:
        """A cell's scores, with shape (n_participants, n_runs)."""
        return self.means[metric][people[:, None], self.cells[1][cell]]


def score_table(scored: StimulusScores) -> pd.DataFrame:
    """A row for each recording and representation."""
    columns = {metric: means.ravel() for metric, means in scored.means.items()}
    columns |= {f"chance_{metric}": levels.ravel() for metric, levels in scored.chance.items()}
    if scored.null is not None:
        columns["p"] = _p(scored.null, next(iter(scored.means.values()))).ravel()
    return scored.recordings.merge(scored.labels, how="cross").assign(**columns)


def _p(null: FloatArray, observed: FloatArray) -> FloatArray:
    return permutation_p(null, observed) if len(null) else np.full(observed.shape, np.nan)


def summary_table(scored: StimulusScores, seed: int) -> pd.DataFrame:
    """A row for each region and cell: the mean over participants and runs, with its interval."""
    cells, runs = scored.cells
    headline = next(iter(scored.means))
    tables, nulls = [], []
    for region, people in scored.regions():
        columns: dict[str, Any] = {"n_participants": len(people), "n_runs": [len(rows) for rows in runs]}
        for metric in scored.values:
            found = [scored.estimate(metric, people, [(1, cell)]) for cell in cells.index]
            columns[metric] = [one.mean for one in found]
            columns[f"{metric}_low"] = [one.low for one in found]
            columns[f"{metric}_high"] = [one.high for one in found]
            if metric in scored.chance:
                columns[f"chance_{metric}"] = [
                    scored.chance[metric][np.ix_(people, rows)].mean() for rows in runs
                ]
            if scored.pool_runs:
                ends = [
                    bootstrap_interval(scored.pooled(metric, people, cell).ravel(), seed)
                    for cell in cells.index
                ]
                columns[f"{metric}_paper_low"], columns[f"{metric}_paper_high"] = np.transpose(ends)
        tables.append(_labelled(region, cells, pd.DataFrame(columns)))
        if scored.null is not None:
            over_people = scored.null[:, people].mean(axis=1)
            nulls += [over_people[:, rows].mean(axis=1) for rows in runs]
    summary = pd.concat(tables, ignore_index=True)
    if nulls:
        null, observed = np.transpose(nulls), summary[headline].to_numpy()
        summary["p"] = _p(null, observed)
        summary["p_familywise"] = _p(np.fmax.reduce(null, axis=1, keepdims=True), observed)
    return summary


def _labelled(region: dict[str, str], *parts: pd.DataFrame) -> pd.DataFrame:
    table = pd.concat([part.reset_index(drop=True) for part in parts], axis=1)
    return table.assign(**region)[[*region, *table.columns]]


def _difference(
    scored: StimulusScores, metric: str, people: IntArray, pairs: list[tuple[int, int]]
) -> dict[str, Any]:
    """The mean, over `pairs`, of one cell's score less another's."""
    share = 1 / len(pairs)
    terms = [term for cell, other in pairs for term in [(share, cell), (-share, other)]]
    row = {"metric": metric, "n_runs": sum(len(scored.cells[1][cell]) for cell, _ in pairs)}
    row |= asdict(scored.estimate(metric, people, terms))
    if scored.pool_runs:
        changes = [
            scored.pooled(metric, people, cell)
            - scored.pooled(metric, people, other).mean(axis=1, keepdims=True)
            for cell, other in pairs
        ]
        samples = np.concatenate(changes, axis=None)
        test = estimate(float(samples.mean()), [sampling_noise(samples)])
        row |= {"paper_t": test.t, "paper_df": test.df, "paper_p": test.p}
    return row


def _differences(
    scored: StimulusScores, labels: pd.DataFrame, contrasts: list[list[tuple[int, int]]]
) -> pd.DataFrame:
    """A row for each region, metric and contrast, with Holm's correction within each metric."""
    if not contrasts:
        return pd.DataFrame(
            columns=[*labels, "reference", "metric", "difference", "low", "high", "p", "p_holm"]
        )
    cells = scored.cells[0]
    others = cells.iloc[[pairs[0][1] for pairs in contrasts]].drop(
        columns=["depth", "task", "pretrained"], errors="ignore"
    )
    others = others.add_prefix("reference_").rename(columns={"reference_model": "reference"})
    tables = [
        _labelled(
            region,
            labels,
            others,
            pd.DataFrame([_difference(scored, metric, people, pairs) for pairs in contrasts]),
        )
        for region, people in scored.regions()
        for metric in scored.values
    ]
    table = pd.concat(tables, ignore_index=True).rename(columns={"mean": "difference"})
    corrected = table.groupby("metric").p.transform(lambda p: holm(p.to_numpy()))
    table.insert(table.columns.get_loc("p") + 1, "p_holm", corrected)
    return table


def comparison_table(scored: StimulusScores, reference: Reference) -> pd.DataFrame:
    """Each cell less its reference."""
    cells = scored.cells[0]
    pairs = [pair for pair in enumerate(nearest(cells, candidates(cells, reference))) if pair[0] != pair[1]]
    return _differences(scored, cells.iloc[[cell for cell, _ in pairs]], [[pair] for pair in pairs])


def task_table(scored: StimulusScores) -> pd.DataFrame:
    """Each fine-tuned model's last step against its step 0 and against every model that was not fine-tuned.

    The understanding tasks are also pooled, against step 0.
    """
    cells = scored.cells[0]
    steps = cells["step"].astype(float) if "step" in cells else pd.Series(np.nan, cells.index)
    finals = (steps > 0) & (steps == steps.groupby(cells.model).transform("max"))
    starts = cells[steps == 0]
    others = [starts, *(model for _, model in cells[steps.isna()].groupby("model", sort=False))]
    matches = [nearest(cells, other) for other in others if len(other) and finals.any()]
    contrasts = [[(cell, match[cell])] for match in matches for cell in cells.index[finals]]
    labels = [cells.iloc[[pairs[0][0] for pairs in contrasts]]]
    understanding = cells[finals & cells.get("task", cells.model).isin(UNDERSTANDING_TASKS)]
    alike = list(cells.columns.difference(["model", "task"]))
    for _, tasks in understanding.groupby(alike, dropna=False, sort=False) if len(starts) else []:
        if len(tasks) > 1:
            contrasts.append([(cell, matches[0][cell]) for cell in tasks.index])
            labels.append(
                tasks.iloc[:1].assign(**dict.fromkeys({"model", "task"} & set(cells), POOLED_TASKS))
            )
    return _differences(scored, pd.concat(labels), contrasts)
