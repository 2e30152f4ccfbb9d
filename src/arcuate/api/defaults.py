"""A function's options, for the checks and keys that are made before it is called."""

from collections.abc import Callable, Mapping
from functools import cache
from inspect import signature
from typing import Any


@cache
def _defaults(function: Callable[..., Any]) -> dict[str, Any]:
    options = [one for one in signature(function).parameters.values() if one.kind is one.KEYWORD_ONLY]
    return {one.name: one.default for one in options if one.default is not one.empty}


def with_defaults(function: Callable[..., Any], given: Mapping[str, Any]) -> dict[str, Any]:
    """All of a function's options, so that writing out a default changes nothing."""
    return {**_defaults(function), **given}
