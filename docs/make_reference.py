"""Writes reference.md from the signatures and docstrings that also make the commands and the study's keys."""

import inspect
import re
from collections.abc import Callable, Iterator
from importlib import import_module
from pathlib import Path
from typing import Any, Literal, get_args, get_origin

import docstring_parser

import arcuate
from arcuate.analyses import ANALYSES
from arcuate.analyses.brain.fitted import TRAIN_ENCODER
from arcuate.analyses.brain.fitted.options import Running
from arcuate.cli import commands
from arcuate.errors import flag
from arcuate.options import members, options_of
from arcuate.study.sections import Sources

PAGE = Path(__file__).with_name("reference.md")
OPENING = """\
# Reference

Every command and function. An option is described once, under its function: `max_train=` in Python is `--max-train` in
a command and `max_train` in a study. [Studies](studies.md#the-file) has the keys of each table, and
[Results](results.md) every column. `make reference` writes this page from the code.

A command ends with status 0, with 2 for bad input, with 1 if tasks of a study failed, and with 130 after Ctrl-C. In
Python, those are `arcuate.InputError` (a `ValueError`), `arcuate.StudyError` and `KeyboardInterrupt`.

| Environment variable | Meaning |
|---|---|
| `ARCUATE_CACHE` | the folder of [finished tasks](studies.md#the-cache) |
| `ARCUATE_DATA` | the folder of [downloaded datasets](formats.md#datasets-by-name) |
| `OMP_NUM_THREADS`, `CUDA_VISIBLE_DEVICES` | the threads and cards to use |
| `HF_HOME`, `HF_ENDPOINT`, `HF_HUB_OFFLINE` | where Hugging Face's models are kept and come from |"""


def described(function: Callable[..., Any]) -> docstring_parser.Docstring:
    return docstring_parser.parse(function.__doc__ or "", docstring_parser.DocstringStyle.NUMPYDOC)


def one_line(text: str | None) -> str:
    """Markdown would read the * of a pattern as emphasis."""
    return re.sub(r"([*|])", r"\\\1", " ".join((text or "").split()))


def default_of(parameter: inspect.Parameter) -> str:
    if parameter.default is parameter.empty:
        return "required"
    value = str(parameter.default) if isinstance(parameter.default, Path) else parameter.default
    return "" if value in (None, ()) else f"`{value!r}`".replace("'", '"')


def choices_of(function: Callable[..., Any], name: str) -> str:
    option = options_of(function).get(name)
    hints = members(option.hint) if option else []
    words = [word for hint in hints if get_origin(hint) is Literal for word in get_args(hint)]
    return f" One of {', '.join(f'`{word}`' for word in words)}." if len(words) > 1 else ""


def table(function: Callable[..., Any], spell: Callable[[inspect.Parameter], str]) -> Iterator[str]:
    parameters = inspect.signature(function).parameters
    rows = [
        f"| `{spell(parameters[name])}` | {default_of(parameters[name])} | "
        f"{one_line(entry.description)}{choices_of(function, name) if not hasattr(function, 'sources') else ''} |"
        for entry in described(function).params
        for name in entry.arg_name.split(", ")
    ]
    if rows:
        yield "\n".join(["| Name | Default | Meaning |", "|---|---|---|", *rows])


def as_typed(parameter: inspect.Parameter) -> str:
    return flag(parameter.name) if parameter.kind is parameter.KEYWORD_ONLY else parameter.name.upper()


def command_section(name: str) -> Iterator[str]:
    command = getattr(import_module(f"arcuate.cli.{commands()[name][0]}"), name)
    about = described(command)
    yield f"### arcuate {name}"
    yield one_line(f"{about.short_description} {about.long_description or ''}")
    yield from table(command, as_typed)
    own, lines = {entry.arg_name for entry in about.params}, []
    functions = {analysis.options: analysis.function for analysis in [*ANALYSES, TRAIN_ENCODER]}
    for source in reversed(getattr(command, "sources", [])):
        offered = [
            one
            for one in options_of(source)
            if one in inspect.signature(command).parameters and one not in own
        ]
        own.update(offered)
        title = "Inputs" if source is Sources else functions.get(source, source).__name__
        if offered:
            flags = ", ".join(f"`{flag(one)}`" for one in offered)
            lines.insert(0, f"- As for [{title}](#{title.lower()}): {flags}")
    if lines:
        yield "\n".join(lines)


def function_section(function: Callable[..., Any]) -> Iterator[str]:
    about, signature = described(function), inspect.signature(function)
    leading = [one.name for one in signature.parameters.values() if one.kind is one.POSITIONAL_OR_KEYWORD]
    arguments = ", ".join([*leading, *["..."] * (len(leading) < len(signature.parameters))])
    yield f"### {function.__name__}"
    yield f"`arcuate.{function.__name__}({arguments})` gives `{signature.return_annotation}`."
    yield from map(
        one_line, f"{about.short_description}\n\n{about.long_description or ''}".strip().split("\n\n")
    )
    yield from table(function, lambda parameter: parameter.name)
    if about.returns:
        yield one_line(f"Returns: {about.returns.type_name}. {about.returns.description or ''}")


def public_functions() -> list[Callable[..., Any]]:
    return [function for name in arcuate.__all__ if inspect.isfunction(function := getattr(arcuate, name))]


def reference() -> str:
    blocks = [OPENING, "## Commands"]
    for name in commands():
        blocks += command_section(name)
    blocks += ["### Inputs", *table(Sources, as_typed)]
    blocks += [
        "### Running",
        one_line(described(Running).short_description),
        *table(Running, as_typed),
        "## Functions",
    ]
    for function in public_functions():
        blocks += function_section(function)
    return "\n\n".join(blocks) + "\n"


if __name__ == "__main__":
    PAGE.write_text(reference(), encoding="utf-8")
