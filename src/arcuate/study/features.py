"""The features of an analysis: planned without running a model, and loaded only by the task that uses them."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from arcuate.analyses.representations import named_arrays
from arcuate.api.embedding import EmbedOptions, Layers, ModelOptions, check_model, embed
from arcuate.api.reading import read_features
from arcuate.api.simulating import simulate_brain
from arcuate.data.brain import Brain
from arcuate.data.formats.naming import files_under
from arcuate.data.labelled import stimulus_coords
from arcuate.data.matching import align
from arcuate.data.text.regions import find_regions
from arcuate.models.features import layers_at
from arcuate.models.opening import NamedModel, open_model
from arcuate.models.series import along_steps, checkpoints_beside
from arcuate.options import as_names, picked, without
from arcuate.study.cache.keys import Contents, about_files, fingerprint, stamps_of
from arcuate.study.cache.store import Cache
from arcuate.study.plan import Plan, kind_of, on_device
from arcuate.study.selecting import Selection, resolved, selected
from arcuate.study.sources import PlannedModel, Responses, planned_model, planned_steps, tokenizer_contents

TYPICAL_LAYERS, TYPICAL_HEADS = 13, 12


@dataclass(frozen=True)
class PlannedFeatures:
    """One entry of the mapping of features. Names and paths are no part of its `identity`, and are put on later.

    Attributes
    ----------
    outline
        The array without units, with as much of its labels as is known beforehand.
    read, part
        ``read(cache)[part]`` is the array. The entries of one file or folder share their `read`.
    count
        About how many representations there are.
    trusted
        Whether the present study lets their model's own code run.
    """

    name: str
    identity: Any
    outline: xr.DataArray
    read: Callable[[Cache], Mapping[str, Any]]
    attrs: Mapping[str, Any]
    count: int
    part: str = ""
    needs: Sequence[str] = ()
    select: Selection = field(default_factory=dict)
    trusted: bool = False

    def selecting(self, asked: Selection) -> "PlannedFeatures":
        select = {**self.select, **resolved(self.outline, asked, self.name)}
        outline = selected(self.outline, select)
        if outline.shape == self.outline.shape:
            return self
        count = self.count * np.prod(outline.shape[:-2]) // np.prod(self.outline.shape[:-2])
        return replace(
            self, identity=[self.identity, select], outline=outline, select=select, count=int(count)
        )


def load_features(entries: Mapping[str, PlannedFeatures], store: Cache) -> dict[str, xr.DataArray]:
    arrays = {}
    for read in dict.fromkeys(entry.read for entry in entries.values()):
        parts = read(store)
        for name, entry in entries.items():
            if entry.read is read:
                arrays[name] = selected(parts[entry.part], entry.select).assign_attrs(entry.attrs)
    return {name: arrays[name] for name in entries}


def outline_of(stimuli: pd.DataFrame, pooling: str | Sequence[str], **dims: Sequence[int]) -> xr.DataArray:
    """What a transformer's features will look like. Their layers are not known yet."""
    labels: dict[str, Any] = dims | (
        {} if isinstance(pooling, str) else {"pooling": list(dict.fromkeys(pooling))}
    )
    values = np.empty((*map(len, labels.values()), len(stimuli), 0))
    coords = {"pooling": pooling} | labels | stimulus_coords(stimuli) | {"layer": -1}
    return xr.DataArray(values, coords, (*labels, "stimulus", "unit"))


def with_layers(plan: Plan, entry: PlannedFeatures, layers: Layers, site: str) -> PlannedFeatures:
    """With the layers that a transformer will give. They are remembered, since finding them imports torch."""
    if "layer" not in entry.outline.coords:
        return entry
    source = entry.attrs["source"]

    def find_out() -> tuple[list[int], int]:
        model = open_model(
            source, tokenizer=entry.attrs.get("tokenizer"), device="cpu", trust_remote_code=entry.trusted
        )
        return layers_at(model, layers, site), model.n_layers

    key = plan.key(layers_at.__module__, "layers", planned_model(plan, source).contents, layers, site)
    numbers, last = plan.cache.remember(key, find_out)
    outline = entry.outline.drop_vars("layer").expand_dims(layer=numbers)
    outline = outline.assign_coords(depth=outline.layer / last)
    return replace(entry, outline=outline, count=count_of(outline, 0))


def count_of(outline: xr.DataArray, layers: Any) -> int:
    return int(np.prod(outline.shape[:-2]) * (TYPICAL_LAYERS if layers == "all" else np.size(layers)))


def embedded(plan: Plan, model: str, stimuli: pd.DataFrame, given: Mapping[str, Any]) -> PlannedFeatures:
    """Each of several checkpoints has a task of its own, so a run that has gone on costs only its new ones."""
    options = EmbedOptions(**given)
    checkpoints = planned_steps(plan, model)
    last = checkpoints[-1].named
    keys = [_embedding(plan, checkpoint, stimuli, options) for checkpoint in checkpoints]
    name, steps = (
        last.series or last.name,
        [checkpoint.named.step for checkpoint in checkpoints if checkpoint.named.step is not None],
    )

    def read(store: Cache) -> dict[str, xr.DataArray]:
        arrays = list(map(store.load, keys))
        array = along_steps(model, dict(zip(steps, arrays, strict=True))) if steps else arrays[0]
        return {"": array.assign_coords(model=name)}

    regions = find_regions(stimuli, options.at) if options.at else None
    outline = outline_of(
        regions.rows if regions else stimuli,
        "mean" if last.static else options.pooling,
        **({"step": steps} if steps else {}),
    )
    return PlannedFeatures(
        name,
        [steps, keys],
        outline.drop_vars(["layer", "pooling"]) if last.static else outline,
        read,
        source_attrs(last, options) | (regions.facts() if regions else {}),
        count=1 if last.static else count_of(outline, options.layers) * _typical_sweep(options),
        needs=keys,
        trusted=options.trust_remote_code,
    )


def _typical_sweep(options: EmbedOptions) -> int:
    """About how many times the heads and the ablations multiply the representations."""
    names = [] if isinstance(options.ablate, Mapping) else as_names(options.ablate)
    variants = sum(TYPICAL_HEADS ** (2 if name == "heads" else name.count("*")) for name in names)
    return max(variants, 1) * (TYPICAL_HEADS if options.site.endswith("heads") else 1)


def source_attrs(model: NamedModel, options: ModelOptions) -> dict[str, str]:
    """Where the model is now. Cached features may have been made when it lay elsewhere."""
    has_tokenizer = options.tokenizer is not None and not model.static
    return {"source": model.source} | ({"tokenizer": str(options.tokenizer)} if has_tokenizer else {})


def _embedding(plan: Plan, model: PlannedModel, stimuli: pd.DataFrame, options: EmbedOptions) -> str:
    named = model.named
    device = "cpu" if named.static else plan.device(options.device)
    how: Any = [options.level, options.at]
    if not named.static:
        tokenizer = tokenizer_contents(plan, options.tokenizer)
        how = [
            vars(on_device(options, kind_of(device))) | {"tokenizer": tokenizer},
            checkpoints_beside(named.source),
        ]
    return plan.add_one(
        f"embed {named.name}",
        embed.__module__,
        [model.contents, stimuli, how],
        lambda _: embed(named.given, stimuli, **vars(on_device(options, device))),
        check=partial(check_model, named.given, stimuli, **vars(on_device(options, "cpu"))),
        device=device,
        long=device != "cpu",
    )


def saved(
    plan: Plan,
    path: Path,
    reading: Mapping[str, Any],
    stimuli: pd.DataFrame | None,
    chosen: pd.DataFrame | None,
) -> list[PlannedFeatures]:
    """The features in a file or folder. They meet all `stimuli`, and then only those `chosen` are kept."""

    def read(_: Cache) -> dict[str, xr.DataArray]:
        arrays = named_arrays(read_features(path, stimuli, **reading))
        if chosen is None:
            return arrays
        return {name: align(array, chosen, name=str(path)) for name, array in arrays.items()}

    def describe() -> dict[str, tuple[str, xr.DataArray]]:
        return {
            name: (fingerprint(array.drop_vars("model", errors="ignore")), array.isel(unit=[]).copy())
            for name, array in read(plan.cache).items()
        }

    place = path.expanduser()
    stamps = stamps_of(files_under(place) if place.is_dir() else filter(Path.exists, [place]))
    return [
        PlannedFeatures(
            name, Contents(digest, stamps), outline, read, outline.attrs, count_of(outline, 0), part=name
        )
        for name, (digest, outline) in about_files(
            plan.cache, stamps, [path, reading, stimuli, chosen], describe
        ).items()
    ]


def simulated(plan: Plan, stimuli: pd.DataFrame, given: Mapping[str, Any]) -> Responses:
    """`given` has the `model` that drives the responses, perhaps a `note`, and options of `simulate_brain`."""
    planned_model(plan, given["model"])  # It refuses several checkpoints.
    driver, options = embedded(plan, given["model"], stimuli, {}), picked(simulate_brain, given)
    coords = {"model": driver.name} | stimulus_coords(stimuli)
    stand_in = xr.DataArray(np.arange(len(stimuli), dtype=float)[:, None], coords, ("stimulus", "unit"))
    outline = simulate_brain(stand_in, **options)  # for the names, the recipe and the refusals
    recipe = plan.key(simulate_brain.__module__, driver.identity, without(options, ["participants"]))

    def open_brain(store: Cache) -> Brain:
        made = cache(lambda: simulate_brain(load_features({"": driver}, store)[""], **options))
        loaders = {name: partial(lambda name: made()[name], name) for name in outline}
        attrs = outline.attrs | ({"note": given["note"]} if "note" in given else {})
        return Brain(loaders, stimuli, attrs, takes=outline.takes)

    size = outline[next(iter(outline))].nbytes
    sizes = dict.fromkeys(outline, size)
    return Responses(
        {name: [recipe, name] for name in outline}, sizes, stimuli, open_brain, tuple(driver.needs)
    )
