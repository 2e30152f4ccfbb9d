"""Which representation each one is compared with."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from arcuate.data.labelled import select_rows
from arcuate.errors import InputError, check_choice

Reference = str | Sequence[str] | Mapping[str, Any] | None


def candidates(cells: pd.DataFrame, reference: Reference) -> pd.DataFrame:
    """The rows that `reference` names: a model, or conditions such as ``layer=0``; by default step 0."""
    if reference is None:
        starts = cells["step"].eq(0).fillna(False) if "step" in cells else pd.Series(False, cells.index)
        return cells[starts if starts.any() else cells.model == cells.model.iloc[0]]
    if not isinstance(reference, Mapping):
        words = [reference] if isinstance(reference, str) else reference
        models = set(cells.model)
        reference = dict(
            ("model", word) if word in models or "=" not in word else word.split("=", 1) for word in words
        )
    for name, value in reference.items():
        check_choice("The reference's column", name, list(cells.columns))
        check_choice(f"The reference's {name}", str(value), list(cells[name].dropna().astype(str).unique()))
    try:
        return select_rows(cells, reference)
    except InputError:
        raise InputError(f"No features have all of {dict(reference)}. Name another reference.") from None


def nearest(cells: pd.DataFrame, among: pd.DataFrame) -> np.ndarray:
    """For each cell, the index of the row of `among` that differs from it least.

    That is the same model before fine-tuning if there is one, with the same pooling and other labels where it
    has them, at the nearest relative depth. A cell without layers meets the deepest.
    """
    distance = np.zeros((len(cells), len(among)))
    for name in cells.columns.difference(["layer", "depth", "step"]):
        codes = pd.Series(pd.factorize(cells[name])[0], cells.index)
        distance += 2 * np.not_equal.outer(codes.to_numpy(), codes[among.index].to_numpy())
    if "layer" in cells:
        order = cells["layer"] if cells["layer"].dtype.kind in "iuf" else cells.groupby("model").cumcount()
        depth = (order.astype(float) / order.astype(float).groupby(cells.model).transform("max")).fillna(1.0)
        depth = cells["depth"].fillna(depth) if "depth" in cells else depth
        distance += np.abs(np.subtract.outer(depth.to_numpy(), depth[among.index].to_numpy()))
    if "step" in cells:
        distance += 1e-6 * among["step"].astype(float).fillna(0).rank(pct=True).to_numpy()
    return among.index.to_numpy()[distance.argmin(axis=1)]
