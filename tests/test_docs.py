"""Runs every Python and Bash example of the manual, page by page, with a small model in place of each large one."""

import inspect
import re
import runpy
import shlex
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

from arcuate.study import schemas

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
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


@pytest.mark.parametrize(
    "page", [page for page in PAGES if examples(page)], ids=lambda page: str(page.relative_to(ROOT))
)
def test_the_examples_run(page, command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {"__name__": "__main__"}
    for language, code in examples(page):
        if language == "python":
            exec(compile(code, page.name, "exec"), names)
        else:
            run_bash(code, command)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text(encoding="utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_site_builds_without_a_broken_link_and_can_be_searched(tmp_path):
    arguments = ["--fail-on-warning", "--quiet", ROOT / "docs", tmp_path]
    done = subprocess.run(
        [sys.executable, "-m", "sphinx", *arguments], capture_output=True, text=True, check=False
    )

    assert done.returncode == 0, done.stderr
    assert "lanczo" in (tmp_path / "searchindex.js").read_text(encoding="utf-8")


def test_the_reference_is_up_to_date_and_describes_every_parameter():
    maker = runpy.run_path(ROOT / "docs/make_reference.py")
    assert maker["PAGE"].read_text(encoding="utf-8") == maker["reference"](), "run: make reference"
    for function in maker["public_functions"]():
        section = " ".join(list(maker["function_section"](function))[2:])
        assert [name for name in inspect.signature(function).parameters if f"`{name}`" not in section] == []


def test_every_key_of_a_study_is_described():
    manual = "".join(
        (ROOT / "docs" / name).read_text(encoding="utf-8") for name in ("studies.md", "reference.md")
    )
    kinds = [*schemas.schemas().values(), schemas.Simulation, schemas.Settings]
    keys = {
        key for kind in (*kinds, schemas.Local, schemas.Slurm, schemas.GpuJob) for key in kind.model_fields
    }
    assert [key for key in keys if not re.search(rf"`(\[|\[slurm\.)?{key}\b", manual)] == []


def test_the_lower_bounds_are_the_versions_that_are_tested():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    extras = [one for extra in project["optional-dependencies"].values() for one in extra if ">=" in one]
    pins = (ROOT / "constraints-oldest.txt").read_text().lower().replace("_", "-").splitlines()
    for requirement in [*project["dependencies"], *extras]:
        pin = requirement.split(",")[0].replace(">=", "==")
        assert pin in pins or f"{pin}.0" in pins or f"{pin}.0.0" in pins
