"""A CUDA card for machines without one.

Every value stays in main memory, and a tensor counts as being on the card if its storage is tagged. That is enough to
enforce what torch enforces, and to count what makes a card slow. Real kernels, autocast and memory are beyond it.
"""

import threading
from collections import Counter
from contextlib import contextmanager

import numpy as np
import pytest
import torch
from torch.overrides import TorchFunctionMode

#: What `torch.cuda` says.
ANSWERS = {
    "is_available": True,
    "device_count": 1,
    "current_device": 0,
    "get_device_name": "Pretend card",
    "get_device_capability": (8, 0),
    "get_arch_list": ["sm_80"],
    "mem_get_info": (2**34, 2**34),
    "is_bf16_supported": False,
    "is_current_stream_capturing": False,
    "get_rng_state": None,
    "set_rng_state": None,
    "synchronize": None,
}
SOLVING = {"linalg_eigh", "linalg_inv", "linalg_cholesky", "linalg_solve"}
ASKED_OF_A_MAC = ("get_rng_state", "set_rng_state")
#: For these, the host waits until the card has done all that it was given.
WAITING = {"item", "tolist", "nonzero", "__bool__", "__float__", "__int__", *SOLVING}
#: These take arrays from the host, and copy them.
COPYING = {"__getitem__", "__setitem__", "copy_"}
BOOKKEEPING = {"__set__", "device", "_parse_to", "_has_compatible_shallow_copy_type", "backward"}


def arrays_in(value):
    if isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, list | tuple):
        return [array for part in value for array in arrays_in(part)]
    return [value] if isinstance(value, torch.Tensor | np.ndarray) else []


def is_on_card(array):
    is_dense = isinstance(array, torch.Tensor) and array.layout == torch.strided
    return is_dense and hasattr(array.untyped_storage(), "on_card")


def tagged(result):
    for array in arrays_in(result):
        if isinstance(array, torch.Tensor) and array.layout == torch.strided:
            array.untyped_storage().on_card = True
    return result


def means_card(device):
    return isinstance(device, int) or torch.device(device).type in ("cuda", "mps")


class Rules(TorchFunctionMode):
    """`counts` has the "copies" to the card, the "waits" for it, and all "calls" that it ran."""

    def __init__(self, kind):
        super().__init__()
        self.device = torch.device(kind, 0)
        self.counts, self.has_solved = Counter(), False

    def __torch_function__(self, function, types, args=(), kwargs=None):
        result = self._called(function, args, kwargs)
        if self.device.type == "mps" and any(
            is_on_card(one) and one.dtype == torch.float64 for one in arrays_in(result)
        ):
            raise TypeError("A Mac's GPU has no float64.")
        return result

    def _called(self, function, args, kwargs):
        name, kwargs = getattr(function, "__name__", ""), dict(kwargs or {})
        if name in BOOKKEEPING:
            return function(*args, **kwargs)
        if name == "__get__":
            return self._attribute(function, args[0])
        if name in ("to", "cpu", "cuda"):
            return self._moved(name, *args, **kwargs)
        if kwargs.get("device") is not None:
            return self._made(function, name, args, kwargs)
        arrays = arrays_in([args, kwargs])
        if not any(map(is_on_card, arrays)):
            return function(*args, **kwargs)
        self._admit(name, args, [array for array in arrays if array.ndim and not is_on_card(array)])
        result = function(*args, **kwargs)
        return result if name == "copy_" else tagged(result)

    def _attribute(self, getter, tensor):
        if not is_on_card(tensor):
            return getter(tensor)
        about_place = {"device": self.device, f"is_{self.device.type}": True, "is_cpu": False}
        return about_place.get(getter.__self__.__name__, tagged(getter(tensor)))

    def _moved(self, name, tensor, *args, copy=False, **kwargs):
        dtype, wanted = None, name == "cuda"
        if name == "to":
            device, dtype, *_ = torch._C._nn._parse_to(*args, **kwargs)
            like = args[0] if args and isinstance(args[0], torch.Tensor) else None if device else tensor
            wanted = means_card(device) if like is None else is_on_card(like)
        if crosses := wanted != is_on_card(tensor):
            self.counts["copies" if wanted else "waits"] += 1
        result = tensor.to(dtype or tensor.dtype, copy=copy or crosses)
        return tagged(result) if wanted else result

    def _made(self, function, name, args, kwargs):
        wanted = means_card(kwargs["device"])
        result = function(*args, **kwargs | ({"device": "cpu"} if wanted else {}))
        if name in ("tensor", "as_tensor", "asarray"):
            return self._moved("cuda" if wanted else "cpu", result)
        return tagged(result) if wanted else result

    def _admit(self, name, args, on_host):
        if name in ("numpy", "__array__"):
            raise TypeError("A tensor on the card cannot become a NumPy array.")
        if on_host and name not in COPYING:
            raise RuntimeError(f"{name} was given arrays on both the card and the host.")
        if (
            name in COPYING - {"copy_"}
            and not is_on_card(args[0])
            and any(map(is_on_card, arrays_in(args[1])))
        ):
            raise RuntimeError("A tensor on the host was indexed by one on the card.")
        if name in SOLVING:
            # The first loads a library, and torch fails if two threads do that at once.
            if not self.has_solved and threading.current_thread() is not threading.main_thread():
                raise RuntimeError(f"The first solve on the card, {name}, came from a thread.")
            self.has_solved = True
        self.counts.update(calls=1, copies=len(on_host), waits=int(name in WAITING))


@contextmanager
def pretend_card(kind="cuda"):
    """Gives the `Rules`, which also hold in the threads that are started meanwhile. `kind` may be "mps"."""
    rules, run = Rules(kind), threading.Thread.run

    def run_under_rules(thread):
        with rules:
            run(thread)

    with pytest.MonkeyPatch.context() as patch, rules:
        patch.setattr(threading.Thread, "run", run_under_rules)
        answers = ANSWERS if kind == "cuda" else {name: ANSWERS[name] for name in ASKED_OF_A_MAC}
        for name, answer in answers.items():
            patch.setattr(getattr(torch, kind), name, lambda *_, answer=answer, **__: answer)
        if kind == "mps":
            patch.setattr(torch.backends.mps, "is_available", lambda: True)
            patch.setattr(torch.backends.mps, "is_macos_or_newer", lambda *_: True)
        yield rules
