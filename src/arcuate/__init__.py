"""What language models share with the human brain and with linguistic structure."""

from arcuate.api.anova import AnovaResult, anova
from arcuate.api.controls import control_features
from arcuate.api.datasets import datasets, fetch
from arcuate.api.decoding import DecodeResult, decode
from arcuate.api.embedding import embed
from arcuate.api.encoding import EncodeResult, encode
from arcuate.api.finetuning import FinetuneResult, finetune, preview_task
from arcuate.api.pairs import PairsResult, compare_pairs
from arcuate.api.probing import ParseResult, ProbeResult, parse, probe
from arcuate.api.reading import read_brain, read_features, read_stimuli
from arcuate.api.saving import save
from arcuate.api.similarity import RsaResult, rsa
from arcuate.api.simulating import simulate_brain
from arcuate.api.surprisal import SurprisalResult, surprisal
from arcuate.errors import InputError
from arcuate.study.results import StudyError, StudyResult
from arcuate.study.running import run

__all__ = [
    "AnovaResult",
    "DecodeResult",
    "EncodeResult",
    "FinetuneResult",
    "InputError",
    "PairsResult",
    "ParseResult",
    "ProbeResult",
    "RsaResult",
    "StudyError",
    "StudyResult",
    "SurprisalResult",
    "anova",
    "compare_pairs",
    "control_features",
    "datasets",
    "decode",
    "embed",
    "encode",
    "fetch",
    "finetune",
    "parse",
    "preview_task",
    "probe",
    "read_brain",
    "read_features",
    "read_stimuli",
    "rsa",
    "run",
    "save",
    "simulate_brain",
    "surprisal",
]
