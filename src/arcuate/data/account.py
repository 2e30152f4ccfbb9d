"""What was read, and what was made of it, in a few lines: for the terminal, the report and the provenance."""

import re
from collections.abc import Iterable, Mapping, Sequence
from itertools import groupby
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from arcuate.data.columns import (
    BEFORE,
    ROW_NAMES,
    are_words,
    find_column,
    group_column,
    group_labels,
    is_running,
    trial_columns,
)
from arcuate.data.passages import SKIPPED
from arcuate.data.stories.running import PLACE, omitted_count, sentence_codes
from arcuate.errors import listed

if TYPE_CHECKING:
    from arcuate.data.layouts import Layout

MOST_NAMES = 24

_OF_WORDS = ("text_label", "sentence_text", "story", "sentence", "position", "onset", "offset")


def named(names: Iterable[object], most: int = MOST_NAMES) -> str:
    """Names, with each numbered series as its ends, so that a stranger among a thousand voxels shows."""
    parts: list[str] = []
    for _, alike in groupby(map(str, names), key=lambda name: re.sub(r"\d+", "0", name)):
        series = [f'"{name}"' for name in alike]
        parts += series if len(series) < 4 else [f"{series[0]} to {series[-1]}"]
    if len(parts) > most:
        parts[most // 2 : -most // 2] = ["..."]
    return ", ".join(parts)


def span(counts: Iterable[int]) -> str:
    """``64``, or ``60 to 64``."""
    ordered = sorted(counts)
    return " to ".join(f"{count:,}" for count in dict.fromkeys([ordered[0], ordered[-1]]))


def stimuli_account(stimuli: pd.DataFrame) -> list[str]:
    roles, source = stimuli.attrs.get("roles", {}), stimuli.attrs.get("source")
    line = f"{'Words' if are_words(stimuli) else 'Stimuli'}: {len(stimuli):,}" + (
        f" from {source}" if source else ""
    )
    if (read := stimuli.attrs.get("n_read", len(stimuli))) > len(stimuli):
        line += f", selected from {read:,}"
    taken = [f'{role.replace("story", "storie")}s in "{column}"' for role, column in roles.items() if column]
    line += f", with {(', ' if len(taken) > 2 else ' and ').join(taken)}." if taken else "."
    known = ["text", PLACE, SKIPPED]
    if are_words(stimuli):
        known += [BEFORE, *roles.values(), *_OF_WORDS]
    if len(others := stimuli.columns.drop(known, errors="ignore")):
        line += f" Other columns: {named(others, 12)}."
    if are_words(stimuli):
        return [line, _passages_account(stimuli), *stimuli.attrs.get("account", [])]
    if "text" in stimuli and (repeats := int(stimuli.text.duplicated().sum())):
        line += f" Texts that repeat an earlier one: {repeats:,}."
    return [line, *stimuli.attrs.get("account", [])]


def _passages_account(words: pd.DataFrame) -> str:
    sentences = sentence_codes(words)
    if "story" in words:
        stories = words.story.unique()
        line = f"Stories: {len(stories):,} ({named(stories, 8)})"
        line += "." if sentences is None else f", in {sentences.max() + 1:,} sentences."
    else:
        line = (
            ""
            if sentences is None
            else f"Sentences: {sentences.max() + 1:,}, each read alone: no story joins them."
        )
    if omitted := words[BEFORE].map(omitted_count).sum():
        line += f" Words that have no row, and are read all the same: {omitted:,}."
    return line


def groups_account(stimuli: pd.DataFrame, groups: Any = "auto") -> str:
    """`groups` is the option of that name."""
    if not isinstance(groups, str | None):
        return f"Groups: {pd.Series(groups).nunique():,}, as given."
    column = group_column(stimuli) if groups == "auto" else groups and find_column(stimuli, groups)
    if not column and is_running(stimuli) and groups == "auto":
        return "Groups: whole stories if there are four or more, else unbroken stretches."
    if not column:
        return "Groups: each participant's scanner runs." if groups == "run" else "Groups: none."
    sizes = stimuli.groupby(group_labels(stimuli, column)).size()
    return f'Groups: {len(sizes):,} by "{column}", of {span(sizes)} stimuli.'


def features_account(features: Mapping[str, Mapping[str, Any]]) -> list[str]:
    """From each model's attributes. Those that were read from tables or matrices say how."""
    ways: dict[str, list[str]] = {}
    for name, attrs in features.items():
        if "account" in attrs:
            ways.setdefault(attrs["account"], []).append(name)
    lines = [f"Models: {len(features):,} ({named(features, 12)})."]
    told = [f"Features {named(names, 6)}: {way}" for way, names in ways.items()]
    return lines + (told if len(told) <= 3 else [" ".join(told)])


def table_account(source: object, table: pd.DataFrame, used: Mapping[str, Sequence[Any]]) -> str:
    """`used` has the columns that were taken, by what they were taken for."""
    taken = ", ".join(f"{use} in {named(columns)}" for use, columns in used.items())
    aside = [name for name in table if not any(name in columns for columns in used.values())]
    return f"{len(table):,} rows from {source}, with {taken}." + (
        f" Set aside: {named(aside, 12)}." if aside else ""
    )


def rows_account(layouts: Sequence["Layout"]) -> str:
    """How the rows met the stimuli."""
    ways = " or ".join(dict.fromkeys(layout.matched_by for layout in layouts))
    line = f"{span(len(layout.recording.labels) for layout in layouts)} rows, matched by {ways}."
    if left_out := sum((layout.places < 0).sum() for layout in layouts):
        line += f" Rows left out for being of no stimulus: {left_out:,}."
    if lacking := sum((layout.counts == 0).sum() for layout in layouts):
        line += f" Stimuli without a row: {lacking:,}."
    return line


def chosen_columns(columns: Sequence[str], are_named: bool) -> list[str]:
    """For arrays, whose columns no reader lists."""
    return (
        [f"Columns chosen, by name or by number from 0: {named(columns)}."]
        if columns and not are_named
        else []
    )


def columns_account(layouts: Sequence["Layout"]) -> str:
    """The columns that are values, and those that are not used."""
    used = dict.fromkeys(name for layout in layouts for name in _used(layout))
    aside = dict.fromkeys(name for layout in layouts for name in _unused(layout))
    parts = [f"Columns used ({len(used):,}): {named(used)}."] if used else []
    return " ".join([*parts, f"Set aside: {named(aside)}."] if aside else parts)


def _used(layout: "Layout") -> Iterable[str]:
    return layout.recording.columns or filter(None, [layout.recording.value_column])


def _unused(layout: "Layout") -> list[str]:
    labels = layout.recording.labels
    in_use = {*layout.key, ROW_NAMES, *trial_columns(labels)}
    return [*(name for name in labels if name not in in_use), *layout.recording.aside]


def treatment_notes(layouts: Sequence["Layout"]) -> list[str]:
    """What was done to the values."""
    notes = list(dict.fromkeys(layout.recording.note for layout in layouts if layout.recording.note))
    if in_runs := [layout.runs for layout in layouts if layout.runs is not None]:
        runs = f'{span(labels[labels != ""].nunique() for labels in in_runs)} by "{in_runs[0].name}"'
        verb = "were" if any(layout.centred for layout in layouts) else "were not"
        notes.append(f"Responses {verb} centred within each scanner run ({runs}).")
    counts = {int(count) for layout in layouts for count in np.unique(layout.counts) if count}
    if max(counts) > 1:
        notes.append(f"Repeated presentations of a stimulus were averaged ({span(counts)} of each).")
    return notes


def responses_account(source: str, layouts: Mapping[str, "Layout"]) -> list[str]:
    everyone = list(layouts.values())
    files = dict.fromkeys(file for layout in everyone for file in layout.recording.files)
    of_files = (
        f" in {len(files):,} files ({listed((file.name for file in files), 3)})" if len(files) > 1 else ""
    )
    people = f"{len(layouts):,} participant{'' if len(layouts) == 1 else 's'} ({named(layouts, 12)})"
    lines = [
        f"Responses: {people} from {source}{of_files}.",
        f"Each has {rows_account(everyone)}",
        columns_account(everyone),
        " ".join(treatment_notes(everyone)),
    ]
    return [line for line in lines if line]
