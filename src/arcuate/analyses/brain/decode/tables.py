"""The tables of a decoding analysis."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from arcuate.analyses.brain.decode.fit import METRICS
from arcuate.analyses.brain.parts import Part, repeated
from arcuate.analyses.brain.protocols import Protocol
from arcuate.analyses.brain.score_tables import score_tables, summary_table
from arcuate.analyses.brain.splitting import UNSEEN
from arcuate.analyses.references import Reference
from arcuate.analyses.representations import are_controls, are_final


def _penalties(part: Part, places: np.ndarray, decoders: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The penalty of every outer fold; and for each decoder the median, and the share at each end of the grid."""
    grids, n_sets = part.by_recording["alphas"], places.shape[1]
    first_stimuli = [
        np.unique(fold, return_index=True)[1][int(UNSEEN in fold) :] for fold in part.by_recording["fold"]
    ]
    by_fold = [own[:, stimuli] for own, stimuli in zip(places, first_stimuli, strict=True)]
    chosen, n_folds = np.concatenate(by_fold, axis=None), part.recordings.n_folds.to_numpy().repeat(n_sets)
    table = repeated(
        decoders,
        n_folds,
        fold=np.concatenate([np.arange(count) for count in n_folds]),
        alpha=np.concatenate([grid[own] for grid, own in zip(grids, by_fold, strict=True)], axis=None),
        lowest=(chosen == 0) & (grids.shape[1] > 1),
        highest=(chosen == grids.shape[1] - 1) & (grids.shape[1] > 1),
    )
    return table, table.groupby(np.arange(len(decoders)).repeat(n_folds)).agg(
        alpha=("alpha", "median"),
        share_lowest_alpha=("lowest", "mean"),
        share_highest_alpha=("highest", "mean"),
    )


def _ranks(part: Part, models: np.ndarray, decoders: pd.DataFrame) -> pd.DataFrame:
    ranks = part.by_pair["rank"][:, models]
    seen = ~np.isnan(ranks)
    return repeated(
        decoders,
        seen.sum(axis=2).ravel(),
        stimulus=pd.Categorical.from_codes(np.nonzero(seen)[2], part.stimuli.index),
        fold=np.broadcast_to(part.by_recording["fold"][:, None], seen.shape)[seen],
        rank=ranks[seen],
        pairwise_accuracy=part.by_pair["pairwise_accuracy"][:, models][seen],
    )


def _beyond_controls(part: Part, seed: int) -> pd.DataFrame:
    """A summary of how well each model's last layer and step is decoded with the controls regressed out."""
    controls = are_controls(part.labels)
    if not controls.any():
        return pd.DataFrame()
    scored = part.scored(["pairwise_accuracy"], permuted=False)
    remainders = replace(scored, values={"pairwise_accuracy": part.by_pair["beyond_controls"]})
    return summary_table(remainders.select(are_final(part.labels) & ~controls), seed)


def decode_tables(
    part: Part,
    *,
    protocol: Protocol,
    reference: Reference,
    pool_tasks: Sequence[str],
    permuted: bool,
    seed: int,
) -> dict[str, pd.DataFrame]:
    scored, models = (
        part.scored(METRICS, permuted=permuted, pool_runs=protocol.pools_runs),
        ~are_controls(part.labels),
    )
    tables = score_tables(scored, reference, pool_tasks, seed)
    scores = tables["scores"]
    decoders = scores.filter([*scored.recordings, *part.labels])
    penalties, by_decoder = _penalties(part, part.by_pair["alpha"][:, models], decoders)
    scores = scores.join(by_decoder).assign(
        n_stimuli=part.recordings.n_stimuli.to_numpy().repeat(models.sum())
    )
    if protocol.components:
        scores["variance_kept"] = part.by_pair["variance_kept"][:, models].ravel()
    return tables | {
        "scores": scores,
        "beyond_controls": _beyond_controls(part, seed),
        "ranks": _ranks(part, models, decoders),
        "penalties": penalties,
        "participants": part.recordings,
        "stimuli": part.stimuli.reset_index(),
    }
