"""Every file is used, refused or accounted for."""

import json
import struct

import nibabel
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.io import savemat

import arcuate
from arcuate import InputError, read_brain, read_stimuli
from arcuate.data.formats import sources
from arcuate.data.formats.tables import read_table
from arcuate.data.writing import write_table


@pytest.fixture
def put(tmp_path, stimuli):
    rng = np.random.default_rng(0)

    def put(*names, columns="ABCDEF"):
        for name in names:
            (path := tmp_path / "r" / name).parent.mkdir(parents=True, exist_ok=True)
            values = rng.normal(size=(24, len(columns)))
            if path.suffix == ".npy":
                np.save(path, values)
            else:
                pd.DataFrame(values, stimuli.index, list(columns)).to_csv(path)
        return tmp_path / "r"

    return put


@pytest.mark.parametrize(
    ("people", "stray", "columns", "pattern"),
    [
        ("sub-0{}/betas.csv", "ratings.csv", ["rt", "rating"], "sub-*/betas.csv"),
        ("responses/M0{}.csv", "glove.npy", range(9), "responses/M*.csv"),
        ("P{}.csv", "ratings.csv", ["rt", "rating"], "P*.csv"),
        ("P{}.csv", "ratings_2024.csv", ["rt", "rating"], "P*.csv"),
        ("P{}.csv", "group_mean.csv", "ABCDEF", "P*.csv"),
        ("P{}.npy", "glove.npy", range(9), "P*.npy"),
        ("P{}/betas.csv", "derivatives/motion.csv", ["x", "y"], "P*/betas.csv"),
    ],
)
def test_a_folder_with_two_readings_is_refused_with_both(put, stimuli, people, stray, columns, pattern):
    put(*map(people.format, "123"))
    folder = put(stray, columns=columns)

    with pytest.raises(InputError, match="could be read in two ways") as refusal:
        read_brain(folder, stimuli)

    assert all(
        part in str(refusal.value) for part in (stray, people.format(1), f"'{folder.as_posix()}/{pattern}'")
    )
    assert len(read_brain(folder / pattern, stimuli)) == 3


@pytest.mark.parametrize(
    "names", [["P1.csv", "P1 - Copy.csv"], ["P1.csv", "P1_old.csv"], ["P1_run1.csv", "P1_run2.csv"]]
)
def test_two_files_of_one_person_are_not_two_people(put, stimuli, names):
    with pytest.raises(InputError, match="seem to be of the same participant"):
        read_brain(put(*names, "P2.csv"), stimuli)


@pytest.mark.parametrize(
    "names",
    [["P1.csv", "P10.csv", "P1a.csv"], ["ann.csv", "bo.csv", "cy.csv"], ["exp2_P1_ab.csv", "exp2_P2_cd.csv"]],
)
def test_ordinary_names_are_participants(put, stimuli, names):
    assert len(read_brain(put(*names), stimuli)) == len(names)


def test_a_participant_in_a_format_that_is_not_read_is_not_passed_over(put, stimuli):
    with pytest.raises(InputError, match=r'P3.h5 .* no responses of "P3"'):
        read_brain(put("P1.csv", "P2.csv", "P3.h5"), stimuli)


def test_files_that_are_not_used_are_named(put, stimuli):
    folder = put("P1.csv", "P2.csv", "P1.json", "participants.tsv")
    stimuli.to_csv(folder / "sentences.csv")

    brain = read_brain(folder, folder / "sentences.csv")

    assert list(brain) == ["P1", "P2"]
    assert 'Files not used (2): "P1.json", "participants.tsv".' in brain.attrs["account"]


def test_a_table_is_read_once_unless_there_is_too_much_to_keep(put, stimuli, monkeypatch):
    folder = put("P1.csv", "P2.csv")
    monkeypatch.setattr(sources, "KEPT_TABLES_BYTES", (folder / "P1.csv").stat().st_size)
    brain = read_brain(folder, stimuli)
    before = dict(brain)

    put("P1.csv", "P2.csv")

    assert brain["P1"].equals(before["P1"])
    assert not brain["P2"].equals(before["P2"])


@pytest.mark.parametrize("analysis", ["decode", "encode", "rsa"])
def test_a_copy_of_a_participant_or_of_the_features_is_refused(put, stimuli, analysis):
    folder = put("P1.csv", "P2.csv")
    first, second = (pd.read_csv(folder / name, index_col=0) for name in ("P1.csv", "P2.csv"))

    def run(features):
        return getattr(arcuate, analysis)(brain=read_brain(folder, stimuli), features=features)

    with pytest.raises(InputError, match='"P2" are the features'):
        run(second.to_numpy(dtype="float32"))
    first[::-1].round(4).to_csv(folder / "P3.csv")
    with pytest.raises(InputError, match='"P1" and "P3" have identical responses'):
        run(second.to_numpy()[:, :4] ** 2)


def test_pereiras_folder_one_level_too_high_is_refused(real_data):
    folder = real_data / "brain/pereira-words"

    with pytest.raises(InputError, match=r"two ways.*vectors_180concepts.*responses/"):
        read_brain(folder, folder / "stimuli_180concepts.txt")


TEXTGRID = 'File type = "ooTextFile"\nObject class = "TextGrid"\n\nxmin = 0\n'
PAIRS = '{"sentence_good": "Moles dig.", "sentence_bad": "Moles digs."}\n'


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.TextGrid", TEXTGRID),
        ("a.txt", TEXTGRID),
        ("a.jsonl", PAIRS.replace("sentence_", "version_") * 2),
        ("a.txt", PAIRS * 2),
        ("a.json", json.dumps({"items": [{"text": "One."}]}, indent=2)),
        ("a.json", json.dumps(["One.", "Two."], indent=2)),
        ("a.srt", "1\n00:00:01,000 --> 00:00:02,000\nOne.\n"),
        ("a.conllu", "# text = One\n1\tOne\n"),
    ],
)
def test_markup_is_never_lines_of_text(write, name, content):
    with pytest.raises(InputError, match=name):
        read_stimuli(write(name, content))


def test_json_records_are_a_table(write):
    records = [
        {"id": 7, "sentence": "One.", "passage": 1, "tags": []},
        {"id": 8, "sentence": "Two.", "passage": 1},
    ]

    for path in (
        write("a.json", json.dumps(records, indent=2)),
        write("a.jsonl", "\n".join(map(json.dumps, records))),
    ):
        assert read_stimuli(path).to_dict() == {
            "text": {"7": "One.", "8": "Two."},
            "passage": {"7": 1, "8": 1},
        }


def save_betas(folder, regressors, suffix):
    """An image for each regressor, which holds its number, with SPM's description and its other files."""
    folder.mkdir(parents=True)
    for number, regressor in enumerate([*regressors, None], start=1):
        image = (nibabel.Nifti1Pair if suffix == ".img" else nibabel.Nifti1Image)(
            np.full((2, 2, 2), number + 0.5), np.eye(4)
        )
        image.header["descrip"] = f"spm_spm:beta ({number:04}) - {regressor}" if regressor else "Contrast 1"
        image.to_filename(folder / f"{f'beta_{number:04}' if regressor else 'con_0001'}{suffix}")
    savemat(folder / "SPM.mat", {"SPM": {"xX": {"X": np.ones((9, 4))}}})
    np.savetxt(folder / "rp_bold.txt", np.ones((9, 6)))


@pytest.mark.parametrize("suffix", [".nii", ".img"])
@pytest.mark.parametrize("events", [None, ["s2", "s3", "s1"]], ids=["alone", "events in another order"])
def test_spms_betas_are_known_by_their_regressors(tmp_path, stimuli, suffix, events):
    regressors = [f"{name}*bf({basis})" for name in ("s3", "s1", "s2") for basis in (1, 2)]
    regressors += ["s2xrt^1*bf(1)", "R1", "R2", "constant"]
    save_betas(tmp_path / "sub-01", [f"Sn(1) {name}" for name in regressors], suffix)
    if events:
        pd.DataFrame({"onset": [0, 8, 16], "trial_type": events}).to_csv(
            tmp_path / "sub-01/sub-01_events.tsv", sep="\t"
        )

    assert_array_equal(read_brain(tmp_path, stimuli[:3])["sub-01"][:, 0], [3.5, 5.5, 1.5])
    assert_array_equal(read_brain(tmp_path)["sub-01"].sortby("stimulus")[:, 0], [3.5, 5.5, 1.5])


def test_spms_sessions_are_runs_and_unnamed_betas_follow_the_trial_table(tmp_path, stimuli):
    regressors = [f"Sn({run}) {name}" for run in (1, 2) for name in ("trial1*bf(1)", "trial2*bf(1)", "R1")]
    save_betas(tmp_path / "sub-01", regressors, ".nii")
    pd.DataFrame({"stimulus": ["s2", "s1", "s3", "s4"]}).to_csv(tmp_path / "sub-01/trials.csv")

    found = read_brain(tmp_path, stimuli[:4])["sub-01"]

    assert_allclose(found[:, 0], [0.5, -0.5, -0.5, 0.5])
    assert list(found.run) == ["1", "1", "2", "2"]


def matlab_object(name, kind):
    """What MATLAB writes for a variable of one of its newer classes."""

    def element(code, data):
        return struct.pack("<II", code, len(data)) + data + bytes(-len(data) % 8)

    def matrix(flags, *parts):
        return element(14, element(6, struct.pack("<II", flags, 0)) + b"".join(parts))

    handle = matrix(13, element(5, struct.pack("<ii", 2, 1)), element(1, b""), element(6, bytes(8)))
    return matrix(17, *(element(1, word.encode()) for word in (name, "MCOS", kind)), handle)


@pytest.mark.parametrize(
    ("name", "kind"), [("scanned", "datetime"), ("subject", "string"), ("shown", "string"), ("T", "table")]
)
def test_a_matrix_beside_matlabs_objects_is_read_unless_they_may_be_its_labels(
    tmp_path, stimuli, responses, name, kind
):
    path, values = tmp_path / "P.mat", responses["sub-01"]
    savemat(path, {"betas": values})
    content = path.read_bytes()
    path.write_bytes(content[:128] + matlab_object(name, kind) + content[128:])
    may_be_labels = name in ("shown", "T")

    if may_be_labels:
        with pytest.raises(InputError, match=f'"{name}".*cellstr'):
            read_brain(path, stimuli)
    assert_array_equal(read_brain(path, stimuli, match=["none"] * may_be_labels)["P"], values)


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        (
            'index\tname\tcolor\n0\t"Unknown"\t#000\n1\t"Left-Front"\t#123\n2\t"Right-Front"\t#456\n',
            ["Left-Front", "Right-Front"],
        ),
        ("index\tname\n1\tFront\n2\tFront\n", ["Front (1)", "Front (2)"]),
        ("index\tname\themisphere\n1\tFront\tL\n2\tFront\tR\n", ["L Front", "R Front"]),
        ('1 "Front lobe"\n2 "Front lobe"\n', ["Front lobe (1)", "Front lobe (2)"]),
    ],
)
def test_an_atlas_names_each_value_apart_and_without_quotes(tmp_path, write, names, expected):
    nibabel.Nifti1Image(np.arange(8.0).reshape(2, 1, 1, 4) + 1, np.eye(4)).to_filename(tmp_path / "P.nii")
    nibabel.Nifti1Image(np.array([1, 2], "i2").reshape(2, 1, 1), np.eye(4)).to_filename(
        tmp_path / "atlas.nii"
    )

    brain = read_brain(
        tmp_path / "P.nii", atlas=tmp_path / "atlas.nii", atlas_labels=write("names.tsv", names)
    )

    assert list(brain["P"].region) == expected


def test_a_written_table_is_read_back_as_typed(tmp_path, write):
    typed = ["-animate", "+animate", "=A1", "'-quoted", "'tis", "@home"]
    write_table(pd.DataFrame({"model": "gpt2", "-condition": typed}), tmp_path / "t.csv")

    assert list(read_table(tmp_path / "t.csv")["-condition"]) == typed
    assert list(read_stimuli(write("s.csv", "text\n'-quoted\n")).text) == ["'-quoted"]
