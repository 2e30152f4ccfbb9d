"""What arcuate understands of a file or a folder."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from arcuate.api.reading import read_brain, read_features, read_stimuli, read_texts
from arcuate.errors import InputError
from arcuate.options import picked, refuse_unused, without

if TYPE_CHECKING:
    from arcuate.data.describing import TextOrTable


def describe_along_words(path: str | None, given: Mapping[str, Any]) -> Iterator[TextOrTable]:
    """The `words` among a command's options, and any responses to them at `path`."""
    from arcuate.data.describing import describe_brain, describe_stimuli

    words, reading = read_texts(given), without(picked(read_brain, given), ["text"])
    assert words is not None
    if path is not None:
        return describe_brain(read_brain(path, words, missing="drop", **reading))
    refuse_unused(
        read_brain, reading, dict.fromkeys(reading, "says how to read responses. Name them, or leave it out.")
    )
    return describe_stimuli(words)


def describe(
    path: str | None, stimuli: str | None, selection: Mapping[str, Any], reading: Mapping[str, Any]
) -> Iterator[TextOrTable]:
    """Paragraphs and tables about the responses, stimuli or saved features at `path`.

    `selection` has options of `read_stimuli`, and `reading` those of `read_brain`. Some are of both.
    """
    from arcuate.data.describing import describe_brain, describe_features, describe_stimuli
    from arcuate.data.formats.netcdf import holds_features
    from arcuate.data.formats.response_tables import NoValuesError
    from arcuate.data.formats.stimulus_files import lists_texts
    from arcuate.data.text.items import BUILT_IN

    of_responses = {name: value for name, value in reading.items() if name not in selection}
    of_stimuli = {name: value for name, value in selection.items() if name not in reading}

    def refuse_reading() -> None:
        reason = f"says how to read responses, and {path or stimuli} holds none. Leave it out."
        refuse_unused(read_brain, of_responses, dict.fromkeys(of_responses, reason))

    if (named := path or stimuli) is None:
        raise InputError("Name a file, a folder or a dataset to inspect.")
    if path is None or path in BUILT_IN or lists_texts(Path(path)) or (of_stimuli and not stimuli):
        if path and stimuli:
            raise InputError(f"{path} holds stimuli itself, so --stimuli has no use. Inspect one at a time.")
        refuse_reading()
        return describe_stimuli(read_stimuli(named, **selection))
    table = None if stimuli is None else read_stimuli(stimuli, **selection)
    if holds_features(Path(path)) and not isinstance(features := read_features(path, table), dict):
        refuse_reading()
        return describe_features(features)
    try:
        return describe_brain(
            read_brain(path, table, missing="drop", **(of_responses if stimuli else reading))
        )
    except NoValuesError:
        if stimuli is not None or not Path(path).is_file():
            raise
        refuse_reading()
        return describe_stimuli(read_stimuli(path, **selection))
