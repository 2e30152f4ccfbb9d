"""The noise in a mean over items that share words, such as nouns drawn from one small pool.

Each word adds its own random amount to every item that has it, as crossed random effects do in a mixed model.
Two items' scores then covary by τ² for each word that they share. τ² is estimated by Haseman and Elston's
regression of products of residuals on those counts, which needs no iteration, and so serves a whole sweep at once.
"""

from dataclasses import dataclass

import numpy as np
from scipy import linalg, sparse

from arcuate.numerics.arrays import FloatArray

# Traces are exact up to this many items, and beyond it are means over this many fixed random probes.
PROBES = 256
# With fewer residual degrees of freedom, the words' effects cannot be told from the items' own.
FEWEST_DF = 4


@dataclass(frozen=True)
class Overlap:
    """What the estimate needs of the items' words. K counts the words that two different items share.

    Attributes
    ----------
    words : sparse array of shape (n_items, n_words), of 0 and 1
    basis : array of shape (n_items, rank)
        Orthonormal columns that span the fixed effects. M takes them out.
    traces : the traces of the powers 0 to 4 of MKM
    """

    words: sparse.csr_array
    basis: FloatArray
    traces: tuple[float, ...]

    def extra_variance(self, scores: FloatArray) -> tuple[FloatArray, FloatArray]:
        """What shared words add to the usual variance of the mean of `scores`, of shape (n_items, ...).

        Returns
        -------
        variance : array of shape (...), never negative
        df : array of shape (...)
            Satterthwaite's degrees of freedom for the whole variance.
        """
        n_items, (t0, t1, t2, t3, t4) = len(scores), self.traces
        residuals = _without(self.basis, scores.reshape(n_items, -1))
        squares = np.square(residuals).sum(axis=0)
        products = (residuals * _times_k(self.words, residuals)).sum(axis=0)
        determinant = t0 * t2 - t1**2
        tau2 = np.maximum(t0 * products - t1 * squares, 0) / determinant
        mean_k = _times_k(self.words, np.ones((n_items, 1))).sum() / (n_items * (n_items - 1))
        usual = scores.reshape(n_items, -1).var(axis=0, ddof=1) / n_items
        extra = mean_k * tau2
        # The whole variance is a quadratic form in the residuals, a + b·K, and their covariance is σ² + τ²·K.
        sigma2 = (squares - tau2 * t1) / t0
        a, b = 1 / (n_items * t0) - mean_k * t1 / determinant, mean_k * t0 / determinant
        c0, c1, c2 = a * sigma2, a * tau2 + b * sigma2, b * tau2
        spread = c0**2 * t0 + 2 * c0 * c1 * t1 + (c1**2 + 2 * c0 * c2) * t2 + 2 * c1 * c2 * t3 + c2**2 * t4
        df = np.divide(
            (usual + extra) ** 2, spread, out=np.full_like(extra, np.inf), where=extra * spread > 0
        )
        return extra.reshape(scores.shape[1:]), df.clip(1, n_items - 1).reshape(scores.shape[1:])


def word_overlap(words: sparse.csr_array, fixed: FloatArray) -> Overlap | None:
    """None where the items are too few, or share too little, for their words' effects to be estimated.

    Parameters
    ----------
    words : sparse array of shape (n_items, n_words), of 0 and 1
    fixed : array of shape (n_items, n_effects)
        What was chosen and not sampled, such as the construction. Items that are alike in it are not dependent.
    """
    n_items = words.shape[0]
    basis = linalg.orth(np.column_stack([np.ones(n_items), fixed]))
    if (t0 := n_items - basis.shape[1]) < FEWEST_DF or not words.nnz:
        return None
    words = _distinct_columns(words)
    signs = np.random.default_rng(0).choice([-1.0, 1.0], (n_items, PROBES))
    probes = np.eye(n_items) if n_items <= PROBES else signs / np.sqrt(PROBES)
    once = _without(basis, _times_k(words, _without(basis, probes)))
    twice = _without(basis, _times_k(words, once))
    t1 = -np.vdot(basis, _times_k(words, basis))
    traces = (t0, t1, np.vdot(once, once), np.vdot(once, twice), np.vdot(twice, twice))
    return Overlap(words, basis, tuple(map(float, traces))) if t0 * traces[2] - t1**2 > 1e-6 * t0 else None


def _distinct_columns(words: sparse.csr_array) -> sparse.csr_array:
    """Words that always come together, such as a noun and its synonym, are one."""
    by_word = words.tocsc()
    first = {
        items.tobytes(): word for word, items in enumerate(np.split(by_word.indices, by_word.indptr[1:-1]))
    }
    return words[:, sorted(first.values())]


def _without(basis: FloatArray, columns: FloatArray) -> FloatArray:
    return columns - basis @ (basis.T @ columns)


def _times_k(words: sparse.csr_array, columns: FloatArray) -> FloatArray:
    return words @ (words.T @ columns) - words.sum(axis=1)[:, None] * columns
