"""What `decode` and `encode` share: their options' checks, and the start and end of their work."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any, ClassVar, Protocol

from arcuate.analyses.brain.controls import as_names, check_controls, controls_for, wanted_controls
from arcuate.api.unused import Unused, unused_unless
from arcuate.errors import InputError, check_choice, check_count
from arcuate.results.result import Result, new_provenance

if TYPE_CHECKING:
    import pandas as pd

    from arcuate.analyses.brain.method import Method
    from arcuate.analyses.brain.order import Ordering
    from arcuate.analyses.brain.parts import Part
    from arcuate.analyses.brain.recordings import Recording
    from arcuate.analyses.representations import Representations
    from arcuate.data.brain import Brain
    from arcuate.numerics.arrays import IntArray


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
    shuffled
        As `summary` at the last layers and steps, with `shuffle=True`. It has rows only where the table's order
        was taken for that of presentation, and that matters.
    participants
        The stimuli and voxels that were used and left out, and each participant's order and folds.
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
    shuffled: pd.DataFrame
    participants: pd.DataFrame

    other_files: ClassVar[tuple[str, ...]] = tuple(
        f"figures/{name}.*"
        for name in ("scores", "layers", "steps", "changes-by-participant", "changes-by-model")
    )


# The options that change no fit.
FOR_TABLES = ("reference", "pool_tasks", "significance")


def check_draws(options: Mapping[str, Any]) -> None:
    check_count("permutations", options["permutations"], 0, 100_000)
    check_count("seed", options["seed"], 0, 2**32 - 1)
    if options["gap"] is not None:
        check_count("gap", options["gap"], 0, 2**31)
    if options["shuffle"] not in (True, False):
        raise InputError(f"--shuffle cannot be {options['shuffle']!r}. Give True or False.")
    if not (isinstance(options["significance"], float) and 0 < options["significance"] < 1):
        raise InputError(f"--significance cannot be {options['significance']!r}. Give a level such as 0.05.")


def unused_by_order(options: Mapping[str, Any]) -> Unused:
    for overruled, reason in [
        (options.get("shuffle"), "changes nothing with --shuffle, which says that the order means nothing."),
        (options.get("protocol") == "paper", "changes nothing under the paper's protocol, which shuffles."),
        (
            hasattr(options.get("cv"), "split"),
            "changes nothing beside a splitter, which decides the folds alone.",
        ),
    ]:
        if overruled:
            return unused_unless(not options.get("gap"), "gap", f"{reason} Leave one of the two out.")
    return {}


def ordering_of(
    stimuli: pd.DataFrame, options: Mapping[str, Any], brain_attrs: Mapping[str, Any]
) -> Ordering:
    from arcuate.analyses.brain.grouping import find_grouping
    from arcuate.analyses.brain.order import Ordering
    from arcuate.analyses.brain.protocols import PROTOCOLS

    return Ordering(
        grouping=find_grouping(stimuli, options["groups"]),
        shuffle=bool(options["shuffle"]) or PROTOCOLS[options.get("protocol", "strict")].shuffles_stimuli,
        table_is_shuffled=bool(brain_attrs.get("shuffle")),
        centred_runs=bool(brain_attrs.get("centred_runs")),
        gap=options["gap"],
    )


def checked_method(
    stimuli: pd.DataFrame, options: Mapping[str, Any], brain_attrs: Mapping[str, Any]
) -> Method:
    """Make every refusal that follows from the stimuli and the options alone."""
    import numpy as np

    from arcuate.analyses.brain.method import Method
    from arcuate.analyses.brain.protocols import PROTOCOLS

    protocol, components = options.get("protocol", "strict"), options.get("components")
    groups, cv, alphas, device = (options[name] for name in ("groups", "cv", "alphas", "device"))
    check_choice("protocol", protocol, list(PROTOCOLS))
    check_draws(options)
    if components is not None:
        check_count("components", components, 1)
    if alphas is not None:
        alphas = np.unique(np.asarray(alphas, dtype=float))
        if not (0 < len(alphas) <= 1000 and alphas[0] > 0 and np.isfinite(alphas[-1])):
            raise InputError(
                f"--alphas must be from 1 to 1,000 positive numbers, not {alphas[:20].tolist()}."
            )
    method = Method(
        protocol=PROTOCOLS[protocol],
        ordering=ordering_of(stimuli, options, brain_attrs),
        keep_groups=not PROTOCOLS[protocol].shuffles_stimuli
        or hasattr(cv, "split")
        or not (isinstance(groups, str) and groups == "auto"),
        cv=cv,
        alphas=alphas,
        standardize=options["standardize"],
        components=components,
        seed=options["seed"],
        move=np.asarray if device in ("auto", "cpu") else _mover(device),
    )
    if not method.ordering.grouping.by_run:
        # Whether a gap leaves enough depends on each participant's own order.
        method.split_rows(replace(method.ordering.of_table(), gap=None), np.arange(len(stimuli)), "there are")
    return method


def permuted_orders(read: Callable[..., Iterator[Recording[Any]]], method: Method, count: int) -> IntArray:
    """The exchanges of all participants. `read` is `recordings`, lacking only its `reduce`."""
    from arcuate.analyses.brain.order import exchanges

    ordering = method.ordering
    measured = [one.order for one in read(lambda *_: None)] if count and not ordering.shuffle else []
    return exchanges(ordering.grouping, measured or [ordering.of_table()], count, method.seed)


def _mover(device: str) -> Any:
    import torch

    from arcuate.models.transformer import choose_device

    return partial(torch.asarray, device=choose_device(device))


def check_names(representations: Representations, options: Mapping[str, Any]) -> None:
    """Refuse options that name a model, control or column that there is not."""
    from arcuate.analyses.brain.score_tables import check_pooled_tasks
    from arcuate.analyses.references import conditions

    models = list(representations.arrays)
    conditions(options["reference"], models)
    check_pooled_tasks(representations.labels, as_names(options["pool_tasks"]))
    check_controls(representations.stimuli, options, models)


def with_controls(features: Any, brain: Brain | None, options: Mapping[str, Any]) -> Representations:
    """The features and their controls, once all that the options name is known to be there."""
    from arcuate.analyses.references import candidates
    from arcuate.analyses.representations import as_representations

    representations = as_representations(features, brain)
    check_names(representations, options)
    candidates(representations.labels, options["reference"])
    controls, device = wanted_controls(options, list(representations.arrays)), options.get("device", "auto")
    return representations.extended(
        controls_for(
            representations, controls, language=options["language"], seed=options["seed"], device=device
        )
    )


def regression_provenance(
    analysis: str, part: Part, brain_attrs: Mapping[str, Any], options: Mapping[str, Any]
) -> dict[str, Any]:
    from arcuate.analyses.brain.recordings import describe_brain
    from arcuate.analyses.representations import are_controls
    from arcuate.data.account import analysis_account, groups_account

    people = part.recordings
    models = {name: part.inputs["features"][name] for name in part.labels.model[~are_controls(part.labels)]}
    facts = ["n_groups", "n_folds", "n_inner_folds", "n_withheld", "splits_groups", "splits_identical_texts"]
    grouping = {name: people[name].max() for name in facts}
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
