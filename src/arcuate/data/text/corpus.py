"""Running text for the language tasks, read a few sections at a time so that its size does not matter."""

import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import chain, groupby, islice
from pathlib import Path
from typing import Any

from arcuate.data.datasets import locate
from arcuate.data.formats.files import check_file, read_lines, suffix_of
from arcuate.data.formats.records import JSON
from arcuate.data.treebank import Sentence, read_treebank
from arcuate.errors import InputError, listed
from arcuate.progress import progress_bar

SUFFIXES = (".txt", ".parquet", ".conllu")
#: A section ends at the first paragraph break after this many characters.
SECTION_CHARACTERS = 2500
HEADER_LINES = 1000
BOOK_START = re.compile(r"\*+ ?START OF (THE|THIS) PROJECT GUTENBERG|\*END\*THE SMALL PRINT", re.IGNORECASE)
BOOK_END = re.compile(r"(\*+ ?)?END OF (THE |THIS )?PROJECT GUTENBERG", re.IGNORECASE)
SENTENCE_END = re.compile(r"""[.!?]["'”’)\]_]{0,3}(?= |$)|[。！？]""")  # noqa: RUF001
ABBREVIATION = re.compile(r"\b((?i:mrs?|ms|dr|st|prof|capt|col|rev|vs|e\.g|i\.e)|[A-HJ-Z])\.$")


@dataclass(frozen=True, slots=True)
class Line:
    """A sentence, with its words' characters and tags if the corpus has them."""

    text: str
    spans: Sequence[tuple[int, int]] = ()
    tags: Sequence[str] = ()


@dataclass(frozen=True)
class Excerpt:
    """Consecutive sentences of one document."""

    document: tuple[int, int]  # the file's number, and the document's within it
    sentences: list[Line]


@dataclass(frozen=True)
class Corpus:
    name: str
    files: tuple[Path, ...]
    sizes: tuple[int, ...]  # the sections in each file
    numbers: range  # the sections that belong to this corpus, counted through the files

    def split(self, held_out: int) -> tuple["Corpus", "Corpus"]:
        """The corpus without its last sections, and those."""
        cut = len(self.numbers) - held_out
        return replace(self, numbers=self.numbers[:cut]), replace(self, numbers=self.numbers[cut:])

    def sections(self, numbers: Collection[int]) -> list[Excerpt]:
        """Read these sections, in the corpus's order."""
        sections, first = [], 0
        for file, (path, size) in enumerate(zip(self.files, self.sizes, strict=True)):
            if wanted := {number - first for number in numbers if first <= number < first + size}:
                for number, (document, body) in enumerate(islice(_sections(path), max(wanted) + 1)):
                    if number in wanted:
                        lines = (
                            [Line(sentence) for sentence in split_sentences(body)]
                            if isinstance(body, str)
                            else body
                        )
                        sections.append(Excerpt((file, document), lines))
            first += size
        return sections

    def tags(self) -> set[str] | None:
        """Every tag in the corpus, or None unless it is all CoNLL-U."""
        if any(suffix_of(path) != ".conllu" for path in self.files):
            return None
        lines = (line for path in self.files for _, body in _treebank_sections(path) for line in body)
        return {tag for line in lines for tag in line.tags}


def _files_of(source: Any, split: str) -> tuple[Sequence[Any], tuple[Path, ...]]:
    sources = [source] if isinstance(source, str | Path) else source
    if not isinstance(sources, Sequence) or not sources:
        raise InputError("A corpus is a text, Parquet or CoNLL-U file, a folder of them, or a list of those.")
    return sources, tuple(
        dict.fromkeys(path for part in sources for path in corpus_files(locate(part, split)))
    )


def sentences_in(source: Any) -> Iterator[str]:
    """Every sentence of a corpus, read a section at a time."""
    _, files = _files_of(source, "train")
    with progress_bar("Reading the corpus", len(files)) as advance:
        for path in files:
            for _, body in _sections(path):
                yield from split_sentences(body) if isinstance(body, str) else (line.text for line in body)
            advance(1)


def open_corpus(source: Any, split: str) -> Corpus:
    """Find and measure a corpus: a file, a folder of them, or a list of either."""
    sources, files = _files_of(source, split)
    sizes = []
    with progress_bar("Reading the corpus", len(files)) as advance:
        for path in files:
            sizes.append(sum(1 for _ in _sections(path)))
            advance(1)
    return Corpus(listed(sources, most=2), files, tuple(sizes), range(sum(sizes)))


def split_sentences(text: str) -> list[str]:
    """Unwrap the lines of each paragraph, and cut it at the ends of sentences."""
    cased = text != text.lower()
    paragraphs = (" ".join(lines.split()) for lines in re.split(r"\n\s*\n", text))
    return [
        sentence for paragraph in paragraphs for part in _cut(paragraph, cased) if (sentence := part.strip())
    ]


def _cut(paragraph: str, cased: bool) -> Iterator[str]:
    start = 0
    for mark in SENTENCE_END.finditer(paragraph):
        end = mark.end()
        goes_on = cased and paragraph[end + 1 : end + 2].islower()  # "Why?" she asked.
        if not goes_on and not ABBREVIATION.search(paragraph[max(end - 6, 0) : end]):
            yield paragraph[start:end]
            start = end
    yield paragraph[start:]


def corpus_files(path: Path) -> list[Path]:
    """The file itself, or the texts in a folder at any depth."""
    if not path.is_dir():
        if suffix_of(path) in (*JSON, ".csv", ".tsv", ".xlsx", ".textgrid"):
            raise InputError(
                f"{path} holds a table or markup, but this task needs running text: .txt, Parquet or CoNLL-U."
            )
        return [path]
    files = [
        file
        for file in sorted(path.rglob("*"))
        if suffix_of(file) in SUFFIXES
        and file.is_file()
        and file.stat().st_size
        and not file.name.upper().startswith((".", "LICENSE", "LICENCE", "README"))
    ]
    if not files:
        raise InputError(f"{path} holds no file that ends in {listed(SUFFIXES)}.")
    return files


def _sections(path: Path) -> Iterator[tuple[int, str | list[Line]]]:
    """Each section's document, and its text or its tagged sentences."""
    if suffix_of(path) == ".conllu":
        yield from _treebank_sections(path)
        return
    documents = _parquet_documents(path) if suffix_of(path) == ".parquet" else [read_lines(path)]
    for document, lines in enumerate(documents):
        held: list[str] = []
        size = 0
        for line in _short_lines(_without_licence(lines)):
            held.append(line)
            size += len(line)
            if size >= SECTION_CHARACTERS and _ends_section(line.strip(), size):
                yield document, "".join(held)
                held, size = [], 0
        if rest := "".join(held).strip():
            yield document, rest


def _ends_section(line: str, size: int) -> bool:
    """Text without paragraph breaks ends a section after a sentence, and text without sentences anywhere."""
    ends_sentence = line.endswith((".", "!", "?")) and not ABBREVIATION.search(line[-6:])
    return not line or (size > 2 * SECTION_CHARACTERS and ends_sentence) or size > 8 * SECTION_CHARACTERS


def _short_lines(lines: Iterable[str]) -> Iterator[str]:
    """A whole book may lie on one line."""
    for line in lines:
        if len(line) <= SECTION_CHARACTERS:
            yield line
        else:
            for part in _cut(line, line != line.lower()):
                yield from (
                    part[at : at + SECTION_CHARACTERS] for at in range(0, len(part), SECTION_CHARACTERS)
                )


def _without_licence(lines: Iterator[str]) -> Iterator[str]:
    """Leave out Project Gutenberg's header and footer."""
    head = list(islice(lines, HEADER_LINES))
    start = next((number + 1 for number, line in enumerate(head) if BOOK_START.match(line)), 0)
    for line in chain(head[start:], lines):
        if start and BOOK_END.match(line):
            return
        yield line


def _parquet_documents(path: Path) -> Iterator[Iterator[str]]:
    import pyarrow
    from pyarrow import parquet

    check_file(path)
    try:
        with parquet.ParquetFile(path, pre_buffer=False, buffer_size=1 << 20) as file:
            texts = [field.name for field in file.schema_arrow if "string" in str(field.type)]
            column = [name for name in texts if name.strip().casefold() == "text"][:1]
            if not column:
                raise InputError(f'{path} has no "text" column of strings, with a document in each row.')
            for batch in file.iter_batches(batch_size=16, columns=column):
                yield from (iter((text or "").splitlines(keepends=True)) for text in batch[0].to_pylist())
    except (pyarrow.ArrowException, OSError):
        raise InputError(f"{path} is cut off, or is not a Parquet file. Copy or download it again.") from None


def _treebank_sections(path: Path) -> list[tuple[int, list[Line]]]:
    check_file(path)
    return _read_treebank_sections(path, (path.stat().st_mtime_ns, path.stat().st_ctime_ns))


# A treebank is small, and slow to parse.
@lru_cache(maxsize=4)
def _read_treebank_sections(path: Path, changed: tuple[int, int]) -> list[tuple[int, list[Line]]]:
    sentences = read_treebank(path)
    has_own_tags = any(tag != "_" for sentence in sentences for tag in sentence.xpos)

    def line(sentence: Sentence) -> Line:
        return Line(sentence.text, sentence.spans, sentence.xpos if has_own_tags else sentence.upos)

    sections: list[tuple[int, list[Line]]] = []
    for document, members in groupby(sentences, key=lambda sentence: sentence.document):
        size = SECTION_CHARACTERS
        for sentence in members:
            if size >= SECTION_CHARACTERS:
                sections.append((document, []))
                size = 0
            sections[-1][1].append(line(sentence))
            size += len(sentence.text)
    return sections
