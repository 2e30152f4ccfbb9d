"""The sentences of a methods paragraph that analyses of models share."""

from statistics import median_high

import pandas as pd

from arcuate.results.input_phrases import models_method
from arcuate.results.phrases import counted, joined, span
from arcuate.results.scores import Scores


def data_method(scores: Scores) -> str:
    people, inputs = scores.tables["participants"], scores.provenance["inputs"]
    fewest, most = people.n_voxels.agg(["min", "max"])
    size = f"{fewest:,}" if fewest == most else f"{fewest:,} to {most:,}"
    citation = f" ({inputs['brain']['citation']})" if inputs["brain"].get("citation") else ""
    return (
        f"We analysed the responses of {counted(people.participant.nunique(), scores.participant)} to "
        f"{inputs['stimuli']['count']:,} stimuli{citation}, with {size} voxels or other measures each, in "
        f"arcuate {scores.provenance['versions']['arcuate']}. {_sample_sizes(people, inputs['stimuli']['count'])}"
        f"{inputs['brain'].get('note', '')} {models_method(scores.provenance, scores.summary)}"
    ).replace("  ", " ")


def _sample_sizes(people: pd.DataFrame, n_stimuli: int) -> str:
    """The participants and stimuli that each region really has, where that is not all of them."""
    everyone = people.participant.nunique()
    regions: dict[str, list[str]] = {}
    for region, own in people.groupby(people.get("region", pd.Series("", people.index)), sort=False):
        if len(own) < everyone or (own.n_stimuli < n_stimuli).any():
            size = f"{counted(len(own), 'participant')} with {span(own.n_stimuli, 0)} stimuli"
            regions.setdefault(size, []).append(str(region))
    parts = [size + (f" in {joined(names)}" if any(names) else "") for size, names in regions.items()]
    return f"Because of missing data, there were {'; '.join(parts)}. " if parts else ""


def inference_method(scores: Scores) -> str:
    options, headline = scores.provenance["options"], scores.metrics[0]
    text = (
        f"The 95% intervals treat {scores.noise_sources} as random, with Satterthwaite's degrees of freedom."
    )
    if drifting := median_high(scores.tables["participants"].reach):
        text += (
            f" Responses were alike up to {counted(drifting, 'row')} apart, so stretches of twice that length, or an "
            "eighth of the stimuli if less, counted as independent."
        )
    if len(comparisons := scores.tables["comparisons"]):
        text += (
            " Differences from the reference were tested likewise, with Holm's correction within each metric"
        )
        swept = " for the last layers and steps, and max-t correction over all of them"
        text += f"{swept if comparisons.p_sweep.notna().any() else ''}."
    if len(scores.tables["best"]):
        text += f" Each model's best layer was chosen {scores.layer_choice}."
    if len(controls := scores.tables["controls"]):
        origins = {
            name: scores.provenance["inputs"]["features"][name].get("origin") for name in controls.model
        }
        named = [
            name.removesuffix(" (control)") + (f" (from {origin})" if origin else "")
            for name, origin in origins.items()
        ]
        text += f" The controls were {joined(named)}."
    if options["permutations"] and scores.summary.p.notna().any():
        exchanged = "whole groups of equal size" if scores.provenance["grouping"]["groups"] else "stimuli"
        exchanged = f"such stretches of {exchanged}" if drifting else exchanged
        text += (
            f" The p-value of the {headline.phrase} comes from {options['permutations']:,} permutations "
            f"that exchanged {exchanged}, the same for all participants, with the whole analysis repeated "
            "for each."
        )
    return f"{text} Tests were judged at α = {scores.alpha}. The random seed was {options['seed']}."
