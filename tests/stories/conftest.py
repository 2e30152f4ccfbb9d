import numpy as np
import pandas as pd
import pytest
import xarray as xr

from arcuate import read_words
from arcuate.data.labelled import stimulus_coords

VOCABULARY = ["the", "a", "dog", "ran", "over", "yellow", "hill", "and", "nobody", "saw", "it", "yesterday"]


@pytest.fixture(scope="session")
def spoken():
    """Makes a table of simulated words, about three a second."""

    def make(n_words=300, stories=("tale",), seed=0):
        rng, tables = np.random.default_rng(seed), []
        for story in stories:
            onsets = (3 + np.cumsum(rng.uniform(0.15, 0.55, n_words))).round(3)
            words = rng.choice(VOCABULARY, n_words)
            tables.append(
                pd.DataFrame({"story": story, "word": words, "onset": onsets, "offset": onsets + 0.14})
            )
        return pd.concat(tables, ignore_index=True).round(3)

    return make


@pytest.fixture(scope="session")
def story(spoken):
    """Makes words, and random features of them."""

    def make(n_words=300, stories=("tale",), n_units=4, seed=0):
        words = read_words(spoken(n_words, stories, seed))
        values = np.random.default_rng([seed, 1]).normal(size=(len(words), n_units))
        return words, xr.DataArray(values, stimulus_coords(words), ("stimulus", "unit"))

    return make
