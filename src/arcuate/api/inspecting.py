"""What arcuate understands of a file or a folder."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from arcuate.api.reading import read_brain, read_features, read_stimuli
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

    if path is None or path in BUILT_IN or lists_texts(Path(path)):
        if (named := path or stimuli) is None:
            raise InputError("Name a file, a folder or a dataset to inspect.")
        return describe_stimuli(read_stimuli(named))
    if holds_features(Path(path)) and not isinstance(features := read_features(path, stimuli), dict):
        return describe_features(features)
    try:
        return describe_brain(read_brain(path, stimuli, missing="drop", **reading))
    except NoValuesError:
        if stimuli is not None or not Path(path).is_file():
            raise
        return describe_stimuli(read_stimuli(path))
