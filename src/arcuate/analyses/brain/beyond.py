"""What each model must go beyond: controls, columns of the stimuli, other models, or all of these together."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from arcuate.analyses.references import candidates, model_named, nearest
from arcuate.analyses.representations import are_controls, control_label
from arcuate.analyses.steps import Reference
from arcuate.errors import InputError, listed

#: For each representation, by its number, those that it must go beyond.
Bases = dict[int, tuple[int, ...]]


@dataclass(frozen=True)
class Beyond:
    """The option `beyond`, sorted by kind."""

    all_controls: bool = False
    controls: tuple[str, ...] = ()  # and columns
    references: tuple[dict[str, Any], ...] = ()  # each a set of conditions on labels

    def models_among(self, models: Sequence[str]) -> list[str]:
        """The models that the references may lie in."""
        named = [model_named(reference.get("model"), models) for reference in self.references]
        return [model for model in models if model in named or None in named]


def read_beyond(beyond: Reference, models: Sequence[str]) -> Beyond:
    """A name that is no model's is taken for a control or a column. Conditions hold for each model that is named."""
    if isinstance(beyond, Mapping):
        return Beyond(references=(dict(beyond),) if beyond else ())
    words = list(dict.fromkeys([beyond] if isinstance(beyond, str) else beyond or []))
    values: dict[str, list[str]] = {}
    controls = []
    for word in words:
        if model_named(word, models):
            values.setdefault("model", []).append(word)
        elif "=" in word:
            values.setdefault(word.partition("=")[0], []).append(word.partition("=")[2])
        elif word != "controls":
            controls.append(word)
    references = [dict(zip(values, chosen, strict=True)) for chosen in product(*values.values()) if values]
    return Beyond("controls" in words and "controls" not in models, tuple(controls), tuple(references))


def bases_of(labels: pd.DataFrame, beyond: Beyond) -> Bases:
    """Representations that are themselves among those to go beyond have no entry."""
    if beyond == Beyond():
        return {}
    controls = are_controls(labels)
    models = labels[~controls]
    if beyond.all_controls and not controls.any():
        raise InputError(
            'beyond="controls" needs controls, and they need the texts. Give --stimuli and --controls.'
        )
    named = [control_label(name) for name in beyond.controls]
    if constant := [name for name in beyond.controls if control_label(name) not in set(labels.model)]:
        raise InputError(
            f"There is nothing to go beyond in {listed(constant)}: it is unknown for these stimuli, or the same "
            "for all. Leave it out of --beyond."
        )
    shared = np.flatnonzero(controls & (beyond.all_controls | labels.model.isin(named).to_numpy())).tolist()
    others = [nearest(models, candidates(models, reference)).tolist() for reference in beyond.references]
    return {
        number: tuple(sorted({*shared, *particular}))
        for number, *particular in zip(models.index, *others, strict=True)
        if number not in particular
    }
