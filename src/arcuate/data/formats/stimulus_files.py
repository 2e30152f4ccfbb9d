"""Stimuli from a table, or from a text file with one per line."""

import re
from itertools import islice
from pathlib import Path

import pandas as pd

from arcuate.data.columns import TEXT_COLUMNS, group_column, one_spelling, plain_name
from arcuate.data.formats.cells import read_lines, suffix_of
from arcuate.data.formats.tables import check_size, read_table, with_types
from arcuate.data.formats.workbooks import SPREADSHEETS
from arcuate.data.stimuli import as_stimuli
from arcuate.data.text.items import lengthen
from arcuate.errors import InputError

TABLES = (".csv", ".tsv", ".tab", ".parquet", *SPREADSHEETS)


def read_stimuli_file(path: Path, base: str) -> pd.DataFrame:
    if suffix_of(path) in TABLES or _has_header(path, base):
        return typed_stimuli(lengthen(read_table(path), base), str(path))
    return as_stimuli(_read_list(path), str(path))


def typed_stimuli(table: pd.DataFrame, name: str) -> pd.DataFrame:
    """Ids and texts stay as they were typed; other columns become numbers where they can."""
    stimuli = as_stimuli(table, name)
    group = group_column(stimuli)
    if group is not None and pd.api.types.is_string_dtype(stimuli[group]):
        stimuli[group] = one_spelling(stimuli[group])
    stimuli = stimuli[["text"]].join(with_types(stimuli.drop(columns="text")))
    if group is not None and (empty := stimuli[group].isna() | stimuli[group].isin([""])).any():
        # Folds that trusted a column which is filled only where it changes would split its groups.
        first = stimuli.text[empty].iloc[0]
        raise InputError(
            f'{name} has no {group} for "{first}". Fill it in on every row, or remove the column.'
        )
    return stimuli


def lists_texts(path: Path) -> bool:
    """Whether this is a text file of words or sentences, and not of numbers."""
    if suffix_of(path) != ".txt" or not path.is_file():
        return False
    start = "".join(line[:200] for line in islice(read_lines(path), 20))
    return sum(map(str.isalpha, start)) > 2 * sum(map(str.isdigit, start)) and not _has_header(path, "base")


def _has_header(path: Path, base: str) -> bool:
    """Whether one of the first lines names several columns, among them the text."""
    for line in islice(read_lines(path), 6):
        names = [plain_name(cell.strip(' "\n')) for cell in re.split(r'[\t,;|]|" "', line)]
        short = all(name.count("_") < 3 and not name.endswith(("_", "?", "!")) for name in names)
        if len(names) > 1 and short and {*TEXT_COLUMNS, "stimulus", plain_name(base)} & set(names):
            return True
    return False


def _read_list(path: Path) -> list[str]:
    check_size(path)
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
