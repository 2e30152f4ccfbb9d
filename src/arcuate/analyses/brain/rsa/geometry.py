"""Which pairs of stimuli are compared, and how their distances are taken."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from arcuate.analyses.brain.order import Order
from arcuate.analyses.representations import Representations
from arcuate.errors import InputError
from arcuate.numerics.arrays import (
    BoolArray,
    FloatArray,
    IntArray,
)
from arcuate.numerics.dissimilarity import (
    correlation_ready,
    dissimilarities,
    squared_distances,
)
from arcuate.numerics.drift import PlaceEffects
from arcuate.numerics.gram import Screening, centred_units, screened_gram

FEWEST_PAIRS = 3
# With fewer pairs than this, fitting the effects of place would use up all that there is to correlate.
PAIRS_PER_STIMULUS = 4
# Where one run holds more of the stimuli than this, too few pairs lie across runs to rest on those alone.
LARGEST_RUN_SHARE = 0.75


@dataclass(frozen=True)
class Pairs:
    """The pairs of stimuli whose distances are compared.

    With `places`, both sides lose what follows from those alone: see `PlaceEffects`.
    """

    mask: BoolArray  # (n, n), in the upper triangle
    places: IntArray | None = None

    @cached_property
    def place_effects(self) -> PlaceEffects | None:
        return None if self.places is None else PlaceEffects(self.places, self.mask)

    @property
    def arrays(self) -> list[NDArray[Any]]:
        return [self.mask] if self.places is None else [self.mask, self.places]


@dataclass(frozen=True, kw_only=True)
class Geometry:
    """How distances are taken and compared."""

    distance: str
    ranked: bool
    standardize: bool
    noise: str = "full"

    @property
    def fewest_columns(self) -> int:
        return {"correlation": 3, "cosine": 2}.get(self.distance, 1)

    @property
    def centres(self) -> bool:
        """Whether columns lose their means. That changes no Euclidean distance, and keeps its digits."""
        return self.standardize or self.distance in ("euclidean", "crossnobis")

    def check_width(self, n_columns: int, whose: str) -> None:
        if n_columns < self.fewest_columns:
            raise InputError(
                f"{whose} only {n_columns} usable column{'s' if n_columns != 1 else ''}, and the {self.distance} "
                "distance between so few numbers says no more than their sign. Pass --distance=euclidean, "
                "or use more columns."
            )

    def check_features(self, representations: Representations) -> None:
        for model, array in representations.arrays.items():
            self.check_width(array.sizes["unit"], f'The features of "{model}" have')

    def of_responses(self, responses: NDArray[Any], screening: Screening) -> FloatArray:
        """Inner products of shape (n, n). Voxels are never rescaled: they may be principal components."""
        self.check_width(int(screening.usable.sum()), "The responses have")
        return screened_gram(
            responses,
            screening,
            centre=self.centres,
            centre_rows=self.distance == "correlation",
        )

    def _ready(
        self, products: Callable[[slice], FloatArray], squares: FloatArray, pairs: Pairs
    ) -> FloatArray:
        if self.distance == "crossnobis":
            distances = squared_distances(products(slice(0, None)))[pairs.mask]
        else:
            distances = dissimilarities(products, squares, pairs.mask, euclidean=self.distance == "euclidean")
        if pairs.place_effects is not None:
            distances = pairs.place_effects.removed_from(distances)
        return correlation_ready(distances, ranked=self.ranked, overwrite=True)

    def of_gram(self, gram: FloatArray, pairs: Pairs) -> FloatArray:
        """The distances at `pairs`, ready to be correlated."""
        return self._ready(lambda rows: gram[rows, rows.start :].copy(), gram.diagonal(), pairs)

    def of_vectors(self, vectors: NDArray[Any], pairs: Pairs) -> FloatArray:
        rows = self.prepared(vectors)
        return self._ready(lambda some: rows[some] @ rows[some.start :].T, np.vecdot(rows, rows), pairs)

    def prepared(self, vectors: NDArray[Any]) -> FloatArray:
        """Rows whose inner products give the distances."""
        rows = (
            centred_units(vectors, standardize=self.standardize)
            if self.centres
            else vectors.astype(np.float64)
        )
        if self.distance == "correlation":
            rows -= rows.mean(axis=1, keepdims=True)
        return rows


def pairs_across(groups: IntArray, apart: BoolArray | bool = True) -> BoolArray:
    """The upper triangle, without the pairs that share a group or are not `apart`."""
    pairs = np.triu((groups[:, None] != groups) & apart)
    if pairs.sum() < FEWEST_PAIRS:
        raise InputError(
            f"RSA needs at least {FEWEST_PAIRS} pairs of stimuli from different groups and runs, and beyond any gap, "
            f"and there are {pairs.sum()}. Add stimuli, or choose other --groups or --gap."
        )
    return pairs


def _pairs_in_order(order: Order, rows: IntArray) -> tuple[Pairs, dict[str, Any]]:
    """The pairs that owe nothing to being neighbours, and the facts of that for the table of participants."""
    # A few alike pairs beyond the reach, as in a long block, hardly lift a mean correlation but do lift ρ.
    gap, places = 2 * order.reach if order.gap is None else order.gap, order.places[rows]
    runs = None if order.runs is None or order.source == "none" else order.runs[rows]
    apart: Any = np.abs(places[:, None] - places) > gap if gap else True
    if across_runs := runs is not None and np.bincount(runs).max() <= LARGEST_RUN_SHARE * len(rows):
        apart = apart & np.not_equal.outer(runs, runs)
    mask = pairs_across(order.grouping.linked[rows], apart)
    pairs = Pairs(mask, places if order.reach and mask.sum() > PAIRS_PER_STIMULUS * len(rows) else None)
    return pairs, order.facts | {"gap": gap, "detrended": order.detrends, "across_runs": bool(across_runs)}


def chosen_pairs(order: Order, rows: IntArray) -> tuple[BoolArray, Pairs, dict[str, Any]]:
    """Which of the rows are used, and `_pairs_in_order` among those."""
    # The copies of a filler would count its distance to every other stimulus many times over.
    used = ~(order.grouping.strays[rows] & pd.Series(order.grouping.texts[rows]).duplicated().to_numpy())
    return used, *_pairs_in_order(order, rows[used])
