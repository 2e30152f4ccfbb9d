"""A minimal-pair analysis from files and model names."""

from collections.abc import Mapping
from typing import Any

from arcuate.api.pairs import PairsResult, check_pairs, compare_pairs
from arcuate.api.reading import read_stimuli
from arcuate.study.inputs import Inputs


def run_pairs(inputs: Inputs, *, embedding: Mapping[str, Any], comparison: Mapping[str, Any]) -> PairsResult:
    """Unless `embedding` says otherwise, a sentence is its last token in the last layer, as in the paper."""
    from arcuate.analyses.anova_design import naming_file

    base = comparison.get("base", "base")
    stimuli = None if inputs.stimuli is None else read_stimuli(inputs.stimuli, base=base)
    sources = inputs.open(stimuli, {"pooling": "last", **embedding})
    if sources.stimuli is not None:
        with naming_file(inputs.stimuli):
            check_pairs(sources.stimuli, **comparison)
    return compare_pairs(sources.features(), **comparison)
