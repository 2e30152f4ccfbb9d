"""What is asked for, by a study file or by a command. It is imported for --help, so it imports nothing heavy."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from arcuate.analyses import ANALYSES
from arcuate.api.embedding import ModelOptions
from arcuate.api.reading import read_brain
from arcuate.options import options_of

if TYPE_CHECKING:
    from arcuate.analyses.record import Analysis


@dataclass(frozen=True, kw_only=True)
class Sources:
    """Where an analysis's inputs come from.

    Parameters
    ----------
    stimuli
        A table with a text column, a text file with one stimulus a line, or the name of a built-in set.
    words
        Or running text, with a row for each word: a table, BIDS events, a TextGrid, Gentle's or Whisper's output,
        or a folder or pattern with a file for each story.
    brain
        The responses: a file, a folder with a file for each participant, or a dataset's name.
    model
        Hugging Face names, name@revision, folders of models or adapters, or files of static word vectors. A folder
        of checkpoints, or name@step0,step1000, is one model with a curve over steps.
    features
        Files or folders of vectors that were computed before, with a row for each stimulus. The options
        layers and pooling select from them, and context and precision must agree with what they record.
    feature_columns
        The columns of a table of features that are units, by name or by a pattern.
    feature_match
        The columns that say which stimulus a row of the features is, as match does for responses.
    """

    stimuli: str | Path | None = None
    words: str | Path | None = None
    brain: str | Path | None = None
    model: Sequence[str | Path] = ()
    features: Sequence[Path] = ()
    feature_columns: Sequence[str] = ()
    feature_match: Sequence[str] = ()


@dataclass(frozen=True, eq=False)
class StudySection:
    """A table of a study file, or the part of a command that would go into one.

    Attributes
    ----------
    kind
        "data", "models", or an analysis's name.
    values
        Only those that were given.
    shared
        The keys that are written in the bare table above this one.
    """

    kind: str
    name: str
    values: Mapping[str, Any]
    shared: Collection[str] = ()

    def header(self, key: str | None = None) -> str:
        """The header of the table, or of the one in which a key is written."""
        return f"[{self.kind}.{self.name}]" if self.name and key not in self.shared else f"[{self.kind}]"

    def paths(self) -> Iterator[tuple[str, Any]]:
        """The keys that may name a file or a folder, with each of their values."""
        sources: list[Callable[..., Any]] = [Sources, read_brain, ModelOptions]
        sources += [analysis.options for analysis in ANALYSES if analysis.name == self.kind]
        names = {name for source in sources for name, option in options_of(source).items() if option.is_path}
        for key, value in {**self.values, **self.values.get("simulate", {})}.items():
            if key in names:
                yield from ((key, path) for path in (value if isinstance(value, list) else [value]))


@dataclass(frozen=True)
class Study:
    """`file` is None for a command, which has no `text` or `settings` either."""

    sections: Sequence[StudySection]
    file: Path | None = None
    text: str = ""
    settings: Any = None
    offered: Sequence[Analysis[Any]] = field(default_factory=lambda: ANALYSES)

    def of_kind(self, kind: str) -> list[StudySection]:
        return [section for section in self.sections if section.kind == kind]

    def analyses(self) -> Iterator[tuple[Analysis[Any], StudySection]]:
        return ((analysis, section) for analysis in self.offered for section in self.of_kind(analysis.name))

    def input_paths(self) -> list[str | Path]:
        """All the files and folders that are read, and perhaps some names that are none."""
        from arcuate.data.datasets import dataset_named

        given = [path for section in self.sections for key, path in section.paths() if key != "save_model"]
        return [path for path in given if isinstance(path, str | Path) and dataset_named(path) is None]
