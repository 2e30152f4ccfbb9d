"""The one error that users are meant to see, and the wording that messages share."""

import re
from collections.abc import Collection, Iterable
from difflib import get_close_matches
from functools import partial
from numbers import Integral
from typing import Literal

Caller = Literal["python", "command", "study"]

# Text in double quotes is the user's, and is passed over.
_OPTION = re.compile(r""""[^"]*"|(?<![\w-])--([a-z][a-z-]*[a-z])(?:=('[^']*'|[^\s,;)]*[^\s,;).]))?""")


class InputError(ValueError):
    """Input that arcuate cannot use. The message names the place, the cause and the way out.

    Write an option in it as ``--max-train``, ``--missing=drop`` or ``--transpose=True``. It is then spelt as the
    caller would type it.
    """

    @property
    def written(self) -> str:
        """The message before it is spelt, for use in another."""
        return str(self.args[0])

    def __str__(self) -> str:
        return spelt(self.written, "python")


class UnreadableError(InputError):
    """A model can make nothing of the stimuli with these `ids`, though it may read the others."""

    def __init__(self, message: str, ids: Iterable[str] = ()) -> None:
        super().__init__(message)
        self.ids = list(ids)


def spelt(message: str, caller: Caller) -> str:
    return _OPTION.sub(partial(_spelt_option, caller=caller), message)


def _spelt_option(found: re.Match[str], caller: Caller) -> str:
    name, value = found.groups()
    if name is None:
        return found[0]
    if caller == "command":
        return f"--{name}" if value in (None, "True") else f"--{name} {value}"
    if name.startswith("no-"):
        name, value = name.removeprefix("no-"), "False"
    keyword = name.replace("-", "_")
    if value is None:
        return keyword if found.start() == 0 else f"`{keyword}`"
    if value in ("True", "False"):
        value = value.lower() if caller == "study" else value
    elif not value.isdecimal():
        value = '"' + value.strip("'") + '"'
    return f"{keyword} = {value}" if caller == "study" else f"{keyword}={value}"


def flag(option: str) -> str:
    return f"--{option.replace('_', '-')}"


def listed(names: Iterable[object], most: int = 8) -> str:
    """Quote the first few names for a message: ``"a", "b" and 3 more``."""
    quoted = [f'"{name}"' for name in names]
    rest = f" and {len(quoted) - most:,} more" if len(quoted) > most else ""
    return ", ".join(quoted[:most]) + rest


def suggestion(name: str, known: Collection[str]) -> str:
    """A sentence for a name that is not among those known, if there are any."""
    if nearest := get_close_matches(name.lower(), known, n=1):
        return f'Did you mean "{nearest[0]}"?'
    return f"Choose from {listed(known, 40)}." if any(known) else ""


def check_choice(option: str, value: object, allowed: Collection[object]) -> None:
    """Refuse a value that is not among those allowed, suggesting the nearest. `option` may also be a phrase."""
    if value in allowed:
        return
    nearest = get_close_matches(str(value), [str(name) for name in allowed], n=1)
    hint = f' Did you mean "{nearest[0]}"?' if nearest else ""
    subject = flag(option) if option.isidentifier() else option
    raise InputError(f'{subject} cannot be "{value}". Choose from {listed(allowed, most=20)}.{hint}')


def check_count(option: str, value: object, least: int, most: int | None = None) -> None:
    """Refuse a value that is not a whole number in range."""
    if not isinstance(value, Integral) or int(value) < least or (most is not None and int(value) > most):
        span = f"{least:,} or more" if most is None else f"from {least:,} to {most:,}"
        raise InputError(f"{flag(option)} cannot be {value!r}. Give a whole number, {span}.")
