"""A representation as it is decoded: standardised or reduced, and less what it must go beyond."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from arcuate.analyses.brain.method import Method
from arcuate.analyses.brain.splitting import Split
from arcuate.numerics.arrays import FloatArray
from arcuate.numerics.decoding import Targets
from arcuate.numerics.gram import (
    centred_units,
    factor_of,
    orthonormal_basis,
    principal_components,
    unit_rows,
    unless_erased,
)

# Regressing out as many columns as there are stimuli would leave nothing. So wide features enter by their leading
# components, of which all together have one for so many stimuli, and each at least the second number.
STIMULI_PER_COVARIATE, FEWEST_COVARIATES = 3, 12


def reduced(centred: FloatArray, method: Method) -> tuple[FloatArray, float]:
    """As `Protocol.components` says, and the share of variance kept."""
    if method.protocol.components is None:
        return centred, 1.0
    scores, variance_kept = principal_components(centred, method.components or method.protocol.components)
    return unit_rows(scores), variance_kept


@dataclass(frozen=True)
class Regressors:
    """What is regressed out of a representation."""

    basis: FloatArray  # (n_stimuli, n_columns): orthonormal, and spanning the constant
    variance_kept: float  # the least share of any one's variance that the basis holds


def regressors_of(blocks: Sequence[NDArray[Any]], split: Split) -> Regressors:
    """The blocks lose what the responses lost. Otherwise the residuals of features that have a trend would
    correlate with the blocks' effect on the detrended responses.
    """
    n = len(split.rows)
    most = max(n // STIMULI_PER_COVARIATE // len(blocks), FEWEST_COVARIATES)
    centred = (split.centred(centred_units(block, standardize=True)) for block in blocks)
    parts = [principal_components(unless_erased(split.detrended(block), block), most) for block in centred]
    columns = np.hstack([np.ones((n, 1)), *(scores for scores, _ in parts)])
    return Regressors(orthonormal_basis(unit_rows(columns.T).T), min(kept for _, kept in parts))


@dataclass(frozen=True)
class Prepared:
    """The targets, and what their scores are scaled by."""

    targets: Targets
    n_units: int
    squares: FloatArray  # (n_stimuli,): each vector's squared length
    centre_square: float  # that of their mean
    variance_kept: float


def prepared(
    vectors: NDArray[Any],
    covariates: FloatArray | None,
    split: Split,
    method: Method,
    *,
    kernel: bool,
    columns: bool,
) -> Prepared:
    """`kernel` and `columns` say which forms the solvers need."""
    standardize = method.options.standardize and method.protocol.components is None
    values = split.centred(centred_units(vectors, standardize=standardize))
    if covariates is not None:
        values = unless_erased(values - covariates @ (covariates.T @ values), values)
    values, kept = reduced(values, method)
    (n, n_units), centre = values.shape, values.mean(axis=0)
    targets = Targets(
        None if not columns else values if n_units <= n else factor_of(values @ values.T),
        values @ values.T if kernel else None,
        covariates,
    )
    return Prepared(targets, n_units, np.vecdot(values, values), float(centre @ centre), kept)
