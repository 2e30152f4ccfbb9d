"""The demonstration: real models, with built-in sentences and simulated participants."""

from importlib.resources import as_file, files

import pandas as pd

from arcuate.analyses.brain.decode import DECODE
from arcuate.analyses.classify import CLASSIFY
from arcuate.analyses.finetune import FINETUNE
from arcuate.analyses.pairs import PAIRS
from arcuate.analyses.surprisal import SURPRISAL
from arcuate.api.reading import read_stimuli
from arcuate.errors import InputError, spelt
from arcuate.progress import LOG
from arcuate.results.result import Result, new_provenance
from arcuate.study.commands import run_command
from arcuate.study.results import StudyResult

NOISE = 4.0
PERMUTATIONS = 99
TITLE = "A demonstration of arcuate"
NOTE = "The demonstration's participants are simulated, and its sentences are model-written."
TRAINING = {"steps": 24, "every": 12, "score_every": 8, "batch_size": 8, "optimizer": "bert-adam"}
HELD_OUT_ITEMS = 16
ITEMS = "roles-1-v2"


def _passages() -> pd.DataFrame:
    with as_file(files("arcuate.data.text") / "demo_passages.tsv") as path:
        stimuli = read_stimuli(path)
    stimuli.attrs["source"] = "the demonstration"
    return stimuli


def decoding(encoder: str, causal: str) -> dict[str, Result]:
    simulation = {"model": causal, "noise": NOISE, "note": "The sentences are model-written."}
    options = {"model": encoder, "layers": "all", "reference": "layer=0", "permutations": PERMUTATIONS}
    return {"decode": run_command(DECODE, {"stimuli": _passages(), "simulate": simulation, **options})}


def roles(encoder: str, causal: str) -> dict[str, Result]:
    """Similarity; and preference, readout and intervention, where the models allow them."""
    options = {"stimuli": ITEMS, "model": [encoder, causal], "layers": "all", "controls": "untrained"}
    results = {"pairs": run_command(PAIRS, options)}
    try:
        return results | _further_routes(encoder, causal)
    except InputError as error:
        LOG.warning("These models have only their similarities compared. %s", spelt(error.written, "command"))
        return results


def _further_routes(encoder: str, causal: str) -> dict[str, Result]:
    preference = {"stimuli": "roles-3", "where": ["swap=unlikely"]}
    nouns = {"at": ["agent", "patient"], "layers": "all", "label": "at", "controls": "all", "draws": 1}
    return {
        "preference": run_command(SURPRISAL, {**preference, "model": encoder}),
        "intervention": run_command(SURPRISAL, {**preference, "model": causal, "ablate": "L*.attention"}),
        "readout": run_command(CLASSIFY, {**preference, "model": [encoder, causal], **nouns}),
    }


def fine_tuning(encoder: str) -> dict[str, Result]:
    train, dev = _voices(read_stimuli(ITEMS))
    data = {"stimuli": _passages(), "train": train, "dev": dev}
    return {"finetune": run_command(FINETUNE, {"model": encoder, "task": "classify", **data, **TRAINING})}


def gathered(results: dict[str, Result]) -> StudyResult:
    """The parts as one study, which has one page."""
    return StudyResult(
        results=results,
        analyses=pd.DataFrame({"analysis": list(results), "complete": True, "waits_for": ""}),
        failures=pd.DataFrame(columns=["task", "reason", "log"]),
        inputs=[],
        provenance=new_provenance("study", {"title": TITLE, "note": NOTE}),
    )


def _voices(items: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Sentences labelled as active or passive: those to learn from, and those of other items to score."""
    voices = items.condition.map({"base": "active", "passive": "passive"})
    table = pd.DataFrame({"text": items.text, "label": voices}).dropna()
    held_out = items.item.isin(items.item.unique()[:HELD_OUT_ITEMS])[table.index]
    return table[~held_out].reset_index(drop=True), table[held_out].reset_index(drop=True)
