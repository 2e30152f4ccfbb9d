"""How far the highest-scoring model is ahead of each other model and control."""

import numpy as np
import pandas as pd

from arcuate.analyses.brain.inference import StimulusScores
from arcuate.analyses.representations import are_controls, are_final


def lead_table(scored: StimulusScores) -> pd.DataFrame:
    """In each region and lag, the highest model at its last layer and step less every other, in the headline metric.

    The scores themselves pick the leader, so `p_corrected` is Bonferroni's over all that could have been picked:
    the regions and lags, times the pairs of models, or times the models where the other is a control.
    """
    cells, runs = scored.cells
    headline, final, is_control = next(iter(scored.means)), are_final(cells), are_controls(cells)
    models, everything = np.flatnonzero(final & ~is_control), np.flatnonzero(final)
    labels = cells.drop(columns=["depth", "task", "pretrained", "control"], errors="ignore").to_dict(
        "records"
    )
    sites, rows = list(scored.sites()), []
    for site, people in sites:
        means = [scored.means[headline][np.ix_(people, runs[cell])].mean() for cell in models]
        leader = models[np.nan_to_num(means, nan=-np.inf).argmax()]
        for other in everything[everything != leader]:
            contrast = scored.contrast(headline, people, [(1, leader), (-1, other)])
            found = contrast.estimate()
            choices = len(sites) * len(models) * (1 if is_control[other] else (len(models) - 1) / 2)
            rows.append(
                site
                | labels[leader]
                | {
                    "reference" + f"_{name}".removesuffix("_model"): value
                    for name, value in labels[other].items()
                }
                | {
                    "control": is_control[other],
                    "difference": found.mean,
                    "low": found.low,
                    "high": found.high,
                }
                | {"p": found.p, "p_corrected": np.minimum(found.p * choices, 1)}
            )
    return pd.DataFrame(rows)
