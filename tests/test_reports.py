"""Every kind of result: its report in a real browser, and its columns in the manual."""

import os
import re
import shutil
from pathlib import Path

import pandas as pd
import pytest
from playwright.sync_api import sync_playwright

import arcuate

TINY = "google/bert_uncased_L-2_H-128_A-2"
STUDY = Path(__file__).parent / "stored/1"
MARKUP = '<b>x</b> & <img src="x" onerror="document.title = 1"> ' + "long" * 30


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("ARCUATE_CACHE", str(tmp_path_factory.mktemp("cache")))
        study = arcuate.run(STUDY / "study.toml")
    stimuli, features = (
        arcuate.read_stimuli(STUDY / "stimuli.csv"),
        arcuate.read_features(STUDY / "features.nc"),
    )
    labelled = stimuli.rename(columns={"condition": "label"})
    brain = arcuate.read_brain(STUDY / "simulated", stimuli)
    similarities = study["pairs"].similarities
    return {
        "study": study,
        **study.results,
        "decode-paper": arcuate.decode(brain, {MARKUP[:50]: features.sel(layer=2)}, cv=3, protocol="paper"),
        "rsa-models": arcuate.rsa(features),
        "anova": arcuate.anova(similarities.rename(columns={"z": MARKUP}), value=MARKUP, permutations=9),
        "finetune": arcuate.finetune(
            TINY,
            "classify",
            labelled,
            dev=labelled,
            steps=1,
            batch_size=2,
            probe_train=STUDY / "trees.conllu",
        ),
        "parse": arcuate.parse(study["probe"], "The doctor warned the pilot"),
        "surprisal": arcuate.surprisal("distilbert/distilgpt2", ["The dog barked.", MARKUP]),
        "preferences": arcuate.surprisal(TINY, stimuli, ablate="heads", controls="untrained"),
        "classify": arcuate.classify(
            {MARKUP[:50]: features}, label="condition", controls="length", permutations=3
        ),
    }


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    if chromium is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("needs Chromium, which is not installed")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


# The study's report holds those of its analyses.
@pytest.mark.parametrize(
    "name", ["study", "rsa-models", "anova", "finetune", "parse", "surprisal", "classify"]
)
def test_a_report_fits_a_wide_and_a_narrow_window_and_needs_nothing_else(name, results, browser, tmp_path):
    report = arcuate.save(results[name], tmp_path).as_uri()
    page, requests = browser.new_page(offline=True), []
    page.on("request", lambda request: requests.append(request.url))
    page.goto(report)
    assert [url for url in requests if not url.startswith("data:")] == [report]
    assert page.title() == page.inner_text("h1") == results[name].page().title
    assert page.locator("b, script").count() == 0
    for width in (1280, 360):
        page.set_viewport_size({"width": width, "height": 800})
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        figures = page.evaluate("[...document.images].map(image => [image.width, image.naturalWidth])")
        assert len(figures) == len(list(tmp_path.glob("figures/*.svg"))) > 0
        # Smaller than this, their labels cannot be read.
        assert all(shown >= min(natural, 640) - 1 > 0 for shown, natural in figures)


def test_the_manual_names_every_table_and_column(results):
    named = set(
        re.findall(r"`(\w+)`", (Path(__file__).parents[1] / "docs/results.md").read_text(encoding="utf-8"))
    )
    own = set(pd.read_csv(STUDY / "stimuli.csv"))
    for kind, result in results.items():
        for name, table in result.tables().items():
            stems = {
                re.sub(r"^(chance|reference|other)_|(_paper)?_(low|high)$", "", column) for column in table
            }
            assert ({name} | stems) - named - own == set(), f"{kind}: {name}"
