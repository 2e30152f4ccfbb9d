"""Where a command's stimuli and features come from. It is imported for --help, so it imports nothing heavy."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

# Unless told otherwise, a sentence of a minimal pair is its last token, as in the paper.
PAIRS_EMBEDDING = {"pooling": "last"}
# The options, of any command or table, that name something to read.
FILE_OPTIONS = ("stimuli", "brain", "model", "features", "train", "dev", "test", "probe_train", "probe_test")
# These too, though they may be sought among the responses, or name something that is no file.
_MAYBE_FILES = ("trials", "mask", "atlas", "atlas_labels", "tagger")
# The options that name the columns of the stimuli.
STIMULUS_COLUMNS = ("text", "id", "conditions")


def files_in(*options: Mapping[str, Any]) -> list[Any]:
    """The values of those options that may be paths."""
    return [own[name] for own in options for name in (*FILE_OPTIONS, *_MAYBE_FILES) if name in own]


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
        Files or folders of vectors that were computed before, with a row for each stimulus. The options
        layers and pooling select from them, and context and precision must agree with what they record.
    where
        Use only the stimuli that meet conditions such as topic=music.
    text
        The stimuli's column of texts. By default text, sentence, word or concept.
    id
        The stimuli's column of ids. By default stimulus, id or the like.
    conditions
        For minimal-pair items with a column per condition, those columns. By default, those that hold sentences.
    feature_columns
        The columns of a table of features that are units, by name or by a pattern.
    feature_match
        The columns that say which stimulus a row of the features is, as match does for responses.
    """

    stimuli: str | None = None
    model: Sequence[str] = ()
    features: Sequence[Path] = ()
    where: Sequence[str] = ()
    text: str | None = None
    id: str | None = None
    conditions: Sequence[str] = ()
    feature_columns: Sequence[str] = ()
    feature_match: Sequence[str] = ()
