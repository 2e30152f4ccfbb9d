"""Stimuli from a table, from JSON, or from a text file with one per line."""

import re
from collections.abc import Sequence
from itertools import islice
from pathlib import Path

import pandas as pd

from arcuate.data.columns import TEXT_COLUMNS, as_strings, plain_name
from arcuate.data.formats.files import check_file, read_lines, suffix_of
from arcuate.data.formats.records import JSON, read_json_records
from arcuate.data.formats.suites import blimp_items, is_blimp, suite_files, syntaxgym_items, syntaxgym_suite
from arcuate.data.formats.tables import TABLES, read_table
from arcuate.data.limits import check_table_bytes
from arcuate.data.stimuli import as_stimuli, typed_stimuli
from arcuate.data.text.wide_items import lengthen
from arcuate.errors import InputError, listed

LISTS = (".txt", ".text", ".lst", ".list", ".dat", ".stim", "")
# How JSON, Praat's TextGrids, XML, RTF and subtitles begin.
_STRUCTURED = re.compile(
    r"""\s*(\{\s*["'}]|\[\s*["{\[]|File type = |<\?xml|\{\\rtf|WEBVTT|1\s+\d\d:\d\d:\d\d)"""
)


def read_stimuli_file(
    path: Path, *, base: str, text: str | None, id: str | None, conditions: Sequence[str]
) -> pd.DataFrame:
    as_it_is = not (text or id or conditions)
    if path.is_dir() and as_it_is:
        return _read_suites(path)
    check_file(path)
    if as_it_is and (suite := syntaxgym_suite(path)):
        table = syntaxgym_items(suite, path)
    elif suffix_of(path) in JSON:
        table = _flat(read_json_records(path)[0])
    elif suffix_of(path) in TABLES or _has_header(path, [base, text or base]):
        table = read_table(path)
    elif text or id or conditions:
        raise InputError(f"{path} is a list with one stimulus a line, and has no columns to name.")
    else:
        return typed_stimuli(as_stimuli(_read_list(path), str(path)), str(path)).pipe(_without_roles)
    if as_it_is and is_blimp(table) and base not in table:
        table = blimp_items(table, path)
    if text is None or conditions:
        table = lengthen(table, base, conditions, str(path))
    return typed_stimuli(as_stimuli(table, str(path), text=text, id=id), str(path))


def _read_suites(folder: Path) -> pd.DataFrame:
    suites = []
    for path in suite_files(folder):
        suites.append(read_stimuli_file(path, base="base", text=None, id=None, conditions=()))
        if "suite" not in suites[-1]:
            raise InputError(f"{path} is no suite of BLiMP or SyntaxGym. Name one file, and not its folder.")
    table = pd.concat(suites)
    uneven = [name for name in table if not all(name in suite for suite in suites)]
    return as_stimuli(table.assign(**{name: as_strings(table[name]) for name in uneven}), str(folder))


def _without_roles(stimuli: pd.DataFrame) -> pd.DataFrame:
    stimuli.attrs = {}
    return stimuli


def _flat(records: pd.DataFrame) -> pd.DataFrame:
    """The fields that hold single values, as a table's cells."""
    nested = [
        name for name, values in records.items() if any(isinstance(value, list | dict) for value in values)
    ]
    cells = records.drop(columns=nested)
    return cells.astype(str).mask(cells.isna(), "")


def lists_texts(path: Path) -> bool:
    """Whether this is a file of words or sentences, and not of numbers."""
    if suffix_of(path) != ".txt" or not path.is_file():
        return suffix_of(path) in JSON
    start = "".join(line[:200] for line in islice(read_lines(path), 20))
    return sum(map(str.isalpha, start)) > 2 * sum(map(str.isdigit, start)) and not _has_header(path, [])


def _has_header(path: Path, names: Sequence[str]) -> bool:
    """Whether one of the first lines names several columns, among them the text."""
    head = list(islice(read_lines(path), 6))
    if _STRUCTURED.match("".join(head)):
        raise InputError(
            f"{path} holds JSON, a TextGrid or other markup, whose lines are no stimuli. Give a table with a "
            '"text" column, JSON records under the ending .json, or plain text with one stimulus a line.'
        )
    for line in head:
        cells = [plain_name(cell.strip(' "\n')) for cell in re.split(r'[\t,;|]|" "', line)]
        short = all(cell.count("_") < 3 and not cell.endswith(("_", "?", "!")) for cell in cells)
        if len(cells) > 1 and short and {*TEXT_COLUMNS, "stimulus", *map(plain_name, names)} & set(cells):
            return True
    return False


def _read_list(path: Path) -> list[str]:
    if suffix_of(path) not in LISTS:
        raise InputError(
            f'Cannot read stimuli from {path}: "{path.suffix}" is not among {listed([*TABLES, *JSON], 20)}. '
            "A file with one stimulus a line ends in .txt."
        )
    check_table_bytes(path.stat().st_size, path)
    texts = [text for line in read_lines(path) if (text := line.strip())]
    if texts and all("\t" in text for text in texts):
        raise InputError(f'{path} has several columns but no header. Add one that names a "text" column.')
    if not texts or texts[0].casefold() not in ("text", "sentence", "sentences", "word", "words", "stimulus"):
        return texts
    if any(" " in text for text in texts):
        return texts[1:]
    raise InputError(
        f'{path} begins with "{texts[0]}", which may be a header or a stimulus. '
        'Save the list as .csv, under the header "text".'
    )
