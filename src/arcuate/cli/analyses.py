"""The command of each analysis, made from its record."""

import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter

from arcuate.analyses import ANALYSES
from arcuate.analyses.record import Analysis
from arcuate.api.embedding import embed
from arcuate.api.reading import read_brain, read_stimuli, read_words
from arcuate.cli.options import Command, with_options
from arcuate.cli.showing import show_and_save
from arcuate.errors import InputError
from arcuate.options import options_of, picked
from arcuate.study.sections import Sources

_DESCRIPTION = """

    Parameters
    ----------
    out
        The folder for tables, figures and the report.
"""
_PREVIEW = """    preview
        Print the first examples as the model will see them, and train nothing.
"""


def __getattr__(name: str) -> Command:
    """A command is made only when it is run."""
    for analysis in ANALYSES:
        if analysis.name == name:
            return command_of(analysis)
    raise AttributeError(name)


def _run(analysis: Analysis[Any], out: Path | None, given: dict[str, Any]) -> None:
    from arcuate.study.commands import run_command

    if "features.nc" in analysis.result.other_files and {"stimuli", "words"} & set(given) and out is None:
        raise InputError("The stimuli's vectors would be lost. Add --out FOLDER, which receives features.nc.")
    show_and_save(run_command(analysis, given, out), out)


def command_of(analysis: Analysis[Any]) -> Command:
    def plain(*, out: Path | None = None, **given: Any) -> None:
        _run(analysis, out, given)

    def with_preview(
        *, out: Path | None = None, preview: Annotated[bool, Parameter(negative=())] = False, **given: Any
    ) -> None:
        options = picked(analysis.options, given)
        if not (preview and analysis.preview):
            _run(analysis, out, given)
        elif others := [*(["out"] if out else []), *(name for name in given if name not in options)]:
            raise InputError(f"--{others[0]} has no use in a preview, which saves nothing. Leave it out.")
        else:
            print(analysis.preview(analysis.options(**options)))

    command = with_preview if analysis.preview else plain
    command.__name__ = analysis.name
    command.__doc__ = analysis.about + _DESCRIPTION + (_PREVIEW if analysis.preview else "")
    return with_options_of(analysis)(command)


def with_options_of(analysis: Analysis[Any]) -> Callable[[Command], Command]:
    """Gives a command the analysis's inputs and options."""
    has_stimuli, has_features = (
        analysis.takes("stimuli") or analysis.takes("features"),
        analysis.takes("features"),
    )
    has_words = has_stimuli and analysis.takes_words
    offered: dict[str, tuple[Callable[..., Any], bool]] = {
        "Inputs": (Sources, True),
        "Words": (read_words, has_words),
        "Stimuli": (read_stimuli, has_stimuli),
        "Responses": (read_brain, analysis.takes("brain")),
        "Embedding": (embed, has_features),
        "Analysis": (analysis.options, True),
    }
    inputs = {
        "stimuli": has_stimuli,
        "words": has_words,
        "brain": analysis.takes("brain"),
        "model": has_features
        or analysis.takes("model")
        or analysis.takes("models")
        or "model" in options_of(analysis.options),
        **dict.fromkeys(["features", "feature_columns", "feature_match"], has_features),
    }
    changed: dict[str, dict[str, Any]] = {
        name: {"default": value} for name, value in analysis.embedding.items()
    }
    for name in set(analysis.needs) - {"features", *(["stimuli"] if has_words else [])}:
        changed[name.replace("models", "model")] = {"default": inspect.Parameter.empty}
    if analysis.takes("model"):
        changed["model"] |= {
            "hint": str,
            "description": "A Hugging Face name, name@revision, or a folder of a model, an adapter or checkpoints.",
        }
    return with_options(
        {heading: source for heading, (source, is_offered) in offered.items() if is_offered},
        without=["level", *(name for name, is_taken in inputs.items() if not is_taken)],
        changed=changed,
        positional=analysis.positional,
    )
