"""The controls of minimal pairs: each transformer without its training, or without its layers."""

from collections.abc import Collection, Sequence
from typing import Any

import pandas as pd
import xarray as xr

from arcuate.analyses.pairs.options import PairsOptions
from arcuate.analyses.representations import Representations
from arcuate.models.controls import recorded_options, token_table_features, untrained_features
from arcuate.options import without

#: Two draws of random weights can differ by several times the items' standard error.
DRAWS = 3


def make_controls(
    representations: Representations, followed: Sequence[str], options: PairsOptions, trusted: Collection[str]
) -> tuple[dict[str, xr.DataArray], dict[str, dict[str, str]]]:
    """The controls' features by name, and for each model the name of each kind of its controls.

    Models that began as one checkpoint, as its fine-tunings do, share their controls.
    """
    arrays = representations.arrays
    by_checkpoint: dict[tuple[object, ...], list[str]] = {}
    for model in followed:
        attrs = arrays[model].attrs
        by_checkpoint.setdefault((attrs["source"], *_like(attrs).items()), []).append(model)
    features: dict[str, xr.DataArray] = {}
    names: dict[str, dict[str, str]] = {}
    for models in by_checkpoint.values():
        first = arrays[models[0]]
        stem = str(first["pretrained"].values.flat[0]) if "pretrained" in first.coords else models[0]
        for kind in options.control_kinds:
            short = f"{stem.rsplit('/', 1)[-1]}, {kind}"
            name = f"{models[0]}, {kind} control" if short in features or short in arrays else short
            running = {
                "device": options.device,
                "trust_remote_code": options.trust_remote_code or any(model in trusted for model in models),
            }
            control = _control(
                kind, [arrays[model] for model in models], representations.stimuli, options.seed, running
            )
            features[name] = control.assign_coords(control=kind)
            for model in models:
                names.setdefault(model, {})[kind] = name
    return features, names


def _like(attrs: dict[str, Any]) -> dict[str, Any]:
    return {"context": 0, "precision": "float32"} | recorded_options(attrs)


def _control(
    kind: str, followed: Sequence[xr.DataArray], stimuli: pd.DataFrame, seed: int, running: dict[str, Any]
) -> xr.DataArray:
    source, like = followed[0].attrs["source"], _like(followed[0].attrs) | running
    if kind == "static":
        return token_table_features(
            source, stimuli, **without(like, ["context", "start_token", "chat_template"])
        )
    layers, poolings = (
        list(dict.fromkeys(value for array in followed for value in array[name].values.ravel().tolist()))
        for name in ("layer", "pooling")
    )
    draws = [
        untrained_features(source, stimuli, layer=layers, pooling=poolings, seed=DRAWS * seed + n, **like)
        for n in range(DRAWS)
    ]
    runs = pd.Index(range(1, DRAWS + 1), name="run")
    return xr.concat(draws, runs, coords="minimal", compat="override", join="override")
