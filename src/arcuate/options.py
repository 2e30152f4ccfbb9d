"""Options. Each is declared once, and its keyword, flag, study key and help all follow from that."""

import builtins
import inspect
import re
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, fields
from functools import cache, wraps
from pathlib import Path
from types import SimpleNamespace, UnionType
from typing import Any, Literal, NamedTuple, TypeVar, Union, get_args, get_origin, get_type_hints

from arcuate.errors import InputError, check_choice, flag

Returned = TypeVar("Returned")
#: For each option that a call has no use for, the rest of the sentence that says so, and the way out.
Unused = dict[str, str]

_HEADING = "Parameters\n----------\n"
_ENTRY = re.compile(r"^(\w[\w, ]*?)(?: :.*)?\n((?:    .*\n?)+)", re.MULTILINE)


class Option(NamedTuple):
    hint: Any
    default: Any
    description: str

    @property
    def is_required(self) -> bool:
        return self.default is inspect.Parameter.empty

    @property
    def is_path(self) -> bool:
        return _mentions(self.hint, Path)


@dataclass(frozen=True, kw_only=True)
class Options:
    """A subclass's fields are its options, and the "Parameters" of its docstring describe them."""

    def __post_init__(self) -> None:
        for name, option in options_of(type(self)).items():
            if get_origin(option.hint) is Literal:
                check_choice(name, getattr(self, name), get_args(option.hint))


def _mentions(hint: Any, kind: type) -> bool:
    return hint is kind or any(_mentions(part, kind) for part in get_args(hint))


def members(hint: Any) -> list[Any]:
    return list(get_args(hint)) if get_origin(hint) in (Union, UnionType) else [hint]


def is_word(hint: Any) -> bool:
    """Whether one word can spell this type."""
    return hint in (bool, int, float, str, Path) or get_origin(hint) is Literal


def as_names(names: Any) -> list[str]:
    """An option that takes one name or several, as a list without repeats."""
    return list(
        dict.fromkeys([names] if isinstance(names, str) else map(str, () if names is None else names))
    )


def _descriptions(source: Any) -> dict[str, str]:
    """The entries of a function's docstring, or those of a class and its bases."""
    found: dict[str, str] = {}
    for owner in reversed(getattr(source, "__mro__", [source])):
        parameters = inspect.cleandoc(owner.__doc__ or "").partition(_HEADING)[2].partition("\n\n")[0]
        for names, description in _ENTRY.findall(parameters):
            found |= dict.fromkeys(names.split(", "), description.rstrip())
    return found


def _resolved(annotation: Any, module: str) -> Any:
    """Types of libraries that are not imported yet count as `object`: no word can spell them anyway."""
    names = (
        dict.fromkeys(re.findall(r"\w+", str(annotation)), object)
        | vars(builtins)
        | vars(sys.modules[module])
    )
    return get_type_hints(SimpleNamespace(__annotations__={"hint": annotation}), names)["hint"]


def options_of(source: Callable[..., Any]) -> dict[str, Option]:
    """The keyword-only parameters of a function, or the fields of a dataclass, that its docstring describes."""
    return _options_of(source)


@cache
def _options_of(source: Any) -> dict[str, Option]:
    if hasattr(source, "options"):
        return _options_of(source.options)
    owners = reversed(getattr(source, "__mro__", [source]))
    modules = {name: owner.__module__ for owner in owners for name in inspect.get_annotations(owner)}
    described = _descriptions(source)
    return {
        name: Option(
            _resolved(parameter.annotation, modules[name]),
            parameter.default,
            " ".join(described[name].split()),
        )
        for name, parameter in inspect.signature(source).parameters.items()
        if parameter.kind is parameter.KEYWORD_ONLY and name in described
    }


def picked(source: Callable[..., Any], given: Mapping[str, Any]) -> dict[str, Any]:
    """The given values that are options of `source`."""
    return {name: value for name, value in given.items() if name in options_of(source)}


def takes(
    kind: type[Options], *, positional: Sequence[str] = ()
) -> Callable[[Callable[..., Returned]], Callable[..., Returned]]:
    """Let callers give the fields of `kind` as keywords. The function receives them as one object, `options`."""

    def decorate(function: Callable[..., Returned]) -> Callable[..., Returned]:
        signature, offered = inspect.signature(function), inspect.signature(kind).parameters
        declared = {name: parameter for name, parameter in signature.parameters.items() if name != "options"}
        leading = [offered[name].replace(kind=inspect.Parameter.POSITIONAL_OR_KEYWORD) for name in positional]
        keywords = [parameter for name, parameter in offered.items() if name not in positional]
        parameters = sorted([*declared.values(), *leading, *keywords], key=lambda parameter: parameter.kind)
        public = signature.replace(parameters=parameters)

        @wraps(function)
        def call(*arguments: Any, **named: Any) -> Returned:
            given = public.bind(*arguments, **named).arguments
            options = kind(
                **{field.name: given.pop(field.name) for field in fields(kind) if field.name in given}
            )
            return function(**given, options=options)

        described = _descriptions(kind) | _descriptions(function)
        entries = [f"{name}\n{described[name]}" for name in public.parameters if name in described]
        opening, _, rest = inspect.cleandoc(function.__doc__ or "").partition(_HEADING)
        parts = [opening.strip(), _HEADING + "\n".join(entries), rest.partition("\n\n")[2]]
        call.__doc__ = "\n\n".join(parts).strip()
        vars(call).update(__signature__=public, options=kind)
        return call

    return decorate


def unused_unless(used: object, names: str, reason: str) -> Unused:
    """`names` are separated by spaces."""
    return {} if used else dict.fromkeys(names.split(), reason)


def unused_by_all(each: Sequence[Unused]) -> Unused:
    return {name: reason for name, reason in each[0].items() if all(name in other for other in each)}


def given_in_vain(source: Callable[..., Any], given: Mapping[str, Any], unused: Unused) -> Unused:
    """The unused options that were given, with a value other than their default in `source`."""
    parameters = inspect.signature(source).parameters

    def is_default(name: str) -> bool:
        value, default = given[name], parameters[name].default if name in parameters else None
        if isinstance(value, list | tuple) and not value:
            return not default
        # An array of groups has no single answer to ==.
        return not getattr(value, "ndim", 0) and value == default

    return {name: reason for name, reason in unused.items() if name in given and not is_default(name)}


def unused_refusal(name: str, value: Any, reason: str) -> str:
    return f"{flag(f'no-{name}' if value is False else name)} {reason}"


def refuse_unused(source: Callable[..., Any], given: Mapping[str, Any], unused: Unused) -> None:
    if in_vain := given_in_vain(source, given, unused):
        raise InputError("\n  ".join(unused_refusal(name, given[name], why) for name, why in in_vain.items()))


def without(given: Mapping[str, Any], names: Any) -> dict[str, Any]:
    return {name: value for name, value in given.items() if name not in names}
