"""Decoding model vectors from brain responses."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any, Literal

from arcuate.analyses.brain.controls import CHEAP, as_names
from arcuate.analyses.brain.options import (
    BrainResult,
    Splitter,
    checked_method,
    permuted_orders,
    regression_provenance,
    unused_by_order,
    with_controls,
)
from arcuate.analyses.brain.shuffling import with_shuffled
from arcuate.api.defaults import with_defaults
from arcuate.api.unused import Unused, refuse_unused, unused_unless
from arcuate.progress import progress_bar

if TYPE_CHECKING:
    import pandas as pd

    from arcuate.analyses.brain.parts import Part
    from arcuate.analyses.representations import Representations
    from arcuate.data.brain import Brain
    from arcuate.results.page import Page


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class DecodeResult(BrainResult):
    """What `decode` found: the tables of `BrainResult`, and these.

    Attributes
    ----------
    beyond_controls
        As `summary` at the last layers and steps, with all the controls regressed out of the features.
    ranks
        The rank and pairwise accuracy of every stimulus under every decoder, and its fold.
    penalties
        The penalty chosen in every outer fold.
    stimuli
        The stimuli, in the order used.
    """

    beyond_controls: pd.DataFrame
    ranks: pd.DataFrame
    penalties: pd.DataFrame
    stimuli: pd.DataFrame

    def page(self) -> Page:
        from arcuate.analyses.brain.decode.page import decoding_page

        return decoding_page(vars(self), self.provenance)


def decode(
    brain: Any,
    features: Any,
    *,
    protocol: Literal["strict", "paper"] = "strict",
    groups: str | None = "auto",
    cv: int | Splitter = 8,
    shuffle: bool = False,
    gap: int | None = None,
    alphas: Sequence[float] | None = None,
    standardize: bool = True,
    components: int | None = None,
    region: str | Sequence[str] | None = None,
    missing: Literal["error", "drop"] = "error",
    controls: str | Sequence[str] = CHEAP,
    language: str | None = None,
    beyond: str | Sequence[str] | Mapping[str, Any] | None = None,
    reference: str | Sequence[str] | Mapping[str, Any] | None = None,
    pool_tasks: Sequence[str] = (),
    significance: float = 0.05,
    permutations: int = 0,
    seed: int = 0,
    device: str = "auto",
) -> DecodeResult:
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
        participant's scanner runs; "none" keeps no groups together.
    cv
        The number of folds: whole scanner runs if there are enough, else unbroken stretches in the order of
        presentation. In Python, also a scikit-learn splitter, which decides the folds alone.
    shuffle
        The order of the stimuli means nothing, as in a table sorted by category: deal groups into folds at random.
    gap
        Leave so many rows on each side of a test fold out of training. By default, as far as neighbouring
        responses are alike.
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
    controls
        Shown beside the models: any of length, position, frequency, static, untrained, surprisal and the numeric
        columns of the stimuli; or "all" or "none".
    language
        The texts' language, such as "en", for the control frequency.
    beyond
        Decode what is left of the features once all of these are regressed out: "controls", or any controls,
        numeric columns and models.
    reference
        What the others are compared with: a model's name, or conditions such as layer=0. By default step 0,
        else the first model.
    pool_tasks
        Also test the mean of these fine-tuned models against step 0.
    significance
        The level α at which the findings judge p-values.
    permutations
        How many times to exchange groups and refit, for a p-value of the pairwise accuracy.
    seed
        Decides the folds, the permutations and the untrained control.
    device
        "cuda" solves the regressions on a GPU. "auto" leaves them on the CPU.
    """
    options = {name: value for name, value in locals().items() if name not in ("brain", "features")}
    from arcuate.data.brain import as_brain

    refuse_unused(decode, options, unused_by_decode(options))
    brain = as_brain(brain)
    representations = with_controls(features, brain, options)
    result = decoding_result(decode_part(brain, representations, options), brain.attrs, options)
    return with_shuffled(result, decode, lambda: brain, representations.stimuli, representations.models.get)


def decode_part(brain: Brain, representations: Representations, options: Mapping[str, Any]) -> Part:
    """The fitting alone, which can be done apart for each participant and model. `options` are all of `decode`'s.

    Permutations need all participants, the verdict on the controls needs those, and `beyond` all that it names.
    """
    from arcuate.analyses.brain.beyond import bases_of, read_beyond
    from arcuate.analyses.brain.decode.fit import decode_recordings
    from arcuate.analyses.brain.recordings import recordings
    from arcuate.numerics.gram import centred_factor

    stimuli, models = representations.stimuli, list(representations.models)
    bases = bases_of(representations.labels, read_beyond(options["beyond"], models))
    method = checked_method(stimuli, options, brain.attrs)
    read = partial(
        recordings,
        brain,
        representations,
        method.ordering,
        region=options["region"],
        missing=options["missing"],
    )
    with progress_bar("Decoding", len(brain)) as advance:
        orders = permuted_orders(read, method, options["permutations"])
        return decode_recordings(read(centred_factor), representations, orders, bases, method, advance)


def decoding_result(part: Part, brain_attrs: Mapping[str, Any], options: Mapping[str, Any]) -> DecodeResult:
    """The means, intervals and comparisons of all that was fitted."""
    from arcuate.analyses.brain.decode.tables import decode_tables
    from arcuate.analyses.brain.protocols import PROTOCOLS

    tables = decode_tables(
        part,
        protocol=PROTOCOLS[options["protocol"]],
        reference=options["reference"],
        pool_tasks=as_names(options["pool_tasks"]),
        permuted=options["permutations"] > 0,
        seed=options["seed"],
    )
    provenance = regression_provenance("decode", part, brain_attrs, options)
    provenance["covariates_kept"] = float(part.by_pair["covariates_kept"].min())
    return DecodeResult(**tables, provenance=provenance)


def unused_by_decode(options: Mapping[str, Any]) -> Unused:
    return unused_by_order(options) | unused_unless(
        options.get("protocol") != "paper",
        "standardize",
        "changes nothing under the paper's protocol, which never scales units. Leave it out.",
    )


def check_decode(stimuli: pd.DataFrame, **options: Any) -> None:
    """Make the refusals that `decode` would make from the stimuli and options alone."""
    refuse_unused(decode, options, unused_by_decode(options))
    checked_method(stimuli, with_defaults(decode, options), {})
