"""The controls that are made from each transformer: itself without its training, or without its layers."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd
import xarray as xr

from arcuate.analyses.representations import Representations
from arcuate.data.columns import BEFORE
from arcuate.models.controls import recorded_options, token_table_features, untrained_features
from arcuate.options import without

#: Two draws of random weights can differ by several times the items' standard error.
DRAWS = 3


@dataclass(frozen=True, kw_only=True)
class ControlRecipe:
    """`kinds` are "untrained" and "static". The models in `trusted` may run their own code."""

    kinds: Sequence[str]
    seed: int
    device: str
    trusted: Collection[str]
    draws: int = DRAWS


def make_controls(
    representations: Representations, followed: Sequence[str], recipe: ControlRecipe
) -> tuple[dict[str, xr.DataArray], dict[str, dict[str, str]]]:
    """The controls' features by name, and for each model the name of each kind of its controls.

    Models that began as one checkpoint, as its fine-tunings do, share their controls.
    """
    arrays = representations.arrays
    by_checkpoint: dict[tuple[object, ...], list[str]] = {}
    for model in followed:
        by_checkpoint.setdefault((arrays[model].attrs["source"], *like(arrays[model]).items()), []).append(
            model
        )
    features: dict[str, xr.DataArray] = {}
    names: dict[str, dict[str, str]] = {}
    for models in by_checkpoint.values():
        first = arrays[models[0]]
        stem = str(first["pretrained"].values.flat[0]) if "pretrained" in first.coords else models[0]
        running = {
            "device": recipe.device,
            "trust_remote_code": any(name in recipe.trusted for name in models),
        }
        for kind in recipe.kinds:
            short = f"{stem.rsplit('/', 1)[-1]}, {kind}"
            name = f"{models[0]}, {kind} control" if short in features or short in arrays else short
            control = _control(
                kind, [arrays[name] for name in models], representations.stimuli, recipe, running
            )
            features[name] = control.assign_coords(control=kind)
            for model in models:
                names.setdefault(model, {})[kind] = name
    return features, names


def like(features: xr.DataArray) -> dict[str, Any]:
    """The options that give vectors like these for their own table of stimuli."""
    options = {"context": 0, "precision": "float32"} | recorded_options(features.attrs)
    options |= {name: True for name in ("lookahead", "punctuation") if features.attrs.get(name)}
    if features.attrs.get("level") == "word" and BEFORE not in features.coords:
        options["at"] = ("position",)
    return options


def _control(
    kind: str,
    followed: Sequence[xr.DataArray],
    stimuli: pd.DataFrame,
    recipe: ControlRecipe,
    running: dict[str, Any],
) -> xr.DataArray:
    source, options = followed[0].attrs["source"], like(followed[0]) | running
    if kind == "static":
        of_layers = ["context", "start_token", "chat_template", "site", "lookahead", "punctuation"]
        return token_table_features(source, stimuli, **without(options, of_layers))
    layers, poolings = (
        list(dict.fromkeys(value for array in followed for value in array[name].values.ravel().tolist()))
        for name in ("layer", "pooling")
    )
    draws = [
        untrained_features(source, stimuli, layer=layers, pooling=poolings, seed=seed, **options)
        for seed in range(recipe.draws * recipe.seed, recipe.draws * (recipe.seed + 1))
    ]
    runs = pd.Index(range(1, recipe.draws + 1), name="run")
    return xr.concat(draws, runs, coords="minimal", compat="override", join="override")
