"""Features that know nothing of meaning: a score is only as good as its lead over them."""

import numpy as np
import pandas as pd
import xarray as xr

from arcuate.data.labelled import stimulus_coords
from arcuate.data.passages import places_in_passage
from arcuate.data.text.words import word_counts
from arcuate.errors import InputError, check_choice
from arcuate.numerics.arrays import FloatArray

# Later positions are told apart by their number alone.
DISTINCT_POSITIONS = 8


def length(stimuli: pd.DataFrame) -> FloatArray | None:
    """Shape (n_stimuli, 4): the numbers of words and of characters, and their logarithms."""
    if "text" not in stimuli:
        return None
    counts = np.column_stack([word_counts(stimuli.text), [len(text.strip()) for text in stimuli.text]])
    return np.hstack([counts, np.log(np.maximum(counts, 1))])


def frequency(stimuli: pd.DataFrame, language: str) -> FloatArray:
    """Shape (n_stimuli, 2): the mean and the lowest Zipf frequency of the words. An unknown word has 0."""
    import wordfreq

    check_choice("language", language, sorted(wordfreq.available_languages()))
    if "text" not in stimuli:
        raise InputError('The control "frequency" is made from the texts. Give --stimuli.')
    try:
        texts = [wordfreq.tokenize(text, language) for text in stimuli.text]
    except ImportError as error:
        raise InputError(
            f'To find the words of "{language}", wordfreq needs more packages: run pip install "wordfreq[cjk]".'
        ) from error
    zipfs = [[wordfreq.zipf_frequency(word, language) for word in words] or [0.0] for words in texts]
    return np.array([(np.mean(values), min(values)) for values in zipfs])


def column_values(stimuli: pd.DataFrame, column: str) -> FloatArray:
    """Shape (n_stimuli, 1)."""
    values = pd.to_numeric(stimuli[column], errors="coerce").to_numpy(dtype=float)
    if (lacking := ~np.isfinite(values)).any():
        raise InputError(
            f'The column "{column}" cannot be a control: it has no number for {lacking.sum():,} of the stimuli '
            f'(the first is "{stimuli.index[lacking][0]}"). Give each a number, or leave those out with --where.'
        )
    if not np.ptp(values):
        raise InputError(
            f'The column "{column}" is the same for all stimuli, so it controls for nothing. Leave it out.'
        )
    return values[:, None]


def position(stimuli: pd.DataFrame) -> FloatArray | None:
    """Each stimulus's place in its whole passage, as a number and as an indicator of each early place."""
    if (places := places_in_passage(stimuli)) is None:
        return None
    early = np.unique(places)[:DISTINCT_POSITIONS]
    return np.column_stack([places, places[:, None] == early])


def as_features(name: str, values: FloatArray, stimuli: pd.DataFrame) -> xr.DataArray:
    return xr.DataArray(values, dims=("stimulus", "unit"), coords=stimulus_coords(stimuli) | {"model": name})
