"""What a killed run leaves is cleared by the next, and what a live one is writing is not."""

import os
import subprocess
import sys
import tempfile
import time

import numpy as np
import pytest

import arcuate
from arcuate.data.downloading import download
from arcuate.data.drafts import clear_drafts, draft_in
from arcuate.study.cache.store import Cache
from arcuate.study.finetuning import _save_model

WRITER = """
import sys
from pathlib import Path
from arcuate.data.drafts import draft_in
with draft_in(Path(sys.argv[1])) as draft:
    (draft / "half").write_text("of a file")
    print(flush=True)
    sys.stdin.read()
"""
WEIGHTS = {"config.json": np.arange(3, dtype=np.uint8), "model.safetensors": np.arange(9, dtype=np.uint8)}


def fetch_again(folder):
    (folder / "here.txt").write_text("downloaded before")
    download("no address is needed", None, folder / "here.txt")


NEXT_RUNS = {
    "results": lambda folder: arcuate.save(arcuate.rsa({"a": np.eye(4).cumsum(0), "b": np.tri(4).T}), folder),
    "features": lambda folder: arcuate.save(arcuate.control_features(["a", "b c"])["length"], folder),
    "model": lambda folder: _save_model(WEIGHTS, folder / "tuned"),
    "download": fetch_again,
    "cache": lambda _: Cache(),
}


@pytest.mark.parametrize("next_run", NEXT_RUNS.values(), ids=NEXT_RUNS)
def test_a_draft_is_cleared_once_its_run_is_killed_and_not_before(cache_folder, next_run):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", WRITER, cache_folder], **pipes) as writer:
        writer.stdout.readline()
        next_run(cache_folder)
        assert len(list(cache_folder.glob(".draft-*/half"))) == 1
        writer.kill()

    next_run(cache_folder)

    assert not list(cache_folder.glob(".*"))


def test_another_machines_draft_must_also_be_old(tmp_path):
    fresh, old = tmp_path / ".draft-0000000a-0000000a", tmp_path / ".draft-0000000a-0000000b"
    fresh.mkdir()
    old.mkdir()
    os.utime(old, (0, time.time() - 2 * 24 * 3600))
    clear_drafts(tmp_path)
    assert list(tmp_path.iterdir()) == [fresh]


def test_the_first_versions_drafts_go_and_the_users_folders_stay(tmp_path):
    mine = {tmp_path / ".draft-chapter1", tmp_path / ".draft-of-the-paper"}
    for folder in mine:
        folder.mkdir()
        folder.chmod(0o755)
    for prefix in (".draft-", ".download-"):
        tempfile.mkdtemp(dir=tmp_path, prefix=prefix)
    clear_drafts(tmp_path)
    assert set(tmp_path.iterdir()) == mine


def test_a_disk_without_locks_takes_drafts_and_clears_none(tmp_path, monkeypatch):
    def no_locks(*_, **__):
        raise NotImplementedError

    monkeypatch.setattr("filelock.FileLock", no_locks)
    with draft_in(tmp_path) as first, draft_in(tmp_path) as second:
        assert set(tmp_path.iterdir()) == {first, second}
    assert not list(tmp_path.iterdir())


def test_a_model_that_was_saved_in_part_is_completed(tmp_path):
    (tmp_path / "tuned").mkdir()
    WEIGHTS["config.json"].tofile(tmp_path / "tuned/config.json")
    _save_model(WEIGHTS, tmp_path / "tuned")
    assert (tmp_path / "tuned/model.safetensors").read_bytes() == bytes(range(9))
