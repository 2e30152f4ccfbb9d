"""Tells the two kinds of model apart, without importing torch for the kind that needs none."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from numbers import Integral
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

from arcuate.data.datasets import dataset_named, locate
from arcuate.errors import InputError, check_choice
from arcuate.models.series import series_name, steps_of
from arcuate.models.static import StaticVectors, find_vectors

if TYPE_CHECKING:
    from arcuate.models.hub import Checkpoint
    from arcuate.models.transformer import Transformer

Model: TypeAlias = "Transformer | StaticVectors"
ModelLike: TypeAlias = "str | PathLike[str] | tuple[Any, Any] | Model"

PRECISIONS = ("float32", "bfloat16", "float16")
#: The source of a network that the caller holds.
IN_MEMORY = "a network in memory"


@dataclass(frozen=True)
class NamedModel:
    """A model as results call it. `given` is what `open_model` takes."""

    given: ModelLike
    name: str
    source: str
    revision: str | None = None
    static: bool = False
    #: Where its files are: its own checkpoint, and any that holds its base or its tokenizer.
    parts: tuple[Checkpoint, ...] = ()
    #: For one of several checkpoints: the name of them all, and its step.
    series: str | None = None
    step: int | None = None
    #: One that a study names beside the model.
    tokenizer: str | None = None

    def at_step(self, series: str, step: int) -> NamedModel:
        return replace(self, name=f"{series}, step {step}", series=series, step=step)


def is_in_memory(model: object) -> bool:
    """Whether this is (network, tokenizer), and not two models."""
    return (
        isinstance(model, tuple | list)
        and len(model) == 2
        and any(hasattr(part, "forward") for part in model)
    )


def name_in_memory(network: Any) -> str:
    return Path(getattr(network, "name_or_path", "")).name or type(network).__name__


def name_model(model: Any) -> NamedModel:
    """Find a model, without importing torch."""
    if is_in_memory(model):
        return NamedModel(model, name_in_memory(model[0]), IN_MEMORY)
    found = _vectors_or_open_model(model)
    if isinstance(found, StaticVectors):
        return NamedModel(model, found.name, str(found.path / (found.member or "")), static=True)
    if found is not None:
        return NamedModel(model, found.name, found.source, found.revision)
    from arcuate.models.hub import find_checkpoint

    checkpoint = find_checkpoint(model)
    parts = tuple(filter(None, [checkpoint, checkpoint.base, checkpoint.tokenizer]))
    return NamedModel(model, checkpoint.name, checkpoint.source, checkpoint.revision, parts=parts)


def name_each_step(model: Any) -> list[NamedModel]:
    """The model, or each of the checkpoints that it stands for."""
    steps = steps_of(model)
    return [
        name_model(checkpoint).at_step(series_name(model), step) for step, checkpoint in steps.items()
    ] or [name_model(model)]


def distinctly_named(models: Sequence[NamedModel]) -> list[NamedModel]:
    """Each model once. Where two would share a name, all go by their paths, and those in memory by number."""
    once = list(
        {
            id(model.given) if model.source == IN_MEMORY else (model.name, model.source): model
            for model in models
        }.values()
    )
    if len({model.name for model in once}) == len(once):
        return once
    return [
        replace(model, name=f"{model.name} {number}" if model.source == IN_MEMORY else model.source)
        for number, model in enumerate(once, start=1)
    ]


def open_model(
    model: Any,
    *,
    tokenizer: str | PathLike[str] | None = None,
    precision: str = "float32",
    device: str = "auto",
    trust_remote_code: bool = False,
) -> Model:
    """Find a model and read what describes it, but not its weights. An open model is returned as it is."""
    check_choice("precision", precision, PRECISIONS)
    running: dict[str, Any] = {
        "precision": precision,
        "device": device,
        "trust_remote_code": trust_remote_code,
    }
    if is_in_memory(model):
        if tokenizer is not None:
            raise InputError("--tokenizer has no use for a network in memory, which comes with its own.")
        from arcuate.models.transformer import borrow_transformer

        return borrow_transformer(*model, **running)
    if (found := _vectors_or_open_model(model)) is not None:
        return found
    if not isinstance(tokenizer, str | PathLike | None):
        raise InputError(
            f"--tokenizer must be a Hugging Face name or a folder, not a {type(tokenizer).__name__}. Save it with "
            "save_pretrained, or give the model as (network, tokenizer)."
        )
    from arcuate.models.transformer import open_transformer

    return open_transformer(model, tokenizer=tokenizer, **running)


def _vectors_or_open_model(model: Any) -> Model | None:
    if not isinstance(model, str | PathLike):
        if not hasattr(model, "n_layers") or hasattr(model, "forward"):
            raise InputError(
                "--model must be a Hugging Face name, a folder, a file of word vectors, or (network, tokenizer), "
                f"not a {type(model).__name__}."
            )
        return model
    if model == IN_MEMORY:
        raise InputError(
            "This needs the model again, and it was a network in memory. Save it and its tokenizer with "
            "save_pretrained, and give that folder as the model."
        )
    if steps := steps_of(model):
        raise InputError(
            f"{model} stands for checkpoints at several steps, and this takes one. Name one, such as "
            f"{steps[max(steps)]}."
        )
    dataset, member = vectors_named(model)
    return find_vectors(locate(dataset) / member if dataset else Path(model).expanduser())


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
