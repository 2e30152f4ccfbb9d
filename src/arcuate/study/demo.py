"""The demonstration: real models, with built-in sentences and simulated participants."""

from collections.abc import Iterator
from importlib.resources import as_file, files

import pandas as pd

from arcuate.analyses.brain.decode import DECODE
from arcuate.analyses.finetune import FINETUNE
from arcuate.analyses.pairs import PAIRS
from arcuate.api.reading import read_stimuli
from arcuate.results.result import Result
from arcuate.study.commands import run_command

NOISE = 4.0
PERMUTATIONS = 99
NOTE = "The demonstration's sentences are model-written."
TRAINING = {"steps": 24, "every": 12, "score_every": 8, "batch_size": 8, "optimizer": "bert-adam"}
HELD_OUT_ITEMS = 16
ITEMS = "roles-1-v2"


def demo_results(encoder: str, causal: str) -> Iterator[Result]:
    """Decoding, minimal pairs and a short fine-tuning, each run when it is asked for."""
    with as_file(files("arcuate.data.text") / "demo_passages.tsv") as path:
        stimuli = read_stimuli(path)
    stimuli.attrs["source"] = "the demonstration"
    simulation = {"model": causal, "noise": NOISE, "note": NOTE}
    decoding = {"model": encoder, "layers": "all", "reference": "layer=0", "permutations": PERMUTATIONS}
    yield run_command(DECODE, {"stimuli": stimuli, "simulate": simulation, **decoding})
    yield run_command(
        PAIRS, {"stimuli": ITEMS, "model": [encoder, causal], "layers": "all", "controls": "untrained"}
    )
    train, dev = _voices(read_stimuli(ITEMS))
    data = {"stimuli": stimuli, "train": train, "dev": dev}
    yield run_command(FINETUNE, {"model": encoder, "task": "classify", **data, **TRAINING})


def _voices(items: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Sentences labelled as active or passive: those to learn from, and those of other items to score."""
    voices = items.condition.map({"base": "active", "passive": "passive"})
    table = pd.DataFrame({"text": items.text, "label": voices}).dropna()
    held_out = items.item.isin(items.item.unique()[:HELD_OUT_ITEMS])[table.index]
    return table[~held_out].reset_index(drop=True), table[held_out].reset_index(drop=True)
