"""Reads a function's options from its signature and docstring, for the command line and the study file alike."""

import inspect
from collections.abc import Callable
from functools import cache
from pathlib import Path
from types import SimpleNamespace, UnionType
from typing import Any, Literal, Union, get_args, get_origin, get_type_hints

import docstring_parser


def members(hint: Any) -> list[Any]:
    return list(get_args(hint)) if get_origin(hint) in (Union, UnionType) else [hint]


def is_word(hint: Any) -> bool:
    """Whether one word can spell this type."""
    return hint in (bool, int, float, str, Path) or get_origin(hint) is Literal


@cache
def options_of(function: Callable[..., Any]) -> dict[str, tuple[inspect.Parameter, str]]:
    """The keyword-only parameters that the docstring describes, with their types and descriptions."""
    described = docstring_parser.parse(function.__doc__ or "", docstring_parser.DocstringStyle.NUMPYDOC)
    helps = {
        name.strip(): " ".join((entry.description or "").split())
        for entry in described.params
        for name in entry.arg_name.split(",")
    }
    options = {}
    for name, parameter in inspect.signature(function).parameters.items():
        if parameter.kind is parameter.KEYWORD_ONLY and name in helps:
            # One at a time, since the other annotations name libraries that are not imported yet.
            alone = SimpleNamespace(__annotations__={name: parameter.annotation})
            hint = get_type_hints(alone, vars(inspect.getmodule(function)))[name]
            options[name] = parameter.replace(annotation=hint), helps[name]
    return options
