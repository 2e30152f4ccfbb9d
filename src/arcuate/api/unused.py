"""Options that would change nothing, and their refusal."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from arcuate.api.defaults import with_defaults
from arcuate.errors import InputError

#: For each option that a call has no use for, the rest of the sentence that says so, and the way out.
Unused = dict[str, str]


def unused_unless(used: object, names: str, reason: str) -> Unused:
    """`names` are separated by spaces."""
    return {} if used else dict.fromkeys(names.split(), reason)


def unused_by_all(each: Sequence[Unused]) -> Unused:
    return {name: reason for name, reason in each[0].items() if all(name in other for other in each)}


def given_in_vain(function: Callable[..., Any], given: Mapping[str, Any], unused: Unused) -> Unused:
    """The unused options that were given, with a value other than the default in `function`."""
    defaults = with_defaults(function, {})

    def is_default(name: str) -> bool:
        value = given[name]
        if isinstance(value, list | tuple) and not value:
            return not defaults.get(name)
        # An array of groups has no single answer to ==.
        return not getattr(value, "ndim", 0) and value == defaults.get(name)

    return {name: reason for name, reason in unused.items() if name in given and not is_default(name)}


def refuse_unused(function: Callable[..., Any], given: Mapping[str, Any], unused: Unused) -> None:
    if in_vain := given_in_vain(function, given, unused):
        raise InputError(
            "\n  ".join(
                f"--{'no-' * (given[name] is False)}{name.replace('_', '-')} {reason}"
                for name, reason in in_vain.items()
            )
        )


def without_unused(given: Mapping[str, Any], unused: Unused) -> dict[str, Any]:
    return {name: value for name, value in given.items() if name not in unused}
