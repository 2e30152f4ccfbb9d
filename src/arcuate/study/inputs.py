"""The stimuli and features that a command names, checked whole before any model runs."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from arcuate.api.embedding import check_model, embed
from arcuate.api.reading import read_brain, read_features, read_stimuli
from arcuate.errors import InputError

if TYPE_CHECKING:
    import pandas as pd
    import xarray as xr

    from arcuate.data.brain import Brain


@dataclass(frozen=True, kw_only=True)
class Inputs:
    """Where the stimuli and their features come from.

    Parameters
    ----------
    stimuli
        A table with a text column, a text file with one stimulus a line, or the name of a built-in set.
    model
        Hugging Face names or folders, or files of static word vectors.
    features
        Files or folders of vectors that were computed before, with a row for each stimulus.
    where
        Use only the stimuli that meet conditions such as topic=music.
    """

    stimuli: str | None = None
    model: Sequence[str] = ()
    features: Sequence[Path] = ()
    where: Sequence[str] = ()

    def all_stimuli(self) -> pd.DataFrame | None:
        return None if self.stimuli is None else read_stimuli(self.stimuli)

    def with_brain(self, brain: str, reading: Mapping[str, Any]) -> tuple[Brain, pd.DataFrame | None]:
        """The responses and all the stimuli, which the responses' own file may hold."""
        stimuli = self.all_stimuli()
        responses = read_brain(brain, stimuli, **reading)
        return responses, stimuli if responses.stimuli is None else responses.stimuli

    def open(self, stimuli: pd.DataFrame | None, embedding: Mapping[str, Any]) -> Sources:
        """Read the saved features and check the models. Unlabelled files meet all `stimuli`, before `where`."""
        from arcuate.analyses.representations import named_arrays
        from arcuate.data.labelled import select_rows, stimuli_of
        from arcuate.data.matching import align

        if not self.model and not self.features:
            raise InputError("Name a model with --model, or saved vectors with --features.")
        saved = [
            (path, *entry)
            for path in self.features
            for entry in named_arrays(read_features(path, stimuli)).items()
        ]
        if stimuli is None and saved:
            stimuli = stimuli_of(saved[0][2])
        if (self.model or self.where) and (stimuli is None or "text" not in stimuli):
            raise InputError("The texts of the stimuli are needed. Give them with --stimuli.")
        if self.where:
            stimuli = select_rows(stimuli, self.where)
            saved = [(path, name, align(array, stimuli, name=str(path))) for path, name, array in saved]
        for model in self.model:
            check_model(model, stimuli, **embedding)
        return Sources(stimuli, list(dict.fromkeys(self.model)), saved, embedding)


@dataclass(frozen=True)
class Sources:
    """Inputs that passed their checks. `stimuli` are those selected, if any are known."""

    stimuli: pd.DataFrame | None
    models: list[str]
    saved: list[tuple[Path, str, xr.DataArray]]
    embedding: Mapping[str, Any]

    def check_reference(self, reference: Any) -> None:
        """Refuse a reference that names none of the models, before they run."""
        from arcuate.analyses.references import conditions

        conditions(reference, [*self.models, *(name for _, name, _ in self.saved)])

    def features(self) -> dict[str, xr.DataArray]:
        """Run the models. Features are named by model, or by their path where two would share a name."""
        embedded = [(model, embed(model, self.stimuli, **self.embedding)) for model in self.models]
        entries = [*((model, str(array["model"].item()), array) for model, array in embedded), *self.saved]
        names = [name for _, name, _ in entries]
        return {
            name if names.count(name) == 1 or name == source else f"{name} ({source})": array
            for source, name, array in entries
        }
