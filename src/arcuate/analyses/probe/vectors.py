"""The word vectors of a training set, standardised and kept in 16 bits."""

import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import torch

from arcuate.analyses.probe.corpus import SentenceSet
from arcuate.analyses.probe.file import Probe
from arcuate.errors import InputError
from arcuate.memory import check_memory
from arcuate.models.opening import Model
from arcuate.models.words import word_vectors
from arcuate.numerics.arrays import FloatArray, IntArray

BLOCK_WORDS = 1024
LARGEST_HALF = float(np.finfo(np.float16).max)


@dataclass(frozen=True)
class Standardised:
    """`vectors`, of shape (n_layers, n_words, n_units), are the words less `mean`, over `scale`.

    Those two have shape (n_layers, 1, n_units), and a constant unit's scale is infinite. `coverage` is the
    share of the words that the model has a vector for.
    """

    vectors: torch.Tensor
    mean: FloatArray
    scale: FloatArray
    coverage: float


def word_batches(
    model: Model, split: SentenceSet, layers: Sequence[int]
) -> Iterator[tuple[IntArray, list[str], FloatArray]]:
    """Positions among the split's words, their forms, and their vectors of shape (n_layers, n_words, n_units)."""
    texts = [sentence.text for sentence in split.sentences]
    spans = [sentence.spans for sentence in split.sentences]
    for numbers, vectors in word_vectors(model, texts, spans, layers):
        yield split.rows(numbers), [form for at in numbers for form in split.sentences[at].forms], vectors


def standardise(vectors: FloatArray, forms: Sequence[str], mean: FloatArray, scale: FloatArray) -> FloatArray:
    """A word that static vectors lack gets a random vector, decided by its spelling.

    At the mean it would lie near every other word, and become the hub of its sentence's tree.
    """
    standard = vectors - mean
    standard /= scale
    drawn: dict[str, FloatArray] = {}
    for row in np.flatnonzero(np.isnan(standard[0, :, 0])).tolist():
        if (form := forms[row].lower()) not in drawn:
            drawn[form] = np.random.default_rng(zlib.crc32(form.encode())).normal(size=standard.shape[-1:])
        standard[:, row] = drawn[form]
    return standard


def _check_memory(shape: tuple[int, int, int]) -> None:
    n_layers, n_words, n_units = shape
    job, way_out = f"Probing {n_layers} layers", "Ask for fewer --layers, set --max-train"
    check_memory(job, lambda count: 2 * n_layers * count * n_units, n_words, "training words", way_out)


def standardised_words(model: Model, split: SentenceSet, layers: Sequence[int]) -> Standardised:
    """Never holds more than a batch in 32 bits.

    The mean and scale are known only at the end. Until then, the first batch's bring the values into
    the range of 16 bits.
    """
    store, n_known = None, 0
    for rows, forms, vectors in word_batches(model, split, layers):
        known = ~np.isnan(vectors[0, :, 0])
        n_known += int(known.sum())
        if store is None:
            if not known.any():
                raise InputError(
                    f"{model.name} has no vector for any training word. Use vectors of that language."
                )
            shape = (len(layers), int(split.bounds[-1]), vectors.shape[-1])
            _check_memory(shape)
            store = torch.empty(shape, dtype=torch.float16)
            rough_mean, rough_scale = _rough_moments(vectors[:, known])
        rough = torch.from_numpy(standardise(vectors, forms, rough_mean, rough_scale))
        store.index_copy_(1, torch.from_numpy(rows), rough.clamp_(-LARGEST_HALF, LARGEST_HALF).half())
    assert store is not None
    mean, scale = np.stack([_standardise_in_place(layer) for layer in store], axis=1)[:, :, None]
    return Standardised(store, rough_mean + rough_scale * mean, rough_scale * scale, n_known / store.shape[1])


def _rough_moments(vectors: FloatArray) -> tuple[FloatArray, FloatArray]:
    scale, mean = torch.std_mean(torch.from_numpy(vectors), dim=1, correction=0, keepdim=True)
    # A unit that is constant in this batch may vary in the next.
    scale += 1e-3 * scale.mean(dim=2, keepdim=True)
    return mean.numpy(), scale.masked_fill_(scale == 0, 1).numpy()


def _standardise_in_place(layer: torch.Tensor) -> FloatArray:
    """Gives the units' means and scales, of shape (2, n_units)."""
    sums = torch.zeros(2, layer.shape[1], dtype=torch.float64)
    for block in layer.split(BLOCK_WORDS):
        values = block.float()
        sums += torch.stack([values.sum(dim=0), values.square().sum(dim=0)])
    mean, square = (sums / len(layer)).float()
    scale = (square - mean**2).clamp_(min=0).sqrt_()
    # A constant unit would otherwise have its rounding scaled up.
    scale[scale < 1e-3] = torch.inf
    for block in layer.split(BLOCK_WORDS):
        block.copy_(block.float().sub_(mean).div_(scale))
    return torch.stack([mean, scale]).numpy()


def project(probe: Probe, vectors: FloatArray, forms: Sequence[str]) -> FloatArray:
    """From the model's vectors, of shape (n_layers, n_words, n_units), to (n_layers, n_words, rank)."""
    standard = torch.from_numpy(standardise(vectors, forms, probe.mean, probe.scale))
    # NumPy's threads would keep spinning against the model's.
    return (torch.from_numpy(probe.projections) @ standard.mT).mT.numpy()
