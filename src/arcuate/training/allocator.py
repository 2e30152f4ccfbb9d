"""Keeps the memory that one training step frees for the next."""

import ctypes
import platform
from collections.abc import Iterator
from contextlib import contextmanager

_TRIM_THRESHOLD, _MMAP_THRESHOLD = -1, -3  # mallopt's parameters
#: Left alone, glibc raises the second threshold to this, and the first to twice this, as large blocks are freed.
_LARGEST_FROM_HEAP = 32 << 20


@contextmanager
def keeping_freed_memory() -> Iterator[None]:
    """Otherwise glibc returns a step's activations and gradients to the system, which zeroes each page again."""
    if platform.libc_ver()[0] != "glibc":
        yield
        return
    libc = ctypes.CDLL(None)
    libc.mallopt(_MMAP_THRESHOLD, _LARGEST_FROM_HEAP)
    libc.mallopt(_TRIM_THRESHOLD, -1)
    try:
        yield
    finally:
        libc.mallopt(_TRIM_THRESHOLD, 2 * _LARGEST_FROM_HEAP)
        libc.malloc_trim(0)
