"""A function's options, for the checks and keys that are made before it is called."""

from collections.abc import Callable, Mapping
from typing import Any


def with_defaults(function: Callable[..., Any], given: Mapping[str, Any]) -> dict[str, Any]:
    """All of a function's options, so that writing out a default changes nothing."""
    return {**(function.__kwdefaults__ or {}), **given}
