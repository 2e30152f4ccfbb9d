"""The features of an analysis: planned without running a model, and loaded only by the task that uses them."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from arcuate.analyses.representations import named_arrays
from arcuate.api.defaults import with_defaults
from arcuate.api.embedding import check_model, embed
from arcuate.api.reading import read_features
from arcuate.api.simulating import simulate_brain
from arcuate.data.formats.naming import files_under
from arcuate.data.labelled import stimulus_coords
from arcuate.data.matching import align
from arcuate.errors import InputError
from arcuate.models.opening import open_model, resolve_layers
from arcuate.study.cache.keys import Contents, about_files, fingerprint, stamps_of
from arcuate.study.cache.store import Cache
from arcuate.study.plan import Plan, keyed, on_device
from arcuate.study.selecting import Selection, resolved, selected
from arcuate.study.sources import Responses, checkpoint

TYPICAL_LAYERS = 13


@dataclass(frozen=True)
class Features:
    """One entry of the mapping of features. Names and paths are no part of its `identity`, and are put on later.

    Attributes
    ----------
    outline
        The array without units, with as much of its labels as is known beforehand.
    read, part
        ``read(cache)[part]`` is the array. The entries of one file or folder share their `read`.
    labels
        Scalar coordinates that hold names, `model` aside.
    count
        About how many representations there are.
    """

    name: str
    identity: Any
    outline: xr.DataArray
    read: Callable[[Cache], Mapping[str, Any]]
    attrs: Mapping[str, Any]
    count: int
    part: str = ""
    needs: Sequence[str] = ()
    labels: Mapping[str, str] = field(default_factory=dict)
    select: Selection = field(default_factory=dict)

    def described(self, attrs: Mapping[str, Any]) -> dict[str, Any]:
        """Cached attributes, with the source that the features have now."""
        now = {**attrs, **self.attrs}
        if "note" in attrs and "note" not in self.attrs:
            now["note"] = attrs["note"].replace(Path(attrs["source"]).name, Path(now["source"]).name, 1)
        return now

    def selecting(self, asked: Selection) -> "Features":
        select = {**self.select, **resolved(self.outline, asked, self.name)}
        outline = selected(self.outline, select)
        if outline.shape == self.outline.shape:
            return self
        count = self.count * np.prod(outline.shape[:-2]) // np.prod(self.outline.shape[:-2])
        return replace(
            self, identity=[self.identity, select], outline=outline, select=select, count=int(count)
        )


def load_features(entries: Sequence[Features], cache: Cache) -> dict[str, xr.DataArray]:
    arrays = {}
    for read in dict.fromkeys(entry.read for entry in entries):
        parts = read(cache)
        for entry in (entry for entry in entries if entry.read is read):
            array = selected(parts[entry.part], entry.select).assign_coords(entry.labels)
            arrays[entry.name] = array.assign_attrs(entry.described(array.attrs))
    return {entry.name: arrays[entry.name] for entry in entries}


def needs_of(entries: Sequence[Features]) -> list[str]:
    return [key for entry in entries for key in entry.needs]


def outline_of(stimuli: pd.DataFrame, pooling: str | Sequence[str], **dims: Sequence[int]) -> xr.DataArray:
    """What a transformer's features will look like. Their layers are not known yet."""
    labels: dict[str, Any] = dims | (
        {} if isinstance(pooling, str) else {"pooling": list(dict.fromkeys(pooling))}
    )
    values = np.empty((*map(len, labels.values()), len(stimuli), 0))
    coords = {"pooling": pooling} | labels | stimulus_coords(stimuli) | {"layer": -1}
    return xr.DataArray(values, coords, (*labels, "stimulus", "unit"))


def with_layers(plan: Plan, entry: Features, options: Mapping[str, Any]) -> Features:
    """With the layers that a transformer will give. They are remembered, since finding them imports torch."""
    if "layer" not in entry.outline.coords:
        return entry
    source = entry.attrs["source"]

    def find_out() -> tuple[list[int], int]:
        model = open_model(source, device="cpu", trust_remote_code=options["trust_remote_code"])
        return resolve_layers(model, options["layers"]), model.n_layers

    question = ["layers", checkpoint(plan, source).contents, options["layers"]]
    layers, last = plan.cache.remember(fingerprint(question), find_out)
    outline = entry.outline.drop_vars("layer").expand_dims(layer=layers)
    outline = outline.assign_coords(depth=outline.layer / last)
    return replace(entry, outline=outline, count=count_of(outline, 0))


def count_of(outline: xr.DataArray, layers: Any) -> int:
    return int(np.prod(outline.shape[:-2]) * (TYPICAL_LAYERS if layers == "all" else np.size(layers)))


def embedded(plan: Plan, model: str, stimuli: pd.DataFrame, embedding: Mapping[str, Any]) -> Features:
    found, options = checkpoint(plan, model), with_defaults(embed, embedding)
    device = "cpu" if found.static else plan.device(options["device"])
    key = plan.add_one(
        f"embed {found.name}",
        ["embed", found.contents, stimuli, options["level"] if found.static else keyed(options, device)],
        lambda _: embed(model, stimuli, **on_device(options, device)),
        check=partial(check_model, model, stimuli, **on_device(options, "cpu")),
        device=device,
        long=device != "cpu",
    )
    outline = outline_of(stimuli, "mean" if found.static else options["pooling"])
    return Features(
        found.name,
        key,
        outline.drop_vars(["layer", "pooling"]) if found.static else outline,
        lambda cache: {"": cache.load(key).assign_coords(model=found.name)},
        {"source": found.source},
        count=1 if found.static else count_of(outline, options["layers"]),
        needs=[key],
    )


def saved(
    plan: Plan,
    path: Path,
    reading: Mapping[str, Any],
    stimuli: pd.DataFrame | None,
    chosen: pd.DataFrame | None,
) -> list[Features]:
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
    stamps = stamps_of(files_under(place) if place.is_dir() else [place] * place.exists())
    return [
        Features(
            name, Contents(digest, stamps), outline, read, outline.attrs, count_of(outline, 0), part=name
        )
        for name, (digest, outline) in about_files(
            plan.cache, stamps, [path, reading, stimuli, chosen], describe
        ).items()
    ]


def simulated(
    driver: Features, stimuli: pd.DataFrame, options: Mapping[str, Any], note: str = ""
) -> Responses:
    options = with_defaults(simulate_brain, options)
    stand_in = xr.DataArray([[0.0], [1.0]], {"model": driver.name}, ("stimulus", "unit"))
    brain = simulate_brain(stand_in, **options)  # for the names, the recipe and the refusals
    if driver.count > 1:
        raise InputError("A simulated brain follows one layer and one pooling.")
    recipe = {name: value for name, value in options.items() if name != "participants"}
    return Responses(
        {name: [driver.identity, recipe, name] for name in brain},
        stimuli,
        brain.attrs | ({"note": note} if note else {}),
        lambda cache: simulate_brain(load_features([driver], cache)[driver.name], **options),
        tuple(driver.needs),
    )
