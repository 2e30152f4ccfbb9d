"""Names and figures for tables whose rows are representations: models, with their layers, heads and ablations."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from arcuate.data.labelled import INTACT
from arcuate.results.scores import short_names

LAYER_AXIS = "Layer (0: embeddings)"


def model_names(table: pd.DataFrame) -> dict[str, str]:
    return short_names(list(table.model.unique()))


def place_of(row: Mapping[Any, Any], labels: Sequence[str]) -> str:
    """``layer 8, head 3``, from those of the labels that the row has."""
    parts = []
    for name in labels:
        if not pd.isna(value := row.get(name)):
            spelt = {
                "pooling": f"{value} pooling",
                "ablated": "intact" if value == INTACT else f"without {value}",
            }
            parts.append(spelt.get(name, f"{name} {value}"))
    return ", ".join(parts)


def varying(table: pd.DataFrame, labels: Sequence[str]) -> list[str]:
    """The labels of which some model has several values."""
    candidates = [name for name in labels if name not in ("model", "depth") and name in table]
    return [name for name in candidates if table.groupby("model")[name].nunique().max() > 1]


def draw_heads(axes: Axes, grid: pd.DataFrame, label: str, **colouring: Any) -> None:
    """`grid` has layers as its index and heads as its columns."""
    layers, heads = (np.arange(numbers.min(), numbers.max() + 1) for numbers in (grid.index, grid.columns))
    values = grid.reindex(index=layers, columns=heads).to_numpy(dtype=float)
    mesh = axes.pcolormesh(heads, layers, values, shading="nearest", **colouring)
    axes.set(xlabel="Head", ylabel="Layer")
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_locator(MaxNLocator(6, integer=True, min_n_ticks=1))
    axes.figure.colorbar(mesh, ax=axes, label=label)
