"""Features that know nothing of meaning: a score is only as good as its lead over them."""

import numpy as np
import pandas as pd
import xarray as xr

from arcuate.data.labelled import stimulus_coords
from arcuate.data.passages import places_in_passage
from arcuate.data.text.words import word_counts
from arcuate.numerics.arrays import FloatArray

# Later positions are told apart by their number alone.
DISTINCT_POSITIONS = 8


def length(stimuli: pd.DataFrame) -> FloatArray | None:
    """Shape (n_stimuli, 2): the numbers of words and of characters."""
    if "text" not in stimuli:
        return None
    return np.column_stack([word_counts(stimuli.text), [len(text.strip()) for text in stimuli.text]]).astype(
        float
    )


def position(stimuli: pd.DataFrame) -> FloatArray | None:
    """Each stimulus's place in its whole passage, as a number and as an indicator of each early place."""
    if (places := places_in_passage(stimuli)) is None:
        return None
    early = np.unique(places)[:DISTINCT_POSITIONS]
    return np.column_stack([places, places[:, None] == early])


def as_features(name: str, values: FloatArray, stimuli: pd.DataFrame) -> xr.DataArray:
    return xr.DataArray(values, dims=("stimulus", "unit"), coords=stimulus_coords(stimuli) | {"model": name})
