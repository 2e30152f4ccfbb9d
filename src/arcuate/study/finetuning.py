"""Fine-tuning as tasks: one for each run, which follows the stimuli of every analysis that names it."""

import filecmp
import shutil
import tempfile
from collections.abc import Mapping
from dataclasses import replace
from functools import cache, partial
from importlib.metadata import distributions
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from arcuate.analyses.finetune import check_model_place, finetune, model_folder, prepare_runs
from arcuate.analyses.finetune.result import FinetuneResult, join_runs
from arcuate.api.defaults import with_defaults
from arcuate.data.account import stimuli_account
from arcuate.data.drafts import draft_in
from arcuate.errors import InputError, check_count
from arcuate.study.cache.store import Cache
from arcuate.study.features import Features, count_of, outline_of
from arcuate.study.plan import Analysis, Plan, keyed, on_device
from arcuate.study.sources import checkpoint, folder_contents, split_contents

MOST_RUNS = 1000
MOST_STEPS = 10_000_000
WEIGHTS = "weights"


class Finetuning:
    """One model's runs on one task. A run's keys do not depend on how many runs there are."""

    def __init__(
        self, plan: Plan, model: str, task: str, train: Any, dev: Any, training: Mapping[str, Any]
    ) -> None:
        options = with_defaults(finetune, training)
        self.options = {
            name: value for name, value in options.items() if name not in ("dev", "stimuli", "after_run")
        }
        check_count("runs", options["runs"], 1, MOST_RUNS)
        check_count("steps", options["steps"], 1, MOST_STEPS)
        check_count("every", options["every"], 1)
        check_model_place(model, train, dev, options)
        self.plan, self.name, self.task, self.runs = plan, task, task, range(1, options["runs"] + 1)
        self.pretrained, self.device = checkpoint(plan, model), plan.device(options["device"])
        settled = {
            "device": self.device,
            "precision": plan.training_precision(options["precision"], self.device),
        }
        self._settled, self._prepare = self.options | settled, partial(prepare_runs, model, task, train, dev)
        self._identity = [
            "finetune",
            self.pretrained.contents,
            task,
            split_contents(plan, train, dev, "dev"),
            split_contents(plan, options["probe_train"], options["probe_test"], "test"),
            _tagger_contents(plan, options["tagger"]) if task == "lm-pos" else None,
            keyed(self._settled, self.device, without=["runs", "save_model", "probe_train", "probe_test"]),
        ]
        self._data_names = repr([train, dev, options["probe_train"], options["probe_test"]])
        self._outputs: dict[str, tuple[Any, list[str]]] = {}
        self._names = partial(
            _with_names, self.pretrained.name, self.pretrained.source, train, dev, self.options
        )
        self.save_model = options["save_model"] and Path(options["save_model"]).expanduser().absolute()

    def analysis(self, stimuli: pd.DataFrame | None, runs: int | None = None) -> Analysis:
        """The result of the first `runs`. Assembling it also writes the models that `save_model` asks for."""
        keys, names = self._keys(stimuli)[:runs], self._names
        weights = self._keys(WEIGHTS)[:runs] if self.save_model else []

        def assemble(store: Cache) -> FinetuneResult:
            for run, key in enumerate(weights, start=1):
                _save_model(store.load(key), model_folder(self.save_model, run, len(self.runs)))
            return join_runs([names(store.load(key)) for key in keys])

        def account() -> list[str]:
            data = self.plan.cache.remember(self.plan.key(self._identity, self._data_names), self._check_data)
            return [*data, *([] if stimuli is None else stimuli_account(stimuli))]

        return Analysis(FinetuneResult, [*keys, *weights], assemble, account)

    def features(self, stimuli: pd.DataFrame) -> Features:
        keys, options, names = self._keys(stimuli), self.options, self._names
        dims: dict[str, Any] = {"run": list(self.runs)} if len(self.runs) > 1 else {}
        dims["step"] = np.append(np.arange(0, options["steps"], options["every"]), options["steps"])
        outline = outline_of(stimuli, options["pooling"], **dims)
        return Features(
            self.name,
            keys,
            outline if "run" in dims else outline.assign_coords(run=1),
            lambda store: {"": join_runs([names(store.load(key)) for key in keys]).features},
            {"source": self.pretrained.source},
            count=count_of(outline, options["layers"]),
            needs=keys,
            labels={"pretrained": self.pretrained.name},
        )

    @property
    def followed(self) -> list[pd.DataFrame]:
        """The sets of stimuli that analyses have asked for so far."""
        return [output for output, _ in self._outputs.values() if isinstance(output, pd.DataFrame)]

    def weights(self) -> str:
        """The key of the first run's final model, for `write_weights`."""
        return self._keys(WEIGHTS)[0]

    def _keys(self, output: pd.DataFrame | str | None) -> list[str]:
        """Each run's key for a set of stimuli, for its weights, or for its curves alone."""
        if (name := self.plan.key(output)) not in self._outputs:
            self._outputs[name] = output, [self.plan.key(self._identity, run, name) for run in self.runs]
            self._add_tasks()
        return self._outputs[name][1]

    def _add_tasks(self) -> None:
        """They take the place of those that gave fewer outputs."""
        sets = self.followed

        self._check_data = cache(lambda: self._prepare(sets, on_device(self._settled, "cpu"))[1])

        def check(run: int) -> None:
            from arcuate.training.record import check_model_folder

            self._check_data()
            folder = model_folder(self.save_model, run, len(self.runs))
            if folder is not None and self._keys(WEIGHTS)[run - 1] not in self.plan.cache:
                check_model_folder(folder)

        for run in self.runs:
            outputs = {keys[run - 1]: output for output, keys in self._outputs.values()}
            self.plan.add(
                f"finetune {self.name}, run {run}",
                list(outputs),
                partial(_train, self._prepare, self._settled, run, outputs),
                check=partial(check, run),
                device=self.device,
                long=True,
            )


def _train(
    prepare: Any, options: dict[str, Any], run: int, outputs: Mapping[str, Any], _: Cache, missing: list[str]
) -> dict[str, Any]:
    sets = {key: outputs[key] for key in missing if isinstance(outputs[key], pd.DataFrame)}
    with draft_in(Path(tempfile.gettempdir())) as folder:
        model = folder / "model"
        keeps_weights = any(isinstance(outputs[key], str) for key in missing)
        alone, *followed = prepare(list(sets.values()), options)[0](run, model if keeps_weights else None)
        weights = {path.name: np.fromfile(path, np.uint8) for path in model.glob("*")}
    others = {key: alone if outputs[key] is None else weights for key in missing}
    return others | dict(zip(sets, followed, strict=True))


def _with_names(
    name: str, source: str, train: Any, dev: Any, options: dict[str, Any], run: FinetuneResult
) -> FinetuneResult:
    """A cached run, with the names and options of this call."""
    provenance, inputs = run.provenance, run.provenance["inputs"]
    provenance["options"] = options
    provenance["model"] |= {"name": name, "source": source}
    probed = inputs["probe"] or {}
    for origin, given in [
        (inputs["train"], train),
        (inputs["dev"], dev),
        (probed.get("train"), options["probe_train"]),
        (probed.get("test"), options["probe_test"] or options["probe_train"]),
    ]:
        if origin and "citation" not in origin and isinstance(given, str | Path | list):
            origin["source"] = ", ".join(map(str, given)) if isinstance(given, list) else str(given)
    if run.features is None:
        return run
    return replace(run, features=run.features.assign_coords(pretrained=name).assign_attrs(source=source))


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
        with draft_in(folder.parent) as beside:
            draft = write_weights(weights, beside / "model")
            same = filecmp.cmpfiles(draft, folder, list(weights), shallow=False)[0]
            if same != list(weights):
                if any(path.name not in same for path in folder.glob("*")):
                    raise InputError(f"{folder} holds another model. Choose a new folder for save_model.")
                shutil.copytree(draft, folder, copy_function=shutil.move, dirs_exist_ok=True)
    except OSError as error:
        raise InputError(f"The model cannot be saved to {folder}: {error}. Choose another folder.") from error
