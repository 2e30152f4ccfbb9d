import unicodedata

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st

from arcuate import InputError
from arcuate.data.brain import as_brain
from arcuate.data.labelled import as_labelled, stimuli_of, stimulus_coords
from arcuate.data.matching import align
from arcuate.data.stimuli import as_stimuli


def counting(stimuli):
    """An array whose value in each row is the row's number."""
    values = np.arange(len(stimuli), dtype=float)[:, None]
    return xr.DataArray(values, stimulus_coords(stimuli), ("stimulus", "unit"))


def rows(array, stimuli, **options):
    return align(array, stimuli, name="x", **options).values[:, 0].tolist()


@given(st.permutations(range(12)), st.booleans())
def test_rows_meet_their_stimuli_in_any_order(order, with_ids):
    table = pd.DataFrame({"text": [f"text {n}" for n in range(12)], "id": [f"s{n}" for n in range(12)]})
    table = table if with_ids else table[["text"]]

    assert rows(counting(as_stimuli(table)), as_stimuli(table.iloc[order])) == order


def test_matching_by_text_ignores_quotes_spaces_and_unicode_form():
    typed = ["“Café” isn’t  open", "Next"]
    stored = as_stimuli(["Next", unicodedata.normalize("NFD", '"Café" isn\'t open')])

    assert rows(counting(stored), as_stimuli(typed)) == [1, 0]


def test_copies_of_a_text_keep_their_own_rows_after_a_selection():
    stimuli = as_stimuli(["same", "other", "same"])

    assert rows(counting(stimuli), stimuli[1:]) == [1, 2]


def test_letter_case_makes_another_text_for_features_but_not_for_responses(stimuli):
    capitals = stimuli.assign(text=stimuli.text.str.upper())[::-1]

    assert rows(counting(stimuli).rename(unit="voxel"), capitals)[0] == 23
    with pytest.raises(InputError, match="vectors are of other texts"):
        rows(counting(stimuli), capitals)


def test_ids_that_contradict_the_texts_are_refused(stimuli):
    with pytest.raises(InputError, match="disagree"):
        rows(counting(stimuli), stimuli.set_axis(stimuli.index[::-1]))


def test_missing_and_doubled_ids_are_named(stimuli):
    with pytest.raises(InputError, match=r'no row for 2 of the 24 stimuli \(the first is "s23"\)'):
        rows(counting(stimuli[:22]), stimuli)
    with pytest.raises(InputError, match='more than one row for "s2"'):
        rows(counting(stimuli.iloc[[0, 1, 1]]), stimuli)


def test_dropping_gives_nan_and_leaves_the_input_alone(stimuli):
    array = counting(stimuli[1:])

    np.testing.assert_array_equal(rows(array, stimuli, missing="drop"), [np.nan, *range(23)])
    assert np.isfinite(array).all()


def test_unlabelled_rows_go_by_position_without_a_copy(stimuli):
    values = np.ones((24, 2))

    assert np.shares_memory(align(as_labelled(values, "unit"), stimuli, name="x").values, values)
    with pytest.raises(InputError, match="23 rows, but there are 24 stimuli"):
        rows(as_labelled(values[1:], "unit"), stimuli)


def test_labels_that_match_nothing_never_fall_back_to_position(stimuli):
    with pytest.raises(InputError, match="No row of x matches"):
        rows(counting(stimuli).drop_vars("text"), as_stimuli(list("abcdefghijklmnopqrstuvwx")))


def test_a_column_named_like_a_dimension_rides_along_unharmed(stimuli):
    table = stimuli.assign(layer=3, run="a")
    array = xr.DataArray(np.ones((2, 24, 1)), {"layer": [0, 1]}, ("layer", "stimulus", "unit"))

    aligned = align(array, table, name="x")

    assert aligned.layer.values.tolist() == [0, 1]
    assert stimuli_of(aligned).to_dict() == table.to_dict()


def test_frames_and_mappings_become_brains(stimuli, responses):
    frame = pd.DataFrame(responses["sub-01"]).assign(Sentence=stimuli.text.to_numpy())

    assert as_brain(frame).stimuli.text.tolist() == stimuli.text.tolist()
    np.testing.assert_array_equal(as_brain(responses)["sub-02"], responses["sub-02"])
    with pytest.raises(InputError, match="other than numbers"):
        as_brain(frame.assign(topic="music"))
