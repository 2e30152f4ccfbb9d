import hashlib
import re

import openpyxl
import pandas as pd
import pytest

from arcuate import read_stimuli
from arcuate.data.text.items import built_in_items, read_lexicon
from arcuate.data.text.wide_items import lengthen

SYMMETRIC = {"met", "married", "resembled", "dated", "fought", "hugged", "kissed", "joined", "accompanied"}
IRREGULAR = {"caught", "drawn", "found", "hit", "hurt", "paid", "repaid", "struck", "taught", "upset"}


def by_item(name):
    items = built_in_items(name)
    words = items.assign(text=items.text.str.removesuffix(".").str.replace("^The ", "the ", regex=True))
    return words.pivot(index=["item", "construction"], columns="condition", values="text")


@pytest.mark.parametrize(
    ("name", "fewest", "conditions"),
    [("roles-1", 94, 6), ("roles-2", 113, 7), ("roles-1-v2", 94, 6), ("roles-2-v2", 113, 7)],
)
def test_there_are_as_many_items_as_the_paper_has_and_no_sentence_repeats(name, fewest, conditions):
    items = built_in_items(name)

    assert items.item.nunique() >= fewest
    assert set(items.groupby("item").condition.nunique()) == {conditions}
    assert items.text.is_unique
    assert items.text.str.fullmatch(r"[A-Z][a-z]+( [A-Za-z]+)+\.").all()


@pytest.mark.parametrize(
    ("name", "digest"),
    [
        ("roles-1", "b87270ff78a828b3"),
        ("roles-2", "38a8b88e60da1551"),
        ("roles-1-v2", "78390607b71c573b"),
        ("roles-2-v2", "cf84a215f228d32f"),
        ("roles-3", "02766409b07d1204"),
    ],
)
def test_a_set_that_is_in_users_results_never_changes(name, digest):
    assert (
        hashlib.sha256(read_stimuli(name).to_csv(lineterminator="\n").encode()).hexdigest().startswith(digest)
    )


@pytest.mark.parametrize("name", ["roles-1-v2", "roles-2-v2"])
def test_each_sentence_names_its_own_agent_verb_and_patient(name):
    items = built_in_items(name)
    for row in items.itertuples():
        words = row.text.removesuffix(".").split()
        agent, verb, patient = map(words.index, (row.agent, row.verb, row.patient))
        assert agent > verb > patient if "by" in words else agent < verb < patient
    assert items.groupby("item").agentive.nunique().max() == 1
    assert set(items.query("condition == 'base' and not agentive").verb) >= {"noticed", "annoyed"}


@pytest.mark.parametrize("version", ["", "-v2"])
def test_experiment_1_conditions_differ_from_their_base_only_as_stated(version):
    participles = read_lexicon(f"roles-1{version}")["participles"]
    for item in by_item(f"roles-1{version}").itertuples():
        _, agent, verb, _, patient = item.base.split()
        _, other_agent, other_verb, _, other_patient = item.synonyms.split()
        done, other_done = participles.get(verb, verb), participles.get(other_verb, other_verb)

        assert len({agent, verb, patient, other_agent, other_verb, other_patient}) == 6
        assert not {verb, other_verb} & SYMMETRIC
        assert {form for form in (done, other_done) if not form.endswith(("ed", "en"))} <= IRREGULAR
        assert item.role_swap == f"the {patient} {verb} the {agent}"
        assert item.passive == f"the {patient} was {done} by the {agent}"
        assert item.passive_role_swap == f"the {agent} was {done} by the {patient}"
        assert item.all_different == f"the {other_agent} was {other_done} by the {other_patient}"


@pytest.mark.parametrize("version", ["", "-v2"])
def test_experiment_2_conditions_differ_from_their_base_only_as_stated(version):
    for item in by_item(f"roles-2{version}").itertuples():
        name, verb, noun, theme = re.fullmatch(r"(\w+) (\w+) the (\w+) ?(.*)", item.base).groups()
        synonym, unrelated = item.synonym.split()[3], item.non_synonym.split()[3]

        assert len({noun, synonym, unrelated}) == 3
        assert verb not in SYMMETRIC
        assert item.synonym == item.base.replace(noun, synonym)
        assert item.non_synonym == item.base.replace(noun, unrelated)
        assert item.role_swap == f"the {noun} {verb} {name} {theme}".strip()
        assert item.all_different == item.alternation_role_swap.replace(noun, unrelated)
        if item.Index[1] == "dative":
            assert item.alternation == f"{name} {verb} {theme} to the {noun}"
            assert item.alternation_role_swap == f"the {noun} {verb} {theme} to {name}"
        else:
            assert re.fullmatch(rf"the {noun} was {verb[:4]}\w* by {name}", item.alternation)
            assert re.fullmatch(rf"{name} was {verb[:4]}\w* by the {noun}", item.alternation_role_swap)


@pytest.mark.parametrize("name", ["roles-2", "roles-2-v2"])
def test_synonyms_and_non_synonyms_are_the_same_words_in_each_construction(name):
    for _, items in by_item(name).groupby("construction"):
        assert sorted(items.synonym.str.split().str[3]) == sorted(items.non_synonym.str.split().str[3])


WIDE = pd.DataFrame(
    {
        "Base": ["The cat saw the dog", "The boy led the girl"],
        "Different syntax": ["(B) The dog was seen by the cat", "(B) The girl was led by the boy"],
        "Different meaning": ["The dog saw the cat", ""],
        "verb": ["see", "lead"],
        "reversible": ["True", "False"],
    }
)


def test_a_wide_table_gives_a_row_for_each_sentence_and_keeps_the_items_columns():
    long = lengthen(WIDE)

    assert list(long.item) == ["1", "1", "1", "2", "2"]
    assert list(long.condition[:3]) == ["Base", "Different syntax", "Different meaning"]
    assert list(long.text[-2:]) == ["The boy led the girl", "The girl was led by the boy"]
    assert list(long.verb) == ["see"] * 3 + ["lead"] * 2


def test_no_break_spaces_do_not_hide_a_condition():
    pasted = WIDE.assign(**{"Different meaning": WIDE["Different meaning"].str.replace(" ", "\xa0")})

    assert lengthen(pasted).condition.nunique() == 3


def test_a_wide_table_may_call_its_base_anything():
    renamed = WIDE.rename(columns={"Base": "sentence"})

    assert lengthen(renamed, base="sentence").condition.nunique() == 3
    assert list(lengthen(WIDE.rename(columns={"Base": "A"}).assign(Item=["x", "y"])).item) == list("xxxyy")


@pytest.mark.parametrize(
    "columns",
    [
        {"item": ["1", "2"], "text": ["A cat sat.", "A dog ran."], "gloss": ["Un chat.", "Un chien."]},
        {"id": ["1", "2"], "premise": ["A cat sat.", "A dog ran."], "claim": ["It sat.", "It ran."]},
        {"base": ["sit", "run"], "word": ["sat", "ran"]},
        {"base": ["sit", "run"], "sentence": ["A cat sat.", "A dog ran."]},
    ],
)
def test_other_tables_are_left_as_they_are(columns):
    table = pd.DataFrame(columns)

    assert lengthen(table) is table


@pytest.mark.parametrize("item", ["Item #", "Item No.", "item number"])
def test_a_labs_workbook_has_its_own_headers_a_title_and_a_sheet_of_notes(item, tmp_path):
    book = openpyxl.Workbook()
    rows = [["Norming, version 3"], [], [item, "Original", "Reversed"]]
    for row in [
        *rows,
        [7, "The cat saw the dog.", "The dog saw the cat."],
        [9, "Ann met Bo.", "Bo met Ann."],
    ]:
        book.active.append(row)
    book.create_sheet("About").append(["Made for the lab."])
    book.save(tmp_path / "items.xlsx")
    items = read_stimuli(tmp_path / "items.xlsx")
    assert items[["item", "condition"]].values.tolist() == [
        [number, condition] for number in (7, 9) for condition in ("Original", "Reversed")
    ]
