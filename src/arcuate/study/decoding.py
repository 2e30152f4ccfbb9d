"""A decoding analysis from files and model names."""

from collections.abc import Mapping
from typing import Any

from arcuate.api.decoding import DecodeResult, check_decode, decode
from arcuate.study.inputs import Inputs


def run_decoding(
    brain: str,
    inputs: Inputs,
    *,
    reading: Mapping[str, Any],
    embedding: Mapping[str, Any],
    decoding: Mapping[str, Any],
) -> DecodeResult:
    responses, stimuli = inputs.with_brain(brain, reading)
    sources = inputs.open(stimuli, embedding)
    sources.check_reference(decoding.get("reference"))
    if sources.stimuli is not None:
        check_decode(sources.stimuli, **decoding)
    return decode(responses, sources.features(), **decoding)
