"""Features as a flat list of matrices, each with the labels that become a result's columns."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import NDArray

from arcuate.data.brain import Brain
from arcuate.data.columns import are_words, hold_sentences
from arcuate.data.hashes import array_hash, table_hash
from arcuate.data.labelled import OF_THE_RECORDING, as_labelled, stimuli_of
from arcuate.data.matching import match_rows
from arcuate.data.spellings import ABSENT
from arcuate.data.stimuli import row_ids
from arcuate.data.stories.responses import rows_are_sentences
from arcuate.errors import InputError, listed
from arcuate.numerics.arrays import IntArray, threaded_map

LEADING_COLUMNS = (
    "model",
    "task",
    "pretrained",
    "layer",
    "depth",
    "head",
    "pooling",
    "run",
    "step",
    "ablated",
)


def control_label(name: str) -> str:
    return f"{name} (control)"


def are_final(labels: pd.DataFrame) -> NDArray[np.bool_]:
    """The rows at each model's last layer and step, which a verdict on the model is about."""
    final = np.ones(len(labels), dtype=bool)
    for name in ("layer", "step"):
        if name in labels and labels[name].dtype.kind in "iuf":
            values = labels[name].astype(float)
            final &= ~(values < values.groupby(labels.model).transform("max")).to_numpy()
    return final


def at_final(array: xr.DataArray) -> xr.DataArray:
    """One model's features at the rows of `are_final`."""
    swept = [name for name in ("layer", "step") if name in array.dims and array[name].dtype.kind in "iuf"]
    return array.isel({name: [array[name].values.argmax()] for name in swept})


def are_controls(labels: pd.DataFrame) -> NDArray[np.bool_]:
    """Controls are scored like any features, but reported apart."""
    return labels["control"].notna().to_numpy() if "control" in labels else np.zeros(len(labels), dtype=bool)


@dataclass(frozen=True)
class Representations:
    """Every combination of a model with its layers, poolings, runs and steps.

    Attributes
    ----------
    labels : DataFrame
        A row for each representation: `model`, and every coordinate that is not about stimuli or units.
    stimuli : DataFrame
        The rows that all representations share, in order.
    arrays : dict of model to DataArray of dimensions (..., stimulus, unit)
    """

    labels: pd.DataFrame
    stimuli: pd.DataFrame
    arrays: dict[str, xr.DataArray]

    def __len__(self) -> int:
        return len(self.labels)

    @cached_property
    def _places(self) -> list[tuple[str, tuple[int, ...]]]:
        return [(model, at) for model, array in self.arrays.items() for at in np.ndindex(array.shape[:-2])]

    def vectors(self, number: int) -> NDArray[Any]:
        """The matrix of shape (n_stimuli, n_units) that row `number` of the labels describes."""
        model, at = self._places[number]
        return self.arrays[model].variable[at].values

    def n_units(self, number: int) -> int:
        return self.arrays[self._places[number][0]].shape[-1]

    @property
    def controls(self) -> NDArray[np.bool_]:
        return are_controls(self.labels)

    @property
    def models(self) -> dict[str, xr.DataArray]:
        """The arrays without the controls."""
        return {model: self.arrays[model] for model in self.labels.model[~self.controls].unique()}

    def extended(self, arrays: Mapping[str, xr.DataArray]) -> "Representations":
        """With more models, whose rows are already in order."""
        labels = stack_labels([self.labels, *(_labels_of(*entry) for entry in arrays.items())])
        return Representations(labels, self.stimuli, {**self.arrays, **arrays})

    def facts(self) -> dict[str, Any]:
        """The inputs, for the provenance."""
        stimuli = exact_stimuli(self.models.values(), self.stimuli)
        return {"stimuli": stimuli_facts(stimuli), "features": self.check_and_hash()}

    def check_and_hash(self) -> dict[str, dict[str, Any]]:
        """Refuse vectors that are not finite, and describe each model's for the provenance."""

        def hash_of(number: int) -> str:
            vectors = self.vectors(number)
            if not (finite := np.isfinite(vectors)).all():
                stimulus = self.stimuli.index[finite.all(axis=1).argmin()]
                raise InputError(
                    f'The features of "{self._places[number][0]}" hold NaN or infinity, first for the stimulus '
                    f'"{stimulus}". Give every stimulus a whole vector, or leave that stimulus out.'
                )
            return array_hash(vectors)

        hashes = pd.Series(threaded_map(hash_of, range(len(self)), 0)).groupby(self.labels.model).sum()
        return {
            model: {
                **array.attrs,
                "units": array.sizes["unit"],
                "sha256": array_hash(np.array(hashes[model])),
            }
            for model, array in self.arrays.items()
        }


def exact_stimuli(arrays: Iterable[xr.DataArray], planned: pd.DataFrame) -> pd.DataFrame:
    """With the columns that only running the first model tells, such as its token counts."""
    tables = (table for table in map(stimuli_of, arrays) if table is not None and "text" in table)
    stimuli = next(tables, planned)
    if not stimuli.index.equals(planned.index):
        return planned
    return stimuli.join(planned[planned.columns.difference(stimuli.columns, sort=False)])


def stimuli_facts(stimuli: pd.DataFrame) -> dict[str, Any]:
    return {"count": len(stimuli), "sha256": table_hash(stimuli)}


def named_arrays(features: Any) -> dict[str, xr.DataArray]:
    """Features of any accepted kind, by model."""
    if isinstance(features, Mapping):
        if not features:
            raise InputError("There are no features: the mapping is empty.")
        return {str(name): as_labelled(array, "unit") for name, array in features.items()}
    array = as_labelled(features, "unit")
    if "model" in array.dims:
        return {str(name): array.isel(model=at) for at, name in enumerate(array["model"].values)}
    return {str(array["model"].item()) if "model" in array.coords else "features": array}


def _labels_of(model: str, array: xr.DataArray) -> pd.DataFrame:
    extra = {dim: array.sizes[dim] for dim in array.dims[:-2]}
    names = dict.fromkeys([*extra, *(name for name in array.coords if set(array[name].dims) <= set(extra))])
    columns = {name: array[name].variable.set_dims(extra).values.ravel() for name in names}
    labels = pd.DataFrame(columns, index=range(int(np.prod(list(extra.values())))))
    if extra and labels.duplicated().any():
        raise InputError(
            f'The features of "{model}" repeat a label along {tuple(extra)}. Make each distinct.'
        )
    return labels.assign(model=model)


def stack_labels(tables: list[pd.DataFrame]) -> pd.DataFrame:
    labels = pd.concat(tables, ignore_index=True)
    whole = {name for table in tables for name in table.select_dtypes("integer")}
    # A column that one model lacks would turn the others' layer 12 into 12.0.
    gapped = [
        name for name in whole if labels[name].dtype.kind == "f" and (labels[name].dropna() % 1 == 0).all()
    ]
    leading = [name for name in LEADING_COLUMNS if name in labels]
    return labels.astype(dict.fromkeys(gapped, "Int64"))[[*leading, *labels.columns.drop(leading)]]


def shared_stimuli(ours: pd.DataFrame | None, brain: Brain) -> pd.DataFrame | None:
    """The features' stimuli with any columns that only the brain knows, such as passages; else the brain's."""
    theirs = brain.stimuli
    if theirs is None and (first := stimuli_of(brain.matrix(next(iter(brain))))) is not None:
        theirs = first.drop(columns=list(OF_THE_RECORDING), errors="ignore")
    if ours is None and theirs is not None and brain.attrs.get("orders_differ"):
        theirs = theirs.copy()
        theirs.attrs["orders_differ"] = True
    if ours is None or theirs is None:
        return theirs if ours is None else ours
    if brain.takes and not are_words(ours):
        return ours
    if are_words(ours) and "text" in theirs and hold_sentences(theirs.text):
        raise rows_are_sentences("The brain data")
    further = theirs.columns.difference(ours.columns, sort=False)
    if further.empty:
        return ours
    rows, _ = match_rows(theirs, len(theirs), ours, name="The brain data", missing="drop")
    return ours.join(theirs[further].iloc[rows].set_axis(ours.index)[rows != ABSENT])


def _check_same_stimuli(
    first: tuple[str, pd.DataFrame], other: tuple[str, pd.DataFrame | None], rows: IntArray
) -> None:
    """`rows` says where the first model's stimuli are among the other's."""
    if other[1] is None:
        return
    lacking = first[1][rows == ABSENT]
    further = other[1].drop(other[1].index[rows[rows != ABSENT]])
    for has, lacks, stimuli in [(first[0], other[0], lacking), (other[0], first[0], further)]:
        if len(stimuli):
            raise InputError(
                f'"{has}" has vectors for {len(stimuli):,} of its stimuli that "{lacks}" lacks: '
                f"{listed(stimuli.get('text', stimuli.index), 3)}. Give all models the same stimuli."
            )


def as_representations(features: Any, brain: Brain | None = None) -> Representations:
    """Put all models' rows in one order: that of the first model that has labels, else the brain's."""
    arrays = named_arrays(features)
    tables = {model: stimuli_of(array) for model, array in arrays.items()}
    labelled = [(model, table) for model, table in tables.items() if table is not None]
    # A table with texts says more than one with ids alone.
    first, stimuli = min(
        labelled, key=lambda entry: "text" not in entry[1], default=(next(iter(arrays)), None)
    )
    if brain is not None:
        stimuli = shared_stimuli(stimuli, brain)
    if stimuli is None:
        stimuli = pd.DataFrame(index=row_ids(arrays[first].sizes["stimulus"]))
    return in_order(arrays, stimuli, first)


def in_order(arrays: Mapping[str, xr.DataArray], stimuli: pd.DataFrame, whose: str = "") -> Representations:
    """The arrays with the rows of the stimuli, which are those of the model `whose`."""
    ordered = {}
    for model, array in arrays.items():
        table, n_rows = stimuli_of(array), array.sizes["stimulus"]
        rows, _ = match_rows(
            table, n_rows, stimuli, name=f'The model "{model}"', missing="drop", of_features=True
        )
        _check_same_stimuli((whose, stimuli), (model, table), rows)
        ordered[model] = array if np.array_equal(rows, range(n_rows)) else array.isel(stimulus=rows)
    return Representations(pd.DataFrame({"model": []}, dtype=str), stimuli, {}).extended(ordered)
