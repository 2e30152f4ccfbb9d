"""An encoder's predictions, by voxel and by region."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import xarray as xr

from arcuate.analyses.brain.fitted.new_texts import as_rows, batches_of
from arcuate.analyses.brain.fitted.options import Running
from arcuate.analyses.brain.labels import Columns, row_coords
from arcuate.analyses.brain.linear import LinearMap
from arcuate.data.labelled import stimuli_of
from arcuate.errors import check_choice
from arcuate.memory import check_memory

if TYPE_CHECKING:
    from arcuate.analyses.brain.fitted import Encoder

#: The one region of responses that have none.
WHOLE = "all"


def means_by(labels: pd.DataFrame, fitted: LinearMap) -> LinearMap:
    """The map onto the mean of the outputs that share a row of `labels`, in order of appearance."""
    members = list(labels.groupby(list(labels), sort=False).indices.values())
    members.sort(key=lambda columns: columns[0])
    distinct = labels.iloc[[columns[0] for columns in members]].reset_index(drop=True)
    return replace(
        fitted,
        columns=Columns(distinct, {}, len(distinct)),
        weights=np.stack([fitted.weights[:, columns].mean(axis=1) for columns in members], axis=1),
        baseline=np.array([fitted.baseline[columns].mean() for columns in members]),
    )


def by_region(fitted: LinearMap) -> LinearMap:
    """Each of its `voxel`s is a region."""
    regions = np.where(fitted.regions == "", WHOLE, fitted.regions)
    return means_by(fitted.columns.labels.filter(["lag"]).assign(voxel=regions), fitted)


def predicted(encoder: Encoder, texts: Any, by: str, running: Running) -> dict[str, xr.DataArray]:
    check_choice("by", by, ["voxel", "region"])
    maps = {
        name: by_region(linear_map) if by == "region" else linear_map
        for name, linear_map in encoder.maps.items()
    }
    parts: dict[str, list[np.ndarray]] = {name: [] for name in maps}
    tables, n_rows, n_columns = [], 0, sum(len(linear_map.baseline) for linear_map in maps.values())
    for batch in batches_of(texts, encoder.recipe, running):
        rows = as_rows(batch, encoder.recipe)
        n_rows += len(rows)
        check_memory(
            f"Predicting {n_columns:,} values for each row",
            lambda count: 4 * n_columns * count,
            n_rows,
            "rows",
            "Pass --by=region, give fewer texts at a time",
        )
        tables.append(stimuli_of(rows))
        for name, linear_map in maps.items():
            parts[name].append(linear_map(rows.values))
    coords, found = row_coords(None if tables[0] is None else pd.concat(tables)), {}
    for name, linear_map in maps.items():
        first, *others = parts.pop(name)
        values = np.concatenate([first, *others]) if others else first
        found[name] = linear_map.columns.labelled(values, "stimulus", coords).rename(
            {"voxel": by} if by != "voxel" else {}
        )
    return found
