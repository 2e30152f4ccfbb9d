"""The result of `finetune`, put together run by run."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

from arcuate.results.result import Result

if TYPE_CHECKING:
    import pandas as pd
    import xarray as xr

    from arcuate.results.page import Page


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class FinetuneResult(Result):
    """What `finetune` recorded. Step t is the model after t updates.

    Attributes
    ----------
    curves
        A row for each run and step: the training `loss`, the `learning_rate`, and the task's held-out scores
        at the steps where they were taken.
    probes
        The structural probe's scores for each run, probed step and layer. Empty without `probe_train`.
    features
        The stimuli's vectors, with dimensions ([run,] step, [layer,] [pooling,] stimulus, unit). None without
        stimuli.
    """

    curves: pd.DataFrame
    probes: pd.DataFrame
    features: xr.DataArray | None

    other_files: ClassVar = ("features.nc", "figures/curves.*", "figures/probe*.*")

    def page(self) -> Page:
        from arcuate.analyses.finetune.page import training_page

        return training_page(self.curves, self.probes, self.provenance)

    def write_other_files(self, folder: Path) -> None:
        from arcuate.data.writing import write_features

        if self.features is not None:
            write_features(self.features, folder / "features.nc")


def data_origin(source: Any, split: str) -> dict[str, Any] | None:
    """The name and hash of a task's data, for the provenance."""
    import hashlib

    import pandas as pd

    from arcuate.analyses.representations import table_hash
    from arcuate.data.datasets import dataset_named, locate
    from arcuate.data.text.corpus import corpus_files

    if isinstance(source, pd.DataFrame):
        return {"source": "a table", "sha256": table_hash(source)}
    sources = source if isinstance(source, list | tuple) else [source]
    if not sources or not all(isinstance(one, str | Path) and locate(one, split).exists() for one in sources):
        return None if source is None else {"source": f"a {type(source).__name__}"}
    digest = hashlib.sha256()
    for path in (locate(one, split) for one in sources):
        for name in corpus_files(path) if path.is_dir() else [path]:
            with name.open("rb") as file:
                hashlib.file_digest(file, lambda: digest)
    origin = {"source": ", ".join(map(str, sources)), "sha256": digest.hexdigest()}
    return origin | ({"citation": dataset.citation} if (dataset := dataset_named(sources[0])) else {})


def one_run(
    run: int,
    training: dict[str, list[float]],
    readings: dict[str, dict[int, Any]],
    provenance: dict[str, Any],
) -> FinetuneResult:
    """A run's curves and probes."""
    import pandas as pd

    scores = pd.DataFrame.from_dict(readings.get("scores", {}), orient="index")
    curves = pd.DataFrame(training).join(scores).rename_axis("step").reset_index()
    curves.insert(0, "run", run)
    probes = pd.DataFrame()
    if probed := readings.get("probes"):
        by_step = {(provenance["task"], run, step): table for step, table in probed.items()}
        probes = pd.concat(by_step, names=["task", "run", "step"]).droplevel(-1).reset_index()
    return FinetuneResult(curves=curves, probes=probes, features=None, provenance=provenance)


def with_snapshots(result: FinetuneResult, snapshots: dict[int, xr.DataArray]) -> FinetuneResult:
    """One run's result, with the features of each step."""
    from arcuate.analyses.representations import table_hash
    from arcuate.data.labelled import stimuli_of

    provenance = result.provenance
    features = _stacked("step", snapshots).assign_coords(
        model=provenance["task"], task=provenance["task"], pretrained=provenance["model"]["name"]
    )
    stimuli = {
        "count": features.sizes["stimulus"],
        "sha256": table_hash(stimuli_of(features)),
        "layers": features.layer.values.ravel().tolist(),
        "poolings": features.pooling.values.ravel().tolist(),
        "note": features.attrs.get("note", ""),
    }
    inputs = provenance["inputs"] | {"stimuli": stimuli}
    return replace(result, features=features, provenance=provenance | {"inputs": inputs})


def join_runs(runs: Sequence[FinetuneResult]) -> FinetuneResult:
    """Single runs as one result. Its features have the dimension `run` if several were asked for."""
    import pandas as pd

    features, provenance = runs[-1].features, runs[-1].provenance
    if features is not None and provenance["options"]["runs"] > 1:
        features = _stacked("run", {one.curves.run.iloc[0]: one.features for one in runs})
    return FinetuneResult(
        curves=pd.concat([one.curves for one in runs], ignore_index=True),
        probes=pd.concat([one.probes for one in runs], ignore_index=True),
        features=features,
        provenance=provenance,
    )


def _stacked(dimension: str, arrays: dict[int, Any]) -> xr.DataArray:
    import pandas as pd
    import xarray as xr

    labels = pd.Index(list(arrays), name=dimension)
    return xr.concat(list(arrays.values()), labels, coords="minimal", compat="override", join="override")
