"""What decoding and encoding share: how features are prepared, stimuli split and penalties chosen."""

from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np

from arcuate.analyses.brain.held_out import is_predefined
from arcuate.analyses.brain.options import RegressionOptions
from arcuate.analyses.brain.order import Order, Ordering
from arcuate.analyses.brain.protocols import PROTOCOLS, Protocol
from arcuate.analyses.brain.recordings import ReducedRecording
from arcuate.analyses.brain.splitting import Split, is_splitter, split_as_given, split_rows
from arcuate.errors import InputError
from arcuate.numerics.arrays import Array, FloatArray, IntArray

RELATIVE_ALPHAS = np.logspace(-3, 4, 15)


def mean_square_length(predictors: FloatArray) -> float:
    """The mean of the kernel's diagonal, which the default penalties scale with; or 1 if that is 0."""
    return float(np.einsum("ij,ij->", predictors, predictors)) / len(predictors) or 1.0


@dataclass(frozen=True, kw_only=True)
class Method:
    options: RegressionOptions
    ordering: Ordering
    protocol: Protocol = PROTOCOLS["strict"]
    components: int | None = None
    _splits: dict[tuple[Order, bytes], Split] = field(default_factory=dict, init=False, repr=False)

    def check(self) -> None:
        """Make every refusal that follows from the stimuli and the options alone."""
        self.penalties(np.ones((1, 1)))
        if not self.ordering.grouping.by_run:
            # Whether a gap leaves enough depends on each participant's own order.
            order = replace(self.ordering.of_table(), gap=None)
            self.split_rows(order, np.arange(len(order.places)), "there are")

    def move(self, values: FloatArray) -> Array:
        """To the device that solves the regressions."""
        if self.options.solver_device == "cpu":
            return np.asarray(values)
        import torch

        from arcuate.models.devices import solver_device

        return torch.asarray(values, device=solver_device(self.options.solver_device))

    def split_rows(self, order: Order, rows: IntArray, whose: str) -> Split:
        cv, groups, shuffles = self.options.cv, self.options.groups, self.protocol.shuffles_stimuli
        ignores_groups = shuffles and not is_splitter(cv) and isinstance(groups, str) and groups == "auto"
        kept = replace(order, grouping=order.grouping.without_groups()) if ignores_groups else order
        cv = RegressionOptions.cv if is_predefined(cv) else cv
        among = partial(split_rows, kept, cv=cv, seed=self.options.seed, resplit=shuffles, whose=whose)
        given = self.ordering.given_folds
        split = among(rows) if given is None else split_as_given(kept, rows, given, among, whose)
        # The report names the groups, even those that the folds ignore.
        return replace(split, order=order)

    def split(self, recording: ReducedRecording[Any]) -> Split:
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
        if self.options.alphas is not None:
            alphas = np.unique(np.asarray(self.options.alphas, dtype=float))
            if not (0 < len(alphas) <= 1000 and alphas[0] > 0 and np.isfinite(alphas[-1])):
                raise InputError(
                    f"--alphas must be from 1 to 1,000 positive numbers, not {alphas[:20].tolist()}."
                )
            return alphas
        if self.protocol.alphas is not None:
            return np.array(self.protocol.alphas)
        return RELATIVE_ALPHAS * mean_square_length(predictors)
