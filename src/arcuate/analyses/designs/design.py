"""A long table as items by cells, and the contrasts between those cells."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import combinations, product
from math import prod
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from arcuate.data.columns import as_strings, find_column, plain_name
from arcuate.errors import InputError, check_choice, listed
from arcuate.numerics.arrays import FloatArray, IntArray

MOST_CELLS = 200
PLANNED = "planned"
MINUS = re.compile(r"[-−–]|\svs\.?\s")
MEAN = re.compile(r"mean\((.+)\)", re.IGNORECASE)

# Each planned contrast's weight on the cells that it involves.
Planned = dict[str, dict[str, float]]


@dataclass(frozen=True)
class Design:
    """Crossed factors with their levels, and a name for each cell, in row-major order."""

    factors: dict[str, list[str]]
    cells: list[str]

    @property
    def levels(self) -> list[int]:
        return [len(levels) for levels in self.factors.values()]

    def margins(self, factor: str) -> dict[str, FloatArray]:
        """For each level of a factor, the weights that average its cells."""
        position = list(self.factors).index(factor)
        level_of = np.unravel_index(np.arange(len(self.cells)), self.levels)[position]
        share = self.levels[position] / len(self.cells)
        return {level: (level_of == at) * share for at, level in enumerate(self.factors[factor])}


@dataclass(frozen=True)
class Arrangement:
    """Where a table keeps each cell of each complete item. `rows` has shape (n_items, n_cells)."""

    design: Design
    items: list[str]
    rows: IntArray
    incomplete: list[str]


@dataclass(frozen=True)
class Family:
    """Contrasts that are corrected together.

    `weights` has shape (n_contrasts, n_cells). `sides` names the two means that each contrast compares,
    and is empty for one that is no pair, which Tukey's test among `n_means` means cannot serve.
    """

    name: str
    labels: list[str]
    sides: list[tuple[str, str]]
    weights: FloatArray
    n_means: int


def one_way(factor: str, levels: Sequence[str]) -> Design:
    return Design({factor: list(levels)}, list(levels))


@contextmanager
def naming_file(path: object) -> Iterator[None]:
    """Put the file's name before a refusal of its table, if the table came from one."""
    try:
        yield
    except InputError as error:
        raise error if path is None else InputError(f"{path}: {error.written}") from None


def require_column(table: pd.DataFrame, name: str, purpose: str) -> str:
    if (column := find_column(table, name)) is None:
        raise InputError(
            f'There is no column "{name}" {purpose}. The columns are {listed(table.columns, 20)}.'
        )
    return column


def _labels(table: pd.DataFrame, column: str) -> pd.Series:
    labels = pd.Series(as_strings(table[column]), dtype=str).str.strip()
    if (blank := (labels == "").to_numpy()).any():
        raise InputError(
            f'Row {table.index[blank][0]} has no value for "{column}". Fill it in, or remove the row.'
        )
    return labels


def arrange(
    table: pd.DataFrame, unit: str, within: Sequence[str], present: Any = True, missing: str = "error"
) -> Arrangement:
    """Find the one row for each item and cell. Rows that are not `present` count as absent."""
    check_choice("missing", missing, ("error", "drop"))
    if table.empty:
        raise InputError(f"The table has no rows. Give it one for each {unit} and condition.")
    typed = pd.DataFrame({column: _labels(table, column) for column in [unit, *within]})
    # "Passive" is "passive", unless some item has both.
    folded = typed.apply(lambda labels: labels.groupby(labels.str.casefold()).transform("first"))
    labels = typed if folded.duplicated().any() else folded
    item_of, items = pd.factorize(labels[unit])
    codes, levels = zip(*(pd.factorize(labels[factor]) for factor in within), strict=True)
    for factor, names in zip(within, levels, strict=True):
        if len(names) < 2:
            raise InputError(
                f'"{factor}" has only the level {listed(names)}. A comparison needs two or more.'
            )
    shape = [len(names) for names in levels]
    if prod(shape) > MOST_CELLS:
        raise InputError(
            f"The levels of {listed(within)} make {prod(shape):,} conditions, and the limit is {MOST_CELLS}. "
            "Name only the columns that every item has each level of."
        )
    factors = {factor: list(names) for factor, names in zip(within, levels, strict=True)}
    design = Design(factors, [" ".join(cell) for cell in product(*levels)])
    if len(set(design.cells)) < len(design.cells):
        design = Design(factors, [" × ".join(cell) for cell in product(*levels)])
    cell_of = np.ravel_multi_index(codes, shape)
    if (doubled := labels.duplicated().to_numpy()).any():
        first = doubled.argmax()
        raise InputError(
            f'{unit.capitalize()} "{items[item_of[first]]}" has more than one row for the condition '
            f'"{design.cells[cell_of[first]]}"{_in_all(doubled.sum(), "rows repeat another")}. '
            "Keep one row for each: remove copies, average repeats, or name the factor that tells them apart."
        )
    rows = np.full((len(items), len(design.cells)), -1)
    rows[item_of, cell_of] = np.where(present, np.arange(len(table)), -1)
    complete = (rows >= 0).all(axis=1)
    if missing == "error" and not complete.all():
        item, cell = np.argwhere(rows < 0)[0]
        raise InputError(
            f'{unit.capitalize()} "{items[item]}" lacks the condition "{design.cells[cell]}"'
            f"{_in_all((rows < 0).sum(), 'cells are missing')}. "
            "Fill in every condition, or pass --missing=drop to leave incomplete ones out."
        )
    if complete.sum() < 2:
        which = f"Only {unit} {listed(items[complete])}" if complete.any() else f"No {unit}"
        raise InputError(
            f"{which} has all of the conditions {listed(design.cells)}. A test needs at least two. "
            "Leave out the rows of fillers, for stimuli with --where=condition!=filler."
        )
    return Arrangement(design, list(items[complete]), rows[complete], list(items[~complete]))


def _in_all(count: int, what: str) -> str:
    return f" (in all, {count:,} {what})" if count > 1 else ""


def _cell_weights(design: Design) -> dict[str, FloatArray]:
    return dict(zip(design.cells, np.eye(len(design.cells)), strict=True))


def _pairwise(name: str, means: Mapping[str, FloatArray]) -> Family:
    sides = list(combinations(means, 2))
    weights = np.array([means[first] - means[second] for first, second in sides])
    return Family(name, [" - ".join(pair) for pair in sides], sides, weights, len(means))


def families(design: Design, planned: Planned) -> list[Family]:
    """The planned contrasts that the design has the cells for; with none planned, every pair."""
    if not planned:
        cells = [_pairwise("cells", _cell_weights(design))] if len(design.factors) > 1 else []
        return [*(_pairwise(factor, design.margins(factor)) for factor in design.factors), *cells]
    possible = {label: terms for label, terms in planned.items() if set(terms) <= set(design.cells)}
    weights = np.array([[terms.get(cell, 0.0) for cell in design.cells] for terms in possible.values()])
    sides = [
        (max(terms, key=terms.__getitem__), min(terms, key=terms.__getitem__))
        if len(terms) == 2
        else ("", "")
        for terms in possible.values()
    ]
    return [Family(PLANNED, list(possible), sides, weights, len(design.cells))] if possible else []


def plan_contrasts(design: Design, contrasts: Any) -> Planned:
    """Read ``"a - b"``, ``"a - mean(b, c)"``, ``("a", "b")``, or a mapping of names to those or to weights."""
    means = _named_means(design)
    if not isinstance(contrasts, Mapping):
        entries = [contrasts] if isinstance(contrasts, str) else contrasts or ()
        contrasts = {_label(entry): entry for entry in entries}
    planned = {}
    for label, entry in contrasts.items():
        weights = _weights(entry, means)
        if weights is None:
            raise InputError(
                f'Cannot read the contrast "{_label(entry)}". Write "a - b" or "a - mean(b, c)", '
                f"with names from {listed(design.cells, 20)}."
            )
        if not np.abs(weights.sum()) < 1e-9 * np.abs(weights).sum():
            raise InputError(
                f'The contrast "{label}" must compare different conditions, with weights that sum to 0.'
            )
        planned[str(label)] = {cell: float(w) for cell, w in zip(design.cells, weights, strict=True) if w}
    return planned


def _label(entry: Any) -> str:
    return " - ".join(map(str, entry)) if isinstance(entry, tuple | list) else str(entry)


def _named_means(design: Design) -> dict[str, FloatArray]:
    """Cells, and a factor's levels as `factor=level`, or by level alone where only one factor has it."""
    all_levels = [level for levels in design.factors.values() for level in levels]
    means = {}
    for factor in design.factors:
        for level, weights in design.margins(factor).items():
            means[f"{factor}={level}"] = weights
            if all_levels.count(level) == 1:
                means[level] = weights
    means |= _cell_weights(design)
    return {plain_name(name): weights for name, weights in means.items()} | means


def _weights(entry: Any, means: Mapping[str, FloatArray]) -> FloatArray | None:
    def side(text: str) -> FloatArray | None:
        text = text.strip()
        names = mean[1].split(",") if text not in means and (mean := MEAN.fullmatch(text)) else [text]
        found = [means.get(name.strip(), means.get(plain_name(name))) for name in names]
        return None if any(cell_mean is None for cell_mean in found) else np.mean(np.array(found), axis=0)

    if isinstance(entry, Mapping):
        readings = [list(entry.items())]
    else:
        # A name may hold a hyphen, so any of them may be the minus.
        text = _label(entry)
        readings = [[(text[: at.start()], 1), (text[at.end() :], -1)] for at in MINUS.finditer(text)]
    for terms in readings:
        parts = [
            w * mean for name, w in terms if isinstance(w, Real) and (mean := side(str(name))) is not None
        ]
        if parts and len(parts) == len(terms):
            return np.array(parts, dtype=float).sum(axis=0)
    return None
