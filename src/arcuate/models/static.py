"""Static word vectors, from GloVe's or word2vec's text form."""

import gzip
import re
import unicodedata
import zipfile
import zlib
from codecs import BOM_UTF8
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache
from itertools import chain
from pathlib import Path
from typing import IO

import numpy as np
from numpy.typing import NDArray

from arcuate.errors import InputError, listed
from arcuate.progress import progress_bar

SUFFIXES = (".txt", ".vec", ".zip", ".gz")
CLITIC = re.compile(r"(?i)'(s|m|d|re|ve|ll)|n't")
# The articles, pronouns and prepositions that French, Italian and Catalan elide.
ELIDED = re.compile(r"(?i)([cdjlmnst]|\w*qu|un|(a|da|de|ne|su|co|que)ll|quest)'(?!(s|m|d|re|ve|ll)$)")
LONGEST_LINE = 1 << 20
FORM = "Static vectors are text, with a word and its numbers on each line, as from GloVe or word2vec."


@dataclass(frozen=True)
class StaticVectors:
    """A file of word vectors, or one member of a zip archive."""

    path: Path
    member: str | None = None
    n_layers = 0

    @property
    def name(self) -> str:
        return Path(self.member or self.path).name


def find_vectors(path: Path) -> StaticVectors | None:
    """The vectors at `path`, which may lead into an archive; None if it names no file."""
    archive = next((part for part in (path, *path.parents) if part.is_file()), None)
    if archive is None:
        if path.suffix.lower() in SUFFIXES and not path.is_dir():
            raise InputError(f"There is no file of word vectors at {path}. Check the path.")
        return None
    if archive == path and path.suffix.lower() != ".zip":
        return StaticVectors(path)
    if not zipfile.is_zipfile(archive):
        raise InputError(f"{archive} is not a whole zip archive. If it was downloaded, download it again.")
    with zipfile.ZipFile(archive) as opened:
        members = [name for name in opened.namelist() if not name.endswith("/") and "__MACOSX" not in name]
    chosen = [name for name in members if archive == path or archive / name == path]
    if len(chosen) != 1:
        example = archive / (members[-1] if members else "vectors.txt")
        raise InputError(f"{archive} holds {listed(members) or 'nothing'}. Name one file, as in {example}.")
    return StaticVectors(archive, chosen[0])


def look_up(vectors: StaticVectors, words: Sequence[str]) -> NDArray[np.float32]:
    """Each word's vector, reading the file once and holding only what the words need.

    A word is sought without the punctuation around it, as written and then in lower case. Failing that, it is
    the mean of its known parts (``two-week``, ``isn't``, ``l'eau``), if one of those is more than a clitic.

    Returns
    -------
    array of shape (n_words, n_units)
        NaN for an unknown word.
    """
    readings = {word: _readings(word) for word in dict.fromkeys(words)}
    parts = {part for options in readings.values() for reading in options for part in reading}
    wanted = frozenset(spelling.encode() for part in parts for spelling in (part, part.lower()))
    status = vectors.path.stat()
    table, n_units = _read_vectors(vectors, wanted, (status.st_size, status.st_mtime_ns, status.st_ctime_ns))

    found = np.full((len(readings), n_units), np.nan, np.float32)
    for row, options in enumerate(readings.values()):
        for reading in options:
            known = [part if part in table else part.lower() for part in reading]
            known = [part for part in known if part in table]
            if known and (len(reading) == 1 or not all(map(_is_clitic, known))):
                found[row] = np.mean([table[part] for part in known], axis=0)
                break
    row_of = {word: row for row, word in enumerate(readings)}
    return found[[row_of[word] for word in words]]


def _readings(word: str) -> list[list[str]]:
    """The ways to find a word, best first; each is a list of parts to average."""
    word = unicodedata.normalize("NFC", word).replace("’", "'")
    # Not \w, which would strip the vowel signs that end words in many scripts.
    core = word.strip("".join(char for char in word if unicodedata.category(char)[0] in "PS"))
    if not core or CLITIC.fullmatch(word):
        return [[word]]
    abbreviation = [[f"{core}."]] if "." in core and f"{core}." in word else []
    elided = ELIDED.match(core)
    after_article = [[elided[0], core[elided.end() :]]] if elided else []
    parts = [part for compound in re.split(r"[-–—/]+", core) for part in _at_apostrophes(compound) if part]
    return [*abbreviation, [core], *after_article, parts]


def _at_apostrophes(word: str) -> list[str]:
    """An apostrophe stays with the shortened part: ``l'`` and ``eau``, but ``dog`` and ``'s``."""
    if elided := ELIDED.match(word):
        return [elided[0], *_at_apostrophes(word[elided.end() :])]
    return re.split(r"(?i)(?=n't$)|(?<!n)(?=')|(?='(?!t$))", word)


def _is_clitic(part: str) -> bool:
    return bool(CLITIC.fullmatch(part) or ELIDED.fullmatch(part))


@contextmanager
def _open(vectors: StaticVectors) -> Iterator[tuple[IO[bytes] | gzip.GzipFile, Callable[[], int]]]:
    """The file's contents, and a function that tells how much of it has been read."""
    with vectors.path.open("rb") as raw:
        if vectors.member:
            with zipfile.ZipFile(raw) as archive, archive.open(vectors.member) as stream:
                yield stream, raw.tell
        else:
            yield (gzip.GzipFile(fileobj=raw) if vectors.path.suffix.lower() == ".gz" else raw), raw.tell


# A command checks its models and then embeds, and GloVe's largest file takes a minute to read.
@lru_cache(maxsize=4)
def _read_vectors(
    vectors: StaticVectors, wanted: Collection[bytes], size_and_times: tuple[int, ...]
) -> tuple[dict[str, NDArray[np.float32]], int]:
    try:
        with (
            _open(vectors) as (stream, tell),
            progress_bar(f"Reading {vectors.name}", size_and_times[0]) as on,
        ):

            def numbered_lines() -> Iterator[tuple[int, bytes]]:
                done = 0
                for number, line in enumerate(iter(lambda: stream.readline(LONGEST_LINE), b""), 1):
                    if len(line) == LONGEST_LINE:
                        raise InputError(f"Line {number} of {vectors.name} is over 1 MB long. {FORM}")
                    if number % 20_000 == 0:
                        on(tell() - done)
                        done = tell()
                    if line := line.removeprefix(BOM_UTF8).strip():
                        yield number, line

            return _parse(numbered_lines(), wanted, vectors.name)
    except (OSError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(f"{vectors.path} cannot be read ({error}). It may be cut off.") from error


def _parse(
    lines: Iterator[tuple[int, bytes]], wanted: Collection[bytes], name: str
) -> tuple[dict[str, NDArray[np.float32]], int]:
    first = next(lines, (1, b""))
    if re.fullmatch(rb"\d+\s+\d+", first[1]):  # word2vec's header: the counts of words and units
        first = next(lines, (2, b""))
    n_units = len(first[1].split()) - 1
    if n_units < 1 or not all(map(_is_number, first[1].split()[1:])):
        raise InputError(
            f"Line {first[0]} of {name} is not a word and its vector. {FORM} "
            "For a Hugging Face model, give its folder."
        )
    table: dict[str, NDArray[np.float32]] = {}
    for number, line in chain([first], lines):
        if line.split(None, 1)[0] not in wanted:
            continue
        word, *values = line.split()
        if len(values) > n_units and not _is_number(values[0]):
            continue  # A few of GloVe's "words" hold spaces, such as "at name@domain.com".
        if len(values) != n_units or not all(map(_is_number, values)):
            raise InputError(
                f'Line {number:,} of {name} ("{word.decode()}") should hold {n_units} finite numbers, as the '
                "first vector does. The file may be cut off or damaged."
            )
        table.setdefault(word.decode(), np.array(values, np.float32))
    return table, n_units


def _is_number(field: bytes) -> bool:
    try:
        return abs(float(field)) < 1e38
    except ValueError:
        return False
