import json

import pandas as pd
import pytest

from arcuate import InputError
from arcuate.data.text.examples import read_labelled
from arcuate.data.text.examples_squad import Question, read_questions

NLI = {"n_texts": 2, "names": ("entailment", "neutral", "contradiction"), "numbered": True}
PAIRS = [('"Stop, he said.', "NA"), ("None", "It rains.")]
CONTEXT = "Ada wrote notes."


def test_every_layout_gives_the_same_examples(tmp_path):
    rows = "".join(
        f"{a}\t{b}\tneutral\t{label}\n"
        for (a, b), label in zip(PAIRS, ["Contradiction", "entailment"], strict=True)
    )
    (tmp_path / "glue.tsv").write_text("sentence1\tsentence2\tlabel1\tgold_label\n" + rows)
    table = pd.DataFrame(PAIRS, columns=["Premise", "hypothesis"]).assign(label=[2, 0], idx=[0, 1])
    table.to_csv(tmp_path / "table.csv", sep=";")
    table.to_parquet(tmp_path / "table.parquet")
    table.astype({"label": float}).to_json(tmp_path / "table.jsonl", orient="records", lines=True)
    for source in [table, *tmp_path.iterdir()]:
        found = read_labelled(source, "train", **NLI)
        assert (found.texts, found.labels) == (PAIRS, [2, 0])


def test_a_users_labels_are_found_in_any_case_and_numbers_keep_their_order():
    found = read_labelled(pd.DataFrame({"text": list("abcd"), "label": ["Yes", "no", "yes ", "NO"]}), "train")
    assert (found.names, found.labels) == (("no", "Yes"), [1, 0, 1, 0])
    assert read_labelled(pd.DataFrame({"text": list("ab"), "label": [10, 9]}), "train").names == ("9", "10")


@pytest.mark.parametrize(
    ("name", "contents", "message"),
    [
        (
            "a.csv",
            "premise,hypothesis,label\na,b,0\nc,d,maybe\n",
            'a.csv, line 3: the label "maybe" is unknown',
        ),
        ("a.csv", "premise,hypothesis,label\na,b,-1\n", 'line 2: the label "-1" is unknown'),
        ("a.csv", "premise,hypothesis,label\na,b,0\nc,d,\n", "line 3: the label is missing"),
        ("a.csv", "premise,hypothesis,label\na,b,0\n,,1\n", "line 3: the text is empty"),
        ("a.csv", "sentence,label\na,0\n", 'needs "sentence1", "sentence2" and "label"'),
        ("a.jsonl", '{"premise": "a"}\n\n{"premise": ', "line 3: this is not whole JSON"),
        ("a.jsonl", "[" * 100_000, "nested too deeply"),
    ],
    ids=range(7),
)
def test_a_bad_row_is_named(name, contents, message, tmp_path):
    (tmp_path / name).write_text(contents)
    with pytest.raises(InputError, match=message):
        read_labelled(tmp_path / name, "train", **NLI)


def test_a_closing_total_does_not_become_a_class(tmp_path):
    (tmp_path / "a.csv").write_text("text,label\ngood,1\nfine,1\nbad,0\nTotal,2\n")
    with pytest.raises(InputError, match="line 5: this row sums up the table"):
        read_labelled(tmp_path / "a.csv", "train")


def write_squad(path, start):
    asked = [
        {"id": "q1", "question": "Who?", "answers": [{"text": "Ada", "answer_start": start}]},
        {"id": "q2", "question": "When?", "answers": [], "is_impossible": True},
    ]
    path.write_text(json.dumps({"data": [{"paragraphs": [{"context": CONTEXT, "qas": asked}]}]}))
    return path


def test_squad_reads_the_same_from_json_parquet_and_json_lines(tmp_path):
    answers = [{"text": ["Ada"], "answer_start": [0]}, {"text": [], "answer_start": []}]
    table = pd.DataFrame({"context": CONTEXT, "question": ["Who?", "When?"], "answers": answers})
    table.to_parquet(tmp_path / "squad.parquet")
    table.to_json(tmp_path / "squad.jsonl", orient="records", lines=True)
    write_squad(tmp_path / "squad.json", 0)
    for path in tmp_path.iterdir():
        assert read_questions(path, "train") == [
            Question("Who?", CONTEXT, ((0, "Ada"),)),
            Question("When?", CONTEXT, ()),
        ]


def test_an_offset_that_misses_its_answer_is_named(tmp_path):
    with pytest.raises(
        InputError, match=r'question "q1": the answer "Ada" should start at character 4.*"wro"'
    ):
        read_questions(write_squad(tmp_path / "squad.json", 4), "train")
    with pytest.raises(InputError, match="there is no 'context'"):
        read_questions(pd.DataFrame({"sentence": ["a"]}), "train")


def test_the_real_files_load_whole(real_data):
    assert len(read_labelled(real_data / "text/mnli/train.tsv", "train", **NLI).texts) == 8781
    assert len(read_labelled(real_data / "text/qqp/train.tsv", "train").texts) == 18206
    assert len(read_questions(real_data / "text/squad2/dev.json", "dev")) == 1373


@pytest.mark.parametrize(
    "labels",
    [[5.5, 1.1, 4.0, 5.5], ["1,5", "2", "3,5", "NA"], [-0.5, 0.0, 0.5] * 50, list(range(300, 900, 7))],
    ids=["decimals", "commas", "few levels", "milliseconds"],
)
def test_ratings_are_not_made_into_classes(labels):
    with pytest.raises(InputError, match=r"ratings or measurements.*Group them"):
        read_labelled(pd.DataFrame({"text": "a", "label": labels}), "train")


@pytest.mark.parametrize(
    "labels", [[1.0, 2.0, 3.0, 5.0], [-1, 0, 1], list(range(77)), list(range(100, 3000, 100)) * 10]
)
def test_numbered_classes_are_classes(labels):
    assert len(read_labelled(pd.DataFrame({"text": "a", "label": labels}), "train").names) == len(set(labels))
