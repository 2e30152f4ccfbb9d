"""The structural probe: a model's layers and a treebank in, tables out."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from arcuate.analyses.probe.corpus import SentenceSet, Treebanks
from arcuate.analyses.probe.file import Probe
from arcuate.analyses.probe.options import ProbeOptions
from arcuate.analyses.probe.parsing import sample_states
from arcuate.analyses.probe.scores import (
    arc_table,
    chain_points,
    predict,
    recall_tables,
    score_table,
    word_table,
)
from arcuate.analyses.probe.training import train_probes
from arcuate.analyses.probe.vectors import project, standardised_words, word_batches
from arcuate.models.opening import Model, resolve_layers
from arcuate.models.static import StaticVectors
from arcuate.numerics.arrays import FloatArray

CHAIN = "next-word chain"


@dataclass(frozen=True)
class FittedProbes:
    """A model's probes, with the test words that they project, of shape (n_layers, n_words, rank).

    `labels` has a row for each layer. The embedding layer is among them whether `asked` or not.
    """

    probe: Probe
    labels: pd.DataFrame
    points: FloatArray
    coverage: float


def fit_probe(name: str, model: Model, corpus: Treebanks, training: ProbeOptions) -> FittedProbes:
    static, layers = isinstance(model, StaticVectors), resolve_layers(model, training.layers)
    all_layers = sorted({0, *layers})
    words = standardised_words(model, corpus.train, all_layers)
    projections, loss = train_probes(
        words.vectors, corpus.train.distances, training, getattr(model, "device", "cpu")
    )
    asked = np.isin(all_layers, layers)
    probe = Probe(
        name=name,
        source="",  # until the result is put together
        layers=all_layers,
        # By the training loss, so that the test set decides nothing.
        chosen=all_layers[np.where(asked, loss, np.inf).argmin()],
        projections=projections,
        mean=words.mean,
        scale=words.scale,
        sample=sample_states(model, all_layers),
    )
    coverage = words.coverage
    del words
    labels = pd.DataFrame({"model": name, "layer": pd.array([None] if static else all_layers, dtype="Int64")})
    labels["depth"] = np.nan if static else np.divide(all_layers, model.n_layers)
    labels = labels.assign(train_loss=loss, chosen=np.equal(all_layers, probe.chosen), asked=asked)
    return FittedProbes(probe, labels, _points(probe, model, corpus.test), coverage)


def _points(probe: Probe, model: Model, split: SentenceSet) -> FloatArray:
    points = np.empty((len(probe.layers), split.bounds[-1], probe.projections.shape[1]), np.float32)
    for rows, forms, vectors in word_batches(model, split, probe.layers):
        points[:, rows] = project(probe, vectors, forms)
    return points


def probe_tables(fits: Sequence[FittedProbes], test: SentenceSet, seed: int) -> dict[str, pd.DataFrame]:
    """The tables of `ProbeResult`."""
    chain = pd.DataFrame({"model": [CHAIN], "chosen": False, "asked": False})
    labels = pd.concat([*(fit.labels for fit in fits), chain], ignore_index=True)
    line = chain_points(test)
    padded = np.pad(line, [(0, 0), (0, 0), (0, fits[0].points.shape[-1] - 1)])
    prediction = predict(np.concatenate([*(fit.points for fit in fits), padded], dtype=np.float32), test)
    everything = labels[["model", "layer", "depth"]].join(score_table(prediction, test, seed))
    embeddings = everything[everything.layer.eq(0).fillna(False)]
    scores = everything.assign(
        chain_uuas=everything.uuas.iloc[-1],
        embedding_uuas=everything.model.map(embeddings.set_index("model").uuas),
        train_loss=labels.train_loss,
        chosen=labels.chosen,
    )
    words = word_table(test)
    arcs = arc_table(prediction.trees.edges[:-1], words)
    arcs["correct"] = prediction.trees.shared_with(prediction.gold)[:-1].ravel()
    by_set = recall_tables(prediction, words) | {"parses": arcs}
    return {
        "scores": scores[labels.asked].reset_index(drop=True),
        "baselines": pd.concat([everything.tail(1), embeddings], ignore_index=True),
        **{name: _labelled(table, labels) for name, table in by_set.items()},
        "words": words,
    }


def _labelled(table: pd.DataFrame, labels: pd.DataFrame) -> pd.DataFrame:
    repeated = labels[["model", "layer"]].iloc[table["set"].to_numpy(int)].reset_index(drop=True)
    return repeated.join(table.drop(columns="set"))
