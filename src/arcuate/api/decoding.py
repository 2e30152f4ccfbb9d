"""Decoding model vectors from brain responses."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal

from arcuate.api.controls import CHEAP
from arcuate.api.defaults import with_defaults
from arcuate.api.regression import BrainResult, Splitter, checked_method, regression_provenance, with_controls
from arcuate.api.unused import Unused, refuse_unused, unused_unless
from arcuate.progress import progress_bar

if TYPE_CHECKING:
    import pandas as pd

    from arcuate.analyses.parts import Part
    from arcuate.analyses.representations import Representations
    from arcuate.data.brain import Brain
    from arcuate.report.page import Page


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class DecodeResult(BrainResult):
    """What `decode` found: the tables of `BrainResult`, and these.

    Attributes
    ----------
    ranks
        The rank and pairwise accuracy of every stimulus under every decoder, and its fold.
    penalties
        The penalty chosen in every outer fold.
    stimuli
        The stimuli, in the order used.
    """

    ranks: pd.DataFrame
    penalties: pd.DataFrame
    stimuli: pd.DataFrame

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
    controls: str | Sequence[str] = CHEAP,
    reference: str | Sequence[str] | Mapping[str, Any] | None = None,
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
    controls
        Shown beside the models: any of length, position, static, untrained and surprisal, or "all" or "none".
    reference
        What the others are compared with: a model's name, or conditions such as layer=0. By default step 0,
        else the first model.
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
    return decoding_result(
        decode_part(brain, with_controls(features, brain, options), options), brain.attrs, options
    )


def decode_part(brain: Brain, representations: Representations, options: Mapping[str, Any]) -> Part:
    """The fitting alone, which can be done apart for each participant and model. `options` are all of `decode`'s."""
    from arcuate.analyses.decode import decode_recordings
    from arcuate.analyses.participants import recordings
    from arcuate.numerics.gram import centred_factor

    method = checked_method(representations.stimuli, options)
    orders = method.grouping.exchanges(options["permutations"], options["seed"])
    with progress_bar("Decoding", len(brain)) as advance:
        read = recordings(
            brain,
            representations,
            centred_factor,
            region=options["region"],
            missing=options["missing"],
        )
        return decode_recordings(read, representations, orders, method, advance)


def decoding_result(part: Part, brain_attrs: Mapping[str, Any], options: Mapping[str, Any]) -> DecodeResult:
    """The means, intervals and comparisons of all that was fitted."""
    from arcuate.analyses.decode_tables import decode_tables

    tables = decode_tables(
        part,
        paper=options["protocol"] == "paper",
        reference=options["reference"],
        permuted=options["permutations"] > 0,
        seed=options["seed"],
    )
    return DecodeResult(**tables, provenance=regression_provenance("decode", part, brain_attrs, options))


def unused_by_decode(options: Mapping[str, Any]) -> Unused:
    return unused_unless(
        options.get("protocol") != "paper",
        "standardize",
        "changes nothing under the paper's protocol, which never scales units. Leave it out.",
    )


def check_decode(stimuli: pd.DataFrame, **options: Any) -> None:
    """Make the refusals that `decode` would make from the stimuli and options alone."""
    refuse_unused(decode, options, unused_by_decode(options))
    checked_method(stimuli, with_defaults(decode, options))
