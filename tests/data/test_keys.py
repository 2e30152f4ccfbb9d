"""A row is known by its key, whatever that is called; and nothing is matched on a guess."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from numpy.testing import assert_array_equal
from scipy.io import savemat

from arcuate import InputError, decode, read_brain, read_features, read_stimuli, save
from arcuate.data.labelled import stimulus_coords

ORDER = np.random.default_rng(0).permutation(24)


@pytest.fixture
def values(responses):
    return responses["sub-01"]


@pytest.fixture
def numbered(stimuli):
    return stimuli.set_axis(pd.Index(map(str, range(1, 25)), name="stimulus"))


@pytest.fixture
def read(tmp_path):
    """Saves values with these labels, and reads them back."""

    def read(values, labels, stimuli, **options):
        table = pd.DataFrame(values, columns=list("ABCDEF"))
        pd.concat([pd.DataFrame(labels).reset_index(drop=True), table], axis=1).to_csv(
            tmp_path / "P.csv", index=False
        )
        return read_brain(tmp_path / "P.csv", stimuli, **options)["P"]

    return read


@pytest.mark.parametrize("column", ["stim_file", "shown", "Bild"])
@pytest.mark.parametrize("spelling", ["{}", "audio/{}.wav", "C:\\exp\\{}.WAV", " {} "])
def test_any_column_that_names_the_stimuli_is_the_key(read, values, stimuli, column, spelling):
    labels = {"trial": range(1, 25), column: [spelling.format(name.upper()) for name in stimuli.index[ORDER]]}

    assert_array_equal(read(values[ORDER], labels, stimuli), values)


def test_a_column_of_the_stimuli_may_be_the_key_under_another_name(read, values, stimuli):
    stimuli["recording"] = [f"take_{7 * n}.wav" for n in range(24)]

    assert_array_equal(read(values[ORDER], {"audio": stimuli.recording.iloc[ORDER]}, stimuli), values)


@pytest.mark.parametrize("whole", [False, True])
def test_numbers_that_are_no_count_are_ids_under_any_name(read, values, stimuli, whole):
    stimuli.index = pd.Index([str(101 + 3 * n) for n in range(24)], name="stimulus")
    values = np.round(8 * values) if whole else values

    assert_array_equal(read(values[ORDER], {"trigger": stimuli.index[ORDER]}, stimuli), values)


@pytest.mark.parametrize(
    "labels",
    [
        {"stim_file": [f"audio/x{n}.wav" for n in range(24)]},
        {"shown": [f"other {n}" for n in range(24)]},
        {"stimulus": range(1, 25)},
        {"sentence_number": ORDER + 1},
        {"condition": ["a", "b"] * 12},
    ],
)
def test_labels_that_match_nothing_are_no_reason_to_go_by_position(read, values, stimuli, labels):
    with pytest.raises(
        InputError, match=rf'No row of .* matches a stimulus: "{next(iter(labels))}".*match="none"'
    ):
        read(values, labels, stimuli)
    assert_array_equal(read(values, labels, stimuli, match="none"), values)


@pytest.mark.parametrize("counter", ["trial", "TrialNumber", "presentation_order"])
def test_a_counter_is_never_a_key_by_its_values(read, values, numbered, counter):
    assert_array_equal(read(values, {counter: range(1, 25)}, numbered[::-1]), values)
    assert_array_equal(read(values, {counter: ORDER + 1, "sentence": numbered.text}, numbered), values)
    with pytest.raises(InputError, match=f'match="{counter}"'):
        read(values[ORDER], {counter: ORDER + 1}, numbered)
    assert_array_equal(read(values[ORDER], {counter: ORDER + 1}, numbered, match=counter), values)


def test_keys_that_disagree_are_refused_until_one_is_named(read, values, stimuli):
    labels = {"prime": stimuli.index, "target": stimuli.index[ORDER]}

    with pytest.raises(InputError, match=r'disagree: .* by "prime" and .* by "target".*`match`'):
        read(values[ORDER], labels, stimuli)
    assert_array_equal(read(values[ORDER], labels, stimuli, match="target"), values)


@pytest.mark.parametrize("missing", ["error", "drop"])
@pytest.mark.parametrize(("start", "advice"), [(0, "Add 1"), (2, "Take 1")])
@pytest.mark.parametrize("prefix", ["", "s"])
@pytest.mark.parametrize("with_texts", [False, True])
def test_ids_shifted_by_one_are_named(
    read, values, stimuli, numbered, missing, start, advice, prefix, with_texts
):
    labels = {"stimulus": [f"{prefix}{n + start}" for n in range(24)]}
    labels |= {"text": list(stimuli.text)} if with_texts else {}

    with pytest.raises(InputError, match=f"shifted by one.*{advice}"):
        read(values, labels, stimuli if prefix else numbered, missing=missing)


def test_further_or_missing_rows_are_no_shift(read, values, numbered):
    assert_array_equal(read(values, {"stimulus": range(1, 25)}, numbered[1:]), values[1:])
    assert_array_equal(read(values[1:], {"stimulus": range(2, 25)}, numbered, missing="drop")[1:], values[1:])


@pytest.mark.parametrize("column", ["text", "Sentence"])
@pytest.mark.parametrize("changed", [1, 24])
def test_equal_ids_with_other_texts_are_refused(read, values, stimuli, column, changed):
    texts = [f"Something else, {n}." for n in range(changed)] + list(stimuli.text[changed:])
    labels = {"stimulus": stimuli.index, column: texts}

    with pytest.raises(InputError, match=f"disagree on the text of {changed} rows.*ignore=.{column}"):
        read(values, labels, stimuli)
    assert_array_equal(read(values, labels, stimuli, ignore=column), values)


def test_a_critical_word_is_no_other_text(read, values, stimuli):
    assert_array_equal(read(values, {"stimulus": stimuli.index, "word": ["number"] * 24}, stimuli), values)


def test_vectors_of_other_texts_are_refused(tmp_path, read, values, stimuli):
    features = xr.DataArray(values[:, :3] ** 2, stimulus_coords(stimuli), ("stimulus", "unit"))
    edited = stimuli.assign(text=["A new first sentence.", *stimuli.text[1:]])
    save(features, tmp_path / "old.nc")
    stimuli.assign(a=values[:, 0]).to_csv(tmp_path / "old.csv")

    for name in ("old.nc", "old.csv"):
        with pytest.raises(InputError, match=r'For "s1".*vectors are of other texts'):
            read_features(tmp_path / name, edited)
    with pytest.raises(InputError, match="disagree on the text"):
        decode(read(values, {"stimulus": stimuli.index}, edited), features)


@pytest.fixture
def words():
    texts = ["the", "mole", "saw", "the", "crow", "and", "the", "otter"] * 3
    return pd.DataFrame({"word": texts, "item": np.arange(24) // 8 + 1, "zone": np.arange(24) % 8 + 1})


@pytest.mark.parametrize("shared", [["word", "item", "zone"], ["zone", "item"]])
def test_a_repeated_word_gets_its_own_occurrence(read, values, words, shared):
    assert_array_equal(read(values[ORDER], words[shared].iloc[ORDER], words), values)
    # One story alone, in which most words are unique.
    assert_array_equal(read(values[ORDER], words[shared].iloc[ORDER], words[9:13]), values[9:13])


def test_a_text_that_recurs_is_no_key(read, values, words):
    assert_array_equal(read(values, words[["word"]], words), values)
    with pytest.raises(InputError, match='same text, such as "the"'):
        read(values[ORDER], words[["word"]].iloc[ORDER], words)


def test_one_vector_serves_every_stimulus_with_its_text(tmp_path, words):
    types = pd.DataFrame({"word": words.word.unique()}).assign(
        length=lambda table: table.word.str.len() + 0.5
    )
    types.to_csv(tmp_path / "f.csv", index=False)

    assert_array_equal(read_features(tmp_path / "f.csv", words)[:, 0], words.word.str.len() + 0.5)


def test_places_counted_from_0_and_from_1_are_named(read, values, words):
    with pytest.raises(InputError, match=r'"zone".*shifted by one'):
        read(values, words[["item"]].assign(zone=words.zone - 1), words, missing="drop")


def test_natural_stories_meets_itself_in_another_order(tmp_path, real_data):
    path = real_data / "reading/natural-stories/wordinfo.tsv"
    header, *lines = path.read_text().splitlines(keepends=True)
    (tmp_path / "times.tsv").write_text("".join([header, *np.random.default_rng(0).permutation(lines)]))
    stimuli = read_stimuli(path)

    brain = read_brain(tmp_path / "times.tsv", stimuli, columns="meanItemRT")

    assert_array_equal(brain["times"][:, 0], stimuli.meanItemRT)
    assert set(brain.attrs["matched_by"]["times"].split(" and ")) == {"item", "zone"}


@pytest.mark.parametrize("version", ["v5", "v7.3"])
@pytest.mark.parametrize("depth", [0, 1, 3])
def test_labels_in_matlab_files_are_found_under_any_name_and_at_any_depth(
    tmp_path, save_v73, values, stimuli, version, depth
):
    cells = list(stimuli.index[ORDER]) if version == "v7.3" else stimuli.index[ORDER].to_numpy(dtype=object)
    variables = {"whatWasShown": cells, "tr": 2.0}
    for _ in range(depth):
        variables = {"design": variables}
    (savemat if version == "v5" else save_v73)(tmp_path / "P.mat", {"betas": values[ORDER], **variables})

    assert_array_equal(read_brain(tmp_path / "P.mat", stimuli)["P"], values)
    with pytest.raises(InputError, match=r'No row of .* "whatWasShown"'):
        read_brain(tmp_path / "P.mat", stimuli.set_axis("x" + stimuli.index))


def test_labels_in_arrays_of_records_are_found(tmp_path, values, stimuli):
    trials = np.array(
        [(name, 0.5 * n) for n, name in enumerate(stimuli.index[ORDER])], [("what", "O"), ("onset", "O")]
    )
    savemat(tmp_path / "P.mat", {"betas": values[ORDER], "trials": trials})
    np.savez(tmp_path / "Q.npz", betas=values[ORDER], trials=trials.astype([("what", "S4"), ("onset", "f8")]))

    for name in ("P.mat", "Q.npz"):
        assert_array_equal(read_brain(tmp_path / name, stimuli)[name[0]], values)


def test_labels_read_without_the_stimuli_still_decide_later(tmp_path, values, stimuli):
    files = [f"audio/{name}.wav" for name in stimuli.index[ORDER]]
    pd.DataFrame(values[ORDER]).assign(stim_file=files).to_csv(tmp_path / "P.csv", index=False)
    features = xr.DataArray(values[:, :3] * 2, stimulus_coords(stimuli), ("stimulus", "unit"))

    found, expected = (
        decode(brain, features, cv=4).scores for brain in (read_brain(tmp_path), {"P": values})
    )

    pd.testing.assert_frame_equal(found, expected)


def test_bare_features_have_no_order_where_the_participants_differ_in_theirs(tmp_path, responses, stimuli):
    for (name, values), order in zip(responses.items(), [ORDER, ORDER[::-1]], strict=True):
        pd.DataFrame(values, stimuli.index).iloc[order].to_csv(tmp_path / f"{name}.csv")

    with pytest.raises(InputError, match="in different orders"):
        decode(read_brain(tmp_path), np.random.default_rng(1).normal(size=(24, 3)), cv=4)
