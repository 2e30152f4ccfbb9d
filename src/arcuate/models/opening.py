"""Tells the two kinds of model apart, without importing torch for the kind that needs none."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from numbers import Integral
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

from arcuate.data.datasets import dataset_named, locate
from arcuate.errors import InputError
from arcuate.models.static import StaticVectors, find_vectors

if TYPE_CHECKING:
    from arcuate.models.transformer import Transformer

Model: TypeAlias = "Transformer | StaticVectors"
ModelLike: TypeAlias = "str | PathLike[str] | Model"


@dataclass(frozen=True)
class NamedModel:
    """A model as results call it. `given` is what `open_model` takes."""

    given: ModelLike
    name: str
    source: str
    revision: str | None = None
    static: bool = False


def name_model(model: ModelLike) -> NamedModel:
    """Find a model, without importing torch."""
    found = _vectors_or_open_model(model)
    if isinstance(found, StaticVectors):
        return NamedModel(model, found.name, str(found.path / (found.member or "")), static=True)
    if found is not None:
        return NamedModel(model, found.name, found.source, found.revision)
    from arcuate.models.hub import find_checkpoint

    return NamedModel(model, *find_checkpoint(str(model)))


def distinctly_named(models: Sequence[NamedModel]) -> list[NamedModel]:
    """Each model once. Where two would share a name, all go by their paths."""
    once = list({(model.name, model.source): model for model in models}.values())
    if len({model.name for model in once}) == len(once):
        return once
    return [replace(model, name=model.source) for model in once]


def open_model(
    model: ModelLike, *, precision: str = "float32", device: str = "auto", trust_remote_code: bool = False
) -> Model:
    """Find a model and read what describes it, but not its weights. An open model is returned as it is."""
    if (found := _vectors_or_open_model(model)) is not None:
        return found
    from arcuate.models.transformer import open_transformer

    return open_transformer(
        str(model), precision=precision, device=device, trust_remote_code=trust_remote_code
    )


def _vectors_or_open_model(model: ModelLike) -> Model | None:
    if isinstance(model, str | PathLike):
        dataset, member = vectors_named(model)
        return find_vectors(locate(dataset) / member if dataset else Path(model).expanduser())
    if not hasattr(model, "n_layers"):
        raise InputError(
            f"--model must be a Hugging Face name, a folder or a file of word vectors, not a "
            f"{type(model).__name__}. Save a loaded model and its tokenizer with save_pretrained, and "
            "give the folder."
        )
    return model


def vectors_named(model: str | PathLike[str]) -> tuple[str | None, Path]:
    """The public set of word vectors that `model` names, if any, and the file in its archive that may follow."""
    first, *rest = Path(model).parts or [""]
    is_vectors = getattr(dataset_named(first), "folder", None) == "glove"
    return first if is_vectors and all(name.endswith(".txt") for name in rest) else None, Path(*rest)


def resolve_layers(model: Model, layers: int | str | Sequence[int]) -> list[int]:
    """The layers' non-negative numbers, each once, in the order asked. Static vectors have only layer 0."""
    if isinstance(model, StaticVectors):
        return [0]
    last = model.n_layers
    if isinstance(layers, str) and layers == "all":
        return list(range(last + 1))
    asked = [layers] if isinstance(layers, str) or not hasattr(layers, "__iter__") else list(layers)
    numbers = []
    for layer in asked or [None]:
        if not isinstance(layer, Integral) or not -last - 1 <= int(layer) <= last:
            raise InputError(
                f"{model.name} has no layer {layer}. Its layers are 0 (the embeddings) to {last}; "
                'negative numbers count from the end, and "all" takes every one.'
            )
        numbers.append(int(layer) % (last + 1))
    return list(dict.fromkeys(numbers))
