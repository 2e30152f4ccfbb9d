"""Each model at its best layer, chosen without looking at the scores that it is then judged by."""

from dataclasses import replace

import numpy as np
import pandas as pd

from arcuate.analyses.brain.inference import StimulusScores, distinct_rows
from arcuate.numerics.arrays import FloatArray
from arcuate.numerics.multiplicity import selection_factor


def others_scores(scored: StimulusScores) -> FloatArray | None:
    """For each recording, the headline score summed over the other participants in its region, if there are any."""
    headline = np.nan_to_num(next(iter(scored.means.values())))
    merits = np.empty_like(headline)
    for _, people in scored.sites():
        if len(people) < 2:
            return None
        merits[people] = headline[people].sum(axis=0) - headline[people]
    return merits[..., None]


def selection_factors(scored: StimulusScores) -> FloatArray:
    """For `StimulusScores.selection`, where `others_scores` chose the layers.

    The other participants saw the same stimuli, so a layer's luck with those helps it to be chosen.
    """
    layers = distinct_rows(scored.labels, without=["layer", "depth"])[1]
    factors = np.empty((len(scored.recordings), len(layers)))
    for _, people in scored.sites():
        shared = next(iter(scored.deviations.values()))[people].mean(axis=0)
        factors[people] = [selection_factor(shared[rows]) for rows in layers]
    return factors


def at_chosen_layers(scored: StimulusScores, merits: FloatArray) -> tuple[StimulusScores, pd.DataFrame]:
    """The scores without their `layer`, and how often each layer was chosen.

    `merits` has shape (n_recordings, n_representations, n_stimuli or 1): each stimulus is scored at the
    layer that has the highest.
    """
    labels, layers = distinct_rows(scored.labels, without=["layer", "depth"])
    picked = np.stack(
        [rows[np.nan_to_num(merits[:, rows], nan=-np.inf).argmax(axis=1)] for rows in layers], axis=1
    )
    values = {metric: np.take_along_axis(values, picked, axis=1) for metric, values in scored.values.items()}
    chance = {
        metric: np.take_along_axis(levels[..., None], picked, axis=1).mean(axis=2)
        for metric, levels in scored.chance.items()
    }
    seen = ~np.isnan(next(iter(values.values())))
    shares = []
    for region, people in scored.sites():
        used = np.broadcast_to(picked, seen.shape)[people][seen[people]]
        share = np.bincount(used, minlength=len(scored.labels)) * len(labels) / max(len(used), 1)
        shares.append(scored.labels.assign(**region, share=share)[share > 0])
    chosen = replace(scored, labels=labels, values=values, chance=chance, null=None)
    return chosen, pd.concat(shares, ignore_index=True).dropna(subset="layer")
