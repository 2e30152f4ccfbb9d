import errno
import os
import shutil
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import arcuate
from arcuate.study import features
from arcuate.study.cache import archive
from arcuate.study.cache.store import Cache, LostResultError

TINY = "google/bert_uncased_L-2_H-128_A-2"
DECODE = '[decode]\ncv = 4\ncontrols = "none"'
COMMAND = [
    "decode",
    "--stimuli",
    "stimuli.csv",
    "--brain",
    "responses",
    "--features",
    "good.npy",
    "--cv",
    "4",
]
KEY = "0" * 40


def test_tables_and_arrays_come_back_as_they_were():
    table = pd.DataFrame(
        {
            "layer": pd.array([1, None], dtype="Int64"),
            "model": pd.Categorical(["b", "b"], ["b", "a"]),
            "text": ["=A1", "007"],
            "mixed": np.array([True, "seven"], dtype=object),
            0: np.array([0.1, np.nan], np.float32),
        },
        index=pd.Index(["s1", "s2"], name="stimulus"),
    )
    array = xr.DataArray(
        np.eye(2), {"stimulus": np.array(["a", "b"], object), "layer": 3}, ("stimulus", "unit")
    )
    cache = Cache()
    cache.store(KEY, {"tables": [table, table[:0], pd.DataFrame(), table[["mixed"]]], (1, None): array})

    back = cache.load(KEY)
    for found, expected in zip(
        back["tables"], [table, table[:0], pd.DataFrame(), table[["mixed"]]], strict=True
    ):
        pd.testing.assert_frame_equal(found, expected, check_column_type=False)
    xr.testing.assert_identical(back[1, None], array)


def test_no_damaged_byte_gives_another_value():
    cache, value = Cache(), {"array": np.arange(6.0), "table": pd.DataFrame({"a": [1.5, 2.5]})}
    cache.store(KEY, value)
    whole, lost = cache.path(KEY).read_bytes(), 0
    for place in range(0, len(whole), 3):
        cache.path(KEY).write_bytes(whole[:place] + bytes([whole[place] ^ 0x11]) + whole[place + 1 :])
        try:
            back = cache.load(KEY)
        except LostResultError:
            lost += KEY not in cache
        else:
            assert (back["array"].tolist(), back["table"].a.tolist()) == ([0, 1, 2, 3, 4, 5], [1.5, 2.5])
    assert lost > len(whole) / 4


@pytest.mark.parametrize(
    "table", [DECODE, "[encode]\ncv = 4\nbeyond = 'controls'", "[rsa]"], ids=lambda t: t[:5]
)
def test_only_what_is_new_is_fitted(study, fitted, table, assert_same_tables):
    Path("responses/A.npy").rename("A.npy")
    arcuate.run(study(table))
    Path("A.npy").rename("responses/A.npy")
    arcuate.run(study(table))
    grown = arcuate.run(study(f'[models.words]\nmodel = "words.txt"\n{table}'))
    arcuate.run(study(f'{table}\nreference = "noisy"\nseed = 0'))
    arcuate.run(study(f"{table}\nseed = 1"))

    both, everyone = ["good", "noisy"], ["A", "B", "C"]
    assert fitted == [(["B", "C"], both), (["A"], both), (everyone, ["words"]), (everyone, both)]
    Cache().clear()
    (at_once,) = arcuate.run(study(f'[models.words]\nmodel = "words.txt"\n{table}')).results.values()
    assert_same_tables(*grown.results.values(), at_once, tolerance=1e-5)


def test_a_copy_that_is_added_later_is_refused(study):
    arcuate.run(study(DECODE))
    np.save("responses/D.npy", np.load("responses/A.npy").round(4))
    with pytest.raises(arcuate.StudyError, match='"A" and "D" have identical responses'):
        arcuate.run(study(DECODE))


def test_what_is_stale_or_old_can_be_dropped(study, command, cache_folder, fitted, monkeypatch):
    path = study(f'[models.words]\nmodel = "words.txt"\n{DECODE}')
    arcuate.run(path)
    current = set(cache_folder.glob("*.zip"))
    for name in [f"{KEY}.zip", f"arcuate.api.embedding-0123456789ab-{KEY}.zip", f"arcuate.gone-12-{KEY}.zip"]:
        (cache_folder / name).write_bytes(b"made by another version")

    assert "Removed: 3 results" in command("cache", "--stale").out
    assert set(cache_folder.glob("*.zip")) == current
    for file in current:
        os.utime(file, (0, time.time() - 10 * 86_400))
    assert "Removed: 0 results" in command("cache", "--older-than", 11).out
    arcuate.run(study(DECODE))
    command("cache", "--older-than", 9)
    assert {file.name.partition("-")[0] for file in current - set(cache_folder.glob("*.zip"))} >= {
        "arcuate.api.embedding"
    }
    arcuate.run(study(DECODE))
    assert len(fitted) == 1


def test_renamed_files_are_found_and_shown_by_their_new_names(lab, command, fitted, monkeypatch):
    assert command(*COMMAND, "--model", "words.txt").status == 0
    renamed = {
        "stimuli.csv": "s.csv",
        "responses": "r",
        "good.npy": "g.npy",
        "words.txt": "w.txt",
        "r/A.npy": "r/Z.npy",
    }
    for old, new in renamed.items():
        Path(old).rename(new)
    arguments = [renamed.get(word, word) for word in [*COMMAND, "--model", "words.txt"]]
    monkeypatch.setattr("arcuate.models.features.look_up", None)

    done = command(*arguments, "--out", "out")

    assert (done.status, len(fitted)) == (0, 1)
    scores = pd.read_csv("out/scores.csv").set_index(["participant", "model"])
    expected = arcuate.decode(np.load("r/Z.npy"), arcuate.read_features("g.npy", "s.csv"), cv=4)
    assert scores.mse["Z", "g"] == pytest.approx(expected.scores.mse.item())
    saved = done.out + Path("out/provenance.json").read_text()
    assert "w.txt: The vectors cover" in saved
    assert not any(old in saved for old in ("words.txt", "good.npy", "responses/", "A.npy"))


@pytest.mark.parametrize("file", ["responses/B.npy", "good.npy", "stimuli.csv", "words.txt"])
def test_an_edit_that_keeps_the_size_and_the_date_is_noticed(study, file, monkeypatch):
    monkeypatch.setattr("arcuate.study.cache.keys._WORTH_REMEMBERING_BYTES", 0)
    monkeypatch.setattr("arcuate.study.cache.keys._CLOCK_TICK_NS", 0)
    path = study(f'[models.words]\nmodel = "words.txt"\n{DECODE}')
    before, status = arcuate.run(path)["decode"].scores, Path(file).stat()
    if file.endswith(".npy"):
        np.save(file, np.load(file)[::-1])
    else:
        Path(file).write_text(
            Path(file).read_text().replace("cat", "CAT", 1).replace("dog", "cat", 1).replace("CAT", "dog")
        )
    os.utime(file, ns=(status.st_atime_ns, status.st_mtime_ns))

    after = arcuate.run(path)["decode"].scores
    Cache().clear()
    assert Path(file).stat().st_size == status.st_size
    assert not after.equals(before)
    pd.testing.assert_frame_equal(after, arcuate.run(path)["decode"].scores)


def test_new_weights_or_another_precision_are_recomputed_and_a_moved_model_is_not(lab, command, monkeypatch):
    from transformers import AutoModel, AutoTokenizer

    network = AutoModel.from_pretrained(TINY)
    AutoTokenizer.from_pretrained(TINY, do_lower_case=True).save_pretrained("model")

    def embedded(model, *options):
        assert (
            command("embed", "--stimuli", "stimuli.csv", "--model", model, "--out", "f.nc", *options).status
            == 0
        )
        return arcuate.read_features("f.nc")

    network.save_pretrained("model")
    first = embedded("model")
    network.embeddings.word_embeddings.weight.data *= 2
    network.save_pretrained("model")
    second = embedded("model")
    assert not np.allclose(first, second)
    assert not np.array_equal(second, embedded("model", "--precision", "bfloat16"))

    Path("model").rename("moved")
    monkeypatch.setattr("arcuate.models.transformer.open_transformer", None)
    moved = embedded("moved")
    np.testing.assert_array_equal(moved, second)
    assert (moved.model.item(), moved.source) == ("moved", "moved")


def test_keys_cover_the_kind_of_device_and_the_method(lab, monkeypatch):
    from arcuate.study.plan import Plan

    stimuli = arcuate.read_stimuli("stimuli.csv")

    def key(gpus, **options):
        return features.embedded(Plan(Cache(), cluster_gpus=gpus), TINY, stimuli, options).identity

    assert key(0) == key(1, device="cpu") != key(1) == key(0, device="cuda:1")
    before = key(0)
    monkeypatch.setattr("arcuate.study.cache.keys.code_version", lambda _: "another")
    assert key(0) != before


def test_a_file_that_changes_during_the_work_leaves_no_result(study, cache_folder, monkeypatch):
    from arcuate.study import gathering

    load = gathering.load_features

    def edit_first(entries, cache):
        if entries:
            time.sleep(0.02)
            np.save("good.npy", np.load("noisy.npy"))
        return load(entries, cache)

    monkeypatch.setattr(gathering, "load_features", edit_first)
    with pytest.raises(arcuate.StudyError, match=r"good\.npy changed while"):
        arcuate.run(study(DECODE))
    # Only the first participant's own cell came before one that the file went into.
    assert len(list(cache_folder.glob("*.zip"))) <= 1


def test_damaged_results_are_recomputed(study, cache_folder, assert_same_tables):
    path = study(f'[models.words]\nmodel = "words.txt"\n{DECODE}')
    expected = arcuate.run(path)["decode"]
    files = sorted(cache_folder.glob("*.zip"))
    contents = [file.read_bytes() for file in files]
    for number, file in enumerate(files):
        file.write_bytes([contents[number][:-40], b"", contents[number - 1]][number % 3])

    assert_same_tables(arcuate.run(path)["decode"], expected, tolerance=0)


def test_a_full_disk_fails_a_study_until_there_is_room_but_not_a_command(
    study, command, cache_folder, fitted, monkeypatch, assert_same_tables
):
    path, write = study(DECODE), archive.write_archive

    def fill_up(value, key, draft):
        if len(list(cache_folder.glob("*.zip"))) >= 4:
            draft.write_bytes(b"half of it")
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        write(value, key, draft)

    with monkeypatch.context() as patch:
        patch.setattr(archive, "write_archive", fill_up)
        failed, single = command("run", path), command(*COMMAND)
    assert (failed.status, single.status) == (1, 0)
    assert all("No space left" in done.err for done in (failed, single))
    assert "Pairwise accuracy" in single.out
    assert not list(cache_folder.glob(".draft-*"))

    resumed = arcuate.run(path)["decode"]
    assert fitted[-1] == (["B", "C"], ["good", "noisy"])
    Cache().clear()
    assert_same_tables(resumed, arcuate.run(path)["decode"])


def test_a_command_gives_its_result_where_no_cache_can_be_made(study, command, monkeypatch):
    expected = command(*COMMAND).out
    monkeypatch.setenv("ARCUATE_CACHE", "good.npy/cache")

    done = command(*COMMAND)

    assert (done.status, done.out) == (0, expected)
    assert "ARCUATE_CACHE" in done.err
    assert command("run", study(DECODE)).status == 2


def test_commands_and_studies_share_results_and_clearing_spares_other_files(
    study, command, cache_folder, fitted
):
    assert command("run", study('[decode]\ncv = 4\nmodels = "good"'), "--out", "out").status == 0
    assert command(*COMMAND).status == 0
    assert len(fitted) == 1
    (cache_folder / "mine.zip").write_text("not arcuate's")
    saved = shutil.copytree("out", "copy")

    assert "Results: 9." in command("cache").out
    assert command("cache", "--clear").status == 0

    assert [path.name for path in cache_folder.iterdir()] == ["mine.zip"]
    assert Path("out/decode/scores.csv").read_bytes() == Path(saved, "decode/scores.csv").read_bytes()
