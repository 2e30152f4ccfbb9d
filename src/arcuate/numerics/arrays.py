"""Types, threads and memory budgets for work on many middle-sized matrices."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import Any, TypeAlias, TypeVar

import numpy as np
from array_api_compat import array_namespace, device, to_device
from numpy.typing import NDArray
from threadpoolctl import ThreadpoolController

Array: TypeAlias = Any  # of the array API: NumPy's, or a tensor on some device
FloatArray: TypeAlias = NDArray[np.floating[Any]]
IntArray: TypeAlias = NDArray[np.integer[Any]]
BoolArray: TypeAlias = NDArray[np.bool_]

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")

SINGLE_ROUNDING = float(np.finfo(np.float32).eps)
SMALLEST_FACTORISED = 32
WORKSPACE_BYTES = 800_000_000
CACHED_VALUES, FEWEST_CACHED_COLUMNS = 400_000, 128


def placed_like(values: Any, other: Array) -> Array:
    """`values` as the same kind of array as `other`, on its device."""
    if isinstance(other, np.ndarray):  # which saves most of the time of a small step
        return np.asarray(values)
    return array_namespace(other).asarray(values, device=device(other))


def on_host(values: Array) -> NDArray[Any]:
    return values if isinstance(values, np.ndarray) else np.asarray(to_device(values, "cpu"))


def positive_inverse(matrices: Array) -> Array:
    """Of a stack of symmetric positive definite matrices in float64, in half the time of NumPy's inverse."""
    if not isinstance(matrices, np.ndarray) or matrices.shape[-1] < SMALLEST_FACTORISED:
        return array_namespace(matrices).linalg.inv(matrices)
    from scipy.linalg.lapack import dpotrf, dtrtri

    inverses = np.empty(matrices.shape)
    for at in np.ndindex(matrices.shape[:-2]):
        factor, not_positive = dpotrf(matrices[at].T)
        if not_positive:  # by rounding, under a penalty near zero
            inverses[at] = np.linalg.inv(matrices[at])
        else:
            root = dtrtri(factor, overwrite_c=True)[0]
            np.matmul(root, root.T, out=inverses[at])
    return inverses


def seen_rows(values: FloatArray) -> BoolArray:
    """The rows that are not all NaN. Only those that begin with NaN are read, which spares a pass over the rest."""
    seen = np.ones(len(values), dtype=bool)
    for row in np.flatnonzero(np.isnan(values[:, 0])):
        seen[row] = not np.isnan(values[row]).all()
    return seen


def as_slice(rows: IntArray) -> slice | IntArray:
    """Unbroken rows need no copy."""
    return slice(int(rows[0]), int(rows[-1]) + 1) if len(rows) and (np.diff(rows) == 1).all() else rows


def taken_block(matrices: Array, rows: IntArray, columns: IntArray) -> Array:
    """Some rows and columns of the last two axes, as a new array."""
    taken = matrices[..., rows, :]
    # NumPy's indexing of a last axis is slow, and leaves that axis first in memory.
    return taken.take(columns, axis=-1) if isinstance(taken, np.ndarray) else taken[..., columns]


@cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")


def thread_count() -> int:
    """The threads that BLAS may use, so that OMP_NUM_THREADS and its like bind arcuate too."""
    return int(min([library["num_threads"] for library in _blas().info()] or _limits_of_unseen_blas()))


def _limits_of_unseen_blas() -> list[int]:
    """threadpoolctl does not know Apple's Accelerate, which NumPy uses on a Mac."""
    import loky

    asked = (
        os.environ.get(name, "").partition(",")[0] for name in ("OMP_NUM_THREADS", "VECLIB_MAXIMUM_THREADS")
    )
    return [loky.cpu_count(), *(int(count) for count in asked if count.isdecimal() and int(count))]


def threaded_map(work: Callable[[Item], Outcome], items: Sequence[Item], bytes_each: int) -> list[Outcome]:
    """`work` for each item, with as many at once as there are cores and as fit the workspace.

    BLAS shares a small product poorly between threads, and elementwise steps not at all.
    """
    threads = thread_count()
    workers = min(threads, len(items), WORKSPACE_BYTES // max(bytes_each, 1))
    if workers < 2:
        return [work(item) for item in items]
    with _blas().limit(limits=threads // workers), ThreadPoolExecutor(workers) as pool:
        return list(pool.map(work, items))


def slices(count: int, width: int) -> list[slice]:
    return [slice(start, start + width) for start in range(0, count, width)]


def over_columns(work: Callable[[slice], Outcome], shape: tuple[int, ...]) -> list[Outcome]:
    """Elementwise `work` for chunks of a matrix's columns, each small enough for the cache."""
    width = max(FEWEST_CACHED_COLUMNS, CACHED_VALUES // max(shape[0], 1))
    return threaded_map(work, slices(shape[1], width), 40 * shape[0] * width)


def batched_by_size(
    items: Iterable[Item], size_of: Callable[[Item], int], budget: float
) -> Iterator[list[Item]]:
    """Consecutive items, in lists that end as soon as their sizes reach the budget."""
    batch: list[Item] = []
    size = 0
    for item in items:
        batch.append(item)
        size += size_of(item)
        if size >= budget:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch
