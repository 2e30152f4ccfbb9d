"""An encoding analysis from files and model names."""

from collections.abc import Mapping
from typing import Any

from arcuate.api.encoding import EncodeResult, check_encode, encode
from arcuate.study.inputs import Inputs


def run_encoding(
    brain: str,
    inputs: Inputs,
    *,
    reading: Mapping[str, Any],
    embedding: Mapping[str, Any],
    encoding: Mapping[str, Any],
) -> EncodeResult:
    responses, stimuli = inputs.with_brain(brain, reading)
    sources = inputs.open(stimuli, embedding)
    sources.check_reference(encoding.get("reference"))
    if sources.stimuli is not None:
        check_encode(sources.stimuli, **encoding)
    return encode(responses, sources.features(), **encoding)
