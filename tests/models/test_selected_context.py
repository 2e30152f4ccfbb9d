"""Participants read whole passages, so a selection changes no stimulus's context or place."""

import numpy as np
import pandas as pd
import pytest

from arcuate import control_features, embed, finetune, read_features, read_stimuli, surprisal
from arcuate.data.selection import select_rows

PASSAGES = pd.DataFrame(
    {
        "stimulus": ["a1", "b1", "a2", "a3", "b2", "a4", "b3", "a5"],
        "text": [
            "Bees hum.",
            "Rain fell.",
            'Say "hi", café.',
            "They sting.",
            "It was cold.",
            "Run.",
            "We left.",
            "Ow.",
        ],
        "passage": list("abaababa"),
        "kind": ["filler", "target", "filler", "target", "filler", "target", "target", "filler"],
        "half": [1, 1, 1, 1, 2, 2, 2, 2],
    }
)
TARGETS = ["b1", "a3", "a4", "b3"]


@pytest.fixture
def path(tmp_path):
    PASSAGES.to_csv(tmp_path / "passages.csv", index=False)
    return tmp_path / "passages.csv"


@pytest.fixture
def model(tiny):
    return tiny("gpt2", "AutoModelForCausalLM")


@pytest.mark.parametrize("context", [1, 2, "all"])
def test_selected_stimuli_have_the_values_that_they_have_among_all(context, path, model):
    def values(stimuli):
        of_model = control_features(stimuli, ["untrained", "surprisal"], model, context=context)
        train = PASSAGES.rename(columns={"kind": "label"})
        tuned = finetune(model, "classify", train, stimuli=stimuli, context=context, steps=1, batch_size=2)
        return [embed(model, stimuli, context=context), *of_model.values(), tuned.features]

    for some, whole in zip(
        values(read_stimuli(path, where=["kind=target"])), values(read_stimuli(path)), strict=True
    ):
        np.testing.assert_allclose(some, whole.sel(stimulus=TARGETS), atol=1e-4)


def test_selections_compose_and_survive_a_file(path, model, tmp_path):
    once = read_stimuli(path, where=["kind=target", "half=2"])
    read_stimuli(path, where=["kind=target"]).to_csv(tmp_path / "targets.csv")
    twice = read_stimuli(tmp_path / "targets.csv", where=["half=2"])

    whole = surprisal(model, read_stimuli(path), context="all").sentences.set_index("stimulus").surprisal
    for stimuli in (once, twice):
        result = surprisal(model, stimuli, context="all")
        np.testing.assert_allclose(result.sentences.surprisal, whole[["a4", "b3"]], rtol=1e-5)
        assert "--where left out" in result.page().notes[0]
        assert control_features(stimuli, "position")["position"].values[:, 0].tolist() == [4, 3]


def test_the_place_follows_a_column_of_positions_in_a_shuffled_table(path):
    stimuli = read_stimuli(path).assign(position=[10, 10, 20, 30, 20, 40, 30, 50]).iloc[::-1]
    places = control_features(select_rows(stimuli, ["kind=target"]), "position")["position"]
    assert places.sel(stimulus=TARGETS).values[:, 0].tolist() == [1, 3, 4, 3]


def test_columns_are_added_only_where_something_came_before(path):
    assert list(read_stimuli(path, where=["passage=a"])) == list(read_stimuli(path))
    assert list(select_rows(PASSAGES, ["kind=target"])) == list(PASSAGES)  # a table of labels


def test_commands_and_studies_read_the_whole_passage(path, model, tmp_path, command):
    expected = embed(model, read_stimuli(path), context="all").sel(stimulus=TARGETS)
    options = ("--stimuli", path, "--model", model, "--context", "all", "--where", "kind=target")
    assert command("embed", *options, "--out", tmp_path / "f.nc").status == 0
    np.testing.assert_allclose(read_features(tmp_path / "f.nc"), expected, atol=1e-4)

    (tmp_path / "study.toml").write_text(
        f'[data]\nstimuli = "{path.name}"\nwhere = ["kind=target"]\n'
        f'[models.tiny]\nmodel = "{model.as_posix()}"\n[surprisal]\ncontext = "all"\n'
    )
    assert command("run", tmp_path / "study.toml", "--out", tmp_path / "out").status == 0
    whole = surprisal(model, read_stimuli(path), context="all").sentences.set_index("stimulus").surprisal
    saved = pd.read_csv(tmp_path / "out" / "surprisal" / "sentences.csv")
    np.testing.assert_allclose(saved.surprisal, whole[TARGETS], rtol=1e-5)
