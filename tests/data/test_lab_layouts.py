"""Layouts in which a label hides among the values, or a file beside them says more."""

import nibabel
import numpy as np
import pandas as pd
import pytest
from scipy.io import savemat

import arcuate
from arcuate import InputError
from arcuate.data.passages import passages_of

N = 24
VALUES = np.random.default_rng(0).normal(size=(N, 4))
ORDER = np.random.default_rng(1).permutation(N)
IDS = np.array([f"s{number}" for number in range(N)])


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def stimuli(ids=IDS, **columns):
    texts = [f"This is sentence {number}." for number in range(N)]
    return pd.DataFrame({"text": texts, **columns}, pd.Index(map(str, ids), name="stimulus"))


def wide(values=VALUES, **columns):
    return pd.DataFrame(values).add_prefix("v").assign(**columns)


def only(brain):
    (responses,) = brain.values()
    return responses.values


def test_ids_that_look_like_fractions_are_a_key():
    ids = [f"{number // 4 + 1}.{number % 4 + 1}" for number in range(N)]
    wide(stimulus=ids).iloc[ORDER].to_csv("p.csv", index=False)
    np.testing.assert_allclose(only(arcuate.read_brain("p.csv", stimuli(ids))), VALUES)


def test_a_trigger_is_a_key_under_another_name():
    wide(marker=ORDER + 100)[::-1].to_csv("p.csv", index=False)
    np.testing.assert_allclose(only(arcuate.read_brain("p.csv", stimuli(trigger=ORDER + 100))), VALUES)


def test_a_bare_matrix_with_a_column_of_shuffled_ids_is_refused():
    numbered = stimuli(range(1, N + 1))
    np.save("p.npy", np.c_[ORDER + 1, VALUES[ORDER]])
    savemat("q.mat", {"betas": VALUES[ORDER], "trialinfo": np.c_[ORDER + 1.0, np.ones(N)]})

    with pytest.raises(InputError, match=r"Column 1 .* number the stimuli"):
        only(arcuate.read_brain("p.npy", numbered))
    with pytest.raises(InputError, match=r"Column 1 .* number the stimuli"):
        arcuate.read_features("p.npy", numbered)
    with pytest.raises(InputError, match='match="trialinfo_1"'):
        arcuate.read_brain("q.mat", numbered, variable="betas")
    matched = arcuate.read_brain("q.mat", numbered, variable="betas", match="trialinfo_1")
    np.testing.assert_allclose(only(matched), VALUES)


@pytest.mark.parametrize("path", [".", "sub-01_betas.npy", "sub-{participant}_betas.npy"])
def test_a_trial_table_beside_a_matrix_stops_position(path):
    np.save("sub-01_betas.npy", VALUES[ORDER])
    pd.DataFrame({"trial_type": IDS[ORDER]}).to_csv("sub-01_events.tsv", index=False)
    with pytest.raises(InputError, match="looks like a trial table"):
        arcuate.read_brain(path, stimuli())


def write_image(path):
    path.parent.mkdir(parents=True)
    nibabel.Nifti1Image(VALUES[ORDER].T.reshape(4, 1, 1, N), np.eye(4)).to_filename(path)


def test_events_are_found_with_the_raw_data_and_a_backup_is_no_repetition(tmp_path):
    write_image(tmp_path / "derivatives/lss/sub-01/sub-01_betas.nii")
    (tmp_path / "sub-01").mkdir()
    pd.DataFrame({"trial_type": IDS[ORDER]}).to_csv("sub-01/sub-01_events.tsv", index=False)
    np.testing.assert_allclose(only(arcuate.read_brain(".", stimuli())), VALUES, rtol=1e-6)

    write_image(tmp_path / "derivatives/lss/sub-01/old/sub-01_betas.nii")
    with pytest.raises(InputError, match="two versions of one image"):
        arcuate.read_brain(".", stimuli())


def test_hemispheres_are_no_people():
    for number, name in enumerate(["P1_lh", "P1_rh", "P2_lh", "P2_rh"]):
        np.save(f"{name}.npy", VALUES + number)
    with pytest.raises(InputError, match="same participant"):
        arcuate.read_brain(".", stimuli())


def test_a_button_press_is_not_taken_for_the_response():
    long = wide(stimulus=IDS).melt("stimulus", var_name="roi", value_name="psc")
    long.assign(response=np.tile(ORDER % 2 + 1, 4)).to_csv("p.csv", index=False)
    with pytest.raises(InputError, match="several columns of values"):
        arcuate.read_brain("p.csv", stimuli())
    assert 'used (1): "psc"' in arcuate.read_brain("p.csv", stimuli(), columns="psc").attrs["account"][2]


def test_a_few_practice_trials_are_not_averaged_in():
    practice = wide(VALUES * 5, stimulus=IDS, phase="practice", trial=range(N))[:2]
    pd.concat([practice, wide(stimulus=IDS, phase="main", trial=range(N))]).to_csv("p.csv", index=False)
    with pytest.raises(InputError, match='differ in "phase"'):
        arcuate.read_brain("p.csv", stimuli())


def test_vectors_written_as_lists_are_not_set_aside():
    pd.DataFrame({"stimulus": IDS, "embedding": VALUES.tolist(), "score": VALUES[:, 0]}).to_csv("f.csv")
    with pytest.raises(InputError, match='list of numbers in each cell of "embedding"'):
        arcuate.read_features("f.csv", stimuli())


@pytest.mark.parametrize("columns", [{"sentence": range(N)}, {"word": IDS}])
def test_a_numeral_or_a_word_does_not_pass_for_the_sentence_beside_it(columns):
    stimuli(**columns).rename(columns={"text": "stim"}).to_csv("s.csv", index=False)
    with pytest.raises(InputError, match="could be the text"):
        arcuate.read_stimuli("s.csv")


@pytest.mark.parametrize("absent", ["NA", "n/a", "-"])
def test_a_placeholder_among_items_is_an_empty_cell(absent):
    items = pd.DataFrame({"base": stimuli().text, "negated": stimuli().text.str.replace("is ", "is not ")})
    items.iloc[2, 1] = absent
    items.to_csv("items.csv", index=False)
    assert arcuate.read_stimuli("items.csv").condition.value_counts().tolist() == [N, N - 1]


def test_unseen_spaces_become_plain_ones(tmp_path):
    (tmp_path / "s.txt").write_text("The fox  sleeps.\nThe owl\u00a0hunts.\n", encoding="utf-8")
    assert arcuate.read_stimuli("s.txt").text.tolist() == ["The fox sleeps.", "The owl hunts."]


def test_context_stays_in_its_story_and_in_its_order():
    nested = stimuli(story=np.arange(N) // 12, passage=np.arange(N) // 4 % 3, position=np.arange(N) % 4)
    assert len(set(passages_of(nested))) == 6
    with pytest.raises(InputError, match='"position" gives another'):
        arcuate.embed("google/bert_uncased_L-2_H-128_A-2", nested.iloc[ORDER], context=1)
