"""Which parts of a model are replaced by their mean: the names, and their checks. Needs no weights."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import product
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from arcuate.data.labelled import INTACT
from arcuate.errors import InputError
from arcuate.options import as_names

if TYPE_CHECKING:
    from arcuate.models.transformer import Transformer

MOST_VARIANTS = 10_000
_PART = re.compile(r"L(\d+|\*)\.(?:H(\d+|\*)|U(\d+)|(attention|mlp))", re.IGNORECASE)


@dataclass(frozen=True)
class ModelPart:
    """At a `site` ("heads", "mlp" or "states") of a layer: one head or unit, some directions, or else all of it."""

    site: str
    layer: int
    index: int | None = None
    directions: NDArray[np.float64] | None = field(default=None, compare=False)  # orthonormal rows

    @property
    def name(self) -> str:
        whole, letter = {"heads": ("attention", "H"), "mlp": ("mlp", "U")}.get(self.site, ("direction", ""))
        return f"L{self.layer}.{whole if self.index is None else f'{letter}{self.index}'}"

    @property
    def unchanged_blocks(self) -> int:
        return self.layer if self.site == "states" else self.layer - 1


@dataclass(frozen=True)
class Ablations:
    """The parts of each variant of the model. A sweep begins with the intact one."""

    variants: Mapping[str, tuple[ModelPart, ...]] = field(default_factory=lambda: {INTACT: ()})

    @property
    def is_sweep(self) -> bool:
        return len(self.variants) > 1

    @property
    def parts(self) -> list[ModelPart]:
        return [part for parts in self.variants.values() for part in parts]

    def facts(self) -> dict[str, str]:
        """What features and reports record."""
        if self.is_sweep:
            _, first, *others = self.variants
            span = f"{len(others) + 1:,} parts in turn ({first} to {others[-1]})" if others else first
            return {"ablated": span}
        return {"ablated": next(iter(self.variants))} if self.parts else {}


NO_ABLATION = Ablations()


def plan_ablations(model: Transformer, ablate: Any, deepest: int) -> Ablations:
    """`deepest` is the last layer that is read. `ablate` is the option of `embed`."""
    if ablate is None or (isinstance(ablate, list | tuple) and not ablate):
        return NO_ABLATION
    if isinstance(ablate, Mapping):
        variants = [tuple(_directions(model, layer, vectors) for layer, vectors in ablate.items())]
    else:
        names = [name for name in as_names(np.ravel(ablate).tolist()) if name != INTACT]
        variants = [parts for name in names for parts in _variants(model, name, deepest)]
    for part in (part for parts in variants for part in parts):
        check_site(model, part.site, "--ablate")
        if not (0 if part.site == "states" else 1) <= part.layer <= model.n_layers:
            raise InputError(
                f"{model.name} has no {part.name}. Its layers of heads and units are 1 to {model.n_layers}, "
                "and layer 0 is the embeddings."
            )
        if part.layer > deepest:
            raise InputError(
                f"{part.name} comes after layer {deepest}, so ablating it changes nothing. Read later --layers."
            )
    named = {"+".join(part.name for part in parts): parts for parts in variants if parts}
    is_sweep = not isinstance(ablate, Mapping) and (not isinstance(ablate, str) or len(named) > 1)
    return Ablations({INTACT: ()} | named if is_sweep or not named else named)


def _variants(model: Transformer, name: str, deepest: int) -> list[tuple[ModelPart, ...]]:
    spelt = "L*.H*" if name == "heads" else name
    choices = [_parts(model, word.strip(), deepest) for word in spelt.split("+")]
    if not 0 < np.prod([len(parts) for parts in choices], dtype=float) <= MOST_VARIANTS:
        raise InputError(
            f'"{name}" must stand for 1 to {MOST_VARIANTS:,} ablations in the layers that are read. Name its '
            "layers, or read later --layers."
        )
    return list(product(*choices))


def _parts(model: Transformer, word: str, deepest: int) -> list[ModelPart]:
    if not (found := _PART.fullmatch(word)):
        raise InputError(
            f'--ablate cannot be "{word[:40]}". Write L8.H3 for a head, L8.U120 for a unit of the MLP, L8.attention '
            "or L8.mlp for all of them, + between parts that go together, and * for each layer or head in turn."
        )
    layer, head, unit, whole = found.groups()
    layers = range(1, deepest + 1) if layer == "*" else [int(layer)]
    if head is None:
        site = "heads" if (whole or "").lower() == "attention" else "mlp"
        return [ModelPart(site, number, None if whole else int(unit)) for number in layers]
    check_site(model, "heads", "--ablate")
    count = n_heads(model)
    if head != "*" and int(head) >= count:
        raise InputError(f"{model.name} has no {word}. A layer's heads are H0 to H{count - 1}.")
    heads = range(count) if head == "*" else [int(head)]
    return [ModelPart("heads", number, index) for number in layers for index in heads]


def _directions(model: Transformer, layer: Any, vectors: Any) -> ModelPart:
    width = model.text_config.hidden_size
    try:
        rows, number = np.atleast_2d(np.asarray(vectors, dtype=float)), int(str(layer))
    except (TypeError, ValueError):
        rows, number = np.empty(0), 0
    if rows.shape[1:] != (width,) or not np.isfinite(rows).all() or not rows.any():
        raise InputError(
            f"A mapping for --ablate gives each layer's number a direction, or a list of them. For {model.name}, a "
            f'direction is {width:,} finite numbers that are not all 0, and what "{layer}" has is not.'
        )
    _, lengths, axes = np.linalg.svd(rows, full_matrices=False)
    number += model.n_layers + 1 if number < 0 else 0
    return ModelPart("states", number, directions=axes[lengths > 1e-7 * lengths[0]])


def n_heads(model: Transformer) -> int:
    return int(model.text_config.num_attention_heads)


def check_site(model: Transformer, site: str, option: str) -> None:
    """Refuse a model in which arcuate does not know where that site is."""
    architecture, kind = model.architecture, model.text_config.model_type
    if architecture is None or architecture.attention_output is None:
        raise InputError(
            f"{option} needs to know the parts of {model.name}, and its architecture ({kind}) is not among those "
            "listed in the manual. Choose another model, or give (network, tokenizer) with hooks of your own."
        )
    if site == "mlp" and architecture.mlp_output is None:
        raise InputError(
            f"{model.name} ({kind}) sends each token to a few experts, so no unit of an MLP sees them all. Use "
            f"{option} with its heads."
        )
