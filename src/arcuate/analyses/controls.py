"""Features that know nothing of meaning: a score is only as good as its lead over them."""

import numpy as np
import pandas as pd
import xarray as xr

from arcuate.data.columns import find_column, passage_column
from arcuate.data.labelled import stimulus_coords
from arcuate.numerics.arrays import FloatArray

# Later positions are told apart by their number alone.
DISTINCT_POSITIONS = 8


def length(stimuli: pd.DataFrame) -> FloatArray | None:
    """Shape (n_stimuli, 2): the numbers of words and of characters."""
    if "text" not in stimuli:
        return None
    return np.array([(len(text.split()), len(text.strip())) for text in stimuli.text], dtype=float)


def position(stimuli: pd.DataFrame) -> FloatArray | None:
    """Each stimulus's place in its passage, as a number and as an indicator of each early place."""
    passage = passage_column(stimuli)
    if passage is None:
        return None
    given = find_column(stimuli, "position_in_passage", "position")
    order = (
        stimuli[given]
        if given and stimuli[given].dtype.kind in "iuf"
        else pd.Series(range(len(stimuli)), stimuli.index)
    )
    places = order.groupby(stimuli[passage]).rank(method="first").fillna(0).to_numpy()
    early = np.unique(places)[:DISTINCT_POSITIONS]
    return np.column_stack([places, places[:, None] == early])


def as_features(name: str, values: FloatArray, stimuli: pd.DataFrame) -> xr.DataArray:
    return xr.DataArray(values, dims=("stimulus", "unit"), coords=stimulus_coords(stimuli) | {"model": name})
