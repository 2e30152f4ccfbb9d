"""The role index: whether vectors follow who did what to whom, or the order of the words."""

import numpy as np
import pandas as pd

from arcuate.analyses.designs.options import Shuffling
from arcuate.analyses.designs.tests import long_frame, paired_columns
from arcuate.analyses.pairs.items import Items
from arcuate.analyses.pairs.scores import Mask, corrected_p, fisher_z, mean_tests, scores_with_gaps
from arcuate.numerics.arrays import FloatArray

# Weights on z(A, P), z(A′, P′), z(A, P′) and z(A′, P).
ROLE_WEIGHTS = np.array([[0.5, 0.5, -0.5, -0.5]])
SWEPT = ["layer", "depth", "head", "step", "ablated"]


def role_scores(cosines: FloatArray, eligible: Mask, items: Items) -> dict[str, FloatArray]:
    """For each construction, the items' indices, of shape (n_items, 1, n_representations).

    `cosines` has shape (n_items, n_conditions, n_conditions, n_representations).
    """
    if items.roles is None:
        return {}
    active, swap, passive, passive_swap = items.roles.conditions
    crossed = cosines[:, [active, swap, active, swap], [passive, passive_swap, passive_swap, passive]]
    scores = scores_with_gaps(fisher_z(crossed), ROLE_WEIGHTS)
    return {
        construction: np.where((eligible & members[:, None])[:, None], scores, np.nan)
        for construction, members in items.roles.by_construction.items()
    }


def role_table(
    construction: str, scores: FloatArray, labels: pd.DataFrame, items: Items, shuffling: Shuffling
) -> pd.DataFrame:
    """`p` is for each representation alone. In a sweep, `p_familywise` is corrected over its layers and steps."""
    test = mean_tests(scores, items)
    discount = test.discount
    columns = paired_columns(test, corrected_p(scores, discount, shuffling)) | {"n_items": test.n_items}
    unswept = list(labels.columns.drop(SWEPT, errors="ignore"))
    sweeps = labels.groupby(unswept, dropna=False, sort=False).indices.values()
    if len(sweeps) < len(labels):
        familywise = np.array(columns["p"])
        for numbers in (numbers for numbers in sweeps if len(numbers) > 1):
            over_sweep = corrected_p(scores[..., numbers].mT, discount[:, numbers].T, shuffling).T
            # The two may flip different sets of items, and a correction never lowers p.
            familywise[:, numbers] = np.maximum(over_sweep, familywise[:, numbers])
        columns["p_familywise"] = familywise
    table = long_frame(len(labels), {"construction": [construction]}, columns)
    return table.dropna(subset="n_items").astype({"n_items": int}).rename(columns={"estimate": "role_index"})
