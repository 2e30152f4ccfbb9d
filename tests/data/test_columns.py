"""A column's name may suggest its role, and its values must confirm it."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from arcuate import InputError, decode, encode, read_brain, read_features, read_stimuli
from arcuate.data.columns import group_column


@pytest.fixture
def table(stimuli, responses):
    return pd.DataFrame(responses["sub-01"], stimuli.index, list("ABCDEF"))


@pytest.fixture
def features():
    return np.random.default_rng(5).normal(size=(24, 3))


@pytest.mark.parametrize("name", ["POS", "Sub", "position", "area", "order", "List", "run", "index"])
def test_a_column_of_measurements_is_a_region_whatever_its_name(tmp_path, stimuli, table, name):
    table.rename(columns={"A": name}).to_csv(tmp_path / "P.csv")

    found = read_brain(tmp_path, stimuli)["P"]

    assert list(found.region) == [name, *"BCDEF"]
    assert_array_equal(found, table)


def test_counts_of_spikes_may_be_called_sub_and_pos(tmp_path, stimuli, table):
    spikes = (8 * table).abs().astype(int).rename(columns={"A": "Sub", "B": "POS"})
    spikes.to_csv(tmp_path / "P.csv")

    assert_array_equal(read_brain(tmp_path, stimuli)["P"], spikes)


@pytest.mark.parametrize("among_the_stimuli", [False, True])
def test_a_position_is_a_covariate(tmp_path, stimuli, table, among_the_stimuli):
    covariates = table[["A"]].assign(length=np.arange(24) % 5, position=np.arange(24) % 3 + 1)
    covariates.assign(passage=stimuli.passage).to_csv(tmp_path / "f.csv")
    stimuli = stimuli.assign(position=covariates.position) if among_the_stimuli else stimuli

    for found in (read_features(tmp_path / "f.csv"), read_features(tmp_path / "f.csv", stimuli)):
        assert list(found.unit) == ["A", "length", "position"]
        assert_array_equal(found, covariates)


@pytest.mark.parametrize("error", ["#DIV/0!", "#VALUE!", "#N/A", "#NUM!", "-"])
def test_a_column_of_errors_is_missing_and_counted(tmp_path, stimuli, table, features, error):
    table.assign(A=error).to_csv(tmp_path / "P.csv")
    brain = read_brain(tmp_path, stimuli)

    assert decode(brain, features, cv=4).participants[["n_voxels", "n_voxels_missing"]].values.tolist() == [
        [5, 1]
    ]
    by_region = encode(brain, features, cv=4)
    assert list(by_region.scores.region) == list("BCDEF")
    assert any('"A of P"' in note for note in by_region.page().notes)


def test_a_column_with_some_numbers_is_no_label(tmp_path, stimuli, table):
    table.assign(A=["rejected"] * 16 + [1.5] * 8).to_csv(tmp_path / "P.csv")

    with pytest.raises(InputError, match='line 2, column "A": "rejected" is not a number'):
        read_brain(tmp_path, stimuli)


def test_a_missing_value_costs_a_region_the_row_and_the_methods_say_so(tmp_path, stimuli, table, features):
    table.iloc[5, 0] = np.nan
    table.to_csv(tmp_path / "P.csv")
    brain = read_brain(tmp_path, stimuli)

    together, apart = decode(brain, features, cv=4), encode(brain, features, cv=4)

    assert together.participants[["n_stimuli", "n_voxels"]].values.tolist() == [[23, 6]]
    assert list(apart.participants.n_stimuli) == [23, 24, 24, 24, 24, 24]
    assert "1 participant with 23 stimuli in A." in apart.page().methods


def test_columns_that_describe_the_stimuli_are_no_responses(tmp_path, stimuli, responses):
    rng = np.random.default_rng(0)
    stimuli = stimuli.assign(surprisal=rng.normal(size=24), log_frequency=rng.normal(size=24))
    covariates = {
        "Surprisal": stimuli.surprisal.round(2),
        "freq": stimuli.log_frequency,
        "valence": rng.normal(size=24),
    }
    for name, values in responses.items():
        own = pd.DataFrame(values, stimuli.index, [f"v{n}" for n in range(6)]).assign(
            **covariates, rt=rng.random(24)
        )
        own.sample(frac=1, random_state=rng).to_csv(tmp_path / f"{name}.csv")

    brain = read_brain(tmp_path, stimuli)

    assert (
        'Columns used (7): "v0" to "v5", "rt". Set aside: "Surprisal", "freq", "valence".'
        in brain.attrs["account"]
    )
    assert_array_equal(brain["sub-02"][:, :6], responses["sub-02"])
    assert_array_equal(read_brain(tmp_path, stimuli, ignore="rt")["sub-02"], responses["sub-02"])
    assert list(read_brain(tmp_path, stimuli, columns="valence")["sub-01"].region) == ["valence"]


@pytest.mark.parametrize("column", ["paragraph", "Document", "doc_id", "articleID", "chapter no.", "item"])
@pytest.mark.parametrize("place", ["stimuli", "responses"])
def test_a_brain_that_knows_only_the_paragraph_is_at_chance(tmp_path, column, place):
    rng = np.random.default_rng(0)
    paragraphs = rng.permutation(np.arange(160) // 4)
    stimuli = pd.DataFrame(
        {"stimulus": [f"s{n}" for n in range(160)], "text": [f"Text {n}." for n in range(160)]}
    )
    brain, features = (
        rng.normal(size=(40, 12))[paragraphs] + 0.1 * rng.normal(size=(160, 12)) for _ in range(2)
    )
    tables = {"stimuli": stimuli, "responses": pd.DataFrame(brain).assign(stimulus=stimuli.stimulus)}
    tables[place][column] = paragraphs
    for name, own in tables.items():
        own.to_csv(tmp_path / f"{name}.csv", index=False)

    result = decode(read_brain(tmp_path / "responses.csv", tmp_path / "stimuli.csv"), features)

    assert result.participants.groups.item() == column
    assert abs(result.scores.pairwise_accuracy.item() - 0.5) < 0.12


WORDS = "sentence,word,N400\n" + "".join(
    f"{sentence},{word},{len(word)}.{n}\n"
    for sentence in ["Moles dig tunnels", "Crows steal corn", "Moles steal worms"]
    for n, word in enumerate(sentence.split(), start=1)
)


def test_where_both_a_word_and_a_sentence_could_be_the_text_the_user_says_which(write):
    path = write("erp.csv", WORDS)

    for read in (read_stimuli, read_brain):
        with pytest.raises(InputError, match=r'both "sentence" and "word".*text="word"'):
            read(path)
    brain = read_brain(path, text="word")
    assert list(brain.stimuli.text[:4]) == ["Moles", "dig", "tunnels", "Crows"]
    assert group_column(brain.stimuli) == "sentence"
    assert_array_equal(brain["erp"][:, 0], pd.read_csv(path).N400)
    assert_array_equal(read_brain(path, path, text="word")["erp"], brain["erp"])


def test_the_real_erps_are_words_in_sentences(real_data):
    path = real_data / "brain/frank-erp/all_measures.csv"

    with pytest.raises(InputError, match='text="word"'):
        read_brain(path, columns="N400")
    brain = read_brain(path, columns="N400", text="word")
    assert (len(brain.stimuli), brain.stimuli[group_column(brain.stimuli)].nunique()) == (1726, 205)
    np.testing.assert_allclose(brain["all_measures"][:, 0], pd.read_csv(path).N400)


def test_brain_scores_names_for_participants_and_sentences(tmp_path):
    words = pd.DataFrame(
        {"sentence_id": [0, 0, 0, 1, 1, 1], "word_id": [0, 1, 2] * 2, "word": list("abcade")}
    )
    people = {
        name: words.assign(subject_UID=name, gaze=np.arange(6) + 100.5 * n) for n, name in enumerate("xy", 1)
    }
    pd.concat(people.values()).to_csv(tmp_path / "gaze.csv", index=False)
    words.to_csv(tmp_path / "words.csv", index=False)

    for stimuli in (None, read_stimuli(tmp_path / "words.csv")):
        brain = read_brain(tmp_path / "gaze.csv", stimuli)
        assert group_column(brain.stimuli) == "sentence_id"
        assert {name: list(own.values[:, 0]) for name, own in brain.items()} == {
            name: list(own.gaze) for name, own in people.items()
        }


def test_a_sentences_subject_is_no_participant(tmp_path, stimuli, table):
    table.assign(subject=["dog", "cat", "owl"] * 8).to_csv(tmp_path / "P.csv")

    assert_array_equal(read_brain(tmp_path, stimuli)["P"], table)


def test_every_role_can_be_named(tmp_path, stimuli, responses):
    frames = {name: pd.DataFrame(values, stimuli.index, list("ABCDEF")) for name, values in responses.items()}
    long = pd.concat(frames, names=["wer"]).rename_axis(columns="wo").stack().rename("wert").reset_index()
    long.to_csv(tmp_path / "long.csv", index=False)
    stimuli.reset_index().set_axis(["nummer", "satz", "passage"], axis=1).to_csv(
        tmp_path / "s.csv", index=False
    )
    roles = {"text": "satz", "id": "nummer", "participant_column": "wer", "region_column": "wo"}

    brain = read_brain(tmp_path / "long.csv", tmp_path / "s.csv", **roles)

    assert_array_equal(brain["sub-02"], responses["sub-02"])
    for role in roles:
        with pytest.raises(InputError, match=f'{role} names "nichts"'):
            read_brain(tmp_path / "long.csv", tmp_path / "s.csv", **roles | {role: "nichts"})


def test_a_refusal_says_which_column_was_taken_for_the_ids(write):
    with pytest.raises(InputError, match='The column "ID" was taken for the ids'):
        read_stimuli(write("s.csv", "ID,text\n1,One\n1,Two\n"))


ITEMS = """item,base,negated,unrelated,easy,notes,kind
1,The door is open.,The door is not open.,Cats like milk.,True,check this one again,double object
2,The soup was hot.,The soup was not hot.,Cats like milk.,True,taken from the pilot,double object
3,The exam is hard.,The exam is not hard.,Cats like milk.,False,a bit too frequent maybe,double object
"""


def test_the_conditions_of_a_wide_table_are_shown_and_can_be_named(write):
    path = write("p.csv", ITEMS)

    items = read_stimuli(path)

    assert list(items.condition.unique()) == ["base", "negated", "unrelated"]
    assert (
        '"base", "negated", "unrelated". These only describe the items: "easy", "notes", "kind"'
        in items.attrs["account"][0]
    )
    assert list(read_stimuli(path, conditions=["Notes"]).condition.unique()) == ["base", "notes"]
