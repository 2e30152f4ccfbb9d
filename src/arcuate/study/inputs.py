"""Where a command's stimuli and features come from. It is imported for --help, so it imports nothing heavy."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

# Unless told otherwise, a sentence of a minimal pair is its last token, as in the paper.
PAIRS_EMBEDDING = {"pooling": "last"}


@dataclass(frozen=True, kw_only=True)
class Inputs:
    """Where the stimuli and their features come from.

    Parameters
    ----------
    stimuli
        A table with a text column, a text file with one stimulus a line, or the name of a built-in set.
    model
        Hugging Face names or folders, or files of static word vectors.
    features
        Files or folders of vectors that were computed before, with a row for each stimulus.
    where
        Use only the stimuli that meet conditions such as topic=music.
    """

    stimuli: str | None = None
    model: Sequence[str] = ()
    features: Sequence[Path] = ()
    where: Sequence[str] = ()
