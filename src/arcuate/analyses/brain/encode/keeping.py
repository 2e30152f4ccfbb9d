"""The option `keep`: held-out predictions and weights, labelled as the features and responses were."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from arcuate.analyses.brain.cells import Block
from arcuate.analyses.brain.encode.options import EncodeOptions
from arcuate.analyses.brain.encode.weights import train_encoders
from arcuate.analyses.brain.labels import Columns, row_coords, unit_coords
from arcuate.analyses.brain.method import Method
from arcuate.analyses.brain.parts import Part
from arcuate.analyses.inputs import Inputs
from arcuate.options import as_names

#: By model, and then by participant.
Kept = dict[str, dict[str, xr.DataArray]]


def _like(features: xr.DataArray, arrays: list[xr.DataArray]) -> xr.DataArray:
    """An array for each of a model's representations, as one with its layers and other labels."""
    dims, first = features.dims[:-2], arrays[0]
    labels = {name: coord.variable for name, coord in features.coords.items() if set(coord.dims) <= set(dims)}
    values = np.stack([array.values for array in arrays]).reshape(*features.shape[:-2], *first.shape)
    return xr.DataArray(values, {**labels, **first.coords}, (*dims, *first.dims), attrs=first.attrs)


def _by_model(
    part: Part, features: Mapping[str, xr.DataArray], arrays: Mapping[str, list[xr.DataArray]]
) -> Kept:
    """`arrays` has, for each participant, one for each representation."""
    rows = part.labels.groupby("model", sort=False).indices
    return {
        model: {name: _like(array, [theirs[row] for row in rows[model]]) for name, theirs in arrays.items()}
        for model, array in features.items()
    }


def _predictions(part: Part, inputs: Inputs) -> dict[str, list[xr.DataArray]]:
    """Takes them out of the part, whose other arrays are columns of the table of voxels."""
    found, coords = {}, row_coords(part.stimuli)
    for name, members in part.recordings.groupby("participant", sort=False).indices.items():
        columns = Columns.of(inputs.brain.matrix(name))
        places = np.concatenate([part.voxels[member].pop("columns")[0] for member in members])
        values: NDArray[Any] = np.concatenate(
            [part.voxels[member].pop("predictions") for member in members], axis=2
        )
        order = columns.arrangement(places)
        found[name] = [
            columns.taken(places[order]).labelled(predicted[:, order], "stimulus", coords)
            for predicted in values
        ]
    return found


def _weights(part: Part, inputs: Inputs, options: EncodeOptions) -> dict[str, list[xr.DataArray]]:
    block = Block(inputs, options)
    trained, arrays = (
        train_encoders(block, Method(options=options, ordering=block.ordering)),
        block.representations.arrays,
    )

    def units_of(model: str) -> dict[str, Any]:
        names = arrays[model]["unit"].values.tolist() if "unit" in arrays[model].coords else None
        return unit_coords(names, arrays[model].sizes["unit"], part.timing.get("delays"))

    return {
        name: [
            linear_map.columns.labelled(linear_map.weights, "unit", units_of(model))
            for linear_map, model in zip(person.maps, part.labels.model, strict=False)
        ]
        for name, person in trained.items()
    }


def kept_arrays(part: Part, inputs: Inputs, options: EncodeOptions) -> dict[str, Kept]:
    """The result's fields. `inputs` are arranged."""
    wanted, found = as_names(options.keep), {}
    if "predictions" in wanted:
        found["predictions"] = _predictions(part, inputs)
    if "weights" in wanted:
        found["weights"] = _weights(part, inputs, options)
    features = inputs.features().arrays if found else {}
    return {kind: _by_model(part, features, arrays) for kind, arrays in found.items()}
