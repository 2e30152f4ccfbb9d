"""One training set's ridge as a linear system ``(gram + αI) w = moments``, over its predictors or over its rows.

The system has k unknowns, and beside them one for each of q covariates. Predictions are ``design @ w``.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial

from array_api_compat import array_namespace

from arcuate.numerics.arrays import Array, IntArray, as_slice, taken_block
from arcuate.numerics.folds import Fold
from arcuate.numerics.ridge.sums import Blocks, RowSums

# A block's sums are kept if it has a row for so many predictors. Those of smaller ones would outweigh the data.
PREDICTORS_PER_BLOCK_ROW = 4


@dataclass
class Chunk:
    """Some columns of the targets."""

    values: Array  # (n_rows, n_columns)
    summed: Callable[[Array], RowSums] | None = None

    @cached_property
    def sums(self) -> RowSums:
        assert self.summed is not None
        return self.summed(self.values)


@dataclass(frozen=True)
class Equations:
    """In float64."""

    gram: Array  # (k, k)
    covariates: Array  # (k + q, q): their moments, as if they were targets
    leaning: Array  # (k, q): turns w into the products of its fitted training values with the covariates


@dataclass(frozen=True)
class Tested:
    """A test set's design A in some axes, as far as its squared errors need it."""

    overlap: Array  # (k + q, k + q): AᵀA
    operator: Array | None  # turns what `read` gives into Aᵀy; None if the axes alone do that
    read: Callable[[Chunk, Array], tuple[Array, Array]]  # given the training means; also gives yᵀy


def in_axes(values: Array, axes: Array) -> Array:
    """The first k rows in the axes, which are the rows of a matrix of k columns. Those of the covariates stay."""
    rotated = axes @ values[: axes.shape[1]]
    if values.shape[0] == axes.shape[1]:
        return rotated
    return array_namespace(values).concat([rotated, values[axes.shape[1] :]])


class System(ABC):
    @abstractmethod
    def equations(self) -> Equations: ...

    @abstractmethod
    def moments(self, chunk: Chunk) -> tuple[Array, Array]:
        """Shape (k + q, n_columns); and the targets' training means."""

    @abstractmethod
    def design(self, rows: IntArray) -> Array:
        """Shape (n_rows, k + q), in float64."""

    def tested(self, rows: IntArray, axes: Array) -> Tested:
        def read(chunk: Chunk, means: Array) -> tuple[Array, Array]:
            xp = array_namespace(means)
            centred = chunk.values[as_slice(rows)] - xp.astype(means, chunk.values.dtype, copy=False)
            return centred, xp.einsum("ij,ij->j", centred, centred)

        rotated = in_axes(self.design(rows).mT, axes)
        return Tested(rotated @ rotated.mT, rotated, read)


class PredictorSpace:
    """k is the number of predictors. The rows enter only through sums, so time is linear in them."""

    def __init__(self, predictors: Array, covariates: Array, folds: list[Fold], *, intercept: bool) -> None:
        self.intercept = intercept
        xp, (n_rows, self.size) = array_namespace(predictors), predictors.shape
        ones = xp.ones((n_rows, 1), dtype=predictors.dtype, device=predictors.device)
        self.columns = columns = xp.concat([predictors, covariates, ones], axis=1)
        self.blocks = Blocks(folds, n_rows, self.size // PREDICTORS_PER_BLOCK_ROW)

        def products(rows: IntArray) -> Array:
            taken = columns[as_slice(rows)]
            return taken.mT @ taken

        self.products = RowSums(self.blocks, products)

    @cached_property
    def _single_columns(self) -> Array:
        xp = array_namespace(self.columns)
        return xp.astype(self.columns, xp.float32)

    def chunk(self, values: Array, *, single: bool = False) -> Chunk:
        """With `single`, the sums are taken in float32, for fits that would round them to that anyway."""
        return Chunk(values, partial(self._summed, self._single_columns if single else self.columns))

    def _summed(self, columns: Array, values: Array) -> RowSums:
        """The targets' products with the predictors and covariates, then their sum, then their sum of squares."""
        xp = array_namespace(values)

        def products(rows: IntArray) -> Array:
            span = as_slice(rows)
            taken = xp.astype(values[span], columns.dtype, copy=False)
            sums = xp.concat([columns[span].mT @ taken, xp.einsum("ij,ij->j", taken, taken)[None]])
            return xp.astype(sums, xp.float64, copy=False)

        return RowSums(self.blocks, products)

    def system(self, train: IntArray) -> System:
        return _OverPredictors(self, train)


class _OverPredictors(System):
    def __init__(self, space: PredictorSpace, train: IntArray) -> None:
        self.space, self.train = space, space.blocks.describe(train)
        self.weight = space.intercept / len(train)  # of each row in a mean
        self.means: Array = None

    def equations(self) -> Equations:
        products, k = self.space.products.of(self.train), self.space.size
        self.means = products[:-1, -1:] * self.weight
        centred = products[:-1, :-1]
        centred -= self.means * products[-1, :-1]
        covariates = centred[:, k:] * 1.0
        return Equations(centred[:k, :k], covariates, covariates[:k])

    def moments(self, chunk: Chunk) -> tuple[Array, Array]:
        sums = chunk.sums.of(self.train)
        sums[:-2] -= self.means * sums[-2]
        return sums[:-2], sums[-2] * self.weight

    def design(self, rows: IntArray) -> Array:
        design = self.space.columns[rows][:, :-1]
        design -= self.means.mT
        return design

    def tested(self, rows: IntArray, axes: Array) -> Tested:
        """A test set with more rows than predictors is known by its sums too."""
        if len(rows) <= self.space.size:
            return super().tested(rows, axes)
        test, count = self.space.blocks.describe(rows), len(rows)
        products = self.space.products.of(test)
        offsets = products[:-1, -1:] - count * self.means
        centred = products[:-1, :-1] - self.means * products[-1, :-1] - offsets * self.means.mT

        def read(chunk: Chunk, means: Array) -> tuple[Array, Array]:
            sums = chunk.sums.of(test)
            sums[:-2] -= self.means * sums[-2] + offsets * means
            return sums[:-2], sums[-1] - means * (2 * sums[-2] - count * means)

        return Tested(in_axes(in_axes(centred, axes).mT, axes), None, read)


class RowSpace:
    """k is the number of training rows, and the predictors enter only through their kernel."""

    def __init__(self, predictors: Array, covariates: Array, folds: list[Fold], *, intercept: bool) -> None:
        self.intercept = intercept
        self.kernel, self.covariates = predictors @ predictors.mT, covariates
        self.size = max(len(fold.train) for fold in folds)

    def chunk(self, values: Array, *, single: bool = False) -> Chunk:
        return Chunk(values)

    def system(self, train: IntArray) -> System:
        return _OverRows(self, train)


class _OverRows(System):
    def __init__(self, space: RowSpace, train: IntArray) -> None:
        self.xp, self.kernel, self.train = array_namespace(space.kernel), space.kernel, train
        self.weight = space.intercept / len(train)  # of each row in a mean
        self.covariates = space.covariates - self.xp.sum(space.covariates[train], axis=0) * self.weight
        self.means: Array = None

    def _centred(self, block: Array) -> Array:
        block -= self.means
        block -= self.xp.sum(block, axis=1, keepdims=True) * self.weight
        return block

    def _block(self, rows: IntArray) -> Array:
        return taken_block(self.kernel, rows, self.train)

    def equations(self) -> Equations:
        block, covariates = self._block(self.train), self.covariates[self.train]
        self.means = self.xp.sum(block, axis=0) * self.weight
        gram = self._centred(block)
        return Equations(gram, self.xp.concat([covariates, covariates.mT @ covariates]), gram @ covariates)

    def moments(self, chunk: Chunk) -> tuple[Array, Array]:
        xp, values = self.xp, chunk.values[self.train]
        means = xp.sum(values, axis=0) * self.weight
        values -= means
        if self.covariates.shape[1]:
            values = xp.concat([values, xp.astype(self.covariates[self.train], values.dtype).mT @ values])
        return values, means

    def design(self, rows: IntArray) -> Array:
        return self.xp.concat([self._centred(self._block(rows)), self.covariates[rows]], axis=1)


SolverSpace = PredictorSpace | RowSpace
