"""How well predicted distances recover a treebank's trees."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from arcuate.analyses.probe.corpus import SentenceSet
from arcuate.numerics.arrays import FloatArray, IntArray
from arcuate.numerics.trees import equal_lengths, row_spearman, spanning_trees, squared_distances

SPEARMAN_LENGTHS = (5, 50)
RESAMPLES, RESAMPLES_AT_ONCE = 1000, 50
LONG_ARC = 10
# Two words that the tree joins only through punctuation.
INDIRECT = "(indirect)"


@dataclass(frozen=True)
class Trees:
    """Several sets of trees for the same sentences, without punctuation.

    Attributes
    ----------
    sentence : array of shape (n_edges,)
        Each edge's sentence, in order. Every set has as many edges in a sentence.
    edges : array of shape (n_sets, n_edges, 2)
        Positions among all the split's words.
    """

    sentence: IntArray
    edges: IntArray

    def shared_with(self, other: "Trees") -> NDArray[np.bool_]:
        """Which edges the other trees have too, of shape (n_sets, n_edges). One side must be a single set."""
        ours, others = np.broadcast_arrays(
            *(np.int64(t.edges[..., 0]) << 32 | t.edges[..., 1] for t in (self, other))
        )
        return np.array([np.isin(*pair) for pair in zip(ours, others, strict=True)])


@dataclass(frozen=True)
class Parses:
    """`spearman`, of shape (n_sets, n_sentences), is the mean over a sentence's words."""

    trees: Trees
    gold: Trees
    spearman: FloatArray


def predict(points: FloatArray, test: SentenceSet) -> Parses:
    """Parse each sentence from its words' points, of shape (n_sets, n_words, rank)."""
    lengths = np.diff(test.bounds)
    kept = [np.flatnonzero(~np.array(sentence.is_punctuation)) for sentence in test.sentences]
    n_kept = np.array([len(words) for words in kept])
    sentence = np.repeat(np.arange(len(kept)), np.maximum(n_kept - 1, 0))
    edges = np.empty((len(points) + 1, len(sentence), 2), np.int64)
    for members in equal_lengths(n_kept):
        if n_kept[members[0]] > 1:
            rows = np.array([test.bounds[at] + kept[at] for at in members])
            gold = np.array([test.distances[at][np.ix_(kept[at], kept[at])] for at in members])
            trees = spanning_trees(
                np.concatenate([gold[None], squared_distances(points[:, rows].astype(float))])
            )
            found = rows[np.arange(len(rows))[:, None, None], trees]
            edges[:, np.isin(sentence, members)] = found.reshape(len(edges), -1, 2)
    spearman = np.full((len(points), len(lengths)), np.nan)
    for members in equal_lengths(lengths):
        if SPEARMAN_LENGTHS[0] <= lengths[members[0]] <= SPEARMAN_LENGTHS[1]:
            predicted = squared_distances(
                points[:, test.rows(members).reshape(len(members), -1)].astype(float)
            )
            gold = np.array([test.distances[at] for at in members])
            spearman[:, members] = row_spearman(predicted, gold).mean(axis=-1)
    return Parses(Trees(sentence, edges[1:]), Trees(sentence, edges[:1]), spearman)


def chain_points(test: SentenceSet) -> FloatArray:
    """Points on a line, whose spanning tree links each word to the next."""
    return np.arange(test.bounds[-1], dtype=np.float64)[None, :, None]


def score_table(prediction: Parses, test: SentenceSet, seed: int) -> pd.DataFrame:
    """A row for each set: UUAS and distance Spearman, with intervals from resampling the sentences."""
    lengths, sentence = np.diff(test.bounds), prediction.gold.sentence
    right = prediction.trees.shared_with(prediction.gold)
    correct = np.array([np.bincount(sentence, edges, len(lengths)) for edges in right]).T
    total = np.bincount(sentence, minlength=len(lengths))[:, None]
    by_length = [np.flatnonzero(lengths == n) for n in np.unique(lengths[~np.isnan(prediction.spearman[0])])]

    def scores(counts: FloatArray) -> FloatArray:
        """From how often each draw has each sentence, to shape (n_draws, 2, n_sets)."""
        sums, present = np.zeros((len(counts), len(right))), np.zeros((len(counts), 1))
        for members in by_length:
            drawn = counts[:, members].sum(axis=1, keepdims=True)
            sums += counts[:, members] @ prediction.spearman[:, members].T / np.maximum(drawn, 1)
            present += drawn > 0
        with np.errstate(invalid="ignore"):
            return np.stack([counts @ correct / (counts @ total), sums / present], axis=1)

    rng, n = np.random.default_rng(seed), len(lengths)

    def resampled() -> FloatArray:
        return np.array(
            [np.bincount(rng.integers(n, size=n), minlength=n) for _ in range(RESAMPLES_AT_ONCE)], float
        )

    draws = np.concatenate([scores(resampled()) for _ in range(RESAMPLES // RESAMPLES_AT_ONCE)])
    columns: dict[str, FloatArray] = {}
    for name, observed, resamples in zip(
        ("uuas", "spearman"), scores(np.ones((1, n)))[0], draws.swapaxes(0, 1), strict=True
    ):
        low, high = (
            pd.DataFrame(resamples if n > 1 else resamples * np.nan).quantile([0.025, 0.975]).to_numpy()
        )
        columns |= {name: observed, f"{name}_low": low, f"{name}_high": high}
    return pd.DataFrame(columns)


def word_table(test: SentenceSet) -> pd.DataFrame:
    """A row for each word, in the order that edges refer to."""
    ids = pd.Series([sentence.id for sentence in test.sentences])
    # Joined treebanks may repeat an id.
    ids += ids.groupby(ids).cumcount().map(lambda earlier: f" ({earlier + 1})" if earlier else "")
    rows = [
        (name, position, *word)
        for name, sentence in zip(ids, test.sentences, strict=True)
        for position, word in enumerate(
            zip(sentence.forms, sentence.heads, sentence.relations, sentence.is_punctuation, strict=True), 1
        )
    ]
    return pd.DataFrame(rows, columns=["sentence", "position", "word", "head", "relation", "punctuation"])


def arc_table(edges: IntArray, words: pd.DataFrame) -> pd.DataFrame:
    """A row for each of `edges`, of shape (n_sets, n_edges, 2), with its set's number."""
    first, second = (words.iloc[edges[..., end].ravel()].reset_index(drop=True) for end in (0, 1))
    return pd.DataFrame(
        {
            "set": np.arange(len(edges)).repeat(edges.shape[1]),
            "sentence": first.sentence,
            "first": first.position,
            "second": second.position,
            "first_word": first.word,
            "second_word": second.word,
        }
    )


def recall_tables(prediction: Parses, words: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """Each set's share of the gold edges of each universal relation, and of each length."""
    first, second = (words.iloc[prediction.gold.edges[0, :, end]].reset_index(drop=True) for end in (0, 1))
    relation = second.relation.where(second["head"] == first.position, INDIRECT)
    relation = first.relation.where(first["head"] == second.position, relation).str.split(":").str[0]
    length = (second.position - first.position).clip(upper=LONG_ARC)
    found = pd.DataFrame(prediction.gold.shared_with(prediction.trees).T)

    def recall_by(name: str, keys: pd.Series) -> pd.DataFrame:
        groups = found.groupby(keys.rename(name))
        table = groups.mean().assign(n_edges=groups.size()).reset_index()
        return table.melt([name, "n_edges"], var_name="set", value_name="recall")

    return {"relations": recall_by("relation", relation), "arc_lengths": recall_by("arc_length", length)}
