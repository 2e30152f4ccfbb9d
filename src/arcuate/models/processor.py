"""What the CPU can do, as far as it decides which kernels and which precision are the fastest."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path

import torch


@dataclass(frozen=True)
class Processor:
    is_amd: bool
    has_avx512: bool
    has_bfloat16: bool


@cache
def processor() -> Processor:
    if not hasattr(torch.cpu, "get_capabilities"):
        return _in_older_torch()
    found = torch.cpu.get_capabilities()
    return Processor(
        is_amd="AMD" in str(found.get("cpu_name", "")),
        has_avx512=bool(found.get("avx512_f")),
        has_bfloat16=bool(found.get("avx512_bf16") or found.get("amx_bf16")),
    )


def _in_older_torch() -> Processor:
    """It does not name the maker, so that is known only on Linux."""
    description = Path("/proc/cpuinfo")
    return Processor(
        is_amd=description.exists() and b"AuthenticAMD" in description.read_bytes(),
        has_avx512=torch.cpu._is_avx512_supported(),
        has_bfloat16=torch.cpu._is_avx512_bf16_supported() or torch.cpu._is_amx_tile_supported(),
    )
