"""Fine-tuning a model, and following its representations step by step."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

from arcuate.analyses.finetune.options import FinetuneOptions
from arcuate.analyses.record import Analysis, Later
from arcuate.analyses.steps import Cell
from arcuate.options import takes
from arcuate.results.result import Result

if TYPE_CHECKING:
    import pandas as pd
    import xarray as xr

    from arcuate.aliases import StimuliLike
    from arcuate.models.transformer import Transformer
    from arcuate.results.page import Page
    from arcuate.training.task import Task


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

    @classmethod
    def read_other_files(cls, folder: Path, record: Mapping[str, Any]) -> dict[str, Any]:
        from arcuate.api.reading import read_features

        return {
            "features": read_features(folder / "features.nc") if "features.nc" in record["files"] else None
        }


@takes(FinetuneOptions, positional=["model", "task", "train"])
def finetune(
    *,
    stimuli: StimuliLike | None = None,
    after_run: Callable[[FinetuneResult], object] | None = None,
    options: FinetuneOptions,
) -> FinetuneResult:
    """Fine-tune a model on a task, and take the stimuli's vectors from it as it learns.

    Parameters
    ----------
    stimuli
        As for `embed`.
    after_run
        Is given the result so far as each run ends. If a later run fails or is interrupted, the exception carries
        that result too, as its attribute `finished`.
    """
    from arcuate.analyses.inputs import Inputs
    from arcuate.training.record import check_model_folder

    if options.save_model is not None:
        check_model_folder(Path(options.save_model).expanduser().absolute())
    inputs, account = FINETUNE.prepare(Inputs.of_models([options.model], stimuli), options)
    cells: dict[Cell, Any] = {}

    def so_far() -> FinetuneResult:
        return FINETUNE.result_of(FINETUNE.summarise(cells, inputs, options), inputs, options, account)

    try:
        for cell, run in FINETUNE.fit(inputs, options):
            cells[cell] = run
            if after_run is not None:
                after_run(so_far())
    except BaseException as error:
        if cells:
            error.finished = so_far()  # type: ignore[attr-defined]
            error.add_note("The runs that finished are in this exception's attribute `finished`.")
        raise
    return so_far()


def preview_task(
    model: str | Path | Transformer, task: str | Task, train: Any, count: int = 8, **options: Any
) -> pd.DataFrame:
    """The first `count` examples that `finetune` would train on, as the model sees them.

    `model`, `task`, `train` and the other `options` are those of `finetune`, but for those that ask for
    snapshots, a probe or a saved model.

    Returns
    -------
    DataFrame with the columns `input` (the tokens) and `target`
    """
    from arcuate.analyses.finetune.fit import first_examples

    return first_examples(FinetuneOptions(model=model, task=task, train=train, **options), count)


FINETUNE: Analysis[FinetuneResult] = Analysis(
    name="finetune",
    about="Fine-tune a model, and take the stimuli's vectors as it learns.",
    function=finetune,
    options=FinetuneOptions,
    result=FinetuneResult,
    may_take=("stimuli",),
    check=Later(f"{__name__}.fit", "check"),
    fit=Later(f"{__name__}.fit", "fit"),
    summarise=Later(f"{__name__}.tables", "summarise"),
    preview=Later(f"{__name__}.fit", "preview"),
    takes_words=True,
)
