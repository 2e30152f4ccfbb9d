import json

import numpy as np
import pandas as pd
import pytest

from arcuate import InputError, read_words
from arcuate.data.stories.running import passages_in

WORDS = [("Once", 0.5, 0.8), ("there", 0.8, 1.0), ("was", 1.25, 1.5), ("a", 1.5, 1.6), ("café", 1.75, 2.5)]


def texts(words):
    return [passage.text for passage in passages_in(words)]


def textgrid(tiers):
    lines = [
        'File type = "ooTextFile"',
        'Object class = "TextGrid"',
        "",
        "0",
        "3",
        "<exists>",
        str(len(tiers)),
    ]
    for name, intervals in tiers.items():
        lines += ['"IntervalTier"', f'"{name}"', "0", "3", str(len(intervals))]
        lines += [line for label, start, stop in intervals for line in (str(start), str(stop), f'"{label}"')]
    return "\n".join(lines) + "\n"


def rows(pattern, words=WORDS):
    return "".join(pattern.format(*word, length=round(word[2] - word[1], 3)) + "\n" for word in words)


PAUSED = [("", 0, 0.5), *WORDS[:2], ("sp", 1.0, 1.25), *WORDS[2:]]
TIMED = [{"word": f" {word}", "start": start, "end": stop} for word, start, stop in WORDS]
SPELLINGS = {
    "plain.csv": "word,onset,offset\n" + rows("{},{},{}"),
    "european.csv": "Story A\n\nWord;Start;End\n" + rows("{};{};{}").replace(".", ","),
    "paused.csv": ",text,onset,offset\n" + rows("0,{},{},{}", [("#", 0, 0.5), *WORDS]),
    "gentle.csv": rows("{},<unk>,{},{}"),
    "task-x_events.tsv": "onset\tduration\ttrial_type\tword\n0\t3\tsound\tn/a\n"
    + rows("{1}\t{length}\tword\t{0}"),
    "praat.TextGrid": textgrid({"phones": [("w", 0, 3)], "words": PAUSED}),
    "whisper.json": json.dumps({"segments": [{"words": TIMED[:2]}, {"words": TIMED[2:]}]}),
    "pipeline.json": json.dumps({"chunks": [{"text": f" {one[0]}", "timestamp": one[1:]} for one in WORDS]}),
    "records.json": json.dumps(TIMED),
}


@pytest.mark.parametrize("name", SPELLINGS)
def test_every_format_gives_the_same_words(name, tmp_path):
    (tmp_path / name).write_text(SPELLINGS[name], encoding="utf-8")

    words = read_words(tmp_path / name)

    assert texts(words) == ["Once there was a café"]
    np.testing.assert_allclose(words[["onset", "offset"]], [word[1:] for word in WORDS])


def test_a_textgrid_as_praat_saves_accents(tmp_path):
    (tmp_path / "a.TextGrid").write_text(SPELLINGS["praat.TextGrid"], encoding="utf-16")
    assert texts(read_words(tmp_path / "a.TextGrid")) == ["Once there was a café"]


def test_two_speakers_tiers_need_a_choice(tmp_path):
    (tmp_path / "a.TextGrid").write_text(
        textgrid({"A words": WORDS[:2], "B words": WORDS[2:]}), encoding="utf-8"
    )
    with pytest.raises(InputError, match="tier"):
        read_words(tmp_path / "a.TextGrid")
    assert texts(read_words(tmp_path / "a.TextGrid", tier="A words")) == ["Once there"]


@pytest.mark.parametrize(("unit", "factor"), [("ms", 1000), ("512Hz", 512)])
def test_times_are_converted_as_the_user_says(unit, factor, spoken):
    table = spoken(20)
    words = read_words(table.assign(onset=table.onset * factor, offset=table.offset * factor), time_unit=unit)
    np.testing.assert_allclose(words[["onset", "offset"]], table[["onset", "offset"]])


def test_words_without_times_share_what_lies_between_their_neighbours():
    table = pd.DataFrame({"word": list("abcd"), "onset": [1, None, None, 4], "offset": [2, None, None, 5]})
    assert read_words(table)[["onset", "offset"]].to_numpy().tolist() == [[1, 2], [2, 3], [3, 4], [4, 5]]


def test_onsets_out_of_order_are_refused_and_overlapping_speakers_are_not(spoken):
    table = spoken(200)
    with pytest.raises(InputError, match="out of order"):
        read_words(table.sample(frac=1, random_state=0))
    with pytest.raises(InputError, match=r"out of order.*story"):
        read_words(spoken(200, ["a", "b"]).drop(columns="story"))
    table.loc[50, "onset"] = table.onset[49] - 0.05
    assert list(read_words(table).text) == list(table.word)


SENTENCES = ["The dog saw the cat.", "“Run,” she said."]


def reading_table(first=0):
    return pd.DataFrame(
        [
            {"sent_id": number, "sentence": text, "k": place, "word": word}
            for number, text in enumerate(SENTENCES, 9)
            for place, word in enumerate(text.split())
            if place >= first
        ]
    )


def test_a_whole_sentence_supplies_the_words_that_a_shuffled_table_omits():
    words = read_words(reading_table(first=1).sample(frac=1, random_state=1), order="k")

    assert texts(words) == SENTENCES
    assert list(words.text) == ["dog", "saw", "the", "cat.", "she", "said."]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda table: table.loc[table.index.repeat(2)], "more than once at the same onset"),
        (lambda table: table.assign(word=""), 'no words in "word"'),
        (lambda _: ["a.csv", "b.csv"], "from a list"),
    ],
)
def test_what_is_no_table_of_words_is_refused(change, message, spoken):
    with pytest.raises(InputError, match=message):
        read_words(change(spoken(50)))


def test_bare_words_are_found_in_their_sentence():
    table = reading_table().drop(columns="k")
    words = read_words(table.assign(word=table.word.str.strip("“”,.").str.lower(), story="s"))

    assert texts(words) == ["The dog saw the cat. “Run,” she said"]


@pytest.mark.parametrize("lost", [0, 2])
def test_gaps_in_position_are_refused_without_the_sentence(lost):
    table = reading_table().drop(columns="sentence").drop(index=lost)
    with pytest.raises(InputError, match="lacks the words before"):
        read_words(table, order="k")


def test_sentences_stand_alone_unless_a_story_joins_them():
    table = reading_table().drop(columns="sentence").rename(columns={"k": "position"})

    assert texts(read_words(table)) == SENTENCES
    assert texts(read_words(table.assign(tale="x"), story="tale")) == [" ".join(SENTENCES)]


def test_a_table_with_a_row_for_each_reader_gives_each_word_once():
    table = (
        reading_table()
        .rename(columns={"k": "position"})
        .merge(pd.DataFrame({"subject": ["a", "b"]}), how="cross")
    )
    words = read_words(table.assign(rt=np.arange(len(table))))

    assert texts(words) == SENTENCES
    assert "rt" not in words


def test_positions_that_restart_for_no_known_reason_are_refused():
    table = reading_table().drop(columns="sentence").rename(columns={"sent_id": "xyz"})
    with pytest.raises(InputError, match='perhaps "xyz"'):
        read_words(table, order="k")


@pytest.mark.parametrize(
    ("words", "text"),
    [
        ("j' ai vu", "j'ai vu"),
        ("I do n't , no", "I don't, no"),
        ("当 我 还 OK", "当我还 OK"),
        ("NA null None", "NA null None"),
    ],
)
def test_words_are_joined_as_they_are_written(words, text, tmp_path):
    (tmp_path / "w.csv").write_text(
        "word\n" + "\n".join(f'"{word}"' for word in words.split()), encoding="utf-8"
    )
    assert texts(read_words(tmp_path / "w.csv")) == [text]


def test_a_folder_has_a_story_in_each_file_and_bids_copies_count_once(tmp_path):
    for person in ("01", "02"):
        for task in ("pie", "tunnel"):
            (tmp_path / f"sub-{person}_task-{task}_events.tsv").write_text(
                SPELLINGS["task-x_events.tsv"], encoding="utf-8"
            )

    assert read_words(tmp_path).story.value_counts().to_dict() == {"pie": 5, "tunnel": 5}
    (tmp_path / "sub-03_task-pie_events.tsv").write_text("onset\tword\n1\tother\n", encoding="utf-8")
    with pytest.raises(InputError, match="differ in their words or times"):
        read_words(tmp_path)


def test_selected_words_keep_the_text_of_the_others(spoken):
    table = spoken(30)
    chosen = read_words(table, where=["word!=the"])

    assert "the" not in set(chosen.text)
    assert " ".join(table.word).startswith(texts(chosen)[0])


@pytest.mark.parametrize(
    ("name", "count", "start"),
    [
        ("formats/transcripts/gentle.csv", 1601, "So I’m um five"),
        ("formats/transcripts/gentle.json", 1601, "So I’m, um, five"),
        ("formats/transcripts/lppEN_section1.csv", 1521, "once when i was"),
        ("formats/transcripts/lppFR_section1.csv", 1591, "lorsque j'avais six"),
        ("formats/transcripts/lppCN_section1.csv", 1754, "当我还只有六岁"),
        ("formats/transcripts/podcast-samples-512hz.csv", 5112, "so there's some"),
        ("reading/natural-stories/1_aligned.TextGrid", 1076, "if you were to"),
        ("reading/natural-stories/wordinfo.tsv", 7079, "If you were to"),
        ("reading/eye-tracking/total-fixation-ms.tsv", 1534, "Could humans live on Mars some day? Sci"),
        ("brain/frank-erp/all_measures.csv", 1726, "Anne lost control"),
    ],
)
def test_real_transcripts(name, count, start, real_data):
    words = read_words(real_data / name)

    assert len(words) == count
    assert texts(words)[0].startswith(start)
    assert words.index.is_unique
