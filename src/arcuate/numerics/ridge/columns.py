"""What the solvers share whose targets are columns, each with a penalty of its own."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from array_api_compat import array_namespace

from arcuate.numerics.arrays import (
    Array,
    FloatArray,
    IntArray,
    Item,
    Outcome,
    batched_by_size,
    on_host,
    placed_like,
    slices,
    threaded_map,
)
from arcuate.numerics.folds import Fold

# Is told which share of some work has just been done.
Advance = Callable[[float], None]
# From an inner fold to the weight of its squared errors in each column.
Weigh = Callable[[Fold], FloatArray]

# The operators that are held at once. The targets are read once for each such batch.
OPERATORS_BYTES = 600_000_000
CHUNK_VALUES = 100_000
FEWEST_COLUMNS, GPU_COLUMNS = 512, 32_768


def silently(_: float) -> None:
    """The `Advance` that tells nobody."""


def share_of(advance: Advance, share: float) -> Advance:
    return lambda done: advance(done * share)


@dataclass(frozen=True)
class Covariates:
    """A few further predictors, with a penalty of their own. They are a low-rank change to every fit."""

    values: Array  # (n_rows, n_covariates), centred
    penalties: FloatArray  # (n_pairs, 2): on the predictors, and on the covariates


def distinct_penalties(alphas: FloatArray, covariates: Covariates | None) -> tuple[FloatArray, IntArray]:
    """The penalties on the predictors that differ by more than rounding, and each candidate's place among them."""
    every = alphas if covariates is None else np.concatenate([alphas, covariates.penalties[:, 0]])
    _, firsts, places = np.unique(np.log(every).round(11), return_index=True, return_inverse=True)
    return every[firsts], places


def mse_weight(outer: Fold, inner: Fold) -> float:
    """The weight of an inner fold's squared errors in the mean of all inner folds' MSEs."""
    return 1 / (len(inner.test) * len(outer.inner))


class Validation(NamedTuple):
    """An inner fold, and the number of its outer one."""

    inner: Fold
    outer: int


def validations_by_fit(folds: list[Fold]) -> list[list[Validation]]:
    """The inner folds, in lists that train on the same rows. So 8 folds take 28 fits, not 56."""
    found: dict[bytes, list[Validation]] = {}
    for number, fold in enumerate(folds):
        for inner in fold.inner:
            found.setdefault(inner.train.tobytes(), []).append(Validation(inner, number))
    return list(found.values())


class Losses:
    """Adds up the inner folds' squared errors. By default, their weights make the mean of the folds' MSEs."""

    def __init__(
        self, n_candidates: int, folds: list[Fold], targets: FloatArray, weigh: Weigh | None
    ) -> None:
        self.values = np.zeros((n_candidates, len(folds), targets.shape[1]), targets.dtype)
        self._weights = {
            id(inner): weigh(inner) if weigh else mse_weight(fold, inner)
            for fold in folds
            for inner in fold.inner
        }

    @contextmanager
    def adding(self, columns: slice, chunk: Array) -> Iterator[Callable[[Validation, slice, Array], None]]:
        """Gives the function that adds some candidates' errors in a chunk. The sums stay on its device meanwhile."""
        totals = self.values[:, :, columns]
        sums = array_namespace(chunk).zeros(totals.shape, dtype=chunk.dtype, device=chunk.device)

        def add(validation: Validation, candidates: slice, errors: Array) -> None:
            weight = self._weights[id(validation.inner)]
            weight = weight if isinstance(weight, float) else placed_like(weight[columns], chunk)
            sums[candidates, validation.outer] += errors * weight

        yield add
        totals += on_host(sums)


def chunk_width(height: int, like: Array) -> int:
    """Columns enough for fast products, and if they are short, few enough to stay in a core's cache."""
    return max(FEWEST_COLUMNS, CHUNK_VALUES // height) if isinstance(like, np.ndarray) else GPU_COLUMNS


class ColumnRidge(ABC):
    """Targets are NumPy arrays of shape (n_rows, n_columns). Chunks of them go to the predictors' device.

    A candidate is one of `alphas`, or after those a pair of the covariates' penalties. A ridge that is
    `reused` keeps its operators for the next targets, if they fit the budget.
    """

    reused = False

    def __init__(
        self, predictors: Array, folds: list[Fold], alphas: FloatArray, *, intercept: bool, height: int
    ) -> None:
        self.xp, self.n = array_namespace(predictors), predictors.shape[0]
        self.folds, self.alphas, self.intercept = folds, alphas, intercept
        self._height, self._width = height, chunk_width(height, predictors)
        self._kept: dict[Any, Any] = {}
        self.held_bytes = 8 * self.n * min(self.n, 2 * predictors.shape[1])  # between calls, roughly

    @abstractmethod
    def column_losses(
        self, targets: FloatArray, advance: Advance = silently, weigh: Weigh | None = None
    ) -> FloatArray:
        """Shape (n_candidates, n_folds, n_columns): the `Losses`, in the targets' precision."""

    @abstractmethod
    def predictions(self, targets: FloatArray, chosen: IntArray, advance: Advance = silently) -> FloatArray:
        """Held-out predictions less their training mean, with NaN in rows that no fold tests.

        `chosen` has shape (n_choices, n_folds, n_columns), and the predictions (n_choices, n_rows, n_columns).
        """

    def _prepared(
        self, name: Any, prepare: Callable[[Item], Outcome], items: Sequence[Item], bytes_each: int
    ) -> Iterator[list[Outcome]]:
        """`prepare` for each item, in batches that fit the budget."""
        if name in self._kept:
            yield self._kept[name]
            return
        batches = list(batched_by_size(items, lambda _: bytes_each, OPERATORS_BYTES - bytes_each))
        for batch in batches:
            prepared = threaded_map(prepare, batch, 4 * bytes_each)
            if self.reused and len(batches) == 1:
                self._kept[name] = prepared.copy()
            yield prepared
            prepared.clear()

    def _over_chunks(self, work: Callable[[slice], None], n_columns: int, advance: Advance) -> None:
        def of_chunk(chunk: slice) -> None:
            work(chunk)
            advance(len(range(n_columns)[chunk]) / n_columns)

        threaded_map(of_chunk, slices(n_columns, self._width), 64 * self._height * self._width)
