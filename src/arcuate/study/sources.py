"""Models, corpora and responses as a plan knows them: by what they hold, and without torch."""

import time
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from arcuate.api.defaults import with_defaults
from arcuate.api.reading import read_brain
from arcuate.data.brain import Brain
from arcuate.data.datasets import dataset_named, has_dev_split, locate, place_of
from arcuate.data.formats.naming import entities
from arcuate.models.opening import vectors_named
from arcuate.models.static import find_vectors
from arcuate.study.cache.keys import Contents, file_contents, is_settled, stamps_of
from arcuate.study.cache.store import Cache
from arcuate.study.plan import Plan


@dataclass(frozen=True)
class Checkpoint:
    """A transformer or a file of word vectors, with the name and source that `embed` would give it."""

    name: str
    source: str
    contents: Any
    static: bool


def checkpoint(plan: Plan, model: str) -> Checkpoint:
    if ("model", model) not in plan.opened:
        plan.opened["model", model] = _vectors(plan, model) or _transformer(plan, model)
    return plan.opened["model", model]


def _vectors(plan: Plan, model: str) -> Checkpoint | None:
    path, (dataset, member) = Path(model).expanduser(), vectors_named(model)
    if dataset:
        if (archive := _located(plan, dataset, "all")) is None:
            return Checkpoint(model, model, Contents(None), static=True)
        path = archive / member
    if (vectors := find_vectors(path)) is None:
        return None
    contents = [file_contents(plan.cache, vectors.path), vectors.member]
    return Checkpoint(vectors.name, str(vectors.path / (vectors.member or "")), contents, static=True)


def _transformer(plan: Plan, model: str) -> Checkpoint:
    from arcuate.models.hub import find_checkpoint

    name, source, commit = find_checkpoint(model)
    if commit is not None:
        return Checkpoint(name, source, Contents(commit, {source: commit}), static=False)
    return Checkpoint(name, source, folder_contents(plan, Path(source), "[!.]*"), static=False)


def folder_contents(plan: Plan, folder: Path, pattern: str) -> dict[str, Contents]:
    files = sorted(path for path in folder.glob(pattern) if path.is_file())
    return {str(path.relative_to(folder)): file_contents(plan.cache, path) for path in files}


def _located(plan: Plan, source: str | Path, split: str) -> Path | None:
    dataset = dataset_named(source)
    if dataset and split in dataset.splits and not (plan.fetch or place_of(dataset, split).exists()):
        plan.unfetched.add(f"{source} ({dataset.size})")
        return None
    return locate(source, split)


def split_contents(plan: Plan, train: Any, held_out: Any, split: str) -> list[Any]:
    """Training data and the data that scores it, which by default is a dataset's own dev split."""
    from arcuate.data.text.corpus import corpus_files

    def contents(source: Any, split: str) -> Any:
        if source is None or isinstance(source, pd.DataFrame):
            return source
        if isinstance(source, list | tuple):
            return [contents(one, split) for one in source]
        if (path := _located(plan, source, split)) is None:
            return Contents(None)
        files = corpus_files(path) if path.is_dir() else [path]
        return [
            getattr(dataset_named(source), "citation", None),
            [file_contents(plan.cache, f) for f in files],
        ]

    if held_out is None and has_dev_split(train):
        held_out, split = train, "dev"
    return [contents(train, "train"), contents(held_out, split)]


@dataclass(frozen=True)
class Responses:
    """Participants, each with an identity that changes only if their own responses do."""

    identities: dict[str, Any]
    stimuli: pd.DataFrame | None
    attrs: dict[str, Any]
    open: Callable[[Cache], Brain]
    needs: tuple[str, ...] = ()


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
    reading = with_defaults(read_brain, reading)
    files = _BrainFiles(path, stimuli, reading)
    began, brain = time.time_ns(), files(plan.cache)
    readers = Counter(file for own in brain.files.values() for file in own)
    contents = {file: file_contents(plan.cache, file) for file in readers}
    if not is_settled(stamps_of(readers), began):
        files.brain = None  # What was read may be older than what was hashed.
    # A dataset's name chooses an experiment.
    how = [reading, getattr(dataset_named(path), "experiment", None), stimuli is None, brain.stimuli]
    shared = plan.key(how)

    def identity(participant: str) -> list[Any]:
        own = brain.files[participant]
        if len(own) == 1 and readers[own[0]] == 1:
            return [shared, contents[own[0]]]
        # Here names choose the rows: a participant's among others', or the stimuli and runs of images.
        return [shared, participant, [[contents[file], file.name, entities(file)] for file in own]]

    known = stimuli if brain.stimuli is None else brain.stimuli
    return Responses({name: identity(name) for name in brain}, known, brain.attrs, files)
