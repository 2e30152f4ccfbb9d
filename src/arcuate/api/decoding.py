"""Decoding model vectors from brain responses."""

from __future__ import annotations

import inspect
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any, ClassVar, Literal, Protocol

from arcuate.api.results import Result, new_provenance
from arcuate.errors import InputError, check_choice, check_count
from arcuate.progress import progress_bar

if TYPE_CHECKING:
    import pandas as pd

    from arcuate.analyses.decode import Method
    from arcuate.report.page import Page


class Splitter(Protocol):
    """What scikit-learn's cross-validators have."""

    def split(self, X: Any, y: Any = None, groups: Any = None) -> Any: ...


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Decoding(Result):
    """What `decode` found.

    Attributes
    ----------
    scores
        A row for each participant and representation: the metrics, their chance levels and the penalty.
    summary
        A row for each representation: means over participants and runs, with 95% intervals.
    comparisons
        Each representation less its reference, for each metric.
    tasks
        Fine-tuned models at their last step, against step 0 and against the models that were not fine-tuned.
    ranks
        The rank and pairwise accuracy of every stimulus under every decoder, and its fold.
    penalties
        The penalty chosen in every outer fold.
    participants
        The stimuli and voxels that were used and left out.
    stimuli
        The stimuli, in the order used.
    """

    scores: pd.DataFrame
    summary: pd.DataFrame
    comparisons: pd.DataFrame
    tasks: pd.DataFrame
    ranks: pd.DataFrame
    penalties: pd.DataFrame
    participants: pd.DataFrame
    stimuli: pd.DataFrame

    other_files: ClassVar = tuple(
        f"figures/{name}.*"
        for name in ("scores", "layers", "steps", "changes-by-participant", "changes-by-model")
    )

    def page(self) -> Page:
        from arcuate.report.decoding import decoding_page

        return decoding_page(vars(self), self.provenance)


def decode(
    brain: Any,
    features: Any,
    *,
    protocol: Literal["strict", "paper"] = "strict",
    groups: str | None = "auto",
    cv: int | Splitter = 8,
    alphas: Sequence[float] | None = None,
    standardize: bool = True,
    components: int | None = None,
    region: str | Sequence[str] | None = None,
    missing: Literal["error", "drop"] = "error",
    reference: str | Sequence[str] | Mapping[str, Any] | None = None,
    permutations: int = 0,
    seed: int = 0,
    device: str = "auto",
) -> Decoding:
    """Predict features from brain responses by nested cross-validated ridge regression.

    Parameters
    ----------
    brain
        From `read_brain`, or a matrix of stimuli by voxels, or a mapping of participant to one.
    features
        From `embed` or `read_features`, or a matrix of stimuli by units, or a mapping of model to either.
        Every further dimension becomes a column of the result.
    protocol
        "paper" is Gauthier and Levy's: PCA on all stimuli and shuffled folds. Its scores are optimistic.
    groups
        The column whose stimuli share a fold. "auto" takes passage, else story, else item; "run" takes each
        participant's scanner runs; "none" takes unbroken blocks of the table.
    cv
        The number of outer folds and of inner folds. In Python, also a scikit-learn splitter.
    alphas
        The ridge penalties to choose from. By default 15, which scale with the responses.
    standardize
        Scale each unit of the features to variance 1, so that no few units decide the scores.
    components
        Keep this many principal components of the responses, fitted in each training fold. Under the paper's
        protocol, this replaces its 256.
    region
        Score these regions, each on its own: names, patterns such as "lang*", or "all".
    missing
        With "drop", a participant who has no row for some stimuli is scored on the rest.
    reference
        What the others are compared with: a model's name, or conditions such as layer=0. By default step 0,
        else the first model.
    permutations
        How many times to exchange groups and refit, for a p-value of the pairwise accuracy.
    seed
        Decides the folds and the permutations.
    device
        "cuda" solves the regressions on a GPU. "auto" leaves them on the CPU.
    """
    options = {name: value for name, value in locals().items() if name not in ("brain", "features")}
    from arcuate.analyses.decode import decode_recordings
    from arcuate.analyses.decode_tables import decode_tables, fold_facts
    from arcuate.analyses.participants import recordings
    from arcuate.analyses.references import candidates
    from arcuate.analyses.representations import as_representations
    from arcuate.data.brain import as_brain
    from arcuate.numerics.gram import centred_factor
    from arcuate.numerics.permutation import group_exchanges

    brain = as_brain(brain)
    representations = as_representations(features, brain)
    method = _checked_method(representations.stimuli, **options)
    candidates(representations.labels, reference)
    inputs = representations.check_and_hash()
    orders = group_exchanges(method.grouping.codes, permutations, seed)
    with progress_bar("Decoding", len(brain)) as advance:
        read = recordings(brain, representations.stimuli, centred_factor, region=region, missing=missing)
        everyone = decode_recordings(read, representations, orders, method, advance)
    tables = decode_tables(everyone, representations, method, reference=reference, permuted=permutations > 0)
    hashes = {", ".join(one.label.values()): one.counts["sha256"] for one in everyone}
    provenance = new_provenance(
        "decode",
        options,
        inputs=inputs | {"brain": brain.attrs | {"sha256": hashes}},
        labels=list(representations.labels),
        folds=fold_facts(everyone, method),
    )
    return Decoding(**tables, provenance=provenance)


def check_decode(stimuli: pd.DataFrame, **options: Any) -> None:
    """Make the refusals that `decode` would make from the stimuli and options alone."""
    call = inspect.signature(decode).bind_partial(**options)
    call.apply_defaults()
    _checked_method(stimuli, **call.arguments)


def _checked_method(
    stimuli: pd.DataFrame,
    *,
    protocol: str,
    groups: Any,
    cv: Any,
    alphas: Any,
    standardize: bool,
    components: int | None,
    permutations: int,
    seed: int,
    device: str,
    **_: Any,
) -> Method:
    import numpy as np

    from arcuate.analyses.decode import Method
    from arcuate.analyses.grouping import find_grouping

    check_choice("protocol", protocol, ["strict", "paper"])
    check_count("permutations", permutations, 0, 1_000_000)
    check_count("seed", seed, 0, 2**32 - 1)
    if components is not None:
        check_count("components", components, 1)
    if alphas is not None:
        alphas = np.unique(np.asarray(alphas, dtype=float))
        if not (len(alphas) and alphas[0] > 0 and np.isfinite(alphas[-1])):
            raise InputError(f"alphas must be one or more positive numbers, not {alphas.tolist()}.")
    method = Method(
        paper=protocol == "paper",
        grouping=find_grouping(stimuli, groups),
        keep_groups=protocol == "strict"
        or hasattr(cv, "split")
        or not (isinstance(groups, str) and groups == "auto"),
        cv=cv,
        alphas=alphas,
        standardize=standardize,
        components=components,
        seed=seed,
        move=np.asarray if device in ("auto", "cpu") else _mover(device),
    )
    if not method.grouping.by_run:
        method.folds(method.grouping, np.arange(len(stimuli)), "there are")
    return method


def _mover(device: str) -> Any:
    import torch

    from arcuate.models.transformer import choose_device

    return partial(torch.asarray, device=choose_device(device))
