"""The names of an atlas's values."""

import re
from collections import Counter
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from arcuate.data.columns import find_column
from arcuate.data.formats.files import read_lines
from arcuate.data.formats.tables import read_table
from arcuate.errors import InputError


def told_apart(names: Mapping[int, str]) -> dict[int, str]:
    """Names that several values share, as left and right may, each with its value after it."""
    counts = Counter(names.values())
    return {code: name if counts[name] == 1 else f"{name} ({code})" for code, name in names.items()}


def read_region_names(path: Path, codes: np.ndarray) -> dict[int, str]:
    """Names for an atlas's values: a table of index and name, lines of both, or the names from 1 on."""
    return {code: re.sub(r"""^(["'])(.*)\1$""", r"\2", name) for code, name in _names_in(path, codes).items()}


def _names_in(path: Path, codes: np.ndarray) -> dict[int, str]:
    lines = [line.strip() for line in read_lines(path) if line.strip() and not line.startswith("#")]
    cells = [line.replace(",", " ").replace(";", " ").split() for line in lines]
    if cells and all(len(row) > 1 and row[0].isdecimal() for row in cells):
        names = [" ".join(row[1:]) for row in cells]
        # AAL's codes and FreeSurfer's colours follow every name. The 44 of "BA 44" is part of it.
        bare = [re.sub(r"( \d+)+$", "", name) for name in names]
        coded = not set(bare) & set(names) and len(set(bare)) == len(set(names))
        return dict(zip((int(row[0]) for row in cells), bare if coded else names, strict=True))
    if path.suffix.lower() != ".txt" or (lines and "\t" in lines[0]):
        table = read_table(path)
        index = find_column(table, "index", "id", "value", "code", "number", "label")
        name = find_column(table.drop(columns=index or []), "name", "region", "roi", "label")
        if index is None or name is None or not table[index].str.fullmatch(r"\d+").all():
            raise InputError(f'{path} needs an "index" column of whole numbers and a "name" column.')
        if (side := find_column(table, "hemisphere", "hemi", "side")) is not None:
            table[name] = table[name].mask(
                table[name].duplicated(keep=False), table[side] + " " + table[name].str.strip('"')
            )
        return dict(zip(table[index].astype(int), table[name], strict=True))
    lines = lines[1:] if lines and lines[0].lower() == "background" else lines
    if len(lines) != codes.max():
        raise InputError(
            f"{path} has {len(lines)} names, but the atlas counts up to {codes.max()}. "
            'Give a table with the columns "index" and "name".'
        )
    return dict(enumerate(lines, start=1))
