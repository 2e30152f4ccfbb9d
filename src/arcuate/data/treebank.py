"""Dependency treebanks in CoNLL-U."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

from arcuate.data.formats.files import read_lines
from arcuate.errors import InputError

N_COLUMNS = 10
SENTENCE_ID = re.compile(r"#\s*sent_id\s*=?\s*(.+)")
RANGE = re.compile(r"([0-9]{1,9})-([0-9]{1,9})")
EMPTY_NODE = re.compile(r"[0-9]+\.[0-9]+")
# The universal tag, Penn's tags in its English and Chinese treebanks, and the relations that converters give.
PUNCTUATION_TAGS = frozenset(["PUNCT", ".", ",", ":", "``", "''", "-LRB-", "-RRB-", "(", ")", "HYPH", "PU"])
PUNCTUATION_RELATIONS = frozenset(["punct", "punc", "p"])

# A line's number in its file, and its columns.
WordRow = tuple[int, list[str]]


@dataclass(frozen=True, slots=True)
class Sentence:
    """A parsed sentence. Each tuple has one entry per word.

    `text` is spaced as it was written, and `spans` are the words' character offsets in it. The words of
    a fused token (French "du" for "de le") share that token's span. `heads` count from 1, and 0 is the root.
    `document` counts the "# newdoc" lines so far.
    """

    id: str
    text: str
    spans: tuple[tuple[int, int], ...]
    forms: tuple[str, ...]
    upos: tuple[str, ...]
    xpos: tuple[str, ...]
    heads: tuple[int, ...]
    relations: tuple[str, ...]
    document: int = 0

    @property
    def is_punctuation(self) -> list[bool]:
        """By the relation or by the first tag, or the second where there is no first.

        The second alone would be wrong in Universal Dependencies, where a hyphen that means "to" is a symbol.
        """
        return [
            relation.partition(":")[0].lower() in PUNCTUATION_RELATIONS
            or (fine if coarse == "_" else coarse) in PUNCTUATION_TAGS
            for coarse, fine, relation in zip(self.upos, self.xpos, self.relations, strict=True)
        ]


class _LineError(Exception):
    """A line's number and what is wrong with it."""


def read_treebank(path: str | Path) -> list[Sentence]:
    """Read the words of every sentence, leaving out empty nodes, and refuse whatever is not a tree."""
    path = Path(path)
    sentences: list[Sentence] = []
    for name, document, rows in _blocks(read_lines(path)):
        name = name or str(len(sentences) + 1)
        try:
            sentences.append(_sentence(name, document, rows))
        except _LineError as error:
            line, problem = error.args
            raise InputError(f'{path}, line {line}, sentence "{name}": {problem}') from None
    if not sentences:
        raise InputError(f"{path} has no sentences. A treebank is a CoNLL-U file, with a line for each word.")
    return sentences


def _blocks(lines: Iterator[str]) -> Iterator[tuple[str, int, list[WordRow]]]:
    name, document = "", 0
    rows: list[WordRow] = []
    for number, line in enumerate(chain(lines, [""]), start=1):
        line = line.strip()
        if line.startswith("#"):
            if found := SENTENCE_ID.match(line):
                name = found[1]
            document += line.lstrip("# ").startswith("newdoc")
        elif line:
            rows.append((number, line.split("\t")))
        elif rows:
            yield name, document, rows
            name, rows = "", []


def _sentence(name: str, document: int, rows: Sequence[WordRow]) -> Sentence:
    words: list[WordRow] = []
    multiword: dict[int, tuple[int, WordRow]] = {}
    for number, columns in rows:
        if len(columns) != N_COLUMNS:
            fix = "Put tabs, not spaces, between them." if len(columns) == 1 else 'Write "_" in empty ones.'
            raise _LineError(number, f"expected {N_COLUMNS} columns and found {len(columns)}. {fix}")
        if not columns[1].strip():
            raise _LineError(number, "the word, in the second column, is empty.")
        if columns[0] == str(len(words) + 1):
            words.append((number, columns))
        elif (found := RANGE.fullmatch(columns[0])) and int(found[1]) == len(words) + 1:
            multiword[len(words)] = (int(found[2]), (number, columns))
        elif not EMPTY_NODE.fullmatch(columns[0]):
            raise _LineError(
                number,
                f'expected word {len(words) + 1} and found "{columns[0]}". '
                "Number the words from 1, and leave a blank line between sentences.",
            )
    for first, (last, (number, columns)) in multiword.items():
        if not first < last <= len(words):
            raise _LineError(number, f"the range {columns[0]} does not fit a sentence of {len(words)} words.")
    if not words:
        raise _LineError(rows[0][0], "the sentence has no words.")
    _, forms, _, upos, xpos, _, _, relations, _, _ = zip(*(columns for _, columns in words), strict=True)
    text, spans = _written(words, multiword)
    return Sentence(name, text, spans, forms, upos, xpos, _heads(words), relations, document)


def _written(
    words: Sequence[WordRow], multiword: dict[int, tuple[int, WordRow]]
) -> tuple[str, tuple[tuple[int, int], ...]]:
    """The sentence's text, and each word's span in it."""
    text = ""
    spans: list[tuple[int, int]] = []
    while (first := len(spans)) < len(words):
        last, (_, columns) = multiword.get(first, (first + 1, words[first]))
        token = columns[1]
        forms = [word[1] for _, word in words[first:last]]
        if "".join(forms) == token:
            for form in forms:
                spans.append((len(text), len(text) + len(form)))
                text += form
        else:
            spans += [(len(text), len(text) + len(token))] * len(forms)
            text += token
        if "SpaceAfter=No" not in columns[9] and last < len(words):
            text += " "
    return text, tuple(spans)


def _heads(words: Sequence[WordRow]) -> tuple[int, ...]:
    heads = []
    for number, columns in words:
        head = columns[6]
        if not (head.isdecimal() and len(head) < 10 and int(head) <= len(words)):
            raise _LineError(
                number, f'the head of "{columns[1]}" is "{head}", but must be from 0 to {len(words)}.'
            )
        heads.append(int(head))
    roots = [word for word, head in enumerate(heads, start=1) if head == 0]
    if len(roots) > 1:
        raise _LineError(
            words[roots[1] - 1][0],
            f"there are {len(roots)} roots, among them words {roots[0]} and {roots[1]}. "
            "Only one word may have the head 0.",
        )
    rooted = {0}
    for start in range(1, len(heads) + 1):
        word, path = start, set()
        while word not in rooted:
            if word in path:
                raise _LineError(
                    words[word - 1][0],
                    f"the heads form a cycle through word {word}. They must lead from every word to the root.",
                )
            path.add(word)
            word = heads[word - 1]
        rooted |= path
    return tuple(heads)
