"""Knows the stimuli that a model was trained on again, from hashes alone."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from arcuate.data.columns import are_words
from arcuate.data.hashes import text_hashes
from arcuate.data.spellings import caseless
from arcuate.data.stories.running import passage_codes, stories_of
from arcuate.data.stories.times import midpoints
from arcuate.numerics.arrays import BoolArray

# So many words in a row seldom recur in another text.
PHRASE = 8


def _phrases(words: pd.DataFrame) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """The hash of each phrase, and its rows, of shape (n_phrases, PHRASE). A shorter passage is one phrase."""
    texts, phrases, members = np.array(caseless(words.text), object), [], []
    for rows in words.groupby(passage_codes(words), sort=False).indices.values():
        for first in range(max(len(rows) - PHRASE, 0) + 1):
            phrase_rows = rows[first : first + PHRASE]
            phrases.append(" ".join(texts[phrase_rows]))
            members.append(np.resize(phrase_rows, PHRASE))
    return text_hashes(phrases), np.array(members)


def text_keys(stimuli: pd.DataFrame) -> NDArray[np.int64]:
    if "text" not in stimuli:
        return np.zeros(0, np.int64)
    return np.unique(_phrases(stimuli)[0] if are_words(stimuli) else text_hashes(caseless(stimuli.text)))


def vector_keys(vectors: NDArray[Any]) -> NDArray[np.int64]:
    """For stimuli without texts. Adding 0 makes the two zeros one."""
    return text_hashes((row.astype("<f4") + 0).tobytes().hex() for row in vectors)


def are_among(stimuli: pd.DataFrame, keys: NDArray[np.int64]) -> BoolArray:
    """Whose text is among `keys`; or for words, which lie in a phrase that is."""
    if not are_words(stimuli):
        return np.isin(text_hashes(caseless(stimuli.text)), keys)
    hashes, members = _phrases(stimuli)
    return np.bincount(members[np.isin(hashes, keys)].ravel(), minlength=len(stimuli)) > 0


def samples_after(
    words: pd.DataFrame, samples: pd.DataFrame, delays: list[float], interval: float
) -> BoolArray:
    """The samples that any of these words reaches, at any of the delays."""
    reached = np.zeros(len(samples), dtype=bool)
    for story, story_words in words.groupby(stories_of(words).to_numpy(), sort=False):
        rows = np.flatnonzero(samples.story == story)
        times, spoken = samples.time.to_numpy()[rows], np.sort(midpoints(story_words))
        earliest, latest = times - max(delays) - interval, times - min(delays) + interval
        reached[rows] = np.searchsorted(spoken, latest, side="right") > np.searchsorted(spoken, earliest)
    return reached
