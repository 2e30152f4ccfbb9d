"""What is kept of each run of a fine-tuning, and the runs as one result."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import pandas as pd
import xarray as xr

from arcuate.analyses.finetune.options import FinetuneOptions
from arcuate.analyses.steps import Cell, Summary
from arcuate.data.hashes import table_hash
from arcuate.data.labelled import stimuli_of

if TYPE_CHECKING:
    from arcuate.analyses.inputs import Inputs


@dataclass(frozen=True)
class Run:
    curves: pd.DataFrame
    probes: pd.DataFrame
    features: list[xr.DataArray]  # for each set of stimuli that was followed
    facts: dict[str, Any]


def one_run(
    run: int, training: dict[str, list[float]], readings: dict[Any, dict[int, Any]], facts: dict[str, Any]
) -> Run:
    scores = pd.DataFrame.from_dict(readings.pop("scores", {}), orient="index")
    curves = pd.DataFrame(training).join(scores).rename_axis("step").reset_index()
    curves.insert(0, "run", run)
    probes = pd.DataFrame()
    if probed := readings.pop("probes", None):
        by_step = {(facts["task"], run, step): table for step, table in probed.items()}
        probes = pd.concat(by_step, names=["task", "run", "step"]).droplevel(-1).reset_index()
    return Run(curves, probes, [_stacked("step", readings.pop(number)) for number in sorted(readings)], facts)


def summarise(cells: Mapping[Cell, Run], inputs: Inputs, options: FinetuneOptions) -> Summary:
    """The features are those of the first set of stimuli. They have the dimension `run` if several were asked for."""
    runs, features = list(cells.values()), None
    facts: dict[str, Any] = runs[-1].facts | {"precision": _precision_of(cells)}
    pretrained = inputs.models[0]
    if runs[-1].features:
        by_run = {cell.run: run.features[0] for cell, run in cells.items()}
        features = _stacked("run", by_run) if options.runs > 1 else runs[-1].features[0]
        features = features.assign_coords(model=facts["task"], task=facts["task"], pretrained=pretrained.name)
        features = features.assign_attrs(source=pretrained.source)
        stimuli = {
            "count": features.sizes["stimulus"],
            "sha256": table_hash(stimuli_of(features)),
            "layers": features.layer.values.ravel().tolist(),
            "poolings": features.pooling.values.ravel().tolist(),
            "note": features.attrs.get("note", ""),
        }
        facts = facts | {"inputs": facts["inputs"] | {"stimuli": stimuli}}
    curves, probes = (
        pd.concat([getattr(run, name) for run in runs], ignore_index=True) for name in ("curves", "probes")
    )
    return Summary({"curves": curves, "probes": probes, "features": features}, facts)


def _precision_of(cells: Mapping[Cell, Run]) -> str:
    """Such as "float32". The nodes of a cluster may differ: "bfloat16 (runs 1, 3) and float32 (run 2)"."""
    runs: dict[str, list[str]] = {}
    for cell, run in cells.items():
        runs.setdefault(run.facts["precision"], []).append(str(cell.run))
    if len(runs) == 1:
        return next(iter(runs))
    return " and ".join(
        f"{precision} ({'run' if len(numbers) == 1 else 'runs'} {', '.join(numbers)})"
        for precision, numbers in runs.items()
    )


def _stacked(dimension: str, arrays: Mapping[Any, xr.DataArray]) -> xr.DataArray:
    labels = pd.Index(list(arrays), name=dimension)
    return xr.concat(list(arrays.values()), labels, coords="minimal", compat="override", join="override")
