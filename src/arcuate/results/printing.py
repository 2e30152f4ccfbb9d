"""Text for streams that lack most of Unicode. On Windows, redirected output is in cp1252 or its like."""

import codecs
import io
import sys
import unicodedata

_SPELT_OUT = "arcuate.spelt-out"
# Above all, a minus sign must stay one.
_PLAIN = {
    "−": "-",
    "–": "-",
    "—": "-",
    "─": "-",
    "′": "'",
    "’": "'",
    "²": "^2",
    "×": "x",
    "±": "+/-",
    "…": "...",
}


def _spelling(character: str) -> str:
    if character in _PLAIN:
        return _PLAIN[character]
    match unicodedata.name(character, "").split():
        case ["GREEK", case, "LETTER", name]:
            return name.lower() if case == "SMALL" else name.title()
    return character.encode("ascii", "backslashreplace").decode()


def _spell_out(error: UnicodeError) -> tuple[str, int]:
    if not isinstance(error, UnicodeEncodeError):
        raise error
    return "".join(map(_spelling, error.object[error.start : error.end])), error.end


codecs.register_error(_SPELT_OUT, _spell_out)


def printable(text: str) -> str:
    """The text, with what stdout cannot encode spelt out: ρ as rho, and at worst by its code point."""
    encoding = getattr(sys.stdout, "encoding", None) or "utf-8"
    return text.encode(encoding, _SPELT_OUT).decode(encoding)


def print_anything() -> None:
    """From now on, stdout and stderr spell out what they cannot encode."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors=_SPELT_OUT)
