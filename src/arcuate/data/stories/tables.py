"""From one file's table to its words, in reading order."""

import numpy as np
import pandas as pd

from arcuate.data import columns as roles
from arcuate.data.columns import (
    BEFORE,
    as_labels,
    columns_for,
    determines,
    find_columns,
    hold_words,
    one_spelling,
    row_codes,
)
from arcuate.data.limits import check_rows
from arcuate.data.presentations import in_order, natural_ranks
from arcuate.data.stimuli import with_plain_spaces, with_type
from arcuate.data.stories.roles import WordColumns, WordOptions, find_word_columns, word_column
from arcuate.data.stories.running import PLACE, omitted_count, passage_codes, spaces_before
from arcuate.data.stories.spelling_out import find_words
from arcuate.data.stories.times import check_rising, per_second, read_times, with_all_times
from arcuate.errors import InputError, listed

# What aligners write for silence and noise, and what a spreadsheet leaves of a word such as "-ce".
_PAUSE = r"(?i)|#|n/a|sil|sp|spn|<[^<>]*>|\{[^{}]*\}|\[[^\[\]]*\]|sentence_(start|end)|#name\?"
_KINDS = ("trial_type", "kind", "type", "tier", "event_type")
_OURS = ("text", "story", "sentence", "position", "onset", "offset")


def as_words(
    table: pd.DataFrame, options: WordOptions, name: str, story: str, *, alone: bool
) -> pd.DataFrame:
    """The columns `_OURS` as far as they are known, `BEFORE`, `PLACE` and the table's others.

    Without a column of stories, the words are all of this `story`; but in a file that is `alone`, each sentence is
    then read by itself. The index stays the table's. `attrs` has the `account`, the `roles` of the columns, and the
    `key` by which a table of responses with the same columns would name the words.
    """
    account, where = list(table.attrs.get("account", [])), "" if alone else f' in "{story}"'
    if table.empty:
        raise InputError(f"{name} has no words.")
    word = word_column(table, options, name)
    table = _without_other_events(table, word)
    columns = find_word_columns(table.drop(columns=BEFORE, errors="ignore"), word, options, name)
    words = _once_each(_renamed(table, columns, options, name), columns, name)
    if not columns.story and not (alone and columns.sentence):
        words["story"] = story
    check_rows(len(words), name)
    words = _in_reading_order(words)
    if not columns.whole:
        _check_no_gaps(words, columns, name)
    pauses = words.text.str.fullmatch(_PAUSE) if columns.onset else words.text == ""
    if pauses.any() and not columns.onset:
        raise InputError(f"{name}, row {pauses.idxmax()}: there is no word. Add it, or remove the row.")
    if pauses.all():
        raise InputError(f'{name} has only pauses in "{word}". Name the column of words with --text.')
    if pauses.any():
        marks = words.text[pauses].value_counts().index
        account.append(
            f"Pauses and other rows that are no words: {pauses.sum():,} ({listed(marks, 4)}){where}."
        )
    words = _with_text_between(words[~pauses], columns, name)
    if columns.onset:
        if overlaps := check_rising(words, name):
            account.append(f"Words that begin a little before the word above them: {overlaps:,}{where}.")
        if untimed := words.onset.isna().sum():
            account.append(f"Words that take their times from their neighbours: {untimed:,}{where}.")
        words = with_all_times(words)
    words.attrs = {"account": account, **_described(columns)}
    return words


def _described(columns: WordColumns) -> dict[str, object]:
    named = {
        "word": columns.word,
        "story": columns.story,
        "sentence": "+".join(columns.sentence),
        "whole text": columns.whole,
        "position": columns.order,
        "onset": columns.onset,
    }
    key = [f"{columns.story}=story"] if columns.story else []
    key += [f"{column}=sentence" if len(columns.sentence) == 1 else column for column in columns.sentence]
    return {
        "roles": {role: column for role, column in named.items() if column},
        "key": [*key, f"{columns.order}=position"] if columns.order else [],
    }


def _without_other_events(table: pd.DataFrame, word: str) -> pd.DataFrame:
    """A table of events may list phonemes and sounds among the words."""
    for column in find_columns(table.drop(columns=word), _KINDS):
        if (are_words := as_labels(table[column]).str.lower().isin(["word", "words"]).to_numpy()).any():
            return table[are_words]
    return table


def _renamed(table: pd.DataFrame, columns: WordColumns, options: WordOptions, name: str) -> pd.DataFrame:
    def labels(column: str) -> pd.Series:
        return as_labels(table[column]).set_axis(table.index)

    ours = {"text": with_plain_spaces(labels(columns.word))}
    is_word = ~ours["text"].str.fullmatch(_PAUSE)
    for role, sources in [
        ("story", [columns.story] if columns.story else []),
        ("sentence", columns.sentence),
    ]:
        for column in sources:
            if (blank := labels(column).isin(roles.NOT_GIVEN) & is_word).any():
                raise InputError(
                    f'{name}, row {blank.idxmax()}: "{column}" is empty. Fill it in for every word.'
                )
            spelt = labels(column) if column == columns.whole else one_spelling(labels(column))
            spelt = spelt.where(~spelt.isin(roles.NOT_GIVEN)).ffill().bfill()
            ours[role] = ours[role] + "." + spelt if role in ours else spelt
    if columns.order:
        ours["position"] = pd.to_numeric(labels(columns.order), errors="coerce")
        if (wrong := (ours["position"] % 1 != 0) & is_word).any():
            raise InputError(
                f'{name}, row {wrong.idxmax()}: "{columns.order}" has no whole number. Give each word its position, '
                "or name another column with --order."
            )
    if columns.onset:
        unit, times = per_second(options.time_unit), columns.offset or columns.duration
        ours["onset"] = read_times(table[columns.onset], name) / unit
        if times:
            ours["offset"] = read_times(table[times], name) / unit + (0 if columns.offset else ours["onset"])
    same = {columns.story: "story", columns.order: "position"} | dict.fromkeys(
        columns.sentence[:1], "sentence"
    )
    used = [column for column, role in same.items() if column == role and column != columns.whole]
    others = table.drop(columns=[columns.word, columns.onset, columns.offset, PLACE, *used], errors="ignore")
    # A sentence's text is no name for it, and a column that plays no role must not pass for one that does.
    renamed = {
        column: f"{column}_{'text' if column == columns.whole else 'label'}"
        for column in (*_OURS, "stimulus")
    }
    words = pd.DataFrame(ours).join(others.rename(columns=renamed))
    words.attrs["whole"] = renamed.get(columns.whole or "", columns.whole)
    return words.dropna(subset="position").astype({"position": int}) if columns.order else words


def _once_each(words: pd.DataFrame, columns: WordColumns, name: str) -> pd.DataFrame:
    """A table of responses lists each word for every participant, or region. What differs among those goes."""
    if "position" not in words:
        if people := [
            column for column in columns_for(words, roles.PARTICIPANT) if words[column].nunique() > 1
        ]:
            raise InputError(
                f'{name} lists the words for each "{people[0]}", but has no column of positions to tell which are '
                "the same word. Add one, or name it with --order."
            )
        return words
    key = list(words.filter(["story", "sentence", "position"]))
    codes = pd.Series(row_codes(words[key]), words.index)
    if codes.is_unique:
        return words
    if (differ := words.text.groupby(codes).transform("nunique") > 1).any():
        first = words.text[codes == codes[differ].iloc[0]].unique()
        telling = [
            column
            for column in words.columns.drop([*key, "text"])
            if 2 * words[column].nunique() < codes.size
            and determines(codes.astype(str) + words[column].astype(str), words.text)
        ]
        raise InputError(
            f'{name} has different words at one "{columns.order}", such as {listed(first, 2)}. Name the columns '
            f"that tell their stories or sentences apart{f', perhaps {listed(telling, 2)}' if telling else ''}, "
            "with --story or --sentence."
        )
    if "onset" in words and not determines(codes, words.onset):
        raise InputError(
            f"{name} gives the same word several onsets. Keep one row for each, or pass --onset=none."
        )
    return words.loc[~codes.duplicated(), [column for column in words if determines(codes, words[column])]]


def _ranks(labels: pd.Series, within: pd.Series | None = None) -> pd.Series:
    """Numbers by their size. Names keep the table's order, unless their rows are scattered over it."""
    codes = pd.Series(row_codes(pd.DataFrame({"label": labels, "within": within})), labels.index)
    if not hold_words(labels):
        return in_order(labels)
    if codes.is_monotonic_increasing:
        return codes
    return natural_ranks(labels)


def _in_reading_order(words: pd.DataFrame) -> pd.DataFrame:
    """Without positions, the words of a story or a lone sentence stay in the table's order."""
    keys = [_ranks(words.story)] if "story" in words else []
    counts_through = "position" in words and not words.filter(["story", "position"]).duplicated().any()
    if "sentence" in words and not counts_through and ("position" in words or "story" not in words):
        starts = words.groupby(list(words.filter(["story", "sentence"]))).onset if "onset" in words else None
        by_time = starts is not None and starts.min().is_unique and starts.min().notna().all()
        keys.append(starts.transform("min") if by_time else _ranks(words.sentence, words.get("story")))  # type: ignore[union-attr]
    keys += [words.position] if "position" in words else []
    return words.iloc[np.lexsort(keys[::-1])] if keys else words


def _check_no_gaps(words: pd.DataFrame, columns: WordColumns, name: str) -> None:
    """Positions go up by one, or start again with a new sentence or story."""
    if "position" not in words:
        return
    starts = np.diff(row_codes(words.filter(["story", "sentence"])), prepend=-1) != 0
    first = min(words.position.min(), 1)
    follows = words.position.diff() == 1
    if (gaps := ~follows & ~(starts & (words.position == first))).any():
        word = words[gaps].iloc[0]
        raise InputError(
            f'{name} lacks the words before "{word.text}" (row {word.name}, {columns.order} {word.position}), so a '
            "model would read another text than the participants did. Add their rows, or a column with each whole "
            "sentence."
        )


def _with_text_between(words: pd.DataFrame, columns: WordColumns, name: str) -> pd.DataFrame:
    whole, passages = words.attrs["whole"], passage_codes(words)
    starts = np.diff(passages, prepend=-1) != 0
    if whole:
        words = _spelt_out(words, whole, starts, columns, name)
    elif BEFORE not in words:
        words = words.assign(**{BEFORE: spaces_before(list(words.text))})
    before = words[BEFORE].mask(starts, words[BEFORE].str.lstrip())
    places = (before.map(omitted_count) + 1).groupby(passages).cumsum()
    if columns.sentence == [columns.whole]:
        words = words.assign(sentence=row_codes(words.filter(["story", "sentence"])) + 1)
    words = words.assign(**{BEFORE: before, PLACE: places, "position": words.get("position", places)})
    others = words.columns.drop([*words.filter(_OURS), BEFORE, PLACE])
    typed = {column: with_type(words[column]) for column in [*words.filter(["story", "sentence"]), *others]}
    return words.assign(**typed)[[*words.filter(_OURS), *others, BEFORE, PLACE]]


def _spelt_out(
    words: pd.DataFrame, whole: str, starts: np.ndarray, columns: WordColumns, name: str
) -> pd.DataFrame:
    """With each word as the whole text spells it, and all else of that text before the next word."""
    texts: list[str] = []
    befores, left_over = [], ""
    sentences = row_codes(words.filter(["story", "sentence"]))
    forms, wholes = words.text.tolist(), with_plain_spaces(words[whole].astype(str)).tolist()
    for rows in np.split(np.arange(len(words)), np.flatnonzero(np.diff(sentences)) + 1):
        text, passage_forms = wholes[rows[0]], forms[rows[0] : rows[-1] + 1]
        spans = find_words(text, passage_forms, words.position.iloc[rows].tolist() if columns.order else None)
        if spans is None:
            raise InputError(
                f"{name}, row {words.index[rows[0]]}: the words {listed(passage_forms, 5)} do not occur in this "
                f'order in "{text[:100]}". Correct them, or name the column of their positions with --order.'
            )
        stops = [0, *(stop for _, stop in spans)]
        between = [text[stop:start] for stop, (start, _) in zip(stops, spans, strict=False)]
        if not starts[rows[0]]:
            between[0] = left_over + spaces_before([(texts[-1] + left_over)[-1], text[0]])[1] + between[0]
        texts += [text[start:stop] for start, stop in spans]
        befores += between
        left_over = text[stops[-1] :]
    return words.assign(text=texts, **{BEFORE: befores})
