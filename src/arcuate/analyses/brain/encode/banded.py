"""Banded ridge: a model and what it must go beyond, each with a penalty of its own for each voxel."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from arcuate.analyses.brain.method import RELATIVE_ALPHAS, Method, mean_square_length
from arcuate.numerics.arrays import FloatArray
from arcuate.numerics.encoding import Encoded, encode_voxels
from arcuate.numerics.folds import Fold
from arcuate.numerics.ridge.choice import Shapes, column_cost, ridge_for_columns
from arcuate.numerics.ridge.columns import Advance, Covariates, share_of, silently

# The model's share of the kernel, between none and all: each gives the two spaces another ratio of penalties.
MIXED_SHARES = (0.003, 0.03, 0.3, 0.8)
# Each share has the penalties that put one of the plain fit's on the model, since every other one would cost another
# pass over the voxels. Those well below the default ones are left out.
PENALTIES = {
    share: RELATIVE_ALPHAS[RELATIVE_ALPHAS * share > RELATIVE_ALPHAS[0] / 2] * share for share in MIXED_SHARES
}


class Banded:
    """The fits to some responses that share one base, whose `blocks` of centred features have equal weight."""

    def __init__(
        self, blocks: Sequence[FloatArray], responses: FloatArray, folds: list[Fold], method: Method
    ) -> None:
        self.base = np.hstack([block / np.sqrt(len(blocks) * mean_square_length(block)) for block in blocks])
        self.responses, self.folds, self.method = responses, folds, method

    def _encoded(self, predictors: FloatArray, alphas: FloatArray, advance: Advance = silently) -> Encoded:
        n_columns = self.responses.shape[1]
        ridge = ridge_for_columns(self.method.move(predictors), self.folds, alphas, n_columns=n_columns)
        return encode_voxels(ridge, self.responses, advance=advance)[0]

    @cached_property
    def alone(self) -> Encoded:
        """From the base."""
        return self._encoded(self.base, RELATIVE_ALPHAS)

    def _is_low_rank(self, features: FloatArray) -> bool:
        """Whether the base costs less as a change to the model's own fits than in a new fit for each share."""
        plain = Shapes.of(features.shape, self.folds, len(RELATIVE_ALPHAS), self.responses.shape[1])
        joined = replace(plain, n_predictors=plain.n_predictors + self.base.shape[1])
        changed = replace(plain, n_covariates=self.base.shape[1], n_mixed=sum(map(len, PENALTIES.values())))
        return column_cost(changed) < column_cost(plain) + len(MIXED_SHARES) * column_cost(joined)

    def encode(self, features: FloatArray, alphas: FloatArray, advance: Advance) -> tuple[Encoded, Encoded]:
        """From the features alone, with the penalties `alphas`; and from both spaces."""
        scale, covariates = mean_square_length(features), None
        if low_rank := self._is_low_rank(features):
            pairs = [
                (alpha * scale / share, alpha / (1 - share))
                for share in MIXED_SHARES
                for alpha in PENALTIES[share]
            ]
            covariates = Covariates(self.method.move(self.base), np.array(pairs))
        # By default, the plain fit's penalties are those of the model at a share of 1.
        grid, places = np.unique(np.concatenate([alphas, RELATIVE_ALPHAS * scale]), return_inverse=True)
        mixed = len(grid) + np.arange(len(covariates.penalties) if covariates else 0)
        among = [places[: len(alphas)], np.concatenate([mixed, places[len(alphas) :]])]
        ridge = ridge_for_columns(
            self.method.move(features), self.folds, grid, covariates, n_columns=self.responses.shape[1]
        )
        refitted = () if low_rank else MIXED_SHARES
        advance = share_of(advance, 1 / (1 + len(refitted)))
        plain, together = encode_voxels(ridge, self.responses, among, advance)
        del ridge
        together.improve(self.alone, self.folds)
        for share in refitted:
            spaces = np.hstack([np.sqrt(1 - share) * self.base, np.sqrt(share / scale) * features])
            together.improve(self._encoded(spaces, PENALTIES[share], advance), self.folds)
        return plain, together
