"""Reduces responses and features to what depends on the number of stimuli alone."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from arcuate.numerics.arrays import FloatArray, IntArray, slices, threaded_map

CHUNK_VALUES = 1_500_000
EPSILON = float(np.finfo(np.float64).eps)


@dataclass(frozen=True)
class Screening:
    """Which rows and columns of a participant's responses can be used."""

    rows: IntArray
    usable: NDArray[np.bool_]
    n_missing: int
    n_constant: int


def screen(responses: NDArray[np.generic]) -> Screening:
    """Leave out rows that are all NaN, then columns that are constant or hold a NaN or an infinity."""
    # A row with a value in a few sampled columns needs no further look.
    doubtful = np.flatnonzero(np.isnan(responses[:, :: max(1, responses.shape[1] // 64)]).all(axis=1))
    rows = np.setdiff1d(
        np.arange(len(responses)), [row for row in doubtful if np.isnan(responses[row]).all()]
    )
    lowest, highest = np.full((2, responses.shape[1]), np.nan)

    def find_range(columns: slice) -> None:
        block = responses[:, columns] if len(rows) == len(responses) else responses[rows, columns]
        lowest[columns], highest[columns] = block.min(axis=0), block.max(axis=0)

    if len(rows):
        threaded_map(find_range, column_chunks(*responses.shape), 8 * CHUNK_VALUES)
    finite = np.isfinite(lowest) & np.isfinite(highest)
    usable = finite & (lowest < highest)
    return Screening(rows, usable, n_missing=int((~finite).sum()), n_constant=int((finite & ~usable).sum()))


def column_chunks(n_rows: int, n_columns: int) -> list[slice]:
    return slices(n_columns, max(CHUNK_VALUES // max(n_rows, 1), n_rows))


def screened_block(responses: NDArray[np.generic], screening: Screening, columns: slice) -> FloatArray:
    """The usable part of some columns, as a new float64 array."""
    block = responses[:, columns]
    if len(screening.rows) < len(block):
        block = block[screening.rows]
    if not screening.usable[columns].all():
        block = block[:, screening.usable[columns]]
    return block.astype(np.float64)


def screened_gram(
    responses: NDArray[np.generic], screening: Screening, *, centre: bool = True, centre_rows: bool = False
) -> FloatArray:
    """``X Xᵀ`` of the usable responses, in float64, without ever copying them whole.

    `centre` takes each column's mean off, and then `centre_rows` each row's.
    """
    n_rows = len(screening.rows)

    def part(columns: slice) -> tuple[FloatArray, FloatArray]:
        block = screened_block(responses, screening, columns)
        if centre:
            block -= block.mean(axis=0)
        return block @ block.T, block.sum(axis=1) if centre_rows else np.zeros(n_rows)

    gram, row_sums = np.zeros((n_rows, n_rows)), np.zeros(n_rows)
    chunks = column_chunks(*responses.shape)
    at_once = max(1, 20 * CHUNK_VALUES // n_rows**2)
    for start in range(0, len(chunks), at_once):
        # Summed in order, so that the threads' timing changes no digit.
        for products, sums in threaded_map(
            part, chunks[start : start + at_once], 24 * max(CHUNK_VALUES, n_rows**2)
        ):
            gram += products
            row_sums += sums
    return gram - np.outer(row_sums, row_sums / screening.usable.sum()) if centre_rows else gram


def centred_factor(responses: NDArray[np.generic], screening: Screening) -> FloatArray:
    """A matrix with the same ``X Xᵀ`` as the centred responses, and no more columns than rows.

    Ridge regression and PCA give the same predictions from it as from the voxels.
    """
    if screening.usable.sum() <= len(screening.rows):
        block = screened_block(responses, screening, slice(None))
        return block - block.mean(axis=0)
    return factor_of(screened_gram(responses, screening))


def factor_of(gram: FloatArray) -> FloatArray:
    """A matrix X with this ``X Xᵀ``, and a column for each of its ranks. The Gram matrix is overwritten."""
    from scipy.linalg.lapack import dpstrf

    triangle, pivots, rank, _ = dpstrf(gram.T, lower=True, overwrite_a=True)
    return np.tril(triangle[:, :rank])[np.argsort(pivots)] if rank else np.zeros((len(gram), 1))


def centred_units(vectors: NDArray[np.generic], *, standardize: bool) -> FloatArray:
    """Vectors of shape (n_stimuli, n_units) in float64, each unit centred, and scaled to variance 1 if asked."""
    # Taking the first row off makes a constant unit exactly zero, which no scaling can blow up.
    centred = np.subtract(vectors, vectors[0], dtype=np.float64)
    centred -= centred.mean(axis=0)
    if standardize:
        spread = np.sqrt(np.einsum("ij,ij->j", centred, centred) / len(centred))
        centred *= 1 / np.where(spread > 0, spread, 1)
    return centred


def unless_erased(remainder: FloatArray, whole: FloatArray) -> FloatArray:
    """What is left of `whole`, or zeros where only rounding is left, which later steps would scale up."""
    return remainder if np.linalg.norm(remainder) > 1e-6 * np.linalg.norm(whole) else np.zeros_like(remainder)


def orthonormal_basis(columns: FloatArray) -> FloatArray:
    basis, lengths, _ = np.linalg.svd(columns, full_matrices=False)
    return basis[:, lengths > 1e-7 * lengths[0]]


def unit_rows(vectors: FloatArray) -> FloatArray:
    """Each row scaled to length 1. A row of zeros stays so."""
    lengths = np.linalg.norm(vectors, axis=-1, keepdims=True)
    return vectors / np.where(lengths > 0, lengths, 1)


def principal_components(centred: FloatArray, most: int) -> tuple[FloatArray, float]:
    """The rows' scores on the leading components (`most`, or the rank), and the share of variance kept."""
    wide = centred.shape[1] > centred.shape[0]
    variances, axes = np.linalg.eigh(centred @ centred.T if wide else centred.T @ centred)
    kept = np.flatnonzero(variances > variances[-1] * max(centred.shape) * EPSILON)[::-1][:most]
    if not len(kept):
        return np.zeros((len(centred), 1)), 1.0
    scores = axes[:, kept] * np.sqrt(variances[kept]) if wide else centred @ axes[:, kept]
    return scores, float(variances[kept].sum() / variances.sum())
