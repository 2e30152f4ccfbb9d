"""Which options are of use. One that several tables share must be of use to at least one of them."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from arcuate.errors import spelt
from arcuate.options import Unused, given_in_vain, unused_refusal
from arcuate.study.sections import StudySection


@dataclass
class Uses:
    """All the parts of a command count as one table."""

    in_file: bool
    #: By the table in which a key stands and its name: its refusal, or None once it has had a use.
    _refusals: dict[tuple[str, str], str | None] = field(default_factory=dict)

    def note(
        self, section: StudySection, source: Callable[..., Any], given: Mapping[str, Any], unused: Unused
    ) -> None:
        """Note one use of some of a section's keys, which are options of `source`."""
        in_vain = given_in_vain(source, given, unused)
        for key, value in given.items():
            header = section.header(key.partition(".")[0]) if self.in_file else ""
            if key not in in_vain:
                self._refusals[header, key] = None
            elif self.in_file:
                self._refusals.setdefault((header, key), f'{header} "{key}" {spelt(in_vain[key], "study")}')
            else:
                self._refusals.setdefault((header, key), unused_refusal(key, value, in_vain[key]))

    def problems(self) -> list[str]:
        return list(filter(None, self._refusals.values()))
