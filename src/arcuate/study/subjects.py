"""What one analysis is about: its stimuli, features and responses, checked against each other."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import pandas as pd

from arcuate.analyses.brain.controls import OF_A_MODEL, control_names, wanted_controls
from arcuate.analyses.brain.options import check_names
from arcuate.analyses.representations import Representations, as_representations
from arcuate.api.defaults import with_defaults
from arcuate.api.embedding import embed, unused_without_transformer
from arcuate.api.unused import Unused, unused_by_all
from arcuate.data.account import analysis_account, groups_account
from arcuate.data.labelled import stimuli_of
from arcuate.data.selection import select_rows
from arcuate.errors import InputError, listed
from arcuate.results.result import Result
from arcuate.study.cache.store import Cache
from arcuate.study.features import Features, embedded, needs_of, saved, with_layers
from arcuate.study.finetuning import Finetuning
from arcuate.study.plan import Analysis, Plan, kind_of
from arcuate.study.selecting import Selection, asked_of_saved, unused_by_saved
from arcuate.study.sources import Responses, checkpoint


@dataclass(frozen=True, eq=False)
class Source:
    """A model's name or folder, the path of saved features, or a fine-tuning. Without `name`, it has its own."""

    origin: str | Path | Finetuning
    name: str | None = None
    embedding: Mapping[str, Any] = field(default_factory=dict)
    reading: Mapping[str, Any] = field(default_factory=dict)  # the options of `read_features`


@dataclass(frozen=True)
class Subject:
    """`stimuli` are the rows that the analysis will have, with the columns that are known beforehand.

    `unused` has, for each source in turn, the embedding options that it has no use for.
    """

    stimuli: pd.DataFrame
    entries: list[Features]
    responses: Responses | None
    unused: list[Unused]
    account: list[str]

    @property
    def needs(self) -> list[str]:
        return [*needs_of(self.entries), *(self.responses.needs if self.responses else ())]

    @property
    def names(self) -> list[Any]:
        """Those that end up in tables."""
        people = list(self.responses.identities) if self.responses else None
        return [people, [[entry.name, entry.labels] for entry in self.entries]]

    @property
    def identity(self) -> list[Any]:
        people = list(self.responses.identities.values()) if self.responses else None
        return [people, [entry.identity for entry in self.entries], self.names]

    @property
    def models(self) -> list[str]:
        return [entry.name for entry in self.entries]

    def check_names(self, options: Mapping[str, Any]) -> None:
        outlines = {entry.name: entry.outline for entry in self.entries}
        check_names(Representations(pd.DataFrame(), self.stimuli, {}).extended(outlines), options)

    def controls(self, plan: Plan, options: Mapping[str, Any]) -> tuple[list[Features], Any, str]:
        """The features that the controls follow, the controls' identity, and the device that makes them."""
        wanted = wanted_controls(options, self.models)
        names, asked = control_names(wanted), [sorted(wanted), options["language"]]
        transformers = [
            one for one in self.entries if "layer" in one.outline.coords and "source" in one.attrs
        ]
        if not (transformers and set(names) & set(OF_A_MODEL)):
            return [], asked, "cpu"
        first, device = transformers[0], plan.device(options.get("device", "auto"))
        weights = checkpoint(plan, first.attrs["source"]).contents
        return [first], [asked, first.identity, weights, options["seed"], kind_of(device)], device

    def analysis(self, kind: type[Result], key: str, options: Mapping[str, Any]) -> Analysis:
        """The cached result, with the paths and options of this call in its provenance."""

        def assemble(cache: Cache) -> Result:
            result = cache.load(key)
            inputs = result.provenance["inputs"]
            result.provenance["options"] |= options
            for entry in self.entries:
                facts = inputs["features"][entry.name]
                inputs["features"][entry.name] = entry.described(facts)
            if self.responses:
                inputs["brain"] = self.responses.attrs | {"sha256": inputs["brain"]["sha256"]}
            return result

        is_grouped = self.responses is not None and "groups" in options
        groups = [groups_account(self.stimuli, options["groups"])] if is_grouped else []
        return Analysis(kind, [key], assemble, lambda: [*self.account, *groups])


def gather(
    plan: Plan,
    sources: Sequence[Source],
    stimuli: pd.DataFrame | None,
    responses: Responses | None = None,
    *,
    where: Sequence[str] = (),
    select: Selection | None = None,
) -> Subject:
    """Plan the features. Unlabelled files meet all `stimuli`, before `where` chooses among them."""
    if not sources:
        raise InputError("Name a model with --model, or saved vectors with --features.")
    stored = [source for source in sources if isinstance(source.origin, Path)]

    def read(chosen: pd.DataFrame | None) -> dict[Source, list[Features]]:
        return {one: saved(plan, Path(str(one.origin)), one.reading, stimuli, chosen) for one in stored}

    files = read(None) if stimuli is None or not where else {}
    known = stimuli_of(files[stored[0]][0].outline) if stimuli is None and stored else stimuli
    if (len(stored) < len(sources) or where) and (known is None or "text" not in known):
        raise InputError("The texts of the stimuli are needed. Give them with --stimuli.")
    if where:
        known = select_rows(known, where)
        files = read(known)

    def entries_of(source: Source) -> list[Features]:
        if isinstance(source.origin, Path):
            return [
                entry.selecting(asked_of_saved(entry.outline, source.embedding, entry.name))
                for entry in files[source]
            ]
        if isinstance(source.origin, Finetuning):
            entry, options = source.origin.features(known), source.origin.options
        else:
            options = with_defaults(embed, source.embedding)
            entry = embedded(plan, source.origin, known, options)
        return [with_layers(plan, entry, options) if "layer" in (select or {}) else entry]

    def unused_by(source: Source) -> Unused:
        if isinstance(source.origin, Path):
            return unused_by_all(
                [unused_by_saved(entry.outline, source.embedding, entry.name) for entry in files[source]]
            )
        is_static = isinstance(source.origin, str) and checkpoint(plan, source.origin).static
        return unused_without_transformer(source.embedding) if is_static else {}

    entries = [entry.selecting(select or {}) for entry in _named(sources, entries_of)]
    brain = responses.open(plan.cache) if responses and not responses.needs else None
    outlines = as_representations({entry.name: entry.outline for entry in entries}, brain)
    account = analysis_account(
        outlines.stimuli if known is None else known,
        {entry.name: entry.attrs for entry in entries},
        responses.attrs if responses else None,
    )
    return Subject(outlines.stimuli, entries, responses, [unused_by(source) for source in sources], account)


def _named(sources: Sequence[Source], entries_of: Callable[[Source], list[Features]]) -> list[Features]:
    """Features are named as the study says, else by model, or with their path where two would share a name."""
    found = []
    for source in sources:
        own = entries_of(source)
        place = source.name or str(source.origin)
        found += [(place, source.name if source.name and len(own) == 1 else one.name, one) for one in own]
    names = [name for _, name, _ in found]
    entries = [
        replace(entry, name=name if names.count(name) == 1 or name == place else f"{name} ({place})")
        for place, name, entry in found
    ]
    if len({entry.name for entry in entries}) < len(entries):
        raise InputError(f"Two sets of features have the same name, among {listed(names)}. Rename one.")
    return entries
