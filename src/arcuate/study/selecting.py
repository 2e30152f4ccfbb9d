"""Choosing among the layers, poolings, runs and steps that features have."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import xarray as xr

from arcuate.api.embedding import unused_without_transformer
from arcuate.errors import InputError, listed
from arcuate.options import Unused

#: By dimension, the values to keep.
Selection = Mapping[str, Sequence[Any]]
_DIMENSION_OF = {"layers": "layer", "pooling": "pooling"}
_RECORDED = ("context", "precision", "start_token", "chat_template")


def _is_static(features: xr.DataArray) -> bool:
    return "layer" not in features.coords and "coverage" in features.attrs


def _recorded(features: xr.DataArray, option: str) -> Any:
    """None where the features do not say. `embed` records a switch only where it is on."""
    if _is_static(features):
        return None
    if option in ("start_token", "chat_template") and "precision" in features.attrs:
        return bool(features.attrs.get(option))
    return features.attrs.get(option)


def labels_of(features: xr.DataArray, dimension: str) -> list[Any]:
    """The values along a dimension, or a scalar coordinate's one. Static vectors have no pooling to choose."""
    if dimension in features.dims or (dimension in features.coords and not features[dimension].ndim):
        return (
            [] if dimension == "pooling" and _is_static(features) else np.ravel(features[dimension]).tolist()
        )
    return []


def selected(features: xr.DataArray, selection: Selection) -> xr.DataArray:
    return features.isel(
        {name: np.isin(features[name], values) for name, values in selection.items() if name in features.dims}
    )


def resolved(features: xr.DataArray, asked: Selection, name: str) -> dict[str, list[Any]]:
    """What is asked of the dimensions that these features have, in their own labels."""
    selection = {}
    for dimension, values in asked.items():
        if not (labels := labels_of(features, dimension)):
            continue
        if dimension == "layer":
            values = labels if values == ["all"] else [_layer(features, value, name) for value in values]
        for value in values or [None]:
            if value not in labels:
                raise InputError(
                    f'The {dimension} of "{name}" cannot be "{value}": these features have only '
                    f"{listed(labels, 20)}. Choose from those, or make the features again with that {dimension}."
                )
        selection[dimension] = [label for label in labels if label in values]
    return selection


def _layer(features: xr.DataArray, asked: Any, name: str) -> Any:
    """A negative number counts from the model's last layer, which need not be the last that was kept."""
    layers, depths = labels_of(features, "layer"), np.ravel(features.coords.get("depth", []))
    if not isinstance(asked, int) or asked >= 0 or asked in layers:
        return asked
    if len(depths) == len(layers) and depths.max() > 0:
        last = round(max(layers) / depths.max())
    elif not len(depths) and len(layers) > 1 and layers[0] in (0, 1) and set(np.diff(layers)) == {1}:
        last = layers[-1]
    else:
        raise InputError(
            f'The features of "{name}" do not say how many layers their model has, so layer {asked} cannot be '
            f"found. Choose from {listed(layers, 20)}."
        )
    return last + 1 + asked if asked >= -last - 1 else asked


def asked_of_saved(features: xr.DataArray, embedding: Mapping[str, Any], name: str) -> Selection:
    """The selection that embedding options stand for. Those that cannot select must agree with the record."""
    for option in _RECORDED:
        recorded = _recorded(features, option)
        if option in embedding and recorded is not None and str(recorded) != str(embedding[option]):
            raise InputError(
                f'The features of "{name}" were made with {option} {recorded}, not {embedding[option]}. Leave '
                f"out --{option}, or make them again with arcuate embed."
            )
    return {
        dimension: np.ravel(embedding[option]).tolist()
        for option, dimension in _DIMENSION_OF.items()
        if option in embedding
    }


def unused_by_saved(features: xr.DataArray, embedding: Mapping[str, Any], name: str) -> Unused:
    unused = unused_without_transformer(embedding.get("device"))
    unused["at"] = unused["site"]
    for option in (*_DIMENSION_OF, *_RECORDED):
        recorded = option in _RECORDED and _recorded(features, option) is not None
        recorded |= option == "context" and embedding.get(option) == 0  # Lone sentences are the default.
        if recorded or (option in _DIMENSION_OF and labels_of(features, _DIMENSION_OF[option])):
            del unused[option]
        else:
            unused[option] = (
                f'has no use for the saved features "{name}", which have no {option} to choose or check. Name a '
                "transformer with --model, or leave it out."
            )
    return unused
