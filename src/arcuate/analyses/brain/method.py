"""What decoding and encoding share: how features are prepared, stimuli split and penalties chosen."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from arcuate.analyses.brain.order import Order, Ordering
from arcuate.analyses.brain.protocols import Protocol
from arcuate.analyses.brain.recordings import Recording
from arcuate.analyses.brain.splitting import Split, split_rows
from arcuate.numerics.arrays import Array, FloatArray, IntArray

RELATIVE_ALPHAS = np.logspace(-3, 4, 15)


@dataclass(frozen=True, kw_only=True)
class Method:
    protocol: Protocol
    ordering: Ordering
    keep_groups: bool
    cv: Any
    alphas: FloatArray | None
    standardize: bool
    components: int | None
    seed: int
    move: Callable[[FloatArray], Array]  # to the device
    _splits: dict[tuple[Order, bytes], Split] = field(default_factory=dict, init=False, repr=False)

    def split_rows(self, order: Order, rows: IntArray, whose: str) -> Split:
        kept = order if self.keep_groups else replace(order, grouping=order.grouping.without_groups())
        split = split_rows(
            kept, rows, self.cv, seed=self.seed, resplit=self.protocol.shuffles_stimuli, whose=whose
        )
        # The report names the groups, even those that the folds ignore.
        return replace(split, order=order)

    def split(self, recording: Recording[Any]) -> Split:
        """A participant's regions share one, which saves much time and memory with a large atlas."""
        if (key := (recording.order, recording.rows.tobytes())) not in self._splits:
            whose = f'"{recording.label["participant"]}" has'
            self._splits[key] = self.split_rows(recording.order, recording.rows, whose)
        return self._splits[key]

    def by_stimulus(self, split: Split) -> dict[str, IntArray]:
        """For `Part.by_recording`: each stimulus's `fold` and `place`, its `own_group` and everybody's `group`."""
        return {
            "fold": split.fold_of_stimuli,
            "place": split.order.places,
            "own_group": split.order.grouping.clusters,
            "group": self.ordering.grouping.clusters,
        }

    def penalties(self, predictors: FloatArray) -> FloatArray:
        """The grid for these centred predictors."""
        if self.alphas is not None:
            return self.alphas
        if self.protocol.alphas is not None:
            return np.array(self.protocol.alphas)
        return RELATIVE_ALPHAS * (np.sum(predictors**2) / len(predictors) or 1)
