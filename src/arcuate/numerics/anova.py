"""Repeated-measures F for balanced designs, and its distribution under three permutation schemes.

Many tables of one design are tested at once, and share their permutations. The cells of a design
run in row-major order of its factors' levels.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache, reduce
from itertools import combinations, permutations
from math import prod

import numpy as np

from arcuate.numerics.arrays import FloatArray, IntArray
from arcuate.numerics.permutation import count_as_extreme, p_from_count
from arcuate.progress import progress_bar

Effect = tuple[int, ...]

# A sum of squares below this share of the table's is rounding.
ROUNDING = 1e-13
# Values gathered at a time: few enough to stay in the processor's cache.
BLOCK = 1 << 16
# Up to this many things, looking an order up is far quicker than shuffling.
MOST_TABULATED = 7


@dataclass(frozen=True)
class FTest:
    """One effect's test. The arrays have shape (n_tables,)."""

    df1: int
    df2: int
    ss_effect: FloatArray
    ss_error: FloatArray
    f: FloatArray


def effects(n_factors: int) -> list[Effect]:
    """Every main effect and interaction, as the positions of its factors."""
    return [effect for size in range(1, n_factors + 1) for effect in combinations(range(n_factors), size)]


def effect_basis(levels: Sequence[int], effect: Effect) -> FloatArray:
    """Orthonormal contrasts that span an effect, of shape (df1, n_cells)."""

    def helmert(n: int) -> FloatArray:
        rows = np.tri(n, k=-1) - np.diag(np.arange(n))
        rows[0] = 1
        return rows / np.linalg.norm(rows, axis=1, keepdims=True)

    parts = [helmert(n)[1:] if factor in effect else helmert(n)[:1] for factor, n in enumerate(levels)]
    return reduce(np.kron, parts)


def f_test(values: FloatArray, basis: FloatArray) -> FTest:
    """The ordinary F of one effect, against its interaction with items.

    Parameters
    ----------
    values : array of shape (n_items, n_cells, n_tables)
    basis : array of shape (df1, n_cells)
    """
    n_items = len(values)
    values = values - values.mean(axis=1, keepdims=True)
    scores = basis @ values
    means = scores.mean(axis=0)
    floor = ROUNDING * np.square(values).sum(axis=(0, 1))
    ss_effect = n_items * np.square(means).sum(axis=0)
    ss_error = np.square(scores - means).sum(axis=(0, 1))
    ss_effect, ss_error = (np.where(ss > floor, ss, 0.0) for ss in (ss_effect, ss_error))
    with np.errstate(divide="ignore", invalid="ignore"):
        f = (n_items - 1) * ss_effect / ss_error
    return FTest(len(basis), len(basis) * (n_items - 1), ss_effect, ss_error, f)


def exchangeable_part(values: FloatArray, levels: Sequence[int], effect: Effect, scheme: str) -> FloatArray:
    """What a scheme shuffles to test one effect. Both arrays have shape (n_items, n_cells, n_tables)."""
    basis = effect_basis(levels, effect)
    n_cells = basis.shape[1]
    onto_others = np.eye(n_cells) - 1 / n_cells - basis.T @ basis
    # Shuffling inside items moves no item mean, so taking them out there only spares rounding.
    if scheme == "within" or (scheme == "rde" and len(levels) == 1):
        values = values - values.mean(axis=1, keepdims=True)
    else:
        values = values - values.mean(axis=(0, 1))
    return values - onto_others @ (values if scheme == "rde" else values.mean(axis=0))


def permuted_f(residuals: FloatArray, basis: FloatArray, orders: IntArray) -> FloatArray:
    """F after each shuffle.

    Parameters
    ----------
    residuals : array of shape (n_items, n_cells, n_tables)
    basis : array of shape (df1, n_cells)
    orders : array of shape (n_permutations, n_items, n_cells)
        The row of the flattened residuals that moves into each place.

    Returns
    -------
    f : array of shape (n_permutations, n_tables)
    """
    n_items, n_cells, n_tables = residuals.shape
    rows = residuals.reshape(-1, n_tables)
    ss_effect, ss_total = np.empty((2, len(orders), n_tables))
    step = max(1, BLOCK // residuals.size)
    for start in range(0, len(orders), step):
        block = slice(start, start + step)
        # With cells and then items outermost, each sum below is one pass over contiguous memory.
        shuffled = rows.take(orders[block].T, axis=0).reshape(n_cells, -1)
        scores = (basis @ shuffled).reshape(len(basis), n_items, -1)
        sums = np.ones(n_items) @ scores
        ss_effect[block] = np.square(sums).sum(axis=0).reshape(-1, n_tables) / n_items
        ss_total[block] = np.einsum("dip,dip->p", scores, scores).reshape(-1, n_tables)
    ss_error = ss_total - ss_effect
    with np.errstate(divide="ignore", invalid="ignore"):
        return (n_items - 1) * ss_effect / np.where(ss_error > ROUNDING * ss_total, ss_error, 0.0)


@cache
def _all_orders(n: int) -> IntArray:
    return np.array(list(permutations(range(n))), dtype=np.intp)


def _shuffles(n: int, shape: tuple[int, ...], rng: np.random.Generator) -> IntArray:
    """Independent orders of `n` things, of shape (*shape, n)."""
    if n > MOST_TABULATED:
        return rng.permuted(np.tile(np.arange(n), (*shape, 1)), axis=-1)
    return _all_orders(n).take(rng.integers(len(_all_orders(n)), size=shape), axis=0)


def random_orders(
    n_items: int, levels: Sequence[int], effect: Effect, scheme: str, n_permutations: int, seed: int
) -> Iterator[IntArray]:
    """Shuffles for `permuted_f`, in blocks whose size does not depend on the number of tables.

    Inside an item, whole levels of the effect's factors change places. Shuffling single cells would mix the
    effects' error terms, and reject too often where those differ.
    """
    rng = np.random.default_rng(seed)
    n_rows = n_items * prod(levels)
    step = max(1, BLOCK // n_rows)
    for start in range(0, n_permutations, step):
        size = min(step, n_permutations - start)
        if scheme == "within":
            orders = np.arange(n_items).reshape(1, -1, 1)
            for factor, n in enumerate(levels):
                of_factor = _shuffles(n, (size, n_items, 1), rng) if factor in effect else np.arange(n)
                orders = n * orders[..., None] + of_factor
                orders = orders.reshape(len(orders), n_items, -1)
            yield orders
        else:
            yield _shuffles(n_rows, (size,), rng).reshape(size, n_items, -1)


def effect_p(
    values: FloatArray, levels: Sequence[int], effect: Effect, scheme: str, n_permutations: int, seed: int
) -> FloatArray:
    """One effect's permutation p in each table of `values`, of shape (n_items, n_cells, n_tables)."""
    basis = effect_basis(levels, effect)
    observed = f_test(values, basis).f
    residuals = np.ascontiguousarray(exchangeable_part(values, levels, effect, scheme))
    count = np.zeros(len(observed), dtype=np.int64)
    with progress_bar("Permuting", n_permutations) as advance:
        for orders in random_orders(len(values), levels, effect, scheme, n_permutations, seed):
            count += count_as_extreme(permuted_f(residuals, basis, orders), observed)
            advance(len(orders))
    return np.where(np.isnan(observed) | (n_permutations == 0), np.nan, p_from_count(count, n_permutations))
