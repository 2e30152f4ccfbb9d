"""What arcuate understands of a file or a folder."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from arcuate.api.reading import read_brain, read_features, read_stimuli
from arcuate.api.unused import refuse_unused
from arcuate.errors import InputError

if TYPE_CHECKING:
    from arcuate.data.describing import Block


def describe(path: str | None, stimuli: str | None, **reading: Any) -> Iterator[Block]:
    """Paragraphs and tables about the responses, stimuli or saved features at `path`."""
    from arcuate.data.describing import describe_brain, describe_features, describe_stimuli
    from arcuate.data.formats.netcdf import holds_features
    from arcuate.data.formats.response_tables import NoValuesError
    from arcuate.data.formats.stimulus_files import lists_texts
    from arcuate.data.text.items import BUILT_IN

    columns = {name: reading.pop(name) for name in ("text", "id") if name in reading}

    def refuse_reading() -> None:
        reason = f"says how to read responses, and {path or stimuli} holds none. Leave it out."
        refuse_unused(read_brain, reading, dict.fromkeys(reading, reason))

    if path is None or path in BUILT_IN or lists_texts(Path(path)):
        if (named := path or stimuli) is None:
            raise InputError("Name a file, a folder or a dataset to inspect.")
        if path and stimuli:
            raise InputError(f"{path} holds stimuli itself, so --stimuli has no use. Inspect one at a time.")
        refuse_reading()
        return describe_stimuli(read_stimuli(named, **columns))
    if holds_features(Path(path)) and not isinstance(
        features := read_features(path, stimuli and read_stimuli(stimuli, **columns)), dict
    ):
        refuse_reading()
        return describe_features(features)
    try:
        return describe_brain(read_brain(path, stimuli, missing="drop", **columns, **reading))
    except NoValuesError:
        if stimuli is not None or not Path(path).is_file():
            raise
        return describe_stimuli(read_stimuli(path, **columns))
