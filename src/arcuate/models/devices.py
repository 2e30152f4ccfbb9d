"""Where a model runs: the CPU, one card, or several."""

import os
import re
import shutil
import subprocess
import warnings
from functools import cache
from importlib.util import find_spec
from typing import Any

import torch

from arcuate.errors import InputError
from arcuate.progress import warn_of_idle_card

INSTALL = "Install the build of torch that suits it, from https://pytorch.org/get-started."


def best_device() -> str:
    return "cpu" if trouble_with_cuda() or not torch.cuda.is_available() else "cuda"


def choose_devices(device: str) -> list[torch.device]:
    """The devices named, with "auto" as CUDA where there is one. "cuda:0,1" and "cuda:all" name several."""
    if device == "auto":
        warn_of_idle_card(trouble_with_cuda())
        device = best_device()
    if device == "mps":
        return [_macs_gpu()]
    if not re.fullmatch(r"cpu(:\d+)?|cuda(:all|:\d+(,\d+)*)?", str(device)):
        raise InputError(
            f'--device cannot be "{device}". Choose "auto", "cpu", "mps", "cuda", a card such as "cuda:1", or several, '
            'as "cuda:0,1" or "cuda:all".'
        )
    kind, _, named = str(device).partition(":")
    if kind == "cpu":
        return [torch.device("cpu")]
    if trouble := trouble_with_cuda(int(named.split(",")[0]) if named[:1].isdecimal() else 0):
        raise InputError(f'device is "{device}", but {trouble} Or pass --device=cpu.')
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


def _macs_gpu() -> torch.device:
    if not torch.backends.mps.is_available():
        raise InputError(
            f'device is "mps", but torch {torch.__version__} finds no Apple GPU here. Pass --device=auto.'
        )
    return torch.device("mps", 0)


def choose_device(device: str) -> torch.device:
    """The first of the devices named."""
    return choose_devices(device)[0]


@cache
def solver_device(device: str) -> torch.device:
    """The device, with its solvers loaded. torch fails if threads load them at once, by making their first solves."""
    chosen = choose_device(device)
    torch.linalg.eigh(torch.eye(2, device=chosen))
    return chosen


@cache
def trouble_with_cuda(number: int = 0) -> str:
    """Why torch cannot use this machine's card, and the way out. Empty if it can, or if there is none.

    Nothing runs on the card, which would keep it from the workers where it serves one process at a time.
    """
    if os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1"):
        return ""
    with warnings.catch_warnings(record=True, action="always") as complaints:
        if torch.cuda.is_available():
            return _lack_of_code(number) if number < torch.cuda.device_count() else ""
    if not (name := _name_of_card()):
        return ""
    if torch.version.cuda is None:
        return f"torch {torch.__version__} was built without CUDA, and cannot use the {name}. {INSTALL}"
    cause = f' ("{str(complaints[0].message).partition(". ")[0]}")' if complaints else ""
    return f"torch {torch.__version__} cannot start the {name}{cause}. Its driver may be too old. {INSTALL}"


def _lack_of_code(number: int) -> str:
    """Machine code serves the later cards of its generation, and PTX ("compute") all later cards."""
    major, minor = torch.cuda.get_device_capability(number)
    built = re.findall(r"(sm|compute)_(\d+)(\d)", " ".join(torch.cuda.get_arch_list()))
    serving = [
        (int(first), int(second)) <= (major, minor) and (kind == "compute" or int(first) == major)
        for kind, first, second in built
    ]
    if any(serving) or not built:  # A build for AMD's cards names them otherwise.
        return ""
    name = torch.cuda.get_device_name(number)
    return f"torch {torch.__version__} has no code for the {name}, of compute capability {major}.{minor}. {INSTALL}"


def _name_of_card() -> str:
    """The first card that NVIDIA's driver shows, if any."""
    if (program := shutil.which("nvidia-smi")) is None:
        return ""
    try:
        asked = [program, "--query-gpu=name", "--format=csv,noheader"]
        return subprocess.check_output(asked, text=True, timeout=10, stderr=subprocess.DEVNULL).partition(
            "\n"
        )[0]
    except (OSError, subprocess.SubprocessError):
        return ""


def placement(devices: list[torch.device]) -> dict[str, Any]:
    """The options with which from_pretrained reads weights straight onto cards, which it does through accelerate."""
    if len(devices) > 1:
        free = {card.index: torch.cuda.mem_get_info(card)[0] for card in devices}
        return {"device_map": "balanced", "max_memory": free}
    return {"device_map": {"": devices[0]}} if devices[0].type == "cuda" and find_spec("accelerate") else {}


def is_out_of_memory(error: BaseException) -> bool:
    # On a CPU and on a Mac's GPU, torch raises a plain RuntimeError.
    says_so = re.search("DefaultCPUAllocator|MPS backend out of memory", str(error))
    return isinstance(error, torch.OutOfMemoryError | MemoryError) or bool(says_so)


def too_large(what: str, device: torch.device) -> InputError:
    spread = ", spread it over cards with --device=cuda:all" if device.type == "cuda" else ""
    return InputError(
        f"The memory of {device} is too small for {what}. Pass --precision=bfloat16{spread}, or choose a smaller "
        "model."
    )
