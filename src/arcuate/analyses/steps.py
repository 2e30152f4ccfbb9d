"""What passes between the steps of an analysis: its options, the cells of its fit, and its summary.

Keys follow the code that a fit imports, so this stands apart from the record, which leads on to the reports.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

from arcuate.options import Options, Unused, options_of, unused_unless

if TYPE_CHECKING:
    from arcuate.analyses.inputs import Inputs
    from arcuate.data.datasets import DataFile

#: A model's name, or conditions on labels such as layer=0.
Reference = str | Sequence[str] | Mapping[str, Any] | None


class Cell(NamedTuple):
    """A part of the fitting that is cached on its own. None stands for what does not depend on that side."""

    participant: str | None = None
    model: str | None = None
    run: int | None = None


class Summary(NamedTuple):
    """The fields of a result, and what its provenance should say of the work."""

    fields: dict[str, Any]
    facts: dict[str, Any]


@dataclass(frozen=True, kw_only=True)
class AnalysisOptions(Options):
    """An analysis's options, and what follows from them for its planning."""

    #: The options that change no fit, those that change the controls, and those that only say what is read.
    FOR_TABLES: ClassVar[tuple[str, ...]] = ()
    FOR_CONTROLS: ClassVar[tuple[str, ...]] = ()
    SOURCES: ClassVar[tuple[str, ...]] = ()

    def unused(self, inputs: Inputs) -> Unused:
        return {}

    def files(self) -> dict[str, DataFile]:
        """The data that the options name, by their place among the provenance's inputs, such as "probe.train"."""
        from arcuate.data.datasets import DataFile

        paths = [
            name for name, option in options_of(type(self)).items() if option.is_path and name != "tokenizer"
        ]
        return {name: DataFile(getattr(self, name)) for name in paths if getattr(self, name) is not None}

    def followed_models(self, inputs: Inputs) -> list[str]:
        """The features whose transformers are run again, to make controls."""
        return []

    def unused_trust(self, inputs: Inputs) -> Unused:
        reason = (
            "applies to a transformer, and none is run, neither for features nor for a control. Leave it out."
        )
        return unused_unless(self.followed_models(inputs), "trust_remote_code", reason)

    def linked_models(self, inputs: Inputs) -> list[str]:
        """The features that every model's cells depend on."""
        return []

    @property
    def links_participants(self) -> bool:
        """Whether each participant's cells depend on everyone's responses."""
        return False

    @property
    def solver_device(self) -> str:
        return "cpu"
