"""What `decode` and `encode` share: their options' checks, and the start and end of their work."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any, ClassVar, Protocol

from arcuate.api.controls import control_names, controls_for
from arcuate.api.results import Result, new_provenance
from arcuate.errors import InputError, check_choice, check_count

if TYPE_CHECKING:
    import pandas as pd

    from arcuate.analyses.method import Method
    from arcuate.analyses.parts import Part
    from arcuate.analyses.representations import Representations
    from arcuate.data.brain import Brain


class Splitter(Protocol):
    """What scikit-learn's cross-validators have."""

    def split(self, X: Any, y: Any = None, groups: Any = None) -> Any: ...


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class BrainResult(Result):
    """The tables of every analysis of models against brains. One that does not apply has no rows.

    Attributes
    ----------
    scores
        A row for each participant and representation: the metrics and their chance levels.
    summary
        A row for each representation: means over participants and runs, with 95% intervals.
    comparisons
        Each representation less its reference, for each metric.
    tasks
        Fine-tuned models at their last step, against step 0 and against the models that were not fine-tuned.
    best, best_comparisons, best_layers
        As `summary` and `comparisons`, with each model at a layer that was chosen without the scores that it
        is judged by; and how often each layer was chosen.
    controls, control_comparisons
        As `summary` for the controls, and each representation less each control.
    participants
        The stimuli and voxels that were used and left out.
    """

    scores: pd.DataFrame
    summary: pd.DataFrame
    comparisons: pd.DataFrame
    tasks: pd.DataFrame
    best: pd.DataFrame
    best_comparisons: pd.DataFrame
    best_layers: pd.DataFrame
    controls: pd.DataFrame
    control_comparisons: pd.DataFrame
    participants: pd.DataFrame

    other_files: ClassVar[tuple[str, ...]] = tuple(
        f"figures/{name}.*"
        for name in ("scores", "layers", "steps", "changes-by-participant", "changes-by-model")
    )


def check_draws(options: Mapping[str, Any]) -> None:
    check_count("permutations", options["permutations"], 0, 100_000)
    check_count("seed", options["seed"], 0, 2**32 - 1)
    control_names(options["controls"])


def checked_method(stimuli: pd.DataFrame, options: Mapping[str, Any]) -> Method:
    """Make every refusal that follows from the stimuli and the options alone."""
    import numpy as np

    from arcuate.analyses.grouping import find_grouping
    from arcuate.analyses.method import Method

    protocol, components = options.get("protocol", "strict"), options.get("components")
    groups, cv, alphas, device = (options[name] for name in ("groups", "cv", "alphas", "device"))
    check_choice("protocol", protocol, ["strict", "paper"])
    check_draws(options)
    if components is not None:
        check_count("components", components, 1)
    if alphas is not None:
        alphas = np.unique(np.asarray(alphas, dtype=float))
        if not (0 < len(alphas) <= 1000 and alphas[0] > 0 and np.isfinite(alphas[-1])):
            raise InputError(f"alphas must be from 1 to 1,000 positive numbers, not {alphas[:20].tolist()}.")
    method = Method(
        paper=protocol == "paper",
        grouping=find_grouping(stimuli, groups),
        keep_groups=protocol == "strict"
        or hasattr(cv, "split")
        or not (isinstance(groups, str) and groups == "auto"),
        cv=cv,
        alphas=alphas,
        standardize=options["standardize"],
        components=components,
        seed=options["seed"],
        move=np.asarray if device in ("auto", "cpu") else _mover(device),
    )
    if not method.grouping.by_run:
        method.folds(method.grouping, np.arange(len(stimuli)), "there are")
    return method


def _mover(device: str) -> Any:
    import torch

    from arcuate.models.transformer import choose_device

    return partial(torch.asarray, device=choose_device(device))


def with_controls(features: Any, brain: Brain | None, options: Mapping[str, Any]) -> Representations:
    """The features and their controls, once the reference is known to be among the features."""
    from arcuate.analyses.references import candidates
    from arcuate.analyses.representations import as_representations

    representations = as_representations(features, brain)
    candidates(representations.labels, options["reference"])
    device = options.get("device", "auto")
    return representations.extended(
        controls_for(representations, options["controls"], seed=options["seed"], device=device)
    )


def regression_provenance(
    analysis: str, part: Part, brain_attrs: Mapping[str, Any], options: Mapping[str, Any]
) -> dict[str, Any]:
    from arcuate.analyses.participants import describe_brain
    from arcuate.analyses.representations import are_controls
    from arcuate.data.account import analysis_account, groups_account

    people = part.recordings
    models = {name: part.inputs["features"][name] for name in part.labels.model[~are_controls(part.labels)]}
    grouping = {
        name: people[name].max()
        for name in (
            "n_groups",
            "n_folds",
            "n_inner_folds",
            "n_withheld",
            "splits_groups",
            "splits_identical_texts",
        )
    }
    return new_provenance(
        analysis,
        options,
        inputs=part.inputs | {"brain": describe_brain(brain_attrs, people)},
        account=[
            *analysis_account(part.stimuli, models, brain_attrs),
            groups_account(part.stimuli, options["groups"]),
        ],
        labels=list(part.labels),
        grouping={"groups": people.groups.iloc[0]} | {name: value.item() for name, value in grouping.items()},
    )
