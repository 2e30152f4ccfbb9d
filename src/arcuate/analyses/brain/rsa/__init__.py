"""Representational similarity analysis."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, Literal

from arcuate.analyses.brain.controls import as_names, control_names
from arcuate.analyses.brain.options import (
    BrainResult,
    check_draws,
    ordering_of,
    unused_by_order,
    with_controls,
)
from arcuate.analyses.brain.shuffling import with_shuffled
from arcuate.api.defaults import with_defaults
from arcuate.api.unused import Unused, refuse_unused, unused_unless
from arcuate.errors import InputError, check_choice
from arcuate.progress import progress_bar
from arcuate.results.result import new_provenance

if TYPE_CHECKING:
    import pandas as pd

    from arcuate.results.page import Page

WITHOUT_BRAIN = "concerns scores against a brain. Give --brain, or leave it out."


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class RsaResult(BrainResult):
    """What `rsa` found.

    Against a brain, the tables of `BrainResult`, with each participant's `agreement` with the others. Between
    models only `scores` has rows: one for each pair, the second in columns that start with ``other_``.
    """

    other_files: ClassVar = ("figures/similarity.*", *BrainResult.other_files)

    def page(self) -> Page:
        from arcuate.analyses.brain.rsa.page import brain_page, models_page

        return (
            brain_page(vars(self), self.provenance)
            if len(self.summary)
            else models_page(self.scores, self.provenance)
        )


def rsa(
    features: Any,
    brain: Any = None,
    *,
    method: Literal["spearman", "pearson"] = "spearman",
    distance: Literal["cosine", "correlation", "euclidean"] = "cosine",
    standardize: bool = True,
    groups: str | None = "auto",
    shuffle: bool = False,
    gap: int | None = None,
    region: str | Sequence[str] | None = None,
    missing: Literal["error", "drop"] = "error",
    controls: str | Sequence[str] = (),
    language: str | None = None,
    reference: str | Sequence[str] | Mapping[str, Any] | None = None,
    pool_tasks: Sequence[str] = (),
    significance: float = 0.05,
    permutations: int = 0,
    seed: int = 0,
) -> RsaResult:
    """Correlate the distances between stimuli: among representations, or of each with each participant.

    Parameters
    ----------
    features, brain
        As for `decode`.
    method
        The correlation between two sets of distances.
    distance
        The distance between two stimuli.
    standardize
        Give each unit mean 0 and variance 1, and each voxel mean 0. Gauthier and Levy did not.
    groups
        Against a brain, pairs of stimuli that share this column's value are left out. "auto" takes passage,
        else story, else item; "run" takes each participant's scanner runs; "none" keeps them.
    shuffle
        The order of the stimuli means nothing, as in a table sorted by category: keep the pairs of neighbours and
        of one run, and any trend.
    gap
        Against a brain, leave out the pairs that lie at most so many rows apart. By default, twice as far as
        neighbouring responses are alike.
    region
        Score these regions, each on its own: names, patterns such as "lang*", or "all".
    missing
        With "drop", a participant who has no row for some stimuli is scored on the rest.
    controls
        Shown beside the models: any of length, position, frequency, static, untrained, surprisal and the numeric
        columns of the stimuli; or "all".
    language
        The texts' language, such as "en", for the control frequency.
    reference
        What the others' scores against a brain are compared with: a model's name, or conditions such as
        layer=0. By default step 0, else the first model.
    pool_tasks
        Also test the mean of these fine-tuned models against step 0.
    significance
        The level α at which the findings judge p-values.
    permutations
        How many times to exchange groups, for a p-value against a brain.
    seed
        Decides the permutations.
    """
    options = {name: value for name, value in locals().items() if name not in ("brain", "features")}
    import pandas as pd

    from arcuate.analyses.brain.order import exchanges
    from arcuate.analyses.brain.recordings import describe_brain, recordings
    from arcuate.analyses.brain.rsa import fit as analysis
    from arcuate.analyses.brain.score_tables import score_tables
    from arcuate.data.account import analysis_account, groups_account
    from arcuate.data.brain import as_brain

    check_rsa(None, with_brain=brain is not None, **options)
    brain = None if brain is None else as_brain(brain)
    representations = with_controls(features, brain, options)
    geometry = analysis.Geometry(distance=distance, ranked=method == "spearman", standardize=standardize)
    for model, array in representations.arrays.items():
        geometry.check_width(array.sizes["unit"], f'The features of "{model}" have')
    inputs = representations.check_and_hash()
    models = {
        name: inputs["features"][name] for name in representations.labels.model[~representations.controls]
    }
    account = analysis_account(representations.stimuli, models, None if brain is None else brain.attrs)
    provenance = new_provenance(
        "rsa", options, inputs=inputs, account=account, labels=list(representations.labels)
    )
    if brain is None:
        if len(representations) < 2:
            raise InputError(
                "RSA needs two things to compare. Give a second model, several layers, or a brain."
            )
        empty = dict.fromkeys(RsaResult.table_names(), pd.DataFrame())
        return RsaResult(
            **empty | {"scores": analysis.between_models(representations, geometry)}, provenance=provenance
        )

    stimuli = representations.stimuli
    ordering = ordering_of(stimuli, options, brain.attrs)
    grouping = ordering.grouping
    with progress_bar("Correlating", 1) as advance:
        read = recordings(
            brain, representations, ordering, geometry.of_responses, region=region, missing=missing
        )
        everyone = analysis.brain_distances(read, geometry)
        orders = (
            exchanges(grouping, [one.order for one in everyone], permutations, seed) if permutations else None
        )
        scored = analysis.against_brains(everyone, representations, orders, grouping, geometry, advance)
    participants = pd.DataFrame([one.label | one.counts for one in everyone])
    participants["agreement"] = analysis.agreements(everyone, len(stimuli), geometry)
    provenance["inputs"]["brain"] = describe_brain(brain.attrs, participants)
    provenance["account"].append(groups_account(stimuli, groups))
    provenance["grouping"] = {"groups": "run" if grouping.by_run else grouping.name}
    tables = score_tables(scored, reference, as_names(pool_tasks), seed)
    tables["scores"] = tables["scores"].merge(participants[[*scored.recordings, "agreement"]])
    result = RsaResult(**tables, participants=participants, provenance=provenance)
    return with_shuffled(result, rsa, lambda: brain, stimuli, representations.models.get)


def unused_by_rsa(options: Mapping[str, Any], *, with_brain: bool) -> Unused:
    seeded = "untrained" in control_names(options.get("controls"))
    return unused_by_order(options) | unused_unless(
        with_brain,
        "groups shuffle gap region missing reference pool_tasks significance permutations"
        + ("" if seeded else " seed"),
        WITHOUT_BRAIN,
    )


def check_rsa(stimuli: pd.DataFrame | None, *, with_brain: bool, **options: Any) -> None:
    """Make the refusals that `rsa` would make from the stimuli, if known, and the options alone."""
    from arcuate.analyses.brain.grouping import find_grouping
    from arcuate.analyses.brain.rsa.fit import pairs_across

    options = with_defaults(rsa, options)
    check_choice("method", options["method"], ["spearman", "pearson"])
    check_choice("distance", options["distance"], ["cosine", "correlation", "euclidean"])
    check_draws(options)
    refuse_unused(rsa, options, unused_by_rsa(options, with_brain=with_brain))
    if (
        with_brain
        and stimuli is not None
        and not (grouping := find_grouping(stimuli, options["groups"])).by_run
    ):
        pairs_across(grouping.linked)
