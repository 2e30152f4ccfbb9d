"""Parses a typed sentence with a trained probe."""

import re
import unicodedata
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from arcuate.analyses.probe.corpus import MOST_WORDS
from arcuate.analyses.probe.file import Probe
from arcuate.analyses.probe.scores import arc_table
from arcuate.analyses.probe.vectors import project
from arcuate.data.text.words import are_unspaced
from arcuate.errors import InputError, check_choice
from arcuate.models.opening import Model, resolve_layers
from arcuate.models.words import unknown_shares, word_vectors
from arcuate.numerics.arrays import FloatArray
from arcuate.numerics.trees import spanning_trees, squared_distances

SAMPLE = "The first of them came in 1999 and a second will"
# Well above what bfloat16 or another processor changes, and below what fine-tuning does.
SAME_MODEL = 0.05
# English clitics, French elisions, abbreviations and numbers, cut as Universal Dependencies cuts them.
SPECIAL_WORDS = (
    r"\w+?(?=n['’]t\b)|n['’]t\b|(?<=\w)['’](?:s|m|d|re|ve|ll)\b|(?:[cdjlmnst]|qu)['’](?=[aeiouyhàâéèêîô])"
    r"|(?:[^\W\d]\.){2,}|\d+(?:[.,:]\d+)+"
)


def _is_mark(character: str) -> bool:
    return unicodedata.category(character)[0] in "PS"


def word_spans(text: str) -> list[tuple[int, int]]:
    """The characters of each word of a typed sentence. Punctuation and symbols are words of their own."""
    marks = re.escape("".join(filter(_is_mark, set(text))))
    return [word.span() for word in re.finditer(rf"{SPECIAL_WORDS}|[^\s{marks}]+|\S", text, re.IGNORECASE)]


def typed_words(text: str) -> pd.DataFrame:
    if len(spans := word_spans(text[: 100 * MOST_WORDS + 1])) > MOST_WORDS or len(text) > 100 * MOST_WORDS:
        raise InputError(
            f"The sentence is beyond the limit of {MOST_WORDS} words. Give one sentence at a time."
        )
    if any(are_unspaced([text])):
        raise InputError(
            f'"{text[:60]}" has no spaces between its words. Put them in, as the probe\'s treebank divides words.'
        )
    forms = [text[start:stop] for start, stop in spans]
    punctuation = [
        len(form) == 1 and unicodedata.category(form)[0] == "P" and form not in "%&" for form in forms
    ]
    if len(forms) - sum(punctuation) < 2:
        raise InputError(
            f'"{text}" has fewer than two words. Put the sentence in quotes, with spaces between words.'
        )
    positions = range(1, len(forms) + 1)
    return pd.DataFrame({"sentence": text, "position": positions, "word": forms, "punctuation": punctuation})


def _states(model: Model, text: str, layers: Sequence[int]) -> FloatArray:
    ((_, vectors),) = word_vectors(model, [text], [word_spans(text)], layers)
    return vectors


def sample_states(model: Model, layers: Sequence[int]) -> FloatArray:
    return np.nan_to_num(_states(model, SAMPLE, layers))


def _check_same_model(probe: Probe, model: Model) -> None:
    if max(probe.layers) <= model.n_layers:
        sample = sample_states(model, probe.layers)
        if sample.shape == probe.sample.shape:
            change, size = (
                np.linalg.norm(vectors, axis=(1, 2)) for vectors in (sample - probe.sample, probe.sample)
            )
            if (change <= SAME_MODEL * size).all():
                return
    raise InputError(
        f"{model.name} does not give the vectors that this probe was trained on, which came from {probe.source}. "
        "Name that model with --model, or train a new probe."
    )


def parse_words(
    probe: Probe, model: Model, words: pd.DataFrame, layers: Sequence[int]
) -> tuple[pd.DataFrame, list[str]]:
    """The arcs of each layer's tree, and the words that static vectors lack."""
    asked = resolve_layers(model, layers) if layers else [probe.chosen]
    for layer in asked:
        check_choice("layers", layer, probe.layers)
    unknown_shares([model], [words.sentence[0]], "the sentence")
    _check_same_model(probe, model)
    vectors = _states(model, words.sentence[0], probe.layers)
    kept = np.flatnonzero(~words.punctuation)
    points = project(probe, vectors, list(words.word))[[probe.layers.index(layer) for layer in asked]][
        :, kept
    ]
    arcs = arc_table(kept[spanning_trees(squared_distances(points.astype(np.float64)))], words)
    layer_of = pd.array(asked if model.n_layers else [None], dtype="Int64")
    labels = pd.DataFrame({"model": probe.name, "layer": layer_of[arcs["set"].to_numpy()]})
    unknown = words.word[np.isnan(vectors[0, :, 0]) & ~words.punctuation]
    return labels.join(arcs.drop(columns=["set", "sentence"])), list(unknown)


def parse_with(
    probes: Sequence[Probe], models: list[Model], sentence: str, layers: Sequence[int]
) -> tuple[dict[str, pd.DataFrame], list[Any]]:
    """The tables of `ParseResult`, and the words that each model lacks."""
    if len(models) != len(probes):
        raise InputError(
            f"This probe is for {len(probes)} model(s), and --model names {len(models)}. Name each."
        )
    words = typed_words(sentence)
    # Each model leaves the list as it is used, and its weights with it.
    arcs, unknown = zip(
        *(parse_words(probe, models.pop(0), words, list(layers)) for probe in probes), strict=True
    )
    return {"parses": pd.concat(arcs, ignore_index=True), "words": words}, list(unknown)
