"""What a readout is asked to do: its rows, labels and folds. Needs no vectors, so it is checked first."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from arcuate.analyses.classify.options import ClassifyOptions
from arcuate.data.columns import (
    NOT_GIVEN,
    are_words,
    as_labels,
    group_column,
    group_labels,
    named_column,
    row_codes,
)
from arcuate.data.selection import meet
from arcuate.errors import InputError, listed
from arcuate.numerics.arrays import BoolArray, FloatArray, IntArray
from arcuate.numerics.folds import (
    Fold,
    copies_and_neighbours,
    fold_of_rows,
    nested_folds,
    stretch_split,
    stretches,
)
from arcuate.numerics.readout import balanced_split, restricted

MOST_NUMBERED_CLASSES = 10
MOST_CLASSES = 1000
#: Running text without sentences is cut into so many stretches, which count as its groups.
STRETCHES = 40


@dataclass(frozen=True)
class ReadoutTask:
    """All arrays but `rows` have an entry for each of those rows of the stimuli.

    `values` are numbers, or places among the `classes`.
    """

    label: str
    classes: list[str]
    rows: IntArray
    values: Any
    trained: BoolArray
    tested: BoolArray
    groups: IntArray
    grouped_by: str
    is_running: bool
    folds: list[Fold]
    fold_numbers: IntArray
    n_unlabelled: int

    @property
    def overlap(self) -> float:
        """What multiplies a score's variance, since each fold's errors also shape the others' fits."""
        n_folds, n_groups = len(self.folds), len(np.unique(self.groups[self.tested]))
        overlap = 1 + n_folds / max(n_folds - 1, 1) * float(self.trained[self.tested].mean())
        # As in Fisher's variance, each fold's correlation uses up three of its groups.
        return (
            overlap
            if self.classes or n_groups == n_folds
            else overlap / max(1 - 3 * n_folds / n_groups, 1 / 4)
        )

    def facts(self) -> dict[str, Any]:
        return {
            "label": self.label,
            "classes": self.classes,
            "trained": int(self.trained.sum()),
            "tested": int(self.tested.sum()),
            "unlabelled": self.n_unlabelled,
            "groups": self.grouped_by,
            "n_groups": len(np.unique(self.groups)),
            "folds": len(self.folds),
            "rarest_share": float(np.bincount(self.values[self.tested]).min() / self.tested.sum())
            if self.classes
            else None,
        }

    def shuffled(self, count: int, seed: int) -> FloatArray:
        """Shape (count, n_rows): the values, moved within their folds, which so keep their balance."""
        generator, values = np.random.default_rng(seed), np.tile(self.values, (count, 1))
        parts = 4 * self.fold_numbers + 2 * self.trained + self.tested
        for rows in (np.flatnonzero(parts == part) for part in np.unique(parts)):
            in_fold = self.values[rows]
            _, firsts, groups, sizes = np.unique(
                self.groups[rows], return_index=True, return_inverse=True, return_counts=True
            )
            places, is_of_groups = (
                np.lexsort([groups, sizes[groups]]),
                (in_fold == in_fold[firsts][groups]).all(),
            )
            for shuffled in values:
                turns = generator.permutation(len(sizes))
                if is_of_groups and not self.is_running:
                    shuffled[rows] = in_fold[firsts][turns][groups]
                else:
                    # Groups of equal size change places. Words keep their order, and other rows do not.
                    inside = np.arange(len(rows)) if self.is_running else generator.random(len(rows))
                    shuffled[rows[places]] = in_fold[np.lexsort([inside, turns[groups], sizes[groups]])]
        return values


def plan_task(stimuli: pd.DataFrame, options: ClassifyOptions) -> ReadoutTask:
    label = named_column(stimuli, options.label, "--label", "the table of stimuli")
    cells = as_labels(stimuli[label])
    labelled = ~cells.isin(NOT_GIVEN).to_numpy()
    trained, tested = _selections(stimuli, options)
    rows = np.flatnonzero(labelled & (trained | tested))
    trained, tested = trained[rows], tested[rows]
    classes, values = _values(stimuli[label].iloc[rows], cells.iloc[rows], options)
    if not tested.any() or len(np.unique(values[trained])) < 2:
        raise InputError(
            f'A readout needs rows to test, and two values of "{label}" to learn from. There are '
            f"{tested.sum():,} to test, and the values {listed(cells.iloc[rows[trained]].unique()) or 'are missing'}."
        )
    if classes and len(unseen := np.setdiff1d(values[tested], values[trained])):
        raise InputError(
            f"No training row has the {label} {listed(classes[at] for at in unseen)}, which is tested. Change --train "
            "or --test, so that they part the rows by something other than the label."
        )
    # Words that are rows of one sentence's table share its text, and so a fold.
    is_running, places = are_words(stimuli), np.arange(len(rows))
    texts = row_codes(stimuli[["text"]].iloc[rows]) if "text" in stimuli and not is_running else places
    grouped_by, groups = _groups(stimuli, options.groups, rows, texts)
    if classes and pd.Series(groups).groupby(values).nunique().max() < 2:
        raise InputError(
            f'Each {label} is found in a single group of "{grouped_by}", so holding it out leaves nothing to learn '
            "from. Name other --groups, or another --label."
        )
    if is_running:
        split = stretch_split(groups, places, options.cv)
    else:
        split = balanced_split(groups, values if classes else 0 * places, options.cv, options.seed)
    whole = nested_folds(len(rows), split, copies_and_neighbours(texts, places, 0), resplit=False)
    folds = restricted(whole, trained, tested)
    if not all(fold.inner for fold in folds) or len(np.unique(groups[tested])) < 2:
        raise InputError(
            f"The rows make {len(np.unique(groups[trained]))} groups of {grouped_by} to train on and "
            f"{len(np.unique(groups[tested]))} to test, which is too few to hold some out and choose a penalty. "
            "Add stimuli, or name finer --groups."
        )
    if not classes and any(np.ptp(values[fold.test]) == 0 for fold in folds):
        raise InputError(
            f'"{label}" is the same throughout one of the folds, so there it has no correlation. Pass a smaller --cv, '
            "name finer --groups, or pass --kind=class."
        )
    n_unlabelled = int((~labelled).sum())
    return ReadoutTask(
        label,
        classes,
        rows,
        values,
        trained,
        tested,
        groups,
        grouped_by,
        is_running,
        folds,
        fold_of_rows(whole),
        n_unlabelled,
    )


def _selections(stimuli: pd.DataFrame, options: ClassifyOptions) -> tuple[BoolArray, BoolArray]:
    trained, tested = meet(stimuli, options.train, "--train"), meet(stimuli, options.test, "--test")
    if bool(options.train) == bool(options.test):
        return trained, tested
    return (trained, ~trained) if options.train else (~tested, tested)


def _values(column: pd.Series, cells: pd.Series, options: ClassifyOptions) -> tuple[list[str], Any]:
    numbers = pd.to_numeric(column, errors="coerce").to_numpy(dtype=float, na_value=np.nan)
    numbers = np.where(np.isfinite(numbers), numbers, np.nan)
    strays = cells[np.isnan(numbers)]
    few = cells.nunique() <= (MOST_NUMBERED_CLASSES if (numbers % 1 == 0).all() else 2)
    is_number = options.kind == "number" or (
        options.kind == "auto" and 2 * len(strays) < len(cells) and not few
    )
    if is_number and len(strays):
        raise InputError(
            f'"{column.name}" has "{strays.iloc[0]}" among its numbers. Correct it, empty the cell, or pass '
            "--kind=class."
        )
    if is_number:
        return [], numbers
    folded = cells.groupby(cells.str.casefold()).nunique()
    if (folded > 1).any() and options.kind == "auto":
        alike = cells[cells.str.casefold() == folded.idxmax()].unique()
        raise InputError(
            f'"{column.name}" has {listed(alike)}. Spell them alike, or if they are different classes, pass '
            "--kind=class."
        )
    codes, classes = pd.factorize(cells, sort=True)
    if len(classes) > MOST_CLASSES:
        raise InputError(f'"{column.name}" has {len(classes):,} classes. The limit is {MOST_CLASSES:,}.')
    return list(classes), codes


def _groups(stimuli: pd.DataFrame, asked: str, rows: IntArray, texts: IntArray) -> tuple[str, IntArray]:
    named = (
        None
        if asked in ("auto", "none")
        else named_column(stimuli, asked, "--groups", "the table of stimuli")
    )
    if (column := group_column(stimuli) if asked == "auto" else named) is not None:
        labels = as_labels(group_labels(stimuli, column)[rows])
        if (labels == "").any():
            first = stimuli.index[rows[(labels == "").argmax()]]
            raise InputError(f'"{first}" has no {column}. Fill it in, or name other --groups.')
        return column, pd.factorize(labels)[0]
    if are_words(stimuli):
        return "stretch of text", stretches(texts, texts, STRETCHES)
    return "stimulus" if texts.max() + 1 == len(texts) else "sentence", texts
