"""Numbers and lists, written as a paper prints them."""

import math
from collections.abc import Iterable
from numbers import Integral, Real

NO_VALUE = "–"
ROUNDING_ERROR = 1e-9


def number(value: float, decimals: int = 3) -> str:
    """So many decimals, with a true minus sign. A score too small for them gets two significant digits."""
    return _fixed(value, _decimals_for(abs(value), decimals))


def _decimals_for(size: float, decimals: int) -> int:
    # Statistics such as t come with fewer decimals, and for them 0.00 says all.
    is_lost = decimals >= 3 and ROUNDING_ERROR < size < 10.0**-decimals
    return 1 - math.floor(math.log10(size)) if is_lost else decimals


def _fixed(value: float, decimals: int) -> str:
    return NO_VALUE if math.isnan(value) else f"{value:z.{decimals}f}".replace("-", "−")


def interval(low: float, high: float, decimals: int = 3) -> str:
    nearer, farther = sorted([abs(low), abs(high)])
    # Which side of 0 an end lies on matters, so one digit of it is shown, if that takes no more than two decimals.
    decimals = max(
        _decimals_for(farther, decimals), min(_decimals_for(nearer * 2, decimals) - 1, decimals + 2), decimals
    )
    return NO_VALUE if math.isnan(low) else f"[{_fixed(low, decimals)}, {_fixed(high, decimals)}]"


def span(values: Iterable[float], decimals: int = 3) -> str:
    """``0.502 to 0.539``, or one number if the ends look alike."""
    known = sorted(value for value in values if not math.isnan(value)) or [math.nan]
    return " to ".join(dict.fromkeys(number(end, decimals) for end in (known[0], known[-1])))


def p_value(p: float) -> str:
    """``.031`` or ``< .001``, for a table's cell."""
    return "< .001" if p < 0.001 else "> .999" if p >= 0.9995 else number(p).removeprefix("0")


def p_clause(p: float) -> str:
    """``p = .031`` or ``p < .001``, for a sentence."""
    return f"p {p_value(p)}" if p_value(p)[0] in "<>" else f"p = {p_value(p)}"


def counted(count: int, noun: str, plural: str | None = None) -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def joined(parts: Iterable[object]) -> str:
    """``a, b and c``."""
    *first, last = [str(part) for part in parts]
    return f"{', '.join(first)} and {last}" if first else last


def some_of(parts: Iterable[object], most: int = 3) -> str:
    """``a, b, c and 4 others``."""
    names = list(parts)
    return joined(names if len(names) <= most + 1 else [*names[:most], f"{len(names) - most} others"])


def label(value: object) -> str:
    """A layer, step or lag, without the decimals that a column with gaps gives to whole numbers."""
    return f"{value:.10g}" if isinstance(value, float) else str(value)


def plain_name(name: object) -> str:
    """The name of a column or region, for a figure."""
    return str(name).replace("_", " ")


def cell(value: object) -> str:
    """Any value of a table as text."""
    if isinstance(value, Real) and not isinstance(value, Integral):
        return number(float(value))
    return NO_VALUE if value is None or str(value) == "<NA>" else str(value)
