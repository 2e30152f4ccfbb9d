"""The demonstration: real models, with built-in sentences and simulated participants."""

from importlib.resources import as_file, files

from arcuate.api.decoding import DecodeResult, decode
from arcuate.api.embedding import embed
from arcuate.api.pairs import PairsResult
from arcuate.api.reading import read_stimuli
from arcuate.api.simulating import simulate_brain
from arcuate.study.inputs import Inputs
from arcuate.study.pairs import run_pairs

NOISE = 4.0
PERMUTATIONS = 99


def demo_decoding(encoder: str, causal: str) -> DecodeResult:
    """Decode each of the encoder's layers from participants simulated from the other model."""
    with as_file(files("arcuate.data") / "demo_passages.tsv") as path:
        stimuli = read_stimuli(path)
    scored = Inputs(model=[encoder]).open(stimuli, {"layers": "all"})
    brain = simulate_brain(embed(causal, stimuli), noise=NOISE)
    brain.attrs["note"] = "The demonstration's sentences are model-written."
    return decode(brain, scored.features(), reference="layer=0", permutations=PERMUTATIONS)


def demo_pairs(encoder: str, causal: str) -> PairsResult:
    """Experiment 1 of Guo, Sneffjella and Blank, on the built-in items."""
    return run_pairs(
        Inputs(stimuli="roles-1", model=[encoder, causal]), embedding={"layers": "all"}, comparison={}
    )
