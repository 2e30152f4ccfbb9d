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
    count = inputs["stimuli"]["count"]
    heard = (
        f"{scores.timing['n_words']:,} words in {count:,} samples"
        if scores.rows == "samples"
        else f"{count:,} {scores.rows}"
    )
    return (
        (
            f"We analysed the responses of {scores.people} to {heard}{citation}, with {size} voxels or other "
            f"measures each, in arcuate {scores.provenance['versions']['arcuate']}. "
            f"{_sample_sizes(people, inputs['stimuli']['count'])}{inputs['brain'].get('note', '')} "
            f"{models_method(scores.provenance, scores.summary)} {_timing_method(scores)}"
        )
        .replace("  ", " ")
        .strip()
    )


def _timing_method(scores: Scores) -> str:
    timing, parts = scores.timing, []
    if scores.rows != "stimuli":
        parts.append("A word's vector was that of its pieces, without attached punctuation.")
    if "delays" in timing:
        parts.append(
            "Each vector was placed at its word's midpoint, delayed by "
            f"{joined(f'{delay:g}' for delay in timing['delays'])} s, and resampled to the samples, "
            f"{timing['interval']:g} s apart, with a three-lobed Lanczos filter. Samples were kept from each "
            "story's first word plus the longest delay to its last plus the shortest."
        )
    if lags := timing.get("lags"):
        parts.append(
            f"The response at each of {counted(len(lags), 'lag')}, from {lags[0]:g} to {lags[-1]:g} s after the "
            f"onset, was the mean of a window of {timing['window']:g} s."
        )
    brain = scores.provenance["inputs"]["brain"]
    if timing.get("lost_drift"):
        parts.append("Each run lost its polynomial drift, of degree 1 plus one for every 150 s.")
    if brain.get("centred_runs") and ("delays" in timing or "missing" in brain):
        parts.append("Each run was standardised apart, and runs of one story were averaged.")
    if scores.over_lags:
        parts.append("Each lag was analysed apart, and tests were corrected over lags and layers by max-t.")
    return " ".join(parts)


def _sample_sizes(people: pd.DataFrame, n_stimuli: int) -> str:
    """The participants and stimuli that each region really has, where that is not all of them."""
    everyone = people.participant.nunique()
    regions: dict[str, list[str]] = {}
    for region, members in people.groupby(people.get("region", pd.Series("", people.index)), sort=False):
        if len(members) < everyone or (members.n_stimuli < n_stimuli).any():
            size = f"{counted(len(members), 'participant')} with {span(members.n_stimuli, 0)} stimuli"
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
        if scores.rows == "words" and options["spillover"]:
            earlier = counted(options["spillover"], "word")
            text += f" Length, frequency and surprisal included those of the {earlier} before."
    if options["permutations"] and scores.summary.p.notna().any():
        exchanged = "whole groups of equal size" if scores.provenance["grouping"]["groups"] else "stimuli"
        moved = f"exchanged {exchanged}"
        if drifting:
            moved = (
                f"shifted {exchanged} circularly or, with under about 100 of them, exchanged such stretches"
            )
        count = scores.provenance.get("n_permutations", options["permutations"])
        text += (
            f" The p-value of the {headline.phrase} comes from {count:,} permutations "
            f"that {moved}, the same for all participants, with the whole analysis repeated "
            "for each."
        )
    return f"{text} Tests were judged at α = {scores.alpha}. The random seed was {options['seed']}."
