"""A fitted model as one safetensors file, whose header holds all that is no array as JSON."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import safetensors
import safetensors.numpy

from arcuate.analyses.brain.fitted.recipe import Recipe
from arcuate.analyses.brain.labels import Columns
from arcuate.analyses.brain.linear import LinearMap
from arcuate.errors import InputError

FORMAT, FORMAT_VERSION = "arcuate fitted model", "1"


def write_fitted(recipe: Recipe, maps: Mapping[str, LinearMap], path: Path) -> None:
    tensors: dict[str, np.ndarray] = {}

    def packed(place: str, values: Mapping[Any, Any]) -> dict[str, Any]:
        """Numbers become tensors. Texts do too, as codes, since a header is small and labels repeat."""
        described: dict[str, Any] = {}
        for name, value in values.items():
            key = f"{place}.{name}"
            if not isinstance(value, np.ndarray):
                described[name] = {"value": value}
            elif value.dtype.kind in "biuf":
                tensors[key], described[name] = np.ascontiguousarray(value), {"tensor": key}
            else:
                codes, texts = pd.factorize(value.astype(object), use_na_sentinel=False)
                tensors[key], described[name] = (
                    codes.astype(np.int32),
                    {"tensor": key, "texts": texts.tolist()},
                )
        return described

    def of_participant(number: int, linear_map: LinearMap) -> dict[str, Any]:
        labels = {name: column.to_numpy() for name, column in linear_map.columns.labels.items()}
        return {
            "map": packed(
                str(number), {name: value for name, value in vars(linear_map).items() if name != "columns"}
            ),
            "labels": packed(f"{number}.labels", labels),
            "space": linear_map.columns.space,
            "n_given": linear_map.columns.n_given,
        }

    header = {
        "recipe": packed("recipe", vars(recipe)),
        "participants": {
            name: of_participant(number, linear_map) for number, (name, linear_map) in enumerate(maps.items())
        },
    }
    metadata = {"format": FORMAT, "format_version": FORMAT_VERSION, "model": json.dumps(header, default=str)}
    path.write_bytes(safetensors.numpy.save(tensors, metadata))


def read_fitted(path: Path) -> tuple[Recipe, dict[str, LinearMap]]:
    with safetensors.safe_open(path, framework="numpy") as file:
        metadata = file.metadata()
        if metadata["format_version"] != FORMAT_VERSION:
            raise InputError(
                f"{path} has format version {metadata['format_version']}, and this arcuate reads {FORMAT_VERSION}. "
                "Upgrade it."
            )

        def value_of(entry: Mapping[str, Any]) -> Any:
            if "tensor" not in entry:
                return entry["value"]
            tensor = file.get_tensor(entry["tensor"])
            return np.array(entry["texts"], object)[tensor] if "texts" in entry else tensor

        def unpacked(described: Mapping[str, Any]) -> dict[str, Any]:
            return {name: value_of(entry) for name, entry in described.items()}

        header = json.loads(metadata["model"])
        return Recipe(**unpacked(header["recipe"])), {
            name: LinearMap(
                columns=Columns(pd.DataFrame(unpacked(stored["labels"])), stored["space"], stored["n_given"]),
                **unpacked(stored["map"]),
            )
            for name, stored in header["participants"].items()
        }
