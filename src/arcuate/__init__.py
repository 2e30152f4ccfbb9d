"""What language models share with the human brain and with linguistic structure."""

from arcuate.api.anova import AnovaResult, anova
from arcuate.api.datasets import datasets, fetch
from arcuate.api.decoding import Decoding, decode
from arcuate.api.embedding import embed
from arcuate.api.pairs import PairsResult, compare_pairs
from arcuate.api.reading import read_brain, read_features, read_stimuli
from arcuate.api.saving import save
from arcuate.api.simulating import simulate_brain
from arcuate.errors import InputError

__all__ = [
    "AnovaResult",
    "Decoding",
    "InputError",
    "PairsResult",
    "anova",
    "compare_pairs",
    "datasets",
    "decode",
    "embed",
    "fetch",
    "read_brain",
    "read_features",
    "read_stimuli",
    "save",
    "simulate_brain",
]
