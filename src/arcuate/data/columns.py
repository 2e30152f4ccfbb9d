"""The columns of a table, and the roles that they play. A name suggests a role, and the values confirm it."""

import re
import unicodedata
from collections.abc import Hashable, Iterable

import numpy as np
import pandas as pd

from arcuate.errors import InputError, listed

TEXT_COLUMNS = ("text", "sentence", "sentences", "texts", "stimulus_text", "word", "words", "concept")
ID_COLUMNS = ("stimulus", "stimulus_id", "stim_id", "id", "stimulus_ids", "ids", "sentence_id")
# These name a stimulus in some tables and a set of stimuli in others.
ITEM_COLUMNS = ("item_id", "item", "item_number", "item_no", "item_no_", "item_#")
#: What a table's first column is called where it has no name.
ROW_NAMES = "row names"
NOT_GIVEN = ("", "n/a")
#: What stands between a word and the row of its passage before it: a space, punctuation, or words without a row.
#: This column is what makes a table one of words.
BEFORE = "text_before"
#: In a table of a recording's samples, a code that is equal for those at one time of one text.
MOMENT = "moment_in_text"
# With fewer stories than this, their sentences or stretches are the groups, though folds keep them whole if they can.
MANY_STORIES = 16


def _role(*stems: str) -> re.Pattern[str]:
    """The names of a role: each stem alone, or as in run_id, RunNumber and "run no."."""
    return re.compile(f"({'|'.join(stems)})(s|u?ids?|idx|index|num|number|no|nr|n|names?|labels?|code)?")


# What was read as a whole. Where a table has several, the first of these decides.
_PASSAGE_STEMS = (
    "passage", "story|stories", "narrative", "document|doc", "article", "book", "chapter", "dialog|dialogue",
    "conversation", "discourse", "vignette", "scenario", "text", "paragraph|para", "sentence|sent",
)  # fmt: skip
PASSAGE = _role(*_PASSAGE_STEMS)
STORY = _role(*_PASSAGE_STEMS[1:7])
ITEM = _role("item")
CONDITION = _role("condition|cond")
PLACE = re.compile(r"(word|token)(id|idx|index|num|number|no|nr|n)|(word|token)?(position|pos|zone)(in\w+)?")
PARTICIPANT = _role("participant|subject|subj|sub|sbj|ppt|worker|reader|listener|patient|(target)?uid")
RUN = _role("(scanner)?run")
SESSION = _role("session|sess|ses|day|visit|date")
REPETITION = _role("repetition|repeat|rep|presentation|take|block")
ONSET = re.compile(r"(stim|stimulus|trial|word)?onsets?(time|s|sec|ms)?|\w+started")
TRIAL = _role(r"\w*trial(inrun)?|\w*order|seq|sequence|event|epoch|volume|presented|\w*thisn")
ROW_NUMBER = _role("row|index|idx|level0|x|n|no|nr|number")
OF_THE_DESIGN = (PASSAGE, ITEM, CONDITION, PLACE)


def are_words(stimuli: pd.DataFrame | None) -> bool:
    return stimuli is not None and BEFORE in stimuli


def is_running(stimuli: pd.DataFrame) -> bool:
    """Whether the rows are words of running text, or the samples of its recording."""
    return BEFORE in stimuli or MOMENT in stimuli


def plain_name(name: Hashable) -> str:
    """A column's name without case, stray spaces or the dots that R puts for spaces."""
    return re.sub(r"[\s._-]+", "_", str(name).strip().casefold())


def suggests(name: Hashable, *roles: re.Pattern[str]) -> bool:
    letters = re.sub(r"[\W_]+", "", str(name).casefold())
    return any(role.fullmatch(letters) for role in roles)


def columns_for(table: pd.DataFrame, *roles: re.Pattern[str]) -> list[str]:
    """The columns whose names suggest these roles, in the roles' order."""
    return list(dict.fromkeys(name for role in roles for name in table.columns if suggests(name, role)))


def find_column(table: pd.DataFrame, *names: str) -> str | None:
    """The table's own spelling of the first of `names` that it has, ignoring case and stray spaces."""
    return next(iter(find_columns(table, names)), None)


def find_columns(table: pd.DataFrame, names: Iterable[str]) -> list[str]:
    spelling = {plain_name(column): column for column in reversed(table.columns)}
    found = (name if name in table.columns else spelling.get(plain_name(name)) for name in names)
    return list(dict.fromkeys(name for name in found if name is not None))


def named_column(table: pd.DataFrame, column: str, option: str, name: object) -> str:
    """The column that the user named with an option."""
    if (found := find_column(table, column)) is None:
        raise InputError(
            f'{option} names "{column}", but {name} has {listed(table.columns, 20) or "no labels"}.'
        )
    return found


def as_strings(values: pd.Series | pd.Index) -> list[str]:
    return ["" if pd.isna(value) else str(value) for value in values]


def as_labels(values: Iterable[object]) -> pd.Series:
    """Strings, in which a whole number has no decimals and a missing value is empty."""
    labels = pd.Series(values).reset_index(drop=True)
    if labels.dtype.kind == "f" and (labels.dropna().abs() < 1e15).all() and (labels.dropna() % 1 == 0).all():
        labels = labels.astype("Int64")
    return labels.astype(str).mask(labels.isna(), "").str.strip()


def are_whole_numbers(labels: pd.Series) -> bool:
    return bool(labels[~labels.isin(NOT_GIVEN)].str.fullmatch(r"-?\d+(\.0+)?").all())


def hold_words(labels: pd.Series) -> bool:
    given = labels[~labels.isin(NOT_GIVEN)]
    return bool(given.str.fullmatch(r"[-+]?[\d.,]+([eE][-+]?\d+)?").sum() < len(given) / 2)


def hold_sentences(labels: pd.Series) -> bool:
    return bool(labels.str.count(" ").ge(2).mean() > 1 / 2)


def counts_up(labels: Iterable[str]) -> bool:
    """Whether the labels read 0, 1, 2 ... or 1, 2, 3 ..."""
    given = list(labels)
    return any(given == list(map(str, range(start, start + len(given)))) for start in (0, 1))


def determines(first: pd.Series, second: pd.Series) -> bool:
    """Whether rows that are equal in the first are equal in the second."""
    return len(pd.MultiIndex.from_arrays([first, second]).unique()) == first.nunique(dropna=False)


def trial_columns(labels: pd.DataFrame) -> list[str]:
    """The columns that say when a row was recorded. With one of these, a stimulus may have several rows."""
    counters = [name for name in columns_for(labels, TRIAL, ONSET) if not hold_words(labels[name])]
    return [*columns_for(labels, SESSION, RUN, REPETITION), *counters]


def one_spelling(names: pd.Series) -> pd.Series:
    """Give names that differ only in case, Unicode form or a final full stop their commonest spelling."""
    commonest: dict[str, str] = {}
    spelling = {
        name: commonest.setdefault(unicodedata.normalize("NFKC", name).casefold().rstrip("."), name)
        for name in names.value_counts().index
    }
    return names if len(commonest) == len(spelling) else names.map(spelling)


def text_column(table: pd.DataFrame, name: object, asked: str | None = None) -> str | None:
    """The column of texts. Where one sentence has several words, either could be meant."""
    if asked is not None:
        return named_column(table, asked, "--text", name)
    named = {column: as_labels(table[column]) for column in find_columns(table, TEXT_COLUMNS)}
    if not named:
        return None
    first, *others = [column for column, labels in named.items() if hold_words(labels)] or list(named)[:1]
    if not hold_sentences(named[first]):
        rivals = columns_for(table, _role("stimulus|stim|sent|phrase")) if hold_words(named[first]) else table
        rival = next((column for column in rivals if hold_sentences(as_labels(table[column]))), None)
        if rival is not None:
            raise InputError(
                f'In {name}, both "{first}" and "{rival}" could be the text. Say which is meant with --text.'
            )
    finer = [other for other in others if not determines(named[first], named[other])]
    if finer and named[first].duplicated().mean() > 1 / 4:
        raise InputError(
            f'In {name}, both "{first}" and "{finer[-1]}" could be the text, since rows with the same '
            f"{first} differ in their {finer[-1]}. Say which is meant, as in --text={finer[-1]}."
        )
    return first


def id_column(table: pd.DataFrame, text: str | None) -> str | None:
    """The column that names each stimulus. Those of sentences and items do so only if each has one text."""
    items = () if find_column(table, "condition") else ITEM_COLUMNS
    for column in find_columns(table.drop(columns=text or []), [*ID_COLUMNS, *items]):
        may_group = suggests(column, PASSAGE, ITEM)
        if text is None or not may_group or determines(table[column], table[text]):
            return column
    return None


def _passage_columns(stimuli: pd.DataFrame) -> list[str]:
    """The columns named like passages that join some rows."""
    others = stimuli.drop(columns="text", errors="ignore")
    named = columns_for(others, *map(_role, _PASSAGE_STEMS))
    joining = [column for column in named if others[column].duplicated().any()]
    # A selection may leave one row of each.
    return joining or [column for column in named if not suggests(column, _role("text|sentence|sent"))]


def passage_column(stimuli: pd.DataFrame) -> str | None:
    """The column that says which rows were read together: a passage, story, document or the like."""
    columns = _passage_columns(stimuli)
    # Rows that share a sentence are its words, or else versions of it, which nobody read together.
    if "text" in stimuli and stimuli.text.str.contains(" ").mean() > 1 / 2:
        columns = [name for name in columns if not suggests(name, _role("sentence|sent"))]
    return next(iter(columns), None)


def group_column(stimuli: pd.DataFrame) -> str | None:
    """The column whose groups share a fold by default: the passage, else an item that has several rows."""
    has_conditions = bool(columns_for(stimuli, CONDITION))
    if is_running(stimuli):
        if "story" in stimuli:
            return (
                "story"
                if stimuli.story.nunique() >= MANY_STORIES
                else next(iter(stimuli.filter(["sentence"])), None)
            )
        return next(iter([*columns_for(stimuli, ITEM) * has_conditions, *stimuli.filter(["sentence"])]), None)
    items = [
        name for name in columns_for(stimuli, ITEM) if has_conditions or stimuli[name].duplicated().any()
    ]
    # One story is no way to divide its paragraphs.
    return next((name for name in [*_passage_columns(stimuli), *items] if stimuli[name].nunique() != 1), None)


def group_labels(stimuli: pd.DataFrame, column: str) -> np.ndarray:
    """Sentences may be numbered anew in each story."""
    if column == "sentence" and are_words(stimuli):
        return row_codes(stimuli.filter(["story", "sentence"]))
    return stimuli[column].to_numpy()


def row_codes(table: pd.DataFrame) -> np.ndarray:
    """A number for each distinct row, in the order of their first appearance."""
    if table.columns.empty:
        return np.zeros(len(table), dtype=int)
    return table.groupby(list(table), sort=False, dropna=False).ngroup().to_numpy()
