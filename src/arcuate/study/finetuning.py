"""Fine-tuning as tasks: one for each run, which follows the stimuli of every analysis that names it."""

import filecmp
import shutil
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache, partial
from importlib.metadata import distributions
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from arcuate.analyses.finetune import FINETUNE
from arcuate.analyses.finetune.options import FinetuneOptions
from arcuate.analyses.inputs import Inputs
from arcuate.analyses.record import module_of
from arcuate.analyses.steps import Cell, Summary
from arcuate.data.drafts import draft_in
from arcuate.errors import InputError
from arcuate.options import without
from arcuate.study.cache.store import Cache
from arcuate.study.features import PlannedFeatures, count_of, outline_of, source_attrs
from arcuate.study.plan import Plan, PlannedAnalysis
from arcuate.study.sources import PlannedModel, fit_identity, folder_contents, planned_model

WEIGHTS = "weights"
CODE = module_of(FINETUNE.fit)


class Finetuning:
    """One model's runs on one task. A run's keys do not depend on how many runs there are."""

    def __init__(self, plan: Plan, name: str, given: Mapping[str, Any]) -> None:
        unused = FinetuneOptions(**given).unused_in_training()
        self.options = options = FinetuneOptions(**without(given, unused))
        self.plan, self.name, self.runs = plan, name, range(1, options.runs + 1)
        self.pretrained, device = planned_model(plan, str(options.model)), plan.device(options.device)
        precision: Any = plan.training_precision(options.precision, device)
        self._settled = replace(options, device=device, precision=precision)
        self._identity = [
            self.pretrained.contents,
            fit_identity(plan, replace(self._settled, runs=1), device),
            _tagger_contents(plan, str(options.tagger)) if options.task == "lm-pos" else None,
        ]
        #: By its digest, each set of stimuli that is followed, or WEIGHTS, or None for the curves; and each run's key.
        self._outputs: dict[str, tuple[Any, list[str]]] = {}
        if precision == "auto":
            self._keys(None)  # A run's curves record what its first job chose.

    @property
    def followed(self) -> list[pd.DataFrame]:
        """The sets of stimuli that analyses have asked for so far."""
        return [output for output, _ in self._outputs.values() if isinstance(output, pd.DataFrame)]

    def analysis(self, stimuli: pd.DataFrame | None, runs: int | None = None) -> PlannedAnalysis:
        """The result of the first `runs`. Assembling it also writes the models that `save_model` asks for."""
        keys, inputs = self._keys(stimuli)[:runs], self._inputs()
        weights = self._keys(WEIGHTS)[:runs] if self.options.save_model else []

        @cache
        def account() -> list[str]:
            return [*([] if stimuli is None else Inputs(stimuli=stimuli).account()), *self._checked()]

        def assemble(store: Cache) -> Any:
            result = FINETUNE.result_of(
                _summary(keys, inputs, self.options, store), inputs, self.options, account()
            )
            for run, key in enumerate(weights, start=1):
                _save_model(store.load(key), self.options.model_folder(run))
            return result

        stages = [] if runs else [self.analysis(stimuli, run) for run in self.runs[:-1]]
        return PlannedAnalysis(FINETUNE.result, [*keys, *weights], assemble, account, stages)

    def features(self, stimuli: pd.DataFrame) -> PlannedFeatures:
        keys, options, pretrained = self._keys(stimuli), self.options, self.pretrained.named
        dims: dict[str, Any] = {"run": list(self.runs)} if len(self.runs) > 1 else {}
        dims["step"] = np.append(np.arange(0, options.steps, options.every), options.steps)
        outline = outline_of(stimuli, options.pooling, **dims).assign_coords(pretrained=pretrained.name)
        summary = partial(_summary, keys, self._inputs(), options)
        return PlannedFeatures(
            self.name,
            keys,
            outline if "run" in dims else outline.assign_coords(run=1),
            lambda store: {"": summary(store).fields["features"]},
            source_attrs(pretrained, options),
            count=count_of(outline, options.layers),
            needs=keys,
            trusted=options.trust_remote_code,
        )

    def model(self) -> PlannedModel:
        """The first run's final model."""
        named = replace(self.pretrained.named, name=self.name, source=self.name, revision=None)
        return PlannedModel(named, None, self._keys(WEIGHTS)[0])

    def _inputs(self) -> Inputs:
        return Inputs(models=[self.pretrained.named])

    def _checked(self) -> list[str]:
        """The account of the data, once it and all the stimuli have passed the check."""
        keys = [keys[0] for _, keys in self._outputs.values()]
        inputs = replace(self._inputs(), to_read=self.followed)
        return self.plan.checked(FINETUNE, inputs, self._settled, keys, keys)

    def _keys(self, output: pd.DataFrame | str | None) -> list[str]:
        if (name := self.plan.key(CODE, output)) not in self._outputs:
            self._outputs[name] = (
                output,
                [self.plan.key(CODE, self._identity, run, name) for run in self.runs],
            )
            self._add_tasks()
        return self._outputs[name][1]

    def _add_tasks(self) -> None:
        """They take the place of those that gave fewer outputs."""
        for run in self.runs:
            outputs = {keys[run - 1]: output for output, keys in self._outputs.values()}
            self.plan.add(
                f"finetune {self.name}, run {run}",
                list(outputs),
                partial(_train, self._inputs(), self._settled, run, outputs),
                check=partial(self._check_folder, run),
                device=self._settled.device,
                long=True,
                takes_over=True,
            )

    def _check_folder(self, run: int) -> None:
        from arcuate.training.record import check_model_folder

        if (folder := self.options.model_folder(run)) and self._keys(WEIGHTS)[run - 1] not in self.plan.cache:
            check_model_folder(folder)


def _summary(keys: Sequence[str], inputs: Inputs, options: FinetuneOptions, store: Cache) -> Summary:
    cells = {Cell(run=run): store.load(key) for run, key in enumerate(keys, start=1)}
    return FINETUNE.summarise(cells, inputs, options)


def _train(
    inputs: Inputs,
    options: FinetuneOptions,
    run: int,
    outputs: Mapping[str, Any],
    store: Cache,
    missing: list[str],
) -> Iterator[tuple[str, Any]]:
    for key, output in outputs.items():
        if options.precision == "auto" and output is None and key not in missing:
            # The run is trained again for a further output, perhaps on other hardware, and must stay the same run.
            options = replace(options, precision=store.load(key).facts["precision"])
    followed = [key for key in missing if isinstance(outputs[key], pd.DataFrame)]
    inputs = Inputs(models=inputs.models, to_read=[outputs[key] for key in followed], cells=[Cell(run=run)])
    with draft_in(Path(tempfile.gettempdir()), private=True) as folder:
        keeps_weights = any(isinstance(outputs[key], str) for key in missing)
        ((_cell, trained),) = FINETUNE.fit(
            inputs, replace(options, save_model=folder / "model" if keeps_weights else None)
        )
        weights = {
            path.name: np.fromfile(path, np.uint8) for path in (folder / "model").rglob("*") if path.is_file()
        }
    features = dict(zip(followed, trained.features, strict=True))
    for key in missing:
        is_weights = isinstance(outputs[key], str)
        yield (
            key,
            weights if is_weights else replace(trained, features=[features[key]] if key in features else []),
        )


def _tagger_contents(plan: Plan, tagger: str) -> Any:
    versions = [
        found.version
        for name in ("spacy", Path(tagger).name or "spacy")
        for found in distributions(name=name)
    ]
    return [versions, folder_contents(plan, Path(tagger), "**/*")]


def write_weights(weights: Mapping[str, np.ndarray], folder: Path) -> Path:
    folder.mkdir()
    for name, contents in weights.items():
        contents.tofile(folder / Path(name).name)
    return folder


def _save_model(weights: Mapping[str, np.ndarray], folder: Any) -> None:
    """Write the model, unless this very model is there already. Part of it may be, after a killed run."""
    try:
        with draft_in(folder.parent) as drafts:
            draft = write_weights(weights, drafts / "model")
            same = filecmp.cmpfiles(draft, folder, list(weights), shallow=False)[0]
            if same != list(weights):
                if any(path.name not in same for path in folder.glob("*")):
                    raise InputError(f"{folder} holds another model. Choose a new folder for save_model.")
                shutil.copytree(draft, folder, copy_function=shutil.move, dirs_exist_ok=True)
    except OSError as error:
        raise InputError(f"The model cannot be saved to {folder}: {error}. Choose another folder.") from error
