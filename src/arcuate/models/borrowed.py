"""A network that the caller holds in memory. It is run as it is, hooks included, and never changed."""

from collections.abc import Iterator
from contextlib import contextmanager
from copy import deepcopy
from typing import Any

import torch
import transformers

from arcuate.errors import InputError

#: transformers adds hooks for `output_hidden_states` on first use, and notes that in this attribute.
_HOOKED = "_output_capturing_hooks_installed"


def checked_pair(network: Any, tokenizer: Any) -> tuple[Any, Any]:
    """The transformers model, also from within peft's wrapper, and the tokenizer."""
    if hasattr(network, "get_base_model") and not network.active_peft_config.is_prompt_learning:
        network = network.get_base_model()
    if not isinstance(network, transformers.PreTrainedModel) or not isinstance(
        tokenizer, transformers.PreTrainedTokenizerBase
    ):
        raise InputError(
            "A model in memory is (network, tokenizer), both from transformers, and this is "
            f"({type(network).__name__}, {type(tokenizer).__name__})."
        )
    return network, tokenizer


def as_asked(network: Any, precision: str, device: torch.device) -> Any:
    """The network itself if it has that precision and device, and otherwise a copy that does."""
    dtype = getattr(torch, precision)
    is_there = network.device.type == device.type and device.index in (None, network.device.index)
    if network.dtype == dtype and is_there:
        return network
    if (
        getattr(network, "is_quantized", False)
        or len(set(getattr(network, "hf_device_map", {}).values())) > 1
    ):
        raise InputError(
            "A network that is quantized, or spread over devices, runs only as it is. Leave out --device, and "
            f"pass --precision={str(network.dtype).removeprefix('torch.')}."
        )
    # Buffers keep their precision, as they do in loading: rotary frequencies need theirs.
    converted = {
        id(weight): torch.nn.Parameter(weight.detach().to(device, dtype, copy=True), requires_grad=False)
        for weight in network.parameters()
    }
    return deepcopy(network, converted).to(device)


def copied_weights(network: Any, name: str) -> dict[str, torch.Tensor]:
    """For a new network with another head, which would lack the caller's hooks."""
    hooks = [
        hook
        for module in network.modules()
        for hook in (*module._forward_hooks.values(), *module._forward_pre_hooks.values())
    ]
    if any(not getattr(hook, "__module__", "").startswith("transformers.") for hook in hooks):
        raise InputError(
            f"{name} has hooks, which would be lost in the copy that this needs. Remove them, or for surprisal, "
            "give the network with its language head."
        )
    return {key: weight.detach().to("cpu", copy=True) for key, weight in network.state_dict().items()}


@contextmanager
def without_new_hooks(network: Any) -> Iterator[None]:
    """Take off the hooks that transformers adds meanwhile. With them, the network could not be pickled."""
    before = [(module, set(module._forward_hooks), hasattr(module, _HOOKED)) for module in network.modules()]
    try:
        yield
    finally:
        for module, hooks, was_hooked in before:
            for added in module._forward_hooks.keys() - hooks:
                del module._forward_hooks[added]
            if not was_hooked:
                vars(module).pop(_HOOKED, None)
