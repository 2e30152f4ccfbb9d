"""On small files in the layouts of the official release."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy.io import savemat

from arcuate import InputError, read_brain, read_stimuli

TEXTS = [f"Sentence {n} is here." for n in range(12)]
MATRIX = np.arange(12 * 7).reshape(12, 7) + 0.5
PLACES = np.arange(21).reshape(7, 3) + 1


def release(layout, matrix=MATRIX):
    regions, voxels = ["LIFG", "LMFG"], [np.array([1, 2]), np.array([7])]
    meta = {"dimensions": np.array([30, 31, 32]), "colToCoord": PLACES}
    if layout == "data":
        meta |= {
            "atlases": ["MD", "languageLH"],
            "rois": [["MD1"], regions],
            "roiColumns": [[np.array([3, 4])], voxels],
        }
    else:
        meta |= {"roisAAL": regions, "roiColumnsAAL": voxels}
        meta |= {"roisGordon": ["G1", "G2"], "roiColumnsGordon": [np.array([5, 6]), np.array([1, 3])]}
    return {
        "examples_passagesentences" if layout == "data" else "examples": matrix,
        "examples_passages": matrix[:4],
        "keySentences": TEXTS,
        "keyPassages": ["bees", "bees", "owls", "piano"],
        "labelsPassageForEachSentence": np.repeat([1, 2, 3, 4], 3),
        "keyPassageCategory": ["music", "animals"],
        "labelsPassageCategory": np.array([2, 2, 2, 1]),
        "meta": meta,
    }


def as_cells(value):
    if isinstance(value, dict):
        return {name: as_cells(inner) for name, inner in value.items()}
    if not isinstance(value, list):
        return value
    cells = np.empty(len(value), dtype=object)
    for index, inner in enumerate(value):
        cells[index] = as_cells(inner)
    return cells


def save(path, variables, vectors="row"):
    path.parent.mkdir(parents=True, exist_ok=True)
    savemat(path, as_cells(variables), oned_as=vectors, do_compression=True)


@pytest.mark.parametrize("layout", ["data", "examples"])
@pytest.mark.parametrize("stored", ["row", "column", "v7.3"])
def test_sentences_passages_topics_regions_and_positions_come_from_the_file(
    tmp_path, save_v73, layout, stored
):
    path = tmp_path / "download/M02/M02" / f"{layout}_12sentences.mat"
    path.parent.mkdir(parents=True)
    save_v73(path, release(layout)) if stored == "v7.3" else save(path, release(layout), stored)

    brain = read_brain(tmp_path)

    responses = brain["M02"]
    assert_array_equal(responses, MATRIX)
    assert brain.stimuli.text.tolist() == read_stimuli(path).text.tolist() == TEXTS
    assert brain.stimuli.passage.tolist() == [1, 1, 1, 2, 2, 2, 3, 3, 3, 4, 4, 4]
    assert brain.stimuli.topic.tolist() == ["animals"] * 9 + ["music"] * 3
    assert list(responses.region) == ["LIFG", "LIFG", "", "", "", "", "LMFG"]
    assert_array_equal(np.c_[responses.i, responses.j, responses.k], PLACES - 1)
    assert responses.attrs["grid"] == (30, 31, 32)
    assert "Pereira" in brain.attrs["citation"]


def test_the_papers_file_is_read_unless_the_atlas_is_only_in_the_other(tmp_path):
    save(tmp_path / "P01/examples_12sentences.mat", release("examples"))
    save(tmp_path / "P01/data_12sentences.mat", release("data", -MATRIX))

    assert_array_equal(read_brain(tmp_path)["P01"], MATRIX)
    assert list(read_brain(tmp_path, atlas="gordon")["P01"].region) == ["G2", "", "G2", "", "G1", "G1", ""]
    assert list(read_brain(tmp_path, atlas="MD")["P01"].region) == ["", "", "MD1", "MD1", "", "", ""]
    with pytest.raises(InputError, match='Did you mean "languageLH"'):
        read_brain(tmp_path, atlas="language")


def test_one_experiment_is_read_at_a_time(tmp_path):
    save(tmp_path / "P01/data_12sentences.mat", release("data"))
    save(tmp_path / "M01/data_2concepts_pictures.mat", {"examples": MATRIX[:2], "keyConcept": ["art", "bag"]})

    with pytest.raises(
        InputError, match=r'"12sentences", "2concepts_pictures". Choose one with `experiment`'
    ):
        read_brain(tmp_path)
    assert read_brain(tmp_path, experiment="pictures").stimuli.text.tolist() == ["art", "bag"]
    assert_array_equal(read_brain(tmp_path, TEXTS[::-1])["P01"], MATRIX[::-1])


def test_an_index_of_zero_is_refused_and_not_wrapped_round(tmp_path):
    save(
        tmp_path / "P01/data_12sentences.mat",
        release("data") | {"labelsPassageCategory": np.array([0, 1, 1, 1])},
    )

    with pytest.raises(InputError, match="index outside 1 to 2"):
        read_brain(tmp_path)
