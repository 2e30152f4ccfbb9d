"""What language models share with the human brain and with linguistic structure."""

from arcuate.api.anova import AnovaResult, anova
from arcuate.api.datasets import datasets, fetch
from arcuate.api.decoding import DecodeResult, decode
from arcuate.api.embedding import embed
from arcuate.api.finetuning import FinetuneResult, finetune, preview_task
from arcuate.api.pairs import PairsResult, compare_pairs
from arcuate.api.reading import read_brain, read_features, read_stimuli
from arcuate.api.saving import save
from arcuate.api.similarity import RsaResult, rsa
from arcuate.api.simulating import simulate_brain
from arcuate.errors import InputError

__all__ = [
    "AnovaResult",
    "DecodeResult",
    "FinetuneResult",
    "InputError",
    "PairsResult",
    "RsaResult",
    "anova",
    "compare_pairs",
    "datasets",
    "decode",
    "embed",
    "fetch",
    "finetune",
    "preview_task",
    "read_brain",
    "read_features",
    "read_stimuli",
    "rsa",
    "save",
    "simulate_brain",
]
