"""Running a model with some of its parts replaced by their mean, one variant after another."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any
from unittest.mock import patch

import numpy as np
import torch
from torch import Tensor

from arcuate.errors import InputError
from arcuate.models.ablations import Ablations, ModelPart, n_heads
from arcuate.models.forward import Batch, Tokens
from arcuate.models.inference import Members, in_batches
from arcuate.models.sites import blocks_of, read_site, reader_of
from arcuate.models.transformer import Transformer

Work = Callable[[Batch, Members], Tensor]
#: By site and layer.
Means = dict[tuple[str, int], Tensor]


def for_each_variant(
    model: Transformer,
    ablations: Ablations,
    sequences: Sequence[Tokens],
    work: Work,
    first_read: int | None = None,
) -> Work:
    """`work` with a leading axis of variants. The means are over all tokens of `sequences`, in the intact model.

    A sweep runs no block that the ablation leaves unchanged, unless `work` reads inside it: `first_read` is the
    first layer of which it does.
    """
    if not ablations.parts:
        return lambda batch, members: work(batch, members)[None]
    means, blocks = _means(model, ablations.parts, sequences), blocks_of(model)
    # The caller's hooks may count on being run, and some blocks hand their keys and values to later ones.
    may_skip = not model.borrowed and not getattr(model.text_config, "num_kv_shared_layers", 0)
    skippable = len(blocks[: first_read and first_read - 1]) if may_skip else 0

    def sweep(batch: Batch, members: Members) -> Tensor:
        results, intact = [], list[Any]()
        for parts in ablations.variants.values():
            with ExitStack() as changes:
                for part in parts:
                    changes.enter_context(_replacing(model, part, means[part.site, part.layer]))
                unchanged = min((part.unchanged_blocks for part in parts), default=0)
                for block, output in zip(blocks[:unchanged], intact, strict=False):
                    changes.enter_context(patch.object(block, "forward", partial(_answer, output)))
                if not parts:
                    for block in blocks[:skippable]:
                        changes.enter_context(
                            block.register_forward_hook(lambda *call: intact.append(call[2]))
                        )
                results.append(work(batch, members))
        return torch.stack(results)

    return sweep


def _answer(output: Any, *_: Any, **__: Any) -> Any:
    return output


def _means(model: Transformer, parts: Sequence[ModelPart], sequences: Sequence[Tokens]) -> Means:
    means: Means = {}
    n_tokens = sum(len(sequence.ids) for sequence in sequences)
    for site in dict.fromkeys(part.site for part in parts):
        layers, widths = sorted({part.layer for part in parts if part.site == site}), list[int]()
        sums = in_batches(model, sequences, partial(_sums, model, site, layers, widths))
        total = torch.as_tensor(np.sum([values for _, values in sums], axis=0, dtype=np.float64))
        means |= {(site, n): summed / n_tokens for n, summed in zip(layers, total.split(widths), strict=True)}
    for part in parts:
        if part.site == "mlp" and (part.index or 0) >= (count := len(means[part.site, part.layer])):
            raise InputError(f"{model.name} has no {part.name}. That layer's units are U0 to U{count - 1}.")
    return means


def _sums(
    model: Transformer, site: str, layers: list[int], widths: list[int], batch: Batch, members: Members
) -> Tensor:
    """The layers' sums over tokens, end to end. Their `widths` are filled in."""
    # A token that sentences share counts once for each.
    rows, counts = np.unique(np.concatenate([member_rows for _, member_rows in members]), return_counts=True)
    weights = torch.as_tensor(counts, dtype=torch.float32, device=model.device)
    sums = read_site(model, batch, rows, layers, lambda values: weights @ values.float(), site)
    widths[:] = map(len, sums)
    return torch.cat(sums)


@contextmanager
def _replacing(model: Transformer, part: ModelPart, mean: Tensor) -> Iterator[None]:
    def replaced(values: Tensor) -> Tensor:
        if part.directions is not None:
            axes = torch.as_tensor(part.directions).to(values)
            return values - ((values - mean.to(values)) @ axes.T) @ axes
        size = len(mean) // n_heads(model) if part.site == "heads" else 1
        units = slice(None) if part.index is None else slice(part.index * size, (part.index + 1) * size)
        values = values.clone()
        values[..., units] = mean[units].to(values)
        return values

    def before(_: Any, inputs: tuple[Any, ...]) -> tuple[Any, ...]:
        return replaced(inputs[0]), *inputs[1:]

    def after(_: Any, __: Any, output: Any) -> None:
        output["last_hidden_state"] = replaced(output["last_hidden_state"])

    if part.site != "states":
        hook = reader_of(model, part.site, part.layer).register_forward_pre_hook(before)
    elif part.layer < model.n_layers:
        hook = blocks_of(model)[part.layer].register_forward_pre_hook(before)
    else:
        hook = model.encoder.register_forward_hook(after)
    with hook:
        yield
