"""The demonstration: real models, with built-in sentences and simulated participants."""

from collections.abc import Iterator
from importlib.resources import as_file, files

import pandas as pd

from arcuate.api.reading import read_stimuli
from arcuate.results.result import Result
from arcuate.study.analyses import plan_pairs
from arcuate.study.commands import new_plan
from arcuate.study.decoding import plan_decoding
from arcuate.study.engines.schedule import run_alone
from arcuate.study.features import embedded, simulated
from arcuate.study.finetuning import Finetuning
from arcuate.study.inputs import PAIRS_EMBEDDING
from arcuate.study.subjects import Source, gather

NOISE = 4.0
PERMUTATIONS = 99
NOTE = "The demonstration's sentences are model-written."
TRAINING = {"steps": 24, "every": 12, "score_every": 8, "batch_size": 8, "optimizer": "bert-adam"}
HELD_OUT_ITEMS = 16
ITEMS = "roles-1-v2"
CONTROLS = {"controls": "untrained"}


def demo_results(encoder: str, causal: str) -> Iterator[Result]:
    """Decoding, minimal pairs and a short fine-tuning, each run when it is asked for."""
    with as_file(files("arcuate.data.text") / "demo_passages.tsv") as path:
        stimuli = read_stimuli(path)
    stimuli.attrs["source"] = "the demonstration"
    plan, items = new_plan(), read_stimuli(ITEMS)

    responses = simulated(embedded(plan, causal, stimuli, {}), stimuli, {"noise": NOISE}, NOTE)
    subject = gather(plan, [Source(encoder, embedding={"layers": "all"})], stimuli, responses)
    options = {"reference": "layer=0", "permutations": PERMUTATIONS}
    yield run_alone(plan, plan_decoding(plan, "decode", subject, options))

    embedding = PAIRS_EMBEDDING | {"layers": "all"}
    sources = [Source(model, embedding=embedding) for model in dict.fromkeys([encoder, causal])]
    yield run_alone(plan, plan_pairs(plan, "pairs", gather(plan, sources, items), CONTROLS, ITEMS))

    yield run_alone(plan, Finetuning(plan, encoder, "classify", *_voices(items), TRAINING).analysis(stimuli))


def _voices(items: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Sentences labelled as active or passive: those to learn from, and those of other items to score."""
    voices = items.condition.map({"base": "active", "passive": "passive"})
    table = pd.DataFrame({"text": items.text, "label": voices}).dropna()
    held_out = items.item.isin(items.item.unique()[:HELD_OUT_ITEMS])[table.index]
    return table[~held_out].reset_index(drop=True), table[held_out].reset_index(drop=True)
