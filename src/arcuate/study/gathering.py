"""What one analysis is about: its stimuli, features and responses, checked against each other."""

import tempfile
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd

from arcuate.analyses.inputs import Inputs
from arcuate.analyses.representations import as_representations
from arcuate.api.embedding import EmbedOptions, unused_without_transformer
from arcuate.data.brain import Brain
from arcuate.data.drafts import draft_in
from arcuate.data.labelled import stimuli_of
from arcuate.data.selection import select_rows
from arcuate.errors import InputError, listed
from arcuate.models.opening import distinctly_named
from arcuate.options import Unused, unused_by_all
from arcuate.study.cache.store import Cache
from arcuate.study.features import PlannedFeatures, embedded, load_features, saved, with_layers
from arcuate.study.finetuning import Finetuning, write_weights
from arcuate.study.plan import Plan
from arcuate.study.selecting import Selection, asked_of_saved, unused_by_saved
from arcuate.study.sources import PlannedModel, Responses, planned_steps


@dataclass(frozen=True, eq=False)
class Source:
    """A model's name or folder, the path of saved features, or a fine-tuning. Without `name`, it has its own."""

    origin: str | Path | Finetuning
    name: str | None = None
    embedding: Mapping[str, Any] = field(default_factory=dict)
    reading: Mapping[str, Any] = field(default_factory=dict)  # the options of `read_features`


@dataclass(frozen=True)
class PlannedInputs:
    """An analysis's `Inputs` before any is made. `stimuli` have the columns that are known beforehand."""

    stimuli: pd.DataFrame
    features: Mapping[str, PlannedFeatures] = field(default_factory=dict)
    responses: Responses | None = None
    models: Sequence[PlannedModel] = ()

    @cached_property
    def identities(self) -> dict[str, Any]:
        """The identities of the features or of the models to run, by name."""
        to_run = {model.named.name: model.weights or model.contents for model in self.models}
        return to_run | {name: entry.identity for name, entry in self.features.items()}

    @property
    def names(self) -> list[Any]:
        """The names that end up in tables."""
        origins = [entry.outline.coords.get("pretrained") for entry in self.features.values()]
        return [list(self.responses.identities) if self.responses else [], list(self.identities), origins]

    def needs(self, models: Collection[str]) -> list[str]:
        """The keys of what must be made before the responses and these models can be loaded."""
        keys = [key for name, entry in self.features.items() if name in models for key in entry.needs]
        keys += [model.weights for model in self.models if model.weights]
        return [*keys, *(self.responses.needs if self.responses else ())]

    def inputs(self, store: Cache) -> Inputs:
        """Nothing is loaded until it is used. A fine-tuned model stands there as the one that it began as."""
        return Inputs(
            stimuli=self.stimuli,
            outlines={name: entry.outline.assign_attrs(entry.attrs) for name, entry in self.features.items()},
            load=lambda models: load_features({name: self.features[name] for name in models}, store),
            trusted=[name for name, entry in self.features.items() if entry.trusted],
            brain=self.responses.open(store) if self.responses else Brain({}),
            models=[model.named for model in self.models],
            to_read=[self.stimuli],
        )

    @contextmanager
    def with_weights(self, store: Cache) -> Iterator[Inputs]:
        with draft_in(Path(tempfile.gettempdir()), private=True) as folder:
            models = [
                replace(
                    model.named, given=write_weights(store.load(model.weights), folder / model.named.name)
                )
                if model.weights
                else model.named
                for model in self.models
            ]
            yield replace(self.inputs(store), models=models)


def to_run(plan: Plan, sources: Sequence[Source], stimuli: pd.DataFrame) -> PlannedInputs:
    """A fine-tuning stands for its first run's final model."""
    found: dict[str, PlannedModel] = {}
    for source in sources:
        if isinstance(source.origin, Path):
            raise InputError(f'cannot run "{source.name}". Name a [models] table that has "model".')
        if isinstance(source.origin, str):
            models = planned_steps(plan, source.origin, source.embedding.get("tokenizer"))
        else:
            models = [source.origin.model()]
        found |= {model.named.source: model for model in models}
    named = distinctly_named([model.named for model in found.values()])
    return PlannedInputs(stimuli, models=[replace(found[model.source], named=model) for model in named])


def gather(
    plan: Plan,
    sources: Sequence[Source],
    stimuli: pd.DataFrame | None,
    responses: Responses | None,
    where: Sequence[str],
    select: Selection,
) -> tuple[PlannedInputs, list[Unused]]:
    """Plan the features, and give each source's embedding options that it has no use for.

    Unlabelled files meet all `stimuli`, before `where` chooses among them.
    """
    stored = [source for source in sources if isinstance(source.origin, Path)]

    def read(chosen: pd.DataFrame | None) -> dict[Source, list[PlannedFeatures]]:
        return {
            source: saved(plan, Path(str(source.origin)), source.reading, stimuli, chosen)
            for source in stored
        }

    files = read(None) if stimuli is None or not where else {}
    known = stimuli_of(files[stored[0]][0].outline) if stimuli is None and stored else stimuli
    if (len(stored) < len(sources) or where) and (known is None or "text" not in known):
        raise InputError("The texts of the stimuli are needed. Give them with --stimuli.")
    if where:
        known = select_rows(known, where)
        files = read(known)

    def entries_of(source: Source) -> list[PlannedFeatures]:
        if isinstance(source.origin, Path):
            return [
                entry.selecting(asked_of_saved(entry.outline, source.embedding, entry.name))
                for entry in files[source]
            ]
        if isinstance(source.origin, Finetuning):
            entry, options = source.origin.features(known), source.origin.options
        else:
            entry = embedded(plan, source.origin, known, source.embedding)
            options = EmbedOptions(**source.embedding)  # type: ignore[assignment]
        if "layer" in select:
            entry = with_layers(plan, entry, options.layers, source.embedding.get("site", "states"))
        return [entry]

    def unused_by(source: Source) -> Unused:
        if isinstance(source.origin, Path):
            return unused_by_all(
                [unused_by_saved(entry.outline, source.embedding, entry.name) for entry in files[source]]
            )
        is_static = isinstance(source.origin, str) and planned_steps(plan, source.origin)[0].named.static
        return unused_without_transformer(source.embedding.get("device")) if is_static else {}

    entries = {entry.name: entry.selecting(select) for entry in _named(sources, entries_of)}
    outlines = {name: entry.outline for name, entry in entries.items()}
    rows = as_representations(outlines, responses.open(plan.cache) if responses else None).stimuli
    rows.attrs = rows.attrs if known is None else known.attrs
    return PlannedInputs(rows, entries, responses), [unused_by(source) for source in sources]


def _named(
    sources: Sequence[Source], entries_of: Callable[[Source], list[PlannedFeatures]]
) -> list[PlannedFeatures]:
    """Features are named as the study says, else by model, or with their path where two would share a name."""
    found = []
    for source in sources:
        of_source = entries_of(source)
        place = source.name or str(source.origin)
        found += [
            (place, source.name if source.name and len(of_source) == 1 else entry.name, entry)
            for entry in of_source
        ]
    names = [name for _, name, _ in found]
    entries = [
        replace(entry, name=name if names.count(name) == 1 or name == place else f"{name} ({place})")
        for place, name, entry in found
    ]
    if len({entry.name for entry in entries}) < len(entries):
        raise InputError(f"Two sets of features have the same name, among {listed(names)}. Rename one.")
    return entries
