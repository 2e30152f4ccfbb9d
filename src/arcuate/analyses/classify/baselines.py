"""What a readout must beat: the word's position, and the model without its layers or its training."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
import xarray as xr

from arcuate.analyses.classify.options import OF_A_MODEL, ClassifyOptions
from arcuate.analyses.inputs import Inputs
from arcuate.analyses.model_controls import ControlRecipe, like, make_controls
from arcuate.analyses.representations import Representations
from arcuate.data.columns import are_words, row_codes
from arcuate.data.labelled import stimuli_of
from arcuate.data.text.regions import find_regions
from arcuate.data.text.words import word_counts
from arcuate.errors import InputError
from arcuate.models.opening import IN_MEMORY
from arcuate.numerics.arrays import FloatArray
from arcuate.options import as_names

#: Later places share one unit, beside their logarithm.
MOST_PLACES = 64


def can_run_again(features: xr.DataArray) -> bool:
    """A row for each word stands for its sentence only if that stood alone, and spaces divide it in the same way."""
    stimuli = stimuli_of(features)
    if features.attrs["source"] == IN_MEMORY or stimuli is None or "text" not in stimuli:
        return False
    if features.attrs.get("level") != "word" or are_words(stimuli):
        return True
    return not features.attrs.get("context") and all(
        text.split()[position - 1 : position] == [word]
        for text, position, word in zip(stimuli.text, stimuli.position, stimuli.word, strict=True)
    )


def make_baselines(
    representations: Representations, inputs: Inputs, options: ClassifyOptions
) -> tuple[dict[str, xr.DataArray], dict[str, dict[str, str]]]:
    """As `make_controls`."""
    features: dict[str, xr.DataArray] = {}
    names: dict[str, dict[str, str]] = {model: {} for model in representations.arrays}
    places = {
        model: _places(representations.stimuli, array) for model, array in representations.arrays.items()
    }
    for kind in (kind for kind in options.control_kinds if kind not in OF_A_MODEL):
        for model, model_places in places.items():
            if model_places is None and kind in as_names(options.controls):
                raise InputError(f'The baseline "{kind}" needs the texts. Give --stimuli, or leave it out.')
            if model_places is not None:
                first = next(
                    name
                    for name, other in places.items()
                    if other is not None and np.array_equal(model_places, other)
                )
                name = names[model][kind] = f"{kind} ({'baseline' if first == next(iter(places)) else first})"
                units = np.hstack(
                    [_indicators(counts) for counts in model_places[: 1 if kind == "position" else 2]]
                )
                features[name] = xr.DataArray(units, {"control": kind}, ("stimulus", "unit"))
    followed = options.followed_models(inputs)
    recipe = ControlRecipe(
        kinds=[kind for kind in options.control_kinds if kind in OF_A_MODEL],
        seed=options.seed,
        device=options.device,
        trusted=followed if options.trust_remote_code else inputs.trusted,
        draws=options.draws,
    )
    made, more_names = make_controls(representations, followed, recipe)
    return features | made, {model: kinds | more_names.get(model, {}) for model, kinds in names.items()}


def _places(stimuli: pd.DataFrame, features: xr.DataArray) -> FloatArray | None:
    """Shape (2, n_rows): each row's place from the start of its sentence and from the end, in words."""
    attrs: Mapping[str, object] = features.attrs
    if are_words(stimuli) or (attrs.get("level") == "word" and "position" in stimuli):
        passages = stimuli.position.astype(float).groupby(row_codes(stimuli.filter(["story", "sentence"])))
        starts = stimuli.position - (passages.transform("min") - 1 if "story" in stimuli else 0)
        return np.stack([starts, passages.transform("max") - stimuli.position + 1])
    if "text" not in stimuli:
        return None
    lengths = np.array(word_counts(stimuli.text), dtype=float)
    starts = find_regions(stimuli, at).positions() if (at := like(features).get("at")) else lengths
    return np.stack([starts, lengths - starts + 1])


def _indicators(places: FloatArray) -> FloatArray:
    capped = np.minimum(places, MOST_PLACES)
    return np.column_stack([capped[:, None] == np.unique(capped), np.log1p(np.abs(places))])
