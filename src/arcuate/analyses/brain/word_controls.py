"""The controls of words in running text. A word's own values stand beside those of the words before it."""

import numpy as np
import pandas as pd

from arcuate.analyses.brain import text_controls
from arcuate.data.stories.running import PLACE, passages_in, sentence_codes
from arcuate.data.text.words import without_punctuation
from arcuate.numerics.arrays import FloatArray


def all_words(words: pd.DataFrame) -> pd.DataFrame:
    """The `text` of every word that was read, as `passages_in` lists them: also those that have no row."""
    return pd.DataFrame({"text": [word for passage in passages_in(words) for word in passage.words]})


def with_spillover(values: FloatArray, words: pd.DataFrame, count: int) -> FloatArray:
    """From a row for each of `all_words` to one for each row of `words`, with the `count` words before it beside.

    Where a passage has no such word, or that word no value, the mean stands in.
    """
    passages = passages_in(words)
    rows = np.concatenate([passage.rows for passage in passages])
    table = pd.DataFrame(values).groupby(
        np.repeat(np.arange(len(passages)), [len(passage.rows) for passage in passages])
    )
    spilt = np.hstack([table.shift(back).fillna(table.obj.mean()).to_numpy() for back in range(count + 1)])
    return spilt[rows >= 0][np.argsort(rows[rows >= 0])]


def length(words: pd.DataFrame, spillover: int) -> FloatArray:
    """The number of characters without punctuation, and its logarithm."""
    counts = np.array([np.ptp(without_punctuation(word, (0, len(word)))) for word in all_words(words).text])
    return with_spillover(np.column_stack([counts, np.log(np.maximum(counts, 1))]), words, spillover)


def frequency(words: pd.DataFrame, language: str, spillover: int) -> FloatArray:
    return with_spillover(text_controls.frequency(all_words(words), language)[:, 1:], words, spillover)


def position(words: pd.DataFrame) -> FloatArray:
    """The place in the passage and, where sentences are known, in the sentence: early places and the last apart."""
    places = words[PLACE].to_numpy(dtype=float)
    if (sentences := sentence_codes(words)) is None:
        return np.column_stack([places, np.log(places)])
    within = pd.Series(places).groupby(sentences)
    in_sentence = places - (within.transform("min").to_numpy() - 1 if "story" in words else 0)
    early = in_sentence[:, None] == np.unique(in_sentence)[: text_controls.DISTINCT_POSITIONS]
    return np.column_stack([places, np.log(places), in_sentence, early, places == within.transform("max")])
