"""Models, corpora and responses as a plan knows them: by what they hold, and without torch."""

import time
from collections import Counter
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import pandas as pd

from arcuate.analyses.steps import AnalysisOptions
from arcuate.api.reading import read_brain
from arcuate.data.brain import Brain
from arcuate.data.datasets import dataset_named, locate, place_of
from arcuate.data.formats.files import check_file, suffix_of
from arcuate.data.formats.naming import entities
from arcuate.data.formats.tables import TABLES, read_table
from arcuate.data.text.corpus import corpus_files
from arcuate.models.hub import Checkpoint, find_tokenizer
from arcuate.models.opening import NamedModel, name_model, vectors_named
from arcuate.models.series import series_name, steps_of
from arcuate.models.static import find_vectors
from arcuate.options import options_of, without
from arcuate.study.cache.code import READERS
from arcuate.study.cache.keys import Contents, about_files, file_contents, fingerprint, is_settled, stamps_of
from arcuate.study.cache.store import Cache
from arcuate.study.plan import Plan, kind_of


@dataclass(frozen=True)
class PlannedModel:
    """A transformer or a file of word vectors. If it is fine-tuned, `weights` is the key of its final ones."""

    named: NamedModel
    contents: Any
    weights: str | None = None


def planned_model(plan: Plan, model: str) -> PlannedModel:
    if model not in plan.models:
        plan.models[model] = _planned_model(plan, model)
    return plan.models[model]


def _planned_model(plan: Plan, model: str) -> PlannedModel:
    dataset, _ = vectors_named(model)
    if dataset and _located(plan, dataset, "all") is None:
        return PlannedModel(NamedModel(model, model, model, static=True), Contents(None))
    named = name_model(model)
    if named.static and (vectors := find_vectors(Path(named.source))):
        return PlannedModel(named, [file_contents(plan.cache, vectors.path), vectors.member])
    return PlannedModel(named, [_checkpoint_contents(plan, part) for part in named.parts])


def planned_steps(plan: Plan, model: str, tokenizer: str | None = None) -> list[PlannedModel]:
    """The model, or each of the checkpoints that it stands for, to be run with that tokenizer."""
    planned = []
    for step, checkpoint in steps_of(model).items():
        found = planned_model(plan, checkpoint)
        planned.append(replace(found, named=found.named.at_step(series_name(model), step)))
    planned = planned or [planned_model(plan, model)]
    if tokenizer is None:
        return planned
    vocabulary = tokenizer_contents(plan, tokenizer)
    return [
        PlannedModel(replace(checkpoint.named, tokenizer=tokenizer), [checkpoint.contents, vocabulary])
        for checkpoint in planned
    ]


def tokenizer_contents(plan: Plan, tokenizer: str | Path | None) -> Any:
    return None if tokenizer is None else _checkpoint_contents(plan, find_tokenizer(tokenizer))


def _checkpoint_contents(plan: Plan, checkpoint: Checkpoint) -> Any:
    if checkpoint.revision is not None:
        return Contents(checkpoint.revision, {checkpoint.source: checkpoint.revision})
    # Trainer's files of the optimiser's state are never read, and are twice as large as the weights.
    return folder_contents(plan, Path(checkpoint.source), "[!.]*", without_suffixes=(".pt", ".pth"))


def folder_contents(
    plan: Plan, folder: Path, pattern: str, without_suffixes: Collection[str] = ()
) -> dict[str, Contents]:
    files = sorted(
        path for path in folder.glob(pattern) if path.is_file() and path.suffix not in without_suffixes
    )
    return {str(path.relative_to(folder)): file_contents(plan.cache, path) for path in files}


def _located(plan: Plan, source: str | Path, split: str | None) -> Path | None:
    dataset = dataset_named(source)
    if (
        dataset
        and split
        and split in dataset.splits
        and not (plan.fetch or place_of(dataset, split).exists())
    ):
        plan.unfetched.add(f"{source} ({dataset.size})")
        return None
    return locate(source, split)


def fit_identity(plan: Plan, options: AnalysisOptions, device: str) -> list[Any]:
    """The options as a key holds them: files by their contents, and a card by its kind."""
    paths = [name for name, option in options_of(type(options)).items() if option.is_path]
    files = {place: _data_contents(plan, *file) for place, file in options.files().items()}
    files["tokenizer"] = tokenizer_contents(plan, getattr(options, "tokenizer", None))
    return [without(vars(options), [*paths, *options.FOR_TABLES, "device"]), files, kind_of(device)]


def _data_contents(plan: Plan, source: Any, split: str | None) -> Any:
    if isinstance(source, pd.DataFrame):
        return source
    if isinstance(source, list | tuple):
        return [_data_contents(plan, part, split) for part in source]
    if (path := _located(plan, source, split)) is None:
        return Contents(None)
    if path.is_dir():
        return [file_contents(plan.cache, file) for file in corpus_files(path)]
    check_file(path)
    contents = file_contents(plan.cache, path)
    if suffix_of(path) == ".parquet" or suffix_of(path) not in TABLES:
        return contents
    # By what the reader makes of it, so that an edit to that reader need not cost a fine-tuning.
    return [
        contents,
        about_files(plan.cache, contents.stamps, "cells", lambda: fingerprint(read_table(path))),
    ]


@dataclass(frozen=True)
class Responses:
    """Participants, each with an identity that changes only if their own responses do, and their size in bytes."""

    identities: dict[str, Any]
    sizes: dict[str, int]
    stimuli: pd.DataFrame | None
    open: Callable[[Cache], Brain]
    needs: tuple[str, ...] = ()

    def as_one(self, name: str) -> "Responses":
        """As an analysis has them that averages the participants."""
        return replace(
            self, identities={name: list(self.identities.values())}, sizes={name: sum(self.sizes.values())}
        )


class _BrainFiles:
    """Opens the files once in each process."""

    def __init__(self, path: str, stimuli: pd.DataFrame | None, reading: Mapping[str, Any]) -> None:
        self.arguments = path, stimuli, reading
        self.brain: Brain | None = None

    def __call__(self, _: Cache) -> Brain:
        if self.brain is None:
            path, stimuli, reading = self.arguments
            self.brain = read_brain(path, stimuli, **reading)
        return self.brain

    def __reduce__(self) -> tuple[type, tuple[Any, ...]]:
        return type(self), self.arguments


def recorded(plan: Plan, path: str, stimuli: pd.DataFrame | None, reading: Mapping[str, Any]) -> Responses:
    reading = {name: option.default for name, option in options_of(read_brain).items()} | dict(reading)
    files = _BrainFiles(path, stimuli, reading)
    began, brain = time.time_ns(), files(plan.cache)
    readers = Counter(file for paths in brain.files.values() for file in paths)
    contents = {file: file_contents(plan.cache, file) for file in readers}
    if not is_settled(stamps_of(readers), began):
        files.brain = None  # What was read may be older than what was hashed.
    # A dataset's name chooses an experiment.
    how = [reading, getattr(dataset_named(path), "experiment", None), stimuli is None, brain.stimuli]
    shared = plan.key(READERS, how, brain.attrs.get("shuffle"))

    def identity(participant: str) -> list[Any]:
        paths = brain.files[participant]
        if len(paths) == 1 and readers[paths[0]] == 1:
            return [shared, contents[paths[0]]]
        # Here names choose the rows: a participant's among others', or the stimuli and runs of images.
        return [shared, participant, [[contents[file], file.name, entities(file)] for file in paths]]

    known = stimuli if brain.stimuli is None else brain.stimuli
    sizes = {name: sum(file.stat().st_size // readers[file] for file in brain.files[name]) for name in brain}
    return Responses({name: identity(name) for name in brain}, sizes, known, files)
