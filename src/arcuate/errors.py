"""The one error that users are meant to see, and the wording that messages share."""

from collections.abc import Collection, Iterable
from difflib import get_close_matches
from numbers import Integral


class InputError(ValueError):
    """Input that arcuate cannot use. The message names the place, the cause and the way out."""


def listed(names: Iterable[object], most: int = 8) -> str:
    """Quote the first few names for a message: ``"a", "b" and 3 more``."""
    quoted = [f'"{name}"' for name in names]
    rest = f" and {len(quoted) - most:,} more" if len(quoted) > most else ""
    return ", ".join(quoted[:most]) + rest


def check_choice(option: str, value: object, allowed: Collection[object]) -> None:
    """Refuse a value that is not among those allowed, suggesting the nearest."""
    if value in allowed:
        return
    nearest = get_close_matches(str(value), [str(name) for name in allowed], n=1)
    hint = f' Did you mean "{nearest[0]}"?' if nearest else ""
    raise InputError(f'{option} cannot be "{value}". Choose from {listed(allowed, most=20)}.{hint}')


def check_count(option: str, value: object, least: int, most: int | None = None) -> None:
    """Refuse a value that is not a whole number in range."""
    if not isinstance(value, Integral) or int(value) < least or (most is not None and int(value) > most):
        span = f"{least:,} or more" if most is None else f"from {least:,} to {most:,}"
        raise InputError(f"{option} cannot be {value!r}. Give a whole number, {span}.")
