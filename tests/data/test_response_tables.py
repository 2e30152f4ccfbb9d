import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from arcuate import InputError, read_brain, read_features, read_stimuli
from arcuate.data.formats import files

NAMES = list("ABCDEF")


def only(brain):
    (responses,) = brain.values()
    return responses


SAVERS = {
    "savetxt": lambda values, path: np.savetxt(path, values),
    "savetxt with a header": lambda values, path: np.savetxt(
        path, values, delimiter=",", header=",".join(NAMES)
    ),
    "savetxt with a comment": lambda values, path: np.savetxt(path, values, header="betas of run one"),
    "padded columns": lambda values, path: np.savetxt(path, values, fmt="%16.7e"),
    "pandas": lambda values, path: pd.DataFrame(values).to_csv(path),
    "header of numbers": lambda values, path: pd.DataFrame(values).to_csv(path, index=False),
    "header of voxel ids": lambda values, path: pd.DataFrame(values, columns=range(100, 700, 100)).to_csv(
        path
    ),
    "index without header": lambda values, path: pd.DataFrame(values).to_csv(path, header=False),
    "decimal commas": lambda values, path: pd.DataFrame(values, columns=NAMES).to_csv(
        path, sep=";", decimal=","
    ),
    "bare decimal commas": lambda values, path: pd.DataFrame(values).to_csv(
        path, sep=";", decimal=",", header=False, index=False
    ),
    "R's write.table": lambda values, path: pd.DataFrame(values, [*map(str, range(1, 25))], NAMES).to_csv(
        path, sep=" ", quoting=2, index_label=False
    ),
    "title and spacers": lambda values, path: path.write_text(
        "Betas, May,,,,\n,,,,,\n" + pd.DataFrame(values, columns=NAMES).to_csv(index=False) + ",,,,,\n\n"
    ),
}


@pytest.mark.parametrize("saver", SAVERS)
def test_a_matrix_reads_the_same_however_it_was_saved(tmp_path, stimuli, responses, saver):
    SAVERS[saver](responses["sub-01"], tmp_path / "m.csv")

    assert_array_equal(only(read_brain(tmp_path / "m.csv", stimuli)), responses["sub-01"])
    assert_array_equal(read_features(tmp_path / "m.csv"), responses["sub-01"])


@pytest.mark.parametrize("header", [True, False])
def test_row_names_are_ids(tmp_path, stimuli, responses, header, monkeypatch):
    monkeypatch.setattr(files, "CHUNK_CHARACTERS", 200)
    table = pd.DataFrame(responses["sub-01"], list(stimuli.index))
    table.sort_index().to_csv(tmp_path / "m.csv", header=header)

    assert_array_equal(only(read_brain(tmp_path / "m.csv", stimuli)), responses["sub-01"])


def test_shuffled_row_numbers_are_never_read_by_position(tmp_path, stimuli, responses):
    pd.DataFrame(responses["sub-01"])[::-1].to_csv(tmp_path / "m.csv")

    with pytest.raises(InputError, match="No row of"):
        read_brain(tmp_path / "m.csv", stimuli)


def test_an_empty_row_is_an_unseen_stimulus_when_the_count_says_so(tmp_path, stimuli, responses):
    values = responses["sub-01"]
    values[[0, 5]], values[7, 2] = np.nan, np.nan
    pd.DataFrame(values).to_csv(tmp_path / "m.csv", index=False)

    assert_array_equal(only(read_brain(tmp_path / "m.csv", stimuli)), values)


@pytest.fixture
def wide(stimuli, responses):
    return stimuli.join(pd.DataFrame(responses["sub-01"], stimuli.index, NAMES))


def test_design_columns_are_not_responses_and_that_is_said(tmp_path, wide):
    wide.assign(row=range(24), position_in_passage=1, topic="music").to_csv(tmp_path / "m.csv")

    brain = read_brain(tmp_path / "m.csv")

    assert list(only(brain).voxel) == NAMES
    assert brain.stimuli.passage.tolist() == wide.passage.tolist()
    assert 'Set aside: "passage", "row", "position_in_passage", "topic"' in " ".join(
        brain.attrs["account"]
    ).replace('"text", ', "")


def test_an_unknown_count_is_not_silently_a_response(tmp_path, wide):
    wide.assign(letters=np.arange(24) % 5).to_csv(tmp_path / "m.csv")

    with pytest.raises(InputError, match='"letters" may be counts or codes'):
        read_brain(tmp_path / "m.csv")
    assert list(only(read_brain(tmp_path / "m.csv", columns=["[a-c]", "F"])).region) == list("ABCF")
    with pytest.raises(InputError, match='columns "G" fits no column'):
        read_brain(tmp_path / "m.csv", columns=["G"])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("a,b\n1.5,2.5\n1.5,oops\n1.5,2.5\n", 'line 3, column "b": "oops" is not a number'),
        ("a;b\n1.5;2.5\n1,500;2.5\n", 'line 3, column "a": "1,500" has a comma'),
        ("a,b,c\n1.5,2.5,1.5\n1.5,2.5,1.5\n1.5,2", "line 4: 2 cells"),
        ("a;b\n1,246;870\n2,500;13\n", '"1,246" has a comma that may mark thousands'),
        ("id,lobe,a\nx,front,1.5\nx,back,2.5\n", 'differ in "lobe"'),
        ("a,b\n", "no rows"),
        ("a,a\n1.5,2.5\n", 'more than one column named "a"'),
        ("text,passage\nOne,1\nTwo,1\n", "no columns of numbers"),
        ("id,a\nx,1.5\ny,1.5\nz,1.5\nx,2.5\n", 'more than one row for "x"'),
        ("id,a\nx,1.5\n,2.5\n", "no id in row 2"),
    ],
)
def test_bad_tables_are_refused_with_the_place(write, content, message):
    with pytest.raises(InputError, match=message):
        only(read_brain(write("m.csv", content)))


def test_every_participant_is_checked_before_any_is_read(tmp_path, stimuli, wide):
    wide.to_csv(tmp_path / "P1.csv")
    wide.drop(index="s17").to_csv(tmp_path / "P2.csv")
    (tmp_path / "README.txt").write_text("About these files.")

    with pytest.raises(InputError, match=r'P2.csv has no row for 1 of the 24 stimuli \(the first is "s17"'):
        read_brain(tmp_path, stimuli)
    brain = read_brain(tmp_path, stimuli, missing="drop")
    assert list(brain) == ["P1", "P2"]
    assert brain["P2"].isnull().all("voxel").values.tolist() == list(stimuli.index == "s17")


def test_repetitions_are_centred_in_their_runs_then_averaged_and_kept(tmp_path, stimuli):
    rng = np.random.default_rng(1)
    trials = pd.DataFrame({"stimulus": [*rng.permutation(stimuli.index), *stimuli.index[:20]]})
    trials["run"] = np.arange(44) // 11 + 1
    trials[NAMES] = rng.normal(size=(44, 6)) + 100 * trials[["run"]].to_numpy()
    trials.to_csv(tmp_path / "P1.csv", index=False)
    centred = trials[NAMES] - trials.groupby("run")[NAMES].transform("mean")

    brain = read_brain(tmp_path / "P1.csv", stimuli)

    assert_allclose(brain["P1"], centred.groupby(trials.stimulus).mean().loc[stimuli.index], atol=1e-10)
    runs = trials.groupby("stimulus").run.agg(lambda runs: "+".join(map(str, sorted(set(runs)))))
    assert list(brain["P1"].run) == runs[stimuli.index].tolist()
    kept = brain.presentations("P1")
    assert kept.sizes["presentation"] == 44
    assert_allclose(kept[kept.stimulus == "s3"], centred[trials.stimulus == "s3"], atol=1e-10)


@pytest.fixture
def long(stimuli, responses):
    """In the layout of Tuckute et al.'s own file."""
    frames = {name: pd.DataFrame(values, stimuli.index, NAMES) for name, values in responses.items()}
    table = (
        pd.concat(frames, names=["target_UID"]).rename_axis(columns="roi").stack().rename("response_target")
    )
    table = table.reset_index().join(stimuli, on="stimulus").assign(cond="B", rating=0.5)
    return table.rename(columns={"stimulus": "item_id", "text": "sentence"})


def test_a_long_table_gives_its_participants_stimuli_and_regions(tmp_path, stimuli, responses, long):
    long.to_csv(tmp_path / "long.csv")
    long.loc[0, "roi"], long.loc[1, "target_UID"] = "a", "Sub-01"
    long.sample(frac=1, random_state=0).to_csv(tmp_path / "shuffled.csv")

    assert read_brain(tmp_path / "long.csv").stimuli[["text", "passage"]].equals(stimuli)
    brain = read_brain(tmp_path / "shuffled.csv", stimuli)
    for name, values in responses.items():
        assert_array_equal(brain[name].sortby("region"), values)


def test_a_long_table_averages_repetitions_but_not_what_a_column_tells_apart(tmp_path, responses, long):
    path = tmp_path / "long.csv"
    again = long.assign(response_target=long.response_target + 2)
    pd.concat([long, again]).to_csv(path, index=False)
    assert_array_equal(read_brain(path)["sub-02"], responses["sub-02"] + 1)

    pd.concat([long.assign(task="reading"), again.assign(task="listening")]).to_csv(path, index=False)
    with pytest.raises(InputError, match='differ in "task"'):
        read_brain(path)
    pd.concat([long, again[:1]]).to_csv(path, index=False)
    with pytest.raises(InputError, match='more than one row for "s1" at "A"'):
        read_brain(path)


def test_the_real_files_load_as_they_are(real_data):
    folder = real_data / "brain/pereira-words"
    words = read_stimuli(folder / "stimuli_180concepts.txt")
    brain = read_brain(folder / "responses", words)
    glove = read_features(folder / "vectors_180concepts.GV42B300.txt", words)
    tuckute = real_data / "brain/tuckute-regions/bold_response_LH.csv"
    regions, table = read_brain(tuckute), pd.read_csv(tuckute, index_col="item_id")

    assert len(brain) == 10
    assert_array_equal(brain["M07"], np.loadtxt(folder / "responses/M07.csv", delimiter=",", skiprows=1))
    assert_array_equal(glove, np.loadtxt(folder / "vectors_180concepts.GV42B300.txt"))
    assert glove.model == "vectors_180concepts.GV42B300"
    assert regions.stimuli.text.to_dict() == table.sentence.to_dict()
    assert_allclose(only(regions), table.drop(columns="sentence"))


def test_rows_that_say_what_they_are_in_other_words_are_not_read_by_position(tmp_path, stimuli, wide):
    stimuli = stimuli.assign(position=np.arange(24) % 3)
    table = wide.assign(position=stimuli.position, shown=stimuli.index)[::-1]
    for labels in (["passage", "position"], ["shown"]):
        table[[*NAMES, *labels]].to_csv(tmp_path / "m.csv", index=False)
        assert_array_equal(only(read_brain(tmp_path / "m.csv", stimuli)), wide[NAMES])

    table[[*NAMES, "passage"]].to_csv(tmp_path / "m.csv", index=False)
    with pytest.raises(InputError, match='another order than the stimuli: they differ in "passage"'):
        read_brain(tmp_path / "m.csv", stimuli)


@pytest.mark.parametrize("names", [["sub-01", "sub-02"], ["betas", "t"]])
def test_a_workbooks_other_sheets_are_not_lost(tmp_path, responses, names):
    with pd.ExcelWriter(tmp_path / "all.xlsx") as book:
        pd.DataFrame({"Notes": ["One sheet each."]}).to_excel(book, sheet_name="notes", index=False)
        for name, values in zip(names, responses.values(), strict=True):
            pd.DataFrame(values).to_excel(book, sheet_name=name)

    if names[1] == "t":
        with pytest.raises(InputError, match="several candidates"):
            read_brain(tmp_path / "all.xlsx")
    brain = read_brain(tmp_path / "all.xlsx", variable="*" if names[1] == "t" else None)
    assert list(brain) == names
    assert_array_equal(brain[names[1]], responses["sub-02"])


@pytest.mark.parametrize("header", [True, False])
def test_one_column_of_decimal_commas_is_not_two_of_whole_numbers(tmp_path, header):
    pd.DataFrame({"IFG": [1.5, -0.25, 3.05]}).to_csv(
        tmp_path / "m.csv", sep=";", decimal=",", index=False, header=header
    )

    assert only(read_brain(tmp_path / "m.csv")).values.tolist() == [[1.5], [-0.25], [3.05]]


def test_row_numbers_that_may_be_ids_in_another_order_are_refused(tmp_path, stimuli, responses):
    pd.DataFrame(responses["sub-01"]).to_csv(tmp_path / "m.csv")
    numbered = stimuli.set_axis(pd.Index(map(str, range(24)), name="stimulus"))

    assert_array_equal(only(read_brain(tmp_path / "m.csv", numbered)), responses["sub-01"])
    with pytest.raises(InputError, match="may hold ids"):
        read_brain(tmp_path / "m.csv", numbered[::-1])


def test_a_table_with_a_column_per_stimulus_is_turned_when_asked(tmp_path, stimuli, wide):
    wide[NAMES][::-1].T.rename_axis("roi").to_csv(tmp_path / "m.csv")

    with pytest.raises(InputError, match="transpose=True"):
        read_brain(tmp_path / "m.csv", stimuli)
    responses = only(read_brain(tmp_path / "m.csv", stimuli, transpose=True))
    assert_array_equal(responses, wide[NAMES])
    assert list(responses.region) == NAMES
