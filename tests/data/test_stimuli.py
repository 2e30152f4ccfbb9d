import pandas as pd
import pytest

from arcuate import InputError, read_stimuli
from arcuate.data.columns import group_column
from arcuate.data.selection import select_rows
from arcuate.data.stimuli import as_stimuli


def test_ids_and_texts_stay_as_typed(write):
    path = write("s.csv", "Stimulus,Sentence,Passage\n007,NA,1\n7,null,1\n8,None,2\n9,1.50,2\n")

    stimuli = read_stimuli(path)

    assert stimuli.index.name == "stimulus"
    assert stimuli.text.to_dict() == {"007": "NA", "7": "null", "8": "None", "9": "1.50"}
    assert stimuli[group_column(stimuli)].tolist() == [1, 1, 2, 2]


@pytest.mark.parametrize("header", ["", "Sentence\n"])
def test_a_text_file_has_one_stimulus_a_line(write, header):
    texts = ['"Well, text, then.', "Yes; no.", "# of cats", "Well, sentence, then."]

    assert read_stimuli(write("s.txt", header + "\r\n".join(texts) + "\n\n")).text.tolist() == texts


def test_a_table_saved_as_txt_is_a_table(write):
    assert read_stimuli(write("s.txt", "id\ttext\na\tOne, two.\n")).text.to_dict() == {"a": "One, two."}


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("s.csv", "id,text\na,One\na,Two\n", 'more than once: "a"'),
        ("s.csv", "id,text\na,One\nb,\n", 'empty text for "b"'),
        ("s.csv", "id,text\na,One\n,Two\n", 'no id for stimulus 2, "Two"'),
        ("s.csv", "id,phrase\na,One\n", 'no "text", "sentence" or "word" column'),
        ("s.csv", "id,text\n", "no stimuli"),
        ("s.csv", "text,passage\nOne,1\nTwo,\nThree,2\n", 'no passage for "Two"'),
        ("s.txt", "a\tOne\nb\tTwo\n", "no header"),
        ("s.txt", "word\ncat\n", "header or a stimulus"),
    ],
)
def test_bad_stimuli_are_refused(write, name, content, message):
    with pytest.raises(InputError, match=message):
        read_stimuli(write(name, content))


@pytest.mark.parametrize(
    ("columns", "expected"),
    [
        (["story", "Passage_Index"], "Passage_Index"),
        (["item", "condition", "story id"], "story id"),
        (["item", "condition"], "item"),
        (["item_id", "topic"], None),
    ],
)
def test_groups_are_passages_else_stories_else_items_with_conditions(columns, expected):
    assert group_column(pd.DataFrame(columns=columns)) == expected


def test_an_item_with_several_sentences_is_not_an_id():
    stimuli = as_stimuli(pd.DataFrame({"item": [1, 1], "condition": ["a", "b"], "sentence": ["x", "y"]}))

    assert stimuli.index.is_unique
    assert stimuli["item"].tolist() == [1, 1]


def test_where_selects_rows_and_keeps_their_ids(write):
    path = write("s.csv", "text,reversible,topic\nA,TRUE,x\nB,FALSE,x\nC,TRUE,y\nD,TRUE,z\n")
    whole = read_stimuli(path)

    assert read_stimuli(path, where=["reversible=True", "topic!=x"]).equals(whole[2:])
    assert select_rows(whole, ["topic=x", "topic=z"]).text.tolist() == ["A", "B", "D"]
    assert select_rows(whole, {"reversible": False}).text.tolist() == ["B"]
    for condition, message in [
        ("topic=w", 'There are "x"'),
        ("size=1", "columns are"),
        ("x", "column=value"),
    ]:
        with pytest.raises(InputError, match=message):
            select_rows(whole, [condition])


def test_the_real_sentences_come_with_their_passages(real_data):
    stimuli = read_stimuli(real_data / "brain/pereira-sentences/labels_243sentences.tsv")

    assert (len(stimuli), stimuli[group_column(stimuli)].nunique(), stimuli.topic.nunique()) == (243, 72, 24)
