"""Rows of one stimulus are averaged only where they are repetitions."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from arcuate import InputError, read_brain


def crossed(stimuli, column, levels):
    rng = np.random.default_rng(0)
    cells = pd.MultiIndex.from_product([stimuli.index, levels], names=["stimulus", column]).to_frame(
        index=False
    )
    return cells.assign(IFG=rng.normal(size=len(cells)), MFG=rng.normal(size=len(cells)))


def as_saved(table, layout, folder):
    labels = list(table.columns.drop(["IFG", "MFG"]))
    if layout == "npz":
        np.savez(
            folder / "P.npz",
            data=table[["IFG", "MFG"]],
            **{name: np.array(list(table[name])) for name in labels},
        )
    else:
        (table if layout == "wide" else table.melt(labels, var_name="electrode")).to_csv(
            folder / "P.csv", index=False
        )
    return folder


@pytest.mark.parametrize("layout", ["wide", "long", "npz"])
@pytest.mark.parametrize(
    ("column", "levels"),
    [("time", [-100, 0, 100, 200]), ("t", [0.05, 0.15, 0.25]), ("band", ["alpha", "gamma"])],
)
@pytest.mark.parametrize("design", ["whole", "with gaps", "in two runs"])
def test_a_column_that_is_crossed_with_the_stimuli_is_never_averaged(
    tmp_path, stimuli, layout, column, levels, design
):
    table = crossed(stimuli, column, levels)
    if design == "with gaps":
        table = table.sample(frac=0.85, random_state=0).sort_index()
    if design == "in two runs":
        table = pd.concat([table.assign(run=1), table.assign(run=2, IFG=table.IFG[::-1].to_numpy())])

    folder = as_saved(table, layout, tmp_path)

    if column == "time" and layout != "npz":
        assert list(read_brain(folder, stimuli, missing="drop")["P"].lag) == levels
    else:
        with pytest.raises(InputError, match=f'"{column}"'):
            read_brain(folder, stimuli, missing="drop")


@pytest.mark.parametrize("layout", ["wide", "long", "npz"])
@pytest.mark.parametrize("column", ["session", "repetition", "Block", "trial"])
def test_repetitions_with_their_own_onsets_and_answers_are_averaged(tmp_path, stimuli, layout, column):
    rng = np.random.default_rng(1)
    table = crossed(stimuli, column, [1, 2, 3])
    table = table.assign(onset=rng.permutation(72) * 2.5, answer=rng.choice(["yes", "no"], 72))

    found = read_brain(as_saved(table, layout, tmp_path), stimuli)["P"]

    assert_allclose(found, table.groupby("stimulus", sort=False)[["IFG", "MFG"]].mean())


def test_a_column_may_be_named_as_the_repetition(tmp_path, stimuli):
    table = crossed(stimuli, "round", ["first", "second"])
    as_saved(table, "wide", tmp_path)

    with pytest.raises(InputError, match="repetition_column"):
        read_brain(tmp_path, stimuli)
    found = read_brain(tmp_path, stimuli, repetition_column="round")["P"]
    assert_allclose(found, table.groupby("stimulus", sort=False)[["IFG", "MFG"]].mean())


def test_rows_that_were_pasted_twice_are_no_repetitions(tmp_path, stimuli):
    table = crossed(stimuli, "task", ["reading"])

    with pytest.raises(InputError, match="copies of each other"):
        read_brain(as_saved(pd.concat([table, table]), "wide", tmp_path), stimuli)["P"]


def test_the_words_of_a_text_are_not_repetitions_of_each_other(tmp_path):
    words = [
        "the",
        "mole",
        "saw",
        "the",
        "crow",
        "and",
        "the",
        "otter",
        "saw",
        "a",
        "barn",
        "by",
        "the",
        "river",
    ]
    pd.DataFrame({"word": words, "onset": np.arange(14) / 2, "N400": np.arange(14) + 0.5}).to_csv(
        tmp_path / "P.csv"
    )

    brain = read_brain(tmp_path)

    assert list(brain.stimuli.text) == words
    assert_array_equal(brain["P"][:, 0], np.arange(14) + 0.5)


def test_the_order_of_presentation_follows_runs_and_onsets(tmp_path, stimuli):
    turn = np.random.default_rng(2).permutation(24)
    table = crossed(stimuli, "task", ["reading"]).assign(
        scan=[f"run-{9 + n // 12}" for n in turn], onset=turn % 12 * 4.5
    )
    table.loc[3, "IFG"] = np.nan
    as_saved(table, "wide", tmp_path)

    centred, plain = (
        read_brain(tmp_path, stimuli, run_column="scan", centre_runs=flag) for flag in (True, False)
    )

    assert_array_equal(centred["P"].presented, turn)
    assert_array_equal(plain["P"], table[["IFG", "MFG"]])
    assert_allclose(
        centred["P"], table[["IFG", "MFG"]] - table.groupby("scan")[["IFG", "MFG"]].transform("mean")
    )
    assert (centred.attrs["centred_runs"], plain.attrs["centred_runs"]) == (True, False)
