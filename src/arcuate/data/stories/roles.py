"""Which columns of a table of words are the word, its story, its sentence, its position and its times."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd

from arcuate.data import columns as roles
from arcuate.data.columns import (
    as_labels,
    columns_for,
    determines,
    find_column,
    find_columns,
    hold_sentences,
    hold_words,
    named_column,
    row_codes,
)
from arcuate.data.stories.spelling_out import at_positions
from arcuate.errors import InputError, listed

_WORDS = ("word", "words", "token", "ia_label", "form", "text", "label", "value", "stimulus", "trial_type")
_ONSET = re.compile(r"(word)?(onsets?|start|begin|tmin|xmin)(time)?(s|secs?|seconds|ms|samples?)?")
_OFFSET = re.compile(r"(word)?(offsets?|end|stop|tmax|xmax)(time)?(s|secs?|seconds|ms|samples?)?")
_DURATION = re.compile(r"(word)?(duration|dur)(s|secs?|seconds|ms|samples?)?")
_SENTENCE = re.compile(r"(sentence|sent)(ids?|idx|index|num|number|no|nr|n)?")
# A column that joins fewer words than this, on average, is no story or sentence.
FEWEST_WORDS = 2
SAMPLED_WORDS = 200


@dataclass(frozen=True, kw_only=True)
class WordOptions:
    """How to read a file of words. `read_words` describes each."""

    text: str | None = None
    story: str | None = None
    sentence: Sequence[str] = ()
    order: str | None = None
    onset: str | None = None
    offset: str | None = None
    time_unit: str | float = "s"
    tier: str | None = None


@dataclass(frozen=True, kw_only=True)
class WordColumns:
    """`sentence` has the columns that together name it, and `whole` is the one that spells it out."""

    word: str
    story: str | None
    sentence: list[str]
    whole: str | None
    order: str | None
    onset: str | None
    offset: str | None
    duration: str | None


def word_column(table: pd.DataFrame, options: WordOptions, name: str) -> str:
    if options.text is not None:
        word = named_column(table, options.text, "--text", name)
    elif worded := [column for column in find_columns(table, _WORDS) if hold_words(as_labels(table[column]))]:
        word = worded[0]
    elif (sentences := find_column(table, "sentence")) and hold_sentences(as_labels(table[sentences])):
        word = sentences
    elif named := find_column(table, "word"):
        raise InputError(f'{name} has no words in "{named}". Name the column of words with --text.')
    else:
        raise InputError(
            f'{name} has no "word" column, only {listed(table.columns, 20)}. Name the column of words with --text.'
        )
    if hold_sentences(as_labels(table[word])):
        raise InputError(
            f'{name} has whole sentences in "{word}". Give a row for each word, or read sentences with --stimuli.'
        )
    return word


def find_word_columns(table: pd.DataFrame, word: str, options: WordOptions, name: str) -> WordColumns:
    others = pd.DataFrame({column: as_labels(values) for column, values in table.drop(columns=word).items()})

    def chosen(option: str, *patterns: re.Pattern[str], usual: str = "") -> str | None:
        if (given := getattr(options, option, None)) is not None:
            return None if given == "none" else named_column(others, given, f"--{option}", name)
        numeric = [column for column in columns_for(others, *patterns) if not hold_words(others[column])]
        return find_column(others[numeric], usual or option) or next(iter(numeric), None)

    sentence = _sentence_columns(others, options, name)
    story = _story_column(others, sentence, options, name)
    onset = chosen("onset", _ONSET)
    if options.time_unit != "s" and onset is None:
        raise InputError(f"--time-unit has no use: {name} has no onsets. Name their column with --onset.")
    offset = chosen("offset", _OFFSET) if onset else None
    words = as_labels(table[word])
    whole, order = (
        _whole_column(others, words, [*filter(None, [story]), *sentence]),
        chosen("order", roles.PLACE, usual="position"),
    )
    return WordColumns(
        word=word,
        story=story,
        sentence=sentence,
        whole=whole,
        order=order or (_places_in_whole(others, words, whole) if whole else None),
        onset=onset,
        offset=offset,
        duration=chosen("duration", _DURATION) if onset and not (offset or options.offset) else None,
    )


def _joins_words(labels: pd.Series) -> bool:
    return labels.nunique() * FEWEST_WORDS <= len(labels)


def _sentence_columns(table: pd.DataFrame, options: WordOptions, name: str) -> list[str]:
    if options.sentence:
        named = [] if list(options.sentence) == ["none"] else options.sentence
        return [named_column(table, column, "--sentence", name) for column in named]
    # Two sentences may have one text, so their ids come first.
    found = sorted(columns_for(table, _SENTENCE), key=lambda column: hold_sentences(table[column]))
    design = [columns_for(table, role)[:1] for role in (roles.ITEM, roles.CONDITION)]
    if all(design) and not found and options.story is None and _joins_words(table[design[0][0]]):
        return [*design[0], *design[1]]
    return found[:1]


def _story_column(table: pd.DataFrame, sentence: list[str], options: WordOptions, name: str) -> str | None:
    if options.story is not None:
        return None if options.story == "none" else named_column(table, options.story, "--story", name)
    others = table.drop(columns=[*sentence, *columns_for(table, _SENTENCE)])
    if story := find_column(others, "story") or next(iter(columns_for(others, roles.STORY)), None):
        return story
    # Versions of an item are no story: nobody read them one after another.
    items = [] if columns_for(table, roles.CONDITION) else [roles.ITEM]
    joining = [
        column for column in columns_for(others, roles.PASSAGE, *items) if _joins_words(others[column])
    ]
    if not sentence:
        return next(iter(joining), None)
    sentences = pd.Series(row_codes(table[sentence]))
    return next((column for column in joining if not determines(others[column], sentences)), None)


def _places_in_whole(table: pd.DataFrame, words: pd.Series, whole: str) -> str | None:
    """The column whose numbers find the words in their whole texts, whatever its name."""
    sample = table.head(SAMPLED_WORDS)
    for column, numbers in sample.items():
        if numbers.str.fullmatch(r"\d{1,6}").all():
            for first in (0, 1):
                rows = zip(sample[whole], words, numbers.astype(int) - first, strict=False)
                if all(at_positions(text, [word], [place]) for text, word, place in rows):
                    return str(column)
    return None


def _whole_column(table: pd.DataFrame, words: pd.Series, passages: list[str]) -> str | None:
    """The column that has one text for each sentence, in which its words occur."""
    codes = pd.Series(row_codes(table[passages]))
    for column, texts in table.items():
        if texts.str.len().mean() > 2 * words.str.len().mean() and determines(codes, texts):
            inside = [
                word.casefold() in text.casefold()
                for word, text in zip(words[:SAMPLED_WORDS], texts, strict=False)
            ]
            if 2 * sum(inside) > len(inside):
                return str(column)
    return None
