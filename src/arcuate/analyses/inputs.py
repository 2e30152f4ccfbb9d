"""What an analysis is about, whether a function was handed it or a task loads it."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, TypeVar

import pandas as pd
import xarray as xr

from arcuate.analyses.representations import Representations, as_representations, in_order, named_arrays
from arcuate.analyses.steps import Cell
from arcuate.data.account import features_account, stimuli_account
from arcuate.data.brain import Brain, as_brain
from arcuate.data.columns import are_words
from arcuate.data.labelled import stimuli_of
from arcuate.errors import InputError
from arcuate.models.opening import NamedModel, distinctly_named, name_each_step
from arcuate.models.word_rows import table_of

if TYPE_CHECKING:
    from arcuate.aliases import BrainLike, FeaturesLike, ModelLike, StimuliLike

Value = TypeVar("Value")


@dataclass(frozen=True, kw_only=True)
class Inputs:
    """Whatever an analysis does not take is empty.

    Attributes
    ----------
    stimuli
        The rows of the analysis.
    outlines
        Each model's features, but perhaps without their units, and before they are made without their layers.
    load
        Gives the features of some models. `features` also puts their rows in order.
    trusted
        The features whose own table in the study lets their model's code run, also for a control.
    models
        Those that the analysis runs itself, on each set of stimuli `to_read`.
    cells
        The cells to fit, or None for all.
    """

    stimuli: pd.DataFrame = field(default_factory=pd.DataFrame)
    outlines: Mapping[str, xr.DataArray] = field(default_factory=dict)
    load: Callable[[Sequence[str]], Mapping[str, xr.DataArray]] = lambda _: {}
    trusted: Collection[str] = ()
    brain: Brain = field(default_factory=lambda: Brain({}))
    models: Sequence[NamedModel] = ()
    to_read: Sequence[StimuliLike] = ()
    controls: Mapping[str, xr.DataArray] = field(default_factory=dict)
    cells: Collection[Cell] | None = None
    _found: dict[Any, Any] = field(default_factory=dict, repr=False)

    @classmethod
    def of_features(cls, features: FeaturesLike, brain: BrainLike | None = None) -> Inputs:
        if isinstance(features, Brain) and brain is not None and not isinstance(brain, Brain):
            raise InputError(
                "The participants were given as the features, and something else as the brain. Name the two, as in "
                "brain=responses, features=vectors. To use participants as models, give features=dict(responses)."
            )
        tables = map(stimuli_of, named_arrays(features).values())
        responses = None if brain is None else as_brain(brain, next(filter(are_words, tables), None))
        ordered = as_representations(features, responses)
        return cls(
            stimuli=ordered.stimuli,
            outlines=ordered.arrays,
            load=lambda models: {model: ordered.arrays[model] for model in models},
            brain=responses or Brain({}),
        )

    @classmethod
    def of_models(cls, models: Iterable[ModelLike], stimuli: StimuliLike | None = None) -> Inputs:
        named = distinctly_named([named for model in models for named in name_each_step(model)])
        if stimuli is None:
            return cls(models=named)
        return cls(models=named, stimuli=table_of(stimuli), to_read=[stimuli])

    def features(self, models: Collection[str] | None = None) -> Representations:
        """Some models' features, or all, with the rows of the stimuli."""
        names = [model for model in self.outlines if models is None or model in models]
        return in_order(self.load(names), self.stimuli)

    def transformers(self) -> list[str]:
        """The features that say which transformer they came from."""
        return [
            name
            for name, array in self.outlines.items()
            if "layer" in array.coords and "source" in array.attrs
        ]

    def wants(self, cell: Cell) -> bool:
        return self.cells is None or cell in self.cells

    def with_controls(self, controls: Mapping[str, xr.DataArray]) -> Inputs:
        return replace(self, controls=controls)

    def once(self, find: Callable[[Inputs, Any], Value], options: Any) -> Value:
        """What `find` gives, kept so that the fit need not read again what the check has read."""
        if find not in self._found:
            self._found[find] = find(self, options)
        return self._found[find]

    def account(self) -> list[str]:
        lines = stimuli_account(self.stimuli) if len(self.stimuli) else []
        features = {model: array.attrs for model, array in self.outlines.items()}
        return [
            *lines,
            *self.brain.attrs.get("account", []),
            *(features_account(features) if features else []),
        ]

    def origins(self, *, one_model: bool) -> dict[str, Any]:
        """Where the inputs came from, as the provenance says it."""
        inputs: dict[str, Any] = {"brain": self.brain.attrs} if self.brain else {}
        if self.outlines:
            inputs["features"] = {model: array.attrs for model, array in self.outlines.items()}
        models = {model.name: {"source": model.source, "revision": model.revision} for model in self.models}
        if models and one_model:
            last = self.models[-1]
            model = {"name": last.series or last.name, **models[last.name]}
            return {"inputs": inputs | ({"models": models} if last.series else {}), "model": model}
        return {"inputs": inputs | ({"models": models} if models else {})}
