"""Gives a command the options of the functions that it calls, so that each option is defined once."""

import inspect
import os
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from types import NoneType, SimpleNamespace, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin, get_type_hints

import cyclopts
import docstring_parser


def _members(hint: Any) -> list[Any]:
    return list(get_args(hint)) if get_origin(hint) in (Union, UnionType) else [hint]


def _is_word(hint: Any) -> bool:
    """Whether one word of a command line can spell this type."""
    return hint in (bool, int, float, str, Path) or get_origin(hint) is Literal


def _pieces(word: str) -> list[str]:
    """`0,6,12` is three values; a file's name, `column=value` or `mean(a, b)` is one."""
    return [word] if "=" in word or "(" in word or os.path.exists(word) else word.split(",")  # noqa: PTH110


def _spelled(hint: Any, **settings: Any) -> Any:
    """The annotation that lets cyclopts read as much of the type `hint` as a command line can spell."""
    single = [member for member in _members(hint) if _is_word(member)]
    several = [
        element
        for member in _members(hint)
        if get_origin(member) in (Sequence, list)
        for element in _members(get_args(member)[0])
        if _is_word(element)
    ]
    word: Any = Union[tuple(single + several)]  # noqa: UP007
    if not several:
        optional = word | None if NoneType in _members(hint) else word
        return Annotated[optional, cyclopts.Parameter(negative_none=(), **settings)]

    def convert(_: Any, tokens: Sequence[cyclopts.Token]) -> Any:
        values = [cyclopts.convert(word, [piece]) for token in tokens for piece in _pieces(token.value)]
        return values[0] if single and len(values) == 1 else values

    many = cyclopts.Parameter(converter=convert, consume_multiple=1, negative=(), **settings)
    return Annotated[list[str], many]


def _options_of(
    function: Callable[..., Any], heading: cyclopts.Group, defaults: Mapping[str, Any]
) -> dict[str, inspect.Parameter]:
    """The keyword-only parameters that the docstring describes. One that it leaves out is not an option."""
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
            default = defaults.get(name, parameter.default)
            shown = default not in (None, (), parameter.empty)
            spelled = _spelled(hint, help=helps[name], group=heading, show_default=shown)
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
            role: _options_of(function, cyclopts.Group.create_ordered(role.capitalize()), defaults or {})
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

        run.__name__, run.__doc__ = command.__name__, command.__doc__
        run.__signature__ = inspect.Signature(list(merged.values()))  # type: ignore[attr-defined]
        run.__annotations__ = {name: parameter.annotation for name, parameter in merged.items()}
        return run

    return decorate
