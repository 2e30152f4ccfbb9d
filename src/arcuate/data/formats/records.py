"""JSON and JSON Lines, as a table with a row for each record."""

import json
from pathlib import Path
from typing import Any

import pandas as pd

from arcuate.data.formats.files import read_lines, suffix_of
from arcuate.errors import InputError

JSON = (".json", ".jsonl", ".ndjson")


def read_json_records(path: Path) -> tuple[pd.DataFrame, str]:
    """The records of an array, or of the lines. With a row's index after it, the string names that row."""
    lines = list(read_lines(path))
    start = "".join(lines[:10]).lstrip()
    if is_array := start.startswith("["):
        records = dict(enumerate(parse_json("".join(lines), path), 1))
    elif not start.partition("\n")[0].rstrip().endswith("}") and suffix_of(path) == ".json":
        raise InputError(f"{path} holds one JSON object. Give a list of records, or a record on each line.")
    else:
        records = {
            number: parse_json(line, path, number) for number, line in enumerate(lines, 1) if line.strip()
        }
    place = f"{path}, {'record' if is_array else 'line'}"
    for number, record in records.items():
        if not isinstance(record, dict):
            raise InputError(f"{place} {number}: each record must be a {{...}} object.")
    return pd.DataFrame(list(records.values()), index=list(records), dtype=object), place


def parse_json(text: str, path: Path, first_line: int = 1) -> Any:
    try:
        return json.loads(text.rstrip())
    except (ValueError, RecursionError) as error:
        line = first_line + getattr(error, "lineno", 1) - 1
        reason = getattr(error, "msg", "it is nested too deeply, or a number is too long")
        raise InputError(f"{path}, line {line}: this is not whole JSON ({reason}).") from None
