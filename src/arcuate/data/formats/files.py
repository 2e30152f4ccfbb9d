"""What the readers of every format share: a file's ending, its text, and the message for a damaged one."""

import gzip
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

from isal.isal_zlib import error as inflate_error

from arcuate.data.limits import MAX_LINE_CHARACTERS
from arcuate.errors import InputError

CHUNK_CHARACTERS = 1_000_000


def suffix_of(path: Path) -> str:
    """The ending that tells a file's format, in lower case and without `.gz`."""
    return Path(path.name.lower().removesuffix(".gz")).suffix


def check_file(path: Path) -> None:
    """Refuse what cannot be data of any format: a missing or empty file, or a saved web page."""
    if path.is_dir():
        raise InputError(f"{path} is a folder. Name a file in it.")
    try:
        with path.open("rb") as file:
            start = file.read(256)
    except FileNotFoundError:
        raise InputError(f"There is no file {path}. Check the name and the working folder.") from None
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    if not start:
        raise InputError(f"{path} is empty.")
    if start.lstrip().lower().startswith((b"<!doctype html", b"<html")):
        raise InputError(f"{path} is a web page, not data. Download the file again, from its direct link.")


def read_lines(path: Path) -> Iterator[str]:
    """The lines of a UTF-8 text file, which may be gzipped, each with its newline."""
    for chunk in read_chunks(path):
        *whole, last = chunk.split("\n")
        yield from [line + "\n" for line in whole] + ([last] if last else [])


def read_chunks(path: Path) -> Iterator[str]:
    """A text file in pieces of whole lines."""
    check_file(path)
    not_utf8 = InputError(f'{path} is not UTF-8 text. Save it again as UTF-8 (in Excel, "CSV UTF-8").')
    try:
        with (gzip.open if path.suffix.lower() == ".gz" else open)(path, "rt", encoding="utf-8-sig") as file:
            while chunk := file.read(CHUNK_CHARACTERS) + file.readline(MAX_LINE_CHARACTERS):
                if "\0" in chunk:
                    raise not_utf8
                if len(chunk) == CHUNK_CHARACTERS + MAX_LINE_CHARACTERS:
                    raise InputError(
                        f"{path} has a line beyond the limit of {MAX_LINE_CHARACTERS:,} characters."
                    )
                yield chunk
    except UnicodeDecodeError:
        raise not_utf8 from None
    except (EOFError, gzip.BadGzipFile, zlib.error):
        raise InputError(f"{path} is cut off or damaged. Copy or download it again.") from None


@contextmanager
def reading(path: Path, kind: str, *errors: type[Exception]) -> Iterator[None]:
    """Turn the many ways in which libraries fail on a damaged file into one message."""
    failures: tuple[Any, ...] = (
        OSError,
        EOFError,
        ValueError,
        BadZipFile,
        zlib.error,
        inflate_error,
        *errors,
    )
    try:
        yield
    except InputError:
        raise
    except failures as error:
        cause = " ".join(str(error).split())[:120]
        raise InputError(
            f"{path} is cut off, or is not {kind} ({cause}). Copy or download it again."
        ) from None
