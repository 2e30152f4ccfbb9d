"""What language models share with the human brain and with linguistic structure."""

from arcuate.analyses.anova import AnovaResult, anova
from arcuate.analyses.brain.comparing import ComparisonResult, compare
from arcuate.analyses.brain.controls import control_features
from arcuate.analyses.brain.decode import DecodeResult, decode
from arcuate.analyses.brain.encode import EncodeResult, encode
from arcuate.analyses.brain.fitted import Decoder, Encoder, train_decoder, train_encoder
from arcuate.analyses.brain.fitted.outcomes import PredictionResult, TransferResult
from arcuate.analyses.brain.rsa import RsaResult, rsa
from arcuate.analyses.classify import ClassifyResult, classify
from arcuate.analyses.finetune import FinetuneResult, finetune, preview_task
from arcuate.analyses.pairs import PairsResult, compare_pairs
from arcuate.analyses.probe import ParseResult, ProbeResult, parse, probe
from arcuate.analyses.surprisal import SurprisalResult, surprisal
from arcuate.api.datasets import datasets, fetch
from arcuate.api.embedding import embed
from arcuate.api.imaging import as_image, save_map
from arcuate.api.reading import read_brain, read_features, read_stimuli, read_words
from arcuate.api.simulating import simulate_brain
from arcuate.errors import InputError
from arcuate.results.saving import save
from arcuate.study.loading import load
from arcuate.study.results import StudyError, StudyResult
from arcuate.study.running import run

__all__ = [
    "AnovaResult",
    "ClassifyResult",
    "ComparisonResult",
    "DecodeResult",
    "Decoder",
    "EncodeResult",
    "Encoder",
    "FinetuneResult",
    "InputError",
    "PairsResult",
    "ParseResult",
    "PredictionResult",
    "ProbeResult",
    "RsaResult",
    "StudyError",
    "StudyResult",
    "SurprisalResult",
    "TransferResult",
    "anova",
    "as_image",
    "classify",
    "compare",
    "compare_pairs",
    "control_features",
    "datasets",
    "decode",
    "embed",
    "encode",
    "fetch",
    "finetune",
    "load",
    "parse",
    "preview_task",
    "probe",
    "read_brain",
    "read_features",
    "read_stimuli",
    "read_words",
    "rsa",
    "run",
    "save",
    "save_map",
    "simulate_brain",
    "surprisal",
    "train_decoder",
    "train_encoder",
]
