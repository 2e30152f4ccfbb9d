"""Gives a command the options of the functions that it calls, so that each option is defined once."""

import inspect
import os
from collections.abc import Callable, Mapping, Sequence
from types import NoneType
from typing import Annotated, Any, Union, get_args, get_origin

import cyclopts

from arcuate.study.options import is_word, members, options_of


def _pieces(word: str) -> list[str]:
    """`0,6,12` is three values; a file's name, `column=value` or `mean(a, b)` is one."""
    return [word] if "=" in word or "(" in word or os.path.exists(word) else word.split(",")  # noqa: PTH110


class _Converted:
    """Once pydantic is imported, cyclopts would check converted values against the type of the words."""

    def __get_pydantic_core_schema__(self, *_: Any) -> dict[str, str]:
        return {"type": "any"}


def _spelled(hint: Any, **settings: Any) -> Any:
    """The annotation that lets cyclopts read as much of the type `hint` as a command line can spell."""
    single = [member for member in members(hint) if is_word(member)]
    several = [
        element
        for member in members(hint)
        if get_origin(member) in (Sequence, list)
        for element in members(get_args(member)[0])
        if is_word(element)
    ]
    word: Any = Union[tuple(single + several)]  # noqa: UP007
    if not several:
        optional = word | None if NoneType in members(hint) else word
        return Annotated[optional, cyclopts.Parameter(negative_none=(), **settings)]

    def convert(_: Any, tokens: Sequence[cyclopts.Token]) -> Any:
        values = [cyclopts.convert(word, [piece]) for token in tokens for piece in _pieces(token.value)]
        return values[0] if single and len(values) == 1 else values

    many = cyclopts.Parameter(converter=convert, consume_multiple=1, negative=(), **settings)
    return Annotated[list[str], many, _Converted()]


def _offered_by(
    function: Callable[..., Any], heading: cyclopts.Group, defaults: Mapping[str, Any]
) -> dict[str, inspect.Parameter]:
    options = {}
    for name, (parameter, described) in options_of(function).items():
        default = defaults.get(name, parameter.default)
        shown = default not in (None, (), parameter.empty)
        spelled = _spelled(parameter.annotation, help=described, group=heading, show_default=shown)
        options[name] = parameter.replace(annotation=spelled, default=default)
    return options


def with_options(
    *, without: Sequence[str] = (), defaults: Mapping[str, Any] | None = None, **sources: Callable[..., Any]
) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Add to a command the keyword-only options of each function (or dataclass) in `sources`.

    For ``with_options(embedding=embed)``, the command's parameter `embedding` receives a dictionary of those
    options of `embed` that the user gave, and the help lists them under "Embedding". An option that several
    functions have goes to them all. One that the command itself declares stays the command's own, and
    those in `without` are not offered. `defaults` are what the help shows where a study has its own.
    """

    def decorate(command: Callable[..., None]) -> Callable[..., None]:
        signature = inspect.signature(command, eval_str=True)
        own = {name: parameter for name, parameter in signature.parameters.items() if name not in sources}
        offered = {
            role: _offered_by(function, cyclopts.Group.create_ordered(role.capitalize()), defaults or {})
            for role, function in sources.items()
        }
        merged = dict(own)
        for options in offered.values():
            merged = merged | {
                name: option for name, option in options.items() if name not in (*merged, *without)
            }

        def run(*positional: Any, **given: Any) -> None:
            by_role = {
                role: {name: given[name] for name in options if name in given and name not in own}
                for role, options in offered.items()
            }
            command(*positional, **{name: given[name] for name in own if name in given}, **by_role)

        run.sources = sources  # type: ignore[attr-defined]
        run.__name__, run.__doc__ = command.__name__, command.__doc__
        run.__signature__ = inspect.Signature(list(merged.values()))  # type: ignore[attr-defined]
        run.__annotations__ = {name: parameter.annotation for name, parameter in merged.items()}
        return run

    return decorate
