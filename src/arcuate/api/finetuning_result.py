"""The result of `finetune`, put together run by run."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

from arcuate.api.results import Result

if TYPE_CHECKING:
    import pandas as pd
    import xarray as xr

    from arcuate.report.page import Page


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
        from arcuate.report.training import training_page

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
    from arcuate.data.corpus import corpus_files
    from arcuate.data.datasets import dataset_named, locate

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


def with_run(
    earlier: FinetuneResult | None,
    run: int,
    training: dict[str, list[float]],
    readings: dict[str, dict[int, Any]],
    provenance: dict[str, Any],
) -> FinetuneResult:
    """The earlier runs' result, with one more run."""
    import pandas as pd
    import xarray as xr

    from arcuate.analyses.representations import table_hash
    from arcuate.data.labelled import stimuli_of

    scores = pd.DataFrame.from_dict(readings.get("scores", {}), orient="index")
    curves = pd.DataFrame(training).join(scores).rename_axis("step").reset_index()
    curves.insert(0, "run", run)
    probes = pd.DataFrame()
    if probed := readings.get("probes"):
        by_step = {(provenance["task"], run, step): table for step, table in probed.items()}
        probes = pd.concat(by_step, names=["task", "run", "step"]).droplevel(-1).reset_index()
    features = None
    if snapshots := readings.pop("features", None):
        join = partial(xr.concat, coords="minimal", compat="override", join="override")
        names = {
            "model": provenance["task"],
            "task": provenance["task"],
            "pretrained": provenance["model"]["name"],
        }
        features = join(list(snapshots.values()), pd.Index(list(snapshots), name="step")).assign_coords(names)
        provenance["inputs"] = provenance["inputs"] | {
            "stimuli": {
                "count": features.sizes["stimulus"],
                "sha256": table_hash(stimuli_of(features)),
                "layers": features.layer.values.ravel().tolist(),
                "poolings": features.pooling.values.ravel().tolist(),
            }
        }
        if provenance["options"]["runs"] > 1:
            features = features.expand_dims(run=[run])
        if earlier is not None:
            features = join([earlier.features, features], "run")
    if earlier is not None:
        curves = pd.concat([earlier.curves, curves], ignore_index=True)
        probes = pd.concat([earlier.probes, probes], ignore_index=True)
    return FinetuneResult(curves=curves, probes=probes, features=features, provenance=provenance)
