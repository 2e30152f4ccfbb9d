"""Which representation each one is compared with."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from arcuate.analyses.steps import Reference
from arcuate.data.labelled import INTACT
from arcuate.data.selection import select_rows
from arcuate.errors import InputError, check_choice, listed


def model_named(name: object, models: Sequence[str]) -> str | None:
    """A model may be named without its publisher, as reports show it."""
    alike = [model for model in models if model.rsplit("/", 1)[-1] == str(name).rsplit("/", 1)[-1]]
    return str(name) if name in models else alike[0] if len(alike) == 1 else None


def conditions(reference: Reference, models: Sequence[str]) -> dict[str, Any]:
    """A reference as conditions on labels."""
    if isinstance(reference, Mapping):
        found = dict(reference)
    else:
        words = list(dict.fromkeys([reference] if isinstance(reference, str) else reference or []))
        spelled = [word if "=" in word and word not in models else f"model={word}" for word in words]
        found = {name: value for name, _, value in (condition.partition("=") for condition in spelled)}
        if len(found) < len(words):
            raise InputError(
                f"The reference is one thing, and {listed(words)} name several. Keep one of them."
            )
    if "model" in found:
        found["model"] = model_named(found["model"], models) or found["model"]
        check_choice("The reference", found["model"], models)
    return found


def without_layer(reference: Reference, labels: pd.DataFrame) -> Reference:
    found = conditions(reference, list(labels.model.unique()))
    return {name: value for name, value in found.items() if name not in ("layer", "depth")}


def candidates(cells: pd.DataFrame, reference: Reference) -> pd.DataFrame:
    """The rows that `reference` names: a model, or conditions such as ``layer=0``; by default step 0, else intact."""
    wanted = conditions(reference, list(cells.model.unique()))
    if not wanted:
        starts = cells["step"].eq(0).fillna(False) if "step" in cells else pd.Series(False, cells.index)
        if not starts.any() and "ablated" in cells:
            starts = cells["ablated"] == INTACT
        return cells[starts if starts.any() else cells.model == cells.model.iloc[0]]
    for name, value in wanted.items():
        check_choice("The reference's column", name, list(cells.columns))
        check_choice(f"The reference's {name}", str(value), list(cells[name].dropna().astype(str).unique()))
    try:
        return select_rows(cells, wanted)
    except InputError:
        raise InputError(f"No features have all of {wanted}. Name another reference.") from None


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
