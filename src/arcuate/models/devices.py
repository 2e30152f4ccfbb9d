"""Where a model runs: the CPU, one card, or several."""

import re
from importlib.util import find_spec
from typing import Any

import torch

from arcuate.errors import InputError


def choose_devices(device: str) -> list[torch.device]:
    """The devices named, with "auto" as CUDA where there is one. "cuda:0,1" and "cuda:all" name several."""
    if device == "auto":
        device = "cuda" if torch.cuda.is_available() else "cpu"
    if not re.fullmatch(r"cpu(:\d+)?|cuda(:all|:\d+(,\d+)*)?", str(device)):
        raise InputError(
            f'--device cannot be "{device}". Choose "auto", "cpu", "cuda", a card such as "cuda:1", or several, '
            'as "cuda:0,1" or "cuda:all".'
        )
    kind, _, named = str(device).partition(":")
    if kind == "cpu":
        return [torch.device("cpu")]
    cards = torch.cuda.device_count()
    numbers = range(max(cards, 1)) if named == "all" else sorted(set(map(int, (named or "0").split(","))))
    if numbers[-1] >= cards:
        raise InputError(
            f'device is "{device}", but torch {torch.__version__} finds {cards or "no"} CUDA '
            f"device{'s' if cards != 1 else ''} here. Pass --device=auto."
        )
    if len(numbers) > 1 and not find_spec("accelerate"):
        raise InputError('A model on several cards needs accelerate. Run: pip install "arcuate[cards]"')
    return [torch.device("cuda", number) for number in numbers] if named else [torch.device("cuda")]


def choose_device(device: str) -> torch.device:
    """The first of the devices named."""
    return choose_devices(device)[0]


def placement(devices: list[torch.device]) -> dict[str, Any]:
    """The options with which from_pretrained reads weights straight onto cards, which it does through accelerate."""
    if len(devices) > 1:
        free = {card.index: torch.cuda.mem_get_info(card)[0] for card in devices}
        return {"device_map": "balanced", "max_memory": free}
    return {"device_map": {"": devices[0]}} if devices[0].type == "cuda" and find_spec("accelerate") else {}


def is_out_of_memory(error: BaseException) -> bool:
    # On a CPU, torch raises a plain RuntimeError.
    return isinstance(error, torch.OutOfMemoryError | MemoryError) or "DefaultCPUAllocator" in str(error)


def too_large(what: str, device: torch.device) -> InputError:
    spread = ", spread it over cards with --device=cuda:all" if device.type == "cuda" else ""
    return InputError(
        f"The memory of {device} is too small for {what}. Pass --precision=bfloat16{spread}, or choose a smaller "
        "model."
    )
