"""Runs every Python and Bash example of the manual, page by page, with a small model in place of each large one."""

import re
import shlex
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
SMALLER = {
    "google-bert/bert-base-uncased": "google/bert_uncased_L-2_H-128_A-2",
    "openai-community/gpt2": "distilbert/distilgpt2",
}


def examples(page):
    text = page.read_text(encoding="utf-8")
    for large, small in SMALLER.items():
        text = text.replace(large, small)
    return re.findall(r"^```(python|bash)\n(.*?)^```", text, re.DOTALL | re.MULTILINE)


def run_bash(script, command):
    """arcuate's own lines run in this process, which has torch imported already."""
    for part in re.split(r"^(arcuate .*)$", script.replace("\\\n", " "), flags=re.MULTILINE):
        if part.startswith("arcuate "):
            done = command(*shlex.split(part, comments=True)[1:])
            assert done.status == 0, f"{part}\n{done.err}"
        else:
            subprocess.run(["bash", "-euc", part], check=True)


@pytest.mark.parametrize("page", [page for page in PAGES if examples(page)], ids=lambda page: page.name)
def test_the_examples_run(page, command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {"__name__": "__main__"}
    for language, code in examples(page):
        if language == "python":
            exec(compile(code, page.name, "exec"), names)
        else:
            run_bash(code, command)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text(encoding="utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []
