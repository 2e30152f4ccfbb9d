"""The demonstration: real models, with built-in sentences and simulated participants."""

import json
from collections.abc import Iterator
from importlib.resources import as_file, files
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd

from arcuate.analyses.brain.decode import DECODE
from arcuate.analyses.finetune import FINETUNE
from arcuate.analyses.pairs import PAIRS
from arcuate.api.reading import read_stimuli
from arcuate.results.result import Result
from arcuate.study.commands import run_command
from arcuate.study.engines.schedule import InProcess, Scheduler
from arcuate.study.results import StudyResult, save_study, study_result
from arcuate.study.running import planned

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


def demo_roles(encoder: str, causal: str, out: Path) -> StudyResult:
    """Preference, readout and intervention, as a small study that is saved in `out`."""
    models = {"encoder": encoder, "causal": causal}
    spelt = {
        name: json.dumps(str(Path(one).absolute()) if Path(one).exists() else one)
        for name, one in models.items()
    }
    with TemporaryDirectory() as folder:
        path = Path(folder) / "demo_roles.toml"
        path.write_text(
            files("arcuate.study").joinpath(path.name).read_text("utf-8").format(**spelt), "utf-8"
        )
        planner = planned(path, "local", out, fetch=True)
        scheduler = Scheduler(planner.plan, InProcess(planner.plan.cache))
        scheduler.complete(planner.needs)
        result = study_result(planner, scheduler)
        save_study(result, out.expanduser())
    return result


def _voices(items: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Sentences labelled as active or passive: those to learn from, and those of other items to score."""
    voices = items.condition.map({"base": "active", "passive": "passive"})
    table = pd.DataFrame({"text": items.text, "label": voices}).dropna()
    held_out = items.item.isin(items.item.unique()[:HELD_OUT_ITEMS])[table.index]
    return table[~held_out].reset_index(drop=True), table[held_out].reset_index(drop=True)
