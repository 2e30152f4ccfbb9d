"""Gives a command the options of the functions that it calls, so that each option is defined once."""

import inspect
import os
from collections.abc import Callable, Collection, Mapping, Sequence
from pathlib import Path
from types import NoneType
from typing import Annotated, Any, Union, get_args, get_origin

import cyclopts

from arcuate.options import Option, is_word, members, options_of

Command = Callable[..., None]


def _pieces(word: str) -> list[str]:
    """`0,6,12` is three values; a file's name, `column=value`, `mean(a, b)` or `name@step0,step1` is one."""
    return [word] if set("=(@") & set(word) or os.path.exists(word) else word.split(",")  # noqa: PTH110


class _Converted:
    """Once pydantic is imported, cyclopts would check converted values against the type of the words."""

    def __get_pydantic_core_schema__(self, *_: Any) -> dict[str, str]:
        return {"type": "any"}


def _spelled(hint: Any, **settings: Any) -> Any:
    """The annotation that lets cyclopts read as much of the type `hint` as a command line can spell."""
    single = [member for member in members(hint) if is_word(member)]
    lists = [member for member in members(hint) if get_origin(member) in (Sequence, list)]
    several = [element for member in lists for element in members(get_args(member)[0]) if is_word(element)]
    words = [member for member in single + several if member is not Path or str not in single + several]
    word: Any = Union[tuple(words)]  # noqa: UP007
    if not several:
        optional = word | None if NoneType in members(hint) else word
        return Annotated[optional, cyclopts.Parameter(negative_none=(), **settings)]

    def convert(_: Any, tokens: Sequence[cyclopts.Token]) -> Any:
        values = [cyclopts.convert(word, [piece]) for token in tokens for piece in _pieces(token.value)]
        return values[0] if single and len(values) == 1 else values

    many = cyclopts.Parameter(converter=convert, consume_multiple=1, negative=(), **settings)
    return Annotated[list[str], many, _Converted()]


def with_options(
    sources: Mapping[str, Callable[..., Any]],
    *,
    without: Collection[str] = (),
    changed: Mapping[str, Mapping[str, Any]] = {},
    positional: Collection[str] = (),
) -> Callable[[Command], Command]:
    """Offer the options of each function or dataclass in `sources`, under its heading in the help.

    The command's ``**given`` receives those that the user gave. An option that several sources have is described by
    the last. `changed` has, for some options, the fields of their `Option` that differ in this command.
    """

    def decorate(command: Command) -> Command:
        declared = inspect.signature(command, eval_str=True).parameters
        written = {name: parameter for name, parameter in declared.items() if name != "given"}
        offered = {}
        for heading, source in sources.items():
            group = cyclopts.Group.create_ordered(heading)
            for name, option in options_of(source).items():
                if name not in (*written, *without):
                    changes = changed.get(name, {})
                    offered[name] = _parameter(name, option._replace(**changes), group, name in positional)
        parameters = sorted([*written.values(), *offered.values()], key=lambda parameter: parameter.kind)
        signature = inspect.Signature(parameters)

        def run(*arguments: Any, **named: Any) -> None:
            command(**signature.bind(*arguments, **named).arguments)

        run.__name__, run.__doc__ = command.__name__, command.__doc__
        run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
        vars(run).update(__signature__=signature, sources=list(sources.values()))
        return run

    return decorate


def _parameter(name: str, option: Option, group: cyclopts.Group, is_positional: bool) -> inspect.Parameter:
    shown = option.default not in (None, ()) and not option.is_required
    annotation = _spelled(option.hint, help=option.description, group=group, show_default=shown)
    kind = inspect.Parameter.POSITIONAL_OR_KEYWORD if is_positional else inspect.Parameter.KEYWORD_ONLY
    return inspect.Parameter(name, kind, default=option.default, annotation=annotation)
