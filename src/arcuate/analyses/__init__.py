"""The one list of analyses, in the order in which a study runs them."""

from typing import Any

from arcuate.analyses.anova import ANOVA
from arcuate.analyses.brain.decode import DECODE
from arcuate.analyses.brain.encode import ENCODE
from arcuate.analyses.brain.rsa import RSA
from arcuate.analyses.classify import CLASSIFY
from arcuate.analyses.finetune import FINETUNE
from arcuate.analyses.pairs import PAIRS
from arcuate.analyses.probe import PROBE
from arcuate.analyses.record import Analysis
from arcuate.analyses.surprisal import SURPRISAL

ANALYSES: list[Analysis[Any]] = [FINETUNE, DECODE, ENCODE, RSA, PAIRS, ANOVA, PROBE, SURPRISAL, CLASSIFY]
