"""BLiMP's and SyntaxGym's files, their predictions, and critical regions."""

import json

import numpy as np
import pandas as pd
import pytest

from arcuate import InputError, read_stimuli
from arcuate.data.stimuli import as_stimuli
from arcuate.data.text.formulas import Term, parse_prediction
from arcuate.data.text.regions import find_regions, part_spans


def suite(formula="(2;%match%) < (2;%mis-match%)", metric="sum"):
    def condition(name, *contents):
        regions = [{"region_number": n, "content": text} for n, text in enumerate(contents, 1)]
        return {"condition_name": name, "regions": regions}

    conditions = [
        condition("match", "the dog", "barks", "", "."),
        condition("mis-match", " the", "the", "3", ", no ."),
    ]
    return {
        "meta": {"name": "agreement", "metric": metric},
        "predictions": [{"type": "formula", "formula": formula}],
        "items": [{"item_number": number, "conditions": conditions} for number in (1, 2)],
    }


def written(path, contents):
    path.write_text(json.dumps(contents, indent=1))
    return path


def test_a_suite_keeps_its_regions_even_where_words_recur(tmp_path):
    items = read_stimuli(written(tmp_path / "a.json", suite()))
    assert items.text.tolist() == ["the dog barks.", "the the 3, no."] * 2
    assert items.item.tolist() == ["agreement.1"] * 2 + ["agreement.2"] * 2
    assert part_spans(items)["region_3"][:2] == [(13, 13), (8, 9)]
    assert find_regions(items, "region_2").spans[:2] == [(8, 13), (4, 7)]


@pytest.mark.parametrize(
    ("contents", "message"),
    [
        (suite("__import__('os').mkdir('ran') < (2;%match%)"), "cannot be read"),
        (suite("(2;%match%) < (2;%other%)"), 'names "other"'),
        (suite("(2;%match%) < (9;%match%)"), "names region 9"),
        (suite(metric="mean"), 'the metric "mean"'),
        (suite() | {"items": [{"conditions": suite()["items"][0]["conditions"]}]}, "lacks 'item_number'"),
    ],
)
def test_a_faulty_suite_is_refused(contents, message, tmp_path):
    with pytest.raises(InputError, match=message):
        read_stimuli(written(tmp_path / "a.json", contents))


def test_blimp_and_a_folder_of_suites(tmp_path):
    pairs = [
        {"sentence_good": f"{n} dogs bark.", "sentence_bad": f"{n} dogs barks.", "pairID": n} for n in "23"
    ]
    (tmp_path / "plural.jsonl").write_text("\n".join(map(json.dumps, pairs)))
    written(tmp_path / "a.json", suite())
    items = read_stimuli(tmp_path, where=["suite=plural"])
    assert items.text.tolist() == ["2 dogs bark.", "2 dogs barks.", "3 dogs bark.", "3 dogs barks."]
    assert items.condition.tolist() == ["good", "bad"] * 2
    assert len(read_stimuli(tmp_path)) == 8
    assert set(read_stimuli(tmp_path / "plural.jsonl", base="sentence_good").condition) == {
        "sentence_good",
        "sentence_bad",
    }


def test_the_real_suites_load(real_data):
    gym = read_stimuli(real_data / "pairs/syntaxgym")
    assert (gym.suite.nunique(), gym.item.nunique(), len(part_spans(gym))) == (7, 179, 9)
    assert len(read_stimuli(real_data / "pairs/blimp/npi_present_1.jsonl")) == 2000


@pytest.mark.parametrize(
    ("formula", "margin", "is_one"),
    [
        ("a < b", 1, True),
        ("a > b", -1, True),
        ("no-sub - a - b > 0", 1, False),
        ("[(1;%no-sub%) - (1;%b%)] - [(1;%b%) - (1;%a%)] > 0", 1, True),
        ("a + 3 < b", -2, False),
        ("a - b < -0.5", 0.5, False),
        ("a < b & no-sub < b", -2, False),
        ("b < a & a < b | a < no-sub", 3, False),
        ("a + a = b", 0.00102, False),
        ("two words < %1%", 1, True),
    ],
)
def test_a_predictions_margin(formula, margin, is_one):
    values = {"a": 1, "b": 2, "no-sub": 4, "two words": 5, "1": 6}
    prediction = parse_prediction(formula)
    assert prediction.margins(lambda term: np.array(float(values[term.condition]))) == pytest.approx(margin)
    assert prediction.is_one_comparison == is_one


@pytest.mark.parametrize(
    "formula",
    ["a", "a <", "a < b < c", "(a < b", "a & b", "1 < 2", "a < b)", pytest.param("(" * 5000, id="deep"), ""],
)
def test_what_is_no_comparison_is_refused(formula):
    with pytest.raises(InputError, match="cannot be read"):
        parse_prediction(formula)


def test_a_term_knows_its_region():
    assert parse_prediction("(*;%a%) < ( 12 ; %b c% )").terms() == [Term("a", "*"), Term("b c", "12")]


def region(text, cell):
    return find_regions(as_stimuli(pd.DataFrame({"text": [text], "at": [cell]})), "at").spans[0]


@pytest.mark.parametrize(
    ("text", "cell", "span"),
    [
        ("The cat scattered cats.", "cat", (4, 7)),
        ("Cats chased the dog.", "cats", (0, 4)),
        ("The dog chased the cat.", "chased [the]", (15, 18)),
        ("The dog chased the cat.", "[the] dog", (0, 3)),
        ("The dog chased the cat.", 5, (19, 23)),
        ("The dog chased the cat.", 2.0, (4, 7)),
        ("The dog chased the cat.", "2-3", (4, 14)),
        ("The dog chased the cat.", -1, (19, 23)),
        ("He has 2 dogs.", "[2]", (7, 8)),
        ("律师表扬了医生。", "医生", (5, 7)),
    ],
)
def test_a_region_by_its_text_or_position(text, cell, span):
    assert region(text, cell) == span


@pytest.mark.parametrize(
    ("text", "cell", "message"),
    [
        ("The dog chased the cat.", "the", "2 times"),
        ("The dog chased the cats.", "cat", "no such word"),
        ("The dog chased the cat.", 0, "Count them from 1"),
        ("The dog chased the cat.", 6, "has 5 words"),
        ("The dog chased the cat.", None, "names no word"),
        ("He has 2 dogs.", 2, "may be positions"),
    ],
)
def test_an_unclear_region_is_refused(text, cell, message):
    with pytest.raises(InputError, match=message):
        region(text, cell)


def test_the_plausible_events_mark_their_roles_and_share_no_word():
    items = read_stimuli("roles-3")
    places = find_regions(items, ["agent", "patient"]).positions().reshape(-1, 2)
    assert ((places[:, 0] < places[:, 1]) == (items.voice == "active")).all()
    assert items[items.condition == "base"][["agent", "verb", "patient"]].stack().is_unique
