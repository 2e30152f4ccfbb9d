"""The stimuli that files of responses or features spell out themselves, where no table of them is given."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from arcuate.data import columns as roles
from arcuate.data.columns import (
    NOT_GIVEN,
    columns_for,
    determines,
    hold_words,
    id_column,
    named_column,
    row_codes,
    suggests,
    text_column,
    trial_columns,
)
from arcuate.data.recordings import ReadingOptions, Recording
from arcuate.data.spellings import ABSENT, caseless, comparable
from arcuate.data.stimuli import as_stimuli, row_ids, typed_stimuli
from arcuate.errors import InputError, listed


@dataclass(frozen=True)
class OwnStimuli:
    """One recording's stimuli.

    Attributes
    ----------
    table : DataFrame
        A row for each, in the order of their first rows, with the labels that hold for all of its rows.
    places : array of shape (n_rows,)
        Each row's place in that table, or `ABSENT`.
    key : list of str
        The columns that tell them apart.
    """

    table: pd.DataFrame
    places: np.ndarray
    key: list[str]
    text: str | None
    id: str | None

    def as_stimuli(self, name: str) -> pd.DataFrame:
        if self.text is not None:
            return typed_stimuli(as_stimuli(self.table, name, text=self.text, id=self.id), name)
        ids = row_ids(len(self.table)) if self.id is None else pd.Index(self.table[self.id], name="stimulus")
        return typed_stimuli(self.table.drop(columns=self.id or []).set_axis(ids), name)


def own_stimuli(recording: Recording, options: ReadingOptions) -> OwnStimuli | None:
    """None if nothing labels the rows but their time."""
    labels, name, of_the_trial = recording.labels, recording.name, trial_columns(recording.labels)
    row_numbers = [
        column for column in columns_for(labels, roles.ROW_NUMBER) if roles.counts_up(labels[column])
    ]
    described = labels.drop(columns=[*of_the_trial, *row_numbers])
    if described.columns.empty or list(options.match) == ["none"]:
        return None
    text = text_column(described, name, options.text)
    id = named_column(labels, options.id, "--id", name) if options.id else _id_column(described, text)
    design = [column for column in columns_for(described, *roles.OF_THE_DESIGN) if column != text]
    if options.match:
        key = [named_column(labels, entry.partition("=")[0], "--match", name) for entry in options.match]
        id = id if options.id else key[0] if len(key) == 1 and key != [text] else None
    else:
        key = [id] if id else [text, *design] if text else design or list(described)
    identity = labels[key].assign(**{column: comparable(labels[column]) for column in key if column == text})
    named = ~labels[key].isin(NOT_GIVEN if recording.trials else [""]).all(axis=1).to_numpy()
    places = np.full(len(labels), ABSENT)
    places[named] = row_codes(identity[named])
    if not (id or options.match or _are_repetitions(recording, places[named], text)):
        places[named] = np.arange(named.sum())
    codes = pd.Series(places[named])
    if id and text and not determines(codes, pd.Series(caseless(labels[text][named]))):
        doubled = labels[named].groupby(id)[text].nunique().loc[lambda count: count > 1].index
        raise InputError(
            f'{name} gives {listed(doubled)} more than one text. The column "{id}" was taken for the ids, and '
            "--id names another."
        )
    constant = [
        column
        for column in labels
        if column in key or (column in described and determines(codes, labels[column][named]))
    ]
    table = labels.loc[named, list(dict.fromkeys([*constant, *filter(None, [text])]))]
    return OwnStimuli(table[~codes.duplicated().to_numpy()].reset_index(drop=True), places, key, text, id)


def _id_column(labels: pd.DataFrame, text: str | None) -> str | None:
    """Failing a name that says so: the names of the rows, or words that no two rows share."""
    if (column := id_column(labels, text)) or text:
        return column
    first = labels.columns[0]
    are_names = (
        hold_words(labels[first]) and labels[first].is_unique and not suggests(first, *roles.OF_THE_DESIGN)
    )
    return first if first == roles.ROW_NAMES or are_names else None


def _are_repetitions(recording: Recording, codes: np.ndarray, text: str | None) -> bool:
    """Whether rows with the same labels are one stimulus. Words of running text recur too, but unevenly."""
    if recording.sites is not None:
        return True
    counts = np.bincount(codes, minlength=1)
    evenly = np.mean(counts > 1) > 1 / 2 and counts.max() <= 3 * np.median(counts)
    return text is not None and bool(evenly or columns_for(recording.labels, roles.REPETITION))


def shared_stimuli(everyone: Sequence[OwnStimuli], name: str) -> tuple[pd.DataFrame, bool]:
    """The stimuli that anybody has, with the columns on which all agree; and whether all have one order."""
    tables = [person.as_stimuli(name) for person in everyone]
    by_id = all(person.id for person in everyone)
    table = pd.concat(tables, join="inner")
    described = table[
        list(dict.fromkeys([*table.filter(["text"]), *columns_for(table, *roles.OF_THE_DESIGN)]))
    ]
    if "text" in described:
        described = described.assign(text=comparable(described.text))
    codes = (
        pd.factorize(table.index)[0] if by_id else row_codes(described if len(described.columns) else table)
    )
    # Stimuli that nothing tells apart meet by their turn.
    owner = np.repeat(np.arange(len(tables)), [len(of_person) for of_person in tables])
    codes = row_codes(
        pd.DataFrame({"code": codes, "turn": pd.Series(codes).groupby([owner, codes]).cumcount()})
    )
    agreed = [column for column in table if column == "text" or determines(pd.Series(codes), table[column])]
    shared = table.loc[~pd.Index(codes).duplicated(), agreed]
    shared = shared if by_id else shared.set_axis(row_ids(len(shared)))
    shared.attrs = tables[0].attrs
    return shared, bool(((np.diff(codes) > 0) | (np.diff(owner) > 0)).all())
