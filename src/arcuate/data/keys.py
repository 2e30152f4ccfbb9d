"""Which stimulus each row stands for.

A row is known by its key: the id, a text that is unique, or the columns that single it out in both tables.
Any column may be the key, whatever its name. Position decides only where rows have no labels at all.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from shlex import quote

import numpy as np
import pandas as pd

from arcuate.data import columns as roles
from arcuate.data.columns import (
    NOT_GIVEN,
    are_whole_numbers,
    as_labels,
    counts_up,
    find_column,
    find_columns,
    hold_words,
    named_column,
    suggests,
    trial_columns,
)
from arcuate.data.spellings import ABSENT, Pairing, caseless, letters_of, pair, shift_between
from arcuate.data.stimuli import are_row_ids
from arcuate.errors import InputError, listed

ID, TEXT = "stimulus", "text"
_OF_A_STIMULUS = re.compile(r"(?i)stim|sent|word|item|text|code|label|key|file|ids?$")
_MEASURE = re.compile(r"(?i)(^|[\W_])(rt|acc|time|ms)($|[\W_])|duration|latency|rating|score|offset")
_BY_POSITION = "pass --match=none if the rows are in the order of the stimuli"


class RepeatedTextError(InputError):
    """The rows are labelled by texts alone, and some stimuli share theirs."""


@dataclass(frozen=True, eq=False)
class Key:
    """`places` gives each row's place among the stimuli, or `ABSENT`. With no pairings, position decided."""

    places: np.ndarray
    pairings: tuple[Pairing, ...] = ()

    @property
    def columns(self) -> list[str]:
        return [pairing.column for pairing in self.pairings]

    @property
    def n_found(self) -> int:
        return len(np.unique(self.places[self.places != ABSENT]))

    @property
    def kind(self) -> str:
        """ "id", "text", "position", or the names of the columns."""
        targets = [{ID: "id"}.get(pairing.target, pairing.target) for pairing in self.pairings]
        return " and ".join(targets) or "position"

    def __str__(self) -> str:
        are_named_alike = " and ".join(self.columns).casefold() == self.kind.casefold()
        if not self.pairings or are_named_alike:
            return listed(self.columns) or self.kind
        return f"{self.kind} ({listed(self.columns)})"

    def contradicted_by(self, pairing: Pairing, labels: pd.DataFrame) -> np.ndarray:
        """The rows whose label in that column is not their stimulus's."""
        differs = pairing.of_rows != pairing.of_stimuli[self.places]
        return differs & (self.places != ABSENT) & ~labels[pairing.column].isin(NOT_GIVEN).to_numpy()


def _key_of(*pairings: Pairing) -> Key | None:
    """None unless the columns single out every stimulus."""
    stimuli = pd.MultiIndex.from_arrays([pairing.of_stimuli for pairing in pairings])
    if not stimuli.is_unique:
        return None
    rows = pd.MultiIndex.from_arrays([pairing.of_rows for pairing in pairings])
    return Key(stimuli.get_indexer(rows), pairings)


def code_columns(stimuli: pd.DataFrame) -> list[str]:
    """The columns that give each stimulus a number of its own, as a trigger does, and do not merely count."""
    labels = {str(name): as_labels(values) for name, values in stimuli.items() if values.is_unique}
    return [
        name
        for name, column in labels.items()
        if are_whole_numbers(column)
        and not counts_up(sorted(column, key=lambda number: (len(number), number)))
    ]


class KeySearch:
    """Some rows' labels, as strings, beside the stimuli. With `exact`, letter case tells texts apart."""

    def __init__(
        self, labels: pd.DataFrame, stimuli: pd.DataFrame, name: str, *, exact: bool = False
    ) -> None:
        self.labels, self.name, self.exact = labels, name, exact
        self.of_words = roles.are_words(stimuli)
        self.n_read = stimuli.attrs.get("n_read")
        self.has_one_order = not stimuli.attrs.get("orders_differ")
        taken = stimuli.attrs.get("roles", {})
        self.renamed = {str(taken.get(role)).casefold(): name for role, name in [("id", ID), ("text", TEXT)]}
        known = stimuli.rename_axis(ID).reset_index()
        self.stimuli = pd.DataFrame({column: as_labels(values) for column, values in known.items()})
        self.worded = [column for column in labels if hold_words(labels[column])]
        self.named_as_ids = find_columns(labels, roles.ID_COLUMNS)
        self.usable = [
            column
            for column, values in labels.items()
            if column in (*self.worded, *self.named_as_ids)
            or are_whole_numbers(values)
            or values.isin(self.stimuli[ID]).mean() > 1 / 2
        ]
        self.of_the_trial = trial_columns(labels)

    def find(self, match: Sequence[str] = ()) -> Key:
        """The key that `match` names, or else the one that the values show."""
        if list(match) == ["none"]:
            return self._by_position()
        candidates = [self._named_key(match)] if match else self.single_keys()
        for key in candidates:
            self._check_texts(key)
        if candidates:
            self._check_agreement(candidates)
            return candidates[0] if match else self._narrowed(candidates[0])
        if composite := self._composite_key():
            self._check_texts(composite)
            return composite
        self._check_position()
        if self.labels.columns.empty and not self.has_one_order:
            raise InputError(
                f"The rows of {self.name} have no labels, and the participants' files list the stimuli in different "
                "orders. Give --stimuli in the order of those rows."
            )
        return self._by_position()

    def _pair(self, column: str, target: str) -> Pairing:
        return pair(self.labels[column], self.stimuli[target], exact=self.exact and target == TEXT)

    def _overlaps(self, pairing: Pairing) -> bool:
        sides = self.labels[pairing.column], self.stimuli[pairing.target]
        return 2 * pairing.n_shared >= max(min(side.nunique() for side in sides), 1)

    @cached_property
    def namesakes(self) -> dict[str, Pairing]:
        """The columns that both tables have, by name and by values."""
        others = self.stimuli.drop(columns=[ID, TEXT], errors="ignore")
        pairings = [self._pair(name, target) for name in self.usable if (target := find_column(others, name))]
        return {pairing.column: pairing for pairing in pairings if self._overlaps(pairing)}

    @cached_property
    def texts(self) -> list[Pairing]:
        """The columns that hold texts, by name or by values, with those most like the stimuli's first."""
        if TEXT not in self.stimuli:
            return []
        named = find_columns(self.labels, roles.TEXT_COLUMNS)
        pairings = [
            self._pair(column, TEXT)
            for column in self.labels
            if (column in self.worded or column == TEXT) and column not in self.namesakes
        ]
        most = min(len(self.labels), self.stimuli[TEXT].nunique())
        found = [pairing for pairing in pairings if pairing.column in named or 2 * pairing.n_shared >= most]
        return sorted(found, key=lambda pairing: -pairing.n_shared)

    def single_keys(self) -> list[Key]:
        """The columns that alone say which stimulus a row is, with the one that finds most first."""
        keys = [key for column in self.usable for key in self._keys_in(column)]
        keys += [key for text in self.texts if text.n_shared and (key := _key_of(text))]
        # Numbers of lines are a key where the texts bear them out, or where there is nothing else.
        fitting = [key for key in keys if not self.texts or not self._other_texts(key, self.texts[0]).any()]
        sure = [key for key in keys if not self._is_provisional(key) or (self.texts and key in fitting)]
        return sorted(sure or fitting, key=lambda key: -key.n_found)

    def _keys_in(self, column: str) -> Iterator[Key]:
        values, most = self.labels[column], min(len(self.labels), len(self.stimuli))
        if values.nunique() < min(2, most):
            return
        if column in self.namesakes:
            targets, fewest = ([self.namesakes[column].target] if column in self.worded else []), 1.0
        elif column in self.worded:
            unique = [name for name in self.stimuli if name != TEXT and self.stimuli[name].is_unique]
            targets, fewest = unique, 1 if column in self.named_as_ids else most / 2
        elif self._is_counter(column):
            return
        else:
            targets, fewest = (
                [ID, *code_columns(self.stimuli)],
                1 if self._is_named_as_id(column) else 0.9 * most,
            )
        for target in targets:
            key = _key_of(self._pair(column, target))
            if key and key.n_found >= (fewest if target == ID else max(fewest, most / 2)):
                yield key

    def _is_named_as_id(self, column: str) -> bool:
        is_item = suggests(column, roles.ITEM) and not roles.columns_for(self.labels, roles.CONDITION)
        return column in self.named_as_ids or is_item or column == roles.ROW_NAMES

    def _is_counter(self, column: str) -> bool:
        """Numbers from 1 match ids from 1 whatever they count, so only a name can make them ids."""
        values = self.labels[column]
        if column == roles.ROW_NAMES:
            return counts_up(values)
        if column in self.of_the_trial or suggests(column, roles.ROW_NUMBER, roles.PLACE):
            return True
        numbers = sorted(set(values) - set(NOT_GIVEN), key=lambda number: (len(number), number))
        return not _OF_A_STIMULUS.search(column) and counts_up(numbers)

    def _is_provisional(self, key: Key) -> bool:
        (column,) = key.columns
        are_line_numbers = column == roles.ROW_NAMES and column not in self.worded
        return are_line_numbers or are_row_ids(pd.Index(self.labels[column]))

    def _composite_key(self) -> Key | None:
        """Columns of the design are tried first, and those that may be the participant's own last."""
        shared = [pairing for pairing in self.namesakes.values() if pairing.column not in self.of_the_trial]
        design = [pairing for pairing in shared if suggests(pairing.column, *roles.OF_THE_DESIGN)]
        for pairing in design:
            self._check_shift(pairing)
        text = [pairing for pairing in self.texts[:1] if self._overlaps(pairing)]
        others = [pairing for pairing in shared if not suggests(pairing.column, *roles.OF_THE_DESIGN)]
        of_trials = [self.namesakes[column] for column in self.of_the_trial if column in self.namesakes]
        additions = [[], text, *([*text, other] for other in others), [*text, *others], [*text, *of_trials]]
        for pairings in filter(None, (design + more for more in additions)):
            if (key := _key_of(*pairings)) and 2 * key.n_found >= min(len(self.labels), len(self.stimuli)):
                return key
        return None

    def _named_key(self, match: Sequence[str]) -> Key:
        pairings = []
        for entry in match:
            theirs, _, ours = entry.partition("=")
            ours = self.renamed.get(ours.casefold(), ours)
            column = named_column(self.labels, theirs, "--match", self.name)
            targets = [named_column(self.stimuli, ours, "--match", "the table of stimuli")] if ours else []
            targets = targets or find_columns(self.stimuli, [column, ID, TEXT])
            best = max(
                (self._pair(column, target) for target in targets), key=lambda pairing: pairing.n_shared
            )
            pairings.append(self.namesakes[column] if column in self.namesakes and not ours else best)
        if (key := _key_of(*pairings)) is None:
            raise InputError(
                f"--match {' '.join(match)} does not single out each stimulus, since some share these values. "
                "Add the column that tells them apart."
            )
        if not key.n_found:
            self._refuse_unmatched(key.columns[0])
        return key

    def _other_texts(self, key: Key, text: Pairing) -> np.ndarray:
        """The rows that do not have their stimulus's text. A critical word is no other text than its sentence."""
        wrong = key.contradicted_by(text, self.labels)
        if wrong.any() and not self.exact and self.of_words:
            sides = self.labels[text.column][wrong], self.stimuli[TEXT].iloc[key.places[wrong]]
            wrong[wrong] = [ours != theirs for ours, theirs in zip(*map(letters_of, sides), strict=True)]
        if wrong.any() and not self.exact and not self._overlaps(text):
            sides = self.labels[text.column][wrong], self.stimuli[TEXT].iloc[key.places[wrong]]
            pairs = (sorted(pair, key=len) for pair in zip(*map(caseless, sides), strict=True))
            wrong[wrong] = [" " in short or " " not in long or short not in long for short, long in pairs]
        return wrong

    def _check_texts(self, key: Key) -> None:
        wrong = [self._other_texts(key, text) for text in self.texts]
        if not all(map(np.any, wrong)):
            return
        for pairing in key.pairings:
            self._check_shift(pairing)
        if wrong:
            row, column = int(wrong[0].argmax()), self.texts[0].column
            by_text = (
                f"--match={quote(column)} to go by text, or else " if self.stimuli[TEXT].is_unique else ""
            )
            way_out = (
                "These vectors are of other texts: compute them again"
                if self.exact
                else f"If these are the right files, pass {by_text}--ignore={quote(column)}"
            )
            raise InputError(
                f"{self.name} and the stimuli disagree on the text of {wrong[0].sum():,} rows with the same "
                f'{key}. For {listed(self.labels[key.columns].iloc[row])}, it has "{self.labels[column][row]}" '
                f'and the stimuli have "{self.stimuli[TEXT][key.places[row]]}". {way_out}.'
            )

    def _check_shift(self, pairing: Pairing) -> None:
        if pairing.target != TEXT and (
            step := shift_between(self.labels[pairing.column], self.stimuli[pairing.target])
        ):
            raise InputError(
                f'The numbers in "{pairing.column}" of {self.name} are shifted by one from the stimuli\'s, as if '
                f"one counted from 0 and the other from 1. {'Add 1 to' if step > 0 else 'Take 1 from'} each "
                "in that file, so that every row gets its own stimulus."
            )

    def _check_agreement(self, keys: list[Key]) -> None:
        best = keys[0]
        for rival in keys[1:]:
            differ = (best.places != rival.places) & (best.places != ABSENT) & (rival.places != ABSENT)
            if differ.any() and 4 * rival.n_found >= 3 * best.n_found:
                row, ids = int(differ.argmax()), self.stimuli[ID]
                raise InputError(
                    f'Two columns of {self.name} match the stimuli, and they disagree: row {row + 1} is "'
                    f'{ids[best.places[row]]}" by "{best.columns[0]}" and "{ids[rival.places[row]]}" by '
                    f'"{rival.columns[0]}". Name the right one with --match.'
                )

    def _narrowed(self, key: Key) -> Key:
        """Without the rows of other conditions or passages that share a stimulus's key."""
        for pairing in self.namesakes.values():
            wrong = key.contradicted_by(pairing, self.labels)
            if not wrong.any() or not suggests(pairing.column, *roles.OF_THE_DESIGN):
                continue
            narrower = Key(np.where(wrong, ABSENT, key.places), (*key.pairings, pairing))
            if narrower.n_found == key.n_found:
                key = narrower
            elif not self.texts and not suggests(pairing.column, roles.PLACE):
                row = int(wrong.argmax())
                raise InputError(
                    f'{self.name} and the stimuli disagree: by {key}, row {row + 1} is "'
                    f'{self.stimuli[ID][key.places[row]]}", which has another {pairing.column}. '
                    "Correct the file, or name the key with --match."
                )
        return key

    def _check_position(self) -> None:
        """Refuse to go by position where any label says otherwise, or says something that is not understood."""
        shared = [*self.namesakes.values(), *(text for text in self.texts[:1] if self._overlaps(text))]
        differing = [pairing for pairing in shared if not np.array_equal(pairing.of_rows, pairing.of_stimuli)]
        if differing and differing[-1].target == TEXT and not self.stimuli[TEXT].is_unique:
            texts = self.stimuli[TEXT]
            raise RepeatedTextError(
                f"Several stimuli have the same text, such as {listed(texts[texts.duplicated()].unique(), 1)}, "
                f"so the texts in {self.name} do not say which is meant. Give both an id, or the columns that "
                "tell them apart, such as story and position."
            )
        if shared and not differing and shared[-1].target == TEXT:
            return
        for column in self.usable:
            if column not in [pairing.column for pairing in shared] and self.labels[column].nunique() > 1:
                self._check_unmatched(column)
        if differing and len(self.labels) == len(self.stimuli):
            raise InputError(
                f"The rows of {self.name} seem to be in another order than the stimuli: they differ in "
                f'{listed(pairing.column for pairing in differing)}. Add a "stimulus" or "text" column to match '
                "them by."
            )

    def _check_unmatched(self, column: str) -> None:
        values, ids = self.labels[column], self.stimuli[ID]
        if column in self.worded:
            if column not in self.of_the_trial or self._is_named_as_id(column) or values.is_unique:
                self._refuse_unmatched(column)
            return
        is_shuffled = values.is_unique and not pd.to_numeric(values, errors="coerce").is_monotonic_increasing
        could_be_ids = set(values) == set(ids) and not values.equals(ids)
        is_counter = column in self.of_the_trial
        if (is_counter and is_shuffled and not suggests(column, roles.ONSET)) or (
            could_be_ids and not is_counter
        ):
            raise InputError(
                f'The column "{column}" of {self.name} may hold ids, or count the rows in another order than the '
                f"stimuli's. Pass --match={quote(column)} if it holds their ids, or {_BY_POSITION}."
            )
        if column in self.of_the_trial or values.equals(ids) or _MEASURE.search(column):
            return
        if counts_up(values):
            says_more = column in self.named_as_ids and not are_row_ids(pd.Index(ids))
        else:
            says_more = suggests(column, *roles.OF_THE_DESIGN) or 2 * values.nunique() > len(values)
        if says_more or (self._is_named_as_id(column) and not counts_up(values)):
            self._refuse_unmatched(column)

    def _refuse_unmatched(self, column: str) -> None:
        self._check_shift(self._pair(column, ID))
        ours = [
            f"{listed(self.stimuli[name], 2)} as {kind}"
            for name, kind in [(ID, "ids"), (TEXT, "texts")]
            if name in self.stimuli
        ]
        raise InputError(
            f'No row of {self.name} matches a stimulus: "{column}" has {listed(self.labels[column].unique(), 2)}, '
            f"and the stimuli have {', and '.join(ours)}. Give both the same ids or texts, or {_BY_POSITION}."
        )

    def _by_position(self) -> Key:
        if len(self.labels) != len(self.stimuli):
            raise InputError(
                f"{self.name} has {len(self.labels):,} rows, but there are {len(self.stimuli):,} stimuli. Unlabelled "
                'rows are matched by position: give one row per stimulus, or add a "stimulus" or "text" column.'
                + (
                    " Read them with all the stimuli, and select afterwards."
                    if len(self.labels) == self.n_read
                    else ""
                )
            )
        return Key(np.arange(len(self.stimuli)))
