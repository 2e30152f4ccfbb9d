"""The tables of a decoding analysis."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from arcuate.analyses.brain.arranging import arranged
from arcuate.analyses.brain.beyond import bases_of, read_beyond
from arcuate.analyses.brain.decode.examples import example_table
from arcuate.analyses.brain.decode.fit import METRICS, fit
from arcuate.analyses.brain.decode.options import DecodeOptions
from arcuate.analyses.brain.maps.tables import with_map_tables
from arcuate.analyses.brain.parts import Part, joined, repeated
from arcuate.analyses.brain.protocols import PROTOCOLS
from arcuate.analyses.brain.score_tables import score_tables, summary_table
from arcuate.analyses.brain.shuffling import with_shuffled
from arcuate.analyses.brain.splitting import UNSEEN
from arcuate.analyses.inputs import Inputs
from arcuate.analyses.representations import are_controls, are_final
from arcuate.analyses.steps import Cell, Summary


def _penalties(part: Part, places: np.ndarray, decoders: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The penalty of every outer fold; and for each decoder the median, and the share at each end of the grid."""
    grids, n_sets = part.by_recording["alphas"], places.shape[1]
    first_stimuli = [
        np.unique(fold, return_index=True)[1][int(UNSEEN in fold) :] for fold in part.by_recording["fold"]
    ]
    by_fold = [of_recording[:, stimuli] for of_recording, stimuli in zip(places, first_stimuli, strict=True)]
    chosen, n_folds = np.concatenate(by_fold, axis=None), part.recordings.n_folds.to_numpy().repeat(n_sets)
    table = repeated(
        decoders,
        n_folds,
        fold=np.concatenate([np.arange(count) for count in n_folds]),
        alpha=np.concatenate([grid[folds] for grid, folds in zip(grids, by_fold, strict=True)], axis=None),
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


def _are_regressed_out(labels: pd.DataFrame, options: DecodeOptions) -> np.ndarray:
    """Which of the models' representations the others must go beyond. They are themselves decoded whole."""
    is_model = ~are_controls(labels)
    beyond = read_beyond(options.beyond, list(labels.model[is_model].unique()))
    if not beyond.references:
        return np.zeros(len(labels), dtype=bool)
    return is_model & ~labels.index.isin(list(bases_of(labels, beyond)))


def _models_decoded_whole(labels: pd.DataFrame, options: DecodeOptions, *, at_best_layers: bool) -> list[str]:
    """Those whose reported score is not for a remainder, in spite of `beyond`."""
    reported = at_best_layers | are_final(labels)
    is_whole = (
        pd.Series(_are_regressed_out(labels, options), labels.index)[reported].groupby(labels.model).all()
    )
    return list(is_whole.index[is_whole])


def summarise(cells: Mapping[Cell, Any], inputs: Inputs, options: DecodeOptions) -> Summary:
    inputs = arranged(inputs, options)
    part = joined(cells, inputs, options)
    tables = with_shuffled(_tables(part, options), inputs, options, _analyse, keep_bases=True)
    facts = part.facts(part.recordings.groups.iloc[0]) | {
        "covariates_kept": float(part.by_pair["covariates_kept"].min()),
        "decoded_whole": _models_decoded_whole(part.labels, options, at_best_layers=len(tables["best"]) > 0),
    }
    summary = Summary(tables | part.for_comparing(METRICS), facts)
    return with_map_tables(summary, part, inputs, options, METRICS[:1])


def _analyse(inputs: Inputs, options: DecodeOptions) -> dict[str, pd.DataFrame]:
    return _tables(joined(dict(fit(inputs, options)), inputs, options), options)


def _tables(part: Part, options: DecodeOptions) -> dict[str, pd.DataFrame]:
    protocol, models = PROTOCOLS[options.protocol], ~are_controls(part.labels)
    scored = part.scored(METRICS, permuted=options.permutations > 0, pool_runs=protocol.pools_runs)
    tables = score_tables(scored, options, passed_over=_are_regressed_out(part.labels, options))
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
        "beyond_controls": _beyond_controls(part, options.seed),
        "ranks": _ranks(part, models, decoders),
        "examples": example_table(part, models, decoders),
        "penalties": penalties,
        "participants": part.recordings,
        "stimuli": part.stimuli.reset_index(),
    }
