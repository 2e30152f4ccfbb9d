"""Files of words as tables: Praat's TextGrids, Gentle's and Whisper's output, plain text, and tables as they are."""

import csv
import json
import re
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from arcuate.data.columns import BEFORE
from arcuate.data.formats.files import check_file, read_lines, reading, suffix_of
from arcuate.data.formats.records import JSON, parse_json, read_json_records
from arcuate.data.formats.tables import TABLES, read_table
from arcuate.data.limits import check_table_bytes
from arcuate.errors import InputError, check_choice, listed

TEXTGRID = ".textgrid"
TRANSCRIPTS = (*TABLES, *JSON, TEXTGRID, ".txt")
_TIME_OR_NOTHING = re.compile(r"\s*(\d+\.?\d*([eE][-+]?\d+)?)?\s*")
_WORD_TIER = re.compile(r"(?i)(^|[\W_])(words?|ort|ortho\w*|mots?|tokens?)($|[\W_])")


def read_transcript(path: Path, tier: str | None) -> pd.DataFrame:
    """A row for each word or pause, indexed by its line or number. `attrs["account"]` says what was done to them.

    It has the column `BEFORE` where the file tells what stands between the words.
    """
    check_file(path)
    check_table_bytes(path.stat().st_size, path)
    suffix = suffix_of(path)
    if suffix not in TRANSCRIPTS:
        raise InputError(
            f'Cannot read words from {path}: "{path.suffix}" is not among {listed(TRANSCRIPTS, 20)}.'
        )
    if suffix == TEXTGRID:
        return _textgrid(path, tier)
    if tier is not None:
        raise InputError(f"--tier is for TextGrids, and does not apply to {path}.")
    if suffix in JSON:
        return _json(path)
    if suffix in (".csv", ".tsv", ".txt") and (table := _without_header(path)) is not None:
        return table
    if suffix == ".txt" and not re.search(r"(?i)\t|\bword\W*[,;]\W*\w*(onset|start)", next(read_lines(path))):
        return _numbered(pd.DataFrame({"word": "".join(read_lines(path)).split()}))
    return read_table(path).drop(columns=BEFORE, errors="ignore")


def _numbered(table: pd.DataFrame) -> pd.DataFrame:
    return table.set_axis(pd.RangeIndex(1, len(table) + 1))


def _without_header(path: Path) -> pd.DataFrame | None:
    """Gentle's rows are the word, its aligned form, its onset and its offset. Others leave out the second."""
    head = [line for line in islice(read_lines(path), 50) if line.strip()]
    separator = max("\t;,", key="".join(head).count)
    with reading(path, "a table", csv.Error):
        first = [cells for cells in csv.reader(head, delimiter=separator) if any(cells)]
        widths, times = set(map(len, first)), [cell for cells in first for cell in cells[-2:]]
        if widths not in ({3}, {4}) or not any(times) or not all(map(_TIME_OR_NOTHING.fullmatch, times)):
            return None
        rows = dict(enumerate(csv.reader(read_lines(path), delimiter=separator), start=1))
    rows = {line: cells for line, cells in rows.items() if any(cells)}
    for line, cells in rows.items():
        if len(cells) not in widths:
            raise InputError(
                f"{path}, line {line}: {len(cells)} cells, unlike the lines before it. Complete it."
            )
    trimmed = [[cell.strip() for cell in (row[0], *row[-2:])] for row in rows.values()]
    return pd.DataFrame(trimmed, list(rows), ["word", "onset", "offset"])


def _textgrid(path: Path, tier: str | None) -> pd.DataFrame:
    from praatio.utilities.errors import PraatioException
    from praatio.utilities.textgrid_io import parseTextgridStr

    # Praat itself saves as UTF-16 whatever is not ASCII. And praatio's other reader refuses a whole file for one
    # interval that ends before it starts, which aligners do write.
    with reading(
        path, "a TextGrid in UTF-8 or UTF-16", PraatioException, IndexError, KeyError, AttributeError
    ):
        stored = path.read_bytes()
        grid = parseTextgridStr(stored.decode(json.detect_encoding(stored)))
        tiers = {
            layer["name"]: layer["entries"] for layer in grid["tiers"] if layer["class"] == "IntervalTier"
        }
    named = [name for name in tiers if _WORD_TIER.search(name)] or list(tiers)
    if tier is not None:
        check_choice("tier", tier, list(tiers))
    elif len(named) != 1:
        raise InputError(
            f"{path} has the tiers {listed(tiers) or 'of points alone'}. Name that of words with --tier."
        )
    table = pd.DataFrame(list(tiers[tier or named[0]]), columns=["onset", "offset", "word"], dtype=str)
    table["word"] = table.word.str.replace(r"\s+/\s.*", "", regex=True).str.strip()
    # Aligners write capitals, which are other tokens to a model.
    if shouts := table.word.str.isupper().mean() > 0.9 * table.word.str.fullmatch(r"[\w']+").mean() > 0:
        table["word"] = table.word.str.lower()
    table.attrs["account"] = ["The TextGrid's capitals were made lower case."] if shouts else []
    return _numbered(table)


def _json(path: Path) -> pd.DataFrame:
    text = "".join(read_lines(path))
    if suffix_of(path) != ".json" or text.lstrip().startswith("["):
        return _timed(read_json_records(path)[0].to_dict("records"))
    with reading(path, "the output of Gentle or Whisper", KeyError, TypeError, AttributeError, IndexError):
        stored = parse_json(text, path)
        if "transcript" in stored:
            return _gentle(stored["transcript"], stored["words"])
        if "chunks" in stored:
            return _timed(
                [{"word": chunk["text"]} | _ends(*chunk["timestamp"]) for chunk in stored["chunks"]]
            )
        words = stored.get("words") or [
            word for segment in stored.get("segments") or [] for word in segment.get("words", [])
        ]
        if not words:
            raise InputError(
                f"{path} has no times for single words. Run Whisper with word_timestamps=True, or give a table."
            )
        return _timed(
            [{"word": word.get("word", word.get("text"))} | _ends(*map(word.get, _ENDS)) for word in words]
        )


_ENDS = ("start", "end")


def _ends(start: Any, end: Any) -> dict[str, Any]:
    return {"onset": start, "offset": end}


def _timed(records: list[Any]) -> pd.DataFrame:
    """Whisper begins a word with its space, so that one without continues the last."""
    cells = pd.DataFrame(records, dtype=object)
    table = _numbered(cells.astype(str).mask(cells.isna(), ""))
    if "word" in table and (spaced := table.word.str.startswith(" ")).mean() > 1 / 2:
        table[BEFORE] = np.where(spaced, " ", "")
    return table.assign(**{str(name): table[name].str.strip() for name in table.columns if name != BEFORE})


def _gentle(transcript: str, words: list[dict[str, Any]]) -> pd.DataFrame:
    """The transcript has the punctuation. Words that were heard but are not in it have no place there."""
    placed = [word for word in words if "startOffset" in word]
    stops = [0, *(word["endOffset"] for word in placed)]
    between = [transcript[stop : word["startOffset"]] for stop, word in zip(stops, placed, strict=False)]
    table = _timed([{"word": word["word"]} | _ends(*map(word.get, _ENDS)) for word in placed])
    return table.assign(**{BEFORE: [re.sub(r"\s+", " ", text) for text in between]})
