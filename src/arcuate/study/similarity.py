"""A representational similarity analysis from files and model names."""

from collections.abc import Mapping
from typing import Any

from arcuate.api.similarity import RsaResult, check_rsa, rsa
from arcuate.study.inputs import Inputs


def run_rsa(
    brain: str | None,
    inputs: Inputs,
    *,
    reading: Mapping[str, Any],
    embedding: Mapping[str, Any],
    similarity: Mapping[str, Any],
) -> RsaResult:
    responses, stimuli = (None, inputs.all_stimuli()) if brain is None else inputs.with_brain(brain, reading)
    sources = inputs.open(stimuli, embedding)
    sources.check_reference(similarity.get("reference"))
    check_rsa(sources.stimuli, with_brain=brain is not None, **similarity)
    return rsa(sources.features(), responses, **similarity)
