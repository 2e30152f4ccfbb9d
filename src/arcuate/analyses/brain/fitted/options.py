"""The options of training, and of using what was trained."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from arcuate.analyses.brain.options import RegressionOptions, Splitter
from arcuate.analyses.steps import AnalysisOptions
from arcuate.options import Options, Unused

if TYPE_CHECKING:
    from arcuate.analyses.inputs import Inputs


@dataclass(frozen=True, kw_only=True)
class TrainOptions(AnalysisOptions):
    """The options of `train_encoder` and `train_decoder`.

    Parameters
    ----------
    cv, groups, shuffle, gap, seed
        The folds that choose the penalties, as in encode. The model is then fitted to all rows.
    alphas, standardize, missing, average, delays, lags, window, device
        As in encode.
    region
        Use only these regions: names, patterns such as "lang*", or "all".
    """

    cv: int | Splitter = RegressionOptions.cv
    groups: str | None = RegressionOptions.groups
    shuffle: bool = False
    gap: int | None = None
    seed: int = 0
    alphas: Sequence[float] | None = None
    standardize: bool = True
    missing: Literal["error", "drop"] = "error"
    average: bool = False
    delays: float | str | Sequence[float | str] | None = None
    lags: float | str | Sequence[float | str] | None = None
    window: float | None = None
    device: str = "auto"
    region: str | Sequence[str] | None = None

    def as_regression(self) -> RegressionOptions:
        return RegressionOptions(**vars(self), controls=())

    def unused(self, inputs: Inputs) -> Unused:
        return self.as_regression().unused(inputs)


@dataclass(frozen=True, kw_only=True)
class Running(Options):
    """How a fitted model runs its language model on new texts.

    Parameters
    ----------
    model
        Where that model is now, if it has moved, was fine-tuned, or was a network in memory.
    device
        "cpu", "cuda" or a card such as "cuda:1". "auto" takes CUDA where there is one.
    trust_remote_code
        Let it run the Python code in its repository. Read that code first.
    """

    model: str | Path | None = None
    device: str = "auto"
    trust_remote_code: bool = False
