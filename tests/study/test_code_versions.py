"""A result's key depends on the code that makes it, and on no other."""

import shutil

import pytest

from arcuate.study.cache import code

MADE_BY = {
    "vectors": "arcuate.api.embedding",
    "fine-tunings": "arcuate.analyses.finetune.fit",
    "decoders": "arcuate.analyses.brain.decode.fit",
    "encoders": "arcuate.analyses.brain.encode.fit",
    "responses": code.READERS,
}
NEW_CODE, NEW_WORDS = "\nADDED = 1\n", '\n# A comment\n"""A docstring."""\n'


@pytest.fixture
def changed_by(tmp_path, monkeypatch):
    """Which kinds of result are made again after some text is added to a file, in a copy of the package."""
    shutil.copytree(code._ROOT / "arcuate", tmp_path / "arcuate", ignore=shutil.ignore_patterns("*.pyc"))
    monkeypatch.setattr(code, "_ROOT", tmp_path)

    def versions():
        return {kind: code.code_version.__wrapped__(module) for kind, module in MADE_BY.items()}

    def change(file, text):
        before, path = versions(), tmp_path / "arcuate" / file
        path.write_text(path.read_text(encoding="utf-8") + text, encoding="utf-8")
        return {kind for kind, version in versions().items() if version != before[kind]}

    return change


def test_an_edit_costs_only_what_runs_that_code(changed_by):
    for reader in ("formats/tables", "formats/matlab", "formats/nifti", "formats/stimulus_files", "layouts"):
        assert changed_by(f"data/{reader}.py", NEW_CODE) == {"responses"}, reader
    assert changed_by("data/keys.py", NEW_CODE) == {"responses", "decoders", "encoders"}
    assert changed_by("training/loop.py", NEW_CODE) == {"fine-tunings"}
    assert changed_by("numerics/decoding.py", NEW_CODE) == {"decoders"}
    assert changed_by("models/pooling.py", NEW_CODE) >= {"vectors", "fine-tunings"}
    assert changed_by("analyses/brain/decode/page.py", NEW_CODE) == set()
    assert changed_by("results/style.py", NEW_CODE) == set()
    assert changed_by("training/loop.py", NEW_WORDS) == set()


def test_a_library_counts_only_where_it_is_used(monkeypatch):
    before = {kind: code.code_version(module) for kind, module in MADE_BY.items()}
    version = code._version
    monkeypatch.setattr(code, "_version", lambda name: "0" if name == "nibabel" else version(name))
    assert [kind for kind in MADE_BY if code.code_version.__wrapped__(MADE_BY[kind]) != before[kind]] == [
        "responses"
    ]
