"""Which keys of a study file are of use. One that tables share must be of use to at least one of them."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from arcuate.api.unused import Unused, given_in_vain, without_unused
from arcuate.study.file import StudyFile


@dataclass
class Uses:
    study: StudyFile
    #: By the table in which a key stands and its name: why it has had no use so far, or None once it has.
    _reasons: dict[tuple[str, str], str | None] = field(default_factory=dict)

    def note(
        self, kind: str, name: str, function: Callable[..., Any], given: Mapping[str, Any], unused: Unused
    ) -> dict[str, Any]:
        """Note one use of some of a table's keys, and return those that it needs."""
        in_vain = given_in_vain(function, given, unused)
        for key in given:
            written = self.study.header_over(kind, name, key.partition(".")[0]), key
            if self._reasons.get(written, "") is not None:
                self._reasons[written] = in_vain.get(key)
        return without_unused(given, unused)

    def problems(self) -> list[str]:
        return [f'{header} "{key}" {reason}' for (header, key), reason in self._reasons.items() if reason]
