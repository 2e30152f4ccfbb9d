"""Dropout whose masks are cheap to draw on a CPU."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

_LEVELS = 1 << 16


def drop(values: Tensor, probability: float) -> Tensor:
    """Ordinary dropout, with the probability rounded to 16 bits so that one random word serves four values."""
    dropped = round(probability * _LEVELS)
    if not values.is_cpu or not 0 < dropped < _LEVELS:
        return functional.dropout(values, probability)
    # Seeded from torch's generator, so torch.manual_seed still decides every mask.
    generator = np.random.SFC64(int(torch.randint(1 << 62, ())))
    draws = generator.random_raw(-(-values.numel() // 4)).view(np.uint16)[: values.numel()]
    kept = torch.from_numpy((draws >= dropped).view(np.uint8)).view(values.shape)
    return values * kept.to(values.dtype).mul_(_LEVELS / (_LEVELS - dropped))
